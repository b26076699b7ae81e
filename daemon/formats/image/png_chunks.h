/* Walks a PNG's chunks, checks their CRCs, keeps the few that affect pixels, and hands on the
 * compressed data. It accepts and ignores what libpng does. */
#ifndef FORMATS_IMAGE_PNG_CHUNKS_H
#define FORMATS_IMAGE_PNG_CHUNKS_H

#include "formats/image/pixels.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

enum { PNG_SIGNATURE_BYTES = 8, PNG_HEADER_BYTES = 13 };
enum { PNG_GREY = 0, PNG_RGB = 2, PNG_INDEXED = 3, PNG_GREY_ALPHA = 4, PNG_RGBA = 6 };

typedef struct png_chunks {
    media_input *input;
    uint32_t width, height;
    unsigned depth, colour, channels;
    bool interlaced;
    uint8_t header[PNG_HEADER_BYTES];

    /* These are final once the data has begun. */
    uint8_t palette[PALETTE_COLOURS * 3], transparency[PALETTE_COLOURS];
    size_t palette_bytes, transparency_bytes;
    bool data_begun, ended;

    /* The chunk that is being read. */
    bool in_chunk;
    char type[5];
    uint32_t size_bytes, done_bytes, crc;
    uint8_t *kept; /* where its bytes go, if anywhere */
} png_chunks;

/* Reads up to the end of the header. */
bool png_chunks_start(png_chunks *chunks, media_input *input, error *error);

/* Goes on for a short while, and copies up to `room_bytes` of data, which may be none. With no room
 * it stops where data begins. With no `out` it drops the data. */
bool png_chunks_read(png_chunks *chunks, uint8_t *out, size_t room_bytes, size_t *got_bytes,
                     error *error);

/* As stored, without the byte that names the row's filter. */
static inline size_t png_row_bytes(const png_chunks *chunks) {
    return ((size_t)chunks->width * chunks->channels * chunks->depth + 7) / 8;
}

static inline bool fail_png_data_short(error *error) {
    return FAIL(error, ASSETD_DAMAGED, "is damaged: its image data ends too soon");
}

/* A way to turn the data into pixels. It is opened once the data has begun. */
typedef struct png_method {
    bool (*probe)(const png_chunks *chunks, media_info *info, error *error);
    void *(*open)(png_chunks *chunks, media_task *task, error *error);
    media_result (*step)(void *state, error *error);
    void (*close)(void *state);
} png_method;

extern const png_method png_tuned, png_by_libpng;

#endif
