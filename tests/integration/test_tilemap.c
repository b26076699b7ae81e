/* A map's layers and tilesets, as a game reads them through assetd_tilemap.h. */
#include "assetd_tilemap.h"
#include "base/array.h"
#include "protocol/tilemap.h"
#include "support/client_checks.h"
#include "support/maps.h"
#include "support/mock_daemon.h"

static test_daemon server;
static assetd_client *client;
static assetd_world *world;

static assetd_asset load_cell(const char *name) {
    REQUIRE(assetd_level_load(world, name) == ASSETD_OK);
    REQUIRE_TEXT(settle_world(client, world), format("ready:%s", name));
    return cell_named(name);
}

static void begin(const char *options) {
    server = daemon_start("%s", options);
    client = daemon_connect(&server);
    REQUIRE(assetd_set_tilemaps(client, true) == ASSETD_OK);
    REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
}

static void end(void) {
    assetd_world_destroy(world);
    assetd_disconnect(client);
    daemon_stop(&server);
}

static assetd_layer layer_at(assetd_asset cell, uint32_t index) {
    assetd_layer layer;
    REQUIRE(assetd_tilemap_layer(client, cell, index, &layer) == ASSETD_OK);
    return layer;
}

/* Each chunk as `X,Y WxH ID...;`, with ids in hexadecimal. */
static const char *tiles_of(assetd_asset cell, uint32_t layer) {
    const char *text = "";
    for (uint32_t i = 0; i < layer_at(cell, layer).chunk_count; i++) {
        assetd_chunk chunk;
        REQUIRE(assetd_tilemap_chunk(client, cell, layer, i, &chunk) == ASSETD_OK);
        text =
            format("%s%d,%d %ux%u", text, chunk.at[0], chunk.at[1], chunk.size[0], chunk.size[1]);
        for (uint32_t j = 0; j < chunk.size[0] * chunk.size[1]; j++)
            text = format("%s %x", text, chunk.tiles[j]);
        text = format("%s;", text);
    }
    return text;
}

#define IDS "1 0 80000002 f0000003 12c 1"
#define LIST "1,0,2147483650,4026531843,300,1"

/* Those ids as bytes, through a command, in base64. */
static const char *encode(const char *command) {
    static const uint8_t bytes[] = {1, 0, 0, 0,    0,  0, 0, 0, 2, 0, 0, 0x80,
                                    3, 0, 0, 0xf0, 44, 1, 0, 0, 1, 0, 0, 0};
    write_file("ids", bytes, sizeof bytes);
    shell_result result = shell("<ids %s | base64 -w0", command);
    REQUIRE(result.status == 0 && !*result.err);
    return result.out;
}

#define ZLIB                                                                                       \
    "python3 -c 'import sys, zlib; "                                                               \
    "sys.stdout.buffer.write(zlib.compress(sys.stdin.buffer.read()))'"
/* A zstd frame of one stored block. */
#define ZSTD "sh -c \"printf '\\050\\265\\057\\375\\040\\030\\301\\0\\0'; cat\""

