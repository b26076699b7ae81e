/* When a client has work, and how a blocking call waits for it. */
#ifndef ASSETS_PUMP_H
#define ASSETS_PUMP_H

#include "assetd.h"

bool deadline_passed(uint64_t deadline_ns);

/* When a pump next has work that the socket will not announce: 0 for now, or NEVER_NS. */
uint64_t client_due_ns(const assetd_client *client);

/* What to poll the socket for, or 0. */
short client_socket_events(const assetd_client *client);

/* The two halves of a blocking call: a short pump, and a sleep until there is more to pump. */
assetd_status client_pump_briefly(assetd_client *client);
void client_sleep(assetd_client *client, uint64_t deadline_ns);

#endif
