/* Decoded images and sounds: that they are right, how fast they come, how they keep to the budget,
 * and how they are shared. A wrong pixel or sample ends the run. */
#include "base/array.h"
#include "bench/contest.h"
#include "bench/image_corpus.h"
#include "bench/sharing.h"
#include "bench/ticks.h"
#include "support/files.h"
#include "support/images.h"
#include "support/sounds.h"
#include "support/test.h"

#include <sys/stat.h>

#define CAP_BYTES (128 * MIB)
#define ANY_SOUND "*.@(ogg|opus|flac|mp3|wav)"

enum { LARGE_SIDE = 4096, TICKED_BYTES = 160 << 20, LONGEST_SLICE_MS = 2 };

static void *decode_sound(const corpus_file *source, size_t *size_bytes) {
    reference_sound sound = {0};
    bool decoded = decode_reference_sound(source->bytes, source->size_bytes, &sound);
    *size_bytes = sound.samples.size_bytes;
    return decoded && buffer_add(&sound.samples, "", 0) ? sound.samples.data : NULL;
}

static const corpus_decoder sounds = {assetd_acquire_sound, decode_sound};

typedef struct game {
    const char *name;
    form form;                        /* as the game ships */
    const char *row, *pattern, *peer; /* its main kind of image */
    double at_least;
    size_t vorbis_stride; /* the timed rows take one file in so many */
} game;

static const game games[] = {
    {"supertux", FORM_TREE, "png", "*.png", "libpng", 2.2, 8},
    {"warzone", FORM_ARCHIVES, "png", "*.png", "libpng", 2.2, 1},
    {"openarena", FORM_ARCHIVES, "jpeg", "*.jpg", "libjpeg-turbo", 0.8, 1}};

static void check_all(const char *name, const corpus *decoded, form form) {
    race(&with_assetd, &(course){.corpus = decoded,
                                 .form = form,
                                 .threads = 2,
                                 .cap_bytes = CAP_BYTES,
                                 .audited = true});
    figure(format("%s: equal to the reference library's", name), (double)decoded->count, "files",
           NO_TARGET, 0, "%zu bytes decoded", decoded->size_bytes);
}

static void measure_speed(const char *name, const corpus *decoded, form form, const char *peer,
                          double at_least) {
    course course = {.corpus = decoded, .form = form, .threads = 1, .cap_bytes = CAP_BYTES};
    runner ours = {.contestant = &with_assetd, .course = course};
    runner theirs = {.contestant = &with_library, .course = course};
    const char *measure = format("through a 128 MiB cap, one worker, against %s in the game", peer);
    hold_contest(&(matchup){name, measure, &ours, &theirs, at_least}, 1);
}

static void measure_ticks(const char *prefix, const corpus *decoded, form form) {
    static const double budgets_ms[] = {2, 5};
    for (size_t i = 0; i < COUNT_OF(budgets_ms); i++) {
        const char *name = format("%s-%gms", prefix, budgets_ms[i]);
        ticks ticks = {0};
        double longest_ms = 0;
        /* The larger budget takes fewer ticks, so it runs more often. */
        for (size_t round = 0; round < bench_rounds(1 + 2 * i); round++) {
            const lap *lap = race(&with_assetd, &(course){.corpus = decoded,
                                                          .form = form,
                                                          .threads = 1,
                                                          .cap_bytes = CAP_BYTES,
                                                          .load_ms = format("%g", budgets_ms[i]),
                                                          .traced = true});
            ticks_add(&ticks, lap);
            longest_ms = MAX(longest_ms, lap->longest_slice_cpu_ms);
        }
        figure(format("%s: load time per tick, p99", name), series_at(&ticks.wall_ms, 0.99), "ms",
               AT_MOST, budgets_ms[i], "%s", ticks_text(&ticks));
        figure(format("%s: CPU time of the longest slice", name), longest_ms, "ms", AT_MOST,
               LONGEST_SLICE_MS, "%zu files, %zu bytes", decoded->count, decoded->size_bytes);
    }
}

