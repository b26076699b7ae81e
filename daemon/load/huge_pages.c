#include "load/huge_pages.h"

#include "base/array.h"
#include "base/list.h"
#include "base/stopwatch.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* The thread works this far ahead of a budgeted worker, so the budget sets its pace too. */
enum { AHEAD_BLOCKS = 2 };

/* After a slow collapse, workers take small pages and do not wait, for the length of a rest. After
 * the system had no huge page to give, nobody tries for that long. */
#define SLOW_NS (2 * NS_PER_MS)
#define REST_NS NS_PER_S

typedef enum block_state {
    BLOCK_EMPTY, /* nothing has been written to it */
    BLOCK_OFFERED,
    BLOCK_COLLAPSING,
    BLOCK_WITHDRAWN, /* while it was collapsing, which it still is */
    BLOCK_HUGE,
    BLOCK_SMALL
} block_state;

typedef struct block {
    block_state state;
    list in_queue;
} block;

struct huge_pages {
    char *base;
    huge_page_use use;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t queued, collapsed;
    list queue; /* offered blocks that a budgeted worker is about to need */
    size_t withdrawn_count;
    huge_figures figures;
    uint64_t slow_until_ns, resume_ns;
    bool stopping;
    _Atomic uint64_t owed_ns;
    block blocks[];
};

static void set_state(huge_pages *huge, block *block, block_state state) {
    huge->figures.bytes -= block->state == BLOCK_HUGE ? HUGE_PAGE_BYTES : 0;
    huge->figures.bytes += state == BLOCK_HUGE ? HUGE_PAGE_BYTES : 0;
    huge->withdrawn_count -= block->state == BLOCK_WITHDRAWN;
    huge->withdrawn_count += state == BLOCK_WITHDRAWN;
    block->state = state;
    list_remove(&block->in_queue);
    pthread_cond_broadcast(&huge->collapsed);
}

static void collapse(huge_pages *huge, block *block) {
    uint64_t start_ns = stopwatch_now_ns();
    if (start_ns < huge->resume_ns) {
        set_state(huge, block, BLOCK_SMALL);
        return;
    }
    set_state(huge, block, BLOCK_COLLAPSING);
    pthread_mutex_unlock(&huge->lock);
    char *start = huge->base + (size_t)(block - huge->blocks) * HUGE_PAGE_BYTES;
    /* The kernel does not collapse a block with no page at all. */
    bool done = madvise(start, 1, MADV_POPULATE_READ) == 0 &&
                madvise(start, HUGE_PAGE_BYTES, MADV_COLLAPSE) == 0;
    bool refused = !done && errno != EAGAIN;
    uint64_t end_ns = stopwatch_now_ns();
    pthread_mutex_lock(&huge->lock);
    if (end_ns - start_ns > SLOW_NS)
        huge->slow_until_ns = end_ns + REST_NS;
    huge->figures.busy_ns += end_ns - start_ns;
    if (refused)
        huge->resume_ns = end_ns + REST_NS;
    set_state(huge, block, done ? BLOCK_HUGE : BLOCK_SMALL);
}

static void *run(void *argument) {
    huge_pages *huge = argument;
    pthread_mutex_lock(&huge->lock);
    for (uint64_t charged_ns = 0; !huge->stopping;) {
        uint64_t cpu_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
        huge->owed_ns += cpu_ns - charged_ns;
        charged_ns = cpu_ns;
        if (list_empty(&huge->queue))
            pthread_cond_wait(&huge->queued, &huge->lock);
        else
            collapse(huge, CONTAINER_OF(huge->queue.next, block, in_queue));
    }
    pthread_mutex_unlock(&huge->lock);
    return NULL;
}

huge_pages *huge_pages_start(char *base, uint64_t size_bytes, huge_page_use use) {
    size_t count = (size_t)(size_bytes / HUGE_PAGE_BYTES) + 1;
    huge_pages *huge = calloc(1, sizeof *huge + (count + AHEAD_BLOCKS) * sizeof(block));
    if (!huge)
        return NULL;
    *huge = (huge_pages){.base = base,
                         .use = use,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .queued = PTHREAD_COND_INITIALIZER,
                         .collapsed = PTHREAD_COND_INITIALIZER};
    list_init(&huge->queue);
    if (pthread_create(&huge->thread, NULL, run, huge) != 0) {
        free(huge);
        return NULL;
    }
    pthread_setname_np(huge->thread, "assetd-pages");
    return huge;
}

void huge_pages_stop(huge_pages *huge) {
    if (!huge)
        return;
    pthread_mutex_lock(&huge->lock);
    huge->stopping = true;
    pthread_cond_signal(&huge->queued);
    pthread_mutex_unlock(&huge->lock);
    pthread_join(huge->thread, NULL);
    free(huge);
}

static block *block_at(huge_pages *huge, uint64_t offset) {
    return &huge->blocks[offset / HUGE_PAGE_BYTES];
}

