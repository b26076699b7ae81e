#include "core/pace.h"

#include "base/array.h"

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    /* Left unplanned at the end of a tick, for a slow slice or an interrupt: a share of the budget,
     * and at least what opening and reading a file takes. */
    MARGIN_SHARE = 24,
    LEAST_MARGIN_NS = 60000,
    /* Smaller slices are mostly overhead, and say little about the rate. */
    LEARN_BYTES = 16 * KIB,
    /* No slice works this long. More than that is time when the thread was not running, and paying
     * it back would stall loading on a machine that is already busy. */
    MOST_DEBT_NS = 2000000,
};

/* The smallest useful slice, which for zstd is one block, and a cautious first rate. */
static const struct {
    uint64_t step_bytes, ns_per_mib;
} kinds[WORK_KINDS] = {
    [WORK_COPY] = {16 * KIB, 600000},
    [WORK_INFLATE] = {16 * KIB, 4000000},
    [WORK_ZSTD] = {128 * KIB, 2000000},
    [WORK_PUNCH] = {64 * KIB, 500000},
};
enum { FRESH_NS_PER_MIB = 1500000, LEAST_NS_PER_MIB = 20000, MOST_NS_PER_MIB = 50000000 };

uint64_t tick_at(uint64_t tick_hz, uint64_t time_ns) {
    return time_ns / NS_PER_S * tick_hz + time_ns % NS_PER_S * tick_hz / NS_PER_S;
}

uint64_t tick_start_ns(uint64_t tick_hz, uint64_t tick) {
    return tick / tick_hz * NS_PER_S + (tick % tick_hz * NS_PER_S + tick_hz - 1) / tick_hz;
}

void pace_init(pace *pace) {
    *pace = (struct pace){.tick_hz = 1};
    for (work_kind kind = 0; kind < WORK_KINDS; kind++) {
        pace->ns_per_mib[kind][false] = kinds[kind].ns_per_mib;
        pace->ns_per_mib[kind][true] = kinds[kind].ns_per_mib + FRESH_NS_PER_MIB;
    }
}

void pace_configure(pace *pace, uint64_t tick_hz, uint64_t limit_ns) {
    if (tick_hz != pace->tick_hz)
        pace->tick = pace->spent_ns = 0;
    pace->tick_hz = tick_hz;
    pace->limit_ns = limit_ns;
}

static void enter_tick(pace *pace, uint64_t tick) {
    if (tick <= pace->tick)
        return;
    uint64_t passed = tick - pace->tick;
    bool paid = passed > pace->spent_ns / pace->limit_ns;
    pace->spent_ns = paid ? 0 : pace->spent_ns - passed * pace->limit_ns;
    pace->tick = tick;
}

uint64_t pace_room_bytes(pace *pace, uint64_t now_ns, work work) {
    if (pace->limit_ns == 0)
        return UINT64_MAX;
    enter_tick(pace, tick_at(pace->tick_hz, now_ns));
    uint64_t margin_ns = MAX(pace->limit_ns / MARGIN_SHARE, LEAST_MARGIN_NS);
    uint64_t left_ns = pace->limit_ns - MIN(pace->limit_ns, pace->spent_ns + margin_ns);
    return MIN(left_ns, NS_PER_S) * MIB / pace->ns_per_mib[work.kind][work.fresh];
}

uint64_t pace_slice(pace *pace, uint64_t now_ns, work work, uint64_t wanted_bytes) {
    wanted_bytes = MIN(wanted_bytes, SLICE_BYTES);
    uint64_t fits_bytes = pace_room_bytes(pace, now_ns, work);
    if (fits_bytes >= wanted_bytes)
        return wanted_bytes;
    uint64_t step_bytes = kinds[work.kind].step_bytes;
    if (fits_bytes < step_bytes && pace->spent_ns == 0)
        return MIN(wanted_bytes, step_bytes);
    return fits_bytes / step_bytes * step_bytes;
}

uint64_t pace_next_tick_ns(const pace *pace) {
    return tick_start_ns(pace->tick_hz, pace->tick + 1);
}

void pace_charge(pace *pace, uint64_t cost_ns) {
    if (pace->limit_ns != 0)
        pace->spent_ns = MIN(pace->spent_ns + cost_ns, pace->limit_ns + MOST_DEBT_NS);
}

/* Steps of 1/8 up and 1/128 down settle where about 6% of slices are slower than the rate. An
 * average would miss half of them, and one preempted slice would throw it far off. */
void pace_learn(pace *pace, work work, uint64_t done_bytes, uint64_t cost_ns) {
    if (done_bytes < LEARN_BYTES)
        return;
    uint64_t *rate = &pace->ns_per_mib[work.kind][work.fresh];
    if (cost_ns > *rate * done_bytes / MIB)
        *rate = MIN(*rate + *rate / 8, MOST_NS_PER_MIB);
    else
        *rate = MAX(*rate - *rate / 128, LEAST_NS_PER_MIB);
}
