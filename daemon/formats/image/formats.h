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

#endif
