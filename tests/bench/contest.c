#include "bench/contest.h"

#include "base/array.h"
#include "support/files.h"
#include "support/test.h"

#include <stdlib.h>

enum { ROUNDS = 5 };

static void enter(runner *runner, struct runner **field, size_t *count) {
    if (runner->entered)
        return;
    runner->entered = true;
    field[(*count)++] = runner;
    /* A lap with no clock warms up, and checks the bytes that a timed lap drops too soon. */
    course audit = runner->course;
    audit.audited = true;
    race(runner->contestant, &audit);
}

static const char *describe(runner *runner) {
    double megabytes = (double)runner->course.corpus->size_bytes / 1e6;
    size_t reads = runner->most_cache_reads;
    return format("%s %s ms, CPU %.4g ms, %.0f MB/s%s", runner->contestant->name,
                  series_text(&runner->wall_ms), series_median(&runner->cpu_ms),
                  megabytes * 1000 / series_median(&runner->wall_ms),
                  reads ? format(", %zu from the disk cache", reads) : "");
}

void hold_contest(const matchup *rows, size_t count) {
    runner **field = calloc(2 * count, sizeof(runner *));
    size_t runners = 0;
    REQUIRE(field);
    for (const matchup *row = rows; row < rows + count; row++) {
        if (!bench_wants(row->name))
            continue;
        enter(row->ours, field, &runners);
        enter(row->peer, field, &runners);
    }
    /* Every other round runs backwards, so that nobody always follows the same runner. */
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        for (size_t i = 0; i < runners; i++) {
            runner *each = field[round % 2 ? runners - 1 - i : i];
            const lap *lap = race(each->contestant, &each->course);
            series_add(&each->wall_ms, lap->wall_ms);
            series_add(&each->cpu_ms, lap->cpu_ms);
            each->most_cache_reads = MAX(each->most_cache_reads, lap->cache_reads);
        }
    }
    for (const matchup *row = rows; row < rows + count; row++)
        if (bench_wants(row->name))
            figure(format("%s: %s", row->name, row->measure),
                   series_median(&row->peer->wall_ms) / series_median(&row->ours->wall_ms), "x",
                   row->at_least > 0 ? AT_LEAST : NO_TARGET, row->at_least, "%s; %s",
                   describe(row->ours), describe(row->peer));
    free(field);
}