static void write_encodings(void) {
    const char *const packed[][2] = {{"", encode("cat")},
                                     {"zlib", encode(ZLIB)},
                                     {"gzip", encode("gzip")},
                                     {"zstd", encode(ZSTD)}};
    const char *xml[2 + COUNT_OF(packed)][2] = {
        {"encoding='csv'", "\r\n 1,0,2147483650,\r\n 4026531843, 300,1\r\n"},
        {"", "<tile gid='1'/><tile/><tile gid='2147483650'/>\n<tile gid='4026531843'/>"
             "<tile gid='300'/><tile gid='1'/>"}};
    const char *json[COUNT_OF(xml)][2] = {{"", "[" LIST "]"}, {"'encoding': 'csv',", "[" LIST "]"}};
    for (size_t i = 0; i < COUNT_OF(packed); i++) {
        xml[2 + i][0] = format("encoding='base64' compression='%s'", packed[i][0]);
        xml[2 + i][1] = format("\n  %.8s\n  %s\n", packed[i][1], packed[i][1] + 8);
        json[2 + i][0] = format("'encoding': 'base64', 'compression': '%s',", packed[i][0]);
        json[2 + i][1] = format("'%s'", packed[i][1]);
    }
    const char *in_xml = "", *in_json = "";
    for (size_t i = 0; i < COUNT_OF(xml); i++) {
        in_xml = format("%s<layer width='3' height='2'><data %s>%s</data></layer><layer><data %s>\n"
                        "<chunk x='-3' y='-2' width='3' height='2'>%s</chunk>\n"
                        "<chunk x='64' y='0' width='2' height='3'>%s</chunk>\n</data></layer>",
                        in_xml, xml[i][0], xml[i][1], xml[i][0], xml[i][1], xml[i][1]);
        in_json = format(
            "%s%s{%s 'width': 3, 'height': 2, 'data': %s}, {%s 'startx': -3, 'chunks': ["
            "{'x': -3, 'y': -2, 'width': 3, 'height': 2, 'data': %s},"
            "{'x': 64, 'y': 0, 'width': 2, 'height': 3, 'data': %s}]}",
            in_json, i ? "," : "", json[i][0], json[i][1], json[i][0], json[i][1], json[i][1]);
    }
    write_json("content/x.tmx", format(MAP("%s"), in_xml));
    write_json("content/j.tmj",
               format("{'tilewidth': 1, 'tileheight': 1, 'layers': [%s]}", in_json));
}

TEST(every_encoding_gives_the_same_ids_in_layers_and_in_chunks) {
    enter_scratch();
    write_encodings();
    begin("--mount content --manifest content/x.tmx --manifest content/j.tmj");
    const assetd_asset cells[] = {load_cell("x"), load_cell("j")};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        for (uint32_t layer = 0; layer < 12; layer += 2) {
            ck_assert_str_eq(tiles_of(cells[i], layer), "0,0 3x2 " IDS ";");
            ck_assert_str_eq(tiles_of(cells[i], layer + 1), "-3,-2 3x2 " IDS ";64,0 2x3 " IDS ";");
        }
    const char *log = read_file(server.log, NULL);
    ck_assert_msg(!strstr(log, "warning"), "%s", log);
    end();
}

TEST(damaged_tiles_fail_the_cell_only_for_a_client_that_wants_them) {
    enter_scratch();
    const char *const damaged[][4] = {
        {"3", "encoding='csv'", "1,2,3,4,5", "it has 5 tiles, and its size needs 6"},
        {"3", "encoding='csv'", "1,2,3,4,5,6,7", "it has more than the 6 tiles"},
        {"3", "encoding='csv'", "1,2;3,4,5,6", "tile 2 is not a whole number"},
        {"3", "encoding='csv'", "1,2,3,4,5,4294967296", "tile 6 is not a whole number"},
        {"3", "encoding='base64'", "AA*A", "it is not base64 from \"*A\" on"},
        {"3", "encoding='base64'", encode("head -c 23"), "it has 5 tiles"},
        {"3", "encoding='base64' compression='gzip'", encode("gzip | head -c -2"),
         "its compressed tiles are damaged"},
        {"1", "encoding='base64' compression='zlib'", encode(ZLIB), "it has more than the 2 tiles"},
        {"1", "encoding='base64' compression='zstd'", encode(ZSTD), "it has more than the 2 tiles"},
        {"3", "encoding='base64' compression='lz9'", "AAAA",
         "the compression \"lz9\" is not known"},
        {"3", "encoding='hex'", "00", "the encoding \"hex\" is not known"},
        {"4000000000", "encoding='csv'", "1", "the map passes the limit of 33554432 tiles"}};
    const char *options = "--mount content";
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        write_json(format("content/m%zu.tmx", i),
                   format(MAP("<layer name='g' width='%s' height='2'><data %s>%s</data></layer>"),
                          damaged[i][0], damaged[i][1], damaged[i][2]));
        options = format("%s --manifest content/m%zu.tmx", options, i);
    }
    begin(options);
    assetd_world *plain;
    REQUIRE(assetd_set_tilemaps(client, false) == ASSETD_OK);
    REQUIRE(assetd_world_create(client, NULL, &plain) == ASSETD_OK);
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        const char *name = format("m%zu", i);
        assetd_level_load(plain, name);
        REQUIRE_TEXT(settle_world(client, plain), format("ready:%s", name));
        assetd_level_load(world, name);
        const char *events = settle_world(client, world);
        REQUIRE_TEXT(events, format("failed:%s(", name));
        REQUIRE_TEXT(events, format("content/%s.tmx: layers.g: %s", name, damaged[i][3]));
    }
    assetd_world_destroy(plain);
    end();
    shell_result check = shell("assetctl check --strict %s", options);
    ck_assert_int_eq(check.status, 1);
    REQUIRE_TEXT(check.out, format("%zu warnings", COUNT_OF(damaged)));
}

