/* Dropping members, pins, and a handle's path. */
#include "support/client_checks.h"
#include "support/mounts.h"
#include "support/raw.h"
#include "support/stage.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

enum { FILE_BYTES = (256 << 10) - 64, FILES = 16 };

static test_daemon server;
static assetd_client *client;

static void write_content(void) {
    enter_scratch();
    for (int i = 0; i < FILES; i++)
        write_pattern(format("content/%d", i), (uint64_t)i, FILE_BYTES);
    write_text("game.json",
               "{\"version\": 1, \"groups\": {\"three\": [\"0\", \"1\", \"2\"]}, \"cells\": {"
               "\"camp\": {\"needs\": [\"0\", \"1\", \"2\"]}}}");
}

/* The cap holds eight of the files, and a blueprint. */
static void begin(void) {
    write_content();
    server = daemon_start("--mount content --manifest game.json --set memory.cap=2100K");
    client = daemon_connect(&server);
}

static void end(void) {
    assetd_disconnect(client);
    daemon_stop(&server);
}

static assetd_asset load_three(void) {
    assetd_asset group = assetd_acquire_group(client, "three", NULL);
    REQUIRE(assetd_wait(client, group, -1) == ASSETD_OK);
    return group;
}

static assetd_asset member_of(assetd_asset parent, const char *path) {
    assetd_asset member;
    REQUIRE(assetd_member_find(client, parent, path, &member) == ASSETD_OK);
    return member;
}

static void drop(assetd_asset parent, const char *path) {
    REQUIRE(assetd_member_drop(client, member_of(parent, path)) == ASSETD_OK);
}

static bool has_leased(int64_t files) {
    return (daemon_number(&server, "memory.leased_bytes") + FILE_BYTES / 2) / FILE_BYTES == files;
}

/* Overwrites whatever is not leased. */
static void churn(void) {
    assetd_client *other = daemon_connect(&server);
    for (int i = 3; i < FILES; i++)
        assetd_release(other, load_asset(other, format("%d", i)));
    assetd_disconnect(other);
}

/* Its answer follows all that was queued. */
static void round_trip(void) {
    ck_assert_int_eq(assetd_find_cell(client, "camp"), ASSETD_OK);
}

static void restart(void) {
    daemon_kill(&server);
    daemon_restart(&server);
    ck_assert_int_eq(assetd_pump(client, 0), ASSETD_PENDING);
}

static bool has_changed(void) {
    for (assetd_event event; assetd_next_event(client, &event);)
        if (event.kind == ASSETD_EVENT_CHANGED)
            return true;
    return false;
}

typedef struct job {
    assetd_pinned *pin;
    const void *bytes;
    uint64_t seed;
} job;

static job pin(assetd_asset asset) {
    job made = {.seed = strtoul(assetd_path(client, asset), NULL, 10)};
    REQUIRE(assetd_view(client, asset, &made.bytes, NULL) == ASSETD_OK);
    REQUIRE(assetd_pin(client, asset, &made.pin) == ASSETD_OK);
    return made;
}

static void *finish(void *user) {
    const job *job = user;
    REQUIRE(is_pattern(job->bytes, job->seed, FILE_BYTES));
    assetd_unpin(job->pin);
    return NULL;
}

static pthread_t finish_elsewhere(job *job) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, finish, job) == 0);
    return thread;
}

TEST(a_dropped_member_keeps_its_path_and_answers_no_acquire) {
    begin();
    assetd_asset group = load_three(), early = assetd_acquire_group(client, "three", NULL);
    assetd_asset copy = assetd_acquire(client, "1", NULL), dropped = member_of(group, "0");
    for (int i = 0; i < 2; i++) {
        drop(group, "0");
        drop(group, "1");
        drop(early, "0");
        drop(early, "1");
    }
    REQUIRE_FAILURE(client, assetd_view(client, dropped, NULL, NULL), ASSETD_STALE,
                    "\"0\" was dropped from \"three\"");
    REQUIRE_FAILURE(client, assetd_pin(client, dropped, &(assetd_pinned *){0}), ASSETD_STALE,
                    "dropped");
    REQUIRE_FAILURE(client, assetd_member_drop(client, group), ASSETD_INVALID, "only a member");
    ck_assert_str_eq(assetd_path(client, dropped), "0");
    ck_assert_str_eq(assetd_path(client, group), "three");
    PUMP_UNTIL(client, has_leased(2));
    churn();
    REQUIRE(views_pattern(client, copy, 1, FILE_BYTES));
    REQUIRE(views_pattern(client, member_of(group, "2"), 2, FILE_BYTES));
    REQUIRE(!strstr(shell(BUILD_DIR "/assetctl why 0").out, "three"));
    REQUIRE_TEXT(shell(BUILD_DIR "/assetctl why 2").out, "three");

    ck_assert_int_eq(assetd_view(client, assetd_acquire(client, "0", NULL), NULL, NULL),
                     ASSETD_PENDING);
    REQUIRE(views_pattern(client, member_of(load_three(), "0"), 0, FILE_BYTES));
    assetd_release(client, group);
    REQUIRE(!assetd_path(client, dropped) && assetd_last_status(client) == ASSETD_STALE);
    end();
}

