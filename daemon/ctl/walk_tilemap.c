#include "ctl/walk.h"

#include "base/array.h"
#include "ctl/show.h"
#include "system/json.h"

typedef struct source {
    assetd_client *client;
    assetd_asset cell;
    json_t *tiles; /* each that a layer uses, by id */
} source;

#define PAIR(numbers) walk_numbers((double[]){(numbers)[0], (numbers)[1]}, 2)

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
static json_t *with_properties(const source *source, json_t *object, const char *class_name,
                               const assetd_properties *properties) {
    bool ok = json_object_set_new(object, "class", show_string(class_name)) == 0;
    for (uint32_t i = 0; ok && i < properties->count; i++) {
        assetd_value value = {0};
        ok = assetd_tilemap_value(source->client, source->cell, properties, i, &value) ==
                 ASSETD_OK &&
             walk_put_value(object, &value);
    }
    if (!ok)
        json_decref(object);
    return ok ? object : NULL;
}

static json_t *describe_tile(const source *source, uint32_t id) {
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

static bool note_tile(const source *source, uint32_t id) {
    char key[16];
    snprintf(key, sizeof key, "%u", id);
    return id == 0 || json_object_get(source->tiles, key) ||
           json_object_set_new(source->tiles, key, describe_tile(source, id)) == 0;
}

static json_t *describe_chunk(const source *source, uint32_t layer, uint32_t index) {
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

static json_t *describe_layer(const source *source, uint32_t index) {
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

static json_t *describe_tileset(const source *source, uint32_t index) {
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
    source source = {client, cell, json_object()};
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
