/* Maps as Tiled's users really save them: each loads, and what is odd in it gets a warning. */
#include "base/array.h"
#include "support/files.h"
#include "support/maps.h"
#include "support/test.h"

#include <unistd.h>

#define JSON_GRID "'width': 4, 'height': 3, 'tilewidth': 16, 'tileheight': 8"
#define JSON_MAP(text) "{" JSON_GRID ", " text "}"
#define JSON_OBJECTS(text) JSON_MAP("'layers': [{'name': 'l', 'objects': [" text "]}]")
#define JSON_PROPERTIES(text) JSON_OBJECTS("{'id': 7, 'properties': [" text "]}")
#define SEVEN "#7 at=0,0 layer=l shape=1"
#define TILES(attributes, inside)                                                                  \
    "<tileset firstgid='1' tilewidth='8' tileheight='8' " attributes ">" inside "</tileset>"
#define OFFSET "<tileoffset x='20' y='10'/>"

static const char PROJECT[] =
    "{'propertyTypes': [\n"
    " {'name': 'Door', 'useAs': ['layer'], 'members': [{'name': 'depth', 'value': 0.5}]},\n"
    " {'name': 'Door', 'useAs': ['object'], 'members': [{'name': 'locked', 'value': true}]},\n"
    " {'name': 'Door', 'useAs': ['property'], 'members': [{'name': 'key', 'value': 'red'}]},\n"
    " {'name': 'Fog', 'useAs': ['layer', 'map'], 'members': [{'name': 'depth', 'value': 1}]},\n"
    " {'name': 'Wall', 'useAs': ['tile'], 'members': [{'name': 'solid', 'value': true}]},\n"
    " {'name': 'Bag', 'members': [{'name': 'items', 'type': 'list', 'value': [\n"
    "  {'type': 'string', 'value': 'a'}, {'type': 'string', 'value': 'b'}]}]}]}";

static const char EXPORTED[] =
    "[{'name': 'Face', 'type': 'enum', 'values': ['N']},\n"
    " {'name': 'Door', 'useAs': ['object'], 'members': [{'name': 'stale', 'value': true}]},\n"
    " {'name': 'Who', 'useAs': ['property'], 'members': [{'name': 'tag', 'value': 'x'},\n"
    "  {'name': 'face', 'type': 'string', 'propertyType': 'Face', 'value': 'N'}]}]";

static const char TEMPLATE[] =
    "<template><object width='30' height='40'><capsule/><properties>"
    "<property name='loot' type='list'><item value='a'/><item value='b'/></property>"
    "</properties></object></template>";

