/* The start of a life. All that can fail comes first, then the objects, and only then the hooks. */
#ifndef SCENE_LIFECYCLE_SPAWN_H
#define SCENE_LIFECYCLE_SPAWN_H

#include "src/scene/prefabs/prefab_instance.h"

/* What makes a spawn a clone. */
typedef struct spawn_copy {
    instance *original;
    uint32_t top; /* the pool's node that stands for the original */
    void (*copy_fields)(assetd_scene *scene, instance *root, instance *original);
} spawn_copy;

/* `pool` may be NULL or not ready, and `copy` may be NULL. */
assetd_status spawn_prefab_instances(assetd_scene *scene, prefab_pool *pool, size_t count,
                                     const assetd_spawn_options *options, const spawn_copy *copy,
                                     assetd_object *objects);

#endif
