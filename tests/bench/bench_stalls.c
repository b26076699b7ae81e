/* What another client waits while the daemon reloads, mounts, lists, follows a focus or reports.
 *
 * Each row has a new daemon. What comes before stall_begin is set-up, and is not measured. */
#include "base/array.h"
#include "bench/figures.h"
#include "bench/inputs.h"
#include "bench/stall.h"
#include "support/client_checks.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { SMALL_GROUP = 3000, LARGE_GROUP = 20000, MANY = 100000, MILLION = 1000000 };
enum { COLUMNS = 400, ROWS = 250, FOCUS_POINTS = 256, LEASES_A_BATCH = 10000 };

static host served;
static test_daemon shared; /* in place of a private daemon, for one row */

static void serve(const char *mount, const char *more) {
    served = host_start(format("mount = %s\n%s", mount, more));
}

static void serve_group(const char *mount, const char *more, size_t holders) {
    serve(mount, format("%s\n%s", group_manifest(), more));
    crowd_connect(&served, holders);
    crowd_acquire(&served, LEASE_GROUP, "all");
}

static void serve_cells(void) {
    write_grid("grid.json", COLUMNS, ROWS, numbered_path(0));
    serve(input_zip(SMALL_GROUP, 0), "manifest = grid.json");
}

static void measure_sighup(const char *measure) {
    stall_begin(&served);
    REQUIRE(kill(served.pid, SIGHUP) == 0);
    stall_end(&served, measure, 1);
}

static void reload_unchanged(const char *measure) {
    serve_group(input_folder(SMALL_GROUP, 0), "", 200);
    measure_sighup(measure);
    REQUIRE(crowd_unread(&served) == 0);
}

static void reload_namespaces(const char *measure) {
    enum { NAMESPACES = 256 };
    for (size_t i = 0; i < NAMESPACES; i++)
        write_text(format("mods/%zu/own", i), "own");
    write_text("shared.conf", format("[content]\nmount = %s\nclient_root = mods\n%s\n",
                                     input_zip(SMALL_GROUP, 0), group_manifest()));
    shared = daemon_start("--config shared.conf");
    served = (host){.owner = daemon_connect(&shared), .pid = shared.pid, .socket = shared.socket};
    crowd_connect(&served, NAMESPACES);
    for (size_t i = 0; i < NAMESPACES; i++) {
        message mount = {.type = MESSAGE_ACQUIRE, .acquire = {.id = 2, .kind = LEASE_MOUNT}};
        raw_send(served.crowd[i], mount, format("mods/%zu", i));
        raw_expect(served.crowd[i], MESSAGE_READY);
    }
    crowd_acquire(&served, LEASE_GROUP, "all");
    measure_sighup(measure);
    REQUIRE(crowd_unread(&served) == 0);
}

static void reload_to_folder(const char *measure) {
    const char *folder = input_folder(LARGE_GROUP, 1);
    serve_group(input_zip(LARGE_GROUP, 0), "", 400);
    host_configure(&served, format("mount = %s\n%s", folder, group_manifest()));
    measure_sighup(measure);
    REQUIRE(crowd_unread(&served) == served.crowd_count);
    for (size_t i = 0; i < served.crowd_count; i++)
        raw_expect(served.crowd[i], MESSAGE_CHANGED);
}

static void add_unrelated_file(const char *measure) {
    const char *folder = input_folder(LARGE_GROUP, 1), *file = format("%s/unrelated", folder);
    unlink(file);
    serve_group(folder, "watch = on", 100);
    stall_begin(&served);
    write_text(file, "new");
    stall_end(&served, measure, 1);
    REQUIRE(crowd_unread(&served) == 0 && unlink(file) == 0);
}

static void reload_cells(const char *measure) {
    serve_cells();
    write_grid("grid.json", COLUMNS, ROWS, numbered_path(1));
    measure_sighup(measure);
}

