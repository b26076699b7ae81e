/* A map's geometry. Pixels are Tiled's screen: x goes right and y goes down. Objects are placed
 * along the map's own axes, which differ from the screen's on isometric and oblique maps. In each
 * pair, index 0 is across and index 1 is down. */
#ifndef WORLD_TILED_GRID_H
#define WORLD_TILED_GRID_H

#include "world/tiled/members.h"

/* As assetd_orientation numbers them. */
typedef enum orientation { ORTHOGONAL, ISOMETRIC, STAGGERED, HEXAGONAL, OBLIQUE } orientation;

typedef struct grid {
    orientation orientation;
    double count[2];         /* in tiles */
    double tile[2], skew[2]; /* in pixels */
    double hex_side;
    bool stagger_x, stagger_even;
} grid;

/* Zeroed, it is empty. */
typedef struct box {
    double min[2], max[2];
    bool is_set;
} box;

grid grid_read(problems *problems, const json_t *map, const place *place);

/* The distance along the map's axes that moves an object so many pixels. */
void grid_unproject(const grid *grid, const double pixels[2], double along_axes[2]);

/* Where a box of tiles is drawn, and where the objects on those tiles are placed. */
box grid_drawn(const grid *grid, box tiles);
box grid_placed(const grid *grid, box tiles);

/* Grows `whole` to hold `part`, moved by `shift`. */
void box_add(box *whole, box part, const double shift[2]);

#endif
