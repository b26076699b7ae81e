#include "formats/image/png_chunks.h"

#include "base/array.h"

#include <ctype.h>
#include <isa-l/crc.h>
#include <string.h>

enum { CHUNK_COST_BYTES = 64 }; /* so that empty chunks are not free */

static uint32_t big_endian(const uint8_t *bytes) {
    return __builtin_bswap32(little_endian(bytes, 4));
}

static bool is_type(const png_chunks *chunks, const char *type) {
    return memcmp(chunks->type, type, 4) == 0;
}

static bool is_critical(const png_chunks *chunks) {
    return isupper((unsigned char)chunks->type[0]);
}

static bool fail_chunk(const png_chunks *chunks, const char *cause, error *error) {
    return FAIL(error, ASSETD_DAMAGED, "is damaged: its %s chunk %s", chunks->type, cause);
}

static bool is_valid_transparency(const png_chunks *chunks) {
    size_t size_bytes = chunks->size_bytes;
    if (chunks->data_begun || chunks->transparency_bytes > 0)
        return false;
    if (chunks->colour == PNG_INDEXED)
        return size_bytes <= chunks->palette_bytes / 3;
    return (chunks->colour == PNG_GREY || chunks->colour == PNG_RGB) &&
           size_bytes == 2 * (size_t)chunks->channels;
}

static bool classify(png_chunks *chunks, error *error) {
    bool indexed = chunks->colour == PNG_INDEXED;
    size_t size_bytes = chunks->size_bytes;
    if (chunks->channels == 0) {
        chunks->kept = chunks->header;
        if (is_type(chunks, "CgBI"))
            return FAIL(error, ASSETD_UNSUPPORTED, "is in Apple's own form of PNG; save it again");
        if (!is_type(chunks, "IHDR") || size_bytes != PNG_HEADER_BYTES)
            return FAIL(error, ASSETD_DAMAGED, "is damaged: its header is missing");
    } else if (is_type(chunks, "IDAT")) {
        chunks->data_begun = true;
        if (indexed && chunks->palette_bytes == 0)
            return FAIL(error, ASSETD_DAMAGED, "is damaged: its palette is missing");
    } else if (is_type(chunks, "PLTE")) {
        chunks->kept = indexed ? chunks->palette : NULL;
        if (indexed &&
            (chunks->palette_bytes || size_bytes % 3 || size_bytes > sizeof chunks->palette))
            return fail_chunk(chunks, "is not valid", error);
    } else if (is_type(chunks, "tRNS")) {
        chunks->kept = is_valid_transparency(chunks) ? chunks->transparency : NULL;
    } else if (is_critical(chunks) && !is_type(chunks, "IEND")) {
        return fail_chunk(chunks, "does not belong there", error);
    }
    return true;
}

static bool begin_chunk(png_chunks *chunks, error *error) {
    uint8_t bytes[8];
    if (!media_read_all(chunks->input, bytes, sizeof bytes, error))
        return false;
    for (size_t i = 4; i < sizeof bytes; i++)
        if (!isalpha(bytes[i]))
            return FAIL(error, ASSETD_DAMAGED, "is damaged: a chunk has no valid name");
    memcpy(chunks->type, bytes + 4, 4);
    chunks->size_bytes = big_endian(bytes);
    chunks->done_bytes = 0;
    chunks->crc = crc32_gzip_refl(0, bytes + 4, 4);
    chunks->kept = NULL;
    chunks->in_chunk = true;
    return chunks->size_bytes <= chunks->input->size_bytes - chunks->input->position
               ? classify(chunks, error)
               : fail_cut_short(error);
}

static bool end_chunk(png_chunks *chunks, error *error) {
    uint8_t bytes[4];
    if (!media_read_all(chunks->input, bytes, sizeof bytes, error))
        return false;
    chunks->in_chunk = false;
    /* libpng drops a damaged tRNS chunk too, but that would change the pixels without a word. */
    if (big_endian(bytes) != chunks->crc)
        return (!is_critical(chunks) && !chunks->kept) ||
               fail_chunk(chunks, "has the wrong CRC", error);
    if (chunks->kept == chunks->palette)
        chunks->palette_bytes = MIN(chunks->size_bytes, 3u << chunks->depth);
    if (chunks->kept == chunks->transparency)
        chunks->transparency_bytes = chunks->size_bytes;
    chunks->ended = is_type(chunks, "IEND");
    return true;
}

