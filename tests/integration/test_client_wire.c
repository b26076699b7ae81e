/* What the client puts on the socket, and what it makes of a daemon that misbehaves or races. */
#include "base/array.h"
#include "protocol/blueprint.h"
#include "src/assets/state/client.h"
#include "support/client_checks.h"
#include "support/mock_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ARENA_BYTES = 64 << 20, PAGE_BYTES = 4096 };
#define CELL_ID(number) (PROTOCOL_DAEMON_ID | (number))

static mock_daemon mock;
static assetd_client *client;

static void begin(void) {
    enter_scratch();
    mock_start(&mock, "mock.sock", ARENA_BYTES);
    REQUIRE(mock_connect(&mock, &client) == ASSETD_OK);
}

static message expect(message_type type, const char *text) {
    message next = mock_next(&mock, client);
    ck_assert_int_eq(next.type, type);
    ck_assert_str_eq(next.text, text);
    return next;
}

static void expect_silence(void) {
    expect(0, "");
}

static void answer(uint64_t id, uint64_t offset, uint64_t size_bytes) {
    MOCK_SEND(&mock, .type = MESSAGE_READY, .ready = {id, offset, size_bytes, size_bytes, 77});
    assetd_pump(client, 0);
}

static assetd_asset load_at(uint64_t offset, uint64_t size_bytes) {
    assetd_asset asset = assetd_acquire(client, "loaded", NULL);
    answer(expect(MESSAGE_ACQUIRE, "loaded").acquire.id, offset, size_bytes);
    return asset;
}

static const char *bytes_of(assetd_asset asset) {
    const void *data;
    REQUIRE(assetd_view(client, asset, &data, NULL) == ASSETD_OK);
    return data;
}

TEST(calls_go_out_in_order_at_the_pump_and_cancelled_ones_never) {
    begin();
    assetd_asset first = assetd_acquire(client, "first", NULL);
    assetd_release(client, assetd_acquire(client, "cancelled", NULL));
    assetd_mount(client, "/mod");
    assetd_acquire_group(client, "menu", NULL);
    assetd_reschedule(client, first, &(assetd_request){.priority = 9, .deadline_ms = 60000});
    ck_assert(!is_readable(mock.socket, 0));

    message sent = expect(MESSAGE_ACQUIRE, "first");
    ck_assert_int_eq(sent.acquire.priority, 9);
    ck_assert(sent.acquire.deadline_ms > 0 && sent.acquire.deadline_ms <= 60000);
    ck_assert_int_eq(expect(MESSAGE_ACQUIRE, "/mod").acquire.kind, LEASE_MOUNT);
    expect(MESSAGE_QUERY, "");
    ck_assert_int_eq(expect(MESSAGE_ACQUIRE, "menu").acquire.kind, LEASE_GROUP);
    assetd_release(client, first);
    ck_assert_uint_eq(expect(MESSAGE_RELEASE, "").lease.id, sent.acquire.id);
    expect_silence();
}

TEST(a_deadline_that_has_passed_is_still_a_deadline) {
    begin();
    assetd_acquire(client, "late", &(assetd_request){.deadline_ms = 1});
    uint64_t passed_ns = stopwatch_now_ns() + 2 * NS_PER_MS;
    PUMP_UNTIL(NULL, stopwatch_now_ns() > passed_ns);
    ck_assert_uint_eq(expect(MESSAGE_ACQUIRE, "late").acquire.deadline_ms, 1);
}

TEST(a_wait_that_runs_out_puts_the_budget_back) {
    begin();
    ck_assert_int_eq(assetd_wait(client, assetd_acquire(client, "slow", NULL), 2), ASSETD_PENDING);
    ck_assert_int_eq(expect(MESSAGE_ACQUIRE, "slow").acquire.flags, ACQUIRE_WAITED);
    message last = mock_next(&mock, NULL);
    ck_assert(last.type == MESSAGE_RESCHEDULE && last.acquire.flags == 0);
}

