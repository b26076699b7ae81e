/* The transitions of one cell in one world, for the rest of the core. */
#ifndef CORE_CELL_STATE_H
#define CORE_CELL_STATE_H

#include "core/world.h"

#include <math.h>

cell_state *cell_state_create(world *world, const char *name);
void cell_state_destroy(cell_state *cell);

/* Of a cell that no focus is near. */
static inline need cell_state_least_need(bool is_level) {
    return is_level ? (need){.interest = INTEREST_WANTED}
                    : (need){.distance = INFINITY, .rank = INFINITY};
}

static inline bool cell_state_is_far(const cell_state *cell) {
    return cell->need.interest != INTEREST_WANTED || cell->need.distance > 0;
}

/* An active cell is asked to leave, and one that is loading stops. */
void cell_state_ask_to_leave(cell_state *cell);
void cell_state_give_way(cell_state *cell);

/* Brings a cell into line with its interest. An unwanted cell may be destroyed, and false says so.
 * `moved` is whether the interests were just worked out again. */
bool cell_state_review_unwanted(cell_state *cell, bool moved);
void cell_state_review_wanted(cell_state *cell);

/* Starts the lease of a cell that needs one: a real one if the cell is wanted, or a prefetch. */
void cell_state_ask(cell_state *cell);

/* If the lease is a cell's, that cell can give way from now on. Its event comes too late for that:
 * room that was needed meanwhile would be taken from nearer cells. */
void cell_state_note_admitted(const lease *lease);

/* Whether its lease has just been refused, and cell_state_notice has yet to hear of that. */
bool cell_state_is_being_refused(const cell_state *cell);

/* Notes that an allocation has failed, or that a limit on the heap was met. Returns when the world
 * should try again. */
uint64_t cell_state_lack_heap(world *world);

/* When a cell that needs a lease may ask for one. NEVER_NS is not before there may be more room. */
uint64_t cell_state_retry_ns(const cell_state *cell);

#endif
