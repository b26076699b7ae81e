/* The memory that eight games take when each holds all of a corpus. */
#ifndef BENCH_SHARING_H
#define BENCH_SHARING_H

#include "bench/corpus.h"

/* Reports a row, and returns how many loads the daemon did. */
uint64_t measure_sharing(const char *name, const corpus *game);

#endif
