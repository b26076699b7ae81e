/* What a dead daemon leaves in memory: who pays for it, and when it is freed. */
#include "support/client_checks.h"
#include "support/raw.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, FILE_BYTES = 4 * MIB - 64, FILES = 16, SLACK_BYTES = MIB / 4 };

static test_daemon server;

/* The cap holds eight of the files. */
static assetd_client *begin(const char *options) {
    enter_scratch();
    for (uint64_t i = 0; i < FILES; i++)
        write_pattern(format("content/%d", (int)i), i, FILE_BYTES);
    write_text("game.json", "{\"version\": 1, \"groups\": {\"pair\": [\"0\", \"1\"]}, \"cells\": {"
                            "\"near\": {\"min\": [0, 0], \"max\": [9, 9], \"needs\": [\"0\"]},"
                            "\"far\": {\"min\": [90, 0], \"max\": [99, 9], \"needs\": [\"1\"]}}}");
    server = daemon_start("--mount content --manifest game.json --set memory.cap=32M %s", options);
    return daemon_connect(&server);
}

static assetd_asset hold(assetd_client *client, int file) {
    return load_asset(client, format("%d", file));
}

static bool is_intact(assetd_client *client, assetd_asset asset, int file) {
    return views_pattern(client, asset, (uint64_t)file, FILE_BYTES);
}

static void fill_cache(assetd_client *client) {
    for (int file = FILES / 2; file < FILES; file++)
        assetd_release(client, hold(client, file));
}

/* A descriptor of the present daemon's arena, with no lock. */
static int open_arena(void) {
    shell_result found = shell(
        "find /proc/%d/fd -lname '*assetd-arena*' | sort -V | head -1 | tr -d '\\n'", server.pid);
    int arena = open(found.out, O_RDONLY | O_CLOEXEC);
    REQUIRE(arena >= 0);
    return arena;
}

static struct stat stat_of(int file) {
    struct stat about;
    REQUIRE(fstat(file, &about) == 0);
    return about;
}

static bool has_files(int arena, int64_t count) {
    return llabs(stat_of(arena).st_blocks * 512 - count * FILE_BYTES) < SLACK_BYTES;
}

static int64_t files_in(const char *field) {
    return (daemon_number(&server, field) + SLACK_BYTES) / FILE_BYTES;
}

static void reconnect(assetd_client *client) {
    ck_assert_int_eq(assetd_pump(client, 0), ASSETD_PENDING);
    PUMP_UNTIL(NULL, assetd_pump(client, 0) == ASSETD_OK);
    /* Its answer follows all that was restored. */
    assetd_asset missing = assetd_acquire_group(client, "missing", NULL);
    ck_assert_int_eq(assetd_wait(client, missing, -1), ASSETD_NOT_FOUND);
    assetd_release(client, missing);
}

/* Gives the dead daemon's arena. */
static int crash(assetd_client *client) {
    int arena = open_arena();
    daemon_kill(&server);
    daemon_restart(&server);
    reconnect(client);
    return arena;
}

static assetd_status try_to_hold(assetd_client *client, int file) {
    return assetd_wait(client, assetd_acquire(client, format("%d", file), NULL), -1);
}

/* A copy would lie in a private mapping. */
static bool is_still_shared(assetd_client *client, assetd_asset asset) {
    const void *bytes;
    REQUIRE(assetd_view(client, asset, &bytes, NULL) == ASSETD_OK);
    char *maps = shell("grep 'r--s .*memfd:' /proc/%d/maps", getpid()).out;
    for (char *line = strtok(maps, "\n"), *rest; line; line = strtok(NULL, "\n"))
        if (strtoull(line, &rest, 16) <= (uintptr_t)bytes &&
            (uintptr_t)bytes < strtoull(rest + 1, NULL, 16))
            return true;
    return false;
}

