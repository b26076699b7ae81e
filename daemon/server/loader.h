/* The store with its arena and its workers: it does for the core what the core decides. */
#ifndef SERVER_LOADER_H
#define SERVER_LOADER_H

#include "server/loop.h"
#include "server/settings.h"
#include "server/workers.h"

typedef struct loader_counts {
    uint64_t loads, loaded_bytes, load_failures;
} loader_counts;

typedef struct loader {
    const settings *settings;
    background *background;
    trace *trace;
    arena arena;
    store store;
    workers *workers;
    uv_async_t finished;
    meter unload_meter;
    loader_counts counts;
    size_t bursting_count;
    bool has_arena, has_store;
} loader;

/* Close the loader after a failure too. A zeroed one can be stopped and closed. */
bool loader_open(loader *loader, const settings *settings, loop *loop, background *background,
                 trace *trace, error *error);

/* Stop before the leases end, and close after. Nothing is punched: games go on reading. */
void loader_stop(loader *loader);
void loader_close(loader *loader);

/* Hands the settings, as they are now, to the core and the workers. */
void loader_configure(loader *loader);

/* A client has turned burst mode on or off. */
void loader_count_burst(loader *loader, bool on);

#endif
