/* A map's objects. What one does not say itself comes from its template, then from its tile. */
#include "world/tiled/map.h"

#include "assetd_world.h"
#include "base/array.h"
#include "world/manifest/expect.h"
#include "world/manifest/limits.h"

#include <string.h>

typedef struct outline {
    assetd_shape shape;
    const json_t *owner; /* the object or the template that has it */
} outline;

map_object *map_find_object(const tiled_map *map, int64_t id) {
    return table_find(&map->object_ids, hash_number((uint64_t)id), NULL, NULL);
}

/* Tiled keeps objects that share an id, and a reference leads to the first. The second "7" becomes
 * "7#2", which stays the same when other objects come and go. */
static bool set_id(tiled_map *map, map_object *object, int64_t id) {
    map_object *first = map_find_object(map, id);
    if (!first) {
        object->id = region_printf(&map->scratch, "%lld", (long long)id);
        return object->id && table_add(&map->object_ids, hash_number((uint64_t)id), object);
    }
    object->id = region_printf(&map->scratch, "%s#%u", first->id, ++first->duplicate_count + 1);
    if (object->id)
        problems_warn(map->problems, PLACE_OBJECT(map, first),
                      "an object in layer \"%.80s\" has this id too, and is given the id \"%s\"; "
                      "cut and paste it in Tiled to give it its own",
                      object->layer->name, object->id);
    return object->id != NULL;
}

/* Maps from before Tiled 0.11 have no ids. The editor gives them the next free ones. */
static bool list_objects(tiled_map *map) {
    map->objects = region_take(&map->scratch, map->object_count * sizeof(map_object));
    int64_t next = member_whole(map->problems, map->root, "nextobjectid", &map->place);
    bool ok = map->objects && !map->problems->out_of_memory;
    for (size_t i = 0; ok && i < map->layer_count; i++) {
        const map_layer *layer = &map->layers[i];
        for (size_t j = 0; ok && j < layer->object_count; j++) {
            map_object *object = &map->objects[layer->first_object + j];
            object->layer = layer;
            object->json = json_array_get(json_object_get(layer->json, "objects"), j);
            int64_t id = member_whole(map->problems, object->json, "id", PLACE_LAYER(map, layer));
            ok = id == 0 || set_id(map, object, id);
            next = MAX(next, id + 1);
        }
    }
    for (size_t i = 0; ok && i < map->object_count; i++)
        ok = map->objects[i].id || set_id(map, &map->objects[i], next++);
    return ok || problems_no_memory(map->problems);
}

static void find_class(tiled_map *map, map_object *object) {
    const json_t *ancestors[] = {object->json, object->template, object->tile};
    for (size_t i = 0; i < COUNT_OF(ancestors); i++) {
        object->class_name = member_class(map->problems, ancestors[i], PLACE_OBJECT(map, object));
        if (!*object->class_name)
            continue;
        object->class = classes_find(map->classes, object->class_name, "object");
        if (!object->class.file && ancestors[i] == object->tile)
            object->class = classes_find(map->classes, object->class_name, "tile");
        return;
    }
}

static void find_ancestors(tiled_map *map, map_object *object) {
    problems *problems = map->problems;
    const place *place = PLACE_OBJECT(map, object);
    const char *reference = member_text(problems, object->json, "template", place);
    const tiled_file *template = NULL;
    if (*reference)
        template =
            importer_read(map->importer, path_beside(&map->scratch, map->place.key, reference),
                          "template", place);
    if (template) {
        object->template = json_object_get(template->root, "object");
        object->template_file = template->path;
        if (!json_is_object(object->template))
            problems_add(problems, place, "its template \"%s\" has no object", template->path);
    }
    map_find_tile(map, object, template ? template->root : NULL);
    find_class(map, object);
}

/* Before Tiled 1.1, a tile's collision layer could have properties. They are the tile's now. */
static property_owner owner_of(const tiled_map *map, const map_object *object, const place *place) {
    return (property_owner){
        .place = place,
        .sources = {{object->json, map->place.key},
                    {object->template, object->template_file},
                    {object->tile, object->tileset.file},
                    {json_object_get(object->tile, "objectgroup"), object->tileset.file}},
        .class = object->class};
}

static const char *shape_word(assetd_shape shape) {
    return SHAPE_WORDS[shape - ASSETD_SHAPE_RECTANGLE];
}

/* Tiled's key for a shape is the manifest's word for it. */
static outline outline_of(const map_object *object) {
    static const assetd_shape marked[] = {ASSETD_SHAPE_ELLIPSE, ASSETD_SHAPE_POINT,
                                          ASSETD_SHAPE_POLYGON, ASSETD_SHAPE_POLYLINE,
                                          ASSETD_SHAPE_TEXT,    ASSETD_SHAPE_CAPSULE};
    if (object->tileset.file)
        return (outline){ASSETD_SHAPE_TILE, NULL};
    const json_t *ancestors[] = {object->json, object->template};
    for (size_t i = 0; i < COUNT_OF(ancestors); i++) {
        for (size_t j = 0; j < COUNT_OF(marked); j++) {
            const json_t *mark = json_object_get(ancestors[i], shape_word(marked[j]));
            if (mark && !json_is_false(mark) && !json_is_null(mark))
                return (outline){marked[j], ancestors[i]};
        }
    }
    return (outline){ASSETD_SHAPE_RECTANGLE, NULL};
}

