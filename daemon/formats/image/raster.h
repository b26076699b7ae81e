/* The rows of a TGA or a BMP, which come in either order, and whose alpha may not be alpha. */
#ifndef FORMATS_IMAGE_RASTER_H
#define FORMATS_IMAGE_RASTER_H

#include "formats/image/pixels.h"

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
