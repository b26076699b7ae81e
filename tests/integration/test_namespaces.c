/* A shared daemon's clients with their own mounts and manifests, and with kept content versions. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/raw.h"
#include "support/zips.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define JOIN(...) join((assetd_options){__VA_ARGS__})
#define WATCH "--set content.watch=on"

static test_daemon served;
static assetd_client *joined[48];
static size_t joined_count;

/* The second of a pair of cases has a watch in place of SIGHUP. */
static bool is_watched;

static void pack(const char *path, const char *a, const char *b) {
    zip_builder zip = {0};
    zip_add_text(&zip, "a", a);
    zip_add_text(&zip, "b", b);
    zip_write(&zip, "next.zip");
    REQUIRE(rename("next.zip", path) == 0);
}

static void make_content(void) {
    enter_scratch();
    write_text("base/a", "base a");
    write_text("base/b", "base b");
    write_text("mods/red/a", "red a");
    write_text("mods/red/only", "red only");
    write_text("mods/blue/a", "blue a");
    write_text("secret/a", "secret");
    pack("base.zip", "old a", "same b");
}

static void serve(const char *arguments) {
    served =
        daemon_start("--set content.client_root=mods %s %s", is_watched ? WATCH : "", arguments);
}

static void finish(void) {
    while (joined_count > 0)
        assetd_disconnect(joined[--joined_count]);
    daemon_stop(&served);
}

static assetd_client *join(assetd_options options) {
    options.socket = served.socket;
    assetd_client **client = &joined[joined_count++];
    ck_assert_msg(assetd_connect(&options, client) == ASSETD_OK, "%s", assetd_last_error(*client));
    return *client;
}

static void require_refused(assetd_options options, assetd_status status, const char *part) {
    assetd_client *client;
    options.socket = served.socket;
    ck_assert_int_eq(assetd_connect(&options, &client), status);
    REQUIRE_TEXT(assetd_last_error(client), part);
    assetd_disconnect(client);
}

/* The asset's text, or its failure as "status N". */
static const char *text_of(assetd_client *client, assetd_asset asset) {
    const void *data;
    assetd_status status = asset.id ? assetd_wait(client, asset, -1) : assetd_last_status(client);
    return status || assetd_view(client, asset, &data, NULL) ? format("status %d", status)
                                                             : format("%s", (const char *)data);
}

static const char *held(assetd_client *client, const char *path) {
    return text_of(client, assetd_acquire(client, path, NULL));
}

static const char *seen(assetd_client *client, const char *path) {
    assetd_asset asset = assetd_acquire(client, path, NULL);
    const char *text = text_of(client, asset);
    assetd_release(client, asset);
    return text;
}

static const char *failure(assetd_status status) {
    return format("status %d", status);
}

static void reload(void) {
    int64_t before = daemon_number(&served, "reloads");
    kill(served.pid, SIGHUP);
    PUMP_UNTIL(NULL, daemon_number(&served, "reloads") > before);
}

static void announce(void) {
    if (!is_watched)
        reload();
}

static void restart(void) {
    daemon_kill(&served);
    daemon_restart(&served);
}

static json_int_t namespace_of(size_t index) {
    json_t *status = daemon_status(&served);
    json_t *row = json_array_get(json_object_get(status, "client_list"), index);
    REQUIRE(json_is_integer(json_object_get(row, "namespace")));
    json_int_t id = json_integer_value(json_object_get(row, "namespace"));
    json_decref(status);
    return id;
}

static bool has_changed(assetd_client *client) {
    catch_up(client);
    bool any = false;
    for (assetd_event event; assetd_next_event(client, &event);)
        any |= event.kind == ASSETD_EVENT_CHANGED;
    return any;
}

