/* What the client answers by itself, and what it then tells the daemon. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/faults.h"
#include "support/mock_daemon.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ARENA_BYTES = 1 << 20 };

static mock_daemon mock;
static assetd_client *client;

static void begin(void) {
    enter_scratch();
    mock_start(&mock, "mock.sock", ARENA_BYTES);
    REQUIRE(mock_connect(&mock, &client) == ASSETD_OK);
}

static void end(void) {
    assetd_disconnect(client);
}

static message expect(message_type type, const char *text) {
    message next = mock_next(&mock, client);
    if (next.type == MESSAGE_DISCARD && type != MESSAGE_DISCARD)
        return expect(type, text);
    ck_assert_int_eq(next.type, type);
    ck_assert_str_eq(next.text, text);
    return next;
}

static void expect_copy(assetd_asset copy, const char *name, uint64_t from, uint32_t member) {
    message sent = expect(MESSAGE_COPY, name);
    ck_assert(sent.copy.id == copy.id && sent.copy.from == from && sent.copy.member == member);
}

static void send_member(uint64_t id, const char *path, uint64_t number, uint32_t flags) {
    MOCK_SEND(&mock, .type = MESSAGE_MEMBER, .text = path,
              .place = {id, 64 * number, number, 100 + number, flags});
}

static void send_ready(uint64_t id, uint64_t size_bytes, uint32_t flags) {
    MOCK_SEND(&mock, .type = MESSAGE_READY,
              .ready = {id, 4096, size_bytes, 50, 77, mock.counters->generation, flags});
    assetd_pump(client, 0);
}

/* An asset that needs itself, "b", and "c", whose answer does not repeat. */
static assetd_asset load_a(void) {
    assetd_asset asset = assetd_acquire(client, "a", NULL);
    expect(MESSAGE_ACQUIRE, "a");
    send_member(asset.id, "a", 1, 0);
    send_member(asset.id, "b", 2, ANSWER_REPEATS);
    send_member(asset.id, "c", 3, 0);
    send_ready(asset.id, 9, ANSWER_REPEATS);
    return asset;
}

static const void *bytes_of(assetd_asset asset) {
    const void *data;
    REQUIRE(assetd_view(client, asset, &data, NULL) == ASSETD_OK);
    return data;
}

static bool is_ready_at_once(const char *path) {
    assetd_asset asset = assetd_acquire(client, path, NULL);
    bool ready = assetd_view(client, asset, NULL, NULL) == ASSETD_OK;
    assetd_release(client, asset);
    return ready;
}

static void answer_barrier(message barrier) {
    MOCK_SEND(&mock, .type = MESSAGE_REPLY, .outcome = {barrier.query.id});
    assetd_pump(client, 0);
}

static void restart(void) {
    mock_die(&mock);
    mock_readmit(&mock, client);
}

TEST(a_new_client_has_read_the_counters_and_has_no_work) {
    begin();
    ck_assert(!is_readable(assetd_descriptor(client), 0));
    end();
}

TEST(a_repeated_request_has_its_own_event_members_and_change) {
    begin();
    assetd_asset first = load_a(), member, own;
    assetd_asset again = assetd_acquire(client, "a", &(assetd_request){.user = &mock});
    ck_assert_ptr_eq(bytes_of(again), bytes_of(first));
    REQUIRE(assetd_member_find(client, first, "c", &member) == ASSETD_OK);
    const void *data = bytes_of(member);
    assetd_release(client, first);
    REQUIRE(assetd_member_find(client, again, "c", &own) == ASSETD_OK);
    ck_assert(own.id != member.id && bytes_of(own) == data);
    uint64_t done, total;
    ck_assert(assetd_progress(client, again, &done, &total) == ASSETD_OK && done == 50 &&
              total == 50);
    expect_copy(again, "a", first.id, COPY_WHOLE);
    ck_assert_uint_eq(expect(MESSAGE_RELEASE, "").lease.id, first.id);
    ck_assert(is_ready_at_once("a") && is_ready_at_once("b") && !is_ready_at_once("c"));
    expect(0, "");

    MOCK_SEND(&mock, .type = MESSAGE_CHANGED, .lease.id = again.id);
    assetd_pump(client, 0);
    assetd_event event;
    for (unsigned kind = ASSETD_EVENT_READY; kind <= ASSETD_EVENT_CHANGED; kind += 2)
        ck_assert(assetd_next_event(client, &event) && event.kind == kind &&
                  event.asset.id == again.id && event.user == &mock);
    ck_assert(!assetd_next_event(client, &event) && !is_ready_at_once("a"));
    end();
}

