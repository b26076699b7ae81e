/* What each message from a client does. */
#include "server/session.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static bool greet(session *session, const message *hello, error *error) {
    if (hello->type != MESSAGE_HELLO || hello->hello.magic != PROTOCOL_MAGIC)
        return FAIL(error, ASSETD_PROTOCOL, "malformed packet: the first message is no greeting");
    if (hello->hello.version != PROTOCOL_VERSION)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "the client speaks protocol %" PRIu32 " and the daemon %d; upgrade the daemon",
                    hello->hello.version, PROTOCOL_VERSION);
    if (hello->text_bytes > 0)
        text_printable(session->name, sizeof session->name, hello->text);
    const arena *arena = &session->server->arena;
    message welcome = {.type = MESSAGE_WELCOME,
                       .welcome = {.magic = PROTOCOL_MAGIC,
                                   .version = PROTOCOL_VERSION,
                                   .arena_bytes = arena->size_bytes}};
    if (!message_send(session->socket, &welcome, arena->read_only) && errno != EPIPE)
        return FAIL(error, ASSETD_IO, "cannot send the arena: %s", strerror(errno));
    session->greeted = true;
    return true;
}

static urgency urgency_of(const session *session, const message *message) {
    uint64_t deadline_ns = message->acquire.deadline_ms * NS_PER_MS;
    return (urgency){.waited = message->acquire.flags & ACQUIRE_WAITED,
                     .priority = message->acquire.priority,
                     .deadline_ns =
                         deadline_ns ? session->server->store.now_ns + deadline_ns : NEVER_NS};
}

static bool mount(request *request, error *error) {
    server *server = request->session->server;
    if (!server->settings.is_private)
        return FAIL(error, ASSETD_DENIED,
                    "%s: a shared daemon's mounts belong to its operator; add it to content.mount",
                    request->name);
    if (!content_mount(server->content.catalog, request->name, &request->mount_id, error))
        return false;
    list_append(&server->mounts, &request->in_server);
    content_remounted(server);
    return true;
}

static bool admit(request *request, error *error) {
    const session *session = request->session;
    if (session->requests.count > session->server->settings.max_leases)
        return FAIL(error, ASSETD_LIMIT,
                    "%s: this client already has %zu leases; release some, or raise limits.leases",
                    request->name, session->requests.count - 1);
    if (request->kind > LEASE_MOUNT)
        return FAIL(error, ASSETD_UNSUPPORTED, "%s: the daemon is too old for this kind of request",
                    request->name);
    return request->kind != LEASE_MOUNT || mount(request, error);
}

static bool acquire(session *session, const message *message, error *error) {
    store *store = &session->server->store;
    uint64_t id = message->acquire.id;
    bool restored = message->acquire.flags & ACQUIRE_RESTORED;
    if (id == 0 || id & PROTOCOL_DAEMON_ID || request_find(session, id))
        return FAIL(error, ASSETD_PROTOCOL, "request %" PRIu64 ": that id is not free", id);
    if (message->acquire.kind == LEASE_CELL && !restored)
        return FAIL(error, ASSETD_PROTOCOL, "request %" PRIu64 ": a cell comes by a world", id);
    request *request = request_create(session, id, message->acquire.kind, message->text,
                                      urgency_of(session, message));
    if (!request)
        return fail_no_memory(error);
    struct error refusal;
    if (!admit(request, &refusal)) {
        lease_fail(store, &request->lease, refusal.status, refusal.text);
    } else if (!restored) {
        lease_acquire(store, &request->lease);
    } else {
        request->restored = request->sent.ready = request->sent.cell = true;
        request->lease.version = message->acquire.version;
        request_check(request);
        return request->kind != LEASE_CELL || cells_restore(request, message, error);
    }
    return true;
}

static void release(request *request) {
    if (request->lease.cell_state)
        cell_state_confirm(request->lease.cell_state);
    else
        request_destroy(request);
}

static void set_burst(session *session, bool on) {
    session->server->bursting_count += (size_t)on - (size_t)session->burst;
    session->burst = on;
    server_configure(session->server);
}

/* A message about a request may cross the news that it has ended, so an unknown id is no error. */
static void handle_for_request(request *request, const message *message) {
    if (message->type == MESSAGE_RELEASE) {
        release(request);
    } else if (message->type == MESSAGE_RESCHEDULE) {
        lease_reschedule(&request->session->server->store, &request->lease,
                         urgency_of(request->session, message));
    } else {
        request->pool.reported = true;
        request->pool.live = message->pool.live;
        request->pool.idle = message->pool.idle;
        request->pool.misses = message->pool.misses;
    }
}

bool message_handle(session *session, const message *message, error *error) {
    if (!session->greeted)
        return greet(session, message, error);
    if (message->text_bytes > PROTOCOL_NAME_BYTES)
        return FAIL(error, ASSETD_LIMIT, "a name of %zu bytes is past the limit of %d",
                    message->text_bytes, PROTOCOL_NAME_BYTES);
    switch (message->type) {
    case MESSAGE_ACQUIRE:
        return acquire(session, message, error);
    case MESSAGE_RELEASE:
    case MESSAGE_RESCHEDULE:
    case MESSAGE_POOL: {
        request *request = request_find(session, message->lease.id);
        if (request)
            handle_for_request(request, message);
        return true;
    }
    case MESSAGE_DISCARD: /* its descriptor was taken with the packet */
        return true;
    case MESSAGE_BURST:
        set_burst(session, message->toggle.on);
        return true;
    case MESSAGE_QUERY:
        query_answer(session, message);
        return true;
    case MESSAGE_WORLD_OPEN:
    case MESSAGE_WORLD_CLOSE:
    case MESSAGE_FOCUS:
    case MESSAGE_LEVEL:
    case MESSAGE_WORLD_APPLY:
        return cells_handle(session, message, error);
    default:
        return FAIL(error, ASSETD_PROTOCOL, "malformed packet: no request has the type %u",
                    (unsigned)message->type);
    }
}
