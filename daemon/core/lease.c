#include "core/lease_refs.h"

#include "core/room.h"
#include "core/waiting.h"

#include <stdlib.h>
#include <string.h>

/* How many waiters are compared when a job loses its most urgent one. Without a bound, releasing
 * many requests for one asset would take quadratic time. */
enum { WAITERS_COMPARED = 256 };

void lease_init(lease *lease, account *account, urgency urgency) {
    *lease = (struct lease){.account = account, .urgency = urgency};
}

uint64_t member_version(uint64_t path_hash, uint64_t entry_version) {
    return hash_number(path_hash ^ hash_number(entry_version));
}

static bool holds_client_up(const lease *lease) {
    return lease_is_starting(lease) && lease->state != LEASE_SIZING && !lease->is_listed &&
           !lease->is_passing;
}

void lease_set_state(lease *lease, lease_state state) {
    lease->account->starting_count -= holds_client_up(lease);
    lease->state = state;
    lease->account->starting_count += holds_client_up(lease);
}

void lease_announce(store *store, lease *lease) {
    if (!list_linked(&lease->in_events))
        list_append(&store->events, &lease->in_events);
}

lease *leases_next_event(store *store) {
    list *link = list_take(&store->events);
    return link ? CONTAINER_OF(link, lease, in_events) : NULL;
}

/* A twin is compared only once its original is there. Returns NULL if the member is resident. */
static blob *awaited(const asset_ref *ref) {
    blob *with_bytes = blob_with_bytes(ref->blob);
    if (with_bytes->state != BLOB_RESIDENT)
        return with_bytes;
    return ref->blob->state != BLOB_RESIDENT ? ref->blob : NULL;
}

static void set_driver(store *store, blob *blob, const lease *lease) {
    blob->driver = lease;
    store_schedule(store, blob, &lease->account->lane, lease->urgency, lease->serial);
}

/* A job that several clients wait for is outside the budget if it is so for any of them. */
static bool drives_before(const lease *a, const lease *b) {
    bool is_free = is_unbudgeted(&a->account->lane, a->urgency);
    if (is_free != is_unbudgeted(&b->account->lane, b->urgency))
        return is_free;
    return urgency_compare(a->urgency, b->urgency) < 0;
}

static void choose_driver(store *store, blob *blob) {
    const lease *best = NULL;
    size_t compared = 0;
    LIST_EACH (link, &blob->waiters) {
        const lease *each = CONTAINER_OF(link, asset_ref, in_waiters)->lease;
        if (!best || drives_before(each, best))
            best = each;
        if (++compared == WAITERS_COMPARED)
            break;
    }
    blob->driver = NULL;
    if (best)
        set_driver(store, blob, best);
}

void lease_drive(store *store, const asset_ref *ref) {
    blob *blob = ref->blob ? awaited(ref) : NULL;
    if (blob && blob->driver == ref->lease)
        choose_driver(store, blob);
    if (blob && (!blob->driver || drives_before(ref->lease, blob->driver)))
        set_driver(store, blob, ref->lease);
}

static void count_tiers(store *store, const lease *lease, blob *member, int change) {
    for (tier tier = TIER_REAL; tier < TIERS && !lease->prefetch; tier++)
        store_count_tier(store, member, tier, change);
}

bool lease_add_ref(store *store, lease *lease, blob *member, uint64_t path_hash) {
    blob *with_bytes = blob_with_bytes(member);
    uint64_t had_blobs = lease->account->held[TIER_STAYING].blobs;
    if (!account_add_ref(lease->account, member, lease->prefetch)) {
        store_unref(store, member);
        return false;
    }
    count_tiers(store, lease, member, 1);
    /* Even an empty blob takes a byte. */
    if (with_bytes->ref_counts[lease->prefetch ? TIER_ANY : TIER_STAYING] == 1)
        lease->new_bytes += member->size_bytes + 1;
    if (lease->account->held[TIER_STAYING].blobs > had_blobs)
        lease->new_quota_bytes += member->size_bytes + 1;

    asset_ref *ref = &lease->refs[lease->ref_count++];
    *ref = (asset_ref){.blob = member, .lease = lease};
    if (awaited(ref)) {
        lease->missing_count++;
        lease->account->missing_refs++;
        list_append(&awaited(ref)->waiters, &ref->in_waiters);
    }
    lease->done_bytes += member->done_bytes;
    lease->total_bytes += member->size_bytes;
    lease->needed_bytes += with_bytes->last_admission == lease->admission ? 0 : member->size_bytes;
    with_bytes->last_admission = lease->admission;
    lease->version += member_version(path_hash, member->version);
    lease->blobs_hash += member_version(path_hash, with_bytes->serial);
    return true;
}

