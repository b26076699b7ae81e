/* What sound.c asks of the wrapper around each sound library. */
#ifndef FORMATS_SOUND_CODEC_H
#define FORMATS_SOUND_CODEC_H

#include "formats/sound/file.h"

/* Whole frames, which the codec owns until its next call. */
typedef struct sound_block {
    const int16_t *samples;
    size_t frames;
    bool at_end;
} sound_block;

/* `state` begins as `state_bytes` of zeros, and is closed even if opening it failed. */
typedef struct sound_codec {
    media_format format;
    size_t state_bytes;
    /* How far before a target decoding must start, beyond what the library does itself. */
    uint32_t preroll_frames;

    /* Opens the file. Sets the channels and the rate, and the frames if the file may seek. */
    bool (*open)(void *state, sound_file *file, media_info *info, error *error);
    /* Decodes about one packet, which may hold no frames. */
    bool (*read)(void *state, sound_block *block, error *error);
    /* Goes to `*frame`, or sets that to an earlier frame and goes there. */
    bool (*seek)(void *state, uint64_t *frame, error *error);
    void (*close)(void *state);
} sound_codec;

extern const sound_codec vorbis_codec, opus_codec, flac_codec, mp3_codec, wav_codec;

/* The `format` of a codec. */
#define SOUND_FORMAT(title)                                                                        \
    {                                                                                              \
        .name = (title), .kind = MEDIA_SOUND, .open = sound_open, .step = sound_step,              \
        .close = sound_close                                                                       \
    }
void *sound_open(media_task *task, error *error);
media_result sound_step(void *decoder, error *error);
void sound_close(void *decoder);

static inline bool fail_format_change(error *error) {
    return FAIL(error, ASSETD_UNSUPPORTED,
                "changes its rate or its channels part of the way through; split it, or convert it "
                "to one rate");
}

#endif
