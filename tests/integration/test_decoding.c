/* Images and sounds from a real daemon: they are budgeted, capped, cached, shared and reloaded. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/images.h"
#include "support/loading.h"
#include "support/sounds.h"
#include "support/zips.h"

#include <endian.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

static test_daemon served;
static assetd_client *client;
static picture pictures[4];

static picture *write_png(size_t slot, const char *path, png_plan plan) {
    free(pictures[slot].pixels);
    pictures[slot] = save_image(path, make_png(plan));
    return &pictures[slot];
}

static picture *write_square(size_t slot, const char *path, uint32_t side) {
    return write_png(slot, path,
                     (png_plan){.seed = slot + side, .width = side, .height = side, .colour = 6});
}

static void start(const char *arguments) {
    served = daemon_start("%s", arguments);
    client = daemon_connect(&served);
}

static void stop(void) {
    assetd_disconnect(client);
    daemon_stop(&served);
}

static const uint8_t *require_image(assetd_client *from, assetd_asset asset, const picture *right) {
    assetd_image image;
    const void *bytes;
    size_t size_bytes;
    ck_assert_msg(arrive(from, asset) == ASSETD_OK, "%s", assetd_last_error(from));
    REQUIRE(assetd_view_image(from, asset, &image) == ASSETD_OK);
    REQUIRE(assetd_view(from, asset, &bytes, &size_bytes) == ASSETD_OK);
    REQUIRE(image.width == right->width && image.height == right->height);
    REQUIRE(bytes == image.pixels && size_bytes == picture_bytes(*right));
    REQUIRE(memcmp(bytes, right->pixels, size_bytes) == 0);
    REQUIRE(image.pixels[size_bytes] == 0 && (uintptr_t)bytes % 64 == 0);
    return image.pixels;
}

static void require_sound(assetd_asset asset, const char *file) {
    reference_sound right = read_reference_sound(file);
    assetd_sound sound;
    ck_assert_msg(arrive(client, asset) == ASSETD_OK, "%s", assetd_last_error(client));
    REQUIRE(assetd_view_sound(client, asset, &sound) == ASSETD_OK);
    REQUIRE(sound.channels == right.channels && sound.rate_hz == right.rate_hz);
    REQUIRE(sound.frames * sound.channels * 2 == right.samples.size_bytes);
    REQUIRE(sample_distance(sound.samples, right.samples.data, right.samples.size_bytes) <= 1);
}

static assetd_asset image_at(const char *path) {
    return assetd_acquire_image(client, path, NULL);
}

static void require_refusal(assetd_asset asset, assetd_status status, const char *part) {
    REQUIRE_FAILURE(client, assetd_wait(client, asset, -1), status, part);
}

static void zip_files(const char *path, unsigned method, const char *const *names, size_t count) {
    zip_builder zip = {0};
    for (size_t i = 0; i < count; i++) {
        zip_item item = {.name = names[i], .method = method};
        item.bytes = read_file(format("content/%s", names[i]), &item.size_bytes);
        zip_add(&zip, item);
    }
    zip_write(&zip, path);
}

/* The names say nothing of the formats, and the budget is so small that every load is sliced. */
TEST_CASES(they_equal_their_libraries_from_every_kind_of_mount, 4) {
    static const char *const names[] = {"0", "1", "2", "3", "tune"};
    enter_scratch();
    write_png(0, "content/0", (png_plan){.width = 500, .height = 400, .colour = 6, .level = -1});
    write_png(1, "content/1", (png_plan){.width = 200, .height = 99, .interlaced = true});
    pictures[2] = save_image("content/2", make_jpeg((jpeg_plan){.width = 300, .height = 200}));
    pictures[3] = save_image(
        "content/3", make_jpeg((jpeg_plan){.width = 300, .height = 200, .progressive = true}));
    write_sound("content/tune", AS_VORBIS, 2, 22050, 20000);
    if (_i > 0)
        zip_files("game.zip", (unsigned[]){AS_STORED, AS_DEFLATE, AS_ZSTD}[_i - 1], names, 5);
    start(format("--mount %s --set budget.load_ms=0.3 --set budget.tick_hz=1000",
                 _i > 0 ? "game.zip" : "content"));
    for (size_t i = 0; i < COUNT_OF(pictures); i++)
        require_image(client, image_at(names[i]), &pictures[i]);
    require_sound(assetd_acquire_sound(client, "tune", NULL), "content/tune");
    stop();
}

