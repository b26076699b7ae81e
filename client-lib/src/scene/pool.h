/* A prefab's pool: its one lease, the molds of its nodes, and its idle units. */
#ifndef SCENE_POOL_H
#define SCENE_POOL_H

#include "life.h"

/* A component as the prefab has it. */
typedef struct mold_part {
    component_type *type;
    void *image;
} mold_part;

/* A field that refers to another node of the prefab. */
typedef struct mold_reference {
    const component_type *type;
    size_t offset;
    uint32_t node, target;
} mold_reference;

typedef struct mold {
    mold_part *parts; /* in the order of types, as an instance's parts are */
    size_t part_count, part_capacity;
    const char *id;
    int32_t parent;
    double at[3];
} mold;

typedef struct prefab_pool {
    assetd_status status; /* ASSETD_PENDING until it is loaded and warm */
    uint32_t idle_count, max;
    uint32_t unit_count; /* idle and live */
    instance *idle;
    mold_part only_part; /* once it is warm, if the prefab is one component and no reference */
    mold *molds;
    uint32_t node_count, left_to_warm;
    mold_reference *references;
    size_t reference_count, reference_capacity;
    instance **members; /* by node, for the unit last given to unit_members */
    uint64_t misses;

    list link;
    size_t holds;
    assetd_asset lease;
    assetd_pool_report reported;
    error failure;
    char name[];
} prefab_pool;

/* The pool that a new hold would share, or NULL. A failed or draining one is not shared. */
prefab_pool *prefab_pool_named(const assetd_scene *scene, const char *name);

prefab_pool *prefab_pool_hold(assetd_scene *scene, const char *name, error *error);
void prefab_pool_drop(assetd_scene *scene, prefab_pool *pool);

/* A frame's work on every pool. Draining gives true when it has nothing left to destroy. */
void prefab_pools_warm(assetd_scene *scene);
bool prefab_pools_drain(assetd_scene *scene);
void prefab_pools_report(assetd_scene *scene);
void prefab_pools_free(assetd_scene *scene);

HOT prefab_pool *prefab_pool_of(const assetd_scene *scene, assetd_prefab prefab) {
    return scene ? handles_find(&scene->holds, prefab.id) : NULL;
}

/* Gives the status of a pool that may be NULL, and explains any but ASSETD_OK. */
assetd_status prefab_pool_explain(assetd_scene *scene, const prefab_pool *pool);

/* Molds and units */

bool molds_build(assetd_scene *scene, prefab_pool *pool, error *error);
void molds_free(prefab_pool *pool);

/* An idle unit with the prefab's values, which has had no hook. NULL on failure. */
instance *unit_create(assetd_scene *scene, prefab_pool *pool, error *error);
void unit_free(assetd_scene *scene, instance *unit);

/* An idle unit from the pool, or else a new one. unit_put_back undoes it. */
instance *unit_take(assetd_scene *scene, prefab_pool *pool, error *error);
void unit_put_back(assetd_scene *scene, instance *unit);

/* The members by node. The array is the pool's, and lasts until a hook runs. */
instance **unit_members(instance *unit);

/* Makes every member alive, with the root where the caller says. */
void unit_begin_life(assetd_scene *scene, instance *unit, instance *parent, scene_cell *cell,
                     const double at[3], assetd_spawn_kind kind);

/* Sets every declared field to the prefab's value. */
void unit_reset_fields(instance *unit);

void unit_run_awake(assetd_scene *scene, instance *unit);
void unit_run_destroy(assetd_scene *scene, instance *unit);

/* Once every part has had `awake`: its switches are now those that each life starts with. */
void unit_note_awake(instance *unit);

/* Spawning. `pool` may be NULL or not ready. With an `original`, the one unit is its clone. */
assetd_status spawn_units(assetd_scene *scene, prefab_pool *pool, size_t count,
                          const assetd_spawn_options *options, instance *original,
                          assetd_object *objects);
void clone_copy_fields(assetd_scene *scene, instance *unit, instance *original);

HOT void mold_reset_fields(const mold *mold, const instance *member) {
    const mold_part *from = mold->parts;
    for (const part *part = member->parts; part; part = part->next, from++)
        component_copy_fields(part->type, part->self, from->image);
}

HOT bool unit_can_live_again(const instance *unit) {
    bool worn = false;
    for (const instance *member = unit; member; member = member->next_member)
        worn |= handle_is_worn(member->handle.id);
    return unit->awake && !worn;
}

/* The caller counts it. */
HOT void unit_push_idle(instance *unit) {
    unit->next_unit = unit->pool->idle;
    unit->pool->idle = unit;
}

HOT instance *unit_take_idle(prefab_pool *pool) {
    instance *unit = pool->idle;
    pool->idle = unit->next_unit;
    pool->idle_count--;
    /* Spawns come in bursts, and each would wait for the link to the next. */
    for (size_t at = 0; pool->idle && at < sizeof(instance); at += CACHE_LINE_BYTES)
        __builtin_prefetch((char *)pool->idle + at, 1);
    return unit;
}

#endif
