#include "src/world/blueprints.h"

#include "assetd_world.h"
#include "base/array.h"
#include "protocol/blueprint.h"
#include "src/assets/requests/members.h"

#include <string.h>

/* The bytes are shared with another process, so each record is copied before it is checked. A read
 * that is out of range gives something harmless, and leaves `sound` false. */
typedef struct reader {
    const client_request *request;
    bool sound;
    blueprint_header header;
} reader;

static inline bool spans(const reader *reader, uint64_t at, uint64_t size_bytes) {
    size_t total_bytes = reader->request->own.size_bytes;
    return at % sizeof(uint32_t) == 0 && at <= total_bytes && size_bytes <= total_bytes - at;
}

static inline void read_record(reader *reader, uint64_t at, void *record, size_t size_bytes) {
    if (spans(reader, at, size_bytes)) {
        memcpy(record, reader->request->own.data + at, size_bytes);
    } else {
        memset(record, 0, size_bytes);
        reader->sound = false;
    }
}

/* The zero byte after the blueprint ends any text that starts inside it. */
static inline const char *read_text(reader *reader, uint64_t at) {
    if (at >= reader->request->own.size_bytes)
        reader->sound = false;
    return at != 0 && reader->sound ? reader->request->own.data + at : "";
}

static inline bool has_array(const reader *reader, uint32_t at, uint32_t count, size_t item_bytes) {
    return count == 0 || spans(reader, at, (uint64_t)count * item_bytes);
}

static inline bool open_reader(reader *reader, const client_request *request) {
    const blueprint_header *header = &reader->header;
    reader->request = request;
    reader->sound = request->own.data[request->own.size_bytes] == '\0';
    read_record(reader, 0, &reader->header, sizeof reader->header);
    return reader->sound &&
           has_array(reader, header->nodes_at, header->node_count, sizeof(blueprint_node)) &&
           has_array(reader, header->values_at, header->value_count, sizeof(blueprint_value)) &&
           has_array(reader, header->keys_at, header->key_count, sizeof(blueprint_key)) &&
           has_array(reader, header->pools_at, header->pool_count, sizeof(uint32_t));
}

#define MALFORMED "the daemon's blueprint of \"%s\" is malformed"

static assetd_status verdict(assetd_client *client, const reader *reader) {
    return reader->sound ? ASSETD_OK
                         : client_fail(client, ASSETD_PROTOCOL, MALFORMED, reader->request->name);
}

static assetd_status begin(assetd_client *client, assetd_asset asset, const void *result,
                           reader *reader) {
    client_view *view;
    assetd_status status = client_find_loaded(client, asset, &view);
    if (status != ASSETD_OK)
        return status;
    const client_request *request = view->parent;
    if (view != &request->own ||
        (request->spec.kind != LEASE_PREFAB && request->spec.kind != LEASE_CELL)) {
        client_fail(client, ASSETD_INVALID,
                    "that handle has no blueprint: use a cell's, or assetd_acquire_blueprint");
        return ASSETD_INVALID;
    }
    reader->sound = open_reader(reader, request);
    return result ? verdict(client, reader)
                  : client_check_given(client, result, "the place for the result");
}

static assetd_status no_such(assetd_client *client, const reader *reader, const char *what,
                             uint32_t index, uint32_t count) {
    return client_fail(client, ASSETD_NOT_FOUND, "\"%s\" has no %s %u: there are %u",
                       reader->request->name, what, index, count);
}

static inline void read_node(reader *reader, uint32_t index, blueprint_node *node) {
    const blueprint_header *header = &reader->header;
    read_record(reader, header->nodes_at + (uint64_t)index * sizeof *node, node, sizeof *node);
    if (node->parent < -1 || node->parent >= (int64_t)index ||
        node->descendant_count >= header->node_count - index ||
        (uint64_t)node->first_value + node->value_count > header->value_count ||
        node->dimensions > COUNT_OF(node->at))
        reader->sound = false;
}

bool client_blueprint_check(const client_request *request, error *error) {
    reader reader;
    return open_reader(&reader, request) || FAIL(error, ASSETD_PROTOCOL, MALFORMED, request->name);
}

uint32_t client_blueprint_skip(const client_request *request, uint32_t node) {
    reader reader;
    blueprint_node record;
    if (!open_reader(&reader, request) || node >= reader.header.node_count)
        return 0;
    read_node(&reader, node, &record);
    return node + 1 + (reader.sound ? record.descendant_count : 0);
}

assetd_status assetd_blueprint_read(assetd_client *client, assetd_asset asset,
                                    assetd_blueprint *blueprint) {
    reader reader;
    assetd_status status = begin(client, asset, blueprint, &reader);
    if (status != ASSETD_OK)
        return status;
    const blueprint_header *header = &reader.header;
    *blueprint = (assetd_blueprint){.name = read_text(&reader, header->name_at),
                                    .node_count = header->node_count,
                                    .key_count = header->key_count,
                                    .pool_warm = header->pool_warm,
                                    .pool_max = header->pool_max,
                                    .pool_count = header->pool_count,
                                    .dimensions = header->dimensions,
                                    .changed = reader.request->changed};
    memcpy(blueprint->min, header->min, sizeof header->min);
    memcpy(blueprint->max, header->max, sizeof header->max);
    reader.sound &= header->dimensions <= COUNT_OF(header->min);
    return verdict(client, &reader);
}

