/* Ogg Vorbis, Opus, FLAC, MP3 and WAV, as interleaved 16-bit samples. */
#ifndef FORMATS_SOUND_SOUND_H
#define FORMATS_SOUND_SOUND_H

#include "formats/common/format.h"

/* Stands for all five. Its probe looks past tags and containers, and puts the file's own format in
 * the info. */
extern const media_format sound_format;

/* A sound's decoder may be used again after MEDIA_DONE, for another range: change its task's
 * `offset_bytes`, `out` and `size_bytes`, and zero `done_bytes`. */

typedef enum sound_distance {
    SOUND_NEAR, /* steps get there from where the decoder is */
    SOUND_NEAR_START,
    SOUND_FAR
} sound_distance;

sound_distance sound_distance_to(const void *decoder, uint64_t offset_bytes);

/* Brings the decoder near to where its task begins, which may take as long as a probe. The first
 * step does it, if the caller has not. */
bool sound_jump(void *decoder, error *error);

#endif
