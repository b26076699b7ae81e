/* Decoders run in helpers, so whatever a file does to one, only its request fails. */
#include "assetd_stream.h"
#include "base/array.h"
#include "planted/planted.h"
#include "recipes/helpers.h"
#include "support/client_checks.h"
#include "support/images.h"
#include "support/loading.h"
#include "support/mounts.h"
#include "support/sounds.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HARMLESS = 8, MUSIC_FRAMES = 40000, FAULTS = PLANTED_END - PLANTED_CRASH };

static test_daemon server;
static assetd_client *client, *listener;
static assetd_stream *music;
static reference_sound song;
static size_t played_frames;

static void write_image(const char *path, uint32_t width) {
    free(save_image(path, make_png((png_plan){.width = width, .height = 2})).pixels);
}

static void write_content(void) {
    enter_scratch();
    write_image("content/good.png", HARMLESS);
    write_sound("content/music.wav", AS_WAV, 1, 48000, MUSIC_FRAMES);
    song = read_reference_sound("content/music.wav");
}

/* The cap is too small to cache the song, so it is decoded for as long as it plays. */
static void start(const char *launcher, const char *program) {
    server =
        (test_daemon){.socket = format("%s/sock", getcwd((char[4096]){0}, 4096)), .log = "log"};
    server.command = format("exec %s '%s' --socket sock --mount content --set memory.cap=64K "
                            "--set budget.load_ms=off --set content.client_root=\"$PWD\" 2>log",
                            launcher, program);
    daemon_restart(&server);
    client = daemon_connect(&server);
    listener = daemon_connect(&server);
}

static void start_planted(const char *launcher) {
    start(launcher, built("tests/planted/assetd"));
    assetd_stream_options options = {.samples = true, .loop = true, .buffer_bytes = 16 << 10};
    REQUIRE(assetd_stream_open(listener, "music.wav", &options, &music) == ASSETD_OK);
}

static void stop(void) {
    assetd_disconnect(client);
    assetd_disconnect(listener);
    daemon_stop(&server);
}

static size_t play(void) {
    int16_t samples[4000];
    if (!music)
        return 0;
    size_t at = played_frames % MUSIC_FRAMES, copied;
    REQUIRE(assetd_pump(listener, 0) == ASSETD_OK);
    REQUIRE(assetd_stream_read(music, samples, MIN(COUNT_OF(samples), MUSIC_FRAMES - at),
                               &copied) <= ASSETD_PENDING);
    REQUIRE(memcmp(samples, song.samples.data + 2 * at, 2 * copied) == 0);
    return played_frames += copied;
}

static void play_the_song_again(void) {
    size_t goal_frames = played_frames + MUSIC_FRAMES;
    PUMP_UNTIL(client, play() >= goal_frames);
}

static assetd_status load_image(const char *path) {
    assetd_asset asset = assetd_acquire_image(client, path, NULL);
    PUMP_UNTIL(client, (play(), assetd_view(client, asset, NULL, NULL) != ASSETD_PENDING));
    assetd_status status = assetd_view(client, asset, NULL, NULL);
    if (status == ASSETD_OK)
        assetd_release(client, asset);
    return status;
}

static const struct {
    assetd_status status;
    const char *cause;
} outcomes[FAULTS] = {{ASSETD_DAMAGED, "crashed its decoder twice"},
                      {ASSETD_DAMAGED, "crashed its decoder twice"},
                      {ASSETD_DAMAGED, "crashed its decoder twice"},
                      {ASSETD_DAMAGED, "hung its decoder twice"},
                      {ASSETD_DAMAGED, "hung its decoder twice"},
                      {ASSETD_DAMAGED, "hung its decoder twice"},
                      {ASSETD_DAMAGED, "hung its decoder twice"},
                      {ASSETD_DAMAGED, "made its decoder give a wrong size twice"},
                      {ASSETD_DAMAGED, "made its decoder give a wrong size twice"},
                      {ASSETD_DAMAGED, "made its decoder give a wrong size twice"},
                      {ASSETD_DAMAGED, "crashed its decoder twice"},
                      {ASSETD_LIMIT, "took more than 512 MiB in its decoder"},
                      {ASSETD_UNSUPPORTED, "could reach nothing"}};

