#include "textures.h"

#include <err.h>
#include <png.h>

struct texture {
    texture *next;
    char *path;
    int users;
    SDL_Texture *image;
    int width, height, rows_done;

    /* Until the last row is up. */
    assetd_asset asset;
    const char *unread;
    size_t unread_bytes;
    png_structp decoder;
    png_infop header;
};

texture *texture_take(textures *textures, const char *path) {
    texture **at = &textures->first;
    while (*at && strcmp((*at)->path, path) != 0)
        at = &(*at)->next;
    if (!*at) {
        *at = calloc(1, sizeof **at);
        if (!*at || !((*at)->path = strdup(path)))
            err(1, "%s", path);
        (*at)->asset = assetd_acquire(textures->client, path, NULL);
    }
    (*at)->users++;
    return *at;
}

static void stop_decoding(textures *textures, texture *texture) {
    png_destroy_read_struct(&texture->decoder, &texture->header, NULL);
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
    stop_decoding(textures, texture);
    if (texture->image)
        SDL_DestroyTexture(texture->image);
    free(texture->path);
    free(texture);
}

SDL_Texture *texture_ready(const texture *texture) {
    return texture->rows_done == texture->height ? texture->image : NULL;
}

static void on_png_error(png_structp decoder, const char *cause) {
    errx(1, "%s: %s", ((texture *)png_get_error_ptr(decoder))->path, cause);
}

/* The file stays in shared memory from frame to frame, and libpng reads it from there. */
static void on_png_read(png_structp decoder, png_bytep to, size_t size_bytes) {
    texture *texture = png_get_io_ptr(decoder);
    if (size_bytes > texture->unread_bytes)
        png_error(decoder, "the file is cut short");
    memcpy(to, texture->unread, size_bytes);
    texture->unread += size_bytes;
    texture->unread_bytes -= size_bytes;
}

/* False while the asset is on its way. */
static bool start_decoding(textures *textures, texture *texture) {
    const void *file;
    assetd_status status =
        assetd_view(textures->client, texture->asset, &file, &texture->unread_bytes);
    if (status == ASSETD_PENDING)
        return false;
    if (status != ASSETD_OK)
        errx(1, "%s", assetd_last_error(textures->client));
    texture->unread = file;

    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, texture, on_png_error, NULL);
    texture->decoder = png;
    texture->header = png_create_info_struct(png);
    if (!texture->header)
        errx(1, "%s: out of memory", texture->path);
    png_set_read_fn(png, texture, on_png_read);
    png_read_info(png, texture->header);
    if (png_get_interlace_type(png, texture->header) != PNG_INTERLACE_NONE)
        png_error(png, "it is interlaced; save it without");
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 0xff, PNG_FILLER_AFTER);

    texture->width = (int)png_get_image_width(png, texture->header);
    texture->height = (int)png_get_image_height(png, texture->header);
    texture->image = SDL_CreateTexture(textures->renderer, SDL_PIXELFORMAT_RGBA32,
                                       SDL_TEXTUREACCESS_STATIC, texture->width, texture->height);
    if (!texture->image || SDL_SetTextureBlendMode(texture->image, SDL_BLENDMODE_BLEND) != 0)
        errx(1, "%s: %s", texture->path, SDL_GetError());
    return true;
}

static void upload_rows(texture *texture, size_t rows, size_t row_bytes) {
    png_bytep pixels = malloc(rows * row_bytes);
    if (!pixels)
        err(1, "%s", texture->path);
    for (size_t row = 0; row < rows; row++)
        png_read_row(texture->decoder, pixels + row * row_bytes, NULL);
    SDL_Rect strip = {0, texture->rows_done, texture->width, (int)rows};
    if (SDL_UpdateTexture(texture->image, &strip, pixels, (int)row_bytes) != 0)
        errx(1, "%s: %s", texture->path, SDL_GetError());
    texture->rows_done += (int)rows;
    free(pixels);
}

bool textures_upload(textures *textures, size_t budget_bytes) {
    size_t used_bytes = 0;
    bool all_ready = true;
    for (texture *each = textures->first; each; each = each->next) {
        if (!texture_ready(each) && (each->image || start_decoding(textures, each))) {
            size_t row_bytes = (size_t)each->width * 4;
            size_t fit = used_bytes < budget_bytes ? (budget_bytes - used_bytes) / row_bytes : 0;
            size_t left = (size_t)(each->height - each->rows_done);
            size_t rows = fit == 0 && used_bytes == 0 ? 1 : SDL_min(fit, left);
            if (rows > 0)
                upload_rows(each, rows, row_bytes);
            used_bytes += rows * row_bytes;
        }
        if (texture_ready(each))
            stop_decoding(textures, each);
        else
            all_ready = false;
    }
    textures->uploaded_bytes += used_bytes;
    textures->most_bytes_in_a_frame = SDL_max(textures->most_bytes_in_a_frame, used_bytes);
    return all_ready;
}
