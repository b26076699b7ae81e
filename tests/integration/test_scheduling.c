/* The order of loads, and what lifts the budget. A stalled budget holds the queue still while a
 * test fills it, and burst mode then lets it run, so no test depends on speed. */
#include "support/loading.h"

#include <stdlib.h>

enum { PLUG = 99, SMALL_BYTES = 1000 };

static test_daemon served;
static assetd_client *client;
static assetd_asset plug;

/* The plug's first slice uses up the budget. */
static void start_stalled(void) {
    write_numbered(PLUG, 1, MIB);
    served = daemon_start("--mount content " STALLED);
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
