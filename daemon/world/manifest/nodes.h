/* What stays of the manifests once they are loaded: a graph of needs, and the blueprints. */
#ifndef WORLD_MANIFEST_NODES_H
#define WORLD_MANIFEST_NODES_H

#include "world/manifest/contents.h"

/* Manifest nodes that name the same thing share one. */
typedef struct need {
    const char *text; /* a pattern, or a path as its mount spells it */
    bool is_pattern;
} need;

/* Something that can be leased by name: an asset that has needs, a group, a prefab, a cell or a
 * load list. */
typedef struct manifest_node {
    const char *name; /* first, for table_has_name */
    lease_kind kind;
    const char *file; /* that defines it */
    const char *json; /* a prefab's, from which a layer makes a copy to build on */
    const need **needs;
    const struct manifest_node **prefabs; /* those whose needs are its own too */
    size_t need_count, prefab_count;
    entry blueprint; /* no origin for an asset or a group */
    /* A map's layers: its `blueprint` is their bytes. Only a request that asks takes it in. */
    struct manifest_node *tilemap;
    const error *failure; /* a tilemap's, for each request that takes it in; or NULL */
    const char *members;  /* a load list's: see RECORDING_VARIABLE */
    size_t members_bytes;
    struct definition *definition; /* only while loading */
} manifest_node;

/* "asset", "group", "prefab", "cell" or "load list". */
const char *manifest_node_kind_name(lease_kind kind);

bool manifest_nodes_add(manifest *manifest, manifest_node *manifest_node);

/* These look in the base too. */
manifest_node *manifest_nodes_find(const manifest *manifest, lease_kind kind, const char *name);

/* The manifest node of the asset whose entry has this path. `lookup` keeps its own path, and says
 * whether it gave up. */
const manifest_node *manifest_nodes_find_asset(const manifest *manifest, lookup *lookup,
                                               const char *path);

/* The name that a mistyped one most likely meant, or NULL. */
const char *manifest_nodes_near(const manifest *manifest, lease_kind kind, const char *name);

#endif
