/* One map while it is converted. Its own tree is in `scratch`, and goes when the map is done; the
 * cell is built in the documents' region, and shares nothing with it. */
#ifndef WORLD_TILED_MAP_H
#define WORLD_TILED_MAP_H

#include "world/tiled/grid.h"
#include "world/tiled/importer.h"

typedef struct tileset {
    const char *file; /* its own, or the map's if it is embedded */
    json_t *json;     /* NULL if it could not be read */
    bool is_embedded;
    uint32_t first_gid;
    uint64_t end_gid;
} tileset;

/* As assetd_layer_kind numbers them. */
typedef enum layer_kind { LAYER_TILES, LAYER_OBJECTS, LAYER_IMAGE, LAYER_GROUP } layer_kind;

/* A layer, with what its groups pass on to it. */
typedef struct map_layer {
    const json_t *json;
    const char *name;
    layer_kind kind;
    int32_t parent;
    double at[2];   /* in pixels: the map's place in the world, and every offset */
    bool is_offset; /* from the map's place */
    bool hidden;
    box chunks; /* in tiles */
    size_t first_object, object_count;
} map_layer;

/* An object, and all that it inherits from. */
typedef struct map_object {
    json_t *json;
    const char *id;
    const map_layer *layer;
    uint32_t duplicate_count; /* later objects that have its id in the file */
    json_t *template;         /* the object in it */
    const char *template_file;
    uint32_t gid;
    tileset tileset;
    json_t *tile;
    const char *class_name;
    tiled_class class;
} map_object;

typedef struct tiled_map {
    importer *importer;
    problems *problems;
    place place; /* its key is the file */
    double origin[2];
    region scratch;
    json_t *root;
    grid grid;
    const json_t *classes;
    json_t *needs, *needed; /* a list, and the same as a set */
    tileset *tilesets;      /* sorted by first_gid */
    size_t tileset_count, tileset_capacity;
    map_layer *layers; /* from the bottom, each group before its layers */
    size_t layer_count, layer_capacity;
    map_object *objects;
    size_t object_count;
    table object_ids; /* the first object with each of Tiled's ids */
    size_t value_count;
} tiled_map;

#define PLACE_OBJECT(map, object)                                                                  \
    (&(const struct place){.parent = &(map)->place, .key = (object)->id, .is_map_object = true})
#define PLACE_LAYER(map, layer) PLACE_KEY(PLACE_KEY(&(map)->place, "layers"), (layer)->name)

/* map.c */
bool map_convert(importer *importer, const char *file, const char *cell_name,
                 const double origin[2], const place *from);
void map_need(tiled_map *map, const char *file, const char *reference, const place *place);

/* layers.c. The bounds are in the world's pixels. */
void map_read_layers(tiled_map *map);
box map_bounds(const tiled_map *map);

/* tilesets.c */
void map_read_tilesets(tiled_map *map);
bool tileset_keeps_aspect(problems *problems, const tileset *set);
void tileset_offset(problems *problems, const tileset *set, double offset[2]);
void map_find_tile(tiled_map *map, map_object *object, const json_t *template_root);

/* Fills in the sides of `size` that are 0, and returns the top left corner, from the object. */
json_t *map_place_tile(const tiled_map *map, const map_object *object, double size[2]);

/* objects.c: returns the list of the cell's objects. */
json_t *map_convert_objects(tiled_map *map);
map_object *map_find_object(const tiled_map *map, int64_t id);

/* Something that has properties. Of two with one name, that from the earlier source wins, and the
 * class comes last. */
typedef struct property_owner {
    const place *place;
    struct {
        const json_t *json;
        const char *file;
    } sources[4];
    tiled_class class;
    bool is_shared; /* by maps, so it cannot refer to an object */
} property_owner;

/* properties.c. Counting builds nothing, and returns false, with a problem, past a limit.
 * Converting sets the "properties" and the "components" of `out`. */
bool map_count_values(tiled_map *map, size_t count);
bool map_count_properties(tiled_map *map, const property_owner *owner);
void map_convert_properties(tiled_map *map, const property_owner *owner, json_t *out);

/* property.c: one property, after inheritance. */

typedef struct property {
    const char *name;
    const char *type; /* Tiled's, or "" where only the value tells */
    json_t *value;
    const char *file; /* where it is written */
    size_t rank;      /* of two with one name, the lower wins */
    size_t list;      /* the rank of the list that holds it, plus one, or 0 */
} property;

/* Whether a name is "component.field", and if so the length of the first part. */
size_t property_component_bytes(const char *name);

/* The manifest's value for it, or NULL: after a problem, or to leave the field as it is. */
json_t *property_value(tiled_map *map, const property *property, const place *place);

#endif