TEST_CASES(each_client_sees_its_own_mounts_and_shares_the_rest, 2) {
    make_content();
    is_watched = _i;
    serve("--mount base");
    assetd_client *plain = JOIN(0), *red = JOIN(.mounts = LIST("mods/red"));
    assetd_client *both = JOIN(.mounts = LIST("mods/red", "mods/blue"));
    assetd_client *again = JOIN(.mounts = LIST("mods/red", "mods/blue", "mods/red"));
    assetd_client *twin = JOIN(.mounts = LIST("mods/red"));
    const char *expected[] = {"base a", "red a", "blue a", "red a", "red a"};
    for (size_t round = 0; round < (_i == 0 ? 2 : 1); round++)
        for (size_t i = 0; i < joined_count; i++) {
            ck_assert_str_eq(held(joined[i], "a"), expected[i]);
            ck_assert_str_eq(held(joined[i], "b"), "base b");
        }
    ck_assert_int_eq(daemon_number(&served, "loads"), 4);
    assetd_entry entry;
    ck_assert_int_eq(assetd_stat(plain, "only", &entry), ASSETD_NOT_FOUND);
    ck_assert(!assetd_stat(red, "only", &entry) && !assetd_stat(both, "only", &entry));
    ck_assert(namespace_of(0) == 0 && namespace_of(1) == namespace_of(4) &&
              namespace_of(1) != namespace_of(2));
    REQUIRE(assetd_connect_same(twin, &joined[joined_count++]) == ASSETD_OK);
    ck_assert_str_eq(seen(joined[joined_count - 1], "a"), "red a");
    REQUIRE_TEXT(shell("assetctl --socket %s status", served.socket).out, "mods/blue\n");
    ck_assert(!has_changed(again) && !has_changed(plain));
    finish();
}

TEST(a_held_file_does_not_stand_in_for_another_client_s_file_of_that_path) {
    make_content();
    write_text("mods/red/x/a", "deep a");
    REQUIRE(symlink("red", "mods/current") == 0);
    serve("--mount base");
    ck_assert_str_eq(held(JOIN(.mounts = LIST("mods/current")), "x/a"), "deep a");
    ck_assert_str_eq(held(JOIN(.mounts = LIST("mods/current::x")), "x/a"), "red a");
    REQUIRE(shell("ln -sfn blue mods/current").status == 0);
    ck_assert_str_eq(held(JOIN(.mounts = LIST("mods/current::/x")), "x/a"), "blue a");
    finish();
}

TEST(a_later_mount_changes_only_its_own_client) {
    make_content();
    pack("mods/green.zip", "green a", "same b");
    serve("--mount base.zip");
    assetd_client *other = JOIN(0), *client = JOIN(0);
    assetd_entry entry;
    for (size_t i = 0; i < 2; i++) {
        ck_assert_str_eq(held(joined[i], "a"), "old a");
        for (int ask = 0; ask < 3; ask++)
            REQUIRE(!assetd_stat(joined[i], "a", &entry) && entry.size_bytes == 5);
    }
    assetd_asset below = assetd_mount_below(client, "mods/red");
    assetd_asset green = assetd_mount(client, "mods/green.zip");
    ck_assert_str_eq(seen(client, "a"), "green a");
    ck_assert_str_eq(seen(client, "only"), "red only");
    ck_assert_str_eq(await_event(client, ASSETD_EVENT_CHANGED).name, "a");
    for (int ask = 0; ask < 3; ask++)
        REQUIRE(!assetd_stat(client, "a", &entry) && entry.size_bytes == 7);
    ck_assert(!has_changed(other));
    ck_assert_str_eq(seen(other, "a"), "old a");

    assetd_release(client, below);
    ck_assert_str_eq(seen(client, "only"), failure(ASSETD_NOT_FOUND));
    assetd_release(client, green);
    ck_assert_str_eq(seen(client, "a"), "old a");
    ck_assert_int_eq(namespace_of(1), 0);

    /* Its local answers must follow the daemon's namespace again. */
    pack("base.zip", "newest a", "same b");
    reload();
    REQUIRE(!assetd_stat(client, "a", &entry) && entry.size_bytes == 8);
    finish();
}

TEST_CASES(own_mounts_follow_changes_on_disk, 2) {
    make_content();
    is_watched = _i;
    pack("mods/green.zip", "green a", "green b");
    serve("--mount base");
    assetd_client *red = JOIN(.mounts = LIST("mods/red"));
    assetd_client *green = JOIN(.mounts = LIST("mods/green.zip"));
    held(red, "a"), held(red, "b"), held(green, "b");
    write_text("mods/red/a", "redder a");
    announce();
    ck_assert_str_eq(await_event(red, ASSETD_EVENT_CHANGED).name, "a");
    ck_assert_str_eq(seen(red, "a"), "redder a");
    write_text("base/b", "patched b");
    pack("mods/green.zip", "greener a", "green b");
    announce();
    ck_assert_str_eq(await_event(red, ASSETD_EVENT_CHANGED).name, "b");
    PUMP_UNTIL(green, strcmp(seen(green, "a"), "greener a") == 0);
    ck_assert(!has_changed(green));

    write_text("next.zip", "no zip");
    REQUIRE(rename("next.zip", "mods/green.zip") == 0);
    announce();
    REQUIRE_TEXT(await_event(green, ASSETD_EVENT_RELOAD_FAILED).message, "green.zip");
    ck_assert_str_eq(seen(green, "a"), "greener a");
    catch_up(red);
    for (assetd_event event; assetd_next_event(red, &event);)
        ck_assert_int_ne(event.kind, ASSETD_EVENT_RELOAD_FAILED);
    finish();
}

