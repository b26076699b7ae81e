/* How objects come to life, move and end. Each file calls only those that come before it here. */
#ifndef SCENE_LIFECYCLE_LIFECYCLE_H
#define SCENE_LIFECYCLE_LIFECYCLE_H

#include "src/scene/record/changes.h"
#include "src/scene/record/references.h"
#include "src/scene/record/values.h"

/* deferred.c: deferred calls. Those that are due at the same moment run in the order in which they
 * were asked. */

void deferred_init(deferred_queues *deferred);
void deferred_free(deferred_queues *deferred);

/* Runs what is due, and not what those calls ask for. */
void deferred_run(assetd_scene *scene, assetd_when when, uint64_t delta_ns);

void deferred_drop_calls(assetd_scene *scene, instance *owner);
void deferred_drop_type(assetd_scene *scene, const component_type *type);

/* despawn.c: the end of a life: each stage over the whole tree, then back to the pool or destroyed.
 */

/* Empties the queue of despawns. scene_leave calls this. */
void despawn_doomed(assetd_scene *scene);

/* Runs the last hooks of every object, and frees nothing. */
void despawn_everything(assetd_scene *scene);

/* move.c: moves a live object to another place, parent or cell. */

/* Whether it has its state, and will get all of its first hooks. */
bool move_is_possible(const instance *object);

/* Takes a root from its parent and leaves it in its cell, with no hook. */
void move_detach(instance *root);

/* Gives a root a new parent, or none, and a new cell, or none. `enable` and `disable` run at once.
 */
void move_tree(assetd_scene *scene, instance *root, instance *parent, scene_cell *cell);

/* Whether it can be made a root: all the spawn hooks that depend on its old root have run. */
bool split_is_possible(const instance *object);

/* Makes it a root on a client, for the replica that the server made of it. */
bool split_follow(assetd_scene *scene, instance *object, replica *replica, error *error);

/* spawn.c: the start of a life. All that can fail comes first, then the objects, and only then the
 * hooks. */

/* What makes a spawn a clone. */
typedef struct spawn_copy {
    instance *original;
    uint32_t top; /* the pool's node that stands for the original */
    void (*copy_fields)(assetd_scene *scene, instance *root, instance *original);
} spawn_copy;

/* `pool` may be NULL or not ready, and `copy` may be NULL. */
assetd_status spawn_prefab_instances(assetd_scene *scene, prefab_pool *pool, size_t count,
                                     const assetd_spawn_options *options, const spawn_copy *copy,
                                     assetd_object *objects);

/* mapped.c: makes a cell's objects from its blueprint. They have no templates: each may differ from
 * the next. */

bool mapped_open(assetd_scene *scene, scene_cell *cell, error *error);
bool mapped_ref_next_pool(assetd_scene *scene, mapped_cell *mapped, error *error);

/* Makes a node's object, with no hook, unless it or its parent was destroyed or split off. */
bool mapped_make(assetd_scene *scene, scene_cell *cell, uint32_t index, error *error);

/* Sets its declared fields to what was authored, now that every reference has a target. */
bool mapped_refill(assetd_scene *scene, instance *object, error *error);

/* departure.c: takes a clearing cell's objects out of play, a step at a time, so that they can
 * return.
 *
 * First each tree is stored and despawned. Then the fields that refer to them are linked. Last, the
 * objects that live on stop borrowing from it. A step that runs out of
 * memory is tried again in the next frame, so nothing is lost. */

/* Works within the frame's budget, and returns true when nothing needs the cell's lease any more.
 */
bool departure_advance(assetd_scene *scene, scene_cell *cell);

/* On a client, takes one tree out of play at once. Fails for lack of memory. */
bool departure_of_tree(assetd_scene *scene, instance *top);

/* arrival.c: how a replica gets its object, follows the server with it, and ends. */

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

/* activation.c: takes a group of objects through the stages of coming to life, a step at a time. */

/* Works within the frame's budget. Only a cell's group can fail, and only before its spawn hooks.
 */
bool activation_advance(assetd_scene *scene, object_group *group, error *error);

/* Whether stopping now would leave an object that lives on, or is stored, with half of its hooks.
 */
bool activation_must_finish(const scene_cell *cell);

/* Stops a cell's group where it is. The objects that it made stay, for the caller to despawn. */
void activation_abandon(assetd_scene *scene, object_group *group);

/* A frame's work on the replicas that need no cell, or whose cell is active. */
void activation_advance_arrivals(assetd_scene *scene);

/* The pool without which the group cannot go on, or NULL. */
const prefab_pool *activation_awaited_pool(const assetd_scene *scene, const object_group *group);

/* streaming.c: takes cells from state to state, as the world's events and the record ask. */

/* Has a cell that is here cleared, and then activated again. */
void streaming_restart(assetd_scene *scene, scene_cell *cell);

/* A frame's work on every cell. Listening fails only for lack of memory, and loses no event. */
assetd_status streaming_listen(assetd_scene *scene);
void streaming_tear_down(assetd_scene *scene);
void streaming_activate(assetd_scene *scene);
void streaming_check_changes(assetd_scene *scene);

turn streaming_turn(const assetd_scene *scene);
void streaming_free(assetd_scene *scene);

/* record_apply.c: applies a saved game, a join or the server's changes. A small packet is applied
 * in the call. A large packet is checked in the call, and then waits in the inbox, which frames
 * empty within their budget. */

/* Works on the inbox, within the activation budget or to its end. Fails only for lack of memory. */
bool record_apply_inbox(assetd_scene *scene, bool within_budget);

void record_drop_inbox(scene_record *record);

#endif
