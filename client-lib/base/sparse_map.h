/* Maps a large range that is mostly holes, and commits none of it. */
#ifndef BASE_SPARSE_MAP_H
#define BASE_SPARSE_MAP_H

#include <stdbool.h>
#include <stddef.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* As mmap at offset 0, but returns NULL on failure. The range is not locked by
 * mlockall(MCL_FUTURE), and is left out of core dumps: both would commit every hole. It starts on a
 * multiple of HUGE_PAGE_BYTES, so that one fault can map a whole huge page. */
char *map_sparse(size_t size_bytes, int protection, int flags, int descriptor);

/* The same, in the place of what is mapped at `base`. */
bool map_sparse_at(char *base, size_t size_bytes, int protection, int flags, int descriptor);

#endif
