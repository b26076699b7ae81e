/* What people do to content on disk while a game runs, with the watch and without it. */
#include "assetd_stream.h"
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/mounts.h"
#include "support/zips.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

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

static const char *watch_setting(int is_on) {
    return is_on ? "content.watch=on" : "content.watch=off";
}

static void put_number(char *at, uint32_t number) {
    memcpy(at, &number, sizeof number);
}

enum { WAV_HEADER_BYTES = 44, TGA_HEADER_BYTES = 18 };

/* Its samples are the pattern. */
static void write_wav(const char *path, uint64_t seed, uint32_t size_bytes) {
    static const char header[WAV_HEADER_BYTES] =
        "RIFF....WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1f\0\0\x80\x3e\0\0\2\0\x10\0data";
    char *file = memcpy(malloc(sizeof header + size_bytes), header, sizeof header);
    put_number(file + 4, size_bytes + 36);
    put_number(file + 40, size_bytes);
    fill_pattern(file + sizeof header, seed, size_bytes);
    write_file(path, file, sizeof header + size_bytes);
    free(file);
}

static void write_each_form(uint8_t seed, uint32_t size_bytes) {
    const uint8_t grey_pixel[TGA_HEADER_BYTES + 1] = {
        [2] = 3, [12] = 1, [14] = 1, [16] = 8, [18] = seed};
    write_pattern("content/a", seed, size_bytes);
    write_pattern("content/need", seed, size_bytes);
    write_pattern("content/set/b", seed, size_bytes);
    write_file("content/i.tga", grey_pixel, sizeof grey_pixel);
    write_wav("content/s.wav", seed, size_bytes);
}

/* Everything stays held. */
static void require_each_form(uint8_t seed, uint32_t size_bytes, bool is_at_once) {
    assetd_entry entry;
    REQUIRE(assetd_stat(client, "a", &entry) == ASSETD_OK && entry.size_bytes == size_bytes);
    assetd_asset need = assetd_acquire(client, "need", NULL), member;
    assetd_asset all[] = {assetd_acquire(client, "a", NULL),
                          assetd_acquire_range(client, "a", 0, 1000, NULL),
                          assetd_acquire_image(client, "i.tga", NULL),
                          assetd_acquire_sound(client, "s.wav", NULL),
                          assetd_acquire(client, "owner", NULL),
                          assetd_acquire_group(client, "named", NULL),
                          need};
    for (size_t i = 0; is_at_once && i < sizeof all / sizeof *all; i++)
        ck_assert_int_eq(assetd_view(client, all[i], NULL, NULL), ASSETD_OK);
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        ck_assert_int_eq(assetd_wait(client, all[i], -1), ASSETD_OK);
    ck_assert(views_pattern(client, all[0], seed, size_bytes) &&
              views_pattern(client, all[1], seed, size_bytes) &&
              views_pattern(client, need, seed, size_bytes));
    assetd_image image;
    assetd_sound sound;
    ck_assert(!assetd_view_image(client, all[2], &image) && *(const uint8_t *)image.pixels == seed);
    ck_assert(!assetd_view_sound(client, all[3], &sound) &&
              is_pattern(sound.samples, seed, size_bytes));
    for (size_t i = 4; i < 6; i++)
        ck_assert(!assetd_member_find(client, all[i], "need", &member) &&
                  views_pattern(client, member, seed, size_bytes));
    assetd_asset set = assetd_acquire_group(client, "matched", NULL);
    ck_assert(!assetd_wait(client, set, -1) && !assetd_member_find(client, set, "set/b", &member) &&
              views_pattern(client, member, seed, size_bytes));
}

