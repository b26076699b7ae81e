/* How start-up and the daemon's heap grow with the number of entries in a zip. */
#include "base/stopwatch.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "ctl/pack/writer.h"
#include "support/files.h"
#include "support/test.h"

#include <stdlib.h>

enum { ROUNDS = 5, FILES_A_FOLDER = 100 };

typedef struct trial {
    size_t count;
    const char *zip, *last_path;
    series start_ms, cpu_ms, heap_bytes;
} trial;

/* The files are empty. */
static trial write_zip(size_t count) {
    trial trial = {.count = count, .zip = format("%zu.zip", count)};
    packed_file *files = calloc(count, sizeof *files);
    output output;
    error error;
    REQUIRE(files && output_open(&output, trial.zip, &error));
    for (size_t i = 0; i < count; i++) {
        trial.last_path = format("textures/set_%05zu/material_%07zu.tga", i / FILES_A_FOLDER, i);
        files[i] = (packed_file){.path = trial.last_path, .offset = output.position};
        REQUIRE(writer_local_header(&output, &files[i], &error));
    }
    REQUIRE(writer_directory(&output, files, count, &error) && output_commit(&output, &error));
    output_close(&output);
    free(files);
    return trial;
}

/* The clock runs until the first asset is in, so that no indexing can be put off. */
static void start_once(trial *trial) {
    uint64_t start_ns = stopwatch_now_ns();
    assetd_client *client = launch(&(daemon_plan){.mounts = (const char *[]){trial->zip, NULL}});
    require_ok(client, assetd_wait(client, assetd_acquire(client, trial->last_path, NULL), -1));
    series_add(&trial->start_ms, ms_since(start_ns));
    series_add(&trial->cpu_ms, in_ms(process_cpu_ns(daemon_pid(client))));
    series_add(&trial->heap_bytes, (double)status_number(client, "heap.allocated_bytes"));
    assetd_disconnect(client);
}

/* What a daemon with one entry needs is taken off first: it would flatter the larger zip. */
static double per_entry(series *all, series *bare, size_t count) {
    return (series_median(all) - series_median(bare)) / (double)count;
}

int main(void) {
    if (!bench_wants("entries"))
        return 0;
    enter_scratch();
    trial bare = write_zip(1), small = write_zip(100000), large = write_zip(1000000);
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        start_once(&bare);
        start_once(&small);
        start_once(&large);
    }
    figure("entries: start-up per entry, 1,000,000 against 100,000",
           per_entry(&large.start_ms, &bare.start_ms, large.count) /
               per_entry(&small.start_ms, &bare.start_ms, small.count),
           "x", AT_MOST, 1.5, "%s ms, CPU %.4g ms; against %s ms, CPU %.4g ms; one entry %s ms",
           series_text(&large.start_ms), series_median(&large.cpu_ms), series_text(&small.start_ms),
           series_median(&small.cpu_ms), series_text(&bare.start_ms));
    double large_bytes = per_entry(&large.heap_bytes, &bare.heap_bytes, large.count);
    double small_bytes = per_entry(&small.heap_bytes, &bare.heap_bytes, small.count);
    REQUIRE(small_bytes > 0);
    figure("entries: heap per entry, 1,000,000 against 100,000", large_bytes / small_bytes, "x",
           AT_MOST, 1.5, "%.1f against %.1f bytes", large_bytes, small_bytes);
    figure("entries: heap per entry, of 1,000,000", large_bytes, "bytes", AT_MOST, 200,
           "with paths of %zu bytes", strlen(large.last_path));
    return 0;
}
