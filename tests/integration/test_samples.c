/* What release 1.0 stored, opened by the real daemon. The samples never change. */
#include "base/array.h"
#include "support/client_checks.h"

static test_daemon start(void) {
    enter_scratch();
    return daemon_start("--mount '%s' --manifest '%s'", in_source("tests/samples/assetd-1.0.pack"),
                        in_source("tests/samples/manifest-1.json"));
}

TEST(the_first_releases_pack_gives_its_bytes) {
    test_daemon daemon = start();
    REQUIRE_TEXT(shell("assetctl verify '%s'", in_source("tests/samples/assetd-1.0.pack")).out,
                 ": ok, 4 files");
    ck_assert_str_eq(shell("assetctl get skins/été.txt").out, "stored\n");
    ck_assert_str_eq(shell("assetctl get models/orc.md3").out, shell("seq 300").out);
    ck_assert_int_eq(shell("head -c 131072 /dev/zero >z; assetctl get block | cmp - z").status, 0);
    assetd_client *client = daemon_connect(&daemon);
    assetd_entry entry;
    ck_assert(views_pattern(client, load_asset(client, "empty"), 0, 0));
    ck_assert(assetd_stat(client, "hollow", &entry) == ASSETD_OK && entry.is_folder);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

static size_t count_members(assetd_client *client, assetd_asset holder) {
    size_t count = 0;
    REQUIRE(assetd_wait(client, holder, -1) == ASSETD_OK);
    while (assetd_member(client, holder, count, NULL, NULL) == ASSETD_OK)
        count++;
    return count;
}

TEST(a_recorded_load_list_loads) {
    enter_scratch();
    test_daemon daemon =
        daemon_start("--mount '%s' --manifest '%s'", in_source("tests/samples/assetd-1.0.pack"),
                     in_source("tests/samples/load-list-1.json"));
    assetd_client *client = daemon_connect(&daemon);
    REQUIRE(assetd_wait(client, assetd_acquire_load_list(client, "start", NULL), -1) == ASSETD_OK);
    REQUIRE(assetd_view(client, assetd_acquire(client, "skins/été.txt", NULL), NULL, NULL) ==
            ASSETD_OK);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(the_first_releases_manifest_means_the_same) {
    static const char *const parts[] = {
        "\"id\": \"chief\", \"prefab\": \"orc\", \"at\": [1, 2, 3]",
        "\"speed\": [0, 1.5]",
        "\"alive\": true, \"points\": 90, \"rate\": 0.5, \"title\": \"grunt\"",
        "\"id\": \"chief/axe\", \"prefab\": \"axe\", \"at\": [1, 0]",
        "\"owner\": {\"object\": null}, \"skin\": {\"asset\": \"skins/été.txt\"}",
        "\"about\": {\"object\": \"chief/axe\"}",
        "\"name\": \"Sign\", \"class\": \"notice\", \"layer\": \"props\", \"shape\": \"tile\"",
        "\"size\": [16, 8], \"rotation\": 90, \"points\": [[0, -8]], \"tile\": 3",
        "\"tile_flags\": [\"flip_x\", \"rotate_120\"], \"text\": \"Keep out\", \"hidden\": true"};
    test_daemon daemon = start();
    const char *walked = shell("assetctl walk --radius 1 --json 8,8,0").out;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        REQUIRE_TEXT(walked, parts[i]);
    assetd_client *client = daemon_connect(&daemon);
    ck_assert_uint_eq(count_members(client, assetd_acquire_group(client, "everything", NULL)), 4);
    ck_assert_uint_eq(count_members(client, assetd_acquire(client, "models/orc.md3", NULL)), 1);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}
