/* Work that the daemon does in steps or in the background, while clients come and go around it. */
#include "support/client_checks.h"
#include "support/images.h"
#include "support/loading.h"
#include "support/raw.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Several steps' worth of each. */
enum { FILES = 700, FILE_BYTES = 1000, CELLS = 700 };

static test_daemon start(const char *arguments) {
    enter_scratch();
    write_numbered(0, FILES, FILE_BYTES);
    FILE *manifest = fopen("manifest.json", "w");
    fputs("{\"version\": 1, \"groups\": {\"all\": [\"*\"]}, \"cells\": {", manifest);
    for (int i = 0; i < CELLS; i++)
        fprintf(manifest, "%s\"c%d\": {\"min\": [%d, 0], \"max\": [%d, 1], \"needs\": [\"%s\"]}",
                i ? "," : "", i, i, i + 1, i % 300 ? format("%d", i % FILES) : "*");
    fputs("}}", manifest);
    fclose(manifest);
    return daemon_start("--mount content --manifest manifest.json %s", arguments);
}

static void require_whole_group(assetd_client *client, assetd_asset group) {
    ck_assert_int_eq(assetd_wait(client, group, -1), ASSETD_OK);
    for (int i = 0; i < FILES; i++) {
        assetd_asset member;
        REQUIRE(assetd_member_find(client, group, format("%d", i), &member) == ASSETD_OK);
        REQUIRE(views_pattern(client, member, i, FILE_BYTES));
    }
}

static void begin_long_work(raw_client *raw, uint64_t id, uint64_t choice) {
    message query = {.type = MESSAGE_QUERY, .query.id = id};
    if (choice < 3) {
        raw_send(raw,
                 (message){.type = MESSAGE_ACQUIRE, .acquire = {.id = id, .kind = LEASE_GROUP}},
                 "all");
        raw_send(raw,
                 (message){.type = choice ? MESSAGE_RESCHEDULE : MESSAGE_RELEASE,
                           .acquire = {.id = id, .priority = 1}},
                 NULL);
    } else if (choice < 5) {
        raw_send(raw, (message){.type = MESSAGE_WORLD_OPEN, .world.world = id}, NULL);
        raw_send(raw, (message){.type = MESSAGE_FOCUS, .focus = {.world = id, .radius = CELLS}},
                 NULL);
        raw_send(raw, (message){.type = MESSAGE_WORLD_APPLY, .settle = {.world = id, .serial = 1}},
                 NULL);
        if (choice == 3)
            raw_expect(raw, MESSAGE_READY);
        raw_send(
            raw,
            (message){.type = choice == 3 ? MESSAGE_WORLD_CLOSE : MESSAGE_BURST, .world.world = id},
            NULL);
    } else {
        query.query.kind = choice == 5 ? QUERY_STATUS : choice == 6 ? QUERY_WHY : QUERY_LIST;
        raw_send(raw, query, choice == 7 ? "**" : "1");
    }
}

TEST(clients_that_hang_up_in_the_middle_of_long_work_leave_nothing_behind) {
    test_daemon daemon = start("");
    assetd_client *steady = daemon_connect(&daemon);
    uint64_t seed = 1;
    for (int round = 0; round < 12; round++) {
        raw_client *raws[4];
        assetd_asset group = assetd_acquire_group(steady, "all", NULL);
        assetd_pump(steady, 0);
        for (size_t i = 0; i < 4; i++) {
            raws[i] = raw_greet(daemon.socket);
            for (uint64_t id = 1; id <= 3; id++)
                begin_long_work(raws[i], id, random_next(&seed) % 8);
        }
        if (round % 3 == 0)
            kill(daemon.pid, SIGHUP);
        for (size_t i = 0; i < 4; i++) {
            usleep(random_next(&seed) % 4000);
            raw_close(raws[i]);
        }
        require_whole_group(steady, group);
        assetd_release(steady, group);
    }
    PUMP_UNTIL(steady, daemon_number(&daemon, "clients") == 1 &&
                           daemon_number(&daemon, "memory.leased_bytes") == 0);
    ck_assert_int_eq(daemon_number(&daemon, "leases"), 0);
    ck_assert_int_eq(daemon_number(&daemon, "load_failures"), 0);
    assetd_disconnect(steady);
    daemon_stop(&daemon);
}