TEST(an_image_is_decoded_once_shared_and_cached_apart_from_its_bytes) {
    enter_scratch();
    picture *right = write_square(0, "content/a.png", 128);
    start("--mount content");
    assetd_client *other = daemon_connect(&served);
    assetd_asset ours = image_at("a.png"), theirs = assetd_acquire_image(other, "a.png", NULL);
    assetd_pump(other, 0);
    require_image(client, ours, right);
    require_image(other, theirs, right);
    require_image(client, image_at("a.png"), right);
    ck_assert_int_lt(daemon_number(&served, "memory.leased_bytes"), picture_bytes(*right) + 4096);
    assetd_disconnect(other);
    assetd_disconnect(client);
    client = daemon_connect(&served);
    require_image(client, image_at("a.png"), right);
    ck_assert_int_eq(daemon_number(&served, "loads"), 1);

    const void *bytes;
    assetd_asset file = load_asset(client, "a.png");
    REQUIRE(assetd_view(client, file, &bytes, NULL) == ASSETD_OK &&
            memcmp(bytes, "\x89PNG", 4) == 0);
    assetd_image image;
    REQUIRE_FAILURE(client, assetd_view_image(client, file, &image), ASSETD_INVALID,
                    "assetd_acquire_image");
    REQUIRE(!image.pixels);
    REQUIRE_FAILURE(client, assetd_view_sound(client, image_at("a.png"), NULL), ASSETD_INVALID,
                    "\"a.png\" did not arrive as a decoded sound");
    stop();
}

TEST(pixels_count_against_the_cap) {
    enter_scratch();
    write_square(0, "content/a.png", 400);
    write_square(1, "content/b.png", 400);
    write_png(2, "content/wide.png", (png_plan){.width = 1024, .height = 300, .depth = 1});
    start("--mount content --set memory.cap=1M");
    require_refusal(image_at("wide.png"), ASSETD_NO_ROOM, "wide.png");
    assetd_asset first = image_at("a.png");
    require_image(client, first, &pictures[0]);
    require_refusal(image_at("b.png"), ASSETD_NO_ROOM, "b.png");
    assetd_release(client, first);
    require_image(client, image_at("b.png"), &pictures[1]);
    stop();
}

TEST(a_bad_file_fails_by_name_and_the_daemon_serves_on) {
    enter_scratch();
    write_square(0, "content/good.png", 300);
    shell("cd content && head -c 30000 good.png >cut.png && echo text >text.png && : >empty.png");
    static const char tga[18 + 3] = {[2] = 2, [12] = 1, [14] = 1, [16] = 24};
    zip_write_one(
        "mod.zip",
        (zip_item){.name = "crc.tga", .bytes = tga, .size_bytes = sizeof tga, .crc_error = 1});
    start("--mount content --mount mod.zip");
    require_refusal(image_at("cut.png"), ASSETD_DAMAGED,
                    "content: \"cut.png\": is damaged: it is cut");
    require_refusal(image_at("text.png"), ASSETD_UNSUPPORTED, "\"text.png\": is not a PNG");
    require_refusal(image_at("empty.png"), ASSETD_UNSUPPORTED, "\"empty.png\": is not a PNG");
    require_refusal(image_at("crc.tga"), ASSETD_DAMAGED, "\"crc.tga\": is damaged: its CRC");
    require_refusal(image_at("god.png"), ASSETD_NOT_FOUND, "good.png");
    require_refusal(assetd_acquire_sound(client, "good.png", NULL), ASSETD_UNSUPPORTED,
                    "is not an Ogg");
    require_image(client, image_at("good.png"), &pictures[0]);
    stop();
}

/* A blocked request that finds no room has learnt the size, which the budget would not allow. */
TEST_CASES(a_decode_keeps_to_the_budget_gives_way_and_is_cancelled, 2) {
    enter_scratch();
    jpeg_plan heavy = {.width = 1024, .height = 700, .progressive = true, .full_chroma = true};
    pictures[0] =
        save_image("content/large",
                   _i ? make_jpeg(heavy) : make_png((png_plan){.width = 1024, .height = 700}));
    write_square(1, "content/small", 16);
    write_pattern("content/filler", 1, 2048 * KIB);
    start("--mount content --set memory.cap=4M " STALLED);
    assetd_asset filler = load_asset(client, "filler");
    REQUIRE(assetd_wait(client, image_at("large"), -1) == ASSETD_NO_ROOM);
    assetd_release(client, filler);
    assetd_asset large = image_at("large");
    assetd_asset small = image_at("small");
    REQUIRE(assetd_wait(client, small, -1) == ASSETD_OK);
    require_image(client, small, &pictures[1]);
    uint64_t done_bytes, total_bytes;
    REQUIRE(assetd_progress(client, large, &done_bytes, &total_bytes) == ASSETD_PENDING);
    ck_assert_uint_eq(total_bytes, picture_bytes(pictures[0]));
    assetd_release(client, large);
    PUMP_UNTIL(client, daemon_number(&served, "memory.leased_bytes") < 8 * KIB);
    ck_assert_int_eq(daemon_number(&served, "loads"), 2);
    large = image_at("large");
    REQUIRE(assetd_wait(client, large, -1) == ASSETD_OK);
    require_image(client, large, &pictures[0]);
    stop();
}

