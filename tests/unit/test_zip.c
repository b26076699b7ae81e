/* The zip index and the reader, on ordinary, odd and damaged archives. */
#include "base/array.h"
#include "files/disk.h"
#include "files/entry.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/mounts.h"
#include "support/test.h"
#include "support/zips.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const unsigned methods[] = {AS_STORED, AS_DEFLATE, AS_ZSTD};

static catalog *the_zip(void) {
    return mounted((catalog_options){0}, "a.zip");
}

static entry found(catalog *catalog, const char *path) {
    entry entry;
    error error;
    ck_assert_msg(catalog_find(LOOKUP(catalog), path, &entry, &error), "%s", error.text);
    entry.path = path;
    return entry;
}

static error refusal(const char *spec) {
    error error;
    ck_assert(!catalog_mount(mounted((catalog_options){0}, ""), spec, NULL, NULL, &error));
    REQUIRE_TEXT(error.text, spec);
    return error;
}

static void require_pattern(reader *reader, const entry *entry, uint64_t seed, size_t room_bytes) {
    buffer bytes = {0};
    error error;
    ck_assert_msg(read_in_slices(reader, entry, room_bytes, &bytes, &error), "%s", error.text);
    ck_assert(is_pattern(bytes.data, seed, entry->size_bytes));
    buffer_free(&bytes);
}

TEST_CASES(every_size_reads_the_same_in_any_room, 3) {
    static const size_t sizes[] = {0, 1, 8192, 8193, 131072, 262143, 262144, 262145, 700001};
    enter_scratch();
    zip_builder zip = {0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        zip_add(&zip, (zip_item){format("%zu", i), .seed = i, .size_bytes = sizes[i],
                                 .method = methods[_i]});
    zip_write(&zip, "a.zip");
    catalog *catalog = the_zip();
    reader *reader = reader_create();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        entry entry = found(catalog, format("%zu", i));
        ck_assert_uint_eq(entry.size_bytes, sizes[i]);
        const size_t rooms[] = {sizes[i] < 10000 ? 1 : 4099, 262144, 1 << 20};
        for (size_t room = 0; room < COUNT_OF(rooms); room++)
            require_pattern(reader, &entry, i, rooms[room]);
    }
    reader_destroy(reader);
}

TEST_CASES(a_small_entry_takes_one_read_and_one_slice, 3) {
    enter_scratch();
    zip_builder zip = {0};
    zip_add(&zip, (zip_item){"a", .size_bytes = _i ? 200000 : 4000, .method = methods[_i]});
    zip_add(&zip, (zip_item){"next", .size_bytes = 1000});
    zip_write(&zip, "a.zip");
    entry entry = found(the_zip(), "a");
    static char room[262144];
    size_t made_bytes;
    error error;
    reader *reader = reader_create();
    reader_start(reader, &entry);
    uint64_t reads = faults_calls(FAULT_READ);
    ck_assert_int_eq(reader_slice(reader, room, sizeof room, true, &made_bytes, &error),
                     READER_DONE);
    ck_assert_uint_eq(faults_calls(FAULT_READ) - reads, 1);
    reader_destroy(reader);
}

