/* A prefab's pool: its one lease, the templates of its nodes, and its idle prefab instances. */
#ifndef SCENE_POOL_H
#define SCENE_POOL_H

#include "life.h"

/* A component as the prefab has it. */
typedef struct template_component {
    component_type *type;
    void *image;
} template_component;

/* A field that refers to another node of the prefab. */
typedef struct template_reference {
    const component_type *type;
    size_t offset;
    uint32_t node, target;
} template_reference;

typedef struct node_template {
    template_component *components; /* in the order of types, as an instance's components are */
    size_t component_count, component_capacity;
    const char *id;
    int32_t parent;
    double at[3];
} node_template;

typedef struct prefab_pool {
    assetd_status status; /* ASSETD_PENDING until it is loaded and warm */
    uint32_t idle_count, max;
    uint32_t instance_count; /* idle and live */
    instance *idle;
    template_component
        only_component; /* once it is warm, if the prefab is one component and no reference */
    node_template *templates;
    uint32_t node_count, left_to_warm;
    template_reference *references;
    size_t reference_count, reference_capacity;
    instance **members; /* by node, for the prefab instance last given to prefab_instance_members */
    uint64_t misses;

    list link;
    size_t ref_count;
    assetd_asset lease;
    assetd_pool_report reported;
    error failure;
    char name[];
} prefab_pool;

/* The pool that a new reference would share, or NULL. A failed or draining one is not shared. */
prefab_pool *prefab_pool_named(const assetd_scene *scene, const char *name);

prefab_pool *prefab_pool_ref(assetd_scene *scene, const char *name, error *error);
void prefab_pool_unref(assetd_scene *scene, prefab_pool *pool);

/* A frame's work on every pool. Draining gives true when it has nothing left to destroy. */
void prefab_pools_warm(assetd_scene *scene);
bool prefab_pools_drain(assetd_scene *scene);
void prefab_pools_report(assetd_scene *scene);
void prefab_pools_free(assetd_scene *scene);

HOT prefab_pool *prefab_pool_of(const assetd_scene *scene, assetd_prefab prefab) {
    return scene ? handles_find(&scene->prefab_refs, prefab.id) : NULL;
}

/* Gives the status of a pool that may be NULL, and explains any but ASSETD_OK. */
assetd_status prefab_pool_explain(assetd_scene *scene, const prefab_pool *pool);

/* Templates and prefab instances */

bool templates_build(assetd_scene *scene, prefab_pool *pool, error *error);
void templates_free(prefab_pool *pool);

/* An idle prefab instance with the prefab's values, which has had no hook. NULL on failure. */
instance *prefab_instance_create(assetd_scene *scene, prefab_pool *pool, error *error);
void prefab_instance_free(assetd_scene *scene, instance *root);

/* An idle prefab instance from the pool, or else a new one. prefab_instance_put_back undoes it. */
instance *prefab_instance_take(assetd_scene *scene, prefab_pool *pool, error *error);
void prefab_instance_put_back(assetd_scene *scene, instance *root);

/* The members by node. The array is the pool's, and lasts until a hook runs. */
instance **prefab_instance_members(instance *root);

/* Makes every member alive, with the root where the caller says. */
void prefab_instance_begin_life(assetd_scene *scene, instance *root, instance *parent,
                                scene_cell *cell, const double at[3], assetd_spawn_kind kind);

/* Sets every declared field to the prefab's value. */
void prefab_instance_reset_fields(instance *root);

void prefab_instance_run_awake(assetd_scene *scene, instance *root);
void prefab_instance_run_destroy(assetd_scene *scene, instance *root);

/* Once every component has had `awake`: its switches are now those that each life starts with. */
void prefab_instance_note_awake(instance *root);

/* Spawning. `pool` may be NULL or not ready. With an `original`, the one prefab instance is its
 * clone. */
assetd_status spawn_prefab_instances(assetd_scene *scene, prefab_pool *pool, size_t count,
                                     const assetd_spawn_options *options, instance *original,
                                     assetd_object *objects);
void clone_copy_fields(assetd_scene *scene, instance *root, instance *original);

HOT void template_reset_fields(const node_template *source, const instance *member) {
    const template_component *from = source->components;
    for (const component *component = member->components; component;
         component = component->next, from++)
        component_copy_fields(component->type, component->self, from->image);
}

HOT bool prefab_instance_can_live_again(const instance *root) {
    bool worn = false;
    for (const instance *member = root; member; member = member->next_member)
        worn |= handle_is_worn(member->handle.id);
    return root->awake && !worn;
}

/* The caller counts it. */
HOT void prefab_instance_push_idle(instance *root) {
    root->next_root = root->pool->idle;
    root->pool->idle = root;
}

HOT instance *prefab_instance_take_idle(prefab_pool *pool) {
    instance *root = pool->idle;
    pool->idle = root->next_root;
    pool->idle_count--;
    /* Spawns come in bursts, and each would wait for the link to the next. */
    for (size_t at = 0; pool->idle && at < sizeof(instance); at += CACHE_LINE_BYTES)
        __builtin_prefetch((char *)pool->idle + at, 1);
    return root;
}

#endif
