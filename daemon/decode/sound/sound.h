/* Ogg Vorbis, Opus, FLAC, MP3 and WAV, as interleaved 16-bit samples. */
#ifndef DECODE_SOUND_SOUND_H
#define DECODE_SOUND_SOUND_H

#include "decode/media.h"

/* Stands for all five. Its probe looks past tags and containers, and puts the file's own format in
 * the info. */
extern const media_format sound_format;

/* A sound's decoder may be used again after MEDIA_DONE, for another range: change its task's
 * `offset_bytes`, `out` and `size_bytes`, and zero `done_bytes`. */

/* Brings the decoder to where its task begins. That costs nothing where its last range ended, and
 * elsewhere may take as long as a probe. The first step does it, if the caller has not. */
bool sound_seek(void *decoder, error *error);

#endif
