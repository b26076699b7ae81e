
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

static json_t *number_list(const double *values, size_t count) {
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
        return number_list(value->numbers, MIN(value->count, COUNT_OF(value->numbers)));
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

/* Adds a value to the "components" or the "properties" of `object`. */
static bool put_value(json_t *object, const assetd_value *value) {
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
        append_item(&array, number_list(node->points + 2 * i, 2));
    return array;
}

static const char *shape_word(assetd_shape shape) {
    for (unsigned i = 0; SHAPE_WORDS[i]; i++)
        if (shape == ASSETD_SHAPE_RECTANGLE + i)
            return SHAPE_WORDS[i];
    return "";
}

/* Rounded to what a float can tell, so that 0.1 stays 0.1. */
static json_t *float_list(const float *floats, size_t count) {
    double numbers[4];
    for (size_t i = 0; i < count; i++) {
        char text[32];
        snprintf(text, sizeof text, "%.7g", floats[i]);
        numbers[i] = strtod(text, NULL);
    }
    return number_list(numbers, count);
}

static bool put_placement(json_t *object, const assetd_node *node) {
    bool is_turned = node->rotation[0] != 0 || node->rotation[1] != 0 || node->rotation[2] != 0;
    bool is_scaled = node->scale[0] != 1 || node->scale[1] != 1 || node->scale[2] != 1;
    return (node->rotation_degrees != 0
                ? put(object, "rotation", number(node->rotation_degrees))
                : !is_turned || put(object, "rotation", float_list(node->rotation, 4))) &&
           (!is_scaled || put(object, "scale", float_list(node->scale, 3)));
}

static bool put_editor_data(json_t *object, const assetd_node *node) {
    bool has_size = node->size[0] != 0 || node->size[1] != 0;
    return put_any_text(object, "name", node->name) &&
           put_any_text(object, "class", node->class_name) &&
           put_any_text(object, "layer", node->layer) &&
           put_any_text(object, "shape", shape_word(node->shape)) &&
           (!has_size || put(object, "size", number_list(node->size, 2))) &&
           put_placement(object, node) &&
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
        !put(object, "at", number_list(node.at, node.dimensions ? MIN(node.dimensions, 3) : 2)) ||
        !object_under(object, "components"))
        return false;
    for (uint32_t i = 0; i < node.value_count; i++) {
        assetd_value value = {0};
        if (assetd_blueprint_value(client, cell, index, i, &value) != ASSETD_OK ||
            !put_value(object, &value))
            return false;
    }
    return put_editor_data(object, &node) &&
           (!node.descendant_count ||
            put(object, "children",
                children(client, cell, index + 1, index + 1 + node.descendant_count)));
}

typedef struct map_source {
    assetd_client *client;
    assetd_asset cell;
    json_t *tiles; /* each that a layer uses, by id */
} map_source;

#define PAIR(numbers) number_list((double[]){(numbers)[0], (numbers)[1]}, 2)

static json_t *color(uint32_t argb) {
    return json_sprintf("#%08x", argb);
}

static json_t *image(const assetd_tile_image *image) {
    if (!*image->path)
        return json_null();
    return json_pack("{so so so}", "path", show_string(image->path), "size", PAIR(image->size),
                     "transparent_color", color(image->transparent_color));
}

/* Takes `object`, and returns it with its class and properties, or NULL. */
static json_t *with_properties(const map_source *source, json_t *object, const char *class_name,
                               const assetd_properties *properties) {
    bool ok = json_object_set_new(object, "class", show_string(class_name)) == 0;
    for (uint32_t i = 0; ok && i < properties->count; i++) {
        assetd_value value = {0};
        ok = assetd_tilemap_value(source->client, source->cell, properties, i, &value) ==
                 ASSETD_OK &&
             put_value(object, &value);
    }
    if (!ok)
        json_decref(object);
    return ok ? object : NULL;
}

static json_t *describe_tile(const map_source *source, uint32_t id) {
    assetd_tile tile = {0};
    assetd_status status = assetd_tilemap_tile(source->client, source->cell, id, &tile);
    if (status != ASSETD_OK)
        return status == ASSETD_NOT_FOUND ? json_null() : NULL;
    json_t *frames = json_array();
    for (uint32_t i = 0; i < tile.frame_count; i++)
        append_item(&frames, json_pack("[II]", whole(tile.frames[i].index),
                                       whole(tile.frames[i].duration_ms)));
    json_t *out = json_pack("{sI sI so so so so}", "tileset", whole(tile.tileset), "index",
                            whole(tile.index), "image", image(&tile.image), "at", PAIR(tile.at),
                            "size", PAIR(tile.size), "frames", frames);
    return with_properties(source, out, tile.class_name, &tile.properties);
}

