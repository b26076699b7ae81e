/* Manifests and maps through assetctl and the daemon, as a user gives them. */
#include "base/array.h"
#include "support/daemon.h"
#include "support/images.h"
#include "support/manifests.h"
#include "support/maps.h"

#include <stdlib.h>

static const char *walk(const char *manifest) {
    test_daemon daemon =
        daemon_start("--mount content --manifest %s --manifest prefabs.json", manifest);
    shell_result result = shell("assetctl walk --radius 1 --events 5,5");
    ck_assert_msg(result.status == 0, "%s", result.err);
    daemon_stop(&daemon);
    return result.out;
}

TEST(a_game_gets_the_same_objects_from_a_map_and_from_its_import) {
    enter_scratch();
    write_maps();
    shell_result result = shell("assetctl import content/maps/camp.tmx >camp.json");
    ck_assert_int_eq(result.status, 0);
    REQUIRE_TEXT(result.err, "/content/, so mount that folder");
    const char *events = walk("content/maps/camp.tmx");
    ck_assert_str_eq(walk("camp.json"), events);
    json_t *spawn = json_loads(strchr(events, '\n'), JSON_DISABLE_EOF_CHECK, NULL);
    const char *id, *prefab;
    int points, most;
    ck_assert_int_eq(json_unpack(spawn, "{s:s, s:s, s:{s:{s:i, s:i}}}", "id", &id, "prefab",
                                 &prefab, "components", "health", "points", &points, "most", &most),
                     0);
    ck_assert_str_eq(id, "1");
    ck_assert_str_eq(prefab, "orc");
    ck_assert(points == 50 && most == 60);
    json_decref(spawn);
}

TEST(an_imported_world_compiles_to_the_same_bytes_and_fits_the_schema) {
    enter_scratch();
    write_maps();
    write_json("content/b.tmx", "<map tilewidth='1' tileheight='1'/>");
    write_json(
        "content/all.world",
        "{'maps': [{'fileName': 'maps/camp.tmj', 'x': 0.7, 'y': -3}, {'fileName': 'b.tmx'}]}");
    shell_result result = shell("cd content && assetctl import all.world >../all.json");
    ck_assert_str_eq(result.err, "");
    loaded map = manifests_load("content/all.world prefabs.json", false);
    loaded imported = manifests_load("all.json prefabs.json", false);
    manifests_require_same_cell(&map, &imported, "maps/camp");
    manifests_require_same_cell(&map, &imported, "b");
    manifests_free(&map);
    manifests_free(&imported);
    result = shell("/usr/bin/python3 -m jsonschema -i all.json '%s'",
                   in_source("config/manifest.schema.json"));
    ck_assert_msg(result.status == 0, "%s", result.err);
}

static const struct {
    const char *arguments;
    int status;
    const char *text;
} IMPORTS[] = {
    {"--root . content/maps/camp.tmx", 0, "\"content/art/units.png\""},
    {"content/maps/camp.tmx --root=link/", 0, "\"art/units.png\""},
    {"--root content/maps content/maps/camp.tmx", 1, "is outside --root content/maps"},
    {"--root lost content/maps/camp.tmx", 1, "--root lost is not a folder"},
    {"content/maps/camp.tmx >/dev/full", 1, "No space left"},
    {"lost.tmx", 1, "lost.tmx: cannot read it"},
    {"prefabs.json", 1, "this is not a Tiled map"},
    {"typo.tmx", 1, "typo.tmx: object 1: x: expected a number"},
    {"caf*.tmx", 1, "name is not UTF-8"},
    {"", 2, "FILE"},
    {"a.tmx b.tmx", 2, "FILE"},
    {"a.tmx --root", 2, "--root"},
};

TEST(import_says_where_paths_start_and_why_it_fails) {
    enter_scratch();
    write_maps();
    write_json("typo.tmx", "<map tilewidth='1' tileheight='1'><objectgroup><object "
                           "id='1' x='one'/></objectgroup></map>");
    write_json("caf\xe9.tmx", "<map tilewidth='1' tileheight='1'/>");
    shell("ln -s content link");
    for (size_t i = 0; i < COUNT_OF(IMPORTS); i++) {
        shell_result result = shell("(assetctl import %s)", IMPORTS[i].arguments);
        REQUIRE_TEXT(IMPORTS[i].status ? result.err : result.out, IMPORTS[i].text);
        ck_assert_str_eq(IMPORTS[i].status ? result.out : result.err, "");
        ck_assert_int_eq(result.status, IMPORTS[i].status);
    }
}

TEST(a_bad_manifest_stops_the_daemon_before_its_socket_opens) {
    enter_scratch();
    write_maps();
    write_json("bad.json", "{'version': 1, 'groups': {'g': ['art/Orc.md3']}, 'cell': {}}");
    shell_result result = shell("assetd --socket s --mount content --manifest bad.json");
    ck_assert_int_ne(result.status, 0);
    REQUIRE_TEXT(result.err, "bad.json: groups.g[0]: no asset \"art/Orc.md3\"; did you mean");
    REQUIRE_TEXT(result.err, "bad.json: unknown key \"cell\"; did you mean \"cells\"?");
    ck_assert_int_ne(shell("test -e s").status, 0);
}

