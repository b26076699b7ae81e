#include "base/array.h"
#include "formats/sound/codec.h"
#include "formats/sound/floats.h"
#include "formats/sound/riff.h"
#include "system/library.h"

#include <sndfile.h>

#define FUNCTIONS(F) F(sf_open_virtual) F(sf_close) F(sf_readf_short) F(sf_readf_float) F(sf_seek)
LIBRARY(sndfile, "libsndfile.so.1", FUNCTIONS);

enum { BLOCK_SAMPLES = 8192 };

typedef struct wav_state {
    sound_file *file;
    riff_layout layout;
    SNDFILE *stream;
    SF_INFO info;
    sf_count_t next_frame;
    float floats[BLOCK_SAMPLES];
    int16_t samples[BLOCK_SAMPLES];
} wav_state;

static sf_count_t size_file(void *opened) {
    return (sf_count_t)sound_file_size_bytes(((wav_state *)opened)->file);
}

static sf_count_t seek_file(sf_count_t offset, int whence, void *opened) {
    return sound_file_seek(((wav_state *)opened)->file, offset, whence);
}

static sf_count_t tell_file(void *opened) {
    return (sf_count_t)sound_file_tell(((wav_state *)opened)->file);
}

static sf_count_t read_file(void *out, sf_count_t size_bytes, void *opened) {
    wav_state *state = opened;
    uint64_t offset = sound_file_tell(state->file);
    size_t got_bytes = sound_file_read(state->file, out, (size_t)MAX(size_bytes, 0));
    riff_mend(&state->layout, offset, out, got_bytes);
    return (sf_count_t)got_bytes;
}

static bool start(wav_state *state, error *error) {
    SF_VIRTUAL_IO callbacks = {size_file, seek_file, read_file, NULL, tell_file};
    seek_file(0, SEEK_SET, state);
    state->info = (SF_INFO){0};
    state->next_frame = 0;
    state->stream = sndfile.sf_open_virtual(&callbacks, SFM_READ, &state->info, state);
    if (state->stream)
        return true;
    unsigned encoding = state->layout.encoding;
    if (encoding <= RIFF_FLOAT || encoding == RIFF_EXTENSIBLE)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its WAV header is not valid");
    return FAIL(error, ASSETD_UNSUPPORTED,
                "is a WAV file whose encoding, 0x%04x, cannot be read; save it as PCM", encoding);
}

static bool open_wav(void *opened, sound_file *file, media_info *info, error *error) {
    wav_state *state = opened;
    state->file = file;
    file->end = file->input->size_bytes;
    if (!library_load(&sndfile_library, error) || !riff_read(file, &state->layout, error))
        return false;
    /* The library would look for tags behind the samples, which is slow in a compressed entry. */
    file->end = file->start + state->layout.data_offset + state->layout.data_bytes;
    if (!start(state, error))
        return false;
    info->channels = (uint32_t)state->info.channels;
    info->rate_hz = (uint32_t)state->info.samplerate;
    info->frames = (uint64_t)state->info.frames;
    return true;
}

/* The library would round a float to -1, 0 or 1, or else scale by the loudest in the file. */
static sf_count_t read_floats(wav_state *state, sf_count_t frames) {
    frames = sndfile.sf_readf_float(state->stream, state->floats, frames);
    floats_interleave(state->samples, (float *[]){state->floats}, 1,
                      (size_t)(MAX(frames, 0) * state->info.channels));
    return frames;
}

static bool read_wav(void *opened, sound_block *block, error *error) {
    wav_state *state = opened;
    int encoding = state->info.format & SF_FORMAT_SUBMASK;
    sf_count_t frames = BLOCK_SAMPLES / state->info.channels;
    frames = encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE
                 ? read_floats(state, frames)
                 : sndfile.sf_readf_short(state->stream, state->samples, frames);
    state->next_frame += frames;
    *block = (sound_block){state->samples, (size_t)frames, frames == 0};
    return frames >= 0 || sound_file_fail(state->file, "its samples are not valid", error);
}

static void close_wav(void *opened) {
    wav_state *state = opened;
    if (state->stream)
        sndfile.sf_close(state->stream);
}

/* In GSM and a few other encodings, each sample depends on all the earlier ones. */
static bool seek_wav(void *opened, uint64_t *frame, error *error) {
    wav_state *state = opened;
    sf_count_t target = (sf_count_t)*frame;
    if (state->info.seekable) {
        state->next_frame = sndfile.sf_seek(state->stream, target, SEEK_SET);
        return state->next_frame == target || fail_cut_short(error);
    }
    if (state->next_frame > target) {
        close_wav(state);
        if (!start(state, error))
            return false;
    }
    *frame = (uint64_t)state->next_frame;
    return true;
}

const sound_codec wav_codec = {.format = SOUND_FORMAT("WAV"),
                               .state_bytes = sizeof(wav_state),
                               .open = open_wav,
                               .read = read_wav,
                               .seek = seek_wav,
                               .close = close_wav};
