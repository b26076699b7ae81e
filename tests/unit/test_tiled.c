#include "base/array.h"
#include "support/files.h"
#include "support/manifests.h"
#include "support/maps.h"
#include "support/test.h"

#include <jansson.h>
#include <pthread.h>

static const char CAMP[] =
    "#1 prefab=orc at=111,222.5 name=grunt class=orc layer=units shape=6 size=16,24 rotation=90 "
    "points=0,-24 tile=12 flags=80000000 .a='object' .b='template' .c='tile' .d='class' "
    "| health most=60 points=50 | voice\n"
    "#2 at=110.1,220.5 layer=units shape=6 size=10,20 points=-5,-10 tile=6 flags=0\n"
    "#3 at=0,0 name=fée class=ghost layer=notes shape=2 hidden size=4,5 .lit=true "
    ".memo='unwritten.lua' .poem='one\ntwo' .tint='#ff102030' "
    "| body mass=2f on=#1 speed=7,9 thud=<art/thud.wav>\n"
    "#4 at=0,0 layer=notes shape=4 hidden points=0,0,1.5,-2,3,4\n"
    "#5 at=0,0 layer=notes text=a & b shape=7 hidden\n"
    "#6 at=0,0 layer=notes shape=3 hidden\n";

static const struct {
    const char *file, *command;
} SAVES[] = {
    {"camp.tmx", "cat camp.tmx"},
    {"camp.tmj", "cat camp.tmj"},
    {"camp.json", "cat camp.tmj"},
    {"camp.TMX", "printf '\\357\\273\\277'; sed 's/$/\\r/' camp.tmx"},
    {"camp.tmx", "sed 's/=\"/ =\\t\"/g; s/\"/\\x27/g' camp.tmx"},
    {"camp.tmx", "iconv -f UTF-8 -t UTF-16 camp.tmx"},
    {"camp.tmx", "sed s/UTF-8/ISO-8859-1/ camp.tmx | iconv -f UTF-8 -t ISO-8859-1"},
    {"camp.tmj", "printf '\\357\\273\\277'; sed 's/$/\\r/' camp.tmj"},
};

TEST_CASES(a_map_is_the_same_cell_in_either_syntax_however_it_is_saved, COUNT_OF(SAVES)) {
    enter_scratch();
    write_maps();
    const char *file = SAVES[_i].file;
    ck_assert_int_eq(
        shell("cd content/maps && (%s) >new && mv new %s", SAVES[_i].command, file).status, 0);
    loaded camp = manifests_load(format("content/maps/%s prefabs.json", file), false);
    ck_assert_str_eq(manifests_describe(&camp, LEASE_CELL, "camp"), CAMP);
    ck_assert_str_eq(cell_bounds(&camp, 0), "camp 0,0 64,24");
    ck_assert_str_eq(manifests_expand(&camp, LEASE_CELL, "camp"),
                     format("/cells/camp maps/%s art/tree.png art/units.tsx art/units.png "
                            "art/ciél.png art/thud.wav art/orc.md3 ",
                            file));
    manifests_free(&camp);
}

TEST(every_file_that_was_read_is_listed) {
    enter_scratch();
    write_maps();
    loaded camp = manifests_load("content/maps/camp.tmx", false);
    size_t count = camp.manifest->file_count;
    const char *const *files = camp.manifest->files;
    const char *const expected[] = {"game.tiled-project", "types.xml", "grunt.tj", "units.tsx",
                                    "camp.tmx"};
    ck_assert_uint_eq(count, COUNT_OF(expected));
    for (size_t i = 0; i < count; i++)
        REQUIRE_TEXT(files[i], expected[i]);
    manifests_free(&camp);
}

#define CHUNKS                                                                                     \
    "<layer><data><chunk x='-16' y='0' width='16' height='16'/>"                                   \
    "<chunk x='16' y='-32' width='16' height='16'/></data></layer>"

#define DATA "<data encoding='csv'>0,0,0,0,0,0,0,0,0,0,0,0</data>"

