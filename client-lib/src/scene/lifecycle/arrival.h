/* How a replica gets its object, follows the server with it, and ends. */
#ifndef SCENE_LIFECYCLE_ARRIVAL_H
#define SCENE_LIFECYCLE_ARRIVAL_H

#include "src/scene/record/replica.h"

/* The steps of an activation. Each may take the replica out of its group. */
void arrival_ask_for_prefab(assetd_scene *scene, replica *replica);
void arrival_make(assetd_scene *scene, replica *replica, object_group *group);
void arrival_link(assetd_scene *scene, replica *replica);
void arrival_fill(assetd_scene *scene, replica *replica);
void arrival_release(assetd_scene *scene, replica *replica);

/* These apply a SPAWN and a DESPAWN entry, and fail only for lack of memory. */
bool arrival_apply_spawn(assetd_scene *scene, const wire_entry *entry, bool is_change);
bool arrival_apply_despawn(assetd_scene *scene, const wire_entry *entry);

/* Despawns a tree on the server's word, but for misplaced objects, which have another parent there.
 */
void arrival_end(assetd_scene *scene, instance *top, assetd_despawn_reason reason);

/* Moves each misplaced object whose new parent or cell is here by now. */
void arrival_place_all(assetd_scene *scene);

#endif
