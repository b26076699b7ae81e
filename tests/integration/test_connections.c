/* Floods of connections: silent, malformed, or more than the daemon has descriptors for. */
#include "base/array.h"
#include "session/arrivals.h"
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/raw.h"
#include "support/sockets.h"
#include "system/descriptors.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FILES = 100, FILE_BYTES = 300 * KIB };

static test_daemon served;

static void start(const char *arguments) {
    enter_scratch();
    write_numbered(0, 1, FILE_BYTES);
    descriptors_raise_limit();
    served = daemon_start("--mount content %s", arguments);
}

static void limit_descriptors(rlim_t most) {
    REQUIRE(prlimit(served.pid, RLIMIT_NOFILE, &(struct rlimit){most, most}, NULL) == 0);
}

static int count_logged(const char *part) {
    int count = 0;
    for (const char *at = read_file(served.log, NULL); (at = strstr(at, part)); at++)
        count++;
    return count;
}

TEST_CASES(connections_that_never_greet_lock_nobody_out, 2) {
    start("--set limits.clients=4");
    if (_i)
        limit_descriptors(128);
    for (int i = 0; i < 1024; i++)
        socket_connected_to(served.socket);
    assetd_client *game = daemon_connect(&served);
    ck_assert(views_pattern(game, load_asset(game, "0"), 0, FILE_BYTES));
    ck_assert_int_ge(daemon_number(&served, "refused.greeting"), 1024 - 256);
    REQUIRE_TEXT(shell("assetctl status").out, " for greeting\n");
    ck_assert_int_gt(count_logged("no greeting came"), 0);
    assetd_disconnect(game);
    daemon_stop(&served);
}

TEST(a_connection_that_never_greets_times_out) {
    loop loop;
    error error;
    arrivals arrivals;
    int ends[2];
    REQUIRE(loop_open(&loop, &error) && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    services services = {.loop = &loop};
    sessions sessions = {.services = &services};
    arrivals_init(&arrivals, &sessions);
    uint64_t start_ns = stopwatch_now_ns();
    arrivals_add(&arrivals, ends[0]);
    uint64_t due_ns = arrivals_step(&arrivals, start_ns + 9 * NS_PER_S);
    ck_assert(due_ns <= stopwatch_now_ns() + 10 * NS_PER_S && !is_readable(ends[1], 0));
    ck_assert_uint_eq(arrivals_step(&arrivals, due_ns), NEVER_NS);
    static raw_client raw;
    raw.socket = ends[1];
    REQUIRE_TEXT(raw_expect(&raw, MESSAGE_ERROR).text, "no greeting came within 10 s");
    ck_assert(socket_hung_up(ends[1], false));
    loop_close(&loop);
}

TEST(a_full_daemon_still_answers_assetctl) {
    start("--set limits.clients=1");
    assetd_client *first = NULL, *second;
    PUMP_UNTIL(NULL, (assetd_disconnect(first), assetd_connect(NULL, &first) == ASSETD_OK));
    int64_t before = daemon_number(&served, "refused.clients");
    REQUIRE_FAILURE(second, assetd_connect(NULL, &second), ASSETD_LIMIT, "limits.clients");
    REQUIRE_TEXT(shell("assetctl metrics").out,
                 format("\nassetd_refused_total{reason=\"clients\"} %d\n", (int)before + 1));
    assetd_disconnect(first);
    assetd_disconnect(second);
    daemon_stop(&served);
}

TEST(clients_leave_loads_the_descriptors_that_they_need) {
    start("--set budget.load_ms=off");
    write_numbered(1, FILES - 1, FILE_BYTES);
    limit_descriptors(256);
    assetd_client *games[256];
    size_t count = 0;
    while (assetd_connect(NULL, &games[count++]) == ASSETD_OK)
        REQUIRE(count < COUNT_OF(games));
    REQUIRE_TEXT(assetd_last_error(games[count - 1]), "LimitNOFILE=");
    for (int i = 0; i < 200; i++)
        socket_connected_to(served.socket);

    /* Each is more urgent than the last, so it interrupts a load that has its file open. */
    assetd_asset assets[FILES];
    for (int i = 0; i < FILES; i++) {
        assets[i] = acquire_numbered(games[0], i, &(assetd_request){.priority = i});
        assetd_pump(games[0], 0);
    }
    for (int i = 0; i < FILES; i++)
        require_pattern(games[0], assets[i], i, FILE_BYTES);
    ck_assert_int_ge(daemon_number(&served, "refused.descriptors"), 1);
    while (count > 0)
        assetd_disconnect(games[--count]);
    daemon_stop(&served);
}

TEST_CASES(malformed_connections_cost_a_few_log_lines_and_are_counted, 2) {
    start("");
    uint64_t start_ns = stopwatch_now_ns();
    for (int i = 0; i < 2000; i++) {
        raw_client *raw = (_i ? raw_greet : raw_connect)(served.socket);
        REQUIRE(packet_send(raw->socket, "\2\0\0", 3, -1));
        REQUIRE_TEXT(raw_expect(raw, MESSAGE_ERROR).text, "cut short");
        raw_close(raw);
    }
    ck_assert_int_eq(daemon_number(&served, "refused.protocol"), 2000);
    daemon_stop(&served);
    int periods = 1 + (int)((stopwatch_now_ns() - start_ns) / (10 * NS_PER_S));
    ck_assert_int_le(count_logged("\n"), 6 * periods);
    REQUIRE_TEXT(read_file(served.log, NULL),
                 periods == 1 ? "1995 more lines were left out" : "more lines were left out");
}
