/* Textures that a real daemon makes from images. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/mips.h"

#include <stb/stb_image_write.h>
#include <stdlib.h>

enum { VULKAN_RGBA_UNORM = 37, VULKAN_RGBA_SRGB = 43 };

static test_daemon served;
static assetd_client *client;

static void start(const char *arguments) {
    served = daemon_start("--mount %s", arguments);
    client = daemon_connect(&served);
}

static void stop(void) {
    assetd_disconnect(client);
    daemon_stop(&served);
}

static assetd_asset texture_at(const char *path, uint32_t max_side, bool linear) {
    assetd_texture_options options = {.max_side = max_side, .linear = linear};
    return assetd_acquire_texture(client, path, &options, NULL);
}

/* Requires the right format and sides, and returns the distance from the reference. */
static double distance_of(const char *path, picture right, uint32_t max_side, bool linear) {
    assetd_asset asset = texture_at(path, max_side, linear);
    assetd_texture texture;
    ck_assert_msg(assetd_wait(client, asset, -1) == ASSETD_OK, "%s", assetd_last_error(client));
    REQUIRE(assetd_view_texture(client, asset, &texture) == ASSETD_OK);
    REQUIRE(texture.vk_format == (linear ? VULKAN_RGBA_UNORM : VULKAN_RGBA_SRGB));
    uint32_t first = 0;
    while (max_side && MAX(right.width, right.height) >> first > max_side)
        first++;
    size_t size_bytes = 0;
    for (uint32_t i = 0; i < texture.mip_count; size_bytes += texture.mips[i++].size_bytes)
        REQUIRE(texture.mips[i].width == MAX(right.width >> (first + i), 1) &&
                texture.mips[i].height == MAX(right.height >> (first + i), 1));
    double distance = distance_from_mips(right, linear, first, texture.mips[0].data, size_bytes);
    assetd_release(client, asset);
    return distance;
}

static void add_bytes(void *file, void *bytes, int size_bytes) {
    REQUIRE(buffer_add(file, bytes, size_bytes));
}

static buffer make_by_stb(__typeof__(stbi_write_tga_to_func) *write, int width, int height) {
    buffer file = {0};
    uint8_t *pixels = malloc((size_t)width * height * 4);
    fill_pattern(pixels, 1, (size_t)width * height * 4);
    REQUIRE(write(add_bytes, &file, width, height, 4, pixels));
    free(pixels);
    return file;
}

/* Each has more rows than one piece of output holds. The JPEGs' odd sides are not scaled. */
static buffer make_image(int kind) {
    enum { WIDTH = 301, HEIGHT = 230 };
    png_plan png = {.width = WIDTH, .height = HEIGHT, .colour = 6, .interlaced = kind % 2};
    jpeg_plan jpeg = {.width = WIDTH, .height = HEIGHT, .progressive = kind % 2};
    webp_plan webp = {.width = WIDTH, .height = HEIGHT, .alpha = true};
    return kind < 2    ? make_png(png)
           : kind < 4  ? make_jpeg(jpeg)
           : kind == 4 ? make_webp(webp)
                       : make_by_stb(kind == 5 ? stbi_write_tga_to_func : stbi_write_bmp_to_func,
                                     WIDTH, HEIGHT);
}

TEST_CASES(every_image_format_gives_its_mips_at_any_size, 7) {
    static const uint32_t sides[] = {0, 300, 37, 1};
    enter_scratch();
    picture right = save_image("content/image", make_image(_i));
    start("content");
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        ck_assert_double_le(distance_of("image", right, sides[i], (i + _i) % 3 == 0),
                            MIP_TOLERANCE);
    stop();
    free(right.pixels);
}

/* The decoder scales the first two by up to 8 and by 2. It averages values, and so a smooth picture
 * is near the reference, and one that is out of place is not. */
TEST_CASES(a_jpeg_that_is_scaled_while_it_decodes_keeps_its_picture, 2) {
    int width = _i ? 250 : 256, height = _i ? 134 : 128;
    uint8_t(*pixels)[3] = malloc((size_t)width * height * 3);
    for (int i = 0; i < width * height; i++)
        memcpy(pixels[i], (uint8_t[]){i % width, 60 + i / width, 255 - i % width}, 3);
    buffer file = {0};
    REQUIRE(stbi_write_jpg_to_func(add_bytes, &file, width, height, 3, pixels, 100));
    enter_scratch();
    picture right = save_image("content/image", file);
    start("content");
    for (uint32_t side = 128; side > 0; side /= 2)
        ck_assert_double_le(distance_of("image", right, side, side == 16), 3);
    stop();
    free(right.pixels);
    free(pixels);
}

TEST_CASES(a_chain_that_is_larger_than_a_helpers_output_comes_whole, 2) {
    enter_scratch();
    png_plan plan = {.width = _i ? 65535 : 700, .height = _i ? 5 : 400, .colour = 2, .level = -1};
    picture right = save_image("content/a.png", make_png(plan));
    start("content");
    ck_assert_double_le(distance_of("a.png", right, 0, false), MIP_TOLERANCE);
    stop();
    free(right.pixels);
}

TEST(a_small_size_needs_no_room_for_the_full_one) {
    enter_scratch();
    picture right = save_image("content/a.png", make_png((png_plan){.width = 1024, .height = 600}));
    start("content --set memory.cap=2M");
    REQUIRE(assetd_wait(client, texture_at("a.png", 0, false), -1) == ASSETD_NO_ROOM);
    ck_assert_double_le(distance_of("a.png", right, 512, false), MIP_TOLERANCE);
    stop();
    free(right.pixels);
}

TEST(a_pack_with_stored_pixels_gives_the_same_mips) {
    enter_scratch();
    picture right = save_image("content/a.png", make_image(0));
    REQUIRE(shell("assetctl pack --decode pack.zip content").status == 0);
    start("pack.zip");
    REQUIRE(assetd_wait(client, assetd_acquire_image(client, "a.png", NULL), -1) == ASSETD_OK);
    ck_assert_double_le(distance_of("a.png", right, 0, false), MIP_TOLERANCE);
    ck_assert_double_le(distance_of("a.png", right, 64, false), MIP_TOLERANCE);
    stop();
    free(right.pixels);
}

TEST(an_image_that_is_cut_short_fails_at_every_size) {
    enter_scratch();
    buffer file = make_image(0);
    write_file("content/a.png", file.data, file.size_bytes - file.size_bytes / 50);
    start("content");
    for (uint32_t side = 0; side <= 64; side += 64)
        REQUIRE_FAILURE(client, assetd_wait(client, texture_at("a.png", side, false), -1),
                        ASSETD_DAMAGED, "a.png");
    stop();
    buffer_free(&file);
}
