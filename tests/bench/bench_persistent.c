/* What a world that remembers costs: storing a cell, sending changes, and joining. */
#include "base/array.h"
#include "base/buffer.h"
#include "bench/figures.h"
#include "bench/scene_timing.h"
#include "support/daemon.h"

enum { COUNT = 50000 };

typedef struct body {
    float at[4], velocity[4], colour[4];
    assetd_object target;
    int64_t points;
} body;

typedef struct game {
    assetd_scene *scene;
    assetd_type type;
} game;

static assetd_client *client;
static body *bodies[COUNT];
static assetd_object objects[COUNT];
static size_t body_count, restored_count;

static void count_restored(const assetd_call *call) {
    restored_count += call->restored;
}

static game open_game(assetd_role role) {
    static const assetd_field fields[] = {
        ASSETD_FIELD(body, at, VEC4, ASSETD_FIELD_SYNCED), ASSETD_FIELD(body, velocity, VEC4, 0),
        ASSETD_FIELD(body, colour, VEC4, 0), ASSETD_FIELD(body, target, OBJECT, 0),
        ASSETD_FIELD(body, points, I64, 0)};
    assetd_component_desc desc = {.name = "body",
                                  .size = sizeof(body),
                                  .fields = fields,
                                  .field_count = COUNT_OF(fields),
                                  .spawn_client = count_restored};
    game game;
    REQUIRE(assetd_scene_create(client, &(assetd_scene_options){.role = role}, &game.scene) ==
            ASSETD_OK);
    REQUIRE(assetd_register(game.scene, &desc, &game.type) == ASSETD_OK);
    return game;
}

static void settle(game game, frame_log *log) {
    static frame_log unread;
    PUMP_UNTIL(client, logged_frame_settles(game.scene, log ? log : &unread));
}

static void hold(game game, const char *cell, bool held, frame_log *log) {
    REQUIRE((held ? assetd_level_load : assetd_level_unload)(assetd_scene_world(game.scene),
                                                             cell) == ASSETD_OK);
    settle(game, log);
}

static void note_body(const assetd_call *call) {
    objects[body_count] = call->object;
    bodies[body_count++] = call->self;
}

static void find_bodies(game game) {
    body_count = 0;
    REQUIRE(assetd_visit(game.scene, game.type, note_body, NULL) == ASSETD_OK &&
            body_count == COUNT);
}

static size_t export(game game, assetd_record_kind kind, const void **bytes) {
    size_t size;
    REQUIRE(assetd_record_export(game.scene, kind, bytes ? bytes : &(const void *){NULL}, &size) ==
            ASSETD_OK);
    return size;
}

/* "city" has the objects in its map, and "field" has none. */
static game open_full_game(const char *cell) {
    game game = open_game(ASSETD_ROLE_BOTH);
    hold(game, cell, true, NULL);
    if (strcmp(cell, "field") == 0) {
        assetd_prefab prefab = assetd_prefab_acquire(game.scene, "thing");
        assetd_spawn_options options = {0};
        settle(game, NULL);
        REQUIRE(assetd_cell_status(game.scene, cell, &options.cell) == ASSETD_OK);
        for (size_t i = 0; i < COUNT; i++)
            REQUIRE(assetd_spawn(game.scene, prefab, &options, NULL) == ASSETD_OK);
    }
    find_bodies(game);
    return game;
}

static void change_every_body(void) {
    for (size_t i = 0; i < COUNT; i++) {
        bodies[i]->at[1] += 1;
        bodies[i]->points = (int64_t)i + 1;
        bodies[i]->target = objects[(i + 1) % COUNT];
    }
}

static void bench_unchanged(void) {
    game empty = open_game(ASSETD_ROLE_BOTH), game = open_full_game("city");
    size_t before = export(empty, ASSETD_RECORD_SAVE, NULL);
    hold(game, "city", false, NULL);
    size_t after = export(game, ASSETD_RECORD_SAVE, NULL);
    figure("unchanged: what a visit to a cell of 50,000 objects stores", (double)(after - before),
           "bytes", AT_MOST, 0, "a save of %zu bytes, against %zu before any visit", after, before);
    assetd_scene_destroy(empty.scene);
    assetd_scene_destroy(game.scene);
}

/* Each round has a new scene, so it pays for its memory again. */
static void bench_round_trip(const char *cell, const char *kind) {
    static frame_log leaving, returning;
    leaving.count = returning.count = 0;
    for (int round = 0; round < BUDGET_ROUNDS; round++) {
        game game = open_full_game(cell);
        change_every_body();
        hold(game, cell, false, &leaving);
        restored_count = 0;
        hold(game, cell, true, &returning);
        find_bodies(game);
        REQUIRE(restored_count == COUNT && bodies[7]->points == 8 &&
                bodies[7]->target.id == objects[8].id);
        assetd_scene_destroy(game.scene);
    }
    report_frames(format("leave-%s: 50,000 changed objects with a 1 ms budget, p99", kind),
                  &leaving, 1);
    report_frames(format("return-%s: the same with a 2 ms budget, p99", kind), &returning, 2);
}

/* The least that any netcode does: find what differs from its copy, and bring the copy up to date.
 */
