/* The calls of assetd.h on a running daemon. */
#include "support/client_checks.h"
#include "support/faults.h"

#include <stdlib.h>

static test_daemon server;
static assetd_client *client;

static void begin(void) {
    enter_scratch();
    write_pattern("content/orc.md3", 1, 70000);
    write_pattern("content/skins/orc.png", 2, 300);
    write_pattern("content/skins/elf.png", 3, 4096);
    write_text("content/empty", "");
    write_text("game.json", "{\"version\": 1, \"groups\": {\"skins\": [\"skins/*\"]},"
                            "\"assets\": {\"orc.md3\": {\"needs\": [\"skins/orc.png\"]},"
                            "\"skins/orc.png\": {\"needs\": [\"orc.md3\"]}}}");
    server = daemon_start("--mount content --manifest game.json");
    client = daemon_connect(&server);
}

static void end(void) {
    assetd_disconnect(client);
    daemon_stop(&server);
}

TEST(a_view_is_pending_and_then_aligned_bytes_with_a_zero_after) {
    begin();
    const void *data = "";
    size_t size = 1;
    assetd_asset orc = assetd_acquire(client, "orc.md3", NULL);
    ck_assert(assetd_view(client, orc, &data, &size) == ASSETD_PENDING && !data && !size);
    PUMP_UNTIL(client, assetd_view(client, orc, &data, NULL) != ASSETD_PENDING);
    ck_assert(views_pattern(client, orc, 1, 70000));
    ck_assert(views_pattern(client, load_asset(client, "empty"), 0, 0));
    uint64_t done, total;
    ck_assert_int_eq(assetd_progress(client, orc, &done, &total), ASSETD_OK);
    ck_assert(done == 70300 && total == 70300);
    end();
}

TEST(a_zero_ended_or_foreign_handle_is_stale) {
    begin();
    assetd_client *other = daemon_connect(&server);
    assetd_asset foreign = load_asset(other, "empty"), ended = load_asset(client, "empty");
    ck_assert_int_eq(assetd_view(client, foreign, NULL, NULL), ASSETD_STALE);
    assetd_release(client, ended);
    assetd_asset orc = load_asset(client, "orc.md3");
    const assetd_asset stale[] = {{0}, ended, foreign, {orc.id + 1}};
    for (size_t i = 0; i < 4; i++) {
        REQUIRE_FAILURE(client, assetd_view(client, stale[i], NULL, NULL), ASSETD_STALE, "handle");
        ck_assert_int_eq(assetd_wait(client, stale[i], -1), ASSETD_STALE);
        ck_assert_int_eq(assetd_reschedule(client, stale[i], NULL), ASSETD_STALE);
        assetd_release(client, stale[i]);
    }
    ck_assert(views_pattern(client, orc, 1, 70000));
    assetd_disconnect(other);
    end();
}

TEST(a_bad_argument_gives_a_zero_handle_whose_use_keeps_the_cause) {
    begin();
    const struct {
        const char *path, *cause;
        assetd_request request;
    } cases[] = {{NULL, "the path is NULL", {0}},
                 {format("%4097s", "x"), "limit of 4096 bytes", {0}},
                 {"orc.md3", "assetd_request.reserved", {.reserved[2] = 1}}};
    for (size_t i = 0; i < 3; i++) {
        assetd_asset asset = assetd_acquire(client, cases[i].path, &cases[i].request);
        ck_assert_uint_eq(asset.id, 0);
        REQUIRE_FAILURE(client, assetd_wait(client, asset, -1), ASSETD_STALE, cases[i].cause);
    }
    assetd_asset longest = assetd_acquire(client, format("%4096s", "x"), NULL);
    ck_assert(longest.id != 0 && assetd_wait(client, longest, -1) > ASSETD_PENDING);
    load_asset(client, "orc.md3");
    end();
}

TEST(events_tell_of_each_outcome_once_and_a_release_drops_its_own) {
    begin();
    int mine;
    assetd_asset missing = assetd_acquire(client, "orc.md4", &(assetd_request){.user = &mine});
    REQUIRE_FAILURE(client, assetd_wait(client, missing, -1), ASSETD_NOT_FOUND, "orc.md4");
    assetd_release(client, load_asset(client, "empty"));
    assetd_asset orc = load_asset(client, "orc.md3");

    assetd_event event;
    ck_assert(assetd_next_event(client, &event) && event.kind == ASSETD_EVENT_FAILED);
    ck_assert(event.asset.id == missing.id && event.user == &mine);
    ck_assert_int_eq(event.status, ASSETD_NOT_FOUND);
    REQUIRE_TEXT(event.message, "orc.md4");
    ck_assert(assetd_next_event(client, &event) && event.kind == ASSETD_EVENT_READY);
    ck_assert(event.asset.id == orc.id && !event.user && !*event.message);
    ck_assert_str_eq(event.name, "orc.md3");
    ck_assert(!assetd_next_event(client, &event));
    end();
}

