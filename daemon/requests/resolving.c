/* Takes a request from its name to its admission: at once if that needs no disk, and otherwise by
 * way of a background thread. */
#include "requests/load_lists.h"

#include <stdlib.h>

enum { MOST_PROBES = 32 };

/* A request's name on its way to a lease. In the background, it outlives a request that ends. */
typedef struct resolving {
    task task;
    bool is_in_background;
    clients *clients;
    request *request;
    request_name *name;
    snapshot *snapshot;
    resolution resolution;
    client *client;
    lookup_line *line; /* or NULL */
    list in_line;
    uint64_t heap_bytes; /* charged to the client, for the resolution */
} resolving;

static void free_resolving(resolving *resolving) {
    clients *clients = resolving->clients;
    resolution_free(&resolving->resolution, clients->background);
    names_release(&clients->names, resolving->name);
    snapshot_release(resolving->snapshot);
    free(resolving);
}

void resolving_end(request *request) {
    resolving *resolving = request->resolving;
    request->resolving = NULL;
    if (resolving)
        account_refund(resolving->clients->store, request->lease.account, resolving->heap_bytes);
    lookup_line *line = resolving ? resolving->line : NULL;
    if (line)
        line->wanted_count--;
    if (line || (resolving && resolving->is_in_background))
        resolving->task.cancelled = true;
    else if (resolving)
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
    request->whole_bytes = resolution->whole_bytes;
    if (request->retry.is_pointless) {
        lease_fail(store, &request->lease, ASSETD_IO, last_cause);
    } else if (resolution->status != ASSETD_OK) {
        lease_fail(store, &request->lease, resolution->status, resolution->cause);
    } else {
        path_list_release(request->paths);
        request->paths = names_share_paths(request->name, resolution->paths);
        request->resolving->heap_bytes = resolution->sources.capacity_bytes;
        account_charge(store, request->lease.account, request->resolving->heap_bytes);
        lease_admit(store, &request->lease, resolution->count);
    }
    free(last_cause);
}

static void resolve_slowly(task *task) {
    resolving *own = CONTAINER_OF(task, resolving, task);
    resolve(&own->resolution, own->snapshot, &own->name->spec, false);
}

static void use_resolved(resolving *resolved) {
    if (resolved->task.cancelled)
        free_resolving(resolved);
    else
        admit(resolved->clients->store, resolved->request, &resolved->resolution);
}

static void join_line(client *client, lookup_line *line, resolving *joining) {
    joining->client = client;
    joining->line = line;
    list_append(&line->all, &joining->in_line);
    line->count++;
    line->wanted_count++;
}

static resolving *leave_line(lookup_line *line) {
    resolving *first = CONTAINER_OF(list_take(&line->all), resolving, in_line);
    first->line = NULL;
    line->count--;
    line->wanted_count -= !first->task.cancelled;
    return first;
}

static void use_in_order(client *client, lookup_line *line) {
    while (!list_empty(&line->all) &&
           !CONTAINER_OF(line->all.next, resolving, in_line)->is_in_background) {
        use_resolved(leave_line(line));
        client->wake(client);
    }
}

bool client_is_settled(const client *client) {
    return client->account.starting_count == client->probes.wanted_count &&
           client->probes.count < MOST_PROBES;
}

static void take_resolved(task *task) {
    resolving *own = CONTAINER_OF(task, resolving, task);
    own->is_in_background = false;
    own->clients->store->now_ns = stopwatch_now_ns();
    if (own->line)
        use_in_order(own->client, own->line);
    else
        use_resolved(own);
}

static void resolve_lease(lease *lease) {
    request *request = request_of(lease);
    clients *clients = request_client(request)->clients;
    resolving_end(request);
    resolving *made = request->resolving = malloc(sizeof *made);
    if (!made) {
        lease_fail(clients->store, lease, ASSETD_NO_MEMORY, NULL);
        return;
    }
    *made = (resolving){.task = {.run = resolve_slowly, .done = take_resolved},
                        .clients = clients,
                        .request = request,
                        .name = names_retain(request->name),
                        .snapshot = snapshot_retain(request->name->space->snapshot)};
    request->generation = request->compared_generation = made->snapshot->generation;
    request->changed = false;
    made->resolution.gives_no_hint = lease->is_listed;
    made->is_in_background = !resolve(&made->resolution, made->snapshot, &made->name->spec, true);
    client *client = request_client(request);
    if (lease->is_listed && (made->is_in_background || client->listed.count > 0))
        join_line(client, &client->listed, made);
    else if (made->is_in_background && made->name->spec.form != FORM_BYTES)
        join_line(client, &client->probes, made);
    if (made->is_in_background)
        background_post(clients->background,
                        request_kind(request) == LEASE_ASSET ? TASK_LOOKUP : TASK_SET, &made->task);
    else if (!made->line)
        admit(clients->store, request, &made->resolution);
}

static void describe_member(lease *lease, size_t index, wanted *wanted) {
    const resolving *resolving = request_of(lease)->resolving;
    resolution_describe(&resolving->resolution, resolving->snapshot, index, wanted);
}

static void call_client(account *account) {
    client *called = CONTAINER_OF(account, client, account);
    called->has_call_unsent = true;
    called->wake(called);
}

const lease_resolver request_resolver = {resolve_lease, describe_member, call_client,
                                         load_list_take_back};

static void drop_line(lookup_line *line) {
    while (!list_empty(&line->all)) {
        resolving *first = leave_line(line);
        if (!first->is_in_background)
            free_resolving(first);
    }
}

void resolving_drop_lines(client *client) {
    drop_line(&client->probes);
    drop_line(&client->listed);
}