static const char *const BOUNDS[][2] = {
    {"<map infinite='1' " GRID "><group>" CHUNKS "</group></map>", "m -256,-256 512,128"},
    {"<map infinite='1' " GRID "/>", "m 0,0 64,24"},
    {"<map orientation='isometric' " GRID "/>", "m 0,0 56,28"},
    {"<map orientation='staggered' staggeraxis='y' " GRID "/>", "m 0,0 72,16"},
    {"<map orientation='staggered' staggeraxis='x' " GRID "/>", "m 0,0 40,28"},
    {"<map orientation='hexagonal' staggeraxis='x' hexsidelength='8' " GRID "/>", "m 0,0 52,28"},
    /* Rows are 15 high, and each tip 6. */
    {"<map orientation='hexagonal' hexsidelength='9' width='2' height='3' tilewidth='20' "
     "tileheight='21'/>",
     "m 0,0 50,51"},
    {"<map orientation='oblique' skewx='4' " GRID "/>", "m 0,0 76,24"},
    {"<map orientation='oblique' skewx='-4' skewy='2' " GRID "/>", "m -12,0 64,32"},
    {MAP("<layer offsetx='200'>" DATA "</layer>"), "m 0,0 264,24"},
    {MAP("<group offsetx='-5'><group offsety='-7'><layer offsety='1'>" DATA
         "</layer></group></group>"),
     "m -5,-6 64,24"},
    {"<map infinite='1' " GRID ">" CHUNKS "<group offsetx='1000'><layer><data><chunk x='0' y='0' "
     "width='16' height='16'/></data></layer></group><layer offsety='999'><data> "
     "</data></layer></map>",
     "m -256,-256 1256,128"},
    {MAP("<imagelayer offsetx='60'><image source='m.tmx' width='30' height='40'/></imagelayer>"),
     "m 0,0 90,40"},
    {MAP("<imagelayer x='-9'><image source='m.tmx' width='3' height='4'/></imagelayer>"),
     "m -9,0 64,24"},
    {MAP("<imagelayer offsetx='60' repeatx='1'><image source='m.tmx' width='30' height='40'/>"
         "</imagelayer>"),
     "m 0,0 64,24"},
};

TEST_CASES(a_cell_covers_the_map_as_it_is_drawn, COUNT_OF(BOUNDS)) {
    enter_scratch();
    loaded map = load_map("content/m.tmx", BOUNDS[_i][0]);
    ck_assert_str_eq(cell_bounds(&map, 0), BOUNDS[_i][1]);
    manifests_free(&map);
}

TEST(a_template_brings_a_tileset_that_the_map_does_not_list) {
    enter_scratch();
    write_maps();
    loaded map =
        load_map("content/m.tmx", MAP("<tileset firstgid='1' tilecount='20'/><objectgroup>"
                                      "<object id='1' name='own' template='art/grunt.tj' "
                                      "rotation='0' width='2' height='3'/></objectgroup>"));
    REQUIRE_TEXT(manifests_describe(&map, LEASE_CELL, "m"),
                 "name=own class=orc shape=6 size=2,3 points=0,-3 tile=23 ");
    REQUIRE_TEXT(manifests_expand(&map, LEASE_CELL, "m"), "art/units.png");
    manifests_free(&map);
}

TEST(such_a_tileset_takes_no_ids_from_an_image_whose_tiles_are_not_counted) {
    enter_scratch();
    write_maps();
    loaded map = load_map(
        "content/m.tmx",
        MAP("<tileset firstgid='1' tilewidth='5' tileheight='5'><image source='art/tree.png'/>"
            "</tileset><objectgroup><object id='1' template='art/grunt.tj'/>"
            "<object id='2' gid='4'/></objectgroup>"));
    REQUIRE_TEXT(manifests_describe(&map, LEASE_CELL, "m"), "#2 at=0,0 shape=6 size=5,5 ");
    manifests_free(&map);
}

TEST(json_from_before_tiled_1_2_keeps_its_properties) {
    enter_scratch();
    write_json("content/objecttypes.json",
               "[{'name': 'k', 'properties': [{'name': 'c', 'type': 'int', 'value': 3}]}]");
    loaded map = load_map(
        "content/m.json",
        "{'tilewidth': 1, 'tileheight': 1, 'tilesets': [{'firstgid': 1, 'tiles': {'0': "
        "{'type': 'k'}},"
        "'tileproperties': {'0': {'b': 2}}, 'tilepropertytypes': {'0': {'b': 'float'}}}],"
        "'layers': [{'objects': [{'gid': 1, 'properties': {'a': 1}, 'propertytypes': {'a': "
        "'object'}}]}]}");
    REQUIRE_TEXT(manifests_describe(&map, LEASE_CELL, "m"), ".a=#1 .b=2f .c=3\n");
    manifests_free(&map);
}

