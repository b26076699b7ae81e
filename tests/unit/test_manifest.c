#include "base/array.h"
#include "protocol/blueprint.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/manifests.h"
#include "support/test.h"

#include <unistd.h>

static const char WORLD[] =
    "{'version': 1, '$schema': 'manifest.schema.json',\n"
    " 'assets': {'orc.md3': {'needs': ['skins/orc.png']}, 'skins/orc.png': {'needs': "
    "['orc.md3']}},\n"
    " 'groups': {'menu': ['gfx/*', 'orc.md3', 'gfx/a.png'], 'all': ['gfx/**'], 'none': []},\n"
    " 'load_lists': {'menu': ['gone', {'image': 'gfx/a.png'}, {'sound': '*'}], 'none': []},\n"
    " 'prefabs': {\n"
    "  'orc': {'needs': ['orc.md3'], 'pool': {'warm': 8, 'max': 9},\n"
    "   'components': {'health': {'points': 10, 'rate': 0.5}, 'ai': {'weapon': {'object': "
    "'axe'}}},\n"
    "   'children': [{'id': 'axe', 'prefab': 'axe', 'at': [1, 2, 3],\n"
    "                 'components': {'blade': {'owner': {'object': ''}}}}]},\n"
    "  'axe': {'components': {'blade': {'owner': {'object': null}, 'hit': {'asset': 'hit.wav'}}},\n"
    "   'children': [{'id': 'glow'}]},\n"
    "  'bat': {'needs': ['gfx/sub/*'], 'pool': {'warm': 100}}},\n"
    " 'cells': {\n"
    "  'camp': {'min': [0, 0], 'max': [64, 64], 'needs': ['camp.bsp'], 'pools': ['bat', 'bat'],\n"
    "   'objects': [\n"
    "    {'id': 'chief', 'prefab': 'orc', 'at': [3, 4], 'components': {'health': {'points': "
    "50}}},\n"
    "    {'id': 'fée', 'components': {'x': {'b': true, 'a': [1, 2.5, 3, 4], 't': 'é\\n😀',\n"
    "                                        'o': {'object': 'chief/axe/glow'}}}}]},\n"
    "  'title': {'objects': [{'id': 'logo', 'name': 'Logo', 'class': 'bat', 'layer': 'top',\n"
    "    'shape': 'tile', 'size': [8, 9], 'rotation': 45, 'points': [[0, -9]], 'tile': 7,\n"
    "    'tile_flags': ['flip_x', 'rotate_120'], 'text': 'hi', 'hidden': true,\n"
    "    'properties': {'note': 'n'}, 'components': {'a': {}}}]}}}\n";

static const char CAMP[] =
    "#chief prefab=orc at=3,4 | ai weapon=#chief/axe | health points=50 rate=0.5f\n"
    "#chief/axe prefab=axe parent=0 at=1,2,3 | blade hit=<hit.wav> owner=#chief\n"
    "#chief/axe/glow parent=1\n"
    "#fée | x a=1,2.5,3,4 b=true o=#chief/axe/glow t='é\n😀'\n"
    "pool bat\n";

static void make_content(void) {
    static const char *const paths[] = {"orc.md3",   "skins/orc.png", "hit.wav",      "camp.bsp",
                                        "gfx/a.png", "gfx/b.png",     "gfx/sub/c.png"};
    enter_scratch();
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        write_text(format("content/%s", paths[i]), paths[i]);
}

static loaded load(const char *json) {
    make_content();
    write_json("m.json", json);
    return manifests_load("m.json", false);
}

static const blueprint_header *header_of(const loaded *loaded, lease_kind kind, const char *name) {
    return (const void *)manifests_blueprint(loaded, kind, name, NULL);
}

TEST(with_no_manifest_an_asset_is_itself) {
    make_content();
    loaded none = manifests_load("", false);
    ck_assert_str_eq(manifests_expand(&none, LEASE_ASSET, "hit.wav"), "hit.wav ");
    REQUIRE_TEXT(manifests_expand(&none, LEASE_ASSET, "hit.wv"), "did you mean \"hit.wav\"");
    REQUIRE_TEXT(manifests_expand(&none, LEASE_GROUP, "menu"), "no group \"menu\"; define it");
    manifests_free(&none);
}

