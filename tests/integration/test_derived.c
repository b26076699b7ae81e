/* Derived data: one game builds a result, and the others map it. */
#include "support/client_checks.h"
#include "support/images.h"
#include "support/loading.h"
#include "support/zips.h"

#include <grp.h>
#include <isa-l/crc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RESULT_BYTES = 300 * KIB };

static test_daemon start(const char *more) {
    enter_scratch();
    write_text("content/level", "walls");
    write_text("content/props", "crates");
    write_text("content/other", "doors");
    write_text("game.json", "{\"version\": 1, \"assets\": {\"level\": {\"needs\": [\"props\"]}}}");
    return daemon_start("--mount content --manifest game.json %s", more);
}

static assetd_asset ask(assetd_client *client, const char *path) {
    return assetd_acquire_derived(client, path, "mesh 1", NULL);
}

static assetd_asset become_builder(assetd_client *client, const char *path) {
    assetd_asset asset = ask(client, path);
    REQUIRE(assetd_wait(client, asset, -1) == ASSETD_NOT_BUILT);
    return asset;
}

/* Returns once the daemon has decided that it waits. */
static assetd_asset become_waiter(const test_daemon *daemon, assetd_client *client) {
    assetd_asset asset = ask(client, "level");
    assetd_release(client, become_builder(client, "other"));
    catch_up(client);
    REQUIRE(assetd_view(client, asset, NULL, NULL) == ASSETD_PENDING);
    REQUIRE(daemon_number(daemon, "queue.assets") == 0);
    return asset;
}

static void publish(assetd_client *client, assetd_asset asset, uint64_t seed, size_t size_bytes) {
    char *bytes = malloc(size_bytes + 1);
    fill_pattern(bytes, seed, size_bytes);
    REQUIRE(assetd_publish(client, asset, bytes, size_bytes) == ASSETD_OK);
    memset(bytes, 0, size_bytes);
    free(bytes);
}

static assetd_asset build(assetd_client *client, const char *path, uint64_t seed) {
    assetd_asset asset = become_builder(client, path);
    publish(client, asset, seed, RESULT_BYTES);
    require_pattern(client, asset, seed, RESULT_BYTES);
    return asset;
}

static const char *member_text(assetd_client *client, assetd_asset parent, const char *path) {
    assetd_asset member;
    const void *data;
    REQUIRE(assetd_member_find(client, parent, path, &member) == ASSETD_OK);
    REQUIRE(assetd_view(client, member, &data, NULL) == ASSETD_OK);
    return data;
}

static void finish(test_daemon *daemon, assetd_client *one, assetd_client *other) {
    assetd_disconnect(one);
    assetd_disconnect(other);
    PUMP_UNTIL(NULL, daemon_number(daemon, "heap.counted_bytes") < 4 * KIB);
    ck_assert_int_eq(daemon_number(daemon, "memory.leased_bytes"), 0);
    daemon_stop(daemon);
}

TEST_CASES(one_builds_from_the_sources_and_the_others_get_its_bytes, 3) {
    size_t size_bytes = (size_t[]){0, 100, RESULT_BYTES}[_i];
    test_daemon daemon = start("");
    assetd_client *builder = daemon_connect(&daemon), *waiter = daemon_connect(&daemon);
    assetd_asset built = assetd_acquire_derived(builder, "level", "mesh 1",
                                                &(assetd_request){.user = &daemon}),
                 member;
    assetd_event event = await_event(builder, ASSETD_EVENT_NOT_BUILT);
    ck_assert(event.status == ASSETD_NOT_BUILT && event.asset.id == built.id &&
              event.user == &daemon && strcmp(event.name, "level") == 0);
    ck_assert_int_eq(assetd_view(builder, built, NULL, NULL), ASSETD_NOT_BUILT);
    ck_assert_str_eq(member_text(builder, built, "level"), "walls");
    ck_assert_str_eq(member_text(builder, built, "props"), "crates");
    assetd_asset awaited = become_waiter(&daemon, waiter);

    assetd_member(builder, built, 0, NULL, &member);
    publish(builder, built, 7, size_bytes);
    ck_assert_int_eq(assetd_view(builder, member, NULL, NULL), ASSETD_STALE);
    require_pattern(waiter, awaited, 7, size_bytes);
    ck_assert_int_eq(await_event(builder, ASSETD_EVENT_READY).status, ASSETD_OK);
    require_pattern(builder, built, 7, size_bytes);
    require_pattern(builder, ask(builder, "level"), 7, size_bytes);
    ck_assert_int_eq(assetd_member(builder, built, 0, NULL, NULL), ASSETD_NOT_FOUND);
    ck_assert_int_eq(daemon_number(&daemon, "memory.leased_bytes"), size_bytes);
    REQUIRE_TEXT(shell("assetctl status").out, "derived level");
    ck_assert_int_eq(
        assetd_wait(waiter, assetd_acquire_derived(waiter, "level", "mesh 2", NULL), -1),
        ASSETD_NOT_BUILT);
    finish(&daemon, builder, waiter);
}

