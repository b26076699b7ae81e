/* What a full disk cache saves a new daemon, and what an empty one costs it. */
#include "base/array.h"
#include "bench/contest.h"
#include "bench/conveyor.h"
#include "bench/image_corpus.h"
#include "bench/probe.h"
#include "support/files.h"
#include "support/test.h"

#include <stdlib.h>

enum { MOST_MOUNTS = 8 };

static const struct {
    const char *name;
    form form; /* as the game ships */
} games[] = {{"supertux", FORM_TREE}, {"warzone", FORM_ARCHIVES}, {"openarena", FORM_ARCHIVES}};

static const corpus *pngs_of(size_t game) {
    static const corpus *decoded[COUNT_OF(games)];
    if (!decoded[game]) {
        const corpus *files = corpus_open(games[game].name);
        corpus_pin(files);
        decoded[game] = corpus_decode(files, "*.png", &images);
    }
    return decoded[game];
}

/* Each game is mounted under its name. */
static const corpus *pngs_of_all(void) {
    static const char *mounts[MOST_MOUNTS];
    static corpus all = {.mounts = {[FORM_ARCHIVES] = mounts}, .decoder = &images};
    size_t capacity = 0, mount_count = 0;
    for (size_t game = 0; game < COUNT_OF(games); game++) {
        const corpus *pngs = pngs_of(game);
        for (const char *const *mount = pngs->mounts[games[game].form]; *mount; mount++) {
            REQUIRE(mount_count + 1 < MOST_MOUNTS);
            mounts[mount_count++] = format("%s::%s", *mount, games[game].name);
        }
        REQUIRE(array_reserve(&all.files, &capacity, all.count + pngs->count, sizeof *all.files));
        for (size_t i = 0; i < pngs->count; i++) {
            all.files[all.count] = pngs->files[i];
            all.files[all.count++].path = format("%s/%s", games[game].name, pngs->files[i].path);
        }
        all.size_bytes += pngs->size_bytes;
    }
    return &all;
}

/* An earlier daemon has room for all the images, and stays until it has written them. */
static void fill_cache(const course *course) {
    const corpus *pngs = course->corpus;
    assetd_client *client = launch(&(daemon_plan){.mounts = pngs->mounts[course->form],
                                                  .load_ms = "off",
                                                  .cap_bytes = 2 * pngs->size_bytes,
                                                  .kept_cache = course->full_cache});
    conveyor belt = conveyor_create(client, pngs, SIZE_MAX);
    conveyor_fill(&belt, pngs->count);
    for (size_t i = 0; i < pngs->count; i++)
        conveyor_await(&belt, i);
    await_cache_written(client);
    assetd_disconnect(client);
    free(belt.handles);
}

static bool wants(const char *name) {
    return bench_wants(format("cache-full-%s", name)) ||
           bench_wants(format("cache-empty-%s", name));
}

static void measure(const char *name, const corpus *pngs, form form) {
    course course = {.corpus = pngs, .form = form, .threads = 1, .cap_bytes = 128 * MIB};
    runner empty = {.contestant = &with_assetd, .course = course}, full = empty, off = empty;
    runner libpng = {.contestant = &with_library, .course = course};
    full.course.full_cache = name;
    off.course.no_disk_cache = true;
    const matchup rows[] = {
        {format("cache-full-%s", name), "PNGs, against libpng in the game", &full, &libpng, 4},
        {format("cache-empty-%s", name), "PNGs, against cache.size = off", &empty, &off, 0.95}};
    if (bench_wants(rows[0].name))
        fill_cache(&full.course);
    hold_contest(rows, COUNT_OF(rows));
    remove_tree(use_disk_cache(name));
}

int main(void) {
    enter_scratch();
    /* OpenArena has only seven PNGs, so it gets no rows of its own. */
    for (size_t game = 0; game < COUNT_OF(games) - 1; game++)
        if (wants(games[game].name))
            measure(games[game].name, pngs_of(game), games[game].form);
    if (wants("all"))
        measure("all", pngs_of_all(), FORM_ARCHIVES);
    return 0;
}
