#include "system/trace.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "system/json.h"

#include <stdio.h>
#include <stdlib.h>

enum { RING_EVENTS = 32768, NAME_BYTES = 192 };

typedef struct trace_slot {
    trace_event event;
    char name[NAME_BYTES];
} trace_slot;

void trace_init(trace *trace) {
    *trace = (struct trace){.lock = PTHREAD_MUTEX_INITIALIZER};
}

bool trace_join(trace *trace, uint64_t *cursor) {
    pthread_mutex_lock(&trace->lock);
    if (!trace->ring)
        trace->ring = malloc(RING_EVENTS * sizeof *trace->ring);
    bool joined = trace->ring != NULL;
    trace->readers += joined;
    *cursor = trace->written;
    pthread_mutex_unlock(&trace->lock);
    return joined;
}

void trace_leave(trace *trace) {
    pthread_mutex_lock(&trace->lock);
    if (--trace->readers == 0) {
        free(trace->ring);
        trace->ring = NULL;
    }
    pthread_mutex_unlock(&trace->lock);
}

void trace_add(trace *trace, const trace_event *event, const char *name) {
    if (trace->readers == 0)
        return;
    pthread_mutex_lock(&trace->lock);
    if (trace->ring) {
        trace_slot *slot = &trace->ring[trace->written++ % RING_EVENTS];
        slot->event = *event;
        snprintf(slot->name, sizeof slot->name, "%s", name);
    }
    pthread_mutex_unlock(&trace->lock);
}

uint64_t trace_cpu_ns(const trace *trace) {
    return trace->readers == 0 ? 0 : stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
}

static json_t *describe(const trace_slot *slot) {
    const trace_event *event = &slot->event;
    return json_pack("{ss sI sI sI sI so sI si ss*}", "kind", event->kind, "start_ns",
                     whole(event->start_ns), "duration_ns", whole(event->duration_ns), "cpu_ns",
                     whole(event->cpu_ns), "lane", whole(event->lane), "name",
                     printable_string(slot->name), "bytes", whole(event->bytes), "status",
                     (int)event->status, "form", event->form);
}

/* The lock is held for one event at a time, so that reading does not hold up the workers. */
json_t *trace_read(trace *trace, uint64_t *cursor) {
    json_t *events = json_array();
    uint64_t dropped = 0;
    for (size_t taken = 0; taken < RING_EVENTS; taken++) {
        pthread_mutex_lock(&trace->lock);
        uint64_t oldest = MAX(*cursor, trace->written - MIN(trace->written, RING_EVENTS));
        bool more = oldest < trace->written;
        trace_slot slot;
        if (more)
            slot = trace->ring[oldest % RING_EVENTS];
        pthread_mutex_unlock(&trace->lock);
        if (!more)
            break;
        dropped += oldest - *cursor;
        *cursor = oldest + 1;
        append_item(&events, describe(&slot));
    }
    return json_pack("{sI so}", "dropped", whole(dropped), "events", events);
}
