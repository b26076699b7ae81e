/* How far cells give way, when more is wanted than fits. A scope is as in room.h.
 *
 * Cells in their grace time go first. The rest go by their world's priority, and farthest first:
 *
 *     for a request, a level or a focus's own cell   any far cell of no higher priority
 *     for a far cell                                 a clearly farther one, of its own client or
 *                                                    of a client that holds more
 *
 * No cell goes unless enough can. A scope that has had to leave a cell out is crowded. Its cells
 * then leave an eighth of it free, since a game that blocks on a load cannot confirm a cell. That
 * eighth also lets a nearer cell load while the farther one is still leaving.
 *
 * A cell that has dropped nearly all of its bytes is light. It frees little and must load whole to
 * come back, so it goes only if the others are not enough. */
#ifndef CORE_CROWDING_H
#define CORE_CROWDING_H

#include "core/world.h"

/* Makes cells give way to a lease that has gathered its blobs, and needs `extra_bytes` more.
 * Returns whether it has room now or soon. Unless it `can_wait`, only cells that are loading count.
 */
bool crowding_make_room(store *store, lease *lease, account *scope, uint64_t extra_bytes,
                        bool can_wait);

/* Asks cells in their grace time to leave, until at least this much is leaving: those of that
 * cell's client, or for a prefetch only those of its world. */
void crowding_cut_grace(const cell_state *asking, uint64_t wanted_bytes);

/* Whether the cap is crowded, and less than its eighth is free. */
bool crowding_lacks_free_room(store *store);

void crowding_open_world(world *world);

/* Gives the cell its place among those that can give way, if it is one. */
void crowding_rank(cell_state *cell);

/* The cell was asked to leave, so its memory is counted on for a while. */
void crowding_expect(cell_state *cell);

/* Undoes both. */
void crowding_forget(cell_state *cell);

/* The cell's lease was refused for room. */
void crowding_leave_out(cell_state *cell);

/* Notes what the cells that the world leaves out would take, and whether the cap keeps any of them
 * out. Returns true if they may all fit now. */
bool crowding_set_left_out(world *world, uint64_t bytes, bool lacks_cap);

/* Keeps the eighth free, and stops counting on cells that were asked to leave long ago. Returns
 * when to call again, or NEVER_NS. */
uint64_t crowding_step(worlds *worlds);

#endif
