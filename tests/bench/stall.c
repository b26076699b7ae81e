#include "bench/stall.h"

#include "base/array.h"
#include "bench/figures.h"
#include "bench/inputs.h"
#include "support/client_checks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAUSE_US = 1000, WARM_UP_PINGS = 20, FLOOR_MS = 10, TIMES_QUIET = 5, PATIENCE_S = 300 };

/* Answering the pings takes up to about a tenth of a core. */
#define IDLE_SHARE 0.2

typedef struct waits {
    _Atomic uint64_t count, longest_ns, most_loop_ns;
} waits;

typedef struct window {
    uint64_t length_ns, count, longest_ns, most_loop_ns;
} window;

static struct {
    waits waits;
    atomic_bool stopping;
} * shared;
static pid_t pinger;
static uint64_t opened_ns, opened_count;

static uint64_t time_ping_ns(assetd_client *client) {
    uint64_t start_ns = stopwatch_now_ns();
    assetd_asset asset = assetd_acquire(client, PING_PATH, NULL);
    REQUIRE(assetd_view(client, asset, NULL, NULL) == ASSETD_PENDING); /* so the daemon answers */
    require_ok(client, assetd_wait(client, asset, -1));
    uint64_t waited_ns = stopwatch_now_ns() - start_ns;
    assetd_release(client, asset);
    require_ok(client, assetd_pump(client, 0));
    return waited_ns;
}

/* The CPU time of the daemon's first thread, or 0 where the kernel does not say. */
static uint64_t loop_cpu_ns(int schedstat) {
    char text[64] = "";
    return pread(schedstat, text, sizeof text - 1, 0) > 0 ? strtoull(text, NULL, 10) : 0;
}

static void raise_to(_Atomic uint64_t *most, uint64_t value) {
    if (value > *most)
        *most = value;
}

static void keep_pinging(const host *host) {
    closefrom(STDERR_FILENO + 1); /* or the crowd could not disconnect */
    assetd_client *client = daemon_connect(&(test_daemon){.socket = host->socket});
    int schedstat = open(format("/proc/%d/schedstat", host->pid), O_RDONLY | O_CLOEXEC);
    for (; !shared->stopping; usleep(PAUSE_US)) {
        uint64_t loop_ns = loop_cpu_ns(schedstat);
        raise_to(&shared->waits.longest_ns, time_ping_ns(client));
        raise_to(&shared->waits.most_loop_ns, loop_cpu_ns(schedstat) - loop_ns);
        shared->waits.count++;
    }
}

static void await_pings(uint64_t count) {
    uint64_t wanted = shared->waits.count + count;
    PUMP_UNTIL(NULL, shared->waits.count >= wanted);
}

static void open_window(void) {
    await_pings(WARM_UP_PINGS);
    shared->waits.longest_ns = shared->waits.most_loop_ns = 0;
    opened_count = shared->waits.count;
    opened_ns = stopwatch_now_ns();
}

/* A wait that has begun counts in full. */
static window read_window(void) {
    await_pings(1);
    return (window){stopwatch_now_ns() - opened_ns, shared->waits.count - opened_count,
                    shared->waits.longest_ns, shared->waits.most_loop_ns};
}

void stall_await_idle(const host *host) {
    host_await_idle(host, IDLE_SHARE);
}

void stall_begin(const host *host) {
    stall_await_idle(host);
    shared = shared_memory(sizeof *shared);
    pinger = fork_bound();
    if (pinger == 0) {
        keep_pinging(host);
        _exit(0);
    }
    open_window();
}

/* A status is work too, so the window is read before the status is asked for. */
static window read_finished_window(const host *host, uint64_t reloads) {
    for (;;) {
        stall_await_idle(host);
        window busy = read_window();
        if (reloads == 0 || status_number(host->owner, "reloads") >= reloads)
            return busy;
        REQUIRE(busy.length_ns < PATIENCE_S * NS_PER_S);
    }
}

void stall_end(const host *host, const char *measure, uint64_t reloads) {
    window busy = read_finished_window(host, reloads);
    stall_await_idle(host);
    open_window();
    struct timespec length = stopwatch_timespec(busy.length_ns);
    nanosleep(&length, NULL);
    window quiet = read_window();
    shared->stopping = true;
    await_success(pinger);
    figure(measure, in_ms(busy.longest_ns), "ms", AT_MOST,
           MAX(FLOOR_MS, TIMES_QUIET * in_ms(quiet.longest_ns)),
           "%llu waits in %.1f s; the loop's most CPU time in one wait %.2f ms; the quiet run's "
           "longest wait %.2f ms",
           (unsigned long long)busy.count, in_ms(busy.length_ns) / 1000, in_ms(busy.most_loop_ns),
           in_ms(quiet.longest_ns));
}
