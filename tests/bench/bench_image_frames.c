/* The cost of a frame, for a game that streams decoded images. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/frames.h"
#include "bench/image_corpus.h"
#include "bench/race.h"
#include "support/files.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { ROUNDS = 3 };

typedef struct game {
    const char *name, *pattern, *peer; /* its main kind of image, and the library for that */
    double share;                      /* of the peer's longest decode, or 0 for no target */
} game;

static double longest_decode_ms(const corpus *decoded, const char *pattern) {
    uint64_t longest_ns = 0;
    for (const corpus_file *file = decoded->files; file < decoded->files + decoded->count; file++) {
        if (fnmatch(pattern, file->path, 0) != 0)
            continue;
        size_t size_bytes;
        uint64_t start_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
        free(images.decode(file->source, &size_bytes));
        longest_ns = MAX(longest_ns, stopwatch_read(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    }
    return in_ms(longest_ns);
}

/* Under the default cap no page is used twice, so each first touch is a page fault. */
static void measure_images(const game *game, const char *name) {
    const corpus *files = corpus_open(game->name);
    corpus_pin(files);
    const corpus *decoded = corpus_decode(files, ANY_IMAGE, &images);
    frames huge = {0}, small = {0};
    series longest_ms = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        series_add(&longest_ms, longest_decode_ms(decoded, game->pattern));
        play_with_assetd(decoded, (daemon_plan){0}, &huge);
        play_with_assetd(decoded, (daemon_plan){.small_pages = true}, &small);
    }
    const char *peer = format("%s's longest decode", game->peer);
    report_whole(name, &huge, series_median(&longest_ms) * game->share, peer, &longest_ms);
    report_whole(format("%s-small", name), &small, 0, peer, &longest_ms);
}

int main(void) {
    static const game games[] = {{"supertux", "*.png", "libpng", 0.01},
                                 {"warzone", "*.png", "libpng", 0},
                                 {"openarena", "*.jpg", "libjpeg-turbo", 0}};
    keep_freed_pages();
    for (const game *game = games; game < games + COUNT_OF(games); game++) {
        const char *name = format("image-frames-%s", game->name);
        if (!bench_wants(name))
            continue;
        pid_t child = fork_bound(); /* which frees the decoded images */
        if (child == 0) {
            measure_images(game, name);
            exit(0);
        }
        await_success(child);
    }
    return 0;
}
