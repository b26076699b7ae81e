#include "src/scene/prefabs/prefab_instance.h"

static bool add_components(assetd_scene *scene, instance *member, const node_template *source,
                           error *error) {
    for (size_t i = source->component_count; i > 0; i--)
        if (!instance_add_component(scene, member, source->components[i - 1].type))
            return fail_no_memory(error);
    return true;
}

instance *prefab_instance_create(assetd_scene *scene, prefab_pool *pool, uint32_t top,
                                 error *error) {
    instance *root = instance_create(scene, error), *member = root;
    for (uint32_t node = top; member; member = member->next_member) {
        member->root = root;
        member->node = node;
        if (!add_components(scene, member, &pool->templates[node], error))
            break;
        if (++node == pool->templates[top].end) {
            root->partial = top != 0;
            root->pool = pool;
            pool->instance_count++;
            prefab_instance_reset_fields(root);
            return root;
        }
        member->next_member = instance_create(scene, error);
    }
    prefab_instance_free(scene, root);
    return NULL;
}

void prefab_instance_free(assetd_scene *scene, instance *root) {
    if (root && root->pool)
        root->pool->instance_count--;
    for (instance *member = root; member; member = member->next_member)
        instance_free(scene, member);
}

instance *prefab_instance_take(assetd_scene *scene, prefab_pool *pool, uint32_t top, error *error) {
    if (pool->idle && top == 0)
        return prefab_instance_take_idle(pool);
    instance *root = prefab_instance_create(scene, pool, top, error);
    if (root) {
        pool->misses++;
        scene->info.misses++;
    }
    return root;
}

void prefab_instance_put_back(assetd_scene *scene, instance *root) {
    prefab_pool *pool = root->pool;
    if (root->awake) {
        prefab_instance_push_idle(root);
        pool->idle_count++;
    } else {
        pool->misses--;
        scene->info.misses--;
        prefab_instance_free(scene, root);
    }
}

instance **prefab_instance_members(const instance *root) {
    const prefab_pool *pool = root->pool;
    if (root->partial)
        memset(pool->members, 0, pool->node_count * sizeof(instance *));
    for (instance *member = root->root; member; member = member->next_member)
        pool->members[member->node] = member;
    return pool->members;
}

void prefab_instance_begin_life(assetd_scene *scene, instance *root, instance *parent,
                                scene_cell *cell, const double at[3], assetd_spawn_kind kind) {
    instance **members = prefab_instance_members(root);
    life_begin(scene, root, parent, cell, at, kind);
    for (instance *member = root->next_member; member; member = member->next_member) {
        const node_template *source = &root->pool->templates[member->node];
        life_begin(scene, member, members[source->parent], cell, source->at, kind);
    }
}

void prefab_instance_reset_fields(instance *root) {
    const prefab_pool *pool = root->pool;
    instance **members = prefab_instance_members(root);
    for (const instance *member = root; member; member = member->next_member)
        template_reset_fields(instance_template(member), member);
    for (size_t i = 0; i < pool->reference_count; i++) {
        const template_reference *reference = &pool->references[i];
        if (!members[reference->node])
            continue;
        const instance *target = reference->target != NO_NODE ? members[reference->target] : NULL;
        char *self = instance_component(members[reference->node], reference->type)->self;
        /* An idle member of a live instance has the handle of a life that is still to come. */
        assetd_object held =
            target && target->state == root->state ? target->handle : (assetd_object){0};
        memcpy(self + reference->offset, &held, sizeof held);
    }
}

/* Members with no life get a handle for the length of the hooks. */
static void run_whole(assetd_scene *scene, instance *root, life_stage stage) {
    for (instance *member = root; member; member = member->next_member)
        if (member->state == INSTANCE_IDLE)
            member->state = INSTANCE_BETWEEN;
    for (instance *member = root; member; member = member->next_member) {
        assetd_call call = {.scene = scene, .object = member->handle};
        if (member->state == INSTANCE_DOOMED)
            call.reason = member->reason;
        life_advance_all(scene, member, stage, &call);
    }
    for (instance *member = root; member; member = member->next_member) {
        if (member->state != INSTANCE_BETWEEN)
            continue;
        member->state = INSTANCE_IDLE;
        if (stage == LIFE_DESTROY)
            handle_end(&member->handle.id);
    }
}

void prefab_instance_run_awake(assetd_scene *scene, instance *root) {
    run_whole(scene, root, LIFE_AWAKE);
    prefab_instance_note_awake(root);
}

void prefab_instance_run_destroy(assetd_scene *scene, instance *root) {
    run_whole(scene, root, LIFE_DESTROY);
}

void prefab_instance_note_awake(instance *root) {
    root->awake = true;
    for (instance *member = root; member; member = member->next_member) {
        member->born_off = member->off;
        for (component *component = member->components; component; component = component->next) {
            component->born_off = component->off;
            root->awake &= component->awake;
        }
    }
    root->reusable = root->awake && !root->partial;
}
