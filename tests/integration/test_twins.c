/* Identical content is held once. Content that only has the same size and CRC-32 is kept apart. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/zips.h"

#include <isa-l/crc.h>
#include <signal.h>

enum { LARGE_BYTES = 300 * KIB };

/* How the two entries are stored, and where their bytes differ. */
static const struct pair {
    unsigned methods[2];
    size_t size_bytes, differs_at;
} pairs[] = {
    {{AS_STORED, AS_STORED}, LARGE_BYTES, LARGE_BYTES - 5},
    {{AS_DEFLATE, AS_DEFLATE}, LARGE_BYTES, LARGE_BYTES / 2},
    {{AS_ZSTD, AS_ZSTD}, LARGE_BYTES, 0},
    {{AS_DEFLATE, AS_STORED}, 5, 0},
};

static test_daemon served;
static assetd_client *client;
static const struct pair *pair;
static uint8_t contents[2][LARGE_BYTES];

static uint32_t crc_of(const uint8_t *bytes) {
    return crc32_gzip_refl(0, bytes, pair->size_bytes);
}

/* Adding the CRC's own polynomial to a message leaves its CRC as it was. */
static void forge(size_t pair_index) {
    static const uint8_t polynomial[] = {0x41, 0x06, 0x71, 0xdb, 0x01};
    enter_scratch();
    pair = &pairs[pair_index % COUNT_OF(pairs)];
    fill_pattern(contents[0], 1, pair->size_bytes);
    fill_pattern(contents[1], 1, pair->size_bytes);
    for (size_t i = 0; i < sizeof polynomial; i++)
        contents[1][pair->differs_at + i] ^= polynomial[i];
    REQUIRE(crc_of(contents[0]) == crc_of(contents[1]));
}

static zip_item item(const char *name, int which) {
    return (zip_item){.name = name,
                      .bytes = contents[which],
                      .size_bytes = pair->size_bytes,
                      .method = pair->methods[which]};
}

/* The group "all" has every file. */
static void start(const char *arguments) {
    write_text("manifest.json", "{\"version\": 1, \"groups\": {\"all\": [\"**\"]}}");
    served = daemon_start("--manifest manifest.json %s", arguments);
    client = daemon_connect(&served);
}

static void stop(void) {
    assetd_disconnect(client);
    daemon_stop(&served);
}

/* Returns the arguments that mount them. */
static const char *write_side_by_side(zip_item a, zip_item b, bool two_zips) {
    zip_builder zip = {0};
    zip_add(&zip, a);
    if (two_zips)
        zip_write(&zip, "first.zip");
    zip_add(&zip, b);
    zip_write(&zip, "game.zip");
    return two_zips ? "--mount first.zip --mount game.zip" : "--mount game.zip";
}

