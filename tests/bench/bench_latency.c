/* How soon an urgent asset comes, and what a quiet connection costs. */
#include "base/stopwatch.h"
#include "bench/conveyor.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "support/daemon.h"

#include <sys/socket.h>
#include <unistd.h>

enum { ROUNDS = 5, URGENT_A_ROUND = 100, URGENT_BYTES = 65536, TICK_US = 16667 };
enum { IDLE_CALLS = 200000, IDLE_WATCH_S = 3 };

/* It does not call assetd_wait, which would lift the budget. */
static double time_urgent_ms(conveyor *belt, size_t number) {
    const char *path = format("%zu", number);
    const void *bytes;
    size_t size_bytes;
    assetd_status status;
    uint64_t start_ns = stopwatch_now_ns();
    assetd_asset asset =
        assetd_acquire(belt->client, path, &(assetd_request){.priority = 1, .deadline_ms = 1});
    require_ok(belt->client, assetd_pump(belt->client, 0));
    while ((status = assetd_view(belt->client, asset, &bytes, &size_bytes)) == ASSETD_PENDING)
        pump_when_ready(belt->client);
    double waited_ms = ms_since(start_ns);
    require_ok(belt->client, status);
    REQUIRE(size_bytes == URGENT_BYTES && is_pattern(bytes, number, size_bytes));
    REQUIRE(conveyor_waiting_bytes(belt) > 32 * MIB);
    assetd_release(belt->client, asset);
    return waited_ms;
}

static void measure_urgent(const corpus *game) {
    size_t count = bench_rounds(ROUNDS) * URGENT_A_ROUND;
    for (size_t i = 0; i < count; i++)
        write_pattern(format("urgent/%zu", i), i, URGENT_BYTES);
    REQUIRE(shell("assetctl pack urgent.zip urgent").status == 0);
    const char *mounts[] = {game->mounts[FORM_PACK][0], "urgent.zip", NULL};
    assetd_client *client =
        launch(&(daemon_plan){.mounts = mounts, .workers = 1, .cap_bytes = 128 * MIB});
    conveyor belt = conveyor_create(client, game, 64 * MIB);
    series waited_ms = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < count; i++) {
        conveyor_refill(&belt);
        require_ok(client, assetd_pump(client, 0));
        /* So that requests come at every moment of a tick. */
        usleep((useconds_t)(random_next(&seed) % TICK_US));
        series_add(&waited_ms, time_urgent_ms(&belt, i));
    }
    figure("urgent: 64 KiB behind a full queue, p99", series_at(&waited_ms, 0.99), "ms", AT_MOST,
           TICK_US / 1000.0 + 1, "%zu waits of %s ms", count, series_text(&waited_ms));
    assetd_disconnect(client);
}

static void measure_idle_pump(const corpus *game) {
    assetd_client *client = launch(&(daemon_plan){.mounts = game->mounts[FORM_PACK]});
    require_ok(client, assetd_wait(client, assetd_acquire(client, game->files[0].path, NULL), -1));
    int pair[2];
    char byte;
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0);
    series pump_ns = {0}, recv_ns = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        uint64_t start_ns = stopwatch_now_ns();
        for (int i = 0; i < IDLE_CALLS; i++)
            REQUIRE(assetd_pump(client, 200) == ASSETD_OK);
        uint64_t middle_ns = stopwatch_now_ns();
        for (int i = 0; i < IDLE_CALLS; i++)
            REQUIRE(recv(pair[0], &byte, 1, MSG_DONTWAIT) < 0);
        series_add(&recv_ns, (double)(stopwatch_now_ns() - middle_ns) / IDLE_CALLS);
        series_add(&pump_ns, (double)(middle_ns - start_ns) / IDLE_CALLS);
    }
    figure("idle-pump: against an empty recv", series_median(&pump_ns) / series_median(&recv_ns),
           "x", AT_MOST, 2, "a pump %s ns; a recv %s ns", series_text(&pump_ns),
           series_text(&recv_ns));
    assetd_disconnect(client);
}

static void measure_wakeups(const corpus *game) {
    assetd_client *client =
        launch(&(daemon_plan){.mounts = game->mounts[FORM_PACK], .cap_bytes = 32 * MIB});
    pid_t daemon = daemon_pid(client);
    conveyor belt = conveyor_create(client, game, 16 * MIB);
    while (belt.released < game->count / 4) {
        conveyor_fill(&belt, game->count / 4);
        conveyor_await(&belt, belt.released);
        conveyor_release_oldest(&belt);
    }
    PUMP_UNTIL(client, status_number(client, "memory.spare_bytes") == 0);
    /* The last question woke it, and it needs a moment to go back to sleep. */
    usleep(100000);
    uint64_t switches = context_switches(daemon), cpu_ns = process_cpu_ns(daemon);
    uint64_t frame_ns = stopwatch_now_ns(), end_ns = frame_ns + IDLE_WATCH_S * NS_PER_S;
    for (; frame_ns < end_ns; await_frame(&frame_ns))
        require_ok(client, assetd_pump(client, 200));
    figure("idle-wakeups: of a daemon whose game only pumps",
           (double)(context_switches(daemon) - switches), "", AT_MOST, 0,
           "context switches of all threads in %d s; CPU time %.4g ms", IDLE_WATCH_S,
           in_ms(process_cpu_ns(daemon) - cpu_ns));
    assetd_disconnect(client);
}

int main(void) {
    enter_scratch();
    const corpus *game = corpus_open("openarena");
    corpus_pin(game);
    if (bench_wants("urgent"))
        measure_urgent(game);
    if (bench_wants("idle-pump"))
        measure_idle_pump(game);
    if (bench_wants("idle-wakeups"))
        measure_wakeups(game);
    return 0;
}