TEST_CASES(the_next_asker_builds_if_the_builder_releases_leaves_or_is_too_slow, 3) {
    test_daemon daemon = start(_i == 2 ? "--set limits.build_s=0.05" : "");
    assetd_client *first = daemon_connect(&daemon), *next = daemon_connect(&daemon);
    assetd_asset begun = become_builder(first, "level");
    assetd_asset taken = _i == 2 ? ask(next, "level") : become_waiter(&daemon, next);
    if (_i == 0) {
        assetd_release(first, begun);
        catch_up(first);
    } else if (_i == 1) {
        assetd_disconnect(first);
        first = NULL;
    }
    ck_assert_int_eq(arrive(next, taken), ASSETD_NOT_BUILT);
    publish(next, taken, 2, 5000);
    require_pattern(next, taken, 2, 5000);
    if (_i == 2) {
        publish(first, begun, 1, RESULT_BYTES);
        require_pattern(first, begun, 2, 5000);
    }
    finish(&daemon, first, next);
}

static void get_or_build(assetd_client *client, assetd_asset asset, uint64_t seed) {
    if (assetd_wait(client, asset, -1) == ASSETD_NOT_BUILT)
        publish(client, asset, seed, 1000);
    require_pattern(client, asset, seed, 1000);
}

/* Each of a ring of games builds one result, but first waits for its neighbour's. */
TEST_CASES(games_that_wait_for_each_other_s_results_do_not_deadlock, 3) {
    test_daemon daemon = start("--set limits.build_s=3600");
    const char *paths[] = {"level", "props", "other"};
    int count = _i + 1, begun[2], go[2], status;
    REQUIRE(pipe(begun) == 0 && pipe(go) == 0);
    pid_t games[3];
    for (int i = 0; i < count; i++) {
        if ((games[i] = fork()) != 0)
            continue;
        assetd_client *client = daemon_connect(&daemon);
        assetd_asset own = become_builder(client, paths[i]);
        REQUIRE(write(begun[1], "", 1) == 1 && read(go[0], &(char){0}, 1) == 1);
        get_or_build(client, ask(client, paths[(i + 1) % count]), (uint64_t)((i + 1) % count));
        get_or_build(client, own, (uint64_t)i);
        _exit(0);
    }
    for (int i = 0; i < count; i++)
        REQUIRE(read(begun[0], &(char){0}, 1) == 1);
    REQUIRE(write(go[1], "abc", 3) == 3);
    for (int i = 0; i < count; i++)
        ck_assert(waitpid(games[i], &status, 0) == games[i] && status == 0);
    finish(&daemon, NULL, NULL);
}

TEST_CASES(it_belongs_to_the_content_of_its_source_and_its_needs, 2) {
    const char *path = _i ? "content/props" : "content/level";
    test_daemon daemon = start("");
    assetd_client *client = daemon_connect(&daemon);
    assetd_asset old = build(client, "level", 1);
    const char *text = read_file(path, NULL);
    daemon_reload(&daemon);
    catch_up(client);
    for (assetd_event event; assetd_next_event(client, &event);)
        ck_assert_int_ne(event.kind, ASSETD_EVENT_CHANGED);

    write_text(path, "something else");
    daemon_reload(&daemon);
    ck_assert(await_event(client, ASSETD_EVENT_CHANGED).asset.id == old.id);
    build(client, "level", 2);
    require_pattern(client, old, 1, RESULT_BYTES);
    write_text(path, text);
    require_pattern(client, ask(client, "level"), 1, RESULT_BYTES);
    finish(&daemon, client, NULL);
}