TEST(four_crashes_leave_only_what_is_held_and_that_counts_against_the_cap) {
    assetd_client *client = begin("");
    assetd_asset held[8];
    int arenas[4];
    for (int life = 0; life < 4; life++) {
        fill_cache(client);
        held[life] = hold(client, life);
        arenas[life] = crash(client);
        PUMP_UNTIL(client, has_files(arenas[life], 1));
    }
    ck_assert(files_in("memory.old_bytes") == 4 && files_in("memory.leased_bytes") == 4);
    REQUIRE_TEXT(shell("assetctl status").out, "earlier daemons");
    fill_cache(client);
    ck_assert_int_eq(files_in("memory.committed_bytes"), 4);
    for (int file = 4; file < 8; file++)
        held[file] = hold(client, file);
    ck_assert_int_eq(try_to_hold(client, 8), ASSETD_NO_ROOM);
    for (int file = 0; file < 8; file++)
        ck_assert(is_intact(client, held[file], file));
    assetd_release(client, held[0]);
    ck_assert_int_eq(try_to_hold(client, 8), ASSETD_OK);
    PUMP_UNTIL(client, files_in("memory.old_bytes") == 3);
    assetd_disconnect(client);
    PUMP_UNTIL(NULL, daemon_number(&server, "memory.old_bytes") == 0);
    daemon_stop(&server);
}

TEST(a_lone_game_copies_nothing_and_its_releases_free_pages) {
    assetd_client *client = begin("");
    fill_cache(client);
    assetd_asset first = hold(client, 0), second = hold(client, 1);
    int arena = crash(client);
    PUMP_UNTIL(client, has_files(arena, 2));
    assetd_release(client, first);
    PUMP_UNTIL(client, has_files(arena, 1));
    ck_assert(is_still_shared(client, second));
    ck_assert(is_intact(client, second, 1));
    assetd_disconnect(client);
    daemon_stop(&server);
}

TEST(bytes_that_two_games_share_count_once_and_stay_for_the_last) {
    assetd_client *one = begin("--set limits.client_bytes=12M"), *two = daemon_connect(&server);
    assetd_asset pair = assetd_acquire_group(one, "pair", NULL), shared = hold(two, 1);
    ck_assert_int_eq(assetd_wait(one, pair, -1), ASSETD_OK);
    hold(one, 2);
    int arena = crash(one);
    reconnect(two);
    ck_assert_int_eq(files_in("memory.old_leased_bytes"), 3);
    REQUIRE_TEXT(shell("assetctl why 1").out, "pair");
    ck_assert_int_eq(try_to_hold(one, 3), ASSETD_LIMIT);
    assetd_release(one, pair);
    PUMP_UNTIL(one, has_files(arena, 2));
    assetd_disconnect(one);
    PUMP_UNTIL(two, has_files(arena, 1));
    ck_assert(is_intact(two, shared, 1));
    assetd_disconnect(two);
    daemon_stop(&server);
}

/* Its arena stays whole while the daemon frees a later one, so the daemon has had its chance. */
TEST(a_stopped_game_keeps_its_bytes_and_makes_the_cache_give_way_when_it_returns) {
    assetd_client *running = begin("");
    pid_t stopped = fork();
    if (stopped == 0) {
        assetd_client *client = daemon_connect(&server);
        assetd_asset asset = hold(client, 0);
        raise(SIGSTOP);
        reconnect(client);
        raise(SIGSTOP);
        _exit(!is_intact(client, asset, 0));
    }
    int status;
    REQUIRE(waitpid(stopped, &status, WUNTRACED) == stopped && WIFSTOPPED(status));
    assetd_release(running, hold(running, 3));
    hold(running, 1);
    int first = crash(running);
    fill_cache(running);
    hold(running, 2);
    int second = crash(running);
    PUMP_UNTIL(running, has_files(second, 1));
    ck_assert(has_files(first, 3) && files_in("memory.old_bytes") == 4);

    fill_cache(running);
    ck_assert_int_eq(files_in("memory.committed_bytes"), 6);
    kill(stopped, SIGCONT);
    REQUIRE(waitpid(stopped, &status, WUNTRACED) == stopped && WIFSTOPPED(status));
    PUMP_UNTIL(running, has_files(first, 2) && files_in("memory.committed_bytes") == 5);
    kill(stopped, SIGCONT);
    ck_assert(waitpid(stopped, &status, 0) == stopped && status == 0);
    assetd_disconnect(running);
    daemon_stop(&server);
}

