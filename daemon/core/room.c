#include "core/room.h"

#include "base/array.h"
#include "core/crowding.h"
#include "core/lease_refs.h"
#include "core/waiting.h"

uint64_t room_limit_bytes(const store *store, const account *scope) {
    return scope ? account_quota_bytes(store, scope) : store->allocator.cap_bytes;
}

uint64_t room_used_bytes(const store *store, const account *scope, tier tier) {
    return scope ? account_used_bytes(store, scope, tier)
                 : footprint_bytes(&store->footprints[tier]);
}

static bool gives_way_before(const heap_node *a, const heap_node *b) {
    return lease_ranks_before(CONTAINER_OF(b, lease, by_rank), CONTAINER_OF(a, lease, by_rank));
}

static void count_undelivered(room *room, uint64_t bytes, int change) {
    room->undelivered_count += (uint64_t)change;
    room->undelivered_bytes += (uint64_t)change * bytes;
}

/* A far cell gives way as a cell, whether it has loaded or not. */
void room_add_undelivered(store *store, lease *lease) {
    account *account = lease->account;
    if (lease->prefetch || lease->patience == PATIENCE_NONE || lease_is_far(lease))
        return;
    if (!account->undelivered.first)
        list_append(&store->loading, &account->in_loading);
    account->undelivered.before = gives_way_before;
    heap_add(&account->undelivered, &lease->by_rank);
    lease->is_undelivered = true;
    lease->admission = ++store->serial;
    count_undelivered(&store->room, lease->new_bytes, 1);
    count_undelivered(&account->room, lease->new_quota_bytes, 1);
}

void room_drop_undelivered(store *store, lease *lease) {
    account *account = lease->account;
    if (!lease->is_undelivered)
        return;
    heap_remove(&account->undelivered, &lease->by_rank);
    if (!account->undelivered.first)
        list_remove(&account->in_loading);
    lease->is_undelivered = false;
    count_undelivered(&store->room, lease->new_bytes, -1);
    count_undelivered(&account->room, lease->new_quota_bytes, -1);
    waiting_note_loaded(store, lease);
}

/* It may now be the first waiter's turn to make cells leave. */
void room_deliver(store *store, lease *lease) {
    if (lease->is_undelivered && !list_empty(&store->waiting))
        account_allow_retries(store, lease->account);
    room_drop_undelivered(store, lease);
}

void room_set_urgency(store *store, lease *lease, urgency urgency) {
    heap *undelivered = &lease->account->undelivered;
    if (urgency.farness > 0)
        room_drop_undelivered(store, lease);
    waiting_set_urgency(lease, urgency);
    if (lease->is_undelivered)
        heap_remove(undelivered, &lease->by_rank);
    lease->urgency = urgency;
    if (lease->is_undelivered)
        heap_add(undelivered, &lease->by_rank);
    else if (lease->state == LEASE_LOADING && lease->cell)
        room_add_undelivered(store, lease);
    if (lease->state == LEASE_LOADING && !list_empty(&store->waiting))
        account_allow_retries(store, lease->account);
}

const lease *room_other_admission(const store *store, const lease *asking) {
    const lease *large =
        list_empty(&store->admitting) ? NULL : CONTAINER_OF(store->admitting.next, lease, in_steps);
    return large && large != asking && large->steps_done > 0 ? large : NULL;
}

void room_park(store *store, lease *lease, limit limit) {
    store->has_parked = true;
    waiting_add(store, lease, limit, UINT64_MAX);
}

void room_end_admission(store *store, lease *lease) {
    if (store->admitting.next == &lease->in_steps && store->has_parked) {
        store->has_parked = false;
        waiting_retry_all(store);
    }
    list_remove(&lease->in_steps);
}

/* One lease's search for room in one scope. */
typedef struct search {
    store *store;
    lease *lease;
    account *scope;
    uint64_t extra_bytes; /* that it needs beyond what is counted for it */
} search;