static void drop_ref(store *store, lease *lease, asset_ref *ref) {
    if (!ref->blob)
        return;
    blob *waited_for = awaited(ref);
    list_remove(&ref->in_waiters);
    if (waited_for && waited_for->driver == lease)
        choose_driver(store, waited_for);
    account_drop_ref(lease->account, ref->blob, lease->prefetch);
    lease->account->claimed_refs -= lease->is_listed && !lease->prefetch;
    count_tiers(store, lease, ref->blob, -1);
    store_unref(store, ref->blob);
    ref->blob = NULL;
}

static void mark_ref_staying(store *store, const asset_ref *ref) {
    if (!ref->blob)
        return;
    account_mark_staying(ref->lease->account, ref->blob);
    store_count_tier(store, ref->blob, TIER_STAYING, 1);
}

static bool mark_ref_leaving(store *store, const asset_ref *ref) {
    if (!ref->blob)
        return true;
    if (!account_mark_leaving(ref->lease->account, ref->blob))
        return false;
    store_count_tier(store, ref->blob, TIER_STAYING, -1);
    return true;
}

static void mark_staying(store *store, lease *lease, size_t ref_count) {
    for (size_t i = 0; i < ref_count; i++)
        mark_ref_staying(store, &lease->refs[i]);
}

bool lease_mark_leaving(store *store, lease *lease) {
    for (size_t i = 0; i < lease->ref_count && !lease->is_leaving; i++) {
        if (!mark_ref_leaving(store, &lease->refs[i])) {
            mark_staying(store, lease, i);
            return false;
        }
    }
    return lease->is_leaving = true;
}

void lease_mark_staying(store *store, lease *lease) {
    mark_staying(store, lease, lease->is_leaving ? lease->ref_count : 0);
    lease->is_leaving = false;
}

void lease_drop(store *store, lease *lease, size_t index) {
    if (!lease_holds(lease, index))
        return;
    asset_ref *ref = &lease->refs[index];
    lease->dropped_bytes += ref->blob->size_bytes + 1;
    lease->done_bytes = lease->total_bytes -= ref->blob->size_bytes;
    if (lease->is_leaving)
        mark_ref_staying(store, ref);
    drop_ref(store, lease, ref);
    lease->account->drop_count++;
    account_allow_retries(store, lease->account);
}

void lease_mark_pin(lease *lease) {
    lease->is_pin = true;
    lease->account->pin_count++;
}

void lease_charge(store *store, lease *lease, uint64_t heap_bytes) {
    lease->heap_bytes += heap_bytes;
    account_charge(store, lease->account, heap_bytes);
}

void lease_let_go(store *store, lease *lease) {
    lease_mark_staying(store, lease);
    room_drop_undelivered(store, lease);
    for (size_t i = 0; i < lease->ref_count; i++)
        drop_ref(store, lease, &lease->refs[i]);
    if (lease_is_admitted(lease) || (lease->state == LEASE_IDLE && lease->ref_count > 0))
        account_allow_retries(store, lease->account);
    lease->account->missing_refs -= lease->missing_count;
    account_refund(store, lease->account, lease->heap_bytes);
    room_end_admission(store, lease);
    free(lease->refs);
    free(lease->cause);
    lease->refs = NULL;
    lease->cause = NULL;
    lease->ref_count = lease->missing_count = 0;
    lease->heap_bytes = 0;
    lease_set_state(lease, LEASE_IDLE);
    list_remove(&lease->in_store_prefetch);
    list_remove(&lease->in_prefetch);
}

