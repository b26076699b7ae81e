/* The least room that a set of blobs needs in the arena, if every other blob were evicted. It tells
 * whether a request is hopeless before anything is evicted for that request. */
#ifndef CORE_FOOTPRINT_H
#define CORE_FOOTPRINT_H

#include "core/allocator.h"

typedef struct footprint {
    uint64_t page_bytes;
    uint64_t blobs, bytes, pages;
    uint8_t *ends; /* for each page, how many of the set's extents begin or end there */
} footprint;

/* Free it after a failure too. */
bool footprint_init(footprint *footprint, const allocator *allocator);
void footprint_free(footprint *footprint);

/* Adds a blob with a `change` of 1, and removes it with -1. `place` is NULL if it has none yet. */
void footprint_count(footprint *footprint, uint64_t size_bytes, const extent *place, int change);

uint64_t footprint_bytes(const footprint *footprint);

#endif
