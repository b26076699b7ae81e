/* The sockets of the clients: packets in and out, and each client's fair share of the loop. It
 * knows nothing of what the messages mean.
 *
 * Nothing queues without bound. There is one packet for each direction, and a client that does not
 * read is not read either. A slow, stopped or confused client is never dropped, since it may still
 * be reading the bytes that it leases. */
#ifndef SOCKET_CONNECTION_H
#define SOCKET_CONNECTION_H

#include "protocol/protocol.h"
#include "system/background.h"

typedef struct connection connection;

typedef struct connection_host {
    /* Whether it can take the next message now. When it can again, it marks the connection dirty.
     */
    bool (*is_ready)(const connection *connection);
    /* A failure is a protocol error. */
    bool (*handle)(connection *connection, const message *message, error *error);
    /* Looks at a descriptor that came with a packet, before it is closed. */
    void (*see_descriptor)(connection *connection, int descriptor);
    /* Puts what the client has yet to hear. Returns false if the packet is full. */
    bool (*write)(connection *connection);
    /* The client broke the protocol. It is told so, and no longer listened to. */
    void (*broke_off)(connection *connection, const error *error);
    /* The client has gone. This must close the connection. */
    void (*hung_up)(connection *connection);
} connection_host;

typedef struct connections {
    const connection_host *host;
    loop *loop;
    background *background;
    list dirty, resting;
    const void *last_served;             /* its owner */
    uint64_t served_ns, other_served_ns; /* the last one served, and the one before */
} connections;

struct connection {
    connections *all;
    void *owner; /* its connections do not count as company for each other */
    int socket, polled;
    uv_poll_t *poll; /* NULL once it is closed */
    list in_dirty, in_resting;
    uint64_t earned_ns; /* when it will have earned the time that it has been served for */
    error error;        /* why it was broken off, if this has a status */
    bool error_unsent, out_blocked;
    size_t in_bytes, in_cursor, out_bytes;
    char in[PROTOCOL_PACKET_BYTES], out[PROTOCOL_PACKET_BYTES];
};

void connections_init(connections *all, const connection_host *host, loop *loop,
                      background *background);

/* Is false. For a packet that is empty or too long. */
bool fail_packet_size(error *error);

/* Opening leaves the packets untouched, so a quiet client costs few pages. It takes the socket
 * unless it fails, which is out of memory. */
bool connection_open(connection *connection, connections *all, int socket, void *owner);
void connection_close(connection *connection);

/* It has something to say, or can read again. Does nothing once it is closed. */
void connection_mark_dirty(connection *connection);

/* Adds a message to the outgoing packet. Returns false if that is full. `text` may be NULL. */
bool connection_put(connection *connection, message message, const char *text);

/* Sends a message and a descriptor in a packet of their own. Returns false, with errno, if it
 * cannot. EAGAIN means that the host's `write` will be called again. */
bool connection_send_descriptor(connection *connection, const message *message, int descriptor);

/* Handles a share of each dirty connection's messages, so that a flood holds up nobody. */
void connections_serve(connections *all);

/* Sends the answers. Returns the time when there is more to serve or to send, or NEVER_NS. */
uint64_t connections_flush(connections *all);

#endif