TEST(a_forked_child_keeps_its_bytes_when_its_parent_disconnects) {
    assetd_client *parent = begin("");
    assetd_asset asset = hold(parent, 0);
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        _exit(!is_intact(parent, asset, 0));
    }
    int status;
    REQUIRE(waitpid(child, &status, WUNTRACED) == child);
    assetd_client *other = daemon_connect(&server);
    hold(other, 1);
    int arena = crash(parent);
    reconnect(other);
    assetd_disconnect(parent);
    assetd_disconnect(other);
    PUMP_UNTIL(NULL, has_files(arena, 1) && files_in("memory.old_leased_bytes") == 0);
    kill(child, SIGCONT);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    daemon_stop(&server);
}

TEST(a_restored_far_cell_gives_way) {
    assetd_client *client = begin("");
    assetd_world *world;
    assetd_world_create(client, NULL, &world);
    assetd_focus_set(world, 0, &(assetd_focus){.at = {5, 5}, .radius = 100});
    REQUIRE_TEXT(settle_world(client, world), "ready:far");
    int arena = crash(client);
    settle_world(client, world);
    for (int file = 2; file < 7; file++)
        hold(client, file);
    assetd_asset last = assetd_acquire(client, "7", NULL);
    PUMP_UNTIL(client, (read_world_events(client, world, 16, true),
                        assetd_view(client, last, NULL, NULL) != ASSETD_PENDING));
    ck_assert(is_intact(client, last, 7));
    PUMP_UNTIL(client, has_files(arena, 1));
    assetd_disconnect(client);
    daemon_stop(&server);
}

/* Gives the bytes that the daemon has charged for the claim. */
static int64_t claim(int file, uint64_t size_bytes) {
    int64_t had_bytes = daemon_number(&server, "memory.leased_bytes");
    raw_client *raw = raw_greet(server.socket);
    REQUIRE(message_send(raw->socket, &(message){.type = MESSAGE_DISCARD}, file));
    raw_send(raw, (message){MESSAGE_ACQUIRE, .acquire = {.id = 1, .flags = ACQUIRE_RESTORED}}, "0");
    raw_send(raw,
             (message){MESSAGE_OLD_PLACE, .old_place = {1, stat_of(file).st_ino, 0, size_bytes}},
             NULL);
    raw_send(raw, (message){MESSAGE_ACQUIRE, .acquire.id = 2}, "missing");
    raw_expect(raw, MESSAGE_FAILED);
    int64_t charged_bytes = daemon_number(&server, "memory.leased_bytes") - had_bytes;
    raw_close(raw);
    PUMP_UNTIL(NULL, daemon_number(&server, "memory.leased_bytes") == had_bytes);
    return charged_bytes;
}

TEST(a_wrong_descriptor_or_place_frees_nothing_and_charges_nothing) {
    assetd_client *client = begin("--set limits.client_bytes=16M");
    assetd_asset old = hold(client, 0);
    int arena = crash(client), live = open_arena();
    assetd_asset fresh = hold(client, 1);
    int plain = open("content/2", O_RDWR), memory = memfd_create("other", 0);
    REQUIRE(write(memory, "bytes", 5) == 5);
    ck_assert(claim(live, 5) == 0 && claim(plain, 5) == 0 && claim(memory, 5) == 0);
    ck_assert(claim(arena, 2 * (uint64_t)FILE_BYTES) == 0 && claim(arena, UINT64_MAX) == 0);
    ck_assert_int_eq(claim(arena, FILE_BYTES), 0);

    test_daemon ours = server;
    server = daemon_start("--mount content");
    assetd_client *neighbour = daemon_connect(&server);
    fill_cache(neighbour);
    assetd_disconnect(neighbour);
    int neighbours = open_arena();
    test_daemon theirs = server;
    server = ours;
    ck_assert(claim(neighbours, (uint64_t)20 * MIB) == 0 && claim(neighbours, MIB) == MIB);
    ck_assert(has_files(neighbours, 8) && stat_of(memory).st_blocks > 0);
    ck_assert(is_pattern(read_file("content/2", NULL), 2, FILE_BYTES));
    ck_assert(is_intact(client, old, 0) && is_intact(client, fresh, 1));
    assetd_disconnect(client);
    daemon_stop(&theirs);
    daemon_stop(&server);
}
