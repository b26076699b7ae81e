/* Leases, sets and the cap. */
#include "base/array.h"
#include "support/loading.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static test_daemon served;
static assetd_client *client;

static void start(const char *arguments) {
    served = daemon_start("--mount content %s", arguments);
    client = daemon_connect(&served);
}

static void stop(void) {
    assetd_disconnect(client);
    daemon_stop(&served);
}

static const char *arena_path(void) {
    shell_result found =
        shell("find /proc/%d/fd -lname '*assetd-arena*' | head -1 | tr -d '\\n'", served.pid);
    return found.out;
}

static int64_t committed_bytes(const char *arena) {
    struct stat info;
    REQUIRE(stat(arena, &info) == 0);
    return info.st_blocks * 512;
}

TEST(assets_of_every_size_arrive_whole) {
    static const size_t sizes[] = {0, 1, 63, 64, 4095, 4096, 128 * KIB, 256 * KIB + 1, 3 * MIB};
    enter_scratch();
    for (int i = 0; i < (int)COUNT_OF(sizes); i++)
        write_numbered(i, 1, sizes[i]);
    start("");
    for (int i = 0; i < (int)COUNT_OF(sizes); i++)
        require_pattern(client, acquire_numbered(client, i, NULL), i, sizes[i]);
    stop();
}

TEST(a_path_in_the_wrong_case_is_named_unless_case_is_ignored) {
    enter_scratch();
    write_pattern("content/textures/wall.tga", 1, 100);
    start("");
    ck_assert_int_eq(arrive(client, assetd_acquire(client, "Textures/Wall.TGA", NULL)),
                     ASSETD_NOT_FOUND);
    REQUIRE_TEXT(assetd_last_error(client), "did you mean \"textures/wall.tga\"");
    stop();
    start("--set content.ignore_case=on");
    require_pattern(client, assetd_acquire(client, "Textures/Wall.TGA", NULL), 1, 100);
    require_pattern(client, assetd_acquire(client, "textures/wall.tga", NULL), 1, 100);
    ck_assert_int_eq(daemon_number(&served, "loads"), 1);
    stop();
}

TEST(an_asset_asked_for_again_after_its_release_arrives_whole) {
    enter_scratch();
    write_numbered(0, 2, 3 * MIB);
    start("--set memory.cap=4M --set memory.spare_ms=0 --set budget.tick_hz=1000 --set "
          "budget.load_ms=0.6");
    /* Only one fits, so each request needs the place of the load that was just cancelled. */
    for (int round = 0; round < 12; round++) {
        assetd_asset first = acquire_numbered(client, round % 2, NULL);
        uint64_t done = 0, total;
        if (round % 4 < 2)
            PUMP_UNTIL(client, assetd_progress(client, first, &done, &total) == ASSETD_OK || total);
        else
            arrive(client, first);
        assetd_release(client, first);
        uint64_t again_ns = stopwatch_now_ns() + round % 3 * NS_PER_MS;
        PUMP_UNTIL(client, stopwatch_now_ns() >= again_ns);
        assetd_asset second = acquire_numbered(client, round % 2, NULL);
        require_pattern(client, second, round % 2, 3 * MIB);
        assetd_release(client, second);
    }
    stop();
}

TEST(a_hundred_requests_for_one_asset_are_one_read) {
    enter_scratch();
    write_numbered(0, 1, 300 * KIB);
    start("");
    assetd_client *other = daemon_connect(&served);
    assetd_asset assets[100];
    for (int i = 0; i < 100; i++)
        assets[i] = acquire_numbered(i % 2 ? other : client, 0, NULL);
    assetd_pump(other, 0);
    for (int i = 0; i < 100; i++)
        require_pattern(i % 2 ? other : client, assets[i], 0, 300 * KIB);
    ck_assert_int_eq(daemon_number(&served, "loads"), 1);
    ck_assert_int_eq(daemon_number(&served, "leases"), 100);
    assetd_disconnect(other);
    stop();
}

