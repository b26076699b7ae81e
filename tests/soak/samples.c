/* Measures the processes at equal load, and judges the trends. */
#include "soak/soak.h"

#include "base/array.h"
#include "soak/greedy.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TICK_HZ = 60, WORKING_SET_STRIDE = 5, WAIT_MS = 60000 };
enum { DECODERS_BYTES = 2 << 20, DESCRIPTORS_A_HELPER = 3 };
enum { MOST_GAME_DESCRIPTORS = 64, LASTING_POLLS = 1000, HEAP_STRIDE = 4 };

/* A figure that needs time to warm up, or that varies with the churn, is judged only in a run of
 * `least_s` or more. */
static const struct {
    const char *name;
    uint64_t percent, slack, least_s;
} rules[FIGURES] = {
    [DAEMON_HEAP] = {"daemon heap, bytes", 1, 0, 60},
    [DAEMON_DESCRIPTORS] = {"daemon descriptors", 0, 0, 0},
    [GAME_HEAP] = {"oldest game's heap, bytes", 0, 64 << 10, 60},
    [GAME_DESCRIPTORS] = {"most descriptors in a game", 0, 0, 0},
    [OLD_ARENAS] = {"old arenas, nothing held", 0, 0, 0},
    [OLD_ARENAS_IN_PLAY] = {"most old arenas in play", 0, 3, 60},
    [FREE_EXTENTS] = {"free extents in play", 100, 16, 60},
    [TICK_CPU] = {"daemon CPU per tick, ns", 100, 0, 300},
    [HELPERS] = {"helper processes", 100, 2, 60},
    [HELPER_DESCRIPTORS] = {"most descriptors in a helper", 0, 0, 0},
    [HELPER_HEAP] = {"largest helper's heap, bytes", 100, 8 << 20, 60},
};

static bool judges_heap(const soak *soak) {
    return soak->duration_ns >= rules[DAEMON_HEAP].least_s * NS_PER_S;
}

uint64_t count_descriptors(pid_t pid) {
    DIR *folder = opendir(format("/proc/%d/fd", pid));
    if (!folder)
        return 0;
    uint64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

/* A game has a second socket once it has streamed, and so has the daemon. */
static uint64_t count_stream_sockets(pid_t pid) {
    uint64_t count = 0;
    for (int descriptor = STDERR_FILENO + 1; descriptor < MOST_GAME_DESCRIPTORS; descriptor++) {
        char path[64];
        struct stat about;
        snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, descriptor);
        count += stat(path, &about) == 0 && S_ISSOCK(about.st_mode);
    }
    return count > 1;
}

static uint64_t count_game_descriptors(pid_t pid) {
    return count_descriptors(pid) - count_stream_sockets(pid);
}

static uint64_t count_old_arenas(pid_t pid) {
    FILE *maps = fopen(format("/proc/%d/maps", pid), "re");
    REQUIRE(maps);
    uint64_t count = 0;
    char line[FILENAME_MAX], inode[32], last[32] = "";
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, "assetd-arena") || sscanf(line, "%*s %*s %*s %*s %31s", inode) != 1)
            continue;
        count += strcmp(inode, last) != 0;
        memcpy(last, inode, sizeof last);
    }
    fclose(maps);
    return count - MIN(count, 1);
}

static uint64_t most_in_a_game(const soak *soak, uint64_t (*count)(pid_t pid)) {
    uint64_t most = 0;
    for (size_t i = 0; i < soak->game_count; i++) {
        uint64_t counted = count(soak->players[i].pid);
        most = MAX(most, counted);
    }
    return most;
}

void samples_count_cpu(soak *soak) {
    clockid_t clock;
    REQUIRE(clock_getcpuclockid(soak->daemon.pid, &clock) == 0);
    uint64_t cpu_ns = stopwatch_read(clock);
    soak->play_cpu_ns += cpu_ns - soak->cpu_seen_ns;
    soak->cpu_seen_ns = cpu_ns;
}

static void record(soak *soak, figure figure, uint64_t value) {
    series *series = &soak->series[figure];
    REQUIRE(series->count < MOST_SAMPLES);
    soak->latest[figure] = series->values[series->count++] = value;
}

static uint64_t status_number(const soak *soak, const char *path) {
    return (uint64_t)daemon_number(&soak->daemon, path);
}

void samples_count_work(soak *soak) {
    json_t *status = daemon_status(&soak->daemon);
    json_int_t reads, waiters, quota_waiters;
    const json_t *error;
    REQUIRE(json_unpack(status, "{s{sI so} s{sI sI}}", "cache", "reads", &reads, "error", &error,
                        "room", "waiters", &waiters, "quota_waiters", &quota_waiters) == 0);
    if (json_is_string(error))
        test_fail(__FILE__, __LINE__, "the disk cache failed: %s", json_string_value(error));
    soak->board->done[CACHE_READS] += (uint64_t)reads - soak->cache_reads_seen;
    soak->cache_reads_seen = (uint64_t)reads;
    soak->board->done[ROOM_WAITS] += (uint64_t)(waiters - quota_waiters);
    json_decref(status);
}

