/* The kinds of run: random clients, a steady backlog, and ten years of both. */
#include "sim/sim.h"

#include "support/files.h"

#include <inttypes.h>
#include <stdio.h>

#define DAY_NS (86400 * NS_PER_S)
#define YEAR_NS (36525 * (DAY_NS / 100))

enum { CROWD_EVERY = 4 };
enum { EPISODES = 6, BACKLOG_S = 4, BACKLOG_EVERY = 16, LEAST_SHARE_PERCENT = 75 };
#define STREAM_AHEAD_NS (100 * NS_PER_MS)

static setup random_setup(uint64_t *random) {
    setup made = {0};
    made.start_ns = 1 + random_next(random) % PICK(random, NS_PER_S, DAY_NS, 20 * YEAR_NS);
    made.cap_bytes = PICK(random, 2, 4, 8, 16, 32) * MIB;
    made.page_bytes = PICK(random, 4, 4, 16, 64) * KIB;
    made.largest_bytes = made.cap_bytes / PICK(random, 1, 3, 8, 8, 24);
    made.settings.tick_hz = PICK(random, 7, 30, 60, 60, 144, 1000);
    made.settings.load_ns = PICK(random, 0, 100, 500, 2000, 5000) * NS_PER_US;
    made.settings.unload_ns = PICK(random, 0, 5, 100, 1000) * NS_PER_US;
    made.settings.spare_ns = PICK(random, 0, 30, 1000, 60000) * NS_PER_MS;
    made.settings.most_refs = PICK(random, 24, 1000, 1000, 1000);
    made.settings.step_items = PICK(random, 1, 3, 256);
    made.twin_odds = PICK(random, 0, 2, 2, 8);
    made.collision_odds = PICK(random, 0, 0, 3);
    made.slow_resolve_odds = PICK(random, 0, 1, 5);
    made.workers = PICK(random, 1, 2, 3, MOST_WORKERS);
    made.unwatched = PICK(random, false, false, true);
    made.block_odds = PICK(random, 0, 2, 20);
    made.stall_odds = PICK(random, 0, 30, 300);
    made.read_fault_odds = PICK(random, 0, 30, 300);
    made.allocation_fault_odds = PICK(random, 0, 0, 4, 30);
    made.settings.client_bytes = PICK(random, 0, 0, made.cap_bytes / 2, made.cap_bytes / 12);
    made.settings.client_heap_bytes = PICK(random, 0, 0, 0, 0, 16, 40) * KIB;
    made.own_burst = PICK(random, false, true);
    made.mod_odds = PICK(random, 0, 2);
    made.keep_odds = PICK(random, 0, 2);
    made.decode_odds = PICK(random, 0, 3, 10);
    made.no_wait_odds = PICK(random, 0, 10);
    return made;
}

setup calm_setup(uint64_t start_ns, uint64_t load_ns) {
    return (setup){.start_ns = start_ns,
                   .cap_bytes = 64 * MIB,
                   .page_bytes = 4 * KIB,
                   .largest_bytes = 4 * MIB,
                   .settings = {60, load_ns, NS_PER_MS, NS_PER_S, 1000, 256, 0, 0, 0},
                   .workers = 2};
}

static void play_episode(sim *sim, uint64_t length_ns) {
    sim->store.settings.client_heap_bytes = sim->setup.settings.client_heap_bytes;
    sim->play = clients_play;
    sim->play_ns = sim->now_ns;
    sim_run_until(sim, sim->now_ns + length_ns);
    sim_settle(sim);
}

static file_set unread_file(sim *sim) {
    file_set set = random_set(sim, 1);
    set.files[0]->version++;
    return set;
}

static void play_stream(sim *sim, client *client, size_t slot) {
    const request *range = client->requests[REQUESTS - 1 - slot];
    if (range && sim->now_ns < range->lease.urgency.deadline_ns)
        return;
    EXPECT(!range || range->ready || range->failed, "a stream's range misses its deadline");
    client_read_ahead(sim, client, slot, STREAM_AHEAD_NS);
}

/* The first client always has urgent loads waiting, and a stream that must never run dry. It and a
 * second also have one load each of the lowest priority, and those must not starve. */