TEST_CASES(a_copied_member_is_restored_with_its_own_version, 2) {
    begin();
    assetd_asset parent = load_a(), b = assetd_acquire(client, "b", NULL);
    mock.arena[128] = 'b';
    const char *data = bytes_of(b);
    assetd_release(client, parent);
    if (_i)
        expect_copy(b, "b", parent.id, 1);
    restart();
    message restored = expect(MESSAGE_ACQUIRE, "b");
    ck_assert(restored.acquire.flags == ACQUIRE_RESTORED && restored.acquire.version == 102);
    /* The new daemon happens to be in a generation of the same number. */
    ck_assert(*data == 'b' && !is_ready_at_once("b"));
    end();
}

TEST(a_copy_that_is_copied_is_sent_even_if_it_was_released) {
    begin();
    assetd_asset first = load_a(), second = assetd_acquire(client, "a", NULL);
    assetd_release(client, first);
    assetd_asset third = assetd_acquire(client, "b", NULL);
    assetd_release(client, second);
    expect_copy(second, "a", first.id, COPY_WHOLE);
    ck_assert_uint_eq(expect(MESSAGE_RELEASE, "").lease.id, first.id);
    expect_copy(third, "b", second.id, 1);
    ck_assert_uint_eq(expect(MESSAGE_RELEASE, "").lease.id, second.id);
    expect(0, "");
    end();
}

TEST(a_cells_member_is_copied_before_its_world_closes) {
    begin();
    assetd_world *world;
    REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
    expect(MESSAGE_WORLD_OPEN, "");
    expect(MESSAGE_WORLD_APPLY, "");
    uint64_t cell = PROTOCOL_DAEMON_ID | 5;
    MOCK_SEND(&mock, .type = MESSAGE_CELL, .text = "camp", .cell.id = cell);
    send_member(cell, "b", 2, ANSWER_REPEATS);
    send_ready(cell, 512, 0);
    assetd_asset b = assetd_acquire(client, "b", NULL);
    assetd_world_destroy(world);
    expect_copy(b, "b", cell, 0);
    expect(MESSAGE_WORLD_CLOSE, "");
    end();
}

TEST(the_daemon_is_asked_in_a_new_generation_at_the_limit_and_for_another_kind) {
    begin();
    load_a();
    assetd_asset group = assetd_acquire_group(client, "a", NULL);
    ck_assert_int_eq(assetd_view(client, group, NULL, NULL), ASSETD_PENDING);
    assetd_release(client, group);
    mock.counters->most_leases = 5; /* "a" and its two members, twice, are six */
    ck_assert(!is_ready_at_once("a"));
    mock.counters->most_leases = 6;
    ck_assert(is_ready_at_once("a"));
    mock.counters->most_leases = 99;
    mock.counters->generation++;
    ck_assert(!is_ready_at_once("a") && !is_ready_at_once("b"));
    load_a();
    ck_assert(is_ready_at_once("a") && is_ready_at_once("b"));
    end();
}

TEST(nothing_is_answered_locally_until_the_daemon_has_seen_the_last_mount_or_unmount) {
    begin();
    load_a();
    assetd_asset mod = assetd_mount(client, "/mod");
    ck_assert(!is_ready_at_once("a"));
    expect(MESSAGE_ACQUIRE, "/mod");
    message after_mount = expect(MESSAGE_QUERY, "");
    assetd_release(client, mod);
    expect(MESSAGE_RELEASE, "");
    message after_unmount = expect(MESSAGE_QUERY, "");
    answer_barrier(after_mount);
    ck_assert(!is_ready_at_once("a"));
    answer_barrier(after_unmount);
    ck_assert(is_ready_at_once("a"));
    end();
}

