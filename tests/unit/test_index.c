/* The shared index against the catalog that it was made from, and with damaged bytes. */
#include "index/index.h"
#include "support/files.h"
#include "support/mounts.h"
#include "support/random_content.h"
#include "support/test.h"
#include "support/zips.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* On the heap, so that the sanitizer sees a step outside. */
static char *index_bytes(const catalog *catalog, size_t *size_bytes) {
    uint64_t shared_bytes;
    error error;
    int file = catalog_share(catalog, &shared_bytes, &error);
    REQUIRE(file >= 0);
    *size_bytes = (size_t)shared_bytes;
    char *bytes = malloc(*size_bytes);
    REQUIRE(bytes && pread(file, bytes, *size_bytes, 0) == (ssize_t)*size_bytes);
    close(file);
    return bytes;
}

static const char *daemons_stat(const catalog *catalog, const char *path) {
    lookup lookup = {.catalog = catalog};
    entry entry;
    error error;
    if (!catalog_stat(&lookup, path, &entry, &error))
        return format("%d: %s", error.status, error.text);
    return format("%s %d %d %d %s", entry.path, !entry.origin, (int)entry.size_bytes,
                  (int)entry.modified_s, entry.mount);
}

/* These two return NULL for "ask the daemon". */
static const char *local_stat(const index_reader *index, const char *path) {
    index_entry entry;
    error error;
    index_answer answer = index_stat(index, path, &entry);
    if (answer == INDEX_FOUND)
        return format("%s %d %d %d %s", entry.node->path, !entry.node->is_file,
                      (int)entry.node->size_bytes, (int)entry.node->modified_s, entry.mount);
    if (answer == INDEX_ASK_DAEMON)
        return NULL;
    index_describe_miss(index, path, &error);
    return format("%d: %s", error.status, error.text);
}

static const char *local_list(const index_reader *index, const char *pattern) {
    listing listing;
    if (!index_list(index, pattern, &listing))
        return NULL;
    buffer text = {0};
    for (size_t i = 0; i < listing.count; i++)
        buffer_printf(&text, "%s%s ", listing.hits[i].node->path,
                      listing.hits[i].node->is_file ? "" : "/");
    const char *result = format("%s", text.data ? text.data : "");
    buffer_free(&text);
    listing_free(&listing);
    return result;
}

TEST_CASES(local_answers_equal_the_catalogs, 4) {
    enter_scratch();
    uint64_t state = (uint64_t)_i + 1;
    size_t local_count = 0;
    for (int round = 0; round < 8; round++) {
        catalog *catalog = mounted((catalog_options){.ignore_case = _i % 2, .watched = _i / 2},
                                   random_mounts(&state, round));
        size_t size_bytes;
        char *bytes = index_bytes(catalog, &size_bytes);
        index_reader index = {0};
        REQUIRE(index_open(&index, bytes, size_bytes));
        for (int i = 0; i < 300; i++) {
            const char *text = random_path(&state, i % 3 == 0);
            const char *local = i % 3 ? local_stat(&index, text) : local_list(&index, text);
            const char *wanted = i % 3 ? daemons_stat(catalog, text) : listed(catalog, text, true);
            if (local && strcmp(local, wanted) != 0)
                ck_abort_msg("\"%s\" gives \"%s\" and not \"%s\"", text, local, wanted);
            local_count += local != NULL;
            if (i % 3 && !index_may_have(&index, text))
                REQUIRE(
                    !catalog_stat(&(lookup){.catalog = catalog}, text, &(entry){0}, &(error){0}));
        }
        index_close(&index);
        free(bytes);
    }
    ck_assert_uint_gt(local_count, 1000);
}

