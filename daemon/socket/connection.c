#include "socket/connection.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "socket/refusals.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A connection's share of one step. */
enum { MESSAGES_A_STEP = 32, SERVE_NS = 100000, PACKETS_A_STEP = 4 };

/* While other clients are asking too, one gets an eighth of the loop's time, and can save up 50 ms
 * of it. A flood would otherwise keep a core busy, and the others would wait for the scheduler. */
enum { LOOP_SHARE = 8, SAVED_NS = 50000000, COMPANY_NS = 100000000 };

/* libuv needs some event to watch for. This one never comes, and a hang-up always does. */
enum { ONLY_HANG_UP = UV_PRIORITIZED };

void connections_init(connections *all, const connection_host *host, loop *loop,
                      background *background) {
    *all = (connections){.host = host, .loop = loop, .background = background};
    list_init(&all->dirty);
    list_init(&all->resting);
}

void connection_mark_dirty(connection *connection) {
    if (connection->poll && !list_linked(&connection->in_dirty))
        list_append(&connection->all->dirty, &connection->in_dirty);
}

static void break_off(connection *connection, const error *error) {
    if (error->status == ASSETD_PROTOCOL)
        refusals_count(REFUSED_PROTOCOL);
    connection->error = *error;
    connection->error_unsent = true;
    connection->in_bytes = connection->in_cursor = 0;
    connection->all->host->broke_off(connection, &connection->error);
}

bool fail_packet_size(error *error) {
    return FAIL(error, ASSETD_PROTOCOL, "malformed packet: it must hold from 1 to %d bytes",
                PROTOCOL_PACKET_BYTES);
}

static bool has_input(const connection *connection) {
    return connection->in_cursor < connection->in_bytes;
}

/* False once the client has gone. */
static bool receive(connection *connection) {
    int passed;
    ssize_t size = packet_receive(connection->socket, connection->in, &passed);
    int code = errno;
    if (passed >= 0) {
        connection->all->host->see_descriptor(connection, passed);
        background_close_later(connection->all->background, passed);
    }
    if (size > 0) {
        connection->in_bytes = (size_t)size;
        connection->in_cursor = 0;
    } else if (socket_hung_up(connection->socket, false)) {
        return false;
    } else if (size == 0 || code == EMSGSIZE) {
        error error;
        fail_packet_size(&error);
        break_off(connection, &error);
    }
    return true;
}

static void on_socket(uv_poll_t *poll, int status, int events) {
    connection *connection = poll->data;
    bool alive = status == 0;
    if (alive && connection->polled != UV_READABLE)
        alive = !socket_hung_up(connection->socket, false);
    else if (alive && !has_input(connection))
        alive = receive(connection);
    if (!alive) {
        connection->all->host->hung_up(connection);
        return;
    }
    if (events & UV_WRITABLE)
        connection->out_blocked = false;
    connection_mark_dirty(connection);
}

bool connection_open(connection *opened, connections *all, int socket, void *owner) {
    memset(opened, 0, offsetof(connection, in));
    opened->all = all;
    opened->owner = owner;
    opened->socket = socket;
    opened->polled = UV_READABLE;
    opened->poll = loop_poll(all->loop, socket, UV_READABLE, on_socket, opened);
    return opened->poll != NULL;
}

void connection_close(connection *connection) {
    loop_unpoll(connection->poll);
    connection->poll = NULL;
    close(connection->socket);
    list_remove(&connection->in_dirty);
    list_remove(&connection->in_resting);
}

bool connection_put(connection *connection, message message, const char *text) {
    if (text) {
        message.text = text;
        message.text_bytes = strlen(text);
    }
    if (message_bytes(&message) > sizeof connection->out - connection->out_bytes)
        return false;
    message_write(&message, connection->out + connection->out_bytes);
    connection->out_bytes += message_bytes(&message);
    return true;
}

