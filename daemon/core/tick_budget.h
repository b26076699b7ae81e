/* One thread's budget for each tick, and how large a slice of work fits in what is left of it.
 *
 * Ticks are cut from the monotonic clock itself, in integers, so every thread agrees on them with
 * no timer, and they neither drift nor coarsen with uptime. A slice starts only if its predicted
 * cost fits: looking at the clock after the work is how budgets get overrun. */
#ifndef CORE_TICK_BUDGET_H
#define CORE_TICK_BUDGET_H

#include "base/stopwatch.h"

#include <stdbool.h>

enum { SLICE_BYTES = 256 * 1024, LZ4_BLOCK_BYTES = 64 * 1024 };

/* A helper's time counts as bytes at this rate, and its shortest slice is this many. */
enum { DECODE_NS_A_BYTE = 4, DECODE_SLICE_BYTES = 32 * 1024 };

/* Kinds of work whose costs are learned apart. */
typedef enum work_kind {
    WORK_COPY,
    WORK_INFLATE,
    WORK_ZSTD,
    WORK_DECODE, /* in a helper, which stops by the clock */
    WORK_PUNCH,
    WORK_HASH,
    WORK_LZ4,
    WORK_KINDS
} work_kind;

typedef struct work {
    work_kind kind;
    bool fresh; /* it writes to pages that the system has yet to supply */
} work;

typedef struct tick_budget {
    uint64_t tick_hz;
    uint64_t limit_ns; /* 0 is no limit */
    uint64_t tick;
    uint64_t spent_ns; /* in `tick`, with what earlier ticks overran */
    uint64_t ns_per_mib[WORK_KINDS][2];
} tick_budget;

uint64_t tick_at(uint64_t tick_hz, uint64_t time_ns);
uint64_t tick_start_ns(uint64_t tick_hz, uint64_t tick);

void tick_budget_init(tick_budget *tick_budget);
void tick_budget_configure(tick_budget *tick_budget, uint64_t tick_hz, uint64_t limit_ns);

/* How many of `wanted_bytes`, which is not 0, to do now: all of them if they fit, and otherwise at
 * most SLICE_BYTES. With 0, wait for the next tick. A tick that owes nothing allows the smallest
 * slice, so work advances under any budget. */
uint64_t tick_budget_slice(tick_budget *tick_budget, uint64_t now_ns, work work,
                           uint64_t wanted_bytes);
uint64_t tick_budget_next_tick_ns(const tick_budget *tick_budget);

/* What can be planned of the tick of the last tick_budget_slice, or NEVER_NS with no limit. */
uint64_t tick_budget_left_ns(const tick_budget *tick_budget);

/* Charges the tick of the last tick_budget_slice. An overrun is paid back from the next ones. */
void tick_budget_charge(tick_budget *tick_budget, uint64_t cost_ns);

/* Moves up to `1 / share` of a whole tick from `*owed_ns` to the tick of now, and returns how much.
 */
uint64_t tick_budget_pay(tick_budget *tick_budget, uint64_t now_ns, uint64_t *owed_ns,
                         uint64_t share);
void tick_budget_learn(tick_budget *tick_budget, work work, uint64_t done_bytes, uint64_t cost_ns);

#endif
