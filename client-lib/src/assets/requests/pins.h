/* Pins. Each is a request of its own for the bytes of one view, which the game has no handle of.
 *
 * Any thread may end a pin. It pushes the pin on a stack, and rings the waker's bell. The next pump
 * releases the request. A client outlasts assetd_disconnect while it has pins: see connect.c. */
#ifndef ASSETS_REQUESTS_PINS_H
#define ASSETS_REQUESTS_PINS_H

#include "src/assets/requests/request.h"

struct assetd_pinned {
    assetd_client *client;
    client_request *request;
    assetd_pinned *next; /* once it has ended */
};

assetd_status pins_add(assetd_client *client, const client_view *view, assetd_pinned **pin);

/* For any thread. The pin may be freed at once. */
void pins_end(assetd_pinned *pin);

/* Releases the pins that have ended: one, then more until the deadline. */
void pins_collect(assetd_client *client, uint64_t deadline_ns);

/* For the child of a fork, which has no other thread, and a silent bell. */
void pins_recount(assetd_client *client);

/* Releases every request that is not a pin. */
void pins_release_others(assetd_client *client);

#endif
