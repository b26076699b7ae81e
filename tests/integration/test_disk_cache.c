/* The disk cache, as a game and an operator see it across starts. */
#include "support/client_checks.h"
#include "support/images.h"
#include "support/loading.h"
#include "support/sounds.h"
#include "support/zips.h"

#include <fcntl.h>
#include <glob.h>
#include <isa-l/crc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "\"$XDG_CACHE_HOME\"/assetd"

static picture save_png(const char *path, uint64_t seed, uint32_t side) {
    return save_image(path, make_png((png_plan){seed, side, side, .colour = 6}));
}

static void require_image(assetd_client *client, const char *path, picture right) {
    assetd_asset asset = assetd_acquire_image(client, path, NULL);
    assetd_image image;
    REQUIRE(assetd_wait(client, asset, -1) == ASSETD_OK);
    REQUIRE(assetd_view_image(client, asset, &image) == ASSETD_OK);
    REQUIRE(image.width == right.width && image.height == right.height);
    REQUIRE(memcmp(image.pixels, right.pixels, picture_bytes(right)) == 0);
    assetd_release(client, asset);
}

static void await_writes(const test_daemon *daemon) {
    PUMP_UNTIL(NULL, daemon_number(daemon, "cache.unwritten") == 0);
}

/* Starts a daemon for one image, and returns whether that came from the cache. */
static bool is_read_back(const char *arguments, const char *path, picture right) {
    test_daemon daemon = daemon_start("%s", arguments);
    assetd_client *client = daemon_connect(&daemon);
    require_image(client, path, right);
    await_writes(&daemon);
    bool was_read = daemon_number(&daemon, "cache.reads") == 1;
    REQUIRE(was_read == (daemon_number(&daemon, "helpers.starts") == 0));
    assetd_disconnect(client);
    daemon_stop(&daemon);
    return was_read;
}

