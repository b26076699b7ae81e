#include "core/tick_budget.h"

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

/* The smallest useful slice, which for zstd and LZ4 is one block, and a cautious first rate. */
static const struct {
    uint64_t step_bytes, ns_per_mib;
} kinds[WORK_KINDS] = {
    [WORK_COPY] = {16 * KIB, 600000},
    [WORK_INFLATE] = {16 * KIB, 4000000},
    [WORK_ZSTD] = {128 * KIB, 2000000},
    [WORK_DECODE] = {DECODE_SLICE_BYTES, DECODE_NS_A_BYTE *MIB},
    [WORK_PUNCH] = {64 * KIB, 500000},
    [WORK_HASH] = {16 * KIB, 4000000},
    [WORK_LZ4] = {LZ4_BLOCK_BYTES, 1000000},
};
enum { FRESH_NS_PER_MIB = 1500000, LEAST_NS_PER_MIB = 20000, MOST_NS_PER_MIB = 50000000 };

uint64_t tick_at(uint64_t tick_hz, uint64_t time_ns) {
    return time_ns / NS_PER_S * tick_hz + time_ns % NS_PER_S * tick_hz / NS_PER_S;
}

uint64_t tick_start_ns(uint64_t tick_hz, uint64_t tick) {
    return tick / tick_hz * NS_PER_S + (tick % tick_hz * NS_PER_S + tick_hz - 1) / tick_hz;
}

void tick_budget_init(tick_budget *tick_budget) {
    *tick_budget = (struct tick_budget){.tick_hz = 1};
    for (work_kind kind = 0; kind < WORK_KINDS; kind++) {
        tick_budget->ns_per_mib[kind][false] = kinds[kind].ns_per_mib;
        tick_budget->ns_per_mib[kind][true] = kinds[kind].ns_per_mib + FRESH_NS_PER_MIB;
    }
}

void tick_budget_configure(tick_budget *tick_budget, uint64_t tick_hz, uint64_t limit_ns) {
    if (tick_hz != tick_budget->tick_hz)
        tick_budget->tick = tick_budget->spent_ns = 0;
    tick_budget->tick_hz = tick_hz;
    tick_budget->limit_ns = limit_ns;
}

static uint64_t margin_ns(uint64_t limit_ns) {
    return MAX(limit_ns / MARGIN_SHARE, LEAST_MARGIN_NS);
}

uint64_t tick_budget_left_ns(const tick_budget *tick_budget) {
    uint64_t limit_ns = tick_budget->limit_ns,
             taken_ns = tick_budget->spent_ns + margin_ns(limit_ns);
    return limit_ns == 0 ? NEVER_NS : limit_ns - MIN(limit_ns, taken_ns);
}

static void enter_tick(tick_budget *tick_budget, uint64_t tick) {
    if (tick <= tick_budget->tick)
        return;
    uint64_t passed = tick - tick_budget->tick;
    bool paid = passed > tick_budget->spent_ns / tick_budget->limit_ns;
    tick_budget->spent_ns = paid ? 0 : tick_budget->spent_ns - passed * tick_budget->limit_ns;
    tick_budget->tick = tick;
}

/* How many bytes of that work are predicted to fit in what is left of the tick. */
static uint64_t room_bytes(tick_budget *tick_budget, uint64_t now_ns, work work) {
    if (tick_budget->limit_ns == 0)
        return UINT64_MAX;
    enter_tick(tick_budget, tick_at(tick_budget->tick_hz, now_ns));
    uint64_t left_ns = tick_budget_left_ns(tick_budget);
    return MIN(left_ns, NS_PER_S) * MIB / tick_budget->ns_per_mib[work.kind][work.fresh];
}

uint64_t tick_budget_slice(tick_budget *tick_budget, uint64_t now_ns, work work,
                           uint64_t wanted_bytes) {
    uint64_t fits_bytes = room_bytes(tick_budget, now_ns, work);
    if (fits_bytes >= wanted_bytes)
        return wanted_bytes;
    uint64_t step_bytes = kinds[work.kind].step_bytes;
    if (fits_bytes < step_bytes && tick_budget->spent_ns == 0)
        return MIN(wanted_bytes, step_bytes);
    return MIN(fits_bytes, SLICE_BYTES) / step_bytes * step_bytes;
}

uint64_t tick_budget_next_tick_ns(const tick_budget *tick_budget) {
    return tick_start_ns(tick_budget->tick_hz, tick_budget->tick + 1);
}

void tick_budget_charge(tick_budget *tick_budget, uint64_t cost_ns) {
    if (tick_budget->limit_ns != 0)
        tick_budget->spent_ns =
            MIN(tick_budget->spent_ns + cost_ns, tick_budget->limit_ns + MOST_DEBT_NS);
}

/* A budget that waking up alone would use can pay for nothing more. */
uint64_t tick_budget_pay(tick_budget *tick_budget, uint64_t now_ns, uint64_t *owed_ns,
                         uint64_t share) {
    uint64_t limit_ns = tick_budget->limit_ns;
    if (limit_ns < 2 * (uint64_t)LEAST_MARGIN_NS)
        return *owed_ns = 0;
    enter_tick(tick_budget, tick_at(tick_budget->tick_hz, now_ns));
    uint64_t most_ns = (limit_ns - margin_ns(limit_ns)) / share;
    uint64_t paid_ns = MIN(*owed_ns, most_ns - MIN(most_ns, tick_budget->spent_ns));
    tick_budget->spent_ns += paid_ns;
    *owed_ns -= paid_ns;
    return paid_ns;
}

/* Steps of 1/8 up and 1/128 down settle where about 6% of slices are slower than the rate. An
 * average would miss half of them, and one preempted slice would throw it far off. */
void tick_budget_learn(tick_budget *tick_budget, work work, uint64_t done_bytes, uint64_t cost_ns) {
    if (done_bytes < LEARN_BYTES || work.kind == WORK_DECODE)
        return;
    uint64_t *rate = &tick_budget->ns_per_mib[work.kind][work.fresh];
    if (cost_ns > *rate * done_bytes / MIB)
        *rate = MIN(*rate + *rate / 8, MOST_NS_PER_MIB);
    else
        *rate = MAX(*rate - *rate / 128, LEAST_NS_PER_MIB);
}
