#include "content/manifest/units.h"

#include "base/text.h"
#include "content/asset_path.h"

#include <stdlib.h>
#include <string.h>

const char *unit_kind_name(lease_kind kind) {
    static const char *const names[UNIT_KINDS] = {"asset", "group", "prefab", "cell"};
    return names[kind];
}

/* The same for paths that differ only in case: see is_same_asset. */
static uint64_t hash_name(lease_kind kind, const char *name) {
    return kind == LEASE_ASSET ? asset_path_hash(name, true) : hash_text(name);
}

static bool has_name(const void *item, const void *name) {
    return strcmp(((const unit *)item)->name, name) == 0;
}

bool units_add(manifest *manifest, unit *unit) {
    return table_add(&manifest->units[unit->kind], hash_name(unit->kind, unit->name), unit);
}

unit *units_find(const manifest *manifest, lease_kind kind, const char *name) {
    return table_find(&manifest->units[kind], hash_name(kind, name), has_name, name);
}

typedef struct asset_key {
    catalog *catalog;
    const char *path;
} asset_key;

/* Where case is ignored, a mod mounted later may spell an asset another way. It keeps its needs. */
static bool is_same_asset(const void *item, const void *key) {
    const unit *unit = item;
    const asset_key *asset = key;
    if (strcmp(unit->name, asset->path) == 0)
        return true;
    entry entry;
    error ignored;
    return asset_path_compare_folded(unit->name, asset->path) == 0 &&
           catalog_find(asset->catalog, unit->name, &entry, &ignored) &&
           strcmp(entry.path, asset->path) == 0;
}

const unit *units_find_asset(const manifest *manifest, catalog *catalog, const char *path) {
    const table *assets = &manifest->units[LEASE_ASSET];
    if (assets->count == 0)
        return NULL;
    return table_find(assets, hash_name(LEASE_ASSET, path), is_same_asset,
                      &(asset_key){catalog, path});
}

const char *units_near(const manifest *manifest, lease_kind kind, const char *name) {
    near_match match = {.wanted = name};
    size_t cursor = 0;
    for (const unit *unit; (unit = table_next(&manifest->units[kind], &cursor));)
        near_match_offer(&match, unit->name);
    return match.best;
}

void manifest_destroy(manifest *manifest) {
    if (!manifest)
        return;
    for (size_t kind = 0; kind < UNIT_KINDS; kind++) {
        size_t cursor = 0;
        for (const unit *unit; (unit = table_next(&manifest->units[kind], &cursor));)
            if (unit->blueprint.origin)
                origin_release(unit->blueprint.origin);
        table_free(&manifest->units[kind]);
    }
    region_free(&manifest->memory);
    free(manifest);
}

size_t manifest_prefab_count(const manifest *manifest) {
    return manifest->units[LEASE_PREFAB].count;
}

const char *manifest_prefab_name(const manifest *manifest, size_t index) {
    return manifest->prefab_names[index];
}

size_t manifest_cell_count(const manifest *manifest) {
    return manifest->cell_count;
}

const manifest_cell *manifest_cell_at(const manifest *manifest, size_t index) {
    return &manifest->cells[index];
}

const char *const *manifest_files(const manifest *manifest, size_t *count) {
    *count = manifest->file_count;
    return manifest->files;
}
