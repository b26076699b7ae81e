/* What earlier releases stored, opened by the real daemon. The samples never change. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/mounts.h"

static test_daemon start(void) {
    enter_scratch();
    return daemon_start("--mount '%s' --manifest '%s'", in_source("tests/samples/assetd-1.0.pack"),
                        in_source("tests/samples/manifest-1.json"));
}

TEST(the_first_releases_pack_gives_its_bytes) {
    test_daemon daemon = start();
    REQUIRE_TEXT(shell("assetctl verify '%s'", in_source("tests/samples/assetd-1.0.pack")).out,
                 ": ok, 4 files");
    ck_assert_str_eq(shell("assetctl get skins/été.txt").out, "stored\n");
    ck_assert_str_eq(shell("assetctl get models/orc.md3").out, shell("seq 300").out);
    ck_assert_int_eq(shell("head -c 131072 /dev/zero >z; assetctl get block | cmp - z").status, 0);
    assetd_client *client = daemon_connect(&daemon);
    assetd_entry entry;
    ck_assert(views_pattern(client, load_asset(client, "empty"), 0, 0));
    ck_assert(assetd_stat(client, "hollow", &entry) == ASSETD_OK && entry.is_folder);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

static size_t count_members(assetd_client *client, assetd_asset holder) {
    size_t count = 0;
    REQUIRE(assetd_wait(client, holder, -1) == ASSETD_OK);
    while (assetd_member(client, holder, count, NULL, NULL) == ASSETD_OK)
        count++;
    return count;
}

TEST(a_recorded_load_list_loads) {
    enter_scratch();
    test_daemon daemon =
        daemon_start("--mount '%s' --manifest '%s'", in_source("tests/samples/assetd-1.0.pack"),
                     in_source("tests/samples/load-list-1.json"));
    assetd_client *client = daemon_connect(&daemon);
    REQUIRE(assetd_wait(client, assetd_acquire_load_list(client, "start", NULL), -1) == ASSETD_OK);
    REQUIRE(assetd_view(client, assetd_acquire(client, "skins/été.txt", NULL), NULL, NULL) ==
            ASSETD_OK);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(the_first_releases_manifest_means_the_same) {
    static const char *const parts[] = {
        "\"id\": \"chief\", \"prefab\": \"orc\", \"at\": [1, 2, 3]",
        "\"speed\": [0, 1.5]",
        "\"alive\": true, \"points\": 90, \"rate\": 0.5, \"title\": \"grunt\"",
        "\"id\": \"chief/axe\", \"prefab\": \"axe\", \"at\": [1, 0]",
        "\"owner\": {\"object\": null}, \"skin\": {\"asset\": \"skins/été.txt\"}",
        "\"about\": {\"object\": \"chief/axe\"}",
        "\"name\": \"Sign\", \"class\": \"notice\", \"layer\": \"props\", \"shape\": \"tile\"",
        "\"size\": [16, 8], \"rotation\": 90, \"points\": [[0, -8]], \"tile\": 3",
        "\"tile_flags\": [\"flip_x\", \"rotate_120\"], \"text\": \"Keep out\", \"hidden\": true"};
    test_daemon daemon = start();
    const char *walked = shell("assetctl walk --radius 1 --json 8,8,0").out;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        REQUIRE_TEXT(walked, parts[i]);
    assetd_client *client = daemon_connect(&daemon);
    ck_assert_uint_eq(count_members(client, assetd_acquire_group(client, "everything", NULL)), 4);
    ck_assert_uint_eq(count_members(client, assetd_acquire(client, "models/orc.md3", NULL)), 1);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

/* Release 1.1 packed one folder twice. Its long.txt has a seek table. */
static const char *pack_of_1_1(bool decoded) {
    return in_source(decoded ? "tests/samples/assetd-1.1-decode.pack"
                             : "tests/samples/assetd-1.1.pack");
}

