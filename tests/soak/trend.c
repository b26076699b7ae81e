#include "soak/trend.h"

#include <stdlib.h>
#include <string.h>

static int compare(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static uint64_t median(const uint64_t *values, size_t count) {
    uint64_t sorted[MOST_SAMPLES];
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, compare);
    return sorted[count / 2];
}

static size_t third_of(size_t count) {
    return (count - count / 4) / 3;
}

trend trend_of(const series *series) {
    size_t third = third_of(series->count);
    return (trend){median(series->values + series->count / 4, third),
                   median(series->values + series->count - third, third)};
}

bool trend_uses(size_t index, size_t count) {
    size_t third = third_of(count);
    return index >= count / 4 && (index < count / 4 + third || index >= count - third);
}

bool trend_grew(trend trend, uint64_t percent, uint64_t slack) {
    return trend.late > trend.early + slack && trend.late * 100 >= trend.early * (100 + percent);
}
