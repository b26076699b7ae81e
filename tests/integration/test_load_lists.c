/* Load lists, and `assetctl record`. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/faults.h"
#include "support/images.h"
#include "support/mounts.h"
#include "support/zips.h"

#include <stdlib.h>
#include <unistd.h>

enum { KIB = 1024 };

static test_daemon server;
static assetd_client *client;

static void write_list(const char *members) {
    write_text("list.json", format("{\"version\": 1, \"load_lists\": {\"start\": [%s]}}", members));
}

/* The files f0, f1 and so on are in game.zip, and in the list after `first`. */
static void write_game(size_t count, size_t size_bytes, const char *first) {
    zip_builder zip = {0};
    buffer members = {0};
    buffer_printf(&members, "%s", first);
    for (size_t i = 0; i < count; i++) {
        zip_add(&zip, (zip_item){.name = format("f%zu", i), .seed = i, .size_bytes = size_bytes});
        buffer_printf(&members, "%s\"f%zu\"", i ? ", " : "", i);
    }
    zip_write(&zip, "game.zip");
    write_list(members.data);
    buffer_free(&members);
}

static void begin(const char *options) {
    server = daemon_start("--mount game.zip --manifest list.json %s", options);
    client = daemon_connect(&server);
}

static void end(void) {
    assetd_disconnect(client);
    daemon_stop(&server);
}

static assetd_asset load_list(void) {
    assetd_asset list = assetd_acquire_load_list(client, "start", NULL);
    ck_assert_msg(assetd_wait(client, list, -1) == ASSETD_OK, "%s", assetd_last_error(client));
    return list;
}

/* With no pump, so with no round trip. */
static bool is_ready_at_once(size_t number, size_t size_bytes) {
    assetd_asset asset = assetd_acquire(client, format("f%zu", number), NULL);
    bool ready = assetd_view(client, asset, NULL, NULL) == ASSETD_OK;
    REQUIRE(!ready || views_pattern(client, asset, number, size_bytes));
    assetd_release(client, asset);
    return ready;
}

static void use(size_t number, size_t size_bytes) {
    assetd_asset asset = load_asset(client, format("f%zu", number));
    REQUIRE(views_pattern(client, asset, number, size_bytes));
    assetd_release(client, asset);
}

static int64_t leased_bytes(void) {
    return daemon_number(&server, "memory.leased_bytes");
}

TEST(a_loaded_list_answers_acquires_in_their_form_with_no_round_trip) {
    enter_scratch();
    write_game(1500, 100, "{\"image\": \"a.png\"}, \"f1\", ");
    picture expected = save_image("art/a.png", make_png((png_plan){.width = 5, .height = 3}));
    begin("--mount art");
    assetd_asset list = load_list();
    assetd_event event;
    REQUIRE(assetd_next_event(client, &event) && event.asset.id == list.id);
    REQUIRE(event.kind == ASSETD_EVENT_READY && !assetd_next_event(client, &event));
    for (size_t i = 0; i < 3000; i++)
        REQUIRE(is_ready_at_once(i % 1500, 100));
    assetd_asset picture = assetd_acquire_image(client, "a.png", NULL);
    assetd_asset bytes = assetd_acquire(client, "a.png", NULL);
    REQUIRE(assetd_view(client, bytes, NULL, NULL) == ASSETD_PENDING);
    assetd_release(client, bytes);

    assetd_release(client, list);
    PUMP_UNTIL(client, leased_bytes() == (int64_t)picture_bytes(expected));
    assetd_image image;
    REQUIRE(assetd_view_image(client, picture, &image) == ASSETD_OK);
    REQUIRE(memcmp(image.pixels, expected.pixels, picture_bytes(expected)) == 0);
    free(expected.pixels);
    end();
}

