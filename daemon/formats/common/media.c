#include "formats/common/media.h"

#include "base/array.h"

#include <string.h>

size_t media_borrow(media_input *input, size_t most_bytes, const uint8_t **bytes) {
    if (input->failed || input->position >= input->size_bytes || most_bytes == 0)
        return 0;
    if (input->position - input->window_offset >= input->window_bytes &&
        !input->move_window(input)) {
        input->failed = true;
        return 0;
    }
    size_t skipped_bytes = (size_t)(input->position - input->window_offset);
    size_t size_bytes = MIN(most_bytes, input->window_bytes - skipped_bytes);
    *bytes = input->window + skipped_bytes;
    input->position += size_bytes;
    return size_bytes;
}

size_t media_read(media_input *input, void *out, size_t size_bytes) {
    size_t done_bytes = 0;
    const uint8_t *bytes;
    for (size_t got; (got = media_borrow(input, size_bytes - done_bytes, &bytes));) {
        memcpy((uint8_t *)out + done_bytes, bytes, got);
        done_bytes += got;
    }
    return done_bytes;
}

bool media_read_all(media_input *input, void *out, size_t size_bytes, error *error) {
    return media_read(input, out, size_bytes) == size_bytes || fail_cut_short(error);
}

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
