/* A cell's objects and a prefab's children. */
#include "world/manifest/draft.h"

#include "world/manifest/expect.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { FIRST_EDITOR_KEY = 5 };
static const char *const NODE_KEYS[] = {
    "id",   "prefab",   "at",     "components", "properties", "name", "class",  "layer", "shape",
    "size", "rotation", "points", "tile",       "tile_flags", "text", "hidden", "scale", NULL};

typedef struct node_key {
    const definition *owner;
    const char *id;
    size_t id_bytes;
} node_key;

static uint64_t hash_node(const node_key *key) {
    return hash_bytes(key->id, key->id_bytes) ^ hash_number((uintptr_t)key->owner);
}

static bool is_node(const void *item, const void *wanted) {
    const draft_node *node = item;
    const node_key *key = wanted;
    return node->owner == key->owner && strncmp(node->id, key->id, key->id_bytes) == 0 &&
           !node->id[key->id_bytes];
}

const draft_node *draft_find_node(const draft *draft, const definition *owner, const char *id,
                                  size_t id_bytes) {
    node_key key = {owner, id, id_bytes};
    return table_find(&draft->nodes, hash_node(&key), is_node, &key);
}

static void read_id(draft *draft, draft_node *node, const json_t *json) {
    problems *problems = draft->problems;
    const place *place = PLACE_KEY(&node->place, "id");
    if (!json)
        problems_add(problems, &node->place, "no id; add an \"id\" that is unique in this %s",
                     manifest_node_kind_name(node->owner->manifest_node->kind));
    const char *id = expect_text(problems, json, place);
    if (!id || !expect_name(problems, id, place))
        return;
    node->id = id;
    node_key key = {node->owner, id, strlen(id)};
    const draft_node *earlier = draft_find_node(draft, key.owner, id, key.id_bytes);
    if (strchr(id, '/'))
        problems_add(problems, place, "an id cannot hold \"/\", which leads to an object's child");
    else if (earlier)
        problems_add(problems, place, "duplicate id \"%s\": %s[%zu] has it too; change one", id,
                     node->owner->node_list.key, earlier->place.index);
    else if (!table_add(&draft->nodes, hash_node(&key), node))
        problems_no_memory(problems);
}

static void read_points(draft *draft, editor_data *editor, const json_t *list, const place *place) {
    if (!expect_list(draft->problems, list, place))
        return;
    editor->point_count = json_array_size(list);
    editor->points = region_take(&draft->memory, editor->point_count * 2 * sizeof(double));
    for (size_t i = 0; editor->points && i < editor->point_count; i++)
        expect_numbers(draft->problems, json_array_get(list, i), PLACE_ITEM(place, i), 2, 2,
                       &editor->points[2 * i]);
}

static uint32_t read_tile_flags(problems *problems, const json_t *list, const place *place) {
    uint32_t flags = 0;
    expect_list(problems, list, place);
    for (size_t i = 0; i < json_array_size(list); i++) {
        int flag =
            expect_word(problems, json_array_get(list, i), PLACE_ITEM(place, i), TILE_FLAG_WORDS);
        flags |= flag < 0 ? 0 : TILE_FLAG(flag);
    }
    return flags;
}

/* Turns about x, then y, then z, which stay where they are. */
static void quaternion_of_degrees(double numbers[4]) {
    double s[3], c[3];
    for (int axis = 0; axis < 3; axis++)
        sincos(fmod(numbers[axis], 720) * M_PI / 360, &s[axis], &c[axis]);
    numbers[0] = s[0] * c[1] * c[2] - c[0] * s[1] * s[2];
    numbers[1] = c[0] * s[1] * c[2] + s[0] * c[1] * s[2];
    numbers[2] = c[0] * c[1] * s[2] - s[0] * s[1] * c[2];
    numbers[3] = c[0] * c[1] * c[2] + s[0] * s[1] * s[2];
}

static void read_rotation(problems *problems, editor_data *editor, const json_t *json,
                          const place *place) {
    editor->rotation_degrees = json_number_value(json);
    double numbers[4] = {[2] = editor->rotation_degrees};
    if (json && !json_is_number(json) && !json_is_array(json))
        expect_failed(problems, json, place, "a number of degrees, or a list of 3 or 4 numbers");
    if (!json_is_array(json) || expect_numbers(problems, json, place, 3, 4, numbers) < 4)
        quaternion_of_degrees(numbers);
    double length = hypot(hypot(numbers[0], numbers[1]), hypot(numbers[2], numbers[3]));
    if (fabs(length - 1) > 0.1)
        problems_add(problems, place,
                     "four numbers are a quaternion, whose length is 1 and not %g; "
                     "for degrees give three",
                     length);
    else
        for (int i = 0; i < 4; i++)
            editor->rotation[i] = (float)(numbers[i] / length);
}

