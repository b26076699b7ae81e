
#include "src/scene/record/references.h"
#include "src/scene/record/values.h"

typedef struct state_writer {
    assetd_scene *scene;
    buffer *out;
    uint64_t skip;
    const char *node, *component; /* headings that wait for their first value, or NULL */
} state_writer;

/* Where in an object's values a reader is. */
typedef struct value_cursor {
    wire_reader values;
    const char *node, *component;
} value_cursor;

/* Takes the next value that is no heading. */
static bool take_leaf(value_cursor *cursor, wire_value *taken) {
    while (wire_take_value(&cursor->values, taken)) {
        if (taken->value.kind == VALUE_NODE)
            *cursor = (value_cursor){cursor->values, taken->value.field, NULL};
        else if (taken->value.kind == ASSETD_VALUE_COMPONENT)
            cursor->component = taken->value.field;
        else
            return true;
    }
    return false;
}

static void put_headings(state_writer *writer) {
    if (writer->node)
        wire_put_heading(writer->out, VALUE_NODE, writer->node);
    if (writer->component)
        wire_put_heading(writer->out, ASSETD_VALUE_COMPONENT, writer->component);
    writer->node = writer->component = NULL;
}

static void put(state_writer *writer, const wire_value *value) {
    put_headings(writer);
    wire_put_value(writer->out, value);
}

/* For a char[size] with no terminator: the whole characters that leave room for one. */
static const char *cut_text(buffer *cut, const char *text, size_t size_bytes) {
    size_t length = size_bytes - 1;
    while (length > 0 && size_bytes - length < 4 && (text[length] & 0xc0) == 0x80)
        length--;
    length = (text[length] & 0xc0) == 0xc0 ? length : size_bytes - 1;
    buffer_clear(cut);
    return buffer_printf(cut, "%.*s", (int)length, text) ? cut->data : NULL;
}

/* A dead asset is left out, so its field gets its authored value. */
static void put_field(state_writer *writer, const component *component, const assetd_field *field) {
    assetd_scene *scene = writer->scene;
    wire_value written;
    assetd_value *value = &written.value;
    if (!field_load(field, component->self, value))
        value->text = cut_text(&scene->record.field_text, value->text, field->size);
    value->field = field->name;
    if (value->kind == ASSETD_VALUE_OBJECT)
        written.reference =
            reference_name(scene, component->owner, component_place(component, field));
    else if (value->kind == ASSETD_VALUE_ASSET)
        value->text = asset_name(scene, component->owner, value->asset);
    writer->out->failed |= !value->text && scene->record.field_text.failed;
    if (value->text)
        put(writer, &written);
}

/* A root's own position and switch are in the head of its entry. */
static void put_place_and_switches(state_writer *writer, const instance *object) {
    double at[3];
    authored_open(object, at);
    const double *now = object->at;
    if (object->root != object && (at[0] != now[0] || at[1] != now[1] || at[2] != now[2]))
        put(writer, &(wire_value){.value = {.kind = ASSETD_VALUE_VECTOR,
                                            .field = "at",
                                            .count = 3,
                                            .numbers = {now[0], now[1], now[2]}}});
    if (object->root != object && object->off != object->born_off)
        put(writer,
            &(wire_value){
                .value = {.kind = ASSETD_VALUE_BOOL, .field = "disabled", .integer = object->off}});
    for (const component *own = object->components; own; own = own->next)
        if (own->off != own->born_off)
            put(writer, &(wire_value){.value = {.kind = ASSETD_VALUE_TEXT,
                                                .field = own->off ? "disable" : "enable",
                                                .text = own->type->name}});
}

