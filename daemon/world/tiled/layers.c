/* Flattens a map's tree of layers, and finds the rectangle that they cover. */
#include "world/tiled/map.h"

#include "base/array.h"
#include "world/manifest/expect.h"

/* Some other tools leave the type out. */
static layer_kind read_kind(tiled_map *map, const map_layer *layer) {
    static const char *const types[] = {"tilelayer", "objectgroup", "imagelayer", "group", NULL};
    const place *place = PLACE_LAYER(map, layer);
    const char *type = json_string_value(json_object_get(layer->json, "type"));
    int index = type ? word_index(type, types) : -1;
    if (index >= 0)
        return (layer_kind)index;
    if (type) {
        problems_warn(map->problems, place,
                      "the type \"%.40s\" is not known in " TILED_VERSION
                      ", so the layer is read as a group",
                      type);
        return LAYER_GROUP;
    }
    return json_object_get(layer->json, "objects")  ? LAYER_OBJECTS
           : json_object_get(layer->json, "image")  ? LAYER_IMAGE
           : json_object_get(layer->json, "layers") ? LAYER_GROUP
                                                    : LAYER_TILES;
}

static double number_of(const json_t *json, const char *key) {
    return json_number_value(json_object_get(json, key));
}

/* Before Tiled 0.15, an image layer's offset was its x and y. */
static void add_offset(tiled_map *map, map_layer *layer) {
    static const char *const keys[2][2] = {{"offsetx", "offsety"}, {"x", "y"}};
    bool is_old = layer->kind == LAYER_IMAGE && !json_object_get(layer->json, "offsetx") &&
                  !json_object_get(layer->json, "offsety");
    for (int axis = 0; axis < 2; axis++) {
        double offset = member_number(map->problems, layer->json, keys[is_old][axis], 0,
                                      PLACE_LAYER(map, layer));
        layer->at[axis] += offset;
        layer->is_offset |= offset != 0;
    }
}

static box read_chunks(problems *problems, const json_t *layer, const place *place) {
    static const char *const starts[] = {"x", "y"}, *const sizes[] = {"width", "height"};
    const json_t *chunks = member_list(problems, layer, "chunks", place);
    box all = {0};
    for (size_t i = 0; i < json_array_size(chunks); i++) {
        const json_t *chunk = json_array_get(chunks, i);
        const struct place *at = PLACE_ITEM(PLACE_KEY(place, "chunks"), i);
        double start[2];
        box size = {.is_set = true};
        for (int axis = 0; axis < 2; axis++) {
            start[axis] = member_number(problems, chunk, starts[axis], 0, at);
            size.max[axis] = member_whole(problems, chunk, sizes[axis], at);
        }
        box_add(&all, size, start);
    }
    return all;
}

static void read_layer(tiled_map *map, map_layer *layer) {
    problems *problems = map->problems;
    const place *place = PLACE_LAYER(map, layer);
    layer->kind = read_kind(map, layer);
    add_offset(map, layer);
    layer->hidden |= !member_flag(problems, layer->json, "visible", true, place);
    map_need(map, map->place.key, member_text(problems, layer->json, "image", place), place);
    layer->chunks = read_chunks(problems, layer->json, place);
    layer->first_object = map->object_count;
    layer->object_count = json_array_size(member_list(problems, layer->json, "objects", place));
    map->object_count += layer->object_count;
}

static bool read_group(tiled_map *map, const map_layer *group, int32_t group_index) {
    const json_t *layers = member_list(map->problems, group->json, "layers", &map->place);
    for (size_t i = 0; i < json_array_size(layers); i++) {
        map_layer layer = *group;
        layer.json = json_array_get(layers, i);
        layer.parent = group_index;
        layer.name = member_text(map->problems, layer.json, "name",
                                 PLACE_ITEM(PLACE_KEY(&map->place, "layers"), i));
        read_layer(map, &layer);
        if (!array_reserve(&map->layers, &map->layer_capacity, map->layer_count + 1, sizeof layer))
            return problems_no_memory(map->problems);
        map->layers[map->layer_count++] = layer;
        if (!read_group(map, &layer, (int32_t)map->layer_count - 1))
            return false;
    }
    return true;
}

void map_read_layers(tiled_map *map) {
    read_group(map, &(map_layer){.json = map->root, .at = {map->origin[0], map->origin[1]}}, -1);
}

/* Returns where a layer is drawn, before its offset. An image that repeats has no edge. */
static box drawn_layer(const tiled_map *map, const map_layer *layer, box all_chunks) {
    const json_t *json = layer->json;
    if (layer->kind == LAYER_TILES && layer->chunks.is_set)
        return grid_drawn(&map->grid, layer->chunks);
    if (layer->kind == LAYER_TILES && json_object_get(json, "data") && !all_chunks.is_set)
        return grid_drawn(&map->grid, (box){.max = {map->grid.count[0], map->grid.count[1]}});
    const json_t *repeat[2] = {json_object_get(json, "repeatx"), json_object_get(json, "repeaty")};
    bool repeats = json_is_true(repeat[0]) || json_integer_value(repeat[0]) ||
                   json_is_true(repeat[1]) || json_integer_value(repeat[1]);
    box image = {.max = {number_of(json, "imagewidth"), number_of(json, "imageheight")}};
    image.is_set = layer->kind == LAYER_IMAGE && !repeats && image.max[0] > 0 && image.max[1] > 0;
    return image;
}

/* A world places the drawn map, and objects are placed along its axes. The bounds hold both. */
box map_bounds(const tiled_map *map) {
    box chunks = {0}, bounds = {0};
    for (size_t i = 0; i < map->layer_count; i++)
        box_add(&chunks, map->layers[i].chunks, (double[2]){0});
    box tiles = chunks.is_set ? chunks : (box){.max = {map->grid.count[0], map->grid.count[1]}};
    double along_axes[2];
    grid_unproject(&map->grid, map->origin, along_axes);
    box_add(&bounds, grid_drawn(&map->grid, tiles), map->origin);
    box_add(&bounds, grid_placed(&map->grid, tiles), along_axes);
    for (const map_layer *at = map->layers; at && at < map->layers + map->layer_count; at++)
        if (at->is_offset)
            box_add(&bounds, drawn_layer(map, at, chunks), at->at);
    return bounds;
}
