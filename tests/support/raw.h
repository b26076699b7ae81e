/* A client that speaks the protocol itself, to send what the library never would. */
#ifndef SUPPORT_RAW_H
#define SUPPORT_RAW_H

#include "protocol/protocol.h"

typedef struct raw_client {
    int socket;
    const char *arena; /* after the greeting */
    size_t arena_bytes;
    size_t size_bytes, cursor;
    char packet[PROTOCOL_PACKET_BYTES];
} raw_client;

raw_client *raw_connect(const char *socket);
void raw_close(raw_client *client);

/* Connects, sends the greeting, and takes the answer. */
raw_client *raw_greet(const char *socket);

void raw_send(raw_client *client, message message, const char *text);

/* Waits for the next message of that type, skipping others. Its text lasts until the next call. */
message raw_expect(raw_client *client, message_type type);
message raw_next(raw_client *client);

#endif
