/* How a pack checks a range of a large entry that is stored, because it does not compress. The last
 * extra field of the entry's local header has a CRC-32 for each piece of its bytes:
 *
 *     PIECE_CHECKS_ID and the size of the rest, 16 bits each; then the CRCs, 32 bits each
 *
 * Other programs skip that field. Loading the whole entry then costs no more than in a plain zip.
 */
#ifndef FILES_PIECE_CHECKS_H
#define FILES_PIECE_CHECKS_H

#include "files/seek_table.h"

enum {
    PIECE_CHECKS_ID = 0x6370,
    PIECE_CHECKS_HEAD_BYTES = 4,
    CHECKED_PIECE_BYTES = SEEK_FRAME_BYTES,
    MOST_PIECE_CHECKS_BYTES = 64000 /* a header's extra fields end at 64 KiB */
};

/* The size of the whole field for an entry of this size, or 0 if it can have none. */
static inline size_t piece_checks_bytes(uint64_t size_bytes) {
    uint64_t field_bytes =
        PIECE_CHECKS_HEAD_BYTES + 4 * ((size_bytes - 1) / CHECKED_PIECE_BYTES + 1);
    return size_bytes > SEEK_UNSPLIT_BYTES && field_bytes <= MOST_PIECE_CHECKS_BYTES
               ? (size_t)field_bytes
               : 0;
}

#endif
