/* Admits a lease in three passes over its members: gather their blobs, reserve the missing ones,
 * and start their jobs. A small lease does all that at once. Large ones take turns, a step at a
 * time, so that the host can answer its clients in between. */
#include "core/lease_refs.h"

#include <inttypes.h>

enum { GATHER, RESERVE, START, PASSES };

void lease_acquire(store *store, lease *lease) {
    lease_reset(store, lease, 0);
    lease_set_state(lease, LEASE_RESOLVING);
    lease->account->resolver->resolve(lease);
}

static bool take_member(store *store, lease *lease, const wanted *wanted, error *error) {
    const account *account = lease->account;
    if (account->ref_count >= store->settings.most_refs && !account->unlimited)
        return FAIL(error, ASSETD_LIMIT,
                    "%s: this client already holds %" PRIu64
                    " assets; release some, or raise limits.leases",
                    wanted->path, account->ref_count);
    if (wanted->size_bytes >= store->allocator.cap_bytes) {
        lease->total_bytes = lease->needed_bytes = wanted->size_bytes;
        return FAIL(error, ASSETD_NO_ROOM,
                    "%s: its %" PRIu64 " bytes are larger than the memory cap of %" PRIu64
                    " can hold; raise memory.cap",
                    wanted->path, wanted->size_bytes, store->allocator.cap_bytes);
    }
    blob *blob = store_ref(store, wanted);
    return (blob && lease_add_ref(store, lease, blob, wanted->path_hash)) || fail_no_memory(error);
}

/* A blob that another lease has already takes no more room. */
static bool check_ahead(const store *store, const lease *lease, error *error) {
    uint64_t half_bytes = store->allocator.cap_bytes / 2;
    if (lease->needed_bytes > half_bytes)
        return FAIL(error, ASSETD_DENIED, "it is too large to load ahead");
    return store->counts.leased_bytes <= half_bytes ||
           lease->refs[lease->ref_count - 1].blob->ref_count > 1 ||
           FAIL(error, ASSETD_NO_ROOM, "there is no room to load ahead");
}

static void gather(store *store, lease *lease, size_t index) {
    wanted wanted;
    error error;
    lease->account->resolver->describe(lease, index, &wanted);
    if (!take_member(store, lease, &wanted, &error) ||
        (lease->is_ahead && !check_ahead(store, lease, &error)))
        lease_fail(store, lease, error.status, error.text);
}

static assetd_status find_place(store *store, blob *blob) {
    /* The cache is not emptied for a request that cannot fit beside what is leased. */
    return store->counts.leased_bytes > store->allocator.cap_bytes ? ASSETD_NO_ROOM
                                                                   : store_reserve(store, blob);
}

static lease *first_of(const list *steps) {
    return list_empty(steps) ? NULL : CONTAINER_OF(steps->next, lease, in_steps);
}

/* A large admission that has begun holds room that it may yet give up. */
static bool room_may_come(const store *store, const lease *lacking) {
    const lease *large = first_of(&store->admitting);
    return store->revoked > 0 || store->draining > 0 ||
           (large && large != lacking && large->steps_done > 0);
}

static void reserve(store *store, lease *reserving, blob *blob) {
    assetd_status status = blob->extent ? ASSETD_OK : find_place(store, blob);
    bool insists = !reserving->prefetch && lease_could_fit(store, reserving);
    if (status == ASSETD_NO_ROOM && insists && !list_empty(&store->prefetch)) {
        for (list *link; (link = list_take(&store->prefetch));)
            lease_let_go(store, CONTAINER_OF(link, lease, in_waiting));
        status = find_place(store, blob);
    }
    if (status == ASSETD_OK)
        return;
    if (status == ASSETD_NO_ROOM && insists && room_may_come(store, reserving)) {
        lease_let_go(store, reserving);
        list_append(&store->parked, &reserving->in_waiting);
        lease_announce(store, reserving);
        return;
    }
    store->counts.refusals += status == ASSETD_NO_ROOM && !reserving->prefetch;
    lease_fail(store, reserving, status, NULL);
}

static void end_admission(store *store, lease *lease) {
    if (list_linked(&lease->in_steps))
        list_splice(&store->retrying, &store->parked);
    list_remove(&lease->in_steps);
    if (lease->prefetch)
        list_append(&store->prefetch, &lease->in_waiting);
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
    if (member_count <= store->settings.step_items)
        admit(store, lease, SIZE_MAX);
    else
        queue_admission(store, lease);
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
