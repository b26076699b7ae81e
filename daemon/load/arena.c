#include "load/arena.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "protocol/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { COMPARED_BYTES = 65536 };
/* With larger pages, a huge page is 32 MiB or more. */
enum { SMALL_PAGE_BYTES = 4096 };

/* Earlier releases have no locks, and their arenas another name. */
#define ARENA_NAME "assetd-arena-2"
enum { SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL, PROC_PATH_BYTES = 32 };

#define PINNED_AFTER_NS NS_PER_S

static bool fail_at(const char *step, const arena *arena, error *error) {
    return FAIL(error, ASSETD_IO,
                "cannot %s the arena, which spans %llu bytes (four times memory.cap): %s", step,
                (unsigned long long)arena->size_bytes,
                errno == EFBIG ? "that is past the limit on a file's size; raise it (ulimit -f, or "
                                 "LimitFSIZE= in the unit), or lower memory.cap"
                               : strerror(errno));
}

static char *map_for_writing(const arena *arena) {
    return map_sparse((size_t)arena->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, arena->file);
}

/* Where shmem_enabled is `always` or `within_size`, touching one page commits a huge page, which is
 * more than was charged to the cap. */
static bool gets_huge_pages_unasked(const arena *arena) {
    (void)*(const volatile char *)arena->base;
    bool gets = arena_committed_bytes(arena) > arena->page_bytes;
    arena_punch(arena, 0, arena->size_bytes);
    return gets;
}

static const char *proc_path(int descriptor, char path[PROC_PATH_BYTES]) {
    snprintf(path, PROC_PATH_BYTES, "/proc/self/fd/%d", descriptor);
    return path;
}

int arena_reopen(int descriptor, int access) {
    char path[PROC_PATH_BYTES];
    return open(proc_path(descriptor, path), access | O_CLOEXEC);
}

/* The seals come first: they show that no call on the file can wait for a disk. */
bool is_arena(int descriptor) {
    char path[PROC_PATH_BYTES], target[64] = "";
    int seals = fcntl(descriptor, F_GET_SEALS);
    return seals >= 0 && (seals & SEALS) == SEALS &&
           readlink(proc_path(descriptor, path), target, sizeof target - 1) > 0 &&
           strcmp(target, "/memfd:" ARENA_NAME " (deleted)") == 0;
}

