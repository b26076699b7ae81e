/* Where one asset's bytes are, and how they are stored. */
#ifndef FILES_ENTRY_H
#define FILES_ENTRY_H

#include "base/error.h"
#include "index/path.h"

/* What a mount may hold. docs/limits.md states these. */
enum {
    CONTENT_ENTRIES = 4000000,      /* files and folders in a mount */
    CONTENT_LINKED_FOLDERS = 16384, /* links to folders in a directory */
    CONTENT_WINDOW_LOG = 27,        /* a zstd frame's window: 128 MiB */
    CONTENT_OVERLAP = 16,           /* times that a zip's entries may use its bytes over */

    /* The most that each format can make of one byte. */
    CONTENT_DEFLATE_EXPANSION = 1032,
    CONTENT_ZSTD_EXPANSION = 32768
};

typedef enum codec { CODEC_STORED, CODEC_DEFLATE, CODEC_ZSTD, CODEC_COUNT } codec;

/* An open zip, an open directory, or bytes in memory. It is counted, on any thread, so that a load
 * can outlive an unmount or a reload. */
typedef struct origin origin;

/* Why a zip's entry cannot be read. It is listed and found like any other, and fails in the reader,
 * so that it spoils nothing but itself. */
typedef enum entry_flaw {
    FLAW_NONE,
    FLAW_ENCRYPTED,
    FLAW_METHOD,
    FLAW_LINK,     /* a symbolic link that leads to nothing in its zip */
    FLAW_GONE,     /* it is in a kept version, and no mount has it any more */
    FLAW_PLACE,    /* its bytes lie outside the archive */
    FLAW_EXPANSION /* its bytes cannot make the size that it declares */
} entry_flaw;

typedef struct entry {
    const char *path; /* as the mount spells it, with the mount's prefix */
    origin *origin;   /* NULL for a folder */
    uint64_t size_bytes;
    uint64_t version; /* changes with the content, and is the same in the next daemon */
    uint64_t offset, stored_bytes;
    /* The file on disk that holds the bytes: the loose file, or the zip as it was opened. Bytes in
     * memory have no device or inode, and a file_version that no other bytes in this process have.
     */
    uint64_t device, inode, file_version;
    int64_t modified_s; /* since 1970, or 0 if it is not known */
    const char *mount;  /* the spec, which lasts as long as the catalog; NULL for bytes in memory */
    uint32_t crc;
    codec codec;
    entry_flaw flaw;
    uint16_t method; /* as the zip numbers it */
    bool is_part; /* some of an entry: `offset` is that of the stored bytes, and `crc` is unused */
    bool is_kept; /* it belongs to a kept version, so no newer file can take its place */
    bool has_needs; /* the manifest names other assets that it needs. Set by manifest_expand */
} entry;

origin *origin_retain(origin *origin);
void origin_release(origin *origin);

/* Makes a copy of an entry outlast the original: it moves the path to `path`, which has room for
 * it, and retains the origin. */
void entry_keep(entry *entry, char *path);

/* Closing a large file that was deleted is slow. From now on every origin's descriptor goes to
 * `closer`, on whichever thread releases the origin. NULL means close. */
void origin_close_with(void (*closer)(int descriptor));

/* An entry over bytes from malloc, which it takes, even on failure. The caller owns one count of
 * its origin. */
bool entry_from_memory(entry *entry, const char *path, void *bytes, size_t size_bytes,
                       error *error);

/* Gives false, with the error set, to end a walk. */
typedef bool entry_visitor(void *user, const entry *entry, error *error);

#endif