static void play_backlog(sim *sim) {
    for (size_t i = 0; i <= REQUESTS; i++) {
        client *client = &sim->clients[i / REQUESTS];
        size_t slot = i % REQUESTS;
        const request *asked = client->requests[slot];
        urgency urgency = {.priority = slot ? 100 : -100, .deadline_ns = NEVER_NS};
        if (slot >= REQUESTS - STREAM_SLOTS)
            play_stream(sim, client, REQUESTS - 1 - slot);
        else if (!asked || asked->ready || asked->failed)
            client_ask(sim, client, slot, unread_file(sim), urgency);
        else
            EXPECT(sim->now_ns - asked->asked_ns < (BACKLOG_S - 1) * NS_PER_S, "a request starves");
    }
    sim->play_ns = sim->now_ns + NS_PER_MS / 2;
}

static void run_backlog(sim *sim) {
    for (size_t i = 0; i < CLIENTS; i++)
        client_kill(sim, &sim->clients[i]);
    for (size_t i = 0; i < sim->setup.workers; i++)
        sim->threads[i].budget.all_used_ns = sim->threads[i].budget.overruns = 0;
    sim->play = play_backlog;
    sim->play_ns = sim->now_ns;
    sim_run_until(sim, sim->now_ns + BACKLOG_S * NS_PER_S);
    uint64_t ticks = BACKLOG_S * sim->setup.settings.tick_hz;
    for (size_t i = 0; i < sim->setup.workers; i++) {
        const budget *budget = &sim->threads[i].budget;
        uint64_t percent = budget->all_used_ns * 100 / (ticks * budget->limit_ns);
        EXPECT(percent >= LEAST_SHARE_PERCENT, "a backlog gets %" PRIu64 "%% of the budget",
               percent);
        EXPECT(budget->overruns * 100 <= ticks, "%" PRIu64 " of %" PRIu64 " ticks overrun",
               budget->overruns, ticks);
    }
    sim_settle(sim);
}

static sim_counts run_calm_backlog(uint64_t seed, uint64_t start_ns, uint64_t load_ns) {
    setup setup = calm_setup(start_ns, load_ns);
    sim *sim = sim_create(&setup, seed);
    run_backlog(sim);
    return sim_finish(sim);
}

sim_counts run_seed(uint64_t seed) {
    char name[24];
    snprintf(name, sizeof name, "%" PRIu64, seed);
    sim_name_run(name);
    uint64_t random = hash_number(seed);
    setup setup = random_setup(&random);
    if (seed % BACKLOG_EVERY == 0)
        run_calm_backlog(random, setup.start_ns, PICK(&random, 2, 5) * NS_PER_MS);
    if (seed % CROWD_EVERY == 1)
        run_queues(random);
    if (seed % CROWD_EVERY == 2)
        run_flight(random);
    sim *sim = sim_create(&setup, random);
    for (int i = 0; i < EPISODES; i++)
        play_episode(sim, below(sim, 3 * NS_PER_S));
    return sim_finish(sim);
}

sim_counts run_seeds(uint64_t first, uint64_t count) {
    union {
        sim_counts counts;
        uint64_t words[sizeof(sim_counts) / sizeof(uint64_t)];
    } sum = {0}, each;
    for (uint64_t seed = first; seed < first + count; seed++) {
        each.counts = run_seed(seed);
        for (size_t i = 0; i < COUNT_OF(sum.words); i++)
            sum.words[i] += each.words[i];
    }
    return sum.counts;
}

sim_counts run_ten_years(void) {
    sim_name_run("years");
    setup setup = calm_setup(NS_PER_S, 5 * NS_PER_MS);
    sim *sim = sim_create(&setup, 1);
    for (uint64_t month = 0; month <= 120; month++) {
        sim_run_until(sim, setup.start_ns + month * (YEAR_NS / 12));
        play_episode(sim, NS_PER_S);
        if (month % 12 == 0)
            run_backlog(sim);
    }
    return sim_finish(sim);
}

/* Each run starts on a whole second, where a tick does, and passes through its uptime. */
void run_uptimes(void) {
    static const uint64_t uptimes_ns[] = {2 * NS_PER_S, 5 * 3600 * NS_PER_S, 200000 * NS_PER_S,
                                          (UINT64_C(1) << 32) * NS_PER_MS, 10 * YEAR_NS};
    sim_name_run("uptimes");
    uint64_t first_hash = 0;
    for (size_t i = 0; i < COUNT_OF(uptimes_ns); i++) {
        uint64_t start_s = uptimes_ns[i] / NS_PER_S - 1;
        sim_counts counts = run_calm_backlog(1, start_s * NS_PER_S, 5 * NS_PER_MS);
        first_hash = i == 0 ? counts.work_hash : first_hash;
        EXPECT(counts.work_hash == first_hash,
               "the work per tick at %" PRIu64 " s of uptime is not what it was at the start",
               start_s);
    }
}
