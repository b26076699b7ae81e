/* The rectangle that a map covers, in pixels, as the editor draws it. */
#include "content/tiled/map.h"

#include "base/array.h"
#include "content/manifest/expect.h"

#include <math.h>
#include <string.h>

enum { ORTHOGONAL, ISOMETRIC, STAGGERED, HEXAGONAL };
static const char *const ORIENTATIONS[] = {"orthogonal", "isometric", "staggered", "hexagonal",
                                           NULL};

/* Index 0 is across, and 1 is down. */
typedef struct grid {
    double first[2], count[2]; /* in tiles */
    double tile[2];            /* in pixels */
} grid;

void map_add_chunks(tiled_map *map, const json_t *layer, const place *place) {
    static const char *const starts[] = {"x", "y"}, *const sizes[] = {"width", "height"};
    const json_t *chunks = member_list(map->problems, layer, "chunks", place);
    for (size_t i = 0; i < json_array_size(chunks); i++) {
        const json_t *chunk = json_array_get(chunks, i);
        const struct place *at = PLACE_ITEM(PLACE_KEY(place, "chunks"), i);
        for (int axis = 0; axis < 2; axis++) {
            double start = member_number(map->problems, chunk, starts[axis], 0, at);
            double end = start + member_whole(map->problems, chunk, sizes[axis], at);
            map->chunks_min[axis] = map->has_chunks ? MIN(map->chunks_min[axis], start) : start;
            map->chunks_max[axis] = map->has_chunks ? MAX(map->chunks_max[axis], end) : end;
        }
        map->has_chunks = true;
    }
}

static grid read_grid(const tiled_map *map) {
    static const char *const counts[] = {"width", "height"};
    static const char *const tiles[] = {"tilewidth", "tileheight"};
    grid grid = {0};
    for (int axis = 0; axis < 2; axis++) {
        grid.count[axis] = member_whole(map->problems, map->root, counts[axis], &map->place);
        grid.tile[axis] = member_whole(map->problems, map->root, tiles[axis], &map->place);
        if (!json_object_get(map->root, tiles[axis]))
            problems_add(map->problems, &map->place, "the map has no %s", tiles[axis]);
        if (map->has_chunks) {
            grid.first[axis] = map->chunks_min[axis];
            grid.count[axis] = map->chunks_max[axis] - map->chunks_min[axis];
        }
    }
    return grid;
}

/* Objects on an isometric map are placed along its axes, in units of the tile's height, while a
 * world places the drawn map. The bounds hold both. */
static void isometric_bounds(const tiled_map *map, const grid *grid, double min[2], double max[2]) {
    double rows = json_number_value(json_object_get(map->root, "height"));
    double drawn[2] = {rows + grid->first[0] - grid->first[1] - grid->count[1],
                       grid->first[0] + grid->first[1]};
    for (int axis = 0; axis < 2; axis++) {
        double start = drawn[axis] * grid->tile[axis] / 2;
        double end = start + (grid->count[0] + grid->count[1]) * grid->tile[axis] / 2;
        min[axis] = MIN(start, grid->first[axis] * grid->tile[1]);
        max[axis] = MAX(end, (grid->first[axis] + grid->count[axis]) * grid->tile[1]);
    }
}

/* Along the staggered axis tiles overlap. Along the other, every second row sticks out by half. */
static void staggered_bounds(const tiled_map *map, const grid *grid, bool is_hexagonal,
                             double min[2], double max[2]) {
    problems *problems = map->problems;
    int along = strcmp(member_text(problems, map->root, "staggeraxis", &map->place), "x") != 0;
    int other = !along;
    double side =
        is_hexagonal ? member_whole(problems, map->root, "hexsidelength", &map->place) : 0;
    double half = floor(grid->tile[other] / 2);
    double tip = trunc((2 * floor(grid->tile[along] / 2) - side) / 2);
    min[along] = grid->first[along] * (tip + side);
    max[along] = min[along] + grid->count[along] * (tip + side) + tip;
    min[other] = grid->first[other] * 2 * half;
    max[other] = min[other] + grid->count[other] * 2 * half + (grid->count[along] > 1 ? half : 0);
}

void map_bounds(tiled_map *map, double min[2], double max[2]) {
    grid grid = read_grid(map);
    int orientation = expect_word(map->problems, json_object_get(map->root, "orientation"),
                                  PLACE_KEY(&map->place, "orientation"), ORIENTATIONS);
    for (int axis = 0; axis < 2; axis++) {
        min[axis] = grid.first[axis] * grid.tile[axis];
        max[axis] = min[axis] + grid.count[axis] * grid.tile[axis];
    }
    map->is_isometric = orientation == ISOMETRIC;
    if (orientation == ISOMETRIC)
        isometric_bounds(map, &grid, min, max);
    if (orientation == STAGGERED || orientation == HEXAGONAL)
        staggered_bounds(map, &grid, orientation == HEXAGONAL, min, max);
}
