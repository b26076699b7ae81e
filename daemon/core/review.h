/* Works out a world's interest in the cells around its focus points, and has each cell act on it.
 */
#ifndef CORE_REVIEW_H
#define CORE_REVIEW_H

#include "core/world.h"

/* Begins a review, or goes on with the one under way. It counts its work down from `*work_left`,
 * where a look at one cell is 1, and stops at 0 or when it must wait. */
void review_step(world *world, size_t *work_left);

/* A review asks for one lease at a time, nearest cell first, so it waits while one is starting. */
bool review_is_waiting(const world *world);

/* The cell index was replaced. */
void review_restart_search(world *world);

void review_free(review *review);

#endif