static void write_chunk(const char *tiles) {
    write_json("content/m.tmx",
               format(MAP("<layer name='g'><data encoding='csv'><chunk x='0' y='0' width='2' "
                          "height='1'>%s</chunk></data></layer>"),
                      tiles));
}

TEST(a_cell_with_a_damaged_chunk_loads_once_it_is_mended) {
    enter_scratch();
    write_chunk("7");
    begin("--mount content --manifest content/m.tmx --set content.watch=on");
    assetd_level_load(world, "m");
    REQUIRE_TEXT(settle_world(client, world), "layers.g.chunks[0]: it has 1 tiles");
    write_chunk("7,8");
    PUMP_UNTIL(client, strstr(settle_world(client, world), "ready:m"));
    ck_assert_str_eq(tiles_of(cell_named("m"), 0), "0,0 2x1 7 8;");
    end();
}

static const char TILESET[] =
    "<tileset name='sheet' class='Set' tilewidth='8' tileheight='4' margin='1' spacing='2'>"
    "<tileoffset x='3' y='-4'/><image source='sheet.bmp' trans='ff00ff'/>"
    "<tile id='4' type='Water'><properties><property name='splash' type='file' value='splash.wav'/>"
    "<property name='boss' type='object' value='2'/></properties><animation>"
    "<frame tileid='4' duration='100'/><frame tileid='5' "
    "duration='50'/></animation></tile></tileset>";

static const char RICH_MAP[] =
    "<map class='Cave' renderorder='left-down' backgroundcolor='#102030' parallaxoriginx='5' " GRID
    ">"
    "<properties><property name='boss' type='object' value='2'/>" INT("wind.way.x", 1) INT(
        "wind.way.y",
        2) "<property name='music' type='file' value='song.ogg'/></properties>"
           "<tileset firstgid='1' source='art/sheet.tsx'/>"
           "<tileset firstgid='20' name='loose' tilerendersize='grid' "
           "fillmode='preserve-aspect-fit'>"
           "<tile id='3' x='2' y='1' width='5' height='6'><image source='art/sheet.bmp'/></tile>"
           "<tile id='0'><image source='art/sheet.bmp' width='30' height='12'/></tile></tileset>"
           "<objectgroup><object id='1' type='orc'/></objectgroup>"
           "<group name='g' offsetx='10' opacity='0.5' tintcolor='#80ff8000' parallaxx='0.5' "
           "visible='0'>"
           "<imagelayer id='9' name='sky' class='Sky' offsety='2' opacity='0.5' "
           "tintcolor='#ff80ff' "
           "parallaxx='0.5' repeatx='1' mode='add'><image source='art/sheet.bmp'/>"
           "<properties><property name='dusk' type='bool' value='true'/></properties></imagelayer>"
           "<objectgroup draworder='index'><object id='2'/><object "
           "id='3'/></objectgroup></group>"
           "<layer width='2' height='1'><data encoding='csv'>5,23</data></layer></map>";

