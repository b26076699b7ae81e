/* soak DURATION GAMES MODE: spreads each kind of trouble over the run, and reports. */
#include "soak/soak.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { WATCH_US = 50000, HOUR_S = 3600, DAY_S = 86400, MOST_DAYS = 30 };
enum { OVERTIME_STEPS = 1200, STEPS_PER_CHANGE = 40 };

typedef struct chore {
    const char *name;
    void (*run)(soak *soak);
    uint64_t per_hour, least;
    uint64_t total, done, due_ns;
} chore;

static chore chores[] = {
    {.name = "games killed", .run = trouble_kill_game, .per_hour = 400, .least = 3},
    {.name = "games stopped", .run = trouble_stop_game, .per_hour = 400, .least = 3},
    {.name = "tries to kill a builder", .run = trouble_kill_builder, .per_hour = 120, .least = 1},
    {.name = "tries to stop a builder", .run = trouble_stop_builder, .per_hour = 120, .least = 1},
    {.name = "tries to kill a parent", .run = trouble_kill_parent, .per_hour = 120, .least = 1},
    {.name = "rounds of killing the daemon",
     .run = trouble_kill_daemon,
     .per_hour = 90,
     .least = 1},
    {.name = "tries to kill a helper", .run = trouble_kill_helper, .per_hour = 120, .least = 1},
    {.name = "files rewritten", .run = trouble_rewrite_file, .per_hour = 3600, .least = 12},
    {.name = "images rewritten", .run = trouble_rewrite_image, .per_hour = 1800, .least = 4},
    {.name = "packs rewritten", .run = trouble_rewrite_pack, .per_hour = 120, .least = 1},
    {.name = "mods rewritten", .run = trouble_rewrite_mods, .per_hour = 120, .least = 1},
    {.name = "manifests rewritten", .run = trouble_rewrite_manifest, .per_hour = 240, .least = 2},
    {.name = "SIGHUPs", .run = trouble_hang_up, .per_hour = 120, .least = 2},
    {.name = "tries to damage a result", .run = trouble_damage_cache, .per_hour = 720, .least = 2},
    {.name = "disk caches cleared", .run = trouble_clear_cache, .per_hour = 30},
    {.name = "looks at the status", .run = samples_count_work, .per_hour = 900},
    {.name = "samples", .run = samples_take, .per_hour = 720, .least = LEAST_SAMPLES},
};

/* A run in which a kind of work never happened proves too little, and fails. */
static const struct {
    const char *name;
    enum { ALWAYS, WITH_RESTARTS, IN_A_MINUTE, BY_CHANCE } happens;
} works[WORKS] = {
    [CHECKED_BYTES] = {"MiB checked", ALWAYS},
    [ASSETS] = {"assets and groups", ALWAYS},
    [CELLS_LOADED] = {"cells", ALWAYS},
    [IMAGES_DECODED] = {"images", ALWAYS},
    [TEXTURES] = {"textures", ALWAYS},
    [SOUNDS_DECODED] = {"sounds", ALWAYS},
    [RANGES] = {"large ranges", ALWAYS},
    [BYTE_STREAMS] = {"streams of bytes, read to the end", ALWAYS},
    [SOUND_STREAMS] = {"streams of samples, read to the end", ALWAYS},
    [MOD_FILES] = {"files of a game's own mod", ALWAYS},
    [MOD_FILES_AFTER_RESTART] = {"of them after a reconnect", WITH_RESTARTS},
    [KEPT_FILES] = {"files of a kept version, after other games had newer bytes", ALWAYS},
    [VERSIONS_RESTORED] = {"kept versions that returned after a restart", WITH_RESTARTS},
    [VERSIONS_GONE] = {"kept versions that were gone after a restart", WITH_RESTARTS},
    [QUOTA_REFUSALS] = {"refusals by the quota, all to greedy clients", ALWAYS},
    [CHANGES] = {"changes heard", ALWAYS},
    [RECONNECTS] = {"reconnects", WITH_RESTARTS},
    [HELPERS_KILLED] = {"helpers killed", ALWAYS},
    [BUILDS] = {"builds of derived data", ALWAYS},
    [RESULTS_TAKEN] = {"derived results taken from another build", ALWAYS},
    [BUILDERS_KILLED] = {"builders killed", IN_A_MINUTE},
    [BUILDERS_STOPPED] = {"builders stopped", IN_A_MINUTE},
    [FORKS] = {"forks", ALWAYS},
    [ORPHANS] = {"forked games that outlived their parents", IN_A_MINUTE},
    [CACHE_READS] = {"reads of the disk cache", IN_A_MINUTE},
    [CACHE_TRIMS] = {"trims of the disk cache", IN_A_MINUTE},
    [CACHE_DAMAGES] = {"results damaged", IN_A_MINUTE},
    [ROOM_WAITS] = {"requests seen waiting for room under the cap", IN_A_MINUTE},
    [NO_ROOM_REFUSALS] = {"refusals for lack of room", BY_CHANCE},
    [FAILED_READS] = {"failed reads of files that had changed", BY_CHANCE},
};

