/* What a mount costs for each entry, and what a lookup costs, as a zip grows. */
#include "base/stopwatch.h"
#include "bench/figures.h"
#include "content/catalog.h"
#include "support/files.h"
#include "support/test.h"
#include "support/zips.h"

#include <malloc.h>
#include <stdio.h>

enum { SMALL = 100000, LARGE = 1000000, ROUNDS = 5, HITS = 100000, MISSES = 1000 };

typedef struct costs {
    double mount_ns[ROUNDS], hit_ns[ROUNDS], miss_ns[ROUNDS];
    double heap_bytes;
} costs;

static void name_of(char name[64], uint64_t number, const char *ending) {
    snprintf(name, 64, "textures/region_%04d/surface_%07d.%s", (int)(number / 1000), (int)number,
             ending);
}

static void write_zip(const char *path, int count) {
    zip_builder zip = {.zip64 = true};
    for (int i = 0; i < count; i++) {
        char name[64];
        name_of(name, i, "png");
        zip_add_text(&zip, name, "");
    }
    zip_write(&zip, path);
}

static double heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static double time_lookups(catalog *catalog, int count, bool hits) {
    uint64_t state = 1, start_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
    int lookups = hits ? HITS : MISSES;
    for (int i = 0; i < lookups; i++) {
        char name[64];
        entry entry;
        fault fault;
        name_of(name, random_next(&state) % count, hits ? "png" : "jpeg");
        REQUIRE(catalog_find(catalog, name, &entry, &fault) == hits);
    }
    return (double)(stopwatch_read(CLOCK_THREAD_CPUTIME_ID) - start_ns) / lookups;
}

static void measure(const char *path, int count, costs *costs, int round) {
    fault fault;
    /* Each round pays for fresh pages, as a daemon that starts does. */
    malloc_trim(0);
    double before_bytes = heap_bytes();
    uint64_t start_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
    catalog *catalog = catalog_create(NULL);
    REQUIRE(catalog && catalog_mount(catalog, path, NULL, &fault));
    costs->mount_ns[round] = (double)(stopwatch_read(CLOCK_THREAD_CPUTIME_ID) - start_ns) / count;
    costs->heap_bytes = (heap_bytes() - before_bytes) / count;
    costs->hit_ns[round] = time_lookups(catalog, count, true);
    costs->miss_ns[round] = time_lookups(catalog, count, false);
    catalog_destroy(catalog);
}

int main(void) {
    enter_scratch();
    write_zip("small.zip", SMALL);
    write_zip("large.zip", LARGE);
    costs small, large;
    for (int round = 0; round < ROUNDS; round++) {
        measure("small.zip", SMALL, &small, round);
        measure("large.zip", LARGE, &large, round);
    }
    double small_ns = percentile(small.mount_ns, ROUNDS, 0.5);
    double large_ns = percentile(large.mount_ns, ROUNDS, 0.5);
    figure("Indexing per entry, 1,000,000 entries against 100,000", large_ns / small_ns, "x",
           AT_MOST, 1.5, "%.0f ns and %.0f ns", large_ns, small_ns);
    figure("Index heap per entry, 1,000,000 entries", large.heap_bytes, "bytes", AT_MOST, 200,
           "%.0f at 100,000; paths of 40 bytes", small.heap_bytes);
    figure("A lookup among 1,000,000 entries", percentile(large.hit_ns, ROUNDS, 0.5), "ns",
           NO_TARGET, 0, "a miss, with its near match, %.0f us",
           percentile(large.miss_ns, ROUNDS, 0.5) / 1000);
    return 0;
}