TEST(a_lease_holds_its_own_bytes_first_and_each_need_once) {
    loaded world = load(WORLD);
    ck_assert_str_eq(manifests_expand(&world, LEASE_ASSET, "orc.md3"), "orc.md3 skins/orc.png ");
    ck_assert_str_eq(manifests_expand(&world, LEASE_ASSET, "./skins//orc.png"),
                     "skins/orc.png orc.md3 ");
    ck_assert_str_eq(manifests_expand(&world, LEASE_GROUP, "menu"),
                     "gfx/a.png gfx/b.png orc.md3 skins/orc.png ");
    ck_assert_str_eq(manifests_expand(&world, LEASE_GROUP, "none"), "");
    ck_assert_str_eq(manifests_expand(&world, LEASE_PREFAB, "orc"),
                     "/prefabs/orc orc.md3 skins/orc.png hit.wav ");
    ck_assert_str_eq(manifests_expand(&world, LEASE_CELL, "camp"),
                     "/cells/camp camp.bsp gfx/sub/c.png orc.md3 skins/orc.png hit.wav ");
    REQUIRE_TEXT(manifests_expand(&world, LEASE_CELL, "cmap"), "did you mean \"camp\"?");
    manifests_free(&world);
}

TEST(needs_follow_the_files_as_they_are_at_the_request) {
    loaded world = load(WORLD);
    write_text("content/gfx/sub/d.png", "new");
    ck_assert_str_eq(manifests_expand(&world, LEASE_GROUP, "all"),
                     "gfx/a.png gfx/b.png gfx/sub/c.png gfx/sub/d.png ");
    unlink("content/hit.wav");
    REQUIRE_TEXT(manifests_expand(&world, LEASE_CELL, "camp"), "prefab \"axe\" needs \"hit.wav\"");
    manifests_free(&world);
}

TEST(a_cell_flattens_its_prefabs_with_its_own_values_over_theirs) {
    loaded world = load(WORLD);
    ck_assert_str_eq(manifests_describe(&world, LEASE_CELL, "camp"), CAMP);
    ck_assert_str_eq(manifests_describe(&world, LEASE_PREFAB, "orc"),
                     "# prefab=orc | ai weapon=#axe | health points=10 rate=0.5f\n"
                     "#axe prefab=axe parent=0 at=1,2,3 | blade hit=<hit.wav> owner=#\n"
                     "#axe/glow parent=1\n");
    REQUIRE_TEXT(manifests_describe(&world, LEASE_PREFAB, "axe"), "owner=none\n");
    ck_assert_str_eq(
        manifests_describe(&world, LEASE_CELL, "title"),
        "#logo prefab=bat name=Logo class=bat layer=top text=hi shape=6 hidden size=8,9 "
        "rotation=45 points=0,-9 tile=7 flags=90000000 .note='n' | a\n");
    manifests_free(&world);
}

TEST(pools_bounds_and_names_are_kept) {
    loaded world = load(WORLD);
    const uint32_t pools[][2] = {{0, 64}, {100, 100}, {8, 9}};
    const char *const names[] = {"axe", "bat", "orc"};
    ck_assert_uint_eq(world.manifest->prefab_count, 3);
    for (size_t i = 0; i < 3; i++) {
        ck_assert_str_eq(world.manifest->prefab_names[i], names[i]);
        ck_assert_uint_eq(header_of(&world, LEASE_PREFAB, names[i])->pool_warm, pools[i][0]);
        ck_assert_uint_eq(header_of(&world, LEASE_PREFAB, names[i])->pool_max, pools[i][1]);
    }
    ck_assert_uint_eq(world.manifest->cell_count, 2);
    const manifest_cell *camp = &world.manifest->cells[0];
    ck_assert(camp->dimensions == 2 && camp->max[1] == 64);
    ck_assert(header_of(&world, LEASE_CELL, "camp")->max[0] == 64);
    ck_assert_uint_eq(world.manifest->cells[1].dimensions, 0);
    size_t count = world.manifest->file_count;
    ck_assert_str_eq(world.manifest->files[0], "m.json");
    ck_assert_uint_eq(count, 1);
    manifests_free(&world);
}

