#include "formats/image/formats.h"

#include "base/array.h"

#include <inttypes.h>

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
    *task->shape = (asset_shape){.image = {.width = (uint32_t)width, .height = (uint32_t)height}};
    return true;
}

bool image_decode(media_input *input, asset_shape *shape, media_output *output, error *error) {
    image_task task = {.input = input, .shape = shape, .output = output, .error = error};
    input->position = 0;
    media_read(input, task.head, sizeof task.head);
    input->position = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->matches(task.head))
            return formats[i]->decode(&task);
    return FAIL(error, ASSETD_UNSUPPORTED, "is not a PNG, JPEG, WebP, TGA or BMP image");
}

bool image_measure(media_input *input, asset_shape *shape, error *error) {
    return image_decode(input, shape, NULL, error);
}
