/* Whoever lets go of shared memory last waits while the kernel frees all of it, about 0.15 ms for
 * each MiB. A frame cannot afford that, so the last descriptor goes to the daemon to close. */
#ifndef ASSETS_DISCARD_H
#define ASSETS_DISCARD_H

#include "assetd.h"

/* Takes a descriptor that is no longer mapped, or -1, in place of the one that it had. A pump sends
 * it on. */
void client_discard(assetd_client *client, int descriptor);
void client_discard_send(assetd_client *client);

#endif