TEST(a_blocking_load_waits_only_for_itself) {
    enter_scratch();
    write_game(600, 32 * KIB, "");
    begin("--set budget.load_ms=0.1 --set budget.tick_hz=1 --set budget.workers=1");
    assetd_asset list = assetd_acquire_load_list(client, "start", NULL);
    int mine;
    assetd_asset asked = assetd_acquire(client, "f400", &(assetd_request){.user = &mine});
    REQUIRE(assetd_wait(client, asked, -1) == ASSETD_OK);
    REQUIRE(views_pattern(client, asked, 400, 32 * KIB));
    assetd_event event;
    REQUIRE(assetd_next_event(client, &event) && event.user == &mine);
    use(599, 32 * KIB);
    REQUIRE(assetd_view(client, list, NULL, NULL) == ASSETD_PENDING);
    REQUIRE(assetd_wait(client, list, -1) == ASSETD_OK);
    ck_assert_int_eq(daemon_number(&server, "loads"), 600);
    assetd_release(client, list);
    REQUIRE(views_pattern(client, asked, 400, 32 * KIB));
    end();
}

TEST_CASES(bad_members_fail_only_when_the_game_asks_for_them, 2) {
    enter_scratch();
    write_game(3, 100, "\"F0\", \"../x\", \"bad\", {\"image\": \"f1\"}, {\"sound\": \"f1\"}, ");
    zip_write_one("bad.zip", (zip_item){.name = "bad", .size_bytes = 100, .crc_error = 1});
    begin("--mount bad.zip");
    assetd_asset list = _i ? load_list() : assetd_acquire_load_list(client, "start", NULL);
    assetd_asset renamed = assetd_acquire(client, "F0", NULL);
    assetd_asset damaged = assetd_acquire(client, "bad", NULL);
    REQUIRE_FAILURE(client, assetd_wait(client, renamed, -1), ASSETD_NOT_FOUND, "did you mean");
    REQUIRE_FAILURE(client, assetd_wait(client, damaged, -1), ASSETD_DAMAGED, "bad");
    REQUIRE(assetd_wait(client, list, -1) == ASSETD_OK);
    for (size_t i = 0; i < 3; i++)
        REQUIRE(is_ready_at_once(i, 100));
    end();
}

TEST_CASES(a_mount_hides_what_the_list_loaded_and_the_list_loads_again, 2) {
    enter_scratch();
    write_game(3, 100, "\"f3\", ");
    write_pattern("mod/f0", 0, 200);
    write_pattern("mod/f1", 1, 200);
    write_pattern("mod/f3", 3, 200);
    assetd_options options = {.mounts = (const char *[]){"game.zip", NULL},
                              .manifests = (const char *[]){"list.json", NULL},
                              .daemon = built("assetd")};
    REQUIRE(assetd_connect(&options, &client) == ASSETD_OK);
    REQUIRE((_i ? load_list() : assetd_acquire_load_list(client, "start", NULL)).id);
    assetd_mount(client, "mod");
    use(0, 200);
    assetd_release(client, load_list()); /* whose members arrive after those of the first list */
    REQUIRE(is_ready_at_once(1, 200) && is_ready_at_once(3, 200));
    assetd_disconnect(client);
}

TEST(a_list_loads_the_new_content_from_a_restarted_daemon) {
    enter_scratch();
    write_game(20, 100, "");
    begin("");
    load_list();
    daemon_kill(&server);
    write_game(20, 300, "");
    daemon_restart(&server);
    PUMP_UNTIL(client, leased_bytes() == 20 * 300);
    for (size_t i = 0; i < 20; i++)
        use(i, 300);
    end();
}

TEST(a_list_that_is_larger_than_the_cap_takes_half_and_follows_the_game) {
    enter_scratch();
    write_game(100, 64 * KIB, "\"large\", ");
    write_pattern("more/large", 1, 1100 * KIB);
    write_pattern("more/other", 2, 900 * KIB);
    begin("--mount more --set memory.cap=2M");
    load_list();
    ck_assert_int_eq(leased_bytes(), 1024 * KIB);
    assetd_client *other = daemon_connect(&server);
    REQUIRE(views_pattern(other, load_asset(other, "other"), 2, 900 * KIB));
    assetd_disconnect(other);
    PUMP_UNTIL(NULL, leased_bytes() == 1024 * KIB);
    for (size_t i = 0; i < 16; i++)
        REQUIRE(is_ready_at_once(i, 64 * KIB));
    PUMP_UNTIL(client, daemon_number(&server, "loads") == 1 + 32);
    for (size_t i = 16; i < 100; i++)
        use(i, 64 * KIB);
    end();
}

