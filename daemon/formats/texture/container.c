#include "formats/texture/container.h"

#include "base/array.h"

#include <string.h>

#define KTX2_START "\xabKTX 20\xbb\r\n\x1a\n"

static bool starts_with(const uint8_t *head, size_t head_bytes, const char *start, size_t length) {
    return head_bytes >= length && memcmp(head, start, length) == 0;
}

const char *container_name(const uint8_t *head, size_t head_bytes) {
    return starts_with(head, head_bytes, "DDS ", 4)                           ? "DDS"
           : starts_with(head, head_bytes, KTX2_START, sizeof KTX2_START - 1) ? "KTX2"
                                                                              : NULL;
}

bool container_parse(const uint8_t *head, uint64_t file_bytes, bool linear, container *container,
                     error *error) {
    uint8_t padded[CONTAINER_HEAD_BYTES] = {0};
    memcpy(padded, head, MIN(file_bytes, sizeof padded));
    const char *name = container_name(padded, sizeof padded);
    *container = (struct container){.run_count = 1};
    if (!name)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: it starts as neither a DDS nor a KTX2");
    return strcmp(name, "DDS") == 0 ? dds_parse(padded, file_bytes, linear, container, error)
                                    : ktx2_parse(padded, file_bytes, container, error);
}

bool container_set_sides(asset_shape *shape, uint32_t width, uint32_t height, uint32_t faces,
                         uint32_t layers, bool is_volume, error *error) {
    if (is_volume)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "is a volume texture, which is not supported; save its slices as an array, or "
                    "load it as bytes");
    if (width == 0 || height == 0)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: it declares no pixels");
    if (width > MOST_SIDE || height > MOST_SIDE)
        return FAIL(error, ASSETD_LIMIT, "is %u by %u pixels, and the limit is %d a side", width,
                    height, MOST_SIDE);
    if (layers > MOST_LAYERS)
        return FAIL(error, ASSETD_LIMIT, "has %u layers, and the limit is %d", layers, MOST_LAYERS);
    if (faces != 1 && (faces != 6 || width != height))
        return FAIL(
            error, ASSETD_DAMAGED,
            "is damaged: it declares %u faces of %u by %u, and a cube map has 6 square ones", faces,
            width, height);
    shape->texture.width = width;
    shape->texture.height = height;
    shape->texture.mip_count = (uint8_t)texture_full_mip_count(width, height);
    shape->texture.faces = (uint8_t)faces;
    shape->texture.layers = MAX(layers, 1);
    return true;
}
