
#include "src/scene/record/references.h"
#include "src/scene/record/values.h"

typedef struct state_reader {
    assetd_scene *scene;
    instance *top;
    read_scope scope;
    instance *member;           /* whose values are being read, or NULL if it is not alive */
    component *component;       /* or NULL */
    const char *lost_child;     /* their heading, if the object has no such child */
    const char *component_name; /* or NULL: first come the member's position and switches */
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

/* Keeps a value that has no place here, so that the next save has it too. */
static bool carry(const state_reader *reader, const wire_value *taken, error *error) {
    if (reader->scope != READ_EVERYTHING)
        return true;
    instance_extras *extras =
        instance_ensure_extras(reader->lost_child ? reader->top : reader->member);
    if (!extras)
        return fail_no_memory(error);
    wire_put_heading(&extras->carried, VALUE_NODE, reader->lost_child ? reader->lost_child : "");
    if (reader->component_name)
        wire_put_heading(&extras->carried, ASSETD_VALUE_COMPONENT, reader->component_name);
    wire_put_value(&extras->carried, taken);
    return !extras->carried.failed || fail_no_memory(error);
}

/* Gives a text or an asset an owner that lasts as long as the component may. */
static bool borrow(const state_reader *reader, const assetd_field *field, assetd_value *value,
                   error *error) {
    assetd_scene *scene = reader->scene;
    if (value->kind == ASSETD_VALUE_TEXT && field_borrows_text(field)) {
        const char *kept = texts_keep(&scene->texts, value->text);
        value->text = kept ? kept : value->text;
        return kept || fail_no_memory(error);
    }
    return value->kind != ASSETD_VALUE_ASSET || field->kind != ASSETD_FIELD_ASSET ||
           asset_named(scene, reader->component, field, value->text, &value->asset, error);
}

static bool read_field(const state_reader *reader, wire_value *taken, error *error) {
    const component *own = reader->component;
    assetd_value *value = &taken->value;
    bool only_asks = reader->scope < READ_EVERYTHING && value->kind == ASSETD_VALUE_ASSET;
    if (reader->scope < READ_EVERYTHING && !only_asks &&
        (reader->scope == READ_ASSETS || value->kind != ASSETD_VALUE_OBJECT))
        return true;
    const assetd_field *field = component_field(own->type, value->field, error);
    if (field && reader->scope >= READ_SYNCED && !(field->flags & ASSETD_FIELD_SYNCED))
        return true;
    /* A save from before the field had its flag. A client takes whatever the server sent. */
    if (field && (field->flags & ASSETD_FIELD_NOT_SAVED) && scene_is_server(reader->scene))
        return true;
    if (!field || !borrow(reader, field, value, error) ||
        !(only_asks || field_store(field, value, own->self, error))) {
        carry(reader, taken, error);
        return FAIL(error, error->status, "component \"%s\", field \"%s\": %s", own->type->name,
                    value->field, error->text);
    }
    return value->kind != ASSETD_VALUE_OBJECT ||
           reference_set(reader->scene, own->owner, component_place(own, field),
                         &taken->reference) ||
           fail_no_memory(error);
}

static bool read_place_or_switch(const state_reader *reader, const wire_value *taken,
                                 error *error) {
    instance *object = reader->member;
    const assetd_value *value = &taken->value;
    if (value->kind == ASSETD_VALUE_VECTOR && strcmp(value->field, "at") == 0)
        memcpy(object->at, value->numbers, sizeof object->at);
    if (value->kind == ASSETD_VALUE_BOOL && strcmp(value->field, "disabled") == 0)
        object->off = value->integer != 0;
    bool off = strcmp(value->field, "disable") == 0;
    if (value->kind != ASSETD_VALUE_TEXT || (!off && strcmp(value->field, "enable") != 0))
        return true;
    component *own = instance_component_named(object, value->text);
    if (own)
        own->off = off;
    return own || carry(reader, taken, error);
}

static bool read_value(state_reader *reader, wire_value *taken, error *error) {
    const assetd_scene *scene = reader->scene;
    const char *name = taken->value.field;
    if (taken->value.kind == VALUE_NODE) {
        instance *member = *name ? instance_member(reader->top->root, name) : reader->top;
        reader->member = member && member->state == INSTANCE_LIVE ? member : NULL;
        reader->lost_child = member ? NULL : name;
        reader->component_name = NULL;
        return member || FAIL(error, ASSETD_MISMATCH, "it has no child \"%s\"", name);
    }
    if (taken->value.kind == ASSETD_VALUE_COMPONENT) {
        reader->component_name = name;
        reader->component = reader->member ? instance_component_named(reader->member, name) : NULL;
        return reader->component || !reader->member ||
               (scene->options.ignore_unknown_components && !scene_type_named(scene, name, NULL)) ||
               FAIL(error, ASSETD_MISMATCH, "it has no component \"%s\"", name);
    }
    if (!reader->member)
        return !reader->lost_child || carry(reader, taken, error);
    if (reader->component_name)
        return reader->component ? read_field(reader, taken, error) : carry(reader, taken, error);
    return reader->scope < READ_EVERYTHING || read_place_or_switch(reader, taken, error);
}

static void report(const state_reader *reader, const error *error) {
    const instance *top = reader->top;
    if (reader->scope != READ_EVERYTHING)
        return;
    if (top->root)
        replica_report(reader->scene, top->replica, error);
    else
        record_report(reader->scene, &(wire_reference){0, top->cell->name, instance_id(top)}, NULL,
                      error);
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
