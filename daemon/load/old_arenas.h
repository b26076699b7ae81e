/* The arenas of dead daemons, which games still read and hand to this one.
 *
 * Whoever may read or write a page of an arena has a lock on it: see lock_arena. The
 * kernel keeps those locks, so they hold for a game that is stopped or has gone to another daemon,
 * and no client can end another's. A page with no lock is freed. What clients say that they hold
 * decides only what they are charged. */
#ifndef LOAD_OLD_ARENAS_H
#define LOAD_OLD_ARENAS_H

#include "core/store.h"
#include "load/arena.h"
#include "system/background.h"

/* Keeps a descriptor of its own if this one is an old arena. `live` is this daemon's. */
void old_arenas_add(list *all, const arena *live, int descriptor);
void old_arenas_close(list *all);

/* The books of the arena with that inode, or NULL unless it is known. */
old_books *old_arenas_find(const list *all, uint64_t inode);

/* Frees pages within the unload budget, and adds them to `freed_bytes`. Closes the arenas that
 * nobody reads. Returns when to call again, or NEVER_NS. */
uint64_t old_arenas_step(list *all, store *store, background *background, uint64_t *freed_bytes);

/* As the system counts them. */
uint64_t old_arenas_committed_bytes(const list *all);

#endif
