/* Commits a load's pages before its job is granted, and punches spare pages to stay under the cap.
 * All punching happens here, on the host's one thread, so it never races with a write. */
#include "core/store.h"

#include "base/array.h"

/* The host also answers clients, so one step stops after this long. */
enum { STEP_NS = 250000 };

static void grant(store *store, blob *blob) {
    job *job = blob->job;
    job->compares = blob->original != NULL;
    job->target = (range){blob_with_bytes(blob)->extent->offset, blob->size_bytes};
    /* Comparing costs a copy more than loading does, as filling fresh pages does. */
    job->fresh = job->compares ? job->target : allocator_commit(&store->allocator, blob->extent);
    blob->state = BLOB_GRANTED;
    store->host.grant(store->host.user, job);
}

void store_schedule(store *store, blob *blob, lane *lane, urgency urgency, uint64_t place) {
    job *job = blob->job;
    if (blob->state == BLOB_GRANTED) {
        store->host.rerank(store->host.user, job, lane, urgency);
        return;
    }
    if (blob->state == BLOB_RESERVED) {
        heap_remove(&store->reserved, &job->by_urgency);
    } else {
        job->place = place;
        job->serial = ++store->serial;
        job->arrived_ns = store->now_ns;
    }
    job->lane = lane;
    job->urgency = urgency;
    if (blob->original || allocator_shortfall(&store->allocator, blob->extent) == 0) {
        grant(store, blob);
    } else {
        blob->state = BLOB_RESERVED;
        heap_add(&store->reserved, &job->by_urgency);
    }
}

/* Punches one slice, for a load or for none. Returns 0, or else when to try again. */
static uint64_t punch_slice(store *store, uint64_t wanted_bytes, job *for_job) {
    tick_budget *tick_budget = for_job ? &store->room_budget : &store->unload_budget;
    bool budgeted =
        !for_job || !(store->unbudgeted || is_unbudgeted(for_job->lane, for_job->urgency));
    work work = {.kind = WORK_PUNCH};
    uint64_t size_bytes = MIN(wanted_bytes, SLICE_BYTES);
    if (budgeted)
        size_bytes = tick_budget_slice(tick_budget, store->now_ns, work, size_bytes);
    if (size_bytes == 0)
        return tick_budget_next_tick_ns(tick_budget);
    range spare = allocator_oldest_spare(&store->allocator, size_bytes);
    uint64_t cost_ns;
    bool freed = store->host.punch(store->host.user, spare, for_job != NULL, &cost_ns);
    if (freed)
        allocator_trim(&store->allocator, spare);
    store->now_ns += cost_ns;
    tick_budget_learn(tick_budget, work, spare.size_bytes, cost_ns);
    if (budgeted)
        tick_budget_charge(tick_budget, cost_ns);
    if (for_job)
        for_job->debt_ns += cost_ns;
    return freed ? 0 : store->now_ns + STEP_NS;
}

static uint64_t make_room(store *store, uint64_t stop_ns) {
    while (store->reserved.first) {
        job *first = CONTAINER_OF(store->reserved.first, job, by_urgency);
        /* Used pages never pass the cap, so there are at least this many spare ones. */
        uint64_t short_bytes = allocator_shortfall(&store->allocator, first->blob->extent);
        uint64_t goal_bytes = store->allocator.committed_bytes - short_bytes;
        while (store->allocator.committed_bytes > goal_bytes) {
            if (store->now_ns >= stop_ns)
                return store->now_ns;
            uint64_t retry_ns =
                punch_slice(store, store->allocator.committed_bytes - goal_bytes, first);
            if (retry_ns)
                return retry_ns;
        }
        heap_remove(&store->reserved, &first->by_urgency);
        grant(store, first->blob);
    }
    return NEVER_NS;
}

static uint64_t return_spare(store *store, uint64_t stop_ns) {
    for (;;) {
        uint64_t freed_ns = allocator_oldest_spare_ns(&store->allocator);
        if (freed_ns == NEVER_NS)
            return NEVER_NS;
        bool is_over = store->allocator.committed_bytes > allocator_usable_bytes(&store->allocator);
        uint64_t due_ns = freed_ns + (is_over ? 0 : store->settings.spare_ns);
        if (due_ns > store->now_ns || store->now_ns >= stop_ns)
            return due_ns;
        uint64_t retry_ns = punch_slice(store, store->allocator.spare_bytes, NULL);
        if (retry_ns)
            return retry_ns;
    }
}

uint64_t store_step(store *store) {
    uint64_t room_due_ns = make_room(store, store->now_ns + STEP_NS);
    uint64_t spare_due_ns = return_spare(store, store->now_ns + STEP_NS);
    return MIN(room_due_ns, spare_due_ns);
}
