#include "ctl/walk.h"

#include "base/array.h"
#include "ctl/show.h"
#include "system/json.h"
#include "world/manifest/documents.h"

#include <math.h>

static bool put(json_t *object, const char *key, json_t *value) {
    return json_object_set_new(object, key, value) == 0;
}

static bool put_any_text(json_t *object, const char *key, const char *text) {
    return !*text || put(object, key, show_string(text));
}

static json_t *number(double value) {
    return fabs(value) < 1e15 && value == floor(value) ? json_integer((json_int_t)value)
                                                       : json_real(value);
}

json_t *walk_numbers(const double *values, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        append_item(&array, number(values[i]));
    return array;
}

static json_t *value_json(const assetd_value *value) {
    switch (value->kind) {
    case ASSETD_VALUE_INTEGER:
        return json_integer(value->integer);
    case ASSETD_VALUE_FLOAT:
        return json_real(value->numbers[0]);
    case ASSETD_VALUE_BOOL:
        return json_boolean(value->integer);
    case ASSETD_VALUE_VECTOR:
        return walk_numbers(value->numbers, MIN(value->count, COUNT_OF(value->numbers)));
    case ASSETD_VALUE_TEXT:
        return show_string(value->text);
    case ASSETD_VALUE_ASSET:
        return json_pack("{so}", "asset", show_string(value->text));
    case ASSETD_VALUE_OBJECT:
        return json_pack("{so}", "object",
                         value->integer < 0 ? json_null() : show_string(value->text));
    default:
        return json_null();
    }
}

bool walk_put_value(json_t *object, const assetd_value *value) {
    if (value->kind == ASSETD_VALUE_COMPONENT && !*value->component)
        return true;
    json_t *fields = *value->component
                         ? object_under(object_under(object, "components"), value->component)
                         : object_under(object, "properties");
    return fields &&
           (value->kind == ASSETD_VALUE_COMPONENT || put(fields, value->field, value_json(value)));
}

static json_t *points(const assetd_node *node) {
    json_t *array = json_array();
    for (size_t i = 0; i < node->point_count; i++)
        append_item(&array, walk_numbers(node->points + 2 * i, 2));
    return array;
}

static const char *shape_word(assetd_shape shape) {
    for (unsigned i = 0; SHAPE_WORDS[i]; i++)
        if (shape == ASSETD_SHAPE_RECTANGLE + i)
            return SHAPE_WORDS[i];
    return "";
}

static bool put_editor_data(json_t *object, const assetd_node *node) {
    bool has_size = node->size[0] != 0 || node->size[1] != 0;
    return put_any_text(object, "name", node->name) &&
           put_any_text(object, "class", node->class_name) &&
           put_any_text(object, "layer", node->layer) &&
           put_any_text(object, "shape", shape_word(node->shape)) &&
           (!has_size || put(object, "size", walk_numbers(node->size, 2))) &&
           (node->rotation_degrees == 0 ||
            put(object, "rotation", number(node->rotation_degrees))) &&
           (!node->point_count || put(object, "points", points(node))) &&
           (!node->tile || put(object, "tile", json_integer(node->tile))) &&
           (!node->tile_flags || put(object, "tile_flags", tile_flag_words(node->tile_flags))) &&
           put_any_text(object, "text", node->text) &&
           (!node->hidden || put(object, "hidden", json_true()));
}

static json_t *children(assetd_client *client, assetd_asset cell, uint32_t first, uint32_t end) {
    json_t *array = json_array();
    assetd_node node = {0};
    for (uint32_t index = first; index < end; index += 1 + node.descendant_count) {
        json_t *child = json_object();
        if (assetd_blueprint_node(client, cell, index, &node) != ASSETD_OK ||
            !walk_node_describe(child, client, cell, index)) {
            json_decref(child);
            child = NULL;
        }
        append_item(&array, child);
    }
    return array;
}

bool walk_node_describe(json_t *object, assetd_client *client, assetd_asset cell, uint32_t index) {
    assetd_node node = {0};
    if (assetd_blueprint_node(client, cell, index, &node) != ASSETD_OK ||
        !put(object, "id", show_string(node.id)) ||
        !put(object, "prefab", show_string(node.prefab)) ||
        !put(object, "at", walk_numbers(node.at, node.dimensions ? MIN(node.dimensions, 3) : 2)) ||
        !object_under(object, "components"))
        return false;
    for (uint32_t i = 0; i < node.value_count; i++) {
        assetd_value value = {0};
        if (assetd_blueprint_value(client, cell, index, i, &value) != ASSETD_OK ||
            !walk_put_value(object, &value))
            return false;
    }
    return put_editor_data(object, &node) &&
           (!node.descendant_count ||
            put(object, "children",
                children(client, cell, index + 1, index + 1 + node.descendant_count)));
}
