#include "world/tiled/tilemap.h"

#include "base/array.h"
#include "world/manifest/limits.h"

#include <stdlib.h>

static void add_frames(tilemap_writer *writer, tilemap_tile *tile, const json_t *json,
                       const place *place) {
    problems *problems = writer->map->problems;
    const json_t *list = member_list(problems, json, "animation", place);
    buffer frames = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        uint32_t frame[2];
        frame[0] = member_whole(problems, json_array_get(list, i), "tileid", place);
        frame[1] = member_whole(problems, json_array_get(list, i), "duration", place);
        buffer_add(&frames, frame, sizeof frame);
    }
    tilemap_array array = writer_add_array(writer, &frames, 2 * sizeof(uint32_t));
    tile->frames_at = array.at;
    tile->frame_count = array.count;
}

static tilemap_tile compile_tile(tilemap_writer *writer, const tileset *set, const json_t *json,
                                 const place *place) {
    static const char *const source_keys[] = {"x", "y", "width", "height"};
    const tiled_map *map = writer->map;
    const char *class_name = member_class(map->problems, json, place);
    tilemap_tile tile = {.class_at = intern_text(&writer->data, class_name)};
    tile.image = writer_add_image(writer, json, set->file, place);
    for (size_t i = 0; i < COUNT_OF(source_keys); i++)
        tile.source[i] = member_whole(map->problems, json, source_keys[i], place);
    for (int axis = 0; axis < 2; axis++)
        if (tile.source[2 + axis] == 0)
            tile.source[2 + axis] = tile.image.size[axis];
    add_frames(writer, &tile, json, place);
    property_owner owner = {
        .place = place,
        .sources = {{json, set->file}, {json_object_get(json, "objectgroup"), set->file}},
        .class = classes_find(map->classes, class_name, "tile"),
        .is_shared = true};
    tile.values = writer_add_properties(writer, &owner);
    return tile;
}

typedef struct numbered_tile {
    uint32_t index;
    const char *key;
} numbered_tile;

static int compare_tiles(const void *a, const void *b) {
    uint32_t left = ((const numbered_tile *)a)->index, right = ((const numbered_tile *)b)->index;
    return (left > right) - (left < right);
}

/* They are compiled in order, so that the bytes do not depend on the file's. */
static void add_tiles(tilemap_writer *writer, const tileset *set, tilemap_tileset *out,
                      const place *place) {
    json_t *tiles = json_object_get(set->json, "tiles"), *json;
    numbered_tile *order =
        region_take(&writer->map->scratch, json_object_size(tiles) * sizeof *order);
    size_t count = 0;
    const char *key;
    json_object_foreach(order ? tiles : NULL, key, json) {
        order[count++] = (numbered_tile){(uint32_t)strtoull(key, NULL, 10) & TILE_ID_MASK, key};
    }
    if (count > 1)
        qsort(order, count, sizeof *order, compare_tiles);
    buffer items = {0};
    for (size_t i = 0; i < count; i++) {
        tilemap_tile tile = compile_tile(writer, set, json_object_get(tiles, order[i].key),
                                         PLACE_KEY(PLACE_KEY(place, "tiles"), order[i].key));
        tile.index = order[i].index;
        buffer_add(&items, &tile, sizeof tile);
    }
    out->tiles = writer_add_array(writer, &items, sizeof(tilemap_tile));
    if (out->image.path_at == 0)
        out->tile_count = count > 0 ? order[count - 1].index + 1 : 0;
}

static uint32_t tiles_along(const tilemap_tileset *out, int axis) {
    uint64_t room = (uint64_t)out->image.size[axis] + out->spacing;
    uint64_t step = (uint64_t)out->tile_size[axis] + out->spacing;
    return out->tile_size[axis] > 0 && room > out->margin ? (uint32_t)((room - out->margin) / step)
                                                          : 0;
}

/* As in Tiled, the image's size says how it is cut. */
static void read_geometry(problems *problems, const tileset *set, tilemap_tileset *out,
                          const place *place) {
    static const char *const render_sizes[] = {"tile", "grid", NULL};
    out->tile_size[0] = member_whole(problems, set->json, "tilewidth", place);
    out->tile_size[1] = member_whole(problems, set->json, "tileheight", place);
    out->margin = member_whole(problems, set->json, "margin", place);
    out->spacing = member_whole(problems, set->json, "spacing", place);
    out->columns = member_whole(problems, set->json, "columns", place);
    out->tile_count = member_whole(problems, set->json, "tilecount", place);
    if (out->image.size[0] > 0) {
        out->columns = tiles_along(out, 0);
        out->tile_count = (uint32_t)MIN((uint64_t)out->columns * tiles_along(out, 1), TILE_ID_MASK);
    }
    if (out->image.path_at != 0 && (out->columns == 0 || out->tile_count == 0))
        problems_warn(problems, place, "its image has no tile of its size, or cannot be measured");
    out->fits_grid =
        (uint8_t)member_word(problems, set->json, "tilerendersize", render_sizes, place);
    out->keeps_aspect = tileset_keeps_aspect(problems, set);
    tileset_offset(problems, set, out->offset);
}

static bool write_tileset(tilemap_writer *writer, const tileset *set) {
    const tiled_map *map = writer->map;
    const place *file = PLACE_FILE(set->file);
    const char *name = member_text(map->problems, set->json, "name", file);
    const place *embedded = PLACE_KEY(PLACE_KEY(file, "tilesets"), name);
    const place *place = set->is_embedded ? embedded : file;
    const char *class_name = member_text(map->problems, set->json, "class", place);
    tilemap_tileset out = {.name_at = intern_text(&writer->data, name)};
    out.class_at = intern_text(&writer->data, class_name);
    out.image = writer_add_image(writer, set->json, set->file, place);
    read_geometry(map->problems, set, &out, place);
    add_tiles(writer, set, &out, place);
    property_owner owner = {.place = place,
                            .sources = {{set->json, set->file}},
                            .class = classes_find(map->classes, class_name, "tileset"),
                            .is_shared = true};
    out.values = writer_add_properties(writer, &owner);
    return writer_finish(writer, &out, sizeof out);
}

const compiled_tileset *tileset_compile(tiled_map *map, const tileset *set) {
    tiled_file *file = set->is_embedded ? NULL : importer_file(map->importer, set->file);
    if (file && file->compiled && file->compiled->classes == map->classes)
        return file->compiled;
    region *memory = file ? &map->importer->memory : &map->scratch;
    tilemap_writer writer = writer_open(map, sizeof(tilemap_tileset));
    compiled_tileset made = {.classes = map->classes};
    if (write_tileset(&writer, set)) {
        made.size_bytes = writer.data.bytes.size_bytes;
        made.bytes = region_copy(memory, writer.data.bytes.data, made.size_bytes);
    }
    region *before = source_use_region(memory);
    made.needs = json_deep_copy(writer.needs);
    source_use_region(before);
    writer_close(&writer);
    const compiled_tileset *kept = made.bytes ? region_copy(memory, &made, sizeof made) : NULL;
    /* Past the limit it lacks properties, which the next map must get. */
    if (file && map->value_count <= TILED_MAX_VALUES)
        file->compiled = kept;
    return kept;
}
