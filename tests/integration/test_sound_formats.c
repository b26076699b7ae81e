/* Sounds at the rate and channels that a client has set, their loops, and streams of files whose
 * headers give a wrong length. */
#include "assetd_stream.h"
#include "base/array.h"
#include "base/buffer.h"
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/raw.h"
#include "support/stage.h"

#include <stdlib.h>

#define MEMBERS                                                                                    \
    "'groups': {'g': ['a.ogg']}, 'prefabs': {'p': {'needs': ['a.ogg']}}, "                         \
    "'cells': {'c': {'needs': ['a.ogg']}}, 'load_lists': {'l': [{'sound': 'a.ogg'}]}"

static assetd_client *client;

static void begin(const char *sample) {
    enter_scratch();
    size_t size_bytes;
    const char *bytes =
        read_file(in_source(format("tests/fuzz/seeds/sound/%s", sample)), &size_bytes);
    write_file("content/a.ogg", bytes, size_bytes);
    stage_start_daemon_here(MEMBERS, "--set budget.load_ms=off");
    client = stage.client;
    assetd_set_delivery(client, ASSETD_DELIVER_BYTES, ASSETD_DELIVER_DECODED);
}

static void end(void) {
    assetd_disconnect(client);
    daemon_stop(&stage.daemon);
}

static void set_format(uint32_t rate_hz, uint32_t channels) {
    REQUIRE_OK(assetd_set_sound_format(client, rate_hz, channels));
}

static assetd_sound sound_of(assetd_asset asset) {
    assetd_sound sound;
    REQUIRE_OK(assetd_wait(client, asset, -1));
    REQUIRE_OK(assetd_view_sound(client, asset, &sound));
    return sound;
}

static assetd_sound load_sound(void) {
    return sound_of(assetd_acquire_sound(client, "a.ogg", NULL));
}

static assetd_sound member_of(assetd_asset parent) {
    assetd_asset member;
    REQUIRE_OK(assetd_wait(client, parent, -1));
    REQUIRE_OK(assetd_member_find(client, parent, "a.ogg", &member));
    return sound_of(member);
}

static bool has_format(assetd_sound sound, uint32_t rate_hz, uint32_t channels) {
    return sound.rate_hz == rate_hz && sound.channels == channels;
}

/* Requires that the library answers by itself, and gives the sound. */
static assetd_sound repeat_sound(void) {
    assetd_asset asset = assetd_acquire_sound(client, "a.ogg", NULL);
    REQUIRE_OK(assetd_view(client, asset, NULL, NULL));
    return sound_of(asset);
}

TEST(what_a_client_holds_answers_only_for_its_own_format_and_outlasts_a_restart) {
    begin("ogg-loop-tags.ogg");
    set_format(8000, 1);
    assetd_sound member = member_of(assetd_acquire_group(client, "g", NULL));
    ck_assert(has_format(member, 8000, 1) && repeat_sound().samples == member.samples);
    set_format(8000, 2);
    ck_assert(has_format(load_sound(), 8000, 2));
    set_format(16000, 2);
    ck_assert(has_format(member_of(assetd_acquire_group(client, "g", NULL)), 16000, 2));
    const char *why = shell("assetctl why a.ogg").out;
    REQUIRE_TEXT(why, "as a sound of 1 channel at 8000 Hz");
    REQUIRE_TEXT(why, "as a sound of 2 channels at 16000 Hz");

    daemon_kill(&stage.daemon);
    daemon_restart(&stage.daemon);
    await_event(client, ASSETD_EVENT_RECONNECTED);
    set_format(8000, 1);
    assetd_sound again = load_sound();
    ck_assert(has_format(again, 8000, 1) && again.frames == member.frames);
    ck_assert_mem_eq(again.samples, member.samples, 2 * again.frames);
    daemon_reload(&stage.daemon);
    catch_up(client);
    for (assetd_event event; assetd_next_event(client, &event);)
        ck_assert_int_ne(event.kind, ASSETD_EVENT_CHANGED);
    end();
}

