/* The libraries' own search for links reads backwards, in quadratic time, and passes over lost
 * pages. So this reads the pages in order, and gives each link to its codec. */
#include "formats/sound/ogg.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum {
    READ_BYTES = 16 << 10,
    TAIL_BYTES = 64 << 10,        /* holds the longest page */
    MOST_PACKET_BYTES = 16 << 20, /* cover art makes the tags large */
    /* An Opus decoder that starts in the middle only approaches the true samples. Its usual 80 ms
     * leave a difference that can be heard where two ranges meet. */
    PREROLL_FRAMES = 19200 + LINK_BLOCK_FRAMES
};

typedef struct ogg_link {
    const link_codec *codec;
    void *state;
    int serial;
    long next_number, packet_count, packet_bytes;
    int64_t position; /* the last that a page declared */
    uint32_t lead_frames;
    bool starts_late, has_ended;
} ogg_link;

struct ogg_reader {
    sound_file *file;
    ogg_sync_state sync;
    ogg_page page;
    bool keeps_page;   /* it is read, but not yet taken */
    bool follows_junk; /* which may be a page with a wrong checksum */
    bool at_end, failed;
    ogg_link link;
    int16_t *samples;
    error *error; /* of the present call */
};

/* Reads a page of any stream. */
static bool read_page(ogg_reader *reader) {
    if (reader->keeps_page)
        return true;
    reader->follows_junk = false;
    for (long size_bytes; (size_bytes = ogg_sync_pageseek(&reader->sync, &reader->page)) <= 0;) {
        reader->follows_junk |= size_bytes < 0;
        if (size_bytes < 0)
            continue;
        char *room = ogg_sync_buffer(&reader->sync, READ_BYTES);
        if (!room) {
            reader->failed = true;
            return fail_no_memory(reader->error);
        }
        size_t got_bytes = sound_file_read(reader->file, room, READ_BYTES);
        ogg_sync_wrote(&reader->sync, (long)got_bytes);
        reader->at_end = got_bytes == 0 && reader->sync.headerbytes == 0;
        if (reader->at_end)
            return false;
        /* A page that reaches past the end may have a wrong size, and hide good pages. With no
         * body, it fails its checksum. */
        if (got_bytes == 0)
            reader->sync.bodybytes = 0;
    }
    return true;
}

static bool fail_lost_page(ogg_reader *reader) {
    reader->failed = true;
    sound_file_fail(reader->file, "a page is missing, or its checksum is wrong", reader->error);
    return false;
}

/* A recording of a broadcast has the headers, and then goes on at a later page. */
static bool take_page(ogg_reader *reader, const ogg_page *page) {
    ogg_link *link = &reader->link;
    bool follows_headers = link->packet_count == link->codec->header_count;
    bool follows_gap = ogg_page_pageno(page) != link->next_number;
    if (follows_gap && (!follows_headers || reader->follows_junk))
        return fail_lost_page(reader);
    int packets = ogg_page_packets(page);
    link->next_number = ogg_page_pageno(page) + 1;
    link->packet_count += packets;
    link->packet_bytes = packets ? 0 : link->packet_bytes + page->body_len;
    link->position = packets ? ogg_page_granulepos(page) : link->position;
    link->starts_late |=
        follows_gap || (follows_headers && link->position > (int64_t)packets * LINK_BLOCK_FRAMES);
    link->has_ended = ogg_page_eos(page);
    reader->failed = link->packet_bytes > MOST_PACKET_BYTES;
    return !reader->failed ||
           FAIL(reader->error, ASSETD_LIMIT, "has tags, or another packet, of more than %d MiB",
                MOST_PACKET_BYTES >> 20);
}

/* Pages of other streams, such as a video's, are passed over. */
bool ogg_next_page(ogg_reader *reader, ogg_page *page) {
    ogg_link *link = &reader->link;
    while (!reader->failed && read_page(reader)) {
        *page = reader->page;
        reader->keeps_page = ogg_page_bos(page) && link->packet_count > 1;
        bool is_own = !reader->keeps_page && ogg_page_serialno(page) == link->serial;
        if (is_own)
            return take_page(reader, page);
        if (reader->follows_junk && !(reader->keeps_page && link->has_ended))
            return fail_lost_page(reader);
        if (reader->keeps_page)
            break;
    }
    return false;
}

static void close_link(ogg_reader *reader) {
    if (reader->link.state)
        reader->link.codec->close(reader->link.state);
    free(reader->link.state);
    reader->link = (ogg_link){0};
}

static const link_codec *codec_of(const ogg_page *page) {
    const link_codec *codecs[] = {&vorbis_codec, &opus_codec};
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (page->body_len >= 8 && !memcmp(page->body, codecs[i]->mark, strlen(codecs[i]->mark)))
            return codecs[i];
    return NULL;
}

