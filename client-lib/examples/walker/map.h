/* An orthogonal Tiled map that has streamed in. assetd has read it, whatever its format, so all
 * that is left is to draw it. */
#ifndef WALKER_MAP_H
#define WALKER_MAP_H

#include "textures.h"

#include <assetd_tilemap.h>

typedef struct map_image {
    assetd_tile_image source;
    texture *texture;
} map_image;

typedef struct map {
    struct map *next;
    textures *textures;
    assetd_asset cell;
    SDL_Rect bounds; /* in the world's pixels */
    assetd_tilemap tilemap;
    assetd_tileset *tilesets;
    assetd_layer *layers;
    uint32_t first_roof; /* the layers from here up are above every object that has a tile */
    map_image *images;
    size_t image_count;
    double overhang; /* how far a tile may reach past its place in the grid, in pixels */
} map;

map *map_open(textures *textures, assetd_asset cell);
void map_close(map *map);

/* These draw only what has its texture up. */
void map_draw_layers(const map *map, bool roofs, SDL_Rect camera);
void map_draw_object(const map *map, uint32_t node, SDL_Rect camera);

#endif
