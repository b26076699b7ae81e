#include "session/session.h"

#include "base/text.h"
#include "requests/answers.h"
#include "requests/cells.h"
#include "requests/derived.h"
#include "requests/load_lists.h"
#include "requests/quota.h"
#include "session/ending.h"
#include "session/fork.h"
#include "session/lease_messages.h"
#include "system/descriptors.h"
#include "system/log.h"
#include "system/notify.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Beyond limits.clients, so that an operator can see why a daemon is full. */
enum { ASSETCTL_PLACES = 4 };

static session *session_of(const connection *connection) {
    return connection->owner;
}

static bool is_for_streams(const connection *connection) {
    return connection == session_of(connection)->streams;
}

static void wake(client *client) {
    session *session = CONTAINER_OF(client, struct session, client);
    connection_mark_dirty(&session->connection);
    if (session->streams && !list_empty(&client->unsent_passing))
        connection_mark_dirty(session->streams);
}

static bool greet(session *session, const char *name, error *error) {
    const services *services = session->services;
    if (*name)
        text_printable(session->client.name, sizeof session->client.name, name);
    const arena *arena = loader_arena(services->loader);
    message welcome = {
        .type = MESSAGE_WELCOME,
        .welcome = {.arena_bytes = arena->size_bytes, .watches = services->settings->watch}};
    int file = arena_reopen(arena->file, O_RDONLY);
    bool sent = file >= 0 && connection_send_descriptor(&session->connection, &welcome, file) &&
                space_send_counters(session->client.space, &session->connection);
    int code = errno;
    if (file >= 0)
        close(file);
    if (!sent && code != EPIPE)
        return FAIL(error, ASSETD_IO, "cannot send the arena: %s", strerror(code));
    session->is_greeted = true;
    return true;
}

static void set_burst(session *session, bool on) {
    session->client.account.lane.unbudgeted = on && session->services->settings->burst == BURST_OWN;
    if (on != session->client.burst)
        loader_count_burst(session->services->loader, on);
    session->client.burst = on;
}

