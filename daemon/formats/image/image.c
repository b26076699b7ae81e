#include "formats/image/formats.h"

#include "base/array.h"

#include <inttypes.h>
#include <string.h>

/* TGA has no signature, so it comes last. */
static const image_format *const formats[] = {&png_format, &jpeg_format, &webp_format, &bmp_format,
                                              &tga_format};

bool image_set_size(const image_task *task, uint64_t width, uint64_t height, uint64_t most_pixels) {
    if (width == 0 || height == 0)
        return FAIL(task->error, ASSETD_DAMAGED, "is damaged: it declares no pixels");
    if (width > IMAGE_MOST_SIDE || height > IMAGE_MOST_SIDE)
        return FAIL(task->error, ASSETD_LIMIT,
                    "is %" PRIu64 " by %" PRIu64 " pixels, and the limit for a side is %d", width,
                    height, IMAGE_MOST_SIDE);
    if (width * height > most_pixels)
        return FAIL(task->error, ASSETD_DAMAGED,
                    "is damaged: it is too short for the %" PRIu64 " by %" PRIu64
                    " pixels that it declares",
                    width, height);
    *task->shape =
        (asset_shape){.image = {.width = howmany((uint32_t)width, 1u << task->halvings),
                                .height = howmany((uint32_t)height, 1u << task->halvings)}};
    return true;
}

void image_write_rows(const image_task *task, const uint8_t *rows) {
    size_t row_bytes = image_row_bytes(task);
    for (size_t y = 0; y < task->shape->image.height; y++)
        memcpy(media_reserve(task->output, row_bytes), rows + y * row_bytes, row_bytes);
}

bool image_run(image_task *task) {
    task->input->position = 0;
    media_read(task->input, task->head, sizeof task->head);
    task->input->position = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!formats[i]->matches(task->head))
            continue;
        task->halvings = MIN(task->halvings, formats[i]->most_halvings);
        return formats[i]->decode(task);
    }
    return FAIL(task->error, ASSETD_UNSUPPORTED, "is not a PNG, JPEG, WebP, TGA or BMP image");
}

bool image_decode(media_input *input, asset_shape *shape, media_output *output, error *error) {
    return image_run(
        &(image_task){.input = input, .shape = shape, .output = output, .error = error});
}

bool image_measure(media_input *input, asset_shape *shape, error *error) {
    return image_decode(input, shape, NULL, error);
}