static void measure_game(const game *game) {
    const char *exact = format("images-%s", game->name);
    const char *speed = format("%s-%s", game->row, game->name);
    const char *ticked = format("ticks-%s", game->name);
    const char *shared = format("shared-%s", game->name);
    if (!bench_wants(exact) && !bench_wants(speed) && !bench_wants(ticked) && !bench_wants(shared))
        return;
    const corpus *files = corpus_open(game->name);
    corpus_pin(files);
    const corpus *all = corpus_decode(files, ANY_IMAGE, &images);
    if (bench_wants(exact))
        check_all(exact, all, game->form);
    if (bench_wants(speed)) {
        const corpus *timed = corpus_decode(files, game->pattern, &images);
        measure_speed(speed, timed, game->form, game->peer, game->at_least);
        if (strcmp(game->row, "jpeg") == 0) /* its archives are deflated */
            measure_speed(format("%s-folder", speed), timed, FORM_TREE, game->peer, game->at_least);
    }
    if (bench_wants(ticked))
        measure_ticks(ticked, corpus_sample(all, all->size_bytes / TICKED_BYTES + 1), game->form);
    if (game == games && bench_wants(shared))
        figure(format("%s: decodes of each image, for 8 games", shared),
               (double)measure_sharing(shared, all) / (double)all->count, "x", AT_MOST, 1,
               "%zu images", all->count);
}

static void measure_stored_pixels(const game *game) {
    const char *name = format("pixels-%s", game->name);
    if (strcmp(game->row, "png") != 0 || !bench_wants(name))
        return;
    corpus *pngs = corpus_decode(corpus_open(game->name), game->pattern, &images);
    const char *pack = format("%s/pixels.zip", enter_scratch());
    REQUIRE(shell("assetctl pack --decode pixels.zip '%s'", pngs->mounts[FORM_TREE][0]).status ==
            0);
    struct stat plain, decoded;
    REQUIRE(stat(pngs->mounts[FORM_PACK][0], &plain) == 0 && stat(pack, &decoded) == 0);
    pngs->mounts[FORM_PACK] = (const char *const[]){pack, NULL};
    corpus_pin(pngs);
    measure_speed(name, pngs, FORM_PACK, game->peer, 4.5);
    figure(format("%s: size of the pack, against a plain one", name),
           (double)decoded.st_size / (double)plain.st_size, "x", NO_TARGET, 0,
           "%lld and %lld bytes", (long long)decoded.st_size, (long long)plain.st_size);
}

/* SuperTux's music takes long to decode, so the timed rows take a part of it. */
static void measure_sounds(const game *game) {
    const char *exact = format("sounds-%s", game->name), *speed = format("vorbis-%s", game->name);
    if (!bench_wants(exact) && !bench_wants(speed))
        return;
    const corpus *files = corpus_open(game->name);
    corpus_pin(files);
    if (bench_wants(exact))
        check_all(exact, corpus_decode(files, ANY_SOUND, &sounds), game->form);
    if (!bench_wants(speed))
        return;
    const corpus *vorbis =
        corpus_decode(corpus_sample(files, game->vorbis_stride), "*.ogg", &sounds);
    if (vorbis->count > 0) {
        measure_speed(speed, vorbis, game->form, "libvorbisfile", 0.8);
        measure_ticks(speed, corpus_sample(vorbis, 4), game->form);
    }
}

static void measure_large(void) {
    static const char *const kinds[] = {"png", "interlaced", "jpeg", "progressive"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *name = format("large-%s", kinds[i]);
        if (!bench_wants(name))
            continue;
        png_plan png = {
            .width = LARGE_SIDE, .height = LARGE_SIDE, .colour = 6, .interlaced = i % 2};
        jpeg_plan jpeg = {.width = LARGE_SIDE, .height = LARGE_SIDE, .progressive = i % 2};
        buffer file = i < 2 ? make_png(png) : make_jpeg(jpeg);
        write_file(format("%s/image", name), file.data, file.size_bytes);
        buffer_free(&file);
        measure_ticks(name, corpus_decode(corpus_of_tree(name), "*", &images), FORM_TREE);
    }
}

int main(void) {
    enter_scratch();
    for (size_t i = 0; i < COUNT_OF(games); i++) {
        measure_game(&games[i]);
        measure_stored_pixels(&games[i]);
        measure_sounds(&games[i]);
    }
    measure_large();
    return 0;
}
