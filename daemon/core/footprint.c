#include "core/footprint.h"

#include "base/array.h"

#include <stdlib.h>

bool footprint_init(footprint *footprint, const allocator *allocator) {
    uint64_t pages = allocator->cap_bytes / allocator->page_bytes * ALLOCATOR_SPAN_FACTOR;
    *footprint =
        (struct footprint){.page_bytes = allocator->page_bytes, .ends = calloc((size_t)pages, 1)};
    return footprint->ends != NULL;
}

void footprint_free(footprint *footprint) {
    free(footprint->ends);
}

/* Returns 1 if the page has gained its first extent, or lost its last. */
static uint64_t count_end(footprint *footprint, uint64_t page, int change) {
    footprint->ends[page] = (uint8_t)(footprint->ends[page] + change);
    return footprint->ends[page] == (change > 0);
}

void footprint_count(footprint *footprint, uint64_t size_bytes, const extent *place, int change) {
    uint64_t bytes = (size_bytes / ALLOCATOR_ALIGN_BYTES + 1) * ALLOCATOR_ALIGN_BYTES;
    /* With no place yet, its two ends might go in pages that are counted already. */
    uint64_t pages = MAX(bytes / footprint->page_bytes, 1) - 1;
    if (place) {
        uint64_t first = place->offset / footprint->page_bytes;
        uint64_t last = (place->offset + place->size_bytes - 1) / footprint->page_bytes;
        pages = count_end(footprint, first, change);
        if (last > first)
            pages += count_end(footprint, last, change) + last - first - 1;
    }
    footprint->blobs += (uint64_t)change;
    footprint->bytes += (uint64_t)change * bytes;
    footprint->pages += (uint64_t)change * pages;
}

uint64_t footprint_bytes(const footprint *footprint) {
    return MAX(footprint->bytes, footprint->pages * footprint->page_bytes);
}