static void meet_every_fault(const char *launcher) {
    write_content();
    for (int i = 0; i < FAULTS; i++)
        write_image(format("content/%d.png", i), PLANTED_CRASH + i);
    start_planted(launcher);
    for (int i = 0; i < FAULTS; i++) {
        const char *path = format("%d.png", i);
        REQUIRE_FAILURE(client, load_image(path), outcomes[i].status,
                        format("\"%s\": %s", path, outcomes[i].cause));
        play_the_song_again();
    }
    REQUIRE(load_image("good.png") == ASSETD_OK);
    ck_assert_int_eq(daemon_number(&server, "helpers.faults"), 2 * (FAULTS - 1));
}

TEST(whatever_a_decoder_does_one_request_fails_and_the_music_goes_on) {
    meet_every_fault("");
    for (int i = 0; i < PLANTED_EAT_MEMORY - PLANTED_CRASH; i++)
        REQUIRE_FAILURE(client, load_image(format("%d.png", i)), outcomes[i].status,
                        "is not tried again until it changes");
    ck_assert_int_eq(daemon_number(&server, "helpers.faults"), 2 * (FAULTS - 1));
    REQUIRE(load_image(format("%d.png", PLANTED_EAT_MEMORY - PLANTED_CRASH)) == ASSETD_LIMIT);
    ck_assert_int_eq(daemon_number(&server, "helpers.faults"), 2 * FAULTS);
    load_asset(client, "0.png");
    write_image("content/0.png", HARMLESS);
    REQUIRE(load_image("0.png") == ASSETD_OK);
    stop();
}

static const char *helpers_of(pid_t pid) {
    return shell("cat /proc/%d/task/*/children", pid).out;
}

TEST(that_holds_for_the_first_process_of_a_container_which_leaves_no_zombie) {
    const char *launcher = "unshare -Ur --pid --kill-child --mount-proc";
    if (shell("%s true", launcher).status != 0) {
        puts("no user namespace, so a container is not tested");
        return;
    }
    meet_every_fault(launcher);
    pid_t first = atoi(helpers_of(server.pid));
    REQUIRE_TEXT(read_file(format("/proc/%d/status", first), NULL), format("%d\t1\n", first));
    PUMP_UNTIL(NULL,
               shell("for pid in %s; do grep -s zombie /proc/$pid/status; done", helpers_of(first))
                       .out_bytes == 0);
    assetd_disconnect(client);
    assetd_disconnect(listener);
    daemon_kill(&server);
}

static const int stream_faults[] = {PLANTED_CRASH, PLANTED_SPIN, PLANTED_EAT_MEMORY};

TEST_CASES(streams_that_shared_its_helper_go_on, COUNT_OF(stream_faults)) {
    write_content();
    write_sound("content/bad.wav", AS_WAV, 1, stream_faults[_i], 1000);
    start_planted("");
    play_the_song_again();
    assetd_stream *bad;
    assetd_stream_options options = {.samples = true, .buffer_bytes = 16 << 10};
    REQUIRE(assetd_stream_open(client, "bad.wav", &options, &bad) == ASSETD_OK);
    PUMP_UNTIL(client, (play(), assetd_stream_status(bad, NULL) != ASSETD_PENDING));
    REQUIRE_TEXT(assetd_last_error(client),
                 format("\"bad.wav\": %s", outcomes[stream_faults[_i] - PLANTED_CRASH].cause));
    play_the_song_again();
    stop();
}

TEST(a_helper_sees_no_arena_and_one_that_is_killed_fails_nothing) {
    write_content();
    start_planted("");
    for (int round = 0; round < 3; round++) {
        play_the_song_again();
        write_image(format("content/%d", round), HARMLESS + round);
        REQUIRE(load_image(format("%d", round)) == ASSETD_OK);
        char *rest = format("%s", helpers_of(server.pid));
        size_t count = 0;
        for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10)); count++) {
            const char *reach = shell("cat /proc/%d/maps; ls -l /proc/%d/fd", pid, pid).out;
            REQUIRE(!strstr(reach, "arena") && !strstr(reach, "content"));
            kill(pid, SIGKILL);
        }
        REQUIRE(count >= 2);
    }
    stop();
}

