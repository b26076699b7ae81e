#include "core/allocator.h"

#include "base/array.h"
#include "base/stopwatch.h"

#include <stdlib.h>
#include <string.h>

/* A page's byte is this flag, and the number of extents in use that touch it. With pages of 64 KiB
 * there could be 1,024 of those, so such systems align more coarsely. */
enum { COMMITTED = 0x80, MOST_USERS = 64 };

/* Each power of two has eight bins, and a search looks at this many extents of the nearest. */
enum { BIN_BITS = 3, NEAR_TRIES = 16 };

static size_t first_page(const allocator *allocator, uint64_t offset) {
    return (size_t)(offset / allocator->page_bytes);
}

static size_t end_page(const allocator *allocator, uint64_t end) {
    return first_page(allocator, end + allocator->page_bytes - 1);
}

static uint64_t span_bytes(const allocator *allocator) {
    return allocator->cap_bytes * ALLOCATOR_SPAN_FACTOR;
}

static uint64_t end_of(const extent *extent) {
    return extent->offset + extent->size_bytes;
}

static extent *neighbour(const allocator *allocator, list *link) {
    return link == &allocator->extents ? NULL : CONTAINER_OF(link, extent, by_address);
}

static size_t bin_of(uint64_t size_bytes) {
    unsigned shift = 63U - (unsigned)__builtin_clzll(size_bytes) - BIN_BITS;
    return (size_t)((shift << BIN_BITS) + (size_bytes >> shift));
}

static void enter_bin(allocator *allocator, extent *extent) {
    allocator_bins *bins = &allocator->bins[extent->state];
    size_t bin = bin_of(extent->size_bytes);
    list_append(&bins->lists[bin], &extent->in_bin);
    bins->filled[bin / 64] |= UINT64_C(1) << bin % 64;
    allocator->free_extents++;
}

static void leave_bin(allocator *allocator, extent *extent) {
    allocator_bins *bins = &allocator->bins[extent->state];
    size_t bin = bin_of(extent->size_bytes);
    list_remove(&extent->in_bin);
    if (list_empty(&bins->lists[bin]))
        bins->filled[bin / 64] &= ~(UINT64_C(1) << bin % 64);
    allocator->free_extents--;
}

static void discard(allocator *allocator, extent *extent) {
    leave_bin(allocator, extent);
    list_remove(&extent->in_warm);
    list_remove(&extent->by_address);
    free(extent);
}

bool allocator_init(allocator *allocator, uint64_t cap_bytes, uint64_t page_bytes) {
    *allocator = (struct allocator){.page_bytes = page_bytes,
                                    .cap_bytes = cap_bytes / page_bytes * page_bytes};
    list_init(&allocator->extents);
    list_init(&allocator->warm);
    for (extent_state state = 0; state < EXTENT_USED; state++)
        for (size_t bin = 0; bin < ALLOCATOR_BINS; bin++)
            list_init(&allocator->bins[state].lists[bin]);
    extent *all = calloc(1, sizeof *all);
    if (!all)
        return false;
    all->size_bytes = span_bytes(allocator);
    all->state = EXTENT_COLD;
    list_append(&allocator->extents, &all->by_address);
    enter_bin(allocator, all);
    allocator->pages = calloc(end_page(allocator, all->size_bytes), 1);
    return allocator->pages != NULL;
}

void allocator_free(allocator *allocator) {
    for (list *link; (link = list_take(&allocator->extents));)
        free(neighbour(allocator, link));
    free(allocator->pages);
}

uint64_t allocator_usable_bytes(const allocator *allocator) {
    uint64_t old_bytes = allocator->old_bytes / allocator->page_bytes * allocator->page_bytes;
    return allocator->cap_bytes - MIN(allocator->cap_bytes, old_bytes);
}

uint64_t allocator_room_bytes(const allocator *allocator) {
    return MAX(allocator_usable_bytes(allocator), allocator->used_bytes) - allocator->used_bytes;
}

static extent *best_fit(const allocator_bins *bins, uint64_t size_bytes) {
    size_t bin = bin_of(size_bytes), tries = 0;
    extent *best = NULL;
    LIST_EACH (link, &bins->lists[bin]) {
        extent *gap = CONTAINER_OF(link, extent, in_bin);
        if (gap->size_bytes >= size_bytes && (!best || gap->size_bytes < best->size_bytes))
            best = gap;
        if (++tries == NEAR_TRIES)
            break;
    }
    for (bin++; !best && bin < ALLOCATOR_BINS; bin = bin / 64 * 64 + 64) {
        uint64_t larger = bins->filled[bin / 64] >> bin % 64;
        if (larger)
            best = CONTAINER_OF(bins->lists[bin + (size_t)__builtin_ctzll(larger)].next, extent,
                                in_bin);
    }
    return best;
}