TEST(import_can_ignore_case_and_prints_warnings_beside_the_manifest) {
    enter_scratch();
    write_text("art/A.PNG", "");
    write_json("sets/a.tsx", "<tileset><image source='..\\Art\\a.png'/></tileset>");
    write_json("m.tmx", MAP("<tileset firstgid='1' source='Sets/A.tsx'/><objectgroup>"
                            "<object id='1'/><object id='1'/></objectgroup>"));
    shell_result result = shell("assetctl import --ignore-case m.tmx");
    ck_assert_msg(result.status == 0, "%s", result.err);
    REQUIRE_TEXT(result.out, "\"sets/a.tsx\",\n        \"art/A.PNG\"");
    REQUIRE_TEXT(result.err, "m.tmx: object 1: warning: ");
    result = shell("sed -i s,Sets/A,sets/a, m.tmx && assetctl import m.tmx");
    ck_assert_int_eq(result.status, 1);
    REQUIRE_TEXT(result.err, "to take \"art/A.PNG\" for it, add --ignore-case");
}

static void write_wav(const char *path) {
    shell("python3 -c \"import wave; w = wave.open('%s', 'w'); "
          "w.setparams((1, 2, 8000, 0, 'NONE', '')); w.writeframes(bytes(200000)); w.close()\"",
          path);
}

static void pack_world(void) {
    write_maps();
    free(save_image("dot", make_png((png_plan){.width = 64, .height = 64})).pixels);
    shell("for image in content/art/*.png; do cp dot $image; done");
    write_wav("content/art/thud.wav");
    write_json("content/maps/all.world",
               "{'maps': [{'fileName': 'camp.tmx', 'x': 8}], 'patterns': [{'regexp': "
               "'m(\\\\d)_(\\\\d)', 'multiplierX': 64}]}");
    write_json("content/maps/m1_0.tmx", OBJECTS("<object id='1' name='base'/>"));
    write_text("content/maps/._m1_0.tmx", "Finder's");
    shell_result packed = shell("cp prefabs.json content && assetctl pack game.pack content && cd "
                                "content && python3 -m zipfile -c ../game.zip *");
    ck_assert_msg(packed.status == 0, "%s", packed.err);
}

static const char *walk_with(const char *options) {
    test_daemon daemon = daemon_start("%s", options);
    shell_result result = shell("assetctl walk --radius 999 --events 0,0 | sort");
    ck_assert_str_eq(result.err, "");
    daemon_stop(&daemon);
    return result.out;
}

TEST(a_world_gives_the_same_objects_from_a_folder_a_zip_and_a_pack) {
    enter_scratch();
    pack_world();
    const char *events =
        walk_with("--mount content --manifest content/maps/all.world --manifest prefabs.json");
    REQUIRE_TEXT(events, "\"thud\": {\"asset\": \"art/thud.wav\"}");
    REQUIRE_TEXT(events, "\"name\": \"base\"");
    shell("rm -r content prefabs.json");
    ck_assert_str_eq(
        walk_with("--mount game.pack --manifest maps/all.world --manifest prefabs.json"), events);
    ck_assert_str_eq(walk_with("--mount game.zip --manifest ./game.zip/maps/all.world --manifest "
                               "game.zip/prefabs.json"),
                     events);
    write_json("mod/maps/m1_0.tmx", OBJECTS("<object id='1' name='modded'/>"));
    events = walk_with("--mount game.zip::g --mount mod::g --manifest game.zip/maps/all.world");
    REQUIRE_TEXT(events, "\"thud\": {\"asset\": \"g/art/thud.wav\"}");
    REQUIRE_TEXT(events, "\"name\": \"modded\"");
}

