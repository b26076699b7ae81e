/* Overlays, paths, patterns, the near match, and loose files with their links. */
#include "base/array.h"
#include "files/encoding.h"
#include "index/path.h"
#include "mounts/mount.h"
#include "support/files.h"
#include "support/mounts.h"
#include "support/refusals.h"
#include "support/test.h"
#include "support/zips.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static const catalog_options plain = {0};

enum { IN_ZIP, IN_DIRECTORY, IN_WATCHED_DIRECTORY, PLACES };

/* Each file holds its own name. */
static catalog *holding(int place, bool ignore_case, const char *names) {
    enter_scratch();
    zip_builder zip = {0};
    for (char *name, *rest = format("%s", names); (name = strsep(&rest, " "));) {
        zip_add_text(&zip, name, name);
        write_text(format("d/%s", name), name);
    }
    zip_write(&zip, "a.pk3");
    catalog_options options = {.ignore_case = ignore_case,
                               .watched = place == IN_WATCHED_DIRECTORY};
    return mounted(options, place == IN_ZIP ? "a.pk3" : "d");
}

TEST(a_later_mount_overrides_until_it_is_unmounted) {
    catalog *catalog = holding(IN_ZIP, false, "a b/c");
    write_text("mod/a", "modded");
    write_text("mod/b/d", "added");
    uint32_t id;
    error error;
    ck_assert(catalog_mount(catalog, "mod", NULL, &id, &error));
    ck_assert_str_eq(served(catalog, "a"), "modded");
    ck_assert_str_eq(listed(catalog, "**", true), "a b/ b/c b/d ");
    ck_assert(catalog_mount_has(catalog, 0, "a") && !catalog_mount_has(catalog, 0, "b/d"));
    entry entry;
    ck_assert(catalog_find(LOOKUP(catalog), "a", &entry, &error));
    entry.path = "a";
    origin_retain(entry.origin);
    catalog_unmount(catalog, id);
    ck_assert_str_eq(served(catalog, "a"), "a");

    buffer bytes = {0};
    reader *reader = reader_create();
    ck_assert(read_in_slices(reader, &entry, 2, &bytes, &error));
    ck_assert_str_eq(bytes.data, "modded");
    origin_release(entry.origin);
    reader_destroy(reader);
    buffer_free(&bytes);
}

TEST_CASES(a_prefix_puts_a_mount_in_a_folder, 2) {
    holding(IN_ZIP, false, "a");
    catalog *catalog = mounted(plain, _i ? "d::/mods//one/" : "a.pk3::mods/one");
    ck_assert_str_eq(served(catalog, "./mods/one//a"), "a");
    ck_assert_str_eq(listed(catalog, "**", true), "mods/ mods/one/ mods/one/a ");
    REQUIRE_TEXT(served(catalog, "a"), "no asset");
    REQUIRE_TEXT(served(catalog, "mods/one"), "that is a folder");
    char path[64];
    ck_assert_int_eq(catalog_path_of_file(catalog, "d/../d/a", path, sizeof path), _i);
    ck_assert(!_i || strcmp(path, "mods/one/a") == 0);
    error error;
    ck_assert(!catalog_mount(catalog, "d::../up", NULL, NULL, &error));
    REQUIRE_TEXT(error.text, "prefix");
}

TEST_CASES(a_path_cannot_leave_its_mount, PLACES) {
    catalog *catalog = holding(_i, false, "a/b");
    const char *paths[] = {"../a.pk3", "a/../../a.pk3", "a/..", "/etc/passwd", "a\\b"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        REQUIRE_TEXT(served(catalog, paths[i]), format("%d: the path", ASSETD_INVALID));
        REQUIRE_TEXT(listed(catalog, paths[i], true), format("%d: the path", ASSETD_INVALID));
    }
    REQUIRE_TEXT(served(catalog, format("%04097d", 0)), "limit of 4096");
    REQUIRE_TEXT(served(catalog, format("%04096d", 0)), "no asset");
}

