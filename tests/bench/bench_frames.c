/* What streaming costs the game's own thread. A 60 Hz game wants eight more files in each frame,
 * touches their pages in the frame in which they arrive, and lets them go. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/chart.h"
#include "bench/conveyor.h"
#include "bench/image_corpus.h"
#include "bench/probe.h"
#include "bench/race.h"
#include "support/files.h"
#include "support/test.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { ROUNDS = 3, FILES_A_FRAME = 8, PUMP_US = 200, CAP_MIB = 64, LOAD_MS = 5 };

/* Of all rounds, but `last_ms`. That and `whole_ms` are the calls and first touches together. */
typedef struct frames {
    series calls_ms, calls_cpu_ms, touch_ms, whole_ms, whole_cpu_ms, last_ms;
} frames;

typedef struct timer {
    uint64_t cpu_ns, wall_ns;
} timer;

/* Call it before and after each stretch to be counted. The CPU clock is a system call, and stays
 * outside the wall time. */
static void timer_run(timer *timer) {
    timer->cpu_ns -= stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
    timer->wall_ns -= stopwatch_now_ns();
}

static void timer_pause(timer *timer) {
    timer->wall_ns += stopwatch_now_ns();
    timer->cpu_ns += stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
}

static void use(const corpus_file *file, const void *bytes, timer *touching) {
    timer_run(touching);
    REQUIRE(touch_pages(bytes, file->size_bytes) == file->touched);
    timer_pause(touching);
    corpus_check(file, bytes, file->size_bytes);
}

static void add_frame(frames *frames, timer calls, timer touching) {
    series_add(&frames->calls_ms, in_ms(calls.wall_ns));
    series_add(&frames->calls_cpu_ms, in_ms(calls.cpu_ns));
    series_add(&frames->touch_ms, in_ms(touching.wall_ns));
    series_add(&frames->whole_ms, in_ms(calls.wall_ns + touching.wall_ns));
    series_add(&frames->whole_cpu_ms, in_ms(calls.cpu_ns + touching.cpu_ns));
    series_add(&frames->last_ms, in_ms(calls.wall_ns + touching.wall_ns));
}

static void play_with_assetd(const corpus *game, daemon_plan plan, frames *frames) {
    plan.mounts = game->mounts[FORM_PACK];
    assetd_client *client = launch(&plan);
    conveyor belt = conveyor_create(client, game, CAP_MIB * MIB / 2);
    frames->last_ms.count = 0;
    uint64_t frame_ns = stopwatch_now_ns();
    for (size_t frame = 1; belt.released < game->count; frame++) {
        timer calls = {0}, touching = {0};
        timer_run(&calls);
        conveyor_fill(&belt, MIN(frame * FILES_A_FRAME, game->count));
        require_ok(client, assetd_pump(client, PUMP_US));
        for (const void *bytes; (bytes = conveyor_peek(&belt, belt.released));) {
            timer_pause(&calls);
            use(&game->files[belt.released], bytes, &touching);
            timer_run(&calls);
            conveyor_release_oldest(&belt);
        }
        timer_pause(&calls);
        add_frame(frames, calls, touching);
        await_frame(&frame_ns);
    }
    assetd_disconnect(client);
}

/* As the daemon does, it leaves for later frames what its budget has no time for, but it cannot
 * split a file. It does not sleep, which keeps its caches warm. Gives its longest single load. */
static double play_with_physfs(const corpus *game, frames *frames) {
    course course = {.corpus = game, .form = FORM_ARCHIVES};
    uint64_t longest_ns = 0;
    with_physfs.start(&course);
    frames->last_ms.count = 0;
    for (size_t frame = 1, i = 0; i < game->count; frame++) {
        timer calls = {0}, touching = {0};
        size_t wanted = MIN(frame * FILES_A_FRAME, game->count);
        for (; i < wanted && calls.wall_ns < LOAD_MS * NS_PER_MS; i++) {
            uint64_t before_ns = calls.wall_ns;
            timer_run(&calls);
            const void *bytes = with_physfs.take(&course, i);
            timer_pause(&calls);
            longest_ns = MAX(longest_ns, calls.wall_ns - before_ns);
            use(&game->files[i], bytes, &touching);
            with_physfs.drop(&course, i, bytes);
        }
        add_frame(frames, calls, touching);
    }
    with_physfs.finish(&course, NULL);
    return in_ms(longest_ns);
}

