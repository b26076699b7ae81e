/* A map's tilesets, and the tile that an object shows. */
#include "world/tiled/map.h"

#include "base/array.h"
#include "system/json.h"
#include "world/manifest/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ID_BYTES = 16 };

/* The ids to set aside for an image whose tileset does not say how many tiles it has. */
enum { UNCOUNTED_TILES = 1 << 20 };

/* Makes "tiles" an object keyed by id, as it was before Tiled 1.2, when the properties were kept
 * apart. `memory` is the region that the tileset is in. */
static void index_tiles(problems *problems, region *memory, json_t *set, const place *place) {
    region *before = source_use_region(memory);
    if (!json_is_object(json_object_get(set, "tiles"))) {
        json_t *list = member_list(problems, set, "tiles", place), *index = json_object();
        for (size_t i = 0; i < json_array_size(list); i++) {
            json_t *tile = json_array_get(list, i);
            char id[ID_BYTES];
            snprintf(id, sizeof id, "%u", member_whole(problems, tile, "id", place));
            json_object_set(index, id, tile);
        }
        json_object_set_new(set, "tiles", index);
    }
    json_t *tiles = json_object_get(set, "tiles"), *properties;
    const char *id;
    json_object_foreach(json_object_get(set, "tileproperties"), id, properties) {
        json_t *tile = object_under(tiles, id);
        json_object_set(tile, "properties", properties);
        json_object_set(tile, "propertytypes",
                        json_object_get(json_object_get(set, "tilepropertytypes"), id));
    }
    json_object_del(set, "tileproperties");
    source_use_region(before);
}

static void read_tiles(tiled_map *map, tileset *set) {
    problems *problems = map->problems;
    const place *file = PLACE_FILE(set->file);
    const place *place =
        PLACE_KEY(PLACE_KEY(file, "tilesets"), member_text(problems, set->json, "name", file));
    if (!set->is_embedded)
        place = file;
    index_tiles(problems, set->is_embedded ? &map->scratch : &map->importer->memory, set->json,
                place);
    map_need(map, set->file, member_text(problems, set->json, "image", place), place);
    uint64_t count = member_whole(problems, set->json, "tilecount", place);
    if (count == 0 && json_object_get(set->json, "image"))
        count = UNCOUNTED_TILES;
    const char *id;
    json_t *tile;
    json_object_foreach(json_object_get(set->json, "tiles"), id, tile) {
        const struct place *at = PLACE_KEY(PLACE_KEY(place, "tiles"), id);
        map_need(map, set->file, member_text(problems, tile, "image", at), at);
        uint64_t after = (strtoull(id, NULL, 10) & TILE_ID_MASK) + 1;
        count = MAX(count, after);
    }
    set->end_gid = set->first_gid + MAX(count, 1);
}

/* `entry` is written in `file`, and is the tileset or names it. */
static bool add_tileset(tiled_map *map, const char *file, json_t *entry, uint32_t first_gid,
                        const place *place) {
    if (map->tileset_count == TILED_MAX_TILESETS)
        return PROBLEM(map->problems, &map->place, "it has more than the limit of %d tilesets",
                       TILED_MAX_TILESETS);
    if (!array_reserve(&map->tilesets, &map->tileset_capacity, map->tileset_count + 1,
                       sizeof(tileset)))
        return problems_no_memory(map->problems);
    const char *source = member_text(map->problems, entry, "source", place);
    tileset set = {file, entry, !*source, first_gid, (uint64_t)first_gid + 1};
    if (*source) {
        set.file = path_beside(&map->scratch, file, source);
        if (!set.file)
            return false;
        /* ":/automap-tiles.tsx" and its like are inside the editor. */
        bool is_built_in = strncmp(source, ":/", 2) == 0 || strncmp(source, "qrc:", 4) == 0;
        const tiled_file *external =
            is_built_in ? NULL : importer_read(map->importer, set.file, "tileset", place);
        set.json = external ? external->root : NULL;
        if (external)
            map_need(map, file, source, place);
    }
    if (set.json)
        read_tiles(map, &set);
    map->tilesets[map->tileset_count++] = set;
    return true;
}

static int compare_tilesets(const void *a, const void *b) {
    uint32_t left = ((const tileset *)a)->first_gid, right = ((const tileset *)b)->first_gid;
    return (left > right) - (left < right);
}

void map_read_tilesets(tiled_map *map) {
    const json_t *list = member_list(map->problems, map->root, "tilesets", &map->place);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i);
        const place *place = PLACE_ITEM(PLACE_KEY(&map->place, "tilesets"), i);
        uint32_t first_gid = member_whole(map->problems, entry, "firstgid", place);
        if (!add_tileset(map, map->place.key, entry, first_gid, place))
            break;
    }
    if (map->tileset_count > 1)
        qsort(map->tilesets, map->tileset_count, sizeof(tileset), compare_tilesets);
}