TEST(only_a_field_whose_members_are_all_axes_is_a_vector) {
    enter_scratch();
    loaded map = load_map("content/m.tmx",
                          PROPERTIES(INT("a.x", 1) INT("a.y", 2) INT("b.q.w", 4) INT("b.q.x", 1)
                                         INT("b.q.y", 2) INT("b.q.z", 3) INT("c.r.h", 0)
                                             INT("c.r.x", 1) INT("c.r.y", 2) INT("d.", 1)));
    REQUIRE_TEXT(manifests_describe(&map, LEASE_CELL, "m"),
                 ".d.=1 | a x=1 y=2 | b q=1,2,3,4 | c r.h=0 r.x=1 r.y=2\n");
    manifests_free(&map);
}

static void write_world(void) {
    const char *const maps[] = {"w/m_0_1.tmx", "w/m_-2_0.tmx", "w/m_0_1.tmx.bak", "w/m_9_9.tmx",
                                "north/inn.tmx"};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        write_json(format("content/%s", maps[i]), OBJECTS("<object id='1' x='1' y='2'/>"));
    write_json("content/w/all.world", "{'type': 'world', 'maps': [{'fileName': '../north/inn.tmx', "
                                      "'x': -500, 'y': 7}, {'fileName': 'm_9_9.tmx'}],"
                                      "'patterns': [{'regexp': 'm_(-?\\\\d+)_(\\\\d+)\\\\.tmx', "
                                      "'multiplierX': 64, 'multiplierY': 24, 'offsetX': 1000}]}");
}

TEST(a_world_places_maps_by_name_and_by_pattern) {
    enter_scratch();
    write_world();
    loaded world = manifests_load("content/w/all.world", false);
    ck_assert_str_eq(cell_bounds(&world, 0), "north/inn -500,7 -436,31");
    ck_assert_str_eq(cell_bounds(&world, 1), "m_9_9 0,0 64,24");
    ck_assert_str_eq(cell_bounds(&world, 2), "m_-2_0 872,0 936,24");
    ck_assert_str_eq(cell_bounds(&world, 3), "m_0_1 1000,24 1064,48");
    ck_assert_uint_eq(world.manifest->cell_count, 4);
    REQUIRE_TEXT(manifests_describe(&world, LEASE_CELL, "north/inn"), "#1 at=-499,9 ");
    manifests_free(&world);
}

static const char *const BAD[][3] = {
    {"m.tmx", "<map>\n<layer></map>", "content/m.tmx: line 2, column 10: mismatched tag"},
    {"m.tmx", "<map name='f\xe9\x65'/>", "save the file as UTF-8"},
    {"m.tmx", "<!DOCTYPE map [<!ENTITY a 'b'>]><map/>", "a DOCTYPE with definitions"},
    {"m.tsx", "<tileset/>", "expected a Tiled map, but this is a \"tileset\""},
    {"m.tmj", "{'version': 1}", "this is not a Tiled map"},
    {"m.tmx", "<map tilewidth='8'/>", "the map has no tileheight"},
    {"m.tmx", MAP("<tileset source='lost.tsx'/>"),
     "m.tmx: tilesets[0]: cannot read \"content/lost.tsx\""},
    {"m.tmx", MAP("<imagelayer name='sky'><image source='lost.png'/></imagelayer>"),
     "layers.sky: cannot find \"content/lost.png\""},
    {"m.tmx", MAP("<tileset name='t'><image source='../art/far.png'/></tileset>"),
     "tilesets.t: \"art/far.png\" is outside every mounted folder; add --mount art/,"},
    {"m.tmx", OBJECTS("<object id='7' x='1,5'/>"),
     "m.tmx: object 7: x: expected a number, but found the text \"1,5\""},
    {"m.tmx", OBJECTS("<object id='7' gid='3'/>"),
     "object 7: its tile, 3, is in none of the map's"},
    {"m.tmx", OBJECTS("<object id='7' template='lost.tx'/>"),
     "object 7: cannot read \"content/lost.tx\""},
    {"m.tmx", OBJECTS("<object id='7' template='m.tmx'/>"), "expected a Tiled template"},
    {"m.tmx", OBJECTS("<object><polygon points='0,0 1'/></object>"), "expected points such as"},
    {"m.tmx", PROPERTIES(INT("n", 1.5)), "object 7: properties.n: expected a whole number"},
    {"m.tmx", PROPERTIES("<property name='n' type='bool' value='yes'/>"), "expected true or false"},
    {"m.tmx", PROPERTIES("<property name='a.b' type='file' value='lost'/>"),
     "properties[\"a.b\"]: cannot find \"content/lost\""},
    {"m.tmx", PROPERTIES("<property name='a' type='class' propertytype='Loop'/>"),
     "classes nest deeper than the limit of 16"},
    {"m.world", "{'maps': [{'fileName': 'lost.tmx'}]}", "m.world: maps[0]: cannot read"},
    {"m.world", "{'patterns': [{'regexp': '(a'}]}", "patterns[0].regexp: bad regular expression"},
    {"m.world", "{'patterns': [{'regexp': '(a)'}]}", "it needs two groups"},
    {"m.world", "{'patterns': [{'regexp': '^(a*)*(a*)*$'}]}", "the limit of 100000 steps"},
};

