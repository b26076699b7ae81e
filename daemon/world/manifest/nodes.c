#include "world/manifest/nodes.h"

#include "base/text.h"
#include "files/entry.h"

#include <stdlib.h>
#include <string.h>

const char *manifest_node_kind_name(lease_kind kind) {
    static const char *const names[MANIFEST_NODE_KINDS] = {"asset", "group", "prefab",
                                                           "cell", [LEASE_LOAD_LIST] = "load list"};
    return names[kind];
}

/* The same for paths that differ only in case: see is_same_asset. */
static uint64_t hash_name(lease_kind kind, const char *name) {
    return kind == LEASE_ASSET ? asset_path_hash(name, true) : hash_text(name);
}

bool manifest_nodes_add(manifest *manifest, manifest_node *manifest_node) {
    return table_add(&manifest->manifest_nodes[manifest_node->kind],
                     hash_name(manifest_node->kind, manifest_node->name), manifest_node);
}

manifest_node *manifest_nodes_find(const manifest *manifest, lease_kind kind, const char *name) {
    manifest_node *own =
        table_find(&manifest->manifest_nodes[kind], hash_name(kind, name), table_has_name, name);
    return own || !manifest->base ? own : manifest_nodes_find(manifest->base, kind, name);
}

typedef struct asset_key {
    lookup *lookup;
    const char *path;
} asset_key;

/* Where case is ignored, a mod mounted later may spell an asset another way. It keeps its needs. */
static bool is_same_asset(const void *item, const void *key) {
    const manifest_node *manifest_node = item;
    const asset_key *asset = key;
    if (strcmp(manifest_node->name, asset->path) == 0)
        return true;
    if (asset_path_compare_folded(manifest_node->name, asset->path) != 0)
        return false;
    lookup other = {.catalog = asset->lookup->catalog, .quick = asset->lookup->quick};
    entry entry;
    error ignored;
    bool same = catalog_find(&other, manifest_node->name, &entry, &ignored) &&
                strcmp(entry.path, asset->path) == 0;
    asset->lookup->gave_up |= other.gave_up;
    asset->lookup->unwatched |= other.unwatched;
    asset->lookup->work_ns += other.work_ns;
    return same;
}

const manifest_node *manifest_nodes_find_asset(const manifest *manifest, lookup *lookup,
                                               const char *path) {
    const table *assets = &manifest->manifest_nodes[LEASE_ASSET];
    const manifest_node *own = assets->count == 0
                                   ? NULL
                                   : table_find(assets, hash_name(LEASE_ASSET, path), is_same_asset,
                                                &(asset_key){lookup, path});
    return own || !manifest->base ? own : manifest_nodes_find_asset(manifest->base, lookup, path);
}

const char *manifest_nodes_near(const manifest *manifest, lease_kind kind, const char *name) {
    near_match match = {.wanted = name};
    for (; manifest; manifest = manifest->base) {
        size_t cursor = 0;
        for (const manifest_node *manifest_node;
             (manifest_node = table_next(&manifest->manifest_nodes[kind], &cursor));)
            near_match_offer(&match, manifest_node->name);
    }
    return match.best;
}

static void release_bytes(const manifest_node *manifest_node) {
    if (manifest_node->blueprint.origin)
        origin_release(manifest_node->blueprint.origin);
    if (manifest_node->tilemap)
        release_bytes(manifest_node->tilemap);
}

void manifest_destroy(manifest *manifest) {
    if (!manifest)
        return;
    for (size_t kind = 0; kind < MANIFEST_NODE_KINDS; kind++) {
        size_t cursor = 0;
        for (const manifest_node *manifest_node;
             (manifest_node = table_next(&manifest->manifest_nodes[kind], &cursor));)
            release_bytes(manifest_node);
        table_free(&manifest->manifest_nodes[kind]);
    }
    table_free_with(&manifest->bare_classes, free);
    buffer_free(&manifest->warnings);
    buffer_free(&manifest->own_files);
    region_free(&manifest->memory);
    free(manifest);
}

bool manifest_load_list(const manifest *manifest, const char *name, const char **members,
                        size_t *size_bytes, error *error) {
    const manifest_node *found = manifest_nodes_find(manifest, LEASE_LOAD_LIST, name);
    if (found) {
        *members = found->members;
        *size_bytes = found->members_bytes;
        return true;
    }
    return FAIL(error, ASSETD_NOT_FOUND,
                "no load list \"%s\"; make one with assetctl record, and add it to the manifests",
                name);
}

bool manifest_has_cell(const manifest *manifest, const char *name) {
    return manifest_nodes_find(manifest, LEASE_CELL, name) != NULL;
}
