#include "world/tiled/grid.h"

#include "base/array.h"

#include <math.h>

grid grid_read(problems *problems, const json_t *map, const place *place) {
    static const char *const orientations[] = {"orthogonal", "isometric", "staggered",
                                               "hexagonal",  "oblique",   NULL};
    static const char *const counts[] = {"width", "height"}, *const skews[] = {"skewx", "skewy"};
    static const char *const tiles[] = {"tilewidth", "tileheight"};
    static const char *const axes[] = {"y", "x", NULL}, *const indexes[] = {"odd", "even", NULL};
    grid grid = {.orientation =
                     (orientation)member_word(problems, map, "orientation", orientations, place)};
    for (int axis = 0; axis < 2; axis++) {
        grid.count[axis] = member_whole(problems, map, counts[axis], place);
        grid.tile[axis] = member_whole(problems, map, tiles[axis], place);
        if (!json_object_get(map, tiles[axis]))
            problems_add(problems, place, "the map has no %s", tiles[axis]);
        if (grid.orientation == OBLIQUE)
            grid.skew[axis] = member_number(problems, map, skews[axis], 0, place);
    }
    if (grid.orientation == HEXAGONAL)
        grid.hex_side = member_whole(problems, map, "hexsidelength", place);
    if (grid.orientation == HEXAGONAL || grid.orientation == STAGGERED) {
        grid.stagger_x = member_word(problems, map, "staggeraxis", axes, place);
        grid.stagger_even = member_word(problems, map, "staggerindex", indexes, place);
    }
    return grid;
}

void grid_unproject(const grid *grid, const double pixels[2], double along_axes[2]) {
    double x = along_axes[0] = pixels[0], y = along_axes[1] = pixels[1];
    if (grid->tile[0] == 0 || grid->tile[1] == 0)
        return;
    double shear[2] = {grid->skew[0] / grid->tile[1], grid->skew[1] / grid->tile[0]};
    double scale = 1 - shear[0] * shear[1];
    if (grid->orientation == ISOMETRIC) {
        along_axes[0] = y + x * grid->tile[1] / grid->tile[0];
        along_axes[1] = y - x * grid->tile[1] / grid->tile[0];
    } else if (grid->orientation == OBLIQUE && scale != 0) {
        along_axes[0] = (x - y * shear[0]) / scale;
        along_axes[1] = (y - x * shear[1]) / scale;
    }
}

static box isometric_drawn(const grid *grid, box tiles) {
    double half[2] = {grid->tile[0] / 2, grid->tile[1] / 2}, rows = grid->count[1];
    return (box){
        {(rows + tiles.min[0] - tiles.max[1]) * half[0], (tiles.min[0] + tiles.min[1]) * half[1]},
        {(rows + tiles.max[0] - tiles.min[1]) * half[0], (tiles.max[0] + tiles.max[1]) * half[1]},
        true};
}

/* Along the staggered axis tiles overlap. Along the other, every second row sticks out by half. */
static box staggered_drawn(const grid *grid, box tiles) {
    int along = !grid->stagger_x, other = !along;
    double half = floor(grid->tile[other] / 2);
    double tip = trunc((grid->tile[along] - grid->hex_side) / 2);
    double rows = tiles.max[along] - tiles.min[along];
    bool only_row_sticks_out = rows == 1 && (fmod(tiles.min[along], 2) != 0) != grid->stagger_even;
    box drawn = {.is_set = true};
    drawn.min[along] = tiles.min[along] * (tip + grid->hex_side);
    drawn.max[along] = tiles.max[along] * (tip + grid->hex_side) + tip;
    drawn.min[other] = tiles.min[other] * 2 * half + (only_row_sticks_out ? half : 0);
    drawn.max[other] = tiles.max[other] * 2 * half + (only_row_sticks_out || rows > 1 ? half : 0);
    return drawn;
}

/* Each row starts `skew[0]` further right than the last, and each column `skew[1]` lower. */
static box skewed_drawn(const grid *grid, box tiles, const double skew[2]) {
    box drawn = {.is_set = true};
    for (int axis = 0; axis < 2; axis++) {
        double first = tiles.min[!axis] * skew[axis], last = tiles.max[!axis] * skew[axis];
        drawn.min[axis] = tiles.min[axis] * grid->tile[axis] + MIN(first, last);
        drawn.max[axis] = tiles.max[axis] * grid->tile[axis] + MAX(first, last);
    }
    return drawn;
}

box grid_drawn(const grid *grid, box tiles) {
    if (grid->orientation == ISOMETRIC)
        return isometric_drawn(grid, tiles);
    if (grid->orientation == STAGGERED || grid->orientation == HEXAGONAL)
        return staggered_drawn(grid, tiles);
    return skewed_drawn(grid, tiles, grid->skew);
}

box grid_placed(const grid *grid, box tiles) {
    if (grid->orientation == OBLIQUE)
        return skewed_drawn(grid, tiles, (double[2]){0});
    if (grid->orientation != ISOMETRIC)
        return grid_drawn(grid, tiles);
    double unit = grid->tile[1];
    return (box){{tiles.min[0] * unit, tiles.min[1] * unit},
                 {tiles.max[0] * unit, tiles.max[1] * unit},
                 true};
}

void box_add(box *whole, box part, const double shift[2]) {
    for (int axis = 0; part.is_set && axis < 2; axis++) {
        double min = shift[axis] + part.min[axis], max = shift[axis] + part.max[axis];
        whole->min[axis] = whole->is_set ? MIN(whole->min[axis], min) : min;
        whole->max[axis] = whole->is_set ? MAX(whole->max[axis], max) : max;
    }
    whole->is_set |= part.is_set;
}
