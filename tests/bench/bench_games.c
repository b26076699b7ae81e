/* Debian's SuperTux and Warzone 2100, unmodified, from their start to their first level. The peer
 * is the same game on PhysicsFS. games/layer.c ports a game to assetd, and times both. */
#include "base/array.h"
#include "bench/figures.h"
#include "bench/games/layer.h"
#include "bench/probe.h"
#include "support/daemon.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define SUPERTUX "/usr/share/games/supertux2"
#define WARZONE "/usr/share/games/warzone2100"

typedef struct game {
    const char *name, *command, *data, *last_file;
    int frames;
    size_t rounds;
    bool by_file_calls; /* its targets are for the time in file calls */
} game;

typedef struct runner {
    const char *name, *measure;
    enum { NO_DAEMON, WARM_DAEMON, NEW_DAEMON } kind;
    bool list, copies, full_cache;
    const char *setting; /* a section of the configuration file */
    double target;
    const char *rival; /* the runner that it is also compared with */

    test_daemon daemon;
    const char *environment;
    const char *kept_cache; /* or NULL, for an empty one in each lap */
    int filling_starts;
    series wall_ms, cpu_ms, file_ms;
} runner;

static uint64_t children_cpu_ns(void) {
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_CHILDREN, &usage) == 0);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static uint64_t cpu_ns(const runner *runner) {
    return children_cpu_ns() + (runner->daemon.pid ? daemon_cpu_ns(runner->daemon.pid) : 0);
}

/* `before` goes in front of the command. */
static layer_report play(const game *game, const runner *runner, const char *before) {
    unlink("report");
    use_disk_cache(runner->kept_cache);
    shell_result run = shell("%s env HOME=\"$PWD/home\" LD_PRELOAD='%s' " LAYER_REPORT
                             "=\"$PWD/report\" " LAYER_DATA "='%s' " LAYER_LAST_FILE
                             "=%s " LAYER_FRAMES "=%d %s %s",
                             before, built("tests/bench/layer.so"), game->data, game->last_file,
                             game->frames, runner->environment, game->command);
    if (run.status != 0 || access("report", F_OK) != 0)
        test_fail(__FILE__, __LINE__, "%s, %s: %.2000s", game->name, runner->name, run.err);
    remove_lap_caches();
    return *(layer_report *)read_file("report", NULL);
}

static void prepare(const game *game, runner *runner, const char *scratch) {
    runner->environment = "";
    if (runner->kind == NO_DAEMON)
        return;
    const char *config = format("%s/%s-%s.conf", scratch, game->name, runner->name);
    const char *text = "[content]\nfollow_links = on\nwatch = on\n";
    for (char *rest = format("%s", game->data), *path; (path = strsep(&rest, " "));)
        text = format("%smount = %s::%s\n", text, path, basename(path));
    if (runner->list)
        text = format("%smanifest = %s.json\n", text, game->name);
    write_text(config, format("%s%s\n", text, runner->setting ? runner->setting : ""));
    if (runner->kind == WARM_DAEMON || runner->full_cache)
        runner->kept_cache = format("%s-%s", game->name, runner->name);
    use_disk_cache(runner->kept_cache);
    if (runner->kind == WARM_DAEMON)
        runner->daemon = daemon_start("--config '%s'", config);
    runner->environment =
        format("%s='%s' %s %s", runner->daemon.pid ? LAYER_SOCKET : LAYER_CONFIG,
               runner->daemon.pid ? runner->daemon.socket : config,
               runner->list ? LAYER_LIST "=start" : "", runner->copies ? LAYER_COPY "=1" : "");
}

/* Starts the game until a start adds no result. */
static void fill_cache(const game *game, runner *runner) {
    for (int results = 0, before = -1; results > before;
         runner->filling_starts += results > before) {
        play(game, runner, "");
        before = results;
        results =
            atoi(shell("ls '%s' | grep -c '[.]result$'", use_disk_cache(runner->kept_cache)).out);
        REQUIRE(results > 0);
    }
    sync();
}

