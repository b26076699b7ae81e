/* One map while it is converted. Its own tree is in `scratch`, and goes when the map is done; the
 * cell is built in the documents' region, and shares nothing with it. */
#ifndef TILED_MAP_H
#define TILED_MAP_H

#include "content/tiled/classes.h"

typedef struct tileset {
    const char *file; /* its own, or the map's if it is embedded */
    json_t *json;     /* NULL if it could not be read */
    uint32_t first_gid;
    uint64_t end_gid;
} tileset;

/* An object, and all that it inherits from. */
typedef struct map_object {
    json_t *json;
    const char *id, *layer;
    double offset[2];
    bool in_hidden_layer;
    json_t *template; /* the object in it */
    const char *template_file;
    uint32_t gid;
    tileset tileset;
    json_t *tile;
    const char *class_name;
} map_object;

typedef struct tiled_map {
    importer *importer;
    problems *problems;
    place place; /* its key is the file */
    region scratch;
    json_t *root;
    const json_t *classes;
    bool is_isometric;
    json_t *needs, *needed; /* a list, and the same as a set */
    tileset *tilesets;      /* sorted by first_gid */
    size_t tileset_count, tileset_capacity;
    map_object *objects;
    size_t object_count, object_capacity;
    double chunks_min[2], chunks_max[2]; /* in tiles */
    bool has_chunks;
    size_t value_count;
} tiled_map;

#define PLACE_OBJECT(map, object)                                                                  \
    (&(const struct place){.parent = &(map)->place, .key = (object)->id, .is_map_object = true})

/* map.c */
bool map_convert(importer *importer, const char *file, const char *cell_name,
                 const double origin[2], const place *from);
void map_need(tiled_map *map, const char *file, const char *reference, const place *place);

/* bounds.c: in pixels from the map's origin. */
void map_add_chunks(tiled_map *map, const json_t *layer, const place *place);
void map_bounds(tiled_map *map, double min[2], double max[2]);

/* tilesets.c */
void map_read_tilesets(tiled_map *map);
void map_find_tile(tiled_map *map, map_object *object, const json_t *template_root);
void map_tile_size(const tiled_map *map, const map_object *object, double size[2]);
json_t *map_tile_corner(const tiled_map *map, const map_object *object, const double size[2]);

/* objects.c: gives the list of the cell's objects. */
json_t *map_convert_objects(tiled_map *map);

/* properties.c. Counting allocates nothing, and gives false, with a problem, past a limit. */
bool map_count_values(tiled_map *map, size_t count);
bool map_count_properties(tiled_map *map, const map_object *object);
void map_convert_properties(tiled_map *map, const map_object *object, json_t *out);

#endif
