/* The order of loads, and what lifts the budget. A stalled budget holds the queue still while a
 * test fills it, and burst mode then lets it run, so no test depends on speed. */
#include "support/loading.h"
#include "support/zips.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PLUG = 99, SMALL_BYTES = 1000 };

static test_daemon served;
static assetd_client *client;
static assetd_asset plug;

/* The plug's first slice uses up the budget, and any client's burst mode frees all loads. */
static void start_stalled(void) {
    write_numbered(PLUG, 1, MIB);
    served = daemon_start("--mount content --set budget.burst=all " STALLED);
    client = daemon_connect(&served);
    plug = acquire_numbered(client, PLUG, NULL);
    PUMP_UNTIL(client, daemon_number(&served, "budget.load.busy_ns") > 0);
}

static void unstall(void) {
    assetd_release(client, plug);
    assetd_burst(client, true);
}

static void stop(void) {
    assetd_disconnect(client);
    daemon_stop(&served);
}

static void require_order(const char *expected) {
    for (; *expected; expected++)
        ck_assert_int_eq(await_event(client, ASSETD_EVENT_READY).name[0], *expected);
}

TEST(loads_go_by_deadline_then_priority_then_arrival) {
    enter_scratch();
    write_numbered(0, 6, SMALL_BYTES);
    start_stalled();
    const assetd_request requests[] = {{.priority = -1},
                                       {0},
                                       {0},
                                       {.priority = 5},
                                       {.deadline_ms = 900000, .priority = 9},
                                       {.deadline_ms = 500000, .priority = -9}};
    for (int i = 0; i < 6; i++)
        acquire_numbered(client, i, &requests[i]);
    unstall();
    require_order("543120");
    stop();
}

TEST(a_request_can_be_moved_up_moved_down_and_cancelled) {
    enter_scratch();
    write_numbered(0, 5, SMALL_BYTES);
    start_stalled();
    assetd_asset assets[5];
    for (int i = 0; i < 5; i++)
        assets[i] = acquire_numbered(client, i, NULL);
    catch_up(client);
    assetd_reschedule(client, assets[0], &(assetd_request){.priority = -1});
    assetd_reschedule(client, assets[3], &(assetd_request){.priority = 1});
    assetd_reschedule(client, assets[4], &(assetd_request){.deadline_ms = 1000});
    assetd_release(client, assets[1]);
    unstall();
    require_order("4320");
    ck_assert_int_eq(daemon_number(&served, "loads"), 4);
    stop();
}

TEST(a_shared_load_has_the_urgency_of_the_askers_that_remain) {
    enter_scratch();
    write_numbered(0, 3, SMALL_BYTES);
    start_stalled();
    for (int i = 0; i < 3; i++)
        acquire_numbered(client, i, NULL);
    assetd_asset leaves = acquire_numbered(client, 1, &(assetd_request){.priority = 9});
    acquire_numbered(client, 2, &(assetd_request){.priority = 1});
    catch_up(client);
    assetd_release(client, leaves);
    unstall();
    require_order("2201");
    stop();
}

TEST(a_large_asset_yields_to_an_urgent_one_between_slices) {
    enter_scratch();
    write_numbered(0, 1, SMALL_BYTES);
    start_stalled();
    acquire_numbered(client, 0, &(assetd_request){.priority = 1});
    assetd_burst(client, true);
    require_order("09");
    require_pattern(client, plug, PLUG, MIB);
    stop();
}

/* A new tick rate starts a new tick, so under this budget each change allows one more slice. */
static void write_tick_rate(int tick_hz) {
    write_text("next.conf", format("[budget]\ntick_hz = %d\nload_ms = 0.001\n", tick_hz));
    REQUIRE(rename("next.conf", "assetd.conf") == 0);
}

static bool has_begun(assetd_asset asset) {
    uint64_t done_bytes, total_bytes;
    REQUIRE(assetd_progress(client, asset, &done_bytes, &total_bytes) == ASSETD_PENDING);
    return done_bytes > 0;
}

TEST_CASES(an_urgent_asset_comes_first_however_many_loads_have_begun, 2) {
    int begun = _i ? 64 : 32;
    enter_scratch();
    write_numbered(1, begun, MIB);
    write_numbered(0, 1, 300 * KIB);
    write_tick_rate(1);
    served = daemon_start("--config assetd.conf --mount content --set budget.workers=1");
    client = daemon_connect(&served);
    for (int i = 1; i <= begun; i++) {
        assetd_asset large = acquire_numbered(client, i, &(assetd_request){.priority = i});
        catch_up(client);
        write_tick_rate(1 + i);
        REQUIRE(kill(served.pid, SIGHUP) == 0);
        PUMP_UNTIL(client, has_begun(large));
    }
    acquire_numbered(client, 0, &(assetd_request){.priority = 100});
    assetd_burst(client, true);
    require_order("0");
    stop();
}