TEST(a_cycle_of_needs_loads_as_a_unit_and_so_does_a_chain_of_ten_thousand) {
    enter_scratch();
    write_numbered(0, 1, 10);
    const char *first_bytes = read_file("content/0", NULL);
    FILE *manifest = fopen("manifest.json", "w");
    fputs("{\"version\": 1, \"assets\": {", manifest);
    for (int i = 1; i <= 10000; i++) {
        write_file(format("content/%d", i), first_bytes, 10);
        fprintf(manifest, "\"%d\": {\"needs\": [\"%d\"]},", i - 1, i);
    }
    fputs("\"10000\": {\"needs\": [\"9999\"]}}}", manifest);
    fclose(manifest);
    start("--manifest manifest.json --set budget.load_ms=off");
    require_pattern(client, acquire_numbered(client, 10000, NULL), 0, 10);
    ck_assert_int_eq(daemon_number(&served, "loads"), 2);
    assetd_asset first = acquire_numbered(client, 0, NULL), last;
    require_pattern(client, first, 0, 10);
    ck_assert_int_eq(daemon_number(&served, "loads"), 10001);
    ck_assert_int_eq(assetd_member_find(client, first, "10000", &last), ASSETD_OK);
    require_pattern(client, last, 0, 10);
    stop();
}

TEST(progress_never_goes_back_while_other_requests_come_and_fail) {
    enter_scratch();
    write_numbered(0, 20, 200 * KIB);
    write_text("content/empty", "");
    write_text("manifest.json", "{\"version\": 1, \"groups\": {\"all\": [\"*\"]}}");
    start("--manifest manifest.json " STALLED);
    assetd_asset group = assetd_acquire_group(client, "all", NULL);
    uint64_t done = 0, total;
    /* Under the stalled budget a member comes only when it is waited for, and the empty one last.
     */
    for (int i = 0; i < 20; i++) {
        uint64_t before = done;
        ck_assert_int_eq(arrive(client, acquire_numbered(client, 100 + i, NULL)), ASSETD_NOT_FOUND);
        assetd_asset member = acquire_numbered(client, i, NULL);
        ck_assert_int_eq(assetd_wait(client, member, -1), ASSETD_OK);
        assetd_release(client, member);
        catch_up(client);
        ck_assert_int_eq(assetd_progress(client, group, &done, &total), ASSETD_PENDING);
        ck_assert(done > before && done < total && total == 4000 * KIB);
    }
    ck_assert_int_eq(assetd_wait(client, group, -1), ASSETD_OK);
    ck_assert_int_eq(assetd_progress(client, group, &done, &total), ASSETD_OK);
    ck_assert(done == 4000 * KIB && total == done);
    stop();
}

TEST(two_thousand_loose_files_load_with_256_descriptors) {
    enter_scratch();
    write_numbered(0, 2000, 100);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}) == 0);
    start("--set budget.load_ms=off");
    static assetd_asset assets[2000];
    for (int i = 0; i < 2000; i++)
        assets[i] = acquire_numbered(client, i, NULL);
    for (int i = 0; i < 2000; i++)
        require_pattern(client, assets[i], i, 100);
    stop();
}

TEST(a_client_killed_during_a_load_leaves_no_lease_no_work_and_no_pages) {
    enter_scratch();
    write_numbered(0, 4, MIB);
    start(STALLED " --set memory.spare_ms=0 --set budget.unload_ms=off");
    pid_t child = fork();
    if (child == 0) {
        assetd_client *doomed = daemon_connect(&served);
        for (int i = 0; i < 4; i++)
            acquire_numbered(doomed, i, NULL);
        catch_up(doomed);
        pause();
    }
    PUMP_UNTIL(NULL,
               daemon_number(&served, "queue.assets") == 4 && committed_bytes(arena_path()) > 0);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    PUMP_UNTIL(NULL, daemon_number(&served, "memory.committed_bytes") == 0);
    ck_assert_int_eq(daemon_number(&served, "leases"), 0);
    ck_assert_int_eq(daemon_number(&served, "queue.assets"), 0);
    stop();
}

