/* What the library has gained since release 1.0, with a daemon of that release. Each call takes the
 * old path, or gives ASSETD_UNSUPPORTED. */
#include "assetd_stream.h"
#include "assetd_tilemap.h"
#include "support/client_checks.h"
#include "support/zips.h"

#include <stdlib.h>

enum { ASSET_BYTES = 5000 };

static assetd_client *connect_to_old_daemon(void) {
    enter_scratch();
    zip_write_one("game.zip",
                  (zip_item){.name = "gfx/a.png", .seed = 1, .size_bytes = ASSET_BYTES});
    write_text("manifest.json", "{\"version\": 1, \"groups\": {\"all\": [\"gfx/*\"]},"
                                " \"cells\": {\"town\": {}}}");
    assetd_options options = {.mounts = (const char *[]){"game.zip", NULL},
                              .manifests = (const char *[]){"manifest.json", NULL},
                              .daemon = format("%s/assetd", getenv("OLD_DIR"))};
    assetd_client *client;
    if (assetd_connect(&options, &client) != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
    return client;
}

TEST(the_daemon_answers_what_the_library_would_answer_by_itself) {
    assetd_client *client = connect_to_old_daemon();
    assetd_asset first = load_asset(client, "gfx/a.png"),
                 again = assetd_acquire(client, "gfx/a.png", NULL);
    ck_assert_int_eq(assetd_view(client, again, NULL, NULL), ASSETD_PENDING);
    assetd_release(client, first);
    ck_assert_int_eq(assetd_wait(client, again, -1), ASSETD_OK);
    ck_assert(views_pattern(client, again, 1, ASSET_BYTES));

    const assetd_entry *entries;
    size_t count;
    ck_assert_int_eq(assetd_list(client, "gfx/*", &entries, &count), ASSETD_OK);
    ck_assert(count == 1 && entries[0].size_bytes == ASSET_BYTES);
    assetd_disconnect(client);
}

TEST(a_stat_has_no_time_and_no_mount) {
    assetd_client *client = connect_to_old_daemon();
    assetd_entry entry;
    memset(&entry, 0xff, sizeof entry);
    ck_assert_int_eq(assetd_stat(client, "gfx/a.png", &entry), ASSETD_OK);
    ck_assert(entry.size_bytes == ASSET_BYTES && entry.modified_s == 0 && !entry.mount);
    assetd_disconnect(client);
}

static void require_unsupported(assetd_client *client, assetd_asset asset) {
    REQUIRE_FAILURE(client, assetd_wait(client, asset, -1), ASSETD_UNSUPPORTED, "daemon");
}

/* The daemon would skip what it does not know, and send the whole file as it is. */
TEST(a_decoded_form_is_unsupported_even_if_the_file_is_held) {
    assetd_client *client = connect_to_old_daemon();
    load_asset(client, "gfx/a.png");
    require_unsupported(client, assetd_acquire_image(client, "gfx/a.png", NULL));
    require_unsupported(client, assetd_acquire_sound(client, "gfx/a.png", NULL));
    assetd_disconnect(client);
}

TEST(a_load_list_is_unsupported) {
    assetd_client *client = connect_to_old_daemon();
    REQUIRE(assetd_acquire_load_list(client, "start", NULL).id == 0);
    REQUIRE_FAILURE(client, assetd_last_status(client), ASSETD_UNSUPPORTED, "daemon");
    ck_assert(views_pattern(client, load_asset(client, "gfx/a.png"), 1, ASSET_BYTES));
    assetd_disconnect(client);
}

TEST(only_bytes_can_be_chosen_for_members) {
    assetd_client *client = connect_to_old_daemon();
    REQUIRE_FAILURE(client, assetd_set_delivery(client, ASSETD_DELIVER_DECODED, 0),
                    ASSETD_UNSUPPORTED, "daemon");
    REQUIRE_FAILURE(client, assetd_set_delivery(client, 0, ASSETD_DELIVER_NOTHING),
                    ASSETD_UNSUPPORTED, "daemon");
    assetd_asset group = assetd_acquire_group(client, "all", NULL), member;
    ck_assert_int_eq(assetd_wait(client, group, -1), ASSETD_OK);
    ck_assert_int_eq(assetd_member_find(client, group, "gfx/a.png", &member), ASSETD_OK);
    ck_assert(views_pattern(client, member, 1, ASSET_BYTES));
    assetd_disconnect(client);
}

/* The daemon would put it on top. */
TEST(a_mount_below_is_unsupported_and_hides_nothing) {
    assetd_client *client = connect_to_old_daemon();
    write_pattern("base/gfx/a.png", 2, ASSET_BYTES);
    require_unsupported(client, assetd_mount_below(client, "base"));
    ck_assert(views_pattern(client, load_asset(client, "gfx/a.png"), 1, ASSET_BYTES));
    assetd_disconnect(client);
}

TEST(tilemaps_are_unsupported_and_a_cell_comes_without_one) {
    assetd_client *client = connect_to_old_daemon();
    REQUIRE_FAILURE(client, assetd_set_tilemaps(client, true), ASSETD_UNSUPPORTED, "daemon");
    assetd_world *world;
    assetd_tilemap map;
    ck_assert_int_eq(assetd_world_create(client, NULL, &world), ASSETD_OK);
    ck_assert_int_eq(assetd_level_load(world, "town"), ASSETD_OK);
    REQUIRE_TEXT(settle_world(client, world), "ready:town");
    ck_assert_int_eq(assetd_tilemap_read(client, cell_named("town"), &map), ASSETD_NOT_FOUND);
    assetd_world_destroy(world);
    assetd_disconnect(client);
}

TEST(a_range_is_unsupported_even_if_the_file_is_held) {
    assetd_client *client = connect_to_old_daemon();
    load_asset(client, "gfx/a.png");
    require_unsupported(client, assetd_acquire_range(client, "gfx/a.png", 8, 100, NULL));
    assetd_disconnect(client);
}

TEST_CASES(a_stream_of_bytes_or_samples_is_unsupported, 2) {
    assetd_client *client = connect_to_old_daemon();
    assetd_stream *stream;
    assetd_stream_options options = {.samples = _i};
    ck_assert_int_eq(assetd_stream_open(client, "gfx/a.png", &options, &stream), ASSETD_OK);
    PUMP_UNTIL(client, assetd_stream_status(stream, NULL) != ASSETD_PENDING);
    REQUIRE_FAILURE(client, assetd_stream_status(stream, NULL), ASSETD_UNSUPPORTED, "daemon");
    assetd_disconnect(client);
}

TEST(a_held_range_keeps_its_bytes_when_an_old_daemon_takes_over) {
    enter_scratch();
    write_pattern("content/a", 1, ASSET_BYTES);
    test_daemon served = daemon_start("--mount content");
    assetd_client *client = daemon_connect(&served);
    assetd_asset range = assetd_acquire_range(client, "a", 0, 100, NULL);
    ck_assert_int_eq(assetd_wait(client, range, -1), ASSETD_OK);
    daemon_stop(&served);
    served.command =
        format("exec '%s/assetd' %s", getenv("OLD_DIR"), strstr(served.command, "--socket"));
    daemon_restart(&served);
    ck_assert(views_pattern(client, load_asset(client, "a"), 1, ASSET_BYTES));
    for (assetd_event event; assetd_next_event(client, &event);)
        ck_assert_int_ne(event.kind, ASSETD_EVENT_CHANGED);
    ck_assert(views_pattern(client, range, 1, 100));
    require_unsupported(client, assetd_acquire_range(client, "a", 8, 100, NULL));
    assetd_disconnect(client);
    daemon_stop(&served);
}
