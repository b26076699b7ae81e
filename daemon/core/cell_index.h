/* Finds the cells near a point, in time that grows with the logarithm of their number. It is a
 * tree of bounding boxes, so cells may overlap and differ in size by any amount. */
#ifndef CORE_CELL_INDEX_H
#define CORE_CELL_INDEX_H

#include "base/table.h"

/* A cell with two dimensions reaches from -INFINITY to INFINITY in the third. */
typedef struct box {
    double min[3], max[3];
} box;

typedef struct indexed_cell {
    box box;
    const char *name;  /* borrowed */
    const char *layer; /* borrowed, or NULL */
} indexed_cell;

/* Zeroed, it is empty. */
typedef struct cell_index {
    indexed_cell *cells;
    size_t count;
    box *nodes;   /* node n has children 2n and 2n + 1 */
    table layers; /* the texts that its cells have, and "" if one has none */
} cell_index;

/* Takes `cells`, which is from malloc, even on failure. */
bool cell_index_build(cell_index *index, indexed_cell *cells, size_t count);
void cell_index_free(cell_index *index);

bool cell_index_has_layer(const cell_index *index, const char *layer);

/* To its nearest point, so it is 0 for a point inside. */
double box_distance(const box *box, const double at[3]);

typedef void cell_index_visitor(void *user, const indexed_cell *cell, double distance);

typedef struct cell_search {
    double at[3], radius;
    size_t cursor; /* 0 at the start */
} cell_search;

/* Visits each cell that has any part within the radius. It counts the cells that it looks at down
 * from `*work_left`, and returns false if it stopped at 0: call it again to go on. */
bool cell_index_search(const cell_index *index, cell_search *search, size_t *work_left,
                       cell_index_visitor *visit, void *user);

#endif