static void read_scale(problems *problems, editor_data *editor, const json_t *json,
                       const place *place) {
    double all = json_is_number(json) ? json_number_value(json) : 1, numbers[3] = {all, all, all};
    if (json_is_array(json))
        expect_numbers(problems, json, place, 3, 3, numbers);
    else if (json && !json_is_number(json))
        expect_failed(problems, json, place, "a number, or a list of 3 numbers");
    if (fmax(fabs(numbers[0]), fmax(fabs(numbers[1]), fabs(numbers[2]))) > FLT_MAX)
        problems_add(problems, place, "the scale is too large for a float");
    else
        for (int axis = 0; axis < 3; axis++)
            editor->scale[axis] = (float)numbers[axis];
}

static bool has_editor_key(const json_t *json) {
    for (size_t i = FIRST_EDITOR_KEY; NODE_KEYS[i]; i++)
        if (json_object_get(json, NODE_KEYS[i]))
            return true;
    return false;
}

/* A member of the node's JSON, and its place, as two arguments. */
#define MEMBER(name) json_object_get(json, name), PLACE_KEY(&node->place, name)

static editor_data *read_editor(draft *draft, const draft_node *node, const json_t *json) {
    problems *problems = draft->problems;
    editor_data editor = {0};
    editor.name = expect_text(problems, MEMBER("name"));
    editor.class_name = expect_text(problems, MEMBER("class"));
    editor.layer = expect_text(problems, MEMBER("layer"));
    editor.text = expect_text(problems, MEMBER("text"));
    editor.shape = (assetd_shape)(expect_word(problems, MEMBER("shape"), SHAPE_WORDS) + 1);
    expect_numbers(problems, MEMBER("size"), 2, 2, editor.size);
    read_points(draft, &editor, MEMBER("points"));
    expect_whole(problems, MEMBER("tile"), TILE_ID_MASK, &editor.tile);
    editor.tile_flags = read_tile_flags(problems, MEMBER("tile_flags"));
    read_rotation(problems, &editor, MEMBER("rotation"));
    read_scale(problems, &editor, MEMBER("scale"));
    editor.hidden = expect_bool(problems, MEMBER("hidden"));
    return region_copy(&draft->memory, &editor, sizeof editor);
}

static void read_node(draft *draft, draft_node *node, json_t *json) {
    if (!expect_object(draft->problems, json, &node->place, NODE_KEYS))
        return;
    read_id(draft, node, json_object_get(json, "id"));
    node->prefab = draft_need_prefab(draft, MEMBER("prefab"));
    node->dimensions = expect_numbers(draft->problems, MEMBER("at"), 2, 3, node->at);
    draft_read_values(draft, json, &node->place, &node->values);
    node->editor = has_editor_key(json) ? read_editor(draft, node, json) : NULL;
    const char *class_name = node->editor ? node->editor->class_name : NULL;
    if (node->prefab || !class_name)
        return;
    if (manifest_nodes_find(draft->manifest, LEASE_PREFAB, class_name))
        node->prefab = draft_need_prefab(draft, MEMBER("class"));
    else if (!text_set_add(&draft->manifest->bare_classes, class_name))
        problems_no_memory(draft->problems);
}

void draft_read_nodes(draft *draft, json_t *list) {
    definition *owner = draft->current;
    if (!expect_list(draft->problems, list, &owner->node_list))
        return;
    owner->nodes = region_take(&draft->memory, json_array_size(list) * sizeof(draft_node));
    owner->node_count = owner->nodes ? json_array_size(list) : 0;
    for (size_t i = 0; i < owner->node_count; i++) {
        json_t *json = json_array_get(list, i);
        draft_node *node = &owner->nodes[i];
        *node = (draft_node){.id = "", .owner = owner, .place = *PLACE_ITEM(&owner->node_list, i)};
        if (owner->document->is_map)
            node->place = (place){.parent = &owner->document->file,
                                  .key = json_string_value(json_object_get(json, "id")),
                                  .index = i,
                                  .is_map_object = true};
        read_node(draft, node, json);
    }
}
