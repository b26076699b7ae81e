/* Reads a directory mount's names from the disk into a tree that is not sealed yet. Paths here
 * include the mount's prefix.
 *
 * With a watch the tree is the truth, and holds each file as it was when last finished. Without a
 * watch the tree is only a cache of names: see fresh.h. */
#ifndef MOUNTS_DIRECTORY_H
#define MOUNTS_DIRECTORY_H

#include "mounts/mount.h"

bool directory_index(mount *mount, error *error);

/* The name below the directory, or NULL for a path outside the prefix. */
const char *directory_name(const mount *mount, const char *path);

/* Fills in what a node says of a file or a folder on disk, but not its kind. */
void directory_describe(tree_node *node, const struct stat *status);

/* Reads one folder again, and all of each folder in it that is new. */
bool directory_reread(mount *mount, owned_tree *tree, const char *folder, error *error);

typedef struct directory_observer {
    /* Comes before a folder is read, and for each symbolic link, even one that leads nowhere. */
    bool (*follow)(void *user, const char *path, bool is_link, error *error);
    /* Whether a path is still changing, and should stay as it was. */
    bool (*is_unsettled)(void *user, const char *path);
    void *user;
} directory_observer;

/* For a watch: reads a path, and all below it, again. */
bool directory_update(mount *mount, const char *path, const directory_observer *observer,
                      error *error);

#endif
