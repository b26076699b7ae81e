#include "bench/ticks.h"

#include "base/array.h"
#include "support/files.h"

enum { ROUNDS = 3, TICK_HZ = 60, CAP_MIB = 32 };

typedef struct budget_row {
    form form;
    double load_ms;
    size_t stride; /* picks enough files for about a hundred ticks */
} budget_row;

static const budget_row rows[] = {{FORM_PACK, 0.5, 9},   {FORM_PACK, 2, 3},
                                  {FORM_PACK, 5, 1},     {FORM_ARCHIVES, 0.5, 19},
                                  {FORM_ARCHIVES, 2, 5}, {FORM_ARCHIVES, 5, 2}};

typedef struct budget_trial {
    const char *name; /* NULL if it is left out */
    const corpus *sample;
    ticks ticks;
    series paced_mb_s, free_mb_s;
} budget_trial;

void ticks_add(ticks *ticks, const lap *lap) {
    for (size_t i = 0; i < lap->tick_count; i++) {
        series_add(&ticks->wall_ms, lap->tick_ms[i]);
        series_add(&ticks->cpu_ms, lap->tick_cpu_ms[i]);
    }
}

const char *ticks_text(ticks *ticks) {
    return format("%zu ticks of %s ms; CPU time p99 %.4g ms, mean %.4g ms", ticks->wall_ms.count,
                  series_text(&ticks->wall_ms), series_at(&ticks->cpu_ms, 0.99),
                  series_mean(&ticks->cpu_ms));
}

static void run_round(const budget_row *row, budget_trial *trial) {
    course course = {.corpus = trial->sample,
                     .form = row->form,
                     .threads = 1,
                     .cap_bytes = CAP_MIB * MIB,
                     .traced = true};
    series_add(&trial->free_mb_s, race(&with_assetd, &course)->loaded_per_s / 1e6);
    course.load_ms = format("%g", row->load_ms);
    const lap *paced = race(&with_assetd, &course);
    series_add(&trial->paced_mb_s, paced->loaded_per_s / 1e6);
    ticks_add(&trial->ticks, paced);
}

static void report(const budget_row *row, budget_trial *trial) {
    /* One zstd block can take longer than such a budget, which is then paid back later. */
    bool tiny = row->load_ms < 1;
    series *wall_ms = &trial->ticks.wall_ms;
    double allowed_ms = row->load_ms * (row->form == FORM_ARCHIVES && !tiny ? 1.05 : 1);
    double share = row->load_ms * TICK_HZ / 1000;
    figure(format("%s: load time per tick, %s", trial->name, tiny ? "mean" : "p99"),
           tiny ? series_mean(wall_ms) : series_at(wall_ms, 0.99), "ms", AT_MOST, allowed_ms, "%s",
           ticks_text(&trial->ticks));
    figure(format("%s: bytes loaded, of what the budget could", trial->name),
           100 * series_median(&trial->paced_mb_s) / (series_median(&trial->free_mb_s) * share),
           "%", tiny ? NO_TARGET : AT_LEAST, 75, "%s MB/s; with no budget %s MB/s",
           series_text(&trial->paced_mb_s), series_text(&trial->free_mb_s));
}

void measure_budgets(const char *prefix, double lowest_ms) {
    const corpus *game = corpus_open("openarena");
    corpus_pin(game);
    budget_trial trials[COUNT_OF(rows)] = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *name = format("%s-%s-%gms", prefix,
                                  rows[i].form == FORM_PACK ? "zstd" : "deflate", rows[i].load_ms);
        if (rows[i].load_ms >= lowest_ms && bench_wants(name))
            trials[i] = (budget_trial){.name = name, .sample = corpus_sample(game, rows[i].stride)};
    }
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++)
        for (size_t i = 0; i < COUNT_OF(rows); i++)
            if (trials[i].name)
                run_round(&rows[i], &trials[i]);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (trials[i].name)
            report(&rows[i], &trials[i]);
}
