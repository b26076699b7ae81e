/* A map's objects. What one does not say itself comes from its template, then from its tile. */
#include "content/tiled/map.h"

#include "assetd_world.h"
#include "base/array.h"
#include "content/manifest/limits.h"
#include "content/manifest/words.h"
#include "content/tiled/paths.h"

#include <string.h>

typedef struct outline {
    assetd_shape shape;
    const json_t *owner; /* the object or the template that has it */
} outline;

/* Maps from before Tiled 0.11 have no ids. The editor gives them the next free ones. */
static bool assign_ids(tiled_map *map) {
    uint64_t next = member_whole(map->problems, map->root, "nextobjectid", &map->place);
    for (size_t i = 0; i < map->object_count; i++) {
        map_object *object = &map->objects[i];
        const place *place = PLACE_KEY(PLACE_KEY(&map->place, "layers"), object->layer);
        uint64_t id = member_whole(map->problems, object->json, "id", place);
        object->id = id ? region_printf(&map->scratch, "%llu", (unsigned long long)id) : NULL;
        next = MAX(next, id + 1);
    }
    for (size_t i = 0; i < map->object_count; i++)
        if (!map->objects[i].id)
            map->objects[i].id = region_printf(&map->scratch, "%llu", (unsigned long long)next++);
    return !map->scratch.failed;
}

/* The attribute is "class" in Tiled 1.9, and "type" before and since. */
static const char *class_of(problems *problems, const json_t *json, const place *place) {
    const char *name = member_text(problems, json, "type", place);
    return *name ? name : member_text(problems, json, "class", place);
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
    const json_t *ancestors[] = {object->json, object->template, object->tile};
    object->class_name = "";
    for (size_t i = 0; i < COUNT_OF(ancestors) && !*object->class_name; i++)
        object->class_name = class_of(problems, ancestors[i], place);
}

static const char *shape_word(assetd_shape shape) {
    return SHAPE_WORDS[shape - ASSETD_SHAPE_RECTANGLE];
}

/* Tiled's key for a shape is the manifest's word for it. */
static outline outline_of(const map_object *object) {
    static const assetd_shape marked[] = {ASSETD_SHAPE_ELLIPSE, ASSETD_SHAPE_POINT,
                                          ASSETD_SHAPE_POLYGON, ASSETD_SHAPE_POLYLINE,
                                          ASSETD_SHAPE_TEXT};
    if (object->tileset.file)
        return (outline){ASSETD_SHAPE_TILE, NULL};
    const json_t *ancestors[] = {object->json, object->template};
    for (size_t i = 0; i < COUNT_OF(ancestors); i++) {
        for (size_t j = 0; j < COUNT_OF(marked); j++) {
            const json_t *mark = json_object_get(ancestors[i], shape_word(marked[j]));
            if (mark && !json_is_false(mark))
                return (outline){marked[j], ancestors[i]};
        }
    }
    return (outline){ASSETD_SHAPE_RECTANGLE, NULL};
}

static void set_text(json_t *out, const char *key, const char *text) {
    if (*text)
        json_object_set_new_nocheck(out, key, json_string_nocheck(text));
}

static void set_tile(const tiled_map *map, const map_object *object, const double size[2],
                     json_t *out) {
    json_t *points = json_array();
    json_array_append_new(points, map_tile_corner(map, object, size));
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

static void set_shape(const tiled_map *map, const map_object *object, json_t *out) {
    static const char *const sides[] = {"width", "height"};
    problems *problems = map->problems;
    const place *place = PLACE_OBJECT(map, object);
    outline outline = outline_of(object);
    const char *word = shape_word(outline.shape);
    double size[2];
    for (int axis = 0; axis < 2; axis++) {
        size[axis] = member_number(problems, object->json, sides[axis], 0, place);
        if (size[axis] == 0)
            size[axis] = member_number(problems, object->template, sides[axis], 0, place);
    }
    if (outline.shape == ASSETD_SHAPE_TILE)
        map_tile_size(map, object, size);
    set_text(out, "shape", word);
    if (size[0] != 0 || size[1] != 0)
        json_object_set_new(out, "size", tiled_pair(size[0], size[1]));
    if (outline.shape == ASSETD_SHAPE_TILE)
        set_tile(map, object, size, out);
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
    set_text(out, "layer", object->layer);
    double x = member_number(problems, own, "x", 0, place) + object->offset[0];
    double y = member_number(problems, own, "y", 0, place) + object->offset[1];
    json_object_set_new(out, "at", tiled_pair(x, y));
    set_shape(map, object, out);
    double degrees = member_number(problems, template, "rotation", 0, place);
    degrees = member_number(problems, own, "rotation", degrees, place);
    if (degrees != 0)
        json_object_set_new(out, "rotation", tiled_number(degrees));
    bool visible = member_flag(problems, template, "visible", true, place);
    if (!member_flag(problems, own, "visible", visible, place) || object->in_hidden_layer)
        json_object_set(out, "hidden", json_true());
    map_convert_properties(map, object, out);
    return out;
}

/* All that can be written once and then copied into every object. */
static size_t count_shared(const map_object *object) {
    outline outline = outline_of(object);
    const json_t *mark = json_object_get(outline.owner, shape_word(outline.shape));
    size_t text_bytes = strlen(object->layer) + strlen(object->class_name) +
                        json_string_length(json_object_get(object->template, "name")) +
                        json_string_length(json_object_get(mark, "text"));
    return json_array_size(mark) + text_bytes / TILED_TEXT_BYTES_PER_VALUE;
}

json_t *map_convert_objects(tiled_map *map) {
    json_t *list = json_array();
    bool ok = assign_ids(map);
    /* Inheriting can make a small map huge, so it is measured before anything is copied. */
    for (size_t i = 0; ok && i < map->object_count; i++) {
        map_object *object = &map->objects[i];
        find_ancestors(map, object);
        ok = map_count_values(map, count_shared(object)) && map_count_properties(map, object);
    }
    for (size_t i = 0; ok && i < map->object_count && !map->problems->out_of_memory; i++)
        json_array_append_new(list, convert_object(map, &map->objects[i]));
    return list;
}