TEST(nodes_start_at_the_same_value_exactly_when_their_values_are_equal) {
    loaded world = load("{'version': 1, 'prefabs': {'p': {'components': {'c': {'a': 1, 'b': 2}}}},"
                        "'cells': {'x': {'objects': [{'id': '0'}, {'id': '1', 'prefab': 'p'},"
                        "{'id': '2', 'components': {'c': {'b': 2, 'a': 1}}},"
                        "{'id': '3', 'components': {'c': {'a': 1}}}]}}}");
    const blueprint_header *header = header_of(&world, LEASE_CELL, "x");
    const blueprint_node *nodes = (const void *)((const char *)header + header->nodes_at);
    ck_assert_uint_eq(nodes[1].first_value, nodes[2].first_value);
    ck_assert_uint_ne(nodes[1].first_value, nodes[3].first_value);
    ck_assert_uint_ne(nodes[0].first_value, nodes[1].first_value);
    ck_assert_uint_eq(header->value_count, 5);
    ck_assert_uint_eq(header->key_count, 3);
    manifests_free(&world);
}

TEST(manifests_merge_in_any_order_and_a_name_defined_twice_is_an_error) {
    make_content();
    write_json("a.json",
               "{'version': 1, 'cells': {'c': {'objects': [{'id': 'o', 'prefab': 'p'}]}}}");
    write_json("b.json", "{'version': 1, 'prefabs': {'p': {}}, 'groups': {'p': []}}");
    write_json("c.json", "{'version': 1, 'prefabs': {'p': {}}}");
    write_json("broken.json", "{'version': 1, 'prefabs': {'p': {}}");
    loaded merged = manifests_load("a.json b.json", false);
    ck_assert_str_eq(manifests_describe(&merged, LEASE_CELL, "c"), "#o prefab=p\n");
    loaded twice = manifests_load("a.json b.json c.json", false);
    ck_assert_str_eq(twice.problems, "c.json: prefabs.p: prefab \"p\" is defined twice, first in "
                                     "b.json; remove or rename one\n");
    loaded broken = manifests_load("a.json broken.json absent.json content", false);
    REQUIRE_TEXT(broken.problems, "absent.json: cannot read it: No such file");
    REQUIRE_TEXT(broken.problems, "content: cannot read it: it is not a regular file");
    ck_assert_ptr_null(strstr(broken.problems, "no prefab"));
    manifests_free(&merged);
    manifests_free(&twice);
    manifests_free(&broken);
}

TEST(where_case_is_ignored_paths_take_the_mounts_spelling) {
    make_content();
    write_json("m.json", "{'version': 1, 'assets': {'ORC.md3': {'needs': ['Camp.BSP']}},"
                         "'prefabs': {'p': {'components': {'c': {'f': {'asset': 'HIT.wav'}}}}}}");
    loaded world = manifests_load("m.json", true);
    ck_assert_str_eq(manifests_expand(&world, LEASE_ASSET, "Orc.MD3"), "orc.md3 camp.bsp ");
    REQUIRE_TEXT(manifests_describe(&world, LEASE_PREFAB, "p"), "f=<hit.wav>");
    write_text("mod/Orc.md3", "another spelling");
    error error;
    REQUIRE(catalog_mount(world.catalog, "mod", NULL, NULL, &error));
    ck_assert_str_eq(manifests_expand(&world, LEASE_ASSET, "orc.md3"), "Orc.md3 camp.bsp ");
    manifests_free(&world);
}

TEST(where_case_counts_another_spelling_is_another_asset) {
    loaded world = load(WORLD);
    write_text("content/Orc.md3", "another");
    ck_assert_str_eq(manifests_expand(&world, LEASE_ASSET, "Orc.md3"), "Orc.md3 ");
    manifests_free(&world);
}