/* The kernel has no cached answer for a name that a folder lacks, so each lookup takes a thread. */
TEST(a_list_gets_room_in_its_order_when_its_lookups_end_in_another) {
    enter_scratch();
    write_game(100, 64 * KIB, "");
    write_pattern("more/other", 1, KIB);
    for (size_t i = 16; i < 100; i++)
        REQUIRE(access(format("more/f%zu", i), F_OK) != 0);
    begin("--mount more --set memory.cap=2M");
    load_list();
    for (size_t i = 0; i < 16; i++)
        REQUIRE(is_ready_at_once(i, 64 * KIB));
    end();
}

/* The new round starts at the missing file, with every lease of the list taken. */
TEST(a_list_at_its_limit_goes_on_in_a_new_round) {
    enter_scratch();
    write_game(30, 100, "\"gone\", ");
    begin("--set limits.leases=16");
    load_list();
    for (size_t i = 0; i < 2; i++)
        use(i, 100);
    PUMP_UNTIL(client, daemon_number(&server, "loads") == 10 && leased_bytes() == 8 * 100);
    daemon_kill(&server);
    daemon_restart(&server);
    for (size_t i = 2; i < 5; i++)
        use(i, 100);
    PUMP_UNTIL(client, daemon_number(&server, "loads") >= 7);
    end();
}

static const char *const tight[] = {"--set memory.cap=2M", "--set limits.leases=16",
                                    "--set limits.client_bytes=2M"};

TEST_CASES(a_list_gives_way_to_the_games_own_requests, COUNT_OF(tight)) {
    enter_scratch();
    write_game(30, 64 * KIB, "");
    for (size_t i = 0; i < 14; i++)
        write_pattern(format("more/%zu", i), 100 + i, 128 * KIB);
    begin(format("--mount more %s", tight[_i]));
    assetd_asset list = load_list(), own[14];
    REQUIRE(leased_bytes() > 0);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        own[i] = assetd_acquire(client, format("%zu", i), NULL);
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        ck_assert_msg(!assetd_wait(client, own[i], -1), "%s", assetd_last_error(client));
        REQUIRE(views_pattern(client, own[i], 100 + i, 128 * KIB));
    }
    REQUIRE(assetd_view(client, list, NULL, NULL) == ASSETD_OK);
    assetd_status status = ASSETD_OK;
    for (size_t i = 0; i < 30 && status == ASSETD_OK; i++)
        status = assetd_wait(client, assetd_acquire(client, format("f%zu", i), NULL), -1);
    REQUIRE(status == ASSETD_NO_ROOM || status == ASSETD_LIMIT);
    end();
}

/* The game never holds more than fits, so no request may fail, whatever its lists do. */
TEST_CASES(random_play_beside_lists_never_fails, COUNT_OF(tight)) {
    enum { FILES = 60, FILE_BYTES = 150 * KIB };
    enter_scratch();
    write_game(FILES, FILE_BYTES, "\"gone\", ");
    begin(tight[_i]);
    uint64_t seed = (uint64_t)_i + 1;
    assetd_asset lists[2] = {0}, held[9] = {0};
    size_t numbers[COUNT_OF(held)], next = 0;
    for (int step = 0; step < 600; step++) {
        size_t roll = random_next(&seed) % 32, slot = random_next(&seed) % COUNT_OF(held);
        if (roll < COUNT_OF(lists)) {
            assetd_release(client, lists[roll]);
            REQUIRE((lists[roll] = assetd_acquire_load_list(client, "start", NULL)).id);
            next = 0;
        } else if (roll < 5) {
            REQUIRE(assetd_pump(client, 1) == ASSETD_OK);
        } else if (roll < 12 && held[slot].id) {
            ck_assert_msg(!assetd_wait(client, held[slot], -1), "%s", assetd_last_error(client));
            REQUIRE(views_pattern(client, held[slot], numbers[slot], FILE_BYTES));
        } else {
            assetd_release(client, held[slot]);
            numbers[slot] = (roll < 18 ? random_next(&seed) : next++) % FILES;
            held[slot] = assetd_acquire(client, format("f%zu", numbers[slot]), NULL);
        }
    }
    end();
}

