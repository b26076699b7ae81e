/* assetd_fork. All that can fail comes before the fork: the daemon makes the child's session, and
 * the parent opens each descriptor that the two must not share. The child then takes those over,
 * and the parent closes them. */
#include "src/assets/launch/launcher.h"
#include "src/assets/pump/connection.h"
#include "src/assets/pump/inbox.h"
#include "src/assets/pump/query.h"
#include "src/assets/requests/mapping.h"
#include "src/assets/requests/pins.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* It goes last, since the child's session will not have what is sent after it. */
static void write_fork(assetd_client *client, outbox_mark *unsent) {
    if (list_empty(&client->main.queue))
        outbox_put(client, &(message){.type = MESSAGE_FORK, .query.id = client->fork.id});
    else
        outbox_enqueue(client, unsent);
}

/* This is no pump: once FORK has gone it sends nothing, and it reads nothing past FORKED. Returns
 * an errno value, or 0, also if the daemon has gone. */
static int await_session(assetd_client *client) {
    channel *main = &client->main;
    uint64_t heard_ns = stopwatch_now_ns();
    while (client->state == CONNECTION_OPEN && client->fork.status == ASSETD_PENDING) {
        bool is_sending = list_linked(&client->fork.unsent.in_queue) || main->out_blocked;
        bool sent = is_sending && outbox_send(client, main, NEVER_NS);
        inbox_result received = inbox_receive(client, main, NEVER_NS);
        uint64_t now_ns = stopwatch_now_ns(), silence_ns = client_silence_ns(client);
        if (received == INBOX_OUT_OF_MEMORY) {
            client_no_memory(client);
            return ENOMEM;
        }
        if (sent || received == INBOX_SOME) {
            heard_ns = now_ns;
        } else if (now_ns - heard_ns >= silence_ns) {
            client_fail(client, ASSETD_NO_DAEMON,
                        "cannot fork: the daemon gave no answer in %u s; is it stopped?",
                        (unsigned)(silence_ns / NS_PER_S));
            return ETIMEDOUT;
        } else if (client->state == CONNECTION_OPEN && client->fork.status == ASSETD_PENDING) {
            struct pollfd watched = {main->socket, is_sending ? POLLIN | POLLOUT : POLLIN, 0};
            poll(&watched, 1, (int)((heard_ns + silence_ns - now_ns) / NS_PER_MS) + 1);
        }
    }
    assetd_status status = client->fork.status;
    if (client->state == CONNECTION_BROKEN) {
        client_fail_with(client, &client->connection_error);
        return ENOTCONN;
    }
    return status <= ASSETD_PENDING     ? 0
           : status == ASSETD_NO_MEMORY ? ENOMEM
           : status == ASSETD_IO        ? EMFILE
                                        : EAGAIN;
}

static int ask_for_session(assetd_client *client) {
    client->fork.id++;
    client->fork.status = ASSETD_PENDING;
    client->fork.unsent.write = write_fork;
    outbox_enqueue(client, &client->fork.unsent);
    int code = await_session(client);
    client->fork.status = ASSETD_OK;
    list_remove(&client->fork.unsent.in_queue);
    return code;
}

/* Fails as a system call does. The child's WELCOME was sent before FORKED. */
static bool prepare(assetd_client *client, client_waker *waker) {
    char packet[PROTOCOL_PACKET_BYTES];
    int arena = -1;
    return (client->state != CONNECTION_OPEN ||
            packet_receive_past_reset(client->fork.socket, packet, &arena) >= 0) &&
           client_mappings_begin_fork(client, arena) && waker_begin_fork(client, waker);
}

static void become_child(assetd_client *client) {
    connection_inherit(client, client->fork.socket);
    client->fork_depth = client_fork_depth;
    pins_recount(client);
    /* A build stays with the parent, and the child waits for it. */
    LIST_EACH (at, &client->requests) {
        client_request *request = CONTAINER_OF(at, client_request, in_client);
        if (request->is_unbuilt)
            client_request_replace(client, request);
    }
}

pid_t assetd_fork(assetd_client *client) {
    if (client_check_usable(client) != ASSETD_OK) {
        errno = client && client_is_forked(client) ? EINVAL : ENOTCONN;
        return -1;
    }
    client->fork.socket = -1;
    client_waker waker = {.epoll = -1, .timer = -1, .bell = -1};
    pid_t child = -1;
    int code = ask_for_session(client);
    if (code == 0 &&
        (!prepare(client, &waker) || (child = client_launcher_fork(&client->launcher)) < 0)) {
        code = errno;
        client_fail(client, code == ENOMEM ? ASSETD_NO_MEMORY : ASSETD_IO, "cannot fork: %m");
    }
    client_mappings_end_fork(client, child);
    waker_end_fork(client, &waker, child == 0);
    if (child == 0)
        become_child(client);
    else if (client->fork.socket >= 0)
        close(client->fork.socket);
    waker_update(client);
    if (child < 0)
        errno = code;
    return child;
}