bool lease_reset(store *store, lease *lease, size_t member_count) {
    lease_let_go(store, lease);
    lease->steps_done = lease->hit_count = 0;
    lease->new_bytes = lease->new_quota_bytes = lease->lacking_bytes = 0;
    lease->done_bytes = lease->total_bytes = lease->needed_bytes = lease->dropped_bytes = 0;
    lease->version = lease->blobs_hash = 0;
    lease->admission = ++store->serial;
    if (member_count > 0 && !(lease->refs = malloc(member_count * sizeof *lease->refs)))
        return false;
    lease->member_count = member_count;
    lease_charge(store, lease, member_count * (sizeof *lease->refs + SLOT_HEAP_BYTES));
    return true;
}

bool lease_copy_member(store *store, lease *copy, const lease *from, size_t index,
                       uint64_t path_hash) {
    if (!lease_reset(store, copy, 1))
        return false;
    lease_set_state(copy, LEASE_READY);
    store_ref_again(store, from->refs[index].blob);
    store->counts.hits++;
    return lease_add_ref(store, copy, from->refs[index].blob, path_hash);
}

bool lease_copy_some(store *store, lease *copy, const lease *from, size_t most_refs) {
    if (copy->ref_count == 0 && !lease_reset(store, copy, from->ref_count))
        return false;
    while (copy->ref_count < from->ref_count) {
        if (most_refs-- == 0)
            return true;
        blob *member = from->refs[copy->ref_count].blob;
        if (!member) {
            copy->refs[copy->ref_count++] = (asset_ref){.lease = copy};
            continue;
        }
        store_ref_again(store, member);
        if (!lease_add_ref(store, copy, member, 0))
            return false;
    }
    lease_set_state(copy, from->state);
    lease_charge(store, copy,
                 from->heap_bytes - copy->heap_bytes); /* the paths may outlast `from` */
    copy->dropped_bytes = from->dropped_bytes;
    copy->version = from->version;
    copy->blobs_hash = from->blobs_hash;
    return true;
}

bool lease_copy(store *store, lease *copy, const lease *from) {
    store->counts.hits += from->ref_count;
    return lease_copy_some(store, copy, from, SIZE_MAX);
}

/* No old blob has waiters, so the references can move. */
static bool grow_refs(store *store, lease *lease) {
    size_t more = lease->member_count / 2 + 1;
    asset_ref *refs = reallocarray(lease->refs, lease->member_count + more, sizeof *refs);
    if (!refs)
        return false;
    lease->refs = refs;
    lease->member_count += more;
    lease_charge(store, lease, more * (sizeof *refs + SLOT_HEAP_BYTES));
    return true;
}

/* Leaves gaps, so that the next reference has that index. */
static bool skip_to(store *store, lease *lease, size_t index) {
    if (index < lease->ref_count || index > store->settings.most_refs)
        return false;
    while (!account_heap_limit(store, lease->account, HEAP_WHOLE)) {
        if (index < lease->member_count) {
            while (lease->ref_count < index)
                lease->refs[lease->ref_count++] = (asset_ref){.lease = lease};
            return true;
        }
        if (!grow_refs(store, lease))
            break;
    }
    return false;
}

void lease_add_old(store *store, lease *lease, size_t index, old_books *old, range place,
                   uint64_t path_hash) {
    account *account = lease->account;
    uint64_t quota_bytes = account_quota_bytes(store, account);
    if ((quota_bytes && place.size_bytes > quota_bytes) || !skip_to(store, lease, index))
        return;
    uint64_t version = lease->version;
    blob *blob = store_ref_old(store, old, place, path_hash);
    if (!blob || !lease_add_ref(store, lease, blob, path_hash))
        return;
    lease->version = version;
    if (account_is_past_quota(store, account, TIER_REAL) ||
        account_is_past_leases(store, account, TIER_REAL) ||
        (lease->is_leaving && !mark_ref_leaving(store, &lease->refs[index]))) {
        lease->total_bytes -= place.size_bytes;
        drop_ref(store, lease, &lease->refs[--lease->ref_count]);
    }
}

bool lease_fits_list_share(const store *store, const account *account, uint64_t bytes,
                           uint64_t refs) {
    return bytes <= (account_most_bytes(store, account) + 1) / 2 &&
           refs <= store->settings.most_refs / 2;
}

