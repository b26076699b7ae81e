/* The leases that wait for room, in the order of the load queue.
 *
 * Each client has a waitlist. Its first waiter lacks room under the client's quota, or under the
 * cap. The most urgent of those that wait under the cap is the first waiter, and freed room is kept
 * for it. Clients with equally urgent waiters take turns. A client that has
 * much loading already is passed over until some of that has arrived.
 *
 * A waiter gives up once no room has come for two seconds. That time does not count while leases
 * from before are still loading, since a game cannot release what it has yet to get. Nor does it
 * count while the client is away. Such a client keeps no room from the others. */
#ifndef CORE_WAITING_H
#define CORE_WAITING_H

#include "core/lease.h"

/* The urgency with which a lease takes room from others. A loading screen only lifts the budget for
 * its cells, or they and the requests that outrank them would take turns. */
static inline urgency lease_claim(const lease *lease) {
    urgency claim = lease->urgency;
    claim.waited = lease_is_blocked(lease);
    return claim;
}

/* The urgency with which a lease keeps its place. It is higher for one that was passed over. */
urgency lease_rank(const lease *lease);

/* Whether `a` has the better right to memory, if both are one client's. */
bool lease_ranks_before(const lease *a, const lease *b);

/* The waiter, if any, that has the right to the room that this lease would take: under its quota if
 * `limit` is LIMIT_CLIENT_BYTES, and otherwise under the cap. */
const lease *waiting_ahead_of(const store *store, const lease *lease, limit limit);

/* The lease lets go, and waits under that limit. `short_bytes` is what it lacks, or 0 if it is not
 * its turn. A lease that was waiting keeps its place. */
void waiting_add(store *store, lease *lease, limit limit, uint64_t short_bytes);

/* The lease loses what it had, and is admitted again in its turn. A prefetch only lets go. */
void waiting_start_over(store *store, lease *lease, limit limit);

/* These do nothing to a lease that does not wait. The first returns whether it did. */
bool waiting_remove(lease *lease);
void waiting_set_urgency(lease *lease, urgency urgency);

/* Has each client's first waiter try again, though no room has come. */
void waiting_retry_all(const store *store);

/* The lease has got its room, perhaps past waiters; and later it has ceased to load. */
void waiting_note_admitted(store *store, const lease *lease, bool has_waited);
void waiting_note_loaded(store *store, const lease *lease);

/* Whether the waiter, which now lacks that much, has waited in vain for long enough. */
bool waiting_gives_up(const store *store, const lease *lease, uint64_t short_bytes);

/* Calls the clients that have been silent, and returns a waiter that should try again, or NULL. */
lease *waiting_step(store *store);
uint64_t waiting_due_ns(const store *store);

#endif
