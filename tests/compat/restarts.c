/* A game holds content while one release's daemon takes the place of the other's. It is built with
 * release 1.0's headers and test support, and runs with each release's library. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/zips.h"

#include <signal.h>
#include <stdlib.h>

/* Each source has a folder "same" and a folder "edited", and a group, a prefab and a cell for each.
 */
static const char *const sources[] = {"loose", "deflated", "packed"};
static const char *const fates[] = {"same", "edited"};

enum { ASSET_BYTES = 3000, HANDLES_A_FOLDER = 7 };

static test_daemon served;
static assetd_client *client;
static assetd_world *world;
static size_t asset_changes, cell_changes;

/* "a" and "twin" have the same bytes, and so has each source. */
static void write_source(const char *source, uint64_t edition) {
    for (size_t i = 0; i < COUNT_OF(fates); i++) {
        const char *folder = format("%s/%s/%s", source, source, fates[i]);
        write_pattern(format("%s/a", folder), i * edition, ASSET_BYTES);
        write_pattern(format("%s/twin", folder), i * edition, ASSET_BYTES);
        write_text(format("%s/empty", folder), "");
        write_text(format("%s/needy", folder), folder);
    }
}

static void write_archives(uint64_t edition) {
    write_source("deflated", edition);
    write_source("packed", edition);
    REQUIRE(shell("cd deflated && zip -qr ../next.zip . && cd .. && mv next.zip deflated.zip &&"
                  "'%s/assetctl' pack packed.zip packed",
                  getenv("OLD_DIR"))
                .status == 0);
}

static const char *manifest_for(const char *folder) {
    return format(
        "{\"version\": 1, \"assets\": {\"%1$s/needy\": {\"needs\": [\"%1$s/a\"]}},"
        " \"groups\": {\"%1$s\": [\"%1$s/*\", \"loose/same/a\", \"packed/same/needy\"]},"
        " \"prefabs\": {\"%1$s\": {\"components\": {\"look\": {\"skin\": {\"asset\": \"%1$s/a\"},"
        "   \"size\": [1, 2.5]}}, \"children\": [{\"id\": \"hat\", \"at\": [0, 1]}]}},"
        " \"cells\": {\"%1$s\": {\"min\": [0, 0], \"max\": [9, 9], \"needs\": [\"%1$s/empty\"],"
        "   \"pools\": [\"%1$s\"], \"objects\": [{\"id\": \"o\", \"prefab\": \"%1$s\"}]}}}",
        folder);
}

static const char *const map =
    "<map version='1.8' orientation='orthogonal' width='2' height='1' tilewidth='8' tileheight='8'>"
    "<tileset firstgid='1' name='t' tilewidth='8' tileheight='8' tilecount='2' columns='2'>"
    "<image source='same/a' width='16' height='8'/></tileset>"
    "<layer id='1' name='ground' width='2' height='1'><data encoding='csv'>1,2</data></layer>"
    "<objectgroup id='2' name='things'><object id='1' name='door' x='1' y='2' width='3' height='4'>"
    "<properties><property name='locked' type='bool' value='true'/></properties></object>"
    "<object id='2' gid='1' x='8' y='8' width='8' height='8'/></objectgroup></map>";

static const char *folder_name(size_t index) {
    return format("%s/%s", sources[index / COUNT_OF(fates)], fates[index % COUNT_OF(fates)]);
}

/* Returns the daemon's arguments. */
static const char *write_content(void) {
    write_source("loose", 1);
    write_archives(1);
    write_text("loose/marker", "");
    write_text("loose/loose/town.tmx", map);
    const char *arguments =
        "--mount loose --mount deflated.zip --mount packed.zip --manifest loose/loose/town.tmx";
    for (size_t i = 0; i < COUNT_OF(sources) * COUNT_OF(fates); i++) {
        write_text(format("%zu.json", i), manifest_for(folder_name(i)));
        arguments = format("%s --manifest %zu.json", arguments, i);
    }
    return arguments;
}

