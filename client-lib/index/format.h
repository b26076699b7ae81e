/* The shared index: a catalog in one read-only file, which the daemon writes and clients map.
 *
 * It has a header, an index_mount for each mount from the bottom, and then what those refer to.
 * Offsets count from its start, and are multiples of 8. Its last byte is zero, so every text ends.
 */
#ifndef INDEX_FORMAT_H
#define INDEX_FORMAT_H

#include <stdint.h>

/* Raise it with any change to this file, to tree.h, or to how paths are hashed and compared. A
 * client that finds another format asks the daemon. */
enum { INDEX_FORMAT = 2 };

typedef struct index_header {
    uint32_t format;
    uint32_t mount_count;
    uint64_t seed;
    uint32_t ignore_case;
    uint32_t folds_accents; /* the daemon's libc can set case aside beyond ASCII */
} index_header;

typedef enum index_mount_kind {
    INDEX_ZIP = 0,
    INDEX_WATCHED = 1,  /* a file that is not in its tree may yet be on the disk */
    INDEX_UNWATCHED = 2 /* it has no tree */
} index_mount_kind;

typedef struct index_mount {
    uint64_t kind;
    uint64_t spec_offset, prefix_offset;
    uint64_t folder_offset; /* of its real path if its files can change, and otherwise 0 */
    uint64_t folder_inode;  /* in a container, that path may lead to another folder */
    uint64_t nodes_offset, node_bytes;
    uint64_t slots_offset, slot_count;
} index_mount;

#endif
