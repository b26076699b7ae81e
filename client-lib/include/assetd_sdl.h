/* assetd_sdl.h: assets as the streams, surfaces and textures of SDL 2 or SDL 3. With SDL 2:
 *
 *     TTF_Font *font = TTF_OpenFontRW(assetd_sdl_open(client, "fonts/menu.ttf"), 1, 16);
 *     SDL_Surface *icon = assetd_sdl_load_surface(client, "icon.png");
 *
 *     assetd_asset image = assetd_acquire_image(client, "sky.png", NULL);
 *     assetd_sdl_texture sky = {0};
 *     for (;;) { // each frame
 *         assetd_sdl_budget budget = {256 << 10, 0};
 *         assetd_pump(client, 200);
 *         if (assetd_sdl_upload(client, image, renderer, &sky, &budget) == ASSETD_OK)
 *             SDL_RenderCopy(renderer, sky.texture, NULL, NULL);
 *     }
 *
 * SDL_GetError explains each failure. All of the code is in this header, so link the game with SDL
 * too. Names that end in an underscore are private. */
#ifndef ASSETD_SDL_H
#define ASSETD_SDL_H

#include "assetd.h"

/* It is the SDL that was included before. Otherwise it is SDL 2, if that is on the include path. */
#if !defined(SDL_MAJOR_VERSION) && !__has_include(<SDL.h>)
#include <SDL3/SDL.h>
#elif !defined(SDL_MAJOR_VERSION) || SDL_MAJOR_VERSION < 3
#include <SDL.h>
#endif

#if SDL_MAJOR_VERSION >= 3
#define ASSETD_SDL_OK_(result) (result)
#define ASSETD_SDL_FREE_SURFACE_ SDL_DestroySurface
#else
#define ASSETD_SDL_OK_(result) ((result) == 0)
#define ASSETD_SDL_FREE_SURFACE_ SDL_FreeSurface
#endif

static inline assetd_status assetd_sdl_check_(assetd_client *client, assetd_status status) {
    if (status > ASSETD_PENDING)
        SDL_SetError("%s", assetd_last_error(client));
    return status;
}

/* Streams */

typedef struct assetd_sdl_file_ {
    assetd_client *client;
    assetd_asset asset;
    const void *data;
    size_t size_bytes, position;
} assetd_sdl_file_;

/* A seek stops at either end, as in SDL's own streams of memory. */
static inline Sint64 assetd_sdl_move_(assetd_sdl_file_ *file, Sint64 offset, int whence) {
    Sint64 end = (Sint64)file->size_bytes;
    Sint64 starts[] = {0, (Sint64)file->position, end};
    if (whence < 0 || whence > 2) {
        SDL_SetError("a seek starts from the start, the position or the end");
        return -1;
    }
    Sint64 from = starts[whence];
    file->position = (size_t)(offset < -from ? 0 : offset > end - from ? end : from + offset);
    return (Sint64)file->position;
}

static inline size_t assetd_sdl_copy_(assetd_sdl_file_ *file, void *out, size_t most_bytes) {
    size_t size_bytes = SDL_min(file->size_bytes - file->position, most_bytes);
    if (size_bytes > 0)
        SDL_memcpy(out, (const char *)file->data + file->position, size_bytes);
    file->position += size_bytes;
    return size_bytes;
}

static inline bool assetd_sdl_free_(void *user) {
    assetd_sdl_file_ *file = (assetd_sdl_file_ *)user;
    assetd_release(file->client, file->asset);
    SDL_free(file);
    return true;
}

#if SDL_MAJOR_VERSION >= 3

typedef SDL_IOStream assetd_sdl_stream;

static inline Sint64 assetd_sdl_size_(void *file) {
    return (Sint64)((assetd_sdl_file_ *)file)->size_bytes;
}

static inline Sint64 assetd_sdl_seek_(void *file, Sint64 offset, SDL_IOWhence whence) {
    return assetd_sdl_move_((assetd_sdl_file_ *)file, offset, (int)whence);
}

static inline size_t assetd_sdl_read_(void *file, void *out, size_t most_bytes,
                                      SDL_IOStatus *status) {
    size_t size_bytes = assetd_sdl_copy_((assetd_sdl_file_ *)file, out, most_bytes);
    if (size_bytes < most_bytes)
        *status = SDL_IO_STATUS_EOF;
    return size_bytes;
}

