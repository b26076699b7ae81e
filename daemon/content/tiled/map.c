#include "content/tiled/map.h"

#include "base/array.h"
#include "content/tiled/paths.h"

#include <stdlib.h>
#include <string.h>

static void need_file(tiled_map *map, const char *path, const place *place) {
    const char *asset = importer_asset(map->importer, path, place);
    if (!asset || json_object_get(map->needed, asset))
        return;
    json_array_append_new(map->needs, json_string_nocheck(asset));
    region *before = source_use_region(&map->scratch);
    json_object_set_nocheck(map->needed, asset, json_true());
    source_use_region(before);
}

void map_need(tiled_map *map, const char *file, const char *reference, const place *place) {
    if (*reference)
        need_file(map, path_beside(&map->scratch, file, reference), place);
}

static void add_objects(tiled_map *map, const json_t *layer, map_object object,
                        const place *place) {
    const json_t *list = member_list(map->problems, layer, "objects", place);
    size_t count = json_array_size(list);
    if (!array_reserve(&map->objects, &map->object_capacity, map->object_count + count,
                       sizeof object)) {
        problems_no_memory(map->problems);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        object.json = json_array_get(list, i);
        map->objects[map->object_count++] = object;
    }
}

/* `outer` has what the enclosing groups pass on to an object. */
static void read_layers(tiled_map *map, const json_t *group, const map_object *outer) {
    problems *problems = map->problems;
    const json_t *layers = member_list(problems, group, "layers", &map->place);
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        map_object inner = *outer;
        inner.layer =
            member_text(problems, layer, "name", PLACE_ITEM(PLACE_KEY(&map->place, "layers"), i));
        const place *place = PLACE_KEY(PLACE_KEY(&map->place, "layers"), inner.layer);
        inner.offset[0] += member_number(problems, layer, "offsetx", 0, place);
        inner.offset[1] += member_number(problems, layer, "offsety", 0, place);
        inner.in_hidden_layer |= !member_flag(problems, layer, "visible", true, place);
        map_need(map, map->place.key, member_text(problems, layer, "image", place), place);
        map_add_chunks(map, layer, place);
        add_objects(map, layer, inner, place);
        read_layers(map, layer, &inner);
    }
}

static json_t *convert(tiled_map *map, const double origin[2]) {
    region *before = source_use_region(&map->scratch);
    map->needed = json_object();
    source_use_region(before);
    map->needs = json_array();
    map->classes = classes_for_map(map->importer, map->place.key);
    need_file(map, map->place.key, &map->place);
    map_read_tilesets(map);
    read_layers(map, map->root, &(map_object){.offset = {origin[0], origin[1]}});
    double min[2], max[2];
    map_bounds(map, min, max);
    json_t *cell = json_object();
    json_object_set_new(cell, "min", tiled_pair(origin[0] + min[0], origin[1] + min[1]));
    json_object_set_new(cell, "max", tiled_pair(origin[0] + max[0], origin[1] + max[1]));
    json_object_set_new(cell, "needs", map->needs);
    json_object_set_new(cell, "objects", map_convert_objects(map));
    return cell;
}

bool map_convert(importer *importer, const char *file, const char *cell_name,
                 const double origin[2], const place *from) {
    tiled_map map = {.importer = importer, .problems = importer->problems, .place = {.key = file}};
    map.root = importer_parse(importer, &map.scratch, file, "map", from);
    bool ok = map.root != NULL;
    if (ok) {
        json_t *root = json_object(), *cells = json_object();
        json_object_set_new_nocheck(cells, cell_name, convert(&map, origin));
        json_object_set_new(root, "version", json_integer(1));
        json_object_set_new(root, "cells", cells);
        if (map.scratch.failed || importer->memory.failed)
            problems_no_memory(map.problems);
        ok = !map.problems->out_of_memory && documents_add(importer->documents, file, root, true);
    }
    region_free(&map.scratch);
    free(map.tilesets);
    free(map.objects);
    return ok;
}
