#include "requests/request.h"

#include "base/array.h"
#include "core/world.h"

#include <stdlib.h>
#include <string.h>

/* A load that met a file in the middle of a save is tried again, and with a watch it waits this
 * long for the save to finish. */
enum { MOST_RETRIES = 8 };
#define SAVE_NS (2 * NS_PER_S)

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
    list in_probes;
    uint64_t heap_bytes; /* charged to the client, for the resolution */
} resolving;

/* Other requests may share its name. The allocator rounds up by a quarter at most. */
static uint64_t heap_bytes_of(const request *request) {
    return (sizeof *request + sizeof *request->name + sizeof *request->paths +
            strlen(request_text(request))) *
               5 / 4 +
           2 * (uint64_t)SLOT_HEAP_BYTES;
}

static void free_resolving(resolving *resolving) {
    clients *clients = resolving->clients;
    resolution_free(&resolving->resolution, clients->background);
    names_release(&clients->names, resolving->name);
    snapshot_release(resolving->snapshot);
    free(resolving);
}

static void end_resolving(request *request) {
    resolving *resolving = request->resolving;
    request->resolving = NULL;
    if (resolving)
        account_refund(resolving->clients->store, request->lease.account, resolving->heap_bytes);
    bool is_probe = resolving && list_linked(&resolving->in_probes);
    if (is_probe)
        resolving->client->probes.wanted_count--;
    if (is_probe || (resolving && resolving->is_in_background))
        resolving->task.cancelled = true;
    else if (resolving)
        free_resolving(resolving);
}

