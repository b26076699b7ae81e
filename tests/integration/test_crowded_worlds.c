/* Worlds that want more than fits, and what a game can read and wait for. */
#include "support/client_checks.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A grid of square cells, each with an asset of its own. The cap holds 64 of those. */
enum { ACROSS = 40, DOWN = 20, SIDE = 10, CELL_BYTES = 128 << 10, CAP_CELLS = 64, WIDE = 95 };

typedef struct game {
    assetd_client *client;
    assetd_world *world;
    bool has[ACROSS][DOWN];
    bool drops; /* each cell's asset, as soon as it has come */
    double at[2];
    int count, arrivals, refusals;
} game;

static test_daemon server;
static game games[2], *const first = games, *const second = games + 1;

/* With its zero byte, a file of one "cell" takes exactly CELL_BYTES. */
static void write_sparse(const char *name, int cell_count) {
    char *path = format("content/%s", name);
    write_text(path, name);
    REQUIRE(truncate(path, cell_count * CELL_BYTES - 1) == 0);
}

static void start(const char *arguments) {
    enter_scratch();
    FILE *manifest = fopen("manifest.json", "w");
    fprintf(manifest, "{\"version\": 1, \"cells\": {\"level\": {\"needs\": [\"level\"]}");
    for (int i = 0; i < ACROSS * DOWN; i++) {
        int x = i % ACROSS, y = i / ACROSS;
        write_sparse(format("%d-%d", x, y), 1);
        fprintf(manifest,
                ", \"%d-%d\": {\"min\": [%d, %d], \"max\": [%d, %d], \"needs\": [\"%d-%d\"]}", x, y,
                x * SIDE, y * SIDE, (x + 1) * SIDE, (y + 1) * SIDE, x, y);
    }
    fprintf(manifest, "}}");
    REQUIRE(fclose(manifest) == 0);
    write_sparse("level", 4);
    server = daemon_start("--mount content --manifest manifest.json %s", arguments);
    for (size_t i = 0; i < 2; i++)
        REQUIRE(assetd_connect(
                    &(assetd_options){.socket = server.socket, .name = i ? "second" : "first"},
                    &games[i].client) == ASSETD_OK);
}

static void start_capped(void) {
    start("--set memory.cap=8M");
}

/* The same room, from the cap or from a quota. */
static void start_either(int by_quota) {
    start(by_quota ? "--set memory.cap=64M --set limits.client_bytes=8M" : "--set memory.cap=8M");
}

static void stop(void) {
    assetd_world_destroy(first->world);
    assetd_world_destroy(second->world);
    if (second->client != first->client)
        assetd_disconnect(second->client);
    assetd_disconnect(first->client);
    daemon_stop(&server);
}

static void open_world(game *game, int32_t priority) {
    assetd_world_options options = {.grace_ms = -1, .lookahead_ms = -1, .priority = priority};
    REQUIRE(assetd_world_create(game->client, &options, &game->world) == ASSETD_OK);
}

static void look(game *game, double x, double y, double radius) {
    if (!game->world)
        open_world(game, 0);
    game->at[0] = x;
    game->at[1] = y;
    REQUIRE(assetd_focus_set(game->world, 0, &(assetd_focus){.at = {x, y}, .radius = radius}) ==
            ASSETD_OK);
}

static assetd_world_info info_of(const game *game) {
    assetd_world_info info;
    REQUIRE(assetd_world_read(game->world, &info) == ASSETD_OK);
    return info;
}

static double distance_to(const game *game, int x, int y) {
    return hypot(fmax(fabs(game->at[0] - (x + 0.5) * SIDE) - SIDE / 2.0, 0),
                 fmax(fabs(game->at[1] - (y + 0.5) * SIDE) - SIDE / 2.0, 0));
}

