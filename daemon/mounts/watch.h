/* Follows a catalog's mounts, and some other files, on disk. A file counts as changed once it is
 * finished and has been quiet for a moment, so a save in several steps is one change.
 *
 * One thread at a time uses a watch. Give each call a copy of the newest catalog that no other
 * thread has seen. A mount that has changed is replaced in that copy by a new mount with the same
 * id. Keep the copy after watch_follow, and after a watch_apply that sets `content`. */
#ifndef MOUNTS_WATCH_H
#define MOUNTS_WATCH_H

#include "mounts/catalog.h"

typedef struct watch watch;

watch *watch_create(error *error);
void watch_destroy(watch *watch);

/* Follows the catalog's mounts as they are now, and `files`, in place of what it followed. */
bool watch_follow(watch *watch, catalog *unpublished, const char *const *files, size_t file_count,
                  error *error);

/* When this is readable, call watch_read. */
int watch_descriptor(const watch *watch);
void watch_read(watch *watch, uint64_t now_ns);

/* When to call watch_apply, or NEVER_NS. */
uint64_t watch_due_ns(const watch *watch);

/* Calls watch_read, and returns whether watch_apply has work. A NULL watch has none. */
bool watch_is_due(watch *watch, uint64_t now_ns);

typedef struct watch_changes {
    bool content, files;
} watch_changes;

/* Brings the catalog up to date. On failure, as for a damaged pack, that mount stays as it was and
 * the other changes still apply. */
bool watch_apply(watch *watch, catalog *unpublished, uint64_t now_ns, watch_changes *changes,
                 error *error);

#endif
