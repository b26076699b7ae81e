#include "bench/scene_timing.h"

#include "base/stopwatch.h"
#include "bench/figures.h"
#include "support/test.h"

timing timing_now(void) {
    return (timing){(double)stopwatch_read(CLOCK_THREAD_CPUTIME_ID), (double)stopwatch_now_ns()};
}

timing timing_since(timing start, size_t items) {
    timing end = timing_now();
    return (timing){(end.cpu_ns - start.cpu_ns) / (double)items,
                    (end.wall_ns - start.wall_ns) / (double)items};
}

timing percentile_of(const timing *samples, size_t count, double share) {
    static double cpu_ns[MAX_FRAMES], wall_ns[MAX_FRAMES];
    for (size_t i = 0; i < count; i++) {
        cpu_ns[i] = samples[i].cpu_ns;
        wall_ns[i] = samples[i].wall_ns;
    }
    return (timing){percentile(cpu_ns, count, share), percentile(wall_ns, count, share)};
}

void report_contest(const char *measure, const timed_contest *contest, double target) {
    timing ours = percentile_of(contest->ours, ROUNDS, 0.5);
    timing bare = percentile_of(contest->bare, ROUNDS, 0.5);
    figure(measure, ours.cpu_ns / bare.cpu_ns, "x", target > 0 ? AT_MOST : NO_TARGET, target,
           "%.2f ns against %.2f; wall %.2f against %.2f", ours.cpu_ns, bare.cpu_ns, ours.wall_ns,
           bare.wall_ns);
}

/* Frames that only wait for the daemon are left out, since they would flatter the percentile. */
bool logged_frame_settles(assetd_scene *scene, frame_log *log) {
    timing start = timing_now();
    REQUIRE(assetd_frame(scene, 0) == ASSETD_OK);
    timing spent = timing_since(start, 1);
    if (spent.cpu_ns > 50 * NS_PER_US && log->count < MAX_FRAMES)
        log->frames[log->count++] = spent;
    return assetd_scene_status(scene) == ASSETD_OK;
}

void report_frames(const char *measure, const frame_log *log, double budget_ms) {
    timing p99 = percentile_of(log->frames, log->count, 0.99);
    figure(measure, p99.cpu_ns / 1e6, "ms", AT_MOST, budget_ms,
           "wall %.3f; median %.3f; longest %.3f; %.1f frames each time", p99.wall_ns / 1e6,
           percentile_of(log->frames, log->count, 0.5).cpu_ns / 1e6,
           percentile_of(log->frames, log->count, 1).cpu_ns / 1e6,
           (double)log->count / BUDGET_ROUNDS);
}
