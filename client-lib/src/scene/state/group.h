/* A group of objects that come to life together: a cell's, or shared ones from the record. This is
 * the group's state, and activation.c takes it through the stages.
 *
 * Each stage is done for the whole group before the next begins, and hooks go type by type. None of
 * the group is in a phase until `open`. Any of it may despawn between two steps. */
#ifndef SCENE_STATE_GROUP_H
#define SCENE_STATE_GROUP_H

#include "src/scene/state/instance.h"

typedef enum activation_stage {
    ACTIVATION_IDLE,
    ACTIVATION_GATHER,
    ACTIVATION_ASK_FOR_PREFABS,
    ACTIVATION_PREPARE_CELL,
    ACTIVATION_REF_POOLS,
    ACTIVATION_AWAIT_POOLS,
    ACTIVATION_MAKE_MAPPED,
    ACTIVATION_MAKE_SHARED,
    ACTIVATION_LINK_MAPPED,
    ACTIVATION_LINK_SHARED,
    ACTIVATION_AWAIT_ASSETS,
    ACTIVATION_AWAKE,
    ACTIVATION_FILL_MAPPED,
    ACTIVATION_CHECK_STATES,
    ACTIVATION_FILL_SHARED,
    ACTIVATION_ENABLE,
    ACTIVATION_SPAWN_SERVER,
    ACTIVATION_SPAWN_CLIENT,
    ACTIVATION_ANNOUNCE,
    ACTIVATION_START,
    ACTIVATION_OPEN,
    ACTIVATION_RELEASE_COMPONENTS,
    ACTIVATION_RELEASE_SHARED,
    ACTIVATION_STAGES
} activation_stage;

/* The objects of the group that have one type. */
typedef struct type_batch {
    component_type *type;
    assetd_object *objects;
    size_t count, capacity;
} type_batch;

typedef struct object_group {
    bool open; /* the gate of its components */
    activation_stage stage;
    struct scene_cell *cell; /* or NULL */
    size_t index, batch_index;
    type_batch *batches; /* in the order of types */
    size_t batch_count, batch_capacity;
    bool has_awake_hooks, awaits_assets;
    bool stepping;     /* game code that runs now is one of its hooks */
    bool lost_objects; /* some have moved to another cell, and still need their hooks */
    list to_do, done;  /* replicas, which move from one to the other in each of their stages */
    list ungathered;   /* its cell's replicas, until the first stage has seen them */
} object_group;

void group_init(object_group *group, struct scene_cell *cell);
void group_free(object_group *group);

/* Starts a cell's group with the cell's list of replicas, or the other group with those that
 * arrive. */
void group_begin(object_group *group, list *replicas);

/* Adds an instance that has all of its components. */
bool group_enroll(object_group *group, const instance *instance);

static inline bool group_is_activating(const object_group *group) {
    return group->stage != ACTIVATION_IDLE;
}

#endif
