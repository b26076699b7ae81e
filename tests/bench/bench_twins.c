/* The memory for one .pk3 that is mounted eight times, with every file of every mount held. */
#include "base/stopwatch.h"
#include "bench/corpus.h"
#include "bench/figures.h"
#include "bench/host.h"
#include "bench/inputs.h"
#include "support/files.h"
#include "support/test.h"

#include <physfs.h>
#include <stdlib.h>

enum { COPIES = 8 };

typedef struct outcome {
    size_t requests, refusals;
    uint64_t peak_bytes, heap_bytes;
    double wall_ms;
} outcome;

/* `path` starts with its mount's prefix. */
static void check_bytes(assetd_client *client, assetd_asset asset, const char *path) {
    const void *bytes;
    size_t size_bytes;
    require_ok(client, assetd_view(client, asset, &bytes, &size_bytes));
    PHYSFS_File *file = PHYSFS_openRead(strchr(path, '/') + 1);
    uint8_t *right = malloc(size_bytes + 1);
    REQUIRE(file && right);
    size_t right_bytes = (size_t)PHYSFS_readBytes(file, right, size_bytes + 1);
    corpus_check(&(corpus_file){.path = path, .bytes = right, .size_bytes = right_bytes}, bytes,
                 size_bytes);
    PHYSFS_close(file);
    free(right);
}

/* Everything is asked for at once, so a file's twins can be resident, loading or waiting. */
static outcome hold_everything(const char *content) {
    host host = host_start(content);
    assetd_client *client = host.owner;
    const assetd_entry *entries;
    size_t count;
    require_ok(client, assetd_list(client, "**", &entries, &count));
    require_ok(client, assetd_burst(client, true));
    assetd_asset *assets = calloc(count, sizeof *assets);
    REQUIRE(assets);
    arena_watch watch;
    arena_watch_start(&watch, host.pid);
    outcome outcome = {0};
    uint64_t start_ns = stopwatch_now_ns();
    for (size_t i = 0; i < count; i++)
        if (!entries[i].is_folder)
            assets[i] = assetd_acquire(client, entries[i].path, NULL);
    for (size_t i = 0; i < count; i++) {
        outcome.requests += !entries[i].is_folder;
        outcome.refusals += assetd_wait(client, assets[i], -1) == ASSETD_NO_ROOM;
    }
    outcome.wall_ms = ms_since(start_ns);
    outcome.peak_bytes = arena_watch_peak_bytes(&watch);
    for (size_t i = 0; i < count; i++)
        if (!entries[i].is_folder && assetd_view(client, assets[i], NULL, NULL) != ASSETD_NO_ROOM)
            check_bytes(client, assets[i], entries[i].path);
    outcome.heap_bytes = status_number(client, "heap.allocated_bytes");
    free(assets);
    host_stop(&host);
    return outcome;
}

static void measure(const char *name, const char *archive, bool copied) {
    outcome one = hold_everything(format("mount = %s::0", archive));
    const char *mounts = "";
    for (size_t i = 0; i < COPIES; i++)
        mounts =
            format("%smount = %s::%zu\n", mounts, copied ? input_copy(archive, i) : archive, i);
    outcome all =
        hold_everything(format("%s[memory]\ncap = %.0f", mounts, 1.2 * (double)one.peak_bytes));
    REQUIRE(one.refusals == 0 && all.requests == COPIES * one.requests);
    figure(format("%s: most committed for eight, against one copy", name),
           (double)all.peak_bytes / (double)one.peak_bytes, "x", AT_MOST, 1.05,
           "%.1f MB against %.1f; the daemon's heap %.1f MB against %.1f; %.0f ms against %.0f",
           (double)all.peak_bytes / 1e6, (double)one.peak_bytes / 1e6, (double)all.heap_bytes / 1e6,
           (double)one.heap_bytes / 1e6, all.wall_ms, one.wall_ms);
    figure(format("%s: requests refused under a cap of 1.2 copies", name), (double)all.refusals, "",
           AT_MOST, 0, "of %zu", all.requests);
}

int main(void) {
    if (!bench_wants("twins-prefixes") && !bench_wants("twins-copies"))
        return 0;
    enter_scratch();
    const char *archive = corpus_open("openarena")->mounts[FORM_ARCHIVES][0];
    REQUIRE(PHYSFS_init(NULL) && PHYSFS_mount(archive, NULL, 0));
    if (bench_wants("twins-prefixes"))
        measure("twins-prefixes", archive, false);
    if (bench_wants("twins-copies"))
        measure("twins-copies", archive, true);
    return 0;
}
