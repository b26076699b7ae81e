#include "requests/changes.h"

/* Each client that is told costs the loop a send, which is worth many looks at a request. */
enum { LOOKS_A_STEP = 512, TOLD_A_STEP = 16 };

static bool is_to_compare(const changes *changes, const request *request, uint64_t generation) {
    const lease *lease = &request->lease;
    bool holds = request->restored || lease_is_admitted(lease);
    return holds && !request->changed && !lease->is_pin && !lease->prefetch && !lease->is_listed &&
           request_kind(request) != LEASE_MOUNT && request_kind(request) != LEASE_LOAD_LIST &&
           request->compared_generation < generation && request_client(request) != &changes->own;
}

/* Returns whether the request has changed. One that is restored, or has dropped a member, lacks
 * bytes to compare. */
static bool compare(comparison *with, request *request) {
    const set_summary *now = &with->summary;
    if (request->has_failed ? now->exists && set_summary_content(now) != request->lease.version
                            : !now->exists || now->version != request_version(request))
        return true;
    if (!request->restored && !request->lease.dropped_bytes && !with->trusts_versions &&
        now->keys_hash != request->resolved.keys_hash) {
        with->needs_blobs = !with->has_blobs;
        if (!with->has_blobs || with->blobs_hash != request_blobs_hash(request))
            return with->has_blobs;
    }
    request->resolved = *now;
    request->compared_generation = with->generation;
    return false;
}

/* Returns false when out of memory. */
static bool lease_name(changes *changes, const request_name *name) {
    urgency least = {.priority = INT32_MIN, .deadline_ns = NEVER_NS};
    changes->own.space = name->space;
    request *made = request_create(&changes->own, ++changes->last_id, &name->spec, least);
    changes->own.space = NULL;
    if (!made)
        return false;
    made->lease.patience = PATIENCE_NONE;
    lease_acquire(changes->clients->store, &made->lease);
    return true;
}

static void end_comparison(changes *changes, comparison *ended) {
    names *names = &changes->clients->names;
    if (ended->needs_blobs && !lease_name(changes, ended->name))
        names_mark_stale(names, ended->name);
    ended->name->cursor = NULL;
    names_release(names, ended->name);
    changes->next++;
}

static chore_result compare_batch(changes *changes) {
    size_t told = 0;
    for (size_t looks = 0; looks < LOOKS_A_STEP && changes->next < changes->count; looks++) {
        comparison *with = &changes->batch[changes->next];
        request_name *name = with->name;
        list *link = name->cursor ? name->cursor : name->requests.next;
        if (link == &name->requests) {
            bool leases = with->needs_blobs;
            end_comparison(changes, with);
            if (leases)
                break;
            continue;
        }
        name->cursor = link->next;
        request *each = CONTAINER_OF(link, request, in_name);
        if (!is_to_compare(changes, each, with->generation) || !compare(with, each))
            continue;
        each->changed = true;
        if (each->sent.ready)
            request_tell(each);
        if (++told == TOLD_A_STEP)
            return CHORE_YIELD;
    }
    return CHORE_MORE;
}

/* If the daemon cannot lease the name, it cannot vouch for the bytes either. But a kept version has
 * no newer bytes to offer, also once its files are gone. */
static void take_own_leases(changes *changes) {
    for (list *link; changes->count == 0 && (link = list_take(&changes->own.unsent));) {
        request *own = CONTAINER_OF(link, request, in_unsent);
        const lease *lease = &own->lease;
        if (lease->state != LEASE_READY && lease->state != LEASE_FAILED)
            continue;
        bool is_kept = own->name->space->snapshot->kept_base != NULL;
        comparison *made = &changes->batch[changes->count++];
        *made = (comparison){.name = names_retain(own->name),
                             .generation = own->generation,
                             .summary = own->resolved,
                             .has_blobs = true,
                             .trusts_versions = is_kept && lease->state == LEASE_FAILED,
                             .blobs_hash = lease->state == LEASE_READY ? lease->blobs_hash : 0};
        changes->ending = own;
    }
}

static void look_up_batch(task *task) {
    changes *changes = CONTAINER_OF(task, struct changes, task);
    for (comparison *each = changes->batch; each < changes->batch + changes->count; each++)
        each->summary = resolve_summary(each->snapshot, &each->name->spec);
}

static void take_batch(task *task) {
    changes *changes = CONTAINER_OF(task, struct changes, task);
    changes->is_looking_up = false;
    for (size_t i = 0; i < changes->count; i++)
        snapshot_release(changes->batch[i].snapshot);
    loop_add_chore(changes->loop, &changes->chore);
}

static void start_batch(changes *changes) {
    clients *clients = changes->clients;
    for (request_name *name;
         changes->count < CHANGES_BATCH && (name = names_take_stale(&clients->names));)
        changes->batch[changes->count++] =
            (comparison){.name = name,
                         .snapshot = snapshot_retain(name->space->snapshot),
                         .generation = name->space->snapshot->generation};
    changes->is_looking_up = true;
    background_post(clients->background, TASK_CONTENT, &changes->task);
}

static chore_result step(chore *chore) {
    changes *changes = CONTAINER_OF(chore, struct changes, chore);
    if (changes->ending && !request_destroy_step(changes->ending))
        return CHORE_MORE;
    changes->ending = NULL;
    if (changes->is_looking_up)
        return CHORE_DONE;
    if (changes->next < changes->count)
        return compare_batch(changes);
    changes->next = changes->count = 0;
    if (!list_empty(&changes->clients->names.stale)) {
        start_batch(changes);
        return CHORE_DONE;
    }
    take_own_leases(changes);
    return changes->count > 0 ? CHORE_MORE : CHORE_DONE;
}

/* It answers a roll call at once. Or it would count as away, and its waiters never try again. */
static void wake(client *own) {
    changes *changes = CONTAINER_OF(own, struct changes, own);
    leases_hear(changes->clients->store, &own->account);
    loop_add_chore(changes->loop, &changes->chore);
}

void changes_init(changes *changes, clients *clients, loop *loop) {
    *changes = (struct changes){.clients = clients,
                                .loop = loop,
                                .chore.step = step,
                                .task = {.run = look_up_batch, .done = take_batch}};
    client_init(&changes->own, clients, wake);
    changes->own.account.unlimited = true;
}

void changes_free(changes *changes) {
    while (changes->next < changes->count)
        names_release(&changes->clients->names, changes->batch[changes->next++].name);
    LIST_EACH (link, &changes->own.requests)
        request_destroy(CONTAINER_OF(link, request, in_client));
    client_free(&changes->own);
    list_remove(&changes->chore.in_loop);
}

void changes_step(changes *changes) {
    if (!changes->is_looking_up && !list_empty(&changes->clients->names.stale))
        loop_add_chore(changes->loop, &changes->chore);
}

bool changes_are_told(const changes *changes) {
    return changes->next == changes->count && list_empty(&changes->clients->names.stale);
}
