/* How well a worker with a backlog keeps its load budget, and how well it uses it. */
#ifndef BENCH_TICKS_H
#define BENCH_TICKS_H

#include "bench/figures.h"
#include "bench/race.h"

/* The ticks of many traced laps. Zeroed, it is empty. */
typedef struct ticks {
    series wall_ms, cpu_ms;
} ticks;

void ticks_add(ticks *ticks, const lap *lap);
const char *ticks_text(ticks *ticks);

/* Runs each codec at each budget from `lowest_ms` up. The rows' names begin with `prefix`. */
void measure_budgets(const char *prefix, double lowest_ms);

#endif
