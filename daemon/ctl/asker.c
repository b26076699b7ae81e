#include "ctl/asker.h"

#include "base/stopwatch.h"
#include "protocol/greeting.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REDIAL_US = 10000 };

struct asker {
    struct sockaddr_un address;
    int socket;
    size_t packet_bytes, cursor;
    char packet[PROTOCOL_PACKET_BYTES];
};

static bool receive(asker *asker, error *error) {
    struct pollfd watched = {.fd = asker->socket, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&watched, 1, GREETING_TIMEOUT_S * 1000)) == 0)
        return FAIL(error, ASSETD_NO_DAEMON,
                    "the daemon at %s gave no answer in %d s; is it stopped?",
                    asker->address.sun_path, GREETING_TIMEOUT_S);
    ssize_t size = packet_receive_past_reset(asker->socket, asker->packet, NULL);
    if (size < 0)
        return FAIL(error, ASSETD_IO, "cannot read from the daemon's socket: %m");
    asker->packet_bytes = (size_t)size;
    asker->cursor = 0;
    return size > 0 || FAIL(error, ASSETD_NO_DAEMON, "the daemon went away");
}

static bool dial(asker *asker, error *error) {
    uint64_t give_up_ns = stopwatch_now_ns() + GREETING_TIMEOUT_S * NS_PER_S;
    while (!greeting_dial(&asker->address, &asker->socket, error)) {
        if (error->status != ASSETD_PENDING || stopwatch_now_ns() > give_up_ns)
            return false;
        close(asker->socket);
        usleep(REDIAL_US);
    }
    return true;
}

asker *asker_open(const char *socket, const char *name, error *error) {
    asker *asker = calloc(1, sizeof *asker);
    if (!asker) {
        fail_no_memory(error);
        return NULL;
    }
    asker->socket = -1;
    message welcome;
    if (greeting_address(socket, &asker->address, error) && dial(asker, error) &&
        greeting_send(asker->socket, name, error) && receive(asker, error) &&
        greeting_read_welcome(asker->packet, asker->packet_bytes, &welcome, error)) {
        asker->packet_bytes = 0;
        return asker;
    }
    asker_close(asker);
    return NULL;
}

void asker_close(asker *asker) {
    if (asker && asker->socket >= 0)
        close(asker->socket);
    free(asker);
}

static bool next_reply(asker *asker, message *reply, error *error) {
    do {
        if ((asker->cursor == asker->packet_bytes && !receive(asker, error)) ||
            !message_read(asker->packet, asker->packet_bytes, &asker->cursor, reply, error))
            return false;
    } while (reply->type != MESSAGE_REPLY && reply->type != MESSAGE_ERROR);
    if (reply->type == MESSAGE_REPLY && reply->outcome.status <= ASSETD_PENDING)
        return true;
    message_read_failure(reply, error);
    return false;
}

bool asker_ask(asker *asker, query_kind kind, const char *argument, buffer *answer, error *error) {
    message query = {.type = MESSAGE_QUERY,
                     .text = argument,
                     .text_bytes = argument ? strlen(argument) : 0,
                     .query = {.id = 1, .kind = kind}};
    if (query.text_bytes > PROTOCOL_NAME_BYTES)
        return FAIL(error, ASSETD_LIMIT,
                    "the path \"%.60s...\" is longer than the limit of %d bytes", argument,
                    PROTOCOL_NAME_BYTES);
    /* If the daemon has gone, reading says so. */
    if (!message_send(asker->socket, &query, -1) && errno != EPIPE && errno != ECONNRESET)
        return FAIL(error, ASSETD_IO, "cannot write to the daemon's socket: %m");
    message reply;
    do {
        if (!next_reply(asker, &reply, error))
            return false;
        buffer_add(answer, reply.text, reply.text_bytes);
    } while (reply.outcome.status == ASSETD_PENDING);
    return !answer->failed || fail_no_memory(error);
}