static bool note_tile(const map_source *source, uint32_t id) {
    char key[16];
    snprintf(key, sizeof key, "%u", id);
    return id == 0 || json_object_get(source->tiles, key) ||
           json_object_set_new(source->tiles, key, describe_tile(source, id)) == 0;
}

static json_t *describe_chunk(const map_source *source, uint32_t layer, uint32_t index) {
    assetd_chunk chunk = {0};
    if (assetd_tilemap_chunk(source->client, source->cell, layer, index, &chunk) != ASSETD_OK)
        return NULL;
    json_t *tiles = json_array();
    for (size_t i = 0; tiles && i < (size_t)chunk.size[0] * chunk.size[1]; i++)
        append_item(&tiles, note_tile(source, chunk.tiles[i] & ASSETD_TILE_ID_MASK)
                                ? json_integer(chunk.tiles[i])
                                : NULL);
    return json_pack("{so so so}", "at", PAIR(chunk.at), "size", PAIR(chunk.size), "tiles", tiles);
}

static json_t *describe_layer(const map_source *source, uint32_t index) {
    static const char *const kinds[] = {"tiles", "objects", "image", "group"};
    assetd_layer layer = {0};
    if (assetd_tilemap_layer(source->client, source->cell, index, &layer) != ASSETD_OK)
        return NULL;
    json_t *chunks = json_array();
    for (uint32_t i = 0; chunks && i < layer.chunk_count; i++)
        append_item(&chunks, describe_chunk(source, index, i));
    json_t *out = json_pack(
        "{so ss si so so sf so so sb so sI sI so s[bb]}", "name", show_string(layer.name), "kind",
        layer.kind < COUNT_OF(kinds) ? kinds[layer.kind] : "", "parent", layer.parent, "at",
        PAIR(layer.at), "parallax", PAIR(layer.parallax), "opacity", layer.opacity, "tint_color",
        color(layer.tint_color), "blend_mode", show_string(layer.blend_mode), "hidden",
        layer.hidden, "chunks", chunks, "first_object", whole(layer.first_object), "object_count",
        whole(layer.object_count), "image", image(&layer.image), "repeat", layer.repeat[0],
        layer.repeat[1]);
    return with_properties(source, out, layer.class_name, &layer.properties);
}

static json_t *describe_tileset(const map_source *source, uint32_t index) {
    assetd_tileset set = {0};
    if (assetd_tilemap_tileset(source->client, source->cell, index, &set) != ASSETD_OK)
        return NULL;
    json_t *out = json_pack("{so sI sI so so sI sI sI so}", "name", show_string(set.name),
                            "first_id", whole(set.first_id), "tile_count", whole(set.tile_count),
                            "image", image(&set.image), "tile_size", PAIR(set.tile_size), "columns",
                            whole(set.columns), "margin", whole(set.margin), "spacing",
                            whole(set.spacing), "offset", PAIR(set.offset));
    return with_properties(source, out, set.class_name, &set.properties);
}

json_t *walk_tilemap_describe(assetd_client *client, assetd_asset cell) {
    static const char *const orientations[] = {"orthogonal", "isometric", "staggered", "hexagonal",
                                               "oblique"};
    assetd_tilemap map = {0};
    assetd_status status = assetd_tilemap_read(client, cell, &map);
    if (status != ASSETD_OK)
        return status == ASSETD_NOT_FOUND ? json_null() : NULL;
    map_source source = {client, cell, json_object()};
    json_t *layers = json_array(), *tilesets = json_array();
    for (uint32_t i = 0; layers && i < map.layer_count; i++)
        append_item(&layers, describe_layer(&source, i));
    for (uint32_t i = 0; tilesets && i < map.tileset_count; i++)
        append_item(&tilesets, describe_tileset(&source, i));
    json_t *out = json_pack(
        "{ss so so so sb so so so}", "orientation",
        map.orientation < COUNT_OF(orientations) ? orientations[map.orientation] : "", "at",
        PAIR(map.at), "size", PAIR(map.size), "tile_size", PAIR(map.tile_size), "infinite",
        map.infinite, "tilesets", tilesets, "layers", layers, "tiles", source.tiles);
    return with_properties(&source, out, map.class_name, &map.properties);
}
