#include "bench/race.h"

#include "base/stopwatch.h"
#include "bench/probe.h"
#include "support/test.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

size_t course_window_bytes(const course *course) {
    return course->cap_bytes ? course->cap_bytes / 2 : SIZE_MAX;
}

void keep_freed_pages(void) {
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 1024 * MIB);
    mallopt(M_TOP_PAD, 4 * MIB);
}

static void take_all(const contestant *contestant, const course *course, const void **taken) {
    if (contestant->start)
        contestant->start(course);
    for (size_t i = 0; i < course->corpus->count; i++) {
        const corpus_file *file = &course->corpus->files[i];
        taken[i] = contestant->take(course, i);
        REQUIRE(touch_pages(taken[i], file->size_bytes) == file->touched);
        if (course->cap_bytes && course->audited)
            corpus_check(file, taken[i], file->size_bytes);
        if (course->cap_bytes && contestant->drop)
            contestant->drop(course, i, taken[i]);
    }
}

static void run_lap(const contestant *contestant, const course *course, lap *lap) {
    const corpus *corpus = course->corpus;
    const void **taken = calloc(corpus->count, sizeof *taken);
    REQUIRE(taken);
    keep_freed_pages();
    if (contestant->prepare)
        contestant->prepare(course);
    if (course->running)
        take_all(contestant, course, taken);

    uint64_t start_cpu_ns = process_cpu_ns(0), start_ns = stopwatch_now_ns();
    take_all(contestant, course, taken);
    lap->wall_ms = ms_since(start_ns);
    lap->cpu_ms = in_ms(process_cpu_ns(0) - start_cpu_ns);

    for (size_t i = 0; !course->cap_bytes && i < corpus->count; i++)
        corpus_check(&corpus->files[i], taken[i], corpus->files[i].size_bytes);
    if (contestant->finish)
        contestant->finish(course, lap);
}

const lap *race(const contestant *contestant, const course *course) {
    static lap *result;
    if (!result)
        result = shared_memory(sizeof *result);
    memset(result, 0, sizeof *result);
    pid_t runner = fork_bound();
    if (runner == 0) {
        run_lap(contestant, course, result);
        _exit(0);
    }
    await_success(runner);
    remove_lap_caches();
    return result;
}
