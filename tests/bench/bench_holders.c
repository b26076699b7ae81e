/* The daemon's CPU time for a reload in which nothing changed, with many holders and with few. */
#include "bench/figures.h"
#include "bench/host.h"
#include "bench/inputs.h"
#include "support/files.h"
#include "support/test.h"

#include <signal.h>

enum { ROUNDS = 7, GROUP_FILES = 3000, FEW = 4, MANY = 400 };

#define IDLE_SHARE 0.001

static host start_with_holders(const char *mount, size_t holders) {
    host host = host_start(format("mount = %s\n%s", mount, group_manifest()));
    crowd_connect(&host, holders);
    crowd_acquire(&host, LEASE_GROUP, "all");
    return host;
}

/* The status is asked for outside the measurement, since its cost grows with the clients. */
static void time_reload(const host *host, series *cpu_ms) {
    host_await_idle(host, IDLE_SHARE);
    uint64_t cpu_ns = process_cpu_ns(host->pid);
    REQUIRE(kill(host->pid, SIGHUP) == 0);
    host_await_idle(host, IDLE_SHARE);
    series_add(cpu_ms, in_ms(process_cpu_ns(host->pid) - cpu_ns));
    REQUIRE(status_number(host->owner, "reloads") == cpu_ms->count && crowd_unread(host) == 0);
}

static void compare(const char *name, const char *mount) {
    host few = start_with_holders(mount, FEW), many = start_with_holders(mount, MANY);
    series few_ms = {0}, many_ms = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        time_reload(&few, &few_ms);
        time_reload(&many, &many_ms);
    }
    figure(format("%s: CPU time of a reload, 400 holders against 4", name),
           series_median(&many_ms) / series_median(&few_ms), "x", AT_MOST, 2,
           "%s ms against %s ms, for a group of 3,000 files that did not change",
           series_text(&many_ms), series_text(&few_ms));
    host_stop(&few);
    host_stop(&many);
}

int main(void) {
    enter_scratch();
    if (bench_wants("holders-folder"))
        compare("holders-folder", input_folder(GROUP_FILES, 0));
    if (bench_wants("holders-zip"))
        compare("holders-zip", input_zip(GROUP_FILES, 0));
    return 0;
}