TEST(a_request_changes_with_a_dropped_members_content_and_not_with_its_pack) {
    write_content();
    must_run("cd content && zip -q ../game.zip 0 1 2 && zip -q ../same.zip 2 1 0");
    server = daemon_start(
        "--mount game.zip --mount content::more --manifest game.json --set memory.cap=2100K");
    client = daemon_connect(&server);
    drop(load_three(), "1");
    for (int i = 3; i < FILES; i++)
        assetd_release(client, load_asset(client, format("more/%d", i)));
    must_run("mv same.zip game.zip");
    daemon_reload(&server);
    load_asset(client, "1");
    round_trip();
    REQUIRE(!has_changed());
    assetd_disconnect(client);

    client = daemon_connect(&server);
    drop(load_three(), "1");
    round_trip();
    must_run("cd content && echo new >1 && zip -q ../new.zip 0 1 2 && mv ../new.zip ../game.zip");
    daemon_reload(&server);
    PUMP_UNTIL(client, has_changed());
    end();
}

TEST(a_new_daemon_charges_only_for_what_is_not_dropped) {
    begin();
    assetd_asset group = load_three();
    drop(group, "0");
    restart();
    round_trip();
    REQUIRE(has_leased(2));
    drop(group, "2");
    PUMP_UNTIL(client,
               has_leased(1) && daemon_number(&server, "memory.old_bytes") < FILE_BYTES * 3 / 2);
    REQUIRE(views_pattern(client, member_of(group, "1"), 1, FILE_BYTES) && !has_changed());
    end();
}

TEST_CASES(a_pin_outlasts_a_release_a_drop_and_a_cell, 3) {
    begin();
    assetd_asset alone = load_asset(client, "0"), group = load_three();
    assetd_world *world;
    REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
    assetd_level_load(world, "camp");
    settle_world(client, world);
    if (_i == 1)
        restart();
    job jobs[] = {pin(alone), pin(member_of(group, "1")), pin(member_of(cell_named("camp"), "2"))};
    assetd_release(client, alone);
    drop(group, "0");
    drop(group, "1");
    drop(group, "2");
    assetd_level_unload(world, "camp");
    REQUIRE_TEXT(settle_world(client, world), "gone:camp");
    if (_i == 2)
        restart();
    round_trip();
    churn();
    for (int i = 0; i < 3; i++) {
        PUMP_UNTIL(client, has_leased(3 - i));
        finish(&jobs[i]);
    }
    PUMP_UNTIL(client, has_leased(0));
    assetd_world_destroy(world);
    end();
}

TEST(an_unpin_wakes_a_client_that_sleeps_in_poll) {
    begin();
    assetd_asset asset = load_asset(client, "0");
    job job = pin(asset);
    int descriptor = assetd_descriptor(client);
    assetd_release(client, asset);
    round_trip();
    PUMP_UNTIL(client, !is_readable(descriptor, 0));
    pthread_join(finish_elsewhere(&job), NULL);
    REQUIRE(is_readable(descriptor, 0) && assetd_pump(client, 0) == ASSETD_OK);
    PUMP_UNTIL(NULL, has_leased(0));
    REQUIRE(!is_readable(descriptor, 0));
    end();
}

static void *finish_once_waited_for(void *job) {
    PUMP_UNTIL(NULL, strstr(shell(BUILD_DIR "/assetctl why 8").out, "wait"));
    return finish(job);
}

TEST(a_blocked_client_waits_for_the_room_of_its_pins) {
    begin();
    for (int i = 1; i < 8; i++)
        load_asset(client, format("%d", i));
    assetd_asset asset = load_asset(client, "0");
    job job = pin(asset);
    assetd_release(client, asset);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, finish_once_waited_for, &job) == 0);
    load_asset(client, "8");
    pthread_join(thread, NULL);
    end();
}

