/* Walks a PNG's chunks, checks their CRCs, keeps the few that affect pixels, and hands on the
 * compressed data. It accepts and ignores what libpng does. What follows the data is never read. */
#ifndef FORMATS_IMAGE_PNG_CHUNKS_H
#define FORMATS_IMAGE_PNG_CHUNKS_H

#include "formats/image/formats.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

enum { PNG_GREY = 0, PNG_RGB = 2, PNG_INDEXED = 3, PNG_GREY_ALPHA = 4, PNG_RGBA = 6 };

typedef struct png_chunks {
    const image_task *task;
    uint32_t width, height;
    unsigned depth, colour, channels;
    bool interlaced;
    uint8_t palette[PALETTE_COLOURS * 3], transparency[PALETTE_COLOURS];
    size_t palette_bytes, transparency_bytes;
    bool data_ended;

    /* The chunk that is being read. */
    char type[5];
    uint32_t left_bytes, crc;
} png_chunks;

/* Reads up to the end of the header. */
bool png_chunks_start(png_chunks *chunks, const image_task *task);

/* Reads on, up to the first byte of data. */
bool png_chunks_find_data(png_chunks *chunks);

/* Fills the room, unless the data ends. */
bool png_chunks_read_data(png_chunks *chunks, uint8_t *out, size_t room_bytes, size_t *got_bytes);

/* Checks the CRC of the data that has been read. */
bool png_chunks_finish(png_chunks *chunks);

/* As stored, without the byte that names the row's filter. */
static inline size_t png_row_bytes(const png_chunks *chunks) {
    return ((size_t)chunks->width * chunks->channels * chunks->depth + 7) / 8;
}

/* The two ways to turn the data into pixels, once it has been found. */
bool png_decode_tuned(png_chunks *chunks);
bool png_decode_by_libpng(const image_task *task);

#endif
