#include "load/sweep.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "system/log.h"

#include <inttypes.h>

enum { STEP_NS = 250000, LOOK_PERIOD_NS = 100000000 };

static bool is_stray(const allocator *allocator, uint64_t offset) {
    return offset >= allocator->cap_bytes * ALLOCATOR_SPAN_FACTOR ||
           allocator_committed_bytes(allocator, (range){offset, allocator->page_bytes}) == 0;
}

/* No thread writes to a page that is not on the books, and only the loop changes the books. */
static void sweep_slice(sweep *sweep, const arena *arena, const allocator *allocator) {
    uint64_t start = arena_next_committed(arena, sweep->offset), end = start;
    uint64_t stop = MIN(start + SLICE_BYTES, arena->size_bytes);
    bool stray = is_stray(allocator, start);
    while (end < stop && is_stray(allocator, end) == stray)
        end += arena->page_bytes;
    if (stray && end > start)
        arena_punch(arena, start, end - start);
    sweep->offset = end;
    sweep->is_running = end < arena->size_bytes;
}

static void look(sweep *sweep, const arena *arena, const store *store) {
    uint64_t committed_bytes = arena_committed_bytes(arena);
    *sweep = (struct sweep){.is_running = committed_bytes > store->allocator.cap_bytes,
                            .looked_ns = store->now_ns};
    if (sweep->is_running)
        log_line("the arena has %" PRIu64 " KiB, over memory.cap of %" PRIu64
                 " KiB, because a game has read or locked its unused pages; freeing them. Call "
                 "mlockall(MCL_CURRENT) before assetd_connect, and read only within views",
                 committed_bytes >> 10, store->allocator.cap_bytes >> 10);
}

uint64_t sweep_step(sweep *sweep, const arena *arena, const store *store,
                    uint64_t client_change_ns) {
    if (!sweep->is_running &&
        (store->now_ns >= sweep->looked_ns + LOOK_PERIOD_NS || client_change_ns > sweep->looked_ns))
        look(sweep, arena, store);
    if (!sweep->is_running)
        return NEVER_NS;
    if (!huge_pages_allow_punch(arena->huge))
        return store->now_ns + NS_PER_MS;
    uint64_t stop_ns = stopwatch_now_ns() + STEP_NS;
    while (sweep->is_running && stopwatch_now_ns() < stop_ns)
        sweep_slice(sweep, arena, &store->allocator);
    return 0;
}
