/* What one client can take from the others: memory, the daemon's heap, and the load budget. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/images.h"
#include "support/loading.h"
#include "support/raw.h"

#include <signal.h>
#include <stdio.h>

enum { FILES = 24, FILE_BYTES = 256 * KIB };

static test_daemon served;
static assetd_client *hog, *other;

/* Cell N lies at x = 100 N, and needs file N. */
static void write_content(int cells) {
    enter_scratch();
    write_numbered(0, FILES, FILE_BYTES);
    FILE *manifest = fopen("game.json", "w");
    fputs("{\"version\": 1, \"groups\": {\"all\": [\"*\"], \"teens\": [\"1*\"]}, \"cells\": {",
          manifest);
    for (int i = 0; i < cells; i++)
        fprintf(manifest, "%s\"c%d\": {\"min\": [%d, 0], \"max\": [%d, 1], \"needs\": [\"%d\"]}",
                i ? "," : "", i, 100 * i, 100 * i + 1, i % FILES);
    fputs("}}", manifest);
    fclose(manifest);
}

static int64_t number(const char *path) {
    return daemon_number(&served, path);
}

static void start(const char *arguments) {
    served = daemon_start("--mount content --manifest game.json %s", arguments);
    REQUIRE(assetd_connect(&(assetd_options){.socket = served.socket, .name = "hog"}, &hog) ==
            ASSETD_OK);
    other = daemon_connect(&served);
}

static void stop(void) {
    assetd_disconnect(hog);
    assetd_disconnect(other);
    PUMP_UNTIL(NULL, number("clients") == 0 && number("heap.counted_bytes") == 0);
    daemon_stop(&served);
}

static assetd_asset load(assetd_client *client, int file) {
    assetd_asset asset = acquire_numbered(client, file, NULL);
    require_pattern(client, asset, file, FILE_BYTES);
    return asset;
}

static void require_refusal(const char *text, const char *limit) {
    REQUIRE_TEXT(text, "the client ");
    REQUIRE_TEXT(text, format("would pass limits.%s,", limit));
    REQUIRE(number(format("refused.%s", limit)) > 0);
}

static assetd_world *focus_on(assetd_client *client, assetd_focus focus) {
    assetd_world *world;
    assetd_world_options options = {.grace_ms = 3600000, .lookahead_ms = 1000, .cells_only = true};
    REQUIRE(assetd_world_create(client, &options, &world) == ASSETD_OK);
    REQUIRE(assetd_focus_set(world, 0, &focus) == ASSETD_OK);
    return world;
}

/* It wants no cell, and has cell 0 ahead of it. */
static assetd_world *prefetch_first_cell(assetd_client *client) {
    int64_t loads = number("loads");
    assetd_world *world =
        focus_on(client, (assetd_focus){.at = {-50}, .velocity = {50}, .radius = 9});
    PUMP_UNTIL(client, number("loads") == loads + 1);
    return world;
}

/* Memory */

TEST(a_quota_counts_each_blob_once_and_its_refusal_is_named_and_counted) {
    write_content(1);
    start("--set limits.client_bytes=1M");
    assetd_asset last;
    for (int i = 0; i < 20; i++)
        load(hog, i % 3);
    last = load(hog, 3);
    ck_assert_int_eq(arrive(hog, assetd_acquire_range(hog, "4", 0, 1, NULL)), ASSETD_LIMIT);
    REQUIRE_TEXT(assetd_last_error(hog), "4: the client hog (pid ");
    REQUIRE_TEXT(assetd_last_error(hog), "limits.client_bytes, which is 1048576");
    ck_assert_int_eq(number("client_list.0.refusals"), 1);
    REQUIRE_TEXT(shell("assetctl metrics").out, "refused_total{reason=\"client_bytes\"} 1\n");
    load(other, 4);
    assetd_release(hog, last);
    load(hog, 4);
    stop();
}

static void take_files(void) {
    for (int i = 0; i < FILES; i++)
        acquire_numbered(hog, i, &(assetd_request){.priority = 1000});
}

static void take_groups(void) {
    assetd_acquire_group(hog, "all", NULL);
    assetd_acquire_group(hog, "teens", NULL);
}

static void take_pixels(void) {
    for (int i = 0; i < 4; i++)
        assetd_acquire_image(hog, format("images/%d", i), NULL);
}

