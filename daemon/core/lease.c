#include "core/lease.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* How many waiters are compared when a load loses its most urgent one. Without a bound, releasing
 * many requests for one asset would take quadratic time. */
enum { WAITERS_COMPARED = 256 };

void account_init(account *account) {
    *account = (struct account){0};
    lane_init(&account->lane);
    list_init(&account->leases);
}

void lease_init(lease *lease, account *account, urgency urgency) {
    *lease = (struct lease){.account = account, .urgency = urgency};
    list_append(&account->leases, &lease->in_account);
}

uint64_t version_of(uint64_t path_hash, uint64_t asset_version) {
    return hash_number(path_hash ^ hash_number(asset_version));
}

static void announce(store *store, lease *lease) {
    if (!list_linked(&lease->in_events))
        list_append(&store->events, &lease->in_events);
}

lease *leases_next_event(store *store) {
    list *link = list_take(&store->events);
    return link ? CONTAINER_OF(link, lease, in_events) : NULL;
}

static void drive(store *store, asset *asset, const lease *lease) {
    asset->driver = lease;
    store_schedule(store, asset, &lease->account->lane, lease->urgency);
}

static void offer_driver(store *store, asset *asset, const lease *lease) {
    if (!asset->driver || urgency_compare(lease->urgency, asset->driver->urgency) < 0)
        drive(store, asset, lease);
}

static void choose_driver(store *store, asset *asset) {
    const lease *best = NULL;
    size_t compared = 0;
    LIST_EACH (link, &asset->waiters) {
        const lease *each = CONTAINER_OF(link, asset_ref, in_waiters)->lease;
        if (!best || urgency_compare(each->urgency, best->urgency) < 0)
            best = each;
        if (++compared == WAITERS_COMPARED)
            break;
    }
    asset->driver = NULL;
    if (best)
        drive(store, asset, best);
}

static void let_go(store *store, lease *lease) {
    for (size_t i = 0; i < lease->ref_count; i++) {
        asset *asset = lease->refs[i].asset;
        list_remove(&lease->refs[i].in_waiters);
        if (asset->driver == lease)
            choose_driver(store, asset);
        lease->account->held_bytes -= asset->size_bytes;
        store_unref(store, asset);
    }
    store->counts.releases += lease->state == LEASE_LOADING || lease->state == LEASE_READY;
    lease->account->refs -= lease->ref_count;
    free(lease->refs);
    free(lease->cause);
    lease->refs = NULL;
    lease->cause = NULL;
    lease->ref_count = lease->ref_capacity = 0;
    lease->state = LEASE_IDLE;
    list_remove(&lease->in_waiting);
}

void lease_end(store *store, lease *lease) {
    let_go(store, lease);
    list_remove(&lease->in_events);
    list_remove(&lease->in_account);
}

void lease_fail(store *store, lease *lease, assetd_status status, const char *cause) {
    let_go(store, lease);
    lease->state = LEASE_FAILED;
    lease->cause = cause ? strdup(cause) : NULL;
    lease->status = cause && !lease->cause ? ASSETD_NO_MEMORY : status;
    announce(store, lease);
}

static void note_progress(store *store, lease *lease) {
    if (lease->missing_count == 0)
        lease->state = LEASE_READY;
    announce(store, lease);
}

bool lease_add(store *store, lease *lease, const wanted *wanted, error *error) {
    if (lease->account->refs >= store->settings.most_refs)
        return FAIL(
            error, ASSETD_LIMIT,
            "%s: this client already holds %llu assets; release some, or raise limits.leases",
            wanted->path, (unsigned long long)lease->account->refs);
    if (!array_reserve(&lease->refs, &lease->ref_capacity, lease->ref_count + 1, sizeof(asset_ref)))
        return fail_no_memory(error);
    if (wanted->size_bytes >= store->allocator.cap_bytes) {
        lease->total_bytes = wanted->size_bytes;
        return FAIL(error, ASSETD_NO_ROOM,
                    "%s: its %llu bytes are larger than the memory cap of %llu can hold; raise "
                    "memory.cap",
                    wanted->path, (unsigned long long)wanted->size_bytes,
                    (unsigned long long)store->allocator.cap_bytes);
    }
    asset *asset = store_ref(store, wanted);
    if (!asset)
        return fail_no_memory(error);
    lease->refs[lease->ref_count++] = (asset_ref){.asset = asset, .lease = lease};
    lease->account->refs++;
    lease->account->held_bytes += asset->size_bytes;
    lease->total_bytes += asset->size_bytes;
    lease->version += version_of(asset->path_hash, asset->version);
    return true;
}

