/* Overlays, real zips, links and bad entries, as a game meets them. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/mounts.h"
#include "support/zips.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static assetd_client *client;
static test_daemon server;

static void serve(const char *arguments) {
    server = daemon_start("%s", arguments);
    client = daemon_connect(&server);
}

static void finish(void) {
    assetd_disconnect(client);
    daemon_stop(&server);
}

static assetd_status load(const char *path, const void **data, size_t *size) {
    assetd_asset asset = assetd_acquire(client, path, NULL);
    assetd_wait(client, asset, -1);
    return assetd_view(client, asset, data, size);
}

static const char *text_of(const char *path) {
    const void *data;
    return load(path, &data, NULL) == ASSETD_OK ? data : assetd_last_error(client);
}

static void require_failure(const char *path, assetd_status status, const char *cause) {
    ck_assert_int_eq(load(path, NULL, NULL), status);
    REQUIRE_TEXT(assetd_last_error(client), cause);
}

static void write_pack(const char *path, const char *entry) {
    zip_builder zip = {0};
    zip_add_text(&zip, "shared", path);
    zip_add_text(&zip, entry, path);
    zip_write(&zip, path);
}

TEST(a_pattern_mounts_each_match_in_id_tech_s_order_and_again_at_a_reload) {
    enter_scratch();
    write_pack("base/Pak1.pk3", "one");
    write_pack("base/pak0.pk3", "one");
    write_pack("base/pak_.pk3", "last");
    write_pack("base/pakz.pk3", "last");
    write_text("base/._pak0.pk3", "no zip");
    write_text("base/readme.txt", "no zip");
    write_text("odd*/note", "as it is");
    write_text("oddly/note", "matched");
    serve("--mount 'base/*.pk3' --mount 'base/pak0*::old' --mount 'odd*'");
    ck_assert_str_eq(text_of("one"), "base/Pak1.pk3");
    ck_assert_str_eq(text_of("last"), "base/pak_.pk3");
    ck_assert_str_eq(text_of("old/one"), "base/pak0.pk3");
    ck_assert_str_eq(text_of("note"), "as it is");
    write_pack("base/zz.pk3", "new");
    REQUIRE(kill(server.pid, SIGHUP) == 0);
    PUMP_UNTIL(client, daemon_number(&server, "reloads") == 1);
    ck_assert_str_eq(text_of("shared"), "base/zz.pk3");
    REQUIRE_TEXT(shell("assetctl check --mount 'base/*.pk3'").out, "10 files");
    REQUIRE_TEXT(shell("assetctl verify 'base/*.pk3'").err, "several matches");
    REQUIRE_TEXT(shell("assetd --mount 'base/*.zip'").err, "base/*.zip: nothing matches");
    REQUIRE_TEXT(shell("assetd --mount 'b*/*.pk3'").err, "only the last name");
    finish();
}

TEST_CASES(a_game_s_pattern_comes_and_goes_as_a_whole, 2) {
    enter_scratch();
    write_text("content/shared", "base");
    write_pack("mod/a.pk3", "first");
    write_pack("mod/b.pk3", "second");
    write_text("mod/c.txt", "no zip");
    client = connect_private();
    ck_assert_int_gt(assetd_wait(client, assetd_mount(client, "mod/*"), -1), ASSETD_PENDING);
    require_failure("first", ASSETD_NOT_FOUND, "first");
    assetd_asset mod = (_i ? assetd_mount_below : assetd_mount)(client, "mod/*.pk3");
    ck_assert_str_eq(text_of("shared"), _i ? "base" : "mod/b.pk3");
    ck_assert_str_eq(text_of("first"), "mod/a.pk3");
    assetd_release(client, mod);
    require_failure("first", ASSETD_NOT_FOUND, "first");
    require_failure("second", ASSETD_NOT_FOUND, "second");
    assetd_disconnect(client);
}

static size_t mounts_in_status(void) {
    json_t *status = daemon_status(&server);
    size_t count = json_array_size(json_object_get(status, "mounts"));
    json_decref(status);
    return count;
}

static assetd_client *connect_private_with_status(const char *watch) {
    assetd_options options = {.mounts = (const char *[]){"content", NULL},
                              .settings = (const char *[]){"server.socket=own.sock", watch, NULL},
                              .daemon = built("assetd")};
    assetd_client *made;
    REQUIRE(assetd_connect(&options, &made) == ASSETD_OK);
    server = (test_daemon){.pid = only_child(), .socket = "own.sock"};
    return made;
}