TEST(mounts_return_in_their_order) {
    begin();
    assetd_asset top = assetd_mount(client, "/top"), low = assetd_mount_below(client, "/low");
    for (int life = 0; life < 2; life++) {
        ck_assert_int_eq(expect(MESSAGE_ACQUIRE, "/top").acquire.flags, 0);
        ck_assert_int_eq(expect(MESSAGE_ACQUIRE, "/low").acquire.flags, ACQUIRE_BELOW);
        expect(MESSAGE_QUERY, "");
        send_ready(top.id, 0, 0);
        send_ready(low.id, 0, 0);
        restart();
    }
    end();
}

TEST(a_copy_that_finds_no_memory_goes_to_the_daemon_or_fails_cleanly) {
    begin();
    load_a();
    for (uint64_t nth = 1;; nth++) {
        faults_arm(FAULT_ALLOCATION, nth);
        assetd_asset again = assetd_acquire(client, "a", NULL);
        bool failed = faults_disarm(FAULT_ALLOCATION);
        assetd_status status = assetd_member_find(client, again, "c", NULL);
        REQUIRE(status == (!failed ? ASSETD_OK : again.id ? ASSETD_PENDING : ASSETD_STALE));
        assetd_release(client, again);
        REQUIRE(is_ready_at_once("b"));
        if (!failed)
            break;
    }
    end();
}

/* Stat and the index */

static size_t indexes_wanted;

static void *answer_stat(void *unused) {
    message query;
    while (is_readable(mock.socket, mock.cursor < mock.packet_bytes ? 0 : -1),
           (query = mock_next(&mock, NULL)).type != MESSAGE_QUERY)
        indexes_wanted += query.type == MESSAGE_WANT_INDEX;
    struct __attribute__((packed)) {
        listed_entry entry;
        char path[2];
        stat_details details;
        char mount[4];
    } record = {{7, 0, 1}, "a", {1234, 3}, "mod"};
    message reply = {.type = MESSAGE_REPLY,
                     .text = (char *)&record,
                     .text_bytes = sizeof record,
                     .outcome.id = query.query.id};
    REQUIRE(message_send(mock.socket, &reply, -1));
    return unused;
}

static assetd_entry stat_a(void) {
    pthread_t thread;
    assetd_entry entry;
    REQUIRE(pthread_create(&thread, NULL, answer_stat, NULL) == 0);
    REQUIRE(assetd_stat(client, "a", &entry) == ASSETD_OK && entry.size_bytes == 7);
    pthread_join(thread, NULL);
    return entry;
}

static bool index_is_mapped(void) {
    return strstr(shell("cat /proc/%d/maps", getpid()).out, "mock-index") != NULL;
}

TEST(stat_gives_the_time_and_the_mount) {
    begin();
    assetd_entry entry = stat_a();
    ck_assert(entry.modified_s == 1234 && strcmp(entry.mount, "mod") == 0);
    ck_assert_uint_eq(indexes_wanted, 1);
    end();
}

TEST(an_index_is_asked_for_once_in_a_generation_and_unmapped_in_steps) {
    begin();
    size_t descriptors = open_descriptors();
    stat_a();
    stat_a();
    mock_send_index(&mock, 1, 64 << 20);
    stat_a();
    ck_assert(indexes_wanted == 1 && index_is_mapped());
    mock.counters->generation++;
    size_t pumps = 0;
    for (; !is_readable(mock.socket, 0); pumps++)
        assetd_pump(client, 1);
    ck_assert(pumps > 1 && !index_is_mapped());
    expect(MESSAGE_DISCARD, "");
    ck_assert_uint_eq(open_descriptors(), descriptors);

    stat_a();
    mock_send_index(&mock, 2, 0);
    stat_a();
    stat_a();
    ck_assert_uint_eq(indexes_wanted, 2);
    end();
}

TEST(a_process_with_no_free_descriptor_does_without_the_index) {
    begin();
    stat_a();
    mock_send_index(&mock, 1, 4096);
    struct rlimit before;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &before) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, before.rlim_max}) == 0);
    assetd_status status = assetd_pump(client, 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &before) == 0 && status == ASSETD_OK);
    stat_a();
    ck_assert(indexes_wanted == 1 && !index_is_mapped());
    end();
}
