/* Turns what a client has yet to hear about its requests into messages. */
#ifndef REQUESTS_ANSWERS_H
#define REQUESTS_ANSWERS_H

#include "requests/request.h"
#include "socket/connection.h"

/* Returns false when the packet is full, having noted how far it got. A request whose failure has
 * been put is destroyed. */
bool answers_write(connection *connection, client *client);
bool answers_put_all(connection *connection, list *unsent);

/* The same for a ready request's MEMBERs and READY. */
bool answers_put_ready(connection *connection, request *request);

#endif