TEST(each_mistake_gets_one_line_that_names_the_map_and_the_object) {
    enter_scratch();
    write_text("art/far.png", "outside the mount");
    write_json("content/a.tmx", MAP(""));
    write_json("content/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.tmx", MAP(""));
    write_json("content/p.tiled-project",
               "{'propertyTypes': [{'name': 'Loop', 'members': ["
               "{'name': 'l', 'type': 'class', 'propertyType': 'Loop'}]}]}");
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        loaded bad = load_map(format("content/%s", BAD[i][0]), BAD[i][1]);
        REQUIRE_TEXT(bad.problems, BAD[i][2]);
        ck_assert_str_eq(strchr(bad.problems, '\n'), "\n");
        manifests_free(&bad);
    }
}

TEST(a_failed_allocation_or_read_in_a_map_is_reported) {
    enter_scratch();
    write_maps();
    manifests_load_with_faults("content/maps/camp.tmx", "camp");
}

TEST_CASES(a_failed_allocation_or_read_in_a_world_is_reported_on_disk_and_in_the_mounts, 2) {
    enter_scratch();
    write_world();
    manifests_load_with_faults(_i ? "w/all.world" : "content/w/all.world", "m_0_1");
}

static bool count_entry(void *count, const entry *entry, error *error) {
    (void)entry, (void)error;
    ++*(size_t *)count;
    return true;
}

/* Loads a manifest of its own, reads the shared one, and keeps a JSON tree on the heap meanwhile.
 */
static void *load_and_read(void *user) {
    const loaded *shared = user;
    const char *files[] = {"content/maps/camp.tmx", "prefabs.json"};
    for (int i = 0; i < 5; i++) {
        json_t *on_heap = json_pack("{s:[i]}", "kept", i);
        buffer problems = {0};
        manifest *own = load_without_roots(files, COUNT_OF(files), shared->catalog, &problems);
        REQUIRE(own);
        manifest_destroy(own);
        REQUIRE(json_integer_value(json_array_get(json_object_get(on_heap, "kept"), 0)) == i);
        json_decref(on_heap);
        size_t count = 0;
        error error;
        REQUIRE(manifest_expand(shared->manifest, &(lookup){.catalog = shared->catalog}, LEASE_CELL,
                                "camp", count_entry, &count, &error));
        REQUIRE(count == 8);
    }
    return NULL;
}

TEST(threads_load_manifests_and_read_a_shared_one_at_once) {
    enter_scratch();
    write_maps();
    loaded first = manifests_load("content/maps/camp.tmx prefabs.json", false);
    loaded second = manifests_load("", false);
    loaded other = {.catalog = second.catalog, .manifest = first.manifest};
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, load_and_read, &other) == 0);
    load_and_read(&first);
    pthread_join(thread, NULL);
    manifests_free(&first);
    manifests_free(&second);
}
