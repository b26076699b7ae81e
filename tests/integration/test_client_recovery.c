/* A game outlives its daemon, and its own failed allocations. */
#include "src/assets/state/client.h"
#include "support/client_checks.h"
#include "support/faults.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGE_BYTES = 1 << 20 };

static test_daemon server;
static assetd_client *client;

static void make_content(void) {
    enter_scratch();
    write_pattern("content/small", 1, 5000);
    write_pattern("content/large", 2, LARGE_BYTES);
    write_text("game.json",
               "{\"version\": 1, \"groups\": {\"all\": [\"*\"]}, \"prefabs\": {\"orc\": {}},"
               "\"cells\": {\"camp\": {\"min\": [0, 0], \"max\": [9, 9], \"needs\": [\"small\"],"
               "\"objects\": [{\"id\": \"chief\", \"prefab\": \"orc\"}]},"
               "\"cave\": {\"min\": [90, 0], \"max\": [99, 9]}, \"menu\": {}}}");
}

static void begin(void) {
    make_content();
    server = daemon_start("--mount content --manifest game.json --set memory.cap=8M");
    client = daemon_connect(&server);
}

static void end(void) {
    assetd_disconnect(client);
    daemon_stop(&server);
}

static void lose_daemon(void) {
    daemon_kill(&server);
    ck_assert_int_eq(assetd_pump(client, 0), ASSETD_PENDING);
}

/* The stat's answer comes after those to everything restored. */
static void regain_daemon(void) {
    daemon_restart(&server);
    PUMP_UNTIL(NULL, assetd_pump(client, 0) == ASSETD_OK);
    ck_assert_int_eq(assetd_stat(client, "small", NULL), ASSETD_OK);
}

static bool next_event_is(assetd_event_kind kind, assetd_asset asset) {
    assetd_event event;
    return assetd_next_event(client, &event) && event.kind == kind && event.asset.id == asset.id;
}

TEST(views_survive_a_kill_and_requests_made_meanwhile_arrive) {
    begin();
    assetd_asset small = load_asset(client, "small");
    ck_assert(next_event_is(ASSETD_EVENT_READY, small));
    lose_daemon();
    assetd_asset large = assetd_acquire(client, "large", NULL);
    ck_assert_int_eq(assetd_wait(client, large, 5), ASSETD_PENDING);
    ck_assert(views_pattern(client, small, 1, 5000));
    regain_daemon();
    ck_assert_int_eq(assetd_wait(client, large, -1), ASSETD_OK);
    ck_assert(views_pattern(client, small, 1, 5000) &&
              views_pattern(client, large, 2, LARGE_BYTES));
    ck_assert(next_event_is(ASSETD_EVENT_RECONNECTED, (assetd_asset){0}));
    ck_assert(next_event_is(ASSETD_EVENT_READY, large));
    ck_assert(!assetd_next_event(client, &(assetd_event){0}));
    ck_assert(daemon_number(&server, "leases") == 2 && daemon_number(&server, "loads") == 1);
    end();
}

TEST(content_that_changed_meanwhile_is_announced_once_and_the_old_view_stays) {
    begin();
    assetd_asset small = load_asset(client, "small");
    ck_assert(next_event_is(ASSETD_EVENT_READY, small));
    write_pattern("content/small", 7, 6000);
    for (int life = 0; life < 2; life++) {
        lose_daemon();
        regain_daemon();
        ck_assert(next_event_is(ASSETD_EVENT_RECONNECTED, (assetd_asset){0}));
        if (life == 0)
            PUMP_UNTIL(client, next_event_is(ASSETD_EVENT_CHANGED, small));
        ck_assert(!assetd_next_event(client, &(assetd_event){0}));
    }
    ck_assert(views_pattern(client, small, 1, 5000));
    ck_assert(views_pattern(client, load_asset(client, "small"), 7, 6000));
    end();
}

TEST(an_old_arena_ends_with_its_last_view) {
    begin();
    size_t descriptors = open_descriptors();
    assetd_asset small = load_asset(client, "small"), large = load_asset(client, "large");
    const void *data;
    assetd_view(client, small, &data, NULL);
    lose_daemon();
    regain_daemon();
    assetd_release(client, large);
    assetd_pump(client, 0);
    ck_assert(is_pattern(data, 1, 5000));
    assetd_release(client, small);
    ck_assert_str_eq(mapping_line(data, ""), "");
    assetd_pump(client, 0);
    ck_assert_uint_eq(open_descriptors(), descriptors);
    end();
}