static const char PROJECT[] =
    "{'propertyTypes': [{'name': 'Cave', 'useAs': ['map'], 'members': [{'name': 'dark', 'value': "
    "0.5}]},"
    "{'name': 'Sky', 'useAs': ['layer'], 'members': [{'name': 'stars', 'value': 7}]},"
    "{'name': 'Set', 'useAs': ['tileset'], 'members': [{'name': 'by', 'value': 'me'}]}]}";

static void write_rich_map(void) {
    enter_scratch();
    /* 30 by 12 pixels, which only the image itself says. */
    uint8_t image[54 + 92 * 12] = {
        'B', 'M', [10] = 54, [14] = 40, [18] = 30, [22] = 12, [26] = 1, [28] = 24};
    write_file("content/art/sheet.bmp", image, sizeof image);
    write_text("content/art/splash.wav", "splash");
    write_text("content/song.ogg", "song");
    write_json("content/art/sheet.tsx", TILESET);
    write_json("content/m.tmx", RICH_MAP);
    write_json("content/p.tiled-project", PROJECT);
    write_json("content/w.world", "{'maps': [{'fileName': 'm.tmx', 'x': 100, 'y': -50}]}");
    write_json("prefabs.json", "{'version': 1, 'cells': {'menu': {}}, 'prefabs': {'orc': "
                               "{'children': [{'id': 'axe'}, {'id': 'hat'}]}}}");
}

#define RICH_OPTIONS "--mount content --manifest content/w.world --manifest prefabs.json"

static const char *properties_of(assetd_asset cell, assetd_properties properties) {
    const char *text = "";
    for (uint32_t i = 0; i < properties.count; i++) {
        assetd_value value;
        const void *bytes = "";
        REQUIRE(assetd_tilemap_value(client, cell, &properties, i, &value) == ASSETD_OK);
        if (value.kind == ASSETD_VALUE_ASSET)
            REQUIRE(assetd_view(client, value.asset, &bytes, NULL) == ASSETD_OK);
        text = format("%s%s.%s=%d:%lld,%g,%g,%s,%s ", text, value.component, value.field,
                      value.kind, (long long)value.integer, value.numbers[0], value.numbers[1],
                      value.text, (const char *)bytes);
    }
    return text;
}

TEST(a_map_and_its_layers_have_their_geometry_and_their_properties) {
    write_rich_map();
    begin(RICH_OPTIONS);
    assetd_asset cell = load_cell("m");
    assetd_tilemap map;
    REQUIRE(assetd_tilemap_read(client, cell, &map) == ASSETD_OK);
    ck_assert_str_eq(map.class_name, "Cave");
    REQUIRE(map.at[0] == 100 && map.at[1] == -50 && map.parallax_origin[0] == 5);
    REQUIRE(map.size[0] == 4 && map.size[1] == 3 && map.tile_size[0] == 16 &&
            map.tile_size[1] == 8);
    REQUIRE(map.draw_leftwards && !map.draw_upwards && map.background_color == 0xff102030);
    REQUIRE(map.layer_count == 5 && map.tileset_count == 2 && !map.infinite);
    ck_assert_str_eq(properties_of(cell, map.properties),
                     ".boss=7:3,0,0,2, .dark=2:0,0.5,0,, .music=6:0,0,0,song.ogg,song "
                     "wind.=0:0,0,0,, wind.way=4:0,1,2,, ");

    assetd_layer sky = layer_at(cell, 2), objects = layer_at(cell, 3);
    REQUIRE(layer_at(cell, 1).kind == ASSETD_LAYER_GROUP && layer_at(cell, 1).parent == -1);
    ck_assert_str_eq(
        format("%s %s %s %s", sky.name, sky.class_name, sky.blend_mode, sky.image.path),
        "sky Sky add art/sheet.bmp");
    REQUIRE(sky.kind == ASSETD_LAYER_IMAGE && sky.id == 9 && sky.parent == 1 && sky.hidden);
    REQUIRE(sky.at[0] == 110 && sky.at[1] == -48 && sky.parallax[0] == 0.25 &&
            sky.parallax[1] == 1);
    REQUIRE(sky.opacity == 0.25 && sky.tint_color == 0x80ff4000 && sky.repeat[0] && !sky.repeat[1]);
    ck_assert_str_eq(properties_of(cell, sky.properties), ".dusk=3:1,0,0,, .stars=1:7,0,0,, ");
    REQUIRE(objects.kind == ASSETD_LAYER_OBJECTS && objects.draw_in_order);
    REQUIRE(objects.first_object == 1 && objects.object_count == 2);
    end();
}

