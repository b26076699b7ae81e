/* Who gets memory when there is not enough. The cap and a client's quota work in the same way, so
 * each call here has a scope: that client's account for its quota, or NULL for the cap.
 *
 * A lease takes its room from these, in order:
 *
 *     the cache, and prefetch             at once, as its blobs are placed (admission.c)
 *     less urgent leases that still load  at once; they wait, and start over (waiting.h)
 *     far cells                           once their games have confirmed (crowding.h)
 *     releases                            by waiting */
#ifndef CORE_ROOM_H
#define CORE_ROOM_H

#include "core/lease.h"

static inline room *room_of(store *store, account *scope) {
    return scope ? &scope->room : &store->room;
}

/* Of the limit that refused the lease, or under which it waits. */
static inline account *quota_scope(const lease *lease) {
    return lease->limit ? lease->account : NULL;
}

uint64_t room_limit_bytes(const store *store, const account *scope);
uint64_t room_used_bytes(const store *store, const account *scope, tier tier);

/* For a real lease that has gathered its blobs. These return true if it may go on. Otherwise it
 * waits, or has failed. The second is for when one of its blobs has found no place after all. */
bool room_find(store *store, lease *lease);
bool room_find_more(store *store, lease *lease);

/* Its blobs have their places, which may take more pages than was counted. It may yet wait or fail.
 */
void room_check_placed(store *store, lease *lease);

/* The large admission that has begun, unless it is this lease's. It may yet give up its room. */
const lease *room_other_admission(const store *store, const lease *lease);

/* The lease waits for the end of that admission. */
void room_park(store *store, lease *lease, limit limit);
void room_end_admission(store *store, lease *lease);

/* A lease can give way from when it begins to load, until it is ready or lets go. */
void room_add_undelivered(store *store, lease *lease);
void room_drop_undelivered(store *store, lease *lease);
void room_deliver(store *store, lease *lease);
void room_set_urgency(store *store, lease *lease, urgency urgency);

#endif