TEST(a_result_of_a_source_that_changed_meanwhile_is_not_the_new_one_s) {
    test_daemon daemon = start("");
    assetd_client *client = daemon_connect(&daemon);
    assetd_asset old = become_builder(client, "level");
    write_text("content/level", "new walls");
    daemon_reload(&daemon);
    ck_assert_str_eq(member_text(client, old, "level"), "walls");
    catch_up(client);
    publish(client, old, 1, 1000);
    ck_assert(await_event(client, ASSETD_EVENT_CHANGED).asset.id == old.id);
    require_pattern(client, old, 1, 1000);
    ck_assert_str_eq(member_text(client, become_builder(client, "level"), "level"), "new walls");
    finish(&daemon, client, NULL);
}

/* The new daemon cannot read the kept source, so it cannot compare that with the result's. */
TEST(a_builder_that_keeps_its_version_hears_of_no_change) {
    test_daemon daemon = start("--set content.watch=off");
    assetd_client *builder, *other = daemon_connect(&daemon);
    REQUIRE(assetd_connect(&(assetd_options){.socket = daemon.socket, .keep_version = true},
                           &builder) == ASSETD_OK);
    assetd_asset built = become_builder(builder, "level");
    write_text("content/level", "towers");
    daemon_kill(&daemon);
    daemon_restart(&daemon);
    await_event(builder, ASSETD_EVENT_RECONNECTED);
    publish(builder, built, 1, RESULT_BYTES);
    require_pattern(builder, built, 1, RESULT_BYTES);
    /* The daemon's own lease is the least urgent, and a reload ends after all comparisons. */
    for (int i = 0; i < 2; i++) {
        assetd_release(other, become_builder(other, "props"));
        daemon_reload(&daemon);
    }
    catch_up(builder);
    for (assetd_event event; assetd_next_event(builder, &event);)
        ck_assert_int_ne(event.kind, ASSETD_EVENT_CHANGED);
    finish(&daemon, builder, other);
}

static void write_level_zip(const char *text, const char *comment) {
    buffer file = {0};
    buffer_add(&file, text, strlen(text));
    buffer_add(&file, &(uint32_t){crc32_gzip_refl(0, (const uint8_t *)text, strlen(text))}, 4);
    zip_builder zip = {.comment = comment};
    zip_add(&zip, (zip_item){"level", .bytes = file.data, .size_bytes = file.size_bytes});
    zip_write(&zip, "next.zip");
    REQUIRE(rename("next.zip", "game.zip") == 0);
    buffer_free(&file);
}

/* All these entries have one size and one CRC. */
TEST(a_new_pack_changes_it_only_if_the_bytes_differ) {
    enter_scratch();
    write_level_zip("walls", "first");
    test_daemon daemon = daemon_start("--mount game.zip");
    assetd_client *client = daemon_connect(&daemon);
    assetd_asset held = build(client, "level", 1);
    write_level_zip("walls", "second");
    daemon_reload(&daemon);
    require_pattern(client, ask(client, "level"), 1, RESULT_BYTES);
    for (assetd_event event; assetd_next_event(client, &event);)
        ck_assert_int_ne(event.kind, ASSETD_EVENT_CHANGED);
    write_level_zip("halls", "third");
    daemon_reload(&daemon);
    PUMP_UNTIL(NULL, await_event(client, ASSETD_EVENT_CHANGED).asset.id == held.id);
    become_builder(client, "level");
    finish(&daemon, client, NULL);
}

