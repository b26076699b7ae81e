/* One meaning of "loading" for every contestant. The clock starts with nothing open, and stops when
 * the game's thread has read a byte of every page of every file, in order of path. So it counts
 * starting a daemon or threads, indexing and page faults, and does not count shutting down.
 *
 * Each lap runs in a process of its own, so that none inherits another's warm heap, and a
 * contestant may keep its state in statics. */
#ifndef BENCH_RACE_H
#define BENCH_RACE_H

#include "bench/corpus.h"

typedef struct course {
    const corpus *corpus;
    form form;
    size_t threads;

    /* With a cap, each file is dropped once it is touched, and at most half the cap is asked for
     * ahead. With none, all are kept, and every byte is checked after the clock stops. */
    size_t cap_bytes;
    /* Streams everything once before the clock starts, so that it times a game that has been
     * running for a while: nothing is cached, but the pages have been used before. */
    bool running;
    /* Checks every byte before it is dropped, and watches the cap. Its times mean nothing. */
    bool audited;

    /* For assetd alone. */
    const char *load_ms;    /* NULL for burst mode */
    const char *socket;     /* of a daemon that is running, in place of a new one */
    const char *full_cache; /* the name of a kept disk cache, in place of an empty one */
    bool traced, small_pages, no_disk_cache;
} course;

enum { LAP_TICKS = 16384 };

typedef struct lap {
    double wall_ms, cpu_ms; /* CPU time is of all threads, a daemon's too */
    uint64_t peak_bytes;    /* committed in the arena, when audited */
    uint64_t cache_reads;   /* results that came from the disk cache */

    /* When traced: each worker's time in each tick, and the bytes per second that workers made. */
    size_t tick_count;
    double tick_ms[LAP_TICKS], tick_cpu_ms[LAP_TICKS];
    double loaded_per_s;
    double longest_slice_cpu_ms; /* under a budget */
} lap;

/* Only `take` is required. */
typedef struct contestant {
    const char *name;
    void (*prepare)(const course *course); /* before the clock starts */
    void (*start)(const course *course);   /* a running course calls it for each pass */
    const void *(*take)(const course *course, size_t index);
    void (*drop)(const course *course, size_t index, const void *bytes);
    void (*finish)(const course *course, lap *lap); /* after the clock stops */
} contestant;

extern const contestant with_assetd, with_physfs, with_pool, with_mmap, with_library, the_limit;

/* The lap lasts until the next is run. */
const lap *race(const contestant *contestant, const course *course);

size_t course_window_bytes(const course *course);

/* Makes malloc reuse freed pages, as an engine's allocator would. */
void keep_freed_pages(void);

#endif