/* A trouble falls anywhere in its share of the run, and a sample at the end of its share. */
static void schedule(soak *soak, chore *chore) {
    chore->due_ns = NEVER_NS;
    if (chore->done == chore->total)
        return;
    uint64_t share_ns = soak->duration_ns / chore->total;
    chore->due_ns = soak->start_ns + chore->done * share_ns +
                    (chore->run == samples_take ? share_ns : random_next(&soak->random) % share_ns);
}

static void plan(soak *soak, chore *chore) {
    uint64_t by_rate = (soak->duration_ns / NS_PER_S * chore->per_hour + HOUR_S - 1) / HOUR_S;
    chore->total = MAX(by_rate, chore->least);
    if (chore->run == samples_take)
        soak->sample_count = chore->total = MIN(chore->total, MOST_SAMPLES);
    if (chore->run == trouble_kill_daemon && soak->one_daemon)
        chore->total = 0;
    if (chore->run == trouble_kill_helper && soak->one_daemon)
        chore->total = 1;
    schedule(soak, chore);
}

/* Time stands still during a sample, so that the games play as long on a slow machine. */
static void run_chores(soak *soak) {
    for (uint64_t paused_ns = 0;;) {
        chore *next = chores;
        for (chore *each = chores; each < chores + COUNT_OF(chores); each++)
            next = each->due_ns < next->due_ns ? each : next;
        if (next->due_ns == NEVER_NS)
            return;
        soak_watch(soak);
        troubles_catch_games(soak);
        uint64_t now_ns = stopwatch_now_ns(), due_ns = next->due_ns + paused_ns;
        if (now_ns < due_ns) {
            usleep((useconds_t)MIN((due_ns - now_ns) / NS_PER_US + 1, WATCH_US));
            continue;
        }
        next->run(soak);
        paused_ns += next->run == samples_take ? stopwatch_now_ns() - now_ns : 0;
        next->done++;
        schedule(soak, next);
    }
}

static const char *missing_work(const soak *soak) {
    for (work work = 0; work < WORKS; work++)
        if (soak->board->done[work] == 0 && works[work].happens != BY_CHANCE &&
            !(works[work].happens == IN_A_MINUTE && soak->duration_ns < 60 * NS_PER_S) &&
            !(works[work].happens == WITH_RESTARTS && soak->one_daemon))
            return works[work].name;
    return NULL;
}

/* A short run on a slow machine may need longer, and more changes, to do every kind of work. */
static void run_overtime(soak *soak) {
    soak_continue_games(soak, NEVER_NS);
    for (int step = 0; step < OVERTIME_STEPS && missing_work(soak); step++) {
        if (step % STEPS_PER_CHANGE == 0) {
            trouble_rewrite_pack(soak);
            samples_count_work(soak);
        }
        if (soak->board->done[HELPERS_KILLED] == 0)
            trouble_kill_helper(soak);
        usleep(WATCH_US);
        soak_watch(soak);
        troubles_catch_games(soak);
    }
}

