/* Catalogs as snapshots: copies, shared zips, quick lookups, and many threads at once. */
#include "base/array.h"
#include "files/loose.h"
#include "support/files.h"
#include "support/manifests.h"
#include "support/mounts.h"
#include "support/refusals.h"
#include "support/test.h"
#include "support/zips.h"
#include "world/manifest.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static const catalog_options plain = {0};

static void write_zip(const char *path, const char *text) {
    zip_write_one(path, (zip_item){"a", .bytes = text, .size_bytes = strlen(text)});
}

static entry found(const catalog *catalog, const char *path) {
    entry entry;
    error error;
    REQUIRE(catalog_find(LOOKUP(catalog), path, &entry, &error));
    return entry;
}

TEST(a_copy_changes_alone_and_can_mount_below) {
    enter_scratch();
    write_zip("a.zip", "top");
    write_text("d/a", "bottom");
    write_text("d/b", "only here");
    catalog *first = mounted(plain, "a.zip"), *second = keep_catalog(catalog_copy(first));
    error error;
    ck_assert(catalog_mount(second, "d", &(mount_placing){.below = true}, NULL, &error));
    ck_assert_str_eq(served(second, "a"), "top");
    ck_assert_str_eq(served(second, "b"), "only here");
    catalog_unmount(second, catalog_mount_info(first, 0).id);
    ck_assert_str_eq(served(second, "a"), "bottom");
    ck_assert_str_eq(listed(first, "**", true), "a ");
    ck_assert_str_eq(served(first, "a"), "top");
}

TEST(only_an_unchanged_zip_is_shared_with_the_previous_catalog) {
    enter_scratch();
    write_zip("a.zip", "old");
    catalog *first = mounted(plain, "a.zip"), *same = mounted(plain, ""),
            *later = mounted(plain, "");
    error error;
    ck_assert(catalog_mount(same, "a.zip", &(mount_placing){.previous = first}, NULL, &error));
    ck_assert_ptr_eq(found(same, "a").origin, found(first, "a").origin);
    write_zip("b.zip", "new");
    must_run("mv b.zip a.zip");
    ck_assert(catalog_mount(later, "a.zip", &(mount_placing){.previous = first}, NULL, &error));
    ck_assert_str_eq(served(later, "a"), "new");
    ck_assert_uint_ne(found(later, "a").file_version, found(first, "a").file_version);
}

TEST_CASES(an_entry_names_the_file_that_holds_it, 3) {
    enter_scratch();
    write_zip("a.zip", "text");
    write_text("d/a", "text");
    struct stat status;
    REQUIRE(stat(_i ? "d/a" : "a.zip", &status) == 0);
    entry entry = found(mounted((catalog_options){.watched = _i == 2}, _i ? "d" : "a.zip"), "a");
    ck_assert(entry.device == status.st_dev && entry.inode == status.st_ino);
    ck_assert_uint_eq(entry.file_version, version_of_file(&status));
    ck_assert(!_i || entry.modified_s == status.st_mtime);
}

static int closed_descriptor = -1;

static void note_closed(int descriptor) {
    closed_descriptor = descriptor;
}

TEST(the_last_release_gives_the_descriptor_to_the_closer) {
    enter_scratch();
    write_zip("a.zip", "text");
    origin_close_with(note_closed);
    catalog *catalog = catalog_copy(mounted(plain, ""));
    error error;
    ck_assert(catalog_mount(catalog, "a.zip", NULL, NULL, &error));
    origin *origin = origin_retain(found(catalog, "a").origin);
    catalog_destroy(catalog);
    ck_assert_int_eq(closed_descriptor, -1);
    origin_release(origin);
    ck_assert_int_eq(close(closed_descriptor), 0);
}

static bool count_entry(void *count, const entry *entry, error *error) {
    (void)entry, (void)error;
    ++*(size_t *)count;
    return true;
}

static const char *flags_of(const lookup *lookup, bool done) {
    return format("%s%s%s",
                  lookup->gave_up ? "gave up"
                  : done          ? "found"
                                  : "missing",
                  lookup->unwatched ? ", unwatched" : "",
                  lookup->unwatched_pattern ? " pattern" : "");
}

static const char *quickly(const catalog *catalog, const char *text) {
    lookup lookup = {.catalog = catalog, .quick = true};
    entry entry;
    error error;
    size_t count = 0;
    bool done = strchr(text, '*') ? catalog_match(&lookup, text, false, count_entry, &count, &error)
                                  : catalog_find(&lookup, text, &entry, &error);
    REQUIRE(!lookup.gave_up || (!done && count == 0));
    return flags_of(&lookup, done);
}

