/* The part of the world that is around the hero: its maps, and the things that stand on them. This
 * is an engine with objects of its own, so it uses assetd_world.h and not the scene. */
#ifndef WALKER_LAND_H
#define WALKER_LAND_H

#include "map.h"

typedef struct prop {
    const map *map;
    uint32_t node;
    int bottom;
} prop;

typedef struct land {
    textures *textures;
    assetd_world *world;
    map *maps;
    prop *props; /* from back to front */
    size_t prop_count;
    int maps_entered, maps_left;
} land;

/* Call it after each pump. */
void land_take_events(land *land);
void land_close(land *land);

/* Draws the layers under the props, or those over them. */
void land_draw_layers(const land *land, bool roofs, SDL_Rect camera);

/* Draws the props that stand from `top` down to just above `bottom`. */
void land_draw_props(const land *land, SDL_Rect camera, int top, int bottom);

#endif
