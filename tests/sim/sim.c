/* A simulation's start and end, and how it fails. */
#include "sim/sim.h"

#include "support/faults.h"
#include "support/files.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HANG_S = 100 };

static char repeat_line[128];

static void say_how_to_repeat(void) {
    (void)!write(STDERR_FILENO, repeat_line, strlen(repeat_line));
}

static void on_crash(int number) {
    say_how_to_repeat();
    signal(number, SIG_DFL);
    raise(number);
}

/* The sanitizers end the process themselves, and call this first. */
void on_sanitizer_death(void (*callback)(void)) __asm__("__sanitizer_set_death_callback")
    __attribute__((weak));

void sim_name_run(const char *seed) {
    snprintf(repeat_line, sizeof repeat_line, "seed %s failed; repeat it with: make sim SEED=%s\n",
             seed, seed);
    if (on_sanitizer_death)
        on_sanitizer_death(say_how_to_repeat);
    else
        signal(SIGSEGV, on_crash);
    signal(SIGABRT, on_crash);
    signal(SIGALRM, on_crash);
    alarm(HANG_S);
}

void sim_fail(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    vfprintf(stderr, pattern, values);
    va_end(values);
    fputc('\n', stderr);
    say_how_to_repeat();
    _exit(EXIT_FAILURE);
}

void *sim_allocate(size_t size_bytes) {
    void *made = reallocarray(NULL, 1, size_bytes);
    EXPECT(made, "the simulator is out of memory");
    return memset(made, 0, size_bytes);
}

uint64_t below(sim *sim, uint64_t limit) {
    return random_next(&sim->random) % limit;
}

bool one_in(sim *sim, uint64_t odds) {
    return odds != 0 && below(sim, odds) == 0;
}

sim *sim_create(const setup *setup, uint64_t seed) {
    sim *made = sim_allocate(sizeof *made);
    made->setup = *setup;
    made->random = seed;
    made->now_ns = setup->start_ns;
    made->loop_wake_ns = made->play_ns = NEVER_NS;
    made->room_budget.limit_ns = setup->settings.load_ns;
    made->unload_budget.limit_ns = setup->settings.unload_ns;
    made->pages = sim_allocate(ALLOCATOR_SPAN_FACTOR * setup->cap_bytes / setup->page_bytes);
    list_init(&made->copies);
    list_init(&made->resolving);
    content_init(made);
    store_host host = loop_host(made);
    EXPECT(store_init(&made->store, &host, setup->cap_bytes, setup->page_bytes), "no store");
    store_configure(&made->store, &setup->settings);
    made->store.now_ns = made->now_ns;
    threads_init(made);
    cells_init(made);
    for (size_t i = 0; i < CLIENTS; i++) {
        account_init(&made->clients[i].account, &loop_resolver);
        made->clients[i].sim = made;
        list_init(&made->clients[i].all);
    }
    return made;
}

/* Only a store with nothing held has room for this. It drives out the cache, and fails to load. */
static void ask_for_the_whole_cap(sim *sim) {
    static file whole = {.path = "whole", .damaged = true};
    whole.most_bytes = sim->setup.cap_bytes - 1;
    client *last = &sim->clients[0];
    client_ask(sim, last, 0, (file_set){{&whole}, 1, PART_BYTES},
               (urgency){.waited = true, .deadline_ns = NEVER_NS});
    sim_settle(sim);
    EXPECT(last->requests[0]->lease.status == ASSETD_DAMAGED, "memory is held with no client left");
    client_kill(sim, last);
    sim_settle(sim);
}

static void expect_nothing_left(const sim *sim) {
    const store *store = &sim->store;
    const store_counts *counts = &store->counts;
    EXPECT(sim->live_requests == 0 && sim->live_loads == 0, "a lease or a job is left at the end");
    EXPECT(sim->committed_bytes == 0 && store->allocator.committed_bytes == 0 &&
               store->allocator.used_bytes == 0,
           "pages are left at the end");
    EXPECT(counts->blobs + counts->twins + counts->leased_bytes + counts->cached_bytes +
                   counts->loading_blobs + counts->loading_bytes + store->revoked +
                   store->by_key.count + store->by_family.count ==
               0,
           "the store counts blobs at the end");
    for (const footprint *each = store->footprints; each < store->footprints + TIERS; each++)
        EXPECT(each->blobs + each->bytes + each->pages == 0, "room is counted at the end");
    EXPECT(store_heap_bytes(store) + store->room.undelivered_bytes + store->room.left_out_bytes ==
               0,
           "heap or room is counted at the end");
    EXPECT(list_empty(&sim->worlds.leaving) && list_empty(&store->waiting) &&
               list_empty(&store->loading),
           "cells or waiters are left at the end");
    EXPECT(list_empty(&sim->queue.lanes) && sim->queue.paused_count == 0,
           "the queue is not empty at the end");
}

sim_counts sim_finish(sim *sim) {
    faults_disarm(FAULT_ALLOCATION);
    sim->setup.read_fault_odds = 0;
    sim->store.settings.most_refs = 1;
    sim->store.settings.client_bytes = sim->setup.settings.client_bytes = 0;
    for (size_t i = 0; i < CLIENTS; i++)
        client_kill(sim, &sim->clients[i]);
    sim_settle(sim);
    sim_counts counts = sim->counts;
    counts.evictions = sim->store.counts.evictions;
    ask_for_the_whole_cap(sim);
    expect_nothing_left(sim);

    for (list *link; (link = list_take(&sim->copies));)
        free(CONTAINER_OF(link, copy, in_memory));
    store_free(&sim->store);
    cell_index_free(&sim->cell_index);
    free(sim->pages);
    free(sim);
    return counts;
}
