/* Loading all of OpenArena and keeping it: with a new daemon, and with one that outlived the game.
 */
#include "base/array.h"
#include "bench/contest.h"
#include "support/daemon.h"

int main(void) {
    enter_scratch();
    const corpus *game = corpus_open("openarena");
    corpus_pin(game);
    test_daemon warm = daemon_start("--mount '%s'", game->mounts[FORM_PACK][0]);
    test_daemon warm_small =
        daemon_start("--mount '%s' --set memory.huge_pages=off", game->mounts[FORM_PACK][0]);

    course from_pack = {.corpus = game, .form = FORM_PACK, .threads = 2};
    course from_pk3 = {.corpus = game, .form = FORM_ARCHIVES, .threads = 2};
    runner pack = {.contestant = &with_assetd, .course = from_pack};
    runner pk3 = {.contestant = &with_assetd, .course = from_pk3};
    runner again = {.contestant = &with_assetd, .course = {.corpus = game, .socket = warm.socket}};
    runner again_small = again;
    again_small.course.socket = warm_small.socket;
    runner small = pack;
    small.course.small_pages = true;
    runner physfs = {.contestant = &with_physfs, .course = from_pk3};
    runner pool = {.contestant = &with_pool, .course = from_pack};
    runner mapped = {.contestant = &with_mmap, .course = {.corpus = game}};
    matchup rows[] = {
        {"keep-pack", "all of a pack, 2 workers, against PhysicsFS", &pack, &physfs, 3.5},
        {"keep-pk3", "all of the .pk3 files, 2 workers, against PhysicsFS", &pk3, &physfs, 2.5},
        {"keep-pool", "all of a pack, 2 workers, against a pool of 2", &pack, &pool, 1},
        {"keep-pool-small", "the same, without huge pages", &small, &pool, 0},
        {"keep-mmap", "all of a pack, 2 workers, against mmap", &pack, &mapped, 0},
        {"restart-physfs", "a restarted game, against PhysicsFS", &again, &physfs, 100},
        {"restart-physfs-small", "the same, without huge pages", &again_small, &physfs, 0},
        {"restart-mmap", "a restarted game, against mmap", &again, &mapped, 0},
    };
    /* The warm-up lap is the restarted game's first life. */
    hold_contest(rows, COUNT_OF(rows));
    daemon_stop(&warm);
    daemon_stop(&warm_small);
    return 0;
}
