/* The blobs in the arena: which are loading, which are leased, and which are only cached.
 *
 * A blob is some content in some form. The store knows a blob by its key, and never by a path. Two
 * keys can have the same bytes, as two copies of a zip do. The second is then a twin of the first,
 * its original: it takes no place in the arena, and its job compares where a load would write.
 *
 * Nothing in core/ makes a system call or reads a clock. The host passes the time in and does what
 * is decided, so the same code runs in the daemon and, under a virtual clock, in the simulator.
 *
 * A request goes: admission.c gathers its blobs, finds them room (room.c) or waits for some
 * (waiting.c), and reserves their places (store.c); store_step (paging.c) commits the pages and
 * grants the jobs; workers take slices (queue.c); and leases_finish_job (lease.c) makes it ready.
 */
#ifndef CORE_STORE_H
#define CORE_STORE_H

#include "base/error.h"
#include "base/table.h"
#include "core/footprint.h"
#include "core/queue.h"
#include "protocol/protocol.h"

struct lease;

/* What the limits on the heap count for an item in a table, for a blob with its extent and a gap
 * beside that, and for the host's job. Each includes what the allocator rounds up. */
enum { SLOT_HEAP_BYTES = 48, BLOB_HEAP_BYTES = 640, JOB_HEAP_BYTES = 768 };

/* Equal keys are sure to have equal bytes. The core only compares them. */
typedef struct blob_key {
    uint64_t device, inode, file_version; /* the file on disk */
    uint64_t offset, entry_version;       /* the entry within that file */
    recipe recipe;
    uint64_t range_offset, range_bytes;
} blob_key;

/* For a table whose items have their key as their first field. */
uint64_t blob_key_hash(const blob_key *key);
bool starts_with_blob_key(const void *item, const void *key);

/* What it means for two blobs to be of one family. */
typedef enum family_kind {
    FAMILY_NONE,
    FAMILY_CHECKSUM, /* they probably have the same bytes */
    FAMILY_PATH      /* they are versions of one file, so the older is no longer worth caching */
} family_kind;

/* One member of what a lease asks for. */
typedef struct wanted {
    blob_key key;
    uint64_t size_bytes, version;
    asset_shape shape;
    bool is_streamed;
    family_kind family_kind;
    uint64_t family;
    const char *path; /* for errors */
    uint64_t path_hash;
    const void *source; /* for the host's make_job */
} wanted;

/* How firmly a lease holds its blobs. Each tier is a part of the one before. */
typedef enum tier {
    TIER_ANY,
    TIER_REAL,    /* it is no prefetch */
    TIER_STAYING, /* nor is it a cell that is expected to leave soon */
    TIERS
} tier;

/* What is known of the room under one limit: the cap, or one client's quota. */
typedef struct room {
    uint64_t retry_round; /* rises whenever what lacked room here may get some */
    uint64_t undelivered_count, undelivered_bytes; /* leases that load, and can give way */
    uint64_t crowded_ns; /* when it last had to leave a cell out, or 0 if all cells fit */
    uint64_t left_out_bytes, doubt_bytes; /* what those cells would take, and perhaps more */
    uint64_t freed_state; /* a hash of its figures when cells last had to keep some free */
} room;

typedef enum blob_state {
    BLOB_NEW,      /* its job has not been scheduled */
    BLOB_RESERVED, /* it has a place, and waits for other pages to be punched */
    BLOB_GRANTED,  /* the workers have its job */
    BLOB_RESIDENT, /* for a twin: it was compared, and is the same */
    BLOB_FAILED
} blob_state;

/* What is known of a dead daemon's arena. The host keeps it while it has leased bytes. */
typedef struct old_books {
    uint64_t inode, committed_bytes;
    uint64_t leased_bytes; /* the store counts these */
} old_books;

typedef struct blob {
    blob_key key;
    blob_state state;
    bool is_streamed;   /* only streams have asked for it, so it is evicted first */
    bool findable;      /* new leases get this one, and it is worth caching */
    bool leads_family;  /* it is the one that the family's next member is related to */
    bool family_is_own; /* its checksum is contested, so its family is only its own path */
    uint64_t size_bytes, version, serial;
    asset_shape shape;
    uint64_t family, path_hash;
    uint64_t last_admission;  /* so that a lease counts it once */
    size_t ref_counts[TIERS]; /* an original's include those through its twins */
    extent *extent;
    old_books *old; /* in place of an extent, if its bytes are in an old arena */
    list in_cache;

    struct blob *original; /* a twin's */
    list twins, in_original;

    job *job; /* until it is resident */
    uint64_t done_bytes;
    list waiters;
    const struct lease *driver; /* the waiter whose urgency the job has */
} blob;

/* The blob that has the bytes. */
static inline blob *blob_with_bytes(blob *blob) {
    return blob->original ? blob->original : blob;
}

