/* The one sparse memfd that holds every asset, mapped for writing here and for reading in games. */
#ifndef LOAD_ARENA_H
#define LOAD_ARENA_H

#include "base/error.h"
#include "load/huge_pages.h"

#include <stdatomic.h>

typedef struct arena {
    char *base;
    uint64_t size_bytes, page_bytes;
    int file;
    atomic_bool writing;
    huge_pages *huge;      /* or NULL */
    char *collapsing_base; /* a second mapping, where the first must forbid huge pages */
    uint64_t gripped_block, gripped_ns; /* where punches have freed nothing, and since when, or 0 */
} arena;

/* Close the arena after a failure too. Closing punches nothing, since clients may still read. */
bool arena_open(arena *arena, uint64_t size_bytes, huge_page_use use, error *error);
void arena_close(arena *arena);

/* Whether a descriptor is of some daemon's arena. */
bool is_arena(int descriptor);

/* A descriptor of the same file that shares no lock, or -1 with errno. Each client gets one that is
 * read-only. That stops accidents, not a hostile process of the same user, which can reopen it: the
 * seal that would stop that also forbids punching holes. */
int arena_reopen(int descriptor, int access);

/* The address of a range whose pages are committed, made ready for writing. */
char *arena_reach(const arena *arena, uint64_t offset, size_t size_bytes);

/* Makes fresh pages ready for writing, in less time than their faults would take. */
bool arena_populate(const arena *arena, uint64_t offset, size_t size_bytes, error *error);

/* Copies into fresh pages. Several threads may do so at once. */
bool arena_fill(arena *arena, uint64_t offset, const char *bytes, size_t size_bytes, error *error);

/* Whether the range holds these bytes. It commits no page, even if the range has been punched. */
bool arena_has(const arena *arena, uint64_t offset, const char *bytes, size_t size_bytes);

void arena_punch(const arena *arena, uint64_t offset, uint64_t size_bytes);

/* Punches, and looks whether the pages have gone. After false, try again later. */
bool arena_free_pages(arena *arena, range pages, uint64_t now_ns);

/* The first committed page from `offset` on, or the arena's size. */
uint64_t arena_next_committed(const arena *arena, uint64_t offset);

/* As the system counts them. */
uint64_t arena_committed_bytes(const arena *arena);

#endif
