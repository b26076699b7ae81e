/* Flying over a world whose wanted cells take five times the cap, with default settings but for the
 * cap. Each cell is one unit wide, and needs a file of 1 MiB. The files repeat in tiles, which are
 * so large that no two cells in memory share one. */
#include "assetd_world.h"
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/corpus.h"
#include "bench/figures.h"
#include "bench/inputs.h"
#include "bench/probe.h"
#include "support/files.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 3, FRAMES = 300, TICK_HZ = 60, PUMP_US = 200, MOST_GAMES = 4, NEAREST = 9 };
enum { TILE_COLUMNS = 32, TILE_ROWS = 24, COLUMNS = 320, ROWS = 64, CELL_FILES = 768 };
enum { SMALL_FILES = 32, LARGE_FILES = 3, LARGE_MIB = 12, REST_S = 10 };
#define CAP_BYTES (64 * MIB)
#define RADIUS 9.47 /* it touches 320 cells */
#define SLOPE 0.05

typedef struct game {
    assetd_client *client;
    assetd_world *world;
    assetd_focus focus;
    bool active[ROWS][COLUMNS];
} game;

static game games[MOST_GAMES];
static size_t game_count;

static void write_files(void) {
    for (size_t i = 0; i < CELL_FILES + SMALL_FILES; i++)
        write_pattern(format("%zu", i), i, MIB);
    for (size_t i = 0; i < LARGE_FILES; i++)
        write_pattern(format("large-%zu", i), CELL_FILES + SMALL_FILES + i, LARGE_MIB * MIB);
}

static void write_world(void) {
    json_t *cells = json_object();
    for (int y = 0; y < ROWS; y++)
        for (int x = 0; x < COLUMNS; x++)
            json_object_set_new(
                cells, format("%d,%d", x, y),
                json_pack("{s[ii] s[ii] s[s]}", "min", x, y, "max", x + 1, y + 1, "needs",
                          format("%d", y % TILE_ROWS * TILE_COLUMNS + x % TILE_COLUMNS)));
    json_t *manifest = json_pack("{si so}", "version", 1, "cells", cells);
    REQUIRE(manifest && json_dump_file(manifest, "world.json", 0) == 0);
    json_decref(manifest);
}

static assetd_client *start_daemon(void) {
    const char *mounts[] = {input_pack("crowded.zip", write_files), NULL};
    return launch(
        &(daemon_plan){.mounts = mounts, .manifest = "world.json", .cap_bytes = CAP_BYTES});
}

/* How many cells the whole budget loads in a second, once the pages have been used before. */
static double measure_cells_per_s(void) {
    enum { AHEAD = 32, WARM_UP = 128, TIMED = 384 };
    assetd_client *client = start_daemon();
    assetd_asset assets[WARM_UP + TIMED];
    uint64_t start_ns = 0;
    for (size_t asked = 0, done = 0; done < COUNT_OF(assets); done++) {
        for (; asked < MIN(done + AHEAD, COUNT_OF(assets)); asked++)
            assets[asked] = assetd_acquire(client, format("%zu", asked), NULL);
        while (assetd_view(client, assets[done], NULL, NULL) == ASSETD_PENDING)
            pump_when_ready(client);
        assetd_release(client, assets[done]);
        start_ns = done < WARM_UP ? stopwatch_now_ns() : start_ns;
    }
    double cells_per_s = TIMED / ms_since(start_ns) * 1000;
    assetd_disconnect(client);
    return cells_per_s;
}

static void play_frame(game *game) {
    for (int axis = 0; axis < 2; axis++)
        game->focus.at[axis] += game->focus.velocity[axis] / TICK_HZ;
    require_ok(game->client, assetd_focus_set(game->world, 0, &game->focus));
    require_ok(game->client, assetd_pump(game->client, PUMP_US));
    for (assetd_world_event event; assetd_world_next_event(game->world, &event);) {
        char *comma;
        long x = strtol(event.name, &comma, 10);
        game->active[strtol(comma + 1, NULL, 10)][x] = event.kind == ASSETD_WORLD_CELL_SPAWNED;
        if (event.kind == ASSETD_WORLD_CELL_LEAVING)
            require_ok(game->client, assetd_cell_confirm(game->world, event.cell));
    }
}

