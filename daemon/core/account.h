/* What one client holds, in the arena and in the daemon's heap, and the limits on that. */
#ifndef CORE_ACCOUNT_H
#define CORE_ACCOUNT_H

#include "core/store.h"

typedef enum limit {
    LIMIT_NONE,
    LIMIT_LEASES,
    LIMIT_CLIENT_BYTES,
    LIMIT_CLIENT_HEAP,
    LIMIT_HEAP,
    LIMIT_KINDS
} limit;

typedef struct account {
    const struct lease_resolver *resolver;
    bool unlimited; /* the limits are for clients, and this is the daemon's own */
    lane lane;
    size_t starting_count; /* leases that are resolving or admitting */
    uint64_t retry_round;  /* rises whenever it may have more room under its limits */

    uint64_t ref_count; /* one for each member of each lease */
    uint64_t twin_refs, missing_refs;
    /* For each blob with bytes, how many of those refer to it: from real leases, and prefetches. */
    table charges, prefetch_charges;
    uint64_t blob_count, held_bytes; /* of those blobs, once each */
    uint64_t own_heap_bytes;

    uint64_t refusals; /* for the host to count */

    size_t prefetch_count; /* with those that hold nothing */
    list prefetch;         /* its leases that can give way, oldest first */
    struct {
        uint64_t refs, blobs, bytes;
    } prefetched; /* what would come free if they all did */
} account;

void account_init(account *account, const struct lease_resolver *resolver);

/* Its leases must have ended. */
void account_free(account *account);

/* Counts a lease's reference to a member. False is out of memory. */
bool account_add_ref(account *account, blob *member, bool prefetch);
void account_drop_ref(account *account, blob *member, bool prefetch);

/* Counts heap that is taken for this client alone, and is then freed. */
void account_charge(store *store, account *account, uint64_t heap_bytes);
void account_refund(store *store, account *account, uint64_t heap_bytes);

/* There may be more room now, so what the cap or this account's limits refused may try again. */
static inline void account_allow_retries(store *store, account *account) {
    store->counts.retry_round++;
    account->retry_round++;
}

/* What was charged, and the records of its blobs, even if it shares them. */
uint64_t account_heap_bytes(const account *account);

/* The most that it could hold in the arena: its quota, or else the cap. */
uint64_t account_most_bytes(const store *store, const account *account);

/* Whether it is past limits.client_bytes or limits.leases. */
bool account_is_past_quota(const store *store, const account *account, bool with_prefetch);
bool account_is_past_leases(const store *store, const account *account, bool with_prefetch);

/* How much of the limits on the heap something may use, in halves. */
typedef enum heap_share {
    HEAP_HALF = 1, /* prefetch */
    HEAP_WHOLE = 2,
    HEAP_DOUBLE = 4 /* what cannot be refused without harm */
} heap_share;

/* The limit on the heap that it is past, or LIMIT_NONE. */
limit account_heap_limit(const store *store, const account *account, heap_share share);

#endif
