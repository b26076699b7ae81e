/* WebP, through libwebp. It takes the file in pieces, so that a task can be cancelled between them.
 * Of an animation, only the first frame is read. */
#include "base/array.h"
#include "formats/image/formats.h"

#include <stdlib.h>
#include <string.h>
#include <webp/decode.h>

enum { RIFF_HEADER_BYTES = 12, CHUNK_HEAD_BYTES = 8, FRAME_HEADER_BYTES = 16 };

/* A place on the canvas. Its bytes begin at the input's position. */
typedef struct frame {
    size_t left, top, width, height;
    uint64_t size_bytes;
} frame;

static bool matches(const uint8_t *head) {
    return memcmp(head, "RIFF", 4) == 0 && memcmp(head + 8, "WEBP", 4) == 0;
}

static bool check_status(VP8StatusCode status, error *error) {
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return fail_no_memory(error);
    if (status == VP8_STATUS_SUSPENDED || status == VP8_STATUS_NOT_ENOUGH_DATA)
        return fail_cut_short(error);
    return status == VP8_STATUS_OK ||
           FAIL(error, ASSETD_DAMAGED, "is damaged: its image data is not valid");
}

static bool find_first_frame(const image_task *task, frame *found) {
    uint8_t chunk[CHUNK_HEAD_BYTES], header[FRAME_HEADER_BYTES];
    uint64_t size_bytes = RIFF_HEADER_BYTES;
    do {
        task->input->position += size_bytes + size_bytes % 2;
        if (!media_read_all(task->input, chunk, sizeof chunk, task->error))
            return false;
        size_bytes = little_endian(chunk + 4, 4);
    } while (memcmp(chunk, "ANMF", 4) != 0);
    if (!media_read_all(task->input, header, sizeof header, task->error))
        return false;
    *found = (frame){.left = 2 * (size_t)little_endian(header, 3),
                     .top = 2 * (size_t)little_endian(header + 3, 3),
                     .width = little_endian(header + 6, 3) + 1,
                     .height = little_endian(header + 9, 3) + 1,
                     .size_bytes = size_bytes - sizeof header};
    return (size_bytes > sizeof header && found->left + found->width <= task->shape->image.width &&
            found->top + found->height <= task->shape->image.height) ||
           FAIL(task->error, ASSETD_DAMAGED, "is damaged: its first frame's header is not valid");
}

static VP8StatusCode decode_frame(const image_task *task, frame frame, uint8_t *canvas) {
    size_t row_bytes = image_row_bytes(task);
    size_t offset = frame.top * row_bytes + frame.left * PIXEL_BYTES;
    WebPIDecoder *decoder =
        WebPINewRGB(MODE_RGBA, canvas + offset, (size_t)image_size_bytes(*task->shape) - offset,
                    (int)row_bytes);
    VP8StatusCode status = decoder ? VP8_STATUS_SUSPENDED : VP8_STATUS_OUT_OF_MEMORY;
    const uint8_t *bytes;
    for (size_t got_bytes;
         status == VP8_STATUS_SUSPENDED &&
         (got_bytes = media_borrow(task->input, (size_t)frame.size_bytes, &bytes));
         frame.size_bytes -= got_bytes)
        status = WebPIAppend(decoder, bytes, got_bytes);
    int width = 0, height = 0;
    WebPIDecodedArea(decoder, NULL, NULL, &width, &height);
    WebPIDelete(decoder);
    bool is_as_declared = (size_t)width == frame.width && (size_t)height == frame.height;
    return status == VP8_STATUS_OK && !is_as_declared ? VP8_STATUS_BITSTREAM_ERROR : status;
}

static bool decode(const image_task *task) {
    WebPBitstreamFeatures features;
    size_t head_bytes = (size_t)MIN(task->input->size_bytes, sizeof task->head);
    /* A few bytes can hold a flat image of any size. */
    if (!check_status(WebPGetFeatures(task->head, head_bytes, &features), task->error) ||
        !image_set_size(task, (uint64_t)features.width, (uint64_t)features.height, UINT64_MAX))
        return false;
    if (!task->output)
        return true;
    frame frame = {0, 0, (size_t)features.width, (size_t)features.height, task->input->size_bytes};
    if (features.has_animation && !find_first_frame(task, &frame))
        return false;
    uint8_t *canvas = calloc((size_t)features.height, image_row_bytes(task));
    if (!canvas)
        return fail_no_memory(task->error);
    bool done = check_status(decode_frame(task, frame, canvas), task->error);
    if (done)
        image_write_rows(task, canvas);
    free(canvas);
    return done;
}

const image_format webp_format = {.matches = matches, .decode = decode};
