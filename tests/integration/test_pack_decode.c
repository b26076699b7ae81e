/* assetctl pack --decode, and the daemon's use of its extra entries. */
#include "ctl/pack.h"
#include "support/client_checks.h"
#include "support/faults.h"
#include "support/images.h"
#include "support/mounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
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

TEST(any_allocation_may_fail_while_packing_pixels) {
    enter_scratch();
    small = save_png("d/small.png", 1, 20);
    must_run("assetctl pack --decode good.pack d");
    ck_assert(freopen("said", "w", stdout) && freopen("complained", "w", stderr));
    for (uint64_t nth = 1, came = true; came; nth++) {
        faults_arm(FAULT_ALLOCATION, nth);
        int status = command_pack(3, (char *[]){"--decode", "a.pack", "d"}, false);
        came = faults_disarm(FAULT_ALLOCATION);
        ck_assert(status == 0 ? shell("cmp a.pack good.pack && rm a.pack").status == 0
                              : came && access("a.pack", F_OK) != 0);
    }
}
