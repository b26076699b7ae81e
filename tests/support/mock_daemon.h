/* The daemon's end of a socket, played by the test, for what a real daemon never says or says only
 * in a race. Anything that goes wrong here fails the test. */
#ifndef SUPPORT_MOCK_DAEMON_H
#define SUPPORT_MOCK_DAEMON_H

#include "protocol/protocol.h"

typedef struct mock_daemon {
    const char *path;
    int listener, socket, arena_file;
    char *arena; /* writable */
    size_t arena_bytes;
    const message *answer; /* to the greeting, in place of a welcome, and followed by a hang-up */
    shared_counters *counters;
    int counters_file;
    size_t packet_bytes, cursor;
    char packet[PROTOCOL_PACKET_BYTES];
} mock_daemon;

/* Listens at `path`, which must last, with an empty arena. */
void mock_start(mock_daemon *mock, const char *path, size_t arena_bytes);

assetd_status mock_connect(mock_daemon *mock, assetd_client **client);

/* Hangs up, and goes on listening with a new arena, as if it had died and come back. */
void mock_die(mock_daemon *mock);

/* Pumps the client until it has been sent a welcome, or until it has reconnected. */
void mock_greet_again(mock_daemon *mock, assetd_client *client);
void mock_readmit(mock_daemon *mock, assetd_client *client);

#define MOCK_SEND(mock, ...) mock_send(mock, (message){__VA_ARGS__})

/* It fills in `text_bytes`. */
void mock_send(mock_daemon *mock, message message);

/* Sends an INDEX of that many zeros. The memory is named "mock-index". */
void mock_send_index(mock_daemon *mock, uint64_t generation, size_t size_bytes);

/* Pumps the client once if need be, and gives its next message, or one of type 0 if it has none. */
message mock_next(mock_daemon *mock, assetd_client *client);

#endif