static uint64_t cpu_us(int who) {
    struct rusage use;
    getrusage(who, &use);
    return (uint64_t)((use.ru_utime.tv_sec + use.ru_stime.tv_sec) * 1000000 + use.ru_utime.tv_usec +
                      use.ru_stime.tv_usec);
}

static void print_counts(const soak *soak) {
    putchar('\n');
    for (const chore *each = chores; each < chores + COUNT_OF(chores); each++)
        printf("%10" PRIu64 " %s\n", each->done, each->name);
    printf("%10" PRIu64 " daemons killed\n", soak->restarts);
    for (work work = 0; work < WORKS; work++)
        printf("%10" PRIu64 " %s\n", soak->board->done[work] >> (work == CHECKED_BYTES ? 20 : 0),
               works[work].name);
    uint64_t elapsed_us = (stopwatch_now_ns() - soak->start_ns) / NS_PER_US;
    printf("%10.1f%% of one core, for all processes\n",
           100 * (double)(cpu_us(RUSAGE_SELF) + cpu_us(RUSAGE_CHILDREN)) / (double)elapsed_us);
    restarts_print(soak);
}

static uint64_t read_seconds(const char *text) {
    char *unit;
    uint64_t count = strtoull(text, &unit, 10);
    uint64_t unit_s = !*unit || strcmp(unit, "s") == 0 ? 1
                      : strcmp(unit, "m") == 0         ? 60
                      : strcmp(unit, "h") == 0         ? HOUR_S
                                                       : 0;
    return unit_s && count <= MOST_DAYS * DAY_S / unit_s ? count * unit_s : 0;
}

static const char *read_arguments(soak *soak, int argc, char **argv) {
    if (argc != 4)
        return "usage: make soak [DURATION=1h] [GAMES=8] [MODE=crashes|one-daemon]";
    char *end;
    soak->duration_ns = read_seconds(argv[1]) * NS_PER_S;
    soak->game_count = strtoul(argv[2], &end, 10);
    soak->one_daemon = strcmp(argv[3], "one-daemon") == 0;
    if (soak->duration_ns == 0)
        return "DURATION takes a whole number such as 90, 90s, 30m or 1h, up to 720h";
    if (*end || soak->game_count < LEAST_GAMES || soak->game_count > MOST_GAMES)
        return "GAMES takes a number from 5 to 64";
    if (!soak->one_daemon && strcmp(argv[3], "crashes") != 0)
        return "MODE takes crashes or one-daemon";
    return NULL;
}

int main(int argc, char **argv) {
    static soak soak;
    const char *problem = read_arguments(&soak, argc, argv);
    if (problem) {
        fprintf(stderr, "%s\n", problem);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    soak.random = stopwatch_now_ns();
    printf("soak (%s): %zu games for %" PRIu64 " s, from %" PRIu64 " days of uptime\n", argv[3],
           soak.game_count, soak.duration_ns / NS_PER_S, stopwatch_now_ns() / NS_PER_S / DAY_S);
    soak_start(&soak);
    for (chore *each = chores; each < chores + COUNT_OF(chores); each++)
        plan(&soak, each);
    run_chores(&soak);
    run_overtime(&soak);
    soak_stop(&soak);
    print_counts(&soak);
    bool steady = samples_judge(&soak);
    if (missing_work(&soak))
        problem = format("there were no %s", missing_work(&soak));
    else if (soak.board->done[FAILED_READS] >= soak.board->done[ASSETS])
        problem = "most reads failed";
    else if (!steady)
        problem = "a figure grew";
    puts(problem ? format("\nsoak failed: %s", problem) : "\nsoak passed");
    return problem ? EXIT_FAILURE : EXIT_SUCCESS;
}