static const char *const SAVES[] = {"printf '\\357\\273\\277'; cat m.json",
                                    "sed 's/$/\\r/' m.json",
                                    "tr '\\n' '\\r' <m.json",
                                    "sed 's/: /\\t :\\n\\n/g' m.json",
                                    "iconv -f UTF-8 -t UTF-16 m.json",
                                    "iconv -f UTF-8 -t UTF-16 m.json; echo",
                                    "iconv -f UTF-8 -t UTF-16LE m.json",
                                    "printf '\\376\\377'; iconv -f UTF-8 -t UTF-16BE m.json"};

TEST_CASES(a_manifest_means_the_same_however_it_is_saved, COUNT_OF(SAVES)) {
    make_content();
    write_json("m.json", WORLD);
    ck_assert_int_eq(shell("(%s) >saved.json", SAVES[_i]).status, 0);
    loaded world = manifests_load("saved.json", false);
    ck_assert_str_eq(manifests_describe(&world, LEASE_CELL, "camp"), CAMP);
    manifests_free(&world);
}

#define TOP(text) "{'version': 1, " text "}"
#define PREFAB(text) TOP("'prefabs': {'p': {" text "}}")
#define CELL(text)                                                                                 \
    TOP("'prefabs': {'orc': {'children': [{'id': 'axe'}]}}, 'cells': {'c': {" text "}}")
#define OBJECT(text) CELL("'objects': [{'id': 'a', " text "}]")
#define FIELD(text) OBJECT("'prefab': 'orc', 'components': {'k': {'f': " text "}}")

