#include "core/space.h"

#include "base/array.h"
#include "base/stopwatch.h"

#include <stdlib.h>

/* A page's byte is this flag, and the number of extents in use that touch it. With pages of 64 KiB
 * there could be 1,024 of those, so such systems align more coarsely. */
enum { COMMITTED = 0x80, MOST_USERS = 64 };

/* Each power of two has eight bins, and a search looks at this many extents of the nearest. */
enum { BIN_BITS = 3, NEAR_TRIES = 16 };

static size_t first_page(const space *space, uint64_t offset) {
    return (size_t)(offset / space->page_bytes);
}

static size_t end_page(const space *space, uint64_t end) {
    return first_page(space, end + space->page_bytes - 1);
}

static uint64_t end_of(const extent *extent) {
    return extent->offset + extent->size_bytes;
}

static extent *neighbour(const space *space, list *link) {
    return link == &space->extents ? NULL : CONTAINER_OF(link, extent, by_address);
}

static size_t bin_of(uint64_t size_bytes) {
    unsigned shift = 63U - (unsigned)__builtin_clzll(size_bytes) - BIN_BITS;
    return (size_t)((shift << BIN_BITS) + (size_bytes >> shift));
}

static void enter_bin(space *space, extent *extent) {
    space_bins *bins = &space->bins[extent->state];
    size_t bin = bin_of(extent->size_bytes);
    list_append(&bins->lists[bin], &extent->in_bin);
    bins->filled[bin / 64] |= UINT64_C(1) << bin % 64;
    space->free_extents++;
}

static void leave_bin(space *space, extent *extent) {
    space_bins *bins = &space->bins[extent->state];
    size_t bin = bin_of(extent->size_bytes);
    list_remove(&extent->in_bin);
    if (list_empty(&bins->lists[bin]))
        bins->filled[bin / 64] &= ~(UINT64_C(1) << bin % 64);
    space->free_extents--;
}

static void discard(space *space, extent *extent) {
    leave_bin(space, extent);
    list_remove(&extent->in_warm);
    list_remove(&extent->by_address);
    free(extent);
}

bool space_init(space *space, uint64_t cap_bytes, uint64_t page_bytes) {
    *space =
        (struct space){.page_bytes = page_bytes, .cap_bytes = cap_bytes / page_bytes * page_bytes};
    list_init(&space->extents);
    list_init(&space->warm);
    for (extent_state state = 0; state < EXTENT_USED; state++)
        for (size_t bin = 0; bin < SPACE_BINS; bin++)
            list_init(&space->bins[state].lists[bin]);
    extent *all = calloc(1, sizeof *all);
    if (!all)
        return false;
    all->size_bytes = space->cap_bytes * SPACE_SPAN_FACTOR;
    all->state = EXTENT_COLD;
    list_append(&space->extents, &all->by_address);
    enter_bin(space, all);
    space->pages = calloc(end_page(space, all->size_bytes), 1);
    return space->pages != NULL;
}

void space_free(space *space) {
    for (list *link; (link = list_take(&space->extents));)
        free(neighbour(space, link));
    free(space->pages);
}

static extent *best_fit(const space_bins *bins, uint64_t size_bytes) {
    size_t bin = bin_of(size_bytes), tries = 0;
    extent *best = NULL;
    LIST_EACH (link, &bins->lists[bin]) {
        extent *gap = CONTAINER_OF(link, extent, in_bin);
        if (gap->size_bytes >= size_bytes && (!best || gap->size_bytes < best->size_bytes))
            best = gap;
        if (++tries == NEAR_TRIES)
            break;
    }
    for (bin++; !best && bin < SPACE_BINS; bin = bin / 64 * 64 + 64) {
        uint64_t larger = bins->filled[bin / 64] >> bin % 64;
        if (larger)
            best = CONTAINER_OF(bins->lists[bin + (size_t)__builtin_ctzll(larger)].next, extent,
                                in_bin);
    }
    return best;
}

static extent *first_long_run(const space *space, uint64_t size_bytes) {
    extent *start = NULL;
    LIST_EACH (link, &space->extents) {
        extent *each = neighbour(space, link);
        start = each->state == EXTENT_USED ? NULL : start ? start : each;
        if (start && end_of(each) - start->offset >= size_bytes)
            return start;
    }
    return NULL;
}

/* Gives the first of a run of free extents that is long enough. */
static extent *find_gap(const space *space, uint64_t size_bytes, space_reach reach) {
    if (reach == REACH_ANYWHERE)
        return first_long_run(space, size_bytes);
    extent *gap =
        best_fit(&space->bins[reach == REACH_WARM ? EXTENT_WARM : EXTENT_COLD], size_bytes);
    extent *before = gap ? neighbour(space, gap->by_address.prev) : NULL;
    return before && before->state == EXTENT_WARM ? before : gap;
}

/* The bytes of the pages under a range that have none of the bits in `mask`. */
static uint64_t pages_without(const space *space, uint64_t offset, uint64_t end, unsigned mask) {
    uint64_t count = 0;
    for (size_t page = first_page(space, offset), stop = end_page(space, end); page < stop; page++)
        count += (space->pages[page] & mask) == 0;
    return count * space->page_bytes;
}

