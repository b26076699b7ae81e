/* The inside of an origin, for the mounts that make one and the reader that uses one. */
#ifndef FILES_ORIGIN_H
#define FILES_ORIGIN_H

#include "base/file_version.h"
#include "base/table.h"
#include "files/entry.h"
#include "files/roots.h"

#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/types.h>

typedef enum origin_kind { ORIGIN_ZIP, ORIGIN_DIRECTORY, ORIGIN_MEMORY } origin_kind;

/* Older ones are kept, because another thread may be reading one. */
typedef struct real_path {
    struct real_path *older;
    char text[];
} real_path;

struct origin {
    atomic_size_t ref_count;
    origin_kind kind;
    int descriptor;
    char *name;                   /* as the user gave it */
    real_path *_Atomic real_path; /* of a directory */
    size_t prefix_bytes;          /* what to drop from an entry's path, the slash too */
    bool follow_links;
    roots *roots; /* that confine it, or NULL */
    atomic_bool
        is_local; /* its file system answers from the kernel's caches, with no server to ask */
    struct stat opened;
    uint64_t opened_version;
    void *bytes;
    atomic_int doubts; /* these two are for doubts.h */
    _Atomic uint32_t mount_id;
    struct stored_pixels *pixels; /* of a zip; see stored_pixels.h */
    size_t pixels_count, pixels_capacity;
    table checks; /* of a zip; see entry_check.h */

    /* What readers have learnt. These are hints: a race between them costs only time. */
    atomic_bool always_blocks; /* the file system cannot tell what is cached */
    /* Of a run of reads through a zip: how far it has come, how far the disk has been asked for,
     * and how far ahead that should be. */
    _Atomic uint64_t read_at, ahead_at, ahead_bytes;
};

/* Opens a directory, or a regular file as a zip. `roots` may be NULL. */
origin *origin_open(const char *path, const roots *roots, size_t prefix_bytes, bool follow_links,
                    error *error);

/* Counts references to a descriptor, which it takes even on failure, and which may be -1. It passes
 * for a zip. Returns NULL, with errno, on failure. */
origin *origin_of_descriptor(const char *name, int descriptor);

/* Whether a directory has been removed since it was opened. */
bool origin_is_removed(const origin *origin);

/* Makes a directory stand for the directory that has its name now, if there is one. Other threads
 * may be using it meanwhile. */
bool origin_reopen_directory(origin *origin);

/* Reads until `size_bytes` or the file's end. Gives the count, or -1 with errno. */
ssize_t read_fully_at(int descriptor, void *out, size_t size_bytes, uint64_t offset);

/* The status for a system call's error. */
assetd_status status_of_errno(int code);

#endif