static const struct {
    enum { SYNTAX, SHAPE, MEANING } kind; /* a schema sees only a wrong shape */
    const char *json, *problem;
} BAD[] = {
    {SYNTAX, "", "m.json: cannot read it: it is empty"},
    {SYNTAX, "{'version': 1,\n 'groups': {},\n}",
     "line 3, column 1: string or '}' expected near '}'; remove the comma"},
    {SYNTAX, "{// note\n}", "JSON has no comments"},
    {SYNTAX, TOP("'groups': {'g': ['gfx\\a.png']}"), "paths use \"/\""},
    {SYNTAX, TOP("'groups': {'f\xe9\x65': []}"), "save the file as UTF-8"},
    {SYNTAX,
     TOP("'groups': {'a rather long name for a group': [],\n'a rather long name for a group': []}"),
     "line 2, column 32: duplicate key: \"a rather long name for a group\" is defined twice"},
    {SHAPE, "[]", "m.json: expected an object in { }, but found a list of 0"},
    {SHAPE, "{}", "m.json: no version; add \"version\": 1"},
    {SHAPE, "{'version': '1'}", "version: expected the number 1, but found the text \"1\""},
    {SHAPE, "{'version': 2, 'new': 1}", "version 2 needs a newer assetd"},
    {SHAPE, TOP("'prefab': {}"), "unknown key \"prefab\"; did you mean \"prefabs\"?"},
    {SHAPE, TOP("'\\u001b[2J': {}"), "unknown key \"\\x1b[2J\"; expected one of: version, assets"},
    {SHAPE, TOP("'load_lists': {'a': {}}"), "load_lists.a: expected a list"},
    {SHAPE, TOP("'load_lists': {'a': [7]}"), "load_lists.a[0]: expected a path"},
    {SHAPE, TOP("'load_lists': {'a': ['']}"), "a[0]: a path must have from 1 to 4096 bytes"},
    {SHAPE, TOP("'load_lists': {'a': [{'imag': 'b'}]}"), "did you mean \"image\"?"},
    {SHAPE, TOP("'load_lists': {'a': [{'image': 'b', 'sound': 'b'}]}"), "a[0]: expected a path"},
    {SHAPE, TOP("'load_lists': {'a': [{'sound': 1}]}"), "a[0].sound: expected"},
    {SHAPE, TOP("'cells': []"), "cells: expected an object"},
    {SHAPE, TOP("'groups': {'': []}"), "groups[\"\"]: a name cannot be empty"},
    {SHAPE, TOP("'groups': {'g': 'gfx/*'}"), "groups.g: expected a list"},
    {SHAPE, TOP("'assets': {'orc.md3': {'needs': [1]}}"),
     "assets[\"orc.md3\"].needs[0]: expected a text"},
    {MEANING, TOP("'assets': {'orc.md3': {}, './orc.md3': {}}"),
     "asset \"orc.md3\" is defined twice"},
    {MEANING, TOP("'assets': {'elf.png': {}}"), "assets[\"elf.png\"]: no asset \"elf.png\""},
    {MEANING, TOP("'groups': {'g': ['*.png']}"), "groups.g[0]: no asset matches \"*.png\""},
    {MEANING, TOP("'groups': {'g': ['../m.json']}"), "groups.g[0]: "},
    {MEANING, TOP("'groups': {'g': ['gfx']}"), "that is a folder"},
    {MEANING, PREFAB("'needs': ['Orc.md3']"),
     "m.json: prefabs.p.needs[0]: no asset \"Orc.md3\"; did you mean \"orc.md3\"?"},
    {SHAPE, PREFAB("'pool': {'warm': -1}"), "prefabs.p.pool.warm: expected a whole number from 0"},
    {SHAPE, PREFAB("'pool': {'max': 1.5}"), "prefabs.p.pool.max: expected a whole number"},
    {SHAPE, PREFAB("'pool': {'max': 16000001}"), "from 0 to 16000000"},
    {MEANING, PREFAB("'pool': {'warm': 9, 'max': 8}"), "max (8) is below warm (9)"},
    {SHAPE, PREFAB("'components': {'k': 1}"), "prefabs.p.components.k: expected an object"},
    {SHAPE, PREFAB("'components': {'': {}}"), "a name cannot be empty"},
    {MEANING, PREFAB("'children': [{'id': 'a', 'prefab': 'p'}]"),
     "prefabs.p.children[0]: prefab \"p\" contains itself"},
    {MEANING,
     TOP("'prefabs': {'p': {'children': [{'id': 'a', 'prefab': 'q'}]}, 'q': {'children': [{'id': "
         "'b', 'class': 'p'}]}}"),
     "prefab \"p\" contains itself, through \"q\""},
    {SHAPE, CELL("'min': [0, 0]"), "cells.c: give both \"min\" and \"max\""},
    {SHAPE, CELL("'min': [0], 'max': [1, 1]"),
     "min: expected a list of 2 or 3 numbers, but found a list of 1"},
    {MEANING, CELL("'min': [0, 0], 'max': [1, 1, 1]"), "\"min\" has 2 numbers and \"max\" has 3"},
    {MEANING, CELL("'min': [0, 2], 'max': [1, 1]"), "min[1] (2) is above max[1] (1)"},
    {MEANING, CELL("'pools': ['ork']"),
     "cells.c.pools[0]: no prefab \"ork\"; did you mean \"orc\"?"},
    {SHAPE, CELL("'objects': [{}]"), "cells.c.objects[0]: no id"},
    {SHAPE, CELL("'objects': [{'id': 7}]"),
     "objects[0].id: expected a text in quotes, but found 7"},
    {SHAPE, CELL("'objects': [{'id': 'a/b'}]"), "an id cannot hold \"/\""},
    {MEANING, CELL("'objects': [{'id': 'a'}, {'id': 'a'}]"),
     "objects[1].id: duplicate id \"a\": objects[0] has it too"},
    {MEANING, OBJECT("'prefab': 'dragon'"), "objects[0].prefab: no prefab \"dragon\"; define it"},
    {SHAPE, OBJECT("'at': [1, '2']"), "objects[0].at[1]: expected a number"},
    {SHAPE, OBJECT("'shape': 'elipse'"), "did you mean \"ellipse\"?"},
    {SHAPE, OBJECT("'points': [[1, 2, 3]]"), "points[0]: expected a list of 2 numbers"},
    {SHAPE, OBJECT("'tile': 268435456"), "tile: expected a whole number"},
    {SHAPE, OBJECT("'tile_flags': ['up']"), "tile_flags[0]: unknown word \"up\""},
    {SHAPE, OBJECT("'hidden': 1"), "hidden: expected true or false"},
    {SHAPE, OBJECT("'rotation': [1, 2]"), "rotation: expected a list of 3 or 4 numbers"},
    {MEANING, OBJECT("'rotation': [0, 1, 0, 90]"), "rotation: four numbers are a quaternion"},
    {SHAPE, OBJECT("'scale': [1, 2]"), "scale: expected a list of 3 numbers"},
    {MEANING, OBJECT("'scale': 1e39"), "scale: the scale is too large"},
    {SHAPE, TOP("'cells': {'a': {'layer': 1}}"), "a.layer: expected a text"},
    {SHAPE, TOP("'load_lists': {'a': [{'texture': 'b', 'linear': 1}]}"), "linear: expected true"},
    {SHAPE, OBJECT("'rotation': '90'"), "rotation: expected a number"},
    {SHAPE, FIELD("null"), "components.k.f: null is not a value"},
    {SHAPE, FIELD("[1, 2, 3, 4, 5]"), "expected a list of 2 to 4 numbers"},
    {SHAPE, FIELD("{'x': 1, 'y': 2}"), "fields do not nest"},
    {SHAPE, FIELD("{'aset': 'hit.wav'}"), "did you mean \"asset\"?"},
    {SHAPE, FIELD("{'object': 1}"), "k.f.object: expected a text"},
    {MEANING, FIELD("{'asset': 'gfx/*'}"), "k.f: no asset \"gfx/*\""},
    {MEANING, FIELD("{'object': 'b'}"),
     "objects[0].components.k.f: dangling reference: cell \"c\" has no object \"b\""},
    {MEANING, FIELD("{'object': ''}"), "cell \"c\" has no object \"\""},
    {MEANING, FIELD("{'object': 'a/ax'}"),
     "prefab \"orc\" has no child \"ax\"; did you mean \"axe\"?"},
    {MEANING, FIELD("{'object': 'a/axe/edge'}"), "has no child \"axe/edge\""},
};