TEST(a_full_socket_loses_nothing_and_wakes_the_descriptor_when_it_drains) {
    enum { COUNT = 20000 };
    begin();
    int descriptor = assetd_descriptor(client);
    for (int i = 0; i < COUNT; i++)
        assetd_acquire(client, "asset", &(assetd_request){.priority = i});
    ck_assert_int_eq(assetd_pump(client, 0), ASSETD_OK);
    ck_assert(!is_readable(descriptor, 0));
    for (int i = 0; i < COUNT; i++) {
        message next = mock_next(&mock, NULL);
        if (next.type == 0) {
            REQUIRE(is_readable(descriptor, 0));
            next = mock_next(&mock, client);
        }
        REQUIRE(next.type == MESSAGE_ACQUIRE && next.acquire.priority == i);
    }
}

TEST(a_tiny_budget_leaves_work_for_the_next_pump_and_still_advances) {
    enum { COUNT = 200 };
    begin();
    assetd_asset assets[COUNT];
    for (int i = 0; i < COUNT; i++)
        assets[i] = assetd_acquire(client, "asset", NULL);
    for (int i = 0; i < COUNT; i++)
        MOCK_SEND(&mock, .type = MESSAGE_READY,
                  .ready.id = expect(MESSAGE_ACQUIRE, "asset").lease.id);
    assetd_pump(client, 1);
    ck_assert_int_eq(assetd_view(client, assets[0], NULL, NULL), ASSETD_OK);
    ck_assert_int_eq(assetd_view(client, assets[COUNT - 1], NULL, NULL), ASSETD_PENDING);
}

TEST(progress_never_goes_back_and_completes_only_with_the_bytes) {
    static const uint64_t steps[][4] = {
        {40, 100, 40, 100}, {10, 100, 40, 100}, {100, 100, 99, 100}, {0, 50, 99, 100}};
    begin();
    assetd_asset group = assetd_acquire_group(client, "menu", NULL);
    uint64_t id = expect(MESSAGE_ACQUIRE, "menu").acquire.id, done, total;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        MOCK_SEND(&mock, .type = MESSAGE_PROGRESS, .progress = {id, steps[i][0], steps[i][1]});
        assetd_pump(client, 0);
        ck_assert_int_eq(assetd_progress(client, group, &done, &total), ASSETD_PENDING);
        ck_assert(done == steps[i][2] && total == steps[i][3]);
    }
    answer(id, 0, 0);
    ck_assert_int_eq(assetd_progress(client, group, &done, &total), ASSETD_OK);
    ck_assert(done == 99 && total == 99);
}

TEST(a_refusal_is_not_lost_behind_the_hang_up) {
    enter_scratch();
    mock_start(&mock, "mock.sock", ARENA_BYTES);
    mock.answer =
        &(message){.type = MESSAGE_ERROR, .text = "not you", .outcome.status = ASSETD_DENIED};
    REQUIRE_FAILURE(client, mock_connect(&mock, &client), ASSETD_DENIED, "not you");
    assetd_disconnect(client);
    mock.answer = &(message){.type = MESSAGE_PROGRESS};
    REQUIRE_FAILURE(client, mock_connect(&mock, &client), ASSETD_PROTOCOL, "is not assetd");
    assetd_disconnect(client);
    mock.answer = NULL;
    mock.arena_bytes *= 2;
    REQUIRE_FAILURE(client, mock_connect(&mock, &client), ASSETD_PROTOCOL, "size that it declares");
}

static const message other_protocol = {
    .type = MESSAGE_ERROR, .text = "the protocols differ", .outcome.status = ASSETD_UNSUPPORTED};

TEST(a_daemon_of_another_protocol_fails_the_connect) {
    enter_scratch();
    mock_start(&mock, "mock.sock", ARENA_BYTES);
    mock.answer = &other_protocol;
    REQUIRE_FAILURE(client, mock_connect(&mock, &client), ASSETD_UNSUPPORTED, "restart the older");
    REQUIRE_TEXT(assetd_last_error(client), other_protocol.text);
    assetd_disconnect(client);
}