typedef struct store_host {
    void *user;
    /* Returns a zeroed job, with its kind set, that makes the bytes of a wanted's `source`. */
    job *(*make_job)(void *user, const void *source);
    void (*free_job)(void *user, job *job);
    void (*grant)(void *user, job *job);
    void (*rerank)(void *user, job *job, lane *lane, urgency urgency);
    /* False if a thread has the job now. It then comes back soon, to leases_finish_job. */
    bool (*revoke)(void *user, job *job);
    /* Gives the pages back to the system. If that fails, they stay spare and are tried again. */
    bool (*punch)(void *user, range range, bool for_load, uint64_t *cost_ns);
    /* May be NULL. A resident blob is leaving its place. */
    void (*evicted)(void *user, const blob *blob);
} store_host;

typedef struct store_settings {
    uint64_t tick_hz, load_ns, unload_ns, spare_ns;
    uint64_t most_refs; /* for one client */
    size_t step_items;  /* how many members or cells make one step of a long piece of work */
    uint64_t client_bytes, client_heap_bytes, heap_bytes; /* limits, or 0 for none */
} store_settings;

typedef struct store_counts {
    uint64_t hits, evictions, refusals;
    uint64_t leased_bytes, cached_bytes;
    uint64_t blobs, twins, loading_blobs, loading_bytes;
    uint64_t charged_heap_bytes; /* to all accounts */
} store_counts;

typedef struct store {
    store_host host;
    store_settings settings;
    uint64_t now_ns; /* the host keeps this current */
    bool unbudgeted; /* a client is in burst mode */
    store_counts counts;

    allocator allocator;
    footprint footprints[TIERS];
    room room;
    table by_key, by_family;
    table contested; /* families in which equal checksums were found to hide different bytes */
    list cache;      /* least recently used first */
    list idle_twins; /* likewise */
    size_t cached_count, idle_twin_count;
    heap reserved;  /* jobs that wait for pages */
    size_t revoked; /* jobs that nobody wants, whose places a worker may still write to */
    uint64_t serial;
    tick_budget room_budget, unload_budget;

    /* Lists of leases. */
    list events;    /* have moved on, for the host to read */
    list admitting; /* are too large to admit in one step; only the first has begun */
    list reranking; /* are too large to reschedule in one step */
    list prefetch;
    bool has_parked; /* a lease waits for the end of the admission that has begun */

    /* Lists of accounts. */
    list waiting, loading;

    struct worlds *worlds; /* whose cells can give way */
    uint64_t admission_steps;
    size_t draining; /* accounts whose leases the host is ending in steps */
} store;

/* Free the store after a failure too. Every lease must have ended, and every job be back. */
bool store_init(store *store, const store_host *host, uint64_t cap_bytes, uint64_t page_bytes);
void store_free(store *store);
void store_configure(store *store, const store_settings *settings);

/* The blob that a lease would get, or NULL if it would have to be made. */
blob *store_find(const store *store, const wanted *wanted);

/* Finds or makes the blob, and counts a reference to it. Returns NULL when out of memory. */
blob *store_ref(store *store, const wanted *wanted);
void store_ref_again(store *store, blob *blob);

/* The same for the blob at a place in an old arena, for which the cache gives way. It is also NULL
 * if the arena does not have that many bytes. */
blob *store_ref_old(store *store, old_books *old, range place, uint64_t path_hash);

/* After its last reference a blob is cached if it is resident, and otherwise its job is cancelled.
 */
void store_unref(store *store, blob *blob);

/* Counts one of those references in a higher tier too, with a `change` of 1, or takes that back
 * with -1. */
void store_count_tier(store *store, blob *member, tier tier, int change);

/* The heap that all clients take together, with each blob counted once. */
uint64_t store_heap_bytes(const store *store);

/* Finds a new blob its place, evicting if it must. Returns OK, NO_ROOM or NO_MEMORY. */
assetd_status store_reserve(store *store, blob *blob);

typedef enum job_outcome {
    JOB_DONE,
    JOB_FAILED,
    JOB_DIFFERS, /* a twin's bytes were sound, and not those of its original */
    JOB_RESIZED  /* its size was an estimate, and the host now describes it with the true one */
} job_outcome;

/* Takes back a granted job. A blob with no reference is gone after this. */
void store_end_job(store *store, blob *blob, job_outcome outcome);

/* Gives a job its urgency, and sets it going if it is new, at that place among equally urgent ones.
 * A twin's original must be resident. */
void store_schedule(store *store, blob *blob, lane *lane, urgency urgency, uint64_t place);

/* Punches pages, within the budgets: for loads that wait, and spare ones that have stayed unused.
 * Returns the time when it has more to do, or NEVER_NS. */
uint64_t store_step(store *store);

/* Evicts the whole cache, and punches every spare page, with no budget. */
void store_punch_unleased(store *store);

#endif