bool connection_send_descriptor(connection *connection, const message *message, int descriptor) {
    errno = EAGAIN;
    if (connection->out_bytes > 0)
        return false;
    bool sent = message_send(connection->socket, message, descriptor);
    connection->out_blocked = !sent && errno == EAGAIN;
    return sent;
}

static bool may_serve(const connections *all, const connection *connection) {
    return has_input(connection) && !connection->out_blocked && connection->out_bytes == 0 &&
           !list_linked(&connection->in_resting) && all->host->is_ready(connection);
}

static void charge(connections *all, connection *connection, uint64_t start_ns, uint64_t end_ns) {
    if (all->last_served != connection->owner)
        all->other_served_ns = all->served_ns;
    all->last_served = connection->owner;
    all->served_ns = end_ns;
    if (end_ns >= all->other_served_ns + COMPANY_NS)
        return;
    uint64_t saved_ns = MIN(start_ns, (uint64_t)SAVED_NS * LOOP_SHARE);
    connection->earned_ns = MAX(connection->earned_ns, start_ns - saved_ns) +
                            MIN(end_ns - start_ns, SAVED_NS) * LOOP_SHARE;
    if (connection->earned_ns > end_ns)
        list_append(&all->resting, &connection->in_resting);
}

static void serve(connections *all, connection *connection) {
    if (!may_serve(all, connection))
        return;
    uint64_t start_ns = stopwatch_now_ns(), now_ns = start_ns;
    for (int count = 0;
         count < MESSAGES_A_STEP && now_ns < start_ns + SERVE_NS && may_serve(all, connection);
         count++) {
        message message;
        error error;
        if (!message_read(connection->in, connection->in_bytes, &connection->in_cursor, &message,
                          &error) ||
            !all->host->handle(connection, &message, &error))
            break_off(connection, &error);
        now_ns = stopwatch_now_ns();
    }
    charge(all, connection, start_ns, now_ns);
}

void connections_serve(connections *all) {
    LIST_EACH (link, &all->resting) {
        connection *each = CONTAINER_OF(link, connection, in_resting);
        if (each->earned_ns <= stopwatch_now_ns()) {
            list_remove(link);
            connection_mark_dirty(each);
        }
    }
    LIST_EACH (link, &all->dirty)
        serve(all, CONTAINER_OF(link, connection, in_dirty));
}

static void fill_packet(const connections *all, connection *connection) {
    message refusal = {.type = MESSAGE_ERROR, .outcome.status = connection->error.status};
    if (all->host->write(connection) && connection->error_unsent)
        connection->error_unsent = !connection_put(connection, refusal, connection->error.text);
}

/* Leaves a packet in hand if there is more to say. */
static void flush(const connections *all, connection *connection) {
    for (int count = 0; !connection->out_blocked; count++) {
        fill_packet(all, connection);
        if (connection->out_bytes == 0 || count == PACKETS_A_STEP)
            return;
        if (packet_send(connection->socket, connection->out, connection->out_bytes, -1))
            connection->out_bytes = 0;
        else
            connection->out_blocked = true; /* if it has gone, the poll says so next */
    }
}

uint64_t connections_flush(connections *all) {
    LIST_EACH (link, &all->dirty) {
        connection *each = CONTAINER_OF(link, connection, in_dirty);
        flush(all, each);
        bool unheard = each->error.status || list_linked(&each->in_resting) ||
                       (has_input(each) && !all->host->is_ready(each));
        int events = each->out_blocked ? UV_WRITABLE : unheard ? ONLY_HANG_UP : UV_READABLE;
        if (events != each->polled)
            uv_poll_start(each->poll, each->polled = events, on_socket);
        if (each->out_blocked || (each->out_bytes == 0 && (unheard || !has_input(each))))
            list_remove(link);
    }
    uint64_t due_ns = list_empty(&all->dirty) ? NEVER_NS : 0;
    LIST_EACH (link, &all->resting)
        due_ns = MIN(due_ns, CONTAINER_OF(link, connection, in_resting)->earned_ns);
    return due_ns;
}
