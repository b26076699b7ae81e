/* Manifests and maps through assetctl and the daemon, as a user gives them. */
#include "base/array.h"
#include "support/daemon.h"
#include "support/manifests.h"
#include "support/maps.h"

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