TEST(each_mistake_gets_one_line_with_its_place) {
    make_content();
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        write_json("m.json", BAD[i].json);
        loaded bad = manifests_load("m.json", false);
        REQUIRE_TEXT(bad.problems, BAD[i].problem);
        ck_assert_str_eq(strchr(bad.problems, '\n'), "\n");
        manifests_free(&bad);
    }
}

TEST(the_schema_refuses_exactly_the_wrong_shapes) {
    enter_scratch();
    buffer expected = {0};
    for (size_t i = 0; i <= COUNT_OF(BAD); i++) {
        if (i < COUNT_OF(BAD) && BAD[i].kind == SYNTAX)
            continue;
        write_json(format("%03zu.json", i), i < COUNT_OF(BAD) ? BAD[i].json : WORLD);
        buffer_printf(&expected, "%03zu.json %d\n", i, i == COUNT_OF(BAD) || BAD[i].kind != SHAPE);
    }
    write_text("check.py",
               "import glob, json, jsonschema, sys\n"
               "schema = json.load(open(sys.argv[1]))\n"
               "jsonschema.Draft7Validator.check_schema(schema)\n"
               "for name in sorted(glob.glob('*.json')):\n"
               "    manifest = json.load(open(name, 'rb'))\n"
               "    print(name, int(jsonschema.Draft7Validator(schema).is_valid(manifest)))\n");
    shell_result result =
        shell("/usr/bin/python3 check.py '%s'", in_source("config/manifest.schema.json"));
    ck_assert_str_eq(result.err, "");
    ck_assert_str_eq(result.out, expected.data);
    buffer_free(&expected);
}

