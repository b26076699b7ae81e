/* Brings a group of objects to life a step at a time: a cell's, or shared ones from the record.
 *
 * Each stage is done for the whole group before the next begins, and hooks go type by type. None of
 * the group is in a phase until `open`. Any of it may despawn between two steps. */
#ifndef SCENE_ACTIVATION_H
#define SCENE_ACTIVATION_H

#include "frame_budget.h"
#include "instance.h"

typedef enum activation_stage {
    ACTIVATION_IDLE,
    ACTIVATION_ASK_FOR_PREFABS,
    ACTIVATION_PREPARE_CELL,
    ACTIVATION_REF_POOLS,
    ACTIVATION_AWAIT_POOLS,
    ACTIVATION_MAKE_MAPPED,
    ACTIVATION_MAKE_SHARED,
    ACTIVATION_LINK_MAPPED,
    ACTIVATION_LINK_SHARED,
    ACTIVATION_AWAKE,
    ACTIVATION_REFILL_MAPPED,
    ACTIVATION_FILL_SHARED,
    ACTIVATION_LINK_EARLIER,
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

typedef struct activation {
    bool open; /* the gate of its components */
    activation_stage stage;
    struct scene_cell *cell; /* or NULL */
    size_t index, batch_index;
    type_batch *batches; /* in the order of types */
    size_t batch_count, batch_capacity;
    bool has_awake_hooks;
    bool brings_awaited; /* it made a replica that a dangling one refers to */
    bool stepping;       /* game code that runs now is one of its hooks */
    /* Replicas move from `to_do` to `done` in each of their stages. `earlier` are those of other
     * groups, which may refer to this one. */
    list to_do, done, earlier;
} activation;

void activation_init(activation *activation, struct scene_cell *cell);
void activation_free(activation *activation);

/* Takes the replicas out of `replicas`. */
void activation_begin(activation *activation, list *replicas);

/* Works within the frame's budget. Only a cell's can fail, and only before any hook. */
bool activation_advance(assetd_scene *scene, activation *activation, error *error);

/* Stops a cell's where it is. The objects that it made stay, for the caller to despawn. */
void activation_abandon(assetd_scene *scene, activation *activation);

/* Adds an instance that has all of its components. */
bool activation_enroll(activation *activation, const instance *instance);

static inline bool activation_is_running(const activation *activation) {
    return activation->stage != ACTIVATION_IDLE;
}

/* Moves every item of `from` to before `place`, which is a list's head or one of its items. */
static inline void list_move_all(list *place, list *from) {
    if (list_empty(from))
        return;
    from->next->prev = place->prev;
    place->prev->next = from->next;
    from->prev->next = place;
    place->prev = from->prev;
    list_init(from);
}

#endif
