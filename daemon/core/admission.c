/* Admits a lease in three passes over its members: gather their blobs, reserve the missing ones,
 * and start their jobs. A small lease does all that at once. Large ones take turns, a step at a
 * time, so that the host can answer its clients in between.
 *
 * Gathering evicts nothing, and shows what room the lease needs. Only once room.c has found that
 * does anything give way here: the client's own prefetch for its limits, and the cache and then
 * all prefetch for the cap. */
#include "base/array.h"
#include "core/cell_state.h"
#include "core/lease_refs.h"
#include "core/room.h"
#include "core/waiting.h"

#include <inttypes.h>
#include <string.h>

enum { GATHER, RESERVE, START, PASSES };

void lease_acquire(store *store, lease *lease) {
    lease_reset(store, lease, 0);
    if (lease->serial == 0)
        lease->serial = ++store->serial;
    lease_set_state(lease, LEASE_RESOLVING);
    lease->account->resolver->resolve(lease);
}

void lease_size(store *store, lease *lease, job *sizing) {
    lease_set_state(lease, LEASE_SIZING);
    lease->sizing = sizing;
    sizing->lane = &lease->account->lane;
    sizing->urgency = lease->urgency;
    sizing->place = lease->serial;
    sizing->serial = ++store->serial;
    sizing->arrived_ns = store->now_ns;
    store->host.grant(store->host.user, sizing);
}

static bool take_member(store *store, lease *lease, const wanted *wanted, error *error) {
    if (wanted->size_bytes >= store->allocator.cap_bytes) {
        lease->total_bytes = lease->needed_bytes = wanted->size_bytes;
        return FAIL(error, ASSETD_NO_ROOM,
                    "%s: its %" PRIu64 " bytes are larger than the memory cap of %" PRIu64
                    " can hold; raise memory.cap",
                    wanted->path, wanted->size_bytes, store->allocator.cap_bytes);
    }
    lease_charge(store, lease, strlen(wanted->path) * 2); /* in the host's list, and in its job */
    uint64_t newest = store->serial;
    blob *blob = store_ref(store, wanted);
    lease->hit_count += blob && blob->serial <= newest;
    lease->is_streamed = wanted->is_streamed;
    return (blob && lease_add_ref(store, lease, blob, wanted->path_hash)) || fail_no_memory(error);
}

static lease *first_of(const list *steps) {
    return list_empty(steps) ? NULL : CONTAINER_OF(steps->next, lease, in_steps);
}

/* The newest prefetch is the farthest ahead. These return false if there is none. */
static bool drop_prefetch(store *store, lease *prefetch) {
    if (prefetch->is_listed) {
        prefetch->account->resolver->take_back(prefetch);
    } else {
        lease_let_go(store, prefetch);
        lease_announce(store, prefetch);
    }
    return true;
}

static bool drop_any_prefetch(store *store) {
    return !list_empty(&store->prefetch) &&
           drop_prefetch(store, CONTAINER_OF(store->prefetch.prev, lease, in_store_prefetch));
}

static bool drop_own_prefetch(store *store, account *account) {
    return !list_empty(&account->prefetch) &&
           drop_prefetch(store, CONTAINER_OF(account->prefetch.prev, lease, in_prefetch));
}

limit leases_fit_heap(store *store, account *account) {
    limit passed;
    while ((passed = account_heap_limit(store, account, HEAP_WHOLE)) &&
           drop_own_prefetch(store, account))
        continue;
    return passed;
}

static void fit_own_prefetch(store *store, account *account) {
    while (!list_empty(&account->prefetch) && (account_is_past_quota(store, account, TIER_ANY) ||
                                               account_is_past_leases(store, account, TIER_ANY)))
        drop_own_prefetch(store, account);
}

static bool is_past_list_share(const store *store, const account *account) {
    const holding *any = &account->held[TIER_ANY], *real = &account->held[TIER_REAL];
    return !lease_fits_list_share(store, account, any->bytes - real->bytes,
                                  any->refs - real->refs + account->claimed_refs);
}

/* A real lease's quota is for room.c. */
static limit passed_limit(store *store, const lease *lease) {
    account *account = lease->account;
    if (account_is_past_leases(store, account, lease->prefetch ? TIER_ANY : TIER_REAL))
        return LIMIT_LEASES;
    if (!lease->prefetch)
        return leases_fit_heap(store, account);
    return account_is_past_quota(store, account, TIER_ANY) ||
                   (lease->is_listed && is_past_list_share(store, account))
               ? LIMIT_CLIENT_BYTES
               : account_heap_limit(store, account, HEAP_HALF);
}

static void keep_to_limits(store *store, lease *asking) {
    limit passed = passed_limit(store, asking);
    if (!passed)
        return;
    const lease *large = room_other_admission(store, asking);
    if (large && large->account == asking->account && !asking->prefetch &&
        lease_could_fit(store, asking))
        room_park(store, asking, passed);
    else
        lease_refuse(store, asking, passed);
}

static void gather(store *store, lease *lease, size_t index) {
    wanted wanted;
    error error;
    lease->account->resolver->describe(lease, index, &wanted);
    if (!take_member(store, lease, &wanted, &error))
        lease_fail(store, lease, error.status, error.text);
    else if (!lease->prefetch)
        keep_to_limits(store, lease);
}

/* A prefetch takes only room that nobody holds or waits for. */
static void check_room(store *store, lease *lease) {
    if (!lease->prefetch) {
        if (!room_find(store, lease))
            return;
        uint64_t claimed_refs = lease->account->claimed_refs;
        fit_own_prefetch(store, lease->account);
        if (lease->account->claimed_refs > claimed_refs) /* it had counted on their room */
            room_find(store, lease);
    } else if (waiting_ahead_of(store, lease, LIMIT_NONE)) {
        lease_fail(store, lease, ASSETD_NO_ROOM, NULL);
    }
}

