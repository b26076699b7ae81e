/* One game's wait for a resident asset, among 256 clients and among 4,096, with and without three
 * bad ones. */
#include "base/array.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "protocol/protocol.h"
#include "support/daemon.h"
#include "system/descriptors.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 5, WAITS_A_ROUND = 1000, PAUSE_US = 500, ASSET_BYTES = 4096 };
enum { FLOOD_BATCH = 1024, UNREAD_REQUESTS = 50000, GARBAGE_BYTES = 4096 };

static test_daemon served;
static size_t bystanders;

/* What the other processes have done, to show that they were at work while we measured. */
static struct tallies { atomic_size_t bystanding, flooded, garbage; } * tallies;

static double time_resident_us(assetd_client *client) {
    const void *bytes;
    size_t size_bytes;
    uint64_t start_ns = stopwatch_now_ns();
    assetd_asset asset = assetd_acquire(client, "resident", NULL);
    require_ok(client, assetd_wait(client, asset, -1));
    double waited_us = 1000 * ms_since(start_ns);
    require_ok(client, assetd_view(client, asset, &bytes, &size_bytes));
    REQUIRE(size_bytes == ASSET_BYTES && is_pattern(bytes, 1, size_bytes));
    assetd_release(client, asset);
    require_ok(client, assetd_pump(client, 0));
    return waited_us;
}

/* They take turns, at about a thousand requests a second in all. */
static void stand_by(void) {
    assetd_client *clients[bystanders];
    for (size_t i = 0; i < bystanders; i++)
        clients[i] = daemon_connect(&served);
    for (;; usleep(1000))
        time_resident_us(clients[tallies->bystanding++ % bystanders]);
}

/* It reads its answers, so the daemon never has a reason to stop reading it. */
static void flood(void) {
    assetd_client *client = daemon_connect(&served);
    for (;; tallies->flooded += FLOOD_BATCH) {
        assetd_asset assets[FLOOD_BATCH];
        for (size_t i = 0; i < FLOOD_BATCH; i++)
            assets[i] = assetd_acquire(client, "resident", NULL);
        require_ok(client, assetd_wait(client, assets[FLOOD_BATCH - 1], -1));
        for (size_t i = 0; i < FLOOD_BATCH; i++)
            assetd_release(client, assets[i]);
    }
}

static void ask_and_stop(void) {
    assetd_client *client = daemon_connect(&served);
    for (size_t i = 0; i < UNREAD_REQUESTS; i++)
        assetd_acquire(client, "resident", NULL);
    require_ok(client, assetd_pump(client, 0));
    raise(SIGSTOP);
}

/* The daemon reads no more after a bad packet, so each comes on a new connection, and every other
 * one after a proper greeting. */
static void send_garbage(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", served.socket);
    message hello = {.type = MESSAGE_HELLO,
                     .text = "",
                     .hello = {.magic = PROTOCOL_MAGIC, .version = PROTOCOL_VERSION}};
    for (;; tallies->garbage++) {
        char garbage[GARBAGE_BYTES];
        fill_pattern(garbage, tallies->garbage, sizeof garbage);
        int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
        REQUIRE(line >= 0 && connect(line, (struct sockaddr *)&address, sizeof address) == 0);
        REQUIRE(tallies->garbage % 2 || message_send(line, &hello, -1));
        REQUIRE(packet_send(line, garbage, sizeof garbage, -1));
        usleep(1000);
        close(line);
    }
}

static pid_t start_process(void (*run)(void)) {
    pid_t child = fork_bound();
    if (child == 0) {
        run();
        _exit(1);
    }
    return child;
}

static void end_process(pid_t child) {
    int status;
    REQUIRE(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child);
    REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void time_waits(assetd_client *client, series *waits_us) {
    for (size_t i = 0; i < WAITS_A_ROUND; i++, usleep(PAUSE_US))
        series_add(waits_us, time_resident_us(client));
}

static void time_waits_in_bad_company(assetd_client *client, series *waits_us) {
    int status;
    pid_t stopped = start_process(ask_and_stop);
    REQUIRE(waitpid(stopped, &status, WUNTRACED) == stopped && WIFSTOPPED(status));
    size_t flooded = tallies->flooded, garbage = tallies->garbage;
    pid_t bad[] = {stopped, start_process(flood), start_process(send_garbage)};
    PUMP_UNTIL(client, tallies->flooded > flooded && tallies->garbage > garbage);
    time_waits(client, waits_us);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        end_process(bad[i]);
    PUMP_UNTIL(client, status_number(client, "clients") == bystanders + 1);
}

/* The limit leaves room for a bad client's next connection, before its last is seen to close. */
static void measure(size_t client_count, const char *name) {
    bystanders = client_count - 4;
    served = daemon_start("--mount content --set limits.clients=%zu", 2 * client_count);
    tallies = shared_memory(sizeof *tallies);
    pid_t standing_by = start_process(stand_by);
    assetd_client *client = daemon_connect(&served);
    PUMP_UNTIL(client, tallies->bystanding > 1);

    series calm_us = {0}, troubled_us = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        time_waits(client, &calm_us);
        time_waits_in_bad_company(client, &troubled_us);
    }
    double calm_p99 = series_at(&calm_us, 0.99), troubled_p99 = series_at(&troubled_us, 0.99);
    figure(name, troubled_p99 / calm_p99, "x", AT_MOST, 3,
           "p99 %.0f us of %s; without, p99 %.0f us of %s; %zu flooded requests, %zu bad packets",
           troubled_p99, series_text(&troubled_us), calm_p99, series_text(&calm_us),
           (size_t)tallies->flooded, (size_t)tallies->garbage);
    end_process(standing_by);
    assetd_disconnect(client);
    daemon_stop(&served);
}

int main(void) {
    enter_scratch();
    write_pattern("content/resident", 1, ASSET_BYTES);
    descriptors_raise_limit();
    if (bench_wants("clients"))
        measure(256, "clients: p99 wait among 256 with 3 bad ones, against without");
    if (bench_wants("clients-4096"))
        measure(4096, "clients-4096: p99 wait among 4,096 with 3 bad ones, against without");
    return 0;
}
