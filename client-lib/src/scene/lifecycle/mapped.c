#include "src/scene/lifecycle/lifecycle.h"

#include <stdlib.h>

bool mapped_open(assetd_scene *scene, scene_cell *cell, error *error) {
    mapped_cell *mapped = &cell->mapped;
    if (!resolver_open(&mapped->resolver, scene, cell->lease, "cell", error))
        return false;
    size_t count = mapped->resolver.blueprint.node_count;
    mapped->nodes = malloc((count + 1) * sizeof *mapped->nodes);
    mapped->pools =
        calloc((size_t)mapped->resolver.blueprint.pool_count + 1, sizeof(prefab_pool *));
    return (mapped->nodes && mapped->pools && table_reserve(&mapped->nodes_by_id, count)) ||
           fail_no_memory(error);
}

bool mapped_ref_next_pool(assetd_scene *scene, mapped_cell *mapped, error *error) {
    const char *name;
    assetd_status status =
        assetd_blueprint_pool(scene->client, mapped->resolver.lease, mapped->pools_held, &name);
    if (status != ASSETD_OK)
        return scene_take_error(scene, error);
    prefab_pool *pool = prefab_pool_ref(scene, name, error);
    if (pool)
        mapped->pools[mapped->pools_held++] = pool;
    return pool != NULL;
}

static bool link_authored(assetd_scene *scene, const instance *object, char *place,
                          const mapped_node *target) {
    wire_reference name = {.cell = object->cell->name, .id = target->id};
    memcpy(place, &target->object, sizeof target->object);
    return scene_live(scene, target->object) || !replica_owning(&scene->record, &name) ||
           reference_set(scene, object, place, &name);
}

/* Until every node is made, references are only noted. */
static bool store_values(assetd_scene *scene, instance *object, uint32_t value_count, bool all_made,
                         error *error) {
    mapped_cell *mapped = &object->cell->mapped;
    for (uint32_t i = 0; i < value_count; i++) {
        resolved_value resolved;
        if (!resolver_value(&mapped->resolver, object->node, i, &resolved, error))
            return false;
        if (!resolved.key.type)
            continue;
        const component *component = instance_add_component(scene, object, resolved.key.type);
        if (!component)
            return fail_no_memory(error);
        if (!resolver_store(&mapped->resolver, object->node, &resolved, component->self, error))
            return false;
        if (resolved.value.kind != ASSETD_VALUE_OBJECT || resolved.value.integer < 0)
            continue;
        mapped->has_references = mapped->nodes[object->node].has_references = true;
        if (all_made &&
            !link_authored(scene, object, component_place(component, resolved.key.field),
                           &mapped->nodes[resolved.value.integer]))
            return fail_no_memory(error);
    }
    return true;
}

bool mapped_make(assetd_scene *scene, scene_cell *cell, uint32_t index, error *error) {
    mapped_cell *mapped = &cell->mapped;
    assetd_node node;
    if (!resolver_node(&mapped->resolver, index, &node, error))
        return false;
    mapped->nodes[index] = (mapped_node){.id = node.id};
    if (!table_add(&mapped->nodes_by_id, hash_text(node.id), &mapped->nodes[index]))
        return fail_no_memory(error);
    mapped_state *state = scene_cell_find_state(scene, cell, node.id);
    if (state)
        state->checked = true;
    instance *parent =
        node.parent < 0 ? NULL : scene_live(scene, mapped->nodes[node.parent].object);
    if ((node.parent >= 0 && !parent) || (state && state->destroyed) ||
        replica_owning(&scene->record, &(wire_reference){.cell = cell->name, .id = node.id}))
        return true;
    instance *object = instance_create(scene, error);
    if (!object)
        return false;
    object->node = index;
    life_begin(scene, object, parent, cell, node.at, ASSETD_SPAWN_MAPPED);
    mapped->nodes[index].object = object->handle;
    if (!store_values(scene, object, node.value_count, false, error))
        return false;
    wire_entry entry;
    if (state && scene->has_assets && scene_cell_read_state(scene, cell, node.id, &entry))
        state_read(scene, object, entry.values, READ_ASSETS);
    return group_enroll(&cell->group, object) || fail_no_memory(error);
}

bool mapped_refill(assetd_scene *scene, instance *object, error *error) {
    assetd_node node;
    for (const component *at = object->components; at; at = at->next)
        component_copy_fields(at->type, at->self, at->type->blank);
    return resolver_node(&object->cell->mapped.resolver, object->node, &node, error) &&
           store_values(scene, object, node.value_count, true, error);
}