TEST(a_daemon_of_another_protocol_ends_the_reconnecting_and_the_views_stay) {
    begin();
    memcpy(mock.arena + 64, "kept", 4);
    assetd_asset kept = load_at(64, 4), pending = assetd_acquire(client, "pending", NULL);
    const char *view = bytes_of(kept);
    mock_die(&mock);
    mock.answer = &other_protocol;
    mock_greet_again(&mock, client);
    REQUIRE_FAILURE(client, assetd_pump(client, 0), ASSETD_UNSUPPORTED, "restart the older");
    REQUIRE_FAILURE(client, assetd_wait(client, pending, -1), ASSETD_UNSUPPORTED,
                    "restart the older");
    REQUIRE_FAILURE(client, assetd_stat(client, "any", NULL), ASSETD_UNSUPPORTED,
                    "restart the older");
    ck_assert(bytes_of(kept) == view && strcmp(view, "kept") == 0);
    ck_assert(!is_readable(mock.listener, 0));
    assetd_disconnect(client);
}

static const struct {
    message message;
    int raw_bytes; /* if the message has no type */
    assetd_status status;
    const char *cause;
} offences[] = {
    {{.type = MESSAGE_ERROR, .text = "\033[2J", .outcome.status = ASSETD_LIMIT},
     0,
     ASSETD_LIMIT,
     "\\x1b[2J"},
    {{.type = MESSAGE_READY, .ready = {0, ARENA_BYTES - 64, 64}}, 0, ASSETD_PROTOCOL, "no place"},
    {{.type = MESSAGE_READY, .ready = {0, 64, UINT64_MAX}}, 0, ASSETD_PROTOCOL, "no place"},
    {{.type = MESSAGE_MEMBER, .place = {0, 8, 1}}, 0, ASSETD_PROTOCOL, "no place"},
    {{.type = MESSAGE_FAILED, .outcome.status = ASSETD_OK}, 0, ASSETD_PROTOCOL, "the status 0"},
    {{.type = 999}, 0, ASSETD_PROTOCOL, "no answer has the type 999"},
    {{0}, 0, ASSETD_PROTOCOL, "empty"},
    {{0}, 5, ASSETD_PROTOCOL, "cut short"},
    {{0}, PROTOCOL_PACKET_BYTES + 8, ASSETD_PROTOCOL, "too long"},
};

TEST_CASES(an_error_fails_what_is_pending_but_keeps_the_socket_and_views, COUNT_OF(offences)) {
    begin();
    memcpy(mock.arena + 64, "kept", 4);
    assetd_asset kept = load_at(64, 4), pending = assetd_acquire(client, "pending", NULL);
    message offence = offences[_i].message;
    offence.lease.id = expect(MESSAGE_ACQUIRE, "pending").acquire.id;
    if (offence.type)
        mock_send(&mock, offence);
    else
        REQUIRE(packet_send(mock.socket, mock.arena, (size_t)offences[_i].raw_bytes, -1));

    REQUIRE_FAILURE(client, assetd_wait(client, pending, -1), offences[_i].status,
                    offences[_i].cause);
    REQUIRE_FAILURE(client, assetd_pump(client, 0), offences[_i].status, offences[_i].cause);
    ck_assert_int_eq(assetd_stat(client, "any", NULL), offences[_i].status);
    ck_assert_uint_eq(assetd_acquire(client, "more", NULL).id, 0);
    ck_assert_str_eq(bytes_of(kept), "kept");
    struct pollfd hang_up = {.fd = mock.socket, .events = POLLRDHUP};
    ck_assert_int_eq(poll(&hang_up, 1, 0), 0);
    assetd_disconnect(client);
    ck_assert_int_eq(poll(&hang_up, 1, 0), 1);
}

TEST(unknown_ids_are_skipped) {
    begin();
    MOCK_SEND(&mock, .type = MESSAGE_READY, .ready = {12345, 1, UINT64_MAX});
    MOCK_SEND(&mock, .type = MESSAGE_CELL_LEAVE, .lease.id = CELL_ID(1));
    ck_assert_int_eq(assetd_pump(client, 0), ASSETD_OK);
    ck_assert(!assetd_next_event(client, &(assetd_event){0}));
}