TEST_CASES(an_entry_that_is_not_cached_arrives_after_a_fetch, 4) {
    enter_scratch();
    zip_write_one("a.zip", (zip_item){"a", .size_bytes = 2000000, .method = methods[_i % 3]});
    write_pattern("d/a", 0, 2000000);
    entry entry = found(mounted((catalog_options){0}, _i < 3 ? "a.zip" : "d"), "a");
    int file = open(_i < 3 ? "a.zip" : "d/a", O_RDONLY);
    ck_assert(fdatasync(file) == 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    reader *reader = reader_create();
    require_pattern(reader, &entry, 0, 262144);
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    entry_fetch(&entry);
    require_pattern(reader, &entry, 0, 262144);
    reader_destroy(reader);
}

TEST(the_disk_is_kept_ahead_of_a_reader_that_has_missed) {
    enum { STEP_BYTES = 1 << 20 };
    static char out[STEP_BYTES];
    enter_scratch();
    zip_write_one("a.zip", (zip_item){"a", .size_bytes = 6 * STEP_BYTES});
    entry entry = found(mounted((catalog_options){0}, "a.zip"), "a");
    origin *zip = entry.origin;
    ck_assert(!disk_wants_ahead(zip));
    disk_fetch(&entry, 0, 100);
    ck_assert(disk_wants_ahead(zip));
    disk_read_ahead(zip);
    ck_assert(!disk_wants_ahead(zip));
    disk_read(zip, zip->descriptor, out, sizeof out, 4 * STEP_BYTES, true);
    ck_assert_msg(!disk_wants_ahead(zip), "a stray read counts as part of the run");
    disk_read(zip, zip->descriptor, out, sizeof out, 0, true);
    ck_assert(disk_wants_ahead(zip));
}

TEST_CASES(what_surrounds_the_entries_does_not_matter, 2 * 5) {
    const zip_builder shapes[] = {{0},
                                  {.before = "#!/bin/sh\nexit\n"},
                                  {.comment = "PK\5\6 is how a zip ends, but this one does not"},
                                  {.after = "padding"},
                                  {.before = "stub", .comment = "both"}};
    enter_scratch();
    zip_builder zip = shapes[_i / 2];
    zip.zip64 = _i % 2;
    zip_add(&zip, (zip_item){"piped", .bytes = "one", .size_bytes = 3, .method = AS_DEFLATE,
                             .descriptor = true});
    zip_add(&zip,
            (zip_item){"padded", .bytes = "two", .size_bytes = 3, .local_extra_bytes = 60000});
    zip_write(&zip, "a.zip");
    ck_assert_str_eq(served(the_zip(), "piped"), "one");
    ck_assert_str_eq(served(the_zip(), "padded"), "two");
}

TEST(names_are_read_as_their_writers_meant_them) {
    enter_scratch();
    zip_builder zip = {0};
    const char *names[] = {"win\\dows.txt", "./dot//slash", "caf\x82\xdb", "naïve", "empty/", "/"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        zip_add_text(&zip, names[i], "");
    zip_add(&zip, (zip_item){"??", .unicode_name = "日本"});
    zip_add(&zip, (zip_item){"bare", .mode = S_IFDIR});
    zip_add_text(&zip, "twice", "first");
    zip_add_text(&zip, "twice", "second");
    zip_write(&zip, "a.zip");
    catalog *catalog = the_zip();
    ck_assert_str_eq(listed(catalog, "**", true),
                     "bare/ café█ dot/ dot/slash empty/ naïve twice win/ win/dows.txt 日本 ");
    ck_assert_str_eq(served(catalog, "twice"), "second");
    ck_assert_str_eq(catalog_mount_info(catalog, 0).left_out, "");
}

TEST(a_name_that_leaves_the_mount_or_passes_a_limit_is_left_out) {
    enter_scratch();
    zip_builder zip = {0};
    char *deep = format("%*s", 2 * CONTENT_DEPTH + 1, "");
    for (size_t i = 0; deep[i]; i++)
        deep[i] = i % 2 ? '/' : 'd';
    const char *names[] = {"../up",
                           "a/../../up",
                           "..\\up",
                           "/../up",
                           "C:\\up",
                           "",
                           ".",
                           deep,
                           format("%0*d", CONTENT_PATH_BYTES + 1, 0),
                           format("%060000d", 0)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        zip_add_text(&zip, names[i], "bad");
    zip_add(&zip, (zip_item){"zero\0byte", .name_bytes = 9});
    zip_add_text(&zip, "a..b", "good");
    zip_write(&zip, "a.zip");
    catalog *catalog = mounted((catalog_options){0}, "a.zip::in");
    ck_assert_str_eq(listed(catalog, "**", true), "in/ in/a..b ");
    size_t lines = 0;
    for (const char *at = catalog_mount_info(catalog, 0).left_out; *at; at++)
        lines += *at == '\n';
    ck_assert_uint_eq(lines, COUNT_OF(names) + 1);
}

TEST(more_entries_than_the_count_can_hold_are_all_there) {
    enter_scratch();
    zip_builder zip = {0};
    for (int i = 0; i < 66000; i++)
        zip_add_text(&zip, format("%d", i), i == 65999 ? "last" : "");
    zip_write(&zip, "a.zip");
    catalog *catalog = the_zip();
    ck_assert_uint_eq(catalog_mount_info(catalog, 0).entry_count, 66000);
    ck_assert_str_eq(served(catalog, "65999"), "last");
}

/* A frame that declares a 256 MiB window, and one in the format of zstd 0.7. */
static const char wide_frame[] = "\x28\xb5\x2f\xfd\x00\x90\x09\x00\x00x";
static const char old_frame[] = "\x27\xb5\x2f\xfd\x20\x01\x40\x00\x01x\xc0\x00\x00";

static const struct {
    zip_item item;
    assetd_status status;
    const char *cause;
} bad_entries[] = {
    {{.encrypted = true}, ASSETD_UNSUPPORTED, "encrypted"},
    {{.method = 12}, ASSETD_UNSUPPORTED, "method 12 (bzip2)"},
    {{.mode = S_IFLNK | 0777}, ASSETD_UNSUPPORTED, "symbolic link"},
    {{.crc_error = 1}, ASSETD_DAMAGED, "CRC"},
    {{.method = AS_DEFLATE, .crc_error = 1}, ASSETD_DAMAGED, "CRC"},
    {{.method = AS_ZSTD, .crc_error = 1}, ASSETD_DAMAGED, "CRC"},
    {{.offset_error = 1}, ASSETD_DAMAGED, "header"},
    {{.offset_error = INT64_MAX}, ASSETD_DAMAGED, "outside"},
    {{.stored_error = INT64_MAX}, ASSETD_DAMAGED, "outside"},
    {{.size_error = 1}, ASSETD_DAMAGED, "size"},
    {{.method = AS_DEFLATE, .size_error = 1}, ASSETD_DAMAGED, "too soon"},
    {{.method = AS_DEFLATE, .size_error = -1}, ASSETD_DAMAGED, "more than"},
    {{.method = AS_DEFLATE, .stored_error = -9}, ASSETD_DAMAGED, "too soon"},
    {{.method = AS_DEFLATE, .size_error = INT64_MAX}, ASSETD_DAMAGED, "cannot expand"},
    {{.method = AS_ZSTD, .size_error = 1}, ASSETD_DAMAGED, "too soon"},
    {{.method = AS_ZSTD, .size_error = -1}, ASSETD_DAMAGED, "more than"},
    {{.method = AS_ZSTD, .stored_error = -9}, ASSETD_DAMAGED, "too soon"},
    {{.method = AS_ZSTD, .size_error = INT64_MAX}, ASSETD_DAMAGED, "cannot expand"},
    {{.method = AS_ZSTD, .packed = wide_frame, .packed_bytes = 10}, ASSETD_LIMIT, "128 MiB"},
    {{.method = AS_ZSTD, .packed = old_frame, .packed_bytes = 13}, ASSETD_DAMAGED, "not a zstd"},
};

TEST_CASES(a_bad_entry_fails_alone_with_its_cause, COUNT_OF(bad_entries)) {
    enter_scratch();
    zip_builder zip = {.zip64 = true};
    zip_item bad = bad_entries[_i].item;
    for (int i = 0; i < 2; i++) {
        bad.name = i ? "large" : "small";
        bad.size_bytes = i ? 300000 : 3000;
        zip_add(&zip, bad);
    }
    zip_add(&zip, (zip_item){"good", .size_bytes = 3000,
                             .method = bad.method == AS_ZSTD ? AS_ZSTD : AS_DEFLATE});
    zip_write(&zip, "a.zip");
    catalog *catalog = the_zip();
    reader *reader = reader_create();
    for (int i = 0; i < 2; i++) {
        entry entry = found(catalog, i ? "large" : "small");
        ck_assert_uint_le(entry.size_bytes, 300001);
        buffer bytes = {0};
        error error;
        ck_assert(!read_in_slices(reader, &entry, 262144, &bytes, &error));
        ck_assert_int_eq(error.status, bad_entries[_i].status);
        REQUIRE_TEXT(error.text, format("a.zip: \"%s\": ", entry.path));
        REQUIRE_TEXT(error.text, bad_entries[_i].cause);
        buffer_free(&bytes);
        entry = found(catalog, "good");
        require_pattern(reader, &entry, 0, 1000);
    }
    reader_destroy(reader);
}

TEST_CASES(a_slice_ends_even_when_its_input_makes_nothing, 2) {
    enter_scratch();
    buffer packed = {0};
    while (packed.size_bytes < 1000000)
        buffer_add(&packed, _i ? "\x28\xb5\x2f\xfd\x20\0\1\0\0" : "\0\0\0\xff\xff", _i ? 9 : 5);
    buffer_add(&packed, _i ? "\x28\xb5\x2f\xfd\x20\1\x09\0\0x" : "\1\1\0\xfe\xffx", _i ? 10 : 6);
    zip_write_one("a.zip", (zip_item){"a", .bytes = "x", .size_bytes = 1, .method = methods[_i + 1],
                                      .packed = packed.data, .packed_bytes = packed.size_bytes});
    buffer_free(&packed);
    entry entry = found(the_zip(), "a");
    char room[1];
    size_t made_bytes;
    error error;
    reader *reader = reader_create();
    reader_start(reader, &entry);
    ck_assert_int_eq(reader_slice(reader, room, 1, true, &made_bytes, &error), READER_MORE);
    reader_destroy(reader);
    ck_assert_str_eq(served(the_zip(), "a"), "x");
}

TEST_CASES(no_flipped_bit_gives_wrong_bytes, 3) {
    enter_scratch();
    const char *text = "the quick brown fox, the quick brown dog, the quick brown end";
    zip_write_one(
        "a.zip", (zip_item){"a", .bytes = text, .size_bytes = strlen(text), .method = methods[_i]});
    size_t size_bytes, refused = 0;
    char *bytes = read_file("a.zip", &size_bytes);
    int file = open("a.zip", O_WRONLY);
    for (size_t at = 0; at < size_bytes; at++) {
        REQUIRE(pwrite(file, &(char){(char)(bytes[at] ^ 1 << at % 8)}, 1, (off_t)at) == 1);
        catalog *catalog = catalog_create(NULL);
        error error;
        const char *got =
            catalog_mount(catalog, "a.zip", NULL, NULL, &error) ? served(catalog, "a") : ":";
        REQUIRE(strcmp(got, text) == 0 || strstr(got, ": a.zip") || strstr(got, "no asset") ||
                *got == ':');
        refused += strcmp(got, text) != 0;
        catalog_destroy(catalog);
        REQUIRE(pwrite(file, bytes + at, 1, (off_t)at) == 1);
    }
    ck_assert_uint_gt(refused, 50);
}

TEST(what_is_no_whole_zip_is_refused_by_name) {
    enter_scratch();
    write_text("empty", "");
    write_text("text", "this is no zip, though it is long enough");
    ck_assert_int_eq(mkfifo("fifo", 0600), 0);
    REQUIRE_TEXT(refusal("empty").text, "is empty");
    REQUIRE_TEXT(refusal("text").text, "not a zip");
    REQUIRE_TEXT(refusal("fifo").text, "neither");
    ck_assert_int_eq(refusal("missing").status, ASSETD_NOT_FOUND);

    zip_write_one("inner.zip", (zip_item){.name = "inner"});
    zip_item inner = {.name = "inner.zip"};
    inner.bytes = read_file("inner.zip", &inner.size_bytes);
    zip_write_one("a.zip", inner);
    size_t size_bytes;
    char *bytes = read_file("a.zip", &size_bytes);
    write_file("cut.zip", bytes, size_bytes - 30);
    REQUIRE_TEXT(refusal("cut.zip").text, "cut short");

    zip_write(&(zip_builder){0}, "a.zip");
    ck_assert_str_eq(listed(the_zip(), "**", true), "");
}

TEST(archives_built_to_exhaust_are_refused) {
    enter_scratch();
    zip_builder zip = {.zip64 = true};
    zip_add_text(&zip, "a", "");
    zip.count = CONTENT_ENTRIES + 1;
    zip_write(&zip, "many.zip");
    ck_assert_int_eq(refusal("many.zip").status, ASSETD_LIMIT);

    zip_add(&zip, (zip_item){"first", .size_bytes = 100000});
    for (int i = 0; i < 2 * CONTENT_OVERLAP; i++)
        zip_add(&zip, (zip_item){format("%d", i), .size_error = 100000, .stored_error = 100000,
                                 .offset_error = -(int64_t)zip.body.size_bytes});
    zip_write(&zip, "overlap.zip");
    REQUIRE_TEXT(refusal("overlap.zip").text, "overlap more");

    char *deep = format("%4000s", "");
    for (size_t i = 0; deep[i]; i++)
        deep[i] = i > 3750 && i % 2 == 0 ? '/' : 'd';
    for (int i = 0; i < 100; i++)
        zip_add_text(&zip, format("%d%s", i, deep), "");
    zip_write(&zip, "deep.zip");
    REQUIRE_TEXT(refusal("deep.zip").text, "imply folders");
}

/* Indexing would first meet the limit on the room that folders take, with another message. */
TEST(implied_folders_are_counted_before_they_are_indexed) {
    enter_scratch();
    char name[2 * CONTENT_DEPTH + 8];
    zip_builder zip = {0};
    for (int i = 0; i <= CONTENT_ENTRIES / CONTENT_DEPTH; i++) {
        char *end = name + sprintf(name, "%d", i);
        for (int depth = 1; depth < CONTENT_DEPTH; depth++)
            end = stpcpy(end, "/d");
        zip_add_text(&zip, name, "");
    }
    zip_write(&zip, "many.zip");
    REQUIRE_TEXT(refusal("many.zip").text, "the limit of 4000000 files and folders");
}

TEST(a_folder_that_names_come_back_to_counts_once) {
    enter_scratch();
    char name[2 * CONTENT_DEPTH + 8];
    zip_builder zip = {0};
    for (int i = 0; i < CONTENT_ENTRIES / 120; i++) {
        char *end = name;
        for (int depth = 1; depth < CONTENT_DEPTH; depth++)
            end = stpcpy(end, i % 2 ? "a/" : "b/");
        sprintf(end, "%d", i);
        zip_add_text(&zip, name, "x");
    }
    zip_write(&zip, "a.zip");
    ck_assert_str_eq(served(the_zip(), name), "x");
}

TEST(a_pack_that_is_renamed_over_still_serves_and_one_cut_in_place_says_so) {
    enter_scratch();
    zip_write_one("a.zip", (zip_item){"a", .bytes = "old", .size_bytes = 3});
    catalog *old = the_zip();
    zip_write_one("b.zip", (zip_item){"a", .bytes = "new", .size_bytes = 3});
    ck_assert_int_eq(rename("b.zip", "a.zip"), 0);
    ck_assert_str_eq(served(old, "a"), "old");
    catalog *fresh = the_zip();
    ck_assert_uint_ne(found(old, "a").version, found(fresh, "a").version);
    ck_assert_int_eq(truncate("a.zip", 32), 0);
    REQUIRE_TEXT(served(fresh, "a"), "overwritten after it was mounted");
}

static bool read_entry(void *reader, const entry *entry, error *error) {
    buffer bytes = {0};
    bool done = read_in_slices(reader, entry, 50000, &bytes, error);
    REQUIRE(!done || is_pattern(bytes.data, 7, 90000));
    buffer_free(&bytes);
    return done;
}

TEST_CASES(any_allocation_or_read_may_fail, FAULT_KINDS) {
    enter_scratch();
    zip_builder zip = {.zip64 = true};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        zip_add(&zip, (zip_item){format("z/%zu", i), .seed = 7, .size_bytes = 90000,
                                 .method = methods[i]});
    zip_add_text(&zip, "../out", "");
    zip_write(&zip, "a.zip");
    write_pattern("d/loose/a", 7, 90000);
    uint64_t nth = 0;
    for (bool came = true; came;) {
        faults_arm(_i, ++nth);
        error error = {.status = ASSETD_NO_MEMORY};
        catalog *catalog = catalog_create(NULL);
        reader *reader = reader_create();
        bool done = catalog && reader && catalog_mount(catalog, "a.zip", NULL, NULL, &error) &&
                    catalog_mount(catalog, "d::under/here", NULL, NULL, &error) &&
                    catalog_match(LOOKUP(catalog), "**", false, read_entry, reader, &error);
        came = faults_disarm(_i);
        ck_assert_msg(done != came, "call %d", (int)nth);
        ck_assert(done || error.status == (_i == FAULT_READ ? ASSETD_IO : ASSETD_NO_MEMORY));
        reader_destroy(reader);
        catalog_destroy(catalog);
    }
    ck_assert_uint_gt(nth, 10);
}
