/* Crossing a world ten times the cap. Its cells lie in a row and hold OpenArena's files, from a
 * pack mounted twice. A cell is as wide as it has bytes, so a steady speed needs a steady load. */
#include "assetd_world.h"
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "bench/race.h"
#include "support/files.h"
#include "support/test.h"

#include <stdlib.h>

enum { ROUNDS = 3, LOAD_MS = 5, TICK_HZ = 60, PUMP_US = 200, MOST_CELLS = 1024 };
#define CAP_BYTES (64 * MIB)
#define WORLD_BYTES (10 * CAP_BYTES)
#define CELL_BYTES MIB /* at least */
#define RADIUS (CAP_BYTES / 4.0)

typedef struct cell {
    size_t first_file, end_file; /* past the corpus's end, they are the second mount's */
    size_t from, to;
    bool active;
} cell;

static const corpus *game;
static cell cells[MOST_CELLS];
static size_t cell_count;

typedef struct outcome {
    size_t frames, frames_outside, objects, bare_objects, failed_cells;
    uint64_t peak_bytes, loaded_bytes;
    series lead_frames; /* until the focus would reach a cell that is not active */
    double latest_ms;   /* that one of the game's own frames began */
} outcome;

static const char *path_of(size_t file) {
    return format("%zu/%s", file / game->count, game->files[file % game->count].path);
}

static json_t *describe_cell(const cell *cell) {
    json_t *needs = json_array();
    for (size_t file = cell->first_file; file < cell->end_file; file++)
        json_array_append_new(needs, json_string(path_of(file)));
    double from = (double)cell->from;
    return json_pack("{s[ff] s[ff] so s[{ss ss s[ff]}]}", "min", from, 0.0, "max", (double)cell->to,
                     1.0, "needs", needs, "objects", "id", "keeper", "prefab", "keeper", "at", from,
                     0.0);
}

static void write_world(const char *path) {
    json_t *described = json_object();
    for (size_t file = 0, at = 0; at < WORLD_BYTES; cell_count++) {
        REQUIRE(cell_count < MOST_CELLS);
        cell *cell = &cells[cell_count];
        *cell = (struct cell){.first_file = file, .from = at};
        while (at < cell->from + CELL_BYTES)
            at += game->files[file++ % game->count].size_bytes;
        cell->end_file = file;
        cell->to = at;
        REQUIRE(json_object_set_new(described, format("%zu", cell_count), describe_cell(cell)) ==
                0);
    }
    json_t *manifest =
        json_pack("{si s{s{}} so}", "version", 1, "prefabs", "keeper", "cells", described);
    REQUIRE(manifest && json_dump_file(manifest, path, 0) == 0);
    json_decref(manifest);
}

static bool has_assets(assetd_client *client, assetd_asset holder, const cell *cell) {
    for (size_t file = cell->first_file; file < cell->end_file; file++) {
        assetd_asset member;
        const void *bytes;
        size_t size_bytes;
        if (assetd_member_find(client, holder, path_of(file), &member) != ASSETD_OK ||
            assetd_view(client, member, &bytes, &size_bytes) != ASSETD_OK)
            return false;
        corpus_check(&game->files[file % game->count], bytes, size_bytes);
    }
    return true;
}

static void take_events(assetd_client *client, assetd_world *world, outcome *outcome) {
    for (assetd_world_event event; assetd_world_next_event(world, &event);) {
        cell *cell = &cells[strtoul(event.name, NULL, 10)];
        if (event.kind == ASSETD_WORLD_SPAWN || event.kind == ASSETD_WORLD_DESPAWN)
            outcome->bare_objects += !has_assets(client, event.cell, cell);
        outcome->objects += event.kind == ASSETD_WORLD_SPAWN;
        outcome->failed_cells += event.kind == ASSETD_WORLD_CELL_FAILED;
        cell->active = event.kind == ASSETD_WORLD_CELL_SPAWNED;
        if (event.kind == ASSETD_WORLD_CELL_LEAVING)
            require_ok(client, assetd_cell_confirm(world, event.cell));
    }
}

