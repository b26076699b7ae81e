/* Makes huge pages in the arena, with MADV_COLLAPSE. They are filled in a quarter of the time, and
 * a game maps each with one fault in place of 32.
 *
 * A block is the 2 MiB of one huge page. A collapse commits all of it, so a block is collapsed only
 * if granted loads cover it, and it is therefore charged to the cap in full. A collapse also stops
 * whoever reads the block, so it happens before the first write or not at all.
 *
 * A collapse takes about 0.2 ms. It can take 50 times as long if the kernel must compact memory, or
 * a virtual machine must get the memory from its host. So it is never part of a budgeted slice. */
#ifndef LOAD_HUGE_PAGES_H
#define LOAD_HUGE_PAGES_H

#include "base/sparse_map.h"
#include "core/allocator.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct huge_pages huge_pages;

typedef enum huge_page_use {
    HUGE_PAGES_OFF,
    /* While collapses are slow, loads with no budget take small pages. One game does not gain
     * enough from a huge page to wait for it. */
    HUGE_PAGES_IF_QUICK,
    HUGE_PAGES_ON
} huge_page_use;

/* `base` maps the arena, without MADV_NOHUGEPAGE. Returns NULL if it lacks memory or a thread.
 * Every call takes NULL, which stands for an arena with no huge pages. */
huge_pages *huge_pages_start(char *base, uint64_t size_bytes, huge_page_use use);
void huge_pages_stop(huge_pages *huge);

/* For the loop: a load has been granted these fresh pages. */
void huge_pages_offer(huge_pages *huge, const allocator *allocator, range fresh);

/* For the loop: these pages have been punched, and the allocator has yet to hear of it. */
void huge_pages_punched(huge_pages *huge, const allocator *allocator, range punched);

/* For the loop: the load of this range has ended, so its pages may be punched later. */
void huge_pages_withdraw(huge_pages *huge, uint64_t offset, uint64_t size_bytes);

/* False while a withdrawn block is being collapsed. That collapse would undo a punch. */
bool huge_pages_allow_punch(huge_pages *huge);

typedef enum page_kind { PAGES_SMALL, PAGES_HUGE, PAGES_WAITED } page_kind;

/* For a worker, before it writes to the range. With no budget the worker collapses the blocks
 * itself. With a budget it leaves that to another thread. If it had to wait, it gets PAGES_WAITED,
 * and must plan its slice again. */
page_kind huge_pages_prepare(huge_pages *huge, uint64_t offset, uint64_t size_bytes, bool budgeted);

/* The CPU time of that other thread since the last call, which the budget must pay for. */
uint64_t huge_pages_take_owed_ns(huge_pages *huge);

typedef struct huge_figures {
    uint64_t bytes;   /* in huge pages that no punch has split */
    uint64_t busy_ns; /* spent on collapses */
} huge_figures;

huge_figures huge_pages_read(huge_pages *huge);

#endif
