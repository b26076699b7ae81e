/* Clients that are broken, slow or greedy, or of another release. */
#include "base/array.h"
#include "support/loading.h"
#include "support/raw.h"

#include <errno.h>
#include <math.h>

static test_daemon served;

static void start(const char *arguments) {
    enter_scratch();
    write_numbered(0, 3, 400 * KIB);
    served = daemon_start("--mount content --set memory.cap=1M %s", arguments);
}

static message acquire(uint64_t id) {
    return (message){.type = MESSAGE_ACQUIRE, .acquire.id = id};
}

/* Another client streams through the rest of the cap, which would overwrite a freed place. */
static void require_still_serving(void) {
    assetd_client *client = daemon_connect(&served);
    for (int i = 1; i < 3; i++) {
        assetd_asset asset = acquire_numbered(client, i, NULL);
        require_pattern(client, asset, i, 400 * KIB);
        assetd_release(client, asset);
    }
    assetd_disconnect(client);
}

static const char *send_nonsense(raw_client *raw, int kind) {
    static char filler[PROTOCOL_PACKET_BYTES + 8];
    static const struct {
        const char *bytes;
        size_t size_bytes;
        const char *cause;
    } packets[] = {{"", 0, "must hold from 1"},
                   {filler, sizeof filler, "must hold from 1"},
                   {"\2\0\0", 3, "cut short"},
                   {"\2\0\0\0\xff\xff\xff\xff", 8, "do not fit"},
                   {"\2\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 16, "do not fit"},
                   {"\15\0\0\0\2\0\0\0a\0\0\0\0\0\0", 16, "wrong length"},
                   {"\x63\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 16, "no request has the type 99"}};
    if (kind < (int)COUNT_OF(packets)) {
        ck_assert(packet_send(raw->socket, packets[kind].bytes, packets[kind].size_bytes, -1));
        return packets[kind].cause;
    }
    switch (kind - COUNT_OF(packets)) {
    case 0:
        raw_send(raw, acquire(1), "1");
        return "not free";
    case 1:
        raw_send(raw, acquire(2), format("%0*d", PROTOCOL_NAME_BYTES + 1, 0));
        return "past the limit";
    case 2:
        raw_send(raw, (message){.type = MESSAGE_FOCUS, .focus.world = 4000000000}, NULL);
        return "not open";
    default:
        raw_send(raw, (message){.type = MESSAGE_WORLD_OPEN}, NULL);
        raw_send(raw, (message){.type = MESSAGE_FOCUS, .focus.radius = NAN}, NULL);
        return "not finite";
    }
}

TEST_CASES(a_malformed_packet_is_explained_and_the_leases_last_until_the_hang_up, 11) {
    start("");
    raw_client *raw = raw_greet(served.socket);
    raw_send(raw, acquire(1), "0");
    message ready = raw_expect(raw, MESSAGE_READY);
    const char *cause = send_nonsense(raw, _i);
    REQUIRE_TEXT(raw_expect(raw, MESSAGE_ERROR).text, cause);
    require_still_serving();
    ck_assert(is_pattern(raw->arena + ready.ready.offset, 0, 400 * KIB));
    ck_assert_int_eq(daemon_number(&served, "leases"), 1);
    raw_close(raw);
    PUMP_UNTIL(NULL, daemon_number(&served, "clients") == 0);
    daemon_stop(&served);
}

TEST(a_wrong_greeting_is_explained) {
    start("");
    raw_client *rude = raw_connect(served.socket);
    raw_send(rude, acquire(1), "0");
    REQUIRE_TEXT(raw_expect(rude, MESSAGE_ERROR).text, "no greeting");
    raw_close(rude);
    daemon_stop(&served);
}

/* As bytes, since neither the greeting nor the refusal may ever change. */
TEST_CASES(a_client_of_another_protocol_is_told_what_to_restart, 2) {
    start("");
    char hello[32] = "\1\0\20\0\4\0\0\0astd\1\0\0\0\1\0\0\0\0\0\0\0game";
    if (_i)
        hello[12] = PROTOCOL_VERSION + 1;
    raw_client *raw = raw_connect(served.socket);
    ck_assert(packet_send(raw->socket, hello, sizeof hello, -1));
    REQUIRE_TEXT(raw_next(raw).text, _i ? "restart the daemon" : "restart the client");
    ck_assert_mem_eq(raw->packet, "\101\0\20\0", 4);
    ck_assert_mem_eq(raw->packet + 16, "\6\0\0\0", 4);
    raw_close(raw);
    daemon_stop(&served);
}

/* Sends until the socket is full even after the daemon has answered another client. */
static uint64_t flood(raw_client *raw) {
    assetd_client *other = daemon_connect(&served);
    message request = acquire(0);
    request.text = "0";
    request.text_bytes = 1;
    for (int refusals = 0; refusals < 20;) {
        request.acquire.id++;
        refusals = message_send(raw->socket, &request, -1) ? 0 : refusals + 1;
        if (refusals) {
            REQUIRE(errno == EAGAIN);
            request.acquire.id--;
            catch_up(other);
        }
        REQUIRE(request.acquire.id < 500000);
    }
    assetd_disconnect(other);
    return request.acquire.id;
}

TEST(a_client_that_does_not_read_is_not_read_and_loses_nothing) {
    start("");
    raw_client *raw = raw_greet(served.socket);
    uint64_t sent = flood(raw);
    require_still_serving();
    ck_assert_uint_lt(daemon_number(&served, "leases"), sent);
    for (uint64_t id = 1; id <= sent; id++)
        REQUIRE(raw_expect(raw, MESSAGE_READY).ready.id == id);
    raw_close(raw);
    daemon_stop(&served);
}

TEST(clients_and_leases_past_their_limits_are_refused_by_name) {
    start("--set limits.clients=2 --set limits.leases=3");
    assetd_client *first = daemon_connect(&served), *second, *third;
    PUMP_UNTIL(NULL,
               assetd_connect(NULL, &second) == ASSETD_OK || (assetd_disconnect(second), false));
    ck_assert_int_eq(assetd_connect(NULL, &third), ASSETD_LIMIT);
    REQUIRE_TEXT(assetd_last_error(third), "limits.clients");

    assetd_asset held;
    for (int i = 0; i < 3; i++)
        require_pattern(first, held = acquire_numbered(first, 0, NULL), 0, 400 * KIB);
    ck_assert_int_eq(arrive(first, acquire_numbered(first, 0, NULL)), ASSETD_LIMIT);
    REQUIRE_TEXT(assetd_last_error(first), "limits.leases");
    assetd_release(first, held);
    require_pattern(first, acquire_numbered(first, 0, NULL), 0, 400 * KIB);
    assetd_disconnect(first);
    assetd_disconnect(second);
    assetd_disconnect(third);
    daemon_stop(&served);
}

/* The library takes a CELL with one of its own ids for a protocol error. */
TEST(a_restored_cell_past_the_limit_is_refused_and_not_offered) {
    start("--set limits.leases=1");
    raw_client *raw = raw_greet(served.socket);
    raw_send(raw, (message){.type = MESSAGE_WORLD_OPEN}, NULL);
    raw_send(raw, acquire(1), "0");
    raw_expect(raw, MESSAGE_READY);
    message cell = acquire(2);
    cell.acquire.kind = LEASE_CELL;
    cell.acquire.flags = ACQUIRE_RESTORED;
    raw_send(raw, cell, "camp");
    message answer = raw_next(raw);
    ck_assert_int_eq(answer.type, MESSAGE_FAILED);
    ck_assert_int_eq(answer.outcome.status, ASSETD_LIMIT);
    raw_close(raw);
    daemon_stop(&served);
}
