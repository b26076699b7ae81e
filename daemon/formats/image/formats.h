/* What each image format offers, and what they share. */
#ifndef FORMATS_IMAGE_FORMATS_H
#define FORMATS_IMAGE_FORMATS_H

#include "formats/image/image.h"

enum { PIXEL_BYTES = 4, IMAGE_HEAD_BYTES = 64 };
enum { IMAGE_MOST_SIDE = 65535 }; /* so that a row fits in one piece of output */

typedef struct image_task {
    uint8_t head[IMAGE_HEAD_BYTES]; /* the file's first bytes, with zeros past its end */
    media_input *input;             /* at position 0 */
    asset_shape *shape;
    media_output *output; /* with none, a decoder stops once it has set the size */
    uint32_t halvings;    /* of the size, for a format that can scale while it decodes */
    error *error;
} image_task;

typedef struct image_format {
    bool (*matches)(const uint8_t *head);
    bool (*decode)(const image_task *task);
    uint32_t most_halvings;
} image_format;

extern const image_format png_format, jpeg_format, webp_format, bmp_format, tga_format;

/* Finds the format, lowers `halvings` to what that can do, and decodes. */
bool image_run(image_task *task);

/* Sets the size that a header declares. `most_pixels` is the most that the file could hold. */
bool image_set_size(const image_task *task, uint64_t width, uint64_t height, uint64_t most_pixels);

static inline size_t image_row_bytes(const image_task *task) {
    return (size_t)task->shape->image.width * PIXEL_BYTES;
}

/* For a decoder that holds the whole image. Output is always in whole rows. */
void image_write_rows(const image_task *task, const uint8_t *rows);

static inline uint32_t little_endian(const uint8_t *bytes, size_t count) {
    uint32_t value = 0;
    for (size_t i = 0; i < count; i++)
        value |= (uint32_t)bytes[i] << 8 * i;
    return value;
}

/* pixels.c: turns stored pixels into RGBA. */

enum { PALETTE_COLOURS = 256 };

/* How a file stores a pixel. Up to 8 bits are an index, with a byte's first pixel in its high bits.
 * More are a little-endian number, and a mask picks each of R, G, B and A from it. */
typedef struct pixel_layout {
    unsigned bits;
    uint32_t masks[4]; /* with none for alpha, pixels are opaque */
    uint8_t palette[PALETTE_COLOURS][PIXEL_BYTES];
} pixel_layout;

/* For an index, a palette of opaque black. For 15 bits and more, B, G, R with no alpha. */
void pixel_layout_init(pixel_layout *layout, unsigned bits);

/* Fills the palette with even steps from black to white. */
void pixel_layout_make_grey(pixel_layout *layout);

void pixels_expand(const pixel_layout *layout, const uint8_t *in, uint8_t *out, size_t count);

/* raster.c: the rows of a TGA or a BMP, which come in either order, and whose alpha may not be
 * alpha. */

typedef enum alpha_kind { ALPHA_STRAIGHT, ALPHA_IGNORED, ALPHA_PREMULTIPLIED } alpha_kind;

typedef struct raster {
    const image_task *task;
    pixel_layout layout;
    size_t row_bytes; /* as stored */
    bool top_first, right_first;
    bool (*read_row)(struct raster *raster, uint8_t *row);
    /* If set, it is called when all the rows have been read, and before any is written. */
    alpha_kind (*find_alpha)(struct raster *raster, const uint8_t *rows);
} raster;

bool raster_decode(raster *raster);

#endif
