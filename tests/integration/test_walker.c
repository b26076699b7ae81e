/* The SDL2 example, with no display: what it draws is read back from its screenshot. */
#include "support/files.h"
#include "support/test.h"

#include <png.h>
#include <stdio.h>

enum { WIDTH = 640, HEIGHT = 360, TILE = 128, MAPS = 8, BUDGET_BYTES = 32 << 10 };

static uint8_t screen[HEIGHT][WIDTH][3];

typedef struct summary {
    int came, left, uploaded_bytes, most_bytes;
} summary;

static shell_result run_walker(const char *world, int x, int y) {
    return shell("SDL_VIDEODRIVER=dummy SDL_RENDER_DRIVER=software '%s' '%s' %d %d shot.png",
                 built("examples/walker"), world, x, y);
}

static summary walk(const char *world, int x, int y) {
    shell_result run = run_walker(world, x, y);
    ck_assert_msg(run.status == 0, "%s", run.err);
    png_image image = {.version = PNG_IMAGE_VERSION};
    REQUIRE(png_image_begin_read_from_file(&image, "shot.png"));
    REQUIRE(image.width == WIDTH && image.height == HEIGHT && image.format == PNG_FORMAT_RGB);
    REQUIRE(png_image_finish_read(&image, NULL, screen, 0, NULL));
    summary summary;
    REQUIRE(sscanf(run.out, "%d maps came and %d left; uploaded %d bytes, at most %d",
                   &summary.came, &summary.left, &summary.uploaded_bytes,
                   &summary.most_bytes) == 4);
    return summary;
}

static int pixel(int x, int y) {
    return screen[y][x][0] << 16 | screen[y][x][1] << 8 | screen[y][x][2];
}

/* Maps of 2 by 2 tiles in a row, each with an image of its own that holds two tiles. A pixel's red
 * is its map's number plus 1, and its green and blue are its place in the image. The first tile
 * fills the layer, and the second is an object at the top right. */
static void write_world(void) {
    static uint8_t pixels[TILE][2 * TILE][3];
    for (int map = 0; map < MAPS; map++) {
        write_text(
            format("world/maps/m%d_0.tmj", map),
            format("{\"orientation\": \"orthogonal\", \"width\": 2, \"height\": 2,"
                   " \"tilewidth\": 128, \"tileheight\": 128, \"tilesets\": [{\"firstgid\": 1,"
                   " \"image\": \"%d.png\", \"columns\": 2, \"tilecount\": 2,"
                   " \"tilewidth\": 128, \"tileheight\": 128}], \"layers\": ["
                   "{\"type\": \"tilelayer\", \"data\": [1, 1, 1, 1]},"
                   "{\"type\": \"objectgroup\", \"objects\": [{\"id\": 1, \"gid\": 2,"
                   " \"x\": 128, \"y\": 128, \"width\": 128, \"height\": 128}]}]}",
                   map));
        for (int y = 0; y < TILE; y++)
            for (int x = 0; x < 2 * TILE; x++)
                memcpy(pixels[y][x], (uint8_t[]){map + 1, x, y}, 3);
        png_image image = {.version = PNG_IMAGE_VERSION,
                           .width = 2 * TILE,
                           .height = TILE,
                           .format = PNG_FORMAT_RGB};
        REQUIRE(
            png_image_write_to_file(&image, format("world/maps/%d.png", map), 0, pixels, 0, NULL));
    }
    const char *maps = "";
    for (int map = 0; map < MAPS; map++)
        maps = format("%s%s{\"fileName\": \"maps/m%d_0.tmj\", \"x\": %d, \"y\": 0}", maps,
                      map ? "," : "", map, map * 2 * TILE);
    write_text("world/row.world", format("{\"maps\": [%s]}", maps));
}

static int expected_at(int x, int y) {
    if (y < 0 || y >= 2 * TILE)
        return 0;
    int map = x / (2 * TILE), within = x % (2 * TILE);
    return (map + 1) << 16 | (y < TILE ? within : within % TILE) << 8 | y % TILE;
}

TEST(every_pixel_of_tiles_and_objects_is_in_its_place_after_a_walk) {
    enter_scratch();
    write_world();
    summary summary = walk("world/row.world", 1100, 100);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            bool on_chart = x < 82 && y < 74, on_hero = x >= 316 && x < 324 && y >= 172 && y < 180;
            int expected = on_hero ? 0xffffff : expected_at(1100 - 320 + x, 100 - 180 + y);
            if (!on_chart && pixel(x, y) != expected)
                ck_abort_msg("%d,%d is %06x, not %06x", x, y, pixel(x, y), expected);
        }
    ck_assert_int_eq(summary.left, 2);
    ck_assert_int_eq(summary.came, 6);
    ck_assert_int_eq(summary.most_bytes, BUDGET_BYTES);
    ck_assert_int_ge(summary.uploaded_bytes, 5 * 2 * TILE * TILE * 4);
}