TEST(a_changed_file_is_announced_and_decoded_again) {
    enter_scratch();
    write_square(0, "content/a.png", 20);
    start("--mount content --set content.watch=on");
    assetd_asset old = image_at("a.png");
    require_image(client, old, &pictures[0]);
    write_square(1, "new.png", 30);
    shell("mv new.png content/a.png");
    REQUIRE(await_event(client, ASSETD_EVENT_CHANGED).asset.id == old.id);
    require_image(client, image_at("a.png"), &pictures[1]);
    require_image(client, old, &pictures[0]);
    stop();
}

static const char manifest[] =
    "{\"version\": 1, \"assets\": {\"note\": {\"needs\": [\"a.png\"]}},"
    " \"groups\": {\"all\": [\"*\"]}, \"prefabs\": {\"orc\": {\"needs\": [\"*\"]}}}";

static void write_set(void) {
    enter_scratch();
    write_square(0, "content/a.png", 20);
    pictures[1] = save_image("content/B.JPG", make_jpeg((jpeg_plan){.width = 9, .height = 5}));
    write_sound("content/step.wav", AS_WAV, 1, 8000, 500);
    write_text("content/note", "text");
    write_text("game.json", manifest);
}

static assetd_asset member_of(assetd_asset set, const char *path) {
    assetd_asset member;
    ck_assert_msg(assetd_wait(client, set, -1) == ASSETD_OK, "%s", assetd_last_error(client));
    assetd_member_find(client, set, path, &member);
    return member;
}

static void require_delivered(assetd_asset set, const char *path, assetd_delivery delivery) {
    assetd_asset member = member_of(set, path);
    const void *bytes;
    size_t size_bytes, file_bytes;
    const char *file = read_file(format("content/%s", path), &file_bytes);
    if (delivery == ASSETD_DELIVER_NOTHING)
        REQUIRE(member.id == 0);
    else if (delivery == ASSETD_DELIVER_BYTES)
        REQUIRE(assetd_view(client, member, &bytes, &size_bytes) == ASSETD_OK &&
                size_bytes == file_bytes && memcmp(bytes, file, size_bytes) == 0);
    else if (strstr(path, ".wav"))
        require_sound(member, format("content/%s", path));
    else
        require_image(client, member, &pictures[path[0] == 'B']);
}

/* Earlier requests are still held, so the client must not answer from them. */
TEST(members_arrive_as_the_client_chose) {
    write_set();
    start("--mount content --manifest game.json");
    for (int i = 0; i < 9; i++) {
        assetd_delivery images = i % 3, sounds = i / 3;
        REQUIRE(assetd_set_delivery(client, images, sounds) == ASSETD_OK);
        assetd_asset sets[] = {assetd_acquire_group(client, "all", NULL),
                               assetd_acquire_blueprint(client, "orc", NULL)};
        for (size_t set = 0; set < COUNT_OF(sets); set++) {
            require_delivered(sets[set], "a.png", images);
            require_delivered(sets[set], "B.JPG", images);
            require_delivered(sets[set], "step.wav", sounds);
            require_delivered(sets[set], "note", ASSETD_DELIVER_BYTES);
        }
        require_delivered(assetd_acquire(client, "note", NULL), "a.png", images);
        assetd_asset named = load_asset(client, "a.png");
        REQUIRE(assetd_view_image(client, named, NULL) == ASSETD_INVALID);
        require_image(client, image_at("a.png"), &pictures[0]);
    }
    REQUIRE_FAILURE(client, assetd_set_delivery(client, 4, 0), ASSETD_INVALID, "not a choice");
    stop();
}