static bool all_paused(soak *soak, uint64_t number) {
    usleep(POLL_US);
    soak_watch(soak);
    for (size_t i = 0; i < soak->game_count; i++)
        if (soak->board->seats[i].paused != number)
            return false;
    return soak->board->children == 0;
}

/* The watch may not have seen the last save yet, and then the caller asks again. */
static bool hold_newest(assetd_client *client, uint32_t file, uint32_t newest, assetd_asset *held) {
    *held = assetd_acquire(client, content_path(file).text, NULL);
    assetd_status status = assetd_wait(client, *held, WAIT_MS);
    const void *bytes;
    size_t size_bytes;
    if (assetd_view(client, *held, &bytes, &size_bytes) == ASSETD_OK) {
        uint32_t version = content_version(file, bytes, size_bytes);
        if (version == 0)
            test_fail(__FILE__, __LINE__, "a wrong byte in %s", content_path(file).text);
        if (version == newest)
            return true;
    } else if (status != ASSETD_IO) {
        test_fail(__FILE__, __LINE__, "with the games paused: %s", assetd_last_error(client));
    }
    assetd_release(client, *held);
    usleep(POLL_US);
    return false;
}

/* Whether the quota refuses the ballast. Otherwise the ballast must load. */
static bool has_quota(assetd_client *client) {
    assetd_asset held = assetd_acquire(client, content_path(BALLAST).text, NULL);
    assetd_wait(client, held, WAIT_MS);
    const void *bytes;
    size_t size_bytes;
    assetd_status status = assetd_view(client, held, &bytes, &size_bytes);
    if (status == ASSETD_OK)
        REQUIRE(size_bytes == CAP_BYTES - 1 && content_is_ballast(bytes, 0, size_bytes));
    else if (!is_quota_refusal(status, assetd_last_error(client)))
        test_fail(__FILE__, __LINE__, "with the games paused: %s", assetd_last_error(client));
    assetd_release(client, held);
    usleep(POLL_US);
    return status != ASSETD_OK;
}

static void set_quota(soak *soak, assetd_client *client, bool on) {
    soak_write_settings(on);
    trouble_hang_up(soak);
    PUMP_UNTIL(client, has_quota(client) == on);
}

/* With the quota off for a moment, the ballast drives out the cache, and proves that all of the cap
 * can still be had in one piece. Then a greedy client must leave room for the working set. */
static void load_working_set(soak *soak, assetd_client *client, assetd_client *greedy) {
    set_quota(soak, client, false);
    set_quota(soak, client, true);
    greedy_fill(greedy);
    soak->board->done[QUOTA_REFUSALS]++;
    assetd_asset held;
    for (uint32_t file = 0; file < FILES; file += WORKING_SET_STRIDE)
        PUMP_UNTIL(client, hold_newest(client, file, soak->board->written[file], &held));
    held = assetd_acquire_image(client, content_path(FIRST_IMAGE).text, NULL);
    REQUIRE(assetd_wait(client, held, WAIT_MS) == ASSETD_OK);
}

static void measure_in_play(soak *soak) {
    samples_count_cpu(soak);
    uint64_t ticks = 1 + (stopwatch_now_ns() - soak->play_start_ns) * TICK_HZ / NS_PER_S;
    record(soak, TICK_CPU, soak->play_cpu_ns / ticks);
    record(soak, OLD_ARENAS_IN_PLAY, most_in_a_game(soak, count_old_arenas));
    record(soak, FREE_EXTENTS, status_number(soak, "memory.free_extents"));
    REQUIRE(status_number(soak, "memory.committed_bytes") <= CAP_BYTES);
}

static void measure_helpers(soak *soak) {
    helper_census census = helpers_survey(soak);
    record(soak, HELPERS, census.count);
    record(soak, HELPER_DESCRIPTORS, census.most_descriptors);
    record(soak, HELPER_HEAP, census.most_bytes);
}

/* Helpers have a share of the daemon's heap, and so have streams' decoders, which keep their helper
 * for 30 s. A sample that judges the heap waits for all to end, so only every few samples have it.
 */
static void measure_heap(soak *soak, assetd_client *client, uint64_t number) {
    size_t stride = judges_heap(soak) ? MIN(HEAP_STRIDE, soak->sample_count / LEAST_SAMPLES) : 1;
    bool is_kept = (soak->sample_count - number) % stride == 0 && number >= stride;
    if (is_kept && judges_heap(soak) &&
        trend_uses(soak->series[DAEMON_HEAP].count, soak->sample_count / stride))
        PUMP_UNTIL(client, (usleep(10 * POLL_US), helpers_survey(soak).count == 0));
    uint64_t heap_bytes = soak->latest[DAEMON_HEAP] = status_number(soak, "heap.allocated_bytes");
    REQUIRE(heap_bytes > 0 || SANITIZED);
    if (is_kept)
        record(soak, DAEMON_HEAP, heap_bytes);
}

/* A namespace has one. A game that joins between a mod's rewrite and its reload gets its own. */
static uint64_t count_counters(pid_t pid) {
    DIR *folder = opendir(format("/proc/%d/fd", pid));
    REQUIRE(folder);
    uint64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[64] = "";
        count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
                 strstr(target, "assetd-counters");
    }
    closedir(folder);
    return count;
}

