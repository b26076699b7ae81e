/* A world: what the game has an interest in (interests.c), and the cells that the daemon sends in
 * answer (cells.c). The daemon decides which cells are wanted; this side turns its word into
 * events. */
#ifndef WORLD_WORLD_H
#define WORLD_WORLD_H

#include "assetd_world.h"
#include "src/assets/assets.h"
#include "src/world/wait.h"

/* What may have changed about a complete radius: it is at most `most`, less `distance`. */
typedef struct radius_doubt {
    uint64_t serial; /* whose answer ends the doubt */
    double most, distance;
} radius_doubt;

enum { MOST_DOUBTS = 8 };

struct assetd_world {
    assetd_client *client;
    uint32_t number, grace_ms, lookahead_ms;
    int32_t priority;
    bool cells_only;
    delivery delivery;

    outbox_mark open, apply;
    bool opened;     /* the present daemon has been sent WORLD_OPEN */
    uint64_t serial; /* of the last WORLD_APPLY */
    bool settled;    /* by the daemon's answer to that */
    waiter waiter;
    bool is_waited;

    assetd_world_info info; /* the daemon's last answer */
    /* One for each apply that it has yet to answer, oldest first, and one for the next. */
    radius_doubt doubts[MOST_DOUBTS], unsent_doubt;
    size_t doubt_count;
    uint64_t apply_count;

    list interests;
    table focus_points, levels;

    list cells;
    size_t busy_cells;         /* loading, or waiting for their confirmation */
    list unread;               /* cells that have an event, oldest first */
    table failures;            /* the failed ones among those, by name */
    struct client_cell *spent; /* ended, and kept for the texts of its last event */

    char layer[];
};

/* world.c */

/* Whether the world's number is its own yet. Until then it queues nothing. */
bool client_world_may_send(const assetd_world *world);

/* Leaves the world unsettled until the daemon has answered all that is queued by now. */
void client_world_apply(assetd_world *world);

/* interests.c. Restoring queues them all, for a daemon that knows none. */
void client_interests_restore(assetd_world *world);
void client_interests_free(assetd_world *world);

/* The cell is about to go, so the complete radius ends before it. */
void client_interests_lose_cell(assetd_world *world, assetd_asset cell);

/* cells.c */
bool client_cell_offer(assetd_world *world, uint64_t daemon_id, const char *name);
void client_cell_leave(client_request *request);
bool client_cells_await_confirmation(const assetd_world *world);
void client_cells_restore(assetd_world *world);
void client_cells_free(assetd_world *world);

#endif
