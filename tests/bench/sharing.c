#include "bench/sharing.h"

#include "bench/conveyor.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "support/daemon.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GAMES = 8 };

/* It stops itself to be measured, and checks only then: that maps the corpus's own pages. */
static _Noreturn void hold_everything(const corpus *game, const test_daemon *daemon) {
    conveyor belt = conveyor_create(daemon_connect(daemon), game, SIZE_MAX);
    require_ok(belt.client, assetd_burst(belt.client, true));
    conveyor_fill(&belt, game->count);
    for (size_t i = 0; i < game->count; i++)
        touch_pages(conveyor_await(&belt, i), game->files[i].size_bytes);
    raise(SIGSTOP);
    for (size_t i = 0; i < game->count; i++)
        corpus_check(&game->files[i], conveyor_peek(&belt, i), game->files[i].size_bytes);
    _exit(0);
}

static double sum_mb(pid_t daemon, const pid_t *games, const char *field) {
    uint64_t total_bytes = daemon_proportional_bytes(daemon, field);
    for (size_t i = 0; i < GAMES; i++)
        total_bytes += proportional_bytes(games[i], field);
    return (double)total_bytes / 1e6;
}

uint64_t measure_sharing(const char *name, const corpus *game) {
    use_disk_cache(NULL);
    test_daemon daemon = daemon_start("--mount '%s'", game->mounts[FORM_PACK][0]);
    pid_t games[GAMES];
    for (size_t i = 0; i < GAMES; i++)
        if ((games[i] = fork_bound()) == 0)
            hold_everything(game, &daemon);
    for (size_t i = 0; i < GAMES; i++) {
        int status;
        REQUIRE(waitpid(games[i], &status, WUNTRACED) == games[i] && WIFSTOPPED(status));
    }
    /* A worker gives up its buffers a moment after its last load. */
    double busy_mb = sum_mb(daemon.pid, games, "Pss");
    sleep(1);
    double total_mb = sum_mb(daemon.pid, games, "Pss"), copy_mb = (double)game->size_bytes / 1e6;
    double shared_mb = sum_mb(daemon.pid, games, "Pss_Shmem");
    double own_mb = sum_mb(daemon.pid, games, "Pss_Anon");
    for (size_t i = 0; i < GAMES; i++) {
        REQUIRE(kill(games[i], SIGCONT) == 0);
        await_success(games[i]);
    }
    uint64_t loads = (uint64_t)daemon_number(&daemon, "loads");
    daemon_stop(&daemon);
    remove_lap_caches();
    figure(format("%s: PSS of the daemon and 8 games, against one copy", name), total_mb / copy_mb,
           "x", AT_MOST, 1.1,
           "%.1f MB for %.1f MB of content: arena %.1f MB, heaps and stacks %.1f MB; %.1f MB as "
           "the loading ends",
           total_mb, copy_mb, shared_mb, own_mb, busy_mb);
    return loads;
}