TEST(the_new_daemon_frees_the_old_arena_so_that_no_frame_has_to) {
    begin();
    size_t descriptors = open_descriptors();
    assetd_asset large = load_asset(client, "large");
    lose_daemon();
    regain_daemon();
    /* While it is stopped, the socket holds the arena's last descriptor. */
    daemon_suspend(server.pid);
    int watch = inotify_init1(IN_CLOEXEC);
    for (size_t file = 0; file < descriptors + 8; file++) {
        char target[64] = "", *path = format("/proc/self/fd/%zu", file);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "assetd-arena"))
            REQUIRE(inotify_add_watch(watch, path, IN_CLOSE_NOWRITE) >= 0);
    }
    assetd_release(client, large);
    assetd_pump(client, 0);
    ck_assert(open_descriptors() == descriptors + 1 && !is_readable(watch, 0));
    kill(server.pid, SIGCONT);
    ck_assert(is_readable(watch, 60000));
    close(watch);
    end();
}

TEST(the_descriptor_alone_leads_a_loop_through_a_reconnect) {
    begin();
    int descriptor = assetd_descriptor(client);
    lose_daemon();
    assetd_asset small = assetd_acquire(client, "small", NULL);
    for (int pumps = 0; assetd_view(client, small, NULL, NULL) == ASSETD_PENDING; pumps++) {
        if (pumps == 3)
            daemon_restart(&server);
        ck_assert(is_readable(descriptor, 60000));
        assetd_pump(client, 0);
    }
    ck_assert(views_pattern(client, small, 1, 5000) && assetd_descriptor(client) == descriptor);
    end();
}

TEST(stat_gives_up_on_a_daemon_that_does_not_come_back) {
    begin();
    ck_assert_uint_eq(client->patience_ns, 3 * NS_PER_S);
    client->patience_ns = 20 * NS_PER_MS;
    daemon_kill(&server);
    REQUIRE_FAILURE(client, assetd_stat(client, "small", NULL), ASSETD_NO_DAEMON, server.socket);
    client->patience_ns = 3 * NS_PER_S;
    regain_daemon();
    end();
}

TEST(stat_gives_up_on_a_daemon_that_is_stopped) {
    begin();
    client->patience_ns = 10 * NS_PER_MS;
    daemon_suspend(server.pid);
    REQUIRE_FAILURE(client, assetd_stat(client, "small", NULL), ASSETD_NO_DAEMON, "is it stopped?");
    REQUIRE(kill(server.pid, SIGCONT) == 0);
    client->patience_ns = 3 * NS_PER_S;
    assetd_entry entry;
    ck_assert(assetd_stat(client, "large", &entry) == ASSETD_OK &&
              strcmp(entry.path, "large") == 0);
    end();
}

static void kill_private_daemon(void) {
    pid_t daemon = only_child();
    siginfo_t end;
    REQUIRE(daemon > 0 && kill(daemon, SIGKILL) == 0);
    REQUIRE(waitid(P_PID, (id_t)daemon, &end, WEXITED | WNOWAIT) == 0);
}

TEST(a_private_daemon_restarts_in_its_first_directory_with_its_mounts) {
    make_content();
    write_pattern("mod/extra", 3, 100);
    size_t descriptors = open_descriptors();
    client = connect_private();
    ck_assert_int_eq(assetd_wait(client, assetd_mount(client, "mod"), -1), ASSETD_OK);
    ck_assert_int_eq(chdir("/"), 0);
    for (int life = 0; life < 3; life++) {
        kill_private_daemon();
        if (life == 1)
            ck_assert_int_eq(assetd_stat(client, "extra", NULL), ASSETD_OK);
        ck_assert(views_pattern(client, load_asset(client, "extra"), 3, 100));
    }
    assetd_disconnect(client);
    ck_assert(only_child() == 0 && open_descriptors() == descriptors);
}

