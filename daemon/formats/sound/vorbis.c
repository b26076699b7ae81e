#include "base/array.h"
#include "formats/sound/codec.h"
#include "formats/sound/ogg.h"

#include <vorbis/codec.h>

enum {
    HEADER_COUNT = 3,
    MOST_CODEBOOK_VALUES = 1 << 20, /* libvorbis writes up to a fifth of that */
    MOST_CODEWORDS = 20000          /* of one codebook. Each takes 12 bytes of the stack */
};

typedef struct vorbis_state {
    ogg_reader *reader;
    ogg_stream_state stream;
    vorbis_info info;
    vorbis_comment tags;
    vorbis_dsp_state synthesis;
    vorbis_block block;
} vorbis_state;

static long read_bits(oggpack_buffer *bits, int count) {
    long value = oggpack_read(bits, count);
    return MAX(value, 0);
}

/* Returns how many entries have a codeword. */
static long skip_code_lengths(oggpack_buffer *bits, long entries) {
    bool ordered = read_bits(bits, 1);
    bool sparse = read_bits(bits, ordered ? 5 : 1);
    long codewords = entries;
    for (long i = 0; !ordered && i < entries; i++)
        if (!sparse || read_bits(bits, 1))
            oggpack_adv(bits, 5);
        else
            codewords--;
    for (int length = 0; ordered && entries > 0 && length < 32; length++)
        entries -= read_bits(bits, 32 - __builtin_clz((unsigned)entries));
    return codewords;
}

/* The largest number whose power of `dimensions` is within `entries`. */
static long whole_root(long entries, long dimensions) {
    if (dimensions == 1)
        return entries;
    for (long root = 2;; root++) {
        long power = 1;
        for (long i = 0; i < dimensions && power <= entries; i++)
            power *= root;
        if (power > entries)
            return root - 1;
    }
}

/* A few bytes of a setup header can declare codebooks of gigabytes. libvorbis builds them partly on
 * the stack, where they would reach past the guard, into another task's. */
static bool check_codebooks(const ogg_packet *setup, error *error) {
    oggpack_buffer bits;
    oggpack_readinit(&bits, setup->packet, (int)setup->bytes);
    oggpack_adv(&bits, 7 * 8);
    uint64_t values = 0;
    for (long books = read_bits(&bits, 8) + 1; books > 0; books--) {
        oggpack_adv(&bits, 24);
        long dimensions = read_bits(&bits, 16), entries = read_bits(&bits, 24);
        dimensions = MAX(dimensions, 1);
        values += (uint64_t)entries * (uint64_t)dimensions;
        if (values > MOST_CODEBOOK_VALUES || skip_code_lengths(&bits, entries) > MOST_CODEWORDS)
            return FAIL(error, ASSETD_LIMIT,
                        "has codebooks of more than %d values, or one of more than %d codewords",
                        MOST_CODEBOOK_VALUES, MOST_CODEWORDS);
        long lookup = read_bits(&bits, 4);
        if (lookup == 0)
            continue;
        oggpack_adv(&bits, 64);
        long value_bits = read_bits(&bits, 4) + 1;
        long stored = lookup == 1 ? whole_root(entries, dimensions) : entries * dimensions;
        oggpack_adv(&bits, (int)(1 + stored * value_bits));
    }
    return true;
}

static bool next_packet(vorbis_state *state, ogg_packet *packet) {
    for (int got; (got = ogg_stream_packetout(&state->stream, packet)) <= 0;) {
        ogg_page page;
        if (got < 0)
            continue;
        if (!ogg_next_page(state->reader, &page))
            return false;
        state->stream.serialno = ogg_page_serialno(&page);
        if (ogg_stream_pagein(&state->stream, &page) != 0)
            return false;
    }
    return true;
}

static bool fail_headers(error *error) {
    return FAIL(error, ASSETD_DAMAGED, "is damaged: its Vorbis headers are not valid");
}

static bool open_vorbis(void *opened, ogg_reader *reader, sound_file *file, uint32_t *lead_frames,
                        error *error) {
    vorbis_state *state = opened;
    state->reader = reader;
    *lead_frames = 0;
    vorbis_info_init(&state->info);
    if (ogg_stream_init(&state->stream, 0) != 0)
        return fail_no_memory(error);
    for (int i = 1; i <= HEADER_COUNT; i++) {
        ogg_packet packet;
        if (!next_packet(state, &packet))
            return fail_headers(error);
        if (i == HEADER_COUNT && !check_codebooks(&packet, error))
            return false;
        if (vorbis_synthesis_headerin(&state->info, &state->tags, &packet) != 0)
            return fail_headers(error);
    }
    if (!sound_file_set_format(file, (uint32_t)state->info.channels, (uint32_t)state->info.rate,
                               error))
        return false;
    for (int i = 0; i < state->tags.comments; i++)
        sound_file_take_tag(file, state->tags.user_comments[i]);
    vorbis_comment_clear(&state->tags);
    return true;
}

/* Returns the frames that it skimmed. The library trims a link at its first position and at its
 * last packet, so it decodes those. Like libvorbisfile, this ignores a packet that is not sound. */
static size_t take_packet(vorbis_state *state, ogg_packet *packet, bool skims) {
    vorbis_dsp_state *synthesis = &state->synthesis;
    skims = skims && synthesis->granulepos != -1 && !packet->e_o_s;
    if ((skims ? vorbis_synthesis_trackonly : vorbis_synthesis)(&state->block, packet) != 0 ||
        vorbis_synthesis_blockin(synthesis, &state->block) != 0 || !skims)
        return 0;
    int both_frames = vorbis_info_blocksize(&state->info, (int)synthesis->lW) +
                      vorbis_info_blocksize(&state->info, (int)synthesis->W);
    return (size_t)both_frames / 4;
}

static bool read_vorbis(void *opened, bool skims, int16_t *samples, size_t *frames, error *error) {
    vorbis_state *state = opened;
    vorbis_dsp_state *synthesis = &state->synthesis;
    /* Building the codebooks is most of the work for a short sound, and measuring needs none. */
    if (!state->block.vd && (vorbis_synthesis_init(synthesis, &state->info) != 0 ||
                             vorbis_block_init(synthesis, &state->block) != 0))
        return fail_headers(error);
    ogg_packet packet;
    for (*frames = 0; *frames == 0 && next_packet(state, &packet);) {
        *frames = take_packet(state, &packet, skims);
        float **planes;
        int decoded = vorbis_synthesis_pcmout(synthesis, &planes);
        if (decoded > 0) {
            *frames = (size_t)decoded;
            floats_interleave(samples, planes, (size_t)state->info.channels, *frames);
            vorbis_synthesis_read(synthesis, decoded);
        }
    }
    return ogg_stream_check(&state->stream) == 0 || fail_no_memory(error);
}

static void close_vorbis(void *opened) {
    vorbis_state *state = opened;
    vorbis_block_clear(&state->block);
    vorbis_dsp_clear(&state->synthesis);
    vorbis_comment_clear(&state->tags);
    vorbis_info_clear(&state->info);
    ogg_stream_clear(&state->stream);
}

const link_codec vorbis_codec = {.mark = "\001vorbis",
                                 .header_count = HEADER_COUNT,
                                 .state_bytes = sizeof(vorbis_state),
                                 .open = open_vorbis,
                                 .read = read_vorbis,
                                 .close = close_vorbis};