bool arena_open(arena *arena, uint64_t size_bytes, huge_page_use use, error *error) {
    *arena = (struct arena){.size_bytes = size_bytes,
                            .page_bytes = (uint64_t)sysconf(_SC_PAGESIZE),
                            .file = memfd_create(ARENA_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    if (arena->file < 0 || ftruncate(arena->file, (off_t)size_bytes) != 0 ||
        fcntl(arena->file, F_ADD_SEALS, SEALS) != 0 || !lock_arena(arena->file))
        return fail_at("create", arena, error);
    if (!is_arena(arena->file))
        return fail_at("reopen, through /proc,", arena, error);
    /* A memfd starts as 0777, which would let a client of another user reopen it for writing. */
    if (fchmod(arena->file, S_IRUSR | S_IWUSR) != 0)
        return fail_at("protect", arena, error);

    errno = ENOMEM;
    arena->base = size_bytes > PTRDIFF_MAX ? NULL : map_for_writing(arena);
    if (!arena->base)
        return fail_at("map", arena, error);
    char *for_collapses = arena->base;
    if (gets_huge_pages_unasked(arena)) {
        madvise(arena->base, (size_t)size_bytes, MADV_NOHUGEPAGE);
        arena->writing = true; /* for good, since a write ignores that advice */
        for_collapses = arena->collapsing_base =
            use != HUGE_PAGES_OFF ? map_for_writing(arena) : NULL;
    }
    if (use != HUGE_PAGES_OFF && for_collapses && arena->page_bytes == SMALL_PAGE_BYTES)
        arena->huge = huge_pages_start(for_collapses, size_bytes, use);
    return true;
}

void arena_close(arena *arena) {
    huge_pages_stop(arena->huge);
    if (arena->collapsing_base)
        munmap(arena->collapsing_base, (size_t)arena->size_bytes);
    if (arena->base)
        munmap(arena->base, (size_t)arena->size_bytes);
    if (arena->file >= 0)
        close(arena->file);
}

/* Pages that a write supplied are not in our page table yet. A fault for reading maps this much
 * around it, and one for writing only a page. */
enum { FAULT_AROUND_BYTES = 65536 };

char *arena_reach(const arena *arena, uint64_t offset, size_t size_bytes) {
    const volatile char *bytes = arena->base;
    for (uint64_t at = offset; at < offset + size_bytes;
         at += FAULT_AROUND_BYTES - (uintptr_t)(bytes + at) % FAULT_AROUND_BYTES)
        (void)bytes[at];
    return arena->base + offset;
}

bool arena_populate(const arena *arena, uint64_t offset, size_t size_bytes, error *error) {
    uint64_t start = offset / arena->page_bytes * arena->page_bytes;
    /* Kernels before 5.14 lack this, and the pages then come by faults. */
    int failed =
        madvise(arena->base + start, (size_t)(offset + size_bytes - start), MADV_POPULATE_WRITE);
    return !failed || (errno != ENOMEM && errno != EFAULT) ||
           FAIL(error, ASSETD_NO_MEMORY, "the system has no memory left; lower memory.cap");
}

/* A write neither zeroes the pages nor maps them, so it takes 60% of the time. It holds the file's
 * lock though, so a second thread goes through the mapping and does not wait. */
bool arena_fill(arena *arena, uint64_t offset, const char *bytes, size_t size_bytes, error *error) {
    bool done = size_bytes == 0;
    if (!done && !atomic_exchange(&arena->writing, true)) {
        done = pwrite(arena->file, bytes, size_bytes, (off_t)offset) == (ssize_t)size_bytes;
        arena->writing = false;
    }
    if (done)
        return true;
    if (!arena_populate(arena, offset, size_bytes, error))
        return false;
    memcpy(arena->base + offset, bytes, size_bytes);
    return true;
}

bool arena_has(const arena *arena, uint64_t offset, const char *bytes, size_t size_bytes) {
    char piece[COMPARED_BYTES];
    for (size_t at = 0; at < size_bytes; at += sizeof piece) {
        size_t piece_bytes = MIN(sizeof piece, size_bytes - at);
        struct iovec into = {piece, piece_bytes};
        if (preadv(arena->file, &into, 1, (off_t)(offset + at)) != (ssize_t)piece_bytes ||
            memcmp(piece, bytes + at, piece_bytes) != 0)
            return false;
    }
    return true;
}

void arena_punch(const arena *arena, uint64_t offset, uint64_t size_bytes) {
    while (fallocate(arena->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                     (off_t)size_bytes) != 0 &&
           errno == EINTR)
        continue;
}

/* The kernel frees part of a huge page only if no thread has a grip on that page. A thread lets go
 * soon. A game that has pinned the page may not, and loads must go on: sweep.h then takes over. */
bool arena_free_pages(arena *arena, range pages, uint64_t now_ns) {
    arena_punch(arena, pages.offset, pages.size_bytes);
    uint64_t end = pages.offset + pages.size_bytes;
    uint64_t kept = arena->huge ? arena_next_committed(arena, pages.offset) : end;
    if (kept >= end) {
        arena->gripped_ns = 0;
        return true;
    }
    /* The pages of an earlier failure may have been used again, and never punched. */
    if (arena->gripped_ns == 0 || arena->gripped_block != kept / HUGE_PAGE_BYTES)
        arena->gripped_ns = now_ns;
    arena->gripped_block = kept / HUGE_PAGE_BYTES;
    return now_ns >= arena->gripped_ns + PINNED_AFTER_NS;
}

uint64_t arena_next_committed(const arena *arena, uint64_t offset) {
    off_t next = lseek(arena->file, (off_t)offset, SEEK_DATA);
    return next < 0 ? arena->size_bytes : (uint64_t)next;
}

uint64_t arena_committed_bytes(const arena *arena) {
    struct stat info;
    return fstat(arena->file, &info) == 0 ? (uint64_t)info.st_blocks * 512 : 0;
}