static void take_ranges(void) {
    for (uint64_t offset = 1; offset < 100; offset++)
        assetd_acquire_range(hog, "0", offset, FILE_BYTES / 4, NULL);
}

/* These have no bytes, and yet each has a place in the arena. */
static void take_empty_ranges(void) {
    for (uint64_t offset = 1; offset < 50000; offset++)
        assetd_acquire_range(hog, "0", offset, 0, NULL);
}

static assetd_world *worlds[FILES];

static void take_cells(void) {
    worlds[0] = focus_on(hog, (assetd_focus){.radius = 100 * FILES});
}

static void take_cells_ahead(void) {
    for (int i = 0; i < FILES; i++)
        worlds[i] =
            focus_on(hog, (assetd_focus){.at = {100 * i - 50}, .velocity = {50}, .radius = 9});
}

static void take_all(void) {
    take_cells_ahead();
    assetd_world_destroy(worlds[0]);
    take_pixels();
    take_ranges();
    take_groups();
    take_cells();
    take_files();
    assetd_burst(hog, true);
}

static void (*const ways[])(void) = {take_files,        take_groups, take_pixels,      take_ranges,
                                     take_empty_ranges, take_cells,  take_cells_ahead, take_all};

/* Returns how many of the other client's loads failed. It holds 2.25 MiB at a time. */
static int take_everything(void (*way)(void), const char *quota) {
    write_content(FILES);
    for (uint64_t i = 0; (way == take_pixels || way == take_all) && i < 4; i++) {
        buffer png = make_png((png_plan){.seed = i, .width = 448, .height = 448, .depth = 1});
        write_file(format("content/images/%d", (int)i), png.data, png.size_bytes);
        buffer_free(&png);
    }
    start(
        format("--set memory.cap=4M --set budget.load_ms=off --set limits.client_bytes=%s", quota));
    way();
    assetd_client *others[] = {other, daemon_connect(&served), daemon_connect(&served)};
    int failures = 0;
    for (int round = 0; round < 2; round++) {
        assetd_asset assets[9];
        assetd_pump(hog, 0);
        if (round == 1)
            catch_up(hog);
        for (int i = 0; i < 9; i++)
            assets[i] = acquire_numbered(others[i % 3], FILES - 1 - i, NULL);
        for (int i = 0; i < 9; i++)
            failures += assetd_wait(others[i % 3], assets[i], -1) != ASSETD_OK;
        if (round == 1 && strcmp(quota, "off") != 0)
            ck_assert_int_le(number("client_list.0.leased_bytes"), MIB);
        for (int i = 0; i < 9; i++)
            assetd_release(others[i % 3], assets[i]);
    }
    for (int i = 0; i < FILES; i++)
        assetd_world_destroy(worlds[i]);
    assetd_disconnect(others[1]);
    assetd_disconnect(others[2]);
    stop();
    return failures;
}

TEST_CASES(a_client_that_tries_to_take_everything_makes_no_other_load_fail, COUNT_OF(ways)) {
    ck_assert_int_eq(take_everything(ways[_i], "1M"), 0);
}

TEST(with_no_quota_it_does) {
    write_content(1);
    start("--set memory.cap=4M");
    take_files();
    catch_up(hog);
    ck_assert_int_eq(arrive(other, acquire_numbered(other, FILES - 1, NULL)), ASSETD_NO_ROOM);
    stop();
}

TEST_CASES(a_refusal_evicts_nothing, 3) {
    static const char *const quotas[] = {"off", "2600K", "off"};
    write_content(1);
    start(format("--set memory.cap=4M --set limits.client_bytes=%s", quotas[_i]));
    if (_i < 2) {
        for (int i = 1; i < 8; i++)
            load(_i ? hog : other, i);
    } else {
        /* A byte on each of 450 pages: the group would fit by bytes, and does not by pages. */
        assetd_asset gaps[450];
        for (uint64_t i = 0; i < COUNT_OF(gaps); i++) {
            assetd_acquire_range(other, "0", i, 1, NULL);
            gaps[i] = assetd_acquire_range(other, "1", i, 4031, NULL);
        }
        for (size_t i = 0; i < COUNT_OF(gaps); i++)
            REQUIRE(assetd_wait(other, gaps[i], -1) == ASSETD_OK);
        for (size_t i = 0; i < COUNT_OF(gaps); i++)
            assetd_release(other, gaps[i]);
    }
    assetd_release(other, load(other, 9));
    catch_up(other);
    assetd_world *world = prefetch_first_cell(hog);
    int64_t leased_bytes = number("memory.leased_bytes");
    for (int retry = 0; retry < 3; retry++)
        ck_assert_int_eq(arrive(hog, assetd_acquire_group(hog, "teens", NULL)),
                         _i == 1 ? ASSETD_LIMIT : ASSETD_NO_ROOM);
    ck_assert_int_eq(number("evictions"), 0);
    ck_assert_int_eq(number("memory.leased_bytes"), leased_bytes);
    assetd_world_destroy(world);
    stop();
}