TEST_CASES(a_held_file_that_is_rewritten_comes_as_it_is_now, 4) {
    bool is_watched = _i & 1, is_private = _i & 2, is_listed = is_watched != is_private;
    enter_scratch();
    write_each_form(1, 100);
    write_text("content/owner", "never changes");
    write_text("m.json",
               "{\"version\": 1, \"assets\": {\"owner\": {\"needs\": [\"need\"]}}, \"groups\": "
               "{\"named\": [\"need\"], \"matched\": [\"set/*\"]}, \"load_lists\": {\"start\": "
               "[\"a\", \"owner\", {\"image\": \"i.tga\"}, {\"sound\": \"s.wav\"}]}}");
    assetd_options own = {.mounts = (const char *[]){"content", NULL},
                          .manifests = (const char *[]){"m.json", NULL},
                          .settings = (const char *[]){watch_setting(is_watched), NULL},
                          .daemon = built("assetd")};
    if (is_private)
        REQUIRE(assetd_connect(&own, &client) == ASSETD_OK);
    else
        start(format("--mount content --manifest m.json --set %s", watch_setting(is_watched)));
    if (is_listed)
        REQUIRE(assetd_wait(client, assetd_acquire_load_list(client, "start", NULL), -1) ==
                ASSETD_OK);
    else
        require_each_form(1, 100, false);
    if (!is_listed)
        require_each_form(1, 100, true);
    write_each_form(2, 200);
    require_each_form(2, 200, false);
    write_each_form(3, 200);
    require_each_form(3, 200, false);
    must_run("cp -a content before");
    write_each_form(4, 200);
    must_run("cd content && for f in a need set/b i.tga s.wav; do touch -r ../before/$f $f; done");
    require_each_form(4, 200, false);
    if (is_private)
        assetd_disconnect(client);
    else
        stop();
}

TEST(a_file_that_is_rewritten_within_one_step_of_the_clock_comes_as_it_is_now) {
    enter_scratch();
    must_run("mkdir content");
    start("--mount content");
    for (uint64_t seed = 1; seed <= 20; seed++) {
        write_pattern("content/a", seed, 100);
        ck_assert(views_pattern(client, load_asset(client, "a"), seed, 100));
    }
    stop();
}

TEST_CASES(a_song_goes_on_after_chmod_and_a_new_link, 4) {
    enum { SONG_BYTES = 96 * KIB };
    static char heard[WAV_HEADER_BYTES + SONG_BYTES];
    enter_scratch();
    write_wav("content/s.wav", 1, SONG_BYTES);
    start(format("--mount content --set %s", watch_setting(_i & 1)));
    assetd_stream_options options = {.samples = _i & 2, .buffer_bytes = 16 * KIB};
    size_t unit_bytes = options.samples ? 2 : 1, at = options.samples ? WAV_HEADER_BYTES : 0;
    assetd_stream *stream;
    REQUIRE(assetd_stream_open(client, "s.wav", &options, &stream) == ASSETD_OK);
    for (size_t part = 1; part <= 3; part++) {
        for (size_t end = WAV_HEADER_BYTES + SONG_BYTES / 3 * part, count; at < end;
             at += count * unit_bytes) {
            REQUIRE(assetd_stream_seek(stream, (at - (options.samples ? WAV_HEADER_BYTES : 0)) /
                                                   unit_bytes) == ASSETD_OK);
            PUMP_UNTIL(client, assetd_stream_status(stream, NULL) != ASSETD_PENDING);
            assetd_status status =
                assetd_stream_read(stream, heard + at, (end - at) / unit_bytes, &count);
            ck_assert_int_le(status, ASSETD_PENDING);
        }
        must_run(part == 1 ? "chmod 600 content/s.wav" : "cp -alf content backup");
    }
    ck_assert(is_pattern(heard + WAV_HEADER_BYTES, 1, SONG_BYTES));
    stop();
}

TEST(a_pattern_that_matches_only_files_of_the_finder_takes_them) {
    enter_scratch();
    zip_write_one("a.zip", (zip_item){"m/._only", .seed = 1, .size_bytes = 100});
    write_text("m.json", "{\"version\": 1, \"groups\": {\"g\": [\"m/*\"]}}");
    start("--mount a.zip --manifest m.json");
    assetd_asset group = assetd_acquire_group(client, "g", NULL), member;
    ck_assert(!assetd_wait(client, group, -1) &&
              !assetd_member_find(client, group, "m/._only", &member) &&
              views_pattern(client, member, 1, 100));
    stop();
}

TEST(verify_reads_the_files_of_the_finder) {
    enter_scratch();
    zip_builder zip = {0};
    zip_add_text(&zip, "m/good", "good");
    zip_add(&zip, (zip_item){"m/._only", .size_bytes = 100, .crc_error = 1});
    zip_write(&zip, "a.zip");
    shell_result run = shell("assetctl verify a.zip 2>&1");
    ck_assert_int_eq(run.status, 1);
    REQUIRE_TEXT(run.out, "\"m/._only\": is damaged");
}
