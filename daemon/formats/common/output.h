/* Where a decoder puts its result: from the first byte to the last, a piece at a time. */
#ifndef FORMATS_COMMON_OUTPUT_H
#define FORMATS_COMMON_OUTPUT_H

#include <stddef.h>
#include <stdint.h>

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