TEST(the_builder_s_needs_arrive_as_it_chose_and_the_result_serves_all) {
    enter_scratch();
    write_text("content/level", "walls");
    write_text("content/hum.ogg", "never decoded");
    picture right = save_image("content/height.png", make_png((png_plan){1, 9, .height = 9}));
    write_text("game.json", "{\"version\": 1, \"assets\": {\"level\": {\"needs\": "
                            "[\"hum.ogg\", \"height.png\"]}}}");
    test_daemon daemon = daemon_start("--mount content --manifest game.json");
    assetd_client *builder = daemon_connect(&daemon), *other = daemon_connect(&daemon);
    assetd_set_delivery(builder, ASSETD_DELIVER_DECODED, ASSETD_DELIVER_NOTHING);
    assetd_asset asset = become_builder(builder, "level"), member;
    ck_assert_int_eq(assetd_member_find(builder, asset, "hum.ogg", &member), ASSETD_NOT_FOUND);
    ck_assert_mem_eq(member_text(builder, asset, "height.png"), right.pixels, picture_bytes(right));
    publish(builder, asset, 1, 1000);
    require_pattern(other, ask(other, "level"), 1, 1000);
    free(right.pixels);
    finish(&daemon, builder, other);
}

TEST(a_private_daemon_has_it_at_the_next_start_even_if_its_game_left_at_once) {
    enter_scratch();
    for (int run = 0; run < 2; run++) {
        write_numbered(0, 40, 10);
        assetd_client *client = connect_private();
        assetd_asset all[40];
        for (int i = 0; i < 40; i++) {
            all[i] = ask(client, format("%d", i));
            ck_assert_int_eq(arrive(client, all[i]), run ? ASSETD_OK : ASSETD_NOT_BUILT);
        }
        size_t descriptors = open_descriptors();
        for (int i = 0; i < 40; i++) {
            if (run)
                require_pattern(client, all[i], (uint64_t)i, 70 * KIB);
            else
                publish(client, all[i], (uint64_t)i, 70 * KIB);
            if (i == 30)
                assetd_release(client, all[i]);
            REQUIRE(open_descriptors() <= descriptors + 16);
        }
        assetd_disconnect(client);
    }
}

TEST_CASES(an_evicted_result_returns_from_the_disk_or_is_built_again, 3) {
    test_daemon daemon =
        start(_i == 2 ? "--set memory.cap=512K --set cache.size=off" : "--set memory.cap=512K");
    write_pattern("content/filler", 1, 400 * KIB);
    assetd_client *client = daemon_connect(&daemon);
    assetd_release(client, build(client, "level", 1));
    PUMP_UNTIL(client, daemon_number(&daemon, "cache.unwritten") == 0);
    assetd_release(client, load_asset(client, "filler"));
    if (_i == 1)
        REQUIRE(shell("truncate -s 9000 \"$XDG_CACHE_HOME\"/assetd/*.result").status == 0);
    if (_i == 0)
        require_pattern(client, ask(client, "level"), 1, RESULT_BYTES);
    else
        build(client, "level", 2);
    finish(&daemon, client, NULL);
}

TEST_CASES(a_build_outlasts_its_daemon, 3) {
    test_daemon daemon = start("");
    assetd_client *client = daemon_connect(&daemon);
    assetd_asset asset = become_builder(client, "level");
    if (_i == 0) {
        daemon_suspend(daemon.pid);
        publish(client, asset, 1, RESULT_BYTES);
    }
    daemon_kill(&daemon);
    PUMP_UNTIL(NULL, assetd_pump(client, 0) == ASSETD_PENDING);
    if (_i == 1)
        publish(client, asset, 1, RESULT_BYTES);
    daemon_restart(&daemon);
    if (_i == 2) {
        await_event(client, ASSETD_EVENT_RECONNECTED);
        catch_up(client);
        ck_assert_str_eq(member_text(client, asset, "props"), "crates");
        publish(client, asset, 1, RESULT_BYTES);
    }
    require_pattern(client, asset, 1, RESULT_BYTES);
    assetd_client *other = daemon_connect(&daemon);
    require_pattern(other, ask(other, "level"), 1, RESULT_BYTES);
    for (assetd_event event; assetd_next_event(client, &event);)
        ck_assert_int_ne(event.kind, ASSETD_EVENT_CHANGED);

    daemon_kill(&daemon);
    write_text("content/props", "barrels");
    daemon_restart(&daemon);
    await_event(client, ASSETD_EVENT_CHANGED);
    require_pattern(client, asset, 1, RESULT_BYTES);
    finish(&daemon, client, other);
}

