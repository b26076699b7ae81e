/* The real daemon, with its Nth allocation or read failing, for every N. */
#include "assetd_world.h"
#include "support/images.h"
#include "support/loading.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t start_daemon(const char *variable, int nth) {
    pid_t pid = fork();
    if (pid == 0) {
        setenv(variable, format("%d", nth), 1);
        REQUIRE(freopen("log", "w", stderr));
        setvbuf(stderr, NULL, _IONBF, 0);
        execl(built("tests/assetd-faulty"), "assetd", "--socket", "socket", "--mount", "game.zip",
              "--mount", "content", "--manifest", "manifest.json", "--set", "budget.workers=1",
              (char *)NULL);
        _exit(127);
    }
    return pid;
}

static void require_error(assetd_client *client, assetd_status status) {
    if (status != ASSETD_NO_MEMORY && status != ASSETD_IO)
        test_fail(__FILE__, __LINE__, "status %d: %s", status, assetd_last_error(client));
}

static bool world_is_done(assetd_client *client, assetd_world *world, int *cells) {
    for (assetd_world_event event; assetd_world_next_event(world, &event);)
        *cells += event.kind == ASSETD_WORLD_CELL_READY;
    return assetd_world_status(world) != ASSETD_PENDING || assetd_pump(client, 0) > ASSETD_PENDING;
}

/* Each step gives the right result or the injected failure. Tells whether all were right. */
static bool play(void) {
    assetd_client *client;
    assetd_status status = assetd_connect(&(assetd_options){.socket = "socket"}, &client);
    assetd_asset group = assetd_acquire_group(client, "all", NULL), member;
    if (status == ASSETD_OK)
        status = assetd_wait(client, group, -1);
    for (int i = 0; i < 2 && status == ASSETD_OK; i++) {
        REQUIRE(assetd_member_find(client, group, format("%d", i), &member) == ASSETD_OK);
        require_pattern(client, member, i, 300 * KIB);
    }
    const assetd_entry *entries;
    size_t count = 2;
    if (status == ASSETD_OK)
        status = assetd_list(client, "*", &entries, &count);
    REQUIRE(status != ASSETD_OK || count == 2);
    int cells = 0;
    if (status == ASSETD_OK) {
        assetd_world *world;
        REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
        assetd_focus_set(world, 0, &(assetd_focus){.radius = 1});
        PUMP_UNTIL(client, world_is_done(client, world, &cells));
        pid_t child = assetd_fork(client);
        if (child == 0)
            _exit(0);
        if (child < 0)
            require_error(client, assetd_last_status(client));
        REQUIRE(child < 0 || waitpid(child, NULL, 0) == child);
        assetd_world_destroy(world);
    } else {
        require_error(client, status);
    }
    assetd_disconnect(client);
    return cells == 1;
}

/* A refusal is an answer too. */
static bool answers(void) {
    assetd_client *client;
    assetd_status status = assetd_connect(&(assetd_options){.socket = "socket"}, &client);
    assetd_disconnect(client);
    return status != ASSETD_NO_DAEMON && status != ASSETD_IO;
}

TEST_CASES(the_daemon_refuses_to_start_or_serves_on_whichever_call_fails, 2) {
    enter_scratch();
    write_numbered(0, 1, 300 * KIB);
    ck_assert_int_eq(shell("assetctl pack game.zip content && rm content/0").status, 0);
    write_numbered(1, 1, 300 * KIB);
    write_text("manifest.json", "{\"version\": 1, \"groups\": {\"all\": [\"*\"]}, \"cells\": "
                                "{\"c\": {\"min\": [0, 0], \"max\": [1, 1]}}}");
    int nth = 0, survived = 0;
    do {
        pid_t pid = start_daemon(_i ? "ASSETD_FAIL_READ" : "ASSETD_FAIL_ALLOCATION", ++nth);
        int status;
        bool ended = false;
        PUMP_UNTIL(NULL, (ended = waitpid(pid, &status, WNOHANG) == pid) || answers());
        if (!ended) {
            REQUIRE(play() || play());
            REQUIRE(kill(pid, SIGTERM) == 0 && waitpid(pid, &status, 0) == pid);
            survived++;
        }
        const char *log = read_file("log", NULL);
        if (status != (ended ? 1 << 8 : 0) || strstr(log, "Sanitizer") ||
            (ended && strlen(log) <= strlen("injected fault\n")))
            test_fail(__FILE__, __LINE__, "call %d: status %#x: %s", nth, status, log);
    } while (strstr(read_file("log", NULL), "injected fault"));
    ck_assert_int_gt(survived, 3);
    ck_assert_int_gt(nth, survived);
}