TEST(unread_reload_failures_do_not_pile_up) {
    begin();
    for (int i = 1; i <= 3; i++)
        MOCK_SEND(&mock, .type = MESSAGE_RELOAD_FAILED, .text = format("try %d", i),
                  .outcome.status = ASSETD_INVALID);
    assetd_pump(client, 0);
    assetd_event event;
    ck_assert(assetd_next_event(client, &event) && event.kind == ASSETD_EVENT_RELOAD_FAILED);
    ck_assert_str_eq(event.message, "try 3");
    ck_assert(!assetd_next_event(client, &event));
}

/* They take several of a stat's brief pumps to read. */
TEST(a_stat_waits_for_a_daemon_that_is_still_answering_earlier_requests) {
    begin();
    static char packet[PROTOCOL_PACKET_BYTES], text[1001];
    message earlier = {.type = MESSAGE_RELOAD_FAILED,
                       .text = memset(text, '\033', sizeof text - 1),
                       .text_bytes = sizeof text - 1,
                       .outcome.status = ASSETD_INVALID};
    size_t size_bytes = 0;
    for (; size_bytes + message_bytes(&earlier) <= sizeof packet;
         size_bytes += message_bytes(&earlier))
        message_write(&earlier, packet + size_bytes);
    for (size_t sent_bytes = 0; sent_bytes < 128 << 10; sent_bytes += size_bytes)
        REQUIRE(packet_send(mock.socket, packet, size_bytes, -1));
    MOCK_SEND(&mock, .type = MESSAGE_REPLY, .text = "none",
              .outcome = {client->query.id + 1, ASSETD_NOT_FOUND});
    client->patience_ns = 1;
    ck_assert_int_eq(assetd_stat(client, "a", NULL), ASSETD_NOT_FOUND);
}

/* Answers an unknown request for longer than the client's patience, and then falls silent. */
static void *answer_slowly(void *is_done) {
    for (int i = 0; i < 35; i++) {
        MOCK_SEND(&mock, .type = MESSAGE_PROGRESS, .progress.id = 12345);
        usleep(100000);
    }
    *(atomic_bool *)is_done = true;
    return NULL;
}

/* Releases that it left unsent would hold their bytes until the last unpin. */
TEST(a_disconnect_with_pins_waits_for_a_busy_daemon_and_not_for_a_silent_one) {
    begin();
    assetd_pinned *pin;
    REQUIRE(assetd_pin(client, load_at(0, 10), &pin) == ASSETD_OK);
    atomic_bool is_done = false;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, answer_slowly, &is_done) == 0);
    assetd_disconnect(client);
    ck_assert(is_done);
    pthread_join(thread, NULL);
    assetd_unpin(pin);
}

TEST(pool_reports_are_coalesced_and_the_last_one_wakes_the_descriptor) {
    begin();
    assetd_asset orc = assetd_acquire_blueprint(client, "orc", NULL);
    expect(MESSAGE_ACQUIRE, "orc");
    int descriptor = assetd_descriptor(client);
    uint64_t start_ns = stopwatch_now_ns();
    for (uint32_t last = 1000; last <= 2000; last += 1000) {
        for (uint32_t live = 0; live <= last; live++)
            assetd_report_pool(client, orc, &(assetd_pool_report){.live = live});
        ck_assert(is_readable(descriptor, 60000));
        ck_assert_uint_eq(expect(MESSAGE_POOL, "").pool.live, last);
        expect_silence();
    }
    ck_assert_uint_ge(stopwatch_now_ns() - start_ns, 100 * NS_PER_MS);
    ck_assert(!is_readable(descriptor, 0));
}

