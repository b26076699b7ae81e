#include "src/scene/prefabs/pool.h"

#include <stdlib.h>

static bool has_name(const void *item, const void *name) {
    const prefab_pool *pool = item;
    return !pool->is_asset && strcmp(pool->name, name) == 0;
}

static bool has_asset(const void *item, const void *name) {
    const prefab_pool *pool = item;
    return pool->is_asset && strcmp(pool->name, name) == 0;
}

/* Whether the game knows nothing of it, so that frames have no news of it once it has loaded. */
static bool is_private(const prefab_pool *pool) {
    return pool->origin_cell || pool->is_asset;
}

prefab_pool *prefab_pool_named(const assetd_scene *scene, const char *name) {
    return table_find(&scene->pools_by_name, hash_text(name), has_name, name);
}

static void stop_sharing(assetd_scene *scene, const prefab_pool *pool) {
    table_remove(&scene->pools_by_name, hash_text(pool->name), pool);
}

/* Takes over a new lease, which is zero after a failure. */
static prefab_pool *create(assetd_scene *scene, const char *name, assetd_asset lease,
                           error *error) {
    if (lease.id == 0) {
        scene_take_error(scene, error);
        return NULL;
    }
    size_t name_bytes = strlen(name) + 1;
    prefab_pool *pool = calloc(1, sizeof *pool + name_bytes);
    if (!pool || !table_add(&scene->pools_by_name, hash_text(name), pool)) {
        free(pool);
        assetd_release(scene->client, lease);
        fail_no_memory(error);
        return NULL;
    }
    pool->name = memcpy(pool + 1, name, name_bytes);
    pool->status = ASSETD_PENDING;
    list_init(&pool->replicas);
    pool->lease = lease;
    list_append(&scene->pools, &pool->link);
    return pool;
}

prefab_pool *prefab_pool_ref(assetd_scene *scene, const char *name, error *error) {
    prefab_pool *pool = prefab_pool_named(scene, name);
    if (!pool)
        pool = create(scene, name, scene_acquire(scene, NULL, name), error);
    if (pool)
        pool->ref_count++;
    return pool;
}

prefab_pool *prefab_pool_ref_asset(assetd_scene *scene, const char *name, const acquire_spec *spec,
                                   const char *path, error *error) {
    prefab_pool *pool = table_find(&scene->pools_by_name, hash_text(name), has_asset, name);
    if (!pool)
        pool = create(scene, name, scene_acquire(scene, spec, path), error);
    if (!pool)
        return NULL;
    pool->is_asset = true;
    pool->ref_count++;
    scene->asset_waits += pool->status == ASSETD_PENDING;
    return pool;
}

const prefab_pool *prefab_pool_pending_asset(const assetd_scene *scene) {
    LIST_EACH (at, &scene->pools) {
        const prefab_pool *pool = CONTAINER_OF(at, prefab_pool, link);
        if (pool->is_asset && pool->status == ASSETD_PENDING && pool->ref_count > 0)
            return pool;
    }
    return NULL;
}

void prefab_pool_unref(assetd_scene *scene, prefab_pool *pool) {
    if (--pool->ref_count > 0)
        return;
    stop_sharing(scene, pool);
    if (is_private(pool) && pool->status != ASSETD_PENDING)
        list_move(&scene->pools, &pool->link);
    pool->max = pool->left_to_warm = 0;
}

prefab_pool *prefab_pool_from_origin(assetd_scene *scene, const wire_origin *origin, error *error) {
    prefab_pool *pool = calloc(1, sizeof *pool);
    if (!pool || !(pool->origin_cell = text_set_add(&scene->map_texts, origin->cell)) ||
        !(pool->origin_id = text_set_add(&scene->map_texts, origin->id))) {
        free(pool);
        fail_no_memory(error);
        return NULL;
    }
    pool->origin_node = origin->node;
    pool->name = "";
    pool->status = ASSETD_PENDING;
    pool->ref_count = 1;
    list_init(&pool->replicas);
    list_append(&scene->pools, &pool->link);
    return pool;
}

prefab_pool *prefab_pool_from_object(assetd_scene *scene, const instance *mapped, error *error) {
    scene_cell *cell = mapped->cell;
    wire_origin origin = {
        .cell = cell->name, .id = cell->mapped.nodes[mapped->node].id, .node = mapped->node};
    prefab_pool *pool = prefab_pool_from_origin(scene, &origin, error);
    if (pool && !prefab_build(scene, pool, cell->lease, error)) {
        prefab_pool_unref(scene, pool);
        return NULL;
    }
    return pool;
}

