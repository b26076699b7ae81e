/* A file that crashes or hangs a decoder ends one daemon, and no more. */
#include "support/client_checks.h"
#include "support/images.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* The widths of tests/planted/planted.c. */
enum { FIRST_FAULT = 101, FAULTS = 5, CRASH = 102, HARMLESS = 8 };

static void write_image(const char *path, uint32_t width) {
    free(save_image(path, make_png((png_plan){.width = width, .height = 2})).pixels);
}

static void begin(uint32_t width) {
    setenv("XDG_CACHE_HOME", format("%s/cache", enter_scratch()), 1);
    unsetenv("CACHE_DIRECTORY");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    /* A sanitizer's report of the planted crash would only take time. */
    setenv("ASAN_OPTIONS", "handle_segv=0", 1);
    setenv("TSAN_OPTIONS", "handle_segv=0:atexit_sleep_ms=0:halt_on_error=1", 1);
    write_image("content/bad.png", width);
    write_image("content/good.png", HARMLESS);
}

static assetd_client *connect_planted(void) {
    assetd_client *client;
    assetd_options options = {.mounts = (const char *[]){"content", NULL},
                              .settings = (const char *[]){"budget.workers=1", NULL},
                              .daemon = built("tests/assetd-planted")};
    REQUIRE(assetd_connect(&options, &client) == ASSETD_OK);
    return client;
}

static assetd_status load_image(assetd_client *client, const char *path) {
    return assetd_wait(client, assetd_acquire_image(client, path, NULL), -1);
}

/* Disconnects, and returns how many daemons the client lost. */
static int count_losses(assetd_client *client) {
    int losses = 0;
    for (assetd_event event; assetd_next_event(client, &event);)
        losses += event.kind == ASSETD_EVENT_RECONNECTED;
    assetd_disconnect(client);
    return losses;
}

/* Returns the record that the error names. */
static const char *require_quarantined(assetd_client *client) {
    REQUIRE_FAILURE(client, load_image(client, "bad.png"), ASSETD_DAMAGED,
                    "\"bad.png\": is quarantined");
    return format("%s", strchr(strstr(assetd_last_error(client), "delete"), '/'));
}

TEST_CASES(the_next_daemon_refuses_the_file_until_it_changes, FAULTS) {
    begin(FIRST_FAULT + _i);
    assetd_client *client = connect_planted();
    REQUIRE(load_image(client, "good.png") == ASSETD_OK);
    const char *record = require_quarantined(client);
    REQUIRE_TEXT(record, "/cache/assetd/quarantine/");
    REQUIRE_TEXT(read_file(record, NULL), _i == FAULTS - 1 ? "bad.png hung" : "bad.png crashed");
    ck_assert_int_eq(count_losses(client), 1);

    client = connect_planted();
    require_quarantined(client);
    REQUIRE(load_image(client, "good.png") == ASSETD_OK);
    load_asset(client, "bad.png");
    ck_assert_int_eq(count_losses(client), 0);

    write_image("content/bad.png", HARMLESS);
    client = connect_planted();
    REQUIRE(load_image(client, "bad.png") == ASSETD_OK);
    assetd_disconnect(client);
}

TEST(a_units_folder_is_used_and_deleting_the_record_tries_again) {
    begin(CRASH);
    setenv("CACHE_DIRECTORY", format("%s-of-unit", getenv("XDG_CACHE_HOME")), 1);
    assetd_client *client = connect_planted();
    const char *record = require_quarantined(client);
    REQUIRE_TEXT(record, "/cache-of-unit/quarantine/");
    REQUIRE(unlink(record) == 0);
    require_quarantined(client);
    REQUIRE(access(record, F_OK) == 0);
    assetd_disconnect(client);
}

TEST(a_daemon_that_cannot_write_its_cache_still_keeps_a_record) {
    begin(CRASH);
    write_text("cache", "a file, where the folder would be");
    assetd_client *client = connect_planted();
    const char *record = require_quarantined(client);
    REQUIRE_TEXT(record, "/dev/shm/assetd-quarantine-");
    REQUIRE(unlink(record) == 0);
    ck_assert_int_eq(count_losses(client), 1);
}
