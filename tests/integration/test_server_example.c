/* The example of a headless server, with its matches forked and as separate processes. */
#include "support/daemon.h"

#define BUILDING "building the collision data\n"

/* These give the lines of all the matches, sorted. */
static const char *run(const char *command) {
    shell_result result = shell("%s >lines && sort lines", command);
    ck_assert_msg(result.status == 0 && !*result.err, "%s", result.err);
    return result.out;
}

static const char *run_forked(void) {
    return run(format("'%s' content", built("examples/server")));
}

static const char *run_separate(void) {
    test_daemon daemon = daemon_start("--mount content");
    const char *lines = run(format("seq 8 | xargs -P8 -n1 '%s' --match", built("examples/server")));
    PUMP_UNTIL(NULL, daemon_number(&daemon, "cache.unwritten") == 0);
    daemon_stop(&daemon);
    return lines;
}

static void enter_level(void) {
    enter_scratch();
    write_text("content/level.txt",
               read_file(in_source("client-lib/examples/server/level.txt"), NULL));
}

TEST(eight_matches_share_one_build_and_a_second_start_needs_none) {
    enter_level();
    const char *first = run_forked(), *matches = first + strlen(BUILDING);
    ck_assert_str_eq(first, format(BUILDING "%s", matches));
    ck_assert_str_eq(shell("grep -c ^building lines").out, "1\n");
    ck_assert_str_eq(shell("grep ^match lines | cut -d: -f2 | sort -u | wc -l").out, "8\n");
    ck_assert_str_eq(run_forked(), matches);

    enter_level();
    ck_assert_str_eq(run_separate(), first);
    ck_assert_str_eq(run_separate(), matches);
}

TEST(a_changed_level_is_built_again_and_its_walls_hold_the_players) {
    enter_level();
    run_forked();
    const char *count_escapes = "awk '/^match/ && $9 >= 3' lines | wc -l";
    ck_assert_str_eq(shell("%s", count_escapes).out, "8\n");
    write_text("content/level.txt", "########\n#..#...#\n#..#...#\n########\n");
    REQUIRE_TEXT(run_forked(), BUILDING "match 1: ");
    ck_assert_str_eq(shell("%s", count_escapes).out, "0\n");
}