static double nearest_hole(const game *game) {
    double nearest = INFINITY;
    for (int x = 0; x < ACROSS; x++)
        for (int y = 0; y < DOWN; y++)
            if (!game->has[x][y])
                nearest = fmin(nearest, distance_to(game, x, y));
    return nearest;
}

/* Whenever a game has read its events, the complete radius must be true. */
static void take_events(game *game) {
    for (assetd_world_event event; assetd_world_next_event(game->world, &event);) {
        bool comes = event.kind == ASSETD_WORLD_CELL_READY,
             goes = event.kind == ASSETD_WORLD_CELL_LEAVING;
        char *rest;
        long x = strtol(event.name, &rest, 10);
        if ((comes || goes) && *rest == '-')
            game->has[x][strtol(rest + 1, NULL, 10)] = comes;
        game->count += comes - goes;
        game->arrivals += comes;
        game->refusals += event.kind == ASSETD_WORLD_CELL_FAILED;
        assetd_asset member;
        REQUIRE(!comes || !game->drops ||
                (assetd_member(game->client, event.cell, 0, NULL, &member) == ASSETD_OK &&
                 assetd_member_drop(game->client, member) == ASSETD_OK));
        REQUIRE(!goes || assetd_cell_confirm(game->world, event.cell) == ASSETD_OK);
    }
    REQUIRE(info_of(game).complete_radius <= nearest_hole(game) + 1e-9);
}

/* A frame of both games. Returns whether they have settled. */
static bool play(void) {
    bool settled = true;
    for (game *game = games; game < games + 2; game++) {
        if (!game->world)
            continue;
        assetd_pump(game->client, 0);
        take_events(game);
        settled &= assetd_world_status(game->world) == ASSETD_OK;
    }
    return settled;
}

#define SETTLE_WITH(condition) PUMP_UNTIL(NULL, play() && (condition))

static void crowd(game *game, double x) {
    look(game, x, 105, WIDE);
    SETTLE_WITH(info_of(game).left_out_count > 0);
}

static assetd_status request(game *game, const char *name, int cell_count, int32_t priority,
                             assetd_asset *asset) {
    write_sparse(name, cell_count);
    PUMP_UNTIL(game->client, assetd_stat(game->client, name, &(assetd_entry){0}) == ASSETD_OK);
    *asset = assetd_acquire(game->client, name, &(assetd_request){.priority = priority});
    PUMP_UNTIL(game->client,
               (play(), assetd_view(game->client, *asset, NULL, NULL) != ASSETD_PENDING));
    return assetd_view(game->client, *asset, NULL, NULL);
}

/* The world first fills the cap, and then makes the eighth free. */
TEST_CASES(the_first_cells_to_give_way_are_the_farthest, 2) {
    start_either(_i);
    crowd(first, 105);
    double hole = nearest_hole(first);
    for (int x = 0; x < ACROSS; x++)
        for (int y = 0; y < DOWN; y++)
            REQUIRE(!first->has[x][y] || distance_to(first, x, y) < hole + SIDE / 2.0);
    stop();
}

TEST_CASES(a_focus_that_wants_five_times_the_room_has_no_hole_beside_it, 2) {
    start_either(_i);
    crowd(first, 105);
    for (double x = 105; x < 300; x += 7) {
        look(first, x, 105, WIDE);
        SETTLE_WITH(true);
        assetd_world_info info = info_of(first);
        ck_assert_double_gt(nearest_hole(first), 2 * SIDE);
        ck_assert_double_eq_tol(info.complete_radius, nearest_hole(first), 1e-6);
        ck_assert_uint_gt(info.wanted_count, 300);
        ck_assert_uint_eq(info.loaded_count, (unsigned)first->count);
        ck_assert_uint_eq(info.loaded_count + info.left_out_count, info.wanted_count);
        ck_assert_int_ge(first->count, CAP_CELLS * 4 / 5);
    }
    ck_assert_int_eq(first->refusals, 1);
    look(first, 300, 105, SIDE);
    SETTLE_WITH(info_of(first).left_out_count == 0);
    crowd(first, 300);
    ck_assert_int_eq(first->refusals, 2);
    stop();
}

