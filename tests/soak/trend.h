/* Whether a figure that is sampled through a run has grown. */
#ifndef SOAK_TREND_H
#define SOAK_TREND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_SAMPLES = 64, LEAST_SAMPLES = 4 };

typedef struct series {
    uint64_t values[MOST_SAMPLES];
    size_t count;
} series;

/* The first quarter of a series is warm-up. These are the medians of the first and the last third
 * of the rest, so one odd sample decides nothing. */
typedef struct trend {
    uint64_t early, late;
} trend;

trend trend_of(const series *series);

/* Whether that sample, of a series of `count`, goes into either median. */
bool trend_uses(size_t index, size_t count);

/* Growth is a rise of more than `slack`, that is also at least `percent`. */
bool trend_grew(trend trend, uint64_t percent, uint64_t slack);

#endif