/* Out of memory, it stays a prefetch that nothing can take. */
void lease_keep_claimed(store *store, lease *lease) {
    account *account = lease->account;
    list_remove(&lease->in_store_prefetch);
    list_remove(&lease->in_prefetch);
    size_t added = 0;
    while (added < lease->ref_count && account_add_ref(account, lease->refs[added].blob, false))
        added++;
    lease->prefetch = added < lease->ref_count;
    for (size_t i = 0; i < added; i++) {
        account_drop_ref(account, lease->refs[i].blob, !lease->prefetch);
        count_tiers(store, lease, lease->refs[i].blob, 1);
        account->claimed_refs += !lease->prefetch;
    }
}

bool lease_could_fit(const store *store, const lease *lease) {
    return lease->needed_bytes <= account_most_bytes(store, lease->account);
}

void lease_end(store *store, lease *lease) {
    lease_let_go(store, lease);
    waiting_remove(lease);
    lease->account->prefetch_count -= lease->prefetch || lease->is_listed;
    lease->account->pin_count -= lease->is_pin;
    list_remove(&lease->in_events);
}

/* An admission would go on to take what this drops, so that one ends all at once. */
bool lease_shrink(store *store, lease *lease) {
    size_t step_items = store->settings.step_items;
    if (lease->state == LEASE_ADMITTING || lease->ref_count <= step_items)
        return true;
    /* A lease that is ending must not be made to wait, and start again. */
    room_drop_undelivered(store, lease);
    lease_mark_staying(store, lease);
    for (size_t i = 0; i < step_items; i++)
        drop_ref(store, lease, &lease->refs[--lease->ref_count]);
    return false;
}

void lease_fail(store *store, lease *lease, assetd_status status, const char *cause) {
    char *kept = cause ? strdup(cause) : NULL;
    lease_let_go(store, lease);
    waiting_remove(lease);
    lease_set_state(lease, LEASE_FAILED);
    lease->limit = LIMIT_NONE;
    lease_charge(store, lease, kept ? strlen(kept) : 0);
    lease->cause = kept;
    lease->status = cause && !kept ? ASSETD_NO_MEMORY : status;
    lease->refused_round = store->room.retry_round;
    lease_announce(store, lease);
}

void lease_refuse(store *store, lease *lease, limit limit) {
    lease_fail(store, lease, ASSETD_LIMIT, NULL);
    lease->limit = limit;
}

void leases_advance_job(store *store, const job *job, uint64_t done_bytes) {
    blob *blob = job->blob;
    if (done_bytes <= blob->done_bytes)
        return;
    LIST_EACH (link, &blob->waiters) {
        const asset_ref *ref = CONTAINER_OF(link, asset_ref, in_waiters);
        if (ref->blob != blob)
            continue;
        ref->lease->done_bytes += done_bytes - blob->done_bytes;
        lease_announce(store, ref->lease);
    }
    blob->done_bytes = done_bytes;
}

static void note_resident(store *store, asset_ref *ref) {
    lease *lease = ref->lease;
    if (awaited(ref)) {
        list_append(&ref->blob->waiters, &ref->in_waiters);
        lease_drive(store, ref);
        return;
    }
    lease->account->missing_refs--;
    if (--lease->missing_count == 0 && lease->state == LEASE_LOADING) {
        lease_set_state(lease, LEASE_READY);
        room_deliver(store, lease);
    }
    lease_announce(store, lease);
}

void leases_finish_job(store *store, job *job, job_outcome outcome, const error *failure) {
    blob *blob = job->blob;
    if (blob->ref_counts[TIER_ANY] == 0) {
        store_end_job(store, blob, outcome);
        return;
    }
    if (outcome == JOB_DONE)
        leases_advance_job(store, job, blob->size_bytes);
    store_end_job(store, blob, outcome);
    blob->driver = NULL;
    store_ref_again(store, blob); /* so that it outlives its last waiter */
    for (list *link; (link = list_take(&blob->waiters));) {
        asset_ref *ref = CONTAINER_OF(link, asset_ref, in_waiters);
        if (outcome == JOB_DONE)
            note_resident(store, ref);
        else if (outcome == JOB_FAILED && ref->blob == blob)
            lease_fail(store, ref->lease, failure->status, failure->text);
        else /* it has no place for the member: that is no twin, or has another size */
            waiting_start_over(store, ref->lease, LIMIT_NONE);
    }
    store_unref(store, blob);
}
