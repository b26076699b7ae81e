/* A document's top level, and its assets, groups, prefabs, cells and load lists. */
#include "world/manifest/draft.h"

#include "base/array.h"
#include "system/json.h"
#include "world/manifest/expect.h"
#include "world/manifest/limits.h"

#include <string.h>

enum { DEFAULT_POOL_MAX = 64 };

static const char *const SECTIONS[MANIFEST_NODE_KINDS] = {
    "assets", "groups", "prefabs", "cells", [LEASE_LOAD_LIST] = "load_lists"};

/* An asset goes by its mount's spelling. One that is missing is still read, for its problems. */
static const char *name_manifest_node(draft *draft, manifest_node *manifest_node, const char *key,
                                      const place *place) {
    if (manifest_node->kind == LEASE_ASSET) {
        const need *asset = draft_need(draft, key, false, place);
        return asset ? asset->text : key;
    }
    expect_name(draft->problems, key, place);
    const char *section = SECTIONS[manifest_node->kind];
    manifest_node->blueprint.path = region_printf(&draft->manifest->memory, "/%s/%s", section, key);
    return manifest_node->blueprint.path ? manifest_node->blueprint.path + strlen(section) + 2
                                         : NULL;
}

/* Returns a node that has yet to be added to the manifest, or NULL. */
static manifest_node *define(draft *draft, const document *document, lease_kind kind,
                             const char *key, json_t *json) {
    definition *added = region_take(&draft->memory, sizeof *added);
    manifest_node *manifest_node = region_take(&draft->manifest->memory, sizeof *manifest_node);
    if (!added || !manifest_node)
        return NULL;
    *added = (definition){
        .manifest_node = manifest_node,
        .document = document,
        .json = json,
        .section = {.parent = &document->file, .key = SECTIONS[kind]},
        .place = {.parent = &added->section, .key = key},
        .node_list = {.parent = &added->place, .key = kind == LEASE_CELL ? "objects" : "children"}};
    *manifest_node = (struct manifest_node){.kind = kind, .definition = added};
    manifest_node->name = name_manifest_node(draft, manifest_node, key, &added->place);
    if (!manifest_node->name)
        return NULL;
    *draft->last = added;
    draft->last = &added->next;
    return manifest_node;
}

static const char *keep_json(draft *draft, const json_t *json) {
    buffer text = {0};
    buffer_add_json(&text, json, JSON_COMPACT);
    const char *kept = text.failed ? NULL : region_text(&draft->manifest->memory, text.data);
    if (!kept)
        problems_no_memory(draft->problems);
    buffer_free(&text);
    return kept;
}

const manifest_node *draft_copy_prefab(draft *draft, const manifest_node *prefab) {
    source source = {
        .file = prefab->file, .text = prefab->json, .size_bytes = strlen(prefab->json)};
    region *before = source_use_region(&draft->memory);
    json_t *json = source_parse_json(&source, draft->problems);
    source_use_region(before);
    document *own = region_copy(&draft->memory, &(document){.file.key = prefab->file}, sizeof *own);
    manifest_node *copy = json && own ? define(draft, own, LEASE_PREFAB, prefab->name, json) : NULL;
    if (copy && manifest_nodes_add(draft->manifest, copy))
        return copy;
    problems_no_memory(draft->problems);
    return NULL;
}

static void declare(draft *draft, const document *document, const char *file, lease_kind kind,
                    const char *key, json_t *json) {
    manifest_node *manifest_node = define(draft, document, kind, key, json);
    if (!manifest_node)
        return;
    manifest_node->file = file;
    if (kind == LEASE_PREFAB && !draft->manifest->base)
        manifest_node->json = keep_json(draft, json);
    const struct manifest_node *earlier =
        manifest_nodes_find(draft->manifest, kind, manifest_node->name);
    if (earlier)
        problems_add(draft->problems, &manifest_node->definition->place,
                     "%s \"%s\" is defined twice, first in %s; remove or rename one",
                     manifest_node_kind_name(kind), manifest_node->name, earlier->file);
    else if (!manifest_nodes_add(draft->manifest, manifest_node))
        problems_no_memory(draft->problems);
}

