/* After the header comes an index of the mips, largest first. The file has the smallest first. */
#include "formats/texture/container.h"

#include "base/array.h"
#include "files/zip_format.h"

#include <inttypes.h>

enum {
    FORMAT_AT = 12,
    WIDTH_AT = 20,
    HEIGHT_AT = 24,
    DEPTH_AT = 28,
    LAYERS_AT = 32,
    FACES_AT = 36,
    MIP_COUNT_AT = 40,
    SCHEME_AT = 44,
    INDEX_AT = 80,
    ROW_BYTES = 24
};

enum { SCHEME_NONE, SCHEME_BASIS, SCHEME_ZSTD, SCHEME_ZLIB };

/* Both kinds of Basis, ETC1S and UASTC, have no Vulkan format. */
static bool take_format(const uint8_t *head, container *container, error *error) {
    uint32_t format = zip_32(head + FORMAT_AT), scheme = zip_32(head + SCHEME_AT);
    if (format == 0 || scheme == SCHEME_BASIS)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "is in Basis Universal, which is not supported; transcode it to BC7, as `ktx "
                    "transcode` does");
    if (scheme != SCHEME_NONE && scheme != SCHEME_ZSTD)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "uses the unsupported supercompression %u%s; save it with zstd or with none",
                    scheme, scheme == SCHEME_ZLIB ? " (zlib)" : "");
    if (!texture_format_of(format))
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "has the unsupported Vulkan format %u; save it as BC1 to BC7 or RGBA", format);
    container->shape.texture.vk_format = (uint16_t)format;
    container->is_zstd = scheme == SCHEME_ZSTD;
    return true;
}

static bool take_mip(const uint8_t *head, uint64_t file_bytes, uint32_t index, container *container,
                     error *error) {
    const asset_shape *shape = &container->shape;
    const uint8_t *row = head + INDEX_AT + (size_t)index * ROW_BYTES;
    container_mip mip = {zip_64(row), zip_64(row + 8), zip_64(row + 16)};
    uint64_t size_bytes = texture_mip_bytes(*shape, index);
    uint64_t declared_bytes =
        container->is_zstd || mip.size_bytes != size_bytes ? mip.size_bytes : mip.stored_bytes;
    if (declared_bytes != size_bytes)
        return FAIL(error, ASSETD_DAMAGED,
                    "is damaged: mip %u declares %" PRIu64 " bytes, and its sides need %" PRIu64,
                    index, declared_bytes, size_bytes);
    if (mip.offset < INDEX_AT + (uint64_t)shape->texture.mip_count * ROW_BYTES ||
        mip.offset > file_bytes || mip.stored_bytes - 1 >= file_bytes - mip.offset)
        return FAIL(error, ASSETD_DAMAGED,
                    "is damaged: it has %" PRIu64 " bytes, and mip %u declares %" PRIu64
                    " from byte %" PRIu64,
                    file_bytes, index, mip.stored_bytes, mip.offset);
    for (const container_mip *other = container->mips; other < container->mips + index; other++)
        if (mip.offset < other->offset + other->stored_bytes &&
            other->offset < mip.offset + mip.stored_bytes)
            return FAIL(error, ASSETD_DAMAGED, "is damaged: mip %u overlaps a larger one", index);
    container->mips[index] = mip;
    return true;
}

/* A count of 0 stands for 1: a texture of one row, no array, or mips left to the game. */
bool ktx2_parse(const uint8_t *head, uint64_t file_bytes, container *container, error *error) {
    asset_shape *shape = &container->shape;
    uint32_t mip_count = MAX(zip_32(head + MIP_COUNT_AT), 1);
    if (file_bytes < INDEX_AT + (uint64_t)MIN(mip_count, CONTAINER_MOST_MIPS) * ROW_BYTES)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its header is cut short");
    if (!take_format(head, container, error) ||
        !container_set_sides(shape, zip_32(head + WIDTH_AT), MAX(zip_32(head + HEIGHT_AT), 1),
                             zip_32(head + FACES_AT), zip_32(head + LAYERS_AT),
                             zip_32(head + DEPTH_AT) > 1, error))
        return false;
    if (mip_count > shape->texture.mip_count)
        return FAIL(error, ASSETD_DAMAGED,
                    "is damaged: it declares %u mips, and its sides allow %u", mip_count,
                    shape->texture.mip_count);
    shape->texture.mip_count = (uint8_t)mip_count;
    for (uint32_t index = 0; index < mip_count; index++)
        if (!take_mip(head, file_bytes, index, container, error))
            return false;
    return true;
}
