/* A decoder's input and output. */
#ifndef FORMATS_COMMON_MEDIA_H
#define FORMATS_COMMON_MEDIA_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* A file's bytes, as a decoder pulls them. A read never asks to be repeated later, so it can be
 * made from a library's callback. Another task may run meanwhile, so keep no static state. */
typedef struct media_input {
    uint64_t size_bytes;
    uint64_t position; /* set it to seek. Going back may cost a pass from the file's start */
    /* A read failed. All later reads find the end, and the owner reports the input's error in place
     * of the decoder's. So a decoder treats every short read as a file that is cut short. */
    bool failed;

    /* The owner's part. `move_window` makes the window hold the byte at `position`. */
    const uint8_t *window;
    uint64_t window_offset;
    size_t window_bytes;
    bool (*move_window)(struct media_input *input);
} media_input;

/* Lends up to `most_bytes` at the position, until the next call, and moves past them. Returns how
 * many, which is 0 only at the end. */
size_t media_borrow(media_input *input, size_t most_bytes, const uint8_t **bytes);

/* Copies them. Returns less than `size_bytes` only at the end. */
size_t media_read(media_input *input, void *out, size_t size_bytes);

/* The same, where less is damage. */
bool media_read_all(media_input *input, void *out, size_t size_bytes, error *error);

static inline bool fail_cut_short(error *error) {
    return FAIL(error, ASSETD_DAMAGED, "is damaged: it is cut short");
}

/* Where a decoder puts its result: from the first byte to the last, a piece at a time. */

enum { MEDIA_PIECE_BYTES = 256 << 10, MEDIA_OUTPUT_BYTES = 4 * MEDIA_PIECE_BYTES };

typedef struct media_output {
    /* The owner's part. `flush` takes the used bytes, and leaves them as they are. */
    uint8_t *room; /* of MEDIA_OUTPUT_BYTES */
    size_t used_bytes;
    void (*flush)(struct media_output *output);
} media_output;

/* Returns the place of the next bytes, up to MEDIA_PIECE_BYTES. Fill it before the next call. If
 * the piece before had the same size, it can still be read, as a PNG's row above must be. */
uint8_t *media_reserve(media_output *output, size_t size_bytes);

/* Copies any number of bytes. */
void media_write(media_output *output, const void *bytes, size_t size_bytes);

#endif