/* Each allows four files, or three and a cell, whose blueprint counts too. */
static const char *const tight[][2] = {{"client_bytes", "1030K"}, {"leases", "5"}};

TEST_CASES(prefetch_gives_way_to_its_own_client_and_no_other_does, COUNT_OF(tight)) {
    write_content(1);
    start(format("--set limits.%s=%s", tight[_i][0], tight[_i][1]));
    assetd_world *world = prefetch_first_cell(hog);
    for (int i = 1; i <= 4; i++)
        load(other, i);
    ck_assert_int_gt(number("client_list.0.leased_bytes"), FILE_BYTES);
    for (int i = 1; i <= 4; i++)
        load(hog, i);
    ck_assert_int_eq(number("client_list.0.leased_bytes"), 4 * FILE_BYTES);
    if (_i == 1)
        load(hog, 5);
    ck_assert_int_eq(number("refusals"), 0);
    assetd_world_destroy(world);
    stop();
}

TEST_CASES(a_cell_that_a_limit_refuses_tries_again_and_cuts_its_own_grace, COUNT_OF(tight)) {
    write_content(2);
    start(format("--set limits.%s=%s", tight[_i][0], tight[_i][1]));
    assetd_asset last;
    for (int i = 2; i < 6; i++)
        last = load(hog, i);
    assetd_world *world = focus_on(hog, (assetd_focus){.radius = 9});
    require_refusal(settle_world(hog, world), tight[_i][0]);
    assetd_release(hog, last);
    PUMP_UNTIL(hog, strstr(read_world_events(hog, world, SIZE_MAX, true), "ready:c0"));
    assetd_focus_set(world, 0, &(assetd_focus){.at = {100}, .radius = 9});
    REQUIRE_TEXT(settle_world(hog, world), "leaving:c0 gone:c0 ready:c1");
    assetd_world_destroy(world);
    stop();
}

/* The daemon's heap */

enum { MANY_CELLS = 6000, HEAP_BYTES = 4 * MIB };

static const char *long_name(int serial) {
    return format("%04000d", serial);
}

/* Returns once the daemon has handled all that was sent, with the last refusal's text. */
static const char *raw_catch_up(raw_client *raw) {
    const char *refusal = "";
    raw_send(raw, (message){.type = MESSAGE_QUERY, .query.kind = QUERY_STAT}, "0");
    for (message next; (next = raw_next(raw)).type != MESSAGE_REPLY;)
        if (next.type == MESSAGE_FAILED)
            refusal = format("%s", next.text);
    return refusal;
}

static const char *ask_often(raw_client *raw, int count, message acquire, const char *name) {
    const char *refusal = "";
    acquire.type = MESSAGE_ACQUIRE;
    for (int i = 1; i <= count && !*refusal; i++) {
        acquire.acquire.id = acquire.acquire.offset_bytes = (uint64_t)i;
        raw_send(raw, acquire, name ? name : long_name(i));
        if (i % 20 == 0)
            refusal = raw_catch_up(raw);
    }
    return refusal;
}

static const char *restore_long_names(raw_client *raw) {
    return ask_often(raw, 2000, (message){.acquire.flags = ACQUIRE_RESTORED}, NULL);
}

static const char *ask_for_ranges(raw_client *raw) {
    return ask_often(raw, 8000, (message){.acquire = {.flags = ACQUIRE_RANGE, .size_bytes = 1}},
                     "0");
}

/* A group that is still loading also has its lookup, which would be gone when the heap is read. */
static const char *ask_for_members(raw_client *raw) {
    ck_assert_int_eq(assetd_wait(other, assetd_acquire_group(other, "all", NULL), -1), ASSETD_OK);
    return ask_often(raw, 4000, (message){.acquire.kind = LEASE_GROUP}, "all");
}

