#include "base/array.h"
#include "formats/sound/codec.h"

#include <FLAC/stream_decoder.h>
#include <stdlib.h>

enum {
    /* The library's search may go back any number of times, and read to the end each time. So it
     * may read only so much, and each of its seeks counts as a large read. */
    SEARCH_BYTES = 32 << 20,
    SEEK_BYTES = 1 << 20,
    LONGEST_BLOCK_BYTES = 3 << 20,
    FRAME_NUMBER_BITS = 36
};

typedef struct flac_state {
    sound_file *file;
    FLAC__StreamDecoder *stream;
    uint64_t declared_frames;
    /* As the blocks number them. A part that was copied from a longer file does not start at 0. */
    uint64_t first_frame, next_frame;
    int64_t search_bytes; /* that are left */
    int16_t *samples;
    size_t sample_capacity, block_frames;
    bool has_begun, is_searching, failed;
    const char *damage; /* which is only a bad end, unless a good block follows */
    error *error;       /* of the present call, for the callbacks */
} flac_state;

#define CALLBACK_PARAMETER const FLAC__StreamDecoder *stream __attribute__((unused))

static FLAC__StreamDecoderReadStatus read_file(CALLBACK_PARAMETER, FLAC__byte *out,
                                               size_t *size_bytes, void *opened) {
    flac_state *state = opened;
    state->search_bytes -= state->is_searching ? (int64_t)*size_bytes : 0;
    if (state->failed || (state->is_searching && state->search_bytes < 0))
        return FLAC__STREAM_DECODER_READ_STATUS_ABORT;
    *size_bytes = sound_file_read(state->file, out, *size_bytes);
    return *size_bytes ? FLAC__STREAM_DECODER_READ_STATUS_CONTINUE
                       : FLAC__STREAM_DECODER_READ_STATUS_END_OF_STREAM;
}