TEST_CASES(a_miss_names_the_near_match, PLACES) {
    catalog *catalog = holding(_i, false, "textures/wall.tga textures/floor.tga sons/été.ogg");
    const char *slips[] = {"Textures/Wall.TGA", "textures/wal.tga", "texturs/wall.tga",
                           "textures/wall.jpeg", "textures/wall"};
    for (size_t i = 0; i < COUNT_OF(slips); i++)
        ck_assert_str_eq(
            served(catalog, slips[i]),
            format("4: no asset \"%s\"; did you mean \"textures/wall.tga\"?", slips[i]));
    REQUIRE_TEXT(served(catalog, "sons/ÉTÉ.ogg"), "did you mean \"sons/été.ogg\"");
    ck_assert_str_eq(served(catalog, "textures/sky.tga"), "4: no asset \"textures/sky.tga\"");
    REQUIRE_TEXT(served(mounted(plain, ""), "a"), "nothing is mounted");
}

TEST_CASES(a_path_from_the_wrong_folder_is_told_the_right_one, PLACES) {
    catalog *catalog = holding(_i, false, "game/gfx/hero.png");
    REQUIRE_TEXT(served(catalog, "home/me/game/gfx/hero.png"), "mean \"game/gfx/hero.png\"");
    REQUIRE_TEXT(served(catalog, "gfx/hero.png"), "mean \"game/gfx/hero.png\"");
}

TEST(a_folder_of_zips_says_to_mount_them) {
    REQUIRE_TEXT(served(holding(IN_DIRECTORY, false, "pak0.PK3"), "maps/one.bsp"),
                 "such as \"pak0.PK3\", mount that zip");
}

TEST_CASES(case_can_be_ignored, PLACES) {
    catalog *catalog = holding(_i, true, "Gfx/Été.TGA gfx/b gfx/B");
    ck_assert_str_eq(served(catalog, "gfx/éTÉ.tga"), "Gfx/Été.TGA");
    ck_assert_str_eq(served(catalog, "gfx/b"), "gfx/b");
    ck_assert_str_eq(served(catalog, "gfx/B"), "gfx/B");
    ck_assert_str_eq(listed(catalog, "GFX/*", false), "Gfx/Été.TGA gfx/B ");
    write_text("mod/GFX/été.tga", "modded");
    error error;
    ck_assert(catalog_mount(catalog, "mod", NULL, NULL, &error));
    ck_assert_str_eq(served(catalog, "Gfx/Été.TGA"), "modded");
    ck_assert_str_eq(listed(catalog, "**.tga", false), "GFX/été.tga ");
}

TEST_CASES(one_star_stays_in_a_folder_and_two_cross, PLACES) {
    catalog *catalog = holding(_i, false, "a.png a/b.png a/c/d.png a/c/e.ogg A/f.png a?");
    ck_assert_str_eq(listed(catalog, "*", true), "A/ a/ a.png a? ");
    ck_assert_str_eq(listed(catalog, "a/*", false), "a/b.png ");
    ck_assert_str_eq(listed(catalog, "a/**", false), "a/b.png a/c/d.png a/c/e.ogg ");
    ck_assert_str_eq(listed(catalog, "a/**/*.png", false), "a/b.png a/c/d.png ");
    ck_assert_str_eq(listed(catalog, "*/*/e*", false), "a/c/e.ogg ");
    ck_assert_str_eq(listed(catalog, "a?", false), "a? ");
    ck_assert_str_eq(listed(catalog, "a/c", true), "a/c/ ");
    ck_assert_str_eq(listed(catalog, "none/*", true), "");
}

static bool model_matches(const char *pattern, const char *path, bool at_name) {
    size_t stars = strspn(pattern, "*");
    if (stars == 0)
        return *pattern == *path && (!*path || model_matches(pattern + 1, path + 1, *path == '/'));
    if (stars > 1 && at_name && pattern[stars] == '/' &&
        model_matches(pattern + stars + 1, path, true))
        return true;
    for (;; path++) {
        if (model_matches(pattern + stars, path, false))
            return true;
        if (!*path || (*path == '/' && stars == 1))
            return false;
    }
}

TEST(patterns_agree_with_a_simple_model) {
    static path_pattern pattern;
    uint64_t state = 1;
    size_t matches = 0;
    for (int round = 0; round < 30000; round++) {
        char text[9] = "", path[9] = "";
        for (size_t i = random_next(&state) % 9; i-- > 0;)
            text[i] = "ab/***"[random_next(&state) % 6];
        for (size_t i = random_next(&state) % 9; i-- > 0;)
            path[i] = "aab/"[random_next(&state) % 4];
        pattern_compile(&pattern, text, false);
        bool expected = model_matches(text, path, true);
        if (pattern_test(&pattern, path).matches != expected)
            ck_abort_msg("\"%s\" on \"%s\"", text, path);
        matches += expected;
        for (char *slash; expected && (slash = strrchr(path, '/'));) {
            *slash = '\0';
            REQUIRE(pattern_test(&pattern, path).may_match_below);
        }
    }
    ck_assert_uint_gt(matches, 1000);
}

