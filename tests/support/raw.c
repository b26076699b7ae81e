#include "support/raw.h"

#include "support/test.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000 };

raw_client *raw_connect(const char *path) {
    raw_client *client = calloc(1, sizeof *client);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    REQUIRE(client);
    client->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    REQUIRE(connect(client->socket, (struct sockaddr *)&address, sizeof address) == 0);
    return client;
}

void raw_close(raw_client *client) {
    if (client->arena)
        munmap((void *)client->arena, client->arena_bytes);
    close(client->socket);
    free(client);
}

static void await(const raw_client *client, short events) {
    struct pollfd watched = {.fd = client->socket, .events = events};
    REQUIRE(TEMP_FAILURE_RETRY(poll(&watched, 1, PATIENCE_MS)) == 1);
}

void raw_send(raw_client *client, message message, const char *text) {
    message.text = text;
    message.text_bytes = text ? strlen(text) : 0;
    await(client, POLLOUT);
    REQUIRE(message_send(client->socket, &message, -1));
}

static message next(raw_client *client, int *passed) {
    if (client->cursor == client->size_bytes) {
        await(client, POLLIN);
        ssize_t size = packet_receive(client->socket, client->packet, passed);
        REQUIRE(size > 0);
        client->size_bytes = (size_t)size;
        client->cursor = 0;
    }
    message message;
    error error;
    REQUIRE(message_read(client->packet, client->size_bytes, &client->cursor, &message, &error));
    return message;
}

message raw_next(raw_client *client) {
    return next(client, NULL);
}

message raw_expect(raw_client *client, message_type type) {
    for (;;) {
        message message = raw_next(client);
        if (message.type == type)
            return message;
        if (message.type == MESSAGE_ERROR || message.type == MESSAGE_FAILED)
            test_fail(__FILE__, __LINE__, "the daemon says: %s", message.text);
    }
}

static void take_welcome(raw_client *client) {
    int arena = -1;
    message welcome = next(client, &arena);
    REQUIRE(welcome.type == MESSAGE_WELCOME && arena >= 0);
    client->arena_bytes = welcome.welcome.arena_bytes;
    REQUIRE(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, arena, 0) == MAP_FAILED);
    client->arena = mmap(NULL, client->arena_bytes, PROT_READ, MAP_SHARED, arena, 0);
    REQUIRE(client->arena != MAP_FAILED);
    close(arena);
    REQUIRE(raw_next(client).type == MESSAGE_COUNTERS);
}

raw_client *raw_greet(const char *socket) {
    raw_client *client = raw_connect(socket);
    raw_send(client,
             (message){.type = MESSAGE_HELLO,
                       .hello = {.magic = PROTOCOL_MAGIC, .version = PROTOCOL_VERSION}},
             "raw");
    take_welcome(client);
    return client;
}
