#include "support/client_checks.h"

#include "base/array.h"

#include <dirent.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

assetd_asset load_asset(assetd_client *client, const char *path) {
    assetd_asset asset = assetd_acquire(client, path, NULL);
    if (assetd_wait(client, asset, -1) != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
    return asset;
}

bool views_pattern(assetd_client *client, assetd_asset asset, uint64_t seed, size_t size_bytes) {
    const void *data;
    size_t size;
    return assetd_view(client, asset, &data, &size) == ASSETD_OK && size == size_bytes &&
           (uintptr_t)data % 64 == 0 && is_pattern(data, seed, size) &&
           ((const char *)data)[size] == '\0';
}

assetd_client *connect_private(void) {
    assetd_options options = {.mounts = (const char *[]){"content", NULL},
                              .daemon = built("assetd")};
    assetd_client *client;
    if (assetd_connect(&options, &client) != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
    return client;
}

pid_t only_child(void) {
    char line[64] = "", *rest;
    FILE *children = fopen("/proc/thread-self/children", "re");
    REQUIRE(children);
    pid_t pid = (pid_t)strtol(fgets(line, sizeof line, children) ? line : "", &rest, 10);
    fclose(children);
    REQUIRE(strtol(rest, NULL, 10) == 0);
    return pid;
}

size_t open_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

bool is_readable(int descriptor, int timeout_ms) {
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout_ms) == 1;
}

const char *mapping_line(const void *address, const char *field) {
    static char line[512];
    FILE *maps = fopen("/proc/self/smaps", "re");
    REQUIRE(maps);
    bool inside = false, found = false;
    while (!found && fgets(line, sizeof line, maps)) {
        char *dash;
        uintptr_t first = strtoumax(line, &dash, 16);
        if (*dash == '-')
            inside =
                first <= (uintptr_t)address && (uintptr_t)address < strtoumax(dash + 1, NULL, 16);
        found = inside && strncmp(line, field, strlen(field)) == 0;
    }
    fclose(maps);
    return found ? line : "";
}

static struct {
    const char *name;
    assetd_asset handle;
} cells[64];

static assetd_asset *place_of(const char *name) {
    size_t at = 0;
    while (cells[at].name && strcmp(cells[at].name, name) != 0)
        REQUIRE(++at < COUNT_OF(cells));
    if (!cells[at].name)
        cells[at].name = format("%s", name);
    return &cells[at].handle;
}

assetd_asset cell_named(const char *name) {
    return *place_of(name);
}

static const char *joined(const char *words, const char *more) {
    return *words && *more ? format("%s %s", words, more) : *more ? more : words;
}

const char *read_world_events(assetd_client *client, assetd_world *world, size_t most,
                              bool confirm) {
    static const char *const kinds[] = {"",        "ready", "spawn",  "spawned", "despawn",
                                        "leaving", "gone",  "failed", "changed"};
    const char *words = "";
    assetd_world_event event;
    for (; most > 0 && assetd_world_next_event(world, &event); most--) {
        *place_of(event.name) = event.cell;
        const char *word = format("%s:%s", kinds[event.kind], event.name);
        if (event.kind == ASSETD_WORLD_SPAWN || event.kind == ASSETD_WORLD_DESPAWN) {
            assetd_node node;
            REQUIRE(assetd_blueprint_node(client, event.cell, event.node, &node) == ASSETD_OK);
            word = format("%s/%s", word, node.id);
        }
        if (event.kind == ASSETD_WORLD_CELL_FAILED)
            word = format("%s(%d: %s)", word, event.status, event.message);
        if (event.kind == ASSETD_WORLD_CELL_LEAVING && confirm)
            REQUIRE(assetd_cell_confirm(world, event.cell) == ASSETD_OK);
        words = joined(words, word);
    }
    return words;
}

const char *settle_world(assetd_client *client, assetd_world *world) {
    const char *words = "";
    PUMP_UNTIL(client, (words = joined(words, read_world_events(client, world, SIZE_MAX, true)),
                        assetd_world_status(world) == ASSETD_OK));
    return words;
}
