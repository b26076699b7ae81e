/* A replica is a shared object as bytes, and has an object while its prefab and its cell are in.
 *
 * An object that this process spawned needs no replica until it leaves with its cell, so a spawn
 * pays for one link. This file keeps the replicas, and the lists in which they wait. */
#ifndef SCENE_RECORD_REPLICA_H
#define SCENE_RECORD_REPLICA_H

#include "src/scene/prefabs/pool.h"

typedef struct replica {
    list link;               /* wherever it waits, or in a group, or among the misplaced */
    list in_record, in_cell; /* in order of arrival */
    list dependents;         /* replicas that wait for it as their parent */
    uint64_t shared_id;
    wire_reference name; /* what it was called before it was split off, if it was */
    /* Its SPAWN entry, then a DESPAWN entry for each child that is gone. On the server a filled
     * object is newer than these. */
    buffer entries;
    scene_cell *cell; /* that the entry names, or NULL */
    prefab_pool *pool;
    instance *object;
    object_group *group; /* the group that made its object, until that has activated */
    bool filled;         /* its object has its state */
    bool restored;       /* its next object is not a first spawn */
    bool misplaced;      /* its object is not where its entry says */
    bool stuck;          /* it has failed, or waits for its parent */
    bool ended;          /* the server despawned it before it was in */
    assetd_despawn_reason reason;
    char texts[]; /* of its name */
} replica;

replica *replica_with_id(const scene_record *record, uint64_t shared_id);

/* The replica whose object has the name or has a member with it, or NULL. */
replica *replica_owning(const scene_record *record, const wire_reference *name);

/* A replica with no entry yet, or NULL. */
replica *replica_create(assetd_scene *scene, uint64_t shared_id, const wire_reference *name);
void replica_free(assetd_scene *scene, replica *replica);

/* Replaces its entries, or on failure changes nothing. With no object, it then waits. */
bool replica_store(assetd_scene *scene, replica *replica, wire_reader entries);

/* Reads its SPAWN entry, and returns the entries after it. */
wire_reader replica_read(const replica *replica, wire_entry *entry);

/* Makes a live root its object. */
void replica_attach(replica *replica, instance *root);

bool replica_waits_for_cell(const replica *replica);
void replica_drop_pool(assetd_scene *scene, replica *replica);

/* Puts a replica with no object where it waits for its cell, or among the arriving. */
void replica_wait(assetd_scene *scene, replica *replica);

/* Whether its doomed object only leaves for now, and stays in the record. */
bool replica_outlives_object(const assetd_scene *scene, const replica *replica);
void replica_despawned(assetd_scene *scene, replica *replica);

/* These tell the game of a problem with an object. `spawn` is needed if the name has no cell. */
void record_report(assetd_scene *scene, const wire_reference *name, const wire_spawn *spawn,
                   const error *cause);
void replica_report(assetd_scene *scene, const replica *replica, const error *cause);

/* Whether an object has been given its state, and so is the truth about itself. */
static inline bool instance_is_filled(const instance *object) {
    if (!object->root)
        return object->cell && object->cell->mapped.filled && !object->cell->discarding;
    return !object->root->replica || object->root->replica->filled;
}

static inline bool instance_waits_for_activation(const instance *object) {
    const replica *replica = object->root ? object->root->replica : NULL;
    return (object->cell && !object->cell->group.open) ||
           (replica && replica->group && !replica->group->open);
}

#endif