TEST_CASES(a_world_that_drops_its_members_has_five_times_the_cells_that_fit_whole, 2) {
    start_either(_i);
    first->drops = true;
    for (double x = 105; x < 300; x += 60) {
        look(first, x, 105, WIDE);
        SETTLE_WITH(true);
        ck_assert_int_gt(first->count, 300);
        ck_assert_double_ge(nearest_hole(first), WIDE);
        ck_assert_double_eq(info_of(first).complete_radius, WIDE);
    }
    int arrivals = first->arrivals;
    assetd_asset music;
    ck_assert_int_eq(request(first, "music", 50, 0, &music), ASSETD_OK);
    SETTLE_WITH(true);
    ck_assert_double_ge(nearest_hole(first), WIDE);
    ck_assert_int_eq(first->arrivals, arrivals);
    stop();
}

TEST_CASES(far_cells_that_have_dropped_their_members_stay_while_whole_ones_make_room, 2) {
    start_either(_i);
    first->drops = true;
    look(first, 105, 105, 50);
    SETTLE_WITH(true);
    int light_count = first->count;
    first->drops = false;
    REQUIRE(assetd_focus_set(first->world, 1, &(assetd_focus){.at = {305, 105}, .radius = 24}) ==
            ASSETD_OK);
    SETTLE_WITH(first->count > light_count);
    int whole_count = first->count - light_count;
    assetd_asset music;
    ck_assert_int_eq(request(first, "music", CAP_CELLS - whole_count + 4, 0, &music), ASSETD_OK);
    SETTLE_WITH(true);
    ck_assert_int_lt(first->count, light_count + whole_count);
    ck_assert_double_ge(nearest_hole(first), 50);
    stop();
}

TEST_CASES(far_cells_leave_for_music_and_for_a_second_player, 2) {
    start_either(_i);
    crowd(first, 105);
    assetd_asset music;
    ck_assert_int_eq(request(first, "music", 20, 0, &music), ASSETD_OK);
    REQUIRE(assetd_focus_set(first->world, 1, &(assetd_focus){.at = {305, 105}, .radius = WIDE}) ==
            ASSETD_OK);
    ck_assert_double_eq(info_of(first).complete_radius, 0);
    SETTLE_WITH(info_of(first).complete_radius > SIDE);
    ck_assert_double_gt(nearest_hole(first), SIDE);
    first->at[0] = 305;
    ck_assert_double_gt(nearest_hole(first), SIDE);
    stop();
}

TEST_CASES(the_world_with_the_higher_priority_gets_the_far_cells, 2) {
    start_either(_i);
    assetd_disconnect(second->client);
    second->client = first->client;
    crowd(first, 105);
    open_world(second, 1);
    crowd(second, 305);
    SETTLE_WITH(first->count == 1 && second->count >= CAP_CELLS * 3 / 4);
    ck_assert(first->has[10][10]);
    stop();
}

TEST_CASES(a_request_takes_far_cells_only_of_no_higher_priority, 2) {
    start_either(_i);
    open_world(first, 5);
    crowd(first, 105);
    int count = first->count;
    assetd_asset asset;
    ck_assert_int_eq(request(first, "lower", 20, 4, &asset), _i ? ASSETD_LIMIT : ASSETD_NO_ROOM);
    ck_assert_int_eq(first->count, count);
    ck_assert_int_eq(request(first, "equal", 20, 5, &asset), ASSETD_OK);
    ck_assert_int_le(first->count, CAP_CELLS - 20);
    stop();
}

