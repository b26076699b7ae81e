/* Finds, measures and kills the daemon's helpers. Any of them may end at any moment. */
#include "soak/soak.h"

#include "base/array.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* Gives 0 for a process that has ended. */
static uint64_t status_bytes(pid_t pid, const char *key) {
    FILE *status = fopen(format("/proc/%d/status", pid), "re");
    uint64_t kib = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kib = strtoull(line + strlen(key), NULL, 10);
    if (status)
        fclose(status);
    return kib << 10;
}

/* One that has touched no slot may still be starting. */
static void add_helper(helper_census *census, pid_t pid) {
    census->count++;
    if (status_bytes(pid, "RssShmem:") == 0)
        return;
    uint64_t descriptors = count_descriptors(pid), heap_bytes = status_bytes(pid, "RssAnon:");
    census->most_descriptors = MAX(census->most_descriptors, descriptors);
    census->most_bytes = MAX(census->most_bytes, heap_bytes);
    REQUIRE(census->working_count < COUNT_OF(census->working));
    census->working[census->working_count++] = pid;
}

helper_census helpers_survey(const soak *soak) {
    helper_census census = {0};
    glob_t lists;
    REQUIRE(glob(format("/proc/%d/task/*/children", soak->daemon.pid), 0, NULL, &lists) == 0);
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *children = fopen(lists.gl_pathv[i], "re");
        for (char pid[16]; children && fscanf(children, "%15s", pid) == 1;)
            add_helper(&census, (pid_t)strtol(pid, NULL, 10));
        if (children)
            fclose(children);
    }
    globfree(&lists);
    return census;
}

/* No game may notice. */
void trouble_kill_helper(soak *soak) {
    helper_census census = helpers_survey(soak);
    if (census.working_count > 0)
        soak->board->done[HELPERS_KILLED] +=
            kill(census.working[soak_below(soak, census.working_count)], SIGKILL) == 0;
}