TEST(a_list_gives_way_to_another_client_while_its_own_never_pumps) {
    enter_scratch();
    write_game(30, 1024 * KIB, "");
    write_pattern("more/other", 99, 40 * 1024 * KIB);
    begin("--mount more --set memory.cap=64M");
    load_list();
    ck_assert_int_eq(leased_bytes(), 30 * 1024 * KIB);
    assetd_asset claimed = assetd_acquire(client, "f29", NULL);
    assetd_client *other = daemon_connect(&server);
    assetd_asset large = load_asset(other, "other");
    REQUIRE(views_pattern(other, large, 99, 40 * 1024 * KIB));
    REQUIRE(views_pattern(client, claimed, 29, 1024 * KIB));
    REQUIRE(!is_ready_at_once(28, 1024 * KIB));

    /* What gave way comes back only when the game goes on. */
    assetd_release(other, large);
    PUMP_UNTIL(other, leased_bytes() < 30 * 1024 * KIB);
    REQUIRE(is_ready_at_once(0, 1024 * KIB));
    ck_assert_int_eq(daemon_number(&server, "loads"), 31);
    PUMP_UNTIL(client, leased_bytes() >= 29 * 1024 * KIB);
    assetd_disconnect(other);
    end();
}

/* The waiter holds nothing, so its end frees nothing. */
TEST_CASES(a_list_that_stood_back_for_a_waiter_goes_on_when_that_has_gone, 2) {
    enter_scratch();
    write_game(2, KIB, "");
    write_pattern("more/held", 1, 1200 * KIB);
    write_pattern("more/wanted", 2, 1200 * KIB);
    begin(_i ? "--mount more --set limits.client_bytes=2M" : "--mount more --set memory.cap=2M");
    load_asset(client, "held");
    assetd_asset waiter = assetd_acquire(client, "wanted", NULL);
    load_list();
    assetd_release(client, waiter);
    PUMP_UNTIL(client, is_ready_at_once(1, KIB)); /* a status would hang up, which counts as room */
    end();
}

TEST(a_list_gives_up_what_the_game_has_used_first) {
    enter_scratch();
    write_game(16, 64 * KIB, "");
    write_pattern("more/other", 99, 1100 * KIB);
    begin("--mount more --set memory.cap=2M");
    load_list();
    for (size_t i = 0; i < 4; i++)
        REQUIRE(is_ready_at_once(i, 64 * KIB));
    load_asset(client, "other");
    REQUIRE(!is_ready_at_once(0, 64 * KIB));
    for (size_t i = 4; i < 16; i++)
        REQUIRE(is_ready_at_once(i, 64 * KIB));
    end();
}

TEST(a_claim_that_the_daemon_has_yet_to_hear_of_counts_against_the_quota) {
    enter_scratch();
    write_game(1, 900 * KIB, "");
    write_pattern("more/other", 99, 1500 * KIB);
    begin("--mount more --set limits.client_bytes=2M");
    load_list();
    assetd_asset other = assetd_acquire(client, "other", NULL);
    assetd_asset claimed = assetd_acquire(client, "f0", NULL);
    REQUIRE_FAILURE(client, assetd_wait(client, other, -1), ASSETD_LIMIT, "client_bytes");
    REQUIRE(views_pattern(client, claimed, 0, 900 * KIB));
    assetd_release(client, claimed);
    PUMP_UNTIL(client, leased_bytes() == 0);
    end();
}

TEST(a_claim_that_was_released_is_not_in_the_way_of_a_blocking_load) {
    enter_scratch();
    write_game(1, 900 * KIB, "");
    write_pattern("more/other", 99, 1500 * KIB);
    begin("--mount more --set memory.cap=2M");
    load_list();
    REQUIRE(is_ready_at_once(0, 900 * KIB));
    REQUIRE(views_pattern(client, load_asset(client, "other"), 99, 1500 * KIB));
    end();
}

