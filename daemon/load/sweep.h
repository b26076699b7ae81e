/* Keeps the arena under the cap when a game commits pages that the daemon never used.
 *
 * Reading a hole of shared memory commits a page, and so does mlockall(MCL_CURRENT). Nothing tells
 * the daemon of that. So the sweep looks at the arena's size whenever the loop is awake anyway, and
 * sets no timer. If the size is over the cap, it punches every page that is not on the books. */
#ifndef LOAD_SWEEP_H
#define LOAD_SWEEP_H

#include "core/store.h"
#include "load/arena.h"

/* Starts as zeros. */
typedef struct sweep {
    bool is_running;
    uint64_t offset;
    uint64_t looked_ns;
} sweep;

/* Looks ten times a second at most, and after `client_change_ns`, when a client last came or went:
 * nothing else may wake the loop after that. Returns the time when it has more to do, or NEVER_NS.
 */
uint64_t sweep_step(sweep *sweep, const arena *arena, const store *store,
                    uint64_t client_change_ns);

#endif
