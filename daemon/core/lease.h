/* A client's hold on a set of assets: one with its needs, a group, a prefab or a cell.
 *
 * A lease reserves all of its missing bytes before it loads any, so half-loaded sets cannot
 * deadlock, and one that cannot fit fails at once. Bytes under a lease never move or change. */
#ifndef CORE_LEASE_H
#define CORE_LEASE_H

#include "core/store.h"

typedef struct account {
    lane lane;
    list leases;
    uint64_t refs; /* one for each asset of each lease */
    uint64_t held_bytes;
} account;

typedef struct asset_ref {
    asset *asset;
    struct lease *lease;
    list in_waiters;
} asset_ref;

typedef enum lease_state {
    LEASE_IDLE, /* holds nothing: new, parked, or a prefetch lease that has let go */
    LEASE_LOADING,
    LEASE_READY,
    LEASE_FAILED /* holds nothing */
} lease_state;

typedef struct lease {
    account *account;
    urgency urgency;
    /* A prefetch lease fetches ahead. It outlasts the cache, and lets go when another needs the
     * room.
     */
    bool prefetch;
    struct cell_state *cell_state; /* a cell's */

    lease_state state;
    asset_ref *refs;
    size_t ref_count, ref_capacity, missing_count;
    uint64_t done_bytes, total_bytes;
    uint64_t version;
    assetd_status status;
    char *cause; /* of a failure. NULL for NO_ROOM and NO_MEMORY, which the host puts in words */
    list in_account, in_events, in_waiting;
} lease;

void account_init(account *account);
void lease_init(lease *lease, account *account, urgency urgency);

/* Starts an idle or a failed lease. Whatever comes of it is in the events. */
void lease_acquire(store *store, lease *lease);

/* For the host's `fill`. */
bool lease_add(store *store, lease *lease, const wanted *wanted, error *error);

/* A lease's version is the sum of these for its assets. */
uint64_t version_of(uint64_t path_hash, uint64_t asset_version);

void lease_fail(store *store, lease *lease, assetd_status status, const char *cause);
void lease_reschedule(store *store, lease *lease, urgency urgency);

/* Lets go of everything. The caller then frees the lease. */
void lease_end(store *store, lease *lease);

/* Takes a lease whose progress or state has changed, or gives NULL. */
lease *leases_next_event(store *store);

/* For a granted job: how far it is, and its end. `failure` is NULL if it loaded. */
void leases_advance_job(store *store, const job *job, uint64_t done_bytes);
void leases_finish_job(store *store, job *job, const error *failure);

#endif
