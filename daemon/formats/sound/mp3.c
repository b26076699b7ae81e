/* MPEG audio of all three layers. An MPEG frame is called a block here, since a frame is one
 * sample of each channel. */
#include "base/array.h"
#include "formats/sound/codec.h"
#include "system/library.h"

#include <mpg123.h>
#include <stdio.h>

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(mpg123_new) F(mpg123_delete) F(mpg123_param2) F(mpg123_format_none) F(mpg123_format2)        \
    F(mpg123_replace_reader_handle) F(mpg123_open_handle) F(mpg123_getformat) F(mpg123_scan)       \
    F(mpg123_length) F(mpg123_framelength) F(mpg123_spf) F(mpg123_seek) F(mpg123_decode_frame)
/* clang-format on */
LIBRARY(mpg, "libmpg123.so.0", FUNCTIONS);

enum {
    BLOCK_HEADER_BYTES = 4,
    /* A block may borrow 511 bytes from earlier ones, which at the lowest rates are very small. */
    PREROLL_BLOCKS = 32
};

typedef struct mp3_state {
    sound_file *file;
    mpg123_handle *stream;
    long rate_hz;
    int channels;
    bool cut; /* the file ended inside a block */
} mp3_state;

static mpg123_ssize_t read_file(void *opened, void *out, size_t size_bytes) {
    mp3_state *state = opened;
    size_t got_bytes = sound_file_read(state->file, out, size_bytes);
    state->cut |= got_bytes > 0 && got_bytes < size_bytes && size_bytes > BLOCK_HEADER_BYTES;
    return (mpg123_ssize_t)got_bytes;
}

static off_t seek_file(void *opened, off_t offset, int whence) {
    sound_file *file = ((mp3_state *)opened)->file;
    return file->may_seek ? sound_file_seek(file, offset, whence) : -1;
}

/* `gapless` drops the silence that the encoder added at both ends, if its header tells of it. */
static bool start(mp3_state *state, bool gapless, error *error) {
    mpg123_handle *stream = state->stream;
    long flags = MPG123_QUIET | MPG123_SKIP_ID3V2;
    mpg.mpg123_param2(stream, MPG123_FLAGS, flags | (gapless ? MPG123_GAPLESS : 0), 0);
    mpg.mpg123_param2(stream, MPG123_PREFRAMES, PREROLL_BLOCKS, 0);
    mpg.mpg123_format_none(stream);
    mpg.mpg123_format2(stream, 0, MPG123_MONO | MPG123_STEREO, MPG123_ENC_SIGNED_16);
    mpg.mpg123_replace_reader_handle(stream, read_file, seek_file, NULL);
    sound_file_seek(state->file, 0, SEEK_SET);
    int encoding;
    if (mpg.mpg123_open_handle(stream, state) == MPG123_OK &&
        mpg.mpg123_getformat(stream, &state->rate_hz, &state->channels, &encoding) == MPG123_OK)
        return true;
    return state->cut ? fail_cut_short(error)
                      : FAIL(error, ASSETD_DAMAGED, "is damaged: it holds no valid MP3 data");
}

/* The length that a header declares is optional, and often wrong. So this reads every block's
 * header, which takes about a hundredth of the time that decoding does. */
static bool count_frames(mp3_state *state, uint64_t *frames, error *error) {
    state->cut = false;
    if (mpg.mpg123_scan(state->stream) != MPG123_OK)
        return sound_file_fail(state->file, "its MP3 data is not valid", error);
    off_t length = mpg.mpg123_length(state->stream);
    *frames = (uint64_t)MAX(length, 0);
    return !state->cut || fail_cut_short(error);
}

/* Without the file's size, the library knows no length but the declared one. */
static bool read_declared_blocks(mp3_state *state, off_t *blocks, error *error) {
    bool may_seek = state->file->may_seek;
    state->file->may_seek = false;
    bool started = start(state, true, error);
    state->file->may_seek = may_seek;
    *blocks = started ? mpg.mpg123_framelength(state->stream) : 0;
    return started;
}

static bool measure(mp3_state *state, off_t declared_blocks, uint64_t *frames, error *error) {
    if (!start(state, true, error) || !count_frames(state, frames, error))
        return false;
    /* Some encoders count the header's own block. */
    return mpg.mpg123_framelength(state->stream) >= declared_blocks - 1 ||
           FAIL(error, ASSETD_DAMAGED, "is damaged: it is cut short, or blocks are missing");
}

static bool open_mp3(void *opened, sound_file *file, media_info *info, error *error) {
    mp3_state *state = opened;
    if (!library_load(&mpg_library, error))
        return false;
    state->file = file;
    state->stream = mpg.mpg123_new(NULL, NULL);
    if (!state->stream)
        return fail_no_memory(error);
    off_t declared_blocks;
    if (!read_declared_blocks(state, &declared_blocks, error))
        return false;
    info->channels = (uint32_t)state->channels;
    info->rate_hz = (uint32_t)state->rate_hz;
    if (file->may_seek && info->frames == 0)
        return measure(state, declared_blocks, &info->frames, error);
    /* A count that finds a block too few makes the library distrust the header, and trim nothing.
     */
    bool gapless = (off_t)info->frames != (declared_blocks - 1) * mpg.mpg123_spf(state->stream);
    return (gapless && !file->may_seek) || start(state, gapless, error);
}

static bool read_mp3(void *opened, sound_block *block, error *error) {
    mp3_state *state = opened;
    unsigned char *samples = NULL;
    size_t size_bytes = 0;
    int result = mpg.mpg123_decode_frame(state->stream, NULL, &samples, &size_bytes);
    if (result == MPG123_NEW_FORMAT) {
        long rate_hz = 0;
        int channels = 0;
        mpg.mpg123_getformat(state->stream, &rate_hz, &channels, NULL);
        return (rate_hz == state->rate_hz && channels == state->channels) ||
               fail_format_change(error);
    }
    *block = (sound_block){(const int16_t *)samples,
                           size_bytes / sizeof(int16_t) / (size_t)state->channels,
                           result == MPG123_DONE};
    return result == MPG123_OK || block->at_end ||
           sound_file_fail(state->file, "its MP3 data is not valid", error);
}

static bool seek_mp3(void *opened, uint64_t *frame, error *error) {
    mp3_state *state = opened;
    return mpg.mpg123_seek(state->stream, (off_t)*frame, SEEK_SET) == (off_t)*frame ||
           sound_file_fail(state->file, "its MP3 data is not valid", error);
}

static void close_mp3(void *opened) {
    mp3_state *state = opened;
    if (state->stream)
        mpg.mpg123_delete(state->stream);
}

const sound_codec mp3_codec = {.format = SOUND_FORMAT("MP3"),
                               .state_bytes = sizeof(mp3_state),
                               .open = open_mp3,
                               .read = read_mp3,
                               .seek = seek_mp3,
                               .close = close_mp3};
