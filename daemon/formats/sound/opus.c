#include "base/array.h"
#include "formats/sound/ogg.h"
#include "system/library.h"

#include <opusfile.h>

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(op_open_callbacks) F(op_free) F(op_link_count) F(op_channel_count) F(op_pcm_total)           \
    F(op_pcm_seek) F(op_read)
/* clang-format on */
LIBRARY(opus, "libopusfile.so.0", FUNCTIONS);

enum {
    RATE_HZ = 48000, /* of every Opus stream, whatever was fed to its encoder */
    MOST_CHANNELS = 8,
    MOST_PACKET_FRAMES = 5760,
    /* A decoder that starts in the middle only approaches the true samples. The library allows
     * 80 ms for that, which leaves a difference that can be heard where two ranges meet. */
    PREROLL_FRAMES = 19200
};

typedef struct opus_state {
    ogg_source source;
    OggOpusFile *stream;
    int channels;
    /* The library clips each read by itself, so every read takes a whole packet. */
    int16_t samples[MOST_PACKET_FRAMES * MOST_CHANNELS];
} opus_state;

static int read_source(void *source, unsigned char *out, int size_bytes) {
    return (int)ogg_source_read(source, out, (size_t)size_bytes);
}

static int seek_source(void *source, opus_int64 offset, int whence) {
    return ogg_source_seek(source, offset, whence);
}

static opus_int64 tell_source(void *source) {
    return (opus_int64)sound_file_tell(((ogg_source *)source)->file);
}

static bool fail_opus(const opus_state *state, int code, error *error) {
    if (code == OP_EIMPL)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "uses an Opus channel mapping other than mono, stereo or surround");
    if (code == OP_HOLE)
        return fail_lost_page(state->source.file, error);
    return sound_file_fail(state->source.file, "its Opus data is not valid", error);
}

static bool check_link(const opus_state *state, int link, error *error) {
    return opus.op_channel_count(state->stream, link) == state->channels ||
           fail_format_change(error);
}

static bool open_opus(void *opened, sound_file *file, media_info *info, error *error) {
    opus_state *state = opened;
    if (!library_load(&opus_library, error))
        return false;
    state->source.file = file;
    ogg_source_allow(&state->source);
    OpusFileCallbacks callbacks = {read_source, file->may_seek ? seek_source : NULL, tell_source,
                                   NULL};
    int code;
    state->stream = opus.op_open_callbacks(&state->source, &callbacks, NULL, 0, &code);
    if (!state->stream)
        return fail_opus(state, code, error);
    state->channels = opus.op_channel_count(state->stream, 0);
    info->channels = (uint32_t)state->channels;
    info->rate_hz = RATE_HZ;
    if (!file->may_seek)
        return true;
    info->frames = (uint64_t)opus.op_pcm_total(state->stream, -1);
    for (int link = 1; link < opus.op_link_count(state->stream); link++)
        if (!check_link(state, link, error))
            return false;
    return true;
}

static bool read_opus(void *opened, sound_block *block, error *error) {
    opus_state *state = opened;
    ogg_source_allow(&state->source);
    int frames = opus.op_read(state->stream, state->samples, COUNT_OF(state->samples), NULL);
    if (frames < 0)
        return fail_opus(state, frames, error);
    *block = (sound_block){state->samples, (size_t)frames, frames == 0};
    return check_link(state, -1, error);
}

static bool seek_opus(void *opened, uint64_t *frame, error *error) {
    opus_state *state = opened;
    ogg_source_allow(&state->source);
    int code = opus.op_pcm_seek(state->stream, (ogg_int64_t)*frame);
    return code == 0 || fail_opus(state, code, error);
}

static void close_opus(void *opened) {
    opus_state *state = opened;
    if (state->stream)
        opus.op_free(state->stream);
}

const sound_codec opus_codec = {.format = SOUND_FORMAT("Opus"),
                                .state_bytes = sizeof(opus_state),
                                .preroll_frames = PREROLL_FRAMES,
                                .open = open_opus,
                                .read = read_opus,
                                .seek = seek_opus,
                                .close = close_opus};
