#include "formats/sound/ogg.h"

#include "base/array.h"
#include "system/library.h"

#include <ogg/ogg.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(ogg_sync_init) F(ogg_sync_clear) F(ogg_sync_reset) F(ogg_sync_buffer) F(ogg_sync_wrote)      \
    F(ogg_sync_pageseek) F(ogg_page_bos) F(ogg_page_eos) F(ogg_page_serialno) F(ogg_stream_init)   \
    F(ogg_stream_clear) F(ogg_stream_reset_serialno) F(ogg_stream_pagein) F(ogg_stream_packetout)  \
    F(ogg_page_pageno) F(oggpack_readinit) F(oggpack_read) F(oggpack_adv)
/* clang-format on */
LIBRARY(ogg, "libogg.so.0", FUNCTIONS);

enum {
    READ_BYTES = 16 << 10,
    TAIL_BYTES = 132 << 10,       /* holds a whole page, wherever it begins */
    MOST_HEADER_BYTES = 16 << 20, /* of all links; cover art makes them large */
    MOST_LINKS = 256,
    MOST_CODEBOOK_VALUES = 1 << 20, /* of one link; libvorbis writes up to a fifth of that */
    CODEBOOK_VALUE_BYTES = 24
};

/* One pass over the pages. */
typedef struct walk {
    sound_file *file;
    ogg_sync_state sync;
    ogg_stream_state stream; /* the sound of the present link */
    const sound_codec *codec;
    int links, headers_left;
    long next_number; /* of the sound's next page */
    uint64_t header_bytes, most_values;
    uint64_t page_end; /* of the last whole page */
    bool ended;        /* the last page of the sound said that it is the last */
} walk;

static long read_bits(oggpack_buffer *bits, int count) {
    long value = ogg.oggpack_read(bits, count);
    return MAX(value, 0);
}

