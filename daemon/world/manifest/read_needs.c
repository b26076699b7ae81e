/* The assets, patterns and prefabs that a definition names. The catalog is asked once for each. */
#include "world/manifest/draft.h"

#include "protocol/recording.h"
#include "protocol/texture.h"
#include "world/manifest/expect.h"
#include "world/manifest/limits.h"

#include <string.h>

typedef struct known_need {
    need written;
    const need *found;
    const char *cause; /* if it was not found */
    const definition *last_user;
} known_need;

static bool is_lookup_of(const void *item, const void *key) {
    const need *written = &((const known_need *)item)->written, *wanted = key;
    return written->is_pattern == wanted->is_pattern && strcmp(written->text, wanted->text) == 0;
}

static bool stop_at_first(void *matched, const entry *entry, error *error) {
    *(bool *)matched = true;
    return FAIL(error, ASSETD_OK, "%s", entry->path);
}

static bool find_pattern(lookup *lookup, const char *pattern, error *error) {
    bool matched = false;
    if (catalog_match(lookup, pattern, false, stop_at_first, &matched, error))
        return FAIL(error, ASSETD_NOT_FOUND,
                    "no asset matches \"%s\"; * stays within a folder, and ** crosses folders",
                    pattern);
    return matched;
}

/* Gives the text to keep, or NULL. */
static const char *ask_catalog(draft *draft, lookup *lookup, const need *written, error *error) {
    if (!draft->catalog)
        return written->text;
    if (written->is_pattern)
        return find_pattern(lookup, written->text, error) ? written->text : NULL;
    /* A miss searches the whole catalog for a near name, which nobody would get to read. */
    file_tree mounts = {.catalog = draft->catalog, .in_mounts = true};
    if (problems_full(draft->problems) && !file_tree_has(&mounts, written->text)) {
        error_set(error, ASSETD_NOT_FOUND, "no such asset");
        return NULL;
    }
    entry entry;
    return catalog_find(lookup, written->text, &entry, error) ? entry.path : NULL;
}

static known_need *look_up(draft *draft, const need *written) {
    uint64_t hash = hash_text(written->text);
    known_need *known = table_find(&draft->lookups, hash, is_lookup_of, written);
    if (known)
        return known;
    error error;
    error.status = ASSETD_OK;
    known_need result = {.written = *written};
    lookup lookup = {.catalog = draft->catalog};
    const char *text = ask_catalog(draft, &lookup, written, &error);
    region *memory = &draft->manifest->memory;
    if (text) {
        need found = {region_text(memory, text), written->is_pattern};
        result.found = found.text ? region_copy(memory, &found, sizeof found) : NULL;
    } else if (error.status != ASSETD_NO_MEMORY) {
        result.cause = region_text(&draft->memory, error.text);
    }
    known = region_copy(&draft->memory, &result, sizeof result);
    if (known && (result.found || result.cause) && table_add(&draft->lookups, hash, known))
        return known;
    problems_no_memory(draft->problems);
    return NULL;
}

const need *draft_need(draft *draft, const char *text, bool is_pattern, const place *place) {
    known_need *known = look_up(draft, &(need){text, is_pattern});
    if (!known)
        return NULL;
    if (!known->found)
        problems_add(draft->problems, place, "%s", known->cause);
    else if (known->last_user != draft->current)
        buffer_add(&draft->needs, &known->found, sizeof(void *));
    known->last_user = draft->current;
    return known->found;
}

void draft_read_needs(draft *draft, json_t *list, const place *place) {
    expect_list(draft->problems, list, place);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const struct place *item = PLACE_ITEM(place, i);
        const char *text = expect_text(draft->problems, json_array_get(list, i), item);
        if (text)
            draft_need(draft, text, strchr(text, '*') != NULL, item);
    }
}