TEST(a_pattern_that_would_backtrack_for_ever_ends) {
    static path_pattern pattern;
    buffer text = {0};
    for (int i = 0; i < 200; i++)
        buffer_printf(&text, "**0*0");
    buffer_printf(&text, "1");
    pattern_compile(&pattern, text.data, false);
    ck_assert(!pattern_test(&pattern, format("%01000d", 0)).matches);
    ck_assert(pattern_test(&pattern, format("%01000d", 1)).matches);
    buffer_free(&text);
}

TEST(a_literal_beginning_narrows_a_large_folder) {
    enter_scratch();
    zip_builder zip = {0};
    for (int i = 0; i < 3000; i++)
        zip_add_text(&zip, format("%s_%d.png", i % 2 ? "tile" : "Tile", i * 7 % 3000), "");
    zip_write(&zip, "a.zip");
    catalog *catalog = mounted(plain, "a.zip");
    ck_assert_str_eq(listed(catalog, "tile_299*", false),
                     "tile_299.png tile_2991.png tile_2993.png tile_2995.png tile_2997.png "
                     "tile_2999.png ");
    const tree *tree = &catalog->layers[0].mount->tree->view;
    tree_children children = tree_children_of(tree, tree_node_at(tree, TREE_ROOT));
    tree_narrow(&children, "tile_299");
    ck_assert_uint_eq(children.count, 6);
    REQUIRE_TEXT(served(catalog, "TILE_2999.png"), "did you mean \"tile_2999.png\"");
}

TEST(loose_files_are_as_the_disk_has_them_now) {
    catalog *catalog = holding(IN_DIRECTORY, true, "a b c/d");
    must_run(
        "cd d; rm -r a c; mkdir a New; printf 1 >a/x; printf 2 >b; printf 3 >c; printf 4 >New/Y");
    ck_assert_str_eq(served(catalog, "new/y"), "4");
    ck_assert_str_eq(listed(catalog, "**", true), "New/ New/Y a/ a/x b c ");
    ck_assert_str_eq(served(catalog, "b"), "2");
    ck_assert_str_eq(served(catalog, "c"), "3");
    REQUIRE_TEXT(served(catalog, "c/d"), "no asset");
}

TEST(files_that_come_and_go_do_not_grow_the_index) {
    catalog *catalog = holding(IN_DIRECTORY, false, "keep/me 0");
    for (int i = 1; i < 3000; i++) {
        REQUIRE(rename(format("d/%d", i - 1), format("d/%d", i)) == 0);
        REQUIRE(strcmp(listed(catalog, "*", false), format("%d ", i)) == 0);
    }
    ck_assert_uint_lt(catalog->layers[0].mount->tree->node_count, 2000);
    ck_assert_str_eq(listed(catalog, "**", false), "2999 keep/me ");
}

TEST_CASES(a_loose_file_that_changes_during_its_load_fails, 4) {
    const char *changes[] = {"printf 1234567 >d/a", "printf ABCDEF >b; mv b d/a", "rm d/a",
                             "rm d/a; mkfifo d/a"};
    enter_scratch();
    write_text("d/a", "abcdef");
    entry entry;
    error error;
    ck_assert(catalog_find(LOOKUP(mounted(plain, "d")), "a", &entry, &error));
    char room[3];
    size_t made_bytes;
    reader *reader = reader_create();
    reader_start(reader, &entry);
    ck_assert_int_eq(reader_slice(reader, room, 3, true, &made_bytes, &error), READER_MORE);
    must_run(changes[_i]);
    ck_assert_int_eq(reader_slice(reader, room, 3, true, &made_bytes, &error), READER_FAILED);
    ck_assert_int_eq(error.status, ASSETD_IO);
    REQUIRE_TEXT(error.text, _i == 2 ? "d: \"a\": cannot be opened" : "d: \"a\": changed");
    reader_destroy(reader);
}

