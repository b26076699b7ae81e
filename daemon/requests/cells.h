/* Joins the core's worlds to clients: world messages in, a request for each cell, and SETTLE out.
 */
#ifndef REQUESTS_CELLS_H
#define REQUESTS_CELLS_H

#include "core/world.h"
#include "requests/request.h"
#include "socket/connection.h"

/* One client's worlds. Fill in the first two fields, and zero the rest. */
typedef struct cells {
    worlds *all_worlds;
    client *client;
    struct game_world *open[PROTOCOL_WORLDS];
    uint64_t last_id;
    size_t closing_count;
    bool has_opened, has_unsent;
} cells;

void cells_init_worlds(worlds *worlds, store *store);

/* The client has a new snapshot, or a new namespace. */
void cells_use_snapshot(cells *cells);

/* A failure of these is a protocol error. */
bool cells_handle(cells *cells, const message *message, error *error);
bool cells_restore(cells *cells, request *request, uint32_t world, bool is_leaving, error *error);

/* Opens the same worlds for a forked child, with no cells and no focus points. */
bool cells_inherit(cells *child, const cells *parent, error *error);

/* Returns false when the packet is full. */
bool cells_write(cells *cells, connection *connection);

/* A world closes in steps. Do those before the next message, until this returns true. */
bool cells_close_step(cells *cells);
void cells_close_all(cells *cells);

/* How the members of that world's cells arrive. */
delivery cells_delivery(const cells *cells, uint32_t world);

#endif