static void walk(assetd_client *client, assetd_world *world, double speed, outcome *outcome) {
    assetd_focus focus = {.at = {0, 0.5}, .radius = RADIUS};
    require_ok(client, assetd_focus_set(world, 0, &focus));
    while (assetd_world_status(world) == ASSETD_PENDING) {
        pump_when_ready(client);
        take_events(client, world, outcome);
    }
    focus.velocity[0] = speed;
    uint64_t frame_ns = stopwatch_now_ns();
    for (size_t under = 0; focus.at[0] < WORLD_BYTES; focus.at[0] += speed / TICK_HZ) {
        require_ok(client, assetd_focus_set(world, 0, &focus));
        require_ok(client, assetd_pump(client, PUMP_US));
        take_events(client, world, outcome);
        /* A step can pass over a whole cell, and that one counts too. */
        bool active = cells[under].active;
        while ((double)cells[under].to <= focus.at[0])
            active &= cells[++under].active;
        outcome->frames++;
        outcome->frames_outside += !active;
        size_t missing = under;
        while (missing < cell_count && cells[missing].active)
            missing++;
        if (missing < cell_count)
            series_add(&outcome->lead_frames,
                       ((double)cells[missing].from - focus.at[0]) / speed * TICK_HZ);
        await_frame(&frame_ns);
        double late_ms = ms_since(frame_ns);
        outcome->latest_ms = MAX(outcome->latest_ms, late_ms);
    }
}

static void cross(double speed, outcome *outcome) {
    const char *pack = game->mounts[FORM_PACK][0];
    assetd_client *client = launch(&(daemon_plan){
        .mounts = (const char *[]){format("%s::0", pack), format("%s::1", pack), NULL},
        .manifest = "world.json",
        .load_ms = format("%d", LOAD_MS),
        .workers = 1,
        .cap_bytes = CAP_BYTES});
    for (size_t i = 0; i < cell_count; i++)
        cells[i].active = false;
    arena_watch watch;
    arena_watch_start(&watch, daemon_pid(client));
    assetd_world *world;
    require_ok(client, assetd_world_create(client, NULL, &world));
    walk(client, world, speed, outcome);
    uint64_t peak_bytes = arena_watch_peak_bytes(&watch);
    outcome->peak_bytes = MAX(outcome->peak_bytes, peak_bytes);
    outcome->loaded_bytes += status_number(client, "loaded_bytes");
    assetd_world_destroy(world);
    assetd_disconnect(client);
}

int main(void) {
    if (!bench_wants("crossing"))
        return 0;
    enter_scratch();
    game = corpus_open("openarena");
    corpus_pin(game);
    write_world("world.json");
    course unpaced = {
        .corpus = game, .form = FORM_PACK, .threads = 1, .cap_bytes = CAP_BYTES, .traced = true};
    outcome outcome = {0};
    series mb_s = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        double speed = race(&with_assetd, &unpaced)->loaded_per_s * LOAD_MS * TICK_HZ / 1000 / 2;
        series_add(&mb_s, speed / 1e6);
        cross(speed, &outcome);
    }
    figure("crossing: frames with the focus in a cell that is not active",
           (double)outcome.frames_outside, "frames", AT_MOST, 0,
           "of %zu, over %zu cells at %s MB/s; %zu refusals of a cell; a lead of %s frames; "
           "the latest frame began %.3g ms late; %.3g x the world was loaded",
           outcome.frames, cell_count, series_text(&mb_s), outcome.failed_cells,
           series_text(&outcome.lead_frames), outcome.latest_ms,
           (double)outcome.loaded_bytes / (double)(mb_s.count * WORLD_BYTES));
    figure("crossing: objects without their assets", (double)outcome.bare_objects, "", AT_MOST, 0,
           "of %zu, checked at spawn and at despawn", outcome.objects);
    figure("crossing: most committed, of a 64 MiB cap",
           100.0 * (double)outcome.peak_bytes / CAP_BYTES, "%", AT_MOST, 100, "%llu bytes",
           (unsigned long long)outcome.peak_bytes);
    return 0;
}
