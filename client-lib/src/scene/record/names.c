#include "src/scene/record/names.h"

const char *instance_id(const instance *instance) {
    return instance->root ? instance_template(instance)->id
                          : instance->cell->mapped.nodes[instance->node].id;
}

const char *instance_id_below(const instance *at, const instance *above) {
    const char *prefix = instance_id(above), *id = instance_id(at);
    size_t length = strlen(prefix);
    if (length > 0 && (strncmp(id, prefix, length) != 0 || id[length++] != '/'))
        return NULL;
    return at->root == above->root ? id + length : NULL;
}

const char *instance_prefab(const assetd_scene *scene, const instance *instance) {
    if (instance->root)
        return instance->node == 0 ? instance->root->pool->name
                                   : instance_template(instance)->prefab;
    assetd_node node = {0};
    assetd_blueprint_node(scene->client, instance->cell->lease, instance->node, &node);
    return node.prefab ? node.prefab : "";
}

instance *instance_member(instance *root, const char *id) {
    instance *member = root;
    while (member && *id && strcmp(instance_id(member), id) != 0)
        member = member->next_member;
    return member;
}

static instance *member_with_mapped_id(instance *root, const char *id) {
    instance *member = root;
    while (member && strcmp(instance_template(member)->mapped_id, id) != 0)
        member = member->next_member;
    return member;
}

wire_reference name_of_node(const instance *root, uint32_t node) {
    const node_template *templates = root->pool->templates;
    if (root->replica && wire_names_something(&root->replica->name)) {
        wire_reference name = root->replica->name;
        name.id = name.cell ? templates[node].mapped_id : templates[node].id;
        return name;
    }
    if (node < root->node || node >= templates[root->node].end)
        return (wire_reference){0};
    return (wire_reference){.shared_id = root->shared_id,
                            .id = node == root->node ? "" : templates[node].id};
}

wire_reference name_of(const instance *object) {
    if (!object || object->state == INSTANCE_BETWEEN || !instance_is_shared(object))
        return (wire_reference){0};
    if (object->root)
        return name_of_node(object->root, object->node);
    return (wire_reference){.cell = object->cell->name, .id = instance_id(object)};
}

list *spawned_after(scene_record *record, uint64_t shared_id) {
    list *at = &record->spawned;
    while (at->prev != &record->spawned &&
           CONTAINER_OF(at->prev, instance, in_scene)->shared_id > shared_id)
        at = at->prev;
    return at;
}

/* Spawns are indexed when someone first looks, so that spawning allocates nothing. Those that there
 * is no memory for are searched. */
static instance *spawned_with_id(scene_record *record, uint64_t shared_id) {
    bool indexing = true;
    for (list *at = spawned_after(record, record->indexed_id); at != &record->spawned;
         at = at->next) {
        instance *root = CONTAINER_OF(at, instance, in_scene);
        if (indexing &&
            (indexing = table_add(&record->spawned_by_id, hash_number(root->shared_id), root)))
            record->indexed_id = root->shared_id;
        else if (root->shared_id == shared_id)
            return root;
    }
    return table_find(&record->spawned_by_id, hash_number(shared_id), NULL, NULL);
}

instance *name_resolve(assetd_scene *scene, const wire_reference *name) {
    if (!wire_names_something(name))
        return NULL;
    const replica *owner = replica_owning(&scene->record, name);
    instance *found;
    if (!name->cell) {
        found = instance_member(
            owner ? owner->object : spawned_with_id(&scene->record, name->shared_id), name->id);
    } else if (owner) {
        found = member_with_mapped_id(owner->object, name->id);
    } else {
        found = scene_cell_object_named(scene, scene_cell_named(scene, name->cell), name->id);
    }
    return found && found->state == INSTANCE_LIVE ? found : NULL;
}