static assetd_status reserve(store *store, const lease *lease) {
    /* The cache is not emptied for a request that could never fit. */
    if (store->counts.leased_bytes > store->allocator.cap_bytes)
        return ASSETD_NO_ROOM;
    assetd_status status = ASSETD_OK;
    for (size_t i = 0; i < lease->ref_count && status == ASSETD_OK; i++)
        if (!lease->refs[i].asset->extent)
            status = store_reserve(store, lease->refs[i].asset);
    return status;
}

static void start(store *store, lease *lease) {
    lease->state = LEASE_LOADING;
    if (lease->prefetch)
        list_append(&store->prefetch, &lease->in_waiting);
    for (size_t i = 0; i < lease->ref_count; i++) {
        asset_ref *asset_ref = &lease->refs[i];
        lease->done_bytes += asset_ref->asset->done_bytes;
        if (asset_ref->asset->state == ASSET_RESIDENT)
            continue;
        lease->missing_count++;
        list_append(&asset_ref->asset->waiters, &asset_ref->in_waiters);
        offer_driver(store, asset_ref->asset, lease);
    }
    note_progress(store, lease);
}

/* True if the lease lacks room, and is idle again. Otherwise it has started or failed. */
static bool lacks_room(store *store, lease *lease) {
    let_go(store, lease);
    lease->missing_count = 0;
    lease->done_bytes = lease->total_bytes = lease->version = 0;
    error error;
    if (!store->host.fill(store->host.user, lease, &error)) {
        lease_fail(store, lease, error.status, error.text);
        return false;
    }
    assetd_status status = reserve(store, lease);
    if (status == ASSETD_OK)
        start(store, lease);
    else if (status == ASSETD_NO_ROOM)
        let_go(store, lease);
    else
        lease_fail(store, lease, status, NULL);
    return status == ASSETD_NO_ROOM;
}

void lease_acquire(store *store, lease *lease) {
    if (!lacks_room(store, lease))
        return;
    bool could_fit = !lease->prefetch && lease->total_bytes < store->allocator.cap_bytes;
    if (could_fit && !list_empty(&store->prefetch)) {
        for (list *link; (link = list_take(&store->prefetch));)
            let_go(store, CONTAINER_OF(link, struct lease, in_waiting));
        if (!lacks_room(store, lease))
            return;
    }
    if (could_fit && store->revoked > 0) {
        list_append(&store->parked, &lease->in_waiting);
        return;
    }
    store->counts.refusals += !lease->prefetch;
    lease_fail(store, lease, ASSETD_NO_ROOM, NULL);
}

void lease_reschedule(store *store, lease *lease, urgency urgency) {
    lease->urgency = urgency;
    for (size_t i = 0; lease->state == LEASE_LOADING && i < lease->ref_count; i++) {
        asset *asset = lease->refs[i].asset;
        if (asset->driver == lease)
            choose_driver(store, asset);
        if (asset->job)
            offer_driver(store, asset, lease);
    }
}

void leases_advance_job(store *store, const job *job, uint64_t done_bytes) {
    asset *asset = job->asset;
    if (done_bytes <= asset->done_bytes)
        return;
    LIST_EACH (link, &asset->waiters) {
        lease *waiter = CONTAINER_OF(link, asset_ref, in_waiters)->lease;
        waiter->done_bytes += done_bytes - asset->done_bytes;
        announce(store, waiter);
    }
    asset->done_bytes = done_bytes;
}

/* A lease parked now may park again, behind the others, so each gets one try. */
static void retry_parked(store *store) {
    list *last = store->parked.prev;
    for (list *link = NULL; link != last && (link = list_take(&store->parked));)
        lease_acquire(store, CONTAINER_OF(link, lease, in_waiting));
}

void leases_finish_job(store *store, job *job, const error *failure) {
    asset *asset = job->asset;
    if (asset->refs == 0) {
        store_end_job(store, asset, false);
        retry_parked(store);
        return;
    }
    if (!failure)
        leases_advance_job(store, job, asset->size_bytes);
    store_end_job(store, asset, !failure);
    asset->driver = NULL;
    asset->refs++; /* so that it outlives its last waiter */
    for (list *link; (link = list_take(&asset->waiters));) {
        lease *waiter = CONTAINER_OF(link, asset_ref, in_waiters)->lease;
        if (failure) {
            lease_fail(store, waiter, failure->status, failure->text);
        } else {
            waiter->missing_count--;
            note_progress(store, waiter);
        }
    }
    store_unref(store, asset);
}
