/* When a client has work, and how a blocking call waits for it. */
#ifndef ASSETS_PUMP_H
#define ASSETS_PUMP_H

#include "assetd.h"
#include "base/list.h"

/* Work of a higher layer that every pump does, once the daemon's answers are in. */
typedef struct pump_task {
    list in_client;
    uint64_t due_ns;
    /* Takes one small step, then more until the deadline. Returns the next `due_ns`: when it needs
     * a pump even if the daemon says nothing. */
    uint64_t (*run)(struct pump_task *task, uint64_t deadline_ns);
    void (*end)(struct pump_task *task); /* the client ends. It must leave the list */
} pump_task;

bool deadline_passed(uint64_t deadline_ns);

/* When a pump next has work that the socket will not announce: 0 for now, or NEVER_NS. */
uint64_t client_due_ns(const assetd_client *client);

/* What to poll the socket for, or 0. */
short client_socket_events(const assetd_client *client);

/* The two halves of a blocking call: a short pump, and a sleep until there is more to pump. */
assetd_status client_pump_briefly(assetd_client *client);
void client_sleep(assetd_client *client, uint64_t deadline_ns);

#endif