TEST(a_wait_lifts_the_budget_for_that_asset_alone_and_a_resident_one_needs_none) {
    enter_scratch();
    write_numbered(0, 1, MIB);
    start_stalled();
    ck_assert_int_eq(assetd_wait(client, acquire_numbered(client, 0, NULL), -1), ASSETD_OK);
    require_pattern(client, acquire_numbered(client, 0, NULL), 0, MIB);
    ck_assert_int_eq(assetd_view(client, plug, NULL, NULL), ASSETD_PENDING);
    stop();
}

static bool bursting(void) {
    json_t *status = daemon_status(&served);
    bool burst = json_is_true(json_object_get(json_object_get(status, "budget"), "burst"));
    json_decref(status);
    return burst;
}

TEST(burst_mode_ends_with_its_client) {
    enter_scratch();
    write_numbered(0, 1, MIB);
    start_stalled();
    assetd_client *screen = daemon_connect(&served);
    assetd_burst(screen, true);
    catch_up(screen);
    require_pattern(client, plug, PLUG, MIB);
    assetd_disconnect(screen);
    PUMP_UNTIL(NULL, !bursting());
    assetd_asset later = acquire_numbered(client, 0, NULL);
    catch_up(client);
    ck_assert_int_eq(daemon_number(&served, "queue.assets"), 1);
    ck_assert_int_eq(assetd_view(client, later, NULL, NULL), ASSETD_PENDING);
    stop();
}

TEST(a_client_with_a_long_urgent_queue_cannot_starve_another) {
    enum { GREEDY_FILES = 48 };
    enter_scratch();
    write_numbered(0, GREEDY_FILES + 1, 256 * KIB);
    start_stalled();
    assetd_client *meek = daemon_connect(&served);
    for (int i = 0; i < GREEDY_FILES; i++)
        acquire_numbered(client, i, &(assetd_request){.priority = 100, .deadline_ms = 1});
    catch_up(client);
    acquire_numbered(meek, GREEDY_FILES, NULL);
    catch_up(meek);
    /* A last request for the meek client's asset shows its place among the greedy one's events. */
    acquire_numbered(client, GREEDY_FILES, &(assetd_request){.priority = -1});
    unstall();
    int place = 0;
    while (strtol(await_event(client, ASSETD_EVENT_READY).name, NULL, 10) != GREEDY_FILES)
        place++;
    ck_assert_int_gt(place, 0);
    ck_assert_int_lt(place, GREEDY_FILES / 2);
    assetd_disconnect(meek);
    stop();
}

TEST_CASES(a_zip_that_is_not_in_the_page_cache_loads_with_a_budget_and_without, 2) {
    enum { FILES = 40, FILE_BYTES = 200 * KIB };
    enter_scratch();
    zip_builder zip = {0};
    for (int i = 0; i < FILES; i++)
        zip_add(&zip, (zip_item){format("%d", i), .seed = i, .size_bytes = FILE_BYTES});
    zip_write(&zip, "a.zip");
    served = daemon_start("--mount a.zip");
    client = daemon_connect(&served);
    int file = open("a.zip", O_RDONLY | O_CLOEXEC);
    REQUIRE(fdatasync(file) == 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    assetd_burst(client, _i);
    assetd_asset assets[FILES];
    for (int i = 0; i < FILES; i++)
        assets[i] = acquire_numbered(client, i, NULL);
    for (int i = 0; i < FILES; i++)
        require_pattern(client, assets[i], i, FILE_BYTES);
    stop();
}

/* A write lease makes an open wait, as a dead disk would, until the descriptor is closed. */
static int block_reads(int number) {
    signal(SIGIO, SIG_IGN);
    int file = open(format("content/%d", number), O_RDWR | O_CLOEXEC);
    REQUIRE(fcntl(file, F_SETLEASE, F_WRLCK) == 0);
    return file;
}

TEST(a_read_that_hangs_shows_in_the_log_the_status_and_the_metrics) {
    enter_scratch();
    write_numbered(0, 2, SMALL_BYTES);
    served = daemon_start("--mount content");
    client = daemon_connect(&served);
    int blocker = block_reads(0);
    assetd_asset hung = acquire_numbered(client, 0, NULL);
    require_pattern(client, acquire_numbered(client, 1, NULL), 1, SMALL_BYTES);
    /* Nothing wakes the daemon meanwhile. */
    PUMP_UNTIL(NULL, strstr(read_file(served.log, NULL), "\"0\" in content has not been read"));
    REQUIRE_TEXT(shell("assetctl status").out, "warning  1 load stuck: \"0\" in content");
    REQUIRE_TEXT(shell("assetctl metrics").out, "\nassetd_stuck_loads 1\n");
    ck_assert_int_ge(daemon_number(&served, "stuck.oldest_ms"), 2000);
    close(blocker);
    require_pattern(client, hung, 0, SMALL_BYTES);
    ck_assert_int_eq(daemon_number(&served, "stuck.loads"), 0);
    PUMP_UNTIL(NULL, strstr(read_file(served.log, NULL), "no load is stuck any more"));
    stop();
}
