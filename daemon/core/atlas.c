#include "core/atlas.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

enum { LEAF_CELLS = 8 };

static double centre(const box *box, int axis) {
    return isinf(box->min[axis]) ? 0 : box->min[axis] / 2 + box->max[axis] / 2;
}

static int compare_on_axis(const void *a, const void *b, void *axis) {
    double left = centre(&((const atlas_cell *)a)->box, *(int *)axis);
    double right = centre(&((const atlas_cell *)b)->box, *(int *)axis);
    return (left > right) - (left < right);
}

static void build(atlas *atlas, size_t node, atlas_cell *cells, size_t count) {
    box *bounds = &atlas->nodes[node];
    *bounds = cells[0].box;
    int widest = 0;
    double widest_spread = 0;
    for (int axis = 0; axis < 3; axis++) {
        double low = INFINITY, high = -INFINITY;
        for (size_t i = 0; i < count; i++) {
            bounds->min[axis] = MIN(bounds->min[axis], cells[i].box.min[axis]);
            bounds->max[axis] = MAX(bounds->max[axis], cells[i].box.max[axis]);
            low = MIN(low, centre(&cells[i].box, axis));
            high = MAX(high, centre(&cells[i].box, axis));
        }
        if (high - low > widest_spread) {
            widest = axis;
            widest_spread = high - low;
        }
    }
    if (count <= LEAF_CELLS)
        return;
    qsort_r(cells, count, sizeof *cells, compare_on_axis, &widest);
    build(atlas, 2 * node, cells, count / 2);
    build(atlas, 2 * node + 1, cells + count / 2, count - count / 2);
}

bool atlas_build(atlas *atlas, atlas_cell *cells, size_t count) {
    size_t node_count = 2;
    for (size_t each = count; each > LEAF_CELLS; each -= each / 2)
        node_count *= 2;
    *atlas = (struct atlas){cells, count, malloc(node_count * sizeof(box))};
    if (!atlas->nodes) {
        atlas_free(atlas);
        return false;
    }
    if (count > 0)
        build(atlas, 1, cells, count);
    return true;
}

void atlas_free(atlas *atlas) {
    free(atlas->cells);
    free(atlas->nodes);
    *atlas = (struct atlas){0};
}

typedef struct search {
    const atlas *atlas;
    const double *at;
    double radius_squared;
    atlas_visitor *visit;
    void *user;
} search;

static double distance_squared(const box *box, const double at[3]) {
    double sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        double outside = MAX(box->min[axis] - at[axis], at[axis] - box->max[axis]);
        sum += outside > 0 ? outside * outside : 0;
    }
    return sum;
}

static void descend(const search *search, size_t node, const atlas_cell *cells, size_t count) {
    if (distance_squared(&search->atlas->nodes[node], search->at) > search->radius_squared)
        return;
    if (count > LEAF_CELLS) {
        descend(search, 2 * node, cells, count / 2);
        descend(search, 2 * node + 1, cells + count / 2, count - count / 2);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        double squared = distance_squared(&cells[i].box, search->at);
        if (squared <= search->radius_squared)
            search->visit(search->user, cells[i].name, sqrt(squared));
    }
}

void atlas_near(const atlas *atlas, const double at[3], double radius, atlas_visitor *visit,
                void *user) {
    if (atlas->count > 0)
        descend(&(search){atlas, at, radius * radius, visit, user}, 1, atlas->cells, atlas->count);
}
