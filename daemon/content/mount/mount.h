/* One directory or zip in a catalog. */
#ifndef MOUNT_MOUNT_H
#define MOUNT_MOUNT_H

#include "base/buffer.h"
#include "content/catalog.h"
#include "content/mount/tree.h"
#include "content/origin.h"

typedef struct mount {
    uint32_t id;
    char *spec;
    char *location; /* the spec's two halves */
    char *prefix;
    catalog_options options;
    origin *origin;
    tree tree;
    buffer left_out;
    bool changed; /* since a watch last cleared this */
} mount;

mount *mount_open(const char *spec, const catalog_options *options, error *error);
void mount_close(mount *mount);

/* Opens what is at the mount's location now. A directory keeps its index, for the caller to bring
 * up to date. On failure the mount is as it was. */
bool mount_reopen(mount *mount, error *error);

static inline bool mount_is_zip(const mount *mount) {
    return mount->origin->kind == ORIGIN_ZIP;
}

/* Sets `found` to the file, or else the folder, or to NULL. False is a failure to find out. */
bool mount_find(mount *mount, tree_key key, tree_node **found, error *error);

entry mount_entry(const mount *mount, const tree_node *node);

/* For the code that fills the index: tree_add within the limit, and a note of a name that cannot be
 * served. */
tree_node *mount_add(mount *mount, const char *path, bool is_folder, error *error);
bool mount_fail_entries(const mount *mount, error *error);
bool mount_leave_out(mount *mount, const error *why, error *error);

#endif