definition *draft_need_prefab(draft *draft, json_t *name, const place *place) {
    near_match match = {.wanted = expect_text(draft->problems, name, place)};
    if (!match.wanted)
        return NULL;
    const manifest_node *prefab = manifest_nodes_find(draft->manifest, LEASE_PREFAB, match.wanted);
    if (prefab && !prefab->definition && !(prefab = draft_copy_prefab(draft, prefab)))
        return NULL;
    if (prefab) {
        if (prefab->definition->last_user != draft->current)
            buffer_add(&draft->prefabs, &prefab, sizeof(void *));
        prefab->definition->last_user = draft->current;
        return prefab->definition;
    }
    if (!problems_full(draft->problems))
        match.best = manifest_nodes_near(draft->manifest, LEASE_PREFAB, match.wanted);
    if (!draft->incomplete)
        problems_add_unknown(draft->problems, place, "no prefab", &match,
                             "define it under \"prefabs\", in this manifest or another");
    return NULL;
}

/* Load lists. One that is out of date must still load, so the catalog is not asked. */

static void add_member(problems *problems, buffer *members, recipe recipe, const json_t *json,
                       const place *place) {
    const char *path = expect_text(problems, json, place);
    record_head head = record_head_of(recipe);
    if (path && (!*path || strlen(path) > PROTOCOL_NAME_BYTES))
        problems_add(problems, place, "a path must have from 1 to %d bytes", PROTOCOL_NAME_BYTES);
    else if (path && buffer_add(members, head.text, strlen(head.text)))
        buffer_add(members, path, strlen(path) + 1);
}

static void read_texture(problems *problems, buffer *members, json_t *json, const place *place) {
    static const char *const keys[] = {"texture", "max_side", "linear", NULL};
    expect_object(problems, json, place, keys);
    uint32_t max_side = 0;
    expect_whole(problems, json_object_get(json, "max_side"), PLACE_KEY(place, "max_side"),
                 UINT32_MAX, &max_side);
    bool linear =
        expect_bool(problems, json_object_get(json, "linear"), PLACE_KEY(place, "linear"));
    recipe recipe = {
        .form = FORM_TEXTURE, .max_side = texture_side_limit(max_side), .linear = linear};
    add_member(problems, members, recipe, json_object_get(json, "texture"),
               PLACE_KEY(place, "texture"));
}

static void read_member(problems *problems, buffer *members, json_t *json, const place *place) {
    static const char *const keys[] = {"image", "sound", NULL};
    if (json_is_string(json)) {
        add_member(problems, members, (recipe){0}, json, place);
    } else if (json_object_get(json, "texture")) {
        read_texture(problems, members, json, place);
    } else if (json_object_size(json) != 1) {
        expect_failed(problems, json, place,
                      "a path, {\"image\": PATH}, {\"sound\": PATH} or {\"texture\": PATH}");
    } else if (expect_object(problems, json, place, keys)) {
        for (size_t i = 0; keys[i]; i++)
            add_member(problems, members, (recipe){.form = (uint8_t)(FORM_IMAGE + i)},
                       json_object_get(json, keys[i]), PLACE_KEY(place, keys[i]));
    }
}

void draft_read_load_list(draft *draft, const definition *definition) {
    size_t count = json_array_size(definition->json);
    if (count > MANIFEST_MAX_LOAD_LIST) {
        problems_add(draft->problems, &definition->place,
                     "it has %zu assets, over the limit of %d; split it", count,
                     MANIFEST_MAX_LOAD_LIST);
        return;
    }
    expect_list(draft->problems, definition->json, &definition->place);
    buffer members = {0};
    for (size_t i = 0; i < count; i++)
        read_member(draft->problems, &members, json_array_get(definition->json, i),
                    PLACE_ITEM(&definition->place, i));
    if (members.failed)
        problems_no_memory(draft->problems);
    manifest_node *node = definition->manifest_node;
    node->members = region_copy(&draft->manifest->memory, members.data, members.size_bytes);
    node->members_bytes = members.size_bytes;
    buffer_free(&members);
}