/* The exit punches the arena, and under a sanitizer it also looks for leaks. */
TEST(a_daemon_that_stops_in_the_middle_of_long_work_leaves_every_view_whole) {
    test_daemon daemon = start("--set content.client_root=content --set content.watch=on");
    write_pattern("content/large/one", 1, 5 * MIB);
    free(save_image("content/large/image", make_png((png_plan){.width = 900, .height = 900}))
             .pixels);
    uint64_t seed = 1;
    for (int round = 0; round < 6; round++) {
        assetd_client *game = daemon_connect(&daemon);
        assetd_asset held = load_asset(game, "7");
        assetd_acquire(game, "large/one", NULL);
        assetd_acquire_image(game, "large/image", NULL);
        assetd_mount(game, "content/large::mod");
        assetd_pump(game, 0);
        raw_client *raw = raw_greet(daemon.socket);
        for (uint64_t id = 1; id <= 3; id++)
            begin_long_work(raw, id, random_next(&seed) % 8);
        if (round % 2)
            kill(daemon.pid, SIGHUP);
        usleep(random_next(&seed) % (500 << round));
        daemon_stop(&daemon);
        REQUIRE(views_pattern(game, held, 7, FILE_BYTES));
        raw_close(raw);
        assetd_disconnect(game);
        daemon_restart(&daemon);
    }
    daemon_stop(&daemon);
}

TEST(a_report_that_takes_many_steps_counts_every_request_and_finds_the_largest) {
    test_daemon daemon = start("");
    assetd_client *client = daemon_connect(&daemon);
    require_whole_group(client, assetd_acquire_group(client, "all", NULL));
    for (int i = 0; i < FILES + 5; i++)
        require_pattern(client, acquire_numbered(client, i < FILES ? i : 345, NULL),
                        i < FILES ? i : 345, FILE_BYTES);
    catch_up(client);
    REQUIRE_TEXT(shell("assetctl status").out, "345 (6 leases");
    ck_assert_int_eq(daemon_number(&daemon, "leases"), FILES + 6);
    ck_assert_int_eq(daemon_number(&daemon, "memory.leased_bytes"), FILES * FILE_BYTES);
    const char *why = shell("assetctl why 345").out;
    REQUIRE_TEXT(why, "all");
    REQUIRE_TEXT(why, "6 leases");
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(memory_that_a_large_release_frees_serves_the_next_request_of_that_client) {
    test_daemon daemon = start("--set memory.cap=1M");
    assetd_client *client = daemon_connect(&daemon);
    assetd_asset group = assetd_acquire_group(client, "all", NULL);
    require_whole_group(client, group);
    write_pattern("content/large/one", 1, 1000 * KIB);
    assetd_release(client, group);
    require_pattern(client, assetd_acquire(client, "large/one", NULL), 1, 1000 * KIB);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(a_mount_whose_client_leaves_while_it_is_being_read_does_not_stay) {
    enter_scratch();
    write_text("content/base", "base");
    for (int i = 0; i < FILES; i++)
        write_text(format("mod/%d", i), "mod");
    assetd_client *staying = connect_private(), *leaving;
    for (int round = 0; round < 10; round++) {
        REQUIRE(assetd_connect_same(staying, &leaving) == ASSETD_OK);
        assetd_mount(leaving, "mod");
        assetd_pump(leaving, 0);
        usleep(round * round * 50);
        assetd_disconnect(leaving);
    }
    /* Mounts take effect in order, so this one comes after those that the daemon has heard of. */
    ck_assert_int_eq(assetd_wait(staying, assetd_mount(staying, "content::again"), -1), ASSETD_OK);
    assetd_entry entry;
    PUMP_UNTIL(staying, assetd_stat(staying, "1", &entry) == ASSETD_NOT_FOUND);
    ck_assert_int_eq(assetd_stat(staying, "again/base", &entry), ASSETD_OK);
    assetd_disconnect(staying);
}

/* The mount is the last of many requests, so it fails while those before it are being ended. */
TEST(a_mount_that_fails_after_its_client_has_left_harms_nobody) {
    enter_scratch();
    write_text("content/base", "base");
    assetd_client *staying = connect_private(), *leaving;
    pid_t daemon = only_child();
    REQUIRE(assetd_connect_same(staying, &leaving) == ASSETD_OK);
    load_asset(leaving, "base");
    for (int i = 0; i < 20000; i++)
        assetd_acquire(leaving, "base", NULL);
    catch_up(leaving);
    daemon_suspend(daemon);
    assetd_mount(leaving, "missing.zip");
    assetd_pump(leaving, 1000000);
    assetd_disconnect(leaving);
    kill(daemon, SIGCONT);
    for (int i = 0; i < 100; i++)
        assetd_release(staying, load_asset(staying, "base"));
    ck_assert_int_eq(assetd_wait(staying, assetd_mount(staying, "content::again"), -1), ASSETD_OK);
    ck_assert_int_eq(only_child(), daemon);
    assetd_disconnect(staying);
}