static struct ucred learn_pid(session *session, int socket) {
    struct ucred peer = {session->client.pid, (uid_t)-1, (gid_t)-1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    session->client.pid = peer.pid;
    session->lacks_pid = false;
    return peer;
}

static void keep_published(session *session, origin *published) {
    origin_release(session->published);
    session->published = published;
}

static void see_descriptor(connection *connection, int descriptor) {
    if (session_of(connection)->lacks_pid)
        learn_pid(session_of(connection), descriptor);
    loader *loader = session_of(connection)->services->loader;
    old_arenas_add(loader_old_arenas(loader), loader_arena(loader), descriptor);
    own_stack_see_descriptor(&session_of(connection)->stack, descriptor);
    keep_published(session_of(connection), derived_take_descriptor(descriptor));
}

static bool dispatch(session *session, const message *message, error *error) {
    if (!session->is_greeted)
        return greet(session, message->text, error);
    switch (message->type) {
    case MESSAGE_ACQUIRE:
    case MESSAGE_COPY:
    case MESSAGE_RELEASE:
    case MESSAGE_RESCHEDULE:
    case MESSAGE_POOL:
    case MESSAGE_OLD_PLACE:
    case MESSAGE_DROP:
        return lease_message_handle(session, message, error);
    case MESSAGE_PRESENT: /* any message says that */
    case MESSAGE_DISCARD: /* its descriptor was taken with the packet */
        return true;
    case MESSAGE_BURST:
        set_burst(session, message->toggle.on);
        return true;
    case MESSAGE_QUERY:
        return queries_begin(&session->queries, message) || fail_no_memory(error);
    case MESSAGE_WANT_INDEX:
        session->index.is_waiting = true;
        return true;
    case MESSAGE_WANT_STREAM_SOCKET:
        session->wants_stream_socket = true;
        return true;
    case MESSAGE_FORK:
        session->fork = (forking){.stage = FORK_ASKED, .id = message->query.id, .child_end = -1};
        return true;
    case MESSAGE_WORLD_OPEN:
    case MESSAGE_WORLD_CLOSE:
    case MESSAGE_FOCUS:
    case MESSAGE_LEVEL:
    case MESSAGE_WORLD_APPLY:
        if (!cells_handle(&session->cells, message, error))
            return false;
        if (message->type == MESSAGE_WORLD_CLOSE)
            ending_begin(session);
        return true;
    default:
        return FAIL(error, ASSETD_PROTOCOL, "malformed packet: no request has the type %u",
                    (unsigned)message->type);
    }
}

/* A copy, a level and a focus point have no answer that could refuse them. So a client that they
 * take to twice a limit on the heap is broken off. */
static bool handle(connection *connection, const message *message, error *error) {
    client *client = &session_of(connection)->client;
    uint64_t had_bytes = client->account.own_heap_bytes;
    leases_hear(client->clients->store, &client->account);
    if (message->text_bytes > PROTOCOL_NAME_BYTES && session_of(connection)->is_greeted)
        return FAIL(error, ASSETD_LIMIT, "a name of %zu bytes is past the limit of %d",
                    message->text_bytes, PROTOCOL_NAME_BYTES);
    if (is_for_streams(connection))
        return lease_message_handle_passing(session_of(connection), message, error);
    bool is_handled = dispatch(session_of(connection), message, error);
    if (message->type == MESSAGE_ACQUIRE && (message->acquire.flags & ACQUIRE_PUBLISH))
        keep_published(session_of(connection), NULL);
    if (!is_handled)
        return false;
    if (message->type == MESSAGE_ACQUIRE || message->type == MESSAGE_QUERY ||
        client->account.own_heap_bytes <= had_bytes)
        return true;
    limit passed = account_heap_limit(client->clients->store, &client->account, HEAP_DOUBLE);
    return !passed || quota_refuse(client, passed, "a copy, a level or a focus point", error);
}

static bool is_ready(const connection *connection) {
    const session *session = session_of(connection);
    if (is_for_streams(connection))
        return true;
    return client_is_settled(&session->client) && !session->queries.current &&
           own_stack_is_settled(&session->stack) && !list_linked(&session->ending.in_loop) &&
           session->fork.stage == FORK_NONE;
}

static bool write_reload_failure(session *session) {
    const error *error = session->has_reload_unsent ? reloader_error(session->services->reloader)
                                                    : &session->client.space->reload_error;
    message failed = {.type = MESSAGE_RELOAD_FAILED, .outcome.status = error->status};
    if ((session->has_reload_unsent || session->has_parts_unsent) && error->status &&
        !connection_put(&session->connection, failed, error->text))
        return false;
    session->has_reload_unsent = session->has_parts_unsent = false;
    return true;
}

/* Returns the client's end, or -1. */
static int open_stream_socket(session *session) {
    int ends[2];
    if (session->streams || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    connection *made = descriptor_is_for_games(ends[1]) ? malloc(sizeof *made) : NULL;
    if (made && connection_open(made, session->connection.all, ends[0], session)) {
        session->streams = made;
        return ends[1];
    }
    free(made);
    close(ends[0]);
    close(ends[1]);
    return -1;
}

/* A client that gets none sends its ranges with its other messages. */
static bool write_stream_socket(session *session) {
    if (!session->wants_stream_socket)
        return true;
    message answer = {.type = MESSAGE_STREAM_SOCKET};
    int end = open_stream_socket(session);
    bool sent = connection_send_descriptor(&session->connection, &answer, end);
    bool is_full = !sent && errno == EAGAIN;
    if (end >= 0)
        close(end);
    if (end >= 0 && !sent) {
        connection_close(session->streams);
        free(session->streams);
        session->streams = NULL;
    }
    session->wants_stream_socket =
        is_full || (!sent && !connection_put(&session->connection, answer, NULL));
    return !session->wants_stream_socket;
}

static session *session_at(list *in_clients) {
    return CONTAINER_OF(CONTAINER_OF(in_clients, client, in_clients), session, client);
}

static bool open_child(session *parent, error *error) {
    sessions *sessions = CONTAINER_OF(parent->connection.all, struct sessions, connections);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_no_descriptor(error);
    parent->fork.child_end = ends[1];
    refusal_reason reason;
    if (!sessions_open(sessions, ends[0], false, &reason, error)) {
        refusals_count(reason);
        close(ends[0]);
        return false;
    }
    session *child = parent->fork.child = session_at(sessions->services->clients->all.prev);
    child->client.pid = parent->client.pid;
    child->client.user = parent->client.user;
    child->lacks_pid = true;
    child->index.is_waiting = parent->index.is_waiting;
    client_move(&child->client, parent->client.space);
    set_burst(child, parent->client.burst);
    connection_mark_dirty(&child->connection);
    return greet(child, parent->client.name, error);
}

static bool write_answers(connection *connection) {
    session *session = session_of(connection);
    if (is_for_streams(connection))
        return answers_put_all(connection, &session->client.unsent_passing);
    bool is_all = fork_write(session) && own_stack_write(&session->stack) &&
                  write_stream_socket(session) && answers_write(connection, &session->client) &&
                  cells_write(&session->cells, connection) &&
                  load_lists_write(&session->client, connection) &&
                  queries_write(&session->queries, connection) && write_reload_failure(session) &&
                  space_write_index(session->client.space, &session->index);
    if (is_all && session->fork.stage == FORK_ASKED) {
        open_child(session, &session->fork.failure);
        fork_begin(session);
    }
    return is_all;
}

static void note_broken_off(connection *connection, const error *error) {
    client *client = &session_of(connection)->client;
    client->error = error->text;
    log_line("client %s (pid %d): %s", client->name, client->pid, error->text);
}

static void note_count(sessions *sessions) {
    char text[64];
    snprintf(text, sizeof text, "Serving %zu clients", sessions->services->clients->count);
    notify_status(text);
    sessions->last_change_ns = stopwatch_now_ns();
}

static void close_session(connection *connection) {
    session *session = session_of(connection);
    store *store = session->services->store;
    store->now_ns = stopwatch_now_ns();
    if (session->streams && session->streams->poll)
        connection_close(session->streams);
    if (is_for_streams(connection))
        return;
    connection_close(connection);
    client_leave(&session->client);
    note_count(CONTAINER_OF(connection->all, sessions, connections));
    fork_end(session);
    queries_close(&session->queries);
    keep_published(session, NULL);
    own_stack_close(&session->stack);
    list_remove(&session->index.in_waiters);
    set_burst(session, false);
    cells_close_all(&session->cells);
    session->is_closed = true;
    leases_begin_draining(store);
    ending_begin(session);
}

void sessions_init(sessions *sessions, const services *services) {
    static const connection_host host = {is_ready,      handle,          see_descriptor,
                                         write_answers, note_broken_off, close_session};
    *sessions = (struct sessions){.services = services, .last_change_ns = stopwatch_now_ns()};
    connections_init(&sessions->connections, &host, services->loop, services->background);
}

static void init_session(session *made, const services *services, int socket) {
    memset(made, 0, offsetof(session, connection));
    made->services = services;
    made->cells = (cells){.all_worlds = services->worlds, .client = &made->client};
    made->queries = (queries){.services = services, .client = &made->client};
    made->index.connection = &made->connection;
    made->stack = (own_stack){.services = services,
                              .cells = &made->cells,
                              .connection = &made->connection,
                              .index = &made->index};
    client_init(&made->client, services->clients, wake);
    made->client.user = learn_pid(made, socket).uid;
    text_printable(made->client.name, sizeof made->client.name, "unnamed");
    client_join(&made->client, services->spaces->own);
}

bool sessions_open(sessions *sessions, int socket, bool is_assetctl, refusal_reason *reason,
                   error *error) {
    size_t count = sessions->services->clients->count;
    *reason = REFUSED_CLIENTS;
    if (count >= sessions->services->settings->max_clients + (is_assetctl ? ASSETCTL_PLACES : 0))
        return FAIL(error, ASSETD_LIMIT, "the daemon already has %zu clients; raise limits.clients",
                    count);
    *reason = REFUSED_DESCRIPTORS;
    if (!is_assetctl && !descriptor_is_for_games(socket))
        return fail_no_descriptor(error);
    *reason = REFUSED_HEAP;
    session *made = malloc(sizeof *made);
    if (!made || !connection_open(&made->connection, &sessions->connections, socket, made)) {
        free(made);
        return fail_no_memory(error);
    }
    init_session(made, sessions->services, socket);
    note_count(sessions);
    return true;
}

void sessions_close_all(sessions *sessions) {
    LIST_EACH (link, &sessions->services->clients->all)
        close_session(&session_at(link)->connection);
}

void sessions_note_reload(sessions *sessions) {
    const services *services = sessions->services;
    bool failed = reloader_error(services->reloader)->status != ASSETD_OK;
    LIST_EACH (link, &services->clients->all) {
        session *each = session_at(link);
        /* budget.burst may have changed, and the limits may have risen. */
        set_burst(each, each->client.burst);
        account_allow_retries(services->store, &each->client.account);
        each->has_reload_unsent = failed && each->is_greeted;
        if (failed)
            connection_mark_dirty(&each->connection);
    }
}

void sessions_use_snapshot(space *space) {
    LIST_EACH (link, &space->clients) {
        session *each = CONTAINER_OF(link, session, client.in_space);
        cells_use_snapshot(&each->cells);
        load_lists_use_snapshot(&each->client);
    }
}

void sessions_note_parts_failed(space *space) {
    LIST_EACH (link, &space->clients) {
        session *each = CONTAINER_OF(link, session, client.in_space);
        each->has_parts_unsent = true;
        connection_mark_dirty(&each->connection);
    }
}