static const char *open_worlds(raw_client *raw) {
    for (uint32_t i = 0; i < 8; i++) {
        raw_send(raw, (message){.type = MESSAGE_WORLD_OPEN, .world.world = i}, NULL);
        raw_send(raw, (message){.type = MESSAGE_FOCUS, .focus = {.world = i, .radius = 1e9}}, NULL);
        raw_send(raw, (message){.type = MESSAGE_WORLD_APPLY, .settle = {.world = i, .serial = 1}},
                 NULL);
    }
    return format("%s", raw_expect(raw, MESSAGE_FAILED).text);
}

static const char *(*const heap_ways[])(raw_client *raw) = {restore_long_names, ask_for_ranges,
                                                            ask_for_members, open_worlds};

/* The last case has two clients, and the limit for all. A sanitizer's build gives 0 for the real
 * heap. */
TEST_CASES(the_real_heap_stays_within_each_limit, COUNT_OF(heap_ways) + 1) {
    bool for_all = _i == COUNT_OF(heap_ways);
    const char *(*way)(raw_client *) = heap_ways[_i - for_all];
    const char *limit = for_all ? "heap" : "client_heap";
    write_content(way == open_worlds ? MANY_CELLS : 1);
    start(format("--set limits.%s=%d", limit, HEAP_BYTES));
    load(other, 0);
    raw_client *raws[] = {raw_greet(served.socket), raw_greet(served.socket)};
    int64_t before_bytes = number("heap.allocated_bytes");
    for (int i = 0; i <= for_all; i++)
        require_refusal(way(raws[i]), limit);
    int64_t real_bytes = number("heap.allocated_bytes") - before_bytes;
    int64_t most_bytes = HEAP_BYTES + for_all * MIB; /* what the second client is assured of */
    ck_assert_int_le(number("heap.counted_bytes"), most_bytes + 64 * KIB);
    ck_assert_int_le(real_bytes, most_bytes + 256 * KIB); /* other threads cache some */
    ck_assert(before_bytes == 0 || real_bytes > HEAP_BYTES / 5);
    load(other, 1);
    raw_close(raws[0]);
    raw_close(raws[1]);
    stop();
}

TEST(a_cell_that_lacked_heap_arrives_when_there_is_some) {
    write_content(1);
    start("--set limits.heap=1M");
    raw_client *raw = raw_greet(served.socket);
    restore_long_names(raw);
    /* Short names take the rest, in which a cell could fit. */
    for (uint64_t id = 10000; id < 10020; id++)
        raw_send(raw,
                 (message){.type = MESSAGE_ACQUIRE, .acquire = {id, .flags = ACQUIRE_RESTORED}},
                 "0");
    raw_catch_up(raw);
    raw_send(raw, (message){.type = MESSAGE_WORLD_OPEN}, NULL);
    raw_send(raw, (message){.type = MESSAGE_LEVEL, .toggle.on = true}, "c0");
    raw_send(raw, (message){.type = MESSAGE_WORLD_APPLY, .settle.serial = 1}, NULL);
    require_refusal(raw_expect(raw, MESSAGE_FAILED).text, "heap");
    for (uint64_t id = 1; id < 10; id++)
        raw_send(raw, (message){.type = MESSAGE_RELEASE, .lease.id = id}, NULL);
    raw_expect(raw, MESSAGE_READY);
    raw_close(raw);
    stop();
}

TEST(levels_that_take_twice_the_limit_break_their_client_off) {
    write_content(1);
    start("--set limits.client_heap=1M");
    raw_client *raw = raw_greet(served.socket);
    raw_send(raw, (message){.type = MESSAGE_WORLD_OPEN}, NULL);
    message answer = {0};
    for (int i = 0; i < 500 && answer.type != MESSAGE_ERROR; i++) {
        raw_send(raw, (message){.type = MESSAGE_LEVEL, .toggle.on = true}, long_name(i));
        raw_send(raw, (message){.type = MESSAGE_QUERY, .query.kind = QUERY_STAT}, "0");
        answer = raw_next(raw);
    }
    require_refusal(answer.text, "client_heap");
    raw_close(raw);
    stop();
}

