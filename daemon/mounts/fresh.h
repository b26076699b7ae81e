/* Asks the disk during a lookup in a directory mount, so that the answer is as the disk has it now.
 *
 * A file is asked for afresh at each use. Names come from the mount's cached tree, once each folder
 * that matters is known to have its old version. If a folder has changed, the lookup reads it into
 * its own copy of the tree, and leaves that copy for later lookups. So no lookup waits for another.
 *
 * A quick lookup gives up where it would have to wait, or to read a folder. */
#ifndef MOUNTS_FRESH_H
#define MOUNTS_FRESH_H

#include "mounts/mount.h"

/* Sets the kind of `node` and describes it. The node is not live if there is no such file or
 * folder. The path of `node` is not used. False is a failure to find out. */
bool fresh_stat(const mount *mount, lookup *lookup, const char *path, tree_node *node,
                error *error);

/* As mount_entry. If the file of a watched tree has changed on disk, this tells the watch. */
bool fresh_entry(const mount *mount, lookup *lookup, const tree_node *node, entry *entry,
                 error *error);

typedef struct fresh_tree {
    mount *mount;
    lookup *lookup;
    owned_tree *held; /* for the caller to read, and in the end to release */
    owned_tree *copy;
} fresh_tree;

fresh_tree fresh_begin(mount *mount, lookup *lookup);

/* These check a folder of the held tree, or every spelling of the folders on the way to a path. The
 * second leaves alone a folder with more than `most_children`. */
bool fresh_check(void *fresh, const tree_node *folder, error *error);
bool fresh_check_along(fresh_tree *fresh, const char *path, size_t most_children, error *error);

/* Call it after the checks, with their result. Returns whether `held` is now a newer tree. */
bool fresh_commit(fresh_tree *fresh, bool checked);

#endif
