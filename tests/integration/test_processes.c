/* The daemon, assetctl and a game, each started in an odd state. */
#include "src/assets/state/client.h"
#include "support/client_checks.h"
#include "support/launch.h"
#include "system/process.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static void make_content(void) {
    enter_scratch();
    write_text("content/note", "hello");
}

static void log_to_a_terminal_with_tostop(void) {
    int screen, terminal;
    struct termios modes;
    REQUIRE(setsid() > 0 && openpty(&screen, &terminal, NULL, NULL, NULL) == 0);
    REQUIRE(ioctl(terminal, TIOCSCTTY, 0) == 0 && tcgetattr(terminal, &modes) == 0);
    modes.c_lflag |= TOSTOP;
    REQUIRE(tcsetattr(terminal, TCSANOW, &modes) == 0 && dup2(terminal, STDERR_FILENO) >= 0);
    assetd_client *game = connect_private();
    REQUIRE(kill(only_child(), SIGHUP) == 0 && is_readable(screen, 60000));
    load_asset(game, "note");
    assetd_disconnect(game);
}

/* In a child, since the test leads a process group and so cannot start a session. */
TEST(a_private_daemon_logs_under_tostop_and_runs_on) {
    make_content();
    pid_t game = fork();
    if (game == 0) {
        log_to_a_terminal_with_tostop();
        _exit(0);
    }
    ck_assert_int_eq(launch_finish(game), 0);
}

static const char *const closings[] = {"<&-", ">&-", "2>&-", "<&- >&- 2>&-"};

TEST_CASES(the_programs_run_with_standard_descriptors_closed, 4) {
    make_content();
    pid_t pid = launch(format("exec assetd --socket s --mount content %s", closings[_i]), -1);
    PUMP_UNTIL(NULL, shell("assetctl --socket s get note").status == 0);
    REQUIRE(kill(pid, SIGHUP) == 0);
    PUMP_UNTIL(NULL, strstr(shell("assetctl --socket s status").out, "1 reload"));
    bool has_stdout = _i == 0 || _i == 2;
    ck_assert_int_eq(shell("assetctl --socket s get note %s", closings[_i]).status, !has_stdout);
    REQUIRE(kill(pid, SIGTERM) == 0);
    ck_assert_int_eq(launch_finish(pid), 0);
}

TEST_CASES(the_library_leaves_a_game_s_closed_standard_descriptors_closed, 2) {
    make_content();
    test_daemon served = daemon_start("--mount content");
    int saved = dup(STDERR_FILENO);
    REQUIRE(close_range(STDIN_FILENO, STDERR_FILENO, 0) == 0);
    assetd_client *game = _i ? connect_private() : daemon_connect(&served);
    REQUIRE(assetd_descriptor(game) >= 0 && assetd_stat(game, "note", NULL) == ASSETD_OK);
    load_asset(game, "note");
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        REQUIRE(fcntl(descriptor, F_GETFD) < 0);
    assetd_disconnect(game);
    REQUIRE(dup2(saved, STDERR_FILENO) >= 0);
    daemon_stop(&served);
}