TEST(members_are_borrowed_and_leave_out_their_parent) {
    begin();
    assetd_asset orc = load_asset(client, "orc.md3"), skin, found;
    const char *path;
    ck_assert_int_eq(assetd_member(client, orc, 0, &path, &skin), ASSETD_OK);
    ck_assert_str_eq(path, "skins/orc.png");
    ck_assert_int_eq(assetd_member(client, orc, 1, &path, &found), ASSETD_NOT_FOUND);
    ck_assert_int_eq(assetd_member_find(client, orc, "orc.md3", &found), ASSETD_NOT_FOUND);
    ck_assert_int_eq(assetd_member(client, skin, 0, &path, &found), ASSETD_NOT_FOUND);

    uint64_t allocations = faults_calls(FAULT_ALLOCATION);
    assetd_member_find(client, orc, "skins/orc.png", &found);
    ck_assert(found.id == skin.id && faults_calls(FAULT_ALLOCATION) == allocations);
    assetd_release(client, skin);
    ck_assert(views_pattern(client, skin, 2, 300));
    ck_assert_int_eq(daemon_number(&server, "leases"), 1);
    assetd_release(client, orc);
    ck_assert_int_eq(assetd_view(client, skin, NULL, NULL), ASSETD_STALE);
    end();
}

TEST(a_group_is_an_empty_view_with_members) {
    begin();
    assetd_asset skins = assetd_acquire_group(client, "skins", NULL), elf;
    ck_assert_int_eq(assetd_member_find(client, skins, "skins/elf.png", &elf), ASSETD_PENDING);
    ck_assert_int_eq(assetd_wait(client, skins, -1), ASSETD_OK);
    ck_assert_int_eq(assetd_member_find(client, skins, "skins/elf.png", &elf), ASSETD_OK);
    ck_assert(views_pattern(client, skins, 0, 0) && views_pattern(client, elf, 3, 4096));
    end();
}

TEST(stat_and_list_look_without_loading) {
    begin();
    const assetd_entry *entries;
    assetd_entry entry;
    size_t count;
    ck_assert(assetd_list(client, "*", &entries, &count) == ASSETD_OK && count == 3);
    ck_assert_str_eq(entries[2].path, "skins");
    ck_assert(entries[2].is_folder && !entries[1].is_folder);
    ck_assert_int_eq(assetd_stat(client, entries[1].path, &entry), ASSETD_OK);
    ck_assert_str_eq(entry.path, "orc.md3");
    ck_assert_uint_eq(entry.size_bytes, 70000);
    REQUIRE_FAILURE(client, assetd_stat(client, "none", &entry), ASSETD_NOT_FOUND, "none");
    ck_assert(assetd_list(client, "*.none", &entries, &count) == ASSETD_OK && count == 0);
    ck_assert_int_eq(daemon_number(&server, "loads"), 0);
    end();
}

TEST(a_listing_and_a_group_may_span_many_packets) {
    enum { FILES = 600 };
    enter_scratch();
    for (size_t i = 0; i < FILES; i++)
        write_pattern(format("content/%0200zu", i), i, 10);
    write_text("game.json", "{\"version\": 1, \"groups\": {\"all\": [\"*\"]}}");
    server = daemon_start("--mount content --manifest game.json");
    client = daemon_connect(&server);
    assetd_asset all = assetd_acquire_group(client, "all", NULL), member;
    const assetd_entry *entries;
    size_t count;
    ck_assert(assetd_list(client, "**", &entries, &count) == ASSETD_OK && count == FILES);
    ck_assert_int_eq(assetd_wait(client, all, -1), ASSETD_OK);
    for (size_t i = 0; i < FILES; i++)
        REQUIRE(assetd_member_find(client, all, entries[i].path, &member) == ASSETD_OK &&
                views_pattern(client, member, i, 10));
    end();
}

TEST(a_wait_behind_more_requests_than_the_socket_holds_does_not_deadlock) {
    begin();
    for (int i = 0; i < 20000; i++)
        assetd_acquire(client, "orc.md3", NULL);
    ck_assert(views_pattern(client, load_asset(client, "skins/elf.png"), 3, 4096));
    end();
}

TEST(the_descriptor_is_readable_only_while_a_pump_has_work) {
    begin();
    int descriptor = assetd_descriptor(client);
    ck_assert(!is_readable(descriptor, 0) && assetd_descriptor(client) == descriptor);
    assetd_asset orc = assetd_acquire(client, "orc.md3", NULL);
    while (assetd_view(client, orc, NULL, NULL) == ASSETD_PENDING)
        ck_assert(is_readable(descriptor, 60000) && assetd_pump(client, 1) == ASSETD_OK);
    assetd_pump(client, 0);
    ck_assert(!is_readable(descriptor, 0));
    assetd_release(client, orc);
    ck_assert(is_readable(descriptor, 60000));
    end();
}

TEST(a_mount_covers_later_requests_until_its_release) {
    begin();
    write_pattern("mod/orc.md3", 9, 100);
    ck_assert_int_eq(assetd_wait(client, assetd_mount(client, "mod"), -1), ASSETD_DENIED);
    end();

    client = connect_private();
    assetd_asset mod = assetd_mount(client, "mod");
    assetd_asset modded = load_asset(client, "orc.md3");
    assetd_release(client, mod);
    ck_assert(views_pattern(client, load_asset(client, "orc.md3"), 1, 70000));
    ck_assert(views_pattern(client, modded, 9, 100));
    ck_assert_int_gt(assetd_wait(client, assetd_mount(client, "nowhere"), -1), ASSETD_PENDING);
    REQUIRE_TEXT(assetd_last_error(client), "nowhere");
    assetd_disconnect(client);
}
