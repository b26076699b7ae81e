/* One directory or zip. A mount is counted, and catalogs share it. Once another thread can see a
 * mount it never changes, except that an unwatched directory keeps its newest tree as a cache. */
#ifndef MOUNTS_MOUNT_H
#define MOUNTS_MOUNT_H

#include "base/buffer.h"
#include "files/entry.h"
#include "files/origin.h"
#include "mounts/catalog.h"
#include "mounts/owned_tree.h"

#include <pthread.h>

typedef struct mount {
    atomic_size_t ref_count;
    char *spec;
    char *location; /* the spec's two halves */
    char *prefix;
    catalog_options options;
    origin *origin;
    owned_tree *tree;          /* read an unwatched directory's through mount_hold_tree */
    pthread_mutex_t tree_lock; /* held only to read or replace that pointer */
    buffer left_out;
    bool is_frozen;   /* a directory whose tree is all that it has, whatever the disk has now */
    uint64_t version; /* 0 until mount_version has worked it out */
} mount;

mount *mount_open(const char *spec, const roots *roots, const catalog_options *options,
                  error *error);
mount *mount_retain(mount *mount);
void mount_release(mount *mount);

/* For a watch: a mount like `from` with a tree that may be changed, and must then be sealed. With
 * `reopen` it has what is at the location now. A directory keeps its names, for the caller to bring
 * up to date. */
mount *mount_copy(mount *from, bool reopen, error *error);

/* Returns a mount with the files that `from` has now, and which never has others. */
mount *mount_freeze(mount *from, error *error);

/* A frozen mount with no files yet. Fill its tree, and seal it. */
mount *mount_empty(const char *spec, const char *prefix, origin *origin,
                   const catalog_options *options, error *error);

/* Of a zip or a frozen directory. It is the same in every daemon. One thread at a time may ask. */
uint64_t mount_version(mount *mount);

/* Whether mounting `spec` now would open the same directory, or the same zip with no change. */
bool mount_is_current(const mount *mount, const char *spec, const catalog_options *options);

static inline bool mount_is_zip(const mount *mount) {
    return mount->origin->kind == ORIGIN_ZIP;
}

static inline bool mount_is_unwatched(const mount *mount) {
    return !mount_is_zip(mount) && !mount->options.watched;
}

/* The caller releases the tree. */
owned_tree *mount_hold_tree(mount *mount);
void mount_replace_tree(mount *mount, owned_tree *sealed);

/* The entry's path is the node's. */
entry mount_entry(const mount *mount, const tree_node *node);

/* For the code that fills a tree: owned_tree_add within the limit, and a note of a name that cannot
 * be served. */
tree_node *mount_add(const mount *mount, owned_tree *tree, const char *path, bool is_folder,
                     error *error);
bool mount_fail_entries(const mount *mount, error *error);
bool mount_leave_out(mount *mount, const error *why, error *error);

/* Fills a zip's tree from its central directory, in linear time. Of two entries with one name, the
 * later is served. */
bool zip_index(mount *mount, error *error);

typedef struct zip_link {
    tree_ref node;   /* set this, and zero the rest */
    tree_ref target; /* what it leads to in the end, which is no link; or 0 */
    bool followed;
} zip_link;

/* Call it once all entries are in the mount's tree, which may then grow to `most_node_bytes`. */
bool zip_links_resolve(mount *mount, zip_link *links, size_t count, uint64_t most_node_bytes,
                       error *error);

/* A spec whose last name has a `*` is a pattern, and stands for a mount of each match. Any other
 * stands for itself. Adds those to `specs`, from the bottom, each with its zero byte. A pattern
 * with no match fails. */
bool mount_matches(const char *spec, const mount_placing *placing, bool ignore_case, buffer *specs,
                   error *error);

/* The length of PATH in PATH or PATH::PREFIX. */
size_t mount_location_bytes(const char *spec);

/* catalog.c: the inside of a catalog, for the files that make it up and for the watch. */

typedef struct layer {
    mount *mount;
    mount *original; /* while `mount` is a draft, the mount that it is a copy of */
    uint32_t id;
    uint32_t first_id; /* of the first match of its pattern, or else its own */
} layer;

struct catalog {
    catalog_options options;
    layer *layers; /* from the bottom */
    size_t count, capacity;
};

/* Takes the mount, which is NULL after a failure. `first_id` is 0 before a pattern's first match.
 */
bool catalog_insert(catalog *catalog, mount *mount, size_t at, uint32_t *first_id, error *error);

/* NULL once it is unmounted. */
layer *catalog_layer_by_id(const catalog *catalog, uint32_t id);

/* For a watch. A catalog's mounts may be in use on other threads, so a change is made in a draft,
 * which takes its mount's place. `reopen` is as for mount_copy. On failure the changes so far stay.
 */
mount *layer_draft(layer *layer, bool reopen, error *error);

/* Keeps the drafts that differ, puts back the other mounts, and returns whether any differed. */
bool catalog_commit_drafts(catalog *catalog);

#endif