/* Without its sockets for helpers and streams, and as if no two games shared a namespace. */
static uint64_t daemon_descriptors(const soak *soak) {
    uint64_t count = count_descriptors(soak->daemon.pid);
    for (size_t i = 0; i < soak->game_count; i++)
        count -= count_stream_sockets(soak->players[i].pid);
    uint64_t namespaces = 1 + soak->lasting_mounts;
    uint64_t counters = count_counters(soak->daemon.pid);
    count += namespaces - MIN(counters, namespaces);
    return count - helpers_survey(soak).count;
}

/* A reload that is under way has files open, and old arenas and published data are closed a while
 * after their last use. So a rise must last to count. */
static uint64_t lasting_descriptors(const soak *soak) {
    const series *seen = &soak->series[DAEMON_DESCRIPTORS];
    uint64_t count = daemon_descriptors(soak), usual = UINT64_MAX;
    for (size_t i = 0; i < seen->count; i++)
        usual = MIN(usual, seen->values[i]);
    for (int tries = 0; tries < LASTING_POLLS && count > usual; tries++) {
        usleep(POLL_US);
        count = daemon_descriptors(soak);
    }
    return count;
}

static void measure_at_equal_load(soak *soak, uint64_t number) {
    /* A mount counts as a lease. */
    PUMP_UNTIL(NULL, status_number(soak, "leases") == soak->lasting_mounts);
    assetd_client *client = daemon_connect(&soak->daemon), *greedy = daemon_connect(&soak->daemon);
    load_working_set(soak, client, greedy);
    measure_helpers(soak);
    /* Before the status, whose assetctl has a socket that may linger. */
    record(soak, DAEMON_DESCRIPTORS, lasting_descriptors(soak));
    measure_heap(soak, client, number);
    record(soak, GAME_HEAP, soak->board->seats[VETERAN].heap_bytes);
    record(soak, GAME_DESCRIPTORS, most_in_a_game(soak, count_game_descriptors));
    record(soak, OLD_ARENAS, most_in_a_game(soak, count_old_arenas));
    assetd_disconnect(client);
    assetd_disconnect(greedy);
}

static void print_sample(const soak *soak) {
    if (soak->series[TICK_CPU].count == 1)
        puts("     s  daemon heap   fds    game heap   fds   old  in play  extents  tick ns"
             "  helpers   fds  helper heap");
    static const int widths[FIGURES] = {13, 6, 13, 6, 6, 9, 9, 9, 9, 6, 13};
    printf("%6" PRIu64, (stopwatch_now_ns() - soak->start_ns) / NS_PER_S);
    for (figure figure = 0; figure < FIGURES; figure++)
        printf("%*" PRIu64, widths[figure], soak->latest[figure]);
    putchar('\n');
}

void samples_take(soak *soak) {
    measure_in_play(soak);
    uint64_t number = soak->series[TICK_CPU].count;
    soak->board->pause = number;
    soak_continue_games(soak, NEVER_NS);
    PUMP_UNTIL(NULL, all_paused(soak, number));
    measure_at_equal_load(soak, number);
    soak->board->pause = 0;
    print_sample(soak);
    samples_count_cpu(soak);
    soak->play_cpu_ns = 0;
    soak->play_start_ns = stopwatch_now_ns();
}

static bool has_grown(const soak *soak, figure figure, trend trend) {
    if (figure == OLD_ARENAS)
        return trend.late > 0;
    if (figure == HELPER_DESCRIPTORS)
        return trend.late > DESCRIPTORS_A_HELPER;
    /* A young daemon's workers may have yet to make their decoders. */
    bool young = figure == DAEMON_HEAP && !soak->one_daemon;
    return trend_grew(trend, rules[figure].percent, young ? DECODERS_BYTES : rules[figure].slack);
}

bool samples_judge(const soak *soak) {
    bool steady = true;
    printf("\n%-28s %10s %10s\n", "after warm-up", "early", "late");
    for (figure figure = 0; figure < FIGURES; figure++) {
        trend trend = trend_of(&soak->series[figure]);
        /* Helpers come and go, so the largest counts, whenever it was. */
        for (size_t i = 0; figure == HELPER_HEAP && i < soak->series[figure].count; i++)
            trend.late = MAX(trend.late, soak->series[figure].values[i]);
        bool grew = has_grown(soak, figure, trend);
        const char *verdict = grew ? "GREW" : "steady";
        if (soak->duration_ns < rules[figure].least_s * NS_PER_S)
            verdict = format("not judged in under %" PRIu64 " s", rules[figure].least_s);
        else if (SANITIZED && (figure == DAEMON_HEAP || figure == GAME_HEAP))
            verdict = "not measured under a sanitizer";
        else
            steady &= !grew;
        double change = ((double)trend.late - (double)trend.early) / (double)MAX(trend.early, 1);
        printf("%-28s %10" PRIu64 " %10" PRIu64 " %+8.2f%%  %s\n", rules[figure].name, trend.early,
               trend.late, 100 * change, verdict);
    }
    return steady;
}
