#include "base/array.h"
#include "formats/sound/codec.h"
#include "formats/sound/riff.h"

#include <sndfile.h>
#include <stdio.h>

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

static bool fail_header(unsigned encoding, error *error) {
    if (encoding <= RIFF_FLOAT || encoding == RIFF_EXTENSIBLE)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its WAV header is not valid");
    return FAIL(error, ASSETD_UNSUPPORTED,
                "is a WAV file whose encoding, 0x%04x, cannot be read; save it as PCM", encoding);
}

static bool open_wav(void *opened, sound_file *file, error *error) {
    wav_state *state = opened;
    riff_layout *layout = &state->layout;
    SF_INFO *info = &state->info;
    state->file = file;
    if (!riff_read(file, layout, error))
        return false;
    riff_read_loop(file, layout);
    /* The library would read the tags behind the samples, and refuse some. */
    file->end = file->start + layout->data_offset + layout->data_bytes;
    sound_file_seek(file, 0, SEEK_SET);
    SF_VIRTUAL_IO callbacks = {size_file, seek_file, read_file, NULL, tell_file};
    state->stream = sf_open_virtual(&callbacks, SFM_READ, info, state);
    if (!state->stream)
        return fail_header(layout->encoding, error);
    /* The library decodes the padding of the last block too. A count that is further off is wrong.
     */
    if (layout->fact_frames && (uint64_t)info->frames - layout->fact_frames < layout->block_frames)
        info->frames = layout->fact_frames;
    return sound_file_set_format(file, (uint32_t)info->channels, (uint32_t)info->samplerate, error);
}

static uint64_t estimate_wav(void *opened) {
    return (uint64_t)((wav_state *)opened)->info.frames;
}

/* The library would round a float to -1, 0 or 1, or else scale by the loudest in the file. */
static sf_count_t read_floats(wav_state *state, sf_count_t frames) {
    frames = sf_readf_float(state->stream, state->floats, frames);
    floats_interleave(state->samples, (float *[]){state->floats}, 1,
                      (size_t)(MAX(frames, 0) * state->info.channels));
    return frames;
}

static bool read_wav(void *opened, bool skims, sound_block *block, error *error) {
    (void)skims;
    wav_state *state = opened;
    int encoding = state->info.format & SF_FORMAT_SUBMASK;
    sf_count_t frames =
        MIN(BLOCK_SAMPLES / state->info.channels, state->info.frames - state->next_frame);
    frames = encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE
                 ? read_floats(state, frames)
                 : sf_readf_short(state->stream, state->samples, frames);
    state->next_frame += frames;
    *block = (sound_block){state->samples, (size_t)frames};
    return frames >= 0 || sound_file_fail(state->file, "its samples are not valid", error);
}

static void close_wav(void *opened) {
    wav_state *state = opened;
    if (state->stream)
        sf_close(state->stream);
}

/* In GSM and a few other encodings, each sample depends on all the earlier ones. */
static bool jump_wav(void *opened, uint64_t *frame) {
    wav_state *state = opened;
    *frame = MIN(*frame, (uint64_t)MAX(state->info.frames - 1, 0));
    state->next_frame = (sf_count_t)*frame;
    return state->info.seekable &&
           sf_seek(state->stream, state->next_frame, SEEK_SET) == state->next_frame;
}

const sound_codec wav_codec = {.state_bytes = sizeof(wav_state),
                               .open = open_wav,
                               .estimate = estimate_wav,
                               .read = read_wav,
                               .jump = jump_wav,
                               .close = close_wav};
