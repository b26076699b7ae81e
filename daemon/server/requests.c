/* A request's life: made, moved on by the store's events, checked against changed content, ended.
 */
#include "server/session.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* A load that met a file in the middle of a save is tried again, and with a watch it waits this
 * long for the save to finish. */
enum { MOST_RETRIES = 8 };
#define SAVE_NS (2 * NS_PER_S)

request *request_create(session *session, uint64_t id, lease_kind kind, const char *name,
                        urgency urgency) {
    size_t name_bytes = strlen(name) + 1;
    request *made = malloc(sizeof *made + name_bytes);
    if (!made || !table_add(&session->requests, hash_number(id), made)) {
        free(made);
        return NULL;
    }
    *made = (request){
        .session = session, .id = id, .kind = kind, .created_ns = session->server->store.now_ns};
    memcpy(made->name, name, name_bytes);
    lease_init(&made->lease, &session->account, urgency);
    return made;
}

request *request_find(const session *session, uint64_t id) {
    return table_find(&session->requests, hash_number(id), NULL, NULL);
}

void request_destroy(request *request) {
    server *server = request->session->server;
    bool mounted = request->kind == LEASE_MOUNT && list_linked(&request->in_server);
    if (mounted)
        catalog_unmount(server->content.catalog, request->mount_id);
    lease_end(&server->store, &request->lease);
    table_remove(&request->session->requests, hash_number(request->id), request);
    list_remove(&request->in_unsent);
    list_remove(&request->in_server);
    free(request);
    if (mounted)
        content_remounted(server);
}

void request_tell(request *request) {
    if (!list_linked(&request->in_unsent))
        list_append(&request->session->unsent, &request->in_unsent);
    session_mark_dirty(request->session);
}

static bool add_version(void *sum, const entry *entry, error *error) {
    (void)error;
    *(uint64_t *)sum += version_of(hash_text(entry->path), entry->version);
    return true;
}

static bool is_current(const request *request) {
    const content *content = &request->session->server->content;
    uint64_t version = 0;
    error error;
    return request->kind == LEASE_MOUNT ||
           (manifest_expand(content->manifest, &(lookup){.catalog = content->catalog},
                            request->kind, request->name, add_version, &version, &error) &&
            version == request->lease.version);
}

void request_check(request *request) {
    bool held = request->restored || request->lease.state == LEASE_LOADING ||
                request->lease.state == LEASE_READY;
    if (!held || request->changed || request->lease.prefetch || is_current(request))
        return;
    request->changed = true;
    if (request->sent.ready)
        request_tell(request);
}

void requests_check_all(server *server) {
    LIST_EACH (outer, &server->sessions) {
        LIST_EACH (link, &CONTAINER_OF(outer, session, in_server)->account.leases)
            request_check(request_of(CONTAINER_OF(link, lease, in_account)));
    }
}

static void retry(request *request) {
    list_remove(&request->in_server);
    request->retries++;
    request->changed = false;
    lease_acquire(&request->session->server->store, &request->lease);
}

static bool will_retry(request *request) {
    server *server = request->session->server;
    const lease *lease = &request->lease;
    if (lease->state != LEASE_FAILED || lease->status != ASSETD_IO || lease->prefetch ||
        request->kind == LEASE_MOUNT || request->retries == MOST_RETRIES)
        return false;
    if (!is_current(request)) {
        retry(request);
        return true;
    }
    if (request->retry_ns == 0)
        request->retry_ns = server->store.now_ns + SAVE_NS;
    if (!server->content.watch || request->retry_ns <= server->store.now_ns)
        return false;
    list_remove(&request->in_unsent);
    list_append(&server->retrying, &request->in_server);
    return true;
}

uint64_t requests_retry(server *server, bool all) {
    uint64_t due_ns = NEVER_NS;
    LIST_EACH (link, &server->retrying) {
        request *each = CONTAINER_OF(link, request, in_server);
        if (all || each->retry_ns <= server->store.now_ns)
            retry(each);
        else
            due_ns = MIN(due_ns, each->retry_ns);
    }
    return due_ns;
}

static void trace_request(server *server, const request *request) {
    const lease *lease = &request->lease;
    if (lease->state != LEASE_READY && lease->state != LEASE_FAILED)
        return;
    trace_event event = {.kind = "request",
                         .start_ns = request->created_ns,
                         .duration_ns =
                             MAX(server->store.now_ns, request->created_ns) - request->created_ns,
                         .lane = request->session->id,
                         .bytes = lease->total_bytes,
                         .status = lease->state == LEASE_READY ? ASSETD_OK : lease->status};
    trace_add(&server->trace, &event, request->name);
}

bool requests_take_events(server *server) {
    bool any = false;
    for (lease *lease; (lease = leases_next_event(&server->store)); any = true) {
        request *request = request_of(lease);
        if (will_retry(request))
            continue;
        trace_request(server, request);
        if (lease->cell_state)
            cell_state_notice(lease->cell_state);
        else if (answers_wanted(request))
            request_tell(request);
    }
    return any;
}
