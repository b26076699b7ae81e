/* Sounds of any format, as interleaved 16-bit samples, with the channels in WAV's order. The format
 * comes from the bytes. A recipe may name a rate and a number of channels to convert to, and all
 * frames here are then counted at that rate.
 *
 * A sound is as long as its library decodes. No call takes more than linear time in the file's
 * size, even where each seek backwards reads the file again from its start.
 *
 * Errors give the cause without the place, as in "is damaged: its header ends too soon". */
#ifndef FORMATS_SOUND_SOUND_H
#define FORMATS_SOUND_SOUND_H

#include "formats/common/media.h"
#include "protocol/protocol.h"

typedef struct sound sound;

/* `frames` is an estimate, which is right for every ordinary file: a wrong one costs a second
 * decode. */
bool sound_measure(media_input *input, recipe recipe, asset_shape *shape, uint64_t *frames,
                   error *error);

/* Gives the same shape. The input must last until the sound is closed. Returns NULL on failure. */
sound *sound_open(media_input *input, recipe recipe, asset_shape *shape, error *error);
void sound_close(sound *sound);

/* Lends the next frames, until the next call. There are none only at the end. */
bool sound_read(sound *sound, const int16_t **samples, size_t *frame_count, error *error);

/* Goes to `*frame`, or to an earlier frame, and sets `*frame` to where it is in the whole sound.
 * The frame may lie past the end. */
bool sound_seek(sound *sound, uint64_t *frame, error *error);

/* After the end: why the file was read only in part, as in "is cut short", or NULL. */
const char *sound_warning(const sound *sound);

#endif
