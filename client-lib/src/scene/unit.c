/* Turns a prefab's blueprint into molds once, and molds into units many times. */
#include "binder.h"
#include "pool.h"

#include <stdlib.h>

static void *image_for(mold *mold, component_type *type) {
    size_t at = 0;
    while (at < mold->part_count && component_before(mold->parts[at].type, type))
        at++;
    if (at < mold->part_count && mold->parts[at].type == type)
        return mold->parts[at].image;
    if (!array_reserve(&mold->parts, &mold->part_capacity, mold->part_count + 1, sizeof(mold_part)))
        return NULL;
    void *image = malloc(type->size_bytes + 1);
    if (!image)
        return NULL;
    memmove(&mold->parts[at + 1], &mold->parts[at], (mold->part_count++ - at) * sizeof(mold_part));
    mold->parts[at] = (mold_part){type, memcpy(image, type->blank, type->size_bytes)};
    return image;
}

static bool add_value(prefab_pool *pool, binder *binder, uint32_t node, uint32_t index,
                      error *error) {
    bound_value bound;
    if (!binder_value(binder, node, index, &bound, error))
        return false;
    if (!bound.key.type)
        return true;
    void *image = image_for(&pool->molds[node], bound.key.type);
    if (!image)
        return fail_no_memory(error);
    if (!binder_store(binder, node, &bound, image, error))
        return false;
    if (bound.value.kind != ASSETD_VALUE_OBJECT || bound.value.integer < 0)
        return true;
    if (!array_reserve(&pool->references, &pool->reference_capacity, pool->reference_count + 1,
                       sizeof(mold_reference)))
        return fail_no_memory(error);
    pool->references[pool->reference_count++] = (mold_reference){
        bound.key.type, bound.key.field->offset, node, (uint32_t)bound.value.integer};
    return true;
}

static bool build(prefab_pool *pool, binder *binder, error *error) {
    uint32_t count = binder->blueprint.node_count;
    pool->max = binder->blueprint.pool_max;
    pool->left_to_warm = MIN(binder->blueprint.pool_warm, pool->max);
    pool->molds = calloc(count, sizeof *pool->molds);
    pool->members = calloc(count, sizeof(instance *));
    if (!pool->molds || !pool->members)
        return fail_no_memory(error);
    pool->node_count = count;
    for (uint32_t i = 0; i < count; i++) {
        assetd_node node;
        if (!binder_node(binder, i, &node, error))
            return false;
        pool->molds[i] = (mold){.id = node.id, .parent = node.parent};
        memcpy(pool->molds[i].at, node.at, sizeof node.at);
        for (uint32_t value = 0; value < node.value_count; value++)
            if (!add_value(pool, binder, i, value, error))
                return false;
    }
    return true;
}

bool molds_build(assetd_scene *scene, prefab_pool *pool, error *error) {
    binder binder;
    bool built =
        binder_open(&binder, scene, pool->lease, "prefab", error) && build(pool, &binder, error);
    binder_close(&binder);
    return built;
}

void molds_free(prefab_pool *pool) {
    for (uint32_t i = 0; i < pool->node_count; i++) {
        for (size_t k = 0; k < pool->molds[i].part_count; k++)
            free(pool->molds[i].parts[k].image);
        free(pool->molds[i].parts);
    }
    free(pool->molds);
    free(pool->members);
    free(pool->references);
}

static bool add_parts(assetd_scene *scene, instance *member, const mold *mold, error *error) {
    for (size_t i = mold->part_count; i > 0; i--)
        if (!instance_add_part(scene, member, mold->parts[i - 1].type))
            return fail_no_memory(error);
    return true;
}