TEST(the_arena_is_read_only_out_of_core_dumps_and_not_filled_by_mlockall) {
    enter_scratch();
    mock_start(&mock, "mock.sock", ARENA_BYTES);
    REQUIRE(mock_connect(&mock, &client) == ASSETD_OK);
    mock_die(&mock);
    /* Directly, since the sanitizers replace mlockall with nothing. */
    REQUIRE(syscall(SYS_mlockall, MCL_FUTURE) == 0);
    mock_readmit(&mock, client);
    syscall(SYS_munlockall);
    expect(MESSAGE_DISCARD, "");
    struct stat about;
    ck_assert(fstat(mock.arena_file, &about) == 0 && about.st_blocks == 0);
    const char *data = bytes_of(load_at(0, 1));
    REQUIRE_TEXT(mapping_line(data, ""), " r--s ");
    REQUIRE_TEXT(mapping_line(data, "VmFlags"), " dd ");
}

TEST(a_new_daemon_hears_of_mounts_then_burst_then_pending_then_loaded_then_pools) {
    begin();
    assetd_asset orc = assetd_acquire_blueprint(client, "orc", NULL);
    answer(expect(MESSAGE_ACQUIRE, "orc").acquire.id, 64, 8);
    assetd_report_pool(client, orc, &(assetd_pool_report){.idle = 5});
    expect(MESSAGE_POOL, "");
    assetd_asset group = assetd_acquire_group(client, "menu", NULL);
    uint64_t id = expect(MESSAGE_ACQUIRE, "menu").acquire.id;
    MOCK_SEND(&mock, .type = MESSAGE_MEMBER, .text = "old", .place = {id, 128, 1});
    assetd_burst(client, true);
    assetd_mount(client, "/mod");
    assetd_pump(client, 0);

    mock_die(&mock);
    mock_readmit(&mock, client);
    expect(MESSAGE_DISCARD, "");
    ck_assert_int_eq(expect(MESSAGE_ACQUIRE, "/mod").acquire.flags, 0);
    expect(MESSAGE_QUERY, "");
    ck_assert(expect(MESSAGE_BURST, "").toggle.on);
    id = expect(MESSAGE_ACQUIRE, "menu").acquire.id;
    message restored = expect(MESSAGE_ACQUIRE, "orc");
    ck_assert(restored.acquire.flags == ACQUIRE_RESTORED && restored.acquire.version == 77);
    message report;
    PUMP_UNTIL(NULL, (report = mock_next(&mock, client)).type == MESSAGE_POOL);
    ck_assert_uint_eq(report.pool.idle, 5);
    answer(id, 0, 0);
    ck_assert_int_eq(assetd_member(client, group, 0, NULL, NULL), ASSETD_NOT_FOUND);
}

/* Old arenas */

enum { SCATTERED = 1500, STRIDE_BYTES = 2 * PAGE_BYTES };

static bool is_locked(int arena, size_t offset) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)offset, .l_len = 1};
    REQUIRE(fcntl(arena, F_OFD_GETLK, &lock) == 0);
    return lock.l_type != F_UNLCK;
}

TEST(scattered_views_are_all_named_and_only_the_gaps_are_unlocked_in_steps) {
    begin();
    int arena = open(format("/proc/self/fd/%d", mock.arena_file), O_RDONLY);
    assetd_acquire_group(client, "few", NULL);
    uint64_t id = expect(MESSAGE_ACQUIRE, "few").acquire.id;
    for (size_t i = 0; i < SCATTERED; i++) {
        /* The first one's zero byte is in the next page. */
        MOCK_SEND(&mock, .type = MESSAGE_MEMBER, .text = format("%zu", i),
                  .place = {id, i * STRIDE_BYTES, i == 0 ? PAGE_BYTES : 1});
        assetd_pump(client, 0);
    }
    answer(id, 0, 0);
    mock_die(&mock);
    assetd_pump(client, 1);
    ck_assert(is_locked(arena, ARENA_BYTES - 1));
    mock_readmit(&mock, client);
    expect(MESSAGE_DISCARD, "");
    expect(MESSAGE_ACQUIRE, "few");
    for (size_t i = 0; i < SCATTERED; i++) {
        ck_assert_uint_eq(expect(MESSAGE_OLD_PLACE, "").old_place.offset, i * STRIDE_BYTES);
        ck_assert(is_locked(arena, i * STRIDE_BYTES));
        ck_assert(is_locked(arena, i * STRIDE_BYTES + PAGE_BYTES) == (i == 0));
    }
    expect_silence();
    ck_assert(!is_locked(arena, ARENA_BYTES - 1));
}

