/* The daemon as a service manager sees it. The test plays systemd's part. */
#include "support/daemon.h"
#include "support/launch.h"
#include "support/sockets.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int expect_notices(void) {
    setenv("NOTIFY_SOCKET", format("%s/notices", enter_scratch()), 1);
    setenv("WATCHDOG_USEC", "30000", 1);
    write_text("content/note", "hello");
    return socket_bound_to("notices", SOCK_DGRAM | SOCK_NONBLOCK);
}

static bool heard(int notices, const char *part) {
    char text[1024] = "";
    return recv(notices, text, sizeof text - 1, 0) > 0 && strstr(text, part);
}

static pid_t activate(int type, const char *arguments) {
    int socket = socket_bound_to("game.sock", type);
    REQUIRE(listen(socket, 8) == 0);
    return launch(
        format("LISTEN_FDS=1 LISTEN_PID=$$ exec assetd --mount content %s 2>log", arguments),
        socket);
}

TEST(an_activated_daemon_reports_each_stage_and_leaves_the_socket) {
    int notices = expect_notices();
    pid_t pid = activate(SOCK_SEQPACKET, "--socket unused.sock");
    PUMP_UNTIL(NULL, heard(notices, "READY=1"));
    PUMP_UNTIL(NULL, heard(notices, "WATCHDOG=1"));
    kill(pid, SIGHUP);
    PUMP_UNTIL(NULL, heard(notices, "RELOADING=1"));
    PUMP_UNTIL(NULL, heard(notices, "READY=1"));
    kill(pid, SIGTERM);
    PUMP_UNTIL(NULL, heard(notices, "STOPPING=1"));
    ck_assert_int_eq(launch_finish(pid), 0);
    ck_assert_str_eq(shell("echo *.sock*").out, "game.sock\n");
}

TEST(an_activated_daemon_serves_and_exits_when_idle) {
    enter_scratch();
    write_text("content/note", "hello");
    write_text("game.conf", "");
    pid_t pid = activate(SOCK_SEQPACKET, "--config game.conf");
    ck_assert_str_eq(shell("assetctl --socket game.sock get note").out, "hello");
    write_text("game.conf", "[server]\nidle_exit_s = 0.01\n");
    kill(pid, SIGHUP);
    ck_assert_int_eq(launch_finish(pid), 0);
}

TEST(the_wrong_kind_of_socket_is_explained) {
    expect_notices();
    ck_assert_int_eq(launch_finish(activate(SOCK_STREAM, "")), 1);
    REQUIRE_TEXT(read_file("log", NULL), "ListenSequentialPacket=");
}

TEST(a_private_daemon_does_not_speak_for_its_game_s_service) {
    int notices = expect_notices();
    assetd_client *client;
    const char *mounts[] = {"content", NULL}, *settings[] = {"server.socket=inside.sock", NULL};
    assetd_options options = {.mounts = mounts, .settings = settings, .daemon = built("assetd")};
    ck_assert_int_eq(assetd_connect(&options, &client), ASSETD_OK);
    ck_assert_str_eq(shell("assetctl --socket inside.sock get note").out, "hello");
    assetd_disconnect(client);
    PUMP_UNTIL(NULL, access("inside.sock", F_OK) != 0);
    ck_assert(!heard(notices, ""));
}

TEST(the_exit_status_tells_a_bad_setting_from_wrong_usage) {
    enter_scratch();
    shell_result result = shell("assetd --socket s --set memory.cap=1K");
    ck_assert(result.status == 1 && access("s", F_OK) != 0);
    REQUIRE_TEXT(result.err, "from 64K");
    ck_assert_int_eq(shell("assetd --sockt s").status, 2);
    result = shell("assetd --help");
    ck_assert_int_eq(result.status, 0);
    REQUIRE_TEXT(result.out, "budget.load_ms = 5");
}
