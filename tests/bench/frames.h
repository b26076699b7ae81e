/* What streaming costs the game's own thread. A 60 Hz game wants eight more files in each frame,
 * touches their pages in the frame in which they arrive, and lets them go. */
#ifndef BENCH_FRAMES_H
#define BENCH_FRAMES_H

#include "bench/corpus.h"
#include "bench/figures.h"
#include "bench/probe.h"

enum { FILES_A_FRAME = 8 };

/* Of all rounds, but `last_ms`. That and `whole_ms` are the calls and first touches together. */
typedef struct frames {
    series calls_ms, calls_cpu_ms, touch_ms, whole_ms, whole_cpu_ms, last_ms;
} frames;

typedef struct timer {
    uint64_t cpu_ns, wall_ns;
} timer;

/* Call them before and after each stretch to be counted. */
void timer_run(timer *timer);
void timer_pause(timer *timer);

/* Touches the pages, and then checks the bytes outside the time. */
void use_file(const corpus_file *file, const void *bytes, timer *touching);
void add_frame(frames *frames, timer calls, timer touching);

/* Streams the game's pack from a new daemon. */
void play_with_assetd(const corpus *game, daemon_plan plan, frames *frames);

/* `at_most` is 0 for no target. */
void report_whole(const char *name, frames *frames, double at_most, const char *peer,
                  series *longest_ms);

#endif
