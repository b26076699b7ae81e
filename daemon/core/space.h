/* Where each asset lies in the arena, and which pages are committed.
 *
 * A page is claimed while an extent in use touches it, and committed from just before its first
 * write until it is punched. Neither count ever passes the cap. A committed page that nothing
 * claims is spare. Spare pages are used first, since a fresh page costs as much as decoding it.
 *
 * The arena spans four times the cap, so that what limits leases is pages and not gaps: with a span
 * equal to the cap, slow churn is first refused at about 60% leased. */
#ifndef CORE_SPACE_H
#define CORE_SPACE_H

#include "base/list.h"

#include <stdint.h>

enum { SPACE_SPAN_FACTOR = 4, SPACE_ALIGN_BYTES = 64, SPACE_BINS = 512 };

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

typedef struct space_bins {
    list lists[SPACE_BINS];
    uint64_t filled[SPACE_BINS / 64];
} space_bins;

typedef struct space {
    uint64_t page_bytes, cap_bytes;
    uint64_t claimed_bytes, committed_bytes, spare_bytes;
    size_t free_extents;
    uint8_t *pages;
    list extents;
    list warm; /* longest unused first */
    space_bins bins[EXTENT_USED];
} space;

bool space_init(space *space, uint64_t cap_bytes, uint64_t page_bytes);
void space_free(space *space);

typedef enum space_reach {
    REACH_WARM,    /* only pages that were used before */
    REACH_COLD,    /* fresh pages too */
    REACH_ANYWHERE /* any run of free extents, by a slow search */
} space_reach;

/* Puts `taken`, which is from malloc and has its size set, in the best gap within reach. */
bool space_take(space *space, extent *taken, space_reach reach);
void space_give_back(space *space, extent *extent, uint64_t now_ns);

/* How many spare bytes must be punched before the extent can be committed. */
uint64_t space_shortfall(const space *space, const extent *extent);

/* Needs no shortfall. Gives the part that has fresh pages, which may be empty. */
range space_commit(space *space, const extent *extent);

/* When the spare pages that have waited longest were freed, or NEVER_NS. */
uint64_t space_oldest_spare_ns(const space *space);

/* Takes some of those pages off the books, for the caller to punch at once. It may give none, and
 * a later call gets further. */
range space_trim(space *space, uint64_t most_bytes);

#endif
