/* A plain reference for mips, in doubles. It shares no code with the product's. */
#ifndef SUPPORT_MIPS_H
#define SUPPORT_MIPS_H

#include "support/images.h"

/* How far any byte of a chain is from its exact value, in steps of a byte. The chain is the
 * picture's mips from `first_mip` down to 1 by 1. It fails the test if the size is another. */
double distance_from_mips(picture picture, bool linear, uint32_t first_mip, const uint8_t *chain,
                          size_t size_bytes);

/* Half a step for rounding, and a little for floats and sRGB's curve. */
#define MIP_TOLERANCE 0.65

#endif