TEST_CASES(a_maps_tileset_arrives_as_the_client_chose, 3) {
    write_set();
    write_text("content/m.tmx",
               "<map orientation='orthogonal' width='1' height='1' tilewidth='4' tileheight='4'>"
               "<tileset firstgid='1' name='t' tilewidth='4' tileheight='4'>"
               "<image source='a.png'/></tileset></map>");
    start("--mount content --manifest content/m.tmx");
    assetd_world *world;
    REQUIRE(assetd_set_delivery(client, _i, ASSETD_DELIVER_BYTES) == ASSETD_OK);
    REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
    assetd_focus_set(world, 0, &(assetd_focus){.radius = 1});
    REQUIRE_TEXT(settle_world(client, world), "ready:m");
    require_delivered(cell_named("m"), "a.png", _i);
    require_delivered(cell_named("m"), "m.tmx", ASSETD_DELIVER_BYTES);
    daemon_kill(&served);
    daemon_restart(&served);
    await_event(client, ASSETD_EVENT_RECONNECTED);
    ck_assert_str_eq(settle_world(client, world), "");
    assetd_world_destroy(world);
    stop();
}

TEST(a_new_daemon_restores_them_and_tells_only_of_real_changes) {
    write_set();
    start("--mount content --manifest game.json");
    assetd_asset kept = image_at("B.JPG"), changed = image_at("a.png");
    REQUIRE(assetd_set_delivery(client, ASSETD_DELIVER_NOTHING, ASSETD_DELIVER_DECODED) ==
            ASSETD_OK);
    require_delivered(assetd_acquire_group(client, "all", NULL), "step.wav",
                      ASSETD_DELIVER_DECODED);
    require_image(client, kept, &pictures[1]);
    require_image(client, changed, &pictures[0]);
    daemon_kill(&served);
    write_square(2, "content/a.png", 8);
    assetd_asset pending = assetd_acquire_sound(client, "step.wav", NULL);
    daemon_restart(&served);
    REQUIRE(await_event(client, ASSETD_EVENT_CHANGED).asset.id == changed.id);
    require_sound(pending, "content/step.wav");
    require_image(client, image_at("a.png"), &pictures[2]);
    catch_up(client);
    for (assetd_event event; assetd_next_event(client, &event);)
        REQUIRE(event.kind != ASSETD_EVENT_CHANGED);
    require_image(client, kept, &pictures[1]);
    stop();
}

/* More than are probed at once. Some are released in the middle, and the last client leaves so. */
TEST(a_burst_of_images_arrives_in_order) {
    enum { COUNT = 100 };
    enter_scratch();
    for (int i = 0; i < COUNT; i++)
        write_square(0, format("content/%d", i), 4);
    start("--mount content --set budget.workers=1");
    assetd_client *leaver = daemon_connect(&served);
    for (int i = 0; i < COUNT; i++) {
        assetd_asset asset = image_at(format("%d", i));
        assetd_acquire_sound(leaver, format("%d", i), NULL);
        if (i % 3 != 1)
            continue;
        assetd_pump(client, 0);
        assetd_release(client, asset);
    }
    assetd_pump(leaver, 0);
    assetd_disconnect(leaver);
    for (int i = 0; i < COUNT; i += i % 3 == 0 ? 2 : 1) {
        assetd_event event = await_event(client, ASSETD_EVENT_READY);
        ck_assert_str_eq(event.name, format("%d", i));
        require_image(client, event.asset, &pictures[0]);
    }
    stop();
}

/* Sets the last four bytes so that the file has that CRC-32. */
static void forge_crc(uint8_t *bytes, size_t size_bytes, uint32_t wanted) {
    uint32_t state = ~wanted;
    for (int bit = 0; bit < 32; bit++)
        state = state >> 31 ? (state ^ 0xedb88320) << 1 | 1 : state << 1;
    state = htole32(state ^ ~(uint32_t)crc32_z(0, bytes, size_bytes - 4));
    memcpy(bytes + size_bytes - 4, &state, 4);
    REQUIRE(crc32_z(0, bytes, size_bytes) == wanted);
}

TEST(equal_files_share_their_pixels_and_a_forged_checksum_does_not) {
    enter_scratch();
    picture *right = write_square(0, "content/a", 300);
    shell("cp content/a content/copy");
    uint8_t tga[2][18 + 3 + 4] = {{[2] = 2, [12] = 1, [14] = 1, [16] = 24}};
    memcpy(tga[1], tga[0], sizeof *tga);
    tga[1][18] = 200;
    for (size_t i = 0; i < 2; i++) {
        forge_crc(tga[i], sizeof *tga, 7);
        write_file(i ? "content/blue" : "content/black", tga[i], sizeof *tga);
    }
    static const char *const names[] = {"a", "copy", "black", "blue"};
    zip_files("game.zip", AS_STORED, names, 4);
    start("--mount game.zip");
    REQUIRE(require_image(client, image_at("a"), right) ==
            require_image(client, image_at("copy"), right));
    require_image(client, image_at("black"), &(picture){(uint8_t[]){0, 0, 0, 255}, 1, 1});
    require_image(client, image_at("blue"), &(picture){(uint8_t[]){0, 0, 200, 255}, 1, 1});
    stop();
}