/* The map as XML and as JSON, its objects, and the text of its only warning. */
static const struct {
    const char *xml, *json, *objects, *warning;
} MAPS[] = {
    {MAP("<objectgroup name='a'><object id='7'/></objectgroup><objectgroup name='b'>"
         "<object id='7' x='1'><properties><property name='to' type='object' value='7'/>"
         "</properties></object><object/></objectgroup>"),
     JSON_MAP(
         "'layers': [{'name': 'a', 'objects': [{'id': 7}]}, {'name': 'b', 'objects': ["
         "{'id': 7, 'x': 1, 'properties': [{'name': 'to', 'type': 'object', 'value': 7}]}, {}]}]"),
     "#7 at=0,0 layer=a shape=1\n#7#2 at=1,0 layer=b shape=1 .to=#7\n#8 at=0,0 layer=b shape=1\n",
     "object 7: warning: an object in layer \"b\" has this id too, and is given the id \"7#2\""},
    {PROPERTIES("<property name='' value='x'/>" INT("n", 1)),
     JSON_PROPERTIES("{'name': '', 'value': 'x'}, {'name': 'n', 'value': 1}"), SEVEN " .n=1\n",
     "object 7: properties: warning: a property has no name"},
    {PROPERTIES(INT("k", 1) INT("a", 0) INT("k", 2)),
     JSON_PROPERTIES(
         "{'name': 'k', 'value': 1}, {'name': 'a', 'value': 0}, {'name': 'k', 'value': 2}"),
     SEVEN " .a=0 .k=2\n", "object 7: properties.k: warning: it is set twice"},
    {NULL, JSON_OBJECTS("{'id': 7, 'x': 5, 'x': 0, 'name': null, 'properties': null}"), SEVEN "\n",
     "warning: line 1, column 118: duplicate key: \"x\""},
    {NULL, JSON_OBJECTS("{'id': 7, 'x': null}"), SEVEN "\n", "object 7: x: warning: it is null"},
    {PROPERTIES("<property name='a.b' type='object' value='9'/>"),
     JSON_PROPERTIES("{'name': 'a.b', 'type': 'object', 'value': 9}"), SEVEN " | a b=none\n",
     "properties[\"a.b\"]: warning: it refers to object 9, which the map does not have"},
    {PROPERTIES("<property name='f' type='float' value='-inf'/>"),
     JSON_PROPERTIES("{'name': 'f', 'type': 'float', 'value': null}"), SEVEN "\n",
     "properties.f: warning: it is not a finite number"},
    {PROPERTIES("<property name='f' type='file' value='../../notes.txt'/>"),
     JSON_PROPERTIES("{'name': 'f', 'type': 'file', 'value': '../../notes.txt'}"),
     SEVEN " .f='../../notes.txt'\n",
     "it stays text, since \"notes.txt\" is outside every mounted"},

    {OBJECTS("<object id='7' width='1' height='3' opacity='0.5'><capsule/></object>"),
     JSON_OBJECTS("{'id': 7, 'width': 1, 'height': 3, 'opacity': 0.5, 'capsule': true}"),
     "#7 at=0,0 layer=l shape=8 size=1,3\n", NULL},
    {PROPERTIES("<property name='a' type='list'>\n<item value='key'/><item type='int' value='3'/>"
                "<item type='list'><item type='file' value='../t.tx'/></item>"
                "<item type='class' propertytype='Door'/><item>x\ny</item></property>"
                "<property name='none' type='list'>\n</property>"),
     JSON_PROPERTIES(
         "{'name': 'a', 'type': 'list', 'value': [{'type': 'string', 'value': 'key'},"
         "{'type': 'int', 'value': 3}, {'type': 'list', 'value': [{'type': 'file', "
         "'value': '../t.tx'}]}, {'type': 'class', 'propertytype': 'Door', 'value': {}},"
         "{'type': 'string', 'value': 'x\\ny'}]},"
         "{'name': 'none', 'type': 'list', 'value': []}"),
     SEVEN
     " .a=5 .a[0]='key' .a[1]=3 .a[2]=1 .a[2][0]=<t.tx> .a[4]='x\ny' .none=0 | a[3] key='red'\n",
     NULL},
    {PROPERTIES("<property name='a' type='class' propertytype='Bag'/>"
                "<property name='b' type='class' propertytype='Bag'><properties><property "
                "name='items' type='list'><item value='c'/></property></properties></property>"),
     JSON_PROPERTIES("{'name': 'a', 'type': 'class', 'propertytype': 'Bag', 'value': {}},"
                     "{'name': 'b', 'type': 'class', 'propertytype': 'Bag', 'value': {'items': "
                     "[{'type': 'string', 'value': 'c'}]}}"),
     SEVEN " | a items=2 items[0]='a' items[1]='b' | b items=1 items[0]='c'\n", NULL},

    /* From a later Tiled. */
    {OBJECTS("<object id='7'><star points='5'/></object>"), NULL, SEVEN "\n",
     "warning: line 1: <star> in object 7 is not known in Tiled 1.12"},
    {NULL, JSON_OBJECTS("{'id': 7, 'star': true}"), SEVEN "\n",
     "object 7: warning: \"star\" is not known in Tiled 1.12"},
    {PROPERTIES("<property name='d' type='date' value='1 May'/>"),
     JSON_PROPERTIES("{'name': 'd', 'type': 'date', 'value': '1 May'}"), SEVEN " .d='1 May'\n",
     "properties.d: warning: the type \"date\" is not known"},
    {NULL, JSON_PROPERTIES("{'name': 'd', 'type': 'curve', 'value': {'a': 1}}"), SEVEN "\n",
     "the type \"curve\" is not known in Tiled 1.12, so it is left out"},
    {"<map orientation='round' " GRID "/>", JSON_MAP("'orientation': 'round'"), "",
     "orientation: warning: \"round\" is not known in Tiled 1.12, and is read as \"orthogonal\""},
    {MAP("<videolayer/>"), NULL, "", "<videolayer> in map is not known"},
    {NULL, JSON_MAP("'layers': [{'name': 'v', 'type': 'video'}]"), "",
     "layers.v: warning: the type \"video\" is not known"},
    {MAP("<editorsettings><export/></editorsettings>" TILES(
         "", "<grid/><transformations/><wangsets><wangset/></wangsets><terraintypes/>")),
     NULL, "", NULL},

    /* An offset is in pixels of the screen, whatever the map's axes are. */
    {"<map orientation='isometric' " GRID "><group offsetx='32'><objectgroup offsety='3'>"
     "<object id='1' x='64' y='64'/></objectgroup></group></map>",
     JSON_MAP("'orientation': 'isometric', 'layers': [{'offsetx': 32, 'layers': [{'offsety': 3, "
              "'objects': [{'id': 1, 'x': 64, 'y': 64}]}]}]"),
     "#1 at=83,51 shape=1\n", NULL},
    {"<map orientation='oblique' skewx='4' " GRID "><objectgroup offsety='10'>"
     "<object id='1' x='4' y='4'/></objectgroup></map>",
     JSON_MAP("'orientation': 'oblique', 'skewx': 4, 'layers': [{'offsety': 10, 'objects': [{'id': "
              "1, 'x': 4, 'y': 4}]}]"),
     "#1 at=-1,14 shape=1\n", NULL},
    {MAP(TILES("", OFFSET) "<objectgroup><object id='1' gid='1'/>"
                           "<object id='2' gid='1' width='16' height='4'/></objectgroup>"),
     JSON_MAP("'tilesets': [{'firstgid': 1, 'tilewidth': 8, 'tileheight': 8, 'tileoffset': {'x': "
              "20, 'y': 10}}], 'layers': [{'objects': [{'id': 1, 'gid': 1}, {'id': 2, 'gid': 1, "
              "'width': 16, 'height': 4}]}]"),
     "#1 at=0,0 shape=6 size=8,8 points=20,2 tile=1 flags=0\n"
     "#2 at=0,0 shape=6 size=16,4 points=40,1 tile=1 flags=0\n",
     NULL},
    {MAP(TILES("fillmode='preserve-aspect-fit'", OFFSET) "<objectgroup><object id='2' gid='1' "
                                                         "width='16' height='4'/></objectgroup>"),
     NULL, "#2 at=0,0 shape=6 size=16,4 points=10,1 tile=1 flags=0\n", NULL},

    /* Templates and classes. */
    {OBJECTS("<object id='7' template='../t.tx' width='10'><properties><property name='loot' "
             "type='list'><item value='c'/></property></properties></object>"),
     JSON_OBJECTS("{'id': 7, 'template': '../t.tx', 'width': 10, 'properties': [{'name': 'loot', "
                  "'type': 'list', 'value': [{'type': 'string', 'value': 'c'}]}]}"),
     "#7 at=0,0 layer=l shape=8 size=30,40 .loot=1 .loot[0]='c'\n", NULL},
    {MAP(TILES(
         "", "<tile id='0' type='Wall'><objectgroup><properties>" INT(
                 "old",
                 1) "</properties></objectgroup></tile>") "<objectgroup><object id='1' "
                                                          "type='Door'/><object id='2' type='Fog'/>"
                                                          "<object id='3' gid='1'/></objectgroup>"),
     NULL,
     "#1 at=0,0 class=Door shape=1 .locked=true\n#2 at=0,0 class=Fog shape=1\n"
     "#3 at=0,0 class=Wall shape=6 size=8,8 points=0,-8 tile=1 flags=0 .old=1 .solid=true\n",
     NULL},
    {PROPERTIES("<property name='a' type='class' propertytype='Who'/>"),
     JSON_PROPERTIES("{'name': 'a', 'type': 'class', 'propertytype': 'Who', 'value': {}}"),
     SEVEN " | a face='N' tag='x'\n", NULL},
    {PROPERTIES("<property name='a' type='class' propertytype='Lost'/>"), NULL, SEVEN " | a\n",
     "properties.a: warning: the class \"Lost\" is not defined"},
    {MAP(TILES("", "<image format='png'><data encoding='base64'>AA==</data></image>")), NULL, "",
     "line 1: an embedded image is left out"},

    /* What only a game that asks for layers would miss. */
    {MAP("<properties>" INT("n", one) "</properties>"), NULL, "",
     "m.tmx: properties.n: warning: expected a whole number"},
    {MAP("<layer name='g'><data encoding='csv'>1,2</data></layer>"),
     JSON_MAP("'layers': [{'name': 'g', 'data': [1, 2]}]"), "",
     "layers.g: warning: it has 2 tiles, and its size needs 12, so the cell fails"},
};

