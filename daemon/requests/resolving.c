/* Takes a request from its name to its admission. The lookup is done at once if it needs no disk,
 * and otherwise on a background thread. A job then learns the sizes that are not known. */
#include "requests/derived.h"
#include "requests/load_lists.h"

#include <stdlib.h>
#include <string.h>

/* A request's name on its way to a lease. It outlives a request that ends while a thread has it. */
typedef struct resolving {
    task task; /* which is cancelled once the request has let go */
    sizing sizing;
    derived_facts facts;
    bool is_in_background;
    clients *clients;
    request *request;
    request_name *name;
    snapshot *snapshot;
    resolution resolution;
    client *client;
    list in_listed;
    uint64_t lookup_ns;
    uint64_t heap_bytes; /* charged to the client, for the resolution */
} resolving;

static void free_resolving(resolving *resolving) {
    clients *clients = resolving->clients;
    resolution_free(&resolving->resolution, clients->background);
    names_release(&clients->names, resolving->name);
    snapshot_release(resolving->snapshot);
    free(resolving);
}

static bool is_busy(const resolving *resolving) {
    return resolving->is_in_background || resolving->sizing.load;
}

void resolving_end(request *request) {
    resolving *resolving = request->resolving;
    request->resolving = NULL;
    if (!resolving)
        return;
    account_refund(resolving->clients->store, request->lease.account, resolving->heap_bytes);
    resolving->task.cancelled = true;
    request->lease.sizing = NULL;
    loader_cancel_sizing(resolving->clients->loader, &resolving->sizing);
    resolving->clients->has_list_due |= list_linked(&resolving->in_listed);
    list_remove(&resolving->in_listed);
    if (!is_busy(resolving))
        free_resolving(resolving);
}

static void admit(store *store, request *request, const resolution *resolution) {
    const set_summary *found = &resolution->summary;
    char *last_cause = request->retry.cause;
    request->retry.cause = NULL;
    request->retry.is_pointless = last_cause && found->exists && request->resolved.exists &&
                                  found->version == request->resolved.version &&
                                  found->keys_hash == request->resolved.keys_hash;
    request->retry.count += last_cause && !request->retry.is_pointless;
    request->resolved = *found;
    request->repeats = resolution->repeats;
    if (request->retry.is_pointless) {
        lease_fail(store, &request->lease, ASSETD_IO, last_cause);
    } else if (resolution->status != ASSETD_OK) {
        lease_fail(store, &request->lease, resolution->status, resolution->cause);
    } else if (request->resolving->sizing.facts) {
        derived_take_facts(request, request->resolving->sizing.facts);
    } else {
        path_list_release(request->paths);
        request->paths = names_share_paths(request->name, resolution->paths);
        lease_admit(store, &request->lease, resolution->count);
    }
    free(last_cause);
}

void resolving_admit_listed(client *client) {
    while (!list_empty(&client->listed)) {
        resolving *first = CONTAINER_OF(client->listed.next, resolving, in_listed);
        if (is_busy(first))
            break;
        list_remove(&first->in_listed);
        admit(client->clients->store, first->request, &first->resolution);
    }
}

static void go_on(resolving *own) {
    if (list_linked(&own->in_listed))
        resolving_admit_listed(own->client);
    else
        admit(own->clients->store, own->request, &own->resolution);
}

static void take_sizes(sizing *sizing, const error *failure) {
    resolving *own = CONTAINER_OF(sizing, resolving, sizing);
    if (own->task.cancelled) {
        free_resolving(own);
        return;
    }
    own->request->lease.sizing = NULL;
    if (failure) {
        own->resolution.cause = strdup(failure->text);
        own->resolution.status = own->resolution.cause ? failure->status : ASSETD_NO_MEMORY;
    }
    go_on(own);
}

static bool needs_job(const resolving *own) {
    return own->resolution.lacks_sizes || (own->sizing.facts && own->resolution.count > 0);
}