static const char *tile_of(assetd_asset cell, uint32_t id) {
    assetd_tile tile;
    if (assetd_tilemap_tile(client, cell, id, &tile) != ASSETD_OK)
        return assetd_last_error(client);
    const char *text = format("%u/%u %s %u,%u %ux%u %s", tile.tileset, tile.index, tile.image.path,
                              tile.at[0], tile.at[1], tile.size[0], tile.size[1], tile.class_name);
    for (uint32_t i = 0; i < tile.frame_count; i++)
        text = format("%s %u:%u", text, tile.frames[i].index, tile.frames[i].duration_ms);
    return format("%s|%s", text, properties_of(cell, tile.properties));
}

TEST(a_tile_id_leads_to_its_pixels_its_frames_and_its_properties) {
    write_rich_map();
    begin(RICH_OPTIONS);
    assetd_asset cell = load_cell("m");
    assetd_tileset set;
    REQUIRE(assetd_tilemap_tileset(client, cell, 0, &set) == ASSETD_OK);
    REQUIRE(set.first_id == 1 && set.columns == 3 && set.tile_count == 6 && !set.fits_grid);
    REQUIRE(set.margin == 1 && set.spacing == 2 && set.offset[0] == 3 && set.offset[1] == -4);
    REQUIRE(set.image.size[0] == 30 && set.image.transparent_color == 0xffff00ff);
    ck_assert_str_eq(properties_of(cell, set.properties), ".by=5:0,0,0,me, ");
    REQUIRE(assetd_tilemap_tileset(client, cell, 1, &set) == ASSETD_OK);
    REQUIRE(set.first_id == 20 && set.tile_count == 4 && set.fits_grid && set.keeps_aspect);

    ck_assert_str_eq(tile_of(cell, 3 | ASSETD_TILE_FLIP_X), "0/2 art/sheet.bmp 21,1 8x4 |");
    ck_assert_str_eq(tile_of(cell, 5), "0/4 art/sheet.bmp 11,7 8x4 Water 4:100 5:50|"
                                       ".boss=7:-1,0,0,, .splash=6:0,0,0,art/splash.wav,splash ");
    ck_assert_str_eq(tile_of(cell, 20), "1/0 art/sheet.bmp 0,0 30x12 |");
    ck_assert_str_eq(tile_of(cell, 23), "1/3 art/sheet.bmp 2,1 5x6 |");
    const uint32_t missing[] = {0, 7, 21, 24};
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        REQUIRE_TEXT(tile_of(cell, missing[i]), "is in none of the map's tilesets");

    assetd_chunk chunk;
    assetd_tilemap map;
    REQUIRE_FAILURE(client, assetd_tilemap_tileset(client, cell, 2, &set), ASSETD_NOT_FOUND,
                    "no tileset 2: there are 2");
    REQUIRE_FAILURE(client, assetd_tilemap_chunk(client, cell, 5, 0, &chunk), ASSETD_NOT_FOUND,
                    "no layer 5");
    REQUIRE_FAILURE(client, assetd_tilemap_chunk(client, cell, 0, 0, &chunk), ASSETD_NOT_FOUND,
                    "no chunk 0");
    REQUIRE(assetd_tilemap_read(client, cell, NULL) == ASSETD_INVALID);
    REQUIRE(assetd_tilemap_read(client, (assetd_asset){0}, &map) != ASSETD_OK);
    REQUIRE_FAILURE(client, assetd_tilemap_read(client, load_cell("menu"), &map), ASSETD_NOT_FOUND,
                    "has no tilemap");
    shell_result walk = shell("assetctl walk --radius 1 --tilemaps 101,-49");
    REQUIRE_TEXT(walk.out, "\"tint_color\": \"#80ff4000\", \"blend_mode\": \"add\"");
    end();
}

