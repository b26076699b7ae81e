/* What lease.c does for the rest of the core: a lease's references, and the jobs that they wait
 * for.
 */
#ifndef CORE_LEASE_REFS_H
#define CORE_LEASE_REFS_H

#include "core/lease.h"

void lease_set_state(lease *lease, lease_state state);
void lease_announce(store *store, lease *lease);

/* Lets go, and makes room for that many references. False is out of memory. */
bool lease_reset(store *store, lease *lease, size_t member_count);

/* Takes over one reference to the blob, and charges the account. False is out of memory. */
bool lease_add_ref(store *store, lease *lease, blob *blob, uint64_t path_hash);

/* Gives the lease's urgency to the job that a member waits for, and starts that job if it is new.
 */
void lease_drive(store *store, const asset_ref *ref);

/* Counts heap that the lease takes until it lets go. */
void lease_charge(store *store, lease *lease, uint64_t heap_bytes);

/* Drops every reference, and makes the lease idle. It keeps its place if it was waiting. */
void lease_let_go(store *store, lease *lease);

/* Takes the lease out of TIER_STAYING, or puts it back. False is out of memory. */
bool lease_mark_leaving(store *store, lease *lease);
void lease_mark_staying(store *store, lease *lease);

#endif
