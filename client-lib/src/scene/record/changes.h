/* What a server has to tell its clients since the last export. Nothing is kept before the first
 * join.
 *
 * Despawns are written as they happen. New spawns and dirty objects are written as late as
 * possible, with their whole state. A change to synced fields alone is written as those fields. */
#ifndef SCENE_RECORD_CHANGES_H
#define SCENE_RECORD_CHANGES_H

#include "src/scene/data/wire.h"
#include "src/scene/state/instance.h"

/* The object's state must be sent again. */
void changes_mark_dirty(assetd_scene *scene, instance *object);

/* Its synced fields are what the clients have, or will get from the map or the record. */
void changes_sync(const instance *object);

/* Writes the new spawns if `root` is among them. `root` may be NULL. */
void changes_introduce(assetd_scene *scene, const instance *root);

/* These pass on entries of the record, or an object's state now. */
void changes_note_entries(assetd_scene *scene, wire_reader entries);
void changes_note_state(assetd_scene *scene, instance *object);

/* A mapped object or a member has left its place for good. A member's place has its root's id. */
void changes_note_gone(assetd_scene *scene, const wire_reference *place);

void changes_note_despawn(assetd_scene *scene, const instance *top);
void changes_note_reset(assetd_scene *scene);

/* Compares the synced fields, and writes all that is due. */
void changes_collect(assetd_scene *scene);

/* Starts keeping changes. Fails for lack of memory. */
bool changes_start(assetd_scene *scene);

#endif
