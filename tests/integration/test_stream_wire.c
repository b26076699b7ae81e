/* Streams against a daemon that is short of memory, or wrong. */
#include "assetd_stream.h"
#include "base/array.h"
#include "support/client_checks.h"
#include "support/mock_daemon.h"

enum { BUFFER_BYTES = 16384, CHUNK_BYTES = BUFFER_BYTES / 4, WHOLE_BYTES = 60000 };

static mock_daemon mock;
static assetd_client *client;
static assetd_stream *stream;

static void begin(assetd_stream_options options) {
    enter_scratch();
    mock_start(&mock, "mock.sock", 1 << 20);
    fill_pattern(mock.arena, 1, WHOLE_BYTES);
    options.buffer_bytes = BUFFER_BYTES;
    REQUIRE(mock_connect(&mock, &client) == ASSETD_OK);
    REQUIRE(assetd_stream_open(client, "song", &options, &stream) == ASSETD_OK);
}

static message next_range(uint64_t offset_bytes) {
    message next;
    PUMP_UNTIL(NULL, (next = mock_next(&mock, client)).type == MESSAGE_ACQUIRE);
    ck_assert(next.acquire.flags == (ACQUIRE_RANGE | ACQUIRE_STREAMED) &&
              next.acquire.size_bytes == CHUNK_BYTES);
    ck_assert_uint_eq(next.acquire.offset_bytes, offset_bytes);
    return next;
}

static void answer(message range, uint64_t size_bytes, uint32_t channels) {
    MOCK_SEND(&mock, .type = MESSAGE_READY,
              .ready = {range.acquire.id, range.acquire.offset_bytes, size_bytes, size_bytes,
                        .form = range.acquire.form, .shape.sound = {channels, 100},
                        .whole_bytes = WHOLE_BYTES});
    assetd_pump(client, 0);
}

TEST(a_frame_that_two_ranges_share_is_read_whole_and_the_deadline_follows_the_buffer) {
    begin((assetd_stream_options){.samples = true});
    message first = next_range(0);
    ck_assert(first.acquire.form == FORM_SOUND && first.acquire.deadline_ms == 1);
    answer(first, CHUNK_BYTES, 3);
    /* At 600 bytes a second, half of the 4,096 bytes last 3,413 ms. */
    message second = next_range(CHUNK_BYTES);
    ck_assert(second.acquire.deadline_ms > 1 && second.acquire.deadline_ms <= 3414);
    char out[2 * CHUNK_BYTES];
    size_t copied;
    ck_assert(assetd_stream_read(stream, out, 1000, &copied) == ASSETD_PENDING && copied == 682);
    answer(second, CHUNK_BYTES, 3);
    ck_assert(assetd_stream_read(stream, out + 682 * 6, 318, &copied) == ASSETD_OK &&
              copied == 318);
    ck_assert_mem_eq(out, mock.arena, 6000);
    assetd_stream_info info;
    ck_assert(assetd_stream_status(stream, &info) == ASSETD_OK && info.length == 10000);
    ck_assert(info.channels == 3 && info.rate_hz == 100 && info.position == 1000 &&
              info.buffered == 365 && info.underruns == 1);
    next_range(2 * CHUNK_BYTES);
    REQUIRE(assetd_stream_seek(stream, 5000) == ASSETD_OK);
    next_range(30000);
    assetd_disconnect(client);
}

TEST_CASES(a_stream_that_has_begun_waits_for_room_and_one_that_has_not_fails, 2) {
    assetd_status full = _i ? ASSETD_LIMIT : ASSETD_NO_ROOM;
    begin((assetd_stream_options){0});
    MOCK_SEND(&mock, .type = MESSAGE_FAILED, .text = "full",
              .outcome = {next_range(0).acquire.id, full});
    assetd_pump(client, 0);
    REQUIRE_FAILURE(client, assetd_stream_status(stream, NULL), full, "full");
    REQUIRE(assetd_stream_seek(stream, 0) == ASSETD_OK);
    answer(next_range(0), CHUNK_BYTES, 0);
    MOCK_SEND(&mock, .type = MESSAGE_FAILED, .text = "full",
              .outcome = {next_range(CHUNK_BYTES).acquire.id, full});
    next_range(CHUNK_BYTES);
    ck_assert_int_eq(assetd_stream_status(stream, NULL), ASSETD_OK);
    assetd_disconnect(client);
}

static const struct {
    uint64_t size_bytes;
    uint32_t channels;
    const char *complaint;
} wrong[] = {{0, 2, "wrong size"},
             {CHUNK_BYTES + 1, 2, "wrong size"},
             {CHUNK_BYTES, 0, "0 channels"},
             {CHUNK_BYTES, 1U << 31, "channels"}};

TEST_CASES(a_wrong_answer_ends_the_stream, COUNT_OF(wrong)) {
    begin((assetd_stream_options){.samples = true});
    answer(next_range(0), wrong[_i].size_bytes, wrong[_i].channels);
    REQUIRE_FAILURE(client, assetd_stream_status(stream, NULL), ASSETD_PROTOCOL,
                    wrong[_i].complaint);
    assetd_disconnect(client);
}
