#include "base/array.h"
#include "formats/sound/codec.h"
#include "system/library.h"

#include <FLAC/stream_decoder.h>
#include <stdlib.h>

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(FLAC__stream_decoder_new) F(FLAC__stream_decoder_delete) F(FLAC__stream_decoder_init_stream) \
    F(FLAC__stream_decoder_get_state) F(FLAC__stream_decoder_process_single)                       \
    F(FLAC__stream_decoder_process_until_end_of_metadata) F(FLAC__stream_decoder_get_blocksize)    \
    F(FLAC__stream_decoder_get_decode_position) F(FLAC__stream_decoder_skip_single_frame)          \
    F(FLAC__stream_decoder_seek_absolute)
/* clang-format on */
LIBRARY(flac, "libFLAC.so.12", FUNCTIONS);

/* Eight channels in the longest blocks, or the largest seek table. */
enum { HEAP_BYTES = 24 << 20 };

typedef struct flac_state {
    sound_file *file;
    FLAC__StreamDecoder *stream;
    FLAC__StreamMetadata_StreamInfo declared;
    uint64_t next_frame;
    bool seeking; /* the library lands between blocks on purpose */
    int16_t *samples;
    size_t sample_capacity, block_frames;
    bool failed;
    error *error; /* of the present call, for the callbacks */
} flac_state;

#define CALLBACK_PARAMETER const FLAC__StreamDecoder *stream __attribute__((unused))

static FLAC__StreamDecoderReadStatus read_file(CALLBACK_PARAMETER, FLAC__byte *out,
                                               size_t *size_bytes, void *opened) {
    flac_state *state = opened;
    if (state->failed)
        return FLAC__STREAM_DECODER_READ_STATUS_ABORT;
    *size_bytes = sound_file_read(state->file, out, *size_bytes);
    return *size_bytes ? FLAC__STREAM_DECODER_READ_STATUS_CONTINUE
                       : FLAC__STREAM_DECODER_READ_STATUS_END_OF_STREAM;
}

static FLAC__StreamDecoderSeekStatus seek_file(CALLBACK_PARAMETER, FLAC__uint64 offset,
                                               void *opened) {
    return sound_file_seek(((flac_state *)opened)->file, (int64_t)offset, SEEK_SET) < 0
               ? FLAC__STREAM_DECODER_SEEK_STATUS_ERROR
               : FLAC__STREAM_DECODER_SEEK_STATUS_OK;
}

static FLAC__StreamDecoderTellStatus tell_file(CALLBACK_PARAMETER, FLAC__uint64 *offset,
                                               void *opened) {
    *offset = sound_file_tell(((flac_state *)opened)->file);
    return FLAC__STREAM_DECODER_TELL_STATUS_OK;
}

static FLAC__StreamDecoderLengthStatus size_file(CALLBACK_PARAMETER, FLAC__uint64 *size_bytes,
                                                 void *opened) {
    *size_bytes = sound_file_size_bytes(((flac_state *)opened)->file);
    return FLAC__STREAM_DECODER_LENGTH_STATUS_OK;
}

static FLAC__bool is_at_end(CALLBACK_PARAMETER, void *opened) {
    const sound_file *file = ((flac_state *)opened)->file;
    return sound_file_tell(file) >= sound_file_size_bytes(file);
}

static void take_stream_info(CALLBACK_PARAMETER, const FLAC__StreamMetadata *block, void *opened) {
    flac_state *state = opened;
    if (state->declared.channels == 0)
        state->declared = block->data.stream_info;
}

static void note_damage(CALLBACK_PARAMETER, FLAC__StreamDecoderErrorStatus status, void *opened) {
    flac_state *state = opened;
    if (state->failed || state->seeking)
        return;
    state->failed = true;
    sound_file_fail(state->file,
                    status == FLAC__STREAM_DECODER_ERROR_STATUS_FRAME_CRC_MISMATCH
                        ? "a block's checksum is wrong"
                        : "its FLAC data is not valid",
                    state->error);
}

