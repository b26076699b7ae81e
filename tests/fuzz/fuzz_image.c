/* Any bytes as an image: they fail with a cause, or every pixel is written, within the stated heap.
 * A PNG has its CRCs put right first, and must equal what libpng gives if both accept it. */
#include "formats/media.h"
#include "support/images.h"

#include <endian.h>
#include <sanitizer/allocator_interface.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { MOST_BYTES = 1 << 20, CHUNK_FRAME_BYTES = 12 };

static void mend_crcs(uint8_t *file, size_t size_bytes) {
    for (size_t at = 8; at + CHUNK_FRAME_BYTES <= size_bytes;) {
        uint32_t word;
        memcpy(&word, file + at, sizeof word);
        size_t data_bytes = be32toh(word);
        if (data_bytes > size_bytes - at - CHUNK_FRAME_BYTES)
            return;
        word = htobe32((uint32_t)crc32_z(0, file + at + 4, data_bytes + 4));
        at += data_bytes + CHUNK_FRAME_BYTES;
        memcpy(file + at - sizeof word, &word, sizeof word);
    }
}

/* Returns the pixels, decoded over `filler`, or NULL. */
static uint8_t *decode(media_input *input, media_info info, uint8_t filler) {
    media_task task = {.input = input,
                       .info = info,
                       .out = memset(malloc(info.size_bytes), filler, info.size_bytes),
                       .size_bytes = info.size_bytes,
                       .step_bytes = (size_t)filler << 10};
    error error = {0};
    size_t before_bytes = __sanitizer_get_current_allocated_bytes();
    input->position = 0;
    void *decoder = info.format->open(&task, &error);
    media_result result = decoder ? MEDIA_MORE : MEDIA_FAILED;
    while (result == MEDIA_MORE) {
        result = info.format->step(decoder, &error);
        if (task.done_bytes > task.size_bytes ||
            __sanitizer_get_current_allocated_bytes() > before_bytes + info.heap_bytes)
            abort();
    }
    if (decoder)
        info.format->close(decoder);
    if (result == MEDIA_DONE)
        return task.out;
    if (error.status == ASSETD_OK)
        abort();
    free(task.out);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    uint8_t *file = memcpy(malloc(size_bytes), data, size_bytes);
    bool png = size_bytes > 0 && file[0] == 0x89;
    if (png)
        mend_crcs(file, size_bytes);
    media_input input = media_input_of_memory(file, size_bytes);
    media_info info;
    error error;
    uint8_t *pixels = NULL;
    if (media_probe(MEDIA_IMAGE, &input, &info, &error) && info.size_bytes <= MOST_BYTES)
        pixels = decode(&input, info, 0);
    if (pixels) {
        uint8_t *again = decode(&input, info, 0xff);
        uint8_t *reference = strcmp(info.format->name, "PNG") == 0
                                 ? reference_picture(file, size_bytes).pixels
                                 : NULL;
        if (!again || memcmp(pixels, again, info.size_bytes) != 0 ||
            (reference && memcmp(pixels, reference, info.size_bytes) != 0))
            abort();
        free(reference);
        free(again);
    }
    free(pixels);
    free(file);
    return 0;
}