TEST_CASES(a_request_never_takes_a_level_or_the_cell_of_a_focus, 2) {
    start_either(_i);
    crowd(first, 105);
    REQUIRE(assetd_level_load(first->world, "level") == ASSETD_OK);
    SETTLE_WITH(true);
    assetd_asset asset;
    ck_assert_int_eq(request(first, "too-large", CAP_CELLS - 4, 100, &asset),
                     _i ? ASSETD_LIMIT : ASSETD_NO_ROOM);
    ck_assert(first->has[10][10]);
    ck_assert_int_gt(first->count, CAP_CELLS / 2);
    stop();
}

TEST(a_level_and_the_cell_of_a_focus_each_tell_of_their_own_refusal) {
    start_capped();
    assetd_asset asset;
    ck_assert_int_eq(request(second, "all", CAP_CELLS, 0, &asset), ASSETD_OK);
    look(first, 105, 105, 1);
    REQUIRE(assetd_level_load(first->world, "level") == ASSETD_OK);
    SETTLE_WITH(first->refusals == 2);
    assetd_release(second->client, asset);
    assetd_pump(second->client, 0);
    SETTLE_WITH(first->count == 2);
    ck_assert_int_eq(first->refusals, 2);
    stop();
}

TEST_CASES(a_blocked_load_of_nearly_an_eighth_fits_beside_a_crowded_world, 2) {
    start_either(_i);
    write_sparse("sound", CAP_CELLS / 8 - 1);
    crowd(first, 105);
    PUMP_UNTIL(first->client, assetd_stat(first->client, "sound", &(assetd_entry){0}) == ASSETD_OK);
    ck_assert_int_eq(assetd_wait(first->client, assetd_acquire(first->client, "sound", NULL), -1),
                     ASSETD_OK);
    stop();
}

TEST(a_client_that_does_not_confirm_keeps_its_memory_gets_no_cell_and_is_named) {
    start_capped();
    crowd(first, 105);
    assetd_world *world = first->world;
    first->world = NULL; /* so that no frame confirms for it */
    assetd_asset asset;
    ck_assert_int_eq(request(second, "music", 30, 0, &asset), ASSETD_NO_ROOM);
    REQUIRE_TEXT(assetd_last_error(second->client), "first");
    REQUIRE_TEXT(assetd_last_error(second->client), "has not confirmed");
    REQUIRE(assetd_focus_set(world, 0, &(assetd_focus){.at = {135, 105}, .radius = WIDE}) ==
            ASSETD_OK);
    const char *events = "";
    for (int i = 0; i < 20; i++) {
        REQUIRE(assetd_find_cell(first->client, "level") == ASSETD_OK);
        REQUIRE(assetd_world_wait(world, 5) == ASSETD_PENDING);
        events = format("%s %s", events, read_world_events(first->client, world, SIZE_MAX, false));
    }
    REQUIRE_TEXT(events, "leaving:");
    ck_assert_ptr_null(strstr(events, "ready:"));
    ck_assert_int_ge(daemon_number(&server, "memory.leased_bytes"),
                     (int64_t)first->count * CELL_BYTES);
    ck_assert_int_eq(assetd_world_wait(world, -1), ASSETD_PENDING);
    first->world = world;
    stop();
}

/* Several times, since the order in which the two worlds are reviewed varies. */
TEST_CASES(two_clients_share_the_cap_evenly, 8) {
    start_capped();
    crowd(first, 105);
    crowd(second, 305);
    SETTLE_WITH(abs(first->count - second->count) <= 6 &&
                first->count + second->count >= CAP_CELLS * 4 / 5);
    stop();
}

TEST_CASES(a_swaying_focus_causes_no_loads, 2) {
    start_either(_i);
    crowd(first, 105);
    int arrivals = 0;
    for (int i = 0; i < 40; i++) {
        arrivals = i == 2 ? first->arrivals : arrivals;
        look(first, i % 2 ? 104 : 106, 105, WIDE);
        SETTLE_WITH(true);
    }
    ck_assert_int_eq(first->arrivals, arrivals);
    stop();
}

