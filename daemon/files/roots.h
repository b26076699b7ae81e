/* The folders to which a client's own paths are confined. A path is inside if it ends under one of
 * them once every link is followed. Every call but the first may wait for the disk. */
#ifndef FILES_ROOTS_H
#define FILES_ROOTS_H

#include "base/error.h"

#include <sys/stat.h>

typedef struct roots {
    char *const *folders;
    size_t count;
} roots;

/* One block from malloc, or NULL. */
roots *roots_copy(const roots *from);

/* Whether the path is inside, or would be if it existed. */
bool roots_contain(const roots *roots, const char *path);

/* As open, and it never waits for a FIFO or a device. errno is EXDEV for a path that is not inside,
 * whether it exists or not. NULL roots confine nothing. */
int roots_open(const roots *roots, const char *path, int flags);

/* Opens for reading. It waits for a lease, but never for a FIFO or a device. */
int open_waiting(const roots *roots, const char *path);

/* As stat, within the roots. */
bool stat_within(const roots *roots, const char *path, struct stat *status);

/* Sets the error for a path that is not inside, and is false. `path` may be NULL. */
bool roots_deny(const char *path, error *error);

#endif
