/* The parts below sound.h: a file, a codec for each sound library, and the decoder over those. */
#ifndef FORMATS_SOUND_CODEC_H
#define FORMATS_SOUND_CODEC_H

#include "formats/common/media.h"

#include <stddef.h>
#include <stdint.h>

/* file.c: the part of an input that a sound library sees as its file: what follows the tags, or
 * what a container holds. */

enum { MOST_CHANNELS = 32 };

typedef struct sound_file {
    media_input *input;
    uint64_t start, end; /* in the input */

    /* What its codec has learned. */
    uint32_t channels, rate_hz;
    uint64_t loop_start, loop_end, loop_frames; /* each is 0 unless the file gives it */
    bool is_cut;                                /* known once all of it is read */
} sound_file;

static inline uint64_t sound_file_size_bytes(const sound_file *file) {
    return file->end - file->start;
}

static inline uint64_t sound_file_tell(const sound_file *file) {
    return file->input->position - file->start;
}

/* Returns less than `size_bytes` only at the end. Clears errno, which other tasks may have set. */
size_t sound_file_read(sound_file *file, void *out, size_t size_bytes);

/* Moves to `offset` first. */
size_t sound_file_read_at(sound_file *file, uint64_t offset, void *out, size_t size_bytes);

/* As lseek. */
int64_t sound_file_seek(sound_file *file, int64_t offset, int whence);

/* Fails if an earlier part of the file had another format. */
bool sound_file_set_format(sound_file *file, uint32_t channels, uint32_t rate_hz, error *error);

/* Takes a loop point from a Vorbis comment, if it has one. The format must be set. */
void sound_file_take_tag(sound_file *file, const char *tag);

/* Reports damage near the place that was read last. Is false. */
bool sound_file_fail(const sound_file *file, const char *cause, error *error);

/* Whole frames, which their maker owns until its next call. There are none only at the end. */
typedef struct sound_block {
    const int16_t *samples;
    size_t frames;
} sound_block;

/* What the decoder asks of the wrapper around each sound library. `state` begins as `state_bytes`
 * of zeros, and is closed even if opening it failed. */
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

/* floats.c: from samples between -1 and 1 to 16 bits. */

/* Rounds and clips as ov_read does, in a fraction of its time. What is not a number becomes 0. */
void floats_interleave(int16_t *out, float *const *planes, size_t channels, size_t frames);

/* decoder.c: a sound file's own samples, from any frame on. */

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
