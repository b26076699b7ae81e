/* The inside of a range reader, for range_reader.c, which reads with it, and range_pool.c, which
 * keeps it between ranges. */
#ifndef FILES_RANGE_STATE_H
#define FILES_RANGE_STATE_H

#include "files/entry_check.h"
#include "files/piece_checks.h"
#include "files/range_reader.h"

enum {
    WINDOW_BYTES = SEEK_FRAME_BYTES,
    /* The window, as much again for held_back_bytes, and the pieces' checks. */
    SCRATCH_BYTES = 2 * WINDOW_BYTES + MOST_PIECE_CHECKS_BYTES
};

typedef enum range_stage {
    AT_HEADER,
    AT_CHECKS,
    AT_FOOTER,
    AT_ROWS,
    AT_FRAME,
    AT_PASS,
    AT_BODY,
    STOPPED
} range_stage;

struct range_reader {
    range_pool *pool;
    list in_pool;
    uint64_t parked_ns;
    const entry *entry;
    uint64_t next_bytes, end_bytes; /* what is left of the range */
    range_check when;
    range_stage stage;
    entry_check *pass;
    uint64_t data_at; /* where the entry's stored bytes start in its zip */
    seek_search search;

    reader *reader;
    entry part;
    bool part_ended;
    bool checks;       /* the part is read to its end, where its check is, even past the range */
    bool goes_forward; /* the part is the whole entry, and a later range may go on in it */

    bool checks_pieces; /* the part is stored, and starts at a piece */
    uint32_t piece_crc; /* so far */

    /* The part's latest bytes. In the body they end at `window_end_bytes` of the entry. */
    uint64_t window_end_bytes;
    size_t window_bytes;
    uint8_t *window; /* NULL while it is parked */
};

/* Begins the reader's range from nothing. */
void range_start(range_reader *reader);

#endif
