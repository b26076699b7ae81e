/* How every benchmark reports. */
#ifndef BENCH_FIGURES_H
#define BENCH_FIGURES_H

#include <stdbool.h>
#include <stddef.h>

/* Sorts the samples, and gives the one at `share` of the way: 0.5 is the median. */
double percentile(double *samples, size_t count, double share);

/* Samples that grow. Zeroed, it is empty. They last until the process ends. */
typedef struct series {
    double *values;
    size_t count, capacity;
} series;

void series_add(series *series, double value);
double series_at(series *series, double share);
double series_median(series *series);
double series_mean(const series *series);

/* The median, then the lowest and the highest: "12.1 (11.8-13)". */
const char *series_text(series *series);

/* $BENCH_ROUNDS, or `usual`. */
size_t bench_rounds(size_t usual);

/* Whether $BENCH_ROWS is unset, or one of its comma-separated words is a part of `name`. */
bool bench_wants(const char *name);

typedef enum target_kind { NO_TARGET, AT_LEAST, AT_MOST } target_kind;

/* Prints a row of the table, and adds it to the files that $BENCH_JSON and $BENCH_TABLE (Markdown)
 * name. A miss is reported, and does not end the run. `detail` gives the figures behind the value.
 */
void figure(const char *measure, double value, const char *unit, target_kind kind, double target,
            const char *detail, ...) __attribute__((format(printf, 6, 7)));

#endif