static void read_editor(reader *reader, uint32_t at, assetd_node *node) {
    blueprint_editor editor;
    read_record(reader, at, &editor, sizeof editor);
    node->shape = (assetd_shape)editor.shape;
    node->name = read_text(reader, editor.name_at);
    node->class_name = read_text(reader, editor.class_at);
    node->layer = read_text(reader, editor.layer_at);
    node->text = read_text(reader, editor.text_at);
    memcpy(node->size, editor.size, sizeof editor.size);
    node->rotation_degrees = editor.rotation_degrees;
    memcpy(node->rotation, editor.rotation, sizeof editor.rotation);
    memcpy(node->scale, editor.scale, sizeof editor.scale);
    node->tile = editor.tile;
    node->tile_flags = editor.tile_flags;
    node->hidden = editor.hidden != 0;
    if (editor.point_count == 0)
        return;
    reader->sound &= editor.points_at % sizeof(double) == 0 &&
                     has_array(reader, editor.points_at, editor.point_count, 2 * sizeof(double));
    if (reader->sound) {
        node->points = (const void *)(reader->request->own.data + editor.points_at);
        node->point_count = editor.point_count;
    }
}

assetd_status assetd_blueprint_node(assetd_client *client, assetd_asset asset, uint32_t node,
                                    assetd_node *result) {
    static const assetd_node plain = {.name = "",
                                      .class_name = "",
                                      .layer = "",
                                      .text = "",
                                      .rotation[3] = 1,
                                      .scale = {1, 1, 1}};
    reader reader;
    assetd_status status = begin(client, asset, result, &reader);
    if (status != ASSETD_OK)
        return status;
    if (node >= reader.header.node_count)
        return no_such(client, &reader, "node", node, reader.header.node_count);
    blueprint_node record;
    read_node(&reader, node, &record);
    *result = plain;
    result->id = read_text(&reader, record.id_at);
    result->prefab = read_text(&reader, record.prefab_at);
    result->parent = record.parent;
    result->descendant_count = record.descendant_count;
    memcpy(result->at, record.at, sizeof record.at);
    result->dimensions = record.dimensions;
    result->first_value = record.first_value;
    result->value_count = record.value_count;
    if (record.editor_at != 0)
        read_editor(&reader, record.editor_at, result);
    return verdict(client, &reader);
}

static void read_reference(reader *reader, uint32_t node, int64_t distance, assetd_value *value) {
    value->integer = -1;
    if (distance == BLUEPRINT_NO_OBJECT)
        return;
    if (distance < -(int64_t)node || distance >= reader->header.node_count - node) {
        reader->sound = false;
        return;
    }
    blueprint_node target;
    value->integer = node + distance;
    read_node(reader, (uint32_t)value->integer, &target);
    value->text = read_text(reader, target.id_at);
}

static void read_content(reader *reader, uint32_t node, const blueprint_value *record,
                         assetd_value *value) {
    switch (value->kind) {
    case ASSETD_VALUE_INTEGER:
        value->integer = record->integer;
        break;
    case ASSETD_VALUE_BOOL:
        value->integer = record->integer != 0;
        break;
    case ASSETD_VALUE_FLOAT:
        value->numbers[0] = record->number;
        break;
    case ASSETD_VALUE_VECTOR:
        reader->sound &= record->count >= 2 && record->count <= COUNT_OF(value->numbers);
        if (reader->sound)
            read_record(reader, record->data_at, value->numbers, record->count * sizeof(double));
        break;
    case ASSETD_VALUE_TEXT:
        value->text = read_text(reader, record->data_at);
        break;
    case ASSETD_VALUE_ASSET:
        value->text = read_text(reader, record->data_at);
        const client_member *member = members_find(reader->request, value->text);
        value->asset.id = member ? member->view.id : 0;
        break;
    case ASSETD_VALUE_OBJECT:
        read_reference(reader, node, record->integer, value);
        break;
    default:
        break;
    }
}

assetd_status assetd_blueprint_value(assetd_client *client, assetd_asset asset, uint32_t node,
                                     uint32_t index, assetd_value *value) {
    static const assetd_value plain = {.text = ""};
    reader reader;
    assetd_status status = begin(client, asset, value, &reader);
    if (status != ASSETD_OK)
        return status;
    const blueprint_header *header = &reader.header;
    if (node >= header->node_count)
        return no_such(client, &reader, "node", node, header->node_count);
    blueprint_node owner;
    read_node(&reader, node, &owner);
    if (reader.sound && index >= owner.value_count)
        return no_such(client, &reader, "value of that node numbered", index, owner.value_count);
    blueprint_value record;
    blueprint_key key;
    read_record(&reader, header->values_at + ((uint64_t)owner.first_value + index) * sizeof record,
                &record, sizeof record);
    reader.sound &= record.key < header->key_count;
    read_record(&reader, header->keys_at + (uint64_t)record.key * sizeof key, &key, sizeof key);
    *value = plain;
    value->component = read_text(&reader, key.component_at);
    value->field = read_text(&reader, key.field_at);
    value->key = record.key;
    value->kind = (assetd_value_kind)record.kind;
    value->count = record.count;
    read_content(&reader, node, &record, value);
    return verdict(client, &reader);
}

assetd_status assetd_blueprint_pool(assetd_client *client, assetd_asset asset, uint32_t index,
                                    const char **prefab) {
    reader reader;
    assetd_status status = begin(client, asset, prefab, &reader);
    if (status != ASSETD_OK)
        return status;
    if (index >= reader.header.pool_count)
        return no_such(client, &reader, "pool", index, reader.header.pool_count);
    uint32_t name_at;
    read_record(&reader, reader.header.pools_at + (uint64_t)index * sizeof name_at, &name_at,
                sizeof name_at);
    *prefab = read_text(&reader, name_at);
    return verdict(client, &reader);
}
