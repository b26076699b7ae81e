#include "bench/host.h"

#include "bench/inputs.h"
#include "support/client_checks.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LOOK_MS = 100, IDLE_LOOKS = 3 };

static void allow_all_descriptors(void) {
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

void host_configure(const host *host, const char *content) {
    write_text(host->config,
               format("[server]\nsocket = %s\n[content]\n%s\n", host->socket, content));
}

host host_start(const char *content) {
    static int started;
    const char *name = format("host-%d-%d", getpid(), started++), *other = getenv("BENCH_DAEMON");
    host host = {.socket = format("%s.sock", name), .config = format("%s.conf", name)};
    allow_all_descriptors();
    use_disk_cache(NULL);
    host_configure(&host, content);
    assetd_options options = {.config = host.config,
                              .daemon = other && *other ? other : built("assetd")};
    assetd_status status = assetd_connect(&options, &host.owner);
    require_ok(host.owner, status);
    note_socket(host.owner, host.socket);
    host.pid = daemon_pid(host.owner);
    return host;
}

void host_stop(host *host) {
    /* The library would have replaced a daemon that crashed. */
    REQUIRE(daemon_pid(host->owner) == host->pid);
    crowd_close(host);
    assetd_disconnect(host->owner);
}

const char *group_manifest(void) {
    write_text("group.json", "{\"version\": 1, \"groups\": {\"all\": [\"" NUMBERED_PATTERN "\"]}}");
    return "manifest = group.json";
}

void crowd_connect(host *host, size_t count) {
    REQUIRE(!host->crowd && (host->crowd = calloc(count, sizeof(raw_client *))));
    while (host->crowd_count < count)
        host->crowd[host->crowd_count++] = raw_greet(host->socket);
}

void crowd_close(host *host) {
    while (host->crowd_count > 0)
        raw_close(host->crowd[--host->crowd_count]);
    free(host->crowd);
    host->crowd = NULL;
}

void crowd_acquire(host *host, lease_kind kind, const char *name) {
    message request = {.type = MESSAGE_ACQUIRE,
                       .acquire = {.id = 1, .kind = kind, .flags = ACQUIRE_WAITED}};
    for (size_t i = 0; i < host->crowd_count; i++) {
        raw_send(host->crowd[i], request, name);
        raw_expect(host->crowd[i], MESSAGE_READY);
    }
}

size_t crowd_unread(const host *host) {
    size_t count = 0;
    for (size_t i = 0; i < host->crowd_count; i++)
        count += host->crowd[i]->cursor < host->crowd[i]->size_bytes ||
                 is_readable(host->crowd[i]->socket, 0);
    return count;
}

void host_await_idle(const host *host, double share) {
    for (int looks = 0; looks < IDLE_LOOKS;) {
        uint64_t cpu_ns = process_cpu_ns(host->pid);
        usleep(LOOK_MS * 1000);
        looks = in_ms(process_cpu_ns(host->pid) - cpu_ns) < share * LOOK_MS ? looks + 1 : 0;
    }
}
