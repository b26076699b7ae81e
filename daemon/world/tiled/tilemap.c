#include "world/tiled/tilemap.h"

#include "base/array.h"
#include "world/manifest/limits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

static bool has_tiles(const json_t *data) {
    const char *text = json_string_value(data);
    return text ? text[strspn(text, " \t\r\n")] != '\0' : data && !json_is_null(data);
}

static void fail_tilemap(tilemap_writer *writer, const place *place, error *error) {
    tiled_map *map = writer->map;
    problems_warn(map->problems, place, "%s, so the cell fails for a game that wants tiles",
                  error->text);
    if (writer->failure)
        return;
    place_error(place, error);
    writer->failure = region_copy(&map->importer->documents->memory, error, sizeof *error);
    if (!writer->failure)
        problems_no_memory(map->problems);
}

/* `json` is a chunk, or a finite layer. */
static void add_chunk(tilemap_writer *writer, buffer *chunks, const map_layer *layer,
                      const json_t *json, const place *place) {
    static const char *const keys[2][3] = {{"x", "startx", "width"}, {"y", "starty", "height"}};
    problems *problems = writer->map->problems;
    tilemap_chunk chunk = {0};
    for (int axis = 0; axis < 2; axis++) {
        double at = member_number(problems, layer->json, keys[axis][0], 0, place) +
                    member_number(problems, json, keys[axis][json == layer->json], 0, place);
        chunk.at[axis] = (int32_t)fmax(-1e9, fmin(at, 1e9));
        chunk.size[axis] = json_object_get(json, keys[axis][2])
                               ? member_whole(problems, json, keys[axis][2], place)
                               : (uint32_t)writer->map->grid.count[axis];
    }
    uint64_t count = (uint64_t)chunk.size[0] * chunk.size[1];
    error error;
    if (count > TILED_MAX_TILES - writer->tile_count) {
        error_set(&error, ASSETD_LIMIT, "the map passes the limit of %d tiles", TILED_MAX_TILES);
        fail_tilemap(writer, place, &error);
        return;
    }
    writer->tile_count += count;
    const char *encoding = member_text(problems, layer->json, "encoding", place);
    const char *compression = member_text(problems, layer->json, "compression", place);
    uint32_t *ids = tile_data_decode(json_object_get(json, "data"), encoding, compression,
                                     (size_t)count, &error);
    if (ids) {
        chunk.tiles_at = append_aligned(&writer->data.bytes, ids, (size_t)count * 4, 8);
        buffer_add(chunks, &chunk, sizeof chunk);
    } else if (error.status == ASSETD_NO_MEMORY) {
        problems_no_memory(problems);
    } else {
        fail_tilemap(writer, place, &error);
    }
    free(ids);
}

static tilemap_array add_chunks(tilemap_writer *writer, const map_layer *layer,
                                const place *place) {
    buffer chunks = {0};
    if (layer->kind == LAYER_TILES && has_tiles(json_object_get(layer->json, "data")))
        add_chunk(writer, &chunks, layer, layer->json, place);
    const json_t *list = json_object_get(layer->json, "chunks");
    for (size_t i = 0; layer->kind == LAYER_TILES && i < json_array_size(list); i++)
        if (has_tiles(json_object_get(json_array_get(list, i), "data")))
            add_chunk(writer, &chunks, layer, json_array_get(list, i),
                      PLACE_ITEM(PLACE_KEY(place, "chunks"), i));
    return writer_add_array(writer, &chunks, sizeof(tilemap_chunk));
}

static uint32_t multiply_colors(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (int shift = 0; shift < 32; shift += 8)
        product |= ((a >> shift & 255) * (b >> shift & 255) + 127) / 255 << shift;
    return product;
}

/* A group's opacity, tint and parallax multiply those of its layers. */
static void read_look(problems *problems, const json_t *json, const tilemap_layer *group,
                      tilemap_layer *out, const place *place) {
    static const char *const orders[] = {"topdown", "index", NULL};
    out->opacity = group->opacity * member_number(problems, json, "opacity", 1, place);
    out->parallax[0] = group->parallax[0] * member_number(problems, json, "parallaxx", 1, place);
    out->parallax[1] = group->parallax[1] * member_number(problems, json, "parallaxy", 1, place);
    out->tint_color = multiply_colors(group->tint_color,
                                      member_color(problems, json, "tintcolor", UINT32_MAX, place));
    out->repeat[0] = member_flag(problems, json, "repeatx", false, place);
    out->repeat[1] = member_flag(problems, json, "repeaty", false, place);
    out->draw_in_order = (uint8_t)member_word(problems, json, "draworder", orders, place);
}

static tilemap_layer compile_layer(tilemap_writer *writer, const map_layer *layer,
                                   const tilemap_layer *group) {
    problems *problems = writer->map->problems;
    const tiled_map *map = writer->map;
    const place *place = PLACE_LAYER(map, layer);
    tilemap_layer out = {.at = {layer->at[0], layer->at[1]},
                         .id = member_whole(problems, layer->json, "id", place),
                         .kind = layer->kind,
                         .parent = layer->parent,
                         .first_object = (uint32_t)layer->first_object,
                         .object_count = (uint32_t)layer->object_count,
                         .hidden = layer->hidden};
    const char *class_name = member_text(problems, layer->json, "class", place);
    const char *mode = member_text(problems, layer->json, "mode", place);
    out.name_at = intern_text(&writer->data, layer->name);
    out.class_at = intern_text(&writer->data, class_name);
    out.blend_mode_at = intern_text(&writer->data, *mode ? mode : "normal");
    read_look(problems, layer->json, group, &out, place);
    out.image = writer_add_image(writer, layer->json, map->place.key, place);
    out.chunks = add_chunks(writer, layer, place);
    property_owner owner = {.place = place,
                            .sources = {{layer->json, map->place.key}},
                            .class = classes_find(map->classes, class_name, "layer")};
    out.values = writer_add_properties(writer, &owner);
    return out;
}

