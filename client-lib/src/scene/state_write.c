#include "state_write.h"

#include "authored.h"
#include "references.h"

typedef struct state_writer {
    assetd_scene *scene;
    buffer *out;
    uint64_t skip;
    const char *node, *component; /* headings that wait for their first value, or NULL */
} state_writer;

static void put_heading(buffer *out, assetd_value_kind kind, const char **name) {
    static const wire_value no_value;
    if (!*name)
        return;
    wire_value heading = no_value;
    heading.value.kind = kind;
    heading.value.field = *name;
    wire_put_value(out, &heading);
    *name = NULL;
}

static void put_headings(state_writer *writer) {
    put_heading(writer->out, VALUE_NODE, &writer->node);
    put_heading(writer->out, ASSETD_VALUE_COMPONENT, &writer->component);
}

static void put(state_writer *writer, const wire_value *value) {
    put_headings(writer);
    wire_put_value(writer->out, value);
}

/* A field that cannot be named to another process is left out, and so gets its authored value. */
static void put_field(state_writer *writer, const component *component, const assetd_field *field) {
    assetd_scene *scene = writer->scene;
    wire_value written;
    assetd_value *value = &written.value;
    if ((field->flags & writer->skip) ||
        (scene->options.persistent && authored_is_current(scene, component, field)) ||
        !field_load(field, component->self, value))
        return;
    value->field = field->name;
    if (value->kind == ASSETD_VALUE_OBJECT)
        written.reference =
            reference_name(scene, component->owner, component_place(component, field));
    else if (value->kind == ASSETD_VALUE_ASSET)
        value->text =
            value->asset.id == 0 ? "" : instance_asset_path(scene, component->owner, value->asset);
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

static void put_object(state_writer *writer, const instance *object) {
    put_place_and_switches(writer, object);
    for (const component *own = object->components; own; own = own->next) {
        writer->component = own->type->name;
        for (size_t i = 0; i < own->type->field_count; i++)
            put_field(writer, own, &own->type->fields[i]);
    }
    writer->component = NULL;
}

bool state_write_mapped(assetd_scene *scene, buffer *out, instance *object, uint64_t skip) {
    size_t start = out->size_bytes,
           begun = wire_begin_state(out, object->cell->name, instance_id(object));
    size_t values = out->size_bytes;
    put_object(&(state_writer){.scene = scene, .out = out, .skip = skip}, object);
    wire_end_entry(out, begun);
    object->has_state |= out->size_bytes > values;
    if (!object->has_state)
        out->size_bytes = start;
    return object->has_state;
}

static void put_origin(const assetd_scene *scene, buffer *out, const instance *root, bool first) {
    const prefab_pool *pool = root->pool;
    wire_origin origin = {.cell = pool->origin_cell,
                          .id = pool->origin_id,
                          .node = pool->origin_node,
                          .prefab = pool->name,
                          .member = root->node != 0 ? instance_id(root) : NULL,
                          .first = first && scene->options.persistent};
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
}

void state_write_spawn(assetd_scene *scene, buffer *out, const instance *root, uint64_t skip,
                       const wire_reader *first) {
    wire_spawn spawn = {.shared_id = root->shared_id,
                        .kind = root->kind,
                        .disabled = root->off,
                        .prefab = instance_prefab(scene, root),
                        .cell = root->cell ? root->cell->name : "",
                        .parent = name_of(root->parent),
                        .arguments = first ? first->at : NULL,
                        .argument_bytes = first ? (uint32_t)wire_left_bytes(first) : 0};
    memcpy(spawn.at, root->at, sizeof spawn.at);
    size_t begun = wire_begin_spawn(out, &spawn);
    put_origin(scene, out, root, first != NULL);
    state_writer writer = {.scene = scene, .out = out, .skip = skip};
    for (const instance *member = root; member; member = member->next_member) {
        writer.node = member != root ? instance_id(member) : NULL;
        if (member->state != INSTANCE_IDLE)
            put_object(&writer, member);
    }
    wire_end_entry(out, begun);
    put_gone_children(out, root);
}

static void copy_values(const assetd_scene *scene, buffer *out, wire_reader values, uint64_t skip) {
    const component_type *type = NULL;
    const unsigned char *start = values.at;
    for (wire_value taken; wire_take_value(&values, &taken); start = values.at) {
        const assetd_field *field = NULL;
        if (taken.value.kind == VALUE_NODE)
            type = NULL;
        else if (taken.value.kind == ASSETD_VALUE_COMPONENT)
            type = scene_type_named(scene, taken.value.field, NULL);
        else if (type)
            field = component_field(type, taken.value.field, NULL);
        if (!field || !(field->flags & skip))
            buffer_add(out, start, (size_t)(values.at - start));
    }
}

void state_copy(const assetd_scene *scene, buffer *out, wire_reader entries, uint64_t skip) {
    if (!(scene->field_flags & skip)) {
        buffer_add(out, entries.at, wire_left_bytes(&entries));
        return;
    }
    for (wire_entry entry; wire_take_entry(&entries, &entry);) {
        size_t begun = wire_begin_copy(out, &entry);
        copy_values(scene, out, entry.values, skip);
        wire_end_entry(out, begun);
    }
}