static void claim(space *space, const extent *extent) {
    size_t stop = end_page(space, end_of(extent));
    for (size_t page = first_page(space, extent->offset); page < stop; page++) {
        uint8_t was = space->pages[page]++;
        space->claimed_bytes += (was & ~COMMITTED) == 0 ? space->page_bytes : 0;
        space->spare_bytes -= was == COMMITTED ? space->page_bytes : 0;
    }
}

/* Tells whether any of the pages is committed. */
static bool unclaim(space *space, const extent *extent) {
    unsigned seen = 0;
    size_t stop = end_page(space, end_of(extent));
    for (size_t page = first_page(space, extent->offset); page < stop; page++) {
        uint8_t now = --space->pages[page];
        space->claimed_bytes -= (now & ~COMMITTED) == 0 ? space->page_bytes : 0;
        space->spare_bytes += now == COMMITTED ? space->page_bytes : 0;
        seen |= now;
    }
    return seen & COMMITTED;
}

bool space_take(space *space, extent *taken, space_reach reach) {
    uint64_t align_bytes = MAX(SPACE_ALIGN_BYTES, space->page_bytes / MOST_USERS);
    uint64_t size_bytes = (taken->size_bytes + align_bytes - 1) / align_bytes * align_bytes;
    uint64_t room_bytes = space->cap_bytes - space->claimed_bytes;
    if (size_bytes > room_bytes + 2 * space->page_bytes)
        return false;
    extent *gap = find_gap(space, size_bytes, reach);
    if (!gap ||
        pages_without(space, gap->offset, gap->offset + size_bytes, COMMITTED - 1) > room_bytes)
        return false;

    *taken = (extent){.offset = gap->offset, .size_bytes = size_bytes, .state = EXTENT_USED};
    list_append(&gap->by_address, &taken->by_address);
    claim(space, taken);
    while (gap && end_of(gap) <= end_of(taken)) {
        extent *next = neighbour(space, gap->by_address.next);
        discard(space, gap);
        gap = next;
    }
    if (gap && gap->offset < end_of(taken)) {
        leave_bin(space, gap);
        gap->size_bytes = end_of(gap) - end_of(taken);
        gap->offset = end_of(taken);
        enter_bin(space, gap);
    }
    return true;
}

/* Makes an extent free, and joins it with neighbours in the same state. */
static void settle(space *space, extent *freed, extent_state state) {
    freed->state = state;
    freed->warm_end = end_of(freed);
    extent *before = neighbour(space, freed->by_address.prev);
    extent *after = neighbour(space, freed->by_address.next);
    if (before && before->state == state) {
        freed->offset = before->offset;
        freed->size_bytes += before->size_bytes;
        discard(space, before);
    }
    if (after && after->state == state) {
        freed->size_bytes += after->size_bytes;
        freed->warm_end = MAX(freed->warm_end, after->warm_end);
        discard(space, after);
    }
    enter_bin(space, freed);
}

void space_give_back(space *space, extent *extent, uint64_t now_ns) {
    bool warm = unclaim(space, extent);
    settle(space, extent, warm ? EXTENT_WARM : EXTENT_COLD);
    extent->freed_ns = now_ns;
    if (warm)
        list_append(&space->warm, &extent->in_warm);
}

uint64_t space_shortfall(const space *space, const extent *extent) {
    uint64_t total_bytes =
        space->committed_bytes + pages_without(space, extent->offset, end_of(extent), COMMITTED);
    return total_bytes - MIN(total_bytes, space->cap_bytes);
}

range space_commit(space *space, const extent *extent) {
    range fresh = {0};
    size_t stop = end_page(space, end_of(extent));
    for (size_t page = first_page(space, extent->offset); page < stop; page++) {
        if (space->pages[page] & COMMITTED)
            continue;
        space->pages[page] |= COMMITTED;
        space->committed_bytes += space->page_bytes;
        if (fresh.size_bytes == 0)
            fresh.offset = page * space->page_bytes;
        fresh.size_bytes = (page + 1) * space->page_bytes - fresh.offset;
    }
    return fresh;
}

uint64_t space_oldest_spare_ns(const space *space) {
    if (space->spare_bytes == 0)
        return NEVER_NS;
    return CONTAINER_OF(space->warm.next, extent, in_warm)->freed_ns;
}

range space_trim(space *space, uint64_t most_bytes) {
    extent *oldest = CONTAINER_OF(space->warm.next, extent, in_warm);
    size_t floor = first_page(space, oldest->offset), page = end_page(space, oldest->warm_end);
    while (page > floor && space->pages[page - 1] != COMMITTED)
        page--;
    range punched = {0};
    while (page > floor && space->pages[page - 1] == COMMITTED && punched.size_bytes < most_bytes) {
        space->pages[--page] = 0;
        punched.size_bytes += space->page_bytes;
    }
    space->committed_bytes -= punched.size_bytes;
    space->spare_bytes -= punched.size_bytes;
    punched.offset = oldest->warm_end = page * space->page_bytes;
    if (page > floor)
        return punched;

    list_remove(&oldest->in_warm);
    /* A gap that lies within its neighbours' pages stays warm: it costs nothing to fill. */
    if (pages_without(space, oldest->offset, end_of(oldest), COMMITTED) > 0) {
        leave_bin(space, oldest);
        settle(space, oldest, EXTENT_COLD);
    }
    return punched;
}
