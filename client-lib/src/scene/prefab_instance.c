/* Turns a prefab's blueprint into templates once, and templates into prefab instances many times.
 */
#include "pool.h"
#include "resolver.h"

#include <stdlib.h>

static void *image_for(node_template *source, component_type *type) {
    size_t at = 0;
    while (at < source->component_count && component_before(source->components[at].type, type))
        at++;
    if (at < source->component_count && source->components[at].type == type)
        return source->components[at].image;
    if (!array_reserve(&source->components, &source->component_capacity,
                       source->component_count + 1, sizeof(template_component)))
        return NULL;
    void *image = malloc(type->size_bytes + 1);
    if (!image)
        return NULL;
    memmove(&source->components[at + 1], &source->components[at],
            (source->component_count++ - at) * sizeof(template_component));
    source->components[at] =
        (template_component){type, memcpy(image, type->blank, type->size_bytes)};
    return image;
}

static bool add_value(prefab_pool *pool, field_resolver *resolver, uint32_t node, uint32_t index,
                      error *error) {
    resolved_value resolved;
    if (!resolver_value(resolver, node, index, &resolved, error))
        return false;
    if (!resolved.key.type)
        return true;
    void *image = image_for(&pool->templates[node], resolved.key.type);
    if (!image)
        return fail_no_memory(error);
    if (!resolver_store(resolver, node, &resolved, image, error))
        return false;
    if (resolved.value.kind != ASSETD_VALUE_OBJECT || resolved.value.integer < 0)
        return true;
    if (!array_reserve(&pool->references, &pool->reference_capacity, pool->reference_count + 1,
                       sizeof(template_reference)))
        return fail_no_memory(error);
    pool->references[pool->reference_count++] = (template_reference){
        resolved.key.type, resolved.key.field->offset, node, (uint32_t)resolved.value.integer};
    return true;
}

static bool build(prefab_pool *pool, field_resolver *resolver, error *error) {
    uint32_t count = resolver->blueprint.node_count;
    pool->max = resolver->blueprint.pool_max;
    pool->left_to_warm = MIN(resolver->blueprint.pool_warm, pool->max);
    pool->templates = calloc(count, sizeof *pool->templates);
    pool->members = calloc(count, sizeof(instance *));
    if (!pool->templates || !pool->members)
        return fail_no_memory(error);
    pool->node_count = count;
    for (uint32_t i = 0; i < count; i++) {
        assetd_node node;
        if (!resolver_node(resolver, i, &node, error))
            return false;
        pool->templates[i] = (node_template){.id = node.id, .parent = node.parent};
        memcpy(pool->templates[i].at, node.at, sizeof node.at);
        for (uint32_t value = 0; value < node.value_count; value++)
            if (!add_value(pool, resolver, i, value, error))
                return false;
    }
    return true;
}

bool templates_build(assetd_scene *scene, prefab_pool *pool, error *error) {
    field_resolver resolver;
    bool built = resolver_open(&resolver, scene, pool->lease, "prefab", error) &&
                 build(pool, &resolver, error);
    resolver_close(&resolver);
    return built;
}

void templates_free(prefab_pool *pool) {
    for (uint32_t i = 0; i < pool->node_count; i++) {
        for (size_t k = 0; k < pool->templates[i].component_count; k++)
            free(pool->templates[i].components[k].image);
        free(pool->templates[i].components);
    }
    free(pool->templates);
    free(pool->members);
    free(pool->references);
}

static bool add_components(assetd_scene *scene, instance *member, const node_template *source,
                           error *error) {
    for (size_t i = source->component_count; i > 0; i--)
        if (!instance_add_component(scene, member, source->components[i - 1].type))
            return fail_no_memory(error);
    return true;
}

instance *prefab_instance_create(assetd_scene *scene, prefab_pool *pool, error *error) {
    instance *root = instance_create(scene, error), *member = root;
    for (uint32_t node = 0; member; member = member->next_member) {
        member->root = root;
        member->node = node;
        if (!add_components(scene, member, &pool->templates[node], error))
            break;
        if (++node == pool->node_count) {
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

instance *prefab_instance_take(assetd_scene *scene, prefab_pool *pool, error *error) {
    if (pool->idle)
        return prefab_instance_take_idle(pool);
    instance *root = prefab_instance_create(scene, pool, error);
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

instance **prefab_instance_members(instance *root) {
    instance **members = root->pool->members;
    for (instance *member = root; member; member = member->next_member)
        members[member->node] = member;
    return members;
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
        template_reset_fields(&pool->templates[member->node], member);
    for (size_t i = 0; i < pool->reference_count; i++) {
        const template_reference *reference = &pool->references[i];
        const instance *target = members[reference->target];
        char *self = instance_component(members[reference->node], reference->type)->self;
        /* An idle member of a live prefab instance has the handle of a life that is still to come.
         */
        if (target->state == root->state)
            memcpy(self + reference->offset, &target->handle, sizeof target->handle);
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
}
