#include "system/process.h"

#include "base/array.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 2048 };

/* For no limit, v1 shows the last page below 2^63. */
#define V1_UNLIMITED_BYTES (1LL << 62)

typedef struct controller {
    const char *name;
    uint64_t (*read_limit)(const char *folder, bool is_v2); /* of one group, or UINT64_MAX */
} controller;

static FILE *open_in(const char *folder, const char *name) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

/* Returns the file's first or second number. It is 0 or less where there is no limit. */
static long long read_number(const char *folder, const char *name, bool second) {
    char line[64], *end;
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    bool has_line = fgets(line, sizeof line, file) != NULL;
    fclose(file);
    long long first = has_line ? strtoll(line, &end, 10) : 0;
    return has_line && second ? strtoll(end, NULL, 10) : first;
}

static uint64_t cores_of_group(const char *folder, bool is_v2) {
    long long quota_us = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", false);
    long long period_us = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2);
    return quota_us > 0 && period_us > 0 ? (uint64_t)(quota_us / period_us) : UINT64_MAX;
}

static uint64_t memory_of_group(const char *folder, bool is_v2) {
    long long bytes = read_number(folder, is_v2 ? "memory.max" : "memory.limit_in_bytes", false);
    return bytes > 0 && bytes < V1_UNLIMITED_BYTES ? (uint64_t)bytes : UINT64_MAX;
}

static bool lists(char *names, const controller *controller) {
    for (const char *name; (name = strsep(&names, ","));)
        if (strcmp(name, controller->name) == 0)
            return true;
    return false;
}

/* Each line is ID:CONTROLLERS:GROUP, and v2's has no controllers. Returns a place in `line`. */
static const char *find_group(const char *process, const controller *controller, bool is_v2,
                              char line[LINE_BYTES]) {
    FILE *file = open_in(process, "cgroup");
    if (!file)
        return "";
    const char *group = "";
    while (!*group && fgets(line, LINE_BYTES, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (rest && (is_v2 ? !*controllers : lists(controllers, controller)))
            group = strsep(&rest, "\n");
    }
    fclose(file);
    return group;
}

/* A container's mount starts at its own group, which is `root`. */
static uint64_t lowest_in_mount(const controller *controller, const char *point, const char *root,
                                const char *group, bool is_v2) {
    size_t root_bytes = strcmp(root, "/") == 0 ? 0 : strlen(root);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s/", point,
             strncmp(group, root, root_bytes) == 0 ? group + root_bytes : "");
    uint64_t lowest = UINT64_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(point), '/'));) {
        *slash = '\0';
        uint64_t own = controller->read_limit(folder, is_v2);
        lowest = MIN(lowest, own);
    }
    return lowest;
}

static uint64_t lowest_limit(const char *process, const controller *controller) {
    uint64_t lowest = UINT64_MAX;
    FILE *mounts = open_in(process, "mountinfo");
    if (!mounts)
        return lowest;
    for (char line[LINE_BYTES]; fgets(line, sizeof line, mounts);) {
        char root[1024], point[1024], type[16], options[256];
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", root, point) != 2 ||
            sscanf(tail, " - %15s %*s %255s", type, options) != 2)
            continue;
        bool is_v2 = strcmp(type, "cgroup2") == 0;
        if (!is_v2 && (strcmp(type, "cgroup") != 0 || !lists(options, controller)))
            continue;
        const char *group = find_group(process, controller, is_v2, line);
        uint64_t own = lowest_in_mount(controller, point, root, group, is_v2);
        lowest = MIN(lowest, own);
    }
    fclose(mounts);
    return lowest;
}

uint64_t cpu_quota_cores(const char *process) {
    return lowest_limit(process, &(controller){"cpu", cores_of_group});
}

uint64_t memory_limit_bytes(const char *process) {
    return lowest_limit(process, &(controller){"memory", memory_of_group});
}
