#include "world/tiled/map.h"

#include "world/tiled/tilemap.h"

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

static json_t *convert(tiled_map *map) {
    region *before = source_use_region(&map->scratch);
    map->needed = json_object();
    source_use_region(before);
    map->needs = json_array();
    map->classes = classes_for_map(map->importer, map->place.key);
    need_file(map, map->place.key, &map->place);
    map_read_tilesets(map);
    map->grid = grid_read(map->problems, map->root, &map->place);
    map_read_layers(map);
    box bounds = map_bounds(map);
    return json_pack("{so so so so}", "min", tiled_pair(bounds.min[0], bounds.min[1]), "max",
                     tiled_pair(bounds.max[0], bounds.max[1]), "needs", map->needs, "objects",
                     map_convert_objects(map));
}

/* A map with a problem gets no layers, which would only repeat the problem as a warning. */
static bool add_document(tiled_map *map, const char *cell_name) {
    importer *importer = map->importer;
    size_t earlier_problems = map->problems->count;
    json_t *cells = json_object();
    json_object_set_new_nocheck(cells, cell_name, convert(map));
    json_t *root = json_pack("{si so}", "version", 1, "cells", cells);
    if (map->scratch.failed || importer->memory.failed || map->problems->out_of_memory)
        return problems_no_memory(map->problems);
    document *document = documents_add(importer->documents, map->place.key, root, true);
    return document && (!importer->tree->catalog || map->problems->count > earlier_problems ||
                        tilemap_compile(map, document));
}

bool map_convert(importer *importer, const char *file, const char *cell_name,
                 const double origin[2], const place *from) {
    tiled_map map = {.importer = importer,
                     .problems = importer->problems,
                     .place = {.key = file},
                     .origin = {origin[0], origin[1]}};
    map.root = importer_parse(importer, &map.scratch, file, "map", from);
    bool ok = map.root && add_document(&map, cell_name);
    region_free(&map.scratch);
    free(map.tilesets);
    free(map.layers);
    table_free(&map.object_ids);
    return ok;
}
