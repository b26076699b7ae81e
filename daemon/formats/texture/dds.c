/* After the header comes the whole chain of each face in turn, largest mip first. */
#include "formats/texture/container.h"

#include "base/array.h"
#include "files/zip_format.h"

#include <inttypes.h>
#include <string.h>

enum {
    HEIGHT_AT = 12,
    WIDTH_AT = 16,
    DEPTH_AT = 24,
    MIP_COUNT_AT = 28,
    PIXEL_FLAGS_AT = 80,
    CODE_AT = 84,
    BITS_AT = 88,
    MASKS_AT = 92, /* red, green, blue and alpha */
    CAPS_AT = 112,
    OLD_HEADER_BYTES = 128,
    /* With the code "DX10", the header goes on. */
    DXGI_AT = 128,
    DIMENSION_AT = 132,
    MISC_AT = 136,
    LAYERS_AT = 140,
    NEW_HEADER_BYTES = 148
};

enum { HAS_ALPHA = 1, HAS_CODE = 4, IS_SIGNED = 0x80000, IS_NORMAL_MAP_BIT = 31 };
enum { CAPS_CUBE = 0x200, CAPS_FACES = 0xfc00, CAPS_VOLUME = 0x200000 };
enum { DIMENSION_VOLUME = 4, MISC_CUBE = 4 };

/* A format, with each name that a header may have for it. Grey is given as red, and its alpha as
 * green. */
typedef struct dds_format {
    uint8_t vk, dxgi, vk_srgb, dxgi_srgb;
    char codes[2][4]; /* four letters, or Direct3D 9's number */
    uint32_t bits, masks[4];
} dds_format;

static const dds_format formats[] = {
    {VK_BC1_RGBA_UNORM, 71, VK_BC1_RGBA_SRGB, 72, .codes = {"DXT1"}},
    {VK_BC2_UNORM, 74, VK_BC2_SRGB, 75, .codes = {"DXT3", "DXT2"}},
    {VK_BC3_UNORM, 77, VK_BC3_SRGB, 78, .codes = {"DXT5", "DXT4"}},
    {VK_BC4_UNORM, 80, .codes = {"ATI1", "BC4U"}},
    {VK_BC4_SNORM, 81, .codes = {"BC4S"}},
    {VK_BC5_UNORM, 83, .codes = {"ATI2", "BC5U"}},
    {VK_BC5_SNORM, 84, .codes = {"BC5S"}},
    {VK_BC6H_UFLOAT, .dxgi = 95},
    {VK_BC6H_SFLOAT, .dxgi = 96},
    {VK_BC7_UNORM, 98, VK_BC7_SRGB, .dxgi_srgb = 99},
    {VK_R8G8B8A8_UNORM, 28, VK_R8G8B8A8_SRGB, 29, .bits = 32,
     .masks = {0xff, 0xff00, 0xff0000, 0xff000000}},
    {VK_B8G8R8A8_UNORM, 87, VK_B8G8R8A8_SRGB, 91, .bits = 32,
     .masks = {0xff0000, 0xff00, 0xff, 0xff000000}},
    {VK_R8G8B8A8_UNORM, 0, VK_R8G8B8A8_SRGB, .bits = 32, .masks = {0xff, 0xff00, 0xff0000}},
    {VK_B8G8R8A8_UNORM, 88, VK_B8G8R8A8_SRGB, 93, .bits = 32, .masks = {0xff0000, 0xff00, 0xff}},
    {VK_R8G8B8_UNORM, 0, VK_R8G8B8_SRGB, .bits = 24, .masks = {0xff, 0xff00, 0xff0000}},
    {VK_B8G8R8_UNORM, 0, VK_B8G8R8_SRGB, .bits = 24, .masks = {0xff0000, 0xff00, 0xff}},
    {VK_R5G6B5_UNORM, 85, .bits = 16, .masks = {0xf800, 0x7e0, 0x1f}},
    {VK_A1R5G5B5_UNORM, 86, .bits = 16, .masks = {0x7c00, 0x3e0, 0x1f, 0x8000}},
    {VK_R8_UNORM, 61, .bits = 8, .masks = {0xff}},
    {VK_R8G8_UNORM, 49, .bits = 16, .masks = {0xff, 0xff00}},
    {VK_R8G8_UNORM, .bits = 16, .masks = {0xff, 0, 0, 0xff00}},
    {VK_R16_UNORM, 56, .bits = 16, .masks = {0xffff}},
    {VK_R16G16_UNORM, 35, .bits = 32, .masks = {0xffff, 0xffff0000}},
    {VK_R16G16B16A16_UNORM, 11, .codes = {{36}}},
    {VK_R16_SFLOAT, 54, .codes = {{111}}},
    {VK_R16G16_SFLOAT, 34, .codes = {{112}}},
    {VK_R16G16B16A16_SFLOAT, 10, .codes = {{113}}},
    {VK_R32_SFLOAT, 41, .codes = {{114}}},
    {VK_R32G32_SFLOAT, 16, .codes = {{115}}},
    {VK_R32G32B32A32_SFLOAT, 2, .codes = {{116}}},
    {VK_A2B10G10R10_UNORM, .dxgi = 24},
    {VK_B10G11R11_UFLOAT, .dxgi = 26},
    {VK_E5B9G9R9_UFLOAT, .dxgi = 67},
};

static bool is_new(const uint8_t *head) {
    return head[PIXEL_FLAGS_AT] & HAS_CODE && memcmp(head + CODE_AT, "DX10", 4) == 0;
}