TEST(a_new_pack_changes_only_the_images_that_differ) {
    static const char *const names[] = {"kept", "changed"};
    enter_scratch();
    write_square(0, "content/kept", 300);
    write_square(1, "content/changed", 10);
    zip_files("game.zip", AS_STORED, names, 2);
    start("--mount game.zip");
    assetd_asset kept = image_at("kept"), changed = image_at("changed");
    const uint8_t *pixels = require_image(client, kept, &pictures[0]);
    require_image(client, changed, &pictures[1]);
    write_square(1, "content/changed", 11);
    zip_files("new.zip", AS_DEFLATE, names, 2);
    shell("mv new.zip game.zip && kill -HUP %d", served.pid);
    REQUIRE(await_event(client, ASSETD_EVENT_CHANGED).asset.id == changed.id);
    require_image(client, image_at("changed"), &pictures[1]);
    REQUIRE(require_image(client, image_at("kept"), &pictures[0]) == pixels);
    catch_up(client);
    for (assetd_event event; assetd_next_event(client, &event);)
        REQUIRE(event.kind != ASSETD_EVENT_CHANGED);
    stop();
}

TEST(status_why_and_trace_show_each_form) {
    write_set();
    start("--mount content --manifest game.json");
    FILE *tracer =
        popen(format("echo $$; exec '%s' trace --seconds 0 >trace", built("assetctl")), "r");
    pid_t tracer_pid;
    REQUIRE(tracer && fscanf(tracer, "%d", &tracer_pid) == 1);
    PUMP_UNTIL(client, shell("test -s trace").status == 0);
    require_image(client, image_at("a.png"), &pictures[0]);
    assetd_set_delivery(client, ASSETD_DELIVER_BYTES, ASSETD_DELIVER_DECODED);
    require_delivered(assetd_acquire_group(client, "all", NULL), "step.wav",
                      ASSETD_DELIVER_DECODED);
    REQUIRE(kill(tracer_pid, SIGINT) == 0 && pclose(tracer) == 0);

    const char *status = shell("assetctl status").out, *why = shell("assetctl why a.png").out;
    REQUIRE_TEXT(status, "a.png, as pixels (1 lease");
    REQUIRE_TEXT(status, "all, as samples (1 lease");
    REQUIRE_TEXT(why, "as an image of 20 by 20: 1.6 KiB, leased");
    REQUIRE_TEXT(shell("assetctl why step.wav").out, "as a sound of 1 channel at 8000 Hz: 1000 B");
    shell_result forms =
        shell("grep a.png trace | grep slice | grep -oE 'bytes\"}|image' | sort -u");
    ck_assert_str_eq(forms.out, "bytes\"}\nimage\n");
    stop();
}

/* The daemon's own allocations, and its reads. */
TEST_CASES(a_failure_anywhere_gives_an_error_or_the_right_pixels, 2) {
    const char *variable = _i ? "ASSETD_FAIL_READ" : "ASSETD_FAIL_ALLOCATION";
    enter_scratch();
    write_square(0, "content/a", 8);
    zip_files("game.zip", AS_DEFLATE, (const char *[]){"a"}, 1);
    assetd_options options = {.mounts = (const char *[]){"game.zip", NULL},
                              .settings = (const char *[]){"budget.workers=1", NULL},
                              .daemon = built("tests/assetd-faulty")};
    int failures = 0;
    for (int nth = 1, quiet = 0; quiet < 2; nth++) {
        setenv(variable, format("%d", nth), 1);
        REQUIRE(freopen("log", "w", stderr));
        if (assetd_connect(&options, &client) == ASSETD_OK) {
            assetd_asset asset = image_at("a");
            assetd_status status = assetd_wait(client, asset, -1);
            failures += status != ASSETD_OK;
            if (status == ASSETD_OK)
                require_image(client, asset, &pictures[0]);
            else
                REQUIRE(status == ASSETD_NO_MEMORY || status == ASSETD_IO);
        } else if (_i == 0) {
            nth += 4; /* test_daemon_faults covers the start */
        }
        assetd_disconnect(client);
        const char *log = read_file("log", NULL);
        ck_assert_msg(!strstr(log, "Sanitizer"), "%s", log);
        quiet += !strstr(log, "injected fault");
    }
    ck_assert_int_gt(failures, 0);
}
