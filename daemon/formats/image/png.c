/* PNG: the chunks before the data, then the rows by one of two methods. */
#include "formats/image/png_chunks.h"

#include <string.h>

enum { DEFLATE_MOST_RATIO = 1032 };

/* The rest of the signature shows damage, and gets an error of its own. */
static bool matches(const uint8_t *head) {
    return memcmp(head, PNG_SIGNATURE, 4) == 0;
}

static bool decode(const image_task *task) {
    png_chunks chunks;
    uint64_t most_bits = task->input->size_bytes * DEFLATE_MOST_RATIO * 8;
    if (!png_chunks_start(&chunks, task) ||
        !image_set_size(task, chunks.width, chunks.height,
                        most_bits / chunks.channels / chunks.depth))
        return false;
    if (!task->output)
        return true;
    if (!png_chunks_find_data(&chunks))
        return false;
    return chunks.interlaced || chunks.depth > 8 ? png_decode_by_libpng(task)
                                                 : png_decode_tuned(&chunks);
}

const image_format png_format = {.matches = matches, .decode = decode};
