/* When a client has work, and how to wait for it: in a blocking call, or on assetd_descriptor. That
 * is an epoll set of the sockets, which change, a bell for other threads, and a timer for all other
 * work. */
#ifndef ASSETS_STATE_WAKER_H
#define ASSETS_STATE_WAKER_H

#include "assetd.h"

typedef struct client_waker {
    int epoll, timer;
    int bell; /* an eventfd that other threads write to, or -1 until the first pin */
    uint64_t armed_ns;
} client_waker;

/* Sleeps until there is more to pump. */
void client_sleep(assetd_client *client, uint64_t deadline_ns);

/* Keeps the descriptor true to the client's state. Free until it is in use. */
void waker_update(assetd_client *client);

/* Makes the bell, if there is none. Fails as a system call does. */
bool waker_add_bell(client_waker *waker);

/* Closes all but the bell. */
void waker_close(client_waker *waker);

/* Gives `spare`, which has no descriptors, one for each of the client's. Fails as a system call
 * does. After the fork the child takes them, and the parent closes them. */
bool waker_begin_fork(const assetd_client *client, client_waker *spare);
void waker_end_fork(assetd_client *client, client_waker *spare, bool is_child);

#endif