static bool interleave(flac_state *state, const FLAC__FrameHeader *header,
                       const FLAC__int32 *const planes[]) {
    size_t channels = header->channels, frames = header->blocksize;
    if (channels != state->declared.channels || header->sample_rate != state->declared.sample_rate)
        return fail_format_change(state->error);
    if (header->number.sample_number != state->next_frame)
        return sound_file_fail(state->file, "a block is missing", state->error);
    if (!array_reserve(&state->samples, &state->sample_capacity, channels * frames,
                       sizeof(int16_t)))
        return fail_no_memory(state->error);
    unsigned spare_bits = 32 - header->bits_per_sample;
    for (size_t channel = 0; channel < channels; channel++)
        for (size_t i = 0; i < frames; i++)
            state->samples[i * channels + channel] =
                (int16_t)((uint32_t)planes[channel][i] << spare_bits >> 16);
    state->block_frames = frames;
    state->next_frame += frames;
    return true;
}

static FLAC__StreamDecoderWriteStatus take_block(CALLBACK_PARAMETER, const FLAC__Frame *block,
                                                 const FLAC__int32 *const planes[], void *opened) {
    flac_state *state = opened;
    state->failed = state->failed || !interleave(state, &block->header, planes);
    return state->failed ? FLAC__STREAM_DECODER_WRITE_STATUS_ABORT
                         : FLAC__STREAM_DECODER_WRITE_STATUS_CONTINUE;
}

/* One call reads one block, of metadata or of samples. A seek leaves a block behind. */
static bool read_flac(void *opened, sound_block *block, error *error) {
    flac_state *state = opened;
    state->error = error;
    bool read = state->block_frames > 0 || flac.FLAC__stream_decoder_process_single(state->stream);
    if (state->failed)
        return false;
    FLAC__StreamDecoderState now = flac.FLAC__stream_decoder_get_state(state->stream);
    bool at_end = state->block_frames == 0 && now == FLAC__STREAM_DECODER_END_OF_STREAM;
    if (!read && !at_end)
        return sound_file_fail(state->file, "its FLAC data is not valid", error);
    *block = (sound_block){state->samples, state->block_frames, at_end};
    state->block_frames = 0;
    return true;
}

/* An encoder that writes to a pipe cannot go back to declare the length. */
static bool count_frames(flac_state *state, uint64_t *frames, error *error) {
    FLAC__StreamDecoder *stream = state->stream;
    FLAC__uint64 offset = 0;
    bool going = flac.FLAC__stream_decoder_process_until_end_of_metadata(stream);
    while (going && flac.FLAC__stream_decoder_get_decode_position(stream, &offset) &&
           offset < sound_file_size_bytes(state->file)) {
        going = flac.FLAC__stream_decoder_skip_single_frame(stream) &&
                flac.FLAC__stream_decoder_get_state(stream) ==
                    FLAC__STREAM_DECODER_SEARCH_FOR_FRAME_SYNC &&
                !state->failed;
        *frames += flac.FLAC__stream_decoder_get_blocksize(stream);
    }
    return !state->failed && (going || fail_cut_short(error));
}

static bool open_flac(void *opened, sound_file *file, media_info *info, error *error) {
    flac_state *state = opened;
    if (!library_load(&flac_library, error))
        return false;
    state->file = file;
    state->stream = flac.FLAC__stream_decoder_new();
    if (!state->stream || flac.FLAC__stream_decoder_init_stream(
                              state->stream, read_file, seek_file, tell_file, size_file, is_at_end,
                              take_block, take_stream_info, note_damage, state) != 0)
        return fail_no_memory(error);
    sound_block block;
    if (!read_flac(state, &block, error))
        return false;
    if (state->declared.channels == 0)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its FLAC header is missing or cut short");
    info->heap_bytes = HEAP_BYTES;
    info->channels = state->declared.channels;
    info->rate_hz = state->declared.sample_rate;
    if (!file->may_seek || info->frames > 0)
        return true;
    info->frames = state->declared.total_samples;
    return info->frames > 0 || count_frames(state, &info->frames, error);
}

static bool seek_flac(void *opened, uint64_t *frame, error *error) {
    flac_state *state = opened;
    state->error = error;
    state->next_frame = *frame;
    state->block_frames = 0;
    state->seeking = true;
    bool found = flac.FLAC__stream_decoder_seek_absolute(state->stream, *frame);
    state->seeking = false;
    return !state->failed && (found || sound_file_fail(state->file, "a block is missing", error));
}

static void close_flac(void *opened) {
    flac_state *state = opened;
    if (state->stream)
        flac.FLAC__stream_decoder_delete(state->stream);
    free(state->samples);
}

const sound_codec flac_codec = {.format = SOUND_FORMAT("FLAC"),
                                .state_bytes = sizeof(flac_state),
                                .open = open_flac,
                                .read = read_flac,
                                .seek = seek_flac,
                                .close = close_flac};