static const char *members_of(assetd_asset cell) {
    const char *text = "", *path;
    for (size_t i = 0; assetd_member(client, cell, i, &path, NULL) == ASSETD_OK; i++)
        text = format("%s%s ", text, path);
    return text;
}

TEST(a_world_that_does_not_ask_loads_none_of_it_and_a_restart_changes_neither) {
    write_rich_map();
    begin(RICH_OPTIONS);
    assetd_world *asking = world;
    REQUIRE(assetd_set_tilemaps(client, false) == ASSETD_OK);
    REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
    assetd_world *plain = world;
    assetd_asset cell = load_cell("m");
    ck_assert_str_eq(members_of(cell), "m.tmx art/sheet.tsx art/sheet.bmp ");
    ck_assert_int_eq(daemon_number(&server, "memory.assets"), 4);
    REQUIRE_FAILURE(client, assetd_tilemap_read(client, cell, &(assetd_tilemap){0}),
                    ASSETD_NOT_FOUND, "assetd_set_tilemaps");
    world = asking;
    ck_assert_str_eq(members_of(load_cell("m")),
                     "/tilemap m.tmx art/sheet.tsx art/sheet.bmp song.ogg art/splash.wav ");

    daemon_kill(&server);
    daemon_restart(&server);
    assetd_event event = {0};
    PUMP_UNTIL(client, assetd_next_event(client, &event) && event.kind == ASSETD_EVENT_RECONNECTED);
    ck_assert_str_eq(settle_world(client, asking), "");
    ck_assert_str_eq(settle_world(client, plain), "");
    REQUIRE(assetd_stat(client, "m.tmx", NULL) == ASSETD_OK);
    ck_assert_str_eq(read_world_events(client, asking, 9, true), "");
    assetd_world_destroy(plain);
    end();
}

TEST(a_watched_pack_that_is_replaced_brings_its_new_tiles) {
    enter_scratch();
    write_json("content/w.world", "{'patterns': [{'regexp': '(\\\\d)_(\\\\d)'}]}");
    write_json("content/0_0.tmx",
               MAP("<layer width='1' height='1'><data encoding='csv'>1</data></layer>"));
    shell("assetctl pack game.zip content");
    begin("--mount game.zip --manifest game.zip/w.world --set content.watch=on");
    ck_assert_str_eq(tiles_of(load_cell("0_0"), 0), "0,0 1x1 1;");
    shell("sed -i 's/>1</>2</' content/0_0.tmx && cp content/0_0.tmx content/1_0.tmx && "
          "assetctl pack game.zip content");
    PUMP_UNTIL(client, strstr(read_world_events(client, world, 9, true), "changed:0_0"));
    REQUIRE(assetd_cell_reload(world, cell_named("0_0")) == ASSETD_OK);
    settle_world(client, world);
    ck_assert_str_eq(tiles_of(cell_named("0_0"), 0), "0,0 1x1 2;");
    ck_assert_str_eq(tiles_of(load_cell("1_0"), 0), "0,0 1x1 2;");
    end();
}

static const char *served;
static size_t served_bytes, malformed_count;

