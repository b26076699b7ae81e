/* Makes image files, and decodes them with the reference libraries. It shares no code with the
 * product's decoders. */
#ifndef SUPPORT_IMAGES_H
#define SUPPORT_IMAGES_H

#include "base/buffer.h"

#include <stdint.h>

typedef struct picture {
    uint8_t *pixels; /* RGBA, for the caller to free; NULL if the library refused the file */
    uint32_t width, height;
} picture;

static inline size_t picture_bytes(picture picture) {
    return (size_t)picture.width * picture.height * 4;
}

/* By libpng's classic API, libjpeg's defaults, libwebp, or else stb_image. */
picture reference_picture(const void *file, size_t size_bytes);

/* Zero is 8 bits of grey. */
typedef struct png_plan {
    uint64_t seed;
    uint32_t width, height;
    unsigned depth, colour;
    bool interlaced, transparency;
    int level;          /* zlib's, less 1 */
    size_t chunk_bytes; /* of each IDAT */
} png_plan;

/* Seeded pixels, with a seeded filter on each row. */
buffer make_png(png_plan plan);
void png_add_chunk(buffer *file, const char *type, const void *bytes, size_t size_bytes);

typedef struct jpeg_plan {
    uint64_t seed;
    uint32_t width, height;
    int channels; /* 1 is grey, 4 is CMYK, and others are RGB */
    bool progressive, arithmetic, full_chroma;
    unsigned restart_rows;
} jpeg_plan;

buffer make_jpeg(jpeg_plan plan);

typedef struct webp_plan {
    uint64_t seed;
    uint32_t width, height;
    bool lossless, alpha;
    uint32_t margin; /* if not 0, an animation, whose first frame is this far from each edge */
} webp_plan;

buffer make_webp(webp_plan plan);

/* Saves the file and frees it. Returns what the reference makes of it. */
picture save_image(const char *path, buffer file);

#endif
