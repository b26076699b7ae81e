/* The CPU time of the small mips of a DDS in a pack, against that of the whole file. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/corpus.h"
#include "bench/figures.h"
#include "bench/inputs.h"
#include "bench/probe.h"
#include "support/files.h"
#include "support/mounts.h"
#include "support/test.h"

enum { FILES = 100, TAIL_SIDE = 128, HEADER_BYTES = 128 };
enum { WHOLE_BYTES = 699064, TAIL_BYTES = 10936 };

typedef enum goal { AS_TAIL, AS_TEXTURE, AS_BYTES, GOALS } goal;

/* Real pictures, since what zstd has to do depends on them. nvcompress scales none, so these are
 * OpenArena's JPEGs that are 1024 by 1024 already, in turn. The last block makes each file differ.
 */
static void write_files(void) {
    const corpus *game = corpus_open("openarena");
    size_t count = 0;
    for (size_t i = 0; i < game->count && count < FILES; i++) {
        const corpus_file *file = &game->files[i];
        if (!strstr(file->path, ".jpg") ||
            !memmem(file->bytes, file->size_bytes, "\xff\xc0\0\x11\x08\x04\0\x04\0", 9))
            continue;
        write_file("a.jpg", file->bytes, file->size_bytes);
        must_run(format("nvcompress -nocuda -fast -bc1 a.jpg %zu.dds && rm a.jpg", count++));
    }
    REQUIRE(count > 0);
    for (size_t i = count, size_bytes; i < FILES; i++) {
        char *bytes = read_file(format("%zu.dds", i % count), &size_bytes);
        bytes[size_bytes - 1] = (char)(bytes[size_bytes - 1] ^ i);
        write_file(format("%zu.dds", i), bytes, size_bytes);
    }
}

/* Of the daemon and of the game, for each file. */
static double time_us(const char *pack, goal goal) {
    assetd_client *client = launch(&(daemon_plan){.mounts = (const char *[]){pack, NULL}});
    pid_t daemon = daemon_pid(client);
    assetd_texture_options options = {.max_side = goal == AS_TAIL ? TAIL_SIDE : 0};
    uint64_t start_ns = daemon_cpu_ns(daemon) + stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < FILES; i++) {
        const char *path = format("%zu.dds", i);
        assetd_asset asset = goal == AS_BYTES
                                 ? assetd_acquire(client, path, NULL)
                                 : assetd_acquire_texture(client, path, &options, NULL);
        const void *bytes;
        size_t size_bytes;
        require_ok(client, assetd_wait(client, asset, -1));
        require_ok(client, assetd_view(client, asset, &bytes, &size_bytes));
        REQUIRE(
            size_bytes ==
            (goal == AS_TAIL ? TAIL_BYTES : WHOLE_BYTES + (goal == AS_BYTES ? HEADER_BYTES : 0)));
        assetd_release(client, asset);
    }
    uint64_t used_ns = daemon_cpu_ns(daemon) + stopwatch_read(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    assetd_disconnect(client);
    return 1000 * in_ms(used_ns) / FILES;
}

int main(void) {
    if (!bench_wants("texture-tail"))
        return 0;
    enter_scratch();
    const char *pack = input_pack("texture-tail", write_files);
    must_run(format("cat '%s' >/dev/null", pack));
    series us[GOALS] = {0};
    for (size_t round = 0; round < bench_rounds(5); round++)
        for (goal goal = 0; goal < GOALS; goal++)
            series_add(&us[goal], time_us(pack, goal));
    figure("texture-tail: the mips from 128x128 of a 1024x1024 DDS in a pack, against the whole "
           "file, by CPU time",
           MIN(series_median(&us[AS_TEXTURE]), series_median(&us[AS_BYTES])) /
               series_median(&us[AS_TAIL]),
           "x", AT_LEAST, 3, "%s us against %s us as a texture and %s us as bytes",
           series_text(&us[AS_TAIL]), series_text(&us[AS_TEXTURE]), series_text(&us[AS_BYTES]));
    return 0;
}
