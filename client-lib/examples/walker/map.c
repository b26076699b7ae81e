#include "map.h"

#include <err.h>

enum { TILE_BITS = 0x0fffffff };

static int number(const json_t *object, const char *key) {
    return (int)json_integer_value(json_object_get(object, key));
}

/* The map's own file is one of the assets that came with its cell. Gives its path. */
static const char *read_file(assetd_client *client, map *map, const char *name) {
    const char *path;
    assetd_asset member;
    for (size_t i = 0; assetd_member(client, map->cell, i, &path, &member) == ASSETD_OK; i++) {
        const char *extension = strrchr(path, '.');
        const void *text;
        size_t size_bytes;
        if (!extension || strcmp(extension, ".tmj") != 0 ||
            assetd_view(client, member, &text, &size_bytes) != ASSETD_OK)
            continue;
        size_t mark_bytes = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        json_error_t error;
        map->file = json_loadb((const char *)text + mark_bytes, size_bytes - mark_bytes, 0, &error);
        if (!map->file)
            errx(1, "%s:%d: %s", path, error.line, error.text);
        return path;
    }
    errx(1, "%s: the walker reads only JSON maps; save it as .tmj", name);
}

static void take_tilesets(textures *textures, map *map, const char *path) {
    const char *slash = strrchr(path, '/');
    const json_t *list = json_object_get(map->file, "tilesets");
    if (json_array_size(list) > MOST_TILESETS)
        errx(1, "%s: the walker takes at most %d tilesets", path, MOST_TILESETS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *set = json_array_get(list, i);
        const char *image = json_string_value(json_object_get(set, "image"));
        if (!image || number(set, "columns") <= 0)
            errx(1, "%s: the walker needs tilesets of one image, embedded in the map", path);
        char beside[4096];
        snprintf(beside, sizeof beside, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, image);
        map->tilesets[map->tileset_count++] =
            (tileset){texture_take(textures, beside), number(set, "firstgid"),
                      number(set, "columns"), number(set, "tilewidth"), number(set, "tileheight")};
    }
}

static void require_plain_layers(const map *map, const char *path) {
    const json_t *layers = json_object_get(map->file, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        if (json_object_get(layer, "chunks") || json_is_string(json_object_get(layer, "data")))
            errx(1, "%s: the walker needs a finite map, with the tile layer format CSV", path);
    }
}

map *map_open(textures *textures, assetd_asset cell) {
    assetd_blueprint plan;
    if (assetd_blueprint_read(textures->client, cell, &plan) != ASSETD_OK)
        errx(1, "%s", assetd_last_error(textures->client));
    map *map = calloc(1, sizeof *map);
    if (!map)
        err(1, "%s", plan.name);
    map->cell = cell;
    map->bounds = (SDL_Rect){(int)plan.min[0], (int)plan.min[1], (int)(plan.max[0] - plan.min[0]),
                             (int)(plan.max[1] - plan.min[1])};
    const char *path = read_file(textures->client, map, plan.name);
    require_plain_layers(map, path);
    take_tilesets(textures, map, path);
    return map;
}

void map_close(textures *textures, map *map) {
    for (int i = 0; i < map->tileset_count; i++)
        texture_drop(textures, map->tilesets[i].texture);
    json_decref(map->file);
    free(map);
}

void map_draw_tile(const map *map, SDL_Renderer *renderer, int tile, int left, int bottom) {
    const tileset *set = NULL;
    for (int i = 0; i < map->tileset_count && map->tilesets[i].first_tile <= tile; i++)
        set = &map->tilesets[i];
    if (!set || !texture_ready(set->texture))
        return;
    int index = tile - set->first_tile, width = set->tile_width, height = set->tile_height;
    SDL_Rect from = {index % set->columns * width, index / set->columns * height, width, height};
    SDL_Rect to = {left, bottom - height, width, height};
    SDL_RenderCopy(renderer, texture_ready(set->texture), &from, &to);
}

void map_draw_layers(const map *map, SDL_Renderer *renderer, SDL_Rect camera) {
    int columns = number(map->file, "width");
    int width = number(map->file, "tilewidth"), height = number(map->file, "tileheight");
    if (columns <= 0 || !SDL_HasIntersection(&map->bounds, &camera))
        return;
    const json_t *layers = json_object_get(map->file, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *tiles = json_object_get(json_array_get(layers, i), "data");
        for (int at = 0; at < (int)json_array_size(tiles); at++) {
            json_int_t tile = json_integer_value(json_array_get(tiles, (size_t)at)) & TILE_BITS;
            map_draw_tile(map, renderer, (int)tile, map->bounds.x - camera.x + at % columns * width,
                          map->bounds.y - camera.y + (at / columns + 1) * height);
        }
    }
}