TEST_CASES(a_world_that_just_fits_is_whole_again_after_a_large_request, 2) {
    start_either(_i);
    look(first, 105, 105, 37);
    SETTLE_WITH(true);
    ck_assert_uint_eq(info_of(first).wanted_count, 61);
    ck_assert_int_eq(first->count, 61);
    assetd_asset asset;
    ck_assert_int_eq(request(first, "film", 30, 0, &asset), ASSETD_OK);
    SETTLE_WITH(info_of(first).left_out_count >= 27);
    assetd_release(first->client, asset);
    SETTLE_WITH(first->count == 61);
    ck_assert_double_eq(info_of(first).complete_radius, 37);
    stop();
}

TEST(the_complete_radius_shrinks_by_what_the_daemon_has_not_answered) {
    start_capped();
    look(first, 105, 105, 30);
    ck_assert_double_eq(info_of(first).complete_radius, 0);
    SETTLE_WITH(true);
    ck_assert_double_eq(info_of(first).complete_radius, 30);
    daemon_suspend(server.pid);
    for (int i = 1; i <= 20; i++) {
        look(first, 105 + 0.3 * i, 105 + 0.4 * i, 30);
        play();
        ck_assert_double_eq_tol(info_of(first).complete_radius, 30 - 0.5 * i, 1e-9);
    }
    look(first, 305, 105, 30);
    ck_assert_double_eq(info_of(first).complete_radius, 0);
    ck_assert_int_eq(assetd_world_wait(first->world, 10), ASSETD_PENDING);
    REQUIRE(kill(server.pid, SIGCONT) == 0);
    SETTLE_WITH(info_of(first).complete_radius == 30);
    daemon_kill(&server);
    PUMP_UNTIL(first->client, info_of(first).complete_radius == 0);
    daemon_restart(&server);
    SETTLE_WITH(info_of(first).complete_radius == 30);
    stop();
}

TEST(a_focus_that_moves_in_every_frame_still_has_a_complete_radius) {
    start_capped();
    look(first, 105, 105, 30);
    SETTLE_WITH(true);
    for (int i = 0; i < 100; i++) {
        look(first, 105 + i % 2, 105, 30);
        ck_assert_double_ge(info_of(first).complete_radius, 27);
        REQUIRE(assetd_stat(first->client, "level", &(assetd_entry){0}) == ASSETD_OK);
        PUMP_UNTIL(NULL, (play(), info_of(first).complete_radius == 30));
    }
    stop();
}

/* Within this budget, one cell would take longer than a test may. The game waits to the end, or
 * stops calling after the first events. */
TEST_CASES(a_wait_loads_outside_the_budget_and_gives_the_budget_back, 2) {
    start("--set memory.cap=128M --set budget.tick_hz=1 --set budget.load_ms=0.001 "
          "--set budget.workers=1");
    look(first, 105, 105, _i ? 1 : WIDE);
    assetd_status status;
    while ((status = assetd_world_wait(first->world, -1)) == ASSETD_PENDING && !_i)
        take_events(first);
    ck_assert_int_eq(status, _i ? ASSETD_PENDING : ASSETD_OK);
    take_events(first);
    ck_assert_int_ge(first->count, _i ? 1 : 300);
    usleep(_i ? 150000 : 0); /* more than the flag lingers */
    int arrivals = first->arrivals;
    look(first, 305, 105, WIDE);
    PUMP_UNTIL(NULL,
               (play(), info_of(first).wanted_count > 300 && info_of(first).loaded_count < 150));
    /* Cells that were still waited for would load before this. */
    assetd_asset last = assetd_acquire(first->client, "level", &(assetd_request){.priority = -1});
    ck_assert_int_eq(assetd_wait(first->client, last, -1), ASSETD_OK);
    REQUIRE(assetd_find_cell(first->client, "level") == ASSETD_OK);
    play();
    ck_assert_int_lt(first->arrivals, arrivals + 150);
    stop();
}
