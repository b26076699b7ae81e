/* The transitions of one cell in one world, for world.c and review.c. */
#ifndef CORE_CELL_STATE_H
#define CORE_CELL_STATE_H

#include "core/world.h"

/* No event says that there is more heap, so a cell that lacks heap tries again after this long. */
#define HEAP_RETRY_NS NS_PER_S

cell_state *cell_state_create(world *world, const char *name);
void cell_state_destroy(cell_state *cell);
void cell_state_ask_to_leave(cell_state *cell);

/* Brings a cell into line with its interest. An unwanted cell may be destroyed, and false says so.
 * `moved` is whether the interests were just worked out again. */
bool cell_state_review_unwanted(cell_state *cell, bool moved);
void cell_state_review_wanted(cell_state *cell);

/* Starts the prefetch lease of a new cell. */
void cell_state_prefetch(cell_state *cell);

/* Whether a refused cell may get room now. */
bool cell_state_may_retry(const cell_state *cell);

bool cell_state_is_settled(const cell_state *cell);
uint64_t cell_state_due_ns(const cell_state *cell);

/* Stops counting on cells that were asked to leave long ago. Returns the time when that next
 * matters, or NEVER_NS. */
uint64_t cell_states_give_up_waiting(worlds *worlds);

/* Whether a refused cell could get room by ending the grace time of other cells. */
bool worlds_can_cut_grace(const worlds *worlds);

#endif