TEST(a_limit_on_file_size_is_named) {
    make_content();
    shell_result result = shell("ulimit -f 1024; assetd --socket s --set memory.cap=1M");
    ck_assert_int_eq(result.status, 1);
    REQUIRE_TEXT(result.err, "ulimit -f");
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(asking_the_daemon_about_itself_needs_no_room_for_the_arena) {
    make_content();
    test_daemon served = daemon_start("--mount content --set memory.cap=1G");
    const char *limit = "ulimit -v 1000000; assetctl";
    ck_assert_int_eq(shell("%s status && assetctl metrics && assetctl why note", limit).status, 0);
    REQUIRE_TEXT(shell("%s get note", limit).err, "limit on address space");
    daemon_stop(&served);
}
#endif

TEST_CASES(every_call_without_a_timeout_gives_up_on_a_stopped_daemon, 2) {
    make_content();
    test_daemon served = _i ? (test_daemon){0} : daemon_start("--mount content");
    assetd_client *game = _i ? connect_private() : daemon_connect(&served), *second;
    pid_t pid = only_child();
    game->patience_ns = 2 * NS_PER_MS;
    daemon_suspend(pid);
    REQUIRE_FAILURE(game, assetd_stat(game, "note", NULL), ASSETD_NO_DAEMON, "stopped");
    REQUIRE_FAILURE(game, assetd_list(game, "*", NULL, NULL), ASSETD_NO_DAEMON, "stopped");
    REQUIRE_FAILURE(second, assetd_connect_same(game, &second), ASSETD_NO_DAEMON, "stopped");
    assetd_asset note = assetd_acquire(game, "note", NULL);
    ck_assert_int_eq(assetd_wait(game, note, 1), ASSETD_PENDING);
    REQUIRE(kill(pid, SIGCONT) == 0);
    ck_assert_int_eq(assetd_wait(game, note, -1), ASSETD_OK);
    assetd_disconnect(second);
    assetd_disconnect(game);
}

TEST(the_lowest_cpu_quota_of_a_group_and_its_parents_counts) {
    const char *here = enter_scratch();
    ck_assert_uint_eq(cpu_quota_cores("self"), UINT64_MAX);
    write_text("self/cgroup",
               "3:cpuset:/other\n2:cpu,cpuacct:/pod/box\n0::/games/assetd.service\n");
    write_text("self/mountinfo", format("30 2 0:9 / %s/v2 rw shared:4 - cgroup2 none rw\n", here));
    write_text("v2/games/assetd.service/cpu.max", "max 100000\n");
    ck_assert_uint_eq(cpu_quota_cores("self"), UINT64_MAX);
    write_text("v2/games/assetd.service/cpu.max", "650000 100000\n");
    ck_assert_uint_eq(cpu_quota_cores("self"), 6);
    write_text("v2/games/cpu.max", "200000 50000\n");
    ck_assert_uint_eq(cpu_quota_cores("self"), 4);

    write_text("self/mountinfo", format("31 2 0:7 / %s/v2 rw - cgroup cgroup rw,cpuset\n"
                                        "32 2 0:8 /pod %s/v1 rw - cgroup cgroup rw,cpu,cpuacct\n",
                                        here, here));
    shell("mkdir -p v1/box; echo 100000 | tee v1/cpu.cfs_period_us >v1/box/cpu.cfs_period_us");
    write_text("v1/cpu.cfs_quota_us", "-1\n");
    ck_assert_uint_eq(cpu_quota_cores("self"), UINT64_MAX);
    write_text("v1/box/cpu.cfs_quota_us", "300000\n");
    ck_assert_uint_eq(cpu_quota_cores("self"), 3);
    write_text("v1/cpu.cfs_quota_us", "50000\n");
    ck_assert_uint_eq(cpu_quota_cores("self"), 0);
}

TEST(the_lowest_memory_limit_of_a_group_and_its_parents_counts) {
    const char *here = enter_scratch();
    ck_assert_uint_eq(memory_limit_bytes("self"), UINT64_MAX);
    write_text("self/cgroup", "3:cpu:/other\n2:memory:/pod/box\n0::/games/assetd.service\n");
    write_text("self/mountinfo", format("30 2 0:9 / %s/v2 rw shared:4 - cgroup2 none rw\n", here));
    write_text("v2/games/assetd.service/memory.max", "max\n");
    ck_assert_uint_eq(memory_limit_bytes("self"), UINT64_MAX);
    write_text("v2/games/assetd.service/memory.max", "8589934592\n");
    ck_assert_uint_eq(memory_limit_bytes("self"), 8589934592);
    write_text("v2/games/memory.max", "2684354560\n");
    ck_assert_uint_eq(memory_limit_bytes("self"), 2684354560);

    write_text("self/mountinfo",
               format("32 2 0:8 /pod %s/v1 rw - cgroup cgroup rw,memory\n", here));
    write_text("v1/memory.limit_in_bytes", "9223372036854771712\n");
    ck_assert_uint_eq(memory_limit_bytes("self"), UINT64_MAX);
    write_text("v1/box/memory.limit_in_bytes", "536870912\n");
    ck_assert_uint_eq(memory_limit_bytes("self"), 536870912);
    write_text("v1/memory.limit_in_bytes", "268435456\n");
    ck_assert_uint_eq(memory_limit_bytes("self"), 268435456);
}
