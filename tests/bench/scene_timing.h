/* How the scene's benchmarks time their work: by thread CPU time, with wall time beside it. */
#ifndef BENCH_SCENE_TIMING_H
#define BENCH_SCENE_TIMING_H

#include "assetd_scene.h"

enum { ROUNDS = 31, MAX_FRAMES = 1 << 16, BUDGET_ROUNDS = 25 };

typedef struct timing {
    double cpu_ns, wall_ns;
} timing;

timing timing_now(void);

/* For each of `items`. */
timing timing_since(timing start, size_t items);
timing percentile_of(const timing *samples, size_t count, double share);

typedef struct timed_contest {
    timing ours[ROUNDS], bare[ROUNDS];
} timed_contest;

/* The ratio of the medians. A target of 0 is none. */
void report_contest(const char *measure, const timed_contest *contest, double target);

typedef struct frame_log {
    timing frames[MAX_FRAMES];
    size_t count;
} frame_log;

/* Runs and logs a frame, and returns whether the scene has settled. */
bool logged_frame_settles(assetd_scene *scene, frame_log *log);
void report_frames(const char *measure, const frame_log *log, double budget_ms);

#endif