/* The daemon has the last descriptor of the old pack, as after a real update. */
static void replace_pack(const char *measure, bool watched) {
    REQUIRE(shell("cp '%s' game.zip && cp '%s' next.zip && sync game.zip next.zip",
                  input_zip(MILLION, 0), input_zip(MILLION, 1))
                .status == 0);
    serve("game.zip", watched ? "watch = on" : "");
    assetd_asset last = load_asset(served.owner, numbered_path(MILLION - 1));
    stall_begin(&served);
    REQUIRE(rename("next.zip", "game.zip") == 0 && (watched || kill(served.pid, SIGHUP) == 0));
    assetd_event event;
    PUMP_UNTIL(served.owner,
               assetd_next_event(served.owner, &event) && event.kind == ASSETD_EVENT_CHANGED);
    REQUIRE(event.asset.id == last.id);
    stall_end(&served, measure, 1);
}

static void replace_pack_by_sighup(const char *measure) {
    replace_pack(measure, false);
}

static void replace_watched_pack(const char *measure) {
    replace_pack(measure, true);
}

static void mount_folder(const char *measure) {
    const char *folder = input_empty_files(MANY);
    serve(input_zip(SMALL_GROUP, 0), "");
    stall_begin(&served);
    require_ok(served.owner, assetd_wait(served.owner, assetd_mount(served.owner, folder), -1));
    load_asset(served.owner, numbered_path(MANY - 1));
    stall_end(&served, measure, 0);
}

static void reload_folder(const char *measure) {
    serve(input_empty_files(MANY), "");
    measure_sighup(measure);
}

static void send_query(raw_client *client, query_kind kind, const char *argument) {
    raw_send(client, (message){.type = MESSAGE_QUERY, .query = {.id = 2, .kind = kind}}, argument);
}

/* Over the socket, since the library could answer a listing by itself. Returns the answer's size.
 */
