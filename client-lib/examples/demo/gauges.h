/* The daemon's figures, read as an operator would read them: from `assetctl metrics`. A thread does
 * the asking, ten times a second, so that no frame waits for it. */
#ifndef DEMO_GAUGES_H
#define DEMO_GAUGES_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct figures {
    double cap_bytes, committed_bytes, leased_bytes, peak_bytes;
    double loaded_bytes, evictions;
    double budget_s, tick_p50_s, tick_p99_s;
    unsigned readings;
} figures;

typedef struct gauges {
    pthread_t thread;
    atomic_bool stopping;
    pthread_mutex_t lock; /* over `latest` */
    figures latest;
} gauges;

bool gauges_start(gauges *gauges, const char *assetctl, const char *socket);
figures gauges_read(gauges *gauges);

/* Takes a last reading. */
void gauges_stop(gauges *gauges);

#endif
