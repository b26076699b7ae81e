/* The daemon's own heap, which jemalloc serves. */
#ifndef SYSTEM_PROCESS_H
#define SYSTEM_PROCESS_H

#include <stdint.h>

/* A figure such as "stats.allocated", or 0 in a build without jemalloc. */
uint64_t own_heap_bytes(const char *figure);

/* Gives free pages back to the system. */
void own_heap_trim(void);

#endif
