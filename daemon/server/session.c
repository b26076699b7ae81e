#include "server/session.h"

#include "base/array.h"
#include "base/text.h"
#include "memory/discard.h"
#include "server/log.h"
#include "server/notify.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A session's share of one step. */
enum { MESSAGES_A_STEP = 32, SERVE_NS = 100000, PACKETS_A_STEP = 4 };

/* While other clients are asking too, one gets an eighth of the loop's time, and can save up 50 ms
 * of it. A flood would otherwise keep a core busy, and the others would wait for the scheduler. */
enum { LOOP_SHARE = 8, SAVED_NS = 50000000, COMPANY_NS = 100000000 };

/* A client that held this many leaves enough free heap to be worth returning. */
enum { MANY_REQUESTS = 4096 };

/* libuv needs some event to watch for. This one never comes, and a hang-up always does. */
enum { ONLY_HANG_UP = UV_PRIORITIZED };

void session_mark_dirty(session *session) {
    if (!list_linked(&session->in_busy))
        list_append(&session->server->busy_sessions, &session->in_busy);
}

static void break_off(session *session, const error *error) {
    session->error = *error;
    session->error_unsent = true;
    session->in_bytes = session->in_cursor = 0;
    log_line("client %s (pid %d): %s", session->name, session->pid, error->text);
}

static bool has_input(const session *session) {
    return session->in_cursor < session->in_bytes;
}

static bool hung_up(const session *session) {
    struct pollfd state = {.fd = session->socket};
    return poll(&state, 1, 0) == 1;
}

/* False once the client has gone. */
static bool receive(session *session) {
    int passed;
    ssize_t size = packet_receive(session->socket, session->in, &passed);
    int code = errno;
    if (passed >= 0)
        discard_later(passed);
    if (size > 0) {
        session->in_bytes = (size_t)size;
        session->in_cursor = 0;
    } else if (hung_up(session)) {
        return false;
    } else if (size == 0 || code == EMSGSIZE) {
        error error;
        error_set(&error, ASSETD_PROTOCOL, "malformed packet: it must hold from 1 to %d bytes",
                  PROTOCOL_PACKET_BYTES);
        break_off(session, &error);
    }
    return true;
}

static void on_socket(uv_poll_t *poll, int status, int events) {
    session *session = poll->data;
    bool alive = status == 0;
    if (alive && session->polled != UV_READABLE)
        alive = !hung_up(session);
    else if (alive && !has_input(session))
        alive = receive(session);
    if (!alive) {
        session_close(session);
        return;
    }
    if (events & UV_WRITABLE)
        session->out_blocked = false;
    session_mark_dirty(session);
}

static void note_count(server *server) {
    char text[64];
    snprintf(text, sizeof text, "Serving %zu clients", server->session_count);
    notify_status(text);
    server->last_client_ns = stopwatch_now_ns();
}

void session_open(server *server, int socket) {
    error error;
    if (server->session_count >= server->settings.max_clients) {
        error_set(&error, ASSETD_LIMIT, "the daemon already has %zu clients; raise limits.clients",
                  server->session_count);
        listener_refuse(socket, &error);
        return;
    }
    session *made = malloc(sizeof *made);
    uv_poll_t *poll = made ? server_poll(server, socket, UV_READABLE, on_socket, made) : NULL;
    if (!poll) {
        free(made);
        fail_no_memory(&error);
        listener_refuse(socket, &error);
        return;
    }
    /* The packets stay untouched, so a quiet client costs few pages. */
    memset(made, 0, offsetof(session, in));
    struct ucred peer = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    made->server = server;
    made->id = ++server->next_session_id;
    made->pid = peer.pid;
    made->socket = socket;
    made->poll = poll;
    made->polled = UV_READABLE;
    text_printable(made->name, sizeof made->name, "unnamed");
    account_init(&made->account);
    list_init(&made->unsent);
    list_append(&server->sessions, &made->in_server);
    server->session_count++;
    note_count(server);
}

