#include "base/array.h"
#include "formats/sound/ogg.h"

#include <opusfile.h>
#include <string.h>

enum { RATE_HZ = 48000 }; /* of every Opus stream, whatever was fed to its encoder */

typedef struct opus_state {
    ogg_reader *reader;
    sound_file *file;
    ogg_page page; /* what the library has yet to read of it */
    OggOpusFile *stream;
    bool skims;
} opus_state;

static int read_pages(void *opened, unsigned char *out, int room_bytes) {
    opus_state *state = opened;
    ogg_page *page = &state->page, next;
    if (page->header_len + page->body_len == 0) {
        if (!ogg_next_page(state->reader, &next))
            return 0;
        *page = next;
    }
    unsigned char **bytes = page->header_len ? &page->header : &page->body;
    long *left_bytes = page->header_len ? &page->header_len : &page->body_len;
    long size_bytes = MIN(*left_bytes, room_bytes);
    memcpy(out, *bytes, (size_t)size_bytes);
    *bytes += size_bytes;
    *left_bytes -= size_bytes;
    return (int)size_bytes;
}

/* The library still counts and trims a packet that this turns into silence. */
static int skim_packet(void *opened, OpusMSDecoder *decoder, void *out, const ogg_packet *packet,
                       int frames, int channels, int format, int link) {
    (void)decoder, (void)packet, (void)link;
    if (!((opus_state *)opened)->skims)
        return OP_DEC_USE_DEFAULT;
    size_t sample_bytes = format == OP_DEC_FORMAT_FLOAT ? sizeof(float) : sizeof(int16_t);
    memset(out, 0, (size_t)frames * (size_t)channels * sample_bytes);
    return 0;
}

static bool fail_opus(const opus_state *state, int code, error *error) {
    if (code == OP_EIMPL)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "uses an Opus channel mapping other than mono, stereo or surround");
    return sound_file_fail(state->file, "its Opus data is not valid", error);
}

static bool open_opus(void *opened, ogg_reader *reader, sound_file *file, uint32_t *lead_frames,
                      error *error) {
    opus_state *state = opened;
    state->reader = reader;
    state->file = file;
    int code;
    state->stream =
        op_open_callbacks(state, &(OpusFileCallbacks){.read = read_pages}, NULL, 0, &code);
    if (!state->stream)
        return fail_opus(state, code, error);
    op_set_decode_callback(state->stream, skim_packet, state);
    const OpusHead *head = op_head(state->stream, 0);
    *lead_frames = head->pre_skip;
    if (!sound_file_set_format(file, (uint32_t)head->channel_count, RATE_HZ, error))
        return false;
    const OpusTags *tags = op_tags(state->stream, 0);
    for (int i = 0; i < tags->comments; i++)
        sound_file_take_tag(file, tags->user_comments[i]);
    return true;
}

/* The library clips each read by itself, so every read takes a whole packet. Skimming reads floats,
 * which need no dither. */
static bool read_opus(void *opened, bool skims, int16_t *samples, size_t *frames, error *error) {
    opus_state *state = opened;
    state->skims = skims;
    int room = LINK_BLOCK_FRAMES * (int)state->file->channels;
    int got = skims ? op_read_float(state->stream, (void *)samples, room / 2, NULL)
                    : op_read(state->stream, samples, room, NULL);
    *frames = 0;
    if (got < 0)
        return fail_opus(state, got, error);
    if (got > 0 && !sound_file_set_format(
                       state->file, (uint32_t)op_channel_count(state->stream, -1), RATE_HZ, error))
        return false;
    *frames = (size_t)got;
    return true;
}

static void close_opus(void *opened) {
    op_free(((opus_state *)opened)->stream);
}

const link_codec opus_codec = {.mark = "OpusHead",
                               .header_count = 2,
                               .state_bytes = sizeof(opus_state),
                               .open = open_opus,
                               .read = read_opus,
                               .close = close_opus};