static extent *first_long_run(const allocator *allocator, uint64_t size_bytes) {
    extent *start = NULL;
    LIST_EACH (link, &allocator->extents) {
        extent *each = neighbour(allocator, link);
        start = each->state == EXTENT_USED ? NULL : start ? start : each;
        if (start && end_of(each) - start->offset >= size_bytes)
            return start;
    }
    return NULL;
}

/* Gives the first of a run of free extents that is long enough. */
static extent *find_gap(const allocator *allocator, uint64_t size_bytes, allocator_reach reach) {
    if (reach == REACH_ANYWHERE)
        return first_long_run(allocator, size_bytes);
    extent *gap =
        best_fit(&allocator->bins[reach == REACH_WARM ? EXTENT_WARM : EXTENT_COLD], size_bytes);
    extent *before = gap ? neighbour(allocator, gap->by_address.prev) : NULL;
    return before && before->state == EXTENT_WARM ? before : gap;
}

/* The bytes of the pages under a range that have none of the bits in `mask`. */
static uint64_t pages_without(const allocator *allocator, uint64_t offset, uint64_t end,
                              unsigned mask) {
    uint64_t count = 0;
    for (size_t page = first_page(allocator, offset), stop = end_page(allocator, end); page < stop;
         page++)
        count += (allocator->pages[page] & mask) == 0;
    return count * allocator->page_bytes;
}

static void use_pages(allocator *allocator, const extent *extent) {
    size_t stop = end_page(allocator, end_of(extent));
    for (size_t page = first_page(allocator, extent->offset); page < stop; page++) {
        uint8_t was = allocator->pages[page]++;
        allocator->used_bytes += (was & ~COMMITTED) == 0 ? allocator->page_bytes : 0;
        allocator->spare_bytes -= was == COMMITTED ? allocator->page_bytes : 0;
    }
}

/* Tells whether any of the pages is committed. */
static bool unuse_pages(allocator *allocator, const extent *extent) {
    unsigned seen = 0;
    size_t stop = end_page(allocator, end_of(extent));
    for (size_t page = first_page(allocator, extent->offset); page < stop; page++) {
        uint8_t now = --allocator->pages[page];
        allocator->used_bytes -= (now & ~COMMITTED) == 0 ? allocator->page_bytes : 0;
        allocator->spare_bytes += now == COMMITTED ? allocator->page_bytes : 0;
        seen |= now;
    }
    return seen & COMMITTED;
}

bool allocator_take(allocator *allocator, extent *taken, allocator_reach reach) {
    uint64_t align_bytes = MAX(ALLOCATOR_ALIGN_BYTES, allocator->page_bytes / MOST_USERS);
    uint64_t size_bytes = (taken->size_bytes + align_bytes - 1) / align_bytes * align_bytes;
    uint64_t room_bytes = allocator_room_bytes(allocator);
    if (size_bytes > room_bytes + 2 * allocator->page_bytes)
        return false;
    extent *gap = find_gap(allocator, size_bytes, reach);
    if (!gap ||
        pages_without(allocator, gap->offset, gap->offset + size_bytes, COMMITTED - 1) > room_bytes)
        return false;

    *taken = (extent){.offset = gap->offset, .size_bytes = size_bytes, .state = EXTENT_USED};
    list_append(&gap->by_address, &taken->by_address);
    use_pages(allocator, taken);
    while (gap && end_of(gap) <= end_of(taken)) {
        extent *next = neighbour(allocator, gap->by_address.next);
        discard(allocator, gap);
        gap = next;
    }
    if (gap && gap->offset < end_of(taken)) {
        leave_bin(allocator, gap);
        gap->size_bytes = end_of(gap) - end_of(taken);
        gap->offset = end_of(taken);
        enter_bin(allocator, gap);
    }
    return true;
}

