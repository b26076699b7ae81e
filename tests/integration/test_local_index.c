/* Stat and listings that a client answers from the shared index, against the daemon's own. */
#include "support/loading.h"
#include "support/mounts.h"
#include "support/random_content.h"
#include "support/zips.h"

#include <signal.h>
#include <unistd.h>

enum { QUESTIONS = 90 };

static bool has_index(void) {
    return shell("grep -q index-of-assetd /proc/%d/maps", getpid()).status == 0;
}

static void await_index(assetd_client *client) {
    PUMP_UNTIL(client, (assetd_stat(client, "", NULL), has_index()));
}

static const char *ask(assetd_client *client, const char *text, bool is_pattern) {
    assetd_entry one;
    const assetd_entry *entries = &one;
    size_t count = 1;
    assetd_status status =
        is_pattern ? assetd_list(client, text, &entries, &count) : assetd_stat(client, text, &one);
    const char *answer = format("%s: %d %s", text, status, status ? assetd_last_error(client) : "");
    for (const assetd_entry *at = entries; status == ASSETD_OK && at < entries + count; at++)
        answer = format("%s %s %d %d %d %s", answer, at->path, at->is_folder, (int)at->size_bytes,
                        (int)at->modified_s, at->mount ? at->mount : "-");
    return answer;
}

/* A client's first question always goes to the daemon. */
static const char *ask_daemon(const test_daemon *daemon, const char *text, bool is_pattern) {
    assetd_client *client = daemon_connect(daemon);
    const char *answer = ask(client, text, is_pattern);
    assetd_disconnect(client);
    return answer;
}

/* Where all mounts are zips the daemon is stopped, so that only a local answer can come. */
TEST_CASES(local_answers_equal_the_daemons, 4) {
    enter_scratch();
    uint64_t state = (uint64_t)_i + 11;
    const char *arguments =
        format("--set content.watch=on --set content.ignore_case=%s", _i / 2 ? "on" : "off");
    for (char *spec, *rest = format("%s", random_mounts(&state, _i)); (spec = strsep(&rest, " "));)
        arguments = format("%s --mount %s", arguments, spec);
    test_daemon daemon = daemon_start("%s", arguments);
    const char *texts[QUESTIONS], *answers[QUESTIONS];
    for (int i = 0; i < QUESTIONS; i++) {
        do
            texts[i] = random_path(&state, i % 3 == 0);
        while (strstr(texts[i], ".."));
        answers[i] = ask_daemon(&daemon, texts[i], i % 3 == 0);
    }
    assetd_client *client = daemon_connect(&daemon);
    await_index(client);
    if (_i % 2 == 0)
        daemon_suspend(daemon.pid);
    for (int i = 0; i < QUESTIONS; i++)
        ck_assert_str_eq(ask(client, texts[i], i % 3 == 0), answers[i]);
    kill(daemon.pid, SIGCONT);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(a_miss_keeps_its_hint_and_a_new_pack_is_seen) {
    enter_scratch();
    zip_write_one("a.zip", (zip_item){.name = "wall.png"});
    zip_write_one("b.zip", (zip_item){.name = "floor.png"});
    test_daemon daemon = daemon_start("--mount a.zip");
    assetd_client *client = daemon_connect(&daemon);
    await_index(client);
    ck_assert_int_eq(assetd_stat(client, "wal.png", NULL), ASSETD_NOT_FOUND);
    must_run("mv b.zip a.zip");
    kill(daemon.pid, SIGHUP);
    PUMP_UNTIL(client, !has_index());
    ck_assert_int_eq(assetd_last_status(client), ASSETD_NOT_FOUND);
    ck_assert_str_eq(assetd_last_error(client), "no asset \"wal.png\"; did you mean \"wall.png\"?");
    await_index(client);
    ck_assert_int_eq(assetd_stat(client, "floor.png", NULL), ASSETD_OK);
    ck_assert_int_eq(assetd_stat(client, "wall.png", NULL), ASSETD_NOT_FOUND);
    assetd_stat(client, NULL, NULL);
    REQUIRE_TEXT(assetd_last_error(client), "is NULL");
    assetd_disconnect(client);
    daemon_stop(&daemon);
}