TEST(an_own_pattern_is_expanded_again_unless_its_version_is_kept) {
    make_content();
    pack("mods/0.pk3", "a 0", "b 0");
    pack("mods/1.pk3", "a 1", "b 1");
    serve("--mount base");
    assetd_client *live = JOIN(.mounts = LIST("mods/*.pk3", "mods/red", "mods/*.pk3"));
    assetd_client *kept = JOIN(.mounts = LIST("mods/*.pk3"), .keep_version = true);
    ck_assert_str_eq(seen(live, "a"), "a 1");
    pack("mods/2.pk3", "a 2", "b 2");
    reload();
    ck_assert_str_eq(seen(live, "a"), "a 2");
    ck_assert_str_eq(seen(kept, "a"), "a 1");
    REQUIRE(symlink("../base.zip", "mods/3.pk3") == 0);
    require_refused((assetd_options){.mounts = LIST("mods/*3.pk3")}, ASSETD_DENIED, "client_root");
    finish();
}

TEST(own_mounts_return_before_the_requests_that_need_them) {
    make_content();
    serve("--mount base");
    assetd_client *red = JOIN(.mounts = LIST("mods/red")), *blue = JOIN(0);
    REQUIRE(assetd_wait(blue, assetd_mount(blue, "mods/blue"), -1) == ASSETD_OK);
    held(red, "a");
    restart();
    ck_assert_str_eq(seen(blue, "a"), "blue a");
    ck_assert_str_eq(seen(red, "only"), "red only");
    ck_assert(!has_changed(red));

    REQUIRE(shell("rm -r mods/red").status == 0);
    restart();
    await_event(blue, ASSETD_EVENT_RECONNECTED);
    ck_assert_str_eq(seen(red, "b"), failure(ASSETD_NOT_FOUND));
    REQUIRE_FAILURE(red, assetd_pump(red, 0), ASSETD_NOT_FOUND, "mods/red");
    finish();
}

static const char *manifest(const char *members) {
    return format("{\"version\": 1, %s}", members);
}

static const char *group_with(const char *name, const char *asset) {
    return manifest(format("\"groups\": {\"%s\": [\"%s\"]}", name, asset));
}

static const char *cell_with(const char *name, const char *asset) {
    return manifest(
        format("\"cells\": {\"%s\": {\"min\": [0, 0], \"max\": [9, 9], \"needs\": [\"%s\"]}}", name,
               asset));
}

static assetd_world *open_world(assetd_client *client) {
    assetd_world *world;
    REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
    REQUIRE(assetd_focus_set(world, 1, &(assetd_focus){.radius = 5}) == ASSETD_OK);
    return world;
}

TEST_CASES(own_manifests_merge_with_the_daemon_s_for_one_client, 2) {
    make_content();
    is_watched = _i;
    write_text("base.json", cell_with("camp", "b"));
    write_text("mods/red.json", cell_with("cave", "only"));
    write_text("mods/red/groups.json", group_with("kit", "only"));
    serve("--mount base --manifest base.json");
    assetd_client *plain = JOIN(0);
    assetd_client *red =
        JOIN(.mounts = LIST("mods/red"), .manifests = LIST("mods/red.json", "groups.json"));
    ck_assert_str_eq(text_of(red, assetd_acquire_group(red, "kit", NULL)), "");
    ck_assert_str_eq(text_of(plain, assetd_acquire_group(plain, "kit", NULL)),
                     failure(ASSETD_NOT_FOUND));
    ck_assert_str_eq(settle_world(plain, open_world(plain)), "ready:camp spawned:camp");
    assetd_world *world = open_world(red);
    const char *events = settle_world(red, world);
    ck_assert(strstr(events, "ready:camp") && strstr(events, "ready:cave"));

    write_text("mods/red.json", cell_with("mine", "only"));
    announce();
    PUMP_UNTIL(red, strstr(read_world_events(red, world, 64, true), "ready:mine"));
    require_refused((assetd_options){.manifests = LIST("mods/red.json")}, ASSETD_INVALID, "only");
    finish();
}

