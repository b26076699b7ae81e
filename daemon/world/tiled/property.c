#include "world/tiled/map.h"

#include "world/manifest/expect.h"

#include <math.h>
#include <string.h>

size_t property_component_bytes(const char *name) {
    const char *dot = strchr(name, '.');
    return dot && dot[1] ? (size_t)(dot - name) : 0;
}

static json_t *refuse(tiled_map *map, const property *property, const place *place,
                      const char *wanted) {
    expect_failed(map->problems, property->value, place, wanted);
    return NULL;
}

/* XML has only text, and an empty value is the type's zero. */
static const json_t *as_number(const json_t *value) {
    const char *text = json_string_value(value);
    if (!value || (text && !*text))
        return json_integer(0);
    return text ? xml_number(text) : json_is_number(value) ? value : NULL;
}

static json_t *whole_value(tiled_map *map, const property *property, const place *place) {
    const json_t *number = as_number(property->value);
    double real = json_number_value(number);
    if (!json_is_integer(number) && !(number && real == trunc(real) && fabs(real) < 1e15))
        return refuse(map, property, place, "a whole number");
    json_int_t whole = json_is_integer(number) ? json_integer_value(number) : (json_int_t)real;
    if (strcmp(property->type, "object") != 0)
        return json_integer(whole);
    const map_object *target = map_find_object(map, whole);
    if (whole != 0 && !target)
        problems_warn(
            map->problems, place,
            "it refers to object %lld, which the map does not have, so it is read as none", whole);
    return json_pack("{so}", "object", target ? json_string(target->id) : json_null());
}

/* Tiled writes these words in XML, and null in JSON. */
static bool is_not_finite(const json_t *value) {
    const char *text = json_string_value(value);
    text = text ? text + (*text == '-') : "";
    return json_is_null(value) || strcmp(text, "inf") == 0 || strcmp(text, "nan") == 0;
}

static json_t *float_value(tiled_map *map, const property *property, const place *place) {
    if (is_not_finite(property->value)) {
        problems_warn(map->problems, place, "it is not a finite number, and is left out");
        return NULL;
    }
    const json_t *number = as_number(property->value);
    return number ? json_real(tiled_round(json_number_value(number)))
                  : refuse(map, property, place, "a number");
}

static json_t *bool_value(tiled_map *map, const property *property, const place *place) {
    const char *text = json_string_value(property->value);
    if (text && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0))
        return json_boolean(*text == 't');
    if (json_is_boolean(property->value))
        return property->value;
    const json_t *number = as_number(property->value);
    return number ? json_boolean(json_number_value(number) != 0)
                  : refuse(map, property, place, "true or false");
}

/* A component's field must name an asset. Another property may be a note for some other tool, so
 * it stays text if it names no file. */
static json_t *file_value(tiled_map *map, const property *property, const char *text,
                          const place *place) {
    bool is_field = property_component_bytes(property->name) > 0;
    if (!*text)
        return is_field ? NULL : json_string("");
    const char *path = path_beside(&map->scratch, property->file, text);
    const tiled_file *file = importer_name(map->importer, path);
    if (!file || file->asset)
        return file ? json_pack("{so}", "asset", json_string_nocheck(file->asset)) : NULL;
    if (is_field) {
        problems_add(map->problems, place, "%s", file->cause);
        return NULL;
    }
    if (file_tree_has(map->importer->tree, path))
        problems_warn(map->problems, place, "it stays text, since %s", file->cause);
    return json_string(text);
}

static json_t *unknown_value(tiled_map *map, const property *property, const place *place) {
    const json_t *value = property->value;
    bool is_plain = json_is_string(value) || json_is_number(value) || json_is_boolean(value);
    problems_warn(map->problems, place,
                  "the type \"%.40s\" is not known in " TILED_VERSION ", so %s", property->type,
                  is_plain ? "its value is kept as written" : "it is left out");
    struct property untyped = *property;
    untyped.type = "";
    return is_plain ? property_value(map, &untyped, place) : NULL;
}

json_t *property_value(tiled_map *map, const property *property, const place *place) {
    const char *type = property->type;
    const json_t *value = property->value;
    if (strcmp(type, "int") == 0 || strcmp(type, "object") == 0 ||
        (!*type && json_is_integer(value)))
        return whole_value(map, property, place);
    if (strcmp(type, "float") == 0 || (!*type && json_is_real(value)))
        return float_value(map, property, place);
    if (strcmp(type, "bool") == 0 || (!*type && json_is_boolean(value)))
        return bool_value(map, property, place);
    bool is_file = strcmp(type, "file") == 0;
    if (strcmp(type, "list") == 0)
        return json_integer((json_int_t)json_array_size(value));
    if (*type && !is_file && strcmp(type, "string") != 0 && strcmp(type, "color") != 0)
        return unknown_value(map, property, place);
    const char *text = value ? expect_text(map->problems, value, place) : "";
    if (!text)
        return NULL;
    return is_file ? file_value(map, property, text, place) : json_string(text);
}
