#include "formats/common/input.h"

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
