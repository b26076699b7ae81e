#include "src/scene/record/values.h"

#include "src/scene/record/references.h"

/* Reads what was authored for it into `at` and the `scratch` of its types. There, a reference is
 * its target's node plus 1. */
static void read_from_map(const instance *object, double at[3]) {
    field_resolver *resolver = &object->cell->mapped.resolver;
    error unused; /* the same values have been stored once */
    assetd_node node;
    resolver_node(resolver, object->node, &node, &unused);
    memcpy(at, node.at, sizeof node.at);
    for (const component *own = object->components; own; own = own->next)
        component_copy_fields(own->type, own->type->scratch, own->type->blank);
    for (uint32_t i = 0; i < node.value_count; i++) {
        resolved_value resolved;
        if (!resolver_value(resolver, object->node, i, &resolved, &unused) || !resolved.key.field)
            continue;
        char *image = resolved.key.type->scratch;
        if (resolved.value.kind == ASSETD_VALUE_OBJECT)
            memcpy(image + resolved.key.field->offset, &(int64_t){resolved.value.integer + 1},
                   sizeof(int64_t));
        else
            field_store(resolved.key.field, &resolved.value, image, &unused);
    }
}

void authored_open(const instance *object, double at[3]) {
    if (object->root)
        memcpy(at, instance_template(object)->at, sizeof object->at);
    else
        read_from_map(object, at);
}

const char *authored_value(const component *component, const assetd_field *field) {
    const instance *owner = component->owner;
    const char *image = owner->root ? prefab_image(instance_template(owner), component->type)
                                    : component->type->scratch;
    return image + field->offset;
}

wire_reference authored_reference(const component *component, const assetd_field *field) {
    const instance *owner = component->owner;
    uint64_t number = reference_at(authored_value(component, field)).id;
    if (number == 0)
        return (wire_reference){0};
    if (!owner->root)
        return (wire_reference){.cell = owner->cell->name,
                                .id = owner->cell->mapped.nodes[number - 1].id};
    const prefab_pool *pool = owner->root->pool;
    const template_reference *reference = &pool->references[number - 1];
    if (reference->target == NO_NODE)
        return (wire_reference){.cell = pool->origin_cell, .id = reference->mapped_id};
    return name_of_node(owner->root, reference->target);
}

static bool same_name(wire_reference a, wire_reference b) {
    if (!wire_names_something(&a) || !wire_names_something(&b))
        return wire_names_something(&a) == wire_names_something(&b);
    return wire_same_name(&a, &b, strlen(b.id));
}

/* The text, or the asset's name. NULL for an asset that has none. */
static const char *borrowed_text(assetd_scene *scene, const instance *owner,
                                 const assetd_field *field, const char *place) {
    assetd_value value;
    field_load(field, place - field->offset, &value);
    return field->kind == ASSETD_FIELD_TEXT ? value.text : asset_name(scene, owner, value.asset);
}

bool authored_is_current(assetd_scene *scene, const component *component,
                         const assetd_field *field) {
    const instance *owner = component->owner;
    const char *place = component_place(component, field);
    if (field->kind == ASSETD_FIELD_OBJECT)
        return same_name(reference_name(scene, owner, place), authored_reference(component, field));
    const char *authored = authored_value(component, field);
    if (memcmp(place, authored, field_size_bytes(field)) == 0)
        return true;
    if (field->kind != ASSETD_FIELD_ASSET && !field_borrows_text(field))
        return field->kind == ASSETD_FIELD_TEXT && strncmp(place, authored, field->size) == 0;
    const char *now = borrowed_text(scene, owner, field, place),
               *then = borrowed_text(scene, owner, field, authored);
    return now && then && strcmp(now, then) == 0;
}
