/* assetctl pack --decode, and the daemon's use of its extra entries. */
#include "ctl/command.h"
#include "support/client_checks.h"
#include "support/faults.h"
#include "support/images.h"
#include "support/mounts.h"

#include <isa-l/crc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static picture small, large;

static picture save_png(const char *path, uint64_t seed, uint32_t side) {
    return save_image(path, make_png((png_plan){seed, side, side, .depth = 8, .colour = 6}));
}

static void write_sources(void) {
    enter_scratch();
    small = save_png("d/gfx/small.png", 1, 20);
    large = save_png("d/large.bin", 2, 512);
    free(save_image("d/photo.jpg", make_jpeg((jpeg_plan){1, 16, 16, .channels = 3})).pixels);
    write_text("d/notes.txt", "words");
    write_text("d/empty", "");
    must_run("cp d/gfx/small.png d/copy.png && assetctl pack --decode a.pack d");
}

static const char *listing(const char *arguments) {
    test_daemon daemon = daemon_start("%s", arguments);
    assetd_client *client = daemon_connect(&daemon);
    const assetd_entry *entries;
    size_t count;
    REQUIRE(assetd_list(client, "**", &entries, &count) == ASSETD_OK);
    const char *paths = "";
    for (size_t i = 0; i < count; i++)
        paths = format("%s %s", paths, entries[i].path);
    assetd_disconnect(client);
    daemon_stop(&daemon);
    return paths;
}

TEST(the_pack_lists_what_a_plain_one_does_and_bsdtar_opens_it) {
    write_sources();
    must_run("assetctl pack plain.pack d");
    ck_assert_str_eq(listing("--mount a.pack::in"), listing("--mount plain.pack::in"));
    REQUIRE_TEXT(shell("assetctl verify a.pack").out, "ok, 6 files");

    must_run("mkdir x && bsdtar -xf a.pack -C x && diff -r -x .assetd-pixels d x");
    ck_assert_str_eq(shell("ls x/.assetd-pixels | wc -l").out, "2\n");
    write_file("small", small.pixels, picture_bytes(small));
    write_file("large", large.pixels, picture_bytes(large));
    must_run("set -- $(ls -S x/.assetd-pixels/*) && cmp $1 large && cmp $2 small");

    must_run("for from in x a.pack; do assetctl pack --decode b.pack $from && cmp a.pack b.pack && "
             "assetctl pack b.pack $from && cmp plain.pack b.pack || exit 1; done");
}

TEST(a_damaged_image_is_packed_as_it_is_with_a_warning) {
    write_sources();
    shell_result result = shell("truncate -s 200 d/copy.png && assetctl pack --decode a.pack d");
    ck_assert_int_eq(result.status, 0);
    REQUIRE_TEXT(result.err, "\"copy.png\" is packed without its pixels: it is damaged");
    must_run("bsdtar -xOf a.pack copy.png | cmp - d/copy.png");
}

static void damage_pixels(void) {
    size_t size_bytes;
    char *pack = read_file("a.pack", &size_bytes);
    char *name = memmem(pack, size_bytes, "large.bin", 9);
    name = memmem(name, size_bytes - (size_t)(name - pack), ".assetd-pixels/", 15);
    name[300000] ^= 1;
    write_file("a.pack", pack, size_bytes);
}

TEST(verify_checks_the_pixels) {
    write_sources();
    damage_pixels();
    shell_result result = shell("assetctl verify a.pack::in");
    ck_assert_int_eq(result.status, 1);
    REQUIRE_TEXT(result.err, "a.pack: \".assetd-pixels/");
}

static void require_image(const char *arguments, const char *path, picture expected) {
    test_daemon daemon = daemon_start("%s", arguments);
    assetd_client *client = daemon_connect(&daemon);
    assetd_asset asset = assetd_acquire_image(client, path, NULL);
    assetd_image image;
    PUMP_UNTIL(client, assetd_view_image(client, asset, &image) != ASSETD_PENDING);
    ck_assert_msg(assetd_view_image(client, asset, &image) == ASSETD_OK, "%s",
                  assetd_last_error(client));
    ck_assert(image.width == expected.width && image.height == expected.height);
    ck_assert(memcmp(image.pixels, expected.pixels, picture_bytes(expected)) == 0);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

/* Only pixels that differ from the image's own can show where they came from. */
TEST(the_daemon_reads_stored_pixels_of_the_right_size) {
    write_sources();
    require_image("--mount a.pack::in", "in/large.bin", large);
    must_run("mkdir x && bsdtar -xf a.pack -C x");
    char *stored = shell("ls -S x/.assetd-pixels/* | tail -1 | tr -d '\\n'").out;
    small.pixels[0] ^= 1;
    write_file(stored, small.pixels, picture_bytes(small));
    must_run("cd x && zip -qr ../marked.zip .");
    require_image("--mount marked.zip", "gfx/small.png", small);

    write_file(stored, small.pixels, picture_bytes(small) - 4);
    small.pixels[0] ^= 1;
    must_run("cd x && zip -qr ../short.zip .");
    require_image("--mount short.zip", "gfx/small.png", small);
}

TEST(damaged_pixels_are_passed_over) {
    write_sources();
    damage_pixels();
    require_image("--mount a.pack", "large.bin", large);
    require_image("--mount a.pack --set budget.load_ms=off", "large.bin", large);
}

/* A file that ends with its own CRC-32 always has the same CRC-32. */
static picture save_twin(const char *path, uint64_t seed) {
    buffer file = make_png((png_plan){seed, 20, 20, .depth = 8, .colour = 6});
    while (file.size_bytes < 4000)
        buffer_add(&file, "", 1);
    uint32_t crc = htole32(crc32_gzip_refl(0, (uint8_t *)file.data, file.size_bytes));
    buffer_add(&file, &crc, sizeof crc);
    return save_image(path, file);
}

TEST(an_image_that_was_replaced_does_not_get_the_old_pixels_even_with_the_same_crc) {
    enter_scratch();
    large = save_twin("d/a.png", 1);
    small = save_twin("mod/a.png", 2);
    ck_assert_str_eq(shell("gzip <d/a.png | tail -c 8 | od").out,
                     shell("gzip <mod/a.png | tail -c 8 | od").out);
    must_run("assetctl pack --decode a.pack d && mkdir x && bsdtar -xf a.pack -C x && "
             "cp mod/a.png x && cd x && zip -qr ../edited.zip .");
    require_image("--mount edited.zip", "a.png", small);
    require_image("--mount a.pack --mount mod", "a.png", small);
    require_image("--mount mod --mount a.pack", "a.png", large);
}

TEST(any_allocation_may_fail_while_packing_pixels) {
    enter_scratch();
    small = save_png("d/small.png", 1, 20);
    must_run("assetctl pack --decode good.pack d");
    ck_assert(freopen("said", "w", stdout) && freopen("complained", "w", stderr));
    for (uint64_t nth = 1, came = true; came; nth++) {
        faults_arm(FAULT_ALLOCATION, nth);
        int status = command_run(5, (char *[]){"assetctl", "pack", "--decode", "a.pack", "d"});
        came = faults_disarm(FAULT_ALLOCATION);
        ck_assert(status == 0 ? shell("cmp a.pack good.pack && rm a.pack").status == 0
                              : came && access("a.pack", F_OK) != 0);
    }
}
