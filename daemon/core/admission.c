/* Admits a lease in three passes over its members: gather their blobs, reserve the missing ones,
 * and start their jobs. A small lease does all that at once. Large ones take turns, a step at a
 * time, so that the host can answer its clients in between.
 *
 * Gathering evicts nothing, and shows whether the lease can fit. Only then does anything give way:
 * the client's own prefetch for its limits, and the cache and then all prefetch for the cap. */
#include "core/lease_refs.h"

#include <inttypes.h>
#include <string.h>

enum { GATHER, RESERVE, START, PASSES };

void lease_acquire(store *store, lease *lease) {
    lease_reset(store, lease, 0);
    lease_set_state(lease, LEASE_RESOLVING);
    lease->account->resolver->resolve(lease);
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
    blob *blob = store_ref(store, wanted);
    return (blob && lease_add_ref(store, lease, blob, wanted->path_hash)) || fail_no_memory(error);
}

static lease *first_of(const list *steps) {
    return list_empty(steps) ? NULL : CONTAINER_OF(steps->next, lease, in_steps);
}

/* A large admission that has begun holds room that it may yet give up. */
static const lease *other_admission(const store *store, const lease *lacking) {
    const lease *large = first_of(&store->admitting);
    return large && large != lacking && large->steps_done > 0 ? large : NULL;
}

/* The newest prefetch is the farthest ahead. These return false if there is none. */
static bool drop_any_prefetch(store *store) {
    if (list_empty(&store->prefetch))
        return false;
    lease_let_go(store, CONTAINER_OF(store->prefetch.prev, lease, in_waiting));
    return true;
}

static bool drop_own_prefetch(store *store, account *account) {
    if (list_empty(&account->prefetch))
        return false;
    lease_let_go(store, CONTAINER_OF(account->prefetch.prev, lease, in_prefetch));
    return true;
}

limit leases_fit_heap(store *store, account *account) {
    limit passed;
    while ((passed = account_heap_limit(store, account, HEAP_WHOLE)) &&
           drop_own_prefetch(store, account))
        continue;
    return passed;
}

static void fit_own_prefetch(store *store, account *account) {
    while (!list_empty(&account->prefetch) && (account_is_past_quota(store, account, true) ||
                                               account_is_past_leases(store, account, true)))
        drop_own_prefetch(store, account);
}

/* A client that is past a quota, which was lowered, can still ask for the blobs that it holds. */
static limit passed_limit(store *store, const lease *lease, bool has_more_blobs) {
    account *account = lease->account;
    if (account_is_past_leases(store, account, lease->prefetch))
        return LIMIT_LEASES;
    if (has_more_blobs && account_is_past_quota(store, account, lease->prefetch))
        return LIMIT_CLIENT_BYTES;
    return lease->prefetch ? account_heap_limit(store, account, HEAP_HALF)
                           : leases_fit_heap(store, account);
}

static void keep_to_limits(store *store, lease *asking, bool has_more_blobs) {
    limit passed = passed_limit(store, asking, has_more_blobs);
    if (!passed)
        return;
    const lease *large = other_admission(store, asking);
    if (large && large->account == asking->account && !asking->prefetch &&
        lease_could_fit(store, asking))
        lease_put_off(store, asking, &store->parked);
    else
        lease_refuse(store, asking, passed);
}

/* A blob that another lease has already takes no more room. */
static bool check_ahead(const store *store, const lease *lease, error *error) {
    const account *account = lease->account;
    uint64_t half_bytes = (account_most_bytes(store, account) + 1) / 2;
    if (lease->needed_bytes > half_bytes)
        return FAIL(error, ASSETD_DENIED, "it is too large to load ahead");
    bool is_shared = lease->refs[lease->ref_count - 1].blob->ref_count > 1;
    return ((is_shared || store->counts.leased_bytes <= store->allocator.cap_bytes / 2) &&
            (!store->settings.client_bytes || account->held_bytes <= half_bytes)) ||
           FAIL(error, ASSETD_NO_ROOM, "there is no room to load ahead");
}

static void gather(store *store, lease *lease, size_t index) {
    wanted wanted;
    error error;
    size_t had_blobs = lease->account->charges.count;
    lease->account->resolver->describe(lease, index, &wanted);
    if (!take_member(store, lease, &wanted, &error) ||
        (lease->is_ahead && !check_ahead(store, lease, &error)))
        lease_fail(store, lease, error.status, error.text);
    else if (!lease->prefetch)
        keep_to_limits(store, lease, lease->account->charges.count > had_blobs);
}

static assetd_status find_place(store *store, const lease *lease, blob *blob) {
    uint64_t cap_bytes = store->allocator.cap_bytes;
    if (!footprint_fits(lease->prefetch ? &store->leased : &store->really_leased, cap_bytes))
        return ASSETD_NO_ROOM;
    if (lease->prefetch)
        return store_reserve(store, blob);
    fit_own_prefetch(store, lease->account);
    assetd_status status;
    do
        status =
            footprint_fits(&store->leased, cap_bytes) ? store_reserve(store, blob) : ASSETD_NO_ROOM;
    while (status == ASSETD_NO_ROOM && drop_any_prefetch(store));
    return status;
}

static void reserve(store *store, lease *reserving, blob *blob) {
    assetd_status status = blob->extent ? ASSETD_OK : find_place(store, reserving, blob);
    if (status == ASSETD_OK)
        return;
    bool refused = status == ASSETD_NO_ROOM && !reserving->prefetch;
    if (refused && lease_could_fit(store, reserving) &&
        (store->revoked > 0 || store->draining > 0 || other_admission(store, reserving))) {
        lease_put_off(store, reserving, &store->parked);
        return;
    }
    store->counts.refusals += refused;
    lease_fail(store, reserving, status, NULL);
}

static void end_admission(store *store, lease *lease) {
    if (list_linked(&lease->in_steps))
        list_splice(&store->retrying, &store->parked);
    list_remove(&lease->in_steps);
    if (lease->prefetch) {
        list_append(&store->prefetch, &lease->in_waiting);
        list_append(&lease->account->prefetch, &lease->in_prefetch);
    } else {
        fit_own_prefetch(store, lease->account);
    }
    lease_set_state(lease, lease->missing_count > 0 ? LEASE_LOADING : LEASE_READY);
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
            keep_to_limits(store, lease, true);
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
    keep_to_limits(store, lease, false);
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
    lease->urgency = urgency;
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
    list_splice(&store->retrying, &store->parked);
}

/* Retries come first, so that they meet no large admission that has only just begun. */
void leases_step(store *store) {
    list *retried = list_take(&store->retrying);
    if (retried) {
        lease_acquire(store, CONTAINER_OF(retried, lease, in_waiting));
        return;
    }
    if (first_of(&store->reranking))
        rerank(store, first_of(&store->reranking));
    if (first_of(&store->admitting)) {
        store->admission_steps += store->settings.step_items;
        admit(store, first_of(&store->admitting), store->settings.step_items);
    }
}

bool leases_have_steps(const store *store) {
    return !list_empty(&store->retrying) || !list_empty(&store->reranking) ||
           !list_empty(&store->admitting);
}
