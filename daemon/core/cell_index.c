#include "core/cell_index.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

enum { LEAF_CELLS = 8 };

static double centre(const box *box, int axis) {
    return isinf(box->min[axis]) ? 0 : box->min[axis] / 2 + box->max[axis] / 2;
}

static int compare_on_axis(const void *a, const void *b, void *axis) {
    double left = centre(&((const indexed_cell *)a)->box, *(int *)axis);
    double right = centre(&((const indexed_cell *)b)->box, *(int *)axis);
    return (left > right) - (left < right);
}

static void build(cell_index *cell_index, size_t node, indexed_cell *cells, size_t count) {
    box *bounds = &cell_index->nodes[node];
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
    build(cell_index, 2 * node, cells, count / 2);
    build(cell_index, 2 * node + 1, cells + count / 2, count - count / 2);
}

bool cell_index_build(cell_index *cell_index, indexed_cell *cells, size_t count) {
    size_t node_count = 2;
    for (size_t each = count; each > LEAF_CELLS; each -= each / 2)
        node_count *= 2;
    *cell_index = (struct cell_index){cells, count, malloc(node_count * sizeof(box))};
    if (!cell_index->nodes) {
        cell_index_free(cell_index);
        return false;
    }
    if (count > 0)
        build(cell_index, 1, cells, count);
    return true;
}

void cell_index_free(cell_index *cell_index) {
    free(cell_index->cells);
    free(cell_index->nodes);
    *cell_index = (struct cell_index){0};
}

typedef struct search {
    const cell_index *cell_index;
    const double *at;
    double radius_squared;
    cell_index_visitor *visit;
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

static void descend(const search *search, size_t node, const indexed_cell *cells, size_t count) {
    if (distance_squared(&search->cell_index->nodes[node], search->at) > search->radius_squared)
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

void cell_index_near(const cell_index *cell_index, const double at[3], double radius,
                     cell_index_visitor *visit, void *user) {
    if (cell_index->count > 0)
        descend(&(search){cell_index, at, radius * radius, visit, user}, 1, cell_index->cells,
                cell_index->count);
}
