/* Gathers properties from all of an owner's sources, and sorts them into components. A class's
 * members are spelled "class.member", and a list's items "list[0]". The same walk first runs only
 * to count. */
#include "world/tiled/map.h"

#include "base/array.h"
#include "world/manifest/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct property_walk {
    tiled_map *map;
    const place *place;
    bool only_counts;
    char name[2 * MANIFEST_MAX_NAME_BYTES + 2];
    size_t name_bytes, depth;
    size_t list; /* the rank of the list that is being walked, plus one, or 0 */
    property *found;
    size_t count, capacity;
} property_walk;

bool map_count_values(tiled_map *map, size_t count) {
    map->value_count += count;
    return map->value_count <= TILED_MAX_VALUES ||
           PROBLEM(map->problems, &map->place,
                   "with all that is inherited, it has more than the limit of %d "
                   "properties and points; split the map",
                   TILED_MAX_VALUES);
}

static bool count_work(property_walk *walk, size_t count) {
    return !walk->only_counts || map_count_values(walk->map, count);
}

static const char *text_of(const json_t *json, const char *key) {
    const char *text = json_string_value(json_object_get(json, key));
    return text ? text : "";
}

static bool keep(property_walk *walk, property property) {
    if (walk->only_counts)
        return true;
    property.name = region_text(&walk->map->scratch, walk->name);
    property.rank = walk->count;
    property.list = walk->list;
    if (!property.name ||
        !array_reserve(&walk->found, &walk->capacity, walk->count + 1, sizeof property))
        return problems_no_memory(walk->map->problems);
    walk->found[walk->count++] = property;
    return true;
}

static bool gather_list(property_walk *walk, const json_t *list, const char *file);
static bool gather_one(property_walk *walk, const char *name, const json_t *declared,
                       property property);

/* JSON gives a class's members without their types, which only the class knows. */
static bool gather_members(property_walk *walk, const property *whole, tiled_class class) {
    const char *name;
    json_t *value;
    json_object_foreach(whole->value, name, value) {
        size_t i = 0, count = json_array_size(class.members);
        while (i < count && strcmp(text_of(json_array_get(class.members, i), "name"), name) != 0)
            i++;
        const json_t *declared = json_array_get(class.members, i);
        property member = {.type = text_of(declared, "type"), .value = value, .file = whole->file};
        if (!count_work(walk, i / 8) || !gather_one(walk, name, declared, member))
            return false;
    }
    return true;
}

/* For what only the second walk reports, so that it is reported once. */
#define WARN(walk, ...)                                                                            \
    ((walk)->only_counts ? (void)0 : problems_warn((walk)->map->problems, __VA_ARGS__))

static bool gather_class(property_walk *walk, const json_t *declared, property whole) {
    const char *name = text_of(declared, "propertytype");
    name = *name ? name : text_of(declared, "propertyType");
    tiled_class class = classes_find(walk->map->classes, name, "property");
    if (*name && !class.file)
        WARN(walk, PLACE_KEY(walk->place, walk->name),
             "the class \"%.80s\" is not defined, so its defaults are missing; put the "
             ".tiled-project or propertytypes.json in the map's folder, or above it",
             name);
    whole.type = "class";
    return (strchr(walk->name, '.') || keep(walk, whole)) &&
           gather_list(walk, json_object_get(declared, "properties"), whole.file) &&
           gather_members(walk, &whole, class) && gather_list(walk, class.members, class.file);
}

static bool gather_named(property_walk *walk, const char *joint, const char *name,
                         const json_t *declared, property property);

/* An item is written like a property with no name. */
static bool gather_items(property_walk *walk, property whole) {
    size_t outer_list = walk->list;
    whole.type = "list";
    bool ok = keep(walk, whole);
    walk->list = walk->count;
    for (size_t i = 0; ok && i < json_array_size(whole.value); i++) {
        json_t *item = json_array_get(whole.value, i);
        property property = {.type = text_of(item, "type"),
                             .value = json_is_object(item) ? json_object_get(item, "value") : item,
                             .file = whole.file};
        char index[32];
        snprintf(index, sizeof index, "[%zu]", i);
        ok = gather_named(walk, "", index, item, property);
    }
    walk->list = outer_list;
    return ok;
}