TEST_CASES(the_packs_of_1_1_give_their_files, 2) {
    enter_scratch();
    test_daemon daemon = daemon_start("--mount '%s'", pack_of_1_1(_i));
    REQUIRE_TEXT(shell("assetctl verify '%s'", pack_of_1_1(_i)).out, ": ok, 8 files");
    must_run(format(
        "bsdtar -xf '%s' gfx && seq -f %%0511g 2200 >long.txt && seq 300 >short.txt && "
        "echo stored >été.txt && touch empty && head -c 131072 /dev/zero >block && "
        "for file in gfx/* *.txt empty block; do assetctl get $file >got && cmp got $file || "
        "exit 1; done",
        pack_of_1_1(_i)));
    assetd_client *client = daemon_connect(&daemon);
    assetd_entry entry;
    size_t count;
    ck_assert(assetd_stat(client, "hollow", &entry) == ASSETD_OK && entry.is_folder);
    ck_assert(assetd_list(client, "**/*.*", NULL, &count) == ASSETD_OK && count == 6);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

/* From the end, and across the edges of the frames. */
TEST_CASES(the_packs_of_1_1_give_ranges, 2) {
    enum { LONG_BYTES = 2200 * 512, RANGE_BYTES = 102400 };
    enter_scratch();
    must_run("seq -f %0511g 2200 >long.txt");
    const char *expected = read_file("long.txt", NULL);
    test_daemon daemon = daemon_start("--mount '%s'", pack_of_1_1(_i));
    assetd_client *client = daemon_connect(&daemon);
    for (int at = LONG_BYTES - RANGE_BYTES; at >= 0; at -= RANGE_BYTES) {
        assetd_asset range = assetd_acquire_range(client, "long.txt", at, RANGE_BYTES, NULL);
        const void *data;
        size_t size_bytes;
        REQUIRE(assetd_wait(client, range, -1) == ASSETD_OK &&
                assetd_view(client, range, &data, &size_bytes) == ASSETD_OK);
        ck_assert(size_bytes == RANGE_BYTES && memcmp(data, expected + at, RANGE_BYTES) == 0);
    }
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

static assetd_image load_image(assetd_client *client, const char *path) {
    assetd_asset asset = assetd_acquire_image(client, path, NULL);
    assetd_image image;
    REQUIRE(assetd_wait(client, asset, -1) == ASSETD_OK &&
            assetd_view_image(client, asset, &image) == ASSETD_OK);
    return image;
}

static void require_drawing(assetd_image image, uint32_t width, uint32_t height) {
    REQUIRE(image.width == width && image.height == height);
    for (uint32_t i = 0; i < width * height; i++) {
        uint32_t x = i % width, y = i / width;
        uint8_t pixel[] = {x / 16 * 7, y / 16 * 7, (x ^ y) & 1, 255 - x % 4};
        REQUIRE(memcmp(image.pixels + i * sizeof pixel, pixel, sizeof pixel) == 0);
    }
}

TEST_CASES(the_packs_of_1_1_give_their_pixels, 2) {
    enter_scratch();
    test_daemon daemon = daemon_start("--mount '%s'", pack_of_1_1(_i));
    assetd_client *client = daemon_connect(&daemon);
    require_drawing(load_image(client, "gfx/small.png"), 40, 24);
    require_drawing(load_image(client, "gfx/copy.png"), 40, 24);
    require_drawing(load_image(client, "gfx/large.png"), 528, 512);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

/* Only pixels that differ from the image's own can show where they came from. */
TEST(stored_pixels_are_found_by_the_names_that_1_1_gave_them) {
    enter_scratch();
    must_run(format(
        "mkdir x && cd x && bsdtar -xf '%s' gfx .assetd-pixels && for file in .assetd-pixels/*; do "
        "printf M | dd of=$file conv=notrunc status=none; done && zip -qr ../marked.zip .",
        pack_of_1_1(true)));
    test_daemon daemon = daemon_start("--mount marked.zip");
    assetd_client *client = daemon_connect(&daemon);
    ck_assert_int_eq(load_image(client, "gfx/small.png").pixels[0], 'M');
    ck_assert_int_eq(load_image(client, "gfx/large.png").pixels[0], 'M');
    assetd_disconnect(client);
    daemon_stop(&daemon);
}
