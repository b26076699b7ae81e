#include "textures.h"

#include <err.h>

struct texture {
    texture *next;
    char *path;
    uint32_t transparent_color;
    int users;
    SDL_Texture *image;
    size_t rows_done;

    /* Until the last row is up. */
    assetd_asset asset;
    assetd_image source;
};

texture *texture_take(textures *textures, const char *path, uint32_t transparent_color) {
    texture **at = &textures->first;
    while (*at && (strcmp((*at)->path, path) != 0 || (*at)->transparent_color != transparent_color))
        at = &(*at)->next;
    if (!*at) {
        *at = calloc(1, sizeof **at);
        if (!*at || !((*at)->path = strdup(path)))
            err(1, "%s", path);
        (*at)->transparent_color = transparent_color;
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
    if (texture->image)
        SDL_DestroyTexture(texture->image);
    free(texture->path);
    free(texture);
}

SDL_Texture *texture_ready(const texture *texture) {
    return texture->rows_done == texture->source.height ? texture->image : NULL;
}

/* False while the pixels are on their way. They then stay in place until the asset is released. */
static bool start_upload(textures *textures, texture *texture) {
    assetd_image *source = &texture->source;
    assetd_status status = assetd_view_image(textures->client, texture->asset, source);
    if (status == ASSETD_PENDING)
        return false;
    if (status != ASSETD_OK)
        errx(1, "%s", assetd_last_error(textures->client));
    texture->image =
        SDL_CreateTexture(textures->renderer, SDL_PIXELFORMAT_RGBA32, SDL_TEXTUREACCESS_STATIC,
                          (int)source->width, (int)source->height);
    if (!texture->image || SDL_SetTextureBlendMode(texture->image, SDL_BLENDMODE_BLEND) != 0)
        errx(1, "%s: %s", texture->path, SDL_GetError());
    return true;
}

/* The daemon's pixels are read-only, so a colour is made transparent in a copy. */
static uint8_t *copy_without(uint32_t color, const uint8_t *pixels, size_t size_bytes) {
    const uint8_t key[3] = {(uint8_t)(color >> 16), (uint8_t)(color >> 8), (uint8_t)color};
    uint8_t *copy = malloc(size_bytes);
    if (!copy)
        err(1, "a texture");
    memcpy(copy, pixels, size_bytes);
    for (size_t at = 0; at + 4 <= size_bytes; at += 4)
        if (memcmp(pixels + at, key, sizeof key) == 0)
            copy[at + 3] = 0;
    return copy;
}

static void upload_rows(texture *texture, size_t rows, size_t row_bytes) {
    SDL_Rect strip = {0, (int)texture->rows_done, (int)texture->source.width, (int)rows};
    const uint8_t *pixels = texture->source.pixels + texture->rows_done * row_bytes;
    uint32_t color = texture->transparent_color;
    uint8_t *copy = color ? copy_without(color, pixels, rows * row_bytes) : NULL;
    if (SDL_UpdateTexture(texture->image, &strip, copy ? copy : pixels, (int)row_bytes) != 0)
        errx(1, "%s: %s", texture->path, SDL_GetError());
    texture->rows_done += rows;
    free(copy);
}

bool textures_upload(textures *textures, size_t budget_bytes) {
    size_t used_bytes = 0;
    bool all_ready = true;
    for (texture *each = textures->first; each; each = each->next) {
        if (!texture_ready(each) && (each->image || start_upload(textures, each))) {
            size_t row_bytes = (size_t)each->source.width * 4;
            size_t fit = used_bytes < budget_bytes ? (budget_bytes - used_bytes) / row_bytes : 0;
            size_t left = each->source.height - each->rows_done;
            size_t rows = fit == 0 && used_bytes == 0 ? 1 : SDL_min(fit, left);
            if (rows > 0)
                upload_rows(each, rows, row_bytes);
            used_bytes += rows * row_bytes;
        }
        if (texture_ready(each))
            release_pixels(textures, each);
        else
            all_ready = false;
    }
    textures->uploaded_bytes += used_bytes;
    textures->most_bytes_in_a_frame = SDL_max(textures->most_bytes_in_a_frame, used_bytes);
    return all_ready;
}
