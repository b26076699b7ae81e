#include "protocol/texture.h"

#include "base/array.h"

#define NAMED(name) VK_##name, #name
static const texture_format formats[] = {
    {NAMED(R5G6B5_UNORM), 1, 2, 0x8D62, 0x1907, 0x8363},
    {NAMED(A1R5G5B5_UNORM), 1, 2, 0x8057, 0x80E1, 0x8366},
    {NAMED(R8_UNORM), 1, 1, 0x8229, 0x1903, 0x1401},
    {NAMED(R8G8_UNORM), 1, 2, 0x822B, 0x8227, 0x1401},
    {NAMED(R8G8B8_UNORM), 1, 3, 0x8051, 0x1907, 0x1401},
    {NAMED(R8G8B8_SRGB), 1, 3, 0x8C41, 0x1907, 0x1401},
    {NAMED(B8G8R8_UNORM), 1, 3, 0x8051, 0x80E0, 0x1401},
    {NAMED(B8G8R8_SRGB), 1, 3, 0x8C41, 0x80E0, 0x1401},
    {NAMED(R8G8B8A8_UNORM), 1, 4, 0x8058, 0x1908, 0x1401},
    {NAMED(R8G8B8A8_SRGB), 1, 4, 0x8C43, 0x1908, 0x1401},
    {NAMED(B8G8R8A8_UNORM), 1, 4, 0x8058, 0x80E1, 0x1401},
    {NAMED(B8G8R8A8_SRGB), 1, 4, 0x8C43, 0x80E1, 0x1401},
    {NAMED(A2B10G10R10_UNORM), 1, 4, 0x8059, 0x1908, 0x8368},
    {NAMED(R16_UNORM), 1, 2, 0x822A, 0x1903, 0x1403},
    {NAMED(R16_SFLOAT), 1, 2, 0x822D, 0x1903, 0x140B},
    {NAMED(R16G16_UNORM), 1, 4, 0x822C, 0x8227, 0x1403},
    {NAMED(R16G16_SFLOAT), 1, 4, 0x822F, 0x8227, 0x140B},
    {NAMED(R16G16B16A16_UNORM), 1, 8, 0x805B, 0x1908, 0x1403},
    {NAMED(R16G16B16A16_SFLOAT), 1, 8, 0x881A, 0x1908, 0x140B},
    {NAMED(R32_SFLOAT), 1, 4, 0x822E, 0x1903, 0x1406},
    {NAMED(R32G32_SFLOAT), 1, 8, 0x8230, 0x8227, 0x1406},
    {NAMED(R32G32B32A32_SFLOAT), 1, 16, 0x8814, 0x1908, 0x1406},
    {NAMED(B10G11R11_UFLOAT), 1, 4, 0x8C3A, 0x1907, 0x8C3B},
    {NAMED(E5B9G9R9_UFLOAT), 1, 4, 0x8C3D, 0x1907, 0x8C3E},
    {NAMED(BC1_RGB_UNORM), 4, 8, 0x83F0, 0, 0},
    {NAMED(BC1_RGB_SRGB), 4, 8, 0x8C4C, 0, 0},
    {NAMED(BC1_RGBA_UNORM), 4, 8, 0x83F1, 0, 0},
    {NAMED(BC1_RGBA_SRGB), 4, 8, 0x8C4D, 0, 0},
    {NAMED(BC2_UNORM), 4, 16, 0x83F2, 0, 0},
    {NAMED(BC2_SRGB), 4, 16, 0x8C4E, 0, 0},
    {NAMED(BC3_UNORM), 4, 16, 0x83F3, 0, 0},
    {NAMED(BC3_SRGB), 4, 16, 0x8C4F, 0, 0},
    {NAMED(BC4_UNORM), 4, 8, 0x8DBB, 0, 0},
    {NAMED(BC4_SNORM), 4, 8, 0x8DBC, 0, 0},
    {NAMED(BC5_UNORM), 4, 16, 0x8DBD, 0, 0},
    {NAMED(BC5_SNORM), 4, 16, 0x8DBE, 0, 0},
    {NAMED(BC6H_UFLOAT), 4, 16, 0x8E8F, 0, 0},
    {NAMED(BC6H_SFLOAT), 4, 16, 0x8E8E, 0, 0},
    {NAMED(BC7_UNORM), 4, 16, 0x8E8C, 0, 0},
    {NAMED(BC7_SRGB), 4, 16, 0x8E8D, 0, 0},
};

const texture_format *texture_format_of(uint32_t vk_format) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].vk_format == vk_format)
            return &formats[i];
    return NULL;
}

uint32_t texture_full_mip_count(uint32_t width, uint32_t height) {
    return 32 - (uint32_t)__builtin_clz(width | height | 1);
}

bool texture_is_possible(asset_shape shape) {
    uint32_t width = shape.texture.width, height = shape.texture.height;
    return texture_format_of(shape.texture.vk_format) && width - 1 < MOST_SIDE &&
           height - 1 < MOST_SIDE && shape.texture.layers - 1 < MOST_LAYERS &&
           shape.texture.mip_count - 1U < texture_full_mip_count(width, height) &&
           (shape.texture.faces == 1 || (shape.texture.faces == 6 && width == height));
}

uint64_t texture_mip_bytes(asset_shape shape, uint32_t mip) {
    const texture_format *format = texture_format_of(shape.texture.vk_format);
    uint64_t columns = howmany(mip_side(shape.texture.width, mip), format->block_side),
             rows = howmany(mip_side(shape.texture.height, mip), format->block_side);
    return columns * rows * format->block_bytes * shape.texture.faces * shape.texture.layers;
}

uint64_t texture_size_bytes(asset_shape shape) {
    uint64_t size_bytes = 0;
    for (uint32_t mip = 0; mip < shape.texture.mip_count; mip++)
        size_bytes += texture_mip_bytes(shape, mip);
    return size_bytes;
}

uint32_t texture_first_mip(asset_shape shape, uint32_t max_side) {
    uint32_t mip = 0, side = MAX(shape.texture.width, shape.texture.height);
    while (max_side && mip + 1 < shape.texture.mip_count && mip_side(side, mip) > max_side)
        mip++;
    return mip;
}

asset_shape texture_from_mip(asset_shape shape, uint32_t first_mip) {
    shape.texture.width = mip_side(shape.texture.width, first_mip);
    shape.texture.height = mip_side(shape.texture.height, first_mip);
    shape.texture.mip_count = (uint8_t)(shape.texture.mip_count - first_mip);
    return shape;
}

asset_shape texture_of_image(asset_shape image, recipe recipe) {
    uint32_t width = image.image.width, height = image.image.height;
    asset_shape whole = {
        .texture = {.width = width,
                    .height = height,
                    .vk_format = recipe.linear ? VK_R8G8B8A8_UNORM : VK_R8G8B8A8_SRGB,
                    .mip_count = (uint8_t)texture_full_mip_count(width, height),
                    .faces = 1,
                    .layers = 1}};
    return texture_from_mip(whole, texture_first_mip(whole, recipe.max_side));
}