static inline assetd_sdl_stream *assetd_sdl_wrap_(assetd_sdl_file_ *file) {
    SDL_IOStreamInterface calls;
    SDL_INIT_INTERFACE(&calls);
    calls.size = assetd_sdl_size_;
    calls.seek = assetd_sdl_seek_;
    calls.read = assetd_sdl_read_;
    calls.close = assetd_sdl_free_;
    return SDL_OpenIO(&calls, file);
}

#else

typedef SDL_RWops assetd_sdl_stream;

static inline assetd_sdl_file_ *assetd_sdl_file_of_(SDL_RWops *ops) {
    return (assetd_sdl_file_ *)ops->hidden.unknown.data1;
}

static inline Sint64 assetd_sdl_size_(SDL_RWops *ops) {
    return (Sint64)assetd_sdl_file_of_(ops)->size_bytes;
}

static inline Sint64 assetd_sdl_seek_(SDL_RWops *ops, Sint64 offset, int whence) {
    return assetd_sdl_move_(assetd_sdl_file_of_(ops), offset, whence);
}

/* As in SDL's own streams, a part of an item is copied too, but not counted. */
static inline size_t assetd_sdl_read_(SDL_RWops *ops, void *out, size_t item_bytes, size_t most) {
    if (item_bytes == 0 || most > SIZE_MAX / item_bytes)
        return 0;
    return assetd_sdl_copy_(assetd_sdl_file_of_(ops), out, most * item_bytes) / item_bytes;
}

static inline size_t assetd_sdl_write_(SDL_RWops *ops, const void *bytes, size_t item_bytes,
                                       size_t count) {
    (void)ops, (void)bytes, (void)item_bytes, (void)count;
    SDL_SetError("an asset is read-only");
    return 0;
}

static inline int assetd_sdl_close_(SDL_RWops *ops) {
    assetd_sdl_free_(assetd_sdl_file_of_(ops));
    SDL_FreeRW(ops);
    return 0;
}

static inline assetd_sdl_stream *assetd_sdl_wrap_(assetd_sdl_file_ *file) {
    SDL_RWops *ops = SDL_AllocRW();
    if (!ops)
        return NULL;
    ops->size = assetd_sdl_size_;
    ops->seek = assetd_sdl_seek_;
    ops->read = assetd_sdl_read_;
    ops->write = assetd_sdl_write_;
    ops->close = assetd_sdl_close_;
    ops->hidden.unknown.data1 = file;
    return ops;
}

#endif

/* In place of SDL_RWFromFile or SDL_IOFromFile. Blocks until the file has loaded, or returns NULL.
 * Any thread may read and seek. Closing the stream releases the file, so it counts as a call to the
 * client. */
static inline assetd_sdl_stream *assetd_sdl_open(assetd_client *client, const char *path) {
    assetd_sdl_file_ *file = (assetd_sdl_file_ *)SDL_calloc(1, sizeof *file);
    if (!file) {
        SDL_OutOfMemory();
        return NULL;
    }
    file->client = client;
    file->asset = assetd_acquire(client, path, NULL);
    assetd_sdl_stream *stream = NULL;
    if (assetd_sdl_check_(client, assetd_wait(client, file->asset, -1)) == ASSETD_OK &&
        assetd_view(client, file->asset, &file->data, &file->size_bytes) == ASSETD_OK)
        stream = assetd_sdl_wrap_(file);
    if (!stream)
        assetd_sdl_free_(file);
    return stream;
}

/* Surfaces. Their format is SDL_PIXELFORMAT_RGBA32. Free them with SDL_FreeSurface or
 * SDL_DestroySurface. */

/* Blocks until a handle from assetd_acquire_image has loaded, or returns NULL. The surface borrows
 * the daemon's pixels, with no copy. A write to those pixels crashes, and you must free the surface
 * before you release the handle. */
static inline SDL_Surface *assetd_sdl_view_surface(assetd_client *client, assetd_asset asset) {
    assetd_image image;
    if (assetd_sdl_check_(client, assetd_wait(client, asset, -1)) != ASSETD_OK ||
        assetd_sdl_check_(client, assetd_view_image(client, asset, &image)) != ASSETD_OK)
        return NULL;
#if SDL_MAJOR_VERSION >= 3
    return SDL_CreateSurfaceFrom((int)image.width, (int)image.height, SDL_PIXELFORMAT_RGBA32,
                                 (void *)image.pixels, (int)(image.width * 4));
#else
    return SDL_CreateRGBSurfaceWithFormatFrom((void *)image.pixels, (int)image.width,
                                              (int)image.height, 32, (int)(image.width * 4),
                                              SDL_PIXELFORMAT_RGBA32);
#endif
}