static assetd_asset mount_now(assetd_client *owner, const char *spec) {
    assetd_asset made = assetd_mount(owner, spec);
    ck_assert_int_eq(assetd_wait(owner, made, -1), ASSETD_OK);
    return made;
}

TEST_CASES(the_clients_of_a_private_daemon_share_one_stack_and_each_removes_only_its_own, 2) {
    enter_scratch();
    write_text("content/shared", "base");
    write_pack("a.zip", "first");
    write_pack("b.zip", "second");
    client = connect_private_with_status(_i ? "content.watch=on" : "content.watch=off");
    assetd_client *other;
    REQUIRE(assetd_connect_same(client, &other) == ASSETD_OK);
    mount_now(other, "a.zip");
    assetd_asset lower = mount_now(client, "a.zip");
    mount_now(other, "b.zip");
    assetd_asset upper = mount_now(client, "a.zip");
    write_pack("next.zip", "third");
    must_run("mv next.zip b.zip");
    if (_i == 0)
        REQUIRE(kill(server.pid, SIGHUP) == 0);
    PUMP_UNTIL(client, daemon_number(&server, "reloads") > 0);
    ck_assert_str_eq(text_of("third"), "next.zip");
    ck_assert_str_eq(text_of("shared"), "a.zip");
    ck_assert_uint_eq(mounts_in_status(), 5);
    assetd_release(client, upper);
    ck_assert_str_eq(text_of("shared"), "next.zip");
    assetd_disconnect(other);
    PUMP_UNTIL(client, mounts_in_status() == 2);
    ck_assert_str_eq(text_of("shared"), "a.zip");
    assetd_release(client, lower);
    ck_assert_str_eq(text_of("shared"), "base");
    assetd_disconnect(client);
}

TEST(a_pattern_on_a_shared_daemon_keeps_to_the_roots_and_the_limit) {
    enter_scratch();
    write_pack("mods/a.pk3", "first");
    write_pack("mods/b.pk3", "second");
    write_pack("secret/c.zip", "third");
    REQUIRE(symlink("../secret/c.zip", "mods/c.zip") == 0 && symlink("../secret", "mods/d") == 0);
    serve("--set content.client_root=mods --set limits.client_mounts=2");
    static const char *const outside[] = {"secret/*", "mods/d/*", "mods/*.zip", "mods/../*"};
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        ck_assert_int_eq(assetd_wait(client, assetd_mount(client, outside[i]), -1), ASSETD_DENIED);
    REQUIRE_FAILURE(client, assetd_wait(client, assetd_mount(client, "mods/*"), -1), ASSETD_LIMIT,
                    "4 matches");
    assetd_mount(client, "mods/*.pk3");
    ck_assert_str_eq(text_of("shared"), "mods/b.pk3");
    finish();
}

TEST(later_mounts_win_and_a_new_loose_file_is_found) {
    enter_scratch();
    zip_builder zip = {0};
    zip_add_text(&zip, "gfx/wall.tga", "base");
    zip_add_text(&zip, "gfx/floor.tga", "base");
    zip_write(&zip, "base.pk3");
    write_text("mod/gfx/wall.tga", "mod");
    serve("--mount base.pk3 --mount mod --mount base.pk3::original");
    ck_assert_str_eq(text_of("gfx/wall.tga"), "mod");
    ck_assert_str_eq(text_of("gfx/floor.tga"), "base");
    ck_assert_str_eq(text_of("original/gfx/wall.tga"), "base");
    write_text("mod/gfx/sky.tga", "new");
    ck_assert_str_eq(text_of("gfx/sky.tga"), "new");
    require_failure("Gfx/Wall.TGA", ASSETD_NOT_FOUND, "did you mean \"gfx/wall.tga\"?");
    const assetd_entry *entries;
    size_t count;
    ck_assert_int_eq(assetd_list(client, "gfx/*", &entries, &count), ASSETD_OK);
    ck_assert_uint_eq(count, 3);
    ck_assert_str_eq(entries[2].path, "gfx/wall.tga");
    ck_assert_uint_eq(entries[2].size_bytes, 3);
    finish();
}

