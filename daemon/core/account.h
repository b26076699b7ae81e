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

/* Each blob counts once. */
typedef struct holding {
    uint64_t refs, blobs, bytes;
} holding;

/* One client's leases that wait for room. Only waiting.c changes it. */
typedef struct waitlist {
    heap by_rank;
    list by_age;
    size_t count;
    list in_store;
    uint64_t turn;   /* among the clients whose first waiters are equally urgent */
    unsigned passed; /* how many more urgent leases have passed its oldest waiter */

    /* Its clock stands still while the client is away, as in a debugger. */
    uint64_t clock_ns, heard_ns; /* what the clock showed, and when the client was last heard */
    bool is_called;
    uint64_t stalled_ns;     /* by that clock, when room last came */
    uint64_t stalled_serial; /* the store's, at that time */
    uint64_t ahead_count;    /* of the leases that were loading then, those that still are */
    bool counts_own;         /* that count is of its own leases alone */
} waitlist;

typedef struct account {
    const struct lease_resolver *resolver;
    bool unlimited; /* the limits are for clients, and this is the daemon's own */
    lane lane;
    size_t starting_count; /* leases that its next message waits for */

    holding held[TIERS];
    uint64_t twin_refs, missing_refs;
    /* For each blob with bytes, how many references it has: from real leases, from those of them
     * that are leaving, and from prefetches. */
    table charges, leaving_charges, prefetch_charges;
    uint64_t own_heap_bytes;
    uint64_t refusals; /* for the host to count */

    room room; /* under its quota */
    waitlist waitlist;
    heap undelivered; /* least urgent first */
    list in_loading;
    size_t leaving_count, overdue_count; /* cells that it must confirm, and should have by now */

    uint64_t claimed_refs; /* real ones that end when a copy comes, so limits.leases skips them */
    uint64_t drop_count;   /* of members, ever */
    size_t pin_count;
    size_t prefetch_count; /* with those that hold nothing */
    list prefetch;         /* its leases that can give way, oldest first */
} account;

void account_init(account *account, const struct lease_resolver *resolver);

/* Its leases must have ended. */
void account_free(account *account);

/* There may be more room now, so what the cap or this account's limits kept out may try again. */
static inline void account_allow_retries(store *store, account *account) {
    store->room.retry_round++;
    account->room.retry_round++;
}

/* Counts a lease's reference to a member. False is out of memory. */
bool account_add_ref(account *account, blob *member, bool prefetch);
void account_drop_ref(account *account, blob *member, bool prefetch);

/* Counts one of its real references as leaving, and as staying again. False is out of memory. */
bool account_mark_leaving(account *account, blob *member);
void account_mark_staying(account *account, blob *member);

/* Counts heap that is taken for this client alone, and is then freed. */
void account_charge(store *store, account *account, uint64_t heap_bytes);
void account_refund(store *store, account *account, uint64_t heap_bytes);

/* What was charged, and the records of its blobs, even if it shares them. */
uint64_t account_heap_bytes(const account *account);

/* The most that it could hold in the arena: its quota, or else the cap. */
uint64_t account_most_bytes(const store *store, const account *account);

/* Its quota, or 0 for none; and what counts against that. */
uint64_t account_quota_bytes(const store *store, const account *account);
uint64_t account_used_bytes(const store *store, const account *account, tier tier);

bool account_is_past_quota(const store *store, const account *account, tier tier);
bool account_is_past_leases(const store *store, const account *account, tier tier);

/* How much of the limits on the heap something may use, in halves. */
typedef enum heap_share {
    HEAP_HALF = 1, /* prefetch */
    HEAP_WHOLE = 2,
    HEAP_DOUBLE = 4 /* what cannot be refused without harm */
} heap_share;

/* The limit on the heap that it is past, or LIMIT_NONE. */
limit account_heap_limit(const store *store, const account *account, heap_share share);

#endif
