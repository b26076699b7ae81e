/* Turns stored pixels into RGBA. */
#ifndef FORMATS_IMAGE_PIXELS_H
#define FORMATS_IMAGE_PIXELS_H

#include "formats/image/formats.h"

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

#endif