/* A value that did not fit its field gives way when the game sets that field. */
static void put_carried(state_writer *writer, const instance *object) {
    const buffer *carried = &object->extras->carried;
    const char *own_node = object->root && object->root != object ? instance_id(object) : "";
    value_cursor cursor = {wire_read(carried->data, carried->size_bytes), "", NULL};
    for (wire_value taken; take_leaf(&cursor, &taken);) {
        const component *own = !*cursor.node && cursor.component
                                   ? instance_component_named(object, cursor.component)
                                   : NULL;
        const assetd_field *field =
            own ? component_field(own->type, taken.value.field, NULL) : NULL;
        if (field &&
            ((field->flags & writer->skip) || !authored_is_current(writer->scene, own, field)))
            continue;
        writer->node = *cursor.node ? cursor.node : own_node;
        writer->component = cursor.component;
        put(writer, &taken);
    }
}

static void put_object(state_writer *writer, const instance *object) {
    put_place_and_switches(writer, object);
    for (const component *own = object->components; own; own = own->next) {
        writer->component = own->type->name;
        FIELD_EACH (field, own->type)
            if (!(field->flags & writer->skip) && !authored_is_current(writer->scene, own, field))
                put_field(writer, own, field);
    }
    writer->component = NULL;
    if (object->extras)
        put_carried(writer, object);
}

/* Only a load needs to hear of them. */
static bool has_deferred_calls(const instance *top, uint64_t skip) {
    while (top && !top->calls)
        top = top->next_member;
    return top && !(skip & ASSETD_FIELD_SERVER_ONLY);
}

bool state_write_mapped(assetd_scene *scene, buffer *out, instance *object, uint64_t skip) {
    size_t start = out->size_bytes,
           begun = wire_begin_state(out, object->cell->name, instance_id(object));
    bool deferred = has_deferred_calls(object, skip);
    wire_put_origin(out, &(wire_origin){.deferred = deferred});
    size_t values = out->size_bytes;
    put_object(&(state_writer){.scene = scene, .out = out, .skip = skip}, object);
    object->has_state |= out->size_bytes > values;
    if (deferred && !object->has_state)
        wire_put_origin(out, &(wire_origin){.first = true});
    wire_end_entry(out, begun);
    if (!object->has_state && !deferred)
        out->size_bytes = start;
    return object->has_state || deferred;
}

static void put_origin(buffer *out, const instance *root, uint64_t skip, bool first) {
    const prefab_pool *pool = root->pool;
    wire_origin origin = {.cell = pool->origin_cell,
                          .id = pool->origin_id,
                          .node = pool->origin_node,
                          .prefab = pool->name,
                          .member = root->node != 0 ? instance_id(root) : NULL,
                          .first = first,
                          .deferred = has_deferred_calls(root, skip)};
    if (root->replica)
        origin.name = root->replica->name;
    wire_put_origin(out, &origin);
}

static void put_gone_children(buffer *out, const instance *root) {
    const node_template *templates = root->pool->templates;
    const instance *member = root->next_member;
    for (uint32_t node = root->node + 1; node < templates[root->node].end; node++) {
        bool has_node = member && member->node == node;
        if (!has_node || member->state == INSTANCE_IDLE)
            wire_put_despawn(out, root->shared_id, templates[node].id, ASSETD_DESPAWN_ASKED);
        if (has_node)
            member = member->next_member;
    }
    /* Those that the prefab has lost stay gone, in case it gets them back. */
    wire_entry entry;
    wire_reader gone = root->replica ? replica_read(root->replica, &entry) : (wire_reader){0};
    while (wire_take_entry(&gone, &entry))
        if (prefab_node(root->pool, entry.target.id) == NO_NODE)
            buffer_add(out, entry.whole.at, wire_left_bytes(&entry.whole));
}

