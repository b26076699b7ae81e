#include "load/meter.h"

#include "base/array.h"
#include "core/tick_budget.h"

void meter_close(meter *meter, uint64_t now_ns) {
    if (meter->open_end_ns == 0 || now_ns < meter->open_end_ns)
        return;
    meter->recent_ns[meter->ticks++ % METER_RECENT_TICKS] = meter->open.duration_ns;
    meter->open_end_ns = 0;
    if (meter->trace)
        trace_add(meter->trace, &meter->open, "");
}

void meter_add(meter *meter, uint64_t tick_hz, const trace_event *slice) {
    meter_close(meter, slice->start_ns);
    if (meter->open_end_ns == 0) {
        uint64_t tick = tick_at(tick_hz, slice->start_ns);
        meter->open = (trace_event){
            .kind = "tick", .start_ns = tick_start_ns(tick_hz, tick), .lane = slice->lane};
        meter->open_end_ns = tick_start_ns(tick_hz, tick + 1);
    }
    meter->open.duration_ns += slice->duration_ns;
    meter->open.cpu_ns += slice->cpu_ns;
    meter->open.bytes += slice->bytes;
    meter->busy_ns += slice->duration_ns;
}

static uint64_t count_within(const meter *meters, size_t count, uint64_t most_ns) {
    uint64_t within = 0;
    for (const meter *each = meters; each < meters + count; each++)
        for (size_t i = 0; i < MIN(each->ticks, METER_RECENT_TICKS); i++)
            within += each->recent_ns[i] <= most_ns;
    return within;
}

/* Bisects on the value, which needs no copy to sort. */
static uint64_t percentile_ns(const meter *meters, size_t count, uint64_t percent) {
    uint64_t rank = (count_within(meters, count, UINT64_MAX) * percent + 99) / 100;
    uint64_t low_ns = 0, high_ns = UINT64_MAX;
    while (low_ns < high_ns) {
        uint64_t middle_ns = low_ns + (high_ns - low_ns) / 2;
        if (count_within(meters, count, middle_ns) >= rank)
            high_ns = middle_ns;
        else
            low_ns = middle_ns + 1;
    }
    return low_ns;
}

meter_figures meters_read(const meter *meters, size_t count) {
    meter_figures figures = {.p50_ns = percentile_ns(meters, count, 50),
                             .p99_ns = percentile_ns(meters, count, 99),
                             .max_ns = percentile_ns(meters, count, 100)};
    for (size_t i = 0; i < count; i++) {
        figures.ticks += meters[i].ticks;
        figures.busy_ns += meters[i].busy_ns;
    }
    return figures;
}
