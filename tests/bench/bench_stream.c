/* Streaming more than the cap: OpenArena, and Warzone's many small files. */
#include "base/array.h"
#include "bench/contest.h"

static runner streamer(const contestant *contestant, const corpus *game, form form, size_t threads,
                       size_t cap_mib) {
    return (runner){.contestant = contestant,
                    .course = {.corpus = game,
                               .form = form,
                               .threads = threads,
                               .cap_bytes = cap_mib * MIB,
                               .load_ms = "off"}};
}

static void stream_openarena(void) {
    const corpus *game = corpus_open("openarena");
    corpus_pin(game);
    runner one = streamer(&with_assetd, game, FORM_PACK, 1, 64);
    runner two = streamer(&with_assetd, game, FORM_PACK, 2, 64);
    runner pool_of_one = streamer(&with_pool, game, FORM_PACK, 1, 64);
    runner pool_of_two = streamer(&with_pool, game, FORM_PACK, 2, 64);
    runner limit = streamer(&the_limit, game, FORM_PACK, 1, 64);
    runner mapped = streamer(&with_mmap, game, FORM_TREE, 1, 64);
    runner fresh[] = {one, two, pool_of_one, pool_of_two};
    one.course.running = two.course.running = limit.course.running = true;
    pool_of_one.course.running = pool_of_two.course.running = true;
    runner small = one;
    small.course.small_pages = true;
    matchup rows[] = {
        {"stream-limit", "64 MiB cap, 1 worker, against the limit", &one, &limit, 0.88},
        {"stream-small-limit", "the same, without huge pages", &small, &limit, 0},
        {"stream-pool1", "64 MiB cap, 1 worker, against a pool of 1", &one, &pool_of_one, 0.9},
        {"stream-pool2", "64 MiB cap, 2 workers, against a pool of 2", &two, &pool_of_two, 0.9},
        {"stream-mmap", "64 MiB cap, 1 worker, against mmap", &one, &mapped, 0},
        {"first-limit", "the first pass of a new daemon, against the limit", &fresh[0], &limit, 0},
        {"first-pool1", "the same, against a new pool of 1", &fresh[0], &fresh[2], 0},
        {"first-pool2", "the same with 2 workers, against a new pool of 2", &fresh[1], &fresh[3],
         0},
    };
    hold_contest(rows, COUNT_OF(rows));
}

static void stream_warzone(void) {
    const corpus *game = corpus_open("warzone");
    corpus_pin(game);
    runner wz = streamer(&with_assetd, game, FORM_ARCHIVES, 2, 32);
    runner pack = streamer(&with_assetd, game, FORM_PACK, 2, 32);
    runner physfs = streamer(&with_physfs, game, FORM_ARCHIVES, 1, 32);
    runner pool = streamer(&with_pool, game, FORM_PACK, 2, 32);
    runner mapped = streamer(&with_mmap, game, FORM_TREE, 1, 32);
    runner small = pack;
    small.course.small_pages = true;
    matchup rows[] = {
        {"warzone-physfs", "base.wz, 32 MiB cap, 2 workers, against PhysicsFS", &wz, &physfs, 1.5},
        {"warzone-pool", "its pack, the same, against a pool of 2", &pack, &pool, 0.9},
        {"warzone-small-pool", "the same, without huge pages", &small, &pool, 0},
        {"warzone-mmap", "its pack, the same, against mmap", &pack, &mapped, 0},
    };
    hold_contest(rows, COUNT_OF(rows));
}

int main(void) {
    stream_openarena();
    stream_warzone();
    return 0;
}
