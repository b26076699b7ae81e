#include "sim/sim.h"
#include "support/test.h"

TEST(seeded_clients_meet_every_kind_of_trouble_and_break_no_promise) {
    sim_counts met = run_seeds(1, 12);
    ck_assert(met.ready && met.refused && met.unreadable && met.out_of_memory);
    ck_assert(met.punches && met.evictions && met.blocked_reads && met.revoked_in_flight);
    ck_assert(met.cells_ready && met.cells_left && met.kills);
    ck_assert(met.comparisons && met.collisions && met.copies && met.drops && met.stepped);
    ck_assert(met.limited && met.lacked_heap && met.gave_way && met.modded && met.kept && met.lost);
    ck_assert(met.decoded && met.cut_short && met.ranges);
    ck_assert(met.waited && met.started_over && met.left_out && met.gave_up);
}

TEST(a_review_that_lacks_memory_for_its_focus_points_is_not_reported_as_done) {
    ck_assert(run_seed(522).out_of_memory);
}

TEST(a_cell_that_was_refused_while_far_comes_or_fails_once_a_focus_enters_it) {
    ck_assert(run_seed(203).left_out);
}

TEST(a_world_fills_in_time_though_one_allocation_in_four_fails) {
    ck_assert(run_seed(709).out_of_memory);
}

TEST(a_large_request_that_cannot_wait_does_not_take_turns_with_the_load_that_it_displaces) {
    ck_assert(run_seed(1345).started_over);
}

TEST(a_seed_repeats_its_run) {
    sim_counts first = run_seed(7), again = run_seed(7), other = run_seed(8);
    ck_assert_mem_eq(&first, &again, sizeof first);
    ck_assert_uint_ne(first.work_hash, other.work_hash);
}

TEST(the_work_per_tick_is_the_same_after_5_hours_200000_s_2_to_the_32_ms_and_10_years) {
    run_uptimes();
}

/* Two games, and two cells of which only one fits. The second game is loading the second cell. */
static sim *start_crowded(void) {
    setup setup = {.start_ns = NS_PER_S,
                   .cap_bytes = 4 * MIB,
                   .page_bytes = 4 * KIB,
                   .largest_bytes = MIB,
                   .settings = {60, NS_PER_MS / 10, NS_PER_MS, NS_PER_S, 1000, 256, 0, 0, 0},
                   .workers = 1};
    sim *sim = sim_create(&setup, 1);
    for (size_t i = 0; i < 2; i++) {
        sim->files[i].most_bytes = 3 * MIB;
        sim->cell_sets[i] = (file_set){{&sim->files[i]}, 1, PART_BYTES};
        cells_open(sim, &sim->clients[i]);
    }
    cells_set_level(sim, &sim->clients[1], 1, true);
    sim_run_until(sim, sim->now_ns + 10 * NS_PER_MS);
    return sim;
}

TEST(a_refused_cell_gets_memory_that_came_free_in_the_step_that_refused_it) {
    sim *sim = start_crowded();
    cells_set_level(sim, &sim->clients[0], 0, true);
    cells_set_level(sim, &sim->clients[1], 1, false);
    sim_settle(sim);
    ck_assert_ptr_nonnull(sim->clients[0].cells[0].request);
    sim_finish(sim);
}

TEST(a_refused_cell_tries_again_after_an_allocation_failed_in_its_retry) {
    sim *sim = start_crowded();
    cells_set_level(sim, &sim->clients[0], 0, true);
    sim_settle(sim);
    ck_assert_int_eq(sim->clients[0].cells[0].failure, ASSETD_NO_ROOM);
    sim->setup.allocation_fault_odds = 1;
    client_kill(sim, &sim->clients[1]);
    loop_wake(sim, sim->now_ns);
    sim_run_until(sim, sim->now_ns + NS_PER_MS);
    sim->setup.allocation_fault_odds = 0;
    sim_settle(sim);
    ck_assert_ptr_nonnull(sim->clients[0].cells[0].request);
    sim_finish(sim);
}

static void stand_in_cell(sim *sim, client *client, size_t cell) {
    cells_set_focus(sim, client,
                    (focus){.at = {((double)cell + 0.5) * CELL_WIDTH, 0.5 * CELL_WIDTH}});
    sim_run_until(sim, sim->now_ns + 20 * NS_PER_S);
}

TEST(a_game_that_never_confirms_does_not_keep_another_from_cutting_its_own_grace) {
    sim *sim = start_crowded();
    client *walker = &sim->clients[0], *deaf = &sim->clients[1];
    sim_run_until(sim, sim->now_ns + 10 * NS_PER_S);
    deaf->confirm_after_ns = NEVER_NS;
    cells_set_level(sim, deaf, 1, false);
    walker->world.grace_ns = 3600 * NS_PER_S;
    for (size_t cell = 2; cell < 4; cell++) {
        sim->files[cell].most_bytes = 600 * KIB;
        sim->cell_sets[cell] = (file_set){{&sim->files[cell]}, 1, PART_BYTES};
        stand_in_cell(sim, walker, cell);
        ck_assert_ptr_nonnull(walker->cells[cell].request);
    }
    ck_assert_ptr_null(walker->cells[2].request);
    sim_finish(sim);
}

TEST(a_passing_lack_of_heap_costs_a_world_less_than_a_frame) {
    sim *sim = start_crowded();
    client_kill(sim, &sim->clients[1]);
    sim->setup.allocation_fault_odds = 1;
    cells_set_level(sim, &sim->clients[0], 0, true);
    sim_run_until(sim, sim->now_ns + 3 * NS_PER_MS);
    ck_assert_int_eq(cell_state_find(&sim->clients[0].world, "0")->phase, CELL_NEW);
    sim->setup.allocation_fault_odds = 0;
    sim_run_until(sim, sim->now_ns + 10 * NS_PER_MS);
    ck_assert_ptr_nonnull(cell_state_find(&sim->clients[0].world, "0")->lease);
    sim_finish(sim);
}

TEST(a_lasting_lack_of_heap_costs_one_try_a_second) {
    sim *sim = start_crowded();
    sim->setup.allocation_fault_odds = 1;
    cells_set_level(sim, &sim->clients[0], 0, true);
    sim_run_until(sim, sim->now_ns + 5 * NS_PER_S);
    uint64_t due_ns = sim->clients[0].world.due_ns;
    sim_run_until(sim, due_ns + NS_PER_MS);
    ck_assert_uint_eq((sim->clients[0].world.due_ns - due_ns) / NS_PER_MS, 1000);
    sim_finish(sim);
}

static void stand_beside_cell(sim *sim, uint32_t id, size_t cell, double distance) {
    cells_set_focus(sim, &sim->clients[0],
                    (focus){.id = id,
                            .at = {((double)cell + 0.5) * CELL_WIDTH, -distance},
                            .radius = CELL_WIDTH / 2.0});
    sim_run_until(sim, sim->now_ns + 20 * NS_PER_S);
}

/* The other cell is no farther than it was, so nothing but this one's urgency has changed. */
TEST(a_refused_cell_that_comes_nearer_takes_the_room_of_one_beside_a_standing_focus) {
    sim *sim = start_crowded();
    client_kill(sim, &sim->clients[1]);
    stand_beside_cell(sim, 0, 0, 30);
    stand_beside_cell(sim, 1, 1, 45);
    ck_assert(sim->clients[0].cells[0].request && !sim->clients[0].cells[1].request);
    stand_beside_cell(sim, 1, 1, 5);
    ck_assert(!sim->clients[0].cells[0].request && sim->clients[0].cells[1].request);
    sim_finish(sim);
}
