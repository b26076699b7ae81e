#include "src/assets/pump/connection.h"

#include "base/array.h"
#include "src/assets/launch/launcher.h"
#include "src/assets/pump/query.h"
#include "src/assets/requests/mapping.h"
#include "src/assets/requests/offers.h"
#include "src/assets/requests/request.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define FIRST_BACKOFF_NS (2 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (500 * NS_PER_MS)

void connection_close_socket(assetd_client *client) {
    if (client->streams.socket >= 0)
        outbox_set_stream_socket(client, -1);
    if (client->main.socket < 0)
        return;
    /* A forked child may hold a copy, which would keep it in the epoll set. That copy also keeps
     * the session, and so the bytes of the child's views. */
    waker_update(client);
    close(client->main.socket);
    client->main.socket = -1;
}

static void back_off(assetd_client *client) {
    client->state = CONNECTION_WAITING;
    client->retry_ns = stopwatch_now_ns() + client->backoff_ns;
    client->backoff_ns = MIN(MAX(client->backoff_ns * 2, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
    connection_close_socket(client);
}

static bool greet(assetd_client *client, error *error) {
    bool connected = client->launcher
                         ? client_launcher_connect(client->launcher, &client->main.socket, error)
                         : greeting_dial(&client->address, &client->main.socket, error);
    if (!connected || !greeting_send(client->main.socket, client->name, error))
        return false;
    client->state = CONNECTION_GREETING;
    client->absence = ABSENCE_NONE;
    return true;
}

/* Takes `arena` over if it succeeds. */
static bool take_welcome(assetd_client *client, size_t packet_bytes, int arena, error *error) {
    message answer;
    if (!greeting_read_welcome(client->main.in, packet_bytes, &answer, error))
        return false;
    if (arena < 0)
        return FAIL(error, ASSETD_PROTOCOL, "what answered the greeting is not assetd");
    client->daemon_watches = answer.welcome.watches;
    client->local.counters_due = true;
    client->mapping = client_mapping_open(arena, answer.welcome.arena_bytes, error);
    return client->mapping != NULL;
}

static bool await_welcome(assetd_client *client, error *error) {
    int arena;
    ssize_t size = packet_receive_past_reset(client->main.socket, client->main.in, &arena);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (size < 0)
        return FAIL(error, errno == EMSGSIZE ? ASSETD_PROTOCOL : ASSETD_IO,
                    "cannot receive the daemon's welcome: %m");
    if (size > 0 && take_welcome(client, (size_t)size, arena, error)) {
        if (client->opened_ns != 0)
            client_queue_event(client, &client->reconnected, ASSETD_EVENT_RECONNECTED);
        client->opened_ns = stopwatch_now_ns();
        client->state = CONNECTION_OPEN;
        client->absence = ABSENCE_NONE;
        client_mappings_announce(client);
        return true;
    }
    if (arena >= 0)
        close(arena);
    if (size == 0 && client->launcher)
        client_launcher_explain(client->launcher, error);
    else if (size == 0)
        error_set(error, ASSETD_NO_DAEMON, "the daemon at %s hung up without an answer",
                  client->address.sun_path);
    else if (error->status == ASSETD_UNSUPPORTED && client->launcher)
        error_set(error, ASSETD_UNSUPPORTED, "%s. The daemon is %s, which starts with this program",
                  error->text, client_launcher_program(client->launcher));
    return false;
}

bool connection_advance(assetd_client *client) {
    if (client->state == CONNECTION_WAITING && !deadline_passed(client->retry_ns))
        return true;
    if (client->state == CONNECTION_WAITING ? greet(client, &client->connection_error)
                                            : await_welcome(client, &client->connection_error))
        return true;
    back_off(client);
    client->absence = MAX(client->absence, ABSENCE_SEEN);
    /* Asking again would not change the daemon's protocol. */
    if (client->connection_error.status == ASSETD_UNSUPPORTED)
        connection_break(client, &client->connection_error);
    return false;
}

static void empty_channel(channel *channel) {
    while (list_take(&channel->queue))
        continue;
    channel->out_bytes = channel->in_bytes = channel->in_cursor = 0;
    channel->out_descriptor = -1;
    channel->out_blocked = false;
}

static void empty_queues(assetd_client *client) {
    while (list_take(&client->batch))
        continue;
    empty_channel(&client->main);
    empty_channel(&client->streams);
}

void connection_lose(assetd_client *client) {
    /* A daemon that dies of what it is asked must not be restarted in a tight loop. */
    if (stopwatch_now_ns() - client->opened_ns > 2 * LONGEST_BACKOFF_NS)
        client->backoff_ns = 0;
    back_off(client);
    error_set(&client->connection_error, ASSETD_NO_DAEMON, "the daemon has gone away");
    empty_queues(client);
    offers_forget(client);
    client_mapping_retire(client);
    local_forget(client);
    shared_index_forget(client);
    client_requests_restore(client);
    client_query_restore(client);
    if (client->layer)
        client->layer->restore(client);
}

void connection_inherit(assetd_client *client, int socket) {
    client_discard(client, -1);
    connection_close_socket(client);
    if (client->state != CONNECTION_OPEN) {
        client->state = CONNECTION_WAITING;
        return;
    }
    client->main.socket = socket;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        (void)message_send(socket, &(message){.type = MESSAGE_PRESENT}, ends[0]);
        close(ends[0]);
        close(ends[1]);
    }
    empty_channel(&client->streams);
    if (client->stream_socket != STREAM_SOCKET_UNWANTED)
        outbox_ask_stream_socket(client);
    offers_forget(client);
    client_requests_inherit(client);
    if (client->layer)
        client->layer->forked(client);
}

void connection_break(assetd_client *client, const error *cause) {
    client->state = CONNECTION_BROKEN;
    client->connection_error = *cause;
    empty_queues(client);
    client_requests_fail(client);
}
