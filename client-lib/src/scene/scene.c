#include "scene.h"

#include "pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_FIXED_STEP_MS = 20,
    DEFAULT_MAX_FIXED_STEPS = 16,
    DEFAULT_ACTIVATION_US = 2000,
    DEFAULT_TEARDOWN_US = 1000
};

assetd_status scene_fail(assetd_scene *scene, assetd_status status, const char *format, ...) {
    if (!scene)
        return ASSETD_INVALID;
    char raw[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    return assetd_set_error(scene->client, status, raw);
}

assetd_status scene_no_memory(assetd_scene *scene) {
    return scene_fail(scene, ASSETD_NO_MEMORY, "out of memory");
}

assetd_status scene_stale_object(assetd_scene *scene, assetd_object object) {
    return scene_fail(scene, ASSETD_STALE, "%s",
                      object.id ? "the object is not alive" : "the object's handle is zero");
}

assetd_status scene_stale_type(assetd_scene *scene) {
    return scene_fail(scene, ASSETD_STALE, "the type's handle is not from assetd_register");
}

assetd_status scene_check_outside_hooks(assetd_scene *scene, const char *call) {
    if (!scene)
        return ASSETD_INVALID;
    if (scene->depth > 0)
        return scene_fail(scene, ASSETD_IN_HOOK, "%s cannot be called from a hook", call);
    return ASSETD_OK;
}

void scene_emit(assetd_scene *scene, assetd_scene_event event) {
    if (!scene->options.on_event)
        return;
    event.scene = scene;
    event.user = scene->options.user;
    if (!event.message)
        event.message = "";
    scene_enter(scene);
    scene->options.on_event(&event);
    scene_leave(scene);
}

static bool same_text(const void *a, const void *b) {
    return strcmp(a, b) == 0;
}

const char *text_set_find(const table *set, const char *text) {
    return set->count > 0 ? table_find(set, hash_text(text), same_text, text) : NULL;
}

const char *text_set_add(table *set, const char *text) {
    const char *kept = text_set_find(set, text);
    if (kept)
        return kept;
    char *copy = strdup(text);
    if (copy && table_add(set, hash_text(copy), copy))
        return copy;
    free(copy);
    return NULL;
}

void text_set_free(table *set) {
    size_t cursor = 0;
    for (char *text; (text = table_next(set, &cursor));)
        free(text);
    table_free(set);
}

const char *scene_asset_path(assetd_scene *scene, assetd_asset lease, assetd_asset member) {
    const char *path;
    assetd_asset found;
    for (size_t i = 0; assetd_member(scene->client, lease, i, &path, &found) == ASSETD_OK; i++)
        if (found.id == member.id)
            return path;
    return NULL;
}

static frame_budget frame_budget_of(uint32_t limit_us, uint32_t default_us, uint32_t limit_steps) {
    return (frame_budget){.limit_ns = (limit_us ? limit_us : default_us) * NS_PER_US,
                          .limit_steps = limit_steps};
}

static void take_options(assetd_scene *scene, assetd_scene_options options) {
    if (options.fixed_step_ns == 0)
        options.fixed_step_ns = DEFAULT_FIXED_STEP_MS * NS_PER_MS;
    if (options.max_fixed_steps == 0)
        options.max_fixed_steps = DEFAULT_MAX_FIXED_STEPS;
    scene->options = options;
    scene->activating =
        frame_budget_of(options.activation_us, DEFAULT_ACTIVATION_US, options.activation_steps);
    scene->tearing_down =
        frame_budget_of(options.teardown_us, DEFAULT_TEARDOWN_US, options.teardown_steps);
}

assetd_status assetd_scene_create(assetd_client *client, const assetd_scene_options *options,
                                  assetd_scene **result) {
    assetd_scene_options given = options ? *options : (assetd_scene_options){0};
    if (result)
        *result = NULL;
    if (!client || !result || (unsigned)given.role > ASSETD_ROLE_CLIENT ||
        !RESERVED_IS_ZERO(&given))
        return assetd_set_error(client, ASSETD_INVALID,
                                "a scene needs a client, a place for the result, a known role, "
                                "and zeros in `reserved`");
    assetd_scene *scene = calloc(1, sizeof *scene);
    if (!scene)
        return assetd_set_error(client, ASSETD_NO_MEMORY, "out of memory");
    scene->client = client;
    scene->prefab_refs.salt = 1; /* so that a prefab's handle is never an object's */
    scene->spawn_call.scene = scene->despawn_call.scene = scene;
    take_options(scene, given);
    scene->gates.running = true;
    scene->doomed_tail = &scene->doomed;
    list_init(&scene->local_spawns);
    list_init(&scene->pools);
    list_init(&scene->held_cells);
    list_init(&scene->known_cells);
    deferred_init(&scene->deferred);
    activation_init(&scene->arrivals, NULL);
    record_init(&scene->record);
    *result = scene;
    return ASSETD_OK;
}

void assetd_scene_destroy(assetd_scene *scene) {
    if (scene_check_outside_hooks(scene, __func__) != ASSETD_OK)
        return;
    life_quit(scene);
    deferred_free(&scene->deferred);
    record_free(&scene->record);
    activation_free(&scene->arrivals);
    scene_cells_free(scene);
    prefab_pools_free(scene);
    frame_free_phases(scene);
    text_set_free(&scene->texts);
    for (size_t i = 0; i < scene->type_count; i++)
        component_free(scene->types[i]);
    handles_free(&scene->instances);
    free(scene->types);
    free(scene->ordered_types);
    free(scene);
}

assetd_status assetd_scene_status(assetd_scene *scene) {
    if (!scene)
        return ASSETD_INVALID;
    bool busy = !list_empty(&scene->record.arriving) || activation_is_running(&scene->arrivals) ||
                scene_cells_are_busy(scene);
    LIST_EACH (at, &scene->pools) {
        const prefab_pool *pool = CONTAINER_OF(at, prefab_pool, link);
        busy |= pool->idle_count > pool->max ||
                (pool->ref_count > 0 ? pool->status == ASSETD_PENDING : pool->instance_count == 0);
    }
    return busy ? ASSETD_PENDING : ASSETD_OK;
}

assetd_status assetd_scene_read(assetd_scene *scene, assetd_scene_info *info) {
    if (!scene || !info)
        return scene_fail(scene, ASSETD_INVALID, "%s: `info` is NULL", __func__);
    *info = scene->info;
    LIST_EACH (at, &scene->pools)
        info->idle += CONTAINER_OF(at, prefab_pool, link)->idle_count;
    return ASSETD_OK;
}
