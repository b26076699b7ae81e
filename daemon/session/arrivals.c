#include "session/arrivals.h"

#include "socket/listener.h"
#include "system/descriptors.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_S = 10, MOST_WAITING = 256 };

typedef struct arrival {
    arrivals *all;
    int socket;
    uv_poll_t *poll;
    uint64_t due_ns;
    list in_waiting;
} arrival;

void arrivals_init(arrivals *arrivals, sessions *sessions) {
    *arrivals = (struct arrivals){.sessions = sessions};
    list_init(&arrivals->waiting);
}

static bool read_hello(const char *packet, size_t size_bytes, message *hello, error *error) {
    if (size_bytes == 0 || size_bytes > PROTOCOL_PACKET_BYTES)
        return fail_packet_size(error);
    if (!message_read(packet, size_bytes, &(size_t){0}, hello, error))
        return false;
    if (hello->type != MESSAGE_HELLO || hello->hello.magic != PROTOCOL_MAGIC)
        return FAIL(error, ASSETD_PROTOCOL, "malformed packet: the first message is no greeting");
    uint32_t version = hello->hello.version;
    return version == PROTOCOL_VERSION ||
           FAIL(error, ASSETD_UNSUPPORTED,
                "the client speaks protocol %" PRIu32 " and the daemon %d; %s", version,
                PROTOCOL_VERSION,
                version < PROTOCOL_VERSION
                    ? "restart the client with the daemon's release of libassetd"
                    : "restart the daemon from the client's release");
}

/* Returns false, and leaves the socket, if nothing has come. The session reads the packet again. */
static bool take_greeting(sessions *sessions, int socket) {
    char packet[PROTOCOL_PACKET_BYTES];
    ssize_t size = recv(socket, packet, sizeof packet, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    if (size < 0 && errno == EAGAIN)
        return false;
    message hello = {.text = ""};
    refusal_reason reason = REFUSED_PROTOCOL;
    error error;
    if (size < 0 || (size == 0 && socket_hung_up(socket, true)))
        close(socket);
    else if (!read_hello(packet, (size_t)size, &hello, &error) ||
             !sessions_open(sessions, socket, strcmp(hello.text, "assetctl") == 0, &reason, &error))
        listener_refuse(socket, reason, &error);
    return true;
}

/* Returns its socket. */
static int forget(arrival *arrival) {
    int socket = arrival->socket;
    loop_unpoll(arrival->poll);
    list_remove(&arrival->in_waiting);
    arrival->all->count--;
    free(arrival);
    return socket;
}

static void end_wait(arrival *arrival) {
    sessions *sessions = arrival->all->sessions;
    int socket = forget(arrival);
    if (take_greeting(sessions, socket))
        return;
    error error;
    error_set(&error, ASSETD_LIMIT,
              "no greeting came within %d s, or before later connections needed the place",
              PATIENCE_S);
    listener_refuse(socket, REFUSED_GREETING, &error);
}

static void on_socket(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    end_wait(poll->data);
}

static bool begin_wait(arrivals *arrivals, int socket) {
    arrival *made = malloc(sizeof *made);
    loop *loop = arrivals->sessions->services->loop;
    uv_poll_t *poll = made ? loop_poll(loop, socket, UV_READABLE, on_socket, made) : NULL;
    if (!poll) {
        free(made);
        return false;
    }
    *made = (arrival){.all = arrivals,
                      .socket = socket,
                      .poll = poll,
                      .due_ns = stopwatch_now_ns() + PATIENCE_S * NS_PER_S};
    list_append(&arrivals->waiting, &made->in_waiting);
    arrivals->count++;
    return true;
}

void arrivals_add(arrivals *arrivals, int socket) {
    LIST_EACH (link, &arrivals->waiting) {
        if (arrivals->count < MOST_WAITING && descriptor_is_for_games(socket))
            break;
        end_wait(CONTAINER_OF(link, arrival, in_waiting));
        socket = descriptor_move_down(socket);
    }
    error error;
    if (!descriptor_is_for_assetctl(socket)) {
        fail_no_descriptor(&error);
        listener_refuse(socket, REFUSED_DESCRIPTORS, &error);
    } else if (!take_greeting(arrivals->sessions, socket) && !begin_wait(arrivals, socket)) {
        fail_no_memory(&error);
        listener_refuse(socket, REFUSED_HEAP, &error);
    }
}

uint64_t arrivals_step(arrivals *arrivals, uint64_t now_ns) {
    LIST_EACH (link, &arrivals->waiting) {
        arrival *oldest = CONTAINER_OF(link, arrival, in_waiting);
        if (oldest->due_ns > now_ns)
            return oldest->due_ns;
        end_wait(oldest);
    }
    return NEVER_NS;
}

void arrivals_close(arrivals *arrivals) {
    LIST_EACH (link, &arrivals->waiting)
        close(forget(CONTAINER_OF(link, arrival, in_waiting)));
}
