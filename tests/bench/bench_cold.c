/* Loading a pack that is not in the page cache, beside a plain read of the same file. */
#include "base/stopwatch.h"
#include "bench/probe.h"
#include "bench/ticks.h"
#include "support/files.h"
#include "support/test.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROUNDS = 3, LOAD_MS = 5, SSD_MB_S = 500, HARD_DISK_MB_S = 150, NO_SLOW_DISK = 77 };

/* Drops this file's pages alone, and tells whether they went: those of a tmpfs cannot. */
static bool make_cold(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(file >= 0 && fdatasync(file) == 0 &&
            posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    size_t size_bytes = (size_t)lseek(file, 0, SEEK_END), cached = 0;
    size_t pages = size_bytes / (size_t)getpagesize() + 1;
    unsigned char *present = calloc(pages, 1);
    void *mapping = mmap(NULL, size_bytes, PROT_READ, MAP_SHARED, file, 0);
    REQUIRE(present && mapping != MAP_FAILED && mincore(mapping, size_bytes, present) == 0);
    for (size_t i = 0; i < pages; i++)
        cached += present[i] & 1;
    munmap(mapping, size_bytes);
    free(present);
    close(file);
    return cached < pages / 100;
}

static double plain_read_ms(const char *path) {
    static char chunk[MIB];
    REQUIRE(make_cold(path));
    uint64_t start_ns = stopwatch_now_ns();
    int file = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(file >= 0 && posix_fadvise(file, 0, 0, POSIX_FADV_SEQUENTIAL) == 0);
    for (ssize_t got; (got = read(file, chunk, sizeof chunk)) != 0;)
        REQUIRE(got > 0);
    close(file);
    return ms_since(start_ns);
}

static const lap *race_cold(const course *course) {
    REQUIRE(make_cold(course->corpus->mounts[FORM_PACK][0]));
    return race(&with_assetd, course);
}

static void measure_speed(const corpus *game, const char *disk, target_kind target) {
    course burst = {.corpus = game, .form = FORM_PACK, .threads = 2};
    series cold_ms = {0}, cpu_ms = {0}, warm_ms = {0}, plain_ms = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        const lap *cold = race_cold(&burst);
        series_add(&cold_ms, cold->wall_ms);
        series_add(&cpu_ms, cold->cpu_ms);
        series_add(&plain_ms, plain_read_ms(game->mounts[FORM_PACK][0]));
        series_add(&warm_ms, race(&with_assetd, &burst)->wall_ms);
    }
    figure(format("cold%s-speed: all of a cold pack, against a plain read of it", disk),
           series_median(&plain_ms) / series_median(&cold_ms), "x", target, 0.75,
           "assetd %s ms, CPU %.4g ms; the read %s ms; assetd when warm %s ms",
           series_text(&cold_ms), series_median(&cpu_ms), series_text(&plain_ms),
           series_text(&warm_ms));
    if (!*disk)
        figure("cold-speed: the same, against a pack in the page cache",
               series_median(&warm_ms) / series_median(&cold_ms), "x", NO_TARGET, 0,
               "cold %s ms; warm %s ms", series_text(&cold_ms), series_text(&warm_ms));
}

static void measure_ticks(const corpus *game, const char *name) {
    course paced = {.corpus = game,
                    .form = FORM_PACK,
                    .threads = 1,
                    .cap_bytes = 64 * MIB,
                    .load_ms = format("%d", LOAD_MS),
                    .traced = true};
    ticks ticks = {0};
    series mb_s = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        const lap *lap = race_cold(&paced);
        ticks_add(&ticks, lap);
        series_add(&mb_s, lap->loaded_per_s / 1e6);
    }
    figure(format("%s: load time per tick from a cold pack, p99", name),
           series_at(&ticks.wall_ms, 0.99), "ms", AT_MOST, LOAD_MS, "%s; %s MB/s",
           ticks_text(&ticks), series_text(&mb_s));
}

static void measure(const corpus *game, const char *disk, target_kind target) {
    const char *speed = format("cold%s-speed", disk), *ticks = format("cold%s-ticks", disk);
    if (bench_wants(speed))
        measure_speed(game, disk, target);
    if (bench_wants(ticks))
        measure_ticks(game, ticks);
}

static void run_on_slow_disk(const char *program, const char *pack, int mb_s) {
    if (!bench_wants(format("cold-%d-speed", mb_s)) && !bench_wants(format("cold-%d-ticks", mb_s)))
        return;
    int status = system(format("'%s' %d '%s' '%s' -%d", in_source("tests/bench/slow-disk"), mb_s,
                               pack, program, mb_s));
    if (WEXITSTATUS(status) == NO_SLOW_DISK)
        printf("cold-%d: NOT MEASURED, for want of root, a loop device or cgroup v1\n", mb_s);
    else
        REQUIRE(status == 0);
}

/* The program starts itself again for each slow disk, with a word for the names of its rows. */
int main(int argc, char **argv) {
    corpus *game = corpus_open("openarena");
    const char *pack = game->mounts[FORM_PACK][0];
    if (argc > 1) {
        const char *const slow[] = {getenv("SLOW_FILE"), NULL};
        REQUIRE(slow[0]);
        game->mounts[FORM_PACK] = slow;
        measure(game, argv[1], AT_LEAST);
        return 0;
    }
    if (make_cold(pack))
        measure(game, "", NO_TARGET);
    else
        printf("cold: NOT MEASURED, since %s stays in memory\n", pack);
    run_on_slow_disk(argv[0], pack, SSD_MB_S);
    run_on_slow_disk(argv[0], pack, HARD_DISK_MB_S);
    return 0;
}
