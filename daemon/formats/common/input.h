/* A file's bytes, as a decoder pulls them. A read never asks to be repeated later, so it can be
 * made from a library's callback. Another task may run meanwhile, so keep no static state. */
#ifndef FORMATS_COMMON_INPUT_H
#define FORMATS_COMMON_INPUT_H

#include "base/error.h"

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

#endif
