/* A sound file's own samples, from any frame on. */
#ifndef FORMATS_SOUND_DECODER_H
#define FORMATS_SOUND_DECODER_H

#include "formats/sound/codec.h"

typedef struct sound_decoder {
    sound_file file;
    const sound_codec *codec;
    void *state;
    uint64_t position;   /* of the next frame that is read */
    sound_block pending; /* the frames there, if they are decoded already */
} sound_decoder;

/* `decoder` begins as zeros, must not move, and is closed even if opening it failed. */
bool sound_decoder_open(sound_decoder *decoder, media_input *input, error *error);
void sound_decoder_close(sound_decoder *decoder);

/* Right after opening. Only closing may follow. */
bool sound_decoder_estimate(sound_decoder *decoder, uint64_t *frames, error *error);

bool sound_decoder_read(sound_decoder *decoder, sound_block *block, error *error);

/* Goes exactly to the frame, or to the end if that comes first. */
bool sound_decoder_seek(sound_decoder *decoder, uint64_t frame, error *error);

#endif
