/* The life of a prefab's pool: who refers to it, and how it loads, warms and drains. */
#ifndef SCENE_PREFABS_POOL_H
#define SCENE_PREFABS_POOL_H

#include "src/scene/prefabs/prefab_instance.h"

/* The pool that a new reference would share, or NULL. A changed or draining pool is not shared, nor
 * one that has failed for good. */
prefab_pool *prefab_pool_named(const assetd_scene *scene, const char *name);

prefab_pool *prefab_pool_ref(assetd_scene *scene, const char *name, error *error);
void prefab_pool_unref(assetd_scene *scene, prefab_pool *pool);

/* A reference to the pool that loads `path` as `spec` says. `name` stands for both. */
prefab_pool *prefab_pool_ref_asset(assetd_scene *scene, const char *name, const acquire_spec *spec,
                                   const char *path, error *error);

/* Such a pool that is still loading, or NULL. */
const prefab_pool *prefab_pool_pending_asset(const assetd_scene *scene);

/* A new pool with one reference, for the mapped object that `origin` names. Its cell is fetched if
 * need be. */
prefab_pool *prefab_pool_from_origin(assetd_scene *scene, const wire_origin *origin, error *error);

/* The same for a live mapped object. The templates are there at once. */
prefab_pool *prefab_pool_from_object(assetd_scene *scene, const instance *mapped, error *error);

/* A frame's work on every pool. Draining returns true when it has nothing left to destroy. */
void prefab_pools_warm(assetd_scene *scene);
bool prefab_pools_drain(assetd_scene *scene);
void prefab_pools_report(assetd_scene *scene);
turn prefab_pools_turn(assetd_scene *scene);
void prefab_pools_free(assetd_scene *scene);

HOT prefab_pool *prefab_pool_of(const assetd_scene *scene, assetd_prefab prefab) {
    return scene ? handles_find(&scene->prefab_refs, prefab.id) : NULL;
}

/* Returns the status of a pool that may be NULL, and explains any but ASSETD_OK. */
assetd_status prefab_pool_explain(assetd_scene *scene, const prefab_pool *pool);

/* fetch.c: loads a cell's blueprint without activating the cell: for an object whose home cell is
 * not here, and to check a cell's new content beside the old. A world of its own does the loading.
 */

/* Returns ASSETD_PENDING, or ASSETD_OK with a lease that lasts for this frame, or the failure. Ask
 * in every frame: a cell that nobody asked for in a frame is let go. If the cell changes meanwhile,
 * it comes again with another lease. Only a few cells load at a time, unless `at_once` is set. */
assetd_status fetch_cell(assetd_scene *scene, const char *name, bool at_once, assetd_asset *lease,
                         error *error);

/* Once in each frame, before the calls to fetch_cell. */
void fetch_advance(assetd_scene *scene);

turn fetch_turn(const assetd_scene *scene);
void fetch_free(assetd_scene *scene);

#endif