static void destroy(assetd_scene *scene, prefab_pool *pool) {
    list_remove(&pool->link);
    prefab_free(scene, pool);
    free(pool);
}

void prefab_pools_free(assetd_scene *scene) {
    list_splice(&scene->pools, &scene->quiet_pools);
    LIST_EACH (at, &scene->pools)
        destroy(scene, CONTAINER_OF(at, prefab_pool, link));
    table_free(&scene->pools_by_name);
    handles_free(&scene->prefab_refs);
}

static bool warm_one(assetd_scene *scene, prefab_pool *pool) {
    instance *root = prefab_instance_create(scene, pool, 0, &pool->failure);
    if (!root)
        return false;
    pool->left_to_warm--;
    scene_enter(scene);
    prefab_instance_run_awake(scene, root);
    prefab_instance_push_idle(root);
    pool->idle_count++;
    scene_leave(scene);
    return true;
}

/* Returns the status that the pool gets from a load. While it asks again, it keeps its failure. */
static assetd_status note_load(assetd_scene *scene, prefab_pool *pool, assetd_status status) {
    if (pool->lacks_room && status == ASSETD_PENDING)
        return pool->status;
    pool->lacks_room = status_lacks_room(status);
    if (!pool->lacks_room)
        list_splice(&scene->record.arriving, &pool->replicas);
    return status;
}

static assetd_status await_requests(assetd_scene *scene, prefab_pool *pool) {
    assetd_status status = prefab_load_status(scene, pool);
    if (status > ASSETD_PENDING)
        scene_take_error(scene, &pool->failure);
    return note_load(scene, pool, status);
}

/* The blueprint to build the templates from. */
static assetd_status find_blueprint(assetd_scene *scene, prefab_pool *pool, assetd_asset *lease) {
    if (!pool->origin_cell) {
        *lease = pool->lease;
        return await_requests(scene, pool);
    }
    const scene_cell *home = scene_cell_named(scene, pool->origin_cell);
    if (!home || home->state != SCENE_CELL_PRESENT)
        return note_load(scene, pool,
                         fetch_cell(scene, pool->origin_cell, false, lease, &pool->failure));
    *lease = home->lease;
    return note_load(scene, pool, ASSETD_OK);
}

/* Returns the pool's new status. */
static assetd_status warm(assetd_scene *scene, prefab_pool *pool) {
    assetd_status status = ASSETD_OK;
    if (!pool->templates) {
        assetd_asset lease;
        if ((status = find_blueprint(scene, pool, &lease)) != ASSETD_OK)
            return status;
        if (!frame_budget_grant(&scene->activating))
            return ASSETD_PENDING;
        if (!prefab_build(scene, pool, lease, &pool->failure))
            return pool->failure.status;
    }
    if (pool->origin_cell && (status = await_requests(scene, pool)) != ASSETD_OK)
        return status;
    while (pool->left_to_warm > 0) {
        if (!frame_budget_grant(&scene->activating))
            return ASSETD_PENDING;
        if (!warm_one(scene, pool))
            return pool->failure.status;
    }
    if (pool->node_count == 1 && pool->templates->component_count == 1 &&
        pool->reference_count == 0)
        pool->only_component = pool->templates->components[0];
    return ASSETD_OK;
}

/* From now on, acquiring the prefab makes a new pool. */
static void notice_change(assetd_scene *scene, prefab_pool *pool) {
    assetd_blueprint blueprint;
    if (pool->changed ||
        assetd_blueprint_read(scene->client, pool->lease, &blueprint) != ASSETD_OK ||
        !blueprint.changed)
        return;
    pool->changed = true;
    stop_sharing(scene, pool);
    scene_emit(scene,
               (assetd_scene_event){.kind = ASSETD_SCENE_PREFAB_CHANGED, .name = pool->name});
}

void prefab_pools_warm(assetd_scene *scene) {
    LIST_EACH (at, &scene->pools) {
        prefab_pool *pool = CONTAINER_OF(at, prefab_pool, link);
        bool is_loading = pool->status == ASSETD_PENDING || pool->lacks_room;
        bool is_asking = (is_loading || pool->origin_cell) && prefab_retry(scene, pool);
        if (is_loading && pool->ref_count > 0)
            pool->status = pool->is_asset ? await_requests(scene, pool) : warm(scene, pool);
        if (pool->status == ASSETD_PENDING || pool->lacks_room || is_asking || pool->ref_count == 0)
            continue;
        if (is_private(pool)) {
            list_move(&scene->quiet_pools, &pool->link);
        } else if (pool->status == ASSETD_OK) {
            notice_change(scene, pool);
        } else {
            pool->max = 0;
            stop_sharing(scene, pool);
        }
    }
}

