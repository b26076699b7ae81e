/* Overlays, real zips, links and bad entries, as a game meets them. */
#include "base/array.h"
#include "support/daemon.h"
#include "support/mounts.h"
#include "support/zips.h"

#include <fcntl.h>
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