static void require_warning(const loaded *loaded, const char *warning) {
    manifests_check(loaded);
    const char *warnings = manifest_warnings(loaded->manifest);
    REQUIRE_TEXT(warnings, warning ? warning : "");
    ck_assert_str_eq(warning ? strchr(warnings, '\n') + 1 : warnings, "");
}

TEST(each_map_loads_in_either_syntax_and_what_is_odd_gets_one_warning) {
    enter_scratch();
    write_text("notes.txt", "outside the mount");
    write_json("content/t.tx", TEMPLATE);
    write_json("content/game.tiled-project", PROJECT);
    write_json("content/maps/propertytypes.json", EXPORTED);
    for (size_t i = 0; i < 2 * COUNT_OF(MAPS); i++) {
        const char *text = i % 2 ? MAPS[i / 2].json : MAPS[i / 2].xml;
        if (!text)
            continue;
        loaded map = load_map(i % 2 ? "content/maps/m.tmj" : "content/maps/m.tmx", text);
        ck_assert_str_eq(manifests_describe(&map, LEASE_CELL, "m"), MAPS[i / 2].objects);
        require_warning(&map, MAPS[i / 2].warning);
        manifests_free(&map);
    }
}

TEST(objects_that_share_an_id_keep_their_ids_when_others_are_added) {
    enter_scratch();
    loaded map = load_map("content/m.tmx",
                          OBJECTS("<object id='9'/><object id='7' x='1'/><object id='8'/><object "
                                  "id='8'/><object id='7' x='2'/><object id='7' x='3'/>"));
    const char *objects = manifests_describe(&map, LEASE_CELL, "m");
    REQUIRE_TEXT(objects, "#7 at=1,0");
    REQUIRE_TEXT(objects, "#7#2 at=2,0");
    REQUIRE_TEXT(objects, "#7#3 at=3,0");
    manifests_free(&map);
}