TEST_CASES(a_result_past_the_quota_or_the_cap_fails_its_publisher, 2) {
    test_daemon daemon = start(_i ? "--set memory.cap=256K" : "--set limits.client_bytes=256K");
    assetd_client *greedy = daemon_connect(&daemon), *next = daemon_connect(&daemon);
    assetd_asset refused = become_builder(greedy, "level"), taken = become_waiter(&daemon, next);
    publish(greedy, refused, 1, RESULT_BYTES);
    ck_assert_int_eq(assetd_wait(greedy, refused, -1), _i ? ASSETD_NO_ROOM : ASSETD_LIMIT);
    REQUIRE_TEXT(assetd_last_error(greedy), _i ? "memory.cap" : "limits.client_bytes");
    ck_assert_int_eq(arrive(next, taken), ASSETD_NOT_BUILT);
    finish(&daemon, greedy, next);
}

TEST(a_published_result_waits_for_room_while_its_client_mounts) {
    test_daemon daemon = start("--set memory.cap=512K --set content.client_root=.");
    write_pattern("mods/a/filler", 1, 400 * KIB);
    write_text("mods/b/note", "");
    assetd_client *client = daemon_connect(&daemon);
    assetd_mount(client, "mods/a");
    assetd_asset asset = become_builder(client, "level"), filler = load_asset(client, "filler");
    publish(client, asset, 1, RESULT_BYTES);
    REQUIRE(arrive(client, assetd_mount(client, "mods/b")) == ASSETD_OK);
    assetd_release(client, filler);
    require_pattern(client, asset, 1, RESULT_BYTES);
    finish(&daemon, client, NULL);
}

static uint64_t bytes_read_by(pid_t pid) {
    return strtoull(shell("sed -n 's/^rchar: //p' /proc/%d/io", pid).out, NULL, 10);
}

TEST(games_that_ask_together_have_the_source_hashed_once) {
    test_daemon daemon = start("--set budget.workers=2");
    write_pattern("content/level", 1, 4 * MIB);
    assetd_client *clients[6];
    assetd_asset assets[6];
    for (int i = 0; i < 6; i++)
        clients[i] = daemon_connect(&daemon);
    uint64_t before_bytes = bytes_read_by(daemon.pid);
    daemon_suspend(daemon.pid);
    for (int i = 0; i < 6; i++) {
        assets[i] = assetd_acquire_derived(clients[i], "level", format("mesh %d", i), NULL);
        assetd_pump(clients[i], 0);
    }
    REQUIRE(kill(daemon.pid, SIGCONT) == 0);
    for (int i = 0; i < 6; i++)
        ck_assert_int_eq(arrive(clients[i], assets[i]), ASSETD_NOT_BUILT);
    ck_assert_uint_lt(bytes_read_by(daemon.pid) - before_bytes, 16 * MIB); /* and loaded once */
    for (int i = 0; i < 6; i++)
        assetd_disconnect(clients[i]);
    finish(&daemon, NULL, NULL);
}

TEST(pins_keep_a_source_and_a_result) {
    test_daemon daemon = start("");
    assetd_client *client = daemon_connect(&daemon);
    assetd_asset asset = become_builder(client, "level"), member;
    assetd_pinned *pins[2];
    assetd_member_find(client, asset, "props", &member);
    REQUIRE(assetd_pin(client, member, &pins[0]) == ASSETD_OK);
    publish(client, asset, 1, 1000);
    require_pattern(client, asset, 1, 1000);
    REQUIRE(assetd_pin(client, asset, &pins[1]) == ASSETD_OK);
    assetd_release(client, asset);
    catch_up(client);
    ck_assert_int_eq(daemon_number(&daemon, "memory.leased_bytes"), strlen("crates") + 1000);
    assetd_unpin(pins[0]);
    assetd_unpin(pins[1]);
    finish(&daemon, client, NULL);
}