/* Worlds */

static assetd_world *open_world(const assetd_world_options *options, uint32_t *number) {
    assetd_world *world;
    REQUIRE(assetd_world_create(client, options, &world) == ASSETD_OK);
    *number = expect(MESSAGE_WORLD_OPEN, "").world.world;
    expect(MESSAGE_WORLD_APPLY, "");
    return world;
}

/* An arena of zeros is a blueprint with nothing in it. */
static void offer(uint32_t world, uint64_t id, const char *name) {
    MOCK_SEND(&mock, .type = MESSAGE_CELL, .text = name, .cell = {id, world});
    answer(id, 0, sizeof(blueprint_header));
}

TEST(defaults_are_applied_and_only_the_last_position_is_sent) {
    begin();
    assetd_world *world;
    assetd_world_create(client, &(assetd_world_options){.lookahead_ms = -1}, &world);
    for (int x = 0; x <= 9; x++)
        assetd_focus_set(world, 7, &(assetd_focus){.at = {x}, .radius = 50});
    assetd_level_load(world, "never");
    assetd_level_unload(world, "never");
    message open = expect(MESSAGE_WORLD_OPEN, ""), focus = expect(MESSAGE_FOCUS, "");
    ck_assert(open.world.grace_ms == 2000 && open.world.lookahead_ms == 0);
    ck_assert(focus.focus.id == 7 && focus.focus.at[0] == 9 && focus.focus.margin == 5);
    uint64_t serial = expect(MESSAGE_WORLD_APPLY, "").settle.serial;

    MOCK_SEND(&mock, .type = MESSAGE_SETTLE, .settle = {open.world.world, 1, serial - 1});
    expect_silence();
    ck_assert_int_eq(assetd_world_status(world), ASSETD_PENDING);
    MOCK_SEND(&mock, .type = MESSAGE_SETTLE, .settle = {open.world.world, 1, serial});
    assetd_focus_set(world, 7, &(assetd_focus){.at = {9}, .radius = 50});
    expect_silence();
    ck_assert_int_eq(assetd_world_status(world), ASSETD_OK);
}

TEST(a_world_that_reuses_a_number_does_not_take_the_old_worlds_cells) {
    begin();
    assetd_world *worlds[PROTOCOL_WORLDS], *next;
    uint32_t number;
    for (size_t i = 0; i < PROTOCOL_WORLDS; i++)
        worlds[i] = open_world(NULL, &number);
    REQUIRE_FAILURE(client, assetd_world_create(client, NULL, &next), ASSETD_LIMIT, "64 worlds");
    assetd_world_destroy(worlds[PROTOCOL_WORLDS - 1]);
    ck_assert_int_eq(assetd_world_create(client, NULL, &next), ASSETD_OK);
    assetd_level_load(next, "new");
    expect(MESSAGE_WORLD_CLOSE, "");
    uint64_t barrier = expect(MESSAGE_QUERY, "").query.id;

    offer(number, CELL_ID(1), "old");
    ck_assert_uint_eq(expect(MESSAGE_RELEASE, "").lease.id, CELL_ID(1));
    MOCK_SEND(&mock, .type = MESSAGE_REPLY, .outcome.id = barrier);
    ck_assert_uint_eq(expect(MESSAGE_WORLD_OPEN, "").world.world, number);
    expect(MESSAGE_LEVEL, "new");
    offer(number, CELL_ID(2), "new");
    ck_assert_str_eq(read_world_events(client, next, 9, true), "ready:new spawned:new");
    assetd_disconnect(client);
}

