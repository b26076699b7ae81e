/* Halves an image again and again as its rows come, and keeps only two rows of each size.
 *
 * A pixel of a mip is the average of the area that it covers, so an odd side loses nothing. Each
 * mip comes from the unrounded one before it. */
#ifndef FORMATS_IMAGE_HALVING_H
#define FORMATS_IMAGE_HALVING_H

#include <stdbool.h>
#include <stdint.h>

enum { MOST_MADE_MIPS = 16 }; /* of the largest image */

typedef struct halving_plan {
    uint32_t width, height;
    bool linear;   /* average values as they are, and not as sRGB light that is weighted by alpha */
    bool portably; /* whatever the processor has. The bytes are the same */
    /* Gives the place for the next RGBA row of a mip, from 1 on, or NULL to leave it out. */
    uint8_t *(*place)(void *user, uint32_t mip);
    void *user;
} halving_plan;

typedef struct halving halving;

/* Returns NULL when out of memory. Pass it to `free`. */
halving *halving_create(halving_plan plan);

/* Takes the next RGBA row. Call it at most `height` times. */
void halving_add_row(halving *halving, const uint8_t *row);

#endif
