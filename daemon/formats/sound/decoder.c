#include "formats/sound/codec.h"

#include "base/array.h"
#include "formats/sound/riff.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEAD_BYTES = 36,
    OGG_PACKET_OFFSET = 28,
    ID3_HEADER_BYTES = 10,
    ID3_HAS_FOOTER = 0x10,
    /* Only silence is denser, so a file that declares more is counted. */
    LIKELY_FRAMES_PER_BYTE = 64
};

/* Taggers put ID3 tags before files of every format. Leaves the first bytes after them in `head`.
 */
static bool skip_tags(sound_file *file, uint8_t *head, error *error) {
    for (;;) {
        memset(head, 0, HEAD_BYTES);
        sound_file_read_at(file, 0, head, HEAD_BYTES);
        if (memcmp(head, "ID3", 3) != 0)
            return true;
        uint64_t tag_bytes = 0;
        for (int i = 6; i < ID3_HEADER_BYTES; i++)
            tag_bytes = tag_bytes << 7 | (head[i] & 0x7f);
        file->start += tag_bytes + ID3_HEADER_BYTES * (head[5] & ID3_HAS_FOOTER ? 2u : 1u);
        if (file->start >= file->end)
            return fail_cut_short(error);
    }
}

/* Narrows the file to its sound. MP3 has no mark of its own, so it gets whatever is left. */
static bool find_codec(sound_file *file, const sound_codec **codec, error *error) {
    uint8_t head[HEAD_BYTES];
    if (!skip_tags(file, head, error))
        return false;
    if (memcmp(head, "OggS", 4) == 0)
        *codec = memcmp(head + OGG_PACKET_OFFSET, "\177FLAC", 5) == 0 ? &flac_codec : &ogg_codec;
    else
        *codec = memcmp(head, "fLaC", 4) == 0 ? &flac_codec : &mp3_codec;
    if (!riff_is_wav(head))
        return true;
    riff_layout layout;
    if (!riff_read(file, &layout, error))
        return false;
    if (layout.encoding != RIFF_MP3) {
        *codec = &wav_codec;
        return true;
    }
    riff_read_loop(file, &layout);
    file->start += layout.data_offset;
    file->end = file->start + layout.data_bytes;
    return true;
}

/* Several of the libraries report a failed allocation as bad data. Is false. */
static bool blame_memory(error *error) {
    return errno == ENOMEM && fail_no_memory(error);
}

void sound_decoder_close(sound_decoder *decoder) {
    if (decoder->state)
        decoder->codec->close(decoder->state);
    free(decoder->state);
    decoder->state = NULL;
}

bool sound_decoder_open(sound_decoder *decoder, media_input *input, error *error) {
    sound_decoder_close(decoder);
    /* The format stays, so that a file which changes meanwhile cannot overrun a caller's buffer. */
    *decoder = (sound_decoder){.file = {.input = input,
                                        .end = input->size_bytes,
                                        .channels = decoder->file.channels,
                                        .rate_hz = decoder->file.rate_hz}};
    if (!find_codec(&decoder->file, &decoder->codec, error))
        return false;
    decoder->state = calloc(1, decoder->codec->state_bytes);
    if (!decoder->state)
        return fail_no_memory(error);
    input->position = decoder->file.start;
    return decoder->codec->open(decoder->state, &decoder->file, error) || blame_memory(error);
}

static bool fill_pending(sound_decoder *decoder, bool skims, error *error) {
    errno = 0;
    if (decoder->pending.frames == 0 &&
        !decoder->codec->read(decoder->state, skims, &decoder->pending, error))
        return blame_memory(error);
    bool has_nothing = decoder->file.is_cut && decoder->position + decoder->pending.frames == 0;
    return !(has_nothing || decoder->file.input->failed) || fail_cut_short(error);
}

bool sound_decoder_read(sound_decoder *decoder, sound_block *block, error *error) {
    if (!fill_pending(decoder, false, error))
        return false;
    *block = decoder->pending;
    decoder->position += block->frames;
    decoder->pending.frames = 0;
    return true;
}

/* The positions that Ogg pages and MP3 headers declare are wrong in files that were cut, joined or
 * converted. So those formats count their way to a frame, which is far faster than decoding. */
bool sound_decoder_seek(sound_decoder *decoder, uint64_t frame, error *error) {
    bool starts_over = frame < decoder->position;
    if (decoder->codec->jump && frame != decoder->position) {
        decoder->position = frame;
        decoder->pending.frames = 0;
        starts_over = !decoder->codec->jump(decoder->state, &decoder->position);
    }
    if (starts_over && !sound_decoder_open(decoder, decoder->file.input, error))
        return false;
    while (decoder->position < frame) {
        uint64_t left = frame - decoder->position;
        if (!fill_pending(decoder, left > decoder->codec->preroll_frames, error))
            return false;
        size_t frames = (size_t)MIN(decoder->pending.frames, left);
        if (frames == 0)
            break;
        decoder->pending.samples += frames * decoder->file.channels;
        decoder->pending.frames -= frames;
        decoder->position += frames;
    }
    return true;
}

bool sound_decoder_estimate(sound_decoder *decoder, uint64_t *frames, error *error) {
    *frames = decoder->codec->estimate(decoder->state);
    if (*frames > 0 && *frames / LIKELY_FRAMES_PER_BYTE <= sound_file_size_bytes(&decoder->file))
        return true;
    bool counted = sound_decoder_open(decoder, decoder->file.input, error) &&
                   sound_decoder_seek(decoder, INT64_MAX, error);
    *frames = decoder->position;
    return counted;
}
