/* When a client has work, and how to wait for it: in a blocking call, or on assetd_descriptor. That
 * is an epoll set of the sockets, which change, a bell for other threads, and a timer for all other
 * work. */
#ifndef ASSETS_STATE_WAKER_H
#define ASSETS_STATE_WAKER_H

#include "assetd.h"

/* Sleeps until there is more to pump. */
void client_sleep(assetd_client *client, uint64_t deadline_ns);

/* Keeps the descriptor true to the client's state. Free until it is in use. */
void waker_update(assetd_client *client);

/* Makes the bell, if there is none. Fails as a system call does. */
bool waker_add_bell(assetd_client *client);

/* Closes all but the bell. */
void waker_close(assetd_client *client);

#endif
