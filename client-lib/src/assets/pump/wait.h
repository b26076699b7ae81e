/* A loading screen's wait, for a world or a scene. */
#ifndef ASSETS_PUMP_WAIT_H
#define ASSETS_PUMP_WAIT_H

#include "assetd_world.h"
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

/* world.c. These accept NULL. */
turn client_world_turn(const assetd_world *world);
void client_world_set_waited(assetd_world *world, bool waited);

#endif
