#include "bench/frames.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/conveyor.h"
#include "support/files.h"
#include "support/test.h"

enum { PUMP_US = 200, WINDOW_MIB = 32 };

/* The CPU clock is a system call, and stays outside the wall time. */
void timer_run(timer *timer) {
    timer->cpu_ns -= stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
    timer->wall_ns -= stopwatch_now_ns();
}

void timer_pause(timer *timer) {
    timer->wall_ns += stopwatch_now_ns();
    timer->cpu_ns += stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
}

void use_file(const corpus_file *file, const void *bytes, timer *touching) {
    timer_run(touching);
    REQUIRE(touch_pages(bytes, file->size_bytes) == file->touched);
    timer_pause(touching);
    corpus_check(file, bytes, file->size_bytes);
}

void add_frame(frames *frames, timer calls, timer touching) {
    series_add(&frames->calls_ms, in_ms(calls.wall_ns));
    series_add(&frames->calls_cpu_ms, in_ms(calls.cpu_ns));
    series_add(&frames->touch_ms, in_ms(touching.wall_ns));
    series_add(&frames->whole_ms, in_ms(calls.wall_ns + touching.wall_ns));
    series_add(&frames->whole_cpu_ms, in_ms(calls.cpu_ns + touching.cpu_ns));
    series_add(&frames->last_ms, in_ms(calls.wall_ns + touching.wall_ns));
}

void play_with_assetd(const corpus *game, daemon_plan plan, frames *frames) {
    plan.mounts = game->mounts[FORM_PACK];
    assetd_client *client = launch(&plan);
    conveyor belt = conveyor_create(client, game, WINDOW_MIB * MIB);
    frames->last_ms.count = 0;
    uint64_t frame_ns = stopwatch_now_ns();
    for (size_t frame = 1; belt.released < game->count; frame++) {
        timer calls = {0}, touching = {0};
        timer_run(&calls);
        conveyor_fill(&belt, MIN(frame * FILES_A_FRAME, game->count));
        require_ok(client, assetd_pump(client, PUMP_US));
        for (const void *bytes; (bytes = conveyor_peek(&belt, belt.released));) {
            timer_pause(&calls);
            use_file(&game->files[belt.released], bytes, &touching);
            timer_run(&calls);
            conveyor_release_oldest(&belt);
        }
        timer_pause(&calls);
        add_frame(frames, calls, touching);
        await_frame(&frame_ns);
    }
    assetd_disconnect(client);
    remove_lap_caches();
}

void report_whole(const char *name, frames *frames, double at_most, const char *peer,
                  series *longest_ms) {
    figure(format("%s: our calls and the first touch per frame, p99.9", name),
           series_at(&frames->whole_ms, 0.999), "ms", at_most > 0 ? AT_MOST : NO_TARGET, at_most,
           "%zu frames of %s ms, mean %.3g; at p99.9, CPU time %.3g ms, calls %.3g ms, touch %.3g "
           "ms; %s %s ms",
           frames->whole_ms.count, series_text(&frames->whole_ms), series_mean(&frames->whole_ms),
           series_at(&frames->whole_cpu_ms, 0.999), series_at(&frames->calls_ms, 0.999),
           series_at(&frames->touch_ms, 0.999), peer, series_text(longest_ms));
}
