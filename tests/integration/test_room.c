/* Requests that lack room: they wait in order, take it from less urgent loads, or fail by name. */
#include "assetd_stream.h"
#include "support/client_checks.h"

enum { FILES = 300, FILE_BYTES = 64 << 10, MIB = 1 << 20 };

static test_daemon server;
static const char *scratch;
static assetd_client *game, *other;

/* 63 of the numbered files fit under the cap. */
static void begin(const char *flags) {
    scratch = enter_scratch();
    for (size_t i = 0; i <= FILES; i++)
        write_pattern(format("content/%zu", i), i, FILE_BYTES);
    for (size_t mib = 1; mib <= 3; mib++)
        for (int name = 'a'; name <= 'b'; name++)
            write_pattern(format("content/%zu%c", mib, name), mib + (size_t)name, mib * MIB - 8192);
    server = daemon_start("--mount content --set memory.cap=4M %s", flags);
    REQUIRE(assetd_connect(&(assetd_options){.socket = server.socket, .name = "game"}, &game) ==
            ASSETD_OK);
    REQUIRE(assetd_connect(&(assetd_options){.socket = server.socket, .name = "other"}, &other) ==
            ASSETD_OK);
}

static void end(void) {
    assetd_disconnect(game);
    assetd_disconnect(other);
    PUMP_UNTIL(NULL, daemon_number(&server, "memory.leased_bytes") == 0);
    daemon_stop(&server);
}

static assetd_status status_of(assetd_client *client, assetd_asset asset) {
    return assetd_view(client, asset, NULL, NULL);
}

/* Once this returns, the daemon has taken all of the client's messages. */
static void round_trip(assetd_client *client) {
    ck_assert_int_eq(assetd_find_cell(client, "none"), ASSETD_NOT_FOUND);
}

static assetd_asset ask(assetd_client *client, const char *path, assetd_request request) {
    assetd_asset asset = assetd_acquire(client, path, &request);
    round_trip(client);
    return asset;
}

static assetd_status poll_until_done(assetd_client *client, assetd_asset asset) {
    PUMP_UNTIL(client, status_of(client, asset) != ASSETD_PENDING);
    return status_of(client, asset);
}

static const char *const limits[] = {"", "--set limits.client_bytes=3M"};

TEST_CASES(a_queue_of_five_times_the_room_arrives_whole_and_an_urgent_request_passes_it, 2) {
    begin(limits[_i]);
    for (uintptr_t i = 0; i < FILES; i++)
        assetd_acquire(game, format("%zu", i), &(assetd_request){.user = (char *)&server + i});
    assetd_acquire(game, "300", &(assetd_request){.priority = 1, .user = (char *)&server + FILES});
    size_t urgent_place = 0;
    for (size_t done = 0; done <= FILES; done++) {
        assetd_event event;
        PUMP_UNTIL(game, assetd_next_event(game, &event));
        size_t file = (size_t)((char *)event.user - (char *)&server);
        ck_assert_msg(views_pattern(game, event.asset, file, FILE_BYTES), "%s", event.message);
        urgent_place = file == FILES ? done : urgent_place;
        assetd_release(game, event.asset);
    }
    /* Only what had room before it was asked for can be sooner. */
    ck_assert_uint_le(urgent_place, 63);
    end();
}

TEST_CASES(an_urgent_request_takes_the_room_of_loads_that_are_under_way, 2) {
    begin(format("--set budget.tick_hz=1 --set budget.load_ms=0.01 %s", limits[_i]));
    assetd_asset slow = ask(game, "3a", (assetd_request){0});
    assetd_asset urgent = load_asset(game, "3b");
    ck_assert(views_pattern(game, urgent, 3 + 'b', 3 * MIB - 8192));
    ck_assert_int_eq(status_of(game, slow), ASSETD_PENDING);
    assetd_release(game, urgent);
    ck_assert_int_eq(assetd_wait(game, slow, -1), ASSETD_OK);
    ck_assert(views_pattern(game, slow, 3 + 'a', 3 * MIB - 8192));
    end();
}

TEST(freed_room_is_kept_for_the_first_waiter) {
    begin("");
    assetd_asset large = load_asset(other, "2a"), small = load_asset(other, "1a");
    assetd_asset first = ask(game, "3a", (assetd_request){0});
    assetd_release(other, small);
    assetd_asset later = ask(game, "1b", (assetd_request){0});
    round_trip(other);
    ck_assert_int_eq(daemon_number(&server, "memory.leased_bytes"), 2 * MIB - 8192);
    assetd_release(other, large);
    round_trip(other);
    ck_assert_int_eq(poll_until_done(game, first), ASSETD_OK);
    ck_assert_int_eq(poll_until_done(game, later), ASSETD_OK);
    end();
}