TEST(check_reports_every_problem_and_warning_with_no_daemon) {
    enter_scratch();
    pack_world();
    write_text("game.conf", "[content]\nmount = game.pack\nmanifest = game.pack/maps/all.world\n");
    shell_result result =
        shell("assetctl check --strict --config game.conf --manifest prefabs.json");
    ck_assert_str_eq(result.err, "");
    ck_assert_str_eq(result.out, "ok, 14 files, 1 prefab, 2 cells, 0 warnings\n");
    ck_assert_int_eq(result.status, 0);

    const char *twins = "";
    for (int i = 0; i < 61; i++)
        twins = format("%s<object id='1'/>", twins);
    write_json("mod/maps/m2_0.tmx", format(OBJECTS("%s"), twins));
    result = shell("assetctl check --config game.conf --mount mod");
    REQUIRE_TEXT(result.err, "maps/m2_0.tmx: object 1: warning: ");
    REQUIRE_TEXT(result.err, "\"1#61\"");
    ck_assert_str_eq(result.out, "ok, 15 files, 0 prefabs, 3 cells, 60 warnings\n");
    ck_assert_int_eq(result.status, 0);
    ck_assert_int_eq(shell("assetctl check --config game.conf --mount mod --strict").status, 1);

    write_json("mod/maps/m3_0.tmx", MAP("<tileset firstgid='1' source='lost.tsx'/>"));
    write_json("bad.json", "{'version': 1, 'groups': {'g': ['ART/orc.md3', 'none']}}");
    shell("python3 -c \"import zipfile; zipfile.ZipFile('game.zip', 'w').writestr('a', 'right')\"; "
          "LC_ALL=C sed -i s/right/wrong/ game.zip");
    result = shell("assetctl check --json --mount game.zip --mount lost --config game.conf --mount "
                   "mod --manifest bad.json --set content.ignore_case=on");
    ck_assert_int_eq(result.status, 1);
    json_t *report = json_loads(result.out, 0, NULL);
    ck_assert(json_is_false(json_object_get(report, "ok")));
    ck_assert_uint_eq(json_array_size(json_object_get(report, "warnings")), 60);
    const char *const problems[] = {"lost", "game.zip: \"a\": is damaged", "lost.tsx",
                                    "groups.g[1]"};
    ck_assert_msg(json_array_size(json_object_get(report, "problems")) == COUNT_OF(problems),
                  "%.900s", result.out);
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        REQUIRE_TEXT(json_string_value(json_array_get(json_object_get(report, "problems"), i)),
                     problems[i]);
    json_decref(report);

    ck_assert_int_eq(shell("assetctl check").status, 2);
    ck_assert_int_eq(shell("assetctl check --mont x").status, 2);
    write_text("game.conf", "[memory]\ncap = lots\n");
    result = shell("assetctl check --config game.conf");
    REQUIRE_TEXT(result.err, "game.conf");
    ck_assert_int_eq(result.status, 1);
}

static void write_whole_and_cut(const char *extension, buffer file) {
    write_file(format("content/whole.%s", extension), file.data, file.size_bytes);
    write_file(format("bad/cut.%s", extension), file.data, file.size_bytes / 2);
    buffer_free(&file);
}

TEST(check_warns_of_each_file_that_would_fail_to_decode) {
    enter_scratch();
    write_whole_and_cut("JPG", make_jpeg((jpeg_plan){.width = 200, .height = 200}));
    write_whole_and_cut("png", make_png((png_plan){.width = 64, .height = 64}));
    write_text("bad/text.ogg", "not a sound");
    write_text("bad/empty.tga", "");
    write_wav("content/whole.wav");
    shell_result result = shell("assetctl check --strict --mount content");
    ck_assert_str_eq(result.out, "ok, 3 files, 0 prefabs, 0 cells, 0 warnings\n");

    result = shell("assetctl pack bad.zip bad && assetctl verify bad.zip && "
                   "assetctl check --strict --mount content --mount bad.zip");
    ck_assert_int_eq(result.status, 1);
    REQUIRE_TEXT(result.out, "FAILED, 7 files, 0 prefabs, 0 cells, 4 warnings");
    REQUIRE_TEXT(result.err, "bad.zip: \"cut.JPG\": warning: fails as an image: it is damaged");
    REQUIRE_TEXT(result.err, "\"text.ogg\": warning: fails as a sound: it is not");
    ck_assert_int_eq(shell("assetctl check --mount bad").status, 0);

    /* The sound is larger than the cap too, but can stream. */
    result = shell("assetctl check --strict --mount content --set memory.cap=128K");
    REQUIRE_TEXT(result.err, "whole.JPG\": warning: fails as an image: it decodes to 160000 bytes");
    REQUIRE_TEXT(result.out, ", 1 warning\n");
}

TEST_CASES(check_warns_of_a_request_that_can_never_fit, 2) {
    enter_scratch();
    write_pattern("content/a", 1, 100000);
    write_pattern("content/b", 2, 100000);
    write_json("m.json", "{'version': 1, 'groups': {'one': ['a'], 'both': ['*']},"
                         " 'cells': {'camp': {'needs': ['a', 'b']}}}");
    shell_result result =
        shell("assetctl check --strict --mount content --manifest m.json --set %s",
              _i ? "limits.client_bytes=128K" : "memory.cap=128K");
    ck_assert_int_eq(result.status, 1);
    REQUIRE_TEXT(result.err, "group \"both\": warning: fails to load: it needs 200000 bytes");
    REQUIRE_TEXT(result.err, "cell \"camp\": warning: fails to load");
    REQUIRE_TEXT(result.out, ", 2 warnings\n");
}

TEST(check_shows_one_bar_for_all_mounts_on_a_terminal) {
    enter_scratch();
    write_pattern("base/a", 1, 1024);
    write_pattern("mod/a", 2, 1024);
    const char *screen =
        shell("script -qec 'assetctl check --mount base --mount mod' /dev/null").out;
    REQUIRE_TEXT(screen, "\rchecking: [                ]   0%, 0 of 2 entries, 2.0 KiB");
    REQUIRE_TEXT(screen, "\r\033[Kok, 2 files");
}
