/* Separate servers that each need the same large result: as derived data, or each building it. */
#include "bench/corpus.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "support/daemon.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SERVERS = 8, SEED = 1 };
#define RESULT_BYTES (150 * MIB)

static atomic_uint *builds;

static void *build(void) {
    void *bytes = malloc(RESULT_BYTES);
    REQUIRE(bytes);
    fill_pattern(bytes, SEED, RESULT_BYTES);
    ++*builds;
    return bytes;
}

static const void *derive(assetd_client *client) {
    assetd_asset asset = assetd_acquire_derived(client, "level", "collision 1", NULL);
    while (assetd_wait(client, asset, -1) == ASSETD_NOT_BUILT) {
        void *bytes = build();
        require_ok(client, assetd_publish(client, asset, bytes, RESULT_BYTES));
        free(bytes);
    }
    const void *shared;
    size_t size_bytes;
    require_ok(client, assetd_view(client, asset, &shared, &size_bytes));
    REQUIRE(size_bytes == RESULT_BYTES);
    return shared;
}

/* It reads every byte, and stops itself to be measured. */
static _Noreturn void serve(const test_daemon *daemon) {
    REQUIRE(is_pattern(daemon ? derive(daemon_connect(daemon)) : build(), SEED, RESULT_BYTES));
    raise(SIGSTOP);
    _exit(0);
}

/* PSS leaves out a file in memory that nobody maps, such as a published copy that was kept. */
static uint64_t unmapped_bytes(pid_t pid) {
    glob_t links;
    uint64_t bytes = 0;
    REQUIRE(glob(format("/proc/%d/fd/*", pid), 0, NULL, &links) == 0);
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char target[64] = "";
        struct stat info;
        if (readlink(links.gl_pathv[i], target, sizeof target - 1) > 0 &&
            strstr(target, "memfd:") && !strstr(target, "assetd-arena") &&
            stat(links.gl_pathv[i], &info) == 0)
            bytes += (uint64_t)info.st_blocks * 512;
    }
    globfree(&links);
    return bytes;
}

typedef struct outcome {
    double memory_mib, ready_ms;
    unsigned builds;
} outcome;

static outcome run_servers(size_t count, const test_daemon *daemon) {
    pid_t servers[SERVERS];
    *builds = 0;
    uint64_t start_ns = stopwatch_now_ns();
    for (size_t i = 0; i < count; i++)
        if ((servers[i] = fork_bound()) == 0)
            serve(daemon);
    for (size_t i = 0; i < count; i++) {
        int status;
        REQUIRE(waitpid(servers[i], &status, WUNTRACED) == servers[i] && WIFSTOPPED(status));
    }
    double ready_ms = ms_since(start_ns);
    sleep(1);
    uint64_t bytes =
        daemon ? daemon_proportional_bytes(daemon->pid, "Pss") + unmapped_bytes(daemon->pid) : 0;
    for (size_t i = 0; i < count; i++)
        bytes += proportional_bytes(servers[i], "Pss") + unmapped_bytes(servers[i]);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(kill(servers[i], SIGCONT) == 0);
        await_success(servers[i]);
    }
    return (outcome){(double)bytes / MIB, ready_ms, *builds};
}

static outcome run_with_daemon(size_t count, const char *kept_cache) {
    use_disk_cache(kept_cache);
    test_daemon daemon = daemon_start("--mount content");
    outcome result = run_servers(count, &daemon);
    daemon_stop(&daemon);
    remove_lap_caches();
    return result;
}

int main(void) {
    if (!bench_wants("servers"))
        return 0;
    enter_scratch();
    write_pattern("content/level", SEED, MIB);
    builds = shared_memory(sizeof *builds);
    outcome alone = run_servers(1, NULL), apart = run_servers(SERVERS, NULL);
    outcome one = run_with_daemon(1, NULL), first = run_with_daemon(SERVERS, "servers");
    outcome second = run_with_daemon(SERVERS, "servers");
    figure("servers: memory of 8 and the daemon, against one server with no daemon",
           first.memory_mib / alone.memory_mib, "x", AT_MOST, 1.25,
           "%.1f MiB against %.1f MiB; one and the daemon %.1f MiB; 8 with no daemon %.1f MiB",
           first.memory_mib, alone.memory_mib, one.memory_mib, apart.memory_mib);
    figure("servers: builds of 150 MiB of derived data, for 8", first.builds, "builds", AT_MOST, 1,
           "all ready in %.0f ms; with no daemon, %u builds in %.0f ms", first.ready_ms,
           apart.builds, apart.ready_ms);
    figure("servers: builds after a restart of the daemon", second.builds, "builds", AT_MOST, 0,
           "all ready in %.0f ms, with %.1f MiB", second.ready_ms, second.memory_mib);
    return 0;
}
