/* Clients that are broken, slow or greedy, and one from the first release. */
#include "base/array.h"
#include "support/loading.h"
#include "support/raw.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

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
                   {"\2\0\0\0\2\0\0\0a\0\0\0\0\0\0", 16, "wrong length"},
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

TEST_CASES(a_malformed_packet_is_explained_and_the_leases_last_until_the_hang_up, 10) {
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
    raw_client *rude = raw_connect(served.socket), *newer = raw_connect(served.socket);
    raw_send(rude, acquire(1), "0");
    REQUIRE_TEXT(raw_expect(rude, MESSAGE_ERROR).text, "no greeting");
    raw_send(newer,
             (message){.type = MESSAGE_HELLO, .hello = {.magic = PROTOCOL_MAGIC, .version = 2}},
             NULL);
    REQUIRE_TEXT(raw_expect(newer, MESSAGE_ERROR).text, "upgrade the daemon");
    raw_close(rude);
    raw_close(newer);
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

static size_t from_hex(const char *text, char *bytes) {
    size_t count = 0;
    for (; *text; text++) {
        if (*text != ' ') {
            bytes[count++] = (char)strtol((char[]){text[0], text[1], 0}, NULL, 16);
            text++;
        }
    }
    return count;
}

/* Both are written out again, so that a body which has grown at its end still compares. */
static void require_message(raw_client *raw, const char *bytes, size_t size_bytes) {
    message expected, got;
    error error;
    REQUIRE(message_read(bytes, size_bytes, &(size_t){0}, &expected, &error));
    got = raw_expect(raw, expected.type);
    if (got.type == MESSAGE_READY) {
        REQUIRE(got.ready.version != 0);
        got.ready.version = 0;
    }
    char again[PROTOCOL_PACKET_BYTES];
    message_write(&got, again);
    uint16_t body_bytes;
    memcpy(&body_bytes, bytes + 2, sizeof body_bytes);
    if (memcmp(again + 8, bytes + 8, body_bytes) != 0 ||
        memcmp(got.text, expected.text, MIN(got.text_bytes + 1, expected.text_bytes)) != 0)
        test_fail(__FILE__, __LINE__, "a message of type %d differs", got.type);
}

TEST(the_messages_of_protocol_1_still_mean_the_same) {
    enter_scratch();
    write_text("content/a", "hello");
    write_text("manifest.json",
               "{\"version\": 1, \"groups\": {\"g\": [\"a\"]},"
               " \"cells\": {\"c\": {\"min\": [0, 0], \"max\": [1, 1], \"needs\": [\"a\"]}}}");
    served = daemon_start("--mount content --manifest manifest.json");
    raw_client *raw = raw_connect(served.socket);
    char bytes[1024], *rest = read_file(in_source("tests/samples/protocol-1.txt"), NULL);
    int answers = 0;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (line[0] == '>')
            ck_assert(packet_send(raw->socket, bytes, from_hex(line + 1, bytes), -1));
        if (line[0] == '>' && !raw->arena)
            raw_take_welcome(raw);
        if (line[0] == '<' && ++answers)
            require_message(raw, bytes, from_hex(line + 1, bytes));
    }
    ck_assert_int_gt(answers, 8);
    ck_assert_str_eq(raw->arena, "hello");
    raw_close(raw);
    daemon_stop(&served);
}
