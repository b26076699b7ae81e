/* The record: which mapped objects were destroyed, and which shared ones are alive.
 *
 * Destroyed ids are kept with their cells. A shared object that this process spawned is its own
 * entry, and is written out only when someone asks, so a spawn pays for one link. One that came as
 * bytes is a replica, which keeps those bytes, and has an object while its prefab and cell are in.
 */
#ifndef SCENE_RECORD_H
#define SCENE_RECORD_H

#include "activation.h"
#include "base/table.h"
#include "wire.h"

#include <stdalign.h>

typedef struct replica {
    list link;               /* wherever it waits, or in an activation, or among the dangling */
    list in_record, in_cell; /* in order of arrival */
    list dependents;         /* replicas that wait for it as their parent */
    wire_spawn spawn;
    wire_reader bytes;       /* of its entry */
    buffer gone;             /* DESPAWN entries for its children */
    struct scene_cell *cell; /* or NULL */
    struct prefab_pool *pool;
    instance *object;
    activation *activation; /* the one that made its object, until that has ended */
    bool stuck;             /* it has failed, or waits for its parent */
    bool dangling;          /* it refers to an object that may yet arrive */
    bool awaited;           /* a dangling one refers to it */
    bool ended;             /* the server despawned it before it was in */
    assetd_despawn_reason reason;
    alignas(max_align_t) unsigned char arguments[]; /* and then its entry */
} replica;

typedef struct scene_record {
    uint64_t last_id;
    list spawned; /* prefab instances, by rising id */
    table spawned_by_id;
    uint64_t indexed_id; /* spawns after this are not in the table yet */

    list replicas, arriving, dangling;
    table replicas_by_id;

    /* The server's changes. */
    bool keeps_changes;
    assetd_status loss; /* why it no longer does */
    uint64_t sent_id;   /* spawns after this are not in `changes` yet */
    buffer changes;
    buffer arguments; /* of those spawns: an id, a size and the bytes */
    buffer exported;

    uint64_t number;        /* of the next changes to send or to apply; 0 before a join */
    uint32_t covered_bytes; /* of the next changes, that the client has already */
} scene_record;

void record_init(scene_record *record);
void record_free(scene_record *record);

/* Notes for the record, and for the changes if they are kept. */
bool record_note_destroyed(assetd_scene *scene, struct scene_cell *cell, const char *id);
void record_note_arguments(assetd_scene *scene, uint64_t shared_id, const void *arguments,
                           size_t size_bytes);
void record_note_despawn(assetd_scene *scene, instance *top);

/* Stops keeping changes if the last note did not fit. */
void record_check_changes(scene_record *record);

/* The first prefab instance that this process spawned after `shared_id`, or the list's head. */
list *record_spawned_after(scene_record *record, uint64_t shared_id);

static inline void record_forget_spawn(scene_record *record, instance *root) {
    if (root->shared_id <= record->indexed_id)
        table_remove(&record->spawned_by_id, hash_number(root->shared_id), root);
}

/* Replicas */

replica *replica_with_id(const scene_record *record, uint64_t shared_id);
bool replica_add(assetd_scene *scene, const wire_entry *entry);
void replica_free(assetd_scene *scene, replica *replica);

/* Applies a DESPAWN entry. It fails only for lack of memory. */
bool replica_end(assetd_scene *scene, const wire_entry *entry);

/* The live object that a reference names, or NULL. */
instance *replica_resolve(const assetd_scene *scene, const wire_reference *reference);

/* The member of a prefab instance that has the id, live or not. */
instance *replica_member(instance *root, const char *id);

/* Whether its doomed object only leaves with its cell, and stays in the record. */
bool replica_outlives_object(const assetd_scene *scene, const replica *replica);
void replica_despawned(assetd_scene *scene, replica *replica);
void replica_wait_for_cell(assetd_scene *scene, replica *replica);

/* Tells the game of a problem with it. */
void replica_report(assetd_scene *scene, const replica *replica, const error *error);

/* A frame's work on the replicas that need no cell, or whose cell is active. */
void replicas_arrive(assetd_scene *scene);

/* The steps of an activation. Each may take the replica out of it. */
typedef enum fill_scope { FILL_REFERENCES, FILL_EVERYTHING, FILL_MISSING_REFERENCES } fill_scope;
void replica_ask_for_prefab(assetd_scene *scene, replica *replica);
void replica_make(assetd_scene *scene, replica *replica, activation *activation);
void replica_fill(assetd_scene *scene, replica *replica, fill_scope scope);
void replica_link_again(assetd_scene *scene, replica *replica);
void replica_release(assetd_scene *scene, replica *replica);

#endif
