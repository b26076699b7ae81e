#include "src/scene/state/instance.h"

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
    instance_free_extras(instance);
    handles_give(&scene->instances, instance->handle.id);
}

instance_extras *instance_ensure_extras(instance *instance) {
    if (!instance->extras)
        instance->extras = calloc(1, sizeof *instance->extras);
    return instance->extras;
}

void instance_free_extras(instance *instance) {
    if (!instance->extras)
        return;
    buffer_free(&instance->extras->arguments);
    buffer_free(&instance->extras->carried);
    free(instance->extras->assets);
    free(instance->extras);
    instance->extras = NULL;
}

bool instance_reserve_arguments(instance *root, size_t size_bytes) {
    instance_extras *extras = instance_ensure_extras(root);
    return extras && array_reserve(&extras->arguments.data, &extras->arguments.capacity_bytes,
                                   size_bytes + 1, 1);
}

component *instance_add_component(assetd_scene *scene, instance *instance, component_type *type) {
    component *added = instance_component(instance, type);
    if (added || !(added = component_take(type, &scene->gates)))
        return added;
    component **place = &instance->components;
    while (*place && component_before((*place)->type, type))
        place = &(*place)->next;
    added->owner = instance;
    added->next = *place;
    return *place = added;
}

component *instance_component_named(const instance *owner, const char *name) {
    component *found = owner->components;
    while (found && strcmp(found->type->name, name) != 0)
        found = found->next;
    return found;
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

void instance_spread_switch(instance *top) {
    for (instance *at = top; at; at = instance_next(top, at))
        at->active = !at->off && (!at->parent || at->parent->active);
}