/* This lap has no clock, and also warms a shared daemon. Returns how many lines of its audit differ
 * from the peer's. */
static int audit(const game *game, const runner *runner) {
    play(game, runner, LAYER_AUDIT "=\"$PWD/audit\"");
    if (runner->daemon.pid) /* or it would write during the others' laps */
        PUMP_UNTIL(NULL, daemon_number(&runner->daemon, "cache.unwritten") == 0);
    /* Warzone picks its backdrops at random. */
    const char *sorted = runner->kind == NO_DAEMON ? "peer" : "ours";
    REQUIRE(shell("grep -v texpages/bdrops/ audit | sort -u >%s", sorted).status == 0);
    if (runner->kind == NO_DAEMON)
        return 0;
    fputs(shell("comm -3 peer ours >differences; head differences").out, stderr);
    return atoi(shell("wc -l <differences").out);
}

static void time_lap(const game *game, runner *runner) {
    uint64_t cpu_before_ns = cpu_ns(runner), start_ns = stopwatch_now_ns();
    layer_report report = play(game, runner, "exec");
    series_add(&runner->wall_ms, in_ms(report.started_ns - start_ns));
    series_add(&runner->cpu_ms, in_ms(cpu_ns(runner) - cpu_before_ns));
    series_add(&runner->file_ms, in_ms(report.file_ns));
}

static void report(const game *game, runner *ours, runner *peer) {
    const char *name = format("%s-%s", game->name, ours->name);
    if (game->by_file_calls)
        figure(format("%s: time in file calls, %s", name, ours->measure),
               series_median(&ours->file_ms) / series_median(&peer->file_ms), "x time",
               ours->target ? AT_MOST : NO_TARGET, ours->target, "assetd %s ms; PhysicsFS %s ms",
               series_text(&ours->file_ms), series_text(&peer->file_ms));
    figure(format("%s: start-up, %s", name, ours->measure),
           series_median(&peer->wall_ms) / series_median(&ours->wall_ms), "x",
           ours->target && !game->by_file_calls ? AT_LEAST : NO_TARGET, ours->target,
           "assetd %s ms, CPU %.4g ms; PhysicsFS %s ms, CPU %.4g ms%s", series_text(&ours->wall_ms),
           series_median(&ours->cpu_ms), series_text(&peer->wall_ms), series_median(&peer->cpu_ms),
           ours->full_cache ? format("; starts that filled the cache: %d", ours->filling_starts)
                            : "");
}

static void report_rivalry(const game *game, runner *ours, runner *rival) {
    figure(format("%s-%s: start-up, against %s", game->name, ours->name, rival->measure),
           series_median(&rival->wall_ms) / series_median(&ours->wall_ms), "x", NO_TARGET, 0,
           "%s ms, CPU %.4g ms; against %s ms, CPU %.4g ms", series_text(&ours->wall_ms),
           series_median(&ours->cpu_ms), series_text(&rival->wall_ms),
           series_median(&rival->cpu_ms));
}

/* The first runner is the peer. */
static void contest(const game *game, runner *runners, size_t all, const char *scratch) {
    size_t count = 1;
    for (size_t i = 1; i < all; i++)
        if (bench_wants(format("%s-%s", game->name, runners[i].name)))
            runners[count++] = runners[i];
    if (count == 1)
        return;
    runner recorder = {.name = "record", .kind = NEW_DAEMON};
    prepare(game, &recorder, scratch);
    play(game, &recorder, format("assetctl record %s.json --", game->name));
    int differences = 0;
    for (size_t i = 0; i < count; i++) {
        prepare(game, &runners[i], scratch);
        if (runners[i].full_cache)
            fill_cache(game, &runners[i]);
        differences += audit(game, &runners[i]);
    }
    int reads = atoi(shell("grep -c ^read peer").out);
    int images = atoi(shell("grep -c ^image peer").out);
    REQUIRE(reads > 0);
    figure(format("%s: reads and images that differ from PhysicsFS's", game->name), differences, "",
           AT_MOST, 0, "%d reads and %d images, in each of %zu ways", reads, images, count - 1);

    /* Every other round runs backwards, so that nobody always follows the same runner. */
    for (size_t round = 0; round < bench_rounds(game->rounds); round++)
        for (size_t i = 0; i < count; i++)
            time_lap(game, &runners[round % 2 ? count - 1 - i : i]);
    for (size_t i = 1; i < count; i++) {
        report(game, &runners[i], runners);
        for (size_t other = 1; runners[i].rival && other < count; other++)
            if (strcmp(runners[i].rival, runners[other].name) == 0)
                report_rivalry(game, &runners[i], &runners[other]);
        if (runners[i].daemon.pid)
            daemon_stop(&runners[i].daemon);
    }
}

