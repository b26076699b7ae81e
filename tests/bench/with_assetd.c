/* The real daemon, through the public header. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/conveyor.h"
#include "bench/probe.h"
#include "bench/race.h"
#include "support/daemon.h"

static assetd_client *client;
static conveyor belt;
static arena_watch watch;
static uint64_t earlier_cpu_ns;
static size_t unsent_bytes;

static assetd_client *connect_to(const char *socket) {
    assetd_client *connected = daemon_connect(&(test_daemon){.socket = socket});
    note_socket(connected, socket);
    return connected;
}

static void prepare(const course *course) {
    if (!course->socket)
        return;
    assetd_client *onlooker = connect_to(course->socket);
    earlier_cpu_ns = daemon_cpu_ns(daemon_pid(onlooker));
    assetd_disconnect(onlooker);
}

static void open_client(const course *course) {
    client = course->socket ? connect_to(course->socket)
                            : launch(&(daemon_plan){.mounts = course->corpus->mounts[course->form],
                                                    .load_ms = course->load_ms,
                                                    .workers = course->threads,
                                                    .cap_bytes = course->cap_bytes,
                                                    .small_pages = course->small_pages,
                                                    .no_disk_cache = course->no_disk_cache,
                                                    .kept_cache = course->full_cache});
    if (course->audited)
        arena_watch_start(&watch, daemon_pid(client));
    if (course->traced)
        json_decref(trace_events(client));
    if (!course->load_ms)
        require_ok(client, assetd_burst(client, true));
}

static void start(const course *course) {
    if (client)
        earlier_cpu_ns = daemon_cpu_ns(daemon_pid(client));
    else
        open_client(course);
    belt = conveyor_create(client, course->corpus, course_window_bytes(course));
}

static const void *take(const course *course, size_t index) {
    conveyor_fill(&belt, course->corpus->count);
    /* A game that has fallen behind must still send its requests, or the workers run dry. */
    if (unsent_bytes > belt.window_bytes / 8) {
        require_ok(client, assetd_pump(client, 0));
        unsent_bytes = 0;
    }
    return conveyor_await(&belt, index);
}

static void drop(const course *course, size_t index, const void *bytes) {
    (void)bytes;
    conveyor_release_oldest(&belt);
    unsent_bytes += course->corpus->files[index].size_bytes;
}

static uint64_t field(const json_t *event, const char *name) {
    REQUIRE(json_is_integer(json_object_get(event, name)));
    return (uint64_t)json_integer_value(json_object_get(event, name));
}

static bool is_kind(const json_t *event, const char *kind) {
    return strcmp(json_string_value(json_object_get(event, "kind")), kind) == 0;
}

/* The first and the last tick are only partly used, so the figures are of those between. */
static void read_ticks(const json_t *events, lap *lap) {
    uint64_t first_ns = NEVER_NS, last_ns = 0, from_ns = NEVER_NS, loaded_bytes = 0;
    size_t i;
    json_t *event;
    json_array_foreach(events, i, event) {
        if (is_kind(event, "slice"))
            lap->longest_slice_cpu_ms =
                MAX(lap->longest_slice_cpu_ms, in_ms(field(event, "cpu_ns")));
        if (!is_kind(event, "tick"))
            continue;
        first_ns = MIN(first_ns, field(event, "start_ns"));
        last_ns = MAX(last_ns, field(event, "start_ns"));
    }
    json_array_foreach(events, i, event) {
        uint64_t start_ns = field(event, "start_ns");
        if (!is_kind(event, "tick") || start_ns == first_ns || start_ns == last_ns)
            continue;
        REQUIRE(lap->tick_count < LAP_TICKS);
        lap->tick_ms[lap->tick_count] = in_ms(field(event, "duration_ns"));
        lap->tick_cpu_ms[lap->tick_count++] = in_ms(field(event, "cpu_ns"));
        loaded_bytes += field(event, "bytes");
        from_ns = MIN(from_ns, start_ns);
    }
    REQUIRE(lap->tick_count > 0);
    lap->loaded_per_s = (double)loaded_bytes * NS_PER_S / (double)(last_ns - from_ns);
}

/* With no budget, ticks mean nothing: the rate is from the first slice to the last. */
static void read_slices(const json_t *events, lap *lap) {
    uint64_t first_ns = NEVER_NS, last_ns = 0, loaded_bytes = 0;
    size_t i;
    json_t *event;
    json_array_foreach(events, i, event) {
        if (!is_kind(event, "slice"))
            continue;
        first_ns = MIN(first_ns, field(event, "start_ns"));
        last_ns = MAX(last_ns, field(event, "start_ns") + field(event, "duration_ns"));
        loaded_bytes += field(event, "bytes");
    }
    REQUIRE(loaded_bytes > 0);
    lap->loaded_per_s = (double)loaded_bytes * NS_PER_S / (double)(last_ns - first_ns);
}

static void finish(const course *course, lap *lap) {
    lap->cpu_ms += in_ms(daemon_cpu_ns(daemon_pid(client)) - earlier_cpu_ns);
    if (course->running) /* or the cache did some of the work */
        REQUIRE(status_number(client, "loads") == 2 * course->corpus->count);
    lap->cache_reads = status_number(client, "cache.reads");
    if (course->full_cache) /* or something was decoded */
        REQUIRE(lap->cache_reads == status_number(client, "loads"));
    if (course->audited)
        lap->peak_bytes = arena_watch_peak_bytes(&watch);
    if (course->traced)
        (course->load_ms ? read_ticks : read_slices)(trace_events(client), lap);
    assetd_disconnect(client);
}

const contestant with_assetd = {"assetd", prepare, start, take, drop, finish};
