/* `make demo`, without a terminal and on one. */
#include "support/daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAVES_SCREEN "\033[?25h\033[?1049l"

/* A whole crossing is slow under the thread sanitizer, and the keys' test runs the same threads. */
#ifndef __SANITIZE_THREAD__
static double figure_after(const char *text, const char *label) {
    REQUIRE_TEXT(text, label);
    return strtod(strstr(text, label) + strlen(label), NULL);
}

TEST(without_a_terminal_it_crosses_once_and_streams_several_times_its_cap) {
    enter_scratch();
    shell_result run = shell("'%s'", built("examples/demo"));
    ck_assert_msg(run.status == 0, "%s", run.err);
    ck_assert_ptr_null(strchr(run.out, '\033'));
    double cap = figure_after(run.out, "readings, of a");
    ck_assert_double_gt(figure_after(run.out, "memory"), cap / 2);
    ck_assert_double_le(figure_after(run.out, "memory"), cap);
    ck_assert_double_gt(figure_after(run.out, "streamed"), 2 * cap);
    ck_assert_double_gt(figure_after(run.out, "checked"), 2 * cap);
    const char *above_zero[] = {"frame cost", "tick cost", "objects",
                                "mapped,",    "spawned,",  "destroyed,"};
    for (size_t i = 0; i < sizeof above_zero / sizeof *above_zero; i++)
        ck_assert_msg(figure_after(run.out, above_zero[i]) > 0, "%s", run.out);
}
#endif

TEST_CASES(one_wrong_byte_fails_the_crossing, 2) {
    const char *path = _i ? "models/orc" : "land/0-3";
    enter_scratch();
    ck_assert_int_eq(shell("mkdir mod && bsdtar -C mod -qxf '%s' %s",
                           built("examples/demo-world/content.zip"), path)
                         .status,
                     0);
    size_t size_bytes;
    char *bytes = read_file(format("mod/%s", path), &size_bytes);
    bytes[size_bytes - 1] ^= 1;
    write_file(format("mod/%s", path), bytes, size_bytes);
    shell_result run = shell("'%s' mod", built("examples/demo"));
    ck_assert_int_eq(run.status, 1);
    REQUIRE_TEXT(run.err, format("%s has a wrong byte", path));
}

TEST(a_reading_above_the_cap_fails_the_crossing) {
    enter_scratch();
    write_text("assetctl", "#!/bin/sh\necho assetd_memory_cap_bytes 100\n"
                           "echo assetd_memory_committed_bytes 101\n");
    shell_result run =
        shell("chmod +x assetctl && mkdir examples && cp '%s' examples && "
              "ln -s '%s' examples && ln -s '%s' . && examples/demo",
              built("examples/demo"), built("examples/demo-world"), built("libassetd.so.1"));
    ck_assert_int_eq(run.status, 1);
    REQUIRE_TEXT(run.err, "passed its cap, with 101 bytes");
}

typedef struct player {
    pid_t demo;
    int keyboard, terminal;
    struct termios as_found;
    char seen[1 << 15]; /* the latest output */
} player;

static bool sees(player *player, const char *text) {
    size_t size_bytes = strlen(player->seen), half_bytes = sizeof player->seen / 2;
    if (size_bytes > half_bytes) {
        memmove(player->seen, player->seen + size_bytes - half_bytes, half_bytes + 1);
        size_bytes = half_bytes;
    }
    if (!strstr(player->seen, text) &&
        poll(&(struct pollfd){player->keyboard, POLLIN, 0}, 1, 10) > 0) {
        ssize_t got = read(player->keyboard, player->seen + size_bytes, half_bytes - 1);
        player->seen[size_bytes + (got > 0 ? got : 0)] = '\0';
    }
    return strstr(player->seen, text);
}

static void type(player *player, const char *keys, const char *then_shown) {
    *player->seen = '\0';
    REQUIRE(write(player->keyboard, keys, strlen(keys)) == (ssize_t)strlen(keys));
    PUMP_UNTIL(NULL, sees(player, then_shown));
}

static bool is_as_found(const player *player) {
    struct termios now;
    REQUIRE(tcgetattr(player->terminal, &now) == 0);
    return now.c_lflag == player->as_found.c_lflag &&
           memcmp(now.c_cc, player->as_found.c_cc, sizeof now.c_cc) == 0;
}