static void make_links(void) {
    enter_scratch();
    write_text("d/real/a", "inside");
    write_text("d2/secret", "outside");
    must_run(
        "cd d; ln -s real/a file; ln -s real folder; ln -s $PWD/real/a absolute; ln -s .. real/up;"
        "ln -s ../d2/secret out; ln -s ../d2 away; ln -s ping pong; ln -s pong ping; mkfifo fifo;"
        "ln -s nowhere dangling");
}

TEST_CASES(links_work_inside_a_mount_and_never_lead_out, 3 * 2) {
    make_links();
    if (_i / 2 > 0)
        refuse_call(SYS_openat2, 0, ANY_VALUE, _i / 2 == 1 ? ENOSYS : EPERM);
    catalog *catalog = mounted((catalog_options){.watched = _i % 2}, "d");
    const char *inside[] = {"file", "folder/a", "absolute", "real/a"};
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        ck_assert_str_eq(served(catalog, inside[i]), "inside");
    REQUIRE_TEXT(served(catalog, "out"), "leads out of the mount");
    REQUIRE_TEXT(served(catalog, "away/secret"), "leads out of the mount");
    const char *nothing[] = {"ping", "fifo", "dangling", "file/below"};
    for (size_t i = 0; i < COUNT_OF(nothing); i++)
        REQUIRE_TEXT(served(catalog, nothing[i]), "no asset");
    ck_assert_str_eq(listed(catalog, "**", false), "absolute file folder/a real/a ");
    REQUIRE_TEXT(catalog_mount_info(catalog, 0).left_out, "\"away\"");

    must_run("rm -r d/real; mkdir d2/real; printf secret >d2/real/a; ln -s ../d2/real d/real");
    REQUIRE_TEXT(served(catalog, "real/a"), "leads out of the mount");
}

TEST(a_setting_lets_links_lead_out) {
    make_links();
    catalog *catalog = mounted((catalog_options){.follow_links = true}, "d");
    ck_assert_str_eq(served(catalog, "out"), "outside");
    ck_assert_str_eq(listed(catalog, "**", false),
                     "absolute away/secret file folder/a out real/a ");
    char path[64];
    ck_assert(catalog_path_of_file(catalog, "d/away/secret", path, sizeof path));
    ck_assert_str_eq(path, "away/secret");
}

TEST(links_that_multiply_folders_meet_a_limit) {
    enter_scratch();
    for (int i = 0; i < 30; i++) {
        write_text(format("d/%d/a", i), "");
        REQUIRE(symlink(format("../%d", i + 1), format("d/%d/left", i)) == 0);
        REQUIRE(symlink(format("../%d", i + 1), format("d/%d/right", i)) == 0);
    }
    error error;
    ck_assert(!catalog_mount(mounted(plain, ""), "d", NULL, NULL, &error));
    ck_assert_int_eq(error.status, ASSETD_LIMIT);
}

TEST(bytes_in_memory_read_like_a_file_and_have_their_content_as_version) {
    entry a, b, c;
    error error;
    ck_assert(entry_from_memory(&a, "/a", strdup("same"), 4, &error) &&
              entry_from_memory(&b, "/b", strdup("same"), 4, &error) &&
              entry_from_memory(&c, "/a", strdup("some"), 4, &error));
    ck_assert(a.version == b.version && a.version != c.version);
    buffer bytes = {0};
    reader *reader = reader_create();
    ck_assert(read_in_slices(reader, &c, 3, &bytes, &error));
    ck_assert_str_eq(bytes.data, "some");
    reader_destroy(reader);
    buffer_free(&bytes);
    origin_release(a.origin);
    origin_release(b.origin);
    origin_release(c.origin);
}

TEST_CASES(wildcards_skip_the_finders_files, PLACES) {
    catalog *catalog =
        holding(_i, false, "gfx/a.png gfx/._a.png gfx/.DS_Store gfx/.keep __MACOSX/gfx/._a.png");
    ck_assert_str_eq(listed(catalog, "**", true), "gfx/ gfx/.keep gfx/a.png ");
    ck_assert_str_eq(listed(catalog, "**/*.png", false), "gfx/a.png ");
    ck_assert_str_eq(listed(catalog, "__MACOSX/**", false), "__MACOSX/gfx/._a.png ");
    ck_assert_str_eq(listed(catalog, "gfx/._*", false), "gfx/._a.png ");
    ck_assert_str_eq(served(catalog, "gfx/.DS_Store"), "gfx/.DS_Store");
}