static void play_all(uint64_t *frame_ns) {
    for (size_t i = 0; i < game_count; i++)
        play_frame(&games[i]);
    await_frame(frame_ns);
}

static void settle(void) {
    uint64_t frame_ns = stopwatch_now_ns();
    for (size_t settled = 0; settled < game_count;) {
        play_all(&frame_ns);
        for (settled = 0; settled < game_count; settled++)
            if (assetd_world_status(games[settled].world) != ASSETD_OK)
                break;
    }
}

static void take_off(size_t count) {
    game_count = count;
    for (size_t i = 0; i < count; i++) {
        game *made = memset(&games[i], 0, sizeof *made);
        if (i == 0)
            made->client = start_daemon();
        else
            REQUIRE(assetd_connect_same(games[0].client, &made->client) == ASSETD_OK);
        made->focus = (assetd_focus){.at = {10.3 + 8.2 * (double)i, 10.4 + 6.1 * (double)i},
                                     .radius = RADIUS};
        require_ok(made->client, assetd_world_create(made->client, NULL, &made->world));
    }
    settle();
}

static void land(void) {
    while (game_count-- > 0) {
        assetd_world_destroy(games[game_count].world);
        assetd_disconnect(games[game_count].client);
    }
}

/* By the distance to a cell's nearest point, which is how a focus wants cells. */
static bool has_hole(const game *game) {
    double distances[25], nearest_hole = INFINITY;
    const double *at = game->focus.at;
    for (int i = 0; i < 25; i++) {
        int x = (int)at[0] + i % 5 - 2, y = (int)at[1] + i / 5 - 2;
        distances[i] =
            hypot(at[0] - fmin(fmax(at[0], x), x + 1), at[1] - fmin(fmax(at[1], y), y + 1));
        nearest_hole = game->active[y][x] ? nearest_hole : fmin(nearest_hole, distances[i]);
    }
    size_t nearer = 0;
    for (int i = 0; i < 25; i++)
        nearer += distances[i] < nearest_hole;
    return nearer < NEAREST;
}

static void set_speed(double speed) {
    for (size_t i = 0; i < game_count; i++) {
        games[i].focus.velocity[0] = speed / hypot(1, SLOPE);
        games[i].focus.velocity[1] = games[i].focus.velocity[0] * SLOPE;
    }
}

/* A focus brings in the cells that the front of a disc passes. That disc is `width` cells wide. */
static void measure_flight(const char *name, size_t count, double width, double cells_per_s) {
    if (!bench_wants(name))
        return;
    double speed = cells_per_s / 2 / (double)count / width, latest_ms = 0;
    size_t frames = 0, holed_frames = 0, loaded_bytes = 0;
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        take_off(count);
        loaded_bytes -= status_number(games[0].client, "loaded_bytes");
        set_speed(speed);
        uint64_t frame_ns = stopwatch_now_ns();
        for (int frame = 0; frame < FRAMES && games[count - 1].focus.at[0] < COLUMNS - 10;
             frame++, frames++) {
            play_all(&frame_ns);
            latest_ms = fmax(latest_ms, ms_since(frame_ns));
            bool is_holed = false;
            for (size_t i = 0; i < count; i++)
                is_holed |= has_hole(&games[i]);
            holed_frames += is_holed;
        }
        loaded_bytes += status_number(games[0].client, "loaded_bytes");
        land();
    }
    figure(format("%s: frames with a hole among the nine nearest cells", name),
           (double)holed_frames, "frames", AT_MOST, 0,
           "of %zu, at %.3g cells/s; the loads took %.0f%% of the budget, which is %.0f MiB/s; the "
           "latest frame began %.3g ms late",
           frames, speed,
           100.0 * (double)loaded_bytes / MIB / (double)frames * TICK_HZ / cells_per_s, cells_per_s,
           latest_ms);
}

