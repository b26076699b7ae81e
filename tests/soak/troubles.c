/* Starts the soak's processes, watches them, and makes trouble for them. */
#include "soak/soak.h"

#include "base/array.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define STUCK_NS (60 * NS_PER_S)

static uint64_t below(soak *soak, uint64_t limit) {
    return random_next(&soak->random) % limit;
}

static void start_game(soak *soak, size_t index) {
    uint64_t seed = random_next(&soak->random);
    fflush(stdout);
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        game_run(&soak->seats[index], soak->daemon.socket, seed);
    }
    soak->players[index] = (player){.pid = pid, .frames_seen_ns = stopwatch_now_ns()};
}

static void write_content(soak *soak) {
    for (uint32_t file = 0; file < LOOSE_FILES; file++)
        content_write_file(file, ++soak->versions[file], false);
    content_write_file(BALLAST, 1, false);
    trouble_rewrite_pack(soak);
    REQUIRE(mkdir("manifests", S_IRWXU) == 0);
    trouble_rewrite_manifest(soak);
}

void soak_start(soak *soak) {
    enter_scratch();
    write_content(soak);
    /* jemalloc counts what threads keep in their caches as allocated, and the daemon can flush only
     * its loop's. Which of several workers has an idle decoder is chance too. */
    setenv("MALLOC_CONF", "tcache:false", 1);
    soak->daemon = daemon_start("--mount content --mount pack.zip --manifest manifests/world.json "
                                "--set memory.cap=%d --set memory.spare_ms=100 "
                                "--set content.watch=on --set budget.workers=%d",
                                CAP_BYTES, soak->one_daemon ? 1 : 2);
    soak->seats = mmap(NULL, MOST_GAMES * sizeof(seat), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(soak->seats != MAP_FAILED);
    for (size_t i = 0; i < soak->game_count; i++)
        start_game(soak, i);
    soak->start_ns = soak->play_start_ns = stopwatch_now_ns();
}

static _Noreturn void fail_dead(const soak *soak, pid_t pid, int status) {
    bool daemon = pid == soak->daemon.pid;
    test_fail(__FILE__, __LINE__, "%s ended by itself, with %s %d. The daemon's log ends:\n%s",
              daemon ? "the daemon" : "a game", WIFSIGNALED(status) ? "signal" : "status",
              WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
              shell("tail -n 20 '%s'", soak->daemon.log).out);
}

/* A process that ended just before the kill must not pass for a victim. */
static void kill_and_reap(const soak *soak, pid_t pid) {
    int status;
    REQUIRE(kill(pid, SIGKILL) == 0 && waitpid(pid, &status, 0) == pid);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        fail_dead(soak, pid, status);
}

void soak_stop(soak *soak) {
    for (size_t i = 0; i < soak->game_count; i++)
        kill_and_reap(soak, soak->players[i].pid);
    PUMP_UNTIL(NULL, daemon_number(&soak->daemon, "clients") == 0);
    REQUIRE(daemon_number(&soak->daemon, "memory.leased_bytes") == 0);
    daemon_stop(&soak->daemon);
}

void soak_continue_games(soak *soak, uint64_t until_ns) {
    for (player *each = soak->players; each < soak->players + soak->game_count; each++) {
        if (each->continue_ns == 0 || each->continue_ns > until_ns)
            continue;
        REQUIRE(kill(each->pid, SIGCONT) == 0);
        each->continue_ns = 0;
    }
}

void soak_watch(soak *soak) {
    int status;
    pid_t ended = waitpid(-1, &status, WNOHANG);
    if (ended > 0)
        fail_dead(soak, ended, status);
    uint64_t now_ns = stopwatch_now_ns();
    for (size_t i = 0; i < soak->game_count; i++) {
        player *each = &soak->players[i];
        uint64_t frames = soak->seats[i].frames;
        if (frames != each->frames || each->continue_ns)
            each->frames_seen_ns = now_ns;
        each->frames = frames;
        if (now_ns - each->frames_seen_ns > STUCK_NS)
            test_fail(__FILE__, __LINE__, "the game with pid %d is stuck", each->pid);
    }
    soak_continue_games(soak, now_ns);
}

void trouble_kill_game(soak *soak) {
    size_t index = VETERAN + 1 + below(soak, soak->game_count - 1);
    kill_and_reap(soak, soak->players[index].pid);
    start_game(soak, index);
}

void trouble_stop_game(soak *soak) {
    player *victim = &soak->players[below(soak, soak->game_count)];
    REQUIRE(kill(victim->pid, SIGSTOP) == 0);
    victim->continue_ns =
        stopwatch_now_ns() + below(soak, MIN(soak->duration_ns / 8, 8 * NS_PER_S));
}

/* Sometimes content changes while no daemon is there to see it. */
void trouble_kill_daemon(soak *soak) {
    samples_count_cpu(soak);
    kill_and_reap(soak, soak->daemon.pid);
    soak->cpu_seen_ns = 0;
    if (below(soak, 2))
        trouble_rewrite_file(soak);
    usleep((useconds_t)below(soak, MIN(soak->duration_ns / 32, NS_PER_S) / NS_PER_US));
    daemon_restart(&soak->daemon);
}

void trouble_rewrite_file(soak *soak) {
    uint32_t file = (uint32_t)below(soak, LOOSE_FILES);
    content_write_file(file, ++soak->versions[file], below(soak, 2));
}

void trouble_rewrite_pack(soak *soak) {
    content_write_pack(++soak->pack_version);
}

void trouble_rewrite_manifest(soak *soak) {
    content_write_manifest(++soak->manifest_version);
}

void trouble_hang_up(soak *soak) {
    REQUIRE(kill(soak->daemon.pid, SIGHUP) == 0);
}
