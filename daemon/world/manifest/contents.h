/* What the manifests say, merged and checked: what assets need, groups, prefabs and cells. */
#ifndef WORLD_MANIFEST_CONTENTS_H
#define WORLD_MANIFEST_CONTENTS_H

#include "mounts/catalog.h"
#include "protocol/protocol.h"

typedef struct manifest manifest;

void manifest_destroy(manifest *manifest);

/* Visits all that a lease must hold, once each. First come its own bytes: the asset, or the
 * blueprint of a prefab or a cell, whose path is absolute so that it is no asset's. A group has
 * none. Entries are borrowed for the visit. A quick lookup may give up after some visits. */
bool manifest_expand(const manifest *manifest, lookup *lookup, lease_kind kind, const char *name,
                     entry_visitor *visit, void *user, error *error);

/* The same for a cell. If it is a map, its tilemap comes second, and what that needs comes too. */
bool manifest_expand_with_tilemap(const manifest *manifest, lookup *lookup, const char *cell,
                                  entry_visitor *visit, void *user, error *error);

/* The members last as long as the manifest. QUERY_LOAD_LIST describes them. */
bool manifest_load_list(const manifest *manifest, const char *name, const char **members,
                        size_t *size_bytes, error *error);

/* Prefabs are sorted by name. */
size_t manifest_prefab_count(const manifest *manifest);
const char *manifest_prefab_name(const manifest *manifest, size_t index);

typedef struct manifest_cell {
    const char *name;
    unsigned dimensions; /* 2 or 3, or 0 for a level with no bounds */
    double min[3], max[3];
} manifest_cell;

bool manifest_has_cell(const manifest *manifest, const char *name);
size_t manifest_cell_count(const manifest *manifest);
const manifest_cell *manifest_cell_at(const manifest *manifest, size_t index);

/* Every file that was read from the disk, tilesets and templates too, to watch. */
const char *const *manifest_files(const manifest *manifest, size_t *count);

#endif