TEST(a_setting_ignores_case) {
    enter_scratch();
    write_text("d/textures/wall.tga", "wall");
    serve("--mount d --set content.ignore_case=on");
    ck_assert_str_eq(text_of("Textures/Wall.TGA"), "wall");
    finish();
}

TEST(zips_from_other_programs_give_the_same_bytes) {
    static const char *const makers[] = {"zip -qr ../0.zip .", "zip -qr - . | cat >../1.zip",
                                         "zip -qr0 ../2.zip .", "zip -qr -fz ../3.zip .",
                                         "bsdtar --format zip -cf - . | cat >../4.zip"};
    static const size_t sizes[] = {0, 1000, 700000};
    enter_scratch();
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        write_pattern(format("d/sub/%zu", i), i, sizes[i]);
    const char *mounts = "";
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        must_run(format("cd d; %s", makers[i]));
        mounts = format("%s --mount %zu.zip::%zu", mounts, i, i);
    }
    serve(mounts);
    for (size_t i = 0; i < COUNT_OF(makers) * COUNT_OF(sizes); i++) {
        const void *data;
        size_t size, file = i % COUNT_OF(sizes);
        assetd_status status = load(format("%zu/sub/%zu", i / COUNT_OF(sizes), file), &data, &size);
        ck_assert_msg(status == ASSETD_OK, "%s", assetd_last_error(client));
        ck_assert(size == sizes[file] && is_pattern(data, file, size));
    }
    finish();
}

TEST(a_bad_entry_names_its_archive_and_cause_and_the_rest_serves) {
    enter_scratch();
    zip_builder zip = {0};
    zip_add(&zip, (zip_item){"crc", .size_bytes = 600000, .method = AS_ZSTD, .crc_error = 1});
    zip_add(&zip, (zip_item){"bomb", .size_bytes = 9, .method = AS_DEFLATE, .size_error = 1 << 30});
    zip_add(&zip, (zip_item){"lzma", .size_bytes = 9, .method = 14});
    zip_add_text(&zip, "../escape", "out");
    zip_add_text(&zip, "good", "good");
    zip_write(&zip, "a.zip");
    must_run("echo secret >locked; zip -q -P word b.zip locked");
    serve("--mount a.zip --mount b.zip");
    require_failure("crc", ASSETD_DAMAGED, "a.zip: \"crc\": is damaged: its CRC");
    require_failure("bomb", ASSETD_DAMAGED, "a.zip: \"bomb\": is damaged");
    require_failure("lzma", ASSETD_UNSUPPORTED, "LZMA");
    require_failure("locked", ASSETD_UNSUPPORTED, "b.zip: \"locked\": is encrypted");
    require_failure("../escape", ASSETD_INVALID, "cannot leave its mount");
    require_failure("escape", ASSETD_NOT_FOUND, "no asset");
    ck_assert_str_eq(text_of("good"), "good");
    finish();
}

TEST_CASES(a_link_leads_out_only_when_a_setting_allows_it, 2) {
    enter_scratch();
    write_text("d/a", "inside");
    write_text("elsewhere", "outside");
    must_run("cd d; ln -s a in; ln -s ../elsewhere out; ln -s loop loop; mkfifo fifo");
    serve(format("--mount d --set content.follow_links=%s", _i ? "on" : "off"));
    ck_assert_str_eq(text_of("in"), "inside");
    if (_i)
        ck_assert_str_eq(text_of("out"), "outside");
    else
        require_failure("out", ASSETD_DENIED, "content.follow_links");
    require_failure("loop", ASSETD_NOT_FOUND, "no asset");
    require_failure("fifo", ASSETD_NOT_FOUND, "no asset");
    finish();
}

TEST(content_that_is_not_in_the_page_cache_loads) {
    enter_scratch();
    zip_builder zip = {0};
    for (int i = 0; i < 12; i++)
        zip_add(&zip, (zip_item){format("%d", i), .seed = i, .size_bytes = 400000,
                                 .method = i % 2 ? AS_ZSTD : AS_DEFLATE});
    zip_write(&zip, "a.zip");
    serve("--mount a.zip");
    int file = open("a.zip", O_RDONLY);
    ck_assert_int_eq(fdatasync(file), 0);
    for (int i = 11; i >= 0; i--) {
        const void *data;
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
        ck_assert_int_eq(load(format("%d", i), &data, NULL), ASSETD_OK);
        ck_assert(is_pattern(data, i, 400000));
    }
    finish();
}