TEST_CASES(a_forked_child_keeps_results_and_waits_for_its_parent_s_build, 2) {
    test_daemon daemon = start("");
    assetd_client *client = daemon_connect(&daemon);
    assetd_asset ready = build(client, "other", 1), begun = become_builder(client, "level");
    if (_i == 1) {
        daemon_kill(&daemon);
        PUMP_UNTIL(NULL, assetd_pump(client, 0) == ASSETD_PENDING);
    }
    int published[2], status;
    REQUIRE(pipe(published) == 0);
    pid_t child = assetd_fork(client);
    if (child == 0) {
        REQUIRE(assetd_view(client, begun, NULL, NULL) == ASSETD_PENDING);
        REQUIRE(assetd_publish(client, begun, "x", 1) == ASSETD_INVALID);
        REQUIRE(_i == 0 || read(published[0], &(char){0}, 1) == 1);
        require_pattern(client, begun, 2, 1000);
        catch_up(client);
        for (assetd_event event; assetd_next_event(client, &event);)
            REQUIRE(event.kind != ASSETD_EVENT_CHANGED && event.kind != ASSETD_EVENT_NOT_BUILT);
        write_text("content/other", "gates");
        REQUIRE(kill((pid_t)daemon_number(&daemon, "pid"), SIGHUP) == 0);
        REQUIRE(await_event(client, ASSETD_EVENT_CHANGED).asset.id == ready.id);
        require_pattern(client, ready, 1, RESULT_BYTES);
        _exit(0);
    }
    if (_i == 1)
        daemon_restart(&daemon);
    ck_assert_str_eq(member_text(client, begun, "level"), "walls");
    publish(client, begun, 2, 1000);
    require_pattern(client, begun, 2, 1000);
    REQUIRE(write(published[1], "", 1) == 1);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    finish(&daemon, client, NULL);
}

TEST(mistakes_are_named) {
    test_daemon daemon = start("");
    assetd_client *client = daemon_connect(&daemon);
    ck_assert_int_eq(assetd_wait(client, ask(client, "levle"), -1), ASSETD_NOT_FOUND);
    REQUIRE_TEXT(assetd_last_error(client), "\"level\"");
    ck_assert(!assetd_acquire_derived(client, "level", NULL, NULL).id);
    REQUIRE_TEXT(assetd_last_error(client), "the recipe");
    ck_assert(!assetd_acquire_derived(client, "level", format("%5000d", 1), NULL).id);
    ck_assert_int_eq(assetd_last_status(client), ASSETD_LIMIT);
    ck_assert(!assetd_acquire_derived(NULL, "level", "mesh", NULL).id);
    ck_assert_int_eq(assetd_publish(client, load_asset(client, "other"), "x", 1), ASSETD_INVALID);
    REQUIRE_TEXT(assetd_last_error(client), "not ASSETD_NOT_BUILT");
    assetd_asset asset = become_builder(client, "level");
    ck_assert_int_eq(assetd_publish(client, asset, NULL, 1), ASSETD_INVALID);
    publish(client, asset, 1, 10);
    ck_assert_int_eq(assetd_publish(client, asset, "x", 1), ASSETD_INVALID);
    finish(&daemon, client, NULL);
}

/* Only root can be two users. */
TEST_CASES(another_user_never_gets_it, geteuid() == 0) {
    enum { GAMES = 54321 };
    test_daemon daemon = start(format("--set server.group=%d", GAMES));
    REQUIRE(chmod(".", 0755) == 0);
    assetd_client *client = daemon_connect(&daemon);
    build(client, "level", 1);
    pid_t other = fork();
    if (other == 0) {
        REQUIRE(setgroups(0, NULL) == 0 && setgid(GAMES) == 0 && setuid(GAMES) == 0);
        build(daemon_connect(&daemon), "level", 2);
        _exit(0);
    }
    int status;
    ck_assert(waitpid(other, &status, 0) == other && status == 0);
    require_pattern(client, ask(client, "level"), 1, RESULT_BYTES);
    finish(&daemon, client, NULL);
}
