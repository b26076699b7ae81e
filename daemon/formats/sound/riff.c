#include "formats/sound/riff.h"

#include "base/array.h"

#include <ctype.h>
#include <string.h>

enum {
    FILE_HEADER_BYTES = 12,
    CHUNK_HEADER_BYTES = 8,
    CHUNK_BODY_BYTES = 52, /* that are read: up to the end of a sampler's first loop */
    MOST_CHUNKS = 256,
    /* A program that writes to a pipe declares this size or a larger one, or else 0. */
    UNKNOWN_BYTES = 0x7fff0000
};

bool riff_is_wav(const uint8_t *head) {
    return (memcmp(head, "RIFF", 4) == 0 || memcmp(head, "RIFX", 4) == 0 ||
            memcmp(head, "RF64", 4) == 0) &&
           memcmp(head + 8, "WAVE", 4) == 0;
}

static uint64_t number(const riff_layout *layout, const uint8_t *bytes, int size_bytes) {
    uint64_t value = 0;
    for (int i = 0; i < size_bytes; i++)
        value = value << 8 | bytes[layout->big_endian ? i : size_bytes - 1 - i];
    return value;
}

typedef struct chunk {
    uint8_t name[4], size[4], body[CHUNK_BODY_BYTES];
} chunk;

/* Moves `*offset` to the next chunk. */
static bool read_chunk(sound_file *file, const riff_layout *layout, uint64_t *offset, chunk *out) {
    *out = (chunk){0};
    size_t got_bytes = sound_file_read_at(file, *offset, out, sizeof *out);
    uint64_t size_bytes = number(layout, out->size, 4);
    *offset += CHUNK_HEADER_BYTES + size_bytes + size_bytes % 2;
    return got_bytes >= CHUNK_HEADER_BYTES;
}

static bool is_named(const chunk *chunk, const char *name) {
    return memcmp(chunk->name, name, 4) == 0;
}

/* Tells the tags behind an empty sound from samples whose size was never written. */
static bool begins_chunk(const riff_layout *layout, const uint8_t *bytes, uint64_t left_bytes) {
    return isalpha(bytes[0]) && isalnum(bytes[1]) && isprint(bytes[2]) && isprint(bytes[3]) &&
           CHUNK_HEADER_BYTES + number(layout, bytes + 4, 4) <= left_bytes;
}

/* A file is cut short when both of its sizes agree that much is missing. Other sizes that do not
 * fit are mistakes of the program that wrote it. The samples then reach to the file's end. */
static void settle_size(sound_file *file, riff_layout *layout, uint64_t riff_bytes,
                        const chunk *data) {
    uint64_t file_bytes = sound_file_size_bytes(file);
    uint64_t declared = layout->data_bytes, present = file_bytes - layout->data_offset;
    bool unknown = declared == 0
                       ? !begins_chunk(layout, data->body, present)
                       : declared >= UNKNOWN_BYTES && declared <= UINT32_MAX && declared > present;
    file->is_cut = !unknown && declared > present && riff_bytes > file_bytes;
    if (unknown || declared > present)
        layout->data_bytes = present;
}

/* A sampler's loop includes its last frame. One that does not run forwards is left out. */
static void take_loop(sound_file *file, const riff_layout *layout, const chunk *chunk) {
    if (!is_named(chunk, "smpl") || number(layout, chunk->size, 4) < CHUNK_BODY_BYTES ||
        number(layout, chunk->body + 28, 4) == 0 || number(layout, chunk->body + 40, 4) != 0)
        return;
    file->loop_start = number(layout, chunk->body + 44, 4);
    file->loop_end = number(layout, chunk->body + 48, 4) + 1;
}

static void take_header(riff_layout *layout, const chunk *chunk, uint64_t body_offset) {
    if (is_named(chunk, "fmt ")) {
        layout->encoding = (unsigned)number(layout, chunk->body, 2);
        bool has_blocks = number(layout, chunk->body + 14, 2) < 8; /* bits for each sample */
        layout->block_frames = has_blocks ? (uint32_t)number(layout, chunk->body + 18, 2) : 0;
    } else if (is_named(chunk, "fact")) {
        layout->fact_frames = (uint32_t)number(layout, chunk->body, 4);
    } else if (is_named(chunk, "ds64")) {
        layout->data_bytes = number(layout, chunk->body + 8, 8);
        layout->size_offset = body_offset + 8;
        layout->size_width = 8;
    } else if (is_named(chunk, "data") && layout->size_width == 0) {
        layout->data_bytes = number(layout, chunk->size, 4);
        layout->size_offset = body_offset - 4;
        layout->size_width = 4;
    }
}

bool riff_read(sound_file *file, riff_layout *layout, error *error) {
    uint8_t head[FILE_HEADER_BYTES] = {0};
    sound_file_read_at(file, 0, head, sizeof head);
    *layout = (riff_layout){.big_endian = head[3] == 'X'};
    uint64_t offset = FILE_HEADER_BYTES;
    for (int chunks = 0; chunks < MOST_CHUNKS; chunks++) {
        chunk chunk;
        uint64_t body_offset = offset + CHUNK_HEADER_BYTES;
        if (!read_chunk(file, layout, &offset, &chunk))
            return FAIL(error, ASSETD_DAMAGED, "is damaged: it ends before its samples begin");
        take_header(layout, &chunk, body_offset);
        take_loop(file, layout, &chunk);
        if (is_named(&chunk, "data")) {
            layout->data_offset = body_offset;
            settle_size(file, layout, number(layout, head + 4, 4), &chunk);
            return true;
        }
    }
    return FAIL(error, ASSETD_LIMIT, "has more than %d chunks before its samples", MOST_CHUNKS);
}

void riff_read_loop(sound_file *file, const riff_layout *layout) {
    uint64_t offset = layout->data_offset + layout->data_bytes + layout->data_bytes % 2;
    chunk chunk;
    for (int chunks = 0; chunks < MOST_CHUNKS && file->loop_end == 0 &&
                         offset + sizeof chunk <= sound_file_size_bytes(file) &&
                         read_chunk(file, layout, &offset, &chunk);
         chunks++)
        take_loop(file, layout, &chunk);
}

void riff_mend(const riff_layout *layout, uint64_t offset, uint8_t *bytes, size_t size_bytes) {
    unsigned width = layout->size_width;
    uint64_t value = width == 4 ? MIN(layout->data_bytes, UINT32_MAX) : layout->data_bytes;
    for (unsigned i = 0; i < width; i++) {
        uint64_t at = layout->size_offset + i - offset;
        if (at < size_bytes)
            bytes[at] = (uint8_t)(value >> 8 * (layout->big_endian ? width - 1 - i : i));
    }
}