static tilemap_array add_layers(tilemap_writer *writer) {
    static const tilemap_layer top = {.parallax = {1, 1}, .opacity = 1, .tint_color = UINT32_MAX};
    const tiled_map *map = writer->map;
    buffer items = {0};
    for (size_t i = 0; i < map->layer_count && !items.failed; i++) {
        const map_layer *layer = &map->layers[i];
        const tilemap_layer *done = (const void *)items.data;
        tilemap_layer out =
            compile_layer(writer, layer, done && layer->parent >= 0 ? &done[layer->parent] : &top);
        buffer_add(&items, &out, sizeof out);
    }
    return writer_add_array(writer, &items, sizeof(tilemap_layer));
}

static tilemap_array add_tilesets(tilemap_writer *writer) {
    tiled_map *map = writer->map;
    buffer sections = {0};
    for (size_t i = 0; i < map->tileset_count && !sections.failed; i++) {
        const compiled_tileset *set = tileset_compile(map, &map->tilesets[i]);
        sections.failed |= !set;
        if (!set)
            break;
        tilemap_section section = {map->tilesets[i].first_gid,
                                   intern_bytes(&writer->data, set->bytes, set->size_bytes, 8)};
        buffer_add(&sections, &section, sizeof section);
        json_object_update(writer->needs, set->needs);
    }
    return writer_add_array(writer, &sections, sizeof(tilemap_section));
}

static bool write_map(tilemap_writer *writer) {
    static const char *const orders[] = {"right-down", "right-up", "left-down", "left-up", NULL};
    problems *problems = writer->map->problems;
    const tiled_map *map = writer->map;
    const grid *grid = &map->grid;
    const place *place = &map->place;
    tilemap_header header = {.at = {map->origin[0], map->origin[1]},
                             .skew = {grid->skew[0], grid->skew[1]},
                             .orientation = grid->orientation,
                             .size = {(uint32_t)grid->count[0], (uint32_t)grid->count[1]},
                             .tile_size = {(uint32_t)grid->tile[0], (uint32_t)grid->tile[1]},
                             .hex_side = (uint32_t)grid->hex_side,
                             .stagger_x = grid->stagger_x,
                             .stagger_even = grid->stagger_even};
    header.parallax_origin[0] = member_number(problems, map->root, "parallaxoriginx", 0, place);
    header.parallax_origin[1] = member_number(problems, map->root, "parallaxoriginy", 0, place);
    header.render_order = (uint32_t)member_word(problems, map->root, "renderorder", orders, place);
    header.background_color = member_color(problems, map->root, "backgroundcolor", 0, place);
    header.infinite = member_flag(problems, map->root, "infinite", false, place);
    const char *class_name = member_text(problems, map->root, "class", place);
    header.class_at = intern_text(&writer->data, class_name);
    property_owner owner = {.place = place,
                            .sources = {{map->root, place->key}},
                            .class = classes_find(map->classes, class_name, "map")};
    header.values = writer_add_properties(writer, &owner);
    header.tilesets = add_tilesets(writer);
    header.layers = add_layers(writer);
    if (map->value_count > TILED_MAX_VALUES) {
        error error;
        error_set(&error, ASSETD_LIMIT, "the map passes the limit of %d properties and points",
                  TILED_MAX_VALUES);
        fail_tilemap(writer, place, &error);
    }
    return writer_finish(writer, &header, sizeof header);
}

/* The daemon keeps the bytes for as long as it runs, and may never be asked for them, so it keeps
 * them compressed. The version is that of the plain bytes, which no release of zstd changes. */
static bool keep_bytes(const tiled_map *map, const buffer *plain, entry *entry) {
    size_t room_bytes = ZSTD_compressBound(plain->size_bytes);
    void *room = malloc(room_bytes);
    size_t stored_bytes =
        room ? ZSTD_compress(room, room_bytes, plain->data, plain->size_bytes, 1) : 0;
    void *stored = room && !ZSTD_isError(stored_bytes) ? malloc(stored_bytes) : NULL;
    if (stored)
        memcpy(stored, room, stored_bytes);
    free(room);
    error error;
    if (!stored || !entry_from_memory(entry, TILEMAP_PATH, stored, stored_bytes, &error))
        return problems_no_memory(map->problems);
    entry->codec = CODEC_ZSTD;
    entry->size_bytes = plain->size_bytes;
    entry->version = hash_bytes(plain->data, plain->size_bytes);
    return true;
}

bool tilemap_compile(tiled_map *map, document *document) {
    region *before = source_use_region(&map->scratch);
    tilemap_writer writer = writer_open(map, sizeof(tilemap_header));
    map->problems->only_warns = true;
    bool ok = write_map(&writer) && keep_bytes(map, &writer.data.bytes, &document->tilemap);
    map->problems->only_warns = false;
    source_use_region(before);
    document->tilemap_needs = json_deep_copy(writer.needs);
    document->tilemap_failure = writer.failure;
    writer_close(&writer);
    return ok;
}
