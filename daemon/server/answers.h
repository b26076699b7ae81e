/* Turns what a client has yet to hear about its requests into messages. */
#ifndef SERVER_ANSWERS_H
#define SERVER_ANSWERS_H

#include "server/connection.h"
#include "server/request.h"

/* Returns false when the packet is full, having noted how far it got. A request whose failure has
 * been put is destroyed. */
bool answers_write(connection *connection, client *client);

#endif
