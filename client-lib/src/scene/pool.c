#include "pool.h"

#include <stdlib.h>

static bool has_name(const void *pool, const void *name) {
    return strcmp(((const prefab_pool *)pool)->name, name) == 0;
}

prefab_pool *prefab_pool_named(const assetd_scene *scene, const char *name) {
    return table_find(&scene->pools_by_name, hash_text(name), has_name, name);
}

static void stop_sharing(assetd_scene *scene, const prefab_pool *pool) {
    table_remove(&scene->pools_by_name, hash_text(pool->name), pool);
}

static prefab_pool *create(assetd_scene *scene, const char *name, error *error) {
    size_t name_bytes = strlen(name) + 1;
    prefab_pool *pool = calloc(1, sizeof *pool + name_bytes);
    if (!pool || !table_add(&scene->pools_by_name, hash_text(name), pool)) {
        free(pool);
        fail_no_memory(error);
        return NULL;
    }
    memcpy(pool->name, name, name_bytes);
    pool->status = ASSETD_PENDING;
    pool->lease = assetd_acquire_blueprint(scene->client, name, NULL);
    if (pool->lease.id == 0) {
        error_set(error, assetd_last_status(scene->client), "%s", assetd_last_error(scene->client));
        stop_sharing(scene, pool);
        free(pool);
        return NULL;
    }
    list_append(&scene->pools, &pool->link);
    return pool;
}

prefab_pool *prefab_pool_ref(assetd_scene *scene, const char *name, error *error) {
    prefab_pool *pool = prefab_pool_named(scene, name);
    if (pool || (pool = create(scene, name, error)))
        pool->ref_count++;
    return pool;
}

void prefab_pool_unref(assetd_scene *scene, prefab_pool *pool) {
    if (--pool->ref_count > 0)
        return;
    stop_sharing(scene, pool);
    pool->max = pool->left_to_warm = 0;
}

static void destroy(assetd_scene *scene, prefab_pool *pool) {
    assetd_release(scene->client, pool->lease);
    list_remove(&pool->link);
    templates_free(pool);
    free(pool);
}

void prefab_pools_free(assetd_scene *scene) {
    LIST_EACH (at, &scene->pools)
        destroy(scene, CONTAINER_OF(at, prefab_pool, link));
    table_free(&scene->pools_by_name);
    handles_free(&scene->prefab_refs);
}

static bool warm_one(assetd_scene *scene, prefab_pool *pool) {
    instance *root = prefab_instance_create(scene, pool, &pool->failure);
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

/* Gives false on failure. */
static bool warm(assetd_scene *scene, prefab_pool *pool) {
    if (!pool->templates) {
        if (assetd_view(scene->client, pool->lease, NULL, NULL) == ASSETD_PENDING ||
            !frame_budget_grant(&scene->activating))
            return true;
        /* This also gives the failure of the load. */
        if (!templates_build(scene, pool, &pool->failure))
            return false;
    }
    while (pool->left_to_warm > 0) {
        if (!frame_budget_grant(&scene->activating))
            return true;
        if (!warm_one(scene, pool))
            return false;
    }
    if (pool->node_count == 1 && pool->templates->component_count == 1 &&
        pool->reference_count == 0)
        pool->only_component = pool->templates->components[0];
    pool->status = ASSETD_OK;
    return true;
}

void prefab_pools_warm(assetd_scene *scene) {
    LIST_EACH (at, &scene->pools) {
        prefab_pool *pool = CONTAINER_OF(at, prefab_pool, link);
        if (pool->status == ASSETD_PENDING && pool->ref_count > 0 && !warm(scene, pool)) {
            pool->status = pool->failure.status;
            pool->max = 0;
            stop_sharing(scene, pool);
        }
    }
}

static bool drain(assetd_scene *scene, prefab_pool *pool) {
    while (pool->idle_count > pool->max) {
        if (!frame_budget_grant(&scene->tearing_down))
            return false;
        instance *root = pool->idle;
        pool->idle = root->next_root;
        pool->idle_count--;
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
        if (memcmp(&now, &pool->reported, sizeof now) != 0 &&
            assetd_report_pool(scene->client, pool->lease, &now) == ASSETD_OK)
            pool->reported = now;
    }
}

assetd_status prefab_pool_explain(assetd_scene *scene, const prefab_pool *pool) {
    if (!pool)
        return scene_fail(scene, ASSETD_STALE, "the prefab's handle is zero, or was released");
    if (pool->status == ASSETD_OK || pool->status == ASSETD_PENDING)
        return pool->status;
    return scene_fail(scene, pool->status, "%s", pool->failure.text);
}

/* References. Each has a handle of its own, so that releasing one twice cannot end another. */

assetd_prefab assetd_prefab_acquire(assetd_scene *scene, const char *name) {
    error error;
    prefab_pool *pool = NULL;
    if (!scene || !name)
        error_set(&error, ASSETD_INVALID, "%s: `name` is NULL", __func__);
    else
        pool = prefab_pool_ref(scene, name, &error);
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