static void measure_rest(const char *name, size_t count, double speed) {
    if (!bench_wants(name))
        return;
    take_off(count);
    set_speed(speed);
    uint64_t frame_ns = stopwatch_now_ns();
    for (int frame = 0; frame < TICK_HZ; frame++)
        play_all(&frame_ns);
    set_speed(0);
    settle();
    uint64_t loads = status_number(games[0].client, "loads");
    frame_ns = stopwatch_now_ns();
    for (int frame = 0; frame < REST_S * TICK_HZ; frame++)
        play_all(&frame_ns);
    loads = status_number(games[0].client, "loads") - loads;
    size_t cells = 0, wanted = 0;
    for (size_t i = 0; i < count; i++) {
        assetd_world_info info;
        require_ok(games[i].client, assetd_world_read(games[i].world, &info));
        cells += info.loaded_count;
        wanted += info.wanted_count;
    }
    figure(format("%s: the share of the cap that cells use", name),
           100.0 * (double)(cells * MIB) / CAP_BYTES, "%", AT_LEAST, 80, "%zu of %zu wanted cells",
           cells, wanted);
    figure(format("%s: loads in ten seconds", name), (double)loads, "", AT_MOST, 0,
           "after a flight");
    land();
}

/* It counts frames, and does not call assetd_wait, which would lift the budget. */
static void time_urgent(const char *path, uint64_t seed, size_t size_bytes, series *ticks) {
    assetd_client *client = games[0].client;
    uint64_t frame_ns = stopwatch_now_ns(), start_ns = frame_ns;
    assetd_asset asset = assetd_acquire(client, path, &(assetd_request){.deadline_ms = 1});
    const void *bytes;
    assetd_status status;
    for (play_frame(&games[0]);
         (status = assetd_view(client, asset, &bytes, NULL)) == ASSETD_PENDING;
         play_frame(&games[0]))
        await_frame(&frame_ns);
    series_add(ticks, ms_since(start_ns) * TICK_HZ / 1000);
    require_ok(client, status);
    REQUIRE(is_pattern(bytes, seed, size_bytes));
    assetd_release(client, asset);
}

static void measure_urgent(void) {
    if (!bench_wants("crowded-urgent"))
        return;
    take_off(1);
    series small = {0}, large = {0};
    for (size_t i = 0; i < bench_rounds(ROUNDS) * 100; i++) {
        size_t file = CELL_FILES + i % SMALL_FILES;
        time_urgent(format("%zu", file), file, MIB, &small);
    }
    for (size_t i = 0; i < bench_rounds(ROUNDS) * LARGE_FILES; i++) {
        time_urgent(format("large-%zu", i % LARGE_FILES),
                    CELL_FILES + SMALL_FILES + i % LARGE_FILES, LARGE_MIB * MIB, &large);
        /* The cells that made way come back after a second. */
        uint64_t frame_ns = stopwatch_now_ns();
        for (int frame = 0; frame < TICK_HZ * 5 / 4; frame++)
            play_all(&frame_ns);
    }
    figure("crowded-urgent: 1 MiB while far cells fill the cap, p99", series_at(&small, 0.99),
           "ticks", AT_MOST, 4, "%zu waits of %s ticks", small.count, series_text(&small));
    figure("crowded-urgent: 12 MiB, for which cells must leave, longest", series_at(&large, 1),
           "ticks", AT_MOST, 4, "%zu waits of %s ticks", large.count, series_text(&large));
    land();
}

static double width_that_fits(size_t count) {
    return 2 * sqrt((double)CAP_BYTES / MIB * 7 / 8 / (double)count / M_PI);
}

int main(void) {
    enter_scratch();
    write_world();
    double cells_per_s = measure_cells_per_s();
    measure_flight("crowded-one", 1, width_that_fits(1), cells_per_s);
    measure_flight("crowded-four", MOST_GAMES, width_that_fits(MOST_GAMES), cells_per_s);
    measure_flight("crowded-slow-four", MOST_GAMES, 2 * RADIUS, cells_per_s);
    measure_rest("crowded-rest-one", 1, 5);
    measure_rest("crowded-rest-four", MOST_GAMES, 5);
    measure_urgent();
    return 0;
}
