/* zstd's seekable format, in which a pack keeps its large entries and its textures. Independent
 * frames are followed by one skippable frame, which lists their sizes:
 *
 *     header   SEEK_FRAME_MARK, the size of the rest
 *     rows     the stored size and the decoded size of each frame, and perhaps a checksum
 *     footer   the count of rows, one byte of flags, SEEK_TABLE_MARK
 *
 * Numbers have 32 bits. Any zstd decoder reads such an entry from its start, and skips the table.
 */
#ifndef FILES_SEEK_TABLE_H
#define FILES_SEEK_TABLE_H

#include "base/buffer.h"

#include <stdint.h>

enum {
    /* An entry up to this size is split into frames only if it is a texture with mips. */
    SEEK_UNSPLIT_BYTES = 1 << 20,
    SEEK_FRAME_BYTES = 128 << 10,
    SEEK_FOOTER_BYTES = 9
};

/* Writing. `table` starts empty, and shows a failed allocation in its own way. */
void seek_table_add(buffer *table, uint32_t stored_bytes, uint32_t size_bytes);
void seek_table_finish(buffer *table);

/* A place in an entry, in its stored bytes and in its decoded ones. */
typedef struct seek_point {
    uint64_t stored_bytes, size_bytes;
} seek_point;

/* A search for the frames that hold a range. The caller sets the first line, and zeroes the rest.
 */
typedef struct seek_search {
    uint64_t from_bytes, to_bytes;
    size_t row_bytes;
    uint64_t rows_at, rows_bytes; /* in the stored bytes */
    seek_point first, end;        /* around those frames */
    seek_point total;
    uint32_t largest_bytes; /* that a frame decodes to */
} seek_search;

/* Reads the last SEEK_FOOTER_BYTES of an entry. Returns false if the entry has no table. */
bool seek_search_begin(seek_search *search, const uint8_t *footer, uint64_t stored_bytes);

/* Takes the next rows, which must be whole. */
void seek_search_feed(seek_search *search, const uint8_t *rows, size_t size_bytes);

/* Whether all the rows add up to the entry. If not, they are damaged, or only look like a table. */
bool seek_search_is_sound(const seek_search *search, uint64_t size_bytes);

#endif
