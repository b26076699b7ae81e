/* What the manifests say, merged and checked: what assets need, groups, prefabs and cells. */
#ifndef WORLD_MANIFEST_H
#define WORLD_MANIFEST_H

#include "base/buffer.h"
#include "mounts/catalog.h"
#include "protocol/protocol.h"

typedef struct manifest manifest;

/* Reads JSON manifests, Tiled maps and Tiled worlds; there may be none. On failure it gives NULL,
 * with a printable line in `problems` for each thing that is wrong. */
manifest *manifest_load(const char *const *files, size_t file_count, const catalog *catalog,
                        buffer *problems);

/* As manifest_load. The files from `first_own` on are a client's: they, and all that they name on
 * disk, must be inside `roots`. `left_roots` says whether one was not. */
manifest *manifest_load_within(const char *const *files, size_t file_count, size_t first_own,
                               const roots *roots, const catalog *catalog, buffer *problems,
                               bool *left_roots);
void manifest_destroy(manifest *manifest);

/* A printable line for each thing that is odd in the files, or "". */
const char *manifest_warnings(const manifest *manifest);

/* As manifest_load, but it lists far more, and it lists the warnings on failure too. */
manifest *manifest_check(const char *const *files, size_t file_count, const catalog *catalog,
                         buffer *problems, buffer *warnings);

/* Visits all that a lease must hold, once each. First come its own bytes: the asset, or the
 * blueprint of a prefab or a cell, whose path is absolute so that it is no asset's. A group has
 * none. Entries are borrowed for the visit. A quick lookup may give up after some visits. */
bool manifest_expand(const manifest *manifest, lookup *lookup, lease_kind kind, const char *name,
                     entry_visitor *visit, void *user, error *error);

/* The same for a cell. If it is a map, its tilemap comes second, and what that needs comes too. */
bool manifest_expand_with_tilemap(const manifest *manifest, lookup *lookup, const char *cell,
                                  entry_visitor *visit, void *user, error *error);

/* The records last as long as the manifest. QUERY_LOAD_LIST describes them. */
bool manifest_load_list(const manifest *manifest, const char *name, const char **records,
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

/* Of the bytes that were read from those files, for the daemon's manifests and for a client's own.
 * They are the same in every daemon. */
uint64_t manifest_disk_version(const manifest *manifest);
uint64_t manifest_own_disk_version(const manifest *manifest);

/* Whether a file that was read from the mounts differs in `catalog`, or a map has come or gone in
 * the folder of a world that finds its maps by a pattern. It may wait for the disk. */
bool manifest_is_stale(const manifest *manifest, const catalog *catalog);

#endif