TEST(problems_of_every_kind_are_reported_at_once) {
    loaded bad =
        load(TOP("'groups': {'g': [], 'g': ['lost']}, 'cells': {'c': {'ned': 1, 'objects': ["
                 "{'id': 'a', 'prefab': 'lost'},"
                 "{'id': 'a', 'properties': {'f': {'object': 'lost'}}}]}}"));
    const char *const parts[] = {"duplicate key", "no asset",
                                 "unknown key",   "no prefab",
                                 "duplicate id",  "objects[1].properties.f: dangling"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        REQUIRE_TEXT(bad.problems, parts[i]);
    manifests_free(&bad);
}

TEST(a_failed_allocation_or_read_while_loading_is_reported) {
    make_content();
    write_json("m.json", WORLD);
    manifests_load_with_faults("m.json", "camp");
}

static bool count_entry(void *count, const entry *entry, error *error) {
    (void)entry, (void)error;
    ++*(size_t *)count;
    return true;
}

TEST(a_failed_allocation_fails_a_request_and_a_plain_asset_makes_none) {
    loaded world = load(WORLD);
    error error;
    size_t count = 0;
    uint64_t before = faults_calls(FAULT_ALLOCATION);
    REQUIRE(manifest_expand(world.manifest, &(lookup){.catalog = world.catalog}, LEASE_ASSET,
                            "hit.wav", count_entry, &count, &error));
    REQUIRE(count == 1 && faults_calls(FAULT_ALLOCATION) == before);
    bool came = true;
    for (uint64_t nth = 1; came; nth++) {
        count = 0;
        faults_arm(FAULT_ALLOCATION, nth);
        bool ok = manifest_expand(world.manifest, &(lookup){.catalog = world.catalog}, LEASE_CELL,
                                  "camp", count_entry, &count, &error);
        came = faults_disarm(FAULT_ALLOCATION);
        REQUIRE(ok ? count == 6 : came && error.status == ASSETD_NO_MEMORY);
    }
    manifests_free(&world);
}

/* Layers */

static loaded load_layer(const loaded *base) {
    buffer problems = {0};
    manifest *layer =
        manifest_load_within((const char *[]){"base.json", "own.json"}, 2, 1, base->manifest, NULL,
                             base->catalog, &problems, &(bool){0});
    loaded made = {base->catalog, layer, format("%s", problems.data ? problems.data : "")};
    buffer_free(&problems);
    return made;
}

static loaded load_base(void) {
    enter_scratch();
    write_text("content/axe.png", "");
    write_text("content/glow.png", "");
    write_json("base.json",
               "{'version': 1, 'assets': {'axe.png': {'needs': ['*.png']}}, 'prefabs': {"
               "'axe': {'needs': ['axe.png'], 'components': {'blade': {'edge': 0.1, 'uses': 3, "
               "'weight': 2.0}}},"
               "'orc': {'children': [{'id': 'hand', 'prefab': 'axe', 'at': [1e-7, 2]}]}},"
               "'cells': {'camp': {'min': [0, 0], 'max': [1, 1], 'objects': [{'id': 'a', 'class': "
               "'chest'}]}}}");
    return manifests_load("base.json", false);
}

/* The second has a prefab for the class of an object in the base. */
TEST_CASES(a_layer_means_what_one_load_of_all_the_files_means, 2) {
    loaded base = load_base();
    write_json("own.json",
               format("{'version': 1, 'prefabs': {'%s': {'needs': ['glow.png']}}, 'cells': {'den': "
                      "{'pools': ['axe'], 'objects': [{'id': 'x', 'prefab': 'orc'}, {'id': 'y', "
                      "'class': 'orc'}]}}}",
                      _i ? "chest" : "bat"));
    loaded layer = load_layer(&base), whole = manifests_load("base.json own.json", false);
    ck_assert_ptr_eq(layer.manifest->base, _i ? NULL : base.manifest);
    manifests_require_same_cell(&layer, &whole, "camp");
    manifests_require_same_cell(&layer, &whole, "den");
    ck_assert(layer.manifest->cell_count == 2 && layer.manifest->prefab_count == 3);
    for (size_t i = 0; i < 3; i++)
        ck_assert_str_eq(layer.manifest->prefab_names[i], whole.manifest->prefab_names[i]);
    REQUIRE_TEXT(manifests_expand(&layer, LEASE_CELL, "cmap"), "did you mean \"camp\"");
    manifest_destroy(layer.manifest);
    manifests_free(&whole);
    manifests_free(&base);
}

TEST(a_layer_cannot_define_a_name_of_its_base) {
    loaded base = load_base();
    write_json("own.json", "{'version': 1, 'prefabs': {'orc': {}}}");
    REQUIRE_TEXT(load_layer(&base).problems, "\"orc\" is defined twice, first in base.json");
    manifests_free(&base);
}
