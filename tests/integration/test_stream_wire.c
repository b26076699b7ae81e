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
    /* This daemon has none to spare. */
    REQUIRE(mock_next(&mock, client).type == MESSAGE_WANT_STREAM_SOCKET);
    MOCK_SEND(&mock, .type = MESSAGE_STREAM_SOCKET);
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

/* Sounds whose length is an estimate */

enum { ESTIMATE_FRAMES = 12000, PLACE = 65536 };

/* A range that reaches either end gets the true length, as from a daemon that forgets it at once.
 */
static void answer_with_estimate(uint64_t true_frames, asset_shape shape) {
    message range = mock_next(&mock, client);
    if (range.type != MESSAGE_ACQUIRE)
        return;
    uint64_t start = range.acquire.offset_bytes, end = start + range.acquire.size_bytes;
    uint64_t whole_bytes =
        4 * (end >= 4 * MIN(true_frames, ESTIMATE_FRAMES) ? true_frames : ESTIMATE_FRAMES);
    start = MIN(start, whole_bytes);
    end = MIN(end, whole_bytes);
    memcpy(mock.arena + PLACE, mock.arena + start, end - start);
    MOCK_SEND(&mock, .type = MESSAGE_READY,
              .ready = {range.acquire.id, PLACE, end - start, .form = FORM_SOUND, .shape = shape,
                        .whole_bytes = whole_bytes});
}

/* After a seek to `seek`, it plays from `first` to `end`, and then from `again` if it loops. */
static const struct {
    uint64_t true_frames, seek;
    bool loop;
    uint32_t own[2], files[2];
    size_t first, end, again;
} plays[] = {
    {15000, .end = 15000},
    {9000, .end = 9000},
    {15000, 14000, .first = 14000, .end = 15000},
    {9000, 11000, .first = 9000, .end = 9000},
    {15000, UINT64_MAX, .first = 15000, .end = 15000},
    {15000, 0, true, .end = 15000},
    {9000, 11000, true, .end = 9000},
    {15000, 0, true, {13000, 0}, .end = 15000, .again = 13000},
    {15000, 0, false, .files = {100, 5000}, .end = 15000},
    {15000, 0, true, .files = {100, 5000}, .end = 5000, .again = 100},
    {15000, 0, true, {0, 7000}, {100, 5000}, .end = 7000},
    {15000, 0, true, .files = {13000, 14000}, .end = 14000, .again = 13000},
    {9000, 0, true, .files = {100, 11000}, .end = 9000, .again = 100},
    {15000, 0, true, .files = {100, 0}, .end = 15000, .again = 100},
    {9000, 0, true, .files = {10000, 11000}, .end = 9000},
};

TEST_CASES(a_sound_plays_seeks_and_loops_by_its_true_length, COUNT_OF(plays)) {
    __auto_type play = &plays[_i];
    begin((assetd_stream_options){
        .samples = true, .loop = play->loop, .loop_start = play->own[0], .loop_end = play->own[1]});
    REQUIRE(assetd_stream_seek(stream, play->seek) == ASSETD_OK);
    asset_shape shape = {.sound = {2, 48000, play->files[0], play->files[1]}};
    size_t at = play->first, rounds = 0, copied;
    char frame[4];
    for (assetd_status status; rounds < 3;) {
        while ((status = assetd_stream_read(stream, frame, 1, &copied)) == ASSETD_PENDING)
            answer_with_estimate(play->true_frames, shape);
        REQUIRE(status == ASSETD_OK && copied == (at < play->end));
        REQUIRE(copied == 0 || memcmp(frame, mock.arena + 4 * at++, 4) == 0);
        rounds += at == play->end;
        at = at == play->end && play->loop ? play->again : at;
    }
    assetd_stream_info info;
    ck_assert(assetd_stream_status(stream, &info) == ASSETD_OK && info.position == at);
    ck_assert(play->end != play->true_frames || info.length == play->true_frames);
    ck_assert_uint_eq(info.loop_start, play->files[0] < play->true_frames ? play->files[0] : 0);
    assetd_disconnect(client);
}

TEST(a_loop_that_starts_past_a_sounds_end_fails_before_anything_plays) {
    begin((assetd_stream_options){.samples = true, .loop = true, .loop_start = 15000});
    while (assetd_stream_status(stream, NULL) == ASSETD_PENDING)
        answer_with_estimate(15000, (asset_shape){.sound = {2, 48000}});
    REQUIRE_FAILURE(client, assetd_stream_status(stream, NULL), ASSETD_INVALID, "ends at 15000");
    assetd_disconnect(client);
}