TEST_CASES(a_path_that_leaves_the_roots_is_denied, 2) {
    make_content();
    write_text("secret/m.json", group_with("kit", "a"));
    write_text("secret/t.tsx", "<tileset name=\"t\" tilewidth=\"8\" tileheight=\"8\"/>");
    write_text("mods/map.tmx", "<map orientation=\"orthogonal\" width=\"1\" height=\"1\" "
                               "tilewidth=\"8\" tileheight=\"8\"><tileset firstgid=\"1\" "
                               "source=\"../secret/t.tsx\"/></map>");
    write_text("mods/w.world", "{\"maps\": [{\"fileName\": \"../secret/m.tmx\", \"x\": 0, "
                               "\"y\": 0}], \"type\": \"world\"}");
    write_text("mods-not/a", "secret");
    REQUIRE(shell("ln -s ../secret mods/out && ln -s ../../secret/a mods/red/leak && "
                  "ln -s ../blue/a mods/red/aside && ln -s red mods/alias")
                .status == 0);
    serve(_i ? "--mount base --set content.follow_links=on" : "--mount base");
    const char *mounts[] = {
        "secret",   "secret::mods", "mods/../secret", "mods/out", "mods/out/none",
        "mods-not", "base.zip",     "nowhere",        "/",        "secret/*"};
    for (size_t i = 0; i < COUNT_OF(mounts); i++)
        require_refused((assetd_options){.mounts = LIST(mounts[i])}, ASSETD_DENIED, "client_root");
    const char *manifests[] = {"secret/m.json", "mods/out/m.json", "/none.json", "mods/map.tmx",
                               "mods/w.world"};
    for (size_t i = 0; i < COUNT_OF(manifests); i++)
        require_refused((assetd_options){.manifests = LIST(manifests[i])}, ASSETD_DENIED,
                        "client_root");
    require_refused((assetd_options){.mounts = LIST("mods/none")}, ASSETD_NOT_FOUND, "mods/none");
    assetd_client *client = JOIN(.mounts = LIST("mods/alias", "mods::all"));
    ck_assert_str_eq(seen(client, "all/blue/a"), "blue a");
    ck_assert_str_eq(seen(client, "leak"), failure(ASSETD_DENIED));
    ck_assert_str_eq(seen(client, "all/out/a"), failure(ASSETD_DENIED));
    ck_assert_str_eq(seen(client, "aside"), _i ? "blue a" : failure(ASSETD_DENIED));
    finish();
    served = daemon_start("--mount base");
    require_refused((assetd_options){.mounts = LIST("mods/red")}, ASSETD_DENIED, "client_root");
    finish();
}

TEST_CASES(a_folder_that_is_swapped_for_a_link_out_is_not_followed, 2) {
    make_content();
    is_watched = _i;
    write_text("secret/only", "secret");
    serve("--mount base");
    assetd_client *red = JOIN(.mounts = LIST("mods/red"));
    REQUIRE(shell("rm -r mods/red && ln -s ../secret mods/red").status == 0);
    ck_assert_str_ne(seen(red, "only"), "secret");
    announce();
    REQUIRE_TEXT(await_event(red, ASSETD_EVENT_RELOAD_FAILED).message, "client_root");
    ck_assert_str_ne(seen(red, "only"), "secret");
    REQUIRE(shell("rm mods/red && mkdir mods/red && printf back >mods/red/only").status == 0);
    PUMP_UNTIL(red, strcmp(seen(red, "only"), "back") == 0);
    finish();
}

TEST(mounts_and_namespaces_are_limited) {
    make_content();
    serve("--mount base --set limits.namespaces=2 --set limits.client_mounts=2");
    JOIN(.mounts = LIST("mods/red", "mods/blue"));
    assetd_client *blue = JOIN(.mounts = LIST("mods/blue"));
    JOIN(.mounts = LIST("mods/red", "mods/blue"));
    require_refused((assetd_options){.mounts = LIST("mods/red")}, ASSETD_LIMIT,
                    "limits.namespaces");
    REQUIRE(assetd_wait(blue, assetd_mount(blue, "mods/red"), -1) == ASSETD_OK);
    REQUIRE_FAILURE(blue, assetd_wait(blue, assetd_mount(blue, "mods::all"), -1), ASSETD_LIMIT,
                    "limits.client_mounts");
    assetd_disconnect(blue);
    joined[1] = NULL;
    PUMP_UNTIL(NULL, daemon_number(&served, "clients") == 2);
    JOIN(.mounts = LIST("mods/red"));
    finish();
}