TEST(a_member_with_needs_is_ready_at_once_and_so_are_its_needs) {
    enter_scratch();
    write_game(3, 100, "");
    write_text("list.json", "{\"version\": 1, \"assets\": {\"f0\": {\"needs\": [\"f1\", \"f2\"]}},"
                            "\"load_lists\": {\"start\": [\"f0\"]}}");
    begin("--set limits.leases=16");
    assetd_asset list = load_list(), need;
    for (int i = 0; i < 100; i++) /* far past the limit, since repeats cost nothing */
        REQUIRE(is_ready_at_once(0, 100) && is_ready_at_once(2, 100));
    assetd_asset asset = assetd_acquire(client, "f0", NULL);
    assetd_release(client, list);
    REQUIRE(assetd_member_find(client, asset, "f1", &need) == ASSETD_OK);
    use(2, 100);
    REQUIRE(views_pattern(client, need, 1, 100));
    assetd_release(client, asset);
    PUMP_UNTIL(client, leased_bytes() == 0);
    end();
}

TEST(a_restarted_daemon_goes_on_from_where_the_game_is) {
    enter_scratch();
    write_game(20, 100, "");
    begin("");
    load_list();
    REQUIRE(is_ready_at_once(14, 100));
    daemon_kill(&server);
    daemon_restart(&server);
    PUMP_UNTIL(client, leased_bytes() == 5 * 100 && daemon_number(&server, "loads") >= 5);
    ck_assert_int_eq(daemon_number(&server, "loads"), 5);
    end();
}

/* The other client's request is on its way while the game claims, and the game seldom pumps. */
TEST_CASES(claimed_bytes_never_change_while_another_client_churns_the_cap, 3) {
    enum { FILES = 24, FILE_BYTES = 40 * KIB };
    enter_scratch();
    write_game(FILES, FILE_BYTES, "");
    for (size_t i = 0; i < 3; i++)
        write_pattern(format("more/%zu", i), 100 + i, (1300 + 200 * i) * KIB);
    begin("--mount more --set memory.cap=2M");
    assetd_client *other = daemon_connect(&server);
    uint64_t seed = (uint64_t)_i + 1;
    size_t claimed_count = 0, revoked_count = 0;
    for (size_t round = 0; round < 60; round++) {
        assetd_asset list = load_list(), held[6];
        assetd_asset large = assetd_acquire(other, format("%zu", round % 3), NULL);
        size_t numbers[COUNT_OF(held)], sent_at = random_next(&seed) % COUNT_OF(held);
        for (size_t i = 0; i < COUNT_OF(held); i++) {
            if (i == sent_at)
                assetd_wait(other, large, random_next(&seed) % 4 ? 0 : -1);
            usleep((useconds_t)(random_next(&seed) % 100));
            numbers[i] = random_next(&seed) % FILES;
            held[i] = assetd_acquire(client, format("f%zu", numbers[i]), NULL);
            if (random_next(&seed) % 8 == 0)
                REQUIRE(assetd_pump(client, 0) == ASSETD_OK);
        }
        ck_assert_msg(!assetd_wait(other, large, -1), "%s", assetd_last_error(other));
        for (size_t i = 0; i < COUNT_OF(held); i++) {
            bool is_claimed = assetd_view(client, held[i], NULL, NULL) == ASSETD_OK;
            REQUIRE(!is_claimed || views_pattern(client, held[i], numbers[i], FILE_BYTES));
            claimed_count += is_claimed;
            revoked_count += !is_claimed;
            assetd_release(client, held[i]);
        }
        assetd_release(client, list);
        assetd_release(other, large);
        REQUIRE(assetd_pump(other, 0) == ASSETD_OK);
    }
    REQUIRE(claimed_count > 0 && revoked_count > 0);
    PUMP_UNTIL(client, leased_bytes() == 0);
    assetd_disconnect(other);
    end();
}

