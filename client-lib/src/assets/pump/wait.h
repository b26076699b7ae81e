/* Blocks for a request, a world or a scene, whose loads are outside the budget meanwhile. */
#ifndef ASSETS_PUMP_WAIT_H
#define ASSETS_PUMP_WAIT_H

#include "src/assets/state/client.h"

/* Who must act next. Of several parts, the greatest counts. */
typedef enum turn { TURN_NOBODY, TURN_DAEMON, TURN_GAME } turn;

/* It lies in what is waited for, which takes `task` off its list when it ends. */
typedef struct waiter {
    pump_task task; /* listed while the loads are outside the budget */
    turn (*whose_turn)(struct waiter *waiter);
    void (*set_waited)(struct waiter *waiter, bool waited);
} waiter;

/* Blocks while it is the daemon's turn. */
assetd_status waiter_wait(waiter *waiter, assetd_client *client, int timeout_ms);

#endif
