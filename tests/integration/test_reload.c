/* Content and settings that change under a running game. */
#include "assetd_world.h"
#include "support/loading.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static test_daemon served;
static assetd_client *client;

static void start(const char *arguments) {
    served = daemon_start("--set content.watch=on %s", arguments);
    client = daemon_connect(&served);
}

static void stop(void) {
    assetd_disconnect(client);
    daemon_stop(&served);
}

static assetd_asset hold(const char *path, uint64_t seed, size_t size_bytes) {
    assetd_asset asset = assetd_acquire(client, path, NULL);
    require_pattern(client, asset, seed, size_bytes);
    return asset;
}

/* Changes another file and waits for that news, so all that came before has been acted on. Gives
 * the number of other changes announced meanwhile. */
static int changes_before_a_marker(void) {
    static int version;
    assetd_asset marker = hold("marker", version, 10);
    write_pattern("content/marker", ++version, 10);
    int others = 0;
    while (await_event(client, ASSETD_EVENT_CHANGED).asset.id != marker.id)
        others++;
    assetd_release(client, marker);
    catch_up(client);
    for (assetd_event event; assetd_next_event(client, &event);)
        others += event.kind == ASSETD_EVENT_CHANGED;
    return others;
}

static void start_with_one_file(void) {
    enter_scratch();
    write_pattern("content/a", 1, 2000);
    write_pattern("content/marker", 0, 10);
    start("--mount content");
}

TEST_CASES(a_save_in_any_style_is_one_reload_of_the_finished_file, 3) {
    start_with_one_file();
    assetd_asset old = hold("a", 1, 2000);
    char bytes[3000];
    fill_pattern(bytes, 2, sizeof bytes);
    if (_i == 0) {
        FILE *file = fopen("content/a", "we");
        ck_assert(fwrite(bytes, 1, 1000, file) == 1000 && fflush(file) == 0);
        ck_assert_int_eq(changes_before_a_marker(), 0);
        hold("a", 1, 2000);
        ck_assert(fwrite(bytes + 1000, 1, 2000, file) == 2000 && fclose(file) == 0);
    } else if (_i == 1) {
        /* Stopped, the daemon meets both steps together however slowly this test runs. */
        daemon_suspend(served.pid);
        unlink("content/a");
        write_file("content/a", bytes, sizeof bytes);
        kill(served.pid, SIGCONT);
    } else {
        write_file("content/a.new", bytes, sizeof bytes);
        ck_assert_int_eq(rename("content/a.new", "content/a"), 0);
    }
    ck_assert_uint_eq(await_event(client, ASSETD_EVENT_CHANGED).asset.id, old.id);
    if (_i == 0)
        await_event(client, ASSETD_EVENT_CHANGED);
    hold("a", 2, sizeof bytes);
    ck_assert_int_eq(changes_before_a_marker(), 0);
    require_pattern(client, old, 1, 2000);
    stop();
}

TEST(a_second_save_during_a_reload_wins) {
    enter_scratch();
    write_pattern("content/a", 1, 100);
    start("--mount content " STALLED);
    ck_assert_int_eq(assetd_wait(client, assetd_acquire(client, "a", NULL), -1), ASSETD_OK);
    write_pattern("content/a", 2, MIB);
    await_event(client, ASSETD_EVENT_CHANGED);
    int64_t busy_ns = daemon_number(&served, "budget.load.busy_ns");
    assetd_asset reloading = assetd_acquire(client, "a", NULL);
    PUMP_UNTIL(client, daemon_number(&served, "budget.load.busy_ns") > busy_ns);
    write_pattern("content/a", 3, MIB + 5);
    assetd_burst(client, true);
    require_pattern(client, reloading, 3, MIB + 5);
    stop();
}

TEST(a_new_pack_reaches_only_the_holders_of_what_changed_and_a_damaged_one_is_refused) {
    enter_scratch();
    write_numbered(0, 2, 5000);
    ck_assert_int_eq(shell("assetctl pack game.zip content").status, 0);
    start("--mount game.zip");
    hold("0", 0, 5000);
    assetd_asset old = hold("1", 1, 5000);
    write_pattern("content/1", 7, 6000);
    ck_assert_int_eq(shell("assetctl pack game.zip content").status, 0);
    ck_assert_uint_eq(await_event(client, ASSETD_EVENT_CHANGED).asset.id, old.id);
    hold("1", 7, 6000);
    require_pattern(client, old, 1, 5000);

    ck_assert_int_eq(shell("head -c 900 game.zip >cut && mv cut game.zip").status, 0);
    REQUIRE_TEXT(await_event(client, ASSETD_EVENT_RELOAD_FAILED).message, "game.zip");
    hold("1", 7, 6000);
    stop();
}

static void write_manifest(const char *members) {
    write_text("manifest.json", format("{\"version\": 1, \"groups\": {\"set\": [%s]}}", members));
}

static uint64_t group_bytes(assetd_asset group) {
    uint64_t done, total;
    ck_assert_int_eq(arrive(client, group), ASSETD_OK);
    assetd_progress(client, group, &done, &total);
    return total;
}