static bool answered(assetd_status status) {
    REQUIRE(status == ASSETD_OK || status == ASSETD_NOT_FOUND || status == ASSETD_PROTOCOL);
    malformed_count += status == ASSETD_PROTOCOL;
    return status == ASSETD_OK;
}

static void require_inside(const void *start, uint64_t size_bytes) {
    uintptr_t at = (uintptr_t)start - (uintptr_t)served;
    REQUIRE(size_bytes == 0 || (at <= served_bytes && size_bytes <= served_bytes - at));
}

static void read_named(assetd_asset cell, const char *name, assetd_properties properties) {
    require_inside(name, strlen(name));
    assetd_value value;
    for (uint32_t i = 0; i < MIN(properties.count, 6); i++)
        if (answered(assetd_tilemap_value(client, cell, &properties, i, &value)))
            require_inside(value.text, strlen(value.text));
}

static void read_everything(assetd_asset cell) {
    assetd_tilemap map;
    assetd_layer layer;
    assetd_chunk chunk;
    assetd_tileset set;
    assetd_tile tile;
    if (answered(assetd_tilemap_read(client, cell, &map)))
        read_named(cell, map.class_name, map.properties);
    for (uint32_t i = 0; i < 6; i++) {
        if (answered(assetd_tilemap_layer(client, cell, i, &layer)))
            read_named(cell, layer.name, layer.properties);
        if (answered(assetd_tilemap_chunk(client, cell, i, 0, &chunk)))
            require_inside(chunk.tiles, (uint64_t)chunk.size[0] * chunk.size[1] * 4);
        if (answered(assetd_tilemap_tileset(client, cell, i, &set)))
            read_named(cell, set.image.path, set.properties);
        if (answered(assetd_tilemap_tile(client, cell, i % 2 ? i : 21 + i / 2, &tile))) {
            read_named(cell, tile.image.path, tile.properties);
            require_inside(tile.frames, tile.frame_count * sizeof *tile.frames);
        }
    }
}

TEST(a_malformed_tilemap_never_leads_outside_its_bytes) {
    write_rich_map();
    begin(RICH_OPTIONS);
    assetd_asset member;
    const void *bytes;
    REQUIRE(assetd_member_find(client, load_cell("m"), TILEMAP_PATH, &member) == ASSETD_OK);
    REQUIRE(assetd_view(client, member, &bytes, &served_bytes) == ASSETD_OK);
    static mock_daemon mock;
    mock_start(&mock, "mock.sock", 1 << 20);
    memcpy(mock.arena, bytes, served_bytes);
    end();

    REQUIRE(mock_connect(&mock, &client) == ASSETD_OK);
    assetd_asset cell = assetd_acquire_group(client, "stands for a cell", NULL);
    uint64_t id = mock_next(&mock, client).acquire.id;
    MOCK_SEND(&mock, .type = MESSAGE_MEMBER, .text = TILEMAP_PATH, .place = {id, 0, served_bytes});
    MOCK_SEND(&mock, .type = MESSAGE_READY, .ready = {.id = id, .total_bytes = served_bytes});
    REQUIRE(assetd_wait(client, cell, -1) == ASSETD_OK);
    REQUIRE(assetd_member_find(client, cell, TILEMAP_PATH, &member) == ASSETD_OK);
    REQUIRE(assetd_view(client, member, (const void **)&served, NULL) == ASSETD_OK);
    read_everything(cell);
    size_t sound_count = malformed_count; /* a group has no object to refer to */
    uint32_t *words = (uint32_t *)mock.arena;
    const uint32_t wrong[] = {UINT32_MAX - 3, (uint32_t)served_bytes - 4};
    for (size_t i = 0; i < served_bytes / 4 * COUNT_OF(wrong); i++) {
        uint32_t right = words[i / 2];
        words[i / 2] = wrong[i % 2];
        read_everything(cell);
        words[i / 2] = right;
    }
    ck_assert_uint_gt(malformed_count, sound_count * (served_bytes / 2 + 1));
    assetd_disconnect(client);
}
