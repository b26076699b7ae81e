/* What the manifests say, merged and checked: what assets need, groups, prefabs and cells. */
#ifndef WORLD_MANIFEST_CONTENTS_H
#define WORLD_MANIFEST_CONTENTS_H

#include "base/buffer.h"
#include "base/table.h"
#include "mounts/catalog.h"
#include "protocol/protocol.h"
#include "system/region.h"

enum { MANIFEST_NODE_KINDS = LEASE_LOAD_LIST + 1 }; /* no node is a mount */

typedef struct manifest_cell {
    const char *name;
    const char *layer;   /* or NULL */
    unsigned dimensions; /* 2 or 3, or 0 for a level with no bounds */
    double min[3], max[3];
} manifest_cell;

/* Nothing in it changes once it is loaded. A client's can be a layer on the daemon's, which must
 * outlast it. Its prefabs and cells are then those of both, and its files only its own. */
typedef struct manifest {
    const struct manifest *base; /* or NULL */
    const char **prefab_names;   /* sorted */
    manifest_cell *cells;
    const char **files; /* all that were read from the disk, tilesets and templates too, to watch */
    size_t prefab_count, cell_count, file_count;
    /* Of the bytes that were read from those files, for the daemon's manifests and for a client's
     * own. They are the same in every daemon. */
    uint64_t disk_version, own_disk_version;

    /* The rest is for world/ alone. */
    region memory;
    table manifest_nodes[MANIFEST_NODE_KINDS];
    table bare_classes; /* of objects, that name no prefab */
    uint64_t flat_bytes;
    struct manifest_input *inputs;
    buffer warnings, own_files;
} manifest;

void manifest_destroy(manifest *manifest);

/* Visits all that a lease must hold, once each. First come its own bytes: the asset, or the
 * blueprint of a prefab or a cell, whose path is absolute so that it is no asset's. A group has
 * none. Entries are borrowed for the visit. A quick lookup may give up after some visits. */
bool manifest_expand(const manifest *manifest, lookup *lookup, lease_kind kind, const char *name,
                     entry_visitor *visit, void *user, error *error);

/* The same for a cell. If it is a map, its tilemap comes second, and what that needs comes too. */
bool manifest_expand_with_tilemap(const manifest *manifest, lookup *lookup, const char *cell,
                                  entry_visitor *visit, void *user, error *error);

/* The members last as long as the manifest. RECORDING_VARIABLE describes them. */
bool manifest_load_list(const manifest *manifest, const char *name, const char **members,
                        size_t *size_bytes, error *error);

bool manifest_has_cell(const manifest *manifest, const char *name);

#endif
