/* The disk cache as a folder: a file for each result, and a ledger of their total size. Daemons
 * share it with no other contact. A result is written under a name that nobody asks for, and then
 * renamed, so a daemon may be killed anywhere. The ledger may then say too much, but never too
 * little, and each trim sets it right. No other file in the folder is ever touched.
 *
 * Any thread may call these, but only one may write. */
#ifndef FILES_DISK_CACHE_H
#define FILES_DISK_CACHE_H

#include "base/error.h"

#include <limits.h>
#include <sys/stat.h>

/* Half of a SHA-256, so nobody can make content that has the digest of another's. */
typedef struct digest {
    uint64_t words[2];
} digest;

/* Does no I/O. The cache is off without this, or with no folder or a limit of 0. */
void disk_cache_open(const char *folder, uint64_t limit_bytes);
bool disk_cache_takes(uint64_t size_bytes);

/* Opens a result of this user's for reading and writing, or gives -1. */
int disk_cache_find(digest name);
void disk_cache_note_use(int file);
void disk_cache_remove(digest name);

/* A result that is being written. */
typedef struct cache_draft {
    /* Called between small steps. It may wait, and returns false to give up. While the writer has
     * the ledger's lock, other daemons wait for it. */
    bool (*pace)(bool has_lock);
    int file;
    uint64_t most_bytes;
    char path[PATH_MAX];
} cache_draft;

/* Makes room for `most_bytes`, and opens `file`. Giving up leaves the error alone. */
bool disk_cache_begin(cache_draft *draft, error *error);

/* Closes the file, and keeps its first bytes under that name. A size of 0 keeps nothing. */
bool disk_cache_end(cache_draft *draft, digest name, uint64_t size_bytes, error *error);

/* Is false. For errno after a call on the cache's files. */
bool disk_cache_fail(error *error);

/* Visits the results in a folder, which need not exist. A failure leaves its cause in errno. */
typedef bool cache_visitor(void *user, const char *path, const struct stat *status);
bool disk_cache_visit(const char *folder, cache_visitor *visit, void *user);

/* What a file of that size takes of the limit. */
static inline uint64_t disk_cache_footprint(uint64_t size_bytes) {
    return (size_bytes + 4095) / 4096 * 4096;
}

#endif
