/* The cost of a frame, for a game that streams OpenArena's files, against PhysicsFS. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/chart.h"
#include "bench/frames.h"
#include "bench/race.h"
#include "support/files.h"

enum { ROUNDS = 3, CAP_MIB = 64, LOAD_MS = 5 };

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
            use_file(&game->files[i], bytes, &touching);
            with_physfs.drop(&course, i, bytes);
        }
        add_frame(frames, calls, touching);
    }
    with_physfs.finish(&course, NULL);
    return in_ms(longest_ns);
}

int main(void) {
    if (!bench_wants("frames"))
        return 0;
    const corpus *game = corpus_open("openarena");
    corpus_pin(game);
    keep_freed_pages();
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
    return 0;
}