/* Gives false for a later format, of which nothing can be judged. */
static bool check_version(problems *problems, const document *document) {
    const json_t *version = json_object_get(document->root, "version");
    const place *place = PLACE_KEY(&document->file, "version");
    if (json_number_value(version) >= 2)
        return PROBLEM(problems, place, "version %.15g needs a newer assetd; this one reads 1",
                       json_number_value(version));
    if (!version)
        problems_add(problems, &document->file, "no version; add \"version\": 1");
    else if (json_number_value(version) != 1)
        expect_failed(problems, version, place, "the number 1");
    return true;
}

void draft_declare(draft *draft, const document *document) {
    static const char *const keys[] = {"version", "assets",     "groups",  "prefabs",
                                       "cells",   "load_lists", "$schema", NULL};
    problems *problems = draft->problems;
    json_t *root = document->root;
    if (!expect_object(problems, root, &document->file, NULL) ||
        !check_version(problems, document)) {
        draft->incomplete = true;
        return;
    }
    expect_object(problems, root, &document->file, keys);
    expect_text(problems, json_object_get(root, "$schema"), PLACE_KEY(&document->file, "$schema"));
    const char *file = region_text(&draft->manifest->memory, document->file.key);
    for (lease_kind kind = LEASE_ASSET; file && kind <= LEASE_LOAD_LIST; kind++) {
        if (!SECTIONS[kind])
            continue;
        json_t *section = json_object_get(root, SECTIONS[kind]), *json;
        expect_object(problems, section, PLACE_KEY(&document->file, SECTIONS[kind]), NULL);
        const char *key;
        json_object_foreach(section, key, json) {
            declare(draft, document, file, kind, key, json);
        }
    }
}

static void read_pool(problems *problems, definition *prefab) {
    static const char *const keys[] = {"warm", "max", NULL};
    json_t *pool = json_object_get(prefab->json, "pool");
    const place *place = PLACE_KEY(&prefab->place, "pool");
    expect_object(problems, pool, place, keys);
    expect_whole(problems, json_object_get(pool, "warm"), PLACE_KEY(place, "warm"),
                 MANIFEST_MAX_POOL, &prefab->pool_warm);
    prefab->pool_max = MAX(prefab->pool_warm, (uint32_t)DEFAULT_POOL_MAX);
    expect_whole(problems, json_object_get(pool, "max"), PLACE_KEY(place, "max"), MANIFEST_MAX_POOL,
                 &prefab->pool_max);
    if (prefab->pool_max < prefab->pool_warm)
        problems_add(problems, place, "max (%u) is below warm (%u); raise it or leave it out",
                     prefab->pool_max, prefab->pool_warm);
}

static void read_bounds(problems *problems, const definition *definition, manifest_cell *cell) {
    const json_t *min = json_object_get(definition->json, "min");
    const json_t *max = json_object_get(definition->json, "max");
    const place *place = &definition->place;
    unsigned low = expect_numbers(problems, min, PLACE_KEY(place, "min"), 2, 3, cell->min);
    unsigned high = expect_numbers(problems, max, PLACE_KEY(place, "max"), 2, 3, cell->max);
    if (!min != !max)
        problems_add(problems, place, "give both \"min\" and \"max\", or neither for a level");
    if (low && high && low != high)
        problems_add(problems, place, "\"min\" has %u numbers and \"max\" has %u; make them alike",
                     low, high);
    cell->dimensions = MIN(low, high);
    for (unsigned i = 0; i < cell->dimensions; i++)
        if (cell->min[i] > cell->max[i])
            problems_add(problems, place, "min[%u] (%.15g) is above max[%u] (%.15g); swap them", i,
                         cell->min[i], i, cell->max[i]);
}

/* Comes before the cell's objects, so a prefab that it has used already is in the list twice. */
static void read_pools(draft *draft, definition *cell) {
    json_t *list = json_object_get(cell->json, "pools");
    const place *place = PLACE_KEY(&cell->place, "pools");
    if (!expect_list(draft->problems, list, place))
        return;
    cell->pools = region_take(&draft->memory, json_array_size(list) * sizeof(char *));
    for (size_t i = 0; cell->pools && i < json_array_size(list); i++) {
        size_t before_bytes = draft->prefabs.size_bytes;
        definition *prefab =
            draft_need_prefab(draft, json_array_get(list, i), PLACE_ITEM(place, i));
        if (prefab && draft->prefabs.size_bytes > before_bytes)
            cell->pools[cell->pool_count++] = prefab->manifest_node->name;
    }
}

