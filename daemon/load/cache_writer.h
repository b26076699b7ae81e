/* Writes results from the arena to the disk cache, on a thread of its own, in what the loads leave
 * of the budget. It holds no blob: a result that is evicted first is dropped, unless it was copied.
 *
 * A daemon has one writer. These calls are for the loop's thread. */
#ifndef LOAD_CACHE_WRITER_H
#define LOAD_CACHE_WRITER_H

#include "load/workers.h"

void cache_writer_open(workers *workers, const arena *arena, uint64_t cgroup_bytes);

/* For a load that has made its whole blob, and has not been ended yet. */
void cache_writer_add(const load *load);

/* Call it before the blob's place is used again. */
void cache_writer_forget(const blob *blob);

/* After workers_stop. It writes on for a short time, with no budget: shorter if games wait for
 * the next daemon. */
void cache_writer_close(bool games_wait);

typedef struct cache_figures {
    uint64_t writes, unwritten, dropped;
    error failure; /* of the last write */
} cache_figures;

cache_figures cache_writer_read(void);

#endif
