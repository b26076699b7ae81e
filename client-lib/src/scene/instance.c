#include "instance.h"

#include "life.h"
#include "pool.h"

#include <stdlib.h>

instance *instance_create(assetd_scene *scene, error *error) {
    if (scene->instances.count == MAX_INSTANCES && scene->instances.free_count == 0) {
        error_set(error, ASSETD_LIMIT, "a scene holds at most %d objects", MAX_INSTANCES);
        return NULL;
    }
    instance *made = handles_take(&scene->instances, sizeof *made);
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    *made = (instance){.handle = made->handle};
    list_init(&made->children);
    return made;
}

void instance_free(assetd_scene *scene, instance *instance) {
    for (component *component; (component = instance->components);) {
        instance->components = component->next;
        component_give(component);
    }
    handles_give(&scene->instances, instance->handle.id);
}

component *instance_add_component(assetd_scene *scene, instance *instance, component_type *type) {
    component *added = instance_component(instance, type);
    if (added || !(added = component_take(scene, type)))
        return added;
    component **place = &instance->components;
    while (*place && component_before((*place)->type, type))
        place = &(*place)->next;
    added->owner = instance;
    added->next = *place;
    return *place = added;
}

assetd_asset instance_blueprint(const instance *instance) {
    return instance->root ? instance->root->pool->lease : instance->cell->lease;
}

const char *instance_id(const instance *instance) {
    return instance->root ? instance->root->pool->templates[instance->node].id
                          : instance->cell->mapped.nodes[instance->node].id;
}

void instance_spread_switch(instance *top) {
    for (instance *at = top; at; at = instance_next(top, at))
        at->active = !at->off && (!at->parent || at->parent->active);
}

/* The public calls on one object */

bool assetd_alive(assetd_scene *scene, assetd_object object) {
    return scene_live(scene, object) != NULL;
}

assetd_status instance_find_component(assetd_scene *scene, const instance *owner,
                                      assetd_type handle, component **found) {
    const component_type *type = scene_type(scene, handle);
    if (!type)
        return scene_stale_type(scene);
    *found = instance_component(owner, type);
    if (!*found)
        return scene_fail(scene, ASSETD_NOT_FOUND, "the object has no component \"%s\"",
                          type->name);
    return ASSETD_OK;
}

void *assetd_component(assetd_scene *scene, assetd_object object, assetd_type type) {
    const instance *owner = scene_instance(scene, object);
    const component_type *wanted = scene_type(scene, type);
    if (!owner || !wanted) {
        (void)(owner ? scene_stale_type(scene) : scene_stale_object(scene, object));
        return NULL;
    }
    /* Games ask this of anything that they hit, so having none is an answer and no failure. */
    const component *found = instance_component(owner, wanted);
    return found ? found->self : NULL;
}

static instance *switchable(assetd_scene *scene, assetd_object object) {
    instance *found = scene_instance(scene, object);
    return found && found->state != INSTANCE_DOOMED ? found : NULL;
}

assetd_status assetd_enable(assetd_scene *scene, assetd_object object, bool on) {
    instance *top = switchable(scene, object);
    if (!top)
        return scene_stale_object(scene, object);
    top->off = !on;
    if (top->state == INSTANCE_BETWEEN)
        return ASSETD_OK;
    instance_spread_switch(top);
    scene_enter(scene);
    for (instance *at = top; at; at = instance_next(top, at))
        for (component *component = at->components; component; component = component->next)
            life_follow_switches(scene, component);
    scene_leave(scene);
    return ASSETD_OK;
}

assetd_status assetd_enable_component(assetd_scene *scene, assetd_object object, assetd_type type,
                                      bool on) {
    const instance *owner = switchable(scene, object);
    component *component = NULL;
    assetd_status status = owner ? instance_find_component(scene, owner, type, &component)
                                 : scene_stale_object(scene, object);
    if (!component)
        return status;
    component->off = !on;
    scene_enter(scene);
    life_follow_switches(scene, component);
    scene_leave(scene);
    return ASSETD_OK;
}

const char *instance_prefab(const assetd_scene *scene, const instance *instance) {
    assetd_node node = {0};
    if (instance->root == instance)
        return instance->pool->name;
    assetd_blueprint_node(scene->client, instance_blueprint(instance), instance->node, &node);
    return node.prefab ? node.prefab : "";
}

assetd_status assetd_object_read(assetd_scene *scene, assetd_object object,
                                 assetd_object_info *info) {
    const instance *found = scene_instance(scene, object);
    if (!found)
        return scene_stale_object(scene, object);
    if (!info)
        return scene_fail(scene, ASSETD_INVALID, "%s: `info` is NULL", __func__);
    *info = (assetd_object_info){.blueprint = instance_blueprint(found),
                                 .node = found->node,
                                 .prefab = instance_prefab(scene, found)};
    if (found->state == INSTANCE_BETWEEN)
        return ASSETD_OK;
    memcpy(info->at, found->at, sizeof info->at);
    if (found->parent)
        info->parent = found->parent->handle;
    if (found->cell)
        info->cell = found->cell->lease;
    info->kind = found->kind;
    info->shared_id = found->shared_id;
    info->enabled = found->active;
    info->local = !instance_is_shared(found);
    return ASSETD_OK;
}

const char *instance_id_below(const instance *at, const instance *above) {
    const char *prefix = instance_id(above), *id = instance_id(at);
    size_t length = strlen(prefix);
    if (length > 0 && (strncmp(id, prefix, length) != 0 || id[length++] != '/'))
        return NULL;
    return at->root == above->root ? id + length : NULL;
}

assetd_status assetd_find_child(assetd_scene *scene, assetd_object parent, const char *id,
                                assetd_object *child) {
    const instance *top = scene_instance(scene, parent);
    if (child)
        *child = (assetd_object){0};
    if (!top)
        return scene_stale_object(scene, parent);
    if (!id || !child)
        return scene_fail(scene, ASSETD_INVALID, "%s: `id` or `child` is NULL", __func__);
    /* A prefab instance that is warming has its members, and no tree yet. */
    for (const instance *at = top; (at = top->root ? at->next_member : instance_next(top, at));) {
        const char *below = instance_id_below(at, top);
        if (at->state == top->state && below && strcmp(below, id) == 0) {
            *child = at->handle;
            return ASSETD_OK;
        }
    }
    return scene_fail(scene, ASSETD_NOT_FOUND, "the object has no live child \"%s\"", id);
}

assetd_status assetd_visit(assetd_scene *scene, assetd_type handle, assetd_hook hook, void *user) {
    const component_type *type = scene_type(scene, handle);
    if (!type)
        return scene_stale_type(scene);
    if (!hook)
        return scene_fail(scene, ASSETD_INVALID, "%s: `hook` is NULL", __func__);
    assetd_call call = {.scene = scene, .user = user};
    scene_enter(scene);
    for (uint32_t i = 0, end = type->update_list.count; i < end; i++) {
        const update_list_entry *entry = update_list_at(&type->update_list, i);
        if (entry->component && entry->component->owner->state == INSTANCE_LIVE) {
            call.object = entry->object;
            call.self = entry->self;
            hook(&call);
        }
    }
    scene_leave(scene);
    return ASSETD_OK;
}