TEST(a_quick_lookup_in_a_zip_gives_up_only_on_much_work) {
    enter_scratch();
    zip_builder zip = {0};
    for (int i = 0; i < 5000; i++)
        zip_add_text(&zip, format("%s/%d", i < 100 ? "few" : "many", i), "");
    zip_write(&zip, "a.zip");
    catalog *catalog = mounted(plain, "a.zip");
    ck_assert_str_eq(quickly(catalog, "many/4999"), "found");
    ck_assert_str_eq(quickly(catalog, "few/none"), "missing");
    ck_assert_str_eq(quickly(catalog, "few/*"), "found");
    ck_assert_str_eq(quickly(catalog, "many/499*"), "found");
    ck_assert_str_eq(quickly(catalog, "**/none"), "gave up");
    ck_assert_str_eq(quickly(mounted(plain, "a.zip a.zip a.zip"), "many/none"), "gave up");
}

TEST(a_quick_lookup_never_reads_a_folder_or_waits_for_the_disk) {
    enter_scratch();
    write_text("d/a", "");
    write_zip("a.zip", "");
    catalog *unwatched = mounted(plain, "a.zip d::in");
    catalog *watched = mounted((catalog_options){.watched = true}, "d");
    struct stat status;
    bool has_caches = loose_stat_cached(found(unwatched, "in/a").origin, "a", &status);
    ck_assert_str_eq(quickly(unwatched, "in/a"),
                     has_caches ? "found, unwatched" : "gave up, unwatched");
    ck_assert_str_eq(quickly(unwatched, "a"), "found");
    write_text("d/new", "");
    ck_assert_str_eq(quickly(unwatched, "in/*"), "gave up, unwatched pattern");
    ck_assert_str_eq(quickly(watched, "new"), "gave up");
    refuse_call(SYS_openat2, 0, ANY_VALUE, ENOSYS);
    ck_assert_str_eq(quickly(unwatched, "in/a"), "gave up, unwatched");
    ck_assert_str_eq(quickly(watched, "a"), "found");
    ck_assert_str_eq(quickly(watched, "*"), "found");
}

static bool count_needy(void *count, const entry *entry, error *error) {
    (void)error;
    *(size_t *)count += entry->has_needs;
    return true;
}

TEST(a_small_set_is_quick_and_a_large_one_is_not) {
    enter_scratch();
    zip_builder zip = {0};
    const char *names = "\"few/0\"";
    for (int i = 0; i < 2000; i++) {
        zip_add_text(&zip, format("%s/%d", i < 64 ? "few" : "many", i), "");
        names = i < 64 ? format("%s, \"few/%d\"", names, i) : names;
    }
    zip_write(&zip, "a.zip");
    write_text(
        "m.json",
        format("{\"version\": 1, \"assets\": {\"few/0\": {\"needs\": [\"few/1\"]}}, \"groups\": "
               "{\"few\": [%s], \"many\": [\"many/*\"]}}",
               names));
    catalog *catalog = mounted(plain, "a.zip");
    buffer problems = {0};
    manifest *manifest = load_without_roots(&(const char *){"m.json"}, 1, catalog, &problems);
    ck_assert_msg(manifest, "%s", problems.data);
    lookup lookup = {.catalog = catalog, .quick = true};
    size_t count = 0;
    error error;
    ck_assert(manifest_expand(manifest, &lookup, LEASE_GROUP, "few", count_needy, &count, &error));
    ck_assert_uint_eq(count, 1);
    ck_assert(
        !manifest_expand(manifest, &lookup, LEASE_GROUP, "many", count_needy, &count, &error));
    ck_assert(lookup.gave_up);
    manifest_destroy(manifest);
    buffer_free(&problems);
}

typedef struct writer {
    const catalog *catalog;
    int number;
} writer;

/* Renames its own file again and again, and must see each name at once. */
static void *rename_and_look(void *user) {
    const writer *writer = user;
    char old[40], new[40], text[40];
    snprintf(old, sizeof old, "d/%d", writer->number);
    for (int i = 0; i < 150; i++) {
        snprintf(new, sizeof new, "d/file-%d-%d", writer->number, i);
        REQUIRE(rename(old, new) == 0);
        memcpy(old, new, sizeof old);
        snprintf(text, sizeof text, "FILE-%d-%d", writer->number, i);
        size_t count = 0;
        error error;
        REQUIRE(i % 2 ? found(writer->catalog, text).origin != NULL
                      : catalog_match(LOOKUP(writer->catalog), text, false, count_entry, &count,
                                      &error) &&
                            count == 1);
    }
    return NULL;
}

TEST(threads_share_an_unwatched_folder_and_each_sees_the_disk_as_it_is) {
    enter_scratch();
    must_run("mkdir d; touch d/0 d/1 d/2");
    catalog *catalog = mounted((catalog_options){.ignore_case = true}, "d");
    writer writers[] = {{catalog, 0}, {catalog, 1}, {catalog, 2}};
    pthread_t threads[COUNT_OF(writers)];
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        REQUIRE(pthread_create(&threads[i], NULL, rename_and_look, &writers[i]) == 0);
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        pthread_join(threads[i], NULL);
    ck_assert_str_eq(listed(catalog, "*", false), "file-0-149 file-1-149 file-2-149 ");
}
