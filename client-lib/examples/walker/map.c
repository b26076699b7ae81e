#include "map.h"

#include <err.h>
#include <math.h>

static void require(const map *map, assetd_status status) {
    if (status != ASSETD_OK)
        errx(1, "%s", assetd_last_error(map->textures->client));
}

static void *resize(void *items, size_t count, size_t item_bytes) {
    items = realloc(items, (count + 1) * item_bytes);
    if (!items)
        err(1, "a map");
    return items;
}

/* Opening */

static texture *find_texture(const map *map, const assetd_tile_image *image) {
    for (size_t i = 0; i < map->image_count; i++)
        if (map->images[i].source.transparent_color == image->transparent_color &&
            strcmp(map->images[i].source.path, image->path) == 0)
            return map->images[i].texture;
    return NULL;
}

static void take_image(map *map, const assetd_tile_image *image) {
    if (!*image->path || find_texture(map, image))
        return;
    map->images = resize(map->images, map->image_count, sizeof(map_image));
    map->images[map->image_count++] =
        (map_image){*image, texture_take(map->textures, image->path, image->transparent_color)};
}

static void take_tileset(map *map, const assetd_tileset *set) {
    take_image(map, &set->image);
    uint32_t side = SDL_max(set->tile_size[0], set->tile_size[1]);
    for (uint32_t i = 0; !*set->image.path && i < set->tile_count; i++) {
        assetd_tile tile;
        if (assetd_tilemap_tile(map->textures->client, map->cell, set->first_id + i, &tile) !=
            ASSETD_OK)
            continue;
        take_image(map, &tile.image);
        side = SDL_max(side, SDL_max(tile.size[0], tile.size[1]));
    }
    map->overhang = SDL_max(map->overhang, side + fabs(set->offset[0]) + fabs(set->offset[1]));
}

/* The walker defines no prefabs, so objects have no children, and a layer's objects are nodes. */
static bool has_tile_object(const map *map, const assetd_layer *layer) {
    assetd_node node = {0};
    for (uint32_t i = 0; i < layer->object_count && !node.tile; i++)
        require(map, assetd_blueprint_node(map->textures->client, map->cell,
                                           layer->first_object + i, &node));
    return node.tile != 0;
}

map *map_open(textures *textures, assetd_asset cell) {
    assetd_client *client = textures->client;
    map *map = resize(NULL, 0, sizeof *map);
    *map = (struct map){.textures = textures, .cell = cell, .first_roof = UINT32_MAX};
    assetd_blueprint plan;
    require(map, assetd_blueprint_read(client, cell, &plan));
    require(map, assetd_tilemap_read(client, cell, &map->tilemap));
    if (map->tilemap.orientation != ASSETD_ORIENTATION_ORTHOGONAL)
        errx(1, "%s: the walker draws only orthogonal maps", plan.name);
    map->bounds = (SDL_Rect){(int)plan.min[0], (int)plan.min[1], (int)(plan.max[0] - plan.min[0]),
                             (int)(plan.max[1] - plan.min[1])};
    map->tilesets = resize(NULL, map->tilemap.tileset_count, sizeof(assetd_tileset));
    for (uint32_t i = 0; i < map->tilemap.tileset_count; i++) {
        require(map, assetd_tilemap_tileset(client, cell, i, &map->tilesets[i]));
        take_tileset(map, &map->tilesets[i]);
    }
    map->layers = resize(NULL, map->tilemap.layer_count, sizeof(assetd_layer));
    for (uint32_t i = 0; i < map->tilemap.layer_count; i++) {
        require(map, assetd_tilemap_layer(client, cell, i, &map->layers[i]));
        take_image(map, &map->layers[i].image);
        if (has_tile_object(map, &map->layers[i]))
            map->first_roof = i + 1;
    }
    return map;
}

void map_close(map *map) {
    for (size_t i = 0; i < map->image_count; i++)
        texture_drop(map->textures, map->images[i].texture);
    free(map->images);
    free(map->tilesets);
    free(map->layers);
    free(map);
}

/* Drawing */

/* Returns the image's texture with the layer's tint and opacity, or NULL. */
static SDL_Texture *tinted(const map *map, const assetd_tile_image *source,
                           const assetd_layer *layer) {
    const texture *found = find_texture(map, source);
    SDL_Texture *image = found ? texture_ready(found) : NULL;
    uint32_t tint = layer->tint_color;
    if (image) {
        SDL_SetTextureColorMod(image, (Uint8)(tint >> 16), (Uint8)(tint >> 8), (Uint8)tint);
        SDL_SetTextureAlphaMod(image,
                               (Uint8)SDL_clamp((tint >> 24) * layer->opacity + 0.5, 0, 255));
    }
    return image;
}

