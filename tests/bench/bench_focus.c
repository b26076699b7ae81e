/* Moving a focus over a grid of cells that are one unit wide: its cost, and going to and fro. */
#include "assetd_world.h"
#include "base/stopwatch.h"
#include "bench/figures.h"
#include "bench/inputs.h"
#include "bench/probe.h"
#include "support/files.h"
#include "support/test.h"

#include <math.h>

enum { ROUNDS = 5, MOVES_A_ROUND = 2000, BORDER_FRAMES = 180, FRAMES_A_SIDE = 10 };

typedef struct grid {
    assetd_client *client;
    assetd_world *world;
    double centre[2];
    size_t arrivals, departures;
    series trip_us, cpu_us;
} grid;

static grid open_grid(int columns, int rows, const assetd_world_options *options) {
    write_grid("grid.json", columns, rows, "ground");
    grid grid = {.client = launch(&(daemon_plan){.mounts = (const char *[]){"content", NULL},
                                                 .manifest = "grid.json",
                                                 .load_ms = "off"}),
                 .centre = {floor(columns / 2.0), floor(rows / 2.0)}};
    require_ok(grid.client, assetd_world_create(grid.client, options, &grid.world));
    return grid;
}

static void close_grid(grid *grid) {
    assetd_world_destroy(grid->world);
    assetd_disconnect(grid->client);
}

static void take_events(grid *grid) {
    for (assetd_world_event event; assetd_world_next_event(grid->world, &event);) {
        require_ok(grid->client, event.status);
        grid->arrivals += event.kind == ASSETD_WORLD_CELL_READY;
        grid->departures += event.kind == ASSETD_WORLD_CELL_LEAVING;
        if (event.kind == ASSETD_WORLD_CELL_LEAVING)
            require_ok(grid->client, assetd_cell_confirm(grid->world, event.cell));
    }
}

/* From the grid's centre. */
static void move(grid *grid, double x, double y, double radius) {
    assetd_focus focus = {.at = {grid->centre[0] + x, grid->centre[1] + y}, .radius = radius};
    require_ok(grid->client, assetd_focus_set(grid->world, 0, &focus));
    require_ok(grid->client, assetd_pump(grid->client, 0));
    take_events(grid);
}

static void settle(grid *grid) {
    while (assetd_world_status(grid->world) == ASSETD_PENDING) {
        pump_when_ready(grid->client);
        take_events(grid);
    }
}

/* Half a cell a move, round the same circle in any grid, with about thirty cells in range. */
static void circle(grid *grid) {
    pid_t daemon = daemon_pid(grid->client);
    uint64_t cpu_ns = process_cpu_ns(daemon), start_ns = stopwatch_now_ns();
    for (int i = 0; i < MOVES_A_ROUND; i++) {
        move(grid, 8 * cos(i / 16.0), 8 * sin(i / 16.0), 2.5);
        settle(grid);
    }
    series_add(&grid->trip_us, 1000 * ms_since(start_ns) / MOVES_A_ROUND);
    series_add(&grid->cpu_us, 1000 * in_ms(process_cpu_ns(daemon) - cpu_ns) / MOVES_A_ROUND);
}

static void compare(const char *measure, series *large_us, series *small_us) {
    figure(format("focus: %s per move, 100,000 cells against 1,000", measure),
           series_median(large_us) / series_median(small_us), "x", AT_MOST, 2,
           "%s us against %s us", series_text(large_us), series_text(small_us));
}

static void measure_moves(void) {
    assetd_world_options at_once = {.grace_ms = -1, .lookahead_ms = -1};
    grid small = open_grid(40, 25, &at_once), large = open_grid(400, 250, &at_once);
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        circle(&small);
        circle(&large);
    }
    REQUIRE(small.arrivals > MOVES_A_ROUND && small.arrivals == large.arrivals);
    compare("round trip", &large.trip_us, &small.trip_us);
    compare("daemon CPU time", &large.cpu_us, &small.cpu_us);
    close_grid(&small);
    close_grid(&large);
}

/* Each side is out of the other's range and margin, and it all lasts longer than the grace time. */
static void measure_border(void) {
    grid grid = open_grid(4, 2, NULL);
    /* Settling would wait for the first cell's grace time to run out. */
    for (size_t side = 0; side < 2; side++) {
        move(&grid, side ? 0.5 : -0.5, 0.5, 0.25);
        for (; grid.arrivals == side; take_events(&grid))
            pump_when_ready(grid.client);
    }
    uint64_t loads = status_number(grid.client, "loads"), frame_ns = stopwatch_now_ns();
    for (int frame = 0; frame < BORDER_FRAMES; frame++, await_frame(&frame_ns))
        move(&grid, frame / FRAMES_A_SIDE % 2 ? 0.5 : -0.5, 0.5, 0.25);
    loads = status_number(grid.client, "loads") - loads;
    figure("border: reloads while moving to and fro", (double)(loads + grid.arrivals - 2), "",
           AT_MOST, 0, "%d crossings; %zu cells left, %llu assets read again",
           BORDER_FRAMES / FRAMES_A_SIDE, grid.departures, (unsigned long long)loads);
    close_grid(&grid);
}

int main(void) {
    enter_scratch();
    write_pattern("content/ground", 1, 4096);
    if (bench_wants("focus"))
        measure_moves();
    if (bench_wants("border"))
        measure_border();
    return 0;
}
