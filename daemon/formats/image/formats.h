/* The image formats. Each decodes to R, G, B, A at 8 bits, top row first. */
#ifndef FORMATS_IMAGE_FORMATS_H
#define FORMATS_IMAGE_FORMATS_H

#include "formats/common/format.h"

/* A step is at least one row, so a row's length is limited. */
enum { IMAGE_MOST_SIDE = 65535 };

extern const media_format png_format, jpeg_format, bmp_format, tga_format;

#endif