/* What to add to a point of the layer, in the world, to find it on the screen. */
static void find_shift(const map *map, const assetd_layer *layer, SDL_Rect camera,
                       double shift[2]) {
    const double corner[2] = {camera.x, camera.y}, size[2] = {camera.w, camera.h};
    for (int axis = 0; axis < 2; axis++) {
        double origin = map->tilemap.at[axis] + map->tilemap.parallax_origin[axis];
        shift[axis] =
            (corner[axis] + size[axis] / 2 - origin) * (1 - layer->parallax[axis]) - corner[axis];
    }
}

/* Finds a tile, or the frame of it that shows now. */
static bool find_tile(const map *map, uint32_t id, assetd_tile *tile) {
    if (id == 0 || assetd_tilemap_tile(map->textures->client, map->cell, id, tile) != ASSETD_OK)
        return false;
    Uint64 round_ms = 0;
    for (uint32_t i = 0; i < tile->frame_count; i++)
        round_ms += tile->frames[i].duration_ms;
    if (round_ms == 0)
        return true;
    const assetd_tile_frame *frame = tile->frames;
    for (Uint64 left_ms = SDL_GetTicks64() % round_ms; left_ms >= frame->duration_ms; frame++)
        left_ms -= frame->duration_ms;
    id = map->tilesets[tile->tileset].first_id + frame->index;
    return assetd_tilemap_tile(map->textures->client, map->cell, id, tile) == ASSETD_OK;
}

/* Where a tile goes on the screen, before it turns about its middle. */
typedef struct placing {
    double middle[2], size[2], degrees;
} placing;

/* Shrinks the size if the tile must keep its shape. */
static void fit(const map *map, const assetd_tile *tile, double size[2]) {
    if (!map->tilesets[tile->tileset].keeps_aspect || !tile->size[0] || !tile->size[1])
        return;
    double scale = SDL_min(size[0] / tile->size[0], size[1] / tile->size[1]);
    size[0] = tile->size[0] * scale;
    size[1] = tile->size[1] * scale;
}

static void draw_tile(const map *map, const assetd_layer *layer, const assetd_tile *tile,
                      uint32_t flags, placing place) {
    SDL_Texture *image = tinted(map, &tile->image, layer);
    bool flip_x = flags & ASSETD_TILE_FLIP_X, flip_y = flags & ASSETD_TILE_FLIP_Y;
    /* SDL flips and then turns, and Tiled swaps the axes and then flips. */
    bool swapped = flags & ASSETD_TILE_FLIP_DIAGONAL;
    unsigned flip = ((swapped ? flip_y : flip_x) ? SDL_FLIP_HORIZONTAL : 0) |
                    ((swapped ? !flip_x : flip_y) ? SDL_FLIP_VERTICAL : 0);
    SDL_Rect from = {(int)tile->at[0], (int)tile->at[1], (int)tile->size[0], (int)tile->size[1]};
    SDL_FRect to = {(float)(place.middle[0] - place.size[0] / 2),
                    (float)(place.middle[1] - place.size[1] / 2), (float)place.size[0],
                    (float)place.size[1]};
    if (image)
        SDL_RenderCopyExF(map->textures->renderer, image, &from, &to,
                          place.degrees + (swapped ? 90 : 0), NULL, (SDL_RendererFlip)flip);
}

/* `corner` is the bottom left of the tile's place in the grid, on the screen. */
static void draw_grid_tile(const map *map, const assetd_layer *layer, uint32_t id,
                           const double corner[2]) {
    assetd_tile tile;
    if (!find_tile(map, id, &tile) || !tile.size[0] || !tile.size[1])
        return;
    const assetd_tileset *set = &map->tilesets[tile.tileset];
    const uint32_t *room = set->fits_grid ? map->tilemap.tile_size : tile.size;
    bool swapped = id & ASSETD_TILE_FLIP_DIAGONAL;
    placing place = {.middle = {corner[0] + room[swapped] / 2.0, corner[1] - room[!swapped] / 2.0},
                     .size = {room[0], room[1]}};
    fit(map, &tile, place.size);
    for (int axis = 0; axis < 2; axis++)
        place.middle[axis] += set->offset[axis] * place.size[axis] / tile.size[axis];
    draw_tile(map, layer, &tile, id, place);
}

