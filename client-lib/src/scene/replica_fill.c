/* Sets a replica's fields from its bytes. A value that no longer fits, as in an old saved game,
 * leaves the prefab's in its place, and the game is told. */
#include "pool.h"

typedef struct filling {
    assetd_scene *scene;
    replica *replica;
    fill_scope scope;
    const instance *member;     /* whose values are being read, or NULL to skip them */
    const component *component; /* the same */
} filling;

/* A client's cells come and go while the server's objects stay, so there a reference into another
 * cell is linked again on each visit. */
static void store_reference(const filling *filling, const wire_reference *reference, char *place) {
    const assetd_scene *scene = filling->scene;
    bool on_client = scene->options.role == ASSETD_ROLE_CLIENT;
    const instance *target = replica_resolve(scene, reference);
    assetd_object held;
    memcpy(&held, place, sizeof held);
    bool missing = on_client ? !scene_live(scene, held) : held.id == 0;
    if (missing || filling->scope != FILL_MISSING_REFERENCES)
        held = target ? target->handle : (assetd_object){0};
    memcpy(place, &held, sizeof held);
    if (target) {
        filling->replica->dangling |=
            on_client && target->cell && target->cell != filling->replica->cell;
    } else if (held.id == 0) {
        replica *coming = replica_with_id(&scene->record, reference->shared_id);
        if (coming)
            coming->awaited = true;
        filling->replica->dangling |= reference->cell || coming;
    }
}

/* Gives a text or an asset an owner that lasts as long as the component may. */
static bool borrow(const filling *filling, const assetd_field *field, assetd_value *value,
                   error *error) {
    assetd_scene *scene = filling->scene;
    if (value->kind == ASSETD_VALUE_TEXT && field_borrows_text(field))
        return (value->text = text_set_add(&scene->texts, value->text)) || fail_no_memory(error);
    if (value->kind != ASSETD_VALUE_ASSET || !*value->text)
        return true;
    return assetd_member_find(scene->client, filling->replica->pool->lease, value->text,
                              &value->asset) == ASSETD_OK ||
           FAIL(error, ASSETD_MISMATCH, "the prefab does not need \"%s\"", value->text);
}

static bool store(const filling *filling, wire_value *taken, error *error) {
    const component *component = filling->component;
    assetd_value *value = &taken->value;
    if (!component || (filling->scope != FILL_EVERYTHING && value->kind != ASSETD_VALUE_OBJECT))
        return true;
    const assetd_field *field = component_field(component->type, value->field, error);
    if (!field || !borrow(filling, field, value, error) ||
        !field_store(field, value, component->self, error))
        return FAIL(error, error->status, "component \"%s\", field \"%s\": %s",
                    component->type->name, value->field, error->text);
    if (value->kind == ASSETD_VALUE_OBJECT)
        store_reference(filling, &taken->reference, (char *)component->self + field->offset);
    return true;
}

static bool take(filling *filling, wire_value *taken, error *error) {
    const char *name = taken->value.field;
    if (taken->value.kind == VALUE_NODE) {
        filling->component = NULL;
        filling->member = replica_member(filling->replica->object, name);
        return filling->member || FAIL(error, ASSETD_MISMATCH, "it has no child \"%s\"", name);
    }
    if (taken->value.kind != ASSETD_VALUE_COMPONENT)
        return store(filling, taken, error);
    if (!filling->member)
        return true;
    filling->component = filling->member->components;
    while (filling->component && strcmp(filling->component->type->name, name) != 0)
        filling->component = filling->component->next;
    return filling->component || FAIL(error, ASSETD_MISMATCH, "it has no component \"%s\"", name);
}

void replica_fill(assetd_scene *scene, replica *replica, fill_scope scope) {
    instance *root = replica->object;
    if (scope == FILL_EVERYTHING) {
        if (!root->awake)
            prefab_instance_note_awake(root);
        prefab_instance_reset_fields(root);
        root->off = replica->spawn.disabled;
        instance_spread_switch(root);
    }
    filling filling = {scene, replica, scope, root, NULL};
    wire_reader values = replica->spawn.values;
    replica->dangling = false;
    for (wire_value value; wire_take_value(&values, &value);) {
        error error;
        if (!take(&filling, &value, &error) && scope == FILL_EVERYTHING)
            replica_report(scene, replica, &error);
    }
}
