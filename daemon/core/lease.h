/* A client's hold on a set of blobs: an asset with its needs, a group, a prefab or a cell.
 *
 *     IDLE -> RESOLVING -> SIZING -> ADMITTING -> LOADING -> READY    or FAILED, from those between
 *                                      ^   |         |
 *                                      |   v         | a more urgent lease needs its room
 *                                     WAITING <------'
 *
 * The host resolves the lease's name into members. If it has to read some to learn their sizes,
 * that is a job in the queue. Admission (admission.c) then takes a reference to each member's blob,
 * and reserves all of the missing bytes before it loads any. A lease that waits holds nothing, so
 * sets cannot deadlock. A ready lease is never taken, and the bytes under it never move or change.
 */
#ifndef CORE_LEASE_H
#define CORE_LEASE_H

#include "core/account.h"

typedef struct lease lease;

typedef struct lease_resolver {
    /* Calls lease_admit or lease_fail, at once or later. */
    void (*resolve)(lease *lease);
    /* Describes a member, at any time from lease_admit until the lease is ready or has failed. */
    void (*describe)(lease *lease, size_t index, wanted *wanted);
    /* Asks the client for a sign of life, which goes to leases_hear. */
    void (*call)(account *account);
    /* A listed prefetch must give way. Ends or keeps it, or another prefetch of its list. */
    void (*take_back)(lease *lease);
} lease_resolver;

typedef struct asset_ref {
    blob *blob; /* or NULL, for a member that was dropped or not restored */
    lease *lease;
    list in_waiters;
} asset_ref;

typedef enum lease_state {
    LEASE_IDLE, /* holds nothing: new, or a prefetch that gave way */
    LEASE_RESOLVING,
    LEASE_SIZING,
    LEASE_ADMITTING,
    LEASE_WAITING, /* for room, and holds nothing */
    LEASE_LOADING,
    LEASE_READY,
    LEASE_FAILED /* holds nothing */
} lease_state;

/* What a lease does when it lacks room. */
typedef enum patience {
    PATIENCE_FULL,      /* it waits while room can come */
    PATIENCE_IF_COMING, /* it waits only for its turn, or for cells that are leaving */
    PATIENCE_NONE       /* it fails, and since it cannot wait it never gives way either */
} patience;

struct lease {
    account *account;
    urgency urgency;
    patience patience;
    bool prefetch;   /* it outlasts the cache, and lets go when another lease needs the room */
    bool is_listed;  /* a load list's prefetch. Its client's messages do not wait for it */
    bool is_passing; /* a stream's next range. They do not wait for that either */
    bool is_pin;     /* its client can let go of it even while it is blocked */
    struct cell_state *cell; /* a cell's */

    lease_state state;
    job *sizing; /* in LEASE_SIZING */
    asset_ref *refs;
    size_t member_count, ref_count, missing_count;
    size_t steps_done;  /* of its admission, or of its rescheduling */
    uint64_t serial;    /* of its arrival */
    uint64_t admission; /* a serial number: of its admission's start, and then of its end */
    uint64_t turn;      /* its place among the large admissions */
    uint64_t done_bytes, total_bytes;
    uint64_t needed_bytes;  /* as `total_bytes`, with twins counted once */
    uint64_t dropped_bytes; /* no longer in `total_bytes`. Even an empty member adds one */
    uint64_t version;       /* the same in every daemon, while the content is */
    uint64_t blobs_hash;    /* equal for two leases that have the very same bytes at their paths */
    uint64_t heap_bytes;    /* charged to its account */

    /* What its last admission found. */
    size_t hit_count;
    bool is_streamed;
    uint64_t new_bytes, new_quota_bytes; /* what it adds under the cap, and under its quota */
    uint64_t lacking_bytes;              /* the same as pages count it, if it lacked room */
    bool is_undelivered;                 /* it loads, and can give way */
    bool is_leaving;                     /* so it is not in TIER_STAYING */

    struct {
        uint64_t since_ns, clock_ns; /* when it began, also by its waitlist's clock */
        uint64_t aged_ns;            /* the deadline that it got for being passed over, or 0 */
        uint64_t short_bytes;        /* the least that it has lacked, or 0 before its turn */
        unsigned start_over_count;
        uint64_t retry_ns; /* a large lease pauses between its tries */
    } wait;

    assetd_status status;
    limit limit;          /* that refused it, or under which it waits; none is the cap */
    bool was_behind;      /* when it was refused for room: a waiter was ahead of it */
    uint64_t short_bytes; /* and by how much it passed the limit, which can be 0 */
    char *cause; /* of a failure. The host has the words for a limit, NO_ROOM and NO_MEMORY */
    uint64_t refused_round; /* the cap's retry round then, or that of the room it waits for, or 0 */
    list in_events, in_store_prefetch, in_prefetch, in_steps;
    list in_waitlist;
    heap_node by_rank; /* in its waitlist, or among the undelivered */
};