instance *unit_create(assetd_scene *scene, prefab_pool *pool, error *error) {
    instance *unit = instance_create(scene, error), *member = unit;
    for (uint32_t node = 0; member; member = member->next_member) {
        member->unit = unit;
        member->node = node;
        if (!add_parts(scene, member, &pool->molds[node], error))
            break;
        if (++node == pool->node_count) {
            unit->pool = pool;
            pool->unit_count++;
            unit_reset_fields(unit);
            return unit;
        }
        member->next_member = instance_create(scene, error);
    }
    unit_free(scene, unit);
    return NULL;
}

void unit_free(assetd_scene *scene, instance *unit) {
    if (unit && unit->pool)
        unit->pool->unit_count--;
    for (instance *member = unit; member; member = member->next_member)
        instance_free(scene, member);
}

instance *unit_take(assetd_scene *scene, prefab_pool *pool, error *error) {
    if (pool->idle)
        return unit_take_idle(pool);
    instance *unit = unit_create(scene, pool, error);
    if (unit) {
        pool->misses++;
        scene->info.misses++;
    }
    return unit;
}

void unit_put_back(assetd_scene *scene, instance *unit) {
    prefab_pool *pool = unit->pool;
    if (unit->awake) {
        unit_push_idle(unit);
        pool->idle_count++;
    } else {
        pool->misses--;
        scene->info.misses--;
        unit_free(scene, unit);
    }
}

instance **unit_members(instance *unit) {
    instance **members = unit->pool->members;
    for (instance *member = unit; member; member = member->next_member)
        members[member->node] = member;
    return members;
}

void unit_begin_life(assetd_scene *scene, instance *unit, instance *parent, scene_cell *cell,
                     const double at[3], assetd_spawn_kind kind) {
    instance **members = unit_members(unit);
    life_begin(scene, unit, parent, cell, at, kind);
    for (instance *member = unit->next_member; member; member = member->next_member) {
        const mold *mold = &unit->pool->molds[member->node];
        life_begin(scene, member, members[mold->parent], cell, mold->at, kind);
    }
}

void unit_reset_fields(instance *unit) {
    const prefab_pool *pool = unit->pool;
    instance **members = unit_members(unit);
    for (const instance *member = unit; member; member = member->next_member)
        mold_reset_fields(&pool->molds[member->node], member);
    for (size_t i = 0; i < pool->reference_count; i++) {
        const mold_reference *reference = &pool->references[i];
        const instance *target = members[reference->target];
        char *self = instance_part(members[reference->node], reference->type)->self;
        /* An idle member of a live unit has the handle of a life that is still to come. */
        if (target->state == unit->state)
            memcpy(self + reference->offset, &target->handle, sizeof target->handle);
    }
}

/* Members with no life get a handle for the length of the hooks. */
static void run_whole(assetd_scene *scene, instance *unit, life_stage stage) {
    for (instance *member = unit; member; member = member->next_member)
        if (member->state == INSTANCE_IDLE)
            member->state = INSTANCE_BETWEEN;
    for (instance *member = unit; member; member = member->next_member) {
        assetd_call call = {.scene = scene, .object = member->handle};
        if (member->state == INSTANCE_DOOMED)
            call.reason = member->reason;
        life_advance_all(scene, member, stage, &call);
    }
    for (instance *member = unit; member; member = member->next_member) {
        if (member->state != INSTANCE_BETWEEN)
            continue;
        member->state = INSTANCE_IDLE;
        if (stage == LIFE_DESTROY)
            handle_end(&member->handle.id);
    }
}

void unit_run_awake(assetd_scene *scene, instance *unit) {
    run_whole(scene, unit, LIFE_AWAKE);
    unit_note_awake(unit);
}

void unit_run_destroy(assetd_scene *scene, instance *unit) {
    run_whole(scene, unit, LIFE_DESTROY);
}

void unit_note_awake(instance *unit) {
    unit->awake = true;
    for (instance *member = unit; member; member = member->next_member) {
        member->born_off = member->off;
        for (part *part = member->parts; part; part = part->next) {
            part->born_off = part->off;
            unit->awake &= part->awake;
        }
    }
}
