/* What the game and the maker of its world agree on. Lengths are in metres, and z is up. */
#ifndef FLYOVER_TERRAIN_H
#define FLYOVER_TERRAIN_H

enum { MOST_CELLS = 32, CELL_M = 128, MOST_TREES = 128 };

/* The file "X_Y.heights" has GRID by GRID floats. Neighbours repeat the row that they share, so
 * their meshes meet. The file "X_Y.jpg" has the colours, with the light baked in. */
enum { GRID = 33, TEXTURE_SIDE = 256 };

/* The flight follows a circle about the middle, whose radius is this share of the world's side. */
#define ROUTE_SHARE 0.2f

/* The sun is in the west, and rises this much for each metre. */
#define SUN_SLOPE 0.6f

#endif