TEST(a_load_list_a_world_and_a_scene_keep_the_format_that_they_were_made_with) {
    begin("ogg-loop-tags.ogg");
    set_format(8000, 1);
    REQUIRE_OK(assetd_wait(client, assetd_acquire_load_list(client, "l", NULL), -1));
    ck_assert(has_format(repeat_sound(), 8000, 1));

    assetd_world *world;
    set_format(9000, 2);
    REQUIRE_OK(assetd_world_create(client, NULL, &world));
    set_format(10000, 1);
    stage_open(NULL);
    set_format(11000, 2);
    REQUIRE_OK(assetd_level_load(world, "c"));
    settle_world(client, world);
    ck_assert(has_format(member_of(cell_named("c")), 9000, 2));
    stage_prefab("p");
    stage_load("c");
    assetd_asset cell;
    REQUIRE_OK(assetd_cell_status(stage.scene, "c", &cell));
    ck_assert(has_format(member_of(cell), 10000, 1));
    ck_assert(has_format(load_sound(), 11000, 2));
    set_format(10000, 1);
    ck_assert(has_format(repeat_sound(), 10000, 1));
    stage_close();
    end();
}

TEST(an_impossible_format_is_refused_by_the_library_the_daemon_and_get) {
    begin("ogg-loop-tags.ogg");
    REQUIRE_ERROR(assetd_set_sound_format(client, 999, 0), ASSETD_INVALID, "from 1000 to 384000");
    REQUIRE_ERROR(assetd_set_sound_format(client, 0, 257), ASSETD_INVALID, "257 channels");
    raw_client *raw = raw_greet(stage.daemon.socket);
    raw_send(raw,
             (message){.type = MESSAGE_ACQUIRE,
                       .acquire = {1, .form = FORM_SOUND, .delivery.rate_hz = 384001}},
             "a.ogg");
    ck_assert_uint_eq(raw_expect(raw, MESSAGE_FAILED).outcome.status, ASSETD_UNSUPPORTED);
    raw_send(raw, (message){.type = MESSAGE_WORLD_OPEN, .world.delivery.channels = 3}, NULL);
    REQUIRE_TEXT(raw_expect(raw, MESSAGE_ERROR).text, "no such sound format");
    raw_close(raw);
    static const char *const wrong[] = {"--sound --rate 5", "--sound --rate 48k", "--rate 8000",
                                        "--sound --channels 1.5", "--sound --channels=-1"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        ck_assert_int_eq(shell("assetctl get %s a.ogg", wrong[i]).status, 2);

    shell_result wav = shell("assetctl get --sound --rate 8000 --channels 1 a.ogg");
    set_format(8000, 1);
    assetd_sound sound = load_sound();
    ck_assert_uint_eq(wav.out_bytes, 44 + 2 * sound.frames);
    ck_assert_mem_eq(wav.out + 22, "\1\0\x40\x1f\0\0", 6);
    ck_assert_mem_eq(wav.out + 44, sound.samples, 2 * sound.frames);
    end();
}

/* Streams */

/* An MP3's decoder and the resampler may each round another way after a seek. */
enum { SLACK = 2 };

static assetd_stream *open_stream(bool loop) {
    assetd_stream *stream;
    assetd_stream_options options = {.samples = true, .loop = loop, .buffer_bytes = 65536};
    REQUIRE_OK(assetd_stream_open(client, "a.ogg", &options, &stream));
    return stream;
}

/* Reads `count` frames, or up to the end, and adds them to `out`. */
static void play(assetd_stream *stream, uint64_t count, buffer *out) {
    static int16_t samples[4096 * 2];
    for (size_t copied; count > 0; count -= copied) {
        assetd_stream_info info;
        assetd_status status = assetd_stream_read(stream, samples, MIN(count, 4096), &copied);
        if (assetd_stream_status(stream, &info) > ASSETD_PENDING)
            ck_abort_msg("%s", assetd_last_error(client));
        buffer_add(out, samples, copied * info.channels * 2);
        if (copied == 0 && status == ASSETD_OK)
            return;
        if (copied == 0)
            is_readable(assetd_descriptor(client), 1);
        assetd_pump(client, 0);
    }
}

/* The next frames in `played` are those of the sound from `start` to `end`. */
static void require_played(const char **played, assetd_sound sound, uint64_t start, uint64_t end) {
    for (uint64_t i = start * sound.channels; i < end * sound.channels; i++, *played += 2) {
        int16_t sample;
        memcpy(&sample, *played, sizeof sample);
        if (abs(sample - sound.samples[i]) > SLACK)
            ck_abort_msg("sample %llu is %d, not %d", (unsigned long long)i, sample,
                         sound.samples[i]);
    }
}

static const struct {
    const char *name;
    uint32_t rate_hz;
} misjudged[] = {{"mp3-joined.mp3", 0},         {"mp3-starts-mid-frame.mp3", 0},
                 {"ogg-cut-copy-input.ogg", 0}, {"ogg-converted-from-webm.ogg", 0},
                 {"ogg-repeated-copy.ogg", 0},  {"flac-cut-copy.flac", 0},
                 {"mp3-joined.mp3", 32000}};

/* Each begins with a daemon that has only the estimate. The first plays to the end, the second
 * seeks to just before it and loops, and the third seeks past it. */
TEST_CASES(a_stream_plays_every_frame_whatever_the_header_says, COUNT_OF(misjudged)) {
    begin(misjudged[_i].name);
    set_format(misjudged[_i].rate_hz, 0);
    assetd_sound whole = load_sound();
    for (int way = 0; way < 3; way++) {
        daemon_kill(&stage.daemon);
        daemon_restart(&stage.daemon);
        set_format(misjudged[_i].rate_hz, 0);
        assetd_stream *stream = open_stream(way == 1);
        set_format(5000, 1);
        uint64_t start = way == 0 ? 0 : way == 1 ? whole.frames - 100 : whole.frames + 1;
        REQUIRE_OK(assetd_stream_seek(stream, start));
        buffer played = {0};
        play(stream, way == 1 ? 5100 : UINT64_MAX, &played);
        uint64_t frames = way == 0 ? whole.frames : way == 1 ? 5100 : 0;
        ck_assert_uint_eq(played.size_bytes, frames * whole.channels * 2);
        const char *at = played.data;
        require_played(&at, whole, start, whole.frames);
        require_played(&at, whole, 0, way == 1 ? 5000 : 0);
        assetd_stream_info info;
        REQUIRE_OK(assetd_stream_status(stream, &info));
        ck_assert(info.length == whole.frames && info.position == (way == 1 ? 5000 : whole.frames));
        assetd_stream_close(stream);
        buffer_free(&played);
    }
    end();
}

TEST(a_sound_gives_its_loop_at_its_rate_and_a_looping_stream_uses_it) {
    begin("ogg-loop-tags.ogg");
    assetd_sound own = load_sound();
    ck_assert(own.loop_start == 11025 && own.loop_end == 33075);
    set_format(2 * own.rate_hz, 0);
    assetd_sound sound = load_sound();
    ck_assert(sound.loop_start == 2 * own.loop_start && sound.loop_end == 2 * own.loop_end);
    assetd_stream *stream = open_stream(true);
    buffer played = {0};
    play(stream, 3 * sound.loop_end - 2 * sound.loop_start, &played);
    const char *at = played.data;
    for (int round = 0; round < 3; round++)
        require_played(&at, sound, round ? sound.loop_start : 0, sound.loop_end);
    assetd_stream_info info;
    REQUIRE_OK(assetd_stream_status(stream, &info));
    ck_assert(info.loop_start == sound.loop_start && info.loop_end == sound.loop_end);
    buffer_free(&played);
    end();
}
