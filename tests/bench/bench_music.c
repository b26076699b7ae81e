/* Sixteen music streams, read by an audio thread, while the same game keeps the queue full. */
#include "assetd_stream.h"
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/conveyor.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "support/test.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { STREAMS = 16, ROUND_S = 30, ROUNDS = 10, CALLBACK_HZ = 100, LEAST_SONG_BYTES = 1 << 20 };

typedef struct player {
    assetd_stream *stream;
    assetd_stream_info info;
} player;

static player players[STREAMS];
static atomic_bool playing = true;

static void *play(void *unused) {
    static int16_t samples[1 << 16];
    for (uint64_t due_ns = stopwatch_now_ns(); playing; due_ns += NS_PER_S / CALLBACK_HZ) {
        struct timespec until = stopwatch_timespec(due_ns);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        for (player *each = players; each < players + STREAMS; each++) {
            size_t frames;
            REQUIRE(assetd_stream_read(each->stream, samples, each->info.rate_hz / CALLBACK_HZ,
                                       &frames) <= ASSETD_PENDING);
        }
    }
    return unused;
}

static void run_frame(conveyor *belt, uint64_t *frame_ns) {
    conveyor_refill(belt);
    require_ok(belt->client, assetd_pump(belt->client, 500));
    await_frame(frame_ns);
}

static void open_streams(conveyor *belt, const corpus *game, uint64_t *frame_ns) {
    size_t count = 0;
    for (const corpus_file *file = game->files; file < game->files + game->count && count < STREAMS;
         file++)
        if (fnmatch("music/*.ogg", file->path, 0) == 0 && file->size_bytes >= LEAST_SONG_BYTES)
            require_ok(belt->client,
                       assetd_stream_open(belt->client, file->path,
                                          &(assetd_stream_options){.samples = true, .loop = true},
                                          &players[count++].stream));
    REQUIRE(count == STREAMS);
    for (player *each = players; each < players + STREAMS; each++) {
        assetd_status status;
        while ((status = assetd_stream_status(each->stream, &each->info)) == ASSETD_PENDING)
            run_frame(belt, frame_ns);
        require_ok(belt->client, status);
    }
}

/* Returns the shortest time that any stream could play from its buffer. */
static double least_buffered_s(assetd_client *client, uint64_t *underruns) {
    double least_s = 1e9;
    *underruns = 0;
    for (player *each = players; each < players + STREAMS; each++) {
        assetd_stream_info info;
        require_ok(client, assetd_stream_status(each->stream, &info));
        least_s = MIN(least_s, (double)info.buffered / info.rate_hz);
        *underruns += info.underruns;
    }
    return least_s;
}

int main(void) {
    const corpus *music = corpus_open("supertux"), *level = corpus_open("openarena");
    const char *mounts[] = {music->mounts[FORM_PACK][0], level->mounts[FORM_PACK][0], NULL};
    assetd_client *client = launch(
        &(daemon_plan){.mounts = mounts, .load_ms = "2", .workers = 1, .cap_bytes = 128 * MIB});
    conveyor belt = conveyor_create(client, level, 64 * MIB);
    uint64_t frame_ns = stopwatch_now_ns(), opened_ns = frame_ns, underruns = 0;
    run_frame(&belt, &frame_ns);
    open_streams(&belt, music, &frame_ns);
    double start_ms = ms_since(opened_ns);

    pthread_t audio;
    REQUIRE(pthread_create(&audio, NULL, play, NULL) == 0);
    size_t seconds = bench_rounds(ROUNDS) * ROUND_S;
    series buffered_s = {0};
    for (uint64_t end_ns = frame_ns + seconds * NS_PER_S; frame_ns < end_ns;) {
        run_frame(&belt, &frame_ns);
        REQUIRE(conveyor_waiting_bytes(&belt) > 16 * MIB);
        series_add(&buffered_s, least_buffered_s(client, &underruns));
    }
    playing = false;
    pthread_join(audio, NULL);
    figure(
        "music: underruns of 16 streams, beside a full queue at 2 ms", (double)underruns, "",
        AT_MOST, 0,
        "in %zu s; all started in %.0f ms; the emptiest buffer held %s s; %zu other files loaded",
        seconds, start_ms, series_text(&buffered_s), belt.released);
    assetd_disconnect(client);
    return 0;
}