/* After a bad block, the library goes back to look for a good one inside it. */
static FLAC__StreamDecoderSeekStatus seek_file(CALLBACK_PARAMETER, FLAC__uint64 offset,
                                               void *opened) {
    flac_state *state = opened;
    state->search_bytes -= SEEK_BYTES;
    bool is_near = offset + LONGEST_BLOCK_BYTES >= sound_file_tell(state->file);
    return state->search_bytes < 0 || !(state->is_searching || is_near) ||
                   sound_file_seek(state->file, (int64_t)offset, SEEK_SET) < 0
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

static void take_metadata(CALLBACK_PARAMETER, const FLAC__StreamMetadata *block, void *opened) {
    flac_state *state = opened;
    if (block->type == FLAC__METADATA_TYPE_STREAMINFO) {
        const FLAC__StreamMetadata_StreamInfo *info = &block->data.stream_info;
        state->declared_frames = info->total_samples;
        state->failed |=
            !sound_file_set_format(state->file, info->channels, info->sample_rate, state->error);
        return;
    }
    const FLAC__StreamMetadata_VorbisComment *tags = &block->data.vorbis_comment;
    for (uint32_t i = 0; i < tags->num_comments; i++)
        sound_file_take_tag(state->file, (const char *)tags->comments[i].entry);
}

static void note_damage(CALLBACK_PARAMETER, FLAC__StreamDecoderErrorStatus status, void *opened) {
    flac_state *state = opened;
    if (!state->damage && !state->is_searching)
        state->damage = status == FLAC__STREAM_DECODER_ERROR_STATUS_FRAME_CRC_MISMATCH
                            ? "a block's checksum is wrong"
                            : "its FLAC data is not valid";
}

static bool interleave(flac_state *state, const FLAC__FrameHeader *header,
                       const FLAC__int32 *const planes[]) {
    size_t channels = header->channels, frames = header->blocksize;
    if (!state->has_begun)
        state->first_frame = state->next_frame = header->number.sample_number;
    state->has_begun = true;
    if (state->damage)
        return sound_file_fail(state->file, state->damage, state->error);
    if (!sound_file_set_format(state->file, header->channels, header->sample_rate, state->error))
        return false;
    /* A second block in one call follows silence that the library made up for a gap. */
    if (header->number.sample_number != state->next_frame || state->block_frames > 0)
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

static bool open_flac(void *opened, sound_file *file, error *error) {
    flac_state *state = opened;
    *state = (flac_state){.file = file, .search_bytes = SEEK_BYTES, .error = error};
    char mark = 0;
    sound_file_read(file, &mark, 1);
    sound_file_seek(file, 0, SEEK_SET);
    FLAC__StreamDecoder *stream = state->stream = FLAC__stream_decoder_new();
    if (!stream ||
        !FLAC__stream_decoder_set_metadata_respond(stream, FLAC__METADATA_TYPE_VORBIS_COMMENT) ||
        (mark == 'O' ? FLAC__stream_decoder_init_ogg_stream : FLAC__stream_decoder_init_stream)(
            stream, read_file, seek_file, tell_file, size_file, is_at_end, take_block,
            take_metadata, note_damage, state) != 0)
        return fail_no_memory(error);
    bool read = FLAC__stream_decoder_process_until_end_of_metadata(stream);
    return !state->failed && ((read && file->channels > 0) ||
                              FAIL(error, ASSETD_DAMAGED,
                                   "is damaged: its FLAC header is not valid, or is cut short"));
}

/* An encoder that writes to a pipe cannot go back to declare the length. */
static uint64_t estimate_flac(void *opened) {
    return ((flac_state *)opened)->declared_frames;
}

/* A jump leaves a block behind. */
static bool read_flac(void *opened, bool skims, sound_block *block, error *error) {
    (void)skims;
    flac_state *state = opened;
    state->error = error;
    while (state->block_frames == 0 && FLAC__stream_decoder_process_single(state->stream) &&
           FLAC__stream_decoder_get_state(state->stream) < FLAC__STREAM_DECODER_END_OF_STREAM)
        continue;
    if (FLAC__stream_decoder_get_state(state->stream) ==
        FLAC__STREAM_DECODER_MEMORY_ALLOCATION_ERROR)
        return fail_no_memory(error);
    *block = (sound_block){state->samples, state->block_frames};
    state->block_frames = 0;
    /* Players stop at the declared end, also if another file is joined on there. */
    if (state->failed)
        return state->file->is_cut =
                   state->next_frame > 0 && state->next_frame == state->declared_frames;
    if (block->frames > 0)
        return true;
    state->file->is_cut =
        state->declared_frames ? state->next_frame < state->declared_frames : state->damage != NULL;
    return is_at_end(NULL, state) || !state->file->is_cut ||
           sound_file_fail(state->file, "its FLAC data is not valid", error);
}

static bool jump_flac(void *opened, uint64_t *frame) {
    flac_state *state = opened;
    error unused;
    sound_block first;
    state->error = &unused;
    bool found = state->has_begun || read_flac(state, false, &first, &unused);
    uint64_t target = MIN(state->first_frame + *frame, state->declared_frames - 1);
    state->next_frame = target;
    state->block_frames = 0;
    state->search_bytes = SEARCH_BYTES;
    state->damage = NULL;
    state->is_searching = true;
    found = found && state->has_begun && target >= state->first_frame &&
            target >> FRAME_NUMBER_BITS == 0 &&
            FLAC__stream_decoder_seek_absolute(state->stream, target) && !state->failed;
    state->is_searching = false;
    state->search_bytes = SEEK_BYTES;
    state->error = NULL;
    *frame = target - state->first_frame;
    return found;
}

static void close_flac(void *opened) {
    flac_state *state = opened;
    if (state->stream)
        FLAC__stream_decoder_delete(state->stream);
    free(state->samples);
}

const sound_codec flac_codec = {.state_bytes = sizeof(flac_state),
                                .open = open_flac,
                                .estimate = estimate_flac,
                                .read = read_flac,
                                .jump = jump_flac,
                                .close = close_flac};