static bool drain(assetd_scene *scene, prefab_pool *pool) {
    while (pool->idle_count > pool->max) {
        if (!frame_budget_grant(&scene->tearing_down))
            return false;
        instance *root = prefab_instance_take_idle(pool);
        scene_enter(scene);
        prefab_instance_run_destroy(scene, root);
        prefab_instance_free(scene, root);
        scene_leave(scene);
    }
    if (pool->ref_count == 0 && pool->instance_count == 0)
        destroy(scene, pool);
    return true;
}

bool prefab_pools_drain(assetd_scene *scene) {
    LIST_EACH (at, &scene->pools)
        if (!drain(scene, CONTAINER_OF(at, prefab_pool, link)))
            return false;
    return true;
}

void prefab_pools_report(assetd_scene *scene) {
    LIST_EACH (at, &scene->pools) {
        prefab_pool *pool = CONTAINER_OF(at, prefab_pool, link);
        assetd_pool_report now = {.live = pool->instance_count - pool->idle_count,
                                  .idle = pool->idle_count,
                                  .misses = pool->misses};
        if (!is_private(pool) && memcmp(&now, &pool->reported, sizeof now) != 0 &&
            assetd_report_pool(scene->client, pool->lease, &now) == ASSETD_OK)
            pool->reported = now;
    }
}

static turn turn_of(assetd_scene *scene, const prefab_pool *pool) {
    if (pool->idle_count > pool->max || (pool->ref_count == 0 && pool->instance_count == 0))
        return TURN_GAME;
    if (pool->ref_count == 0 || pool->status != ASSETD_PENDING)
        return TURN_NOBODY;
    bool is_loading = pool->origin_cell && !pool->templates
                          ? client_world_turn(scene->fetch_world) == TURN_DAEMON
                          : prefab_is_loading(scene, pool);
    return is_loading ? TURN_DAEMON : TURN_GAME;
}

turn prefab_pools_turn(assetd_scene *scene) {
    turn all = TURN_NOBODY;
    LIST_EACH (at, &scene->pools) {
        turn own = turn_of(scene, CONTAINER_OF(at, prefab_pool, link));
        if ((all = MAX(all, own)) == TURN_GAME)
            break;
    }
    return all;
}

assetd_status prefab_pool_explain(assetd_scene *scene, const prefab_pool *pool) {
    if (!pool)
        return scene_fail(scene, ASSETD_STALE, "the prefab's handle is zero, or was released");
    if (pool->status == ASSETD_OK || pool->status == ASSETD_PENDING)
        return pool->status;
    return scene_fail(scene, pool->status, "%s", pool->failure.text);
}

/* A game that asks again for a prefab that lacked room gets a new answer. */
static prefab_pool *ref_afresh(assetd_scene *scene, const char *name, error *error) {
    const prefab_pool *known = prefab_pool_named(scene, name);
    if (known && known->lacks_room)
        stop_sharing(scene, known);
    return prefab_pool_ref(scene, name, error);
}

/* Each reference has a handle of its own, so that releasing one twice cannot end another. */

assetd_prefab assetd_prefab_acquire(assetd_scene *scene, const char *name) {
    error error;
    prefab_pool *pool = NULL;
    if (!scene || !name)
        error_set(&error, ASSETD_INVALID, "%s: `name` is NULL", __func__);
    else
        pool = ref_afresh(scene, name, &error);
    if (!pool) {
        scene_fail(scene, error.status, "%s", error.text);
        return (assetd_prefab){0};
    }
    assetd_prefab prefab = {handles_add(&scene->prefab_refs, pool)};
    if (prefab.id == 0) {
        prefab_pool_unref(scene, pool);
        scene_no_memory(scene);
    }
    return prefab;
}

assetd_status assetd_prefab_status(assetd_scene *scene, assetd_prefab prefab) {
    return prefab_pool_explain(scene, prefab_pool_of(scene, prefab));
}

void assetd_prefab_release(assetd_scene *scene, assetd_prefab prefab) {
    prefab_pool *pool = prefab_pool_of(scene, prefab);
    if (!pool)
        return;
    prefab_pool_unref(scene, pool);
    handles_remove(&scene->prefab_refs, prefab.id);
}
