/* The life of a prefab's pool: who refers to it, and how it loads, warms and drains. */
#ifndef SCENE_PREFABS_POOL_H
#define SCENE_PREFABS_POOL_H

#include "src/scene/prefabs/prefab_instance.h"

/* The pool that a new reference would share, or NULL. A failed, changed or draining pool is not
 * shared. */
prefab_pool *prefab_pool_named(const assetd_scene *scene, const char *name);

prefab_pool *prefab_pool_ref(assetd_scene *scene, const char *name, error *error);
void prefab_pool_unref(assetd_scene *scene, prefab_pool *pool);

/* A new pool with one reference, for the mapped object that `origin` names. Its cell is fetched if
 * need be. */
prefab_pool *prefab_pool_from_origin(assetd_scene *scene, const wire_origin *origin, error *error);

/* The same for a live mapped object. The templates are there at once. */
prefab_pool *prefab_pool_from_object(assetd_scene *scene, const instance *mapped, error *error);

/* A frame's work on every pool. Draining returns true when it has nothing left to destroy. */
void prefab_pools_warm(assetd_scene *scene);
bool prefab_pools_drain(assetd_scene *scene);
void prefab_pools_report(assetd_scene *scene);
bool prefab_pools_are_busy(const assetd_scene *scene);
void prefab_pools_free(assetd_scene *scene);

HOT prefab_pool *prefab_pool_of(const assetd_scene *scene, assetd_prefab prefab) {
    return scene ? handles_find(&scene->prefab_refs, prefab.id) : NULL;
}

/* Returns the status of a pool that may be NULL, and explains any but ASSETD_OK. */
assetd_status prefab_pool_explain(assetd_scene *scene, const prefab_pool *pool);

#endif