/* Gives the path of the daemon's socket, as the screen shows it. */
static char *sit_down(player *player) {
    enter_scratch();
    REQUIRE(openpty(&player->keyboard, &player->terminal, NULL, NULL, NULL) == 0);
    REQUIRE(tcgetattr(player->terminal, &player->as_found) == 0);
    REQUIRE(fcntl(player->keyboard, F_SETFD, FD_CLOEXEC) == 0);
    player->demo = fork();
    REQUIRE(player->demo >= 0);
    if (player->demo == 0) {
        setenv("TERM", "xterm", 1);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        setsid();
        ioctl(player->terminal, TIOCSCTTY, 0);
        for (int stream = 0; stream < 3; stream++)
            dup2(player->terminal, stream);
        execl(built("examples/demo"), "demo", (char *)NULL);
        _exit(127);
    }
    type(player, "", "/sock top");
    REQUIRE(!is_as_found(player));
    const char *socket = strstr(player->seen, "/tmp/assetd-demo-");
    REQUIRE(socket);
    return format("%.*s", (int)strcspn(socket, " "), socket);
}

static int await_end(player *player) {
    int status;
    PUMP_UNTIL(NULL, sees(player, LEAVES_SCREEN));
    REQUIRE(waitpid(player->demo, &status, 0) == player->demo);
    REQUIRE(is_as_found(player));
    return status;
}

TEST(keys_move_spawn_respawn_destroy_and_quit) {
    static player player;
    char *socket = sit_down(&player);
    type(&player, "\033[D", "player at 0,");
    type(&player, "s", "player at 0,16");
    type(&player, " er", " 1 respawned");
    type(&player, "x", " 1 destroyed");
    REQUIRE_TEXT(shell("assetctl --socket %s status", socket).out, "orc");
    type(&player, "q", "frame cost");
    ck_assert_int_eq(await_end(&player), 0);
    *strrchr(socket, '/') = '\0';
    ck_assert_int_ne(access(socket, F_OK), 0);
}

/* Whether the last whole picture shows cells left out, and none of those within the near sight. */
static bool shows_a_disc(player *player) {
    const char *line = sees(player, " top\033[J") ? strstr(player->seen, "  sight ") : NULL;
    const char *radius = line ? strstr(line, "complete within ") : NULL;
    bool is_disc = radius && strtod(radius + strlen("complete within "), NULL) > 6 &&
                   strtol(line + strlen("  sight "), NULL, 10) > 24 && !strstr(line, " 0 left out");
    if (strstr(player->seen, " top\033[J"))
        *player->seen = '\0';
    return is_disc;
}

TEST(seeing_farther_than_fits_keeps_a_disc_around_the_player) {
    static player player;
    sit_down(&player);
    type(&player, "", "player at 12,");
    type(&player, " f", "");
    PUMP_UNTIL(NULL, shows_a_disc(&player));
    type(&player, "f", " 0 left out; complete within 6.0");
    type(&player, "q", "frame cost");
    ck_assert_int_eq(await_end(&player), 0);
}

static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGABRT};

TEST_CASES(a_signal_gives_the_terminal_back, sizeof endings / sizeof *endings) {
    static player player;
    char *socket = sit_down(&player);
    REQUIRE(kill(player.demo, endings[_i]) == 0);
    int status = await_end(&player);
    ck_assert_int_eq(WIFSIGNALED(status) ? WTERMSIG(status) : status,
                     endings[_i] == SIGABRT ? SIGABRT : 0);
    /* After a crash the daemon still removes its socket, which leaves an empty folder. */
    *strrchr(socket, '/') = '\0';
    PUMP_UNTIL(NULL, rmdir(socket) == 0 || access(socket, F_OK) != 0);
}

TEST(suspending_gives_the_terminal_back_until_it_goes_on) {
    static player player;
    sit_down(&player);
    type(&player, "\032", LEAVES_SCREEN);
    REQUIRE(waitpid(player.demo, NULL, WUNTRACED) == player.demo);
    ck_assert(is_as_found(&player));
    REQUIRE(kill(player.demo, SIGCONT) == 0);
    type(&player, "", "\033[?1049h");
    type(&player, "q", "frame cost");
    ck_assert_int_eq(await_end(&player), 0);
}