/* Takes a part of the chunk's bytes, and ends the chunk after the last. */
static bool read_part(png_chunks *chunks, uint8_t *out, size_t most_bytes, size_t *got_bytes,
                      error *error) {
    const uint8_t *bytes;
    most_bytes = MIN(most_bytes, chunks->size_bytes - chunks->done_bytes);
    *got_bytes = media_borrow(chunks->input, most_bytes, &bytes);
    if (*got_bytes == 0 && most_bytes > 0)
        return fail_cut_short(error);
    if (*got_bytes > 0) {
        chunks->crc = crc32_gzip_refl(chunks->crc, bytes, *got_bytes);
        if (chunks->kept || out)
            memcpy(chunks->kept ? chunks->kept + chunks->done_bytes : out, bytes, *got_bytes);
    }
    chunks->done_bytes += (uint32_t)*got_bytes;
    return chunks->done_bytes < chunks->size_bytes || end_chunk(chunks, error);
}

bool png_chunks_read(png_chunks *chunks, uint8_t *out, size_t room_bytes, size_t *got_bytes,
                     error *error) {
    *got_bytes = 0;
    for (size_t spent_bytes = 0; !chunks->ended && spent_bytes < room_bytes + MEDIA_STEP_BYTES;) {
        if (!chunks->in_chunk && !begin_chunk(chunks, error))
            return false;
        bool data = is_type(chunks, "IDAT");
        if (data && *got_bytes == room_bytes)
            break;
        size_t part_bytes;
        if (!read_part(chunks, data && out ? out + *got_bytes : NULL,
                       data ? room_bytes - *got_bytes : MEDIA_STEP_BYTES, &part_bytes, error))
            return false;
        *got_bytes += data ? part_bytes : 0;
        spent_bytes += part_bytes + CHUNK_COST_BYTES;
    }
    return true;
}

static bool parse_header(png_chunks *chunks, error *error) {
    static const struct {
        unsigned channels, depths; /* each allowed depth is one bit */
    } colours[] = {[PNG_GREY] = {1, 1 | 2 | 4 | 8 | 16},
                   [PNG_RGB] = {3, 8 | 16},
                   [PNG_INDEXED] = {1, 1 | 2 | 4 | 8},
                   [PNG_GREY_ALPHA] = {2, 8 | 16},
                   [PNG_RGBA] = {4, 8 | 16}};
    const uint8_t *header = chunks->header;
    chunks->width = big_endian(header);
    chunks->height = big_endian(header + 4);
    chunks->depth = header[8];
    chunks->colour = header[9];
    chunks->interlaced = header[12];
    if (chunks->colour >= COUNT_OF(colours) || __builtin_popcount(chunks->depth) != 1 ||
        !(colours[chunks->colour].depths & chunks->depth) || header[10] || header[11] ||
        header[12] > 1)
        return fail_chunk(chunks, "is not valid", error);
    chunks->channels = colours[chunks->colour].channels;
    return true;
}

bool png_chunks_start(png_chunks *chunks, media_input *input, error *error) {
    *chunks = (png_chunks){.input = input};
    uint8_t signature[PNG_SIGNATURE_BYTES];
    if (!media_read_all(input, signature, sizeof signature, error))
        return false;
    if (memcmp(signature, PNG_SIGNATURE, sizeof signature) != 0)
        return FAIL(error, ASSETD_DAMAGED,
                    "is damaged: its signature is changed, as when a file is copied as text");
    if (!begin_chunk(chunks, error))
        return false;
    for (size_t got_bytes; chunks->in_chunk;)
        if (!read_part(chunks, NULL, PNG_HEADER_BYTES, &got_bytes, error))
            return false;
    return parse_header(chunks, error);
}