static bool gather_value(property_walk *walk, const json_t *declared, property property) {
    bool is_list =
        strcmp(property.type, "list") == 0 || (!*property.type && json_is_array(property.value));
    bool is_class =
        strcmp(property.type, "class") == 0 || (!*property.type && json_is_object(property.value));
    if (!is_list && !is_class)
        return keep(walk, property);
    if (walk->depth == TILED_MAX_CLASS_DEPTH)
        return PROBLEM(
            walk->map->problems, PLACE_KEY(walk->place, walk->name),
            "lists and classes nest deeper than the limit of %d; does one contain itself?",
            TILED_MAX_CLASS_DEPTH);
    walk->depth++;
    bool ok = is_list ? gather_items(walk, property) : gather_class(walk, declared, property);
    walk->depth--;
    return ok;
}

static bool gather_named(property_walk *walk, const char *joint, const char *name,
                         const json_t *declared, property property) {
    size_t outer_bytes = walk->name_bytes;
    if (outer_bytes + strlen(joint) + strlen(name) >= sizeof walk->name)
        return PROBLEM(walk->map->problems, PLACE_KEY(walk->place, name),
                       "the name is longer than the limit of %d bytes", MANIFEST_MAX_NAME_BYTES);
    walk->name_bytes = (size_t)(stpcpy(stpcpy(walk->name + outer_bytes, joint), name) - walk->name);
    size_t text_bytes = walk->name_bytes + json_string_length(property.value);
    bool ok = count_work(walk, 1 + text_bytes / TILED_TEXT_BYTES_PER_VALUE) &&
              gather_value(walk, declared, property);
    walk->name_bytes = outer_bytes;
    walk->name[outer_bytes] = '\0';
    return ok;
}

static bool gather_one(property_walk *walk, const char *name, const json_t *declared,
                       property property) {
    if (*name)
        return gather_named(walk, walk->name_bytes ? "." : "", name, declared, property);
    WARN(walk, walk->place, "a property has no name, and is left out");
    return count_work(walk, 1);
}

static bool has_name(const void *item, const void *name) {
    return strcmp(text_of(item, "name"), name) == 0;
}

/* Of properties with one name, Tiled keeps the last. Counting takes in all of them. */
static bool gather_list(property_walk *walk, const json_t *list, const char *file) {
    bool ok = true, may_repeat = !walk->only_counts && json_array_size(list) > 1;
    table later = {0};
    for (size_t i = json_array_size(list); ok && i-- > 0;) {
        json_t *item = json_array_get(list, i);
        const char *name = text_of(item, "name");
        property property = {
            .type = text_of(item, "type"), .value = json_object_get(item, "value"), .file = file};
        if (may_repeat && *name && table_find(&later, hash_text(name), has_name, name))
            WARN(walk, PLACE_KEY(walk->place, name), "it is set twice, and the last value is used");
        else if (may_repeat && *name && !table_add(&later, hash_text(name), item))
            ok = problems_no_memory(walk->map->problems);
        else
            ok = gather_one(walk, name, item, property);
    }
    table_free(&later);
    return ok;
}

/* Before Tiled 1.2, JSON had an object of values, and another of their types. */
static bool gather_from(property_walk *walk, const json_t *owner, const char *file) {
    json_t *properties = json_object_get(owner, "properties"), *value;
    const json_t *types = json_object_get(owner, "propertytypes");
    if (properties && !json_is_null(properties) && !json_is_array(properties) &&
        !json_is_object(properties))
        return PROBLEM(walk->map->problems, walk->place, "expected a list in [ ]");
    const char *name;
    json_object_foreach(properties, name, value) {
        property property = {.type = text_of(types, name), .value = value, .file = file};
        if (!gather_one(walk, name, NULL, property))
            return false;
    }
    return gather_list(walk, properties, file);
}

static bool gather(property_walk *walk, const property_owner *owner) {
    for (size_t i = 0; i < COUNT_OF(owner->sources); i++)
        if (!gather_from(walk, owner->sources[i].json, owner->sources[i].file))
            return false;
    return gather_list(walk, owner->class.members, owner->class.file);
}

bool map_count_properties(tiled_map *map, const property_owner *owner) {
    const place *place = PLACE_KEY(owner->place, "properties");
    return gather(&(property_walk){.map = map, .place = place, .only_counts = true}, owner);
}