TEST(the_cap_holds_with_a_tiny_unload_budget_and_fast_loading) {
    enum { FILES = 40, HELD = 4 };
    enter_scratch();
    size_t sizes[FILES];
    uint64_t seed = 7;
    for (int i = 0; i < FILES; i++)
        write_numbered(i, 1, sizes[i] = random_next(&seed) % (i % 3 ? 20 * KIB : 480 * KIB));
    start("--set memory.cap=2M --set budget.unload_ms=0.001 --set budget.load_ms=off --set "
          "budget.workers=2");
    const char *arena = arena_path();
    assetd_asset held[HELD] = {0};
    int numbers[HELD];
    for (int turn = 0; turn < 400; turn++) {
        int slot = turn % HELD;
        if (turn >= HELD)
            require_pattern(client, held[slot], numbers[slot], sizes[numbers[slot]]);
        assetd_release(client, held[slot]);
        held[slot] =
            acquire_numbered(client, numbers[slot] = (int)(random_next(&seed) % FILES), NULL);
        REQUIRE(committed_bytes(arena) <= 2 * MIB);
    }
    ck_assert_int_gt(daemon_number(&served, "evictions"), 40);
    stop();
}

TEST(the_cache_gives_up_what_was_used_longest_ago) {
    enter_scratch();
    write_numbered(0, 4, 300 * KIB);
    start("--set memory.cap=1M");
    static const int numbers[] = {0, 1, 2, 0, 3, 0, 2, 1}, loads[] = {1, 2, 3, 3, 4, 4, 4, 5};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        assetd_asset asset = acquire_numbered(client, numbers[i], NULL);
        require_pattern(client, asset, numbers[i], 300 * KIB);
        assetd_release(client, asset);
        ck_assert_int_eq(daemon_number(&served, "loads"), loads[i]);
    }
    stop();
}

TEST(what_cannot_fit_fails_at_once_names_the_holder_and_loads_nothing) {
    enter_scratch();
    write_numbered(0, 4, 300 * KIB);
    write_numbered(9, 1, MIB);
    write_text("manifest.json", "{\"version\": 1, \"groups\": {\"two\": [\"2\", \"3\"]}}");
    start("--manifest manifest.json --set memory.cap=1M");
    assetd_client *hog;
    ck_assert_int_eq(assetd_connect(&(assetd_options){.name = "hog"}, &hog), ASSETD_OK);
    for (int i = 0; i < 2; i++)
        require_pattern(hog, acquire_numbered(hog, i, NULL), i, 300 * KIB);

    ck_assert_int_eq(arrive(client, assetd_acquire_group(client, "two", NULL)), ASSETD_NO_ROOM);
    REQUIRE_TEXT(assetd_last_error(client), format("hog (pid %d) holds 614400", getpid()));
    ck_assert_int_eq(arrive(client, acquire_numbered(client, 9, NULL)), ASSETD_NO_ROOM);
    REQUIRE_TEXT(assetd_last_error(client), "larger than the memory cap");
    ck_assert_int_eq(daemon_number(&served, "loads"), 2);

    assetd_disconnect(hog);
    PUMP_UNTIL(NULL, daemon_number(&served, "leases") == 0);
    ck_assert_int_eq(arrive(client, assetd_acquire_group(client, "two", NULL)), ASSETD_OK);
    stop();
}

TEST(a_file_that_is_saved_while_it_loads_arrives_as_one_whole_version) {
    enter_scratch();
    write_pattern("content/0", 1, MIB);
    start(STALLED);
    assetd_asset asset = acquire_numbered(client, 0, NULL);
    PUMP_UNTIL(client, daemon_number(&served, "budget.load.busy_ns") > 0);
    write_pattern("content/0", 2, MIB + 1);
    assetd_burst(client, true);
    require_pattern(client, asset, 2, MIB + 1);
    stop();
}
