/* `assetctl trace`: ticks, slices and requests in Chrome's trace format, written as they come.
 *
 * The daemon is one process of the trace, with a few tracks for each worker, and each client is
 * another. Times stay those of the daemon's monotonic clock, to line up with a game's own trace. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "ctl/show.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_SECONDS = 5, READ_EVERY_US = 100000, DAEMON_PROCESS = 1, FIRST_CLIENT_PROCESS = 2 };

static const char *const worker_tracks[] = {"tick", "slice", "unload"};

typedef struct tracer {
    command *command;
    long long tick_ns, requests, dropped;
} tracer;

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number) {
    (void)number;
    interrupted = true;
}

static bool emit(json_t *event) {
    return show_json_then(event, ",\n");
}

static json_t *label(const char *what, long long process, long long track, json_t *name) {
    return json_pack("{sssssIsIs{so}}", "ph", "M", "name", what, "pid", process, "tid", track,
                     "args", "name", name);
}

static long long track_of(long long worker, size_t kind) {
    return 1 + worker * (long long)COUNT_OF(worker_tracks) + (long long)kind;
}

static bool name_workers(const json_t *status) {
    bool named = true;
    for (long long worker = 0; worker < answer_number(status, "budget.workers"); worker++)
        for (size_t kind = 0; named && kind < COUNT_OF(worker_tracks); kind++)
            named = emit(label("thread_name", DAEMON_PROCESS, track_of(worker, kind),
                               json_sprintf("worker %lld %ss", worker, worker_tracks[kind])));
    return named;
}

static bool name_clients(const json_t *status) {
    const json_t *clients = answer_at(status, "client_list");
    bool named = true;
    for (size_t i = 0; named && i < json_array_size(clients); i++) {
        const json_t *client = json_array_get(clients, i);
        named = emit(label("process_name", FIRST_CLIENT_PROCESS + answer_number(client, "id"), 0,
                           json_sprintf("%s (pid %lld)", show_name(client, "name").text,
                                        answer_number(client, "pid"))));
    }
    return named;
}

static double to_us(long long time_ns) {
    return (double)time_ns / (double)NS_PER_US;
}

/* The daemon's own event goes along as the arguments. */
static json_t *mark(json_t *event, const char *phase, long long process, long long track,
                    long long time_ns, const char *key, json_t *value) {
    json_t *kind = answer_at(event, "kind"), *name = answer_at(event, "name");
    return json_pack("{sssOsOsIsIsfsosO}", "ph", phase, "cat", kind, "name",
                     json_string_length(name) ? name : kind, "pid", process, "tid", track, "ts",
                     to_us(time_ns), key, value, "args", event);
}

static bool emit_event(tracer *tracer, json_t *event) {
    shown_name kind = show_name(event, "kind");
    long long start_ns = answer_number(event, "start_ns"), lane = answer_number(event, "lane");
    long long duration_ns = answer_number(event, "duration_ns");
    if (strcmp(kind.text, "request") == 0) {
        long long process = FIRST_CLIENT_PROCESS + lane, id = ++tracer->requests;
        return emit(mark(event, "b", process, 0, start_ns, "id", json_integer(id))) &&
               emit(mark(event, "e", process, 0, start_ns + duration_ns, "id", json_integer(id)));
    }
    /* A viewer drops spans that overlap on a track, as ticks do when a slice runs past one. */
    if (strcmp(kind.text, "tick") == 0)
        duration_ns = MIN(duration_ns, tracer->tick_ns - (long long)NS_PER_US);
    for (size_t i = 0; i < COUNT_OF(worker_tracks); i++)
        if (strcmp(kind.text, worker_tracks[i]) == 0)
            return emit(mark(event, "X", DAEMON_PROCESS, track_of(lane, i), start_ns, "dur",
                             json_real(to_us(duration_ns))));
    return true;
}

static bool emit_batch(tracer *tracer, const char *step) {
    json_t *batch = command_ask(tracer->command, QUERY_TRACE, step);
    const json_t *events = answer_at(batch, "events");
    bool emitted = batch != NULL;
    tracer->dropped += answer_number(batch, "dropped");
    for (size_t i = 0; emitted && i < json_array_size(events); i++)
        emitted = emit_event(tracer, json_array_get(events, i));
    json_decref(batch);
    return emitted && fflush(stdout) == 0;
}

static bool follow(tracer *tracer, double seconds) {
    uint64_t start_ns = stopwatch_now_ns();
    if (!emit_batch(tracer, "start"))
        return false;
    for (bool last = false; !last;) {
        double left_us = seconds * 1e6 - to_us((long long)(stopwatch_now_ns() - start_ns));
        last = seconds > 0 && left_us <= READ_EVERY_US;
        usleep(last ? (useconds_t)MAX(left_us, 0) : READ_EVERY_US);
        last = last || interrupted;
        if (!emit_batch(tracer, "read"))
            return false;
    }
    /* For those that came meanwhile. */
    json_t *status = command_ask(tracer->command, QUERY_STATUS, NULL);
    bool named = status && name_clients(status);
    json_decref(status);
    return named;
}

int command_trace(command *command) {
    double seconds = DEFAULT_SECONDS;
    const char *value = command_option(command, "seconds");
    const char *rest = value ? command_number(value, &seconds) : "";
    if (!rest || *rest || seconds < 0)
        return command_complain(COMMAND_MISUSED,
                                "--seconds takes a number, or 0 for no end, not \"%s\"", value);
    json_t *status = command_ask(command, QUERY_STATUS, NULL);
    if (!status)
        return COMMAND_FAILED;
    /* A second interrupt ends it at once. */
    struct sigaction action = {.sa_handler = on_interrupt,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    tracer tracer = {command, .tick_ns = (long long)NS_PER_S /
                                         MAX(answer_number(status, "budget.tick_hz"), 1)};
    printf("{\"traceEvents\": [\n");
    bool traced = name_workers(status) && name_clients(status) && follow(&tracer, seconds);
    json_decref(status);
    /* Even after a failure, what was written opens. */
    printf("{\"ph\": \"M\", \"name\": \"process_name\", \"pid\": %d, \"tid\": 0, \"args\": "
           "{\"name\": \"assetd\"}}\n], \"otherData\": {\"dropped\": %lld}}\n",
           DAEMON_PROCESS, tracer.dropped);
    if (tracer.dropped > 0)
        command_complain(0, "%lld events came too fast to be kept", tracer.dropped);
    return traced ? COMMAND_DONE : COMMAND_FAILED;
}
