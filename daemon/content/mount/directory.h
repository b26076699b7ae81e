/* Keeps a directory mount's index true to the disk. Paths here include the mount's prefix.
 *
 * Without a watch the index is only a cache: a file is asked for afresh at each use, and a folder
 * is read again when its own version has changed. With one, the index is the truth, and holds each
 * file as it was when last finished. */
#ifndef MOUNT_DIRECTORY_H
#define MOUNT_DIRECTORY_H

#include "content/mount/mount.h"

bool directory_index(mount *mount, error *error);

/* The name below the directory, or NULL for a path outside the prefix. */
const char *directory_name(const mount *mount, const char *path);

/* Call these before using the node of a path, the children of a folder, or the folders on the way
 * to a path in any case. The last leaves alone a folder with more than `most_children`. */
bool directory_check(mount *mount, const char *path, error *error);
bool directory_refresh(mount *mount, tree_node *folder, error *error);
bool directory_refresh_along(mount *mount, const char *path, size_t most_children, error *error);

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
