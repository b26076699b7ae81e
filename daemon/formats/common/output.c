#include "formats/common/output.h"

#include "base/array.h"

#include <string.h>

uint8_t *media_reserve(media_output *output, size_t size_bytes) {
    if (output->used_bytes >= MAX(MEDIA_PIECE_BYTES, 2 * size_bytes)) {
        output->flush(output);
        output->used_bytes = 0;
    }
    output->used_bytes += size_bytes;
    return output->room + output->used_bytes - size_bytes;
}

void media_write(media_output *output, const void *bytes, size_t size_bytes) {
    for (size_t at = 0, piece_bytes; at < size_bytes; at += piece_bytes) {
        piece_bytes = MIN(size_bytes - at, MEDIA_PIECE_BYTES / 4);
        memcpy(media_reserve(output, piece_bytes), (const uint8_t *)bytes + at, piece_bytes);
    }
}
