/* All that loading costs, in every thread and helper, by the kernel's clocks. */
#include "assetd_stream.h"
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/conveyor.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "support/files.h"
#include "support/test.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <webp/encode.h>

enum { TICK_HZ = 60, SECONDS = 6, FRAMES_A_SAMPLE = 6, SAMPLES_A_SECOND = 10 };
enum { STREAMS = 80, FEW_STREAMS = 64, MANY_STREAMS = 512, WEBP_SIDE = 4096, WEBP_COPIES = 4 };

typedef enum load_kind { BYTES, IMAGES, SONGS, MUSIC, WEBP } load_kind;

static const struct {
    const char *name, *pattern; /* of a group */
    double budgets_ms[3];
} kinds[] = {[BYTES] = {"bytes", NULL, {0.5, 2, 5}},
             [IMAGES] = {"images", "**/*.png", {0.5, 2, 5}},
             [SONGS] = {"songs", "music/**/*.ogg", {0.5, 2, 5}},
             [MUSIC] = {"streams", NULL, {0.5, 2, 5}},
             [WEBP] = {"webp", "*.webp", {0.5, 2}}};

typedef struct game {
    assetd_client *client;
    conveyor belt;
    assetd_asset group;
    assetd_stream *streams[MANY_STREAMS];
    size_t stream_count;
    uint64_t frames;
} game;

static const corpus *content_of(load_kind kind) {
    static const corpus *opened[2];
    const corpus **content = &opened[kind == BYTES];
    if (!*content)
        corpus_pin(*content = corpus_open(kind == BYTES ? "openarena" : "supertux"));
    return *content;
}

static const char *song_path(size_t number) {
    static const char *paths[MANY_STREAMS];
    static size_t count;
    if (count == 0) {
        const corpus *songs = content_of(SONGS);
        for (const corpus_file *each = songs->files; each < songs->files + songs->count; each++)
            if (fnmatch("music/*.ogg", each->path, 0) == 0 && each->size_bytes >= MIB)
                paths[count++] = each->path;
    }
    return paths[number % count];
}

/* Each starts at a frame of its own, past the first range, so that no two share another. */
static void open_streams(game *game, size_t count) {
    assetd_stream_options options = {.samples = true, .loop = true};
    for (; game->stream_count < count; game->stream_count++) {
        assetd_stream **stream = &game->streams[game->stream_count];
        require_ok(game->client, assetd_stream_open(game->client, song_path(game->stream_count),
                                                    &options, stream));
        assetd_stream_seek(*stream, 40000 + 17 * game->stream_count);
    }
}

/* Takes whatever has come, so the streams always want more. */
static void read_streams(game *game) {
    static int16_t samples[1 << 18];
    for (size_t i = 0, frames; i < game->stream_count; i++, game->frames += frames)
        REQUIRE(assetd_stream_read(game->streams[i], samples, COUNT_OF(samples) / 2, &frames) <=
                ASSETD_PENDING);
}

static const char *webp_folder(void) {
    static bool exists;
    uint8_t *pixels = exists ? NULL : malloc((size_t)WEBP_SIDE * WEBP_SIDE * 4), *file;
    for (int i = 0; pixels && i < WEBP_COPIES; i++) {
        for (size_t at = 0; at < (size_t)WEBP_SIDE * WEBP_SIDE * 4; at++)
            pixels[at] = (uint8_t)(at / 4 % WEBP_SIDE * (at % 4 + 1) / 9 + at / 70001 * (i + 1));
        size_t size_bytes =
            WebPEncodeLosslessRGBA(pixels, WEBP_SIDE, WEBP_SIDE, WEBP_SIDE * 4, &file);
        write_file(format("webp/%d.webp", i), file, size_bytes);
        WebPFree(file);
    }
    free(pixels);
    exists = true;
    return "webp";
}

static void start_game(game *game, load_kind kind, double load_ms) {
    const corpus *content = content_of(kind);
    const char *pattern = kinds[kind].pattern;
    write_text("group.json", format("{\"version\": 1, \"groups\": {\"all\": [\"%s\"]}}",
                                    pattern ? pattern : "*"));
    daemon_plan plan = {.mounts = kind == WEBP ? (const char *[]){webp_folder(), NULL}
                                               : content->mounts[FORM_ARCHIVES],
                        .manifest = pattern ? "group.json" : NULL,
                        .load_ms = format("%g", load_ms),
                        .workers = 1,
                        .cap_bytes = (pattern ? 2048 : 128) * MIB};
    *game = (struct game){.client = launch(&plan)};
    assetd_set_delivery(game->client, ASSETD_DELIVER_DECODED, ASSETD_DELIVER_DECODED);
    if (kind == BYTES)
        game->belt = conveyor_create(game->client, content, 64 * MIB);
    else if (kind == MUSIC)
        open_streams(game, STREAMS);
    else
        game->group = assetd_acquire_group(game->client, "all", NULL);
}

static void run_frame(game *game, uint64_t *frame_ns) {
    if (game->belt.client)
        conveyor_refill(&game->belt);
    require_ok(game->client, assetd_pump(game->client, 0));
    read_streams(game);
    REQUIRE(!game->group.id ||
            assetd_view(game->client, game->group, NULL, NULL) <= ASSETD_PENDING);
    await_frame(frame_ns);
}