TEST_CASES(after_a_disconnect_only_the_pins_stay, 2) {
    begin();
    size_t descriptors = open_descriptors();
    assetd_disconnect(client);
    client = daemon_connect(&server);
    assetd_world *world;
    REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
    assetd_level_load(world, "camp");
    settle_world(client, world);
    job jobs[] = {pin(member_of(cell_named("camp"), "0")), pin(member_of(load_three(), "1"))};
    assetd_world_destroy(world);
    assetd_disconnect(client);
    PUMP_UNTIL(NULL, has_leased(2));
    if (_i) {
        daemon_stop(&server);
        daemon_restart(&server);
    }
    churn();
    pthread_join(finish_elsewhere(&jobs[0]), NULL);
    PUMP_UNTIL(NULL, has_leased(!_i));
    finish(&jobs[1]);
    client = daemon_connect(&server);
    ck_assert_uint_eq(open_descriptors(), descriptors);
    end();
}

/* Their answers are more than a socket holds. */
TEST(a_disconnect_ends_the_requests_that_are_still_being_answered) {
    begin();
    job kept = pin(load_asset(client, "5"));
    for (int i = 0; i < 4000; i++)
        assetd_acquire_group(client, "three", NULL);
    daemon_suspend(server.pid);
    assetd_pump(client, 0);
    kill(server.pid, SIGCONT);
    assetd_disconnect(client);
    PUMP_UNTIL(NULL, has_leased(1));
    finish(&kept);
    daemon_stop(&server);
}

TEST(a_requests_own_bytes_cannot_be_dropped) {
    begin();
    raw_client *raw = raw_greet(server.socket);
    raw_send(raw, (message){.type = MESSAGE_ACQUIRE, .acquire.id = 1}, "0");
    raw_expect(raw, MESSAGE_READY);
    raw_send(raw, (message){.type = MESSAGE_DROP, .copy = {.id = 1, .member = COPY_OWN}}, NULL);
    write_pattern("content/0", 99, 10);
    daemon_reload(&server);
    raw_expect(raw, MESSAGE_CHANGED);
    REQUIRE(has_leased(1));
    raw_close(raw);
    end();
}

TEST(threads_unpin_while_the_game_pumps_and_disconnects_from_its_private_daemon) {
    enum { JOBS = 32 };
    write_content();
    size_t descriptors = open_descriptors();
    client = connect_private();
    job jobs[JOBS], last = pin(load_asset(client, "5"));
    pthread_t threads[JOBS];
    for (int i = 0; i < JOBS; i++) {
        assetd_asset asset = load_asset(client, format("%d", i % FILES));
        jobs[i] = pin(asset);
        assetd_release(client, asset);
        if (i < JOBS / 2)
            threads[i] = finish_elsewhere(&jobs[i]);
    }
    for (int i = JOBS / 2; i < JOBS; i++) {
        if (i == JOBS * 3 / 4)
            assetd_disconnect(client);
        threads[i] = finish_elsewhere(&jobs[i]);
    }
    REQUIRE(only_child() == 0);
    finish(&last);
    for (int i = 0; i < JOBS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(open_descriptors(), descriptors);
}

TEST(a_borrowed_field_can_be_pinned_and_dropped) {
    stage_start("'cells': {'camp': {'objects': [{'id': 'chief', 'components': {'a': {'skin': "
                "{'asset': 'skin'}}}}]}}",
                NULL);
    stage_load("camp");
    assetd_asset skin = stage_probe(stage_find("camp", "chief"))->skin;
    const void *bytes;
    size_t size_bytes;
    assetd_pinned *pinned;
    REQUIRE_OK(assetd_view(stage.client, skin, &bytes, &size_bytes));
    REQUIRE_OK(assetd_pin(stage.client, skin, &pinned));
    REQUIRE_OK(assetd_member_drop(stage.client, skin));
    ck_assert_str_eq(assetd_path(stage.client, skin), "skin");
    stage_unload("camp");
    PUMP_UNTIL(stage.client,
               daemon_number(&stage.daemon, "memory.leased_bytes") == (int64_t)size_bytes);
    assetd_unpin(pinned);
    PUMP_UNTIL(stage.client, daemon_number(&stage.daemon, "memory.leased_bytes") == 0);
    stage_load("camp");
    REQUIRE_OK(
        assetd_view(stage.client, stage_probe(stage_find("camp", "chief"))->skin, NULL, NULL));
    stage_stop();
}
