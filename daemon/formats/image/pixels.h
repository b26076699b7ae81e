/* What the image decoders share: checks of a size, and turning stored pixels into RGBA. */
#ifndef FORMATS_IMAGE_PIXELS_H
#define FORMATS_IMAGE_PIXELS_H

#include "formats/image/formats.h"

enum { PIXEL_BYTES = 4, PALETTE_COLOURS = 256 };

/* Sets the size that a header declares. `most_pixels` is the most that the file could hold. */
bool image_set_size(media_info *info, uint64_t width, uint64_t height, uint64_t most_pixels,
                    error *error);

/* Fails unless the header that a decoder read is the one that was probed. */
bool image_check_size(const media_task *task, uint32_t width, uint32_t height, error *error);

static inline size_t image_row_bytes(const media_task *task) {
    return (size_t)task->info.width * PIXEL_BYTES;
}

static inline uint8_t *image_row(const media_task *task, size_t row) {
    return task->out + row * image_row_bytes(task);
}

static inline size_t image_step_rows(const media_task *task) {
    return MEDIA_STEP_BYTES / image_row_bytes(task) + 1;
}

static inline uint32_t little_endian(const uint8_t *bytes, size_t count) {
    uint32_t value = 0;
    for (size_t i = 0; i < count; i++)
        value |= (uint32_t)bytes[i] << 8 * i;
    return value;
}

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

#endif