/* The daemon has started, and has heard nothing yet. */
static void measure_seconds(const char *name, load_kind kind, double load_ms) {
    game game;
    start_game(&game, kind, load_ms);
    pid_t pid = daemon_pid(game.client);
    uint64_t cpu_ns[SECONDS * SAMPLES_A_SECOND + 1], at_ns[COUNT_OF(cpu_ns)];
    uint64_t frame_ns = stopwatch_now_ns();
    series shares = {0};
    for (size_t i = 0; i < COUNT_OF(cpu_ns); i++) {
        cpu_ns[i] = daemon_cpu_ns(pid);
        at_ns[i] = stopwatch_now_ns();
        size_t first = i - SAMPLES_A_SECOND;
        if (i >= SAMPLES_A_SECOND)
            series_add(&shares, (double)(cpu_ns[i] - cpu_ns[first]) * 1000 /
                                    (double)(at_ns[i] - at_ns[first]) / (load_ms * TICK_HZ));
        for (int frame = 0; frame < FRAMES_A_SAMPLE; frame++)
            run_frame(&game, &frame_ns);
    }
    figure(format("%s: CPU time against the budget, in the worst second", name),
           series_at(&shares, 1), "x", AT_MOST, 1.15, "all seconds: %s; %.1f ms of it unloading",
           series_text(&shares), in_ms(status_number(game.client, "budget.unload.busy_ns")));
    assetd_disconnect(game.client);
    remove_lap_caches();
}

static void measure_ticks(const char *name, load_kind kind, double load_ms) {
    game game;
    start_game(&game, kind, load_ms);
    json_decref(trace_events(game.client));
    series cpu_ms = {0};
    uint64_t frame_ns = stopwatch_now_ns();
    for (int second = 0; second < SECONDS; second++) {
        for (int frame = 0; frame < TICK_HZ; frame++)
            run_frame(&game, &frame_ns);
        json_t *events = trace_events(game.client), *event;
        size_t index;
        json_array_foreach(
            events, index,
            event) if (strcmp(json_string_value(json_object_get(event, "kind")), "tick") == 0)
            series_add(&cpu_ms, in_ms(json_integer_value(json_object_get(event, "cpu_ns"))));
        json_decref(events);
    }
    figure(format("%s: CPU time of a worker and its helper in a tick, p99", name),
           series_at(&cpu_ms, 0.99), "ms", AT_MOST, load_ms, "%zu ticks of %s ms", cpu_ms.count,
           series_text(&cpu_ms));
    assetd_disconnect(game.client);
    remove_lap_caches();
}

static void measure_beside_busy_process(void) {
    pid_t busy = fork_bound();
    for (volatile bool spins = busy == 0; spins;)
        continue;
    for (load_kind kind = 0; kind < COUNT_OF(kinds); kind++) {
        for (const double *ms = kinds[kind].budgets_ms; ms < kinds[kind].budgets_ms + 3 && *ms;
             ms++) {
            const char *seconds = format("seconds-%s-%gms", kinds[kind].name, *ms);
            const char *ticks = format("tick-%s-%gms", kinds[kind].name, *ms);
            if (*ms >= 2 && bench_wants(seconds))
                measure_seconds(seconds, kind, *ms);
            if (*ms <= 2 && bench_wants(ticks))
                measure_ticks(ticks, kind, *ms);
        }
    }
    kill(busy, SIGKILL);
    waitpid(busy, NULL, 0);
}

typedef struct stream_cost {
    double cpu_ms, memory_kib; /* for a second of sound, and for a stream */
} stream_cost;

/* With no budget, each stream plays its first four seconds, and then eight that count. */
static stream_cost cost_of_streams(size_t count) {
    enum { RATE_HZ = 44100 };
    daemon_plan plan = {.mounts = content_of(SONGS)->mounts[FORM_ARCHIVES],
                        .load_ms = "off",
                        .workers = 1,
                        .cap_bytes = count * MIB / 2};
    game game = {.client = launch(&plan)};
    pid_t pid = daemon_pid(game.client);
    uint64_t idle_bytes = daemon_proportional_bytes(pid, "Pss"), frame_ns = stopwatch_now_ns();
    open_streams(&game, count);
    while (game.frames < 4 * RATE_HZ * count)
        run_frame(&game, &frame_ns);
    uint64_t frames = game.frames, cpu_ns = daemon_cpu_ns(pid);
    while (game.frames < frames + 8 * RATE_HZ * count)
        run_frame(&game, &frame_ns);
    stream_cost cost = {
        in_ms(daemon_cpu_ns(pid) - cpu_ns) * RATE_HZ / (double)(game.frames - frames),
        (double)(daemon_proportional_bytes(pid, "Pss") - idle_bytes) / 1024 / (double)count};
    assetd_disconnect(game.client);
    return cost;
}

int main(void) {
    enter_scratch();
    measure_beside_busy_process();
    if (!bench_wants("many-streams"))
        return 0;
    stream_cost few = cost_of_streams(FEW_STREAMS), many = cost_of_streams(MANY_STREAMS);
    figure("many-streams: CPU time for each of 512, against 64", many.cpu_ms / few.cpu_ms, "x",
           AT_MOST, 1.2, "%.2f and %.2f ms for a second of sound", many.cpu_ms, few.cpu_ms);
    figure("many-streams: memory for each of 512, against 64", many.memory_kib / few.memory_kib,
           "x", AT_MOST, 1.2, "%.0f and %.0f KiB, with 512 KiB of cap for each", many.memory_kib,
           few.memory_kib);
    return 0;
}
