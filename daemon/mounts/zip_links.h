/* Makes each symbolic link in a zip stand for what it leads to in the same zip: a file, or a folder
 * with all that is in it. Any other link keeps its flaw. */
#ifndef MOUNTS_ZIP_LINKS_H
#define MOUNTS_ZIP_LINKS_H

#include "mounts/mount.h"

/* Zeroed, it is empty. */
typedef struct zip_links {
    struct zip_link *items;
    size_t count, capacity;
} zip_links;

bool zip_links_add(zip_links *links, const mount *mount, const tree_node *node);
void zip_links_free(zip_links *links);

/* Call it once all entries are in the mount's tree, which may then grow to `most_node_bytes`. */
bool zip_links_resolve(zip_links *links, mount *mount, uint64_t most_node_bytes, error *error);

#endif
