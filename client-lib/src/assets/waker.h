/* assetd_descriptor: an epoll set of the socket, which changes, and a timer for all other work. */
#ifndef ASSETS_WAKER_H
#define ASSETS_WAKER_H

#include "assetd.h"

/* Keeps the descriptor true to client_due_ns and client_socket_events. Free until it is in use. */
void waker_update(assetd_client *client);
void waker_close(assetd_client *client);

#endif