/* Makes an extent free, and joins it with neighbours in the same state. */
static void settle(allocator *allocator, extent *freed, extent_state state) {
    freed->state = state;
    freed->warm_end = end_of(freed);
    extent *before = neighbour(allocator, freed->by_address.prev);
    extent *after = neighbour(allocator, freed->by_address.next);
    if (before && before->state == state) {
        freed->offset = before->offset;
        freed->size_bytes += before->size_bytes;
        discard(allocator, before);
    }
    if (after && after->state == state) {
        freed->size_bytes += after->size_bytes;
        freed->warm_end = MAX(freed->warm_end, after->warm_end);
        discard(allocator, after);
    }
    enter_bin(allocator, freed);
}

void allocator_give_back(allocator *allocator, extent *extent, uint64_t now_ns) {
    bool warm = unuse_pages(allocator, extent);
    settle(allocator, extent, warm ? EXTENT_WARM : EXTENT_COLD);
    extent->freed_ns = now_ns;
    if (warm)
        list_append(&allocator->warm, &extent->in_warm);
}

uint64_t allocator_shortfall(const allocator *allocator, const extent *extent) {
    uint64_t total_bytes = allocator->committed_bytes +
                           pages_without(allocator, extent->offset, end_of(extent), COMMITTED);
    return total_bytes - MIN(total_bytes, allocator->used_bytes + allocator_room_bytes(allocator));
}

range allocator_commit(allocator *allocator, const extent *extent) {
    range fresh = {0};
    size_t stop = end_page(allocator, end_of(extent));
    for (size_t page = first_page(allocator, extent->offset); page < stop; page++) {
        if (allocator->pages[page] & COMMITTED)
            continue;
        allocator->pages[page] |= COMMITTED;
        allocator->committed_bytes += allocator->page_bytes;
        if (fresh.size_bytes == 0)
            fresh.offset = page * allocator->page_bytes;
        fresh.size_bytes = (page + 1) * allocator->page_bytes - fresh.offset;
    }
    return fresh;
}

/* From the end, which is where a range that is being filled is found out at once. */
bool allocator_is_full(const allocator *allocator, range range) {
    uint64_t end = range.offset + range.size_bytes;
    if (end > span_bytes(allocator))
        return false;
    size_t floor = first_page(allocator, range.offset), page = end_page(allocator, end);
    while (page > floor && allocator->pages[page - 1] > COMMITTED)
        page--;
    return page == floor;
}

uint64_t allocator_committed_bytes(const allocator *allocator, range range) {
    uint64_t end = MIN(range.offset + range.size_bytes, span_bytes(allocator));
    return end - range.offset - pages_without(allocator, range.offset, end, COMMITTED);
}

static extent *oldest_warm(const allocator *allocator) {
    return CONTAINER_OF(allocator->warm.next, extent, in_warm);
}

uint64_t allocator_oldest_spare_ns(const allocator *allocator) {
    if (allocator->spare_bytes == 0)
        return NEVER_NS;
    return oldest_warm(allocator)->freed_ns;
}

static void cool(allocator *allocator, extent *punched) {
    list_remove(&punched->in_warm);
    /* A gap that lies within its neighbours' pages stays warm: it costs nothing to fill. */
    if (pages_without(allocator, punched->offset, end_of(punched), COMMITTED) > 0) {
        leave_bin(allocator, punched);
        settle(allocator, punched, EXTENT_COLD);
    }
}

range allocator_oldest_spare(allocator *allocator, uint64_t most_bytes) {
    for (;; cool(allocator, oldest_warm(allocator))) {
        const extent *oldest = oldest_warm(allocator);
        size_t floor = first_page(allocator, oldest->offset),
               page = end_page(allocator, oldest->warm_end);
        while (page > floor && allocator->pages[page - 1] != COMMITTED)
            page--;
        uint64_t size_bytes = 0;
        for (; page > floor && allocator->pages[page - 1] == COMMITTED && size_bytes < most_bytes;
             page--)
            size_bytes += allocator->page_bytes;
        if (size_bytes > 0)
            return (range){page * allocator->page_bytes, size_bytes};
    }
}

void allocator_trim(allocator *allocator, range spare) {
    memset(&allocator->pages[first_page(allocator, spare.offset)], 0,
           (size_t)(spare.size_bytes / allocator->page_bytes));
    allocator->committed_bytes -= spare.size_bytes;
    allocator->spare_bytes -= spare.size_bytes;
    extent *oldest = oldest_warm(allocator);
    oldest->warm_end = spare.offset;
    if (spare.offset <= oldest->offset)
        cool(allocator, oldest);
}
