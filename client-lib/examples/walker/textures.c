#include "textures.h"

#include <err.h>

struct texture {
    texture *next;
    char *path;
    int users;
    assetd_sdl_texture image;
    assetd_asset asset; /* until the last row is up */
};

texture *texture_take(textures *textures, const char *path, uint32_t transparent_color) {
    texture **at = &textures->first;
    while (*at &&
           (strcmp((*at)->path, path) != 0 || (*at)->image.transparent_color != transparent_color))
        at = &(*at)->next;
    if (!*at) {
        *at = calloc(1, sizeof **at);
        if (!*at || !((*at)->path = strdup(path)))
            err(1, "%s", path);
        (*at)->image.transparent_color = transparent_color;
        (*at)->asset = assetd_acquire_image(textures->client, path, NULL);
    }
    (*at)->users++;
    return *at;
}

static void release_pixels(textures *textures, texture *texture) {
    if (texture->asset.id)
        assetd_release(textures->client, texture->asset);
    texture->asset = (assetd_asset){0};
}

void texture_drop(textures *textures, texture *texture) {
    if (--texture->users > 0)
        return;
    struct texture **at = &textures->first;
    while (*at != texture)
        at = &(*at)->next;
    *at = texture->next;
    release_pixels(textures, texture);
    if (texture->image.texture)
        SDL_DestroyTexture(texture->image.texture);
    free(texture->path);
    free(texture);
}

SDL_Texture *texture_ready(const texture *texture) {
    return texture->image.ready ? texture->image.texture : NULL;
}

bool textures_upload(textures *textures, size_t budget_bytes) {
    assetd_sdl_budget budget = {.limit_bytes = budget_bytes};
    bool all_ready = true;
    for (texture *each = textures->first; each; each = each->next) {
        assetd_status status = assetd_sdl_upload(textures->client, each->asset, textures->renderer,
                                                 &each->image, &budget);
        if (status == ASSETD_OK)
            release_pixels(textures, each);
        else if (status == ASSETD_PENDING)
            all_ready = false;
        else
            errx(1, "%s: %s", each->path, SDL_GetError());
    }
    textures->uploaded_bytes += budget.used_bytes;
    textures->most_bytes_in_a_frame = SDL_max(textures->most_bytes_in_a_frame, budget.used_bytes);
    return all_ready;
}