static range range_of_block(uint64_t offset) {
    return (range){offset / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, HUGE_PAGE_BYTES};
}

static uint64_t end_of(range range) {
    return range.offset + range.size_bytes;
}

void huge_pages_offer(huge_pages *huge, const allocator *allocator, range fresh) {
    for (uint64_t at = fresh.offset; huge && at < end_of(fresh); at = end_of(range_of_block(at))) {
        if (!allocator_is_full(allocator, range_of_block(at)))
            continue;
        pthread_mutex_lock(&huge->lock);
        if (block_at(huge, at)->state == BLOCK_EMPTY)
            set_state(huge, block_at(huge, at), BLOCK_OFFERED);
        pthread_mutex_unlock(&huge->lock);
    }
}

void huge_pages_punched(huge_pages *huge, const allocator *allocator, range punched) {
    for (uint64_t at = punched.offset; huge && at < end_of(punched);
         at = end_of(range_of_block(at))) {
        range block = range_of_block(at);
        bool is_empty =
            allocator_committed_bytes(allocator, block) == MIN(end_of(punched), end_of(block)) - at;
        pthread_mutex_lock(&huge->lock);
        set_state(huge, block_at(huge, at), is_empty ? BLOCK_EMPTY : BLOCK_SMALL);
        pthread_mutex_unlock(&huge->lock);
    }
}

void huge_pages_withdraw(huge_pages *huge, uint64_t offset, uint64_t size_bytes) {
    if (!huge)
        return;
    pthread_mutex_lock(&huge->lock);
    block *last = block_at(huge, offset + size_bytes - 1);
    for (block *each = block_at(huge, offset); each <= last; each++) {
        if (each->state == BLOCK_COLLAPSING)
            set_state(huge, each, BLOCK_WITHDRAWN);
        else if (each->state == BLOCK_OFFERED)
            set_state(huge, each, BLOCK_SMALL);
    }
    pthread_mutex_unlock(&huge->lock);
}

bool huge_pages_allow_punch(huge_pages *huge) {
    if (!huge)
        return true;
    pthread_mutex_lock(&huge->lock);
    bool allowed = huge->withdrawn_count == 0;
    pthread_mutex_unlock(&huge->lock);
    return allowed;
}

static void enqueue(huge_pages *huge, block *first, const block *last) {
    for (block *each = first; each <= last; each++) {
        if (each->state != BLOCK_OFFERED || list_linked(&each->in_queue))
            continue;
        list_append(&huge->queue, &each->in_queue);
        pthread_cond_signal(&huge->queued);
    }
}

/* Leaves the block huge or small, and tells whether the caller slept. */
static bool settle(huge_pages *huge, block *block, bool budgeted) {
    bool slept = false;
    while (block->state != BLOCK_HUGE && block->state != BLOCK_SMALL) {
        bool offered = block->state == BLOCK_OFFERED;
        bool too_slow = (budgeted || huge->use == HUGE_PAGES_IF_QUICK) &&
                        stopwatch_now_ns() < huge->slow_until_ns;
        if (block->state == BLOCK_EMPTY || (offered && too_slow)) {
            set_state(huge, block, BLOCK_SMALL);
        } else if (!budgeted && !too_slow && (offered || block[1].state == BLOCK_OFFERED)) {
            /* If another worker is at this block, the next is the best use of the time. */
            collapse(huge, offered ? block : block + 1);
        } else {
            enqueue(huge, block, block);
            pthread_cond_wait(&huge->collapsed, &huge->lock);
            slept = true;
        }
    }
    return slept;
}

page_kind huge_pages_prepare(huge_pages *huge, uint64_t offset, uint64_t size_bytes,
                             bool budgeted) {
    if (!huge)
        return PAGES_SMALL;
    block *first = block_at(huge, offset), *last = block_at(huge, offset + size_bytes - 1);
    bool slept = false, all_huge = true;
    pthread_mutex_lock(&huge->lock);
    if (budgeted)
        enqueue(huge, first, last + AHEAD_BLOCKS);
    for (block *each = first; each <= last; each++) {
        slept |= settle(huge, each, budgeted);
        all_huge &= each->state == BLOCK_HUGE;
    }
    pthread_mutex_unlock(&huge->lock);
    return slept && budgeted ? PAGES_WAITED : all_huge ? PAGES_HUGE : PAGES_SMALL;
}

uint64_t huge_pages_take_owed_ns(huge_pages *huge) {
    return huge && huge->owed_ns ? atomic_exchange(&huge->owed_ns, 0) : 0;
}

huge_figures huge_pages_read(huge_pages *huge) {
    if (!huge)
        return (huge_figures){0};
    pthread_mutex_lock(&huge->lock);
    huge_figures figures = huge->figures;
    pthread_mutex_unlock(&huge->lock);
    return figures;
}