TEST(a_decode_that_is_cancelled_leaves_its_helper_fit_for_the_next) {
    write_content();
    jpeg_plan plan = {.width = 1024, .height = 1024, .progressive = true};
    picture large = save_image("content/large", make_jpeg(plan));
    server = daemon_start("--mount content --set budget.workers=1 --set budget.tick_hz=200 "
                          "--set budget.load_ms=0.3");
    client = daemon_connect(&server);
    for (int round = 0; round < 3; round++) {
        assetd_asset asset = assetd_acquire_image(client, "large", NULL);
        uint64_t done_bytes, total_bytes;
        PUMP_UNTIL(client, (assetd_progress(client, asset, &done_bytes, &total_bytes), done_bytes));
        assetd_release(client, asset);
    }
    assetd_asset asset = assetd_acquire_image(client, "large", NULL);
    assetd_image image;
    REQUIRE(!assetd_wait(client, asset, -1) && !assetd_view_image(client, asset, &image));
    REQUIRE(memcmp(image.pixels, large.pixels, picture_bytes(large)) == 0);
    ck_assert_int_eq(daemon_number(&server, "helpers.faults"), 0);
    free(large.pixels);
    stop();
}

/* So nothing of it goes on after the request has ended. */
TEST(learning_a_size_waits_for_the_budget_and_is_cancelled) {
    write_content();
    for (int i = 0; i < 100; i++)
        write_sound(format("content/%d.wav", i), AS_WAV, 1, 8000, 10 + i);
    write_text("game.json", "{\"version\": 1, \"groups\": {\"all\": [\"*.wav\"]}}");
    server = daemon_start("--mount content --manifest game.json " STALLED);
    client = daemon_connect(&server);
    assetd_set_delivery(client, ASSETD_DELIVER_DECODED, ASSETD_DELIVER_DECODED);
    assetd_asset group = assetd_acquire_group(client, "all", NULL);
    REQUIRE(assetd_wait(client, assetd_acquire_image(client, "good.png", NULL), -1) == ASSETD_OK);
    uint64_t done_bytes, total_bytes;
    REQUIRE(assetd_progress(client, group, &done_bytes, &total_bytes) == ASSETD_PENDING);
    ck_assert_uint_eq(total_bytes, 0);
    assetd_release(client, group);
    PUMP_UNTIL(client, daemon_number(&server, "leases") == 1);
    REQUIRE(assetd_wait(client, assetd_acquire_group(client, "all", NULL), -1) == ASSETD_OK);
    stop();
}

TEST(a_clients_own_mount_has_helpers_of_its_own_and_their_number_is_bounded) {
    write_content();
    start("", built("assetd"));
    REQUIRE(load_image("good.png") == ASSETD_OK);
    for (int i = 0; i < MOST_HELPERS; i++) {
        write_image(format("mod%d/%d.png", i, i), HARMLESS);
        assetd_asset mount = assetd_mount(client, format("mod%d", i));
        REQUIRE(load_image(format("%d.png", i)) == ASSETD_OK);
        assetd_release(client, mount);
    }
    ck_assert_int_eq(daemon_number(&server, "helpers.starts"), 1 + MOST_HELPERS);
    ck_assert_int_le(daemon_number(&server, "helpers.count"), MOST_HELPERS);
    stop();
}

static const struct {
    const char *change, *cause;
} installs[] = {{"rm assetd-decode", "assetd-decode cannot start: No such file"},
                {"sed -i s/libsoxr.so/libgone.so/ assetd-decode", "libgone.so"}};

TEST_CASES(a_helper_that_cannot_start_is_named_and_no_file_is_blamed, COUNT_OF(installs)) {
    write_content();
    must_run(format("cp '%s' '%s' . && %s", built("assetd"), built("assetd-decode"),
                    installs[_i].change));
    start("", "./assetd");
    REQUIRE_FAILURE(client, load_image("good.png"), ASSETD_UNSUPPORTED, installs[_i].cause);
    load_asset(client, "good.png");
    ck_assert_int_eq(daemon_number(&server, "helpers.faults"), 0);
    stop();
}

TEST(an_upgrade_does_not_take_the_helper_from_a_running_daemon) {
    write_content();
    must_run(format("cp '%s' '%s' .", built("assetd"), built("assetd-decode")));
    start("", "./assetd");
    must_run("rm assetd assetd-decode && touch assetd-decode");
    REQUIRE(load_image("good.png") == ASSETD_OK);
    stop();
}
