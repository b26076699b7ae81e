/* Names in zips as real programs write them: links, code pages, slashes, and times. */
#include "base/array.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/mounts.h"
#include "support/test.h"
#include "support/zips.h"

#include <stdlib.h>
#include <sys/stat.h>

static const catalog_options plain = {0};

static zip_item link_item(const char *name, const char *target) {
    return (zip_item){name, .bytes = target, .size_bytes = strlen(target), .mode = S_IFLNK | 0777};
}

/* `links` is NAME=TARGET, with spaces between. */
static void write_links(const char *links, int host) {
    enter_scratch();
    zip_builder zip = {0};
    for (char *target, *rest = format("%s", links); (target = strsep(&rest, " "));) {
        const char *name = strsep(&target, "=");
        zip_item item = link_item(name, target);
        item.host = host;
        item.method = zip.count % 2 ? AS_DEFLATE : AS_STORED;
        zip_add(&zip, item);
    }
    zip_add_text(&zip, "real/a", "hello");
    zip_write(&zip, "a.zip");
}

TEST_CASES(a_link_stands_for_what_it_leads_to, 2) {
    write_links(
        "chain=file file=real/a folder=./real/ real/b=a through=folder/b x/up=../folder/../file",
        _i ? FROM_MACOS : FROM_UNIX);
    catalog *catalog = mounted(plain, "a.zip::in");
    const char *paths[] = {"chain", "file", "folder/a", "folder/b", "through", "x/up"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        ck_assert_str_eq(served(catalog, format("in/%s", paths[i])), "hello");
    ck_assert_str_eq(listed(catalog, "in/*", true),
                     "in/chain in/file in/folder/ in/real/ in/through in/x/ ");
    ck_assert_uint_eq(catalog_mount_info(catalog, 0).entry_count, 8);
}

TEST(a_link_stays_within_its_zip) {
    write_links(
        "out=../other absolute=/real/a back=../in/real/a ping=pong pong=ping none=nothing empty=",
        FROM_UNIX);
    write_text("d/other", "in another mount");
    catalog *catalog = mounted(plain, "d a.zip::in");
    const char *paths[] = {"out", "absolute", "back", "ping", "pong", "none", "empty"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        REQUIRE_TEXT(served(catalog, format("in/%s", paths[i])),
                     "link that leads to nothing in its zip");
}

TEST(a_link_to_a_folder_above_is_not_listed) {
    write_links("real/up=.. real/here=. real/to=../other other/back=../real", FROM_UNIX);
    ck_assert_str_eq(listed(mounted(plain, "a.zip"), "**", true),
                     "other/ other/back/ other/back/a real/ real/a real/to/ ");
}

TEST(links_that_multiply_folders_meet_a_limit) {
    const char *links = "30/end=../real/a";
    for (int i = 0; i < 30; i++)
        links = format("%s %d/left=../%d %d/right=../%d", links, i, i + 1, i, i + 1);
    write_links(links, FROM_UNIX);
    error error;
    ck_assert(!catalog_mount(mounted(plain, ""), "a.zip", NULL, NULL, &error));
    ck_assert_int_eq(error.status, ASSETD_LIMIT);
}

TEST(any_allocation_for_links_may_fail) {
    write_links("file=real/a folder=real", FROM_UNIX);
    uint64_t nth = 0;
    for (bool came = true; came;) {
        catalog *catalog = catalog_create(NULL);
        error error;
        faults_arm(FAULT_ALLOCATION, ++nth);
        bool done = catalog_mount(catalog, "a.zip", NULL, NULL, &error);
        came = faults_disarm(FAULT_ALLOCATION);
        ck_assert(done ? strcmp(listed(catalog, "f**", false), "file folder/a ") == 0
                       : error.status == ASSETD_NO_MEMORY);
        catalog_destroy(catalog);
    }
    ck_assert_uint_gt(nth, 10);
}

static const struct {
    catalog_options options;
    const char *stored, *meant;
} pages[] = {
    {{.code_page = "shift-jis"}, "data\\\x88\xea\x97\x97\x95\\", "data/一覧表"},
    {{.code_page = "Shift_JIS"}, "\x95\\\x8e\xa6.txt", "表示.txt"},
    {{.code_page = "gbk"}, "\xb5\xd8\xcd\xbc/\xd5\\", "地图/誠"},
    {{.code_page = "gbk"}, "\xcd\xbc.png", "图.png"}, /* valid UTF-8 too */
    {{.code_page = "cp866"}, "\xaa\xa0\xe0\xe2\xa0", "карта"},
    {{.code_page = "shift-jis"}, "caf\x82", "café"}, /* not Shift-JIS, so 437 */
    {{.code_page = ""}, "data/\x95\\", "data/ò＼"},
};

TEST_CASES(a_setting_names_the_code_page, COUNT_OF(pages)) {
    enter_scratch();
    zip_builder zip = {0};
    zip_add(&zip,
            (zip_item){pages[_i].stored, .bytes = "A", .size_bytes = 1, .host = FROM_WINDOWS});
    zip_add(&zip, (zip_item){"é", .host = FROM_WINDOWS, .says_utf8 = true});
    zip_add(&zip, (zip_item){"ü", .host = FROM_MACOS});
    zip_write(&zip, "a.zip");
    catalog *catalog = mounted(pages[_i].options, "a.zip");
    ck_assert_str_eq(served(catalog, pages[_i].meant), "A");
    ck_assert_str_eq(format("%s%s", served(catalog, "é"), served(catalog, "ü")), "");
    ck_assert_uint_eq(catalog_mount_info(catalog, 0).entry_count, 3);
}

TEST_CASES(a_code_page_that_is_none_is_refused, 2) {
    write_links("a=b", FROM_UNIX);
    catalog *catalog = mounted(_i ? (catalog_options){.code_page = "utf-16"}
                                  : (catalog_options){.code_page = "klingon"},
                               "");
    error error;
    ck_assert(!catalog_mount(catalog, "a.zip", NULL, NULL, &error));
    REQUIRE_TEXT(error.text, "is not a code page");
}

TEST(a_leading_slash_is_dropped) {
    enter_scratch();
    zip_builder zip = {0};
    const char *names[] = {"/", "/gfx/", "/gfx/a.png", "\\gfx\\b.png", "//gfx/c.png"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        zip_add_text(&zip, names[i], "");
    zip_write(&zip, "a.zip");
    catalog *catalog = mounted(plain, "a.zip");
    ck_assert_str_eq(listed(catalog, "**", true), "gfx/ gfx/a.png gfx/b.png gfx/c.png ");
    ck_assert_str_eq(catalog_mount_info(catalog, 0).left_out, "");
}

TEST(an_entry_has_its_own_local_time) {
    enter_scratch();
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    zip_builder zip = {0};
    uint32_t winter = 40U << 25 | 12U << 11 | 34U << 5 | 28; /* 1 January 2020, 12:34:56 */
    zip_add(&zip, (zip_item){"d/winter", .dos_time = winter});
    zip_add(&zip, (zip_item){"d/summer", .dos_time = winter + (6U << 21)});
    zip_write(&zip, "a.zip");
    lookup lookup = {.catalog = mounted(plain, "a.zip")};
    const char *paths[] = {"d/winter", "d/summer", "d"};
    const int64_t times_s[] = {1577878496, 1593599696, 0};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        entry entry;
        error error;
        ck_assert(catalog_stat(&lookup, paths[i], &entry, &error));
        ck_assert_int_eq(entry.modified_s, times_s[i]);
        ck_assert_str_eq(entry.mount, "a.zip");
    }
}
