/* Rows that compare our speed with a peer's. Every runner takes one lap in each round. */
#ifndef BENCH_CONTEST_H
#define BENCH_CONTEST_H

#include "bench/figures.h"
#include "bench/race.h"

/* Rows may share a runner, which then runs once for all of them. */
typedef struct runner {
    const contestant *contestant;
    course course;
    bool entered;
    series wall_ms, cpu_ms;
    uint64_t most_cache_reads;
} runner;

typedef struct matchup {
    const char *name, *measure;
    runner *ours, *peer;
    double at_least; /* times the peer's speed, or 0 for no target */
} matchup;

void hold_contest(const matchup *rows, size_t count);

#endif
