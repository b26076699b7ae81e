/* Every file of both games, byte for byte, from each form, with and without a small cap. A wrong
 * byte ends the run. */
#include "base/array.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "bench/race.h"
#include "support/files.h"
#include "support/test.h"

#define CAP_BYTES (32 * MIB)

static const char *const form_names[] = {
    [FORM_ARCHIVES] = "archives", [FORM_TREE] = "directory", [FORM_PACK] = "pack"};

/* Each of the corpus's files is then loaded, so an equal count means that there is no other. */
static size_t count_listed(const corpus *game, form form) {
    assetd_client *client = launch(&(daemon_plan){.mounts = game->mounts[form]});
    const assetd_entry *entries;
    size_t count, files = 0;
    require_ok(client, assetd_list(client, "**", &entries, &count));
    for (size_t i = 0; i < count; i++)
        files += !entries[i].is_folder;
    assetd_disconnect(client);
    return files;
}

static void check_form(const char *name, const corpus *game, form form) {
    size_t listed = count_listed(game, form);
    REQUIRE(listed == game->count);
    course course = {.corpus = game, .form = form, .threads = 2, .audited = true};
    race(&with_assetd, &course);
    course.cap_bytes = CAP_BYTES;
    uint64_t peak_bytes = race(&with_assetd, &course)->peak_bytes;
    figure(format("%s: most committed, of a 32 MiB cap", name),
           100.0 * (double)peak_bytes / CAP_BYTES, "%", AT_MOST, 100,
           "%zu files and %zu bytes are identical, with the cap and without", listed,
           game->size_bytes);
}

static void check_extraction(const char *name, const corpus *game) {
    enter_scratch();
    shell_result result =
        shell("LC_ALL=C.UTF-8 bsdtar -xf '%s' && diff -r . '%s' && find . -type f -printf x",
              game->mounts[FORM_PACK][0], game->mounts[FORM_TREE][0]);
    if (result.status != 0)
        test_fail(__FILE__, __LINE__, "%s: %s%s", name, result.out, result.err);
    figure(format("%s: files extracted from our pack", name), (double)result.out_bytes, "files",
           AT_LEAST, (double)game->count, "the same tree as from the original archives");
}

int main(void) {
    static const char *const games[] = {"openarena", "warzone"};
    for (size_t i = 0; i < COUNT_OF(games); i++) {
        const corpus *game = corpus_open(games[i]);
        for (form form = 0; form < FORM_COUNT; form++) {
            const char *name = format("%s-%s", games[i], form_names[form]);
            if (bench_wants(name))
                check_form(name, game, form);
        }
        const char *name = format("%s-bsdtar", games[i]);
        if (bench_wants(name))
            check_extraction(name, game);
    }
    return 0;
}
