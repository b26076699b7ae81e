/* Reads a directory mount's names from the disk into a tree that is not sealed yet. Paths here
 * include the mount's prefix.
 *
 * With a watch the tree is the truth, and holds each file as it was when last finished. Without a
 * watch the tree is only a cache of names: see fresh.c, below. */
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
    /* Comes for a changed file that stays as it was, since it is open for writing. */
    void (*await_writer)(void *user, const char *path);
    void *user;
} directory_observer;

/* For a watch: reads a path, and all below it, again. */
bool directory_update(mount *mount, const char *path, const directory_observer *observer,
                      error *error);

/* fresh.c: asks the disk during a lookup in a directory mount, so that the answer is as the disk
 * has it now.
 *
 * A file is asked for afresh at each use. Names come from the mount's cached tree, once each folder
 * that matters is known to have its old version. If a folder has changed, the lookup reads it into
 * its own copy of the tree, and leaves that copy for later lookups. So no lookup waits for another.
 *
 * A quick lookup gives up where it would have to wait, or to read a folder. */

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
