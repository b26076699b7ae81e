/* What the decoder asks of the wrapper around each sound library. */
#ifndef FORMATS_SOUND_CODEC_H
#define FORMATS_SOUND_CODEC_H

#include "formats/sound/file.h"

/* Whole frames, which their maker owns until its next call. There are none only at the end. */
typedef struct sound_block {
    const int16_t *samples;
    size_t frames;
} sound_block;

/* `state` begins as `state_bytes` of zeros, and is closed even if opening it failed. */
typedef struct sound_codec {
    size_t state_bytes;
    /* Sets the file's format and its loop. */
    bool (*open)(void *state, sound_file *file, error *error);
    /* Right after opening: the frames that the file declares, or 0. Only `close` may follow. */
    uint64_t (*estimate)(void *state);
    /* If it `skims`, only the number of frames need be right. Samples are right again after
     * `preroll_frames`. */
    bool (*read)(void *state, bool skims, sound_block *block, error *error);
    uint32_t preroll_frames;
    /* For a format whose positions can be trusted, or NULL. Goes to `*frame`, or sets that to an
     * earlier frame and goes there. If it fails, only `close` may follow. */
    bool (*jump)(void *state, uint64_t *frame);
    void (*close)(void *state);
} sound_codec;

extern const sound_codec ogg_codec, flac_codec, mp3_codec, wav_codec;

#endif