TEST(exported_types_serve_with_no_project_and_another_tools_file_stops_nothing) {
    enter_scratch();
    write_json("content/propertytypes.json", EXPORTED);
    write_json("content/maps/propertytypes.json", "{ // not JSON");
    loaded map = load_map("content/maps/m.tmx", OBJECTS("<object id='7' type='Door'/>"));
    REQUIRE_TEXT(manifests_describe(&map, LEASE_CELL, "m"), ".stale=true");
    require_warning(&map, "maps/propertytypes.json: warning: line 1");
    manifests_free(&map);
}

#define PATTERN "{'regexp': 'm_(\\\\d+)_(\\\\d+)\\\\.tmx', 'multiplierX': 64}"

static const struct {
    const char *text;
    size_t cell_count;
    const char *warning;
} WORLDS[] = {
    {"{'patterns': [" PATTERN "]}", 1, NULL},
    {"{'type': 'world'}", 0, "w.world: warning: it has no \"maps\" or \"patterns\""},
    {"{'maps': [], 'patterns': []}", 0, NULL},
    {"{'patterns': [{'regexp': '(q)(q)'}]}", 0, "patterns[0].regexp: warning: it matches no map"},
    {"{'maps': [{'fileName': 'm_1_0.tmx', 'x': 64}, {'fileName': './m_1_0.tmx'}]}", 1,
     "maps[1]: warning: \"./m_1_0.tmx\" is in the world twice"},
};