void lease_init(lease *lease, account *account, urgency urgency);

static inline bool lease_is_starting(const lease *lease) {
    return lease->state >= LEASE_RESOLVING && lease->state <= LEASE_ADMITTING;
}

static inline bool lease_is_admitted(const lease *lease) {
    return lease->state == LEASE_LOADING || lease->state == LEASE_READY;
}

static inline bool lease_is_far(const lease *lease) {
    return lease->urgency.farness > 0;
}

/* Its client is in assetd_wait. One that waits for a world returns to confirm cells. */
static inline bool lease_is_blocked(const lease *lease) {
    return lease->urgency.waited && !lease->cell;
}

/* Where a member of a ready lease lies in the arena. */
static inline range lease_place(const lease *lease, size_t index) {
    const blob *blob = blob_with_bytes(lease->refs[index].blob);
    return (range){blob->extent->offset, blob->size_bytes};
}

/* A lease's version is the sum of these for its members. */
uint64_t member_version(uint64_t path_hash, uint64_t entry_version);

/* Starts an idle or a failed lease. Whatever comes of it is in the events. */
void lease_acquire(store *store, lease *lease);

/* For the host's `resolve`. A small lease is admitted at once, and a large one by leases_step. */
void lease_admit(store *store, lease *lease, size_t member_count);
void lease_fail(store *store, lease *lease, assetd_status status, const char *cause);
void lease_refuse(store *store, lease *lease, limit limit);

/* For `resolve` too. Grants a job that has no blob, which the host ends itself. */
void lease_size(store *store, lease *lease, job *sizing);

/* Makes a lease of nothing ready. No limit refuses it, so it can stand for work that is done. */
void lease_admit_empty(store *store, lease *lease);

/* Has the account's prefetch give way while it is past a limit on the heap. Returns the limit that
 * it is still past, or LIMIT_NONE. */
limit leases_fit_heap(store *store, account *account);

/* Makes an idle lease ready, with no event, as a copy of a ready lease or of one member of it.
 * False is out of memory. */
bool lease_copy(store *store, lease *copy, const lease *from);
bool lease_copy_member(store *store, lease *copy, const lease *from, size_t index,
                       uint64_t path_hash);

/* Goes on with a copy of a ready or a restored lease, which is whole once it has as many
 * references. */
bool lease_copy_some(store *store, lease *copy, const lease *from, size_t most_refs);

/* Charges an idle lease for bytes that its client has from an earlier daemon. That needs no room,
 * since they are there already. Only the client says so, so what would pass its limits is left out.
 */
void lease_add_old(store *store, lease *lease, size_t index, old_books *old, range place,
                   uint64_t path_hash);

static inline bool lease_holds(const lease *lease, size_t index) {
    return index < lease->ref_count && lease->refs[index].blob;
}

/* Lets go of one member of a ready or a restored lease, if it holds that. The version stays. */
void lease_drop(store *store, lease *lease, size_t index);

void lease_mark_pin(lease *lease);

/* Whether that much is within what load lists may hold: half of what the account can have. */
bool lease_fits_list_share(const store *store, const account *account, uint64_t bytes,
                           uint64_t refs);

/* The client has claimed this ready prefetch, and its copy is on the way. It becomes a real lease.
 */
void lease_keep_claimed(store *store, lease *lease);

void lease_reschedule(store *store, lease *lease, urgency urgency);

/* Whether the lease would fit under the cap and its quota if nothing else were leased. */
bool lease_could_fit(const store *store, const lease *lease);

/* Lets go of everything. The caller then frees the lease. */
void lease_end(store *store, lease *lease);

/* For a lease that is about to end: lets go of one step's worth of it. Returns true once lease_end
 * has no more than a step to do. */
bool lease_shrink(store *store, lease *lease);

/* Between these, the host is ending leases in steps, and a lease that lacks room waits for it. */
void leases_begin_draining(store *store);
void leases_end_draining(store *store);

/* Does one step of admitting and rescheduling. The next is due at that time, or at NEVER_NS. */
void leases_step(store *store);
uint64_t leases_due_ns(const store *store);

/* The client has sent something, so it is not stopped. */
void leases_hear(const store *store, account *account);

/* The waiter for which the cap's freed room is kept, or NULL. */
const lease *leases_first_waiter(const store *store);

/* Whether the account has waiters, and has not been heard of late. They then keep no room. */
bool leases_is_away(const store *store, const account *account);

/* Takes a lease whose progress or state has changed, or returns NULL. */
lease *leases_next_event(store *store);

/* For a granted job: how far it is, and its end. `failure` is for JOB_FAILED. */
void leases_advance_job(store *store, const job *job, uint64_t done_bytes);
void leases_finish_job(store *store, job *job, job_outcome outcome, const error *failure);

#endif