TEST(a_mount_that_is_in_place_is_never_refused) {
    make_content();
    write_text("m.json", manifest("\"groups\": {\"all\": [\"a\", \"b\", \"zip/a\", \"zip/b\"]}"));
    write_text("game.conf", "[limits]\nleases = 4\n");
    serve("--mount base --mount base.zip::zip --manifest m.json --config game.conf");
    assetd_client *client = JOIN(0);
    assetd_asset all = assetd_acquire_group(client, "all", NULL);
    ck_assert_str_eq(text_of(client, all), "");
    write_text("game.conf", "[limits]\nleases = 3\n");
    reload();
    assetd_asset red = assetd_mount(client, "mods/red");
    ck_assert_int_eq(assetd_wait(client, red, -1), ASSETD_OK);
    assetd_release(client, all);
    ck_assert_str_eq(seen(client, "a"), "red a");
    assetd_release(client, red);
    ck_assert_str_eq(seen(client, "a"), "base a");
    finish();
}

/* Only a user namespace can lower the limit on watches without root. */
TEST(a_mount_that_cannot_be_watched_is_refused_and_spoils_no_other) {
    make_content();
    const char *limit = "echo 64 >/proc/sys/user/max_inotify_watches";
    if (shell("unshare -Ur sh -c '%s'", limit).status != 0) {
        fprintf(stderr, "no user namespace, so a full inotify is not tested\n");
        return;
    }
    REQUIRE(shell("mkdir mods/wide && cd mods/wide && mkdir $(seq 64)").status == 0);
    is_watched = true;
    serve("--mount base");
    served.command = format("exec unshare -Ur sh -c \"%s; %s\"", limit, served.command);
    restart();
    require_refused((assetd_options){.mounts = LIST("mods/wide")}, ASSETD_LIMIT,
                    "max_user_watches");
    assetd_client *red = JOIN(.mounts = LIST("mods/red"));
    held(red, "a");
    write_text("mods/red/a", "redder a");
    ck_assert_str_eq(await_event(red, ASSETD_EVENT_CHANGED).name, "a");
    REQUIRE(rename("mods/wide", "mods/red/wide") == 0);
    PUMP_UNTIL(NULL, strstr(read_file(served.log, NULL), "max_user_watches"));
    finish();
}

TEST_CASES(a_kept_version_outlasts_a_patch_and_shares_what_is_unchanged, 2) {
    make_content();
    is_watched = _i;
    pack("mods/green.zip", "green a", "green b");
    write_text("m.json", group_with("old", "a"));
    serve("--mount base.zip --mount base::loose --manifest m.json");
    assetd_options keeping = {.keep_version = true, .mounts = LIST("mods/green.zip::mod")};
    assetd_client *old = join(keeping), *live = JOIN(0);
    held(old, "b"), held(old, "loose/b"), held(live, "a");

    pack("base.zip", "new a", "same b");
    pack("mods/green.zip", "greener a", "green b");
    write_text("base/a", "patched");
    write_text("base/added", "added");
    write_text("m.json", group_with("new", "a"));
    reload();
    assetd_client *new = join(keeping);
    ck_assert_str_eq(await_event(live, ASSETD_EVENT_CHANGED).name, "a");
    ck_assert_str_eq(held(new, "a"), "new a");
    ck_assert_str_eq(held(new, "mod/a"), "greener a");
    ck_assert_str_eq(held(new, "loose/a"), "patched");
    ck_assert_str_eq(held(live, "loose/a"), "patched");
    ck_assert_str_eq(held(live, "loose/added"), "added");
    int64_t leased_bytes = daemon_number(&served, "memory.leased_bytes");
    held(new, "b"), held(new, "loose/b");
    ck_assert_int_eq(daemon_number(&served, "memory.leased_bytes"), leased_bytes);

    REQUIRE(assetd_connect_same(old, &joined[joined_count++]) == ASSETD_OK);
    for (assetd_client *each = old; each; each = each == old ? joined[joined_count - 1] : NULL) {
        ck_assert_str_eq(seen(each, "a"), "old a");
        ck_assert_str_eq(seen(each, "mod/a"), "green a");
        ck_assert_str_eq(seen(each, "loose/added"), failure(ASSETD_NOT_FOUND));
        ck_assert_str_eq(seen(each, "loose/a"), failure(ASSETD_IO));
        REQUIRE_TEXT(assetd_last_error(each), "has changed since the content version");
        ck_assert_str_eq(text_of(each, assetd_acquire_group(each, "old", NULL)), "");
        ck_assert(!has_changed(each));
    }
    ck_assert(assetd_content_version(live) == 0 &&
              assetd_content_version(old) != assetd_content_version(new));
    const char *name = format("%016" PRIx64, assetd_content_version(old));
    REQUIRE_TEXT(shell("assetctl --socket %s status", served.socket).out,
                 format("version  %s, kept by 2 clients: ", name));
    json_t *status = daemon_status(&served),
           *versions = json_object_get(status, "content_versions");
    ck_assert(json_object_size(versions) == 2 &&
              json_array_size(json_object_get(versions, name)) == 2);
    json_decref(status);
    finish();
}