void state_write_spawn(assetd_scene *scene, buffer *out, const instance *root, uint64_t skip,
                       bool first) {
    buffer arguments = instance_arguments(root);
    wire_spawn spawn = {.shared_id = root->shared_id,
                        .kind = root->kind,
                        .disabled = root->off,
                        .prefab = instance_prefab(scene, root),
                        .cell = root->cell ? root->cell->name : "",
                        .parent = name_of(root->parent),
                        .arguments = arguments.data,
                        .argument_bytes = (uint32_t)arguments.size_bytes};
    memcpy(spawn.at, root->at, sizeof spawn.at);
    size_t begun = wire_begin_spawn(out, &spawn);
    put_origin(out, root, skip, first);
    state_writer writer = {.scene = scene, .out = out, .skip = skip};
    for (const instance *member = root; member; member = member->next_member) {
        writer.node = member != root ? instance_id(member) : NULL;
        if (member->state != INSTANCE_IDLE)
            put_object(&writer, member);
    }
    wire_end_entry(out, begun);
    put_gone_children(out, root);
}

void state_write_synced(assetd_scene *scene, buffer *out, const component *component) {
    instance *owner = component->owner;
    const instance *root = owner->root;
    const component_type *type = component->type;
    wire_reference target =
        root ? (wire_reference){.shared_id = root->shared_id, .id = ""} : name_of(owner);
    state_writer writer = {scene, out, 0, root && root != owner ? instance_id(owner) : "",
                           type->name};
    size_t begun = wire_begin_fields(out, &target);
    put_headings(&writer);
    FIELD_EACH (field, type)
        if (field->flags & ASSETD_FIELD_SYNCED)
            put_field(&writer, component, field);
    wire_end_entry(out, begun);
    owner->has_state |= !root;
}

static bool is_not_replaced(const value_cursor *old, const char *name, const void *fields) {
    value_cursor cursor = {*(const wire_reader *)fields, "", NULL};
    for (wire_value taken; old->component && take_leaf(&cursor, &taken);)
        if (cursor.component && strcmp(taken.value.field, name) == 0 &&
            strcmp(cursor.component, old->component) == 0 && strcmp(cursor.node, old->node) == 0)
            return false;
    return true;
}

/* Copies the values that `keeps` accepts, with only the headings that those need. */
static void copy_values(buffer *out, wire_reader values,
                        bool (*keeps)(const value_cursor *cursor, const char *name,
                                      const void *user),
                        const void *user) {
    value_cursor cursor = {values, "", NULL}, written = cursor;
    for (wire_value taken; take_leaf(&cursor, &taken);) {
        if (!keeps(&cursor, taken.value.field, user))
            continue;
        if (cursor.node != written.node)
            wire_put_heading(out, VALUE_NODE, cursor.node);
        if (cursor.component && cursor.component != written.component)
            wire_put_heading(out, ASSETD_VALUE_COMPONENT, cursor.component);
        written = cursor;
        wire_put_value(out, &taken);
    }
}

void state_merge(buffer *out, const wire_entry *old, wire_reader fields) {
    size_t begun = wire_begin_copy(out, old);
    copy_values(out, old->values, is_not_replaced, &fields);
    buffer_add(out, fields.at, wire_left_bytes(&fields));
    wire_end_entry(out, begun);
}

typedef struct flag_filter {
    const assetd_scene *scene;
    uint64_t skip;
} flag_filter;

static bool lacks_flags(const value_cursor *cursor, const char *name, const void *user) {
    const flag_filter *filter = user;
    const component_type *type =
        cursor->component ? scene_type_named(filter->scene, cursor->component, NULL) : NULL;
    const assetd_field *field = type ? component_field(type, name, NULL) : NULL;
    return !field || !(field->flags & filter->skip);
}

void state_copy(const assetd_scene *scene, buffer *out, wire_reader entries, uint64_t skip) {
    if (!(scene->field_flags & skip)) {
        buffer_add(out, entries.at, wire_left_bytes(&entries));
        return;
    }
    for (wire_entry entry; wire_take_entry(&entries, &entry);) {
        size_t begun = wire_begin_copy(out, &entry);
        copy_values(out, entry.values, lacks_flags, &(flag_filter){scene, skip});
        wire_end_entry(out, begun);
    }
}