/* A template numbers its tile in a tileset of its own, which the map may not even list. */
static uint32_t gid_from_template(tiled_map *map, const map_object *object, const json_t *root) {
    const place *place = PLACE_FILE(object->template_file);
    json_t *entry = json_object_get(root, "tileset");
    uint32_t gid = member_whole(map->problems, object->template, "gid", place);
    uint32_t first_gid = member_whole(map->problems, entry, "firstgid", place);
    const char *source = member_text(map->problems, entry, "source", place);
    const char *file = gid ? path_beside(&map->scratch, object->template_file, source) : NULL;
    if (!file)
        return 0;
    if (!*source || (gid & TILE_ID_MASK) < first_gid) {
        problems_add(map->problems, place, "its tile is in no tileset file");
        return 0;
    }
    size_t i = 0;
    while (i < map->tileset_count && strcmp(map->tilesets[i].file, file) != 0)
        i++;
    uint32_t next_gid = i ? (uint32_t)MIN(map->tilesets[i - 1].end_gid, TILE_ID_MASK) : 1;
    if (i == map->tileset_count && !add_tileset(map, object->template_file, entry, next_gid, place))
        return 0;
    return gid - first_gid + map->tilesets[i].first_gid;
}

void map_find_tile(tiled_map *map, map_object *object, const json_t *template_root) {
    const place *place = PLACE_OBJECT(map, object);
    object->gid = member_whole(map->problems, object->json, "gid", place);
    if (!object->gid && object->template)
        object->gid = gid_from_template(map, object, template_root);
    uint32_t tile = object->gid & TILE_ID_MASK;
    if (!tile)
        return;
    size_t i = map->tileset_count;
    while (i > 0 && map->tilesets[i - 1].first_gid > tile)
        i--;
    if (i == 0) {
        problems_add(map->problems, place, "its tile, %u, is in none of the map's tilesets", tile);
        return;
    }
    object->tileset = map->tilesets[i - 1];
    char id[ID_BYTES];
    snprintf(id, sizeof id, "%u", tile - object->tileset.first_gid);
    object->tile = json_object_get(json_object_get(object->tileset.json, "tiles"), id);
}

/* A tile of a collection may be a part of its image. A part with no size is the whole image. */
static double tile_side(problems *problems, const map_object *object, int axis) {
    static const char *const keys[2][3] = {{"tilewidth", "imagewidth", "width"},
                                           {"tileheight", "imageheight", "height"}};
    double side = 0;
    for (int i = 2; i >= 0 && side == 0; i--)
        side = member_number(problems, i ? object->tile : object->tileset.json, keys[axis][i], 0,
                             PLACE_FILE(object->tileset.file));
    return side;
}

/* Returns a place in a grid of three by three, row by row. */
static int read_anchor(const tiled_map *map, const tileset *set) {
    enum { BOTTOM_LEFT = 6, BOTTOM = 7 };
    static const char *const anchors[] = {"unspecified", "topleft",     "top",   "topright",
                                          "left",        "center",      "right", "bottomleft",
                                          "bottom",      "bottomright", NULL};
    int word =
        member_word(map->problems, set->json, "objectalignment", anchors, PLACE_FILE(set->file));
    return word > 0 ? word - 1 : map->grid.orientation == ISOMETRIC ? BOTTOM : BOTTOM_LEFT;
}

bool tileset_keeps_aspect(problems *problems, const tileset *set) {
    static const char *const modes[] = {"stretch", "preserve-aspect-fit", NULL};
    return member_word(problems, set->json, "fillmode", modes, PLACE_FILE(set->file));
}

void tileset_offset(problems *problems, const tileset *set, double offset[2]) {
    const json_t *json = json_object_get(set->json, "tileoffset");
    const place *place = PLACE_KEY(PLACE_FILE(set->file), "tileoffset");
    offset[0] = member_number(problems, json, "x", 0, place);
    offset[1] = member_number(problems, json, "y", 0, place);
}

/* The tileset's offset is scaled with the tile. */
json_t *map_place_tile(const tiled_map *map, const map_object *object, double size[2]) {
    double scale[2], offset[2];
    for (int axis = 0; axis < 2; axis++) {
        double side = tile_side(map->problems, object, axis);
        size[axis] = size[axis] != 0 ? size[axis] : side;
        scale[axis] = side >= 1 ? size[axis] / side : 1;
    }
    if (tileset_keeps_aspect(map->problems, &object->tileset))
        scale[0] = scale[1] = MIN(scale[0], scale[1]);
    tileset_offset(map->problems, &object->tileset, offset);
    int anchor = read_anchor(map, &object->tileset), column = anchor % 3, row = anchor / 3;
    return tiled_pair(offset[0] * scale[0] - size[0] * column / 2,
                      offset[1] * scale[1] - size[1] * row / 2);
}
