/* Streams of decoded samples, and `assetctl get --sound` and `--image`. */
#include "assetd_stream.h"
#include "base/array.h"
#include "support/client_checks.h"
#include "support/images.h"
#include "support/mounts.h"
#include "support/sounds.h"

#include <stdlib.h>

enum { CHANNELS = 2, FRAME_BYTES = CHANNELS * 2, FRAMES = 200000, LONG_FRAMES = 1500000 };

static test_daemon server;
static assetd_client *client;
static reference_sound expected;

static void make_sound(int format, int frames) {
    enter_scratch();
    write_sound("d/music", format, CHANNELS, 48000, frames);
    expected = read_reference_sound("d/music");
}

static void start(const char *mount) {
    server = daemon_start("--mount %s --set memory.cap=1MiB --set budget.load_ms=off", mount);
    client = daemon_connect(&server);
}

static void stop(void) {
    assetd_disconnect(client);
    daemon_stop(&server);
}

static assetd_stream *open_music(bool loop) {
    assetd_stream *stream;
    assetd_stream_options options = {.samples = true, .loop = loop};
    REQUIRE(assetd_stream_open(client, "music", &options, &stream) == ASSETD_OK);
    return stream;
}

/* Returns the first failure, or requires that the frames are those from `first` on. */
static assetd_status play(assetd_stream *stream, size_t first, size_t frames, int slack) {
    size_t length = expected.samples.size_bytes / FRAME_BYTES;
    static int16_t samples[30000 * CHANNELS];
    for (size_t at = first, copied = 0; at < first + frames; at += copied) {
        size_t count = MIN(MIN(first + frames - at, length - at % length), 30000);
        assetd_status status;
        PUMP_UNTIL(client, (status = assetd_stream_read(stream, samples, count, &copied)) !=
                                   ASSETD_PENDING ||
                               copied > 0);
        const char *wanted = expected.samples.data + at % length * FRAME_BYTES;
        REQUIRE(sample_distance(samples, wanted, copied * FRAME_BYTES) <= slack);
        if (status > ASSETD_PENDING)
            return assetd_stream_status(stream, NULL);
        REQUIRE(copied > 0);
    }
    return ASSETD_OK;
}

static void play_from(assetd_stream *stream, size_t first, size_t frames, int slack) {
    REQUIRE(assetd_stream_seek(stream, first) == ASSETD_OK);
    ck_assert_msg(play(stream, first, frames, slack) == ASSETD_OK, "%s", assetd_last_error(client));
}

/* What the daemon has read from files and sockets. */
static long read_bytes(void) {
    return atol(shell("sed -n 's/^rchar: //p' /proc/%d/io", server.pid).out);
}

static const struct {
    int format, slack;
} kinds[] = {{AS_VORBIS, 0}, {AS_OPUS, 32}, {AS_FLAC, 0}, {AS_MP3, 1}, {AS_WAV, 0}};

/* Opus would not be exact if a range had started its decoder again. */
TEST_CASES(a_stream_from_a_deflated_zip_is_exact_and_seeks_and_loops, COUNT_OF(kinds)) {
    make_sound(kinds[_i].format, FRAMES);
    must_run("cd d && zip -q ../a.zip music");
    start("a.zip");
    assetd_stream *stream = open_music(true);
    ck_assert_int_eq(play(stream, 0, FRAMES + 1000, 0), ASSETD_OK);
    play_from(stream, 123457, 1000, kinds[_i].slack);
    play_from(stream, 40001, 1000, kinds[_i].slack);
    play_from(stream, FRAMES - 10, 1000, kinds[_i].slack);
    stop();
}

static const char *const storages[] = {
    "ln -s d a", "cd d && zip -q0 ../a.zip music && mv ../a.zip ../a",
    "assetctl pack --level 1 a d", "cd d && zip -q1 ../a.zip music && mv ../a.zip ../a"};
enum { DEFLATED = 3 };

