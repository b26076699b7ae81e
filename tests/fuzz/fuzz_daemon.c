/* Messages from a client, sent over a socket to a whole daemon that runs on a thread here.
 *
 * Framing rejects most raw bytes, so an input whose first byte is odd is a list of messages: a
 * type, a byte that picks the text, the length of the body, and the body. */
#include "base/array.h"
#include "server.h"
#include "support/loading.h"
#include "support/raw.h"

#include <pthread.h>
#include <signal.h>

static void *run(void *server) {
    server_run(server);
    return NULL;
}

static void start(void) {
    enter_scratch();
    write_numbered(0, 4, 20 * KIB);
    write_text("manifest.json",
               "{\"version\": 1, \"assets\": {\"0\": {\"needs\": [\"1\"]}},"
               " \"groups\": {\"g\": [\"*\"]}, \"prefabs\": {\"p\": {\"needs\": [\"2\"]}},"
               " \"cells\": {\"c\": {\"min\": [0, 0], \"max\": [1, 1], \"needs\": [\"0\"]},"
               " \"d\": {\"min\": [0, 0, 0], \"max\": [9, 9, 9], \"needs\": [\"2\", \"3\"]}}}");
    static char *arguments[] = {"assetd",     "--socket",      "socket", "--mount",       "content",
                                "--manifest", "manifest.json", "--set",  "memory.cap=64K"};
    static settings settings;
    error error;
    pthread_t thread;
    signal(SIGPIPE, SIG_IGN);
    REQUIRE(settings_load(&settings, COUNT_OF(arguments), arguments, &error));
    server *server = server_open(&settings, COUNT_OF(arguments), arguments, &(buffer){0});
    REQUIRE(server && pthread_create(&thread, NULL, run, server) == 0);
}

static size_t frame(const uint8_t *data, size_t size, char *packet) {
    static const char *const texts[] = {"",  "0", "1", "2",  "3",    "g",
                                        "p", "c", "d", "**", "../0", "start"};
    size_t packet_bytes = 0;
    for (size_t at = 0; size - at >= 3 && packet_bytes < PROTOCOL_PACKET_BYTES - 256;) {
        message message = {.type = data[at] % (MESSAGE_WANT_INDEX + 2),
                           .text = texts[data[at + 1] % COUNT_OF(texts)]};
        size_t body_bytes = MIN(data[at + 2] % sizeof message.focus + 1, size - at - 3);
        memcpy(&message.focus, data + at + 3, body_bytes);
        message.text_bytes = strlen(message.text);
        message_write(&message, packet + packet_bytes);
        packet_bytes += message_bytes(&message);
        at += 3 + body_bytes;
    }
    return packet_bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool started;
    if (!started)
        start();
    started = true;
    if (size == 0 || size > PROTOCOL_PACKET_BYTES)
        return 0;
    static char packet[PROTOCOL_PACKET_BYTES];
    raw_client *raw = raw_greet("socket");
    if (data[0] % 2)
        packet_send(raw->socket, packet, frame(data + 1, size - 1, packet), -1);
    else
        packet_send(raw->socket, data + 1, size - 1, -1);

    /* Whatever it was, the daemon answers what follows, or says why not. */
    raw_send(raw, (message){.type = MESSAGE_QUERY, .query.id = UINT64_MAX}, "0");
    for (bool ended = false; !ended;) {
        message answer = raw_next(raw);
        ended = answer.type == MESSAGE_ERROR ||
                (answer.type == MESSAGE_REPLY && answer.outcome.id == UINT64_MAX);
    }
    raw_close(raw);
    return 0;
}