static assetd_status place(store *store, blob *blob) {
    bool fits = room_used_bytes(store, NULL, TIER_ANY) <= store->allocator.cap_bytes;
    return blob->extent ? ASSETD_OK : fits ? store_reserve(store, blob) : ASSETD_NO_ROOM;
}

static void reserve(store *store, lease *lease, blob *blob) {
    assetd_status status;
    while ((status = place(store, blob)) == ASSETD_NO_ROOM && !lease->prefetch)
        if (!drop_any_prefetch(store) && !room_find_more(store, lease))
            return;
    if (status != ASSETD_OK)
        lease_fail(store, lease, status, NULL);
}

static void end_admission(store *store, lease *lease) {
    room_end_admission(store, lease);
    if (lease->prefetch) {
        list_append(&store->prefetch, &lease->in_store_prefetch);
        list_append(&lease->account->prefetch, &lease->in_prefetch);
    } else {
        fit_own_prefetch(store, lease->account);
    }
    store->counts.hits += lease->hit_count;
    lease_set_state(lease, lease->missing_count > 0 ? LEASE_LOADING : LEASE_READY);
    bool has_waited = waiting_remove(lease);
    if (lease->state == LEASE_LOADING)
        room_add_undelivered(store, lease);
    waiting_note_admitted(store, lease, has_waited);
    lease->limit = LIMIT_NONE;
    cell_state_note_admitted(lease);
    lease_announce(store, lease);
}

static void admit(store *store, lease *lease, size_t most_steps) {
    size_t count = lease->member_count;
    for (; most_steps > 0 && lease->state == LEASE_ADMITTING && lease->steps_done < PASSES * count;
         most_steps--) {
        size_t pass = lease->steps_done / count, index = lease->steps_done % count;
        lease->steps_done++;
        if (pass == GATHER)
            gather(store, lease, index);
        else if (pass == RESERVE)
            reserve(store, lease, blob_with_bytes(lease->refs[index].blob));
        else
            lease_drive(store, &lease->refs[index]);
        /* A real lease can take the room between any two steps of a prefetch. */
        if (lease->prefetch && lease->state == LEASE_ADMITTING)
            keep_to_limits(store, lease);
        if (lease->steps_done == count && lease->state == LEASE_ADMITTING)
            check_room(store, lease);
        else if (lease->steps_done == START * count && lease->state == LEASE_ADMITTING)
            room_check_placed(store, lease);
    }
    if (lease->state == LEASE_ADMITTING && lease->steps_done == PASSES * count)
        end_admission(store, lease);
}

/* Each goes where it would end if it began now. So a smaller lease passes larger ones, but not for
 * ever, and never the one that has begun. */
static void queue_admission(store *store, lease *queued) {
    queued->turn = store->admission_steps + PASSES * queued->member_count;
    list *before = store->admitting.prev;
    while (before != store->admitting.next &&
           CONTAINER_OF(before, lease, in_steps)->turn > queued->turn)
        before = before->prev;
    list_append(before->next, &queued->in_steps);
}

void lease_admit(store *store, lease *lease, size_t member_count) {
    if (!lease_reset(store, lease, member_count)) {
        lease_fail(store, lease, ASSETD_NO_MEMORY, NULL);
        return;
    }
    lease_set_state(lease, LEASE_ADMITTING);
    keep_to_limits(store, lease);
    if (lease->state != LEASE_ADMITTING)
        return;
    if (member_count <= store->settings.step_items)
        admit(store, lease, SIZE_MAX);
    else
        queue_admission(store, lease);
}

void lease_admit_empty(store *store, lease *lease) {
    lease_reset(store, lease, 0);
    end_admission(store, lease);
}

static void rerank(store *store, lease *lease) {
    for (size_t left = store->settings.step_items; left > 0 && lease->steps_done < lease->ref_count;
         left--)
        lease_drive(store, &lease->refs[lease->steps_done++]);
    list_remove(&lease->in_steps);
    if (lease->steps_done < lease->ref_count)
        list_append(&store->reranking, &lease->in_steps);
}

void lease_reschedule(store *store, lease *lease, urgency urgency) {
    room_set_urgency(store, lease, urgency);
    if (lease->state == LEASE_SIZING && lease->sizing)
        store->host.rerank(store->host.user, lease->sizing, &lease->account->lane, urgency);
    if (lease->state == LEASE_ADMITTING && lease->steps_done > START * lease->member_count)
        lease->steps_done = START * lease->member_count;
    if (lease->state != LEASE_LOADING)
        return;
    lease->steps_done = 0;
    rerank(store, lease);
}

void leases_begin_draining(store *store) {
    store->draining++;
}

void leases_end_draining(store *store) {
    store->draining--;
    store->room.retry_round++;
}

/* Waiters come first, so that they meet no large admission that has only just begun. */
void leases_step(store *store) {
    lease *waiter = waiting_step(store);
    if (waiter) {
        lease_admit(store, waiter, waiter->member_count);
        return;
    }
    if (first_of(&store->reranking))
        rerank(store, first_of(&store->reranking));
    if (first_of(&store->admitting)) {
        store->admission_steps += store->settings.step_items;
        admit(store, first_of(&store->admitting), store->settings.step_items);
    }
}

uint64_t leases_due_ns(const store *store) {
    return list_empty(&store->reranking) && list_empty(&store->admitting) ? waiting_due_ns(store)
                                                                          : 0;
}