/* The client that mounted last comes back first. */
TEST_CASES(the_mounts_of_several_clients_return_in_their_order, 2) {
    make_content();
    write_pattern("first/extra", 3, 100);
    write_pattern("second/extra", 4, 100);
    assetd_asset (*mount)(assetd_client *, const char *) = _i ? assetd_mount_below : assetd_mount;
    assetd_client *clients[2] = {connect_private()};
    ck_assert_int_eq(assetd_connect_same(clients[0], &clients[1]), ASSETD_OK);
    ck_assert_int_eq(assetd_wait(clients[0], mount(clients[0], "first"), -1), ASSETD_OK);
    ck_assert_int_eq(assetd_wait(clients[1], mount(clients[1], "second"), -1), ASSETD_OK);
    kill_private_daemon();
    for (int i = 1; i >= 0; i--)
        load_asset(clients[i], "small");
    ck_assert(views_pattern(clients[0], load_asset(clients[0], "extra"), _i ? 3 : 4, 100));
    assetd_disconnect(clients[0]);
    assetd_disconnect(clients[1]);
}

TEST(a_private_daemon_that_cannot_restart_says_why_until_it_can) {
    make_content();
    client = connect_private();
    shell("mv content elsewhere");
    kill_private_daemon();
    PUMP_UNTIL(client, strstr(assetd_last_error(client), "cannot start"));
    REQUIRE_FAILURE(client, assetd_pump(client, 0), ASSETD_PENDING, "content");
    shell("mv elsewhere content");
    ck_assert(views_pattern(client, load_asset(client, "small"), 1, 5000));
    assetd_disconnect(client);
}

static void *load_small(void *own) {
    REQUIRE(views_pattern(own, load_asset(own, "small"), 1, 5000));
    return NULL;
}

TEST(the_clients_of_several_threads_find_the_same_restarted_daemon) {
    make_content();
    assetd_client *clients[3] = {connect_private()}, *late;
    pthread_t threads[3];
    for (size_t i = 1; i < 3; i++)
        ck_assert_int_eq(assetd_connect_same(clients[0], &clients[i]), ASSETD_OK);
    kill_private_daemon();
    for (size_t i = 0; i < 3; i++)
        REQUIRE(pthread_create(&threads[i], NULL, load_small, clients[i]) == 0);
    ck_assert_int_eq(assetd_connect_same(clients[0], &late), ASSETD_OK);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);

    write_pattern("mod/extra", 3, 100);
    ck_assert_int_eq(assetd_wait(late, assetd_mount(late, "mod"), -1), ASSETD_OK);
    for (size_t i = 0; i < 3; i++) {
        ck_assert_int_eq(assetd_stat(clients[i], "extra", NULL), ASSETD_OK);
        assetd_disconnect(clients[i]);
    }
    assetd_disconnect(late);
}

static assetd_world *enter_camp(void) {
    assetd_world *world;
    assetd_world_create(client, &(assetd_world_options){.grace_ms = -1}, &world);
    assetd_focus_set(world, 0, &(assetd_focus){.radius = 5});
    ck_assert_str_eq(settle_world(client, world), "ready:camp spawn:camp/chief spawned:camp");
    return world;
}

TEST(focus_points_and_levels_are_restored_and_nothing_spawns_twice) {
    begin();
    assetd_world *world = enter_camp();
    assetd_level_load(world, "menu");
    settle_world(client, world);
    for (int life = 0; life < 2; life++) {
        lose_daemon();
        ck_assert_int_eq(assetd_world_status(world), ASSETD_PENDING);
        regain_daemon();
        ck_assert_str_eq(settle_world(client, world), "");
    }
    ck_assert_int_eq(daemon_number(&server, "client_list.0.cells"), 2);
    assetd_level_unload(world, "menu");
    ck_assert_str_eq(settle_world(client, world), "leaving:menu gone:menu");
    end();
}

TEST(a_focus_that_moved_meanwhile_takes_effect) {
    begin();
    assetd_world *world = enter_camp();
    lose_daemon();
    assetd_focus_set(world, 0, &(assetd_focus){.at = {95}, .radius = 5});
    regain_daemon();
    const char *events = settle_world(client, world);
    REQUIRE_TEXT(events, "despawn:camp/chief leaving:camp");
    REQUIRE_TEXT(events, "ready:cave spawned:cave");
    ck_assert_int_eq(daemon_number(&server, "client_list.0.cells"), 1);
    end();
}