TEST_CASES(the_daemon_is_asked_only_where_the_disk_could_change_the_answer, 2) {
    enter_scratch();
    write_text("d/loose", "");
    zip_write_one("a.zip", (zip_item){.name = "gfx/packed"});
    size_t size_bytes;
    char *bytes =
        index_bytes(mounted((catalog_options){.watched = _i}, "a.zip d::mods"), &size_bytes);
    index_reader index;
    ck_assert(index_open(&index, bytes, size_bytes));
    ck_assert(local_stat(&index, "gfx/packed") && local_list(&index, "gfx/*"));
    ck_assert(!local_stat(&index, "mods/new"));
    ck_assert_int_eq(local_stat(&index, "mods/loose") != NULL, _i);
    ck_assert_int_eq(local_stat(&index, "mod/loose") != NULL, _i);
    ck_assert_int_eq(local_list(&index, "**") != NULL, _i);
    ck_assert(index_may_have(&index, "mods/loose") && index_may_have(&index, "gfx/packed"));
    ck_assert(!index_may_have(&index, "mods/new") && !index_may_have(&index, "mods/loose/x"));
    write_text("d/new", "");
    ck_assert(index_may_have(&index, "mods/new"));

    /* As in a container, where the path leads to another folder. */
    REQUIRE(rename("d", "moved") == 0);
    write_text("d/other", "");
    ck_assert(index_may_have(&index, "mods/loose") && !index_may_have(&index, "saves/1"));
    ck_assert_int_eq(index_may_have(&index, "mods/any"), !_i);
    index_close(&index);
    free(bytes);
}

TEST(a_client_cannot_change_the_index) {
    enter_scratch();
    zip_write_one("a.zip", (zip_item){.name = "a"});
    uint64_t size_bytes;
    error error;
    int file = catalog_share(mounted((catalog_options){0}, "a.zip"), &size_bytes, &error);
    ck_assert_int_eq(fcntl(file, F_GETFL) & O_ACCMODE, O_RDONLY);
    int seals = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW;
    ck_assert_int_eq(fcntl(file, F_GET_SEALS) & seals, seals);
}

/* The sanitizers are the judge of each step. */
TEST(damaged_bytes_never_lead_outside_the_index) {
    enter_scratch();
    uint64_t state = 7;
    size_t size_bytes, answer_count = 0;
    char *good = index_bytes(mounted((catalog_options){.watched = true}, random_mounts(&state, 0)),
                             &size_bytes);
    for (int round = 0; round < 400; round++) {
        char *bytes = memcpy(malloc(size_bytes), good, size_bytes);
        for (int i = 0; i < 40; i++) {
            uint32_t word =
                (uint32_t)(random_next(&state) % (i % 4 ? size_bytes / 8 + 2 : UINT32_MAX));
            memcpy(bytes + random_next(&state) % (size_bytes / 4) * 4, &word, sizeof word);
        }
        index_reader index;
        index_open(&index, bytes, size_bytes);
        answer_count += local_list(&index, "**/*") != NULL;
        for (int i = 0; i < 10; i++)
            answer_count +=
                (i % 2 ? local_stat : local_list)(&index, random_path(&state, i % 2 == 0)) != NULL;
        index_close(&index);
        free(bytes);
    }
    free(good);
    ck_assert_uint_gt(answer_count, 1000);
}

/* The hash takes plain text eight bytes at a time, and anything else by characters. */
TEST(two_spellings_hash_alike_if_they_compare_alike_wherever_they_stand) {
    static const char *const words[] = {"k", "K", "\u212a", "\u00e9", "E\u0301", "e", "@",
                                        "`", "[", "{",      "Z",      "z",       "A", "a"};
    enum { COUNT = sizeof words / sizeof *words };
    for (int lead = 0; lead < 18; lead++) {
        for (size_t pair = 0; pair < (size_t)COUNT * COUNT; pair++) {
            const char *a =
                format("%.*s%s/Some/tail.png", lead, "gfx/Tiles/and/MORE", words[pair / COUNT]);
            const char *b =
                format("%.*s%s/some/TAIL.png", lead, "GFX/tiles/AND/more", words[pair % COUNT]);
            REQUIRE((asset_path_hash(a, true) == asset_path_hash(b, true)) ==
                    (asset_path_compare(a, b, true) == 0));
            REQUIRE(asset_path_hash(a, false) != asset_path_hash(b, false));
        }
    }
}
