#include "requests/shortage.h"

#include "base/array.h"
#include "core/cell_state.h"
#include "core/room.h"
#include "core/waiting.h"
#include "requests/quota.h"

#include <inttypes.h>

enum { CLIENTS_NAMED = 3 };

typedef struct shortage {
    client *client;
    const char *name;
    limit limit;          /* none is the cap */
    uint64_t bytes;       /* that it needs, or 0 if that is not known */
    uint64_t short_bytes; /* 0 if it would fit, and something else is in its way */
    bool is_far, is_behind;
    const lease *ahead; /* the waiter that it is behind, if that still waits */
} shortage;

#define APPEND(error, format, ...)                                                                 \
    error_set(error, (error)->status, "%s" format, (error)->text, __VA_ARGS__)

static account *scope_of(const shortage *shortage) {
    return shortage->limit ? &shortage->client->account : NULL;
}

static uint64_t short_bytes_now(const shortage *shortage, uint64_t added_bytes) {
    const store *store = shortage->client->clients->store;
    uint64_t bytes = room_used_bytes(store, scope_of(shortage), TIER_REAL) + added_bytes;
    return bytes - MIN(bytes, room_limit_bytes(store, scope_of(shortage)));
}

static bool holds_more(const client *a, const client *b) {
    uint64_t a_bytes = a->account.held[TIER_REAL].bytes, b_bytes = b->account.held[TIER_REAL].bytes;
    return a_bytes != b_bytes ? a_bytes > b_bytes : a->id < b->id;
}

static void name_holders(const clients *clients, error *error) {
    const client *last = NULL;
    for (int named = 0; named < CLIENTS_NAMED; named++) {
        const client *next = NULL;
        LIST_EACH (link, &clients->all) {
            const client *each = CONTAINER_OF(link, client, in_clients);
            if ((!last || holds_more(last, each)) && (!next || holds_more(each, next)))
                next = each;
        }
        if (!next || next->account.held[TIER_REAL].bytes == 0)
            return;
        APPEND(error, "%s %s (pid %d) holds %" PRIu64, last ? "," : ". The client", next->name,
               next->pid, next->account.held[TIER_REAL].bytes);
        last = next;
    }
}

static void name_overdue(const shortage *shortage, error *error) {
    int named = 0;
    LIST_EACH (link, &shortage->client->clients->all) {
        const client *each = CONTAINER_OF(link, client, in_clients);
        if (each->account.overdue_count > 0 &&
            (each == shortage->client || (!shortage->limit && named++ < CLIENTS_NAMED)))
            APPEND(error, ". The client %s (pid %d) has not confirmed %zu leaving cells",
                   each->name, each->pid, each->account.overdue_count);
    }
}

static void name_limit(const shortage *shortage, error *error) {
    const store *store = shortage->client->clients->store;
    const account *scope = scope_of(shortage);
    error_set(error, scope ? ASSETD_LIMIT : ASSETD_NO_ROOM, "%.1024s: ", shortage->name);
    if (shortage->bytes > 0)
        APPEND(error, "its %" PRIu64 " bytes %s", shortage->bytes,
               shortage->short_bytes ? "do not fit" : "get no room");
    else
        APPEND(error, "%s", "it gets no room");
    APPEND(error,
           " under %s of %" PRIu64 ", of which %" PRIu64 " are held; release some, or raise %s",
           scope ? "its client's quota" : "the memory cap", room_limit_bytes(store, scope),
           scope ? scope->held[TIER_ANY].bytes : store->counts.leased_bytes,
           scope ? "limits.client_bytes" : "memory.cap");
}

static void name_ahead(const lease *ahead, error *error) {
    const request *first = ahead ? CONTAINER_OF(ahead, request, lease) : NULL;
    if (first)
        APPEND(error, ". Room is kept for %.256s, which the client %s (pid %d) waits for",
               request_text(first), request_client(first)->name, request_client(first)->pid);
    else
        APPEND(error, ". %s", "Room was kept for a request that waited ahead of it");
}

static void explain(const shortage *shortage, error *error) {
    const client *client = shortage->client;
    store *store = client->clients->store;
    bool is_for_room = shortage->limit == LIMIT_NONE || shortage->limit == LIMIT_CLIENT_BYTES;
    bool is_rationed = shortage->is_far && room_of(store, scope_of(shortage))->crowded_ns;
    bool has_other_cause = shortage->is_behind || is_rationed || client->account.overdue_count > 0;
    if (!is_for_room || (shortage->limit && (shortage->short_bytes > 0 || !has_other_cause)))
        quota_explain(client, shortage->limit, shortage->name, error);
    else
        name_limit(shortage, error);
    if (!is_for_room)
        return;
    if (shortage->short_bytes > 0)
        APPEND(error, ". It lacks %" PRIu64 " bytes", shortage->short_bytes);
    if (shortage->is_behind)
        name_ahead(shortage->ahead, error);
    if (is_rationed)
        APPEND(error, ". %s",
               "The nearest cells come first, and leave an eighth free for other loads");
    if (!shortage->limit)
        name_holders(client->clients, error);
    name_overdue(shortage, error);
}

/* A refusal is put in words later, when the figures may have changed. */
void shortage_explain_request(const request *request, error *error) {
    const lease *lease = &request->lease;
    shortage found = {request_client(request), request_text(request), lease->limit,
                      lease->needed_bytes, .is_far = lease_is_far(lease)};
    found.ahead = waiting_ahead_of(found.client->clients->store, lease, lease->limit);
    bool has_failed = lease->state == LEASE_FAILED;
    found.is_behind = has_failed ? lease->was_behind : found.ahead && !lease->is_streamed;
    found.short_bytes = has_failed ? lease->short_bytes
                                   : short_bytes_now(&found, lease->limit ? lease->new_quota_bytes
                                                                          : lease->new_bytes);
    explain(&found, error);
}

/* A cell that never had its turn is under whatever limit has kept the nearer ones out. */
void shortage_explain_cell(const cell_state *cell, error *error) {
    const world *world = cell->world;
    shortage found = {CONTAINER_OF(world->account, client, account), cell->name, cell->limit,
                      MAX(cell->lacking_bytes, 1) - 1, .is_far = cell_state_is_far(cell)};
    if (cell->lacking_bytes == 0 && cell->phase != CELL_REFUSED) {
        found.limit = account_heap_limit(world->worlds->store, world->account, HEAP_WHOLE);
        if (!found.limit && world->account->room.crowded_ns && world->left_out_cap_bytes == 0)
            found.limit = LIMIT_CLIENT_BYTES;
    }
    found.ahead = found.limit ? NULL : leases_first_waiter(world->worlds->store);
    if (found.ahead && lease_rank(found.ahead).priority < world->priority)
        found.ahead = NULL;
    found.is_behind = found.ahead != NULL;
    found.short_bytes = short_bytes_now(&found, found.bytes);
    explain(&found, error);
}
