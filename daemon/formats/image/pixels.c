#include "formats/image/formats.h"

#include <endian.h>
#include <string.h>

#define ALPHA_MASK 0xff000000u

static const uint32_t bgr_masks[] = {0xff0000, 0xff00, 0xff};

void pixel_layout_init(pixel_layout *layout, unsigned bits) {
    static const uint32_t short_masks[] = {0x7c00, 0x3e0, 0x1f};
    *layout = (pixel_layout){.bits = bits == 15 ? 16 : bits};
    memcpy(layout->masks, bits > 16 ? bgr_masks : short_masks, sizeof bgr_masks);
    for (size_t i = 0; i < PALETTE_COLOURS; i++)
        layout->palette[i][3] = UINT8_MAX;
}

void pixel_layout_make_grey(pixel_layout *layout) {
    int most = (1 << layout->bits) - 1;
    for (int i = 0; i <= most; i++)
        memset(layout->palette[i], i * UINT8_MAX / most, 3);
}

static void expand_indexed(const pixel_layout *layout, const uint8_t *in, uint8_t *out,
                           size_t count) {
    size_t bits = layout->bits;
    if (bits == 8) {
        for (size_t i = 0; i < count; i++)
            memcpy(out + i * PIXEL_BYTES, layout->palette[in[i]], PIXEL_BYTES);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        size_t index = (size_t)in[i * bits / 8] >> (8 - bits - i * bits % 8) & ((1u << bits) - 1);
        memcpy(out + i * PIXEL_BYTES, layout->palette[index], PIXEL_BYTES);
    }
}

static void expand_bgr(const uint8_t *in, size_t in_bytes, bool alpha, uint8_t *out, size_t count) {
    uint32_t opaque = alpha ? 0 : ALPHA_MASK;
    for (size_t i = 0; i < count; i++, in += in_bytes) {
        uint32_t pixel = htole32((uint32_t)in[2] | (uint32_t)in[1] << 8 | (uint32_t)in[0] << 16 |
                                 (uint32_t)in[in_bytes - 1] << 24 | opaque);
        memcpy(out + i * PIXEL_BYTES, &pixel, PIXEL_BYTES);
    }
}

/* A channel of more than 8 bits keeps its high byte. */
static void expand_channel(uint32_t mask, const uint8_t *in, size_t in_bytes, uint8_t *out,
                           size_t count) {
    int shift = __builtin_ctz(mask);
    while (mask >> shift > UINT8_MAX)
        shift++;
    for (size_t i = 0; i < count; i++) {
        uint32_t value = (little_endian(in + i * in_bytes, in_bytes) & mask) >> shift;
        out[i * PIXEL_BYTES] = (uint8_t)(value * UINT8_MAX / (mask >> shift));
    }
}

static void expand_masked(const pixel_layout *layout, const uint8_t *in, uint8_t *out,
                          size_t count) {
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * PIXEL_BYTES, (uint8_t[]){0, 0, 0, UINT8_MAX}, PIXEL_BYTES);
    for (size_t channel = 0; channel < PIXEL_BYTES; channel++)
        if (layout->masks[channel])
            expand_channel(layout->masks[channel], in, layout->bits / 8, out + channel, count);
}

void pixels_expand(const pixel_layout *layout, const uint8_t *in, uint8_t *out, size_t count) {
    uint32_t alpha = layout->masks[3];
    if (layout->bits <= 8)
        expand_indexed(layout, in, out, count);
    else if (layout->bits >= 24 && memcmp(layout->masks, bgr_masks, sizeof bgr_masks) == 0 &&
             (alpha == 0 || alpha == ALPHA_MASK))
        expand_bgr(in, layout->bits / 8, alpha != 0, out, count);
    else
        expand_masked(layout, in, out, count);
}
