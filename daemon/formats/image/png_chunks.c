#include "formats/image/png_chunks.h"

#include "base/array.h"

#include <ctype.h>
#include <isa-l/crc.h>
#include <string.h>

enum { SIGNATURE_BYTES = 8, HEADER_BYTES = 13, CHUNK_HEAD_BYTES = 8 };

static uint32_t big_endian(const uint8_t *bytes) {
    return __builtin_bswap32(little_endian(bytes, 4));
}

static bool is_type(const png_chunks *chunks, const char *type) {
    return memcmp(chunks->type, type, 4) == 0;
}

static bool fail_damaged(const png_chunks *chunks, const char *cause) {
    return FAIL(chunks->task->error, ASSETD_DAMAGED, "is damaged: %s", cause);
}

static bool fail_chunk(const png_chunks *chunks, const char *cause) {
    return FAIL(chunks->task->error, ASSETD_DAMAGED, "is damaged: its %s chunk %s", chunks->type,
                cause);
}

/* Is false at the file's end. */
static bool begin_chunk(png_chunks *chunks) {
    uint8_t bytes[CHUNK_HEAD_BYTES];
    if (media_read(chunks->task->input, bytes, sizeof bytes) < sizeof bytes)
        return false;
    memcpy(chunks->type, bytes + 4, 4);
    chunks->left_bytes = big_endian(bytes);
    chunks->crc = crc32_gzip_refl(0, bytes + 4, 4);
    return true;
}

/* With no `out`, it drops the bytes. */
static bool read_part(png_chunks *chunks, uint8_t *out, size_t size_bytes) {
    chunks->left_bytes -= (uint32_t)size_bytes;
    for (size_t at = 0, got_bytes; at < size_bytes; at += got_bytes) {
        const uint8_t *bytes;
        got_bytes = media_borrow(chunks->task->input, size_bytes - at, &bytes);
        if (got_bytes == 0)
            return fail_cut_short(chunks->task->error);
        chunks->crc = crc32_gzip_refl(chunks->crc, bytes, got_bytes);
        if (out)
            memcpy(out + at, bytes, got_bytes);
    }
    return true;
}

/* Reads the rest of the chunk, and checks its CRC. */
static bool end_chunk(png_chunks *chunks, uint8_t *out) {
    uint8_t crc[4];
    return read_part(chunks, out, chunks->left_bytes) &&
           media_read_all(chunks->task->input, crc, sizeof crc, chunks->task->error) &&
           (big_endian(crc) == chunks->crc || fail_chunk(chunks, "has the wrong CRC"));
}

static bool parse_header(png_chunks *chunks, const uint8_t *header) {
    static const struct {
        unsigned channels, depths; /* each allowed depth is one bit */
    } colours[] = {[PNG_GREY] = {1, 1 | 2 | 4 | 8 | 16},
                   [PNG_RGB] = {3, 8 | 16},
                   [PNG_INDEXED] = {1, 1 | 2 | 4 | 8},
                   [PNG_GREY_ALPHA] = {2, 8 | 16},
                   [PNG_RGBA] = {4, 8 | 16}};
    chunks->width = big_endian(header);
    chunks->height = big_endian(header + 4);
    chunks->depth = header[8];
    chunks->colour = header[9];
    chunks->interlaced = header[12];
    if (chunks->colour >= COUNT_OF(colours) || __builtin_popcount(chunks->depth) != 1 ||
        !(colours[chunks->colour].depths & chunks->depth) || header[10] || header[11] ||
        header[12] > 1)
        return fail_chunk(chunks, "is not valid");
    chunks->channels = colours[chunks->colour].channels;
    return true;
}