/* The games get no network, and a display that nobody sees. */
static _Noreturn void run_isolated(const char *program) {
    execlp("unshare", "unshare", geteuid() ? "-rn" : "-n", "xvfb-run", "-a", program, "inside",
           (char *)NULL);
    test_fail(__FILE__, __LINE__, "cannot run unshare");
}

int main(int argc, char **argv) {
    if (argc == 1)
        run_isolated(argv[0]);
    const char *scratch = enter_scratch();
    write_text("home/empty", "");
    unsetenv("XDG_CONFIG_HOME"), unsetenv("XDG_DATA_HOME"), unsetenv("XDG_CACHE_HOME");
    setenv("SDL_AUDIODRIVER", "dummy", 1), setenv("ALSOFT_DRIVERS", "null", 1);

    const game supertux = {
        .name = "supertux",
        .command = "SDL_VIDEODRIVER=dummy /usr/games/supertux2 --renderer sdl -g 640x480 "
                   "--spawn-pos 100,400 " SUPERTUX "/levels/world1/welcome_antarctica.stl",
        .data = SUPERTUX,
        .last_file = "welcome_antarctica.stl",
        .frames = 3,
        .rounds = 9};
    const char *small = "[memory]\nhuge_pages = off";
    runner penguins[] = {
        {.name = "physfs"},
        {"warm", "warm daemon, load list", WARM_DAEMON, .list = true, .target = 1.9},
        {"warm-small", "the same, no huge pages", WARM_DAEMON, .list = true, .setting = small},
        {"warm-copies", "the same, pixels copied", WARM_DAEMON, .list = true, .copies = true},
        {"warm-plain", "warm daemon, no list", .kind = WARM_DAEMON},
        {"new", "new daemon, load list", NEW_DAEMON, .list = true, .target = 1.8},
        {"new-small", "the same, no huge pages", NEW_DAEMON, .list = true, .setting = small},
        {"new-plain", "new daemon, no list", NEW_DAEMON, .rival = "new-plain-off"},
        {"new-plain-off", "no list and no disk cache", NEW_DAEMON,
         .setting = "[cache]\nsize = off"},
        {"new-plain-full", "new daemon, no list, full disk cache", NEW_DAEMON, .full_cache = true,
         .target = 1.8},
    };
    contest(&supertux, penguins, COUNT_OF(penguins), scratch);

    /* It has loaded the mission when it begins to save. */
    const game warzone = {
        .name = "warzone",
        .command = "SDL_VIDEODRIVER=x11 /usr/games/warzone2100 --game=CAM_1A --nosound --window "
                   "--resolution=640x480 --saveandquit=savegames/campaign/t.gam",
        .data = WARZONE "/base.wz " WARZONE "/mp.wz",
        .last_file = "savegames/campaign/t",
        .rounds = 5,
        .by_file_calls = true};
    runner tanks[] = {
        {.name = "physfs"},
        {"warm", "warm daemon, load list", WARM_DAEMON, .list = true},
        {"new", "new daemon, load list", NEW_DAEMON, .list = true, .target = 1},
        {"new-plain", "new daemon, no list", .kind = NEW_DAEMON},
    };
    contest(&warzone, tanks, COUNT_OF(tanks), scratch);
    return 0;
}