TEST_CASES(two_streams_of_a_file_past_the_cap_each_read_it_once, COUNT_OF(storages)) {
    make_sound(SF_FORMAT_WAV | SF_FORMAT_PCM_U8, LONG_FRAMES);
    long file_bytes = LONG_FRAMES * CHANNELS;
    must_run(storages[_i]);
    start("a");
    assetd_stream *ahead = open_music(false), *behind = open_music(false);
    ck_assert_int_eq(play(ahead, 0, LONG_FRAMES / 2, 0), ASSETD_OK);
    long before_bytes = read_bytes();
    for (size_t at = 0; at < LONG_FRAMES / 2; at += 50000) {
        ck_assert_int_eq(play(ahead, LONG_FRAMES / 2 + at, 50000, 0), ASSETD_OK);
        ck_assert_int_eq(play(behind, at, 50000, 0), ASSETD_OK);
    }
    ck_assert_int_lt(read_bytes() - before_bytes, file_bytes * 3 / 2);

    assetd_stream_close(behind);
    before_bytes = read_bytes();
    play_from(ahead, LONG_FRAMES - 20000, 20000, 0);
    if (_i != DEFLATED)
        ck_assert_int_lt(read_bytes() - before_bytes, file_bytes / 3);
    stop();
}

TEST(a_stream_plays_up_to_the_damage_and_names_it) {
    make_sound(AS_FLAC, FRAMES);
    size_t size_bytes;
    char *bytes = read_file("d/music", &size_bytes);
    bytes[size_bytes / 2] ^= 1;
    write_file("d/music", bytes, size_bytes);
    start("d");
    assetd_stream *stream = open_music(false);
    ck_assert_int_eq(play(stream, 0, FRAMES / 4, 0), ASSETD_OK);
    REQUIRE_FAILURE(client, play(stream, FRAMES / 4, FRAMES / 2, 0), ASSETD_DAMAGED,
                    "\"music\": is damaged before byte");
    play_from(stream, FRAMES * 3 / 4, 1000, 0);
    stop();
}

/* A WAV has no checks of its own. Noise makes a pack store it, and silence makes a pack compress
 * it. */
TEST_CASES(a_flipped_byte_in_a_zip_or_a_pack_is_never_played, 8) {
    int frames = _i % 4 == 0 ? 50000 : 300000;
    make_sound(AS_WAV, frames);
    size_t size_bytes, zip_bytes;
    char *bytes = read_file("d/music", &size_bytes);
    uint64_t seed = 1;
    for (size_t at = 100; at < size_bytes; at++)
        bytes[at] = (char)(_i >= 4 && at > size_bytes / 2 ? 0 : random_next(&seed));
    write_file("d/music", bytes, size_bytes);
    expected = read_reference_sound("d/music");
    must_run(storages[_i % 4 ? _i % 4 : 1 + _i / 2]);
    char *zip = read_file("a", &zip_bytes);
    zip[zip_bytes / 3] ^= 1;
    write_file("a", zip, zip_bytes);
    start("a");
    REQUIRE_FAILURE(client, play(open_music(false), 0, (size_t)frames, 0), ASSETD_DAMAGED,
                    "\"music\": is damaged");
    stop();
}

TEST(get_writes_a_wav_or_a_png) {
    make_sound(AS_VORBIS, 5000);
    picture image = save_image("d/--image", make_jpeg((jpeg_plan){1, 33, 17, .channels = 3}));
    start("d");
    must_run("assetctl get music --sound >out.wav && assetctl get --image -- --image >out.png");
    reference_sound sound = read_reference_sound("out.wav");
    ck_assert(sound.channels == CHANNELS && sound.rate_hz == 48000);
    ck_assert_uint_eq(sound.samples.size_bytes, expected.samples.size_bytes);
    ck_assert_mem_eq(sound.samples.data, expected.samples.data, sound.samples.size_bytes);
    size_t size_bytes;
    const char *file = read_file("out.png", &size_bytes);
    picture written = reference_picture(file, size_bytes);
    ck_assert(memcmp(file, "\x89PNG", 4) == 0 && written.width == 33 && written.height == 17);
    ck_assert_mem_eq(written.pixels, image.pixels, picture_bytes(image));
    free(written.pixels);
    free(image.pixels);

    shell_result result = shell("assetctl get --image music");
    ck_assert(result.status == 1 && result.out_bytes == 0);
    REQUIRE_TEXT(result.err, "is not a PNG");
    REQUIRE_TEXT(shell("assetctl get --image -- --image >/dev/full").err, "cannot write");
    ck_assert_int_eq(shell("assetctl get --image --sound music").status, 2);
    stop();
}