/* Composed, then as macOS writes it. */
static const char *const accented[][2] = {{"caf\u00e9/a", "cafe\u0301/a"},
                                          {"\u30ac/Vi\u1ec7t", "\u30ab\u3099/Vie\u0323\u0302t"},
                                          {"\ud55c/\u0439", "\u1112\u1161\u11ab/\u0438\u0306"}};

TEST_CASES(an_accent_is_found_however_it_is_written, PLACES * 2 * COUNT_OF(accented)) {
    const char *stored = accented[_i / PLACES / 2][_i / PLACES % 2];
    const char *asked = accented[_i / PLACES / 2][1 - _i / PLACES % 2];
    catalog *catalog = holding(_i % PLACES, false, stored);
    ck_assert_str_eq(served(catalog, asked), stored);
    ck_assert_str_eq(listed(catalog, format("%s*", asked), false), format("%s ", stored));
    ck_assert_str_eq(listed(catalog, format("*%s", strchr(asked, '/')), false),
                     format("%s ", stored));
    write_text(format("mod/%s", asked), "modded");
    error error;
    ck_assert(catalog_mount(catalog, "mod", NULL, NULL, &error));
    ck_assert_str_eq(served(catalog, stored), "modded");
    ck_assert_str_eq(listed(catalog, "**", false), format("%s ", asked));
}

TEST_CASES(the_exact_spelling_of_an_accent_wins, PLACES) {
    catalog *catalog = holding(_i, false, "\u00e9 e\u0301");
    ck_assert_str_eq(served(catalog, "\u00e9"), "\u00e9");
    ck_assert_str_eq(served(catalog, "e\u0301"), "e\u0301");
    ck_assert_str_eq(listed(catalog, "*", false), "e\u0301 \u00e9 ");
    REQUIRE_TEXT(served(catalog, "E\u0301"), "did you mean");
    REQUIRE_TEXT(served(catalog, "e"), "no asset");
}

TEST_CASES(an_unwatched_directory_can_be_replaced_whole, 4) {
    enter_scratch();
    write_text("v1/sub/a", "old");
    must_run("ln -s v1 current");
    catalog *catalog = mounted(plain, "current");
    must_run(_i % 2 ? "mkdir v2; ln -sfn v2 current; rm -r v1" : "rm -r v1; mkdir v1");
    write_text("current/sub/b", "new");
    must_run("ln -s $(realpath current/sub/b) current/absolute");
    if (_i / 2)
        ck_assert_str_eq(listed(catalog, "**", false), "absolute sub/b ");
    ck_assert_str_eq(served(catalog, "sub/b"), "new");
    ck_assert_str_eq(served(catalog, "absolute"), "new");
    must_run("rm -rf v1 v2");
    REQUIRE_TEXT(served(catalog, "sub/b"), "the mounted folder current has been removed");
}

/* Another process takes a write lease on the file, and lets go only when it is told to. */
static void lease_until_opened(const char *path) {
    int ready[2];
    REQUIRE(pipe(ready) == 0);
    if (fork() == 0) {
        sigset_t told;
        sigemptyset(&told);
        sigaddset(&told, SIGIO);
        sigprocmask(SIG_BLOCK, &told, NULL);
        bool leased = fcntl(open(path, O_RDWR), F_SETLEASE, F_WRLCK) == 0;
        if (write(ready[1], &leased, 1) == 1 && leased)
            sigtimedwait(&told, NULL, &(struct timespec){.tv_sec = 30});
        usleep(20000);
        _exit(0);
    }
    bool leased = false;
    REQUIRE(read(ready[0], &leased, 1) == 1 && leased);
}

TEST(a_file_that_another_process_has_leased_is_waited_for) {
    catalog *catalog = holding(IN_DIRECTORY, false, "a");
    lease_until_opened("d/a");
    ck_assert_str_eq(served(catalog, "a"), "a");
    lease_until_opened("a.pk3");
    ck_assert_str_eq(served(mounted(plain, "a.pk3"), "a"), "a");
    write_text("world.json", "{}");
    lease_until_opened("world.json");
    text_file file;
    error error;
    ck_assert(text_file_read_within(&file, NULL, "world.json", 1, &error));
    free(file.bytes);
}
