/* A prefab instance is the objects of one prefab's nodes, chained from its root. It is made, pooled
 * and destroyed whole. A member that despawns alone lies idle until the root's next life. */
#ifndef SCENE_PREFABS_PREFAB_INSTANCE_H
#define SCENE_PREFABS_PREFAB_INSTANCE_H

#include "src/scene/prefabs/prefab.h"
#include "src/scene/state/life.h"

/* An idle instance of a node and its descendants, with the prefab's values and no hook yet. NULL on
 * failure. */
instance *prefab_instance_create(assetd_scene *scene, prefab_pool *pool, uint32_t top,
                                 error *error);
void prefab_instance_free(assetd_scene *scene, instance *root);

/* The same, from the pool if one is idle. prefab_instance_put_back undoes it. */
instance *prefab_instance_take(assetd_scene *scene, prefab_pool *pool, uint32_t top, error *error);
void prefab_instance_put_back(assetd_scene *scene, instance *root);

/* The members by node, with NULL for those that it lacks. The array is the pool's, and lasts until
 * a hook runs. */
instance **prefab_instance_members(const instance *root);

/* Makes every member alive, with the root where the caller says. */
void prefab_instance_begin_life(assetd_scene *scene, instance *root, instance *parent,
                                scene_cell *cell, const double at[3], assetd_spawn_kind kind);

/* Sets every declared field to the prefab's value. A reference to an object that it lacks is zero.
 */
void prefab_instance_reset_fields(instance *root);

void prefab_instance_run_awake(assetd_scene *scene, instance *root);
void prefab_instance_run_destroy(assetd_scene *scene, instance *root);

/* Once every component has had `awake`: its switches are now those that each life starts with. */
void prefab_instance_note_awake(instance *root);

static inline const node_template *instance_template(const instance *member) {
    return &member->root->pool->templates[member->node];
}

HOT void template_reset_fields(const node_template *source, const instance *member) {
    const template_component *from = source->components;
    for (const component *component = member->components; component;
         component = component->next, from++)
        component_copy_fields(component->type, component->self, from->image);
}

HOT bool prefab_instance_can_live_again(const instance *root) {
    const instance *member = root;
    while (member && !handle_is_worn(member->handle.id))
        member = member->next_member;
    return root->reusable && !member;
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