TEST(a_world_skips_hidden_files_and_may_be_empty) {
    enter_scratch();
    write_json("content/m_1_0.tmx", MAP(""));
    write_text("content/._m_1_0.tmx", "Finder's");
    write_text("content/._game.tiled-project", "Finder's");
    write_text("content/m_3_0.tmx/a", "in a folder");
    REQUIRE(symlink("user@host.1", "content/.#m_1_0.tmx") == 0);
    REQUIRE(symlink("gone", "content/m_2_0.tmx") == 0);
    for (size_t i = 0; i < COUNT_OF(WORLDS); i++) {
        loaded world = load_map("content/w.world", WORLDS[i].text);
        require_warning(&world, WORLDS[i].warning);
        ck_assert_uint_eq(world.manifest->cell_count, WORLDS[i].cell_count);
        if (WORLDS[i].cell_count > 0)
            ck_assert_str_eq(cell_bounds(&world, 0), "m_1_0 64,0 128,24");
        write_text(format("content/.m_%zu_5.tmx", i), "an editor's");
        REQUIRE(!manifest_is_stale(world.manifest, world.catalog));
        manifests_free(&world);
    }
}

TEST(a_world_places_an_isometric_map_in_pixels_of_the_screen) {
    enter_scratch();
    write_json("content/m.tmx", "<map orientation='isometric' " GRID
                                "><objectgroup><object id='1' x='1' y='2'/></objectgroup></map>");
    loaded world =
        load_map("content/w.world", "{'maps': [{'fileName': 'm.tmx', 'x': 20, 'y': 4}]}");
    REQUIRE_TEXT(manifests_describe(&world, LEASE_CELL, "m"), "#1 at=15,-4 ");
    ck_assert_str_eq(cell_bounds(&world, 0), "m 14,-6 76,32");
    manifests_free(&world);
}

TEST(where_the_mounts_ignore_case_so_does_every_reference) {
    enter_scratch();
    write_maps();
    loaded exact = manifests_load("content/maps/camp.tmx", true);
    REQUIRE(shell("cd content && sed -i 's/art\\([\\\\/]\\)/ART\\1/g; s/units.tsx/Units.TSX/; "
                  "s/grunt.tj/Grunt.tj/; s/units.png/UNITS.png/' maps/camp.tmx art/*.t*")
                .status == 0);
    loaded other = manifests_load("content/maps/camp.tmx", true);
    manifests_require_same_cell(&exact, &other, "camp");
    loaded strict = manifests_load("content/maps/camp.tmx", false);
    REQUIRE_TEXT(strict.problems, "cannot read \"content/ART/Units.TSX\"");
    manifests_free(&exact);
    manifests_free(&other);
    manifests_free(&strict);
}

TEST(a_failed_allocation_beside_lists_and_warnings_is_reported) {
    enter_scratch();
    write_json("content/t.tx", TEMPLATE);
    write_json("content/propertytypes.json", EXPORTED);
    write_json("content/m.tmx",
               MAP("<properties><property name='f' type='file' value='t.tx'/></properties>"
                   "<layer width='1' height='1'><data encoding='base64' compression='zlib'>"
                   "eJxjZGBgAAAACAAC</data></layer><objectgroup><object id='1' template='t.tx'/>"
                   "<object id='1' type='Door'><properties>" INT("k", 1)
                       INT("k", 2) "</properties></object></objectgroup>"));
    manifests_load_with_faults("content/m.tmx", "m");
}
