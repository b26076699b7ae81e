/* A Tiled map that has streamed in. assetd places it, loads its files and announces its objects;
 * the tile layers are the game's to read.
 *
 * This reader takes orthogonal JSON maps (.tmj) with CSV layers and embedded tilesets, whose images
 * lie in the map's folder or below it. It does not flip tiles. */
#ifndef WALKER_MAP_H
#define WALKER_MAP_H

#include "textures.h"

#include <assetd_world.h>
#include <jansson.h>

enum { MOST_TILESETS = 16 };

typedef struct tileset {
    texture *texture;
    int first_tile, columns, tile_width, tile_height;
} tileset;

typedef struct map {
    struct map *next;
    assetd_asset cell;
    SDL_Rect bounds; /* in the world's pixels */
    json_t *file;
    tileset tilesets[MOST_TILESETS];
    int tileset_count;
} map;

map *map_open(textures *textures, assetd_asset cell);
void map_close(textures *textures, map *map);

/* Draws a tile with its bottom left corner at a point of the screen, once its texture is up. */
void map_draw_tile(const map *map, SDL_Renderer *renderer, int tile, int left, int bottom);
void map_draw_layers(const map *map, SDL_Renderer *renderer, SDL_Rect camera);

#endif
