/* The daemon's own process: its heap, which jemalloc serves, and its turn on the cores. */
#ifndef SYSTEM_PROCESS_H
#define SYSTEM_PROCESS_H

#include <stdint.h>

/* A figure such as "stats.allocated", or 0 in a build without jemalloc. */
uint64_t own_heap_bytes(const char *figure);

/* Gives free pages back to the system. */
void own_heap_trim(void);

/* A batch thread does not preempt the game whose pump woke it. A niced one would miss half its
 * ticks beside busy threads. */
void thread_defer_to_games(void);

#endif
