#include "base/array.h"
#include "formats/sound/floats.h"
#include "formats/sound/ogg.h"
#include "system/library.h"

#include <errno.h>
#define OV_EXCLUDE_STATIC_CALLBACKS
#include <vorbis/vorbisfile.h>

#define FUNCTIONS(F)                                                                               \
    F(ov_open_callbacks) F(ov_clear) F(ov_info) F(ov_pcm_total) F(ov_pcm_seek) F(ov_read_float)
LIBRARY(vorbis, "libvorbisfile.so.3", FUNCTIONS);

enum { BLOCK_SAMPLES = 8192 };

typedef struct vorbis_state {
    ogg_source source;
    OggVorbis_File stream;
    int channels;
    long rate_hz;
    int16_t samples[BLOCK_SAMPLES];
} vorbis_state;

static size_t read_source(void *out, size_t item_bytes, size_t count, void *source) {
    size_t got_bytes = ogg_source_read(source, out, item_bytes * count);
    errno = 0; /* or the library takes the end for an error */
    return got_bytes;
}

static long tell_source(void *source) {
    return (long)sound_file_tell(((ogg_source *)source)->file);
}

static bool check_link(vorbis_state *state, int link, error *error) {
    const vorbis_info *info = vorbis.ov_info(&state->stream, link);
    return (info->channels == state->channels && info->rate == state->rate_hz) ||
           fail_format_change(error);
}

static bool open_vorbis(void *opened, sound_file *file, media_info *info, error *error) {
    vorbis_state *state = opened;
    if (!library_load(&vorbis_library, error))
        return false;
    state->source.file = file;
    ogg_source_allow(&state->source);
    ov_callbacks callbacks = {read_source, file->may_seek ? ogg_source_seek : NULL, NULL,
                              tell_source};
    if (vorbis.ov_open_callbacks(&state->source, &state->stream, NULL, 0, callbacks) != 0)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its Vorbis headers are not valid");
    const vorbis_info *first = vorbis.ov_info(&state->stream, 0);
    state->channels = first->channels;
    state->rate_hz = first->rate;
    info->channels = (uint32_t)first->channels;
    info->rate_hz = (uint32_t)first->rate;
    if (!file->may_seek)
        return true;
    info->frames = (uint64_t)vorbis.ov_pcm_total(&state->stream, -1);
    for (int link = 1; link < state->stream.links; link++)
        if (!check_link(state, link, error))
            return false;
    return true;
}

static bool read_vorbis(void *opened, sound_block *block, error *error) {
    vorbis_state *state = opened;
    ogg_source_allow(&state->source);
    int link = state->stream.current_link;
    float **planes;
    long frames =
        vorbis.ov_read_float(&state->stream, &planes, BLOCK_SAMPLES / state->channels, NULL);
    /* When it cannot seek, the library reports a hole at the start of each later link. */
    if (frames == OV_HOLE)
        return state->stream.current_link != link || fail_lost_page(state->source.file, error);
    if (frames < 0)
        return sound_file_fail(state->source.file, "its Vorbis data is not valid", error);
    *block = (sound_block){state->samples, (size_t)frames, frames == 0};
    if (block->at_end)
        return true;
    if (!check_link(state, -1, error))
        return false;
    floats_interleave(state->samples, planes, (size_t)state->channels, block->frames);
    return true;
}

static bool seek_vorbis(void *opened, uint64_t *frame, error *error) {
    vorbis_state *state = opened;
    ogg_source_allow(&state->source);
    return vorbis.ov_pcm_seek(&state->stream, (ogg_int64_t)*frame) == 0 ||
           fail_lost_page(state->source.file, error);
}

static void close_vorbis(void *opened) {
    vorbis_state *state = opened;
    if (state->channels)
        vorbis.ov_clear(&state->stream);
}

const sound_codec vorbis_codec = {.format = SOUND_FORMAT("Vorbis"),
                                  .state_bytes = sizeof(vorbis_state),
                                  .open = open_vorbis,
                                  .read = read_vorbis,
                                  .seek = seek_vorbis,
                                  .close = close_vorbis};
