#include "bench/probe.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "base/table.h"
#include "ctl/asker.h"
#include "support/files.h"
#include "support/test.h"

#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000, SAMPLE_US = 100, WRITTEN_LOOK_US = 20000, FRAME_HZ = 60 };

void require_ok(assetd_client *client, assetd_status status) {
    if (status != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "status %d: %s", status, assetd_last_error(client));
}

/* Where the daemon of each client listens. */
typedef struct probed {
    const char *socket;
    asker *tracer; /* a trace belongs to one connection */
} probed;
static table sockets;

static probed *probed_of(const assetd_client *client) {
    return table_find(&sockets, hash_number((uintptr_t)client), NULL, NULL);
}

void note_socket(const assetd_client *client, const char *socket) {
    probed *known = probed_of(client);
    if (!known) {
        known = calloc(1, sizeof *known);
        REQUIRE(known && table_add(&sockets, hash_number((uintptr_t)client), known));
    }
    asker_close(known->tracer);
    *known = (probed){.socket = socket};
}

static const char *new_socket_path(void) {
    static unsigned count;
    return format("/tmp/assetd-bench-%d-%u.sock", getpid(), count++);
}

/* The caches are in the build folder, since /tmp may be in memory. */
static pid_t cache_owner;

static const char *cache_path(const char *name) {
    return built(format("bench-caches/%d/%s", cache_owner, name));
}

/* The daemon prefers this variable, and the real games' own caches do not follow it. */
const char *use_disk_cache(const char *kept) {
    static unsigned count;
    const char *folder = cache_path(kept ? kept : format("laps/%d-%u", getpid(), count++));
    REQUIRE(setenv("CACHE_DIRECTORY", folder, true) == 0);
    return folder;
}

void remove_lap_caches(void) {
    remove_tree(cache_path("laps"));
}

__attribute__((destructor)) static void remove_caches(void) {
    if (getpid() == cache_owner)
        remove_tree(cache_path(""));
}

/* So no benchmark can reach the user's cache, or one that a killed run has left. */
__attribute__((constructor)) static void begin_caches(void) {
    cache_owner = getpid();
    remove_caches();
    use_disk_cache(NULL);
}

assetd_client *launch(const daemon_plan *plan) {
    use_disk_cache(plan->kept_cache);
    const char *socket = new_socket_path();
    const char *settings[8] = {format("server.socket=%s", socket)}, **next = settings + 1;
    if (plan->load_ms)
        *next++ = format("budget.load_ms=%s", plan->load_ms);
    if (plan->workers)
        *next++ = format("budget.workers=%zu", plan->workers);
    if (plan->small_pages)
        *next++ = "memory.huge_pages=off";
    if (plan->no_disk_cache)
        *next++ = "cache.size=off";
    if (plan->cap_bytes)
        *next = format("memory.cap=%zu", plan->cap_bytes);
    assetd_options options = {.mounts = plan->mounts,
                              .manifests = (const char *[]){plan->manifest, NULL},
                              .settings = settings,
                              .daemon = built("assetd")};
    assetd_client *client;
    assetd_status status = assetd_connect(&options, &client);
    require_ok(client, status);
    note_socket(client, socket);
    return client;
}

void pump_when_ready(assetd_client *client) {
    struct pollfd watched = {.fd = assetd_descriptor(client), .events = POLLIN};
    REQUIRE(poll(&watched, 1, PATIENCE_MS) == 1);
    require_ok(client, assetd_pump(client, 0));
}

