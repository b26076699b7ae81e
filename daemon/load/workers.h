/* The threads that load. Each takes slices from the core's queue within a budget of its own, and
 * sleeps until the next tick when that is spent, or for good when there is no work. A load whose
 * input is not in the page cache goes to a fetcher thread, so the disk stalls no worker. A fetcher
 * also reads ahead in a pack that loads go through in order.
 *
 * All but one of these calls are for the loop's thread. */
#ifndef LOAD_WORKERS_H
#define LOAD_WORKERS_H

#include "core/lease.h"
#include "load/load.h"
#include "load/meter.h"

#include <uv.h>

typedef struct workers workers;

/* `events` is sent when there is something to collect. Nothing runs before workers_configure. */
workers *workers_start(size_t count, arena *arena, trace *trace, uv_async_t *events, error *error);

/* Ends the threads. Jobs can still be collected and revoked. */
void workers_stop(workers *workers);
void workers_destroy(workers *workers);

void workers_configure(workers *workers, uint64_t tick_hz, uint64_t load_ns, bool unbudgeted);

/* As in store_host. Threads that sleep notice at workers_wake, so a batch costs one wake-up. */
void workers_grant(workers *workers, job *job);
void workers_rerank(workers *workers, job *job, lane *lane, urgency urgency);
bool workers_revoke(workers *workers, job *job);
void workers_wake(workers *workers);

/* Takes another thread's time off the next ticks' budget. */
void workers_charge(workers *workers, uint64_t cost_ns);

/* For the disk cache's thread: charges what it has used to the first worker's budget, and returns
 * whether it may do a small step. If not, it has slept a while. It gets what loads leave over: the
 * end of a tick, if no worker has work then. With `cannot_wait` it competes with them. */
bool workers_take_leftover(workers *workers, uint64_t used_ns, bool cannot_wait);

/* Tells the store how far the large loads are, and moves those that ended to `finished`. */
void workers_collect(workers *workers, store *store, list *finished);

/* Also puts the ticks that have passed in the trace. */
meter_figures workers_figures(workers *workers);

typedef struct stuck_loads {
    size_t count;
    bool has_worker;   /* and not only fetchers */
    uint64_t since_ns; /* of the oldest */
    char oldest[816];  /* its path and its mount */
} stuck_loads;

/* The loads that have been inside one slice or one fetch since before that time. */
stuck_loads workers_stuck(workers *workers, uint64_t since_ns);

#endif