/* In place of IMG_Load. Blocks until the daemon has decoded the image, or returns NULL. The surface
 * has its own copy of the pixels, which you may change. */
static inline SDL_Surface *assetd_sdl_load_surface(assetd_client *client, const char *path) {
    assetd_asset asset = assetd_acquire_image(client, path, NULL);
    SDL_Surface *view = assetd_sdl_view_surface(client, asset);
    SDL_Surface *copy = view ? SDL_DuplicateSurface(view) : NULL;
    ASSETD_SDL_FREE_SURFACE_(view);
    assetd_release(client, asset);
    return copy;
}

/* Textures */

/* What all the uploads of one frame may copy. Set `used_bytes` to 0 in each frame. */
typedef struct assetd_sdl_budget {
    size_t limit_bytes, used_bytes;
} assetd_sdl_budget;

/* Start with zeros. You destroy `texture` if it is not NULL, even after a failure. */
typedef struct assetd_sdl_texture {
    SDL_Texture *texture;
    bool ready;                 /* all of it has been uploaded */
    uint32_t transparent_color; /* you may set this: 0xffRRGGBB is not drawn, and 0 is none */
    uint32_t rows_done_;
} assetd_sdl_texture;

static inline bool assetd_sdl_upload_rows_(assetd_sdl_texture *to, const assetd_image *image,
                                           size_t rows) {
    size_t row_bytes = (size_t)image->width * 4;
    const uint8_t *pixels = image->pixels + to->rows_done_ * row_bytes;
    uint8_t *copy = NULL;
    if (to->transparent_color) {
        uint32_t color = to->transparent_color;
        const uint8_t key[3] = {(uint8_t)(color >> 16), (uint8_t)(color >> 8), (uint8_t)color};
        copy = (uint8_t *)SDL_malloc(rows * row_bytes);
        if (!copy)
            return ASSETD_SDL_OK_(SDL_OutOfMemory());
        SDL_memcpy(copy, pixels, rows * row_bytes);
        for (uint8_t *at = copy; at < copy + rows * row_bytes; at += 4)
            if (at[0] == key[0] && at[1] == key[1] && at[2] == key[2])
                at[3] = 0;
    }
    SDL_Rect strip = {0, (int)to->rows_done_, (int)image->width, (int)rows};
    bool is_done = ASSETD_SDL_OK_(
        SDL_UpdateTexture(to->texture, &strip, copy ? copy : pixels, (int)row_bytes));
    SDL_free(copy);
    return is_done;
}

/* Uploads the next rows of a handle from assetd_acquire_image, and never blocks. The rows fit in
 * the budget, but a frame's first upload always gets one row.
 *
 * Returns ASSETD_PENDING until the texture is ready, and then ASSETD_OK. You may then release the
 * handle. A failure is the load's failure, or ASSETD_IO if SDL refused. */
static inline assetd_status assetd_sdl_upload(assetd_client *client, assetd_asset asset,
                                              SDL_Renderer *renderer, assetd_sdl_texture *to,
                                              assetd_sdl_budget *budget) {
    if (to->ready)
        return ASSETD_OK;
    assetd_image image;
    assetd_status status = assetd_sdl_check_(client, assetd_view_image(client, asset, &image));
    if (status != ASSETD_OK)
        return status;
    size_t row_bytes = (size_t)image.width * 4, left = image.height - to->rows_done_;
    size_t fit =
        (SDL_max(budget->limit_bytes, budget->used_bytes) - budget->used_bytes) / row_bytes;
    size_t rows = fit == 0 && budget->used_bytes == 0 ? 1 : SDL_min(fit, left);
    if (rows == 0)
        return ASSETD_PENDING;
    if (!to->texture) {
        to->texture = SDL_CreateTexture(renderer, SDL_PIXELFORMAT_RGBA32, SDL_TEXTUREACCESS_STATIC,
                                        (int)image.width, (int)image.height);
        if (!to->texture ||
            !ASSETD_SDL_OK_(SDL_SetTextureBlendMode(to->texture, SDL_BLENDMODE_BLEND)))
            return ASSETD_IO;
    }
    if (!assetd_sdl_upload_rows_(to, &image, rows))
        return ASSETD_IO;
    budget->used_bytes += rows * row_bytes;
    to->rows_done_ += (uint32_t)rows;
    to->ready = rows == left;
    return to->ready ? ASSETD_OK : ASSETD_PENDING;
}

#endif
