/* The public calls that create, destroy and describe a whole scene. */
#include "src/scene/lifecycle/lifecycle.h"

#include <stdlib.h>

enum {
    DEFAULT_FIXED_STEP_MS = 20,
    DEFAULT_MAX_FIXED_STEPS = 16,
    DEFAULT_ACTIVATION_US = 2000,
    DEFAULT_TEARDOWN_US = 1000
};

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

static turn whose_turn(waiter *waiter) {
    assetd_scene *scene = CONTAINER_OF(waiter, assetd_scene, waiter);
    bool has_arrivals = group_is_activating(scene->arrivals)
                            ? !activation_awaited_pool(scene, scene->arrivals)
                            : !list_empty(&scene->record.arriving);
    if (has_arrivals || !list_empty(&scene->record.inbox))
        return TURN_GAME;
    turn cells = streaming_turn(scene), fetches = fetch_turn(scene),
         pools = prefab_pools_turn(scene);
    return MAX(cells, MAX(fetches, pools));
}

static void set_waited(waiter *waiter, bool waited) {
    assetd_scene *scene = CONTAINER_OF(waiter, assetd_scene, waiter);
    client_world_set_waited(scene->world, waited);
    client_world_set_waited(scene->fetch_world, waited);
    LIST_EACH (at, &scene->pools)
        prefab_set_waited(scene, CONTAINER_OF(at, prefab_pool, link), waited);
}

static void init(assetd_scene *scene) {
    scene_record *record = &scene->record;
    list *lists[] = {&scene->local_spawns, &scene->pools,       &scene->quiet_pools,
                     &scene->held_cells,   &scene->known_cells, &scene->fetches,
                     &record->spawned,     &record->replicas,   &record->arriving,
                     &record->misplaced,   &record->inbox};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    scene->prefab_refs.salt = 1; /* so that a prefab's handle is never an object's */
    scene->spawn_call.scene = scene->despawn_call.scene = scene;
    scene->gates.running = true;
    scene->doomed_tail = &scene->doomed;
    scene->despawn_doomed = despawn_doomed;
    scene->waiter = (waiter){.whose_turn = whose_turn, .set_waited = set_waited};
    deferred_init(&scene->deferred);
    group_init(scene->arrivals, NULL);
    scene->limbo->state = SCENE_CELL_CLEARING;
    scene->limbo->group.open = true;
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
    size_t layer_bytes = given.layer ? strlen(given.layer) + 1 : 0;
    assetd_scene *scene = calloc(1, sizeof *scene + layer_bytes);
    if (!scene || !(scene->arrivals = malloc(sizeof *scene->arrivals)) ||
        !(scene->limbo = scene_cell_create(""))) {
        free(scene ? scene->arrivals : NULL);
        free(scene);
        return assetd_set_error(client, ASSETD_NO_MEMORY, "out of memory");
    }
    scene->client = client;
    scene->delivery = client->delivery;
    if (given.layer)
        given.layer = memcpy(scene + 1, given.layer, layer_bytes);
    take_options(scene, given);
    init(scene);
    *result = scene;
    return ASSETD_OK;
}

static void free_replica(void *item) {
    buffer_free(&((replica *)item)->entries);
    free(item);
}

static void free_record(scene_record *record) {
    record_drop_inbox(record);
    table_free_with(&record->replicas_by_id, free_replica);
    table_free(&record->replicas_by_name);
    table_free(&record->spawned_by_id);
    table_free(&record->states);
    buffer *buffers[] = {&record->changes, &record->field_text, &record->dirty, &record->exported,
                         &record->scratch};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}

void assetd_scene_destroy(assetd_scene *scene) {
    if (scene_check_outside_hooks(scene, __func__) != ASSETD_OK)
        return;
    despawn_everything(scene);
    list_remove(&scene->waiter.task.in_client);
    deferred_free(&scene->deferred);
    references_clear(scene);
    table_free(&scene->departed);
    streaming_free(scene);
    fetch_free(scene);
    free_record(&scene->record);
    scene_cell_destroy(scene, scene->limbo);
    group_free(scene->arrivals);
    prefab_pools_free(scene);
    for (size_t i = 0; i < scene->phase_count; i++)
        free(scene->phases[i]);
    free(scene->phases);
    table_free_with(&scene->map_texts, free);
    texts_free(&scene->texts);
    for (size_t i = 0; i < scene->type_count; i++)
        component_free_type(scene->types[i]);
    for (uint32_t i = 0; i < scene->instances.count; i++)
        instance_free_extras(scene_slot(scene, i));
    handles_free(&scene->instances);
    free(scene->arrivals);
    free(scene->types);
    free(scene->ordered_types);
    free(scene);
}

assetd_status assetd_scene_status(assetd_scene *scene) {
    if (!scene)
        return ASSETD_INVALID;
    return whose_turn(&scene->waiter) == TURN_NOBODY ? ASSETD_OK : ASSETD_PENDING;
}

assetd_status assetd_scene_wait(assetd_scene *scene, int timeout_ms) {
    assetd_status status = scene_check_outside_hooks(scene, __func__);
    return status == ASSETD_OK ? waiter_wait(&scene->waiter, scene->client, timeout_ms) : status;
}

assetd_status assetd_scene_read(assetd_scene *scene, assetd_scene_info *info) {
    if (!scene || !info)
        return scene_fail(scene, ASSETD_INVALID, "%s: `info` is NULL", __func__);
    *info = scene->info;
    LIST_EACH (at, &scene->pools)
        info->idle += CONTAINER_OF(at, prefab_pool, link)->idle_count;
    return ASSETD_OK;
}