TEST(a_leave_that_crosses_a_reload_is_skipped) {
    begin();
    uint32_t number;
    assetd_world *world = open_world(NULL, &number);
    offer(number, CELL_ID(1), "camp");
    read_world_events(client, world, 9, true);
    assetd_cell_reload(world, cell_named("camp"));
    ck_assert_str_eq(read_world_events(client, world, 9, true), "leaving:camp gone:camp");
    MOCK_SEND(&mock, .type = MESSAGE_CELL_LEAVE, .lease.id = CELL_ID(1));
    expect(MESSAGE_RELEASE, "");
    expect(MESSAGE_WORLD_APPLY, "");
    expect_silence();
    ck_assert_str_eq(read_world_events(client, world, 9, true), "");
}

TEST(unread_failures_of_one_cell_do_not_pile_up) {
    begin();
    uint32_t number;
    assetd_world *world = open_world(NULL, &number);
    for (int i = 1; i <= 3; i++) {
        MOCK_SEND(&mock, .type = MESSAGE_CELL, .text = "camp", .cell = {CELL_ID(i), number});
        MOCK_SEND(&mock, .type = MESSAGE_FAILED, .text = format("try %d", i),
                  .outcome = {CELL_ID(i), ASSETD_NO_ROOM});
    }
    expect_silence();
    ck_assert_str_eq(read_world_events(client, world, 9, true), "failed:camp(7: try 3)");
}

TEST(a_cell_whose_blueprint_is_out_of_range_fails) {
    begin();
    uint32_t number;
    assetd_world *world = open_world(NULL, &number);
    *(blueprint_header *)mock.arena = (blueprint_header){.nodes_at = 64, .node_count = UINT32_MAX};
    offer(number, CELL_ID(1), "camp");
    REQUIRE_TEXT(read_world_events(client, world, 9, true),
                 "failed:camp(13: the daemon's blueprint");
    ck_assert_int_eq(assetd_world_status(world), ASSETD_PROTOCOL);
}

TEST(a_new_daemon_hears_of_a_world_then_its_cells_then_its_wishes) {
    begin();
    uint32_t number;
    assetd_world *world = open_world(NULL, &number);
    assetd_focus_set(world, 0, &(assetd_focus){.radius = 1});
    assetd_level_load(world, "stays");
    offer(number, CELL_ID(1), "stays");
    offer(number, CELL_ID(2), "goes");
    read_world_events(client, world, 9, false);
    MOCK_SEND(&mock, .type = MESSAGE_CELL_LEAVE, .lease.id = CELL_ID(2));
    MOCK_SEND(&mock, .type = MESSAGE_CELL, .text = "half", .cell = {CELL_ID(3), number});

    mock_die(&mock);
    mock_readmit(&mock, client);
    expect(MESSAGE_DISCARD, "");
    expect(MESSAGE_WORLD_OPEN, "");
    message stays = expect(MESSAGE_ACQUIRE, "stays");
    ck_assert_uint_eq(expect(MESSAGE_OLD_PLACE, "").old_place.id, stays.acquire.id);
    message goes = expect(MESSAGE_ACQUIRE, "goes");
    ck_assert_uint_eq(expect(MESSAGE_OLD_PLACE, "").old_place.id, goes.acquire.id);
    ck_assert(stays.acquire.kind == LEASE_CELL && stays.acquire.flags == ACQUIRE_RESTORED);
    ck_assert(stays.acquire.version == 77 && !(stays.acquire.id & PROTOCOL_DAEMON_ID));
    ck_assert_int_eq(goes.acquire.flags, ACQUIRE_RESTORED | ACQUIRE_LEAVING);
    expect(MESSAGE_FOCUS, "");
    expect(MESSAGE_LEVEL, "stays");
    expect(MESSAGE_WORLD_APPLY, "");
    ck_assert_str_eq(read_world_events(client, world, 9, true), "leaving:goes gone:goes");
    ck_assert_uint_eq(expect(MESSAGE_RELEASE, "").lease.id, goes.acquire.id);
}
