/* Makes a cell's objects from its blueprint. They have no templates: each may differ from the next.
 */
#include "pool.h"

#include <stdlib.h>

bool mapped_open(assetd_scene *scene, scene_cell *cell, error *error) {
    mapped_cell *mapped = &cell->mapped;
    if (!resolver_open(&mapped->resolver, scene, cell->lease, "cell", error))
        return false;
    size_t count = mapped->resolver.blueprint.node_count;
    /* The table starts at its full size, since growing a large one would take most of a frame. */
    size_t capacity = 8;
    while (capacity / 4 * 3 <= count)
        capacity *= 2;
    mapped->nodes_by_id.slots = calloc(capacity, sizeof(table_slot));
    mapped->nodes = malloc((count + 1) * sizeof *mapped->nodes);
    mapped->pools =
        calloc((size_t)mapped->resolver.blueprint.pool_count + 1, sizeof(prefab_pool *));
    if (!mapped->nodes_by_id.slots || !mapped->nodes || !mapped->pools)
        return fail_no_memory(error);
    mapped->nodes_by_id.capacity = capacity;
    return true;
}

void mapped_free(mapped_cell *mapped) {
    resolver_close(&mapped->resolver);
    table_free(&mapped->nodes_by_id);
    free(mapped->nodes);
    free(mapped->pools);
    *mapped = (mapped_cell){0};
}

bool mapped_ref_next_pool(assetd_scene *scene, mapped_cell *mapped, error *error) {
    const char *name;
    assetd_status status =
        assetd_blueprint_pool(scene->client, mapped->resolver.lease, mapped->pools_held, &name);
    if (status != ASSETD_OK)
        return FAIL(error, status, "%s", assetd_last_error(scene->client));
    prefab_pool *pool = prefab_pool_ref(scene, name, error);
    if (pool)
        mapped->pools[mapped->pools_held++] = pool;
    return pool != NULL;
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
        if (all_made)
            memcpy((char *)component->self + resolved.key.field->offset,
                   &mapped->nodes[resolved.value.integer].object, sizeof(assetd_object));
    }
    return true;
}

bool mapped_make(assetd_scene *scene, scene_cell *cell, uint32_t index, error *error) {
    mapped_cell *mapped = &cell->mapped;
    assetd_node node;
    if (!resolver_node(&mapped->resolver, index, &node, error))
        return false;
    mapped->nodes[index] = (mapped_node){.id = node.id};
    instance *parent =
        node.parent < 0 ? NULL : scene_live(scene, mapped->nodes[node.parent].object);
    if ((node.parent >= 0 && !parent) || text_set_find(&cell->destroyed, node.id))
        return true;
    instance *object = instance_create(scene, error);
    if (!object)
        return false;
    object->node = index;
    life_begin(scene, object, parent, cell, node.at, ASSETD_SPAWN_MAPPED);
    mapped->nodes[index].object = object->handle;
    if (!store_values(scene, object, node.value_count, false, error))
        return false;
    return (table_add(&mapped->nodes_by_id, hash_text(node.id), &mapped->nodes[index]) &&
            activation_enroll(&cell->activation, object)) ||
           fail_no_memory(error);
}

void mapped_refill(assetd_scene *scene, scene_cell *cell, uint32_t index) {
    instance *object = scene_live(scene, cell->mapped.nodes[index].object);
    assetd_node node;
    error unused; /* the same values have been stored once */
    if (!object || !resolver_node(&cell->mapped.resolver, index, &node, &unused))
        return;
    for (const component *component = object->components; component; component = component->next)
        component_copy_fields(component->type, component->self, component->type->blank);
    store_values(scene, object, node.value_count, true, &unused);
}

static bool has_id(const void *node, const void *id) {
    return strcmp(((const mapped_node *)node)->id, id) == 0;
}

instance *mapped_find(const assetd_scene *scene, const scene_cell *cell, const char *id) {
    const mapped_node *node =
        cell ? table_find(&cell->mapped.nodes_by_id, hash_text(id), has_id, id) : NULL;
    return node ? scene_live(scene, node->object) : NULL;
}

assetd_status assetd_find(assetd_scene *scene, const char *cell_name, const char *id,
                          assetd_object *object) {
    if (!scene || !cell_name || !id || !object)
        return scene_fail(scene, ASSETD_INVALID, "%s: an argument is NULL", __func__);
    const scene_cell *cell = scene_cell_named(scene, cell_name);
    /* The game never meets an object that has not had `awake`, except from another's `awake`. */
    bool shown = cell && cell->state == SCENE_CELL_PRESENT &&
                 (cell->activation.open || cell->activation.stage > ACTIVATION_AWAKE ||
                  (cell->activation.stage == ACTIVATION_AWAKE && cell->activation.stepping));
    bool leaving = cell && cell->state == SCENE_CELL_CLEARING && cell->announced;
    const instance *found = shown || leaving ? mapped_find(scene, cell, id) : NULL;
    *object = found ? found->handle : (assetd_object){0};
    if (found)
        return ASSETD_OK;
    return scene_fail(scene, ASSETD_NOT_FOUND, "cell \"%s\" %s \"%s\"", cell_name,
                      shown ? "has no live object" : "is not active, so it has no object", id);
}