TEST(the_island_has_a_road_a_bay_and_a_hero_and_no_gap) {
    enter_scratch();
    summary summary = walk(built("examples/walker-world/island.world"), 880, -18);
    ck_assert_int_le(summary.most_bytes, BUDGET_BYTES);
    ck_assert_int_eq(pixel(320, 168), 0xc83040);
    int road = 0, sea = 0;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            REQUIRE(pixel(x, y) != 0);
            road += pixel(x, y) == 0xcca874;
            sea += pixel(x, y) == 0x2b6ca8;
        }
    ck_assert_int_gt(road, 10000);
    ck_assert_int_gt(sea, 3000);
}

TEST(a_damaged_image_is_named) {
    enter_scratch();
    write_world();
    write_file("world/maps/0.png", read_file("world/maps/0.png", NULL), 100);
    shell_result run = run_walker("world/row.world", 0, 0);
    ck_assert_int_ne(run.status, 0);
    REQUIRE_TEXT(run.err, "\"maps/0.png\": is damaged");
}

/* Two tiles of 16 by 16, with a margin of 1 and a spacing of 2. A pixel's red is 9, and its green
 * and blue are its place in the image. The colour of pixel 20,2 is the transparent one. */
static void write_sheet(void) {
    static uint8_t pixels[18][36][3];
    for (int y = 0; y < 18; y++)
        for (int x = 0; x < 36; x++)
            memcpy(pixels[y][x], (uint8_t[]){9, x, y}, 3);
    write_text("world/art/sheet.tsx",
               "<tileset tilewidth='16' tileheight='16' margin='1' spacing='2'>"
               "<image source='sheet.png' trans='091402'/></tileset>");
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = 36, .height = 18, .format = PNG_FORMAT_RGB};
    REQUIRE(png_image_write_to_file(&image, "world/art/sheet.png", 0, pixels, 0, NULL));
}

/* The second tile, with its top left at a point of the world, after Tiled's three flips. */
static void require_tile(int left, int top, unsigned flips) {
    for (int i = 0; i < 16 * 16; i++) {
        int x = i % 16, y = i / 16;
        int across = flips & 4 ? 15 - x : x, down = flips & 2 ? 15 - y : y;
        int expected =
            0x090000 | (19 + (flips & 1 ? down : across)) << 8 | (1 + (flips & 1 ? across : down));
        int found = pixel(WIDTH / 2 + left + x, HEIGHT / 2 + top + y);
        if (found != (expected == 0x091402 ? 0 : expected))
            ck_abort_msg("flips %u: %d,%d is %06x, not %06x", flips, x, y, found, expected);
    }
}

TEST(an_infinite_xml_map_is_drawn_with_its_flips_offsets_images_and_roofs) {
    enter_scratch();
    write_sheet();
    const char *ids = "2";
    for (unsigned flips = 1; flips < 8; flips++)
        ids = format("%s,%u", ids, 2 | flips << 29);
    write_text(
        "world/m.tmx",
        format(
            "<map infinite='1' tilewidth='16' tileheight='16'>"
            "<tileset firstgid='1' source='art/sheet.tsx'/>"
            "<tileset firstgid='3'><tile id='5' x='19' y='1' width='16' height='16'>"
            "<image source='art/sheet.png' trans='091402'/></tile></tileset>"
            "<group offsetx='3' offsety='5'><layer><data encoding='csv'>"
            "<chunk x='-4' y='2' width='8' height='1'>%s</chunk>"
            "<chunk x='-9' y='5' width='1' height='1'>8</chunk></data></layer></group>"
            "<layer visible='0'><data encoding='csv'>"
            "<chunk x='-4' y='2' width='2' height='1'>1,1</chunk></data></layer>"
            "<imagelayer offsetx='100' offsety='-60'><image source='art/sheet.png'/></imagelayer>"
            "<objectgroup><object gid='2147483650' x='-80' y='-40' rotation='90'/>"
            "<object gid='2' x='64' y='96'/></objectgroup>"
            "<layer><data encoding='csv'><chunk x='4' y='5' width='1' height='1'>1</chunk>"
            "</data></layer></map>",
            ids));
    walk("world/m.tmx", 0, 0);
    for (unsigned flips = 0; flips < 8; flips++)
        require_tile(3 + (-4 + (int)flips) * 16, 5 + 2 * 16, flips);
    require_tile(3 - 9 * 16, 5 + 5 * 16, 0);
    require_tile(-80, -40, 7);
    ck_assert_int_eq(pixel(WIDTH / 2 + 100 + 20, HEIGHT / 2 - 60 + 2), 0x091402);
    ck_assert_int_eq(pixel(WIDTH / 2 + 64, HEIGHT / 2 + 80), 0x090101);
}