static void size_or_go_on(resolving *own) {
    resolution *resolution = &own->resolution;
    lease *lease = &own->request->lease;
    if (!needs_job(own))
        go_on(own);
    else if (loader_size(own->clients->loader, lease, &own->sizing, resolution_sources(resolution),
                         resolution->count))
        own->client->wake(own->client);
    else
        take_sizes(&own->sizing, &(error){ASSETD_NO_MEMORY, "the daemon is out of memory"});
}

static void use_lookup(resolving *own) {
    own->heap_bytes =
        own->resolution.sources.capacity_bytes + (needs_job(own) ? JOB_HEAP_BYTES : 0);
    account_charge(own->clients->store, own->request->lease.account, own->heap_bytes);
    size_or_go_on(own);
}

origin *resolving_origin(const request *request) {
    return resolution_sources(&request->resolving->resolution)->entry.origin;
}

void resolving_admit_sources(request *request) {
    resolving *own = request->resolving;
    own->sizing.facts = NULL;
    resolution_deliver(&own->resolution, own->name->spec.delivery);
    size_or_go_on(own);
}

bool client_is_settled(const client *client) {
    return client->account.starting_count == 0;
}

static void resolve_slowly(task *task) {
    resolving *own = CONTAINER_OF(task, resolving, task);
    uint64_t start_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
    resolve(&own->resolution, own->snapshot, &own->name->spec, false);
    own->lookup_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void take_resolved(task *task) {
    resolving *own = CONTAINER_OF(task, resolving, task);
    own->is_in_background = false;
    own->clients->store->now_ns = stopwatch_now_ns();
    if (task->cancelled) {
        free_resolving(own);
        return;
    }
    const lease *lease = &own->request->lease;
    if (!is_unbudgeted(&lease->account->lane, lease->urgency))
        loader_charge(own->clients->loader, own->lookup_ns);
    use_lookup(own);
}

static void resolve_lease(lease *lease) {
    request *request = request_of(lease);
    clients *clients = request_client(request)->clients;
    resolving_end(request);
    if (request->derivation && !derived_restart(request))
        return;
    resolving *made = request->resolving = malloc(sizeof *made);
    if (!made) {
        lease_fail(clients->store, lease, ASSETD_NO_MEMORY, NULL);
        return;
    }
    *made = (resolving){.task = {.run = resolve_slowly, .done = take_resolved},
                        .sizing.done = take_sizes,
                        .clients = clients,
                        .client = request_client(request),
                        .request = request,
                        .name = names_retain(request->name),
                        .snapshot = snapshot_retain(request->name->space->snapshot)};
    request->generation = request->compared_generation = made->snapshot->generation;
    request->changed = false;
    if (request->derivation)
        made->facts.recipe = request->derivation->facts.recipe;
    made->sizing.facts = request_kind(request) == LEASE_DERIVED ? &made->facts : NULL;
    made->resolution.gives_no_hint = lease->is_listed;
    made->is_in_background = !resolve(&made->resolution, made->snapshot, &made->name->spec, true);
    if (lease->is_listed)
        list_append(&made->client->listed, &made->in_listed);
    if (made->is_in_background)
        background_post(clients->background,
                        request_kind(request) == LEASE_ASSET ? TASK_LOOKUP : TASK_SET, &made->task);
    else
        use_lookup(made);
}

static void describe_member(lease *lease, size_t index, wanted *wanted) {
    const resolving *resolving = request_of(lease)->resolving;
    if (request_is_for_result(request_of(lease))) {
        derived_describe(request_of(lease), wanted);
        return;
    }
    resolution_describe(&resolving->resolution, resolving->snapshot, index, wanted);
    if (resolving->name->spec.range.is_set)
        request_of(lease)->whole_bytes =
            source_whole_bytes(resolution_sources(&resolving->resolution));
}

static void call_client(account *account) {
    client *called = CONTAINER_OF(account, client, account);
    called->has_call_unsent = true;
    called->wake(called);
}

const lease_resolver request_resolver = {resolve_lease, describe_member, call_client,
                                         load_list_take_back};