static bool names(const uint8_t *head, const dds_format *format) {
    uint32_t flags = zip_32(head + PIXEL_FLAGS_AT), dxgi = zip_32(head + DXGI_AT);
    if (is_new(head))
        return dxgi && (dxgi == format->dxgi || dxgi == format->dxgi_srgb);
    if (flags & HAS_CODE)
        return head[CODE_AT] && (memcmp(head + CODE_AT, format->codes[0], 4) == 0 ||
                                 memcmp(head + CODE_AT, format->codes[1], 4) == 0);
    uint32_t masks[4] = {0};
    for (size_t i = 0; i < (flags & HAS_ALPHA ? 4U : 3U); i++)
        masks[i] = zip_32(head + MASKS_AT + 4 * i);
    return !(flags & IS_SIGNED) && format->bits && zip_32(head + BITS_AT) == format->bits &&
           memcmp(masks, format->masks, sizeof masks) == 0;
}

static bool fail_for_format(const uint8_t *head, error *error) {
    if (is_new(head))
        error_set(error, ASSETD_UNSUPPORTED, "DXGI format %u", zip_32(head + DXGI_AT));
    else if (head[PIXEL_FLAGS_AT] & HAS_CODE && head[CODE_AT + 1])
        error_set(error, ASSETD_UNSUPPORTED, "format \"%.4s\"", (const char *)head + CODE_AT);
    else if (head[PIXEL_FLAGS_AT] & HAS_CODE)
        error_set(error, ASSETD_UNSUPPORTED, "Direct3D format %u", zip_32(head + CODE_AT));
    else
        error_set(error, ASSETD_UNSUPPORTED, "format of %u bits with the masks %x, %x, %x and %x",
                  zip_32(head + BITS_AT), zip_32(head + MASKS_AT), zip_32(head + MASKS_AT + 4),
                  zip_32(head + MASKS_AT + 8), zip_32(head + MASKS_AT + 12));
    return FAIL(error, ASSETD_UNSUPPORTED, "has the unsupported %s; save it as BC1 to BC7 or RGBA",
                error->text);
}

static bool take_format(const uint8_t *head, bool linear, container *container, error *error) {
    for (const dds_format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (!names(head, format))
            continue;
        bool is_srgb = is_new(head) ? zip_32(head + DXGI_AT) == format->dxgi_srgb
                                    : !linear && format->vk_srgb &&
                                          !(zip_32(head + PIXEL_FLAGS_AT) >> IS_NORMAL_MAP_BIT);
        container->shape.texture.vk_format = is_srgb ? format->vk_srgb : format->vk;
        container->lacks_alpha = format->masks[2] && format->bits == 32 && !format->masks[3];
        return true;
    }
    return fail_for_format(head, error);
}

static bool take_shape(const uint8_t *head, container *container, error *error) {
    uint32_t caps = zip_32(head + CAPS_AT);
    bool is_cube = is_new(head) ? head[MISC_AT] & MISC_CUBE : caps & CAPS_CUBE;
    bool is_volume = is_new(head) ? head[DIMENSION_AT] == DIMENSION_VOLUME : caps & CAPS_VOLUME;
    if (is_cube && !is_new(head) && (caps & CAPS_FACES) != CAPS_FACES)
        return FAIL(error, ASSETD_UNSUPPORTED, "is a cube map that lacks faces; save all 6");
    asset_shape *shape = &container->shape;
    return container_set_sides(shape, zip_32(head + WIDTH_AT), zip_32(head + HEIGHT_AT),
                               is_cube ? 6 : 1, is_new(head) ? zip_32(head + LAYERS_AT) : 1,
                               is_volume && zip_32(head + DEPTH_AT) > 1, error);
}

/* Writers have declared no mips for a whole chain, mips past 1 by 1, and mips that they left out.
 * So the count is the one that fills the file exactly. With several chains, too few mips are more
 * likely to be a file that was cut short, which would mix up its faces. */
static bool take_mips(const uint8_t *head, uint64_t header_bytes, uint64_t file_bytes,
                      container *container, error *error) {
    asset_shape *shape = &container->shape;
    uint32_t most = shape->texture.mip_count, declared = MAX(zip_32(head + MIP_COUNT_AT), 1);
    uint32_t least = container->run_count > 1 ? MIN(declared, most) : 1;
    uint64_t declared_bytes = 0;
    for (uint32_t mip = 0; mip < MAX(most, MIN(declared, 32)); mip++) {
        uint64_t size_bytes = texture_mip_bytes(*shape, mip) / container->run_count;
        if (mip < most)
            container->mips[mip] =
                (container_mip){header_bytes + container->stride_bytes, size_bytes, size_bytes};
        container->stride_bytes += size_bytes;
        uint64_t total_bytes = header_bytes + container->stride_bytes * container->run_count;
        if (mip < MIN(declared, most))
            declared_bytes = total_bytes;
        if (total_bytes == file_bytes && mip + 1 >= least) {
            shape->texture.mip_count = (uint8_t)MIN(mip + 1, most);
            return true;
        }
    }
    return FAIL(error, ASSETD_DAMAGED,
                "is damaged: it has %" PRIu64 " bytes, and its sides and mips need %" PRIu64,
                file_bytes, declared_bytes);
}

bool dds_parse(const uint8_t *head, uint64_t file_bytes, bool linear, container *container,
               error *error) {
    uint64_t header_bytes = is_new(head) ? NEW_HEADER_BYTES : OLD_HEADER_BYTES;
    if (file_bytes < header_bytes)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its header is cut short");
    if (!take_format(head, linear, container, error) || !take_shape(head, container, error))
        return false;
    container->run_count = container->shape.texture.faces * container->shape.texture.layers;
    return take_mips(head, header_bytes, file_bytes, container, error);
}