TEST(a_client_can_hold_only_so_many_lists) {
    enter_scratch();
    write_game(1, 100, "");
    begin("");
    assetd_asset last = {0};
    for (int i = 0; i < 256; i++)
        last = load_list();
    REQUIRE(assetd_acquire_load_list(client, "start", NULL).id == 0);
    REQUIRE_FAILURE(client, assetd_last_status(client), ASSETD_LIMIT, "256 load lists");
    assetd_release(client, last);
    load_list();
    end();
}

TEST(any_allocation_of_a_list_may_fail) {
    enter_scratch();
    write_game(10, 100, "");
    begin("");
    for (uint64_t nth = 1, failed = true; failed; nth++) {
        faults_arm(FAULT_ALLOCATION, nth);
        assetd_asset list = assetd_acquire_load_list(client, "start", NULL);
        REQUIRE(list.id || assetd_last_status(client) == ASSETD_NO_MEMORY);
        while (list.id && assetd_wait(client, list, -1) == ASSETD_NO_MEMORY)
            continue;
        failed = faults_disarm(FAULT_ALLOCATION);
        use(5, 100);
        assetd_release(client, list);
    }
    PUMP_UNTIL(client, leased_bytes() == 0);
    end();
}

TEST(an_unknown_list_and_a_list_past_the_limit_are_explained) {
    enter_scratch();
    write_game(0, 0, "");
    begin("");
    load_list();
    REQUIRE(assetd_acquire_load_list(client, "other", NULL).id == 0);
    REQUIRE_FAILURE(client, assetd_last_status(client), ASSETD_NOT_FOUND, "no load list \"other\"");
    end();
    shell_result run =
        shell("printf '{\"version\": 1, \"load_lists\": {\"a\": [%%s1]}}' "
              "\"$(yes 1, | head -n 32768)\" >list.json; assetctl check --mount game.zip "
              "--manifest list.json 2>&1");
    REQUIRE_TEXT(run.out, "load_lists.a: it has 32769 assets, over the limit of 32768");
}

TEST(record_lists_each_asset_once_in_order_and_in_its_form) {
    enter_scratch();
    write_game(3, 100, "");
    begin("");
    write_text("game", "assetctl get f2; assetctl get --image f0; assetctl get f2\n"
                       "assetctl get 'a\"*\t'; assetctl get \xff; assetctl get --sound f0\n"
                       "kill -TERM $PPID; exec sleep 600\n");
    shell_result run = shell("TMPDIR=$PWD assetctl record --name=one out.json -- sh game --json");
    ck_assert_msg(run.status == 0, "%s", run.err);
    REQUIRE_TEXT(run.err, "sh ended with signal 15");
    REQUIRE_TEXT(run.err, "left out 1 paths");
    ck_assert_str_eq(shell("tr -d ' \n' <out.json").out,
                     "{\"version\":1,\"load_lists\":{\"one\":[\"f2\",{\"image\":\"f0\"},"
                     "\"a\\\"*\\t\",{\"sound\":\"f0\"}]}}");
    ck_assert_int_eq(shell("assetctl check --mount game.zip --manifest out.json").status, 0);
    ck_assert_int_ne(shell("ls assetd-record-*").status, 0);
    end();
}

#define RECORDED "[\n      \"f0\"\n    ]"
#define PREFABS                                                                                    \
    "\"prefabs\": {\"a\": {\"components\": {\"b\": {\"start\": 0.10, \"c\": \"}\xc3\xa9\"}}}}"

static const char *const merges[][2] = {
    {"", "{\n  \"version\": 1,\n  \"load_lists\": {\n    \"start\": " RECORDED "\n  }\n}\n"},
    {"{" PREFABS ",\"version\":1 }",
     "{" PREFABS ",\"version\":1,\n  \"load_lists\": {\n    \"start\": " RECORDED "\n  } }"},
    {" {\"load_lists\" : { }, \"version\": 1}",
     " {\"load_lists\" : {\n    \"start\": " RECORDED " }, \"version\": 1}"},
    {"{\"version\": 1, \"load_lists\": {\"a\": [], \"st\\u0061rt\": [\"x\"], \"z\": []}, " PREFABS
     "}",
     "{\"version\": 1, \"load_lists\": {\"a\": [], \"st\\u0061rt\": " RECORDED
     ", \"z\": []}, " PREFABS "}"},
    {"\xef\xbb\xbf{\"version\": 1,\r\n\"load_lists\": {\"a\": [\"x\"]}}",
     "{\"version\": 1,\r\n\"load_lists\": {\"a\": [\"x\"],\r\n    \"start\": [\r\n      \"f0\"\r\n "
     "   ]}}"}};