TEST(what_is_held_already_needs_no_room_and_a_stream_passes_the_waiters) {
    begin("");
    load_asset(other, "2a");
    assetd_asset first = ask(game, "3a", (assetd_request){0});
    ck_assert_int_eq(poll_until_done(game, assetd_acquire(game, "2a", NULL)), ASSETD_OK);
    assetd_stream *stream;
    char bytes[FILE_BYTES];
    size_t got = 0;
    REQUIRE(assetd_stream_open(game, "7", NULL, &stream) == ASSETD_OK);
    for (size_t copied; got < FILE_BYTES; got += copied)
        PUMP_UNTIL(game,
                   (assetd_stream_read(stream, bytes + got, FILE_BYTES - got, &copied), copied));
    ck_assert(is_pattern(bytes, 7, FILE_BYTES));
    ck_assert_int_eq(status_of(game, first), ASSETD_PENDING);
    assetd_stream_close(stream);
    end();
}

TEST(requests_for_which_no_room_comes_all_fail_and_name_the_holder) {
    begin("");
    load_asset(other, "3a");
    uint64_t start_ns = stopwatch_now_ns();
    assetd_asset assets[100];
    for (size_t i = 0; i < 100; i++) /* two seconds for each would be a hang */
        assets[i] = assetd_acquire(game, i % 2 ? "2a" : "2b", NULL);
    for (size_t i = 0; i < 100; i++)
        REQUIRE_FAILURE(game, poll_until_done(game, assets[i]), ASSETD_NO_ROOM,
                        "client other (pid");
    ck_assert_uint_ge(stopwatch_now_ns() - start_ns, 2 * NS_PER_S);
    end();
}

/* It cannot be a timeout, which would also fail the waiter that came before. */
TEST_CASES(a_request_fails_at_once_if_it_says_so_or_only_its_blocked_client_could_make_room, 4) {
    begin(limits[_i % 2]);
    assetd_asset held = load_asset(game, "3a"), patient = ask(game, "2a", (assetd_request){0});
    assetd_status refusal = _i % 2 ? ASSETD_LIMIT : ASSETD_NO_ROOM;
    if (_i < 2)
        ck_assert_int_eq(assetd_wait(game, assetd_acquire(game, "2b", NULL), -1), refusal);
    else
        ck_assert_int_eq(poll_until_done(game, ask(game, "2b", (assetd_request){.no_wait = true})),
                         refusal);
    assetd_release(game, held);
    ck_assert_int_eq(poll_until_done(game, patient), ASSETD_OK);
    end();
}

TEST(a_blocked_client_waits_for_another_client_to_release) {
    begin("");
    assetd_asset held = load_asset(other, "3a"), asked = assetd_acquire(game, "2a", NULL);
    ck_assert_int_eq(assetd_wait(game, asked, 50), ASSETD_PENDING);
    assetd_release(other, held);
    round_trip(other);
    ck_assert_int_eq(assetd_wait(game, asked, -1), ASSETD_OK);
    end();
}

/* The other client's failure shows that more than two seconds have passed. */
TEST(a_game_in_a_debugger_loses_nothing_and_keeps_no_room_from_others) {
    begin("");
    assetd_asset held = load_asset(other, "3a"), stopped = ask(game, "2a", (assetd_request){0});
    ck_assert_int_eq(poll_until_done(other, assetd_acquire(other, "7", NULL)), ASSETD_OK);
    ck_assert_int_eq(poll_until_done(other, assetd_acquire(other, "2b", NULL)), ASSETD_NO_ROOM);
    round_trip(game);
    assetd_release(other, held);
    round_trip(other);
    ck_assert_int_eq(poll_until_done(game, stopped), ASSETD_OK);
    end();
}

TEST(a_waiter_keeps_the_content_that_it_was_asked_for_in) {
    begin("--set content.client_root=.");
    write_pattern("mod/2a", 9, 100);
    assetd_asset held = load_asset(other, "3a"), asked = ask(game, "2a", (assetd_request){0});
    ck_assert_int_eq(assetd_wait(game, assetd_mount(game, format("%s/mod", scratch)), -1),
                     ASSETD_OK);
    assetd_release(other, held);
    round_trip(other);
    ck_assert_int_eq(poll_until_done(game, asked), ASSETD_OK);
    ck_assert(views_pattern(game, asked, 2 + 'a', 2 * MIB - 8192));
    assetd_event event;
    PUMP_UNTIL(game, assetd_next_event(game, &event) && event.kind == ASSETD_EVENT_CHANGED);
    ck_assert_uint_eq(event.asset.id, asked.id);
    end();
}

TEST(a_waiter_is_asked_for_again_after_a_restart) {
    begin("");
    assetd_asset held = load_asset(other, "3a"), asked = ask(game, "2a", (assetd_request){0});
    assetd_release(other, held);
    daemon_kill(&server);
    daemon_restart(&server);
    PUMP_UNTIL(other, assetd_pump(other, 0) == ASSETD_OK && daemon_number(&server, "clients") == 1);
    ck_assert_int_eq(poll_until_done(game, asked), ASSETD_OK);
    end();
}
