/* Finds the cells near a point, in time that grows with the logarithm of their number. It is a
 * tree of bounding boxes, so cells may overlap and differ in size by any amount. */
#ifndef CORE_ATLAS_H
#define CORE_ATLAS_H

#include <stdbool.h>
#include <stddef.h>

/* A cell with two dimensions reaches from -INFINITY to INFINITY in the third. */
typedef struct box {
    double min[3], max[3];
} box;

typedef struct atlas_cell {
    box box;
    const char *name; /* borrowed */
} atlas_cell;

/* Zeroed, it is empty. */
typedef struct atlas {
    atlas_cell *cells;
    size_t count;
    box *nodes; /* node n has children 2n and 2n + 1 */
} atlas;

/* Takes `cells`, which is from malloc, even on failure. */
bool atlas_build(atlas *atlas, atlas_cell *cells, size_t count);
void atlas_free(atlas *atlas);

typedef void atlas_visitor(void *user, const char *name, double distance);

/* Visits each cell that has any part within `radius`. */
void atlas_near(const atlas *atlas, const double at[3], double radius, atlas_visitor *visit,
                void *user);

#endif