static int compare_properties(const void *a, const void *b) {
    const property *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : (left->rank > right->rank) - (left->rank < right->rank);
}

/* A list replaces an inherited list whole, so the items of a list that lost go with it. A list is
 * sorted before its items. */
static size_t keep_winners(tiled_map *map, property *found, size_t count) {
    bool *won = count > 0 ? region_take(&map->scratch, count) : NULL;
    if (!won)
        return 0;
    qsort(found, count, sizeof *found, compare_properties);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if ((found[i].list && !won[found[i].list - 1]) ||
            (kept > 0 && strcmp(found[kept - 1].name, found[i].name) == 0))
            continue;
        won[found[i].rank] = true;
        found[kept++] = found[i];
    }
    return kept;
}

/* Tiled has no vectors. A field's numeric members x and y, and perhaps z and w, make one. This
 * gives how many of them start at `at`, where they are sorted by name, or 0. */
static size_t vector_at(const property *found, size_t at, size_t count) {
    const char *name = found[at].name, *dot = strrchr(name, '.');
    size_t component_bytes = property_component_bytes(name);
    if (!component_bytes || dot <= name + component_bytes + 1)
        return 0;
    size_t prefix_bytes = (size_t)(dot - name) + 1, size = 0;
    if (at > 0 && strncmp(found[at - 1].name, name, prefix_bytes) == 0)
        return 0;
    const char *axes = dot[1] == 'w' ? "wxyz" : "xyz";
    for (; at + size < count && strncmp(found[at + size].name, name, prefix_bytes) == 0; size++) {
        const property *member = &found[at + size];
        const char *axis = member->name + prefix_bytes;
        bool is_number = strcmp(member->type, "float") == 0 || strcmp(member->type, "int") == 0 ||
                         (!*member->type && json_is_number(member->value));
        if (!axes[size] || axis[0] != axes[size] || axis[1] || !is_number)
            return 0;
    }
    return size >= (*axes == 'w' ? 4U : 2U) ? size : 0;
}

static json_t *vector_value(tiled_map *map, const property *members, size_t size,
                            const place *place) {
    json_t *vector = json_array();
    for (size_t i = 0; i < size; i++) {
        const property *member = &members[size == 4 ? (i + 1) % 4 : i];
        json_t *number = property_value(map, member, PLACE_KEY(place, member->name));
        json_array_append_new(vector, number ? number : json_integer(0));
    }
    return vector;
}

static json_t *section(json_t *parent, const char *key, size_t key_bytes) {
    if (!json_object_getn(parent, key, key_bytes))
        json_object_setn_new_nocheck(parent, key, key_bytes, json_object());
    return json_object_getn(parent, key, key_bytes);
}

static json_t *component_of(json_t *out, const char *name, size_t name_bytes) {
    return section(section(out, "components", strlen("components")), name, name_bytes);
}

static void set_value(json_t *out, const char *name, size_t name_bytes, json_t *value) {
    size_t component_bytes = property_component_bytes(name);
    size_t start = component_bytes ? component_bytes + 1 : 0;
    json_t *fields = component_bytes ? component_of(out, name, component_bytes)
                                     : section(out, "properties", strlen("properties"));
    if (value)
        json_object_setn_new_nocheck(fields, name + start, name_bytes - start, value);
}

void map_convert_properties(tiled_map *map, const property_owner *owner, json_t *out) {
    const place *place = PLACE_KEY(owner->place, "properties");
    property_walk walk = {.map = map, .place = place};
    size_t count = gather(&walk, owner) ? keep_winners(map, walk.found, walk.count) : 0;
    for (size_t i = 0, size; i < count; i += MAX(size, 1)) {
        const property *at = &walk.found[i];
        size_t name_bytes = strlen(at->name);
        size = vector_at(walk.found, i, count);
        if (size > 0)
            set_value(out, at->name, name_bytes - 2, vector_value(map, at, size, place));
        else if (strcmp(at->type, "class") == 0)
            component_of(out, at->name, name_bytes);
        else if (owner->is_shared && strcmp(at->type, "object") == 0)
            set_value(out, at->name, name_bytes, json_pack("{s:n}", "object"));
        else
            set_value(out, at->name, name_bytes,
                      property_value(map, at, PLACE_KEY(place, at->name)));
    }
    free(walk.found);
}
