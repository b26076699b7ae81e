/* Passes on what the store says of each lease, and tries again the loads that met a changing file.
 */
#include "core/world.h"
#include "requests/derived.h"
#include "requests/load_lists.h"

#include "base/array.h"

/* A load that met a file in the middle of a save is tried again, and with a watch it waits this
 * long for the save to finish. */
enum { MOST_RETRIES = 8 };
#define SAVE_NS (2 * NS_PER_S)

/* A load that failed is tried again at once if its files have changed meanwhile, or if it was for
 * derived data that the disk cache has lost. */
static bool will_retry(clients *clients, request *request, bool is_lost) {
    lease *lease = &request->lease;
    if (is_lost && request->retry.count < MOST_RETRIES) {
        request->retry.count++;
        lease_acquire(clients->store, lease);
        return true;
    }
    if (lease->state != LEASE_FAILED || lease->status != ASSETD_IO || lease->prefetch ||
        request_kind(request) == LEASE_MOUNT || request->retry.count == MOST_RETRIES)
        return false;
    if (!request->retry.is_pointless) {
        request->retry.cause = lease->cause;
        lease->cause = NULL;
        lease_acquire(clients->store, lease);
        return true;
    }
    uint64_t now_ns = clients->store->now_ns;
    if (request->retry.due_ns == 0)
        request->retry.due_ns = now_ns + SAVE_NS;
    if (!request->name->space->snapshot->watched || request->retry.due_ns <= now_ns)
        return false;
    list_remove(&request->in_unsent);
    list_append(&clients->retrying, &request->in_retrying);
    return true;
}

uint64_t clients_retry(clients *clients) {
    uint64_t due_ns = NEVER_NS;
    LIST_EACH (link, &clients->retrying) {
        request *each = CONTAINER_OF(link, request, in_retrying);
        if (each->generation == each->name->space->snapshot->generation &&
            each->retry.due_ns > clients->store->now_ns) {
            due_ns = MIN(due_ns, each->retry.due_ns);
            continue;
        }
        list_remove(link);
        each->retry.count++;
        lease_acquire(clients->store, &each->lease);
    }
    return due_ns;
}

static void trace_request(clients *clients, const request *request) {
    const lease *lease = &request->lease;
    if (lease->state != LEASE_READY && lease->state != LEASE_FAILED)
        return;
    trace_event event = {.kind = "request",
                         .start_ns = request->created_ns,
                         .duration_ns =
                             MAX(clients->store->now_ns, request->created_ns) - request->created_ns,
                         .lane = request_client(request)->id,
                         .bytes = lease->total_bytes,
                         .form = form_name(request->name->spec.form),
                         .status = lease->state == LEASE_READY ? ASSETD_OK : lease->status};
    trace_add(clients->trace, &event, request_text(request));
}

/* A small asset's progress is not worth a message. */
static bool is_worth_telling(const request *request) {
    const lease *lease = &request->lease;
    if (lease->prefetch || lease->state != LEASE_LOADING)
        return !lease->prefetch && lease->state != LEASE_WAITING;
    return request_kind(request) != LEASE_ASSET || lease->ref_count > 1 ||
           lease->total_bytes > SLICE_BYTES;
}

static void take_event(clients *clients, request *request) {
    lease *lease = &request->lease;
    if (request->resolving && !lease_is_starting(lease)) {
        if (request->seen_admission != lease->admission) {
            request->seen_admission = lease->admission;
            request_compare_if_behind(request);
            request_client(request)->wake(request_client(request));
        }
        if (lease->state != LEASE_WAITING && lease->state != LEASE_LOADING)
            resolving_end(request);
    }
    bool is_lost = request->derivation && derived_notice(request);
    if (will_retry(clients, request, is_lost))
        return;
    trace_request(clients, request);
    if (lease->cell)
        cell_state_notice(lease->cell);
    else if (lease->is_listed)
        load_list_notice(request);
    else if (is_worth_telling(request))
        request_tell(request);
}

bool clients_take_events(clients *clients) {
    bool any = false;
    for (lease *lease; (lease = leases_next_event(clients->store)); any = true)
        take_event(clients, request_of(lease));
    return any;
}
