/* The store with its arena and its workers: it does for the core what the core decides. */
#ifndef LOAD_LOADER_H
#define LOAD_LOADER_H

#include "core/store.h"
#include "load/cache_writer.h"
#include "load/old_arenas.h"
#include "load/workers.h"
#include "recipes/helpers.h"
#include "settings/settings.h"
#include "system/background.h"

typedef struct loader loader;

/* Returns NULL when out of memory. The store's address is known from here on. */
loader *loader_create(const settings *settings, background *background, trace *trace);
bool loader_open(loader *loader, loop *loop, error *error);

/* Stop before the leases end, and close after. Nothing is punched: games go on reading. Destroy it,
 * even if it is NULL, once the loop has closed. */
void loader_stop(loader *loader, bool has_clients);
void loader_close(loader *loader);
void loader_destroy(loader *loader);

store *loader_store(loader *loader);
const arena *loader_arena(const loader *loader);
list *loader_old_arenas(loader *loader);

/* Hands the settings, as they are now, to the core and the workers. */
void loader_configure(loader *loader);

/* A client has turned burst mode on or off. */
void loader_count_burst(loader *loader, bool on);

/* A job that learns the sizes of a lease's members. */
typedef struct sizing {
    void (*done)(struct sizing *sizing, const error *failure); /* `failure` may be NULL */
    load *load;                                                /* until then */
    derived_facts *facts; /* if it is to learn these in place of sizes */
} sizing;

/* The sources must last until it is done. False is out of memory. */
bool loader_size(loader *loader, lease *lease, sizing *sizing, blob_source *sources, size_t count);

/* If a thread has the job now, `load` stays set, and it is done soon, perhaps with no sizes. */
void loader_cancel_sizing(loader *loader, sizing *sizing);

/* For time that a budgeted load has cost a thread other than the loader's own. */
void loader_charge(loader *loader, uint64_t cost_ns);

/* Wakes the workers for the jobs granted since the last call, so a batch costs one wake-up. */
void loader_wake(loader *loader);

/* Frees the memory that is due, and logs stuck loads. Returns when to call again, or NEVER_NS. */
uint64_t loader_step(loader *loader);

/* Whether a worker has been inside one slice since before that time. */
bool loader_is_stuck(loader *loader, uint64_t since_ns);

typedef struct loader_figures {
    uint64_t loads, loaded_bytes, load_failures;
    uint64_t old_bytes; /* committed in old arenas */
    bool is_bursting;
    meter_figures load, unload;
    stuck_loads stuck;
    helper_figures helpers;
    cache_figures cache;
} loader_figures;

/* Also puts the ticks that have passed in the trace. */
loader_figures loader_read(loader *loader);

#endif