void await_frame(uint64_t *frame_ns) {
    *frame_ns += NS_PER_S / FRAME_HZ;
    struct timespec until = stopwatch_timespec(*frame_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

double in_ms(uint64_t time_ns) {
    return (double)time_ns / NS_PER_MS;
}

double ms_since(uint64_t start_ns) {
    return in_ms(stopwatch_now_ns() - start_ns);
}

static asker *open_asker(const assetd_client *client) {
    /* A note outlasts its client, but a private daemon removes its socket. */
    const probed *known = probed_of(client);
    if (!known || access(known->socket, F_OK) != 0) {
        REQUIRE(getenv("ASSETD_SOCKET"));
        note_socket(client, format("%s", getenv("ASSETD_SOCKET")));
    }
    error error;
    asker *asker = asker_open(probed_of(client)->socket, "probe", &error);
    if (!asker)
        test_fail(__FILE__, __LINE__, "%s", error.text);
    return asker;
}

static json_t *ask(asker *asker, query_kind kind) {
    buffer answer = {0};
    error error;
    if (!asker_ask(asker, kind, NULL, &answer, &error))
        test_fail(__FILE__, __LINE__, "%s", error.text);
    json_t *report = json_loadb(answer.data, answer.size_bytes, 0, NULL);
    REQUIRE(report);
    buffer_free(&answer);
    return report;
}

uint64_t status_number(assetd_client *client, const char *path) {
    asker *asker = open_asker(client);
    json_t *status = ask(asker, QUERY_STATUS), *at = status;
    asker_close(asker);
    char *rest = format("%s", path);
    while (rest)
        at = json_object_get(at, strsep(&rest, "."));
    REQUIRE(json_is_integer(at));
    uint64_t number = (uint64_t)json_integer_value(at);
    json_decref(status);
    return number;
}

pid_t daemon_pid(assetd_client *client) {
    return (pid_t)status_number(client, "pid");
}

void await_cache_written(assetd_client *client) {
    while (status_number(client, "cache.unwritten") > 0)
        usleep(WRITTEN_LOOK_US);
    sync();
}

json_t *trace_events(assetd_client *client) {
    if (!probed_of(client) || !probed_of(client)->tracer) {
        asker *tracer = open_asker(client);
        probed_of(client)->tracer = tracer;
    }
    json_t *report = ask(probed_of(client)->tracer, QUERY_TRACE), *events;
    json_int_t dropped;
    REQUIRE(json_unpack(report, "{sI sO}", "dropped", &dropped, "events", &events) == 0);
    REQUIRE(dropped == 0);
    json_decref(report);
    return events;
}

uint64_t process_cpu_ns(pid_t pid) {
    clockid_t clock;
    REQUIRE(clock_getcpuclockid(pid, &clock) == 0);
    return stopwatch_read(clock);
}

static uint64_t number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    REQUIRE(found);
    return strtoull(found + strlen(label), NULL, 10);
}

uint64_t context_switches(pid_t pid) {
    glob_t threads;
    uint64_t switches = 0;
    REQUIRE(glob(format("/proc/%d/task/*/status", pid), 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        const char *status = read_file(threads.gl_pathv[i], NULL);
        switches += number_after(status, "\nvoluntary_ctxt_switches:") +
                    number_after(status, "\nnonvoluntary_ctxt_switches:");
    }
    globfree(&threads);
    return switches;
}

uint64_t proportional_bytes(pid_t pid, const char *field) {
    const char *rollup = read_file(format("/proc/%d/smaps_rollup", pid), NULL);
    return number_after(rollup, format("\n%s:", field)) * 1024;
}

/* Returns their ids as a text. */
static char *children_of(pid_t pid) {
    glob_t threads;
    char *ids = "";
    REQUIRE(glob(format("/proc/%d/task/*/children", pid), 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        ids = format("%s%s", ids, read_file(threads.gl_pathv[i], NULL));
    globfree(&threads);
    return ids;
}

uint64_t daemon_cpu_ns(pid_t pid) {
    enum { CHILDREN_TIMES_FIELD = 14 }; /* counted from the state */
    char *at = strrchr(read_file(format("/proc/%d/stat", pid), NULL), ')');
    for (int i = 0; i < CHILDREN_TIMES_FIELD; i++)
        at = strchr(at + 1, ' ');
    uint64_t ticks = strtoull(at, &at, 10);
    ticks += strtoull(at, NULL, 10);
    uint64_t cpu_ns = process_cpu_ns(pid) + ticks * NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    clockid_t clock;
    at = children_of(pid);
    for (pid_t child; (child = (pid_t)strtol(at, &at, 10));) {
        struct timespec used;
        if (clock_getcpuclockid(child, &clock) == 0 && clock_gettime(clock, &used) == 0)
            cpu_ns += (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
    }
    return cpu_ns;
}

uint64_t daemon_proportional_bytes(pid_t pid, const char *field) {
    uint64_t bytes = proportional_bytes(pid, field);
    char *ids = children_of(pid);
    for (pid_t child; (child = (pid_t)strtol(ids, &ids, 10));)
        bytes += proportional_bytes(child, field);
    return bytes;
}

static const char *find_arena(pid_t daemon) {
    glob_t links;
    const char *found = NULL;
    REQUIRE(glob(format("/proc/%d/fd/*", daemon), 0, NULL, &links) == 0);
    for (size_t i = 0; i < links.gl_pathc && !found; i++) {
        char target[64] = "";
        if (readlink(links.gl_pathv[i], target, sizeof target - 1) > 0 &&
            strstr(target, "memfd:assetd-arena"))
            found = format("%s", links.gl_pathv[i]);
    }
    globfree(&links);
    REQUIRE(found);
    return found;
}

static void *sample_arena(void *argument) {
    arena_watch *watch = argument;
    for (bool last = false; !last; usleep(SAMPLE_US)) {
        last = watch->stopping;
        struct stat info;
        REQUIRE(stat(watch->path, &info) == 0);
        watch->peak_bytes = MAX(watch->peak_bytes, (uint64_t)info.st_blocks * 512);
    }
    return NULL;
}

void arena_watch_start(arena_watch *watch, pid_t daemon) {
    *watch = (arena_watch){.path = find_arena(daemon)};
    REQUIRE(pthread_create(&watch->thread, NULL, sample_arena, watch) == 0);
}

uint64_t arena_watch_peak_bytes(arena_watch *watch) {
    watch->stopping = true;
    pthread_join(watch->thread, NULL);
    REQUIRE(watch->peak_bytes > 0);
    return watch->peak_bytes;
}

pid_t fork_bound(void) {
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

void await_success(pid_t child) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

void *shared_memory(size_t size_bytes) {
    void *memory =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

void pin_to_core(pthread_t thread, size_t steps) {
    cpu_set_t cores;
    REQUIRE(sched_getaffinity(0, sizeof cores, &cores) == 0);
    int core = sched_getcpu();
    while (steps > 0)
        steps -= CPU_ISSET(core = (core + 1) % CPU_SETSIZE, &cores) != 0;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    REQUIRE(pthread_setaffinity_np(thread, sizeof cores, &cores) == 0);
}
