
#include "src/scene/record/references.h"
#include "src/scene/record/values.h"

typedef struct state_reader {
    assetd_scene *scene;
    instance *top;
    read_scope scope;
    instance *member;     /* whose values are being read, or NULL to skip them */
    bool in_component;    /* before that come the member's position and switches */
    component *component; /* or NULL to skip its values */
} state_reader;

/* An authored reference that leaves the prefab instance has no handle to copy. */
static bool reset_field(const state_reader *reader, const component *own,
                        const assetd_field *field) {
    assetd_scene *scene = reader->scene;
    char *place = component_place(own, field);
    bool synced = reader->scope == READ_SYNCED && (field->flags & ASSETD_FIELD_SYNCED);
    if (field->kind != ASSETD_FIELD_OBJECT) {
        if (synced)
            memcpy(place, authored_value(own, field), field_size_bytes(field));
        return true;
    }
    if (!synced && (reader->scope == READ_SYNCED || reference_at(place).id != 0))
        return true;
    wire_reference name = authored_reference(own, field);
    const replica *owner = replica_owning(&scene->record, &name);
    bool is_gone = !synced && owner && owner->object == reader->top;
    return is_gone || reference_set(scene, own->owner, place, &name);
}

/* An entry has only what differs, so whatever it may leave out goes back to what was authored. */
static bool reset_object(const state_reader *reader, instance *object) {
    double at[3];
    bool fits = true;
    authored_open(object, at);
    if (reader->scope == READ_SYNCED && object->root != object) {
        memcpy(object->at, at, sizeof at);
        object->off = object->born_off;
    }
    for (component *own = object->components; own; own = own->next) {
        if (reader->scope == READ_SYNCED)
            own->off = own->born_off;
        for (size_t i = 0; (reader->scope == READ_SYNCED || own->type->has_references) &&
                           i < own->type->field_count;
             i++)
            fits &= reset_field(reader, own, &own->type->fields[i]);
    }
    return fits;
}

static bool reset_members(const state_reader *reader) {
    bool fits = reset_object(reader, reader->top);
    for (instance *at = reader->top->next_member; at; at = at->next_member)
        fits &= at->state != INSTANCE_LIVE || reset_object(reader, at);
    return fits;
}

/* Gives a text or an asset an owner that lasts as long as the component may. */
static bool borrow(const state_reader *reader, const assetd_field *field, assetd_value *value,
                   error *error) {
    assetd_scene *scene = reader->scene;
    const instance *top = reader->top;
    if (value->kind == ASSETD_VALUE_TEXT && field_borrows_text(field))
        return (value->text = text_set_add(&scene->texts, value->text)) || fail_no_memory(error);
    if (value->kind != ASSETD_VALUE_ASSET || !*value->text)
        return true;
    if (top->root)
        return prefab_asset(scene, top->pool, value->text, &value->asset, error);
    return assetd_member_find(scene->client, top->cell->lease, value->text, &value->asset) ==
               ASSETD_OK ||
           FAIL(error, ASSETD_MISMATCH, "the cell does not need \"%s\"", value->text);
}

static bool read_field(const state_reader *reader, wire_value *taken, error *error) {
    const component *own = reader->component;
    assetd_value *value = &taken->value;
    if (!own || (reader->scope == READ_REFERENCES && value->kind != ASSETD_VALUE_OBJECT))
        return true;
    const assetd_field *field = component_field(own->type, value->field, error);
    if (field && reader->scope >= READ_SYNCED && !(field->flags & ASSETD_FIELD_SYNCED))
        return true;
    /* A save from before the field had its flag. A client takes whatever the server sent. */
    if (field && (field->flags & ASSETD_FIELD_NOT_SAVED) && scene_is_server(reader->scene))
        return true;
    if (!field || !borrow(reader, field, value, error) ||
        !field_store(field, value, own->self, error))
        return FAIL(error, error->status, "component \"%s\", field \"%s\": %s", own->type->name,
                    value->field, error->text);
    return value->kind != ASSETD_VALUE_OBJECT ||
           reference_set(reader->scene, own->owner, component_place(own, field),
                         &taken->reference) ||
           fail_no_memory(error);
}

static component *component_named(const instance *object, const char *name) {
    component *found = object->components;
    while (found && strcmp(found->type->name, name) != 0)
        found = found->next;
    return found;
}

static void read_place_or_switch(instance *object, const assetd_value *value) {
    if (value->kind == ASSETD_VALUE_VECTOR && strcmp(value->field, "at") == 0)
        memcpy(object->at, value->numbers, sizeof object->at);
    if (value->kind == ASSETD_VALUE_BOOL && strcmp(value->field, "disabled") == 0)
        object->off = value->integer != 0;
    if (value->kind != ASSETD_VALUE_TEXT)
        return;
    bool off = strcmp(value->field, "disable") == 0;
    component *own = component_named(object, value->text);
    if (own && (off || strcmp(value->field, "enable") == 0))
        own->off = off;
}

static bool read_value(state_reader *reader, wire_value *taken, error *error) {
    const assetd_scene *scene = reader->scene;
    const char *name = taken->value.field;
    if (taken->value.kind == VALUE_NODE) {
        instance *member = *name ? instance_member(reader->top->root, name) : reader->top;
        reader->member = member && member->state == INSTANCE_LIVE ? member : NULL;
        reader->in_component = false;
        return member || FAIL(error, ASSETD_MISMATCH, "it has no child \"%s\"", name);
    }
    if (!reader->member)
        return true;
    if (taken->value.kind == ASSETD_VALUE_COMPONENT) {
        reader->in_component = true;
        return (reader->component = component_named(reader->member, name)) ||
               (scene->options.ignore_unknown_components && !scene_type_named(scene, name, NULL)) ||
               FAIL(error, ASSETD_MISMATCH, "it has no component \"%s\"", name);
    }
    if (reader->in_component)
        return read_field(reader, taken, error);
    if (reader->scope != READ_REFERENCES)
        read_place_or_switch(reader->member, &taken->value);
    return true;
}

static void report(const state_reader *reader, error *error) {
    const instance *top = reader->top;
    if (reader->scope != READ_EVERYTHING)
        return;
    if (top->root) {
        replica_report(reader->scene, top->replica, error);
        return;
    }
    error_set(error, error->status, "cell \"%s\", object \"%s\": %s", top->cell->name,
              instance_id(top), error->text);
    scene_emit_problem(reader->scene, top->cell->name, error);
}

void state_read(assetd_scene *scene, instance *top, wire_reader values, read_scope scope) {
    state_reader reader = {.scene = scene, .top = top, .scope = scope, .member = top};
    error error;
    /* A mapped object's references were set when it was filled from its map. */
    if ((scope == READ_SYNCED || (top->root && scope != READ_FIELDS)) && !reset_members(&reader)) {
        fail_no_memory(&error);
        report(&reader, &error);
    }
    for (wire_value value; wire_take_value(&values, &value);)
        if (!read_value(&reader, &value, &error))
            report(&reader, &error);
}
