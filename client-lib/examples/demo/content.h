/* The shape of the demo's world, and its assets: noise in which any wrong byte shows. */
#ifndef DEMO_CONTENT_H
#define DEMO_CONTENT_H

#include <stdbool.h>
#include <stddef.h>

/* The map is in characters. A character is twice as tall as it is wide, so a row is two units of
 * the world, and a cell is square. */
enum {
    MAP_COLUMNS = 76,
    MAP_ROWS = 12,
    ROW_UNITS = 2,
    CELL_COLUMNS = 4,
    CELL_ROWS = 2,
    CELL_UNITS = CELL_ROWS * ROW_UNITS,
    CELL_TILES = CELL_COLUMNS * CELL_ROWS,
    CELLS_ACROSS = MAP_COLUMNS / CELL_COLUMNS,
    CELLS_DOWN = MAP_ROWS / CELL_ROWS,
    LAND_BYTES = 1 << 20,
    MODEL_BYTES = 64 << 10
};

size_t content_size_bytes(const char *path);

/* An asset opens with CELL_TILES characters. This fills the rest, from them and from the path. */
void content_fill(const char *path, char *bytes);

bool content_is_right(const char *path, const char *bytes, size_t size_bytes);

#endif
