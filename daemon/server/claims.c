/* A claim's life: made, moved on by the store's news, checked against changed content, ended. */
#include "server/session.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* A load that met a file in the middle of a save is tried again, and with a watch it waits this
 * long for the save to finish. */
enum { MOST_RETRIES = 8 };
#define SAVE_NS (2 * NS_PER_S)

claim *claim_create(session *session, uint64_t id, lease_kind kind, const char *name,
                    urgency urgency) {
    size_t name_bytes = strlen(name) + 1;
    claim *made = malloc(sizeof *made + name_bytes);
    if (!made || !table_add(&session->claims, hash_number(id), made)) {
        free(made);
        return NULL;
    }
    *made = (claim){
        .session = session, .id = id, .kind = kind, .created_ns = session->server->store.now_ns};
    memcpy(made->name, name, name_bytes);
    lease_init(&made->lease, &session->holder, urgency);
    return made;
}

claim *claim_find(const session *session, uint64_t id) {
    return table_find(&session->claims, hash_number(id), NULL, NULL);
}

void claim_destroy(claim *claim) {
    server *server = claim->session->server;
    bool mounted = claim->kind == LEASE_MOUNT && list_linked(&claim->in_server);
    if (mounted)
        catalog_unmount(server->content.catalog, claim->mount_id);
    lease_end(&server->store, &claim->lease);
    table_remove(&claim->session->claims, hash_number(claim->id), claim);
    list_remove(&claim->in_untold);
    list_remove(&claim->in_server);
    free(claim);
    if (mounted)
        content_remounted(server);
}

void claim_tell(claim *claim) {
    if (!list_linked(&claim->in_untold))
        list_append(&claim->session->untold, &claim->in_untold);
    session_stir(claim->session);
}

static bool add_stamp(void *sum, const entry *entry, error *error) {
    (void)error;
    *(uint64_t *)sum += stamp_of(hash_text(entry->path), entry->stamp);
    return true;
}

static bool is_current(const claim *claim) {
    const content *content = &claim->session->server->content;
    uint64_t stamp = 0;
    error error;
    return claim->kind == LEASE_MOUNT ||
           (manifest_expand(content->manifest, content->catalog, claim->kind, claim->name,
                            add_stamp, &stamp, &error) &&
            stamp == claim->lease.stamp);
}

void claim_check(claim *claim) {
    bool holds =
        claim->restored || claim->lease.state == LEASE_LOADING || claim->lease.state == LEASE_READY;
    if (!holds || claim->changed || claim->lease.weak || is_current(claim))
        return;
    claim->changed = true;
    if (claim->told.ready)
        claim_tell(claim);
}

void claims_check_all(server *server) {
    LIST_EACH (outer, &server->sessions) {
        LIST_EACH (link, &CONTAINER_OF(outer, session, in_server)->holder.leases)
            claim_check(claim_of(CONTAINER_OF(link, lease, in_holder)));
    }
}

static void retry(claim *claim) {
    list_remove(&claim->in_server);
    claim->retries++;
    claim->changed = false;
    lease_acquire(&claim->session->server->store, &claim->lease);
}

static bool will_retry(claim *claim) {
    server *server = claim->session->server;
    const lease *lease = &claim->lease;
    if (lease->state != LEASE_FAILED || lease->status != ASSETD_IO || lease->weak ||
        claim->kind == LEASE_MOUNT || claim->retries == MOST_RETRIES)
        return false;
    if (!is_current(claim)) {
        retry(claim);
        return true;
    }
    if (claim->retry_ns == 0)
        claim->retry_ns = server->store.now_ns + SAVE_NS;
    if (!server->content.watch || claim->retry_ns <= server->store.now_ns)
        return false;
    list_remove(&claim->in_untold);
    list_append(&server->retrying, &claim->in_server);
    return true;
}

uint64_t claims_retry(server *server, bool all) {
    uint64_t due_ns = NEVER_NS;
    LIST_EACH (link, &server->retrying) {
        claim *each = CONTAINER_OF(link, claim, in_server);
        if (all || each->retry_ns <= server->store.now_ns)
            retry(each);
        else
            due_ns = MIN(due_ns, each->retry_ns);
    }
    return due_ns;
}

static void trace_request(server *server, const claim *claim) {
    const lease *lease = &claim->lease;
    if (lease->state != LEASE_READY && lease->state != LEASE_FAILED)
        return;
    trace_event event = {.kind = "request",
                         .start_ns = claim->created_ns,
                         .duration_ns =
                             MAX(server->store.now_ns, claim->created_ns) - claim->created_ns,
                         .lane = claim->session->id,
                         .bytes = lease->total_bytes,
                         .status = lease->state == LEASE_READY ? ASSETD_OK : lease->status};
    trace_add(&server->trace, &event, claim->name);
}

bool claims_take_news(server *server) {
    bool any = false;
    for (lease *lease; (lease = leases_next_news(&server->store)); any = true) {
        claim *claim = claim_of(lease);
        if (will_retry(claim))
            continue;
        trace_request(server, claim);
        if (lease->stay)
            stay_notice(lease->stay);
        else if (answers_wanted(claim))
            claim_tell(claim);
    }
    return any;
}
