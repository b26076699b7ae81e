/* What people do to content on disk while a game runs, with the watch and without it. */
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/mounts.h"
#include "support/zips.h"

#include <signal.h>
#include <stdio.h>

static test_daemon running;
static assetd_client *client;

static void start(const char *arguments) {
    running = daemon_start("%s", arguments);
    client = daemon_connect(&running);
}

static void stop(void) {
    assetd_disconnect(client);
    daemon_stop(&running);
}

static assetd_asset hold(const char *path, uint64_t seed) {
    assetd_asset asset = assetd_acquire(client, path, NULL);
    require_pattern(client, asset, seed, 100);
    return asset;
}

static assetd_asset fail_to_hold(const char *path, assetd_status status) {
    assetd_asset asset = assetd_acquire(client, path, NULL);
    ck_assert_int_eq(assetd_wait(client, asset, -1), status);
    return asset;
}

static void require_changed(assetd_asset asset) {
    ck_assert_uint_eq(await_event(client, ASSETD_EVENT_CHANGED).asset.id, asset.id);
}

TEST(a_watched_file_loads_after_a_backup_and_a_write_through_its_link) {
    enter_scratch();
    write_pattern("content/a", 1, 100);
    write_pattern("content/b", 2, 100);
    start("--set content.watch=on --mount content");
    wait_for_clock_step();
    must_run("cp -al content backup");
    hold("a", 1);
    write_pattern("backup/b", 3, 100);
    hold("b", 3);
    stop();
}

TEST_CASES(a_reload_in_the_middle_of_a_save_does_not_serve_the_unfinished_file, 2) {
    enter_scratch();
    write_pattern("content/a", 1, 100);
    start("--set content.watch=on --mount content");
    char bytes[100];
    fill_pattern(bytes, 2, sizeof bytes);
    size_t first_bytes = _i ? 50 : 0, rest_bytes = sizeof bytes - first_bytes;
    FILE *save = fopen("content/a", "we");
    REQUIRE(save && fwrite(bytes, 1, first_bytes, save) == first_bytes && fflush(save) == 0);
    REQUIRE(kill(running.pid, SIGHUP) == 0);
    PUMP_UNTIL(client, daemon_number(&running, "reloads") > 0);
    assetd_asset failed = fail_to_hold("a", ASSETD_IO);
    REQUIRE(fwrite(bytes + first_bytes, 1, rest_bytes, save) == rest_bytes && fclose(save) == 0);
    require_changed(failed);
    hold("a", 2);
    stop();
}

TEST(a_failed_request_hears_when_its_file_returns) {
    enter_scratch();
    write_pattern("content/a", 1, 100);
    start("--set content.watch=on --mount content");
    assetd_asset held = hold("a", 1);
    fail_to_hold("never", ASSETD_NOT_FOUND);
    must_run("mv content/a away");
    require_changed(held);
    assetd_asset failed = fail_to_hold("a", ASSETD_NOT_FOUND);
    must_run("mv away content/a");
    require_changed(failed);
    ck_assert_int_eq(assetd_wait(client, failed, 0), ASSETD_NOT_FOUND);
    assetd_release(client, failed);
    hold("a", 1);
    catch_up(client);
    for (assetd_event event; assetd_next_event(client, &event);)
        ck_assert_int_ne(event.kind, ASSETD_EVENT_CHANGED);
    stop();
}

TEST(a_damaged_entry_hears_of_a_good_pack_and_not_of_other_changes) {
    enter_scratch();
    write_pattern("content/marker", 1, 100);
    zip_write_one("a.zip", (zip_item){"a", .seed = 1, .size_bytes = 100, .offset_error = 1});
    start("--set content.watch=on --mount a.zip --mount content");
    assetd_asset failed = fail_to_hold("a", ASSETD_DAMAGED), marker = hold("marker", 1);
    write_pattern("content/marker", 2, 100);
    require_changed(marker);
    zip_write_one("good.zip", (zip_item){"a", .seed = 1, .size_bytes = 100});
    must_run("mv good.zip a.zip");
    require_changed(failed);
    hold("a", 1);
    stop();
}

TEST(a_failed_request_is_followed_by_the_next_daemon) {
    enter_scratch();
    must_run("mkdir content");
    start("--set content.watch=on --mount content");
    assetd_asset failed = fail_to_hold("a", ASSETD_NOT_FOUND);
    daemon_kill(&running);
    write_pattern("content/a", 1, 100);
    daemon_restart(&running);
    require_changed(failed);
    stop();
}

TEST(without_a_watch_a_release_that_is_swapped_in_is_served) {
    enter_scratch();
    write_pattern("v1/a", 1, 100);
    write_pattern("v2/a", 2, 100);
    must_run("ln -s v1 current");
    start("--mount current");
    must_run("ln -sfn v2 current; rm -r v1");
    hold("a", 2);
    stop();
}

TEST(without_a_watch_a_held_file_keeps_its_version_until_it_is_released) {
    enter_scratch();
    write_pattern("content/a", 1, 100);
    start("--mount content");
    assetd_asset first = hold("a", 1);
    wait_for_clock_step();
    write_pattern("content/a", 2, 100);
    assetd_asset second = hold("a", 1);
    assetd_release(client, first);
    assetd_release(client, second);
    hold("a", 2);
    stop();
}

TEST(a_held_file_that_a_mount_hides_is_not_kept_at_its_path_by_another_path_to_it) {
    enter_scratch();
    write_pattern("content/a", 1, 100);
    write_pattern("mod/a", 2, 100);
    assetd_client *game = connect_private();
    ck_assert(views_pattern(game, load_asset(game, "a"), 1, 100));
    ck_assert_int_eq(assetd_wait(game, assetd_mount(game, "content::base"), -1), ASSETD_OK);
    ck_assert_int_eq(assetd_wait(game, assetd_mount(game, "mod"), -1), ASSETD_OK);
    ck_assert(views_pattern(game, load_asset(game, "base/a"), 1, 100));
    ck_assert(views_pattern(game, load_asset(game, "a"), 2, 100));
    assetd_disconnect(game);
}