TEST(a_cell_that_was_leaving_returns_only_after_its_confirmation) {
    begin();
    assetd_world *world = enter_camp();
    assetd_cell_reload(world, cell_named("camp"));
    ck_assert_str_eq(read_world_events(client, world, 9, false), "despawn:camp/chief leaving:camp");
    lose_daemon();
    regain_daemon();
    ck_assert_str_eq(read_world_events(client, world, 9, false), "");
    assetd_cell_confirm(world, cell_named("camp"));
    ck_assert_str_eq(settle_world(client, world),
                     "gone:camp ready:camp spawn:camp/chief spawned:camp");
    end();
}

/* With one allocation failing, a call fails at most once, and loses nothing by it. */
#define RETRIED(call)                                                                              \
    REQUIRE((call) == ASSETD_OK ||                                                                 \
            (strstr(assetd_last_error(client), "out of memory") && (call) == ASSETD_OK))

static assetd_status keep(assetd_asset *place, assetd_asset asset) {
    *place = asset;
    return asset.id ? ASSETD_OK : ASSETD_NO_MEMORY;
}

static assetd_status connect_anew(const assetd_options *options) {
    assetd_disconnect(client);
    return assetd_connect(options, &client);
}

static void use_everything(void) {
    assetd_asset all, missing, small;
    assetd_world *world;
    assetd_status status;
    RETRIED(keep(&all, assetd_acquire_group(client, "all", NULL)));
    RETRIED(keep(&missing, assetd_acquire(client, "missing", NULL)));
    RETRIED(assetd_wait(client, all, -1));
    PUMP_UNTIL(NULL, (status = assetd_wait(client, missing, -1)) != ASSETD_NO_MEMORY);
    REQUIRE(status == ASSETD_NOT_FOUND);
    RETRIED(assetd_list(client, "*", NULL, NULL));
    RETRIED(assetd_world_create(client, NULL, &world));
    RETRIED(assetd_focus_set(world, 0, &(assetd_focus){.radius = 5}));
    RETRIED(assetd_level_load(world, "none"));
    const char *events = settle_world(client, world);
    REQUIRE_TEXT(events, "ready:camp spawn:camp/chief spawned:camp");
    REQUIRE_TEXT(events, "failed:none");
    REQUIRE(assetd_member_find(client, all, "small", &small) == ASSETD_OK);
    REQUIRE(views_pattern(client, small, 1, 5000));
    for (assetd_event event; assetd_next_event(client, &event);)
        REQUIRE(event.kind != ASSETD_EVENT_RECONNECTED);
    assetd_world_destroy(world);
}

TEST(any_allocation_may_fail_without_costing_the_connection) {
    begin();
    size_t descriptors = open_descriptors();
    uint64_t nth = 0;
    do {
        faults_arm(FAULT_ALLOCATION, ++nth);
        RETRIED(connect_anew(NULL));
        use_everything();
    } while (faults_disarm(FAULT_ALLOCATION));
    ck_assert(nth > 20 && open_descriptors() == descriptors);
    end();
}

TEST(any_allocation_may_fail_while_a_private_daemon_starts_or_is_replaced) {
    make_content();
    assetd_options options = {.mounts = (const char *[]){"content", NULL},
                              .daemon = built("assetd")};
    size_t descriptors = open_descriptors();
    uint64_t nth = 0;
    do {
        assetd_asset small, large;
        faults_arm(FAULT_ALLOCATION, ++nth);
        RETRIED(connect_anew(&options));
        RETRIED(keep(&small, assetd_acquire(client, "small", NULL)));
        RETRIED(assetd_wait(client, small, -1));
        kill_private_daemon();
        RETRIED(keep(&large, assetd_acquire(client, "large", NULL)));
        RETRIED(assetd_wait(client, large, -1));
        REQUIRE(views_pattern(client, small, 1, 5000));
    } while (faults_disarm(FAULT_ALLOCATION));
    assetd_disconnect(client);
    ck_assert(nth > 8 && open_descriptors() == descriptors && only_child() == 0);
}