static void report_whole(const char *name, frames *frames, double at_most, const char *peer,
                         series *longest_ms) {
    figure(format("%s: our calls and the first touch per frame, p99.9", name),
           series_at(&frames->whole_ms, 0.999), "ms", at_most > 0 ? AT_MOST : NO_TARGET, at_most,
           "%zu frames of %s ms, mean %.3g; at p99.9, CPU time %.3g ms, calls %.3g ms, touch %.3g "
           "ms; %s %s ms",
           frames->whole_ms.count, series_text(&frames->whole_ms), series_mean(&frames->whole_ms),
           series_at(&frames->whole_cpu_ms, 0.999), series_at(&frames->calls_ms, 0.999),
           series_at(&frames->touch_ms, 0.999), peer, series_text(longest_ms));
}

static void measure_files(void) {
    const corpus *game = corpus_open("openarena");
    corpus_pin(game);
    frames ours = {0}, physfs = {0};
    series longest_ms = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        series_add(&longest_ms, play_with_physfs(game, &physfs));
        play_with_assetd(game, (daemon_plan){.cap_bytes = CAP_MIB * MIB}, &ours);
    }
    figure("frames: the game's time in our calls per frame, p99.9",
           series_at(&ours.calls_ms, 0.999), "ms", AT_MOST, series_median(&longest_ms) / 50,
           "%zu frames of %s ms; CPU time p99.9 %.4g ms; PhysicsFS's longest load %s ms",
           ours.calls_ms.count, series_text(&ours.calls_ms), series_at(&ours.calls_cpu_ms, 0.999),
           series_text(&longest_ms));
    figure("frames: the game's first touch of the pages per frame, p99.9",
           series_at(&ours.touch_ms, 0.999), "ms", NO_TARGET, 0,
           "%s ms; PhysicsFS's loads per frame %s ms", series_text(&ours.touch_ms),
           series_text(&physfs.calls_ms));
    report_whole("frames", &ours, series_median(&longest_ms) / 50, "PhysicsFS's longest load",
                 &longest_ms);
    chart_write(built("frames.svg"),
                "Time on the game's thread in each frame, streaming OpenArena at 8 files a frame",
                (chart_line){"assetd", &ours.last_ms}, (chart_line){"PhysicsFS", &physfs.last_ms});
}

typedef struct game {
    const char *name, *pattern, *peer; /* its main kind of image, and the library for that */
    double share;                      /* of the peer's longest decode, or 0 for no target */
} game;

static double longest_decode_ms(const corpus *decoded, const char *pattern) {
    uint64_t longest_ns = 0;
    for (const corpus_file *file = decoded->files; file < decoded->files + decoded->count; file++) {
        if (fnmatch(pattern, file->path, 0) != 0)
            continue;
        size_t size_bytes;
        uint64_t start_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
        free(images.decode(file->source, &size_bytes));
        longest_ns = MAX(longest_ns, stopwatch_read(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    }
    return in_ms(longest_ns);
}

/* Under the default cap no page is used twice, so each first touch is a page fault. */
static void measure_images(const game *game, const char *name) {
    const corpus *files = corpus_open(game->name);
    corpus_pin(files);
    const corpus *decoded = corpus_decode(files, ANY_IMAGE, &images);
    frames huge = {0}, small = {0};
    series longest_ms = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        series_add(&longest_ms, longest_decode_ms(decoded, game->pattern));
        play_with_assetd(decoded, (daemon_plan){0}, &huge);
        play_with_assetd(decoded, (daemon_plan){.small_pages = true}, &small);
    }
    const char *peer = format("%s's longest decode", game->peer);
    report_whole(name, &huge, series_median(&longest_ms) * game->share, peer, &longest_ms);
    report_whole(format("%s-small", name), &small, 0, peer, &longest_ms);
}

int main(void) {
    static const game games[] = {{"supertux", "*.png", "libpng", 0.01},
                                 {"warzone", "*.png", "libpng", 0},
                                 {"openarena", "*.jpg", "libjpeg-turbo", 0}};
    keep_freed_pages();
    if (bench_wants("frames"))
        measure_files();
    for (const game *game = games; game < games + COUNT_OF(games); game++) {
        const char *name = format("image-frames-%s", game->name);
        if (!bench_wants(name))
            continue;
        pid_t child = fork_bound(); /* which frees the decoded images */
        if (child == 0) {
            measure_images(game, name);
            exit(0);
        }
        await_success(child);
    }
    return 0;
}
