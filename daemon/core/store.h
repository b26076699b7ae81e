/* The assets in the arena: which are loading, which are leased, and which are only cached.
 *
 * Nothing in core/ makes a system call or reads a clock. The host passes the time in and does what
 * is decided, so the same code runs in the daemon and, under a virtual clock, in the simulator.
 *
 * A request goes: lease_acquire (lease.c) gathers its assets and reserves their places (store.c);
 * store_step (paging.c) commits the pages and grants the jobs; workers take slices (queue.c); and
 * leases_finish_job makes the lease ready. */
#ifndef CORE_STORE_H
#define CORE_STORE_H

#include "base/error.h"
#include "base/table.h"
#include "core/queue.h"

struct lease;

typedef enum asset_state {
    ASSET_NEW,      /* it has no place yet */
    ASSET_RESERVED, /* it has a place, and waits for other pages to be punched */
    ASSET_GRANTED,  /* the workers have its job */
    ASSET_RESIDENT,
    ASSET_FAILED
} asset_state;

typedef struct asset {
    asset_state state;
    uint64_t size_bytes, version;
    uint64_t path_hash;
    uint64_t generation; /* the store's, when its version was last seen to be current */
    bool current;        /* new leases get this one, and it is worth caching */
    size_t refs;
    extent *extent;
    list in_cache;

    job *job; /* until it is resident */
    uint64_t done_bytes;
    list waiters;
    const struct lease *driver; /* the waiter whose urgency the job has */
    char path[];
} asset;

typedef struct store_host {
    void *user;
    /* Calls lease_add for all that the lease needs. */
    bool (*fill)(void *user, struct lease *lease, error *error);
    /* Gives a zeroed job, with its kind set, that loads what lease_add was given. */
    job *(*make_job)(void *user, const void *source);
    void (*free_job)(void *user, job *job);
    void (*grant)(void *user, job *job);
    void (*rerank)(void *user, job *job, lane *lane, urgency urgency);
    /* False if a thread has the job now. It then comes back soon, to leases_finish_job. */
    bool (*revoke)(void *user, job *job);
    /* Gives the pages back to the system, and tells how long that took. */
    uint64_t (*punch)(void *user, range range, bool for_load);
} store_host;

typedef struct store_settings {
    uint64_t tick_hz, load_ns, unload_ns, spare_ns;
    uint64_t most_refs; /* for one client */
} store_settings;

typedef struct store_counts {
    uint64_t hits, evictions, refusals;
    uint64_t leased_bytes, cached_bytes;
    uint64_t assets, loading_assets, loading_bytes;
    uint64_t releases; /* rises whenever memory may have come free */
} store_counts;

typedef struct store {
    store_host host;
    store_settings settings;
    uint64_t now_ns; /* the host keeps this current */
    bool unbudgeted; /* a client is in burst mode */
    uint64_t generation;
    store_counts counts;

    allocator allocator;
    table assets;
    list cache;     /* least recently used first */
    heap reserved;  /* jobs that wait for pages */
    size_t revoked; /* jobs that nobody wants, whose places a worker may still write to */
    uint64_t serial;
    tick_budget room_budget, unload_budget;

    list events; /* leases that have moved on, for the host to read */
    list parked; /* leases that may fit once the revoked jobs are back */
    list prefetch;
} store;

/* Free the store after a failure too. Every lease must have ended, and every job be back. */
bool store_init(store *store, const store_host *host, uint64_t cap_bytes, uint64_t page_bytes);
void store_free(store *store);
void store_configure(store *store, const store_settings *settings);

/* What a lease asks for. */
typedef struct wanted {
    const char *path;
    uint64_t size_bytes, version;
    /* While the path is leased, keep to that version, until the store's generation moves on. */
    bool keep_version;
    const void *source;
} wanted;

/* The current version of a path, or NULL. */
asset *store_find(const store *store, const char *path);

/* Finds or makes the asset, and counts a hold on it. Gives NULL when out of memory. */
asset *store_ref(store *store, const wanted *wanted);

/* After its last hold an asset is cached if it is resident, and otherwise its load is cancelled. */
void store_unref(store *store, asset *asset);

/* Finds a new asset its place, evicting if it must. Gives OK, NO_ROOM or NO_MEMORY. */
assetd_status store_reserve(store *store, asset *asset);

/* Takes back a granted job. An asset that nothing holds is gone after this. */
void store_end_job(store *store, asset *asset, bool loaded);

/* Gives a load its urgency, and sets it going if it is new. */
void store_schedule(store *store, asset *asset, lane *lane, urgency urgency);

/* Punches pages, within the budgets: for loads that wait, and spare ones that have stayed unused.
 * Gives the time when it has more to do, or NEVER_NS. */
uint64_t store_step(store *store);

#endif
