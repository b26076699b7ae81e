/* How long one thread really worked in each tick. A slice counts in the tick where it began. */
#ifndef LOAD_METER_H
#define LOAD_METER_H

#include "system/trace.h"

enum { METER_RECENT_TICKS = 512 };

typedef struct meter {
    trace *trace; /* NULL keeps its ticks out of the trace */
    trace_event open;
    uint64_t open_end_ns;
    uint64_t ticks, busy_ns;
    uint64_t recent_ns[METER_RECENT_TICKS];
} meter;

void meter_add(meter *meter, uint64_t tick_hz, const trace_event *slice);

/* Counts the open tick, if it has passed. */
void meter_close(meter *meter, uint64_t now_ns);

typedef struct meter_figures {
    uint64_t ticks, busy_ns, p50_ns, p99_ns, max_ns;
} meter_figures;

/* Of several meters together. The percentiles cover their recent ticks that had work. */
meter_figures meters_read(const meter *meters, size_t count);

#endif
