#include "session/fork.h"

#include "base/array.h"
#include "requests/quota.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Such a request ends only by a message on its client's main socket. */
static bool is_inherited(const request *request) {
    return request->sent.ready && !request->lease.is_listed &&
           request_kind(request) != LEASE_LOAD_LIST && !request->name->spec.range.is_streamed;
}

/* The child sends its levels again, but may unload one first, which must then get no grace time. */
static bool copy_cell(forking *fork, request *copy, const request *from) {
    if (!cells_restore(&fork->child->cells, copy, from->world, from->sent.leave, &fork->failure))
        return false;
    return world_set_level(copy->lease.cell->world, request_text(copy),
                           from->lease.cell->is_level) ||
           fail_no_memory(&fork->failure);
}

/* Leaves `fork->copy` set if the request has more members than one step takes. */
static bool copy_some(forking *fork, const request *from) {
    session *child = fork->child;
    store *store = child->services->store;
    if (!fork->copy)
        fork->copy =
            request_create(&child->client, from->id, &from->name->spec, from->lease.urgency);
    request *copy = fork->copy;
    if (!copy || !lease_copy_some(store, &copy->lease, &from->lease, store->settings.step_items))
        return fail_no_memory(&fork->failure);
    if (copy->lease.ref_count < from->lease.ref_count)
        return true;
    fork->copy = NULL;
    request_inherit(copy, from);
    return !from->lease.cell || copy_cell(fork, copy, from);
}

/* Returns true once it has ended, well or not. */
static bool copy_requests(session *parent) {
    forking *fork = &parent->fork;
    client *client = &parent->client;
    for (size_t work = 0; client->moving != &client->requests; work++) {
        if (work >= parent->services->store->settings.step_items)
            return false;
        const request *from = CONTAINER_OF(client->moving, request, in_client);
        if (is_inherited(from) && !copy_some(fork, from))
            return true;
        work += from->lease.ref_count;
        if (!fork->copy)
            client->moving = client->moving->next;
    }
    if (!own_stack_inherit(&fork->child->stack, &parent->stack))
        fail_no_memory(&fork->failure);
    return true;
}

/* With the heap that the child has yet to take, or a fork that cannot fit would make other requests
 * fail meanwhile. Other forks go on between the steps. */
static bool check_heap(session *parent) {
    store *store = parent->services->store;
    account *child = &parent->fork.child->client.account;
    uint64_t whole_bytes = parent->client.account.own_heap_bytes;
    uint64_t heap_bytes = whole_bytes - MIN(whole_bytes, child->own_heap_bytes);
    account_charge(store, child, heap_bytes);
    limit passed = account_heap_limit(store, child, HEAP_WHOLE);
    account_refund(store, child, heap_bytes);
    return !passed || quota_refuse(&parent->client, passed, "a child", &parent->fork.failure);
}

static chore_result step(chore *chore) {
    session *parent = CONTAINER_OF(chore, session, fork.chore);
    if (!parent->fork.failure.status && check_heap(parent) && !copy_requests(parent))
        return CHORE_MORE;
    parent->fork.stage = FORK_COPIED;
    connection_mark_dirty(&parent->connection);
    return CHORE_DONE;
}

void fork_begin(session *parent) {
    forking *fork = &parent->fork;
    if (!fork->failure.status)
        cells_inherit(&fork->child->cells, &parent->cells, &fork->failure);
    parent->client.moving = parent->client.requests.next;
    fork->stage = FORK_COPYING;
    fork->chore.step = step;
    loop_add_chore(parent->services->loop, &fork->chore);
}

bool fork_write(session *parent) {
    forking *fork = &parent->fork;
    error *failure = &fork->failure;
    if (fork->stage != FORK_COPIED)
        return fork->stage != FORK_COPYING;
    message answer = {.type = MESSAGE_FORKED, .outcome.id = fork->id};
    if (!failure->status &&
        !connection_send_descriptor(&parent->connection, &answer, fork->child_end)) {
        if (errno == EAGAIN)
            return false;
        error_set(failure, ASSETD_LIMIT, "cannot send the child's socket: %s", strerror(errno));
    }
    answer.outcome.status = failure->status;
    if (failure->status && !connection_put(&parent->connection, answer, failure->text))
        return false;
    fork_end(parent);
    return true;
}

void fork_end(session *parent) {
    forking *fork = &parent->fork;
    list_remove(&fork->chore.in_loop);
    if (fork->stage != FORK_NONE && fork->child_end >= 0)
        close(fork->child_end);
    fork->stage = FORK_NONE;
}
