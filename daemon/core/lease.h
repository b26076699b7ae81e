/* A client's hold on a set of blobs: an asset with its needs, a group, a prefab or a cell.
 *
 *     IDLE -> RESOLVING -> ADMITTING -> LOADING -> READY        or FAILED, from the middle three
 *
 * The host resolves the lease's name into members. Admission (admission.c) then takes a reference
 * to each member's blob, and reserves all of the missing bytes before it loads any. So half-loaded
 * sets cannot deadlock, and a set that cannot fit fails at once. Bytes under a lease never move or
 * change. */
#ifndef CORE_LEASE_H
#define CORE_LEASE_H

#include "core/account.h"

typedef struct lease lease;

typedef struct lease_resolver {
    /* Calls lease_admit or lease_fail, at once or later. */
    void (*resolve)(lease *lease);
    /* Describes a member, while the lease is being admitted. */
    void (*describe)(lease *lease, size_t index, wanted *wanted);
} lease_resolver;

typedef struct asset_ref {
    blob *blob;
    lease *lease;
    list in_waiters;
} asset_ref;

typedef enum lease_state {
    LEASE_IDLE, /* holds nothing: new, waiting to try again, or a prefetch that gave way */
    LEASE_RESOLVING,
    LEASE_ADMITTING,
    LEASE_LOADING,
    LEASE_READY,
    LEASE_FAILED /* holds nothing */
} lease_state;

struct lease {
    account *account;
    urgency urgency;
    bool prefetch; /* it outlasts the cache, and lets go when another lease needs the room */
    bool is_ahead; /* a guess of a load list, which must leave half of the cap to other leases */
    struct cell_state *cell; /* a cell's */

    lease_state state;
    asset_ref *refs;
    size_t member_count, ref_count, missing_count;
    size_t steps_done;  /* of its admission, or of its rescheduling */
    uint64_t admission; /* a serial number */
    uint64_t turn;      /* its place among the large admissions */
    uint64_t done_bytes, total_bytes;
    uint64_t needed_bytes; /* as `total_bytes`, with twins counted once */
    uint64_t version;      /* the same in every daemon, while the content is */
    uint64_t blobs_hash;   /* equal for two leases that have the very same bytes at their paths */
    uint64_t heap_bytes;   /* charged to its account */

    assetd_status status;
    limit limit; /* that refused it */
    char *cause; /* of a failure. NULL for a limit, NO_ROOM and NO_MEMORY, which the host puts in
                    words */
    uint64_t refused_round; /* when it failed: its account's for a limit, or else the store's */
    list in_events, in_waiting, in_prefetch, in_steps;
};

void lease_init(lease *lease, account *account, urgency urgency);

static inline bool lease_is_starting(const lease *lease) {
    return lease->state == LEASE_RESOLVING || lease->state == LEASE_ADMITTING;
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

/* Does one step of admitting, rescheduling and retrying. */
void leases_step(store *store);
bool leases_have_steps(const store *store);

/* Takes a lease whose progress or state has changed, or returns NULL. */
lease *leases_next_event(store *store);

/* For a granted job: how far it is, and its end. `failure` is for JOB_FAILED. */
void leases_advance_job(store *store, const job *job, uint64_t done_bytes);
void leases_finish_job(store *store, job *job, job_outcome outcome, const error *failure);

#endif
