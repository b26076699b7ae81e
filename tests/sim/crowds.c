/* Runs in which games want up to 20 times the cap: queues of requests, and flights over cells. */
#include "sim/sim.h"

#include "support/files.h"

#include <math.h>

#define FRAME_NS (NS_PER_S / 60)
#define STARVED_NS (6 * NS_PER_S)

enum { QUEUE_S = 8, FLIGHT_FRAMES = 180, WOBBLE_FRAMES = 120 };

static sim *start_crowd(uint64_t seed, uint64_t *random) {
    setup setup =
        calm_setup(NS_PER_S + random_next(random) % NS_PER_S, PICK(random, 2, 5) * NS_PER_MS);
    setup.cap_bytes = PICK(random, 4, 8) * MIB;
    setup.settings.step_items = PICK(random, 3, 256);
    setup.slow_resolve_odds = PICK(random, 0, 0, 8);
    return sim_create(&setup, seed);
}

static void expect_served(const sim *sim, const request *asked) {
    EXPECT(!asked->failed, "a request fails in a queue that moves, as if waiters had deadlocked");
    EXPECT(sim->now_ns - asked->asked_ns < STARVED_NS, "a waiter starves");
}

/* Each request is released when it arrives. One of each client's has the lowest priority. */
static void play_queues(sim *sim) {
    for (client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        for (size_t slot = 0; slot < REQUESTS; slot++) {
            const request *asked = each->requests[slot];
            if (asked)
                expect_served(sim, asked);
            if (asked && !asked->ready)
                continue;
            file_set set = random_set(sim, 1 + below(sim, 4));
            set.files[0]->version += 3;
            client_ask(sim, each, slot, set,
                       (urgency){.priority = slot ? 0 : -1, .deadline_ns = NEVER_NS});
        }
    sim->play_ns = sim->now_ns + FRAME_NS;
}

sim_counts run_queues(uint64_t seed) {
    uint64_t random = seed;
    sim *sim = start_crowd(seed, &random);
    sim->setup.settings.client_bytes = sim->store.settings.client_bytes =
        PICK(&random, 0, 0, sim->setup.cap_bytes / 2);
    /* The sets of all clients then come to 20 times the cap. */
    for (file *each = sim->files; each < sim->files + FILES; each++)
        each->most_bytes = sim->setup.cap_bytes / 30 + below(sim, sim->setup.cap_bytes / 15);
    sim->play = play_queues;
    sim->play_ns = sim->now_ns;
    sim_run_until(sim, sim->now_ns + QUEUE_S * NS_PER_S);
    return sim_finish(sim);
}

static void move_all(sim *sim, double x, double y) {
    for (client *each = sim->clients; each < sim->clients + CLIENTS && each->has_world; each++) {
        focus moved = each->focus_points[0];
        moved.at[0] += x + moved.velocity[0] / 60;
        moved.at[1] += y + moved.velocity[1] / 60;
        client_speak(sim, each);
        cells_set_focus(sim, each, moved);
    }
    sim_run_until(sim, sim->now_ns + FRAME_NS);
}

static void take_off(sim *sim, client *client, double radius) {
    cells_open(sim, client);
    client->world.grace_ns = client->world.lookahead_ns = 2 * NS_PER_S;
    client->confirm_after_ns = 2 * FRAME_NS;
    focus start = {.radius = radius, .margin = radius / 10};
    for (int axis = 0; axis < 2; axis++) {
        start.at[axis] = (double)(3 * CELL_WIDTH + below(sim, (GRID - 6) * CELL_WIDTH)) + 0.37;
        start.velocity[axis] = (double)below(sim, CELL_WIDTH) - CELL_WIDTH / 2.0;
    }
    cells_set_focus(sim, client, start);
}

/* A player who stands still sways a little, and the game's other loads come and go. */
static void stand(sim *sim) {
    client *other = &sim->clients[CLIENTS - 1];
    for (int frame = 0; frame < WOBBLE_FRAMES; frame++) {
        if (frame % 8 == 0)
            client_ask(sim, other, 0, (file_set){{&sim->mod_files[0]}, 1, PART_BYTES},
                       (urgency){.deadline_ns = NEVER_NS});
        if (frame % 8 == 4)
            client_release(sim, other, 0);
        move_all(sim, frame % 2 ? 1 : -1, frame % 4 < 2 ? 1 : -1);
    }
}

sim_counts run_flight(uint64_t seed) {
    uint64_t random = seed;
    sim *sim = start_crowd(seed, &random);
    uint64_t cell_bytes = sim->setup.cap_bytes / PICK(&random, 7, 20, 50);
    for (size_t i = 0; i < CELLS; i++) {
        sim->files[i].most_bytes = cell_bytes - below(sim, cell_bytes / 4);
        sim->cell_sets[i] = (file_set){{&sim->files[i]}, 1, PART_BYTES};
    }
    sim->mod_files[0].most_bytes = sim->setup.cap_bytes / 50;
    for (uint64_t i = PICK(&random, 1, 1, 2, 4); i-- > 0;)
        take_off(sim, &sim->clients[i], (double)PICK(&random, 3, 6, 12) * CELL_WIDTH);
    for (int frame = 0; frame < FLIGHT_FRAMES; frame++)
        move_all(sim, 0, 0);

    for (size_t i = 0; i < CLIENTS; i++)
        sim->clients[i].focus_points[0].velocity[0] = sim->clients[i].focus_points[0].velocity[1] =
            0;
    move_all(sim, 0, 0);
    sim_settle(sim);
    stand(sim);
    stand(sim);
    uint64_t cells_ready = sim->counts.cells_ready;
    stand(sim);
    EXPECT(sim->counts.cells_ready == cells_ready, "a standing focus causes loads");
    sim_settle(sim);
    bool is_crowded = false;
    for (const client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        is_crowded |= each->has_world && each->world.summary.left_out_count > 0;
    EXPECT(!is_crowded || sim->store.footprints[TIER_REAL].bytes <= sim->setup.cap_bytes / 8 * 7,
           "cells are left out, and leave less than an eighth of the cap free");
    return sim_finish(sim);
}