/* These take the thread sanitizer too long. */
#ifndef __SANITIZE_THREAD__

/* Returns whether both results were right, and not the injected failure. */
static bool get_results(void) {
    assetd_client *client;
    assetd_status status = assetd_connect(&(assetd_options){.socket = "socket"}, &client);
    assetd_asset derived = assetd_acquire_derived(client, "1", "copy", NULL);
    if (status == ASSETD_OK && (status = assetd_wait(client, derived, -1)) == ASSETD_NOT_BUILT) {
        REQUIRE(assetd_publish(client, derived, read_file("content/1", NULL), 100 * KIB) == 0);
        status = assetd_wait(client, derived, -1);
    }
    assetd_asset asset = assetd_acquire_image(client, "a.png", NULL);
    assetd_image image;
    if (status == ASSETD_OK && (status = assetd_wait(client, asset, -1)) == ASSETD_OK) {
        require_pattern(client, derived, 1, 100 * KIB);
        assetd_view_image(client, asset, &image);
        REQUIRE(memcmp(image.pixels, read_file("pixels", NULL), (size_t)8 * 8 * 4) == 0);
    } else {
        require_error(client, status);
    }
    assetd_disconnect(client);
    return status == ASSETD_OK;
}

/* Returns whether the fault came before the first request. */
static bool fails_early(const char *variable, int nth, bool plays) {
    pid_t pid = start_daemon(variable, nth);
    int status;
    bool ended = false;
    PUMP_UNTIL(NULL, (ended = waitpid(pid, &status, WNOHANG) == pid) || answers());
    bool was_early = strstr(read_file("log", NULL), "injected fault");
    if (!ended) {
        REQUIRE(was_early || !plays || get_results() || get_results());
        REQUIRE(kill(pid, SIGTERM) == 0 && waitpid(pid, &status, 0) == pid);
    }
    const char *log = read_file("log", NULL);
    if (status != (ended ? 1 << 8 : 0) || strstr(log, "Sanitizer"))
        test_fail(__FILE__, __LINE__, "call %d: status %#x: %s", nth, status, log);
    return was_early;
}

/* For each call, one daemon writes the results, and the next reads them back. */
TEST_CASES(results_are_right_or_fail_on_whichever_call_fails, 2) {
    const char *variable = _i ? "ASSETD_FAIL_READ" : "ASSETD_FAIL_ALLOCATION";
    enter_scratch();
    write_numbered(1, 1, 100 * KIB);
    picture right = save_image("content/a.png", make_png((png_plan){1, 8, .height = 8}));
    write_file("pixels", right.pixels, picture_bytes(right));
    free(right.pixels);
    REQUIRE(shell("assetctl pack game.zip content").status == 0);
    write_text("manifest.json", "{\"version\": 1}");
    int nth = 1, faults = 0;
    while (fails_early(variable, nth + 8, false))
        nth += 8;
    for (bool came = true; came; nth++) {
        remove_tree(getenv("XDG_CACHE_HOME"));
        came = false;
        for (int run = 0; run < 2; run++) {
            bool was_early = fails_early(variable, nth, true);
            came |= strstr(read_file("log", NULL), "injected fault") != NULL;
            faults += came && !was_early;
        }
    }
    ck_assert_int_gt(faults, 3);
}
#endif
