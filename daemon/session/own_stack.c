#include "session/own_stack.h"

#include "base/array.h"
#include "files/origin.h"
#include "mounts/kept_list.h"
#include "requests/load_lists.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static chore_result move_step(chore *chore) {
    client *client = CONTAINER_OF(chore, own_stack, moving)->cells->client;
    if (!client_move_step(client))
        return CHORE_MORE;
    client->wake(client);
    return CHORE_DONE;
}

static void move_to(own_stack *stack, space *to) {
    client_move(stack->cells->client, to);
    cells_use_snapshot(stack->cells);
    load_lists_use_snapshot(stack->cells->client);
    list_remove(&stack->index->in_waiters);
    stack->has_counters_unsent = true;
    stack->moving.step = move_step;
    loop_add_chore(stack->services->loop, &stack->moving);
}

static bool is_mount(const part *part) {
    return part->kind == PART_MOUNT || part->kind == PART_MOUNT_BELOW;
}

static void take_change(mover *mover, space *to, const error *failure) {
    own_stack *stack = CONTAINER_OF(mover, own_stack, mover);
    store *store = stack->services->store;
    request *added = stack->adding;
    stack->adding = NULL;
    connection_mark_dirty(stack->connection);
    if (!to) {
        free(added->unmount);
        lease_fail(store, &added->lease, failure->status, failure->text);
        return;
    }
    if (to != stack->cells->client->space)
        move_to(stack, to);
    if (!added)
        return;
    const part *part = &to->snapshot->parts[to->snapshot->part_count - 1];
    stack->parts[stack->count++] = is_mount(part) ? added : NULL;
    if (!added->restored)
        lease_admit_empty(store, &added->lease);
    added->lease.version = part->version;
    stack->unsent_list = origin_retain(part->kept_list);
    stack->unsent_id = added->id;
}

static part_kind kind_of(unsigned flags) {
    return flags & ACQUIRE_VERSION     ? PART_VERSION
           : flags & ACQUIRE_MANIFESTS ? PART_MANIFESTS
           : flags & ACQUIRE_BELOW     ? PART_MOUNT_BELOW
                                       : PART_MOUNT;
}

static bool allow(const own_stack *stack, const part *added, error *error) {
    if (stack->services->settings->is_private)
        return is_mount(added) ||
               FAIL(error, ASSETD_DENIED, "all clients of a private daemon have the same content");
    if (added->kind == PART_VERSION)
        return (stack->count == 0 && !*added->text) ||
               FAIL(error, ASSETD_INVALID, "a content version comes first, and has no name");
    if (stack->services->settings->client_roots.count == 0)
        return FAIL(error, ASSETD_DENIED,
                    "%s: a shared daemon's mounts belong to its operator; add it to content.mount, "
                    "or set content.client_root",
                    added->text);
    return added->kind != PART_MANIFESTS ||
           !snapshot_own_manifests(stack->cells->client->space->snapshot) ||
           FAIL(error, ASSETD_INVALID, "this client has named its manifests already");
}

static bool ask(own_stack *stack, stack_change change) {
    stack->mover.done = take_change;
    return moves_add(stack->services->moves, &stack->mover, stack->cells->client->space, change);
}

bool own_stack_add(own_stack *stack, request *request, const message *acquire, error *error) {
    stack_change change = {.kind = CHANGE_ADD,
                           .part = {.kind = kind_of(acquire->acquire.flags),
                                    .text = request_text(request),
                                    .asked_ns = acquire->acquire.offset_bytes,
                                    .version = acquire->acquire.version},
                           .is_passing = acquire->acquire.flags & ACQUIRE_MORE};
    bool takes_list = change.part.version && change.part.kind != PART_MANIFESTS;
    change.part.kept_list = takes_list ? stack->returned_list : NULL;
    if (!allow(stack, &change.part, error))
        return false;
    if ((stack->services->settings->is_private &&
         !(request->unmount = moves_prepare_unmount(stack->services->moves, &change.part))) ||
        !array_reserve(&stack->parts, &stack->capacity, stack->count + 1, sizeof(void *)) ||
        !ask(stack, change)) {
        free(request->unmount);
        return fail_no_memory(error);
    }
    stack->adding = request;
    if (takes_list)
        own_stack_see_descriptor(stack, -1);
    return true;
}

bool own_stack_inherit(own_stack *stack, const own_stack *parent) {
    if (!moves_reserve(&stack->mover) ||
        !array_reserve(&stack->parts, &stack->capacity, parent->count + 1, sizeof(void *)))
        return false;
    for (; stack->count < parent->count; stack->count++) {
        const request *from = parent->parts[stack->count];
        request *own = from ? request_find(stack->cells->client, from->id) : NULL;
        stack->parts[stack->count] = own;
        if (own && (own->unmount = from->unmount))
            own->unmount->holders++;
    }
    return true;
}

void own_stack_see_descriptor(own_stack *stack, int descriptor) {
    origin_release(stack->returned_list);
    stack->returned_list = kept_list_take(descriptor);
}

void own_stack_remove(own_stack *stack, const request *request) {
    size_t at = 0;
    while (at < stack->count && stack->parts[at] != request)
        at++;
    if (at == stack->count)
        return;
    move *unmount = request->unmount;
    if (!unmount || --unmount->holders == 0) {
        ask(stack, (stack_change){.kind = CHANGE_REMOVE,
                                  .part.id = unmount ? unmount->change.part.id : 0,
                                  .index = at});
        free(unmount);
    }
    memmove(&stack->parts[at], &stack->parts[at + 1], (--stack->count - at) * sizeof(void *));
}

bool own_stack_is_settled(const own_stack *stack) {
    return !stack->mover.is_waiting && !list_linked(&stack->moving.in_loop) &&
           !stack->has_counters_unsent && !stack->unsent_list;
}

static bool write_list(own_stack *stack) {
    message kept = {.type = MESSAGE_KEPT, .lease.id = stack->unsent_id};
    if (stack->unsent_list &&
        !connection_send_descriptor(stack->connection, &kept, stack->unsent_list->descriptor) &&
        errno == EAGAIN)
        return false;
    origin_release(stack->unsent_list);
    stack->unsent_list = NULL;
    return true;
}

/* The system limits how many descriptors can be on their way. Without one, the client drops its old
 * counters, and asks the daemon everything. */
bool own_stack_write(own_stack *stack) {
    if (!stack->has_counters_unsent)
        return write_list(stack);
    bool sent = space_send_counters(stack->cells->client->space, stack->connection);
    if (!sent && errno == ETOOMANYREFS)
        sent = connection_put(stack->connection, (message){.type = MESSAGE_COUNTERS}, NULL);
    stack->has_counters_unsent = !sent;
    return sent && write_list(stack);
}

void own_stack_close(own_stack *stack) {
    moves_leave(stack->services->moves, &stack->mover);
    if (stack->adding)
        free(stack->adding->unmount);
    for (size_t i = 0; i < stack->count; i++) {
        move *unmount = stack->parts[i] ? stack->parts[i]->unmount : NULL;
        if (unmount && --unmount->holders == 0)
            moves_unmount(stack->services->moves, unmount);
    }
    list_remove(&stack->moving.in_loop);
    origin_release(stack->returned_list);
    origin_release(stack->unsent_list);
    free(stack->parts);
}