bool png_chunks_start(png_chunks *chunks, const image_task *task) {
    *chunks = (png_chunks){.task = task};
    if (memcmp(task->head, PNG_SIGNATURE, SIGNATURE_BYTES) != 0)
        return fail_damaged(chunks, "its signature is changed, as when a file is copied as text");
    task->input->position = SIGNATURE_BYTES;
    if (!begin_chunk(chunks))
        return fail_cut_short(task->error);
    if (is_type(chunks, "CgBI"))
        return FAIL(task->error, ASSETD_UNSUPPORTED,
                    "is in Apple's own form of PNG; save it again");
    if (!is_type(chunks, "IHDR") || chunks->left_bytes != HEADER_BYTES)
        return fail_damaged(chunks, "its header is missing");
    uint8_t header[HEADER_BYTES] = {0};
    return end_chunk(chunks, header) && parse_header(chunks, header);
}

static bool read_palette(png_chunks *chunks) {
    size_t size_bytes = chunks->left_bytes;
    if (chunks->colour != PNG_INDEXED)
        return end_chunk(chunks, NULL);
    if (chunks->palette_bytes || size_bytes % 3 || size_bytes > sizeof chunks->palette)
        return fail_chunk(chunks, "is not valid");
    chunks->palette_bytes = MIN(size_bytes, 3u << chunks->depth);
    return end_chunk(chunks, chunks->palette);
}

static bool is_valid_transparency(const png_chunks *chunks) {
    if (chunks->transparency_bytes > 0)
        return false;
    if (chunks->colour == PNG_INDEXED)
        return chunks->left_bytes <= chunks->palette_bytes / 3;
    return (chunks->colour == PNG_GREY || chunks->colour == PNG_RGB) &&
           chunks->left_bytes == 2 * chunks->channels;
}

static void skip_chunk(const png_chunks *chunks) {
    chunks->task->input->position += (uint64_t)chunks->left_bytes + sizeof chunks->crc;
}

static bool read_chunk_before_data(png_chunks *chunks) {
    for (size_t i = 0; i < 4; i++)
        if (!isalpha((unsigned char)chunks->type[i]))
            return fail_damaged(chunks, "a chunk has no valid name");
    if (is_type(chunks, "PLTE"))
        return read_palette(chunks);
    /* libpng drops a damaged tRNS chunk, but that would change the pixels without a word. */
    if (is_type(chunks, "tRNS") && is_valid_transparency(chunks)) {
        chunks->transparency_bytes = chunks->left_bytes;
        return end_chunk(chunks, chunks->transparency);
    }
    if (isupper((unsigned char)chunks->type[0]))
        return fail_chunk(chunks, "does not belong before the image data");
    skip_chunk(chunks);
    return true;
}

bool png_chunks_find_data(png_chunks *chunks) {
    while (begin_chunk(chunks)) {
        if (is_type(chunks, "IDAT"))
            return chunks->colour != PNG_INDEXED || chunks->palette_bytes > 0 ||
                   fail_damaged(chunks, "its palette is missing");
        if (!read_chunk_before_data(chunks))
            return false;
    }
    return fail_cut_short(chunks->task->error);
}

bool png_chunks_read_data(png_chunks *chunks, uint8_t *out, size_t room_bytes, size_t *got_bytes) {
    for (*got_bytes = 0; !chunks->data_ended && *got_bytes < room_bytes;) {
        size_t part_bytes = MIN(room_bytes - *got_bytes, chunks->left_bytes);
        if (!read_part(chunks, out + *got_bytes, part_bytes))
            return false;
        *got_bytes += part_bytes;
        if (chunks->left_bytes > 0)
            break;
        if (!end_chunk(chunks, NULL))
            return false;
        bool has_chunk;
        while ((has_chunk = begin_chunk(chunks)) && islower((unsigned char)chunks->type[0]))
            skip_chunk(chunks);
        chunks->data_ended = !has_chunk || !is_type(chunks, "IDAT");
    }
    return true;
}

bool png_chunks_finish(png_chunks *chunks) {
    return chunks->data_ended || end_chunk(chunks, NULL);
}
