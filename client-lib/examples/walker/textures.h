/* The textures that the maps share. They are uploaded a few rows in each frame. */
#ifndef WALKER_TEXTURES_H
#define WALKER_TEXTURES_H

#include <assetd_sdl.h>

typedef struct texture texture;

typedef struct textures {
    assetd_client *client;
    SDL_Renderer *renderer;
    texture *first;
    size_t uploaded_bytes, most_bytes_in_a_frame;
} textures;

/* All who take the same path and colour share one texture, which goes when the last of them drops
 * it. Pixels of `transparent_color`, as 0xffRRGGBB, are not drawn; 0 is none. */
texture *texture_take(textures *textures, const char *path, uint32_t transparent_color);
void texture_drop(textures *textures, texture *texture);

/* NULL until all of it has been uploaded. */
SDL_Texture *texture_ready(const texture *texture);

/* Uploads up to `budget_bytes` of pixels, and at least one row. Gives true once no
 * texture is waiting. */
bool textures_upload(textures *textures, size_t budget_bytes);

#endif