/* Returns where the bytes lie. */
static const void *require_content(assetd_asset asset, int which) {
    const void *bytes;
    size_t size_bytes;
    if (arrive(client, asset) != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
    assetd_view(client, asset, &bytes, &size_bytes);
    REQUIRE(size_bytes == pair->size_bytes && memcmp(bytes, contents[which], size_bytes) == 0);
    return bytes;
}

static assetd_asset ask(const char *path) {
    return assetd_acquire(client, path, NULL);
}

static assetd_asset load_group(void) {
    assetd_asset group = assetd_acquire_group(client, "all", NULL);
    if (assetd_wait(client, group, -1) != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
    return group;
}

static assetd_asset member(assetd_asset group, const char *path) {
    assetd_asset found;
    REQUIRE(assetd_member_find(client, group, path, &found) == ASSETD_OK);
    return found;
}

/* Each pair runs in one zip, and then in two. */
#define SIDE_BY_SIDE (2 * COUNT_OF(pairs))

static void start_side_by_side(size_t choice, const char *arguments) {
    forge(choice);
    start(format("%s %s", write_side_by_side(item("a", 0), item("b", 1), choice >= COUNT_OF(pairs)),
                 arguments));
}

TEST_CASES(a_resident_entry_is_not_given_for_another_with_its_size_and_crc, SIDE_BY_SIDE) {
    start_side_by_side(_i, "");
    assetd_asset a = ask("a");
    require_content(a, 0);
    if (_i % 2) /* then it is only cached */
        assetd_release(client, a);
    require_content(ask("b"), 1);
    require_content(ask("a"), 0);
    stop();
}

TEST_CASES(a_loading_entry_is_not_given_for_another_with_its_size_and_crc, SIDE_BY_SIDE) {
    start_side_by_side(_i, STALLED);
    assetd_asset a = ask("a");
    PUMP_UNTIL(client, daemon_number(&served, "budget.load.busy_ns") > 0);
    REQUIRE(pair->size_bytes < LARGE_BYTES || assetd_view(client, a, NULL, NULL) == ASSETD_PENDING);
    assetd_asset b = ask("b");
    PUMP_UNTIL(client, daemon_number(&served, "leases") == 2);
    assetd_burst(client, true);
    require_content(b, 1);
    require_content(a, 0);
    stop();
}

TEST_CASES(a_group_keeps_apart_two_members_with_one_size_and_crc, SIDE_BY_SIDE) {
    start_side_by_side(_i, "");
    assetd_asset group = load_group();
    require_content(member(group, "a"), 0);
    require_content(member(group, "b"), 1);
    stop();
}

/* The damaged entry declares the size and the CRC of the good one. It is asked for first, second,
 * or in the same packet. */
TEST_CASES(a_damaged_entry_fails_alone_whatever_its_crc_promises, 3 * COUNT_OF(pairs)) {
    forge(_i);
    contents[0][pair->differs_at] ^= 0x80;
    zip_item damaged = item("a", 0);
    damaged.crc_error = (int64_t)crc_of(contents[1]) - crc_of(contents[0]);
    start(write_side_by_side(damaged, item("b", 1), _i % 2));
    size_t order = _i / COUNT_OF(pairs);
    if (order == 0)
        ck_assert_int_eq(arrive(client, ask("a")), ASSETD_DAMAGED);
    if (order == 1)
        require_content(ask("b"), 1);
    assetd_asset a = ask("a"), b = ask("b");
    require_content(b, 1);
    ck_assert_int_eq(arrive(client, a), ASSETD_DAMAGED);
    stop();
}

/* Bit 0 of a way overwrites the zip in place, and bit 1 leaves the reload to the watch. */
enum { WAYS = 4, IN_PLACE = 1, WATCHED = 2 };

/* The entry "marker" differs in each edition. */
static void write_edition(const char *path, zip_item first, const char *marker) {
    zip_builder zip = {0};
    zip_add(&zip, first);
    zip_add_text(&zip, "marker", marker);
    zip_write(&zip, path);
}

static void start_first_edition(int way) {
    write_edition("game.zip", item("a", 0), "1");
    /* Or both editions could have one modification time. */
    REQUIRE(shell("touch -d '1 hour ago' game.zip").status == 0);
    write_text("only-a.json", "{\"version\": 1, \"groups\": {\"only-a\": [\"a\"]}}");
    start(format("--mount game.zip --manifest only-a.json --set content.watch=%s",
                 way & WATCHED ? "on" : "off"));
}

static void replace(int way, zip_item first, const char *marker) {
    int64_t reloads = daemon_number(&served, "reloads");
    write_edition(way & IN_PLACE ? "game.zip" : "next.zip", first, marker);
    REQUIRE(way & IN_PLACE || shell("mv next.zip game.zip").status == 0);
    REQUIRE(way & WATCHED || kill(served.pid, SIGHUP) == 0);
    PUMP_UNTIL(client, daemon_number(&served, "reloads") > reloads);
}

static assetd_asset hold_a_and_its_group(void) {
    REQUIRE(arrive(client, assetd_acquire_group(client, "only-a", NULL)) == ASSETD_OK);
    return load_asset(client, "a");
}

TEST_CASES(a_replacement_with_the_same_size_and_crc_is_a_change, COUNT_OF(pairs) * WAYS) {
    int way = _i / (int)COUNT_OF(pairs);
    forge(_i);
    start_first_edition(way);
    assetd_asset old = hold_a_and_its_group();
    replace(way, item("a", 1), "1");
    assetd_event first = await_event(client, ASSETD_EVENT_CHANGED);
    assetd_event second = await_event(client, ASSETD_EVENT_CHANGED);
    ck_assert(first.asset.id != second.asset.id);
    require_content(ask("a"), 1);
    require_content(member(load_group(), "a"), 1);
    require_content(old, 0);
    stop();
}

/* The daemon's own lease, with which it compares, starts over and so comes behind the waiter. */
TEST(a_change_is_told_though_its_comparison_had_to_wait_for_room) {
    forge(0);
    write_pattern("more/held", 1, 2 * MIB);
    write_pattern("more/wanted", 2, 2 * MIB);
    write_edition("game.zip", item("a", 0), "1");
    start("--mount game.zip --mount more --set memory.cap=4M --set content.watch=off");
    assetd_asset old = load_asset(client, "a");
    load_asset(client, "held");
    assetd_asset waiter = ask("wanted");
    ck_assert_int_eq(assetd_find_cell(client, "none"), ASSETD_NOT_FOUND);
    replace(0, item("a", 1), "1");
    PUMP_UNTIL(client, assetd_view(client, waiter, NULL, NULL) == ASSETD_NO_ROOM);
    ck_assert_uint_eq(await_event(client, ASSETD_EVENT_CHANGED).asset.id, old.id);
    stop();
}

TEST_CASES(a_cached_entry_is_not_given_for_its_replacement, WAYS) {
    forge(0);
    start_first_edition(_i);
    assetd_release(client, load_asset(client, "a"));
    PUMP_UNTIL(client, daemon_number(&served, "leases") == 0);
    replace(_i, item("a", 1), "1");
    require_content(ask("a"), 1);
    stop();
}

/* Changes the marker twice, so that all events of the first reload have come. */
TEST_CASES(a_repack_with_the_same_bytes_is_no_change, 2 * WAYS) {
    int way = _i % WAYS;
    forge(1);
    start_first_edition(way);
    const void *bytes = require_content(hold_a_and_its_group(), 0);
    zip_item same = item("a", 0);
    if (_i >= WAYS)
        same.method = AS_ZSTD, same.local_extra_bytes = 40;
    for (int edition = 2; edition <= 3; edition++) {
        assetd_asset marker = load_asset(client, "marker");
        replace(way, same, format("%0*d", edition, edition));
        ck_assert_uint_eq(await_event(client, ASSETD_EVENT_CHANGED).asset.id, marker.id);
    }
    ck_assert_ptr_eq(require_content(ask("a"), 0), bytes);
    stop();
}

static const void *require_range(assetd_asset range, size_t offset_bytes, int which) {
    const void *bytes;
    size_t size_bytes;
    REQUIRE(arrive(client, range) == ASSETD_OK);
    assetd_view(client, range, &bytes, &size_bytes);
    REQUIRE(size_bytes == pair->size_bytes - offset_bytes);
    REQUIRE(memcmp(bytes, contents[which] + offset_bytes, size_bytes) == 0);
    return bytes;
}

static assetd_asset ask_from(size_t offset_bytes) {
    return assetd_acquire_range(client, "a", offset_bytes, LARGE_BYTES, NULL);
}

TEST_CASES(a_range_changes_with_its_bytes_and_not_with_its_pack, COUNT_OF(pairs)) {
    forge(_i);
    start_first_edition(0);
    size_t offset_bytes = pair->differs_at > 0 ? 1000 : 0;
    assetd_asset held = ask_from(offset_bytes);
    const void *bytes = require_range(held, offset_bytes, 0);
    for (int edition = 2; edition <= 3; edition++) {
        assetd_asset marker = load_asset(client, "marker");
        replace(0, item("a", 0), format("%0*d", edition, edition));
        ck_assert_uint_eq(await_event(client, ASSETD_EVENT_CHANGED).asset.id, marker.id);
        assetd_asset again = ask_from(offset_bytes);
        ck_assert_ptr_eq(require_range(again, offset_bytes, 0), bytes);
        assetd_release(client, again);
    }
    replace(0, item("a", 1), "003");
    ck_assert_uint_eq(await_event(client, ASSETD_EVENT_CHANGED).asset.id, held.id);
    require_range(ask_from(offset_bytes), offset_bytes, 1);
    require_range(held, offset_bytes, 0);
    stop();
}

/* A twin is compared only once its original has loaded. The plug uses up the budget. */
TEST(a_twin_keeps_its_place_in_the_queue) {
    forge(0);
    zip_builder zip = {0};
    zip_add(&zip, (zip_item){.name = "plug", .size_bytes = MIB});
    zip_add_text(&zip, "original", "same");
    zip_add_text(&zip, "twin", "same");
    zip_add_text(&zip, "later", "other");
    zip_write(&zip, "game.zip");
    start("--mount game.zip " STALLED);
    assetd_asset plug = ask("plug");
    PUMP_UNTIL(client, daemon_number(&served, "budget.load.busy_ns") > 0);
    assetd_asset original = ask("original");
    ask("twin");
    ask("later");
    PUMP_UNTIL(client, daemon_number(&served, "leases") == 4);
    ck_assert_int_eq(assetd_wait(client, original, -1), ASSETD_OK);
    assetd_release(client, plug);
    assetd_burst(client, true);
    ck_assert_str_eq(await_event(client, ASSETD_EVENT_READY).name, "original");
    ck_assert_str_eq(await_event(client, ASSETD_EVENT_READY).name, "twin");
    stop();
}

/* Each serves the same bytes as 1/a, 2/a and 3/a. */
static const struct {
    const char *commands, *mounts[3];
} layouts[] = {
    {"true", {"game.zip", "game.zip", "game.zip"}},
    {"cp game.zip copy.zip && ln game.zip link.zip", {"game.zip", "copy.zip", "link.zip"}},
    {"assetctl pack pack.zip loose && zip -qj0 stored.zip loose/a",
     {"game.zip", "pack.zip", "stored.zip"}},
    {"cp -al loose linked", {"loose", "loose", "linked"}},
};

/* The cap has room for one copy, and not for two. */
static void start_with_three_copies(size_t layout) {
    forge(1);
    zip_write_one("game.zip", item("a", 0));
    write_file("loose/a", contents[0], LARGE_BYTES);
    REQUIRE(shell("%s", layouts[layout].commands).status == 0);
    const char *const *mounts = layouts[layout].mounts;
    start(format("--mount %s::1 --mount %s::2 --mount %s::3 --set memory.cap=%d", mounts[0],
                 mounts[1], mounts[2], LARGE_BYTES * 3 / 2));
}

TEST_CASES(identical_content_is_held_once, 2 * COUNT_OF(layouts)) {
    start_with_three_copies(_i / 2);
    assetd_asset first = ask("1/a");
    if (_i % 2) /* or all are asked for in one packet */
        require_content(first, 0);
    assetd_asset second = ask("2/a"), third = ask("3/a");
    const void *bytes = require_content(first, 0);
    ck_assert_ptr_eq(require_content(second, 0), bytes);
    ck_assert_ptr_eq(require_content(third, 0), bytes);
    stop();
}

TEST_CASES(a_group_larger_than_the_cap_loads_if_its_distinct_content_fits, COUNT_OF(layouts)) {
    start_with_three_copies(_i);
    assetd_asset group = load_group();
    const void *bytes = require_content(member(group, "1/a"), 0);
    ck_assert_ptr_eq(require_content(member(group, "2/a"), 0), bytes);
    ck_assert_ptr_eq(require_content(member(group, "3/a"), 0), bytes);
    stop();
}

TEST_CASES(a_client_that_acquires_one_file_twenty_times_is_charged_once, COUNT_OF(layouts)) {
    assetd_asset assets[20];
    start_with_three_copies(_i);
    for (size_t i = 0; i < COUNT_OF(assets); i++)
        assets[i] = load_asset(client, format("%zu/a", 1 + i % 3));
    for (int64_t held = COUNT_OF(assets); held >= 0; held--) {
        if (held == COUNT_OF(assets) || held <= 1) {
            PUMP_UNTIL(client, daemon_number(&served, "leases") == held);
            ck_assert_int_eq(daemon_number(&served, "client_list.0.leased_bytes"),
                             held ? LARGE_BYTES : 0);
        }
        if (held)
            assetd_release(client, assets[COUNT_OF(assets) - held]);
    }
    stop();
}