__attribute__((noinline)) static size_t compare_plain(const body *plain, float (*sent)[4]) {
    size_t changed = 0;
    for (size_t i = 0; i < COUNT; i++) {
        if (memcmp((const char *)plain[i].at, (const char *)sent[i], sizeof sent[i]) != 0) {
            memcpy(sent[i], plain[i].at, sizeof sent[i]);
            changed++;
        }
    }
    return changed;
}

static void bench_changes(game game, size_t changed, const char *measure, double target) {
    static body plain[COUNT];
    static float sent[COUNT][4];
    timed_contest contest;
    size_t step = changed > 0 ? COUNT / changed : 0,
           empty_bytes = export(game, ASSETD_RECORD_CHANGES, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < changed; i++)
            bodies[i * step]->at[0] += 1;
        timing start = timing_now();
        size_t size = export(game, ASSETD_RECORD_CHANGES, NULL);
        contest.ours[round] = timing_since(start, COUNT);
        for (size_t i = 0; i < changed; i++)
            plain[i * step].at[0] += 1;
        start = timing_now();
        size_t found = compare_plain(plain, sent);
        contest.bare[round] = timing_since(start, COUNT);
        REQUIRE(found == changed && (changed > 0 ? size >= empty_bytes + changed * sizeof sent[0]
                                                 : size == empty_bytes));
    }
    report_contest(measure, &contest, target);
}

static void bench_all_changes(void) {
    game game = open_full_game("city");
    export(game, ASSETD_RECORD_JOIN, NULL);
    bench_changes(
        game, 0,
        "changes-none: exporting for 50,000 objects, against comparing their synced fields", 2);
    bench_changes(game, COUNT / 1000, "changes-few: the same when 0.1% have changed", 2);
    bench_changes(game, COUNT / 100, "changes-some: the same when 1% have changed", 2);
    bench_changes(game, COUNT, "changes-all: the same when all have changed", 0);
    assetd_scene_destroy(game.scene);
}

static void bench_join(void) {
    static frame_log joining;
    timing calls[BUDGET_ROUNDS];
    game server = open_full_game("field");
    change_every_body();
    const void *bytes;
    size_t size = export(server, ASSETD_RECORD_JOIN, &bytes);
    for (int round = 0; round < BUDGET_ROUNDS; round++) {
        game joiner = open_game(ASSETD_ROLE_CLIENT);
        timing start = timing_now();
        REQUIRE(assetd_record_apply(joiner.scene, bytes, size) == ASSETD_OK);
        calls[round] = timing_since(start, 1);
        hold(joiner, "field", true, &joining);
        find_bodies(joiner);
        assetd_scene_destroy(joiner.scene);
    }
    timing call = percentile_of(calls, BUDGET_ROUNDS, 0.5);
    figure("join-call: checking and copying a join of 50,000 objects", call.cpu_ns / 1e6, "ms",
           NO_TARGET, 0, "%zu bytes; wall %.2f", size, call.wall_ns / 1e6);
    report_frames("join-frames: applying it with a 2 ms budget, p99", &joining, 2);
    assetd_scene_destroy(server.scene);
}

static timing time_lookups(game game, uint64_t spoil, size_t expected) {
    size_t found = 0;
    timing start = timing_now();
    for (size_t i = 0; i < COUNT; i++)
        found +=
            assetd_component(game.scene, (assetd_object){objects[i].id ^ spoil}, game.type) != NULL;
    REQUIRE(found == expected);
    return timing_since(start, COUNT);
}

static void bench_dead_handles(void) {
    game game = open_full_game("city");
    timed_contest contest;
    for (int round = 0; round < ROUNDS; round++) {
        contest.ours[round] = time_lookups(game, UINT64_C(1) << 32, 0);
        contest.bare[round] = time_lookups(game, 0, COUNT);
    }
    report_contest("dead-handle: assetd_component on a dead handle, against a live one", &contest,
                   1);
    assetd_scene_destroy(game.scene);
}

static void write_manifest(void) {
    buffer text = {0};
    buffer_printf(&text, "{\"version\": 1, \"prefabs\": {\"thing\": {\"components\": {\"body\": "
                         "{\"velocity\": [1, 2, 3, 4]}}}},"
                         " \"cells\": {\"field\": {}, \"city\": {\"objects\": [");
    for (int i = 0; i < COUNT; i++)
        buffer_printf(&text,
                      "%s{\"id\": \"o%d\", \"prefab\": \"thing\", \"components\": {\"body\": "
                      "{\"at\": [%d, 0, 0, 0]}}}",
                      i > 0 ? "," : "", i, i);
    REQUIRE(buffer_printf(&text, "]}}}"));
    write_text("manifest.json", text.data);
    buffer_free(&text);
}

int main(void) {
    enter_scratch();
    write_manifest();
    write_text("content/nothing", "");
    test_daemon daemon = daemon_start("--mount content --manifest manifest.json");
    client = daemon_connect(&daemon);
    if (bench_wants("unchanged"))
        bench_unchanged();
    if (bench_wants("leave-mapped return-mapped"))
        bench_round_trip("city", "mapped");
    if (bench_wants("leave-spawned return-spawned"))
        bench_round_trip("field", "spawned");
    if (bench_wants("changes-none changes-few changes-some changes-all"))
        bench_all_changes();
    if (bench_wants("join-call join-frames"))
        bench_join();
    if (bench_wants("dead-handle"))
        bench_dead_handles();
    assetd_disconnect(client);
    daemon_stop(&daemon);
    return 0;
}
