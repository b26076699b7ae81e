/* From samples between -1 and 1 to 16 bits. */
#ifndef FORMATS_SOUND_FLOATS_H
#define FORMATS_SOUND_FLOATS_H

#include <stddef.h>
#include <stdint.h>

/* Rounds and clips as ov_read does, in a fraction of its time. What is not a number becomes 0. */
void floats_interleave(int16_t *out, float *const *planes, size_t channels, size_t frames);

#endif
