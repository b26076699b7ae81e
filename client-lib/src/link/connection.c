/* The states of the link. No step here blocks:
 *
 *     WAITING -> GREETING -> OPEN -> BROKEN
 *        ^----------'---------'
 */
#include "base/array.h"
#include "src/link/hold.h"
#include "src/link/launcher.h"
#include "src/link/mapping.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define FIRST_BACKOFF_NS (2 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (500 * NS_PER_MS)

void link_close_socket(assetd_client *client) {
    if (client->socket < 0)
        return;
    /* A forked child may hold a copy, which would keep it open and in the epoll set. */
    link_waker_update(client);
    if (client->process == getpid())
        shutdown(client->socket, SHUT_RDWR);
    close(client->socket);
    client->socket = -1;
}

static void back_off(assetd_client *client) {
    client->state = LINK_WAITING;
    client->retry_ns = stopwatch_now_ns() + client->backoff_ns;
    client->backoff_ns = MIN(MAX(client->backoff_ns * 2, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
    link_close_socket(client);
}

/* A daemon with a full backlog gives ASSETD_PENDING. */
static bool dial(assetd_client *client, error *error) {
    client->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (client->socket < 0)
        return FAIL(error, ASSETD_IO, "cannot make a socket: %m");
    if (connect(client->socket, (struct sockaddr *)&client->address, sizeof client->address) == 0)
        return true;
    const char *path = client->address.sun_path;
    if (errno == EACCES || errno == EPERM)
        return FAIL(error, ASSETD_DENIED,
                    "cannot connect to %s: %m; run as the daemon's user, or in its group", path);
    return FAIL(error, errno == EAGAIN ? ASSETD_PENDING : ASSETD_NO_DAEMON,
                "cannot connect to %s: %m; is assetd running with that socket?", path);
}

static bool greet(assetd_client *client, error *error) {
    if (client->launcher ? !link_launcher_connect(client->launcher, &client->socket, error)
                         : !dial(client, error))
        return false;
    message hello = {.type = MESSAGE_HELLO,
                     .text = client->name,
                     .text_bytes = strlen(client->name),
                     .hello = {.magic = PROTOCOL_MAGIC, .version = PROTOCOL_VERSION}};
    /* A daemon that has closed already may have said why, which reading will find. */
    if (!message_send(client->socket, &hello, -1) && errno != EPIPE && errno != ECONNRESET)
        return FAIL(error, ASSETD_IO, "cannot greet the daemon: %m");
    client->state = LINK_GREETING;
    return true;
}

/* Takes `arena` over if it succeeds. */
static bool take_welcome(assetd_client *client, size_t packet_bytes, int arena, error *error) {
    message answer;
    size_t cursor = 0;
    if (!message_read(client->in, packet_bytes, &cursor, &answer, error))
        return false;
    if (answer.type == MESSAGE_ERROR)
        return link_read_outcome(&answer, error) &&
               FAIL(error, error->status, "the daemon refused this client: %s", error->text);
    if (answer.type != MESSAGE_WELCOME || answer.welcome.magic != PROTOCOL_MAGIC || arena < 0)
        return FAIL(error, ASSETD_PROTOCOL, "what answered the greeting is not assetd");
    if (answer.welcome.version != PROTOCOL_VERSION)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "the daemon speaks protocol %u and this library %d: update the older one",
                    answer.welcome.version, PROTOCOL_VERSION);
    client->mapping = link_mapping_open(arena, answer.welcome.arena_bytes, error);
    return client->mapping != NULL;
}

static bool await_welcome(assetd_client *client, error *error) {
    int arena;
    ssize_t size = link_read_packet(client->socket, client->in, &arena);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (size < 0)
        return FAIL(error, errno == EMSGSIZE ? ASSETD_PROTOCOL : ASSETD_IO,
                    "cannot receive the daemon's welcome: %m");
    if (size > 0 && take_welcome(client, (size_t)size, arena, error)) {
        if (client->opened_ns != 0)
            link_notify(client, &client->reconnected, ASSETD_EVENT_RECONNECTED);
        client->opened_ns = stopwatch_now_ns();
        client->state = LINK_OPEN;
        return true;
    }
    if (arena >= 0)
        close(arena);
    if (size == 0 && client->launcher)
        link_launcher_explain(client->launcher, error);
    else if (size == 0)
        error_set(error, ASSETD_NO_DAEMON, "the daemon at %s hung up without an answer",
                  client->address.sun_path);
    return false;
}

bool link_advance(assetd_client *client) {
    if (client->state == LINK_WAITING && !link_past(client->retry_ns))
        return true;
    if (client->state == LINK_WAITING ? greet(client, &client->trouble)
                                      : await_welcome(client, &client->trouble))
        return true;
    back_off(client);
    return false;
}

static void empty_queues(assetd_client *client) {
    while (list_take(&client->queue) || list_take(&client->unsent_pools))
        continue;
    client->out_bytes = 0;
    client->out_blocked = false;
}

void link_lose(assetd_client *client) {
    /* A daemon that dies of what it is asked must not be restarted in a tight loop. */
    if (stopwatch_now_ns() - client->opened_ns > 2 * LONGEST_BACKOFF_NS)
        client->backoff_ns = 0;
    back_off(client);
    error_set(&client->trouble, ASSETD_NO_DAEMON, "the daemon has gone away");
    empty_queues(client);
    link_holds_restore(client);
    link_query_restore(client);
    if (client->layer)
        client->layer->restore(client);
    link_mapping_retire(client);
}

void link_break(assetd_client *client, const error *cause) {
    client->state = LINK_BROKEN;
    client->trouble = *cause;
    empty_queues(client);
    link_holds_fail(client);
}