TEST(an_invalid_manifest_is_shown_and_leaves_the_old_one_in_force) {
    enter_scratch();
    write_numbered(0, 1, 100);
    write_manifest("\"0\"");
    start("--mount content --manifest manifest.json");
    assetd_asset old = assetd_acquire_group(client, "set", NULL);
    ck_assert_uint_eq(group_bytes(old), 100);

    write_manifest("\"0\", \"late\"");
    REQUIRE_TEXT(await_event(client, ASSETD_EVENT_RELOAD_FAILED).message, "groups.set[1]");
    REQUIRE_TEXT(shell("assetctl status").out, "groups.set[1]");
    REQUIRE_TEXT(read_file(served.log, NULL), "groups.set[1]");
    ck_assert_uint_eq(group_bytes(assetd_acquire_group(client, "set", NULL)), 100);

    write_pattern("content/late", 1, 50);
    ck_assert_uint_eq(await_event(client, ASSETD_EVENT_CHANGED).asset.id, old.id);
    ck_assert_uint_eq(group_bytes(assetd_acquire_group(client, "set", NULL)), 150);
    ck_assert_ptr_null(strstr(shell("assetctl status").out, "groups.set[1]"));
    stop();
}

static void write_map(int x) {
    write_text(
        "content/town.tmx",
        format("<map orientation='orthogonal' width='4' height='4' tilewidth='16' "
               "tileheight='16'><objectgroup><object id='1' x='%d' y='2'/></objectgroup></map>",
               x));
}

static bool take_world_event(assetd_world *world, assetd_world_event_kind kind,
                             assetd_world_event *event) {
    while (assetd_world_next_event(world, event))
        if (event->kind == kind)
            return true;
    return false;
}

static assetd_asset await_cell(assetd_world *world, assetd_world_event_kind kind) {
    assetd_world_event event;
    PUMP_UNTIL(client, take_world_event(world, kind, &event));
    return event.cell;
}

static int first_x(assetd_asset cell) {
    assetd_node node;
    ck_assert_int_eq(assetd_blueprint_node(client, cell, 0, &node), ASSETD_OK);
    return (int)node.at[0];
}

TEST(a_saved_map_reaches_the_game_that_stands_in_it) {
    enter_scratch();
    write_map(5);
    start("--mount content --manifest content/town.tmx");
    assetd_world *world;
    ck_assert_int_eq(assetd_world_create(client, NULL, &world), ASSETD_OK);
    assetd_focus_set(world, 0, &(assetd_focus){.radius = 10});
    assetd_asset cell = await_cell(world, ASSETD_WORLD_CELL_SPAWNED);
    write_map(40);
    await_cell(world, ASSETD_WORLD_CELL_CHANGED);
    ck_assert_int_eq(first_x(cell), 5);
    assetd_cell_reload(world, cell);
    assetd_cell_confirm(world, await_cell(world, ASSETD_WORLD_CELL_LEAVING));
    ck_assert_int_eq(first_x(await_cell(world, ASSETD_WORLD_CELL_SPAWNED)), 40);
    assetd_world_destroy(world);
    stop();
}

TEST(a_new_map_that_a_world_finds_by_its_pattern_reaches_the_game) {
    enter_scratch();
    write_map(5);
    REQUIRE(rename("content/town.tmx", "content/town_9_9.tmx") == 0);
    write_text("content/all.world", "{\"patterns\": [{\"regexp\": \"town_(.)_(.)\", "
                                    "\"multiplierX\": 64, \"multiplierY\": 64}]}");
    start("--mount content --manifest content/all.world");
    assetd_world *world;
    ck_assert_int_eq(assetd_world_create(client, NULL, &world), ASSETD_OK);
    assetd_focus_set(world, 0, &(assetd_focus){.radius = 10});
    write_map(40);
    REQUIRE(rename("content/town.tmx", "content/town_0_0.tmx") == 0);
    ck_assert_int_eq(first_x(await_cell(world, ASSETD_WORLD_CELL_SPAWNED)), 40);
    assetd_world_destroy(world);
    stop();
}

TEST(sighup_applies_new_settings_and_mounts_and_refuses_bad_ones) {
    enter_scratch();
    write_pattern("content/a", 1, 100);
    write_pattern("mod/a", 2, 100);
    write_text("assetd.conf", "[content]\nmount = content\n");
    served = daemon_start("--config assetd.conf");
    client = daemon_connect(&served);
    assetd_asset old = hold("a", 1, 100);

    write_text("assetd.conf", "[content]\nmount = content\nmount = mod\n[budget]\nload_ms = 2.5\n");
    kill(served.pid, SIGHUP);
    ck_assert_uint_eq(await_event(client, ASSETD_EVENT_CHANGED).asset.id, old.id);
    hold("a", 2, 100);

    static const char *const bad[][2] = {{"[budget]\nload_ms = soon\n", "assetd.conf:2"},
                                         {"[memory]\ncap = 2M\n", "memory.cap"},
                                         {"[content]\nmount = nowhere\n", "nowhere"}};
    for (int i = 0; i < 3; i++) {
        write_text("assetd.conf", bad[i][0]);
        kill(served.pid, SIGHUP);
        REQUIRE_TEXT(await_event(client, ASSETD_EVENT_RELOAD_FAILED).message, bad[i][1]);
        ck_assert_int_eq(daemon_number(&served, "budget.load.limit_ns"), 2500000);
        hold("a", 2, 100);
    }
    require_pattern(client, old, 1, 100);
    stop();
}