static void admit(store *store, request *request, const resolution *resolution) {
    const set_summary *found = &resolution->summary;
    char *last_cause = request->retry.cause;
    request->retry.cause = NULL;
    request->retry.is_pointless = last_cause && found->exists && request->resolved.exists &&
                                  found->version == request->resolved.version;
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

static void add_probe(client *client, resolving *probe) {
    probe->client = client;
    list_append(&client->probes.all, &probe->in_probes);
    client->probes.count++;
    client->probes.wanted_count++;
}

static void use_probes_in_order(client *client) {
    while (!list_empty(&client->probes.all)) {
        resolving *first = CONTAINER_OF(client->probes.all.next, resolving, in_probes);
        if (first->is_in_background)
            break;
        list_remove(&first->in_probes);
        client->probes.count--;
        client->probes.wanted_count -= !first->task.cancelled;
        use_resolved(first);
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
    if (list_linked(&own->in_probes))
        use_probes_in_order(own->client);
    else
        use_resolved(own);
}

static void resolve_lease(lease *lease) {
    request *request = request_of(lease);
    clients *clients = request_client(request)->clients;
    end_resolving(request);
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
    made->resolution.gives_no_hint = lease->is_ahead;
    made->is_in_background = !resolve(&made->resolution, made->snapshot, &made->name->spec, true);
    if (made->is_in_background && made->name->spec.form != FORM_BYTES)
        add_probe(request_client(request), made);
    if (made->is_in_background)
        background_post(clients->background,
                        request_kind(request) == LEASE_ASSET ? TASK_LOOKUP : TASK_SET, &made->task);
    else
        admit(clients->store, request, &made->resolution);
}

static void describe_member(lease *lease, size_t index, wanted *wanted) {
    const resolving *resolving = request_of(lease)->resolving;
    resolution_describe(&resolving->resolution, resolving->snapshot, index, wanted);
}

void clients_init(clients *clients, store *store, background *background, trace *trace) {
    *clients = (struct clients){.store = store, .background = background, .trace = trace};
    names_init(&clients->names);
    list_init(&clients->all);
    list_init(&clients->retrying);
}

void clients_free(clients *clients) {
    names_free(&clients->names);
}

void client_init(client *client, clients *clients, void (*wake)(struct client *client)) {
    static const lease_resolver resolver = {resolve_lease, describe_member};
    *client = (struct client){.clients = clients, .wake = wake};
    account_init(&client->account, &resolver);
    list_init(&client->requests);
    list_init(&client->unsent);
    list_init(&client->probes.all);
}

void client_join(client *client, space *space) {
    clients *clients = client->clients;
    space_join(client->space = space, &client->in_space);
    client->id = ++clients->last_id;
    clients->count++;
    list_append(&clients->all, &client->in_clients);
}

void client_leave(client *client) {
    clients *clients = client->clients;
    clients->count--;
    list_remove_walked(&client->in_clients, &clients->cursor);
}

void client_move(client *client, space *to) {
    space_leave(client->space, &client->in_space);
    space_join(client->space = to, &client->in_space);
    client->moving = client->requests.next;
}

/* Generations do not rise from one namespace to another, so what was compared counts for nothing.
 */
static bool move_request(names *names, request *request, space *to) {
    request_name *old = request->name, *name = names_get(names, to, &old->spec);
    if (!name)
        return false;
    list_remove_walked(&request->in_name, &old->cursor);
    list_append(&name->requests, &request->in_name);
    request->name = name;
    request->compared_generation = 0;
    names_mark_stale(names, name);
    names_release(names, old);
    return true;
}

bool client_move_step(client *client) {
    for (size_t left = client->clients->store->settings.step_items;
         client->moving != &client->requests; client->moving = client->moving->next)
        if (left-- == 0 ||
            !move_request(&client->clients->names, CONTAINER_OF(client->moving, request, in_client),
                          client->space))
            return false;
    return true;
}

void client_free(client *client) {
    if (client->space)
        space_leave(client->space, &client->in_space);
    for (list *link; (link = list_take(&client->probes.all));)
        if (!CONTAINER_OF(link, resolving, in_probes)->is_in_background)
            free_resolving(CONTAINER_OF(link, resolving, in_probes));
    table_free(&client->by_id);
    account_free(&client->account);
}

request *request_create(client *client, uint64_t id, const request_spec *spec, urgency urgency) {
    clients *clients = client->clients;
    request_name *name = names_get(&clients->names, client->space, spec);
    request *made = name ? malloc(sizeof *made) : NULL;
    if (!made || !table_add(&client->by_id, hash_number(id), made)) {
        if (name)
            names_release(&clients->names, name);
        free(made);
        return NULL;
    }
    *made = (request){.id = id, .name = name, .created_ns = clients->store->now_ns};
    lease_init(&made->lease, &client->account, urgency);
    account_charge(clients->store, &client->account, heap_bytes_of(made));
    list_append(&client->requests, &made->in_client);
    list_append(&name->requests, &made->in_name);
    return made;
}

request *request_find(const client *client, uint64_t id) {
    return table_find(&client->by_id, hash_number(id), NULL, NULL);
}

static void compare_if_behind(clients *clients, request *request) {
    if (request->compared_generation != request->name->space->snapshot->generation)
        names_mark_stale(&clients->names, request->name);
}

void request_restore(request *request, uint64_t version) {
    request->restored = request->sent.ready = true;
    request->lease.version = version;
    compare_if_behind(request_client(request)->clients, request);
}

static void end_copy(clients *clients, request *copy, const request *from) {
    copy->generation = copy->compared_generation = from->generation;
    copy->sent.ready = true;
    compare_if_behind(clients, copy);
}

bool request_copy(request *copy, const request *from) {
    clients *clients = request_client(copy)->clients;
    copy->paths = path_list_retain(from->paths);
    copy->resolved = from->resolved;
    end_copy(clients, copy, from);
    return lease_copy(clients->store, &copy->lease, &from->lease);
}

bool request_copy_member(request *copy, const request *from, size_t index) {
    clients *clients = request_client(copy)->clients;
    copy->paths = path_list_of_one(request_text(copy));
    end_copy(clients, copy, from);
    return copy->paths && lease_copy_member(clients->store, &copy->lease, &from->lease, index,
                                            hash_text(request_text(copy)));
}

void request_destroy(request *request) {
    client *client = request_client(request);
    clients *clients = client->clients;
    if (lease_is_starting(&request->lease))
        client->wake(client);
    lease_end(clients->store, &request->lease);
    end_resolving(request);
    account_refund(clients->store, &client->account, heap_bytes_of(request));
    table_remove(&client->by_id, hash_number(request->id), request);
    if (client->moving == &request->in_client)
        client->moving = client->moving->next;
    list_remove_walked(&request->in_client, &client->cursor);
    list_remove_walked(&request->in_name, &request->name->cursor);
    list_remove(&request->in_unsent);
    list_remove(&request->in_retrying);
    names_release(&clients->names, request->name);
    path_list_release(request->paths);
    free(request->retry.cause);
    free(request);
}

bool request_destroy_step(request *request) {
    request->ending = true;
    list_remove(&request->in_unsent);
    if (!lease_shrink(request_client(request)->clients->store, &request->lease))
        return false;
    request_destroy(request);
    return true;
}

void request_tell(request *request) {
    client *client = request_client(request);
    if (!list_linked(&request->in_unsent) && !request->ending)
        list_append(&client->unsent, &request->in_unsent);
    client->wake(client);
}

/* A load that failed is tried again at once if its files have changed meanwhile. */
static bool will_retry(clients *clients, request *request) {
    lease *lease = &request->lease;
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
        return !lease->prefetch;
    return request_kind(request) != LEASE_ASSET || lease->ref_count > 1 ||
           lease->total_bytes > SLICE_BYTES;
}

static void take_event(clients *clients, request *request) {
    lease *lease = &request->lease;
    if (request->resolving && !lease_is_starting(lease)) {
        end_resolving(request);
        compare_if_behind(clients, request);
        request_client(request)->wake(request_client(request));
    }
    if (will_retry(clients, request))
        return;
    trace_request(clients, request);
    if (lease->cell)
        cell_state_notice(lease->cell);
    else if (is_worth_telling(request))
        request_tell(request);
}

bool clients_take_events(clients *clients) {
    bool any = false;
    for (lease *lease; (lease = leases_next_event(clients->store)); any = true)
        take_event(clients, request_of(lease));
    return any;
}