/* `origin` is the layer's top left on the screen. Only the tiles that may be in sight are visited.
 */
static void draw_chunk(const map *map, const assetd_layer *layer, const assetd_chunk *chunk,
                       const double origin[2], const double screen[2]) {
    const assetd_tilemap *tilemap = &map->tilemap;
    double start[2];
    size_t first[2], count[2];
    for (int axis = 0; axis < 2; axis++) {
        double step = SDL_max(tilemap->tile_size[axis], 1);
        start[axis] = origin[axis] + chunk->at[axis] * step;
        double low = (-map->overhang - start[axis]) / step - 1;
        double high = (screen[axis] + map->overhang - start[axis]) / step + 1;
        first[axis] = (size_t)SDL_clamp(low, 0, chunk->size[axis]);
        count[axis] = (size_t)SDL_clamp(high, 0, chunk->size[axis]) - first[axis];
    }
    for (size_t i = 0; i < count[0] * count[1]; i++) {
        size_t across = i % count[0], down = i / count[0];
        size_t column = first[0] + (tilemap->draw_leftwards ? count[0] - 1 - across : across);
        size_t row = first[1] + (tilemap->draw_upwards ? count[1] - 1 - down : down);
        draw_grid_tile(map, layer, chunk->tiles[row * chunk->size[0] + column],
                       (double[]){start[0] + (double)column * tilemap->tile_size[0],
                                  start[1] + (double)(row + 1) * tilemap->tile_size[1]});
    }
}

static void draw_image(const map *map, const assetd_layer *layer, const double origin[2],
                       const double screen[2]) {
    SDL_Texture *image = tinted(map, &layer->image, layer);
    int size[2], first[2], end[2];
    if (!image || SDL_QueryTexture(image, NULL, NULL, &size[0], &size[1]) != 0)
        return;
    for (int axis = 0; axis < 2; axis++) {
        int at = (int)SDL_clamp(floor(origin[axis]), -1e9, 1e9);
        first[axis] = layer->repeat[axis] ? at % size[axis] - size[axis] : at;
        end[axis] = layer->repeat[axis] ? (int)screen[axis] : at + 1;
    }
    for (int y = first[1]; y < end[1]; y += size[1])
        for (int x = first[0]; x < end[0]; x += size[0])
            SDL_RenderCopy(map->textures->renderer, image, NULL,
                           &(SDL_Rect){x, y, size[0], size[1]});
}

void map_draw_layers(const map *map, bool roofs, SDL_Rect camera) {
    for (uint32_t i = 0; i < map->tilemap.layer_count; i++) {
        const assetd_layer *layer = &map->layers[i];
        if (layer->hidden || roofs != (i >= map->first_roof))
            continue;
        double shift[2], screen[2] = {camera.w, camera.h};
        find_shift(map, layer, camera, shift);
        double origin[2] = {layer->at[0] + shift[0], layer->at[1] + shift[1]};
        draw_image(map, layer, origin, screen);
        for (uint32_t j = 0; j < layer->chunk_count; j++) {
            assetd_chunk chunk;
            require(map, assetd_tilemap_chunk(map->textures->client, map->cell, i, j, &chunk));
            draw_chunk(map, layer, &chunk, origin, screen);
        }
    }
}

void map_draw_object(const map *map, uint32_t index, SDL_Rect camera) {
    assetd_node node;
    assetd_tile tile;
    require(map, assetd_blueprint_node(map->textures->client, map->cell, index, &node));
    if (node.point_count == 0 || !find_tile(map, node.tile, &tile))
        return;
    const assetd_layer *layer = map->layers;
    while (index >= layer->first_object + layer->object_count)
        layer++;
    double shift[2], radians = node.rotation_degrees * M_PI / 180;
    find_shift(map, layer, camera, shift);
    /* It turns about `at`, and its one point is its top left corner. */
    double x = node.points[0] + node.size[0] / 2, y = node.points[1] + node.size[1] / 2;
    placing place = {{node.at[0] + shift[0] + x * cos(radians) - y * sin(radians),
                      node.at[1] + shift[1] + x * sin(radians) + y * cos(radians)},
                     {node.size[0], node.size[1]},
                     node.rotation_degrees};
    fit(map, &tile, place.size);
    draw_tile(map, layer, &tile, node.tile_flags, place);
}
