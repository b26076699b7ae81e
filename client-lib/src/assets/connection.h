/* The states of the connection. No step here blocks:
 *
 *     WAITING -> GREETING -> OPEN -> BROKEN
 *        ^----------'---------'
 *
 * A daemon of another protocol takes GREETING straight to BROKEN. */
#ifndef ASSETS_CONNECTION_H
#define ASSETS_CONNECTION_H

#include "base/error.h"

typedef enum connection_state {
    CONNECTION_NEVER_MADE, /* the first connect has not succeeded */
    CONNECTION_WAITING,    /* no socket, until `retry_ns` */
    CONNECTION_GREETING,   /* HELLO is sent */
    CONNECTION_OPEN,
    CONNECTION_BROKEN /* after an error: an open socket stays open, and unused */
} connection_state;

/* Takes one step towards CONNECTION_OPEN. It fails, with the cause in `connection_error`, if an
 * attempt did. */
bool connection_advance(assetd_client *client);
void connection_lose(assetd_client *client);
void connection_break(assetd_client *client, const error *cause);
void connection_close_socket(assetd_client *client);

#endif