TEST(a_kept_version_holds_no_other_client_back) {
    make_content();
    serve("--mount base");
    ck_assert_str_eq(held(JOIN(0), "b"), "base b");
    assetd_client *old = JOIN(.keep_version = true);
    write_text("base/b", "patched b");
    reload();
    REQUIRE(assetd_wait(old, assetd_mount(old, "mods/red"), -1) == ASSETD_OK);
    ck_assert_str_eq(held(old, "b"), "base b");
    ck_assert_str_eq(seen(JOIN(0), "b"), "patched b");
    finish();
}

TEST(clients_with_different_mods_share_one_frozen_base) {
    make_content();
    REQUIRE(shell("cd base && seq %d | xargs touch", SANITIZED ? 200 : 20000).status == 0);
    serve("--mount base");
    int64_t before_bytes = daemon_number(&served, "heap.allocated_bytes");
    for (int i = 1; i <= 40; i++) {
        write_text(format("mods/%d/a", i), format("mod %d", i));
        assetd_client *client = JOIN(.keep_version = true, .mounts = LIST(format("mods/%d", i)));
        ck_assert_str_eq(seen(client, "a"), format("mod %d", i));
    }
    /* One list of the files takes 2 MiB. A sanitizer has no jemalloc, and gives 0. */
    ck_assert_int_lt(daemon_number(&served, "heap.allocated_bytes") - before_bytes, 16 * MIB);
    write_text("base/b", "patched b");
    ck_assert_str_eq(seen(JOIN(.keep_version = true), "b"), "patched b");
    ck_assert_str_eq(seen(joined[0], "b"), failure(ASSETD_IO));
    finish();
}

/* Each look at the files opens and closes the folder that is watched. */
static size_t count_looks(int watch) {
    struct inotify_event events[256];
    ssize_t size_bytes = read(watch, events, sizeof events);
    return (size_t)MAX(size_bytes, 0) / sizeof *events / 2;
}

TEST(clients_that_connect_together_share_a_look_at_the_files) {
    make_content();
    REQUIRE(shell("mkdir base/empty").status == 0);
    serve("--mount base");
    raw_client *clients[40];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = raw_greet(served.socket);
    int watch = inotify_init1(IN_NONBLOCK);
    REQUIRE(inotify_add_watch(watch, "base/empty", IN_OPEN | IN_CLOSE) >= 0);
    daemon_suspend(served.pid);
    message keep = {.type = MESSAGE_ACQUIRE,
                    .acquire = {.id = 1, .kind = LEASE_MOUNT, .flags = ACQUIRE_VERSION}};
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        raw_send(clients[i], keep, "");
    REQUIRE(kill(served.pid, SIGCONT) == 0);
    uint64_t version = raw_expect(clients[0], MESSAGE_READY).ready.version;
    for (size_t i = 1; i < COUNT_OF(clients); i++)
        ck_assert_uint_eq(raw_expect(clients[i], MESSAGE_READY).ready.version, version);
    size_t looks = count_looks(watch);
    ck_assert_msg(looks >= 1 && looks <= 4, "%zu looks", looks);

    ck_assert_uint_eq(assetd_content_version(JOIN(.keep_version = true)), version);
    ck_assert_uint_eq(count_looks(watch), 1);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        raw_close(clients[i]);
    close(watch);
    finish();
}