void session_close(session *session) {
    server *server = session->server;
    bool was_large = session->requests.capacity >= MANY_REQUESTS;
    server->store.now_ns = stopwatch_now_ns();
    cells_close(session);
    LIST_EACH (link, &session->account.leases)
        request_destroy(request_of(CONTAINER_OF(link, lease, in_account)));
    table_free(&session->requests);
    buffer_free(&session->reply.bytes);
    if (session->tracing)
        trace_leave(&server->trace);
    if (session->burst) {
        server->bursting_count--;
        server_configure(server);
    }
    server_unpoll(session->poll);
    close(session->socket);
    list_remove(&session->in_server);
    list_remove(&session->in_busy);
    list_remove(&session->in_resting);
    free(session);
    server->session_count--;
    note_count(server);
    if (was_large)
        own_heap_trim();
}

static bool may_serve(const session *session) {
    return has_input(session) && !session->out_blocked && !session->reply.pending &&
           session->out_bytes == 0 && !list_linked(&session->in_resting);
}

static void charge(session *session, uint64_t start_ns, uint64_t end_ns) {
    server *server = session->server;
    if (server->served_id != session->id)
        server->other_served_ns = server->served_ns;
    server->served_id = session->id;
    server->served_ns = end_ns;
    if (end_ns >= server->other_served_ns + COMPANY_NS)
        return;
    uint64_t saved_ns = MIN(start_ns, (uint64_t)SAVED_NS * LOOP_SHARE);
    session->earned_ns = MAX(session->earned_ns, start_ns - saved_ns) +
                         MIN(end_ns - start_ns, SAVED_NS) * LOOP_SHARE;
    if (session->earned_ns > end_ns)
        list_append(&server->resting_sessions, &session->in_resting);
}

static void serve(session *session) {
    if (!may_serve(session))
        return;
    uint64_t start_ns = stopwatch_now_ns(), stop_ns = start_ns + SERVE_NS;
    for (int count = 0; count < MESSAGES_A_STEP && may_serve(session); count++) {
        message message;
        error error;
        if (!message_read(session->in, session->in_bytes, &session->in_cursor, &message, &error) ||
            !message_handle(session, &message, &error))
            break_off(session, &error);
        if ((session->server->store.now_ns = stopwatch_now_ns()) >= stop_ns)
            break;
    }
    charge(session, start_ns, session->server->store.now_ns);
}

void sessions_serve(server *server) {
    LIST_EACH (link, &server->resting_sessions) {
        session *each = CONTAINER_OF(link, session, in_resting);
        if (each->earned_ns <= server->store.now_ns) {
            list_remove(link);
            session_mark_dirty(each);
        }
    }
    LIST_EACH (link, &server->busy_sessions)
        serve(CONTAINER_OF(link, session, in_busy));
}

/* Leaves a packet in hand if there is more to say. */
static void flush(session *session) {
    for (int count = 0; !session->out_blocked; count++) {
        answers_write(session);
        if (session->out_bytes == 0 || count == PACKETS_A_STEP)
            return;
        if (packet_send(session->socket, session->out, session->out_bytes, -1))
            session->out_bytes = 0;
        else
            session->out_blocked = true; /* if it has gone, the poll says so next */
    }
}

uint64_t sessions_flush(server *server) {
    LIST_EACH (link, &server->busy_sessions) {
        session *each = CONTAINER_OF(link, session, in_busy);
        flush(each);
        bool unheard = each->error.status || list_linked(&each->in_resting);
        int events = each->out_blocked ? UV_WRITABLE : unheard ? ONLY_HANG_UP : UV_READABLE;
        if (events != each->polled)
            uv_poll_start(each->poll, each->polled = events, on_socket);
        if (each->out_blocked || (each->out_bytes == 0 && (unheard || !has_input(each))))
            list_remove(link);
    }
    uint64_t due_ns = NEVER_NS;
    LIST_EACH (link, &server->resting_sessions)
        due_ns = MIN(due_ns, CONTAINER_OF(link, session, in_resting)->earned_ns);
    return due_ns;
}
