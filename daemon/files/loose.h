/* Opens the files of a directory origin without letting a symbolic link lead out of it. `name` is
 * relative and clean, and "" is the directory itself. Any thread may call these. */
#ifndef FILES_LOOSE_H
#define FILES_LOOSE_H

#include "files/origin.h"

/* These give -1 or false with errno, which is EXDEV for a link that leads out. They never wait for
 * a FIFO or a device. */
int loose_open(const origin *origin, const char *name, int flags);
bool loose_stat(const origin *origin, const char *name, struct stat *status);

/* Opens for reading. Where another process has a lease on the file, loose_open fails with
 * EWOULDBLOCK, and this waits. */
int loose_open_waiting(const origin *origin, const char *name);

/* As loose_stat, from the kernel's caches alone. errno is EAGAIN if they cannot tell. */
bool loose_stat_cached(const origin *origin, const char *name, struct stat *status);

/* Whether an error of theirs means only that there is nothing by that name. */
bool loose_is_absent(int code);

/* Sets the error for an error of theirs, and is false. */
bool loose_fail(const origin *origin, const char *name, int code, error *error);

/* The part of a real path that lies below a folder's real path, or NULL. */
const char *path_below(const char *top, const char *real_path);

typedef enum writers { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN } writers;

/* Whether any process has the file open for writing. The kernel tells only the file's owner. It
 * closes the descriptor, which may be -1. */
writers writers_of(int descriptor);

#endif
