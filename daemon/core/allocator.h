/* Where each asset lies in the arena, and which pages are committed.
 *
 * A page is used while an extent in use touches it, and committed from just before its first
 * write until it is punched. Neither count ever passes the cap. A committed page that nothing
 * uses is spare. Spare pages are used first, since a fresh page costs as much as decoding it.
 *
 * The arena spans four times the cap, so that what limits leases is pages and not gaps: with a span
 * equal to the cap, slow churn is first refused at about 60% leased. */
#ifndef CORE_ALLOCATOR_H
#define CORE_ALLOCATOR_H

#include "base/list.h"

#include <stdint.h>

enum { ALLOCATOR_SPAN_FACTOR = 4, ALLOCATOR_ALIGN_BYTES = 64, ALLOCATOR_BINS = 512 };

/* Warm and cold are hints for placement; the page table has the truth. Every spare page is touched
 * by a warm extent. */
typedef enum extent_state { EXTENT_WARM, EXTENT_COLD, EXTENT_USED } extent_state;

typedef struct extent {
    uint64_t offset, size_bytes;
    extent_state state;
    list by_address;
    list in_bin, in_warm;
    uint64_t freed_ns;
    uint64_t warm_end; /* a warm extent is punched from its end, and has got this far */
} extent;

typedef struct range {
    uint64_t offset, size_bytes;
} range;

typedef struct allocator_bins {
    list lists[ALLOCATOR_BINS];
    uint64_t filled[ALLOCATOR_BINS / 64];
} allocator_bins;

typedef struct allocator {
    uint64_t page_bytes, cap_bytes;
    uint64_t used_bytes, committed_bytes, spare_bytes;
    uint64_t old_bytes; /* leased in old arenas, and so missing from the cap */
    size_t free_extents;
    uint8_t *pages;
    list extents;
    list warm; /* longest unused first */
    allocator_bins bins[EXTENT_USED];
} allocator;

bool allocator_init(allocator *allocator, uint64_t cap_bytes, uint64_t page_bytes);
void allocator_free(allocator *allocator);

/* What the old bytes leave of the cap. They come unasked, so more than this may be used. */
uint64_t allocator_usable_bytes(const allocator *allocator);

/* How much more may be used. */
uint64_t allocator_room_bytes(const allocator *allocator);

typedef enum allocator_reach {
    REACH_WARM,    /* only pages that were used before */
    REACH_COLD,    /* fresh pages too */
    REACH_ANYWHERE /* any run of free extents, by a slow search */
} allocator_reach;

/* Puts `taken`, which is from malloc and has its size set, in the best gap within reach. */
bool allocator_take(allocator *allocator, extent *taken, allocator_reach reach);
void allocator_give_back(allocator *allocator, extent *extent, uint64_t now_ns);

/* How many spare bytes must be punched before the extent can be committed. */
uint64_t allocator_shortfall(const allocator *allocator, const extent *extent);

/* Needs no shortfall. Gives the part that has fresh pages, which may be empty. */
range allocator_commit(allocator *allocator, const extent *extent);

/* Whether every page of the range is used and committed; and how much of the range is committed. */
bool allocator_is_full(const allocator *allocator, range range);
uint64_t allocator_committed_bytes(const allocator *allocator, range range);

/* When the spare pages that have waited longest were freed, or NEVER_NS. */
uint64_t allocator_oldest_spare_ns(const allocator *allocator);

/* Returns some of those pages, for the caller to punch. There must be spare pages. */
range allocator_oldest_spare(allocator *allocator, uint64_t most_bytes);

/* Takes the pages that were just returned off the books. */
void allocator_trim(allocator *allocator, range spare);

#endif
