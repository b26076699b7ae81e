/* The formats of textures, and the layout of their blobs. A blob is its mips with no padding,
 * largest first. Within a mip come its layers, and within a layer its faces, as in KTX2. */
#ifndef PROTOCOL_TEXTURE_H
#define PROTOCOL_TEXTURE_H

#include "protocol/protocol.h"

enum { MOST_SIDE = 65535, MOST_LAYERS = 65535 };

/* Vulkan's numbers. */
enum {
    VK_R5G6B5_UNORM = 4,
    VK_A1R5G5B5_UNORM = 8,
    VK_R8_UNORM = 9,
    VK_R8G8_UNORM = 16,
    VK_R8G8B8_UNORM = 23,
    VK_R8G8B8_SRGB = 29,
    VK_B8G8R8_UNORM = 30,
    VK_B8G8R8_SRGB = 36,
    VK_R8G8B8A8_UNORM = 37,
    VK_R8G8B8A8_SRGB = 43,
    VK_B8G8R8A8_UNORM = 44,
    VK_B8G8R8A8_SRGB = 50,
    VK_A2B10G10R10_UNORM = 64,
    VK_R16_UNORM = 70,
    VK_R16_SFLOAT = 76,
    VK_R16G16_UNORM = 77,
    VK_R16G16_SFLOAT = 83,
    VK_R16G16B16A16_UNORM = 91,
    VK_R16G16B16A16_SFLOAT = 97,
    VK_R32_SFLOAT = 100,
    VK_R32G32_SFLOAT = 103,
    VK_R32G32B32A32_SFLOAT = 109,
    VK_B10G11R11_UFLOAT = 122,
    VK_E5B9G9R9_UFLOAT = 123,
    VK_BC1_RGB_UNORM = 131,
    VK_BC1_RGB_SRGB = 132,
    VK_BC1_RGBA_UNORM = 133,
    VK_BC1_RGBA_SRGB = 134,
    VK_BC2_UNORM = 135,
    VK_BC2_SRGB = 136,
    VK_BC3_UNORM = 137,
    VK_BC3_SRGB = 138,
    VK_BC4_UNORM = 139,
    VK_BC4_SNORM = 140,
    VK_BC5_UNORM = 141,
    VK_BC5_SNORM = 142,
    VK_BC6H_UFLOAT = 143,
    VK_BC6H_SFLOAT = 144,
    VK_BC7_UNORM = 145,
    VK_BC7_SRGB = 146
};

typedef struct texture_format {
    uint8_t vk_format;
    char name[23];
    uint8_t block_side, block_bytes;                 /* a block is one texel, or 4 by 4 */
    uint16_t gl_internal_format, gl_format, gl_type; /* a block format has only the first */
} texture_format;

/* Returns NULL for a format that assetd does not have. */
const texture_format *texture_format_of(uint32_t vk_format);

static inline uint32_t mip_side(uint32_t side, uint32_t mip) {
    return mip < 32 && side >> mip ? side >> mip : 1;
}

/* The mips from these sides down to 1 by 1. */
uint32_t texture_full_mip_count(uint32_t width, uint32_t height);

/* Whether the format is known, and the sides and counts are in range and agree. The calls below
 * need such a shape. */
bool texture_is_possible(asset_shape shape);

/* With all its layers and faces. */
uint64_t texture_mip_bytes(asset_shape shape, uint32_t mip);
uint64_t texture_size_bytes(asset_shape shape);

/* The largest mip whose sides are at most `max_side`, or else the smallest. 0 sets no limit. */
uint32_t texture_first_mip(asset_shape shape, uint32_t max_side);

/* The shape of the mips from `first_mip` on. */
asset_shape texture_from_mip(asset_shape shape, uint32_t first_mip);

/* The texture that the daemon makes of an image. */
asset_shape texture_of_image(asset_shape image, recipe recipe);

/* As a recipe has it: a limit that no texture can pass is none. */
static inline uint16_t texture_side_limit(uint32_t max_side) {
    return max_side < MOST_SIDE ? (uint16_t)max_side : 0;
}

#endif