static void skip_code_lengths(oggpack_buffer *bits, long entries) {
    bool ordered = read_bits(bits, 1);
    bool sparse = read_bits(bits, ordered ? 5 : 1);
    for (long i = 0; !ordered && i < entries; i++)
        if (!sparse || read_bits(bits, 1))
            ogg.oggpack_adv(bits, 5);
    for (int length = 0; ordered && entries > 0 && length < 32; length++)
        entries -= read_bits(bits, 32 - __builtin_clz((unsigned)entries));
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

/* A few bytes of a Vorbis setup header can declare codebooks of gigabytes, and libvorbis builds
 * them partly on its stack. This counts their values, and stops past the limit. */
static uint64_t count_codebook_values(const ogg_packet *setup) {
    oggpack_buffer bits;
    ogg.oggpack_readinit(&bits, setup->packet, (int)setup->bytes);
    ogg.oggpack_adv(&bits, 7 * 8);
    uint64_t values = 0;
    for (long books = read_bits(&bits, 8) + 1; books > 0; books--) {
        ogg.oggpack_adv(&bits, 24);
        long dimensions = read_bits(&bits, 16), entries = read_bits(&bits, 24);
        dimensions = MAX(dimensions, 1);
        values += (uint64_t)entries * (uint64_t)dimensions;
        if (values > MOST_CODEBOOK_VALUES)
            break;
        skip_code_lengths(&bits, entries);
        long lookup = read_bits(&bits, 4);
        if (lookup == 0)
            continue;
        ogg.oggpack_adv(&bits, 64);
        long value_bits = read_bits(&bits, 4) + 1;
        long stored = lookup == 1 ? whole_root(entries, dimensions) : entries * dimensions;
        ogg.oggpack_adv(&bits, (int)(1 + stored * value_bits));
    }
    return values;
}

static bool begins_with(const ogg_page *page, const char *mark) {
    return (size_t)page->body_len >= strlen(mark) && memcmp(page->body, mark, strlen(mark)) == 0;
}

static bool is_of_sound(const walk *walk, const ogg_page *page) {
    return walk->codec && ogg.ogg_page_serialno(page) == (int)walk->stream.serialno;
}

/* Pages of other streams, such as a video's, are passed over. */
static bool begin_link(walk *walk, const ogg_page *page, error *error) {
    const sound_codec *codec = begins_with(page, "\x01vorbis") ? &vorbis_codec
                               : begins_with(page, "OpusHead") ? &opus_codec
                                                               : NULL;
    if (!codec || walk->headers_left > 0)
        return true;
    if (walk->codec && codec != walk->codec)
        return FAIL(error, ASSETD_UNSUPPORTED, "chains Vorbis with Opus; split it");
    if (is_of_sound(walk, page))
        return FAIL(error, ASSETD_DAMAGED,
                    "is damaged: it chains two streams that have the same serial number");
    if (++walk->links > MOST_LINKS)
        return FAIL(error, ASSETD_LIMIT, "chains more than %d streams", MOST_LINKS);
    walk->codec = codec;
    walk->next_number = ogg.ogg_page_pageno(page);
    walk->headers_left = codec == &vorbis_codec ? 3 : 2;
    ogg.ogg_stream_reset_serialno(&walk->stream, ogg.ogg_page_serialno(page));
    return true;
}

static bool take_headers(walk *walk, ogg_page *page, error *error) {
    walk->header_bytes += (uint64_t)(page->header_len + page->body_len);
    if (walk->header_bytes > MOST_HEADER_BYTES)
        return FAIL(error, ASSETD_LIMIT, "has more than %d MiB of headers and tags",
                    MOST_HEADER_BYTES >> 20);
    ogg.ogg_stream_pagein(&walk->stream, page);
    ogg_packet packet;
    for (int got; walk->headers_left && (got = ogg.ogg_stream_packetout(&walk->stream, &packet));) {
        if (got < 0)
            return fail_lost_page(walk->file, error);
        if (--walk->headers_left > 0 || walk->codec != &vorbis_codec)
            continue;
        uint64_t values = count_codebook_values(&packet);
        if (values > MOST_CODEBOOK_VALUES)
            return FAIL(error, ASSETD_LIMIT, "has codebooks of more than %d values",
                        MOST_CODEBOOK_VALUES);
        walk->most_values = MAX(walk->most_values, values);
    }
    return true;
}

static bool take_page(walk *walk, ogg_page *page, error *error) {
    if (ogg.ogg_page_bos(page) && !begin_link(walk, page, error))
        return false;
    if (!is_of_sound(walk, page))
        return true;
    /* The libraries take a lost first page for a sound that starts late. */
    if (ogg.ogg_page_pageno(page) != walk->next_number++)
        return fail_lost_page(walk->file, error);
    walk->ended = ogg.ogg_page_eos(page);
    return walk->headers_left == 0 || take_headers(walk, page, error);
}

/* Passes over what is not a page. `page->header` is NULL at the end. */
static bool next_page(walk *walk, ogg_page *page, error *error) {
    for (long size_bytes; (size_bytes = ogg.ogg_sync_pageseek(&walk->sync, page)) <= 0;) {
        if (size_bytes < 0)
            continue;
        char *room = ogg.ogg_sync_buffer(&walk->sync, READ_BYTES);
        if (!room)
            return fail_no_memory(error);
        size_t got_bytes = sound_file_read(walk->file, room, READ_BYTES);
        if (got_bytes == 0 || sound_file_tell(walk->file) - walk->page_end > MOST_HEADER_BYTES) {
            page->header = NULL;
            return true;
        }
        ogg.ogg_sync_wrote(&walk->sync, (long)got_bytes);
    }
    walk->page_end =
        sound_file_tell(walk->file) - (uint64_t)(walk->sync.fill - walk->sync.returned);
    return true;
}

static void move_to(walk *walk, uint64_t offset) {
    ogg.ogg_sync_reset(&walk->sync);
    walk->file->input->position = walk->file->start + offset;
    walk->page_end = offset;
}

/* The middle of a file is left unread, if the tail belongs to the same link as the head. */
static bool skip_middle(walk *walk, error *error) {
    uint64_t resume = walk->page_end, size_bytes = sound_file_size_bytes(walk->file);
    if (walk->file->input->slow_to_seek || size_bytes - resume <= TAIL_BYTES)
        return true;
    move_to(walk, size_bytes - TAIL_BYTES);
    ogg_page page;
    if (!next_page(walk, &page, error))
        return false;
    if (!page.header || !is_of_sound(walk, &page)) {
        move_to(walk, resume);
        return true;
    }
    walk->next_number = ogg.ogg_page_pageno(&page);
    return take_page(walk, &page, error);
}

static bool walk_pages(walk *walk, error *error) {
    for (bool skipped = false;;) {
        ogg_page page;
        if (!next_page(walk, &page, error))
            return false;
        if (!page.header)
            return true;
        bool has_samples = is_of_sound(walk, &page) && walk->headers_left == 0;
        if (!take_page(walk, &page, error))
            return false;
        if (!walk->codec && !ogg.ogg_page_bos(&page))
            return FAIL(error, ASSETD_UNSUPPORTED, "is an Ogg file with no Vorbis or Opus stream");
        if (!skipped && has_samples) {
            skipped = true;
            if (!skip_middle(walk, error))
                return false;
        }
    }
}

bool ogg_check(sound_file *file, const sound_codec **codec, uint64_t *heap_bytes, error *error) {
    if (!library_load(&ogg_library, error))
        return false;
    walk walk = {.file = file};
    if (ogg.ogg_stream_init(&walk.stream, 0) != 0)
        return fail_no_memory(error);
    ogg.ogg_sync_init(&walk.sync);
    move_to(&walk, 0);
    bool walked = walk_pages(&walk, error);
    ogg.ogg_sync_clear(&walk.sync);
    ogg.ogg_stream_clear(&walk.stream);
    if (!walked)
        return false;
    /* Some recorders never mark the last page, but they do write all of it. */
    if (!walk.codec || walk.headers_left > 0 ||
        (!walk.ended && walk.page_end != sound_file_size_bytes(file)))
        return FAIL(error, ASSETD_DAMAGED, "is damaged: it is cut short, or its last page is bad");
    *codec = walk.codec;
    *heap_bytes += 2 * walk.header_bytes + MIN(sound_file_size_bytes(file), MOST_HEADER_BYTES) +
                   walk.most_values * (uint64_t)(CODEBOOK_VALUE_BYTES + walk.links);
    return true;
}

void ogg_source_allow(ogg_source *source) {
    source->allowed_bytes = MOST_HEADER_BYTES + TAIL_BYTES;
}

size_t ogg_source_read(ogg_source *source, void *out, size_t size_bytes) {
    size_t got_bytes = sound_file_read(source->file, out, MIN(size_bytes, source->allowed_bytes));
    source->allowed_bytes -= got_bytes;
    return got_bytes;
}

int ogg_source_seek(void *source, int64_t offset, int whence) {
    ogg_source_allow(source);
    return sound_file_seek(((ogg_source *)source)->file, offset, whence) < 0 ? -1 : 0;
}
