/* The one sparse memfd that holds every asset, mapped for writing here and for reading in games. */
#ifndef MEMORY_ARENA_H
#define MEMORY_ARENA_H

#include "base/fault.h"

typedef struct arena {
    char *base;
    uint64_t size_bytes, page_bytes;
    int file;
    /* For clients. It stops accidents, not a hostile process of the same user, which can reopen it:
     * the seal that would stop that also forbids punching holes. */
    int read_only;
} arena;

/* Close the arena after a failure too. Closing punches nothing, since clients may still read. */
bool arena_open(arena *arena, uint64_t size_bytes, fault *fault);
void arena_close(arena *arena);

/* Has the system supply the pages under a range in one call, in place of a fault for each. */
bool arena_fill(const arena *arena, uint64_t offset, uint64_t size_bytes, fault *fault);
void arena_punch(const arena *arena, uint64_t offset, uint64_t size_bytes);

/* As the system counts them. */
uint64_t arena_committed_bytes(const arena *arena);

#endif
