#include "formats/sound/riff.h"

#include "base/array.h"

#include <inttypes.h>
#include <string.h>

enum {
    FILE_HEADER_BYTES = 12,
    CHUNK_HEADER_BYTES = 8,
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

/* A file is cut short when both of its sizes agree that much is missing. Other sizes that do not
 * fit are mistakes of the program that wrote it, and the samples then reach to the file's end. */
static bool settle_size(riff_layout *layout, uint64_t riff_bytes, uint64_t file_bytes,
                        error *error) {
    uint64_t declared = layout->data_bytes, present = file_bytes - layout->data_offset;
    bool unknown = declared == 0 ||
                   (declared >= UNKNOWN_BYTES && declared <= UINT32_MAX && declared > present);
    if (!unknown && declared > file_bytes && riff_bytes > file_bytes)
        return FAIL(error, ASSETD_DAMAGED,
                    "is damaged: it is cut short, after %" PRIu64 " of %" PRIu64
                    " bytes of samples",
                    present, declared);
    if (unknown || declared > present)
        layout->data_bytes = present;
    return true;
}

bool riff_read(sound_file *file, riff_layout *layout, error *error) {
    uint8_t head[FILE_HEADER_BYTES] = {0};
    sound_file_read_at(file, 0, head, sizeof head);
    *layout = (riff_layout){.big_endian = head[3] == 'X'};
    uint64_t offset = FILE_HEADER_BYTES;
    for (int chunks = 0; chunks < MOST_CHUNKS; chunks++) {
        uint8_t chunk[CHUNK_HEADER_BYTES + 16] = {0};
        const uint8_t *body = chunk + CHUNK_HEADER_BYTES;
        if (sound_file_read_at(file, offset, chunk, sizeof chunk) < CHUNK_HEADER_BYTES)
            return FAIL(error, ASSETD_DAMAGED, "is damaged: it ends before its samples begin");
        uint64_t size_bytes = number(layout, chunk + 4, 4);
        offset += CHUNK_HEADER_BYTES;
        if (memcmp(chunk, "fmt ", 4) == 0)
            layout->encoding = (unsigned)number(layout, body, 2);
        if (memcmp(chunk, "ds64", 4) == 0) {
            layout->data_bytes = number(layout, body + 8, 8);
            layout->size_offset = offset + 8;
            layout->size_width = 8;
        }
        if (memcmp(chunk, "data", 4) == 0) {
            layout->data_offset = offset;
            if (layout->size_width == 0) {
                layout->data_bytes = size_bytes;
                layout->size_offset = offset - 4;
                layout->size_width = 4;
            }
            if (layout->data_bytes == 0 && memcmp(body, "LIST", 4) == 0)
                return true; /* it really is empty, and tags follow */
            return settle_size(layout, number(layout, head + 4, 4), sound_file_size_bytes(file),
                               error);
        }
        offset += size_bytes + size_bytes % 2;
    }
    return FAIL(error, ASSETD_LIMIT, "has more than %d chunks before its samples", MOST_CHUNKS);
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
