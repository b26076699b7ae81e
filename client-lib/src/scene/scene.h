/* The scene, and the rule that keeps it simple: while game code runs, nothing is taken away.
 *
 * Every hook runs between scene_enter and scene_leave. In there, objects may appear and be switched
 * on and off, but a despawn only joins a queue, which the outermost scene_leave empties. So a loop
 * that calls hooks needs no defence against the removal of what it walks.
 *
 *   component   types, and the memory of their components    field, resolver   authored values
 *   update list      the order in which a type's components run   frame, later    phases and
 * deferred calls instance    objects, their handles and trees        spawn, despawn  the start and
 * end of a life pool        prefabs and their idle instances        cell, mapped    cells and their
 * objects activation  a group's hooks, spread over frames     record_*, replica, wire   the record
 */
#ifndef SCENE_SCENE_H
#define SCENE_SCENE_H

#include "activation.h"
#include "deferred.h"
#include "record.h"

/* For the few functions on the path of a spawn or a despawn. */
#define HOT static inline __attribute__((always_inline))

struct assetd_scene {
    assetd_client *client;
    assetd_scene_options options; /* with the defaults filled in */
    uint32_t depth;               /* above 0 while game code runs */
    bool quitting;
    assetd_scene_info info;
    /* For the outermost spawn and despawn, which are bound by their stores: most of a call stays
     * the same from one to the next. */
    assetd_call spawn_call, despawn_call;
    frame_budget activating, tearing_down;

    component_type **types, **ordered_types; /* by handle, and as they run */
    size_t type_count, type_capacity, ordered_capacity;
    gates gates;

    handle_table instances;
    list local_spawns;               /* the others are in the record */
    instance *doomed, **doomed_tail; /* despawns that wait for scene_leave */

    list pools;
    table pools_by_name;
    handle_table prefab_refs; /* of pools */
    table texts;              /* for text fields whose source may go before they do */

    struct phase **phases;
    size_t phase_count, phase_capacity;
    deferred_queues deferred;

    assetd_world *world;
    assetd_world_event unread; /* an event that waits for memory, if its kind is set */
    table cells_by_name, cells_by_lease;
    list held_cells, known_cells; /* in order of arrival */
    activation arrivals;          /* shared objects that no cell's activation brings in */
    scene_record record;
};

/* These set the client's last error, and give the status. */
assetd_status scene_fail(assetd_scene *scene, assetd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
assetd_status scene_no_memory(assetd_scene *scene);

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

/* Tells the game. Call it outside hooks, or between scene_enter and scene_leave. */
void scene_emit(assetd_scene *scene, assetd_scene_event event);

/* A table as a set of texts. These give the set's own copy, or NULL. */
const char *text_set_find(const table *set, const char *text);
const char *text_set_add(table *set, const char *text);
void text_set_free(table *set);

/* The path of an asset that is borrowed from `lease`, or NULL. */
const char *scene_asset_path(assetd_scene *scene, assetd_asset lease, assetd_asset member);

void despawn_doomed(assetd_scene *scene);

HOT void scene_enter(assetd_scene *scene) {
    scene->depth++;
}

HOT void scene_leave(assetd_scene *scene) {
    if (scene->doomed && scene->depth == 1)
        despawn_doomed(scene);
    scene->depth--;
}

HOT instance *scene_slot(const assetd_scene *scene, uint32_t index) {
    return handles_at(&scene->instances, sizeof(instance), index);
}

/* Any instance whose components may be reached: also one that is warming or on its way out. */
HOT instance *scene_instance(const assetd_scene *scene, assetd_object object) {
    instance *found = scene ? handles_item(&scene->instances, sizeof *found, object.id) : NULL;
    return found && found->state != INSTANCE_IDLE ? found : NULL;
}

HOT instance *scene_live(const assetd_scene *scene, assetd_object object) {
    instance *found = scene_instance(scene, object);
    return found && found->state == INSTANCE_LIVE ? found : NULL;
}

HOT component_type *scene_type(const assetd_scene *scene, assetd_type type) {
    return scene && type.id - 1 < scene->type_count ? scene->types[type.id - 1] : NULL;
}

/* The errors for a bad handle. They accept a NULL scene. */
assetd_status scene_stale_object(assetd_scene *scene, assetd_object object);
assetd_status scene_stale_type(assetd_scene *scene);

void frame_free_phases(assetd_scene *scene);

#endif
