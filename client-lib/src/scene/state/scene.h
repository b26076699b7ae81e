/* The scene's state, its errors and its events.
 *
 * One rule keeps the scene simple: while game code runs, nothing is taken away. Every hook runs
 * between scene_enter and scene_leave. In there, objects may appear, move and be switched on and
 * off, but a despawn only joins a queue, which the outermost scene_leave empties. So a loop that
 * calls hooks needs no defence against the removal of what it walks.
 *
 * The folders, from the bottom up. Each includes only those that come before it.
 *
 *   data/        what knows no scene: component types, fields, budgets, the record's bytes
 *   state/       the scene, its objects and its cells, and the pairing of hooks
 *   prefabs/     templates, their instances, and pools
 *   record/      shared objects: their names, references, replicas, values and changes
 *   lifecycle/   spawns, moves and despawns; cells that come and go; applying a record
 *   the top      public calls only: a whole scene, types, one object, a frame, an export
 */
#ifndef SCENE_STATE_SCENE_H
#define SCENE_STATE_SCENE_H

#include "base/buffer.h"
#include "base/heap.h"
#include "base/list.h"
#include "base/table.h"
#include "src/scene/data/component.h"
#include "src/scene/data/frame_budget.h"
#include "src/scene/data/texts.h"
#include "src/world/wait.h"

/* For the few functions on the path of a spawn or a despawn. */
#define HOT static inline __attribute__((always_inline))

enum { DEFERRED_QUEUES = ASSETD_WHEN_NEXT_FRAME + 1 };

typedef struct deferred_queues {
    heap queues[DEFERRED_QUEUES]; /* by assetd_when */
    struct deferred_call *free_calls;
    uint64_t asked;
} deferred_queues;

/* A phase that the game has added. Its name lies after its hooks. */
typedef struct phase {
    const char *name;
    assetd_phase_place place;
    int32_t order;
    assetd_hook run;
    void *user;
    size_t hook_count;
    phase_hook hooks[]; /* in the order of types */
} phase;

/* The record: what differs from the maps. Cells keep their mapped objects' share of it. */
typedef struct scene_record {
    uint64_t last_id;
    list spawned; /* roots that this process spawned and that have no replica, by rising id */
    table spawned_by_id;
    uint64_t indexed_id; /* spawns after this are not in the table yet */

    list replicas, arriving;
    list misplaced; /* replicas whose object is not yet where the server has put it */
    table replicas_by_id, replicas_by_name;
    table states; /* of mapped objects, by name */
    list inbox;   /* packets that are applied a step at a time */

    /* The server's changes. */
    bool keeps_changes;
    bool reparented;    /* a dirty object has a new parent */
    assetd_status loss; /* why it no longer keeps changes */
    uint64_t sent_id;   /* spawns after this are not in `changes` yet */
    buffer changes;
    buffer dirty; /* pointers to the instances whose state must be sent again */

    buffer exported, scratch, field_text;
    uint64_t number;        /* of the next changes to send or to apply; 0 before a join */
    uint32_t covered_bytes; /* of the next changes, that the client has already */
} scene_record;

struct assetd_scene {
    assetd_client *client;
    delivery delivery;            /* the client's when the scene was made, for its sound format */
    assetd_scene_options options; /* with the defaults filled in */
    uint32_t depth;               /* above 0 while game code runs */
    bool quitting;
    assetd_scene_info info;
    /* For the outermost spawn and despawn, which are bound by their stores: most of a call stays
     * the same from one to the next. */
    assetd_call spawn_call, despawn_call;
    frame_budget activating, tearing_down;
    uint64_t frames, moves; /* so far */

    component_type **types, **ordered_types; /* by handle, and as they run */
    size_t type_count, type_capacity, ordered_capacity;
    uint64_t field_flags;            /* of all their fields together */
    bool has_references, has_assets; /* some type has such a field */
    gates gates;

    handle_table instances;
    list local_spawns;                      /* the others are in the record */
    struct instance *doomed, **doomed_tail; /* despawns that wait for scene_leave */
    void (*despawn_doomed)(assetd_scene *scene);

    list pools, quiet_pools; /* a frame has nothing to do for a quiet pool */
    table pools_by_name;
    handle_table prefab_refs;
    uint64_t asset_waits; /* how often an object has asked for an asset that was not in yet */
    table map_texts;      /* for templates that come from a cell, and outlive it */
    text_store texts;

    phase **phases;
    size_t phase_count, phase_capacity;
    deferred_queues deferred;

    assetd_world *world;
    assetd_world_event unread; /* an event that waits for memory, if its kind is set */
    table cells_by_name, cells_by_lease;
    list held_cells, known_cells; /* in order of arrival */
    struct scene_cell *limbo; /* on a client, for objects that moved to a cell that is not here */
    struct object_group *arrivals; /* shared objects that no cell's activation brings in */
    assetd_world *fetch_world;
    list fetches;
    waiter waiter;

    table links, awaited; /* references to objects that are away, by field and by name */
    table departed;       /* the names of objects that have just left, by their last handle */
    scene_record record;
};

/* These set the client's last error, and return the status. They accept a NULL scene. */
assetd_status scene_fail(assetd_scene *scene, assetd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
assetd_status scene_no_memory(assetd_scene *scene);
assetd_status scene_stale_object(assetd_scene *scene, assetd_object object);
assetd_status scene_stale_type(assetd_scene *scene);

/* Takes the client's last error for `error`, and returns false. */
bool scene_take_error(const assetd_scene *scene, error *error);

/* For calls that hooks may not make. `call` is the public name. */
assetd_status scene_check_outside_hooks(assetd_scene *scene, const char *call);

/* Whether a caller's `reserved` array is all zeros. */
#define RESERVED_IS_ZERO(owner) words_are_zero((owner)->reserved, COUNT_OF((owner)->reserved))

static inline bool words_are_zero(const uint64_t *words, size_t count) {
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= words[i];
    return any == 0;
}

/* These tell the game. Call them outside hooks, or between scene_enter and scene_leave. */
void scene_emit(assetd_scene *scene, assetd_scene_event event);
void scene_emit_problem(assetd_scene *scene, const char *name, const error *error);

/* A walk over the components of some types, within the teardown budget. Zeroed, it is at its start.
 */
typedef struct component_sweep {
    size_t type, index;
    const component_block *block;
} component_sweep;

/* Returns true at the end. If `visit` returns false, the next call starts with the same component.
 */
bool scene_sweep(assetd_scene *scene, component_sweep *sweep,
                 bool (*wanted)(const component_type *type),
                 bool (*visit)(assetd_scene *scene, const component *component, void *user),
                 void *user);

static inline bool scene_is_server(const assetd_scene *scene) {
    return scene->options.role != ASSETD_ROLE_CLIENT;
}

/* Whether a cell forgets its changes when it leaves. A client has only what the server stored. */
static inline bool scene_forgets(const assetd_scene *scene) {
    return scene->options.persistent < 0 && scene_is_server(scene);
}

static inline component_type *scene_type_named(const assetd_scene *scene, const char *name,
                                               error *error) {
    return component_type_among(scene->types, scene->type_count, name, error);
}

HOT void scene_enter(assetd_scene *scene) {
    scene->depth++;
}

HOT void scene_leave(assetd_scene *scene) {
    if (scene->doomed && scene->depth == 1)
        scene->despawn_doomed(scene);
    scene->depth--;
}

HOT component_type *scene_type(const assetd_scene *scene, assetd_type type) {
    return scene && type.id - 1 < scene->type_count ? scene->types[type.id - 1] : NULL;
}

#endif
