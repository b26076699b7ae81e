/* The steps between the connection's states, and a pump for calls that block. */
#ifndef ASSETS_PUMP_CONNECTION_H
#define ASSETS_PUMP_CONNECTION_H

#include "src/assets/state/client.h"

/* Takes one step towards CONNECTION_OPEN. It fails, with the cause in `connection_error`, if an
 * attempt did. */
bool connection_advance(assetd_client *client);
void connection_lose(assetd_client *client);
void connection_break(assetd_client *client, const error *cause);
void connection_close_socket(assetd_client *client);

/* In the child of a fork: leaves the parent's sockets for the one that FORKED brought. Without a
 * daemon, the child connects by itself. */
void connection_inherit(assetd_client *client, int socket);

/* A blocking call takes turns at this and client_sleep. */
static inline assetd_status client_pump_briefly(assetd_client *client) {
    return assetd_pump(client, 1000);
}

#endif
