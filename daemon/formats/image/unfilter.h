/* Undoes the filter of one PNG row, with vector instructions where the processor has them. */
#ifndef FORMATS_IMAGE_UNFILTER_H
#define FORMATS_IMAGE_UNFILTER_H

#include <stddef.h>
#include <stdint.h>

typedef enum png_filter {
    FILTER_NONE,
    FILTER_SUB,
    FILTER_UP,
    FILTER_AVERAGE,
    FILTER_PAETH,
    FILTER_COUNT
} png_filter;

enum { UNFILTER_SLACK_BYTES = 16 }; /* it may read this far past the end of `raw` */

/* `raw` has `count` pixels of 1 to 4 `channels`. In `above` and `out`, a pixel of 3 channels has a
 * fourth, which is set to opaque. */
void unfilter_row(png_filter filter, size_t channels, const uint8_t *raw, const uint8_t *above,
                  uint8_t *out, size_t count);

/* The same in plain C, for the pixels from `first` on. */
void unfilter_portably(png_filter filter, size_t channels, const uint8_t *raw, const uint8_t *above,
                       uint8_t *out, size_t first, size_t count);

#endif