static size_t measure_query(const char *measure, query_kind kind, const char *argument) {
    raw_client *asker = raw_greet(served.socket);
    stall_begin(&served);
    send_query(asker, kind, argument);
    size_t size_bytes = 0;
    message part;
    do {
        part = raw_expect(asker, MESSAGE_REPLY);
        size_bytes += part.text_bytes;
    } while (part.outcome.status == ASSETD_PENDING);
    if (part.outcome.status != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", part.text);
    stall_end(&served, measure, 0);
    raw_close(asker);
    return size_bytes;
}

static void list_folder(const char *measure) {
    size_t count = 2 * (size_t)MANY;
    serve(input_empty_files(count), "");
    REQUIRE(measure_query(measure, QUERY_LIST, "**") > count * strlen(numbered_path(0)));
}

static void list_by_long_pattern(const char *measure) {
    const char *pattern = "z";
    for (int i = 0; i < 100; i++)
        pattern = format("**/%s", pattern);
    serve(input_zip(MANY, 0), "");
    REQUIRE(measure_query(measure, QUERY_LIST, pattern) == 0);
}

static void list_without_reading(const char *measure) {
    serve(input_zip(MILLION, 0), "");
    crowd_connect(&served, 20);
    stall_begin(&served);
    for (size_t i = 0; i < served.crowd_count; i++)
        send_query(served.crowd[i], QUERY_LIST, "**");
    PUMP_UNTIL(NULL, crowd_unread(&served) > 0);
    stall_await_idle(&served);
    crowd_close(&served);
    stall_end(&served, measure, 0);
}

static void list_through_library(const char *measure) {
    const assetd_entry *entries;
    size_t count;
    serve(input_zip(MILLION, 0), "");
    stall_begin(&served);
    require_ok(served.owner, assetd_list(served.owner, "files/set_00000/*", &entries, &count));
    REQUIRE(count == 100);
    stall_end(&served, measure, 0);
}

static void cover_cells(const char *measure) {
    serve_cells();
    assetd_client *client = served.owner;
    assetd_world *world;
    require_ok(client, assetd_world_create(client, NULL, &world));
    stall_begin(&served);
    for (uint32_t id = 0; id < FOCUS_POINTS; id++)
        require_ok(client,
                   assetd_focus_set(world, id, &(assetd_focus){.at = {id}, .radius = 1000}));
    size_t ready = 0;
    while (assetd_world_status(world) == ASSETD_PENDING) {
        pump_when_ready(client);
        for (assetd_world_event event; assetd_world_next_event(world, &event);)
            ready += event.kind == ASSETD_WORLD_CELL_READY;
    }
    REQUIRE(ready == (size_t)COLUMNS * ROWS);
    stall_end(&served, measure, 0);
    assetd_world_destroy(world);
}

static void report_clients(const char *measure) {
    serve(input_zip(SMALL_GROUP, 0), "[limits]\nclients = 8192");
    crowd_connect(&served, 4096);
    crowd_acquire(&served, LEASE_ASSET, numbered_path(0));
    REQUIRE(measure_query(measure, QUERY_STATUS, NULL) > served.crowd_count * 100);
}

static void report_leases(const char *measure) {
    serve(input_zip(MILLION, 0), "");
    assetd_client *client = served.owner;
    require_ok(client, assetd_burst(client, true));
    for (size_t i = 1; i <= MILLION; i++) {
        assetd_asset asset = assetd_acquire(client, numbered_path(i - 1), NULL);
        if (i % LEASES_A_BATCH == 0)
            require_ok(client, assetd_wait(client, asset, -1));
    }
    require_ok(client, assetd_burst(client, false));
    require_ok(client, assetd_pump(client, 0));
    measure_query(measure, QUERY_STATUS, NULL);
    REQUIRE(status_number(client, "leases") == MILLION);
}

static void fork_leases(const char *measure) {
    serve(input_zip(MANY, 0), group_manifest());
    assetd_client *client = served.owner;
    require_ok(client, assetd_wait(client, assetd_acquire_group(client, "all", NULL), -1));
    for (size_t i = 0; i < MANY; i++)
        assetd_acquire(client, numbered_path(i), NULL);
    assetd_release(client, load_asset(client, PING_PATH));
    stall_await_idle(&served);
    stall_begin(&served);
    pid_t child = assetd_fork(client);
    if (child == 0)
        _exit(0);
    REQUIRE(child > 0);
    await_success(child);
    stall_end(&served, measure, 0);
}

static const struct {
    const char *name, *input;
    void (*run)(const char *measure);
} rows[] = {
    {"stall-unchanged", "SIGHUP, 200 holders of 3,000 loose files", reload_unchanged},
    {"stall-namespaces", "SIGHUP, 256 namespaces that each hold 3,000 files", reload_namespaces},
    {"stall-to-folder", "from a zip, 400 holders of 20,000 files", reload_to_folder},
    {"stall-new-file", "watched, 100 holders of 20,000 loose files", add_unrelated_file},
    {"stall-cells", "a reload of 100,000 cells", reload_cells},
    {"stall-pack-sighup", "a replaced pack of 1,000,000 files", replace_pack_by_sighup},
    {"stall-pack-watch", "the same, found by the watch", replace_watched_pack},
    {"stall-mount", "mounting a folder of 100,000 files", mount_folder},
    {"stall-rescan", "reloading a folder of 100,000 files", reload_folder},
    {"stall-list-loose", "listing all of 200,000 loose files", list_folder},
    {"stall-list-pattern", "100 wildcards on 100,000 entries", list_by_long_pattern},
    {"stall-list-unread", "20 unread listings of 1,000,000 files", list_without_reading},
    {"stall-list-first", "a game's first listing among 1,000,000 files", list_through_library},
    {"stall-focus", "256 focus points that each cover 100,000 cells", cover_cells},
    {"stall-status-crowd", "status with 4,096 clients", report_clients},
    {"stall-status-leases", "status with 1,000,000 leases", report_leases},
    {"stall-fork", "a fork with 100,000 requests and a group of 100,000", fork_leases},
};

int main(void) {
    for (size_t round = 0; round < bench_rounds(1); round++) {
        for (size_t i = 0; i < COUNT_OF(rows); i++) {
            if (!bench_wants(rows[i].name))
                continue;
            enter_scratch();
            rows[i].run(format("%s: %s", rows[i].name, rows[i].input));
            host_stop(&served);
            if (shared.pid != 0)
                daemon_stop(&shared);
            shared.pid = 0;
        }
    }
    return 0;
}