static limit limit_of(const search *search) {
    return search->scope ? LIMIT_CLIENT_BYTES : LIMIT_NONE;
}

static uint64_t short_bytes(const search *search) {
    uint64_t bytes = room_used_bytes(search->store, search->scope, TIER_REAL) + search->extra_bytes;
    return bytes - MIN(bytes, room_limit_bytes(search->store, search->scope));
}

static bool refuse(const search *search) {
    store *store = search->store;
    lease *lease = search->lease;
    uint64_t with_bytes = room_used_bytes(store, search->scope, TIER_REAL) + search->extra_bytes;
    lease->short_bytes = short_bytes(search);
    lease->was_behind = !lease->is_streamed && waiting_ahead_of(store, lease, limit_of(search));
    if (search->scope)
        lease_refuse(store, lease, LIMIT_CLIENT_BYTES);
    else
        lease_fail(store, lease, ASSETD_NO_ROOM, NULL);
    lease->lacking_bytes = with_bytes - room_used_bytes(store, search->scope, TIER_REAL);
    return false;
}

static bool wait_for_room(const search *search, uint64_t short_bytes) {
    if (short_bytes > 0 && waiting_gives_up(search->store, search->lease, short_bytes))
        return refuse(search);
    waiting_add(search->store, search->lease, limit_of(search), short_bytes);
    return false;
}

/* Between two clients' leases of one urgency, neither gives way. */
static lease *least_urgent(const search *search) {
    const lease *asking = search->lease;
    lease *least = NULL;
    LIST_EACH (link, &search->store->loading) {
        const account *owner = CONTAINER_OF(link, account, in_loading);
        lease *each = CONTAINER_OF(owner->undelivered.first, lease, by_rank);
        int order = urgency_compare(lease_claim(asking), lease_rank(each));
        bool is_own = owner == asking->account;
        if ((is_own || !search->scope) &&
            (order < 0 || (order == 0 && is_own && asking->serial < each->serial)) &&
            (!least || lease_ranks_before(least, each)))
            least = each;
    }
    return least;
}

static void take_undelivered(const search *search) {
    for (lease *least; short_bytes(search) > 0 && (least = least_urgent(search));)
        waiting_start_over(search->store, least, limit_of(search));
}

/* A client that is blocked can release nothing, so only other clients can make room for it. But
 * while it has claimed leases, releases may be on their way, and other threads can end its pins. */
static bool is_hopeless(const search *search) {
    const store *store = search->store;
    const account *account = search->lease->account;
    if (!lease_is_blocked(search->lease) || account->claimed_refs > 0 || account->pin_count > 0)
        return false;
    uint64_t own_bytes = account->held[TIER_REAL].bytes;
    return search->scope || store->footprints[TIER_REAL].blobs == account->held[TIER_REAL].blobs ||
           own_bytes >= store->allocator.cap_bytes + account->room.undelivered_bytes;
}

/* While memory is short, a client that does not confirm its cells gets no new ones. */
static bool is_unconfirming(const lease *lease) {
    return lease->cell && lease->account->overdue_count > 0;
}

static bool can_wait(const search *search) {
    return search->lease->patience != PATIENCE_NONE && !is_hopeless(search) &&
           !is_unconfirming(search->lease);
}

/* Returns whether the lease has room now or soon. One that is not `patient` takes nothing from
 * others unless that can be enough. */
static bool take_room(const search *search, bool is_patient) {
    store *store = search->store;
    lease *lease = search->lease;
    bool is_far = lease_is_far(lease);
    if (is_far && !crowding_make_room(store, lease, search->scope, search->extra_bytes, true))
        return false;
    if (is_patient || short_bytes(search) <= room_of(store, search->scope)->undelivered_bytes)
        take_undelivered(search);
    return is_far || short_bytes(search) == 0 ||
           crowding_make_room(store, lease, search->scope, search->extra_bytes, can_wait(search));
}