/* Keeps the first page of the next link's sound. */
static bool find_link(ogg_reader *reader, ogg_link *link, error *error) {
    while (!link->codec) {
        if (!read_page(reader))
            return !reader->failed && fail_cut_short(error);
        if (reader->follows_junk && !reader->keeps_page)
            return fail_lost_page(reader);
        if (!ogg_page_bos(&reader->page))
            return FAIL(error, ASSETD_UNSUPPORTED, "is an Ogg file with no Vorbis or Opus stream");
        link->codec = codec_of(&reader->page);
        reader->keeps_page = link->codec != NULL;
    }
    link->serial = ogg_page_serialno(&reader->page);
    link->next_number = ogg_page_pageno(&reader->page);
    return true;
}

static bool open_link(ogg_reader *reader, error *error) {
    ogg_link *link = &reader->link, next = {0};
    if (!find_link(reader, &next, error))
        return false;
    /* libopusfile goes on by itself to a link that it can tell apart, and keeps its dither. */
    if (next.codec == &opus_codec && link->codec == &opus_codec && next.serial != link->serial) {
        next.state = link->state;
        *link = next;
        return true;
    }
    close_link(reader);
    *link = next;
    link->state = calloc(1, link->codec->state_bytes);
    if (!link->state)
        return fail_no_memory(error);
    struct error cause;
    if (link->codec->open(link->state, reader, reader->file, &link->lead_frames, &cause))
        return !reader->failed;
    if (!reader->failed)
        *error = cause;
    return reader->at_end && fail_cut_short(error);
}

static bool open_ogg(void *state, sound_file *file, error *error) {
    ogg_reader *reader = state;
    reader->file = file;
    reader->error = error;
    if (!open_link(reader, error))
        return false;
    reader->samples = malloc(sizeof(int16_t) * LINK_BLOCK_FRAMES * file->channels);
    return reader->samples || fail_no_memory(error);
}

/* The last page's position, if the file is one link that starts at 0. */
static uint64_t estimate_ogg(void *state) {
    ogg_reader *reader = state;
    ogg_link *link = &reader->link;
    error unused;
    reader->error = &unused;
    ogg_page page;
    while (link->packet_count <= link->codec->header_count && ogg_next_page(reader, &page))
        continue;
    if (sound_file_size_bytes(reader->file) - sound_file_tell(reader->file) > TAIL_BYTES) {
        sound_file_seek(reader->file, -TAIL_BYTES, SEEK_END);
        ogg_sync_reset(&reader->sync);
        link->position = 0;
    }
    while (!reader->failed && read_page(reader) && !ogg_page_bos(&reader->page))
        if (ogg_page_serialno(&reader->page) == link->serial && ogg_page_packets(&reader->page))
            link->position = ogg_page_granulepos(&reader->page);
    reader->error = NULL;
    bool is_plain = reader->at_end && !link->starts_late && link->position > link->lead_frames;
    return is_plain ? (uint64_t)link->position - link->lead_frames : 0;
}

static void put_in_wav_order(int16_t *samples, size_t channels, size_t frames) {
    static const char *const sources[] = {"021", "0123", "02134", "021534", "0216534", "02175634"};
    for (size_t i = 0; channels - 3 < COUNT_OF(sources) && i < frames; i++, samples += channels) {
        int16_t frame[8];
        memcpy(frame, samples, channels * sizeof *frame);
        for (size_t channel = 0; channel < channels; channel++)
            samples[channel] = frame[sources[channels - 3][channel] - '0'];
    }
}

static bool read_ogg(void *state, bool skims, sound_block *block, error *error) {
    ogg_reader *reader = state;
    ogg_link *link = &reader->link;
    reader->error = error;
    *block = (sound_block){reader->samples, 0};
    while (link->state) {
        bool read = link->codec->read(link->state, skims, reader->samples, &block->frames, error);
        if (reader->failed || (!read && (!reader->at_end || link->has_ended)))
            return false;
        if (block->frames > 0)
            break;
        bool has_next = reader->keeps_page;
        if (has_next && open_link(reader, error))
            continue;
        if (!reader->at_end)
            return !has_next && fail_lost_page(reader);
        reader->file->is_cut = has_next || !link->has_ended;
        close_link(reader);
    }
    put_in_wav_order(reader->samples, reader->file->channels, skims ? 0 : block->frames);
    return true;
}

static void close_ogg(void *state) {
    ogg_reader *reader = state;
    close_link(reader);
    ogg_sync_clear(&reader->sync);
    free(reader->samples);
}

const sound_codec ogg_codec = {.state_bytes = sizeof(ogg_reader),
                               .open = open_ogg,
                               .estimate = estimate_ogg,
                               .read = read_ogg,
                               .preroll_frames = PREROLL_FRAMES,
                               .close = close_ogg};
