/* How every benchmark reports. */
#ifndef BENCH_FIGURES_H
#define BENCH_FIGURES_H

#include <stddef.h>

/* Sorts the samples, and gives the one at `share` of the way: 0.5 is the median. */
double percentile(double *samples, size_t count, double share);

typedef enum target_kind { NO_TARGET, AT_LEAST, AT_MOST } target_kind;

/* Prints a row of the table, and adds a line of JSON to the file that $BENCH_JSON names. A miss is
 * reported, and does not end the run. `detail` gives the figures behind the value. */
void figure(const char *measure, double value, const char *unit, target_kind kind, double target,
            const char *detail, ...) __attribute__((format(printf, 6, 7)));

#endif