static bool make_room(const search *search) {
    store *store = search->store;
    lease *lease = search->lease;
    bool is_rationed = room_of(store, search->scope)->crowded_ns &&
                       (lease_is_far(lease) || is_unconfirming(lease));
    if (short_bytes(search) == 0 && !is_rationed)
        return true;
    const struct lease *large = room_other_admission(store, lease);
    if (large && (!search->scope || large->account == lease->account)) {
        room_park(store, lease, limit_of(search));
        return false;
    }
    if (!search->scope && store->draining > 0)
        return wait_for_room(search, MAX(short_bytes(search), 1));
    if (is_unconfirming(lease))
        return refuse(search);

    bool is_patient = can_wait(search) && !lease_is_far(lease) && lease->patience == PATIENCE_FULL;
    bool is_coming = take_room(search, is_patient);
    if (is_coming && short_bytes(search) == 0)
        return true;
    return can_wait(search) && (is_patient || is_coming)
               ? wait_for_room(search, short_bytes(search))
               : refuse(search);
}

/* A stream has a small, fixed buffer, and falls silent if it waits. So it passes the waiters. A
 * lease that cannot wait passes one if there is room for both. */
static bool find_in_scope(store *store, lease *lease, account *scope) {
    search search = {store, lease, scope, 0};
    const struct lease *ahead =
        lease->is_streamed ? NULL : waiting_ahead_of(store, lease, limit_of(&search));
    if (!ahead)
        return make_room(&search);
    uint64_t both_short_bytes =
        short_bytes(&(struct search){store, lease, scope, ahead->new_bytes});
    if (lease->patience == PATIENCE_NONE)
        return both_short_bytes == 0 || refuse(&search);
    if (lease->cell && both_short_bytes > 0) /* so that it need not wait twice for a confirmation */
        crowding_cut_grace(lease->cell, both_short_bytes);
    bool has_hope =
        can_wait(&search) || short_bytes(&search) <= room_of(store, scope)->undelivered_bytes;
    return has_hope ? wait_for_room(&search, 0) : refuse(&search);
}

/* A lease needs no room for the blobs that are held already, even past a quota that was lowered.
 * But those of a large admission have yet to be found room themselves. */
bool room_find(store *store, lease *lease) {
    account *account = lease->account;
    /* It kept its place while it gathered, or the loads that it displaced would have come back. */
    if (lease->patience == PATIENCE_NONE)
        waiting_remove(lease);
    const struct lease *large = room_other_admission(store, lease);
    bool needs_quota = account_quota_bytes(store, account) &&
                       (lease->new_quota_bytes > 0 || (large && large->account == account));
    if (!lease_could_fit(store, lease) && (needs_quota || lease->new_bytes > 0))
        return refuse(&(search){store, lease, needs_quota ? account : NULL, 0});
    return (!needs_quota || find_in_scope(store, lease, account)) &&
           ((lease->new_bytes == 0 && !large) || find_in_scope(store, lease, NULL));
}

/* Otherwise it would load, make way for the eighth that is kept free, and load again. */
void room_check_placed(store *store, lease *lease) {
    if (lease_is_far(lease) && !lease->prefetch && lease->new_bytes > 0 &&
        crowding_lacks_free_room(store))
        make_room(&(search){store, lease, NULL, 0});
}

/* A cancelled load keeps its place until its worker has let go. Otherwise the count was too low, as
 * it can be by a page or two for each blob. */
bool room_find_more(store *store, lease *lease) {
    uint64_t cap_bytes = store->allocator.cap_bytes;
    uint64_t used_bytes = room_used_bytes(store, NULL, TIER_REAL);
    search search = {store, lease, NULL, cap_bytes - MIN(cap_bytes, used_bytes) + 1};
    return store->revoked > 0 ? wait_for_room(&search, store->allocator.page_bytes)
                              : make_room(&search);
}
