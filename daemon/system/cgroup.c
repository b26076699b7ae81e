#include "system/process.h"

#include "base/array.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 2048 };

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

static bool lists_cpu(char *names) {
    for (const char *name; (name = strsep(&names, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* Each line is ID:CONTROLLERS:GROUP, and v2's has no controllers. Returns a place in `line`. */
static const char *find_group(const char *process, bool is_v2, char line[LINE_BYTES]) {
    FILE *file = open_in(process, "cgroup");
    if (!file)
        return "";
    const char *group = "";
    while (!*group && fgets(line, LINE_BYTES, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (rest && (is_v2 ? !*controllers : lists_cpu(controllers)))
            group = strsep(&rest, "\n");
    }
    fclose(file);
    return group;
}

/* A container's mount starts at its own group, which is `root`. */
static uint64_t cores_of_mount(const char *point, const char *root, const char *group, bool is_v2) {
    size_t root_bytes = strcmp(root, "/") == 0 ? 0 : strlen(root);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s/", point,
             strncmp(group, root, root_bytes) == 0 ? group + root_bytes : "");
    uint64_t cores = UINT64_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(point), '/'));) {
        *slash = '\0';
        uint64_t own = cores_of_group(folder, is_v2);
        cores = MIN(cores, own);
    }
    return cores;
}

uint64_t cpu_quota_cores(const char *process) {
    uint64_t cores = UINT64_MAX;
    FILE *mounts = open_in(process, "mountinfo");
    if (!mounts)
        return cores;
    for (char line[LINE_BYTES]; fgets(line, sizeof line, mounts);) {
        char root[1024], point[1024], type[16], options[256];
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", root, point) != 2 ||
            sscanf(tail, " - %15s %*s %255s", type, options) != 2)
            continue;
        bool is_v2 = strcmp(type, "cgroup2") == 0;
        if (!is_v2 && (strcmp(type, "cgroup") != 0 || !lists_cpu(options)))
            continue;
        uint64_t own = cores_of_mount(point, root, find_group(process, is_v2, line), is_v2);
        cores = MIN(cores, own);
    }
    fclose(mounts);
    return cores;
}
