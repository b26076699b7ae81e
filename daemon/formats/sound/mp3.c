/* MPEG audio of all three layers. An MPEG frame is called a block here, since a frame is one
 * sample of each channel. */
#include "base/array.h"
#include "formats/sound/codec.h"

#include <mpg123.h>
#include <stdio.h>
#include <string.h>

enum {
    /* A block may borrow 511 bytes from earlier ones, which at the lowest rates are very small. */
    PREROLL_FRAMES = 33 * 1152,
    TRIMMED_BLOCKS = 16, /* at each end, the most that hold the encoder's silence */
    LONGEST_BLOCK_BYTES = 3460,
    ID3V1_BYTES = 128,
    PROVING_BLOCKS = 4,
    MOST_GAP_BYTES = 4 << 20
};

typedef struct mp3_state {
    sound_file *file;
    mpg123_handle *stream;
    off_t declared_blocks; /* or 0 */
    bool has_ended;
    int16_t samples[1152 * 2];
} mp3_state;

static mpg123_ssize_t read_file(void *file, void *out, size_t size_bytes) {
    return (mpg123_ssize_t)sound_file_read(file, out, size_bytes);
}

static off_t refuse_seek(void *file, off_t offset, int whence) {
    (void)file, (void)offset, (void)whence;
    return -1;
}

/* Finds the first block from the file's position on. */
static bool start(mp3_state *state) {
    return mpg123_open_handle(state->stream, state->file) == MPG123_OK &&
           mpg123_getformat(state->stream, NULL, NULL, NULL) == MPG123_OK;
}

/* The library finds a block or two in almost any bytes, but not several with nothing between. */
static bool finds_more(mp3_state *state) {
    bool found = true;
    for (int i = 0; found && i < PROVING_BLOCKS; i++) {
        off_t end = mpg123_tell_stream(state->stream);
        found = mpg123_framebyframe_next(state->stream) == MPG123_OK &&
                mpg123_framepos(state->stream) == end;
    }
    return found;
}

static bool take_format(mp3_state *state, error *error) {
    long rate_hz = 0;
    int channels = 0;
    mpg123_getformat(state->stream, &rate_hz, &channels, NULL);
    return sound_file_set_format(state->file, (uint32_t)channels, (uint32_t)rate_hz, error);
}

static bool open_mp3(void *opened, sound_file *file, error *error) {
    mp3_state *state = opened;
    state->file = file;
    mpg123_handle *stream = state->stream = mpg123_new(NULL, NULL);
    if (!stream)
        return fail_no_memory(error);
    mpg123_param2(stream, MPG123_FLAGS,
                  MPG123_QUIET | MPG123_SKIP_ID3V2 | MPG123_GAPLESS | MPG123_SEEKBUFFER, 0);
    mpg123_param2(stream, MPG123_INDEX_SIZE, 0, 0);
    mpg123_format_none(stream);
    mpg123_format2(stream, 0, MPG123_MONO | MPG123_STEREO, MPG123_ENC_SIGNED_16);
    mpg123_replace_reader_handle(stream, read_file, refuse_seek, NULL);
    uint8_t head[2] = {0};
    sound_file_read(file, head, sizeof head);
    bool is_marked = file->start > 0 || (head[0] == 0xff && head[1] >= 0xe2 && head[1] < 0xfe);
    sound_file_seek(file, 0, SEEK_SET);
    if (!is_marked && !(start(state) && finds_more(state)))
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "is not an Ogg Vorbis, Opus, FLAC, MP3 or WAV sound");
    sound_file_seek(file, 0, SEEK_SET);
    if (!start(state))
        return FAIL(error, ASSETD_DAMAGED, "is damaged: it holds no valid MP3 data");
    /* With no header and no size, the library gives the blocks that it has read. */
    off_t blocks = mpg123_framelength(stream);
    state->declared_blocks = blocks > mpg123_tellframe(stream) + 1 ? blocks : 0;
    return take_format(state, error);
}

static uint64_t estimate_mp3(void *opened) {
    mp3_state *state = opened;
    off_t frames = state->declared_blocks > TRIMMED_BLOCKS ? mpg123_length(state->stream) : 0;
    return (uint64_t)MAX(frames, 0);
}

/* Other bytes are damage if blocks follow them, and otherwise a tag or padding. */
static bool blocks_follow(mp3_state *state) {
    sound_file *file = state->file;
    uint64_t end = MIN(sound_file_size_bytes(file), sound_file_tell(file) + MOST_GAP_BYTES);
    while (sound_file_tell(file) < end && !file->input->failed)
        if (start(state) && finds_more(state))
            return true;
    return false;
}

/* The library drops a last block that is not whole, and says nothing. */
static bool begins_block(sound_file *file, off_t offset) {
    uint8_t first = 0;
    uint64_t left_bytes = sound_file_size_bytes(file) - (uint64_t)offset;
    if (left_bytes < LONGEST_BLOCK_BYTES && left_bytes != ID3V1_BYTES)
        sound_file_read_at(file, (uint64_t)offset, &first, 1);
    return first == 0xff;
}

static bool go_to_next_block(mp3_state *state, error *error) {
    off_t end = mpg123_tell_stream(state->stream);
    int result = mpg123_framebyframe_next(state->stream);
    if (result == MPG123_ERR && mpg123_errcode(state->stream) == MPG123_OUT_OF_MEM)
        return fail_no_memory(error);
    if (result == MPG123_OK || (result == MPG123_NEW_FORMAT && take_format(state, error)))
        return true;
    state->has_ended = true;
    /* Some encoders count the header's own block. */
    state->file->is_cut |= mpg123_tellframe(state->stream) < state->declared_blocks - 1;
    if (result == MPG123_NEW_FORMAT && (mpg123_framepos(state->stream) == end || finds_more(state)))
        return false;
    state->file->is_cut |= state->declared_blocks == 0 && begins_block(state->file, end);
    if (result == MPG123_DONE)
        return true;
    sound_file_fail(state->file, "its MP3 data is not valid", error);
    return !blocks_follow(state);
}

/* The library has the next block at hand, but has not decoded it. */
static bool read_mp3(void *opened, bool skims, sound_block *block, error *error) {
    mp3_state *state = opened;
    for (block->frames = 0; block->frames == 0 && !state->has_ended;) {
        off_t number = mpg123_tellframe(state->stream);
        bool is_trimmed = number < TRIMMED_BLOCKS ||
                          (uint64_t)(state->declared_blocks - number) <= TRIMMED_BLOCKS;
        *block = (sound_block){state->samples, (size_t)mpg123_spf(state->stream)};
        if (!skims || is_trimmed) {
            unsigned char *samples = NULL;
            size_t size_bytes = 0;
            mpg123_framebyframe_decode(state->stream, NULL, &samples, &size_bytes);
            size_bytes = MIN(size_bytes, sizeof state->samples);
            if (size_bytes > 0)
                memcpy(state->samples, samples, size_bytes);
            block->frames = size_bytes / sizeof(int16_t) / state->file->channels;
        }
        if (!go_to_next_block(state, error))
            return false;
    }
    return true;
}

static void close_mp3(void *opened) {
    mpg123_delete(((mp3_state *)opened)->stream);
}

const sound_codec mp3_codec = {.state_bytes = sizeof(mp3_state),
                               .open = open_mp3,
                               .estimate = estimate_mp3,
                               .read = read_mp3,
                               .preroll_frames = PREROLL_FRAMES,
                               .close = close_mp3};