TEST(a_kept_version_merges_with_no_newer_manifest) {
    make_content();
    write_text("m.json", group_with("old", "a"));
    write_text("mods/m.json", group_with("kit", "a"));
    /* A prefab for this class makes the daemon read its own manifests again. */
    write_text("c.json", "{\"version\": 1, \"cells\": {\"c\": {\"objects\": [{\"id\": \"a\", "
                         "\"class\": \"chest\"}]}}}");
    serve("--mount base --manifest m.json --manifest c.json");
    write_text("m.json", group_with("new", "a"));
    assetd_options keeping = {.keep_version = true, .manifests = LIST("mods/m.json")};
    assetd_client *early = join(keeping);
    ck_assert_str_eq(text_of(early, assetd_acquire_group(early, "old", NULL)), "");
    ck_assert_str_eq(text_of(early, assetd_acquire_group(early, "new", NULL)),
                     failure(ASSETD_NOT_FOUND));
    write_text("mods/chest.json", "{\"version\": 1, \"prefabs\": {\"chest\": {}}}");
    require_refused((assetd_options){.keep_version = true, .manifests = LIST("mods/chest.json")},
                    ASSETD_IO, "have changed on disk");
    reload();
    assetd_client *client = join(keeping);
    ck_assert_str_eq(text_of(client, assetd_acquire_group(client, "new", NULL)), "");
    finish();
}

TEST(a_second_client_gets_the_kept_manifests_after_the_first_has_mounted_more) {
    make_content();
    write_text("mods/m.json", group_with("old", "a"));
    serve("--mount base");
    assetd_client *first = JOIN(.keep_version = true, .manifests = LIST("mods/m.json"));
    REQUIRE(assetd_wait(first, assetd_mount(first, "mods/red"), -1) == ASSETD_OK);
    write_text("mods/m.json", group_with("new", "a"));
    assetd_client **second = &joined[joined_count++];
    ck_assert_int_eq(assetd_connect_same(first, second), ASSETD_OK);
    ck_assert_str_eq(text_of(*second, assetd_acquire_group(*second, "old", NULL)), "");
    ck_assert_str_eq(seen(*second, "a"), "base a");
    finish();
}

TEST(an_archive_that_is_rewritten_in_place_gives_no_newer_bytes) {
    make_content();
    serve("--mount base.zip");
    assetd_client *old = JOIN(.keep_version = true);
    pack("other.zip", "new a", "same b");
    REQUIRE(shell("cat other.zip >base.zip && touch -d '1 minute' base.zip").status == 0);
    ck_assert_str_eq(seen(old, "a"), failure(ASSETD_IO));
    ck_assert_str_eq(seen(old, "b"), "same b");
    ck_assert_str_eq(text_of(old, assetd_acquire_range(old, "a", 0, 3, NULL)), failure(ASSETD_IO));
    REQUIRE_TEXT(assetd_last_error(old), "overwritten");
    finish();
}

TEST_CASES(after_a_restart_only_a_kept_file_that_differs_fails, 9) {
    static const struct {
        const char *command, *lost;
    } changes[] = {{"cp other.zip next.zip && mv next.zip zips/0.zip", "a"},
                   {"touch -d '1 minute' zips/0.zip", ""},
                   {"cp other.zip zips/1.zip", ""},
                   {"echo more >>base/loose", "loose"},
                   {"rm base/loose", "loose"},
                   {"echo added >base/added && echo added >mods/red/added", ""},
                   {"chmod 600 base/loose && cp -al mods backup", ""},
                   {"echo more >>mods/red/a", "red/a"},
                   {"echo more >>mods/blue/a", "blue/a"}};
    static const char *const files[][2] = {{"a", "old a"},           {"b", "same b"},
                                           {"loose", "loose"},       {"red/a", "red a"},
                                           {"red/only", "red only"}, {"blue/a", "blue a"}};
    make_content();
    is_watched = _i % 2;
    write_text("base/loose", "loose");
    pack("other.zip", "new a", "same b");
    write_text("mods/m.json", group_with("kit", "red/*"));
    REQUIRE(shell("mkdir zips && mv base.zip zips/0.zip").status == 0);
    serve("--mount base --mount 'zips/*.zip'");
    assetd_client *old = JOIN(.keep_version = true, .mounts = LIST("mods/red::red"),
                              .manifests = LIST("mods/m.json"));
    assetd_mount(old, "mods/blue::blue");
    assetd_asset kept = load_asset(old, "a");
    uint64_t version = assetd_content_version(old);
    REQUIRE(shell("%s", changes[_i].command).status == 0);
    for (int round = 0; round < 2; round++) {
        restart();
        await_event(old, ASSETD_EVENT_RECONNECTED);
        for (size_t i = 0; i < COUNT_OF(files); i++) {
            bool is_lost = strcmp(files[i][0], changes[_i].lost) == 0;
            ck_assert_str_eq(seen(old, files[i][0]), is_lost ? failure(ASSETD_IO) : files[i][1]);
            if (is_lost)
                REQUIRE_TEXT(assetd_last_error(old), "has changed since the content version");
            assetd_entry entry;
            REQUIRE(assetd_stat(old, files[i][0], &entry) == ASSETD_OK &&
                    entry.size_bytes == strlen(files[i][1]));
        }
        ck_assert_str_eq(seen(old, "added"), failure(ASSETD_NOT_FOUND));
        ck_assert_str_eq(seen(old, "red/added"), failure(ASSETD_NOT_FOUND));
        ck_assert_str_eq(text_of(old, assetd_acquire_group(old, "kit", NULL)),
                         strcmp(changes[_i].lost, "red/a") ? "" : failure(ASSETD_IO));
        ck_assert(!has_changed(old) && assetd_content_version(old) == version);
    }
    ck_assert_str_eq(text_of(old, kept), "old a");
    finish();
}