static void await_ok(assetd_asset handle) {
    if (assetd_wait(client, handle, -1) != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
}

/* Everything twice, and a member by its path, since a library may answer those by itself. */
static void hold_folder(const char *folder) {
    for (int again = 0; again < 2; again++) {
        await_ok(assetd_acquire_group(client, folder, NULL));
        await_ok(assetd_acquire_blueprint(client, folder, NULL));
        load_asset(client, format("%s/needy", folder));
    }
    load_asset(client, format("%s/twin", folder));
}

static void hold_everything(void) {
    for (size_t i = 0; i < COUNT_OF(sources) * COUNT_OF(fates); i++)
        hold_folder(folder_name(i));
    REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
    REQUIRE(assetd_focus_set(world, 0, &(assetd_focus){.radius = 100}) == ASSETD_OK);
    const char *events = settle_world(client, world);
    REQUIRE_TEXT(events, "town");
    REQUIRE(!strstr(events, "failed"));
}

static void count_change(const char *kind, const char *name, size_t *count) {
    if (!strstr(name, "edited"))
        test_fail(__FILE__, __LINE__, "a false CHANGED for the %s %s", kind, name);
    ++*count;
}

/* Returns whether the marker has changed. */
static bool read_events(void) {
    bool marked = false;
    for (assetd_event event; assetd_next_event(client, &event);) {
        REQUIRE(event.status == ASSETD_OK || event.kind == ASSETD_EVENT_RECONNECTED);
        if (event.kind == ASSETD_EVENT_CHANGED && strcmp(event.name, "marker") == 0)
            marked = true;
        else if (event.kind == ASSETD_EVENT_CHANGED)
            count_change("handle", event.name, &asset_changes);
    }
    for (assetd_world_event event; assetd_world_next_event(world, &event);) {
        REQUIRE(event.kind == ASSETD_WORLD_CELL_CHANGED);
        count_change("cell", event.name, &cell_changes);
    }
    return marked;
}

/* The marker is the newest handle, and changes each time. Its event shows that the daemon has
 * compared what the client holds. */
static assetd_asset hold_and_change_marker(void) {
    assetd_asset marker = load_asset(client, "marker");
    write_text("loose/marker", format("%s.", read_file("loose/marker", NULL)));
    return marker;
}

static void await_marker(assetd_asset marker) {
    PUMP_UNTIL(client, read_events());
    assetd_release(client, marker);
    PUMP_UNTIL(client, (read_events(), assetd_world_status(world) == ASSETD_OK));
    marker = load_asset(client, "marker");
    assetd_release(client, marker);
    read_events();
}

static void edit(uint64_t edition) {
    write_pattern("loose/loose/edited/a", edition, ASSET_BYTES);
    write_pattern("loose/loose/edited/twin", edition, ASSET_BYTES);
    write_archives(edition);
}

/* An edition of 0 leaves the files as they are. */
static void restart_as(const char *release, uint64_t edition) {
    assetd_asset marker = hold_and_change_marker();
    daemon_stop(&served);
    if (edition)
        edit(edition);
    served.command = format("exec '%s/assetd' %s", release, strstr(served.command, "--socket"));
    daemon_restart(&served);
    await_marker(marker);
}

static void reload(void) {
    assetd_asset marker = hold_and_change_marker();
    REQUIRE(kill(served.pid, SIGHUP) == 0);
    await_marker(marker);
}

static void require_edits_announced(uint64_t edition) {
    PUMP_UNTIL(client, (read_events(), asset_changes >= COUNT_OF(sources) * HANDLES_A_FOLDER &&
                                           cell_changes >= COUNT_OF(sources)));
    ck_assert_uint_eq(asset_changes, COUNT_OF(sources) * HANDLES_A_FOLDER);
    ck_assert_uint_eq(cell_changes, COUNT_OF(sources));
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        require_pattern(client, assetd_acquire(client, format("%s/edited/a", sources[i]), NULL),
                        edition, ASSET_BYTES);
}

static const char *first, *second;

/* Bit 0 of the case says which release starts, and bit 1 turns the watch on. */
static void start(int choice) {
    first = getenv(choice & 1 ? "NEW_DIR" : "OLD_DIR");
    second = getenv(choice & 1 ? "OLD_DIR" : "NEW_DIR");
    REQUIRE(first && second && setenv("DAEMON_DIR", first, 1) == 0);
    enter_scratch();
    served = daemon_start("%s --set content.watch=%d", write_content(), choice >> 1);
    client = daemon_connect(&served);
    hold_everything();
}

static void stop(void) {
    assetd_world_destroy(world);
    assetd_disconnect(client);
    daemon_stop(&served);
}

TEST_CASES(only_what_was_edited_between_two_releases_is_changed, 4) {
    start(_i);
    restart_as(second, 0);
    reload();
    restart_as(first, 0);
    ck_assert_uint_eq(asset_changes + cell_changes, 0);
    restart_as(second, 2);
    require_edits_announced(2);
    stop();
}

TEST_CASES(what_the_other_release_loaded_hears_of_a_later_edit, 4) {
    start(_i);
    restart_as(second, 0);
    ck_assert_uint_eq(asset_changes + cell_changes, 0);
    edit(2);
    reload();
    require_edits_announced(2);
    stop();
}
