/* A ring of what happened lately, kept only while a client traces. Any thread may add to it. */
#ifndef SYSTEM_TRACE_H
#define SYSTEM_TRACE_H

#include "assetd.h"

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct trace_event {
    const char *kind; /* a literal */
    const char *form; /* a literal too, for a slice or a request */
    uint64_t start_ns, duration_ns, cpu_ns;
    uint64_t lane, bytes;
    assetd_status status;
} trace_event;

typedef struct trace {
    pthread_mutex_t lock;
    atomic_size_t readers;
    struct trace_slot *ring;
    uint64_t written;
} trace;

void trace_init(trace *trace);

/* `cursor` is the reader's place in the ring. */
bool trace_join(trace *trace, uint64_t *cursor);
void trace_leave(trace *trace);
json_t *trace_read(trace *trace, uint64_t *cursor);

void trace_add(trace *trace, const trace_event *event, const char *name);

/* The thread's CPU time, or 0 when nobody traces: reading it is a system call. */
uint64_t trace_cpu_ns(const trace *trace);

#endif