TEST_CASES(record_changes_only_its_own_list, COUNT_OF(merges)) {
    enter_scratch();
    write_game(1, 100, "");
    begin("");
    write_text("out.json", merges[_i][0]);
    must_run("assetctl record out.json -- assetctl get f0");
    ck_assert_str_eq(read_file("out.json", NULL), merges[_i][1]);
    must_run("assetctl check --mount game.zip --manifest out.json");
    end();
}

/* The second path is cut by the limit, or the third finds the file at its limit. */
TEST_CASES(a_recording_that_ran_out_of_room_keeps_the_old_list, 2) {
    enter_scratch();
    write_game(1, 100, "");
    begin("");
    write_text("game", format("trap '' XFSZ; ulimit -f 1; exec >/dev/null 2>&1\n"
                              "assetctl get f0; assetctl get %0*d; %s\n",
                              _i ? 506 : 600, 0, _i ? "assetctl get f1" : ""));
    shell_result run = shell("cp list.json old; assetctl record list.json -- sh game");
    ck_assert_int_eq(run.status, 1);
    REQUIRE_TEXT(run.err, "a limit on file size was reached. list.json is unchanged");
    must_run("cmp list.json old");
    end();
}

/* As in a sandbox with a /tmp of its own, the second process does not find the file. */
TEST(a_process_that_cannot_open_the_recording_keeps_the_old_list) {
    enter_scratch();
    write_game(2, 100, "");
    begin("");
    write_text("game", "assetctl get f0; rm $ASSETD_RECORD; assetctl get f1 >got");
    shell_result run = shell("cp list.json old; assetctl record list.json -- sh game");
    ck_assert_int_eq(run.status, 1);
    REQUIRE_TEXT(run.err, "assetctl cannot open /");
    REQUIRE_TEXT(run.err, "No such file or directory. list.json is unchanged");
    must_run("cmp list.json old && test -s got");
    end();
}

TEST(a_recording_has_the_games_acquires_and_not_those_of_its_list) {
    enter_scratch();
    write_game(3, 100, "");
    write_text("records", "");
    setenv("ASSETD_RECORD", "records", true);
    begin("");
    load_list();
    REQUIRE(is_ready_at_once(2, 100) && is_ready_at_once(0, 100));
    assetd_acquire_range(client, "f1", 0, 1, NULL);
    ck_assert_str_eq(shell("tr '\\0' ' ' <records").out, "0f2 0f0 ");
    end();
}

TEST(a_recording_that_fails_keeps_the_old_list) {
    enter_scratch();
    write_text("out.json", "{\"version\": 1}");
    write_text("text", "old");
    write_text("world", "{}");
    static const struct {
        const char *arguments, *error;
        int status;
    } cases[] = {{"out.json -- true", "true acquired no asset", 1},
                 {"out.json -- ./none", "cannot run ./none", 1},
                 {"no/out.json -- touch ran", "no/out.json: cannot write", 1},
                 {". -- touch ran", "is not a regular file", 1},
                 {"text -- touch ran", "text: is not a manifest: line 1", 1},
                 {"world -- touch ran", "world: is not a manifest: it needs", 1},
                 {"out.json touch ran", "did not expect \"touch\"", 2},
                 {"out.json --", "then a command", 2},
                 {"--name '' out.json -- touch ran", "--name takes", 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell_result run = shell("assetctl record %s", cases[i].arguments);
        ck_assert_int_eq(run.status, cases[i].status);
        REQUIRE_TEXT(run.err, cases[i].error);
    }
    ck_assert_str_eq(shell("cat *").out, "{\"version\": 1}old{}");
    REQUIRE(access("ran", F_OK) != 0);
}
