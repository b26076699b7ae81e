#include "base/sparse_map.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Under mlockall(MCL_FUTURE) a new mapping is charged to the lock limit and filled, holes and all.
 * One inaccessible page escapes the filling, and once unlocked it grows free of both. */
static char *grow_from_seed(char *place, size_t size_bytes, int protection, int flags,
                            int descriptor) {
    size_t page_bytes = (size_t)getpagesize();
    char *seed = mmap(NULL, page_bytes, PROT_NONE, flags | MAP_NORESERVE, descriptor, 0);
    if (seed == MAP_FAILED)
        return NULL;
    /* As a system call, since the sanitizers replace munlock with nothing. */
    syscall(SYS_munlock, seed, page_bytes);
    int how = MREMAP_MAYMOVE | (place ? MREMAP_FIXED : 0);
    char *grown = mprotect(seed, page_bytes, protection) == 0
                      ? mremap(seed, page_bytes, size_bytes, how, place)
                      : MAP_FAILED;
    if (grown != MAP_FAILED)
        return grown;
    munmap(seed, page_bytes);
    return NULL;
}

bool map_sparse_at(char *base, size_t size_bytes, int protection, int flags, int descriptor) {
    if (!grow_from_seed(base, size_bytes, protection, flags, descriptor))
        return false;
    madvise(base, size_bytes, MADV_DONTDUMP);
    return true;
}

char *map_sparse(size_t size_bytes, int protection, int flags, int descriptor) {
    size_t page_bytes = (size_t)getpagesize();
    size_bytes = (size_bytes + page_bytes - 1) / page_bytes * page_bytes;
    char *room = grow_from_seed(NULL, size_bytes + HUGE_PAGE_BYTES, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!room)
        return NULL;
    size_t lead_bytes = -(uintptr_t)room % HUGE_PAGE_BYTES;
    char *base = room + lead_bytes;
    if (!map_sparse_at(base, size_bytes, protection, flags, descriptor)) {
        munmap(room, size_bytes + HUGE_PAGE_BYTES);
        return NULL;
    }
    if (lead_bytes > 0)
        munmap(room, lead_bytes);
    munmap(base + size_bytes, HUGE_PAGE_BYTES - lead_bytes);
    return base;
}