TEST(after_a_restart_a_kept_version_fails_without_its_manifest) {
    make_content();
    write_text("m.json", group_with("old", "a"));
    serve("--mount base --manifest m.json");
    assetd_client *old = JOIN(.keep_version = true);
    assetd_asset kept = load_asset(old, "b");
    write_text("m.json", group_with("new", "a"));
    restart();
    ck_assert_str_eq(seen(old, "a"), failure(ASSETD_IO));
    REQUIRE_FAILURE(old, assetd_pump(old, 0), ASSETD_IO, "that this client keeps is gone");
    ck_assert_str_eq(text_of(old, kept), "base b");
    finish();
}

TEST_CASES(a_kept_file_outlasts_chmod_a_new_link_and_a_touch_of_its_zip, 2) {
    make_content();
    is_watched = _i;
    serve("--mount base --mount base.zip::zip");
    assetd_client *old = JOIN(.keep_version = true);
    ck_assert_str_eq(seen(old, "zip/b"), "same b");
    REQUIRE(
        shell("chmod 600 base/a && cp -al base backup && touch -d '1 minute' base.zip").status ==
        0);
    ck_assert_str_eq(seen(old, "a"), "base a");
    ck_assert_str_eq(text_of(old, assetd_acquire_range(old, "b", 5, 1, NULL)), "b");
    ck_assert_str_eq(seen(old, "zip/a"), "old a");
    finish();
}

/* The manifest is named as a file on disk, or as a path in the mounts. */
TEST_CASES(a_new_match_gets_a_manifest_that_was_edited, 2) {
    make_content();
    write_text("mods/red/m.json", group_with("old", "a"));
    serve("--mount base");
    assetd_options options = {.mounts = LIST("mods/red"),
                              .manifests = LIST(_i ? "m.json" : "mods/red/m.json")};
    assetd_client *old = join(options);
    write_text("mods/red/m.json", group_with("newer", "a"));
    for (int twice = 0; twice < 2; twice++) {
        assetd_client *late = join(options);
        ck_assert_str_eq(text_of(late, assetd_acquire_group(late, "newer", NULL)), "");
    }
    ck_assert(namespace_of(0) != namespace_of(1) && namespace_of(1) == namespace_of(2));
    ck_assert_str_eq(text_of(old, assetd_acquire_group(old, "old", NULL)), "");
    finish();
}

TEST_CASES(a_new_match_gets_a_mod_that_was_replaced, 3) {
    const char *spec = (const char *[]){"mods/0.zip", "mods/*.zip", "mods/current"}[_i];
    make_content();
    pack("mods/0.zip", "red a", "b");
    REQUIRE(shell("ln -s red mods/current").status == 0);
    serve("--mount base");
    assetd_client *old = JOIN(.mounts = LIST(spec));
    pack(_i == 1 ? "mods/1.zip" : "mods/0.zip", "blue a", "b");
    REQUIRE(shell("ln -sfn blue mods/current").status == 0);
    ck_assert_str_eq(seen(JOIN(.mounts = LIST(spec)), "a"), "blue a");
    assetd_client *late = JOIN(0);
    REQUIRE(assetd_wait(late, assetd_mount(late, spec), -1) == ASSETD_OK);
    ck_assert_str_eq(seen(late, "a"), "blue a");
    ck_assert(namespace_of(0) != namespace_of(1) && namespace_of(1) == namespace_of(2));
    ck_assert_str_eq(seen(old, "a"), "red a");
    reload();
    ck_assert_str_eq(seen(old, "a"), "blue a");
    finish();
}