static const char *only_result(void) {
    glob_t found;
    REQUIRE(glob(format("%s/assetd/*.result", getenv("XDG_CACHE_HOME")), 0, NULL, &found) == 0);
    REQUIRE(found.gl_pathc == 1);
    const char *path = format("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static int64_t cache_number(const char *key) {
    json_t *report = json_loads(shell("ASSETD_SOCKET= assetctl --json cache").out, 0, NULL);
    REQUIRE(json_is_integer(json_object_get(report, key)));
    int64_t number = json_integer_value(json_object_get(report, key));
    json_decref(report);
    return number;
}

static buffer copy_of_all_forms(const test_daemon *daemon) {
    assetd_client *client = daemon_connect(daemon);
    assetd_asset all[] = {
        assetd_acquire_image(client, "a.png", NULL),
        assetd_acquire_image(client, "b.jpg", NULL),
        assetd_acquire_texture(client, "b.jpg", NULL, NULL),
        assetd_acquire_texture(client, "b.jpg", &(assetd_texture_options){.max_side = 32}, NULL),
        assetd_acquire_texture(client, "b.jpg", &(assetd_texture_options){.linear = true}, NULL),
        assetd_acquire_sound(client, "c.ogg", NULL),
        {0}};
    assetd_set_sound_format(client, 8000, 1);
    all[6] = assetd_acquire_sound(client, "c.ogg", NULL);
    buffer copy = {0};
    for (int i = 0; i < 7; i++) {
        const void *data;
        size_t size;
        assetd_texture texture = {0};
        assetd_sound sound = {0};
        REQUIRE(arrive(client, all[i]) == ASSETD_OK);
        assetd_view(client, all[i], &data, &size);
        assetd_view_texture(client, all[i], &texture);
        assetd_view_sound(client, all[i], &sound);
        buffer_add(&copy, data, size + 1);
        buffer_printf(&copy, "%u %u %u %u", texture.vk_format, texture.mip_count, sound.channels,
                      sound.rate_hz);
    }
    assetd_disconnect(client);
    return copy;
}

TEST_CASES(a_new_daemon_reads_back_every_form_with_no_decoder, 2) {
    enter_scratch();
    free(save_png("content/a.png", 1, 300).pixels);
    free(save_image("content/b.jpg", make_jpeg((jpeg_plan){2, 200, .height = 130})).pixels);
    write_sound("content/c.ogg", AS_VORBIS, 2, 22050, 9000);
    REQUIRE(shell("assetctl pack game.zip content").status == 0);
    test_daemon daemon = daemon_start("--mount %s", _i ? "game.zip" : "content");
    buffer decoded = copy_of_all_forms(&daemon);
    await_writes(&daemon);
    ck_assert_int_eq(daemon_number(&daemon, "cache.writes"), 7);
    daemon_kill(&daemon);
    daemon_restart(&daemon);
    buffer read = copy_of_all_forms(&daemon);
    ck_assert(read.size_bytes == decoded.size_bytes &&
              memcmp(read.data, decoded.data, read.size_bytes) == 0);
    ck_assert_int_eq(daemon_number(&daemon, "cache.reads"), 7);
    ck_assert_int_eq(daemon_number(&daemon, "cache.writes"), 0);
    ck_assert_int_eq(daemon_number(&daemon, "helpers.starts"), 0);
    ck_assert_str_eq(shell("stat -c %%a " FOLDER " " FOLDER "/* | uniq").out, "700\n600\n");
    daemon_stop(&daemon);
    buffer_free(&decoded);
    buffer_free(&read);
}

TEST(bytes_raw_formats_and_music_are_not_kept) {
    enter_scratch();
    write_text("content/note", "hello");
    write_sound("content/raw.wav", AS_WAV, 1, 8000, 500);
    write_sound("content/song.flac", AS_FLAC, 8, 8000, 270000);
    test_daemon daemon = daemon_start("--mount content");
    assetd_client *client = daemon_connect(&daemon);
    load_asset(client, "note");
    REQUIRE(assetd_wait(client, assetd_acquire_sound(client, "raw.wav", NULL), -1) == ASSETD_OK);
    REQUIRE(assetd_wait(client, assetd_acquire_sound(client, "song.flac", NULL), -1) == ASSETD_OK);
    await_writes(&daemon);
    ck_assert_int_eq(cache_number("results"), 0);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

/* All have one size. */
static buffer stored_png(uint64_t seed) {
    return make_png((png_plan){seed, 40, 40, .colour = 6, .level = -1});
}

TEST(the_same_content_is_found_again_and_other_content_never) {
    enter_scratch();
    picture first = save_image("content/a.png", stored_png(1));
    picture second = save_image("other.png", stored_png(2));
    ck_assert_str_eq(shell("stat -c %%s other.png content/a.png | uniq | wc -l").out, "1\n");
    ck_assert(!is_read_back("--mount content", "a.png", first));
    REQUIRE(shell("cp -r content copy").status == 0);
    ck_assert(is_read_back("--mount copy", "a.png", first));
    REQUIRE(shell("touch -r copy/a.png other.png && cp -p other.png copy/a.png").status == 0);
    ck_assert(!is_read_back("--mount copy", "a.png", second));
    ck_assert(is_read_back("--mount copy", "a.png", second));
    ck_assert(!is_read_back("--mount content", "a.png", first));
    free(first.pixels);
    free(second.pixels);
}

static uint32_t crc_of(const buffer *file) {
    return crc32_gzip_refl(0, (const uint8_t *)file->data, file->size_bytes);
}

TEST(a_zip_with_a_forged_checksum_gets_its_own_pixels) {
    enter_scratch();
    picture right[2];
    uint32_t crcs[2];
    for (int i = 0; i < 2; i++) {
        buffer file = stored_png((uint64_t)i + 1);
        /* Any bytes, followed by their own CRC, have the same CRC. */
        buffer_add(&file, &(uint32_t){crc_of(&file)}, 4);
        crcs[i] = crc_of(&file);
        zip_write_one(format("%d.zip", i),
                      (zip_item){"a.png", .bytes = file.data, .size_bytes = file.size_bytes});
        right[i] = save_image("reference.png", file);
    }
    ck_assert_uint_eq(crcs[0], crcs[1]);
    for (int i = 0; i < 2; i++) {
        ck_assert(!is_read_back(format("--mount %d.zip", i), "a.png", right[i]));
        free(right[i].pixels);
    }
    only_result();
}

TEST(what_a_client_s_own_mount_decodes_is_kept_apart) {
    enter_scratch();
    picture right = save_png("mods/one/a.png", 1, 40);
    test_daemon daemon = daemon_start("--set content.client_root=mods");
    assetd_client *client = daemon_connect(&daemon);
    REQUIRE(assetd_wait(client, assetd_mount(client, "mods/one"), -1) == ASSETD_OK);
    require_image(client, "a.png", right);
    await_writes(&daemon);
    only_result();
    assetd_disconnect(client);
    daemon_stop(&daemon);
    ck_assert(!is_read_back("--mount mods/one", "a.png", right));
    free(right.pixels);
}

TEST(another_build_of_the_decoder_makes_its_own_results) {
    enter_scratch();
    picture right = save_png("content/a.png", 1, 40);
    ck_assert(!is_read_back("--mount content", "a.png", right));
    REQUIRE(shell("cp %s . && cp -L %s .", built("assetd"), built("tests/planted/assetd-decode"))
                .status == 0);
    assetd_client *client;
    const char *mounts[] = {"content", NULL}, *settings[] = {"server.socket=own.sock", NULL};
    assetd_options options = {.mounts = mounts, .settings = settings, .daemon = "./assetd"};
    REQUIRE(assetd_connect(&options, &client) == ASSETD_OK);
    require_image(client, "a.png", right);
    ck_assert_int_eq(daemon_number(&(test_daemon){.socket = "own.sock"}, "cache.reads"), 0);
    assetd_disconnect(client);
    free(right.pixels);
}

/* One daemon meets each kind of damage. The image fills the cap, so a small file evicts it. */
TEST(a_damaged_result_costs_only_a_decode) {
    enter_scratch();
    picture right = save_png("content/a.png", 1, 200);
    write_pattern("content/filler", 1, 150 * KIB);
    test_daemon daemon = daemon_start("--mount content --set memory.cap=256K");
    assetd_client *client = daemon_connect(&daemon);
    require_image(client, "a.png", right);
    await_writes(&daemon);
    size_t size_bytes;
    const char *path = only_result();
    char *sound = read_file(path, &size_bytes);
    const size_t flipped[] = {64, 100, 112, 120, 136, 139, 141, 500, size_bytes - 9};
    const size_t cut[] = {0, 100, 144, size_bytes / 2, size_bytes - 1};
    for (size_t i = 0; i < 14; i++) {
        assetd_release(client, load_asset(client, "filler"));
        sound[i < 9 ? flipped[i] : 0] ^= 0x40;
        write_file(path, sound, i < 9 ? size_bytes : cut[i - 9]);
        sound[i < 9 ? flipped[i] : 0] ^= 0x40;
        require_image(client, "a.png", right);
        await_writes(&daemon);
        REQUIRE(daemon_number(&daemon, "cache.reads") == 0);
        REQUIRE(memcmp(read_file(path, NULL), sound, size_bytes) == 0);
    }
    assetd_release(client, load_asset(client, "filler"));
    require_image(client, "a.png", right);
    ck_assert_int_eq(daemon_number(&daemon, "cache.reads"), 1);
    assetd_disconnect(client);
    daemon_stop(&daemon);
    free(right.pixels);
}

TEST(two_daemons_keep_under_the_size_and_the_least_recently_used_go_first) {
    enter_scratch();
    enum { IMAGES = 24 };
    picture right[IMAGES];
    for (int i = 0; i < IMAGES; i++)
        right[i] = save_png(format("content/%d.png", i), (uint64_t)i, 64);
    write_pattern("content/filler", 1, 60 * KIB);
    write_text(format("%s/assetd/notes.txt", getenv("XDG_CACHE_HOME")), "not a result");
    const char *arguments = "--mount content --set cache.size=128K --set memory.cap=64K";
    test_daemon daemons[] = {daemon_start("%s", arguments), daemon_start("%s", arguments)};
    assetd_client *clients[] = {daemon_connect(&daemons[0]), daemon_connect(&daemons[1])};
    for (int i = 0; i < IMAGES; i += 2) {
        for (int k = 0; k < 2; k++)
            require_image(clients[k], format("%d.png", i + k), right[i + k]);
        for (int k = 0; k < 2; k++)
            await_writes(&daemons[k]);
        REQUIRE(cache_number("bytes") <= 128 * KIB);
        assetd_release(clients[1], load_asset(clients[1], "filler"));
        require_image(clients[1], "0.png", right[0]);
    }
    ck_assert_int_eq(daemon_number(&daemons[1], "cache.reads"), IMAGES / 2);
    ck_assert_int_ge(cache_number("bytes"), 64 * KIB);
    for (int k = 0; k < 2; k++) {
        assetd_disconnect(clients[k]);
        daemon_stop(&daemons[k]);
    }
    ck_assert(is_read_back(arguments, "23.png", right[23]));
    ck_assert(!is_read_back(arguments, "1.png", right[1]));
    ck_assert_str_eq(shell("cat " FOLDER "/notes.txt").out, "not a result");
    for (int i = 0; i < IMAGES; i++)
        free(right[i].pixels);
}

/* Returns whether it had to be built. */
static bool derive(assetd_client *client, const char *recipe) {
    static uint64_t noise[4 * MIB / 8];
    for (uint64_t i = 0, state = 1; i < sizeof noise / 8; i++)
        noise[i] = random_next(&state);
    assetd_asset asset = assetd_acquire_derived(client, "level", recipe, NULL);
    bool builds = assetd_wait(client, asset, -1) == ASSETD_NOT_BUILT;
    REQUIRE(!builds || assetd_publish(client, asset, noise, sizeof noise) == ASSETD_OK);
    REQUIRE(assetd_wait(client, asset, -1) == ASSETD_OK);
    return builds;
}

/* Under that budget, writing takes many seconds. */
TEST(a_kill_in_mid_write_leaves_no_result_and_its_space_is_taken_back) {
    enter_scratch();
    write_text("content/level", "walls");
    test_daemon daemon = daemon_start("--mount content --set cache.size=9M "
                                      "--set budget.load_ms=0.001 --set budget.tick_hz=400");
    assetd_client *client = daemon_connect(&daemon);
    derive(client, "first");
    PUMP_UNTIL(NULL, cache_number("bytes") > 4 * MIB);
    daemon_kill(&daemon);
    assetd_disconnect(client);
    daemon = daemon_start("--mount content --set cache.size=9M");
    client = daemon_connect(&daemon);
    ck_assert(derive(client, "first"));
    await_writes(&daemon);
    ck_assert_int_eq(cache_number("results"), 2);
    derive(client, "second");
    await_writes(&daemon);
    ck_assert_int_eq(cache_number("results"), 1);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(a_result_that_is_evicted_in_mid_write_is_dropped) {
    enter_scratch();
    write_text("content/level", "walls");
    write_pattern("content/filler", 1, 2 * MIB);
    test_daemon daemon = daemon_start("--mount content --set memory.cap=5M "
                                      "--set budget.load_ms=0.001 --set budget.tick_hz=400");
    assetd_client *client = daemon_connect(&daemon);
    derive(client, "first");
    PUMP_UNTIL(NULL, cache_number("results") == 1);
    assetd_disconnect(client);
    client = daemon_connect(&daemon);
    PUMP_UNTIL(NULL, daemon_number(&daemon, "leases") == 0);
    load_asset(client, "filler");
    PUMP_UNTIL(NULL, daemon_number(&daemon, "cache.dropped") == 1);
    ck_assert_int_eq(cache_number("results"), 0);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(a_far_texture_outlasts_its_eviction_and_is_written_as_the_daemon_ends) {
    enter_scratch();
    picture whole = save_png("content/a.png", 1, 200);
    write_pattern("content/filler", 1, 299 * KIB);
    test_daemon daemon = daemon_start("--mount content --set memory.cap=300K " STALLED);
    char *far[2];
    for (int run = 0; run < 2; run++) {
        assetd_client *client = daemon_connect(&daemon);
        assetd_asset asset = assetd_acquire_texture(
            client, "a.png", &(assetd_texture_options){.max_side = 32}, NULL);
        const void *data;
        size_t size;
        REQUIRE(assetd_wait(client, asset, -1) == ASSETD_OK);
        assetd_view(client, asset, &data, &size);
        write_file("far", data, size);
        far[run] = read_file("far", NULL);
        ck_assert_mem_eq(far[0], far[run], size);
        ck_assert_int_eq(daemon_number(&daemon, "cache.reads"), run);
        assetd_release(client, asset);
        require_image(client, "a.png", whole);
        load_asset(client, "filler");
        ck_assert_int_eq(daemon_number(&daemon, "memory.assets"), 1);
        PUMP_UNTIL(NULL, daemon_number(&daemon, "cache.dropped") == 1);
        assetd_disconnect(client);
        PUMP_UNTIL(NULL, daemon_number(&daemon, "clients") == 0);
        daemon_stop(&daemon);
        if (run == 0)
            daemon_restart(&daemon);
    }
    free(whole.pixels);
}

TEST_CASES(a_cache_that_cannot_be_written_fails_no_load_and_status_says_why, 3) {
    const char *scratch = enter_scratch();
    picture right = save_png("content/a.png", 1, 200);
    if (_i == 0)
        write_text(getenv("XDG_CACHE_HOME"), "in the way");
    if (_i == 1)
        REQUIRE(unsetenv("XDG_CACHE_HOME") == 0 && unsetenv("HOME") == 0);
    test_daemon daemon = daemon_start("--mount content");
    assetd_client *client = daemon_connect(&daemon);
    if (_i == 2) { /* as on a full disk. The memory for a helper is a file too */
        picture first = save_png("content/first.png", 2, 8);
        require_image(client, "first.png", first);
        await_writes(&daemon);
        REQUIRE(shell("assetctl cache --clear").status == 0);
        REQUIRE(prlimit(daemon.pid, RLIMIT_FSIZE, &(struct rlimit){4096, 4096}, NULL) == 0);
        REQUIRE(assetd_wait(client, assetd_acquire_texture(client, "a.png", NULL, NULL), -1) == 0);
        free(first.pixels);
    } else {
        require_image(client, "a.png", right);
    }
    await_writes(&daemon);
    const char *causes[] = {format("%s.cache/assetd: Not a directory", scratch), "set cache.folder",
                            "File too large"};
    REQUIRE_TEXT(shell("assetctl status").out, causes[_i]);
    ck_assert(_i < 2 || cache_number("results") == 0);
    assetd_disconnect(client);
    daemon_stop(&daemon);
    free(right.pixels);
}

TEST(assetctl_shows_and_clears_it_and_a_setting_turns_it_off_or_moves_it) {
    enter_scratch();
    picture right = save_png("content/a.png", 1, 16);
    ck_assert(!is_read_back("--mount content --set cache.size=off", "a.png", right));
    ck_assert(access(getenv("XDG_CACHE_HOME"), F_OK) != 0);
    write_text("game.conf", "[cache]\nfolder = kept\n[content]\nmount = content\n");
    ck_assert(!is_read_back("--config game.conf", "a.png", right));
    ck_assert(!is_read_back("--config game.conf --set cache.size=off", "a.png", right));
    REQUIRE_TEXT(shell("assetctl cache --config game.conf").out,
                 "kept: 1 result, 4.0 KiB (cache.size is 1.0 GiB)");
    ck_assert(is_read_back("--config game.conf", "a.png", right));
    test_daemon daemon = daemon_start("--config game.conf");
    REQUIRE_TEXT(shell("cd / && assetctl cache --clear").out, "kept: cleared 1 result");
    daemon_stop(&daemon);
    ck_assert(!is_read_back("--config game.conf", "a.png", right));
    free(right.pixels);
}