static void read_cell(draft *draft, definition *definition) {
    manifest *manifest = draft->manifest;
    manifest_cell cell = {.name = definition->manifest_node->name};
    read_bounds(draft->problems, definition, &cell);
    const place *place = PLACE_KEY(&definition->place, "layer");
    const char *layer =
        expect_text(draft->problems, json_object_get(definition->json, "layer"), place);
    if (layer && *layer && expect_name(draft->problems, layer, place) &&
        !(cell.layer = region_text(&manifest->memory, layer)))
        problems_no_memory(draft->problems);
    if (manifest_nodes_find(manifest, LEASE_CELL, cell.name) == definition->manifest_node) {
        definition->cell = &manifest->cells[manifest->cell_count];
        manifest->cells[manifest->cell_count++] = cell;
    }
    read_pools(draft, definition);
    draft_read_nodes(draft, json_object_get(definition->json, "objects"));
}

static void read_body(draft *draft, definition *definition) {
    static const char *const keys[MANIFEST_NODE_KINDS][7] = {
        [LEASE_ASSET] = {"needs"},
        [LEASE_PREFAB] = {"needs", "pool", "components", "children"},
        [LEASE_CELL] = {"min", "max", "needs", "pools", "objects", "layer"}};
    lease_kind kind = definition->manifest_node->kind;
    json_t *json = definition->json;
    if (kind == LEASE_LOAD_LIST) {
        draft_read_load_list(draft, definition);
        return;
    }
    if (kind == LEASE_GROUP) {
        draft_read_needs(draft, json, &definition->place);
        return;
    }
    if (!expect_object(draft->problems, json, &definition->place, keys[kind]))
        return;
    draft_read_needs(draft, json_object_get(json, "needs"), PLACE_KEY(&definition->place, "needs"));
    if (kind == LEASE_CELL)
        read_cell(draft, definition);
    if (kind == LEASE_PREFAB) {
        read_pool(draft->problems, definition);
        draft_read_values(draft, json, &definition->place, &definition->values);
        draft_read_nodes(draft, json_object_get(json, "children"));
    }
}

static void begin_needs(draft *draft, definition *definition) {
    draft->current = definition;
    buffer_clear(&draft->needs);
    buffer_clear(&draft->prefabs);
}

static void keep_needs(draft *draft, manifest_node *manifest_node) {
    if (draft->needs.failed || draft->prefabs.failed)
        problems_no_memory(draft->problems);
    region *memory = &draft->manifest->memory;
    manifest_node->needs = region_copy(memory, draft->needs.data, draft->needs.size_bytes);
    manifest_node->need_count = draft->needs.size_bytes / sizeof(void *);
    manifest_node->prefabs = region_copy(memory, draft->prefabs.data, draft->prefabs.size_bytes);
    manifest_node->prefab_count = draft->prefabs.size_bytes / sizeof(void *);
}

static void read_tilemap(draft *draft, const definition *cell) {
    const document *document = cell->document;
    manifest_node *owner = cell->manifest_node;
    if (!document->tilemap.origin ||
        manifest_nodes_find(draft->manifest, LEASE_CELL, owner->name) != owner)
        return;
    manifest_node tilemap = {
        .name = owner->name, .kind = LEASE_CELL, .blueprint = document->tilemap};
    if (document->tilemap_failure)
        tilemap.failure =
            region_copy(&draft->manifest->memory, document->tilemap_failure, sizeof(error));
    definition *user = region_take(&draft->memory, sizeof *user);
    owner->tilemap = user ? region_copy(&draft->manifest->memory, &tilemap, sizeof tilemap) : NULL;
    if (!owner->tilemap)
        return;
    origin_retain(tilemap.blueprint.origin);
    begin_needs(draft, user);
    json_t *paths = document->tilemap_needs;
    for (void *at = json_object_iter(paths); at; at = json_object_iter_next(paths, at))
        draft_need(draft, json_object_iter_key(at), false, &document->file);
    keep_needs(draft, owner->tilemap);
}

void draft_read(draft *draft, definition *definition) {
    begin_needs(draft, definition);
    read_body(draft, definition);
    keep_needs(draft, definition->manifest_node);
    read_tilemap(draft, definition);
}
