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

static void build(cell_index *index, size_t node, indexed_cell *cells, size_t count) {
    box *bounds = &index->nodes[node];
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
    build(index, 2 * node, cells, count / 2);
    build(index, 2 * node + 1, cells + count / 2, count - count / 2);
}

static bool gather_layers(cell_index *index) {
    for (const indexed_cell *cell = index->cells; cell < index->cells + index->count; cell++) {
        const char *layer = cell->layer ? cell->layer : "";
        if (!cell_index_has_layer(index, layer) &&
            !table_add(&index->layers, hash_text(layer), (void *)layer))
            return false;
    }
    return true;
}

bool cell_index_has_layer(const cell_index *index, const char *layer) {
    return table_find(&index->layers, hash_text(layer), table_is_text, layer) != NULL;
}

bool cell_index_build(cell_index *index, indexed_cell *cells, size_t count) {
    size_t node_count = 2;
    for (size_t each = count; each > LEAF_CELLS; each -= each / 2)
        node_count *= 2;
    *index = (struct cell_index){cells, count, malloc(node_count * sizeof(box)), {0}};
    if (!index->nodes || !gather_layers(index)) {
        cell_index_free(index);
        return false;
    }
    if (count > 0)
        build(index, 1, cells, count);
    return true;
}

void cell_index_free(cell_index *index) {
    free(index->cells);
    free(index->nodes);
    table_free(&index->layers);
    *index = (struct cell_index){0};
}

typedef struct descent {
    const cell_index *index;
    cell_search *search;
    size_t work_left;
    cell_index_visitor *visit;
    void *user;
} descent;

static double distance_squared(const box *box, const double at[3]) {
    double sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        double outside = MAX(box->min[axis] - at[axis], at[axis] - box->max[axis]);
        sum += outside > 0 ? outside * outside : 0;
    }
    return sum;
}

double box_distance(const box *box, const double at[3]) {
    return sqrt(distance_squared(box, at));
}

/* The node has `count` cells from `first`. Those before the search's cursor are done. */
static bool descend(descent *descent, size_t node, size_t first, size_t count) {
    cell_search *search = descent->search;
    double radius_squared = search->radius * search->radius;
    if (first + count <= search->cursor ||
        distance_squared(&descent->index->nodes[node], search->at) > radius_squared)
        return true;
    if (count > LEAF_CELLS)
        return descend(descent, 2 * node, first, count / 2) &&
               descend(descent, 2 * node + 1, first + count / 2, count - count / 2);
    if (descent->work_left == 0)
        return false;
    descent->work_left -= MIN(descent->work_left, count);
    for (const indexed_cell *cell = descent->index->cells + first; count > 0; count--, cell++) {
        double squared = distance_squared(&cell->box, search->at);
        if (squared <= radius_squared)
            descent->visit(descent->user, cell, sqrt(squared));
        search->cursor = ++first;
    }
    return true;
}

bool cell_index_search(const cell_index *index, cell_search *search, size_t *work_left,
                       cell_index_visitor *visit, void *user) {
    descent descent = {index, search, *work_left, visit, user};
    bool done = descend(&descent, 1, 0, index->count);
    *work_left = descent.work_left;
    return done;
}