/* In JSON a shape is a member that is true, a list or an object. XML warns as it is parsed. */
static void warn_of_unknown_shape(problems *problems, json_t *json, const place *place) {
    static const char *const others[] = {"visible", "properties", "propertytypes", NULL};
    const char *key;
    json_t *value;
    json_object_foreach(json, key, value) {
        bool is_mark = json_is_true(value) || json_is_array(value) || json_is_object(value);
        if (is_mark && word_index(key, others) < 0 && word_index(key, SHAPE_WORDS) < 0)
            problems_warn(problems, place,
                          "\"%.40s\" is not known in " TILED_VERSION ", and is left out", key);
    }
}

static void set_text(json_t *out, const char *key, const char *text) {
    if (*text)
        json_object_set_new_nocheck(out, key, json_string_nocheck(text));
}

static void set_tile(const map_object *object, json_t *corner, json_t *out) {
    json_t *points = json_array();
    json_array_append_new(points, corner);
    json_object_set_new(out, "points", points);
    json_object_set_new(out, "tile", json_integer(object->gid & TILE_ID_MASK));
    if (object->gid & ~TILE_ID_MASK)
        json_object_set_new(out, "tile_flags", tile_flag_words(object->gid));
}

static json_t *convert_points(problems *problems, const json_t *list, const place *place) {
    json_t *points = json_array();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *point = json_array_get(list, i);
        double x = member_number(problems, point, "x", 0, PLACE_ITEM(place, i));
        double y = member_number(problems, point, "y", 0, PLACE_ITEM(place, i));
        json_array_append_new(points, tiled_pair(x, y));
    }
    return points;
}

/* An object's size replaces its template's only if it has both sides. */
static void read_size(problems *problems, const map_object *object, const place *place,
                      double size[2]) {
    size[0] = member_number(problems, object->json, "width", 0, place);
    size[1] = member_number(problems, object->json, "height", 0, place);
    if (!object->template || (size[0] > 0 && size[1] > 0))
        return;
    size[0] = member_number(problems, object->template, "width", 0, place);
    size[1] = member_number(problems, object->template, "height", 0, place);
}

static void set_shape(const tiled_map *map, const map_object *object, json_t *out) {
    problems *problems = map->problems;
    const place *place = PLACE_OBJECT(map, object);
    outline outline = outline_of(object);
    const char *word = shape_word(outline.shape);
    double size[2];
    read_size(problems, object, place, size);
    json_t *corner = outline.shape == ASSETD_SHAPE_TILE ? map_place_tile(map, object, size) : NULL;
    warn_of_unknown_shape(problems, object->json, place);
    warn_of_unknown_shape(problems, object->template, place);
    set_text(out, "shape", word);
    if (size[0] != 0 || size[1] != 0)
        json_object_set_new(out, "size", tiled_pair(size[0], size[1]));
    if (outline.shape == ASSETD_SHAPE_TILE)
        set_tile(object, corner, out);
    if (outline.shape == ASSETD_SHAPE_TEXT)
        set_text(out, "text",
                 member_text(problems, json_object_get(outline.owner, "text"), "text", place));
    if (outline.shape == ASSETD_SHAPE_POLYGON || outline.shape == ASSETD_SHAPE_POLYLINE) {
        const json_t *list = member_list(problems, outline.owner, word, place);
        json_object_set_new(out, "points", convert_points(problems, list, PLACE_KEY(place, word)));
    }
}

static json_t *convert_object(tiled_map *map, const map_object *object) {
    problems *problems = map->problems;
    const place *place = PLACE_OBJECT(map, object);
    const json_t *own = object->json, *template = object->template;
    json_t *out = json_object();
    set_text(out, "id", object->id);
    const char *name = member_text(problems, own, "name", place);
    set_text(out, "name", *name ? name : member_text(problems, template, "name", place));
    set_text(out, "class", object->class_name);
    set_text(out, "layer", object->layer->name);
    double offset[2];
    grid_unproject(&map->grid, object->layer->at, offset);
    double x = member_number(problems, own, "x", 0, place) + offset[0];
    double y = member_number(problems, own, "y", 0, place) + offset[1];
    json_object_set_new(out, "at", tiled_pair(x, y));
    set_shape(map, object, out);
    double degrees = member_number(problems, template, "rotation", 0, place);
    degrees = member_number(problems, own, "rotation", degrees, place);
    if (degrees != 0)
        json_object_set_new(out, "rotation", tiled_number(degrees));
    bool visible = member_flag(problems, template, "visible", true, place);
    if (!member_flag(problems, own, "visible", visible, place) || object->layer->hidden)
        json_object_set(out, "hidden", json_true());
    property_owner owner = owner_of(map, object, place);
    map_convert_properties(map, &owner, out);
    return out;
}

/* All that can be written once and then copied into every object. */
static size_t count_shared(const map_object *object) {
    outline outline = outline_of(object);
    const json_t *mark = json_object_get(outline.owner, shape_word(outline.shape));
    size_t text_bytes = strlen(object->layer->name) + strlen(object->class_name) +
                        json_string_length(json_object_get(object->template, "name")) +
                        json_string_length(json_object_get(mark, "text"));
    return json_array_size(mark) + text_bytes / TILED_TEXT_BYTES_PER_VALUE;
}

json_t *map_convert_objects(tiled_map *map) {
    json_t *list = json_array();
    bool ok = list_objects(map);
    /* Inheriting can make a small map huge, so it is measured before anything is copied. */
    for (size_t i = 0; ok && i < map->object_count; i++) {
        map_object *object = &map->objects[i];
        find_ancestors(map, object);
        const place *place = PLACE_OBJECT(map, object);
        property_owner owner = owner_of(map, object, place);
        ok = map_count_values(map, count_shared(object)) && map_count_properties(map, &owner);
    }
    for (size_t i = 0; ok && i < map->object_count && !map->problems->out_of_memory; i++)
        json_array_append_new(list, convert_object(map, &map->objects[i]));
    return list;
}