TEST(twenty_unread_listings_stay_within_the_limit_for_all) {
    write_content(1);
    char *folder = format("content");
    for (int i = 0; i < 12; i++)
        folder = format("%s/%0250d", folder, i);
    for (int i = 0; i < 500; i++)
        write_text(format("%s/%d", folder, i), "");
    start("--set limits.heap=8M");
    raw_client *raws[20];
    for (size_t i = 0; i < COUNT_OF(raws); i++)
        raws[i] = raw_greet(served.socket);
    int64_t before_bytes = number("heap.allocated_bytes");
    for (size_t i = 0; i < COUNT_OF(raws); i++) {
        raw_send(raws[i], (message){.type = MESSAGE_QUERY, .query.kind = QUERY_LIST}, "**");
        REQUIRE(is_readable(raws[i]->socket, -1));
    }
    ck_assert_int_ge(number("refused.heap"), 15);
    PUMP_UNTIL(NULL, number("heap.allocated_bytes") - before_bytes <= 8 * MIB);
    require_refusal(raw_expect(raws[19], MESSAGE_REPLY).text, "heap");
    load(other, 0);
    for (size_t i = 0; i < COUNT_OF(raws); i++)
        raw_close(raws[i]);
    stop();
}

TEST(tiny_assets_in_the_cache_take_a_bounded_heap) {
    write_content(1);
    start("--set limits.heap=1M");
    for (uint64_t offset = 0; offset < 1000; offset++) {
        assetd_asset range = assetd_acquire_range(hog, "0", offset, 1, NULL);
        REQUIRE(assetd_wait(hog, range, -1) == ASSETD_OK);
        assetd_release(hog, range);
    }
    ck_assert_int_lt(number("memory.assets"), 500);
    stop();
}

/* The load budget */

static void set_burst_to(const char *value) {
    int64_t reloads = number("reloads");
    write_text("next.conf", format("[budget]\nburst = %s\n", value));
    REQUIRE(rename("next.conf", "game.conf") == 0 && kill(served.pid, SIGHUP) == 0);
    PUMP_UNTIL(NULL, number("reloads") > reloads);
}

/* Within the budget, a file of this size takes longer than a test may run. */
TEST(burst_mode_frees_the_loads_that_the_setting_says) {
    write_content(1);
    write_numbered(30, 4, 4 * MIB);
    write_text("game.conf", "[budget]\nburst = off\n");
    start(STALLED " --config game.conf");
    assetd_asset slow = acquire_numbered(other, 30, NULL);
    acquire_numbered(other, 32, NULL);
    catch_up(other);
    assetd_burst(hog, true);
    assetd_asset own = acquire_numbered(hog, 31, NULL);
    catch_up(hog);
    REQUIRE(assetd_wait(other, acquire_numbered(other, 33, NULL), -1) == ASSETD_OK);
    ck_assert_int_eq(number("loads"), 1);
    ck_assert_ptr_null(strstr(shell("assetctl status").out, "worker, in burst mode"));

    set_burst_to("own");
    require_pattern(hog, own, 31, 4 * MIB);
    require_pattern(hog, acquire_numbered(hog, 32, NULL), 32, 4 * MIB);
    ck_assert_int_eq(number("loads"), 3);

    set_burst_to("all");
    require_pattern(other, slow, 30, 4 * MIB);
    stop();
}

TEST_CASES(by_default_an_idle_clients_burst_frees_another_only_on_a_private_daemon, 2) {
    write_content(1);
    write_numbered(30, 2, 4 * MIB);
    const char *mounts[] = {"content", NULL},
               *settings[] = {"budget.workers=1", "budget.tick_hz=1", "budget.load_ms=0.001", NULL};
    assetd_options options = {.mounts = mounts, .settings = settings, .daemon = built("assetd")};
    if (_i == 0)
        start(STALLED);
    else
        REQUIRE(assetd_connect(&options, &hog) == ASSETD_OK &&
                assetd_connect_same(hog, &other) == ASSETD_OK);
    assetd_burst(hog, true);
    catch_up(hog);
    assetd_asset slow = acquire_numbered(other, 30, NULL);
    catch_up(other);
    require_pattern(hog, acquire_numbered(hog, 31, NULL), 31, 4 * MIB);
    if (_i == 0) {
        ck_assert_int_eq(number("loads"), 1);
        stop();
        return;
    }
    require_pattern(other, slow, 30, 4 * MIB);
    assetd_disconnect(other);
    assetd_disconnect(hog);
}
