/* assetd_fork. The tests have no threads when they fork, as the thread sanitizer needs. */
#include "assetd_stream.h"
#include "base/array.h"
#include "support/client_checks.h"
#include "support/faults.h"
#include "support/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FILES = 12, FILE_BYTES = (128 << 10) - 64, MANY = 700 };
enum { SHARED, PRIVATE, KINDS };

static test_daemon server;
static assetd_client *client;
static int baton; /* a socket to the other process of the last fork */

static void write_content(void) {
    enter_scratch();
    for (uint64_t i = 0; i < FILES; i++)
        write_pattern(format("content/%d", (int)i), i, FILE_BYTES);
    write_pattern("mod/extra", 50, 100);
    write_text("game.json", "{\"version\": 1, \"groups\": {\"trio\": [\"1\", \"2\", \"3\"]},"
                            " \"load_lists\": {\"start\": [\"0\", \"1\"]}, \"cells\": {"
                            "\"near\": {\"min\": [0, 0], \"max\": [9, 9], \"needs\": [\"0\"]},"
                            "\"far\": {\"min\": [90, 0], \"max\": [99, 9], \"needs\": [\"1\"]},"
                            "\"level\": {\"needs\": [\"2\"]}}}");
}

/* The cap holds eight of the files. */
static void begin(int kind, const char *setting) {
    write_content();
    if (kind == SHARED) {
        server = daemon_start("--mount content --manifest game.json --set memory.cap=1M"
                              " --set content.client_root=. --set %s",
                              setting);
        client = daemon_connect(&server);
        return;
    }
    server.socket = "private.sock";
    server.log = "/dev/null";
    assetd_options options = {
        .mounts = (const char *[]){"content", NULL},
        .manifests = (const char *[]){"game.json", NULL},
        .settings = (const char *[]){"memory.cap=1M", "server.socket=private.sock", setting, NULL},
        .daemon = built("assetd")};
    REQUIRE(assetd_connect(&options, &client) == ASSETD_OK);
}

#define USUAL "limits.clients=16"

static void end(void) {
    assetd_disconnect(client);
    if (server.pid)
        daemon_stop(&server);
}

static pid_t split(void) {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    pid_t child = assetd_fork(client);
    if (child < 0)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
    baton = ends[child == 0];
    close(ends[child != 0]);
    return child;
}

static void pass_turn(void) {
    REQUIRE(write(baton, "", 1) == 1);
}

static void await_turn(void) {
    REQUIRE(read(baton, &(char){0}, 1) == 1);
}

/* The child ends here, and the parent goes on once it has. */
static void join(pid_t child) {
    if (child == 0) {
        assetd_disconnect(client);
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* Its answer follows all that the client has said. */
static void catch_up(void) {
    assetd_asset missing = assetd_acquire_group(client, "missing", NULL);
    REQUIRE(assetd_wait(client, missing, -1) == ASSETD_NOT_FOUND);
    assetd_release(client, missing);
}

static void fill_cache(void) {
    for (int file = 4; file < FILES; file++)
        assetd_release(client, load_asset(client, format("%d", file)));
    catch_up();
}

static bool is_file(assetd_asset asset, uint64_t file) {
    return views_pattern(client, asset, file, FILE_BYTES);
}

static assetd_asset member(assetd_asset group, const char *path) {
    assetd_asset found;
    REQUIRE(assetd_member_find(client, group, path, &found) == ASSETD_OK);
    return found;
}

static int64_t files_in(const char *field) {
    return daemon_number(&server, field) / FILE_BYTES;
}

static bool has_event(assetd_event_kind kind, assetd_asset asset) {
    for (assetd_event event; assetd_next_event(client, &event);)
        if (event.kind == kind && event.asset.id == asset.id)
            return true;
    return false;
}

TEST_CASES(one_process_keeps_its_bytes_while_the_other_lets_go_and_fills_the_cap, 2 * KINDS) {
    begin(_i % KINDS, USUAL);
    assetd_asset first = load_asset(client, "0"), trio = assetd_acquire_group(client, "trio", NULL);
    REQUIRE(assetd_wait(client, trio, -1) == ASSETD_OK);
    const void *pinned;
    assetd_pinned *pin;
    REQUIRE(assetd_view(client, first, &pinned, NULL) == ASSETD_OK);
    REQUIRE(assetd_pin(client, first, &pin) == ASSETD_OK);
    assetd_release(client, first);
    assetd_member_drop(client, member(trio, "2"));
    pid_t child = split();
    if ((child == 0) == (_i < KINDS)) {
        await_turn();
        REQUIRE(is_pattern(pinned, 0, FILE_BYTES) && is_file(member(trio, "1"), 1));
        REQUIRE(assetd_view(client, member(trio, "2"), NULL, NULL) == ASSETD_STALE);
        assetd_asset again = assetd_acquire(client, "3", NULL);
        REQUIRE(is_file(again, 3));
        assetd_release(client, trio);
        assetd_unpin(pin);
        catch_up();
        REQUIRE(files_in("memory.leased_bytes") == 1);
        pass_turn();
    } else {
        REQUIRE(files_in("memory.leased_bytes") == 3 && daemon_number(&server, "loads") == 4);
        assetd_release(client, trio);
        assetd_unpin(pin);
        fill_cache();
        pass_turn();
        await_turn();
    }
    join(child);
    end();
}

/* The client's row in the status. It lasts until the next call. */
static json_t *client_with_pid(pid_t pid) {
    static json_t *status;
    json_decref(status);
    json_t *all = json_object_get(status = daemon_status(&server), "client_list");
    for (size_t i = 0; i < json_array_size(all); i++)
        if (json_integer_value(json_object_get(json_array_get(all, i), "pid")) == pid)
            return json_array_get(all, i);
    return NULL;
}

TEST(the_child_is_a_client_of_its_own_with_the_parents_requests_and_events) {
    begin(SHARED, "limits.client_bytes=400K");
    assetd_asset ready = load_asset(client, "0"), failed = assetd_acquire(client, "none", NULL);
    REQUIRE(assetd_wait(client, failed, -1) == ASSETD_NOT_FOUND);
    assetd_burst(client, true);
    assetd_asset pending = assetd_acquire_group(client, "trio", NULL); /* it waits for its quota */
    int descriptor = assetd_descriptor(client);
    pid_t child = split();
    REQUIRE(has_event(ASSETD_EVENT_READY, ready) && has_event(ASSETD_EVENT_FAILED, failed));
    REQUIRE(assetd_wait(client, failed, -1) == ASSETD_NOT_FOUND);
    REQUIRE(assetd_descriptor(client) == descriptor);
    assetd_release(client, ready);
    while (assetd_view(client, pending, NULL, NULL) == ASSETD_PENDING)
        REQUIRE(is_readable(descriptor, 60000) && assetd_pump(client, 0) == ASSETD_OK);
    REQUIRE(is_file(member(pending, "3"), 3));
    if (child == 0) {
        json_t *own = client_with_pid(getpid());
        REQUIRE(json_is_true(json_object_get(own, "burst")));
        REQUIRE(json_integer_value(json_object_get(own, "leased_bytes")) / FILE_BYTES == 3);
        await_turn();
        assetd_acquire(client, "0", NULL);
        REQUIRE(is_readable(descriptor, 60000));
        pass_turn();
        await_turn();
    } else {
        catch_up();
        pass_turn();
        await_turn();
        REQUIRE(!is_readable(descriptor, 0));
        pass_turn();
    }
    join(child);
    end();
}

TEST(both_hear_of_changes_and_of_a_failure_that_was_mended) {
    begin(SHARED, "content.watch=on");
    assetd_asset ready = load_asset(client, "0"), failed = assetd_acquire(client, "none", NULL);
    REQUIRE(assetd_wait(client, failed, -1) == ASSETD_NOT_FOUND);
    pid_t child = split();
    if (child != 0)
        write_text("content/0", "new");
    PUMP_UNTIL(client, has_event(ASSETD_EVENT_CHANGED, ready));
    child == 0 ? pass_turn() : await_turn();
    if (child != 0)
        write_text("content/none", "some");
    PUMP_UNTIL(client, has_event(ASSETD_EVENT_CHANGED, failed));
    REQUIRE(is_file(ready, 0));
    join(child);
    end();
}

TEST_CASES(a_mount_stays_until_both_have_let_go, 2 * KINDS) {
    begin(_i % KINDS, USUAL);
    assetd_asset mount = assetd_mount(client, "mod");
    pid_t child = split();
    assetd_entry entry;
    if ((child == 0) == (_i < KINDS)) {
        await_turn();
        REQUIRE(views_pattern(client, load_asset(client, "extra"), 50, 100));
        assetd_release(client, mount);
        REQUIRE(assetd_stat(client, "extra", &entry) == ASSETD_NOT_FOUND);
    } else {
        assetd_release(client, mount);
        catch_up();
        pass_turn();
    }
    join(child);
    end();
}

TEST(a_private_mount_leaves_with_the_last_client_that_holds_it) {
    begin(PRIVATE, USUAL);
    assetd_client *other;
    REQUIRE(assetd_connect_same(client, &other) == ASSETD_OK);
    assetd_mount(client, "mod");
    pid_t child = split();
    assetd_entry entry;
    if (child == 0) {
        assetd_client *same;
        REQUIRE_FAILURE(other, assetd_pump(other, 0), ASSETD_INVALID, "assetd_fork");
        REQUIRE(assetd_fork(other) == -1 && errno == EINVAL);
        REQUIRE(assetd_connect_same(other, &same) == ASSETD_INVALID);
        assetd_disconnect(same);
        REQUIRE(assetd_connect_same(client, &same) == ASSETD_OK);
        assetd_disconnect(same);
    }
    join(child);
    REQUIRE(assetd_stat(other, "extra", &entry) == ASSETD_OK);
    assetd_disconnect(client);
    PUMP_UNTIL(other, assetd_stat(other, "extra", &entry) == ASSETD_NOT_FOUND);
    assetd_disconnect(other);
    REQUIRE(only_child() == 0);
}

TEST(the_child_keeps_the_version_and_the_mods_also_through_a_restart) {
    begin(SHARED, USUAL);
    assetd_disconnect(client);
    assetd_options options = {
        .socket = server.socket, .mounts = (const char *[]){"mod", NULL}, .keep_version = true};
    REQUIRE(assetd_connect(&options, &client) == ASSETD_OK);
    write_text("content/later", "new");
    daemon_reload(&server);
    pid_t child = split();
    for (int life = 0; life < 2; life++) {
        REQUIRE(views_pattern(client, load_asset(client, "extra"), 50, 100));
        REQUIRE(assetd_wait(client, assetd_acquire(client, "later", NULL), -1) == ASSETD_NOT_FOUND);
        child == 0 ? pass_turn() : await_turn();
        if (child != 0 && life == 0) {
            daemon_kill(&server);
            daemon_restart(&server);
        }
        child == 0 ? await_turn() : pass_turn();
    }
    join(child);
    end();
}

TEST(streams_and_load_lists_go_on_in_both) {
    begin(SHARED, USUAL);
    REQUIRE(assetd_wait(client, assetd_acquire_load_list(client, "start", NULL), -1) == ASSETD_OK);
    assetd_asset claimed = assetd_acquire(client, "0", NULL);
    static char bytes[FILE_BYTES];
    assetd_stream *stream;
    assetd_stream_open(client, "4", &(assetd_stream_options){.buffer_bytes = 16 << 10}, &stream);
    pid_t child = -1;
    for (size_t done = 0, copied; done < FILE_BYTES; done += copied) {
        assetd_pump(client, 0);
        if (child < 0 && done > FILE_BYTES / 3)
            child = split();
        REQUIRE(assetd_stream_read(stream, bytes + done, MIN(3000, FILE_BYTES - done), &copied) <=
                ASSETD_PENDING);
        if (copied == 0)
            usleep(100);
    }
    REQUIRE(is_pattern(bytes, 4, FILE_BYTES) && is_file(claimed, 0));
    assetd_asset offered = {0};
    PUMP_UNTIL(client, (assetd_release(client, offered),
                        is_file(offered = assetd_acquire(client, "1", NULL), 1)));
    join(child);
    end();
}

TEST_CASES(each_process_has_its_own_world, KINDS) {
    begin(_i, USUAL);
    assetd_world *world;
    assetd_world_create(client, &(assetd_world_options){.grace_ms = -1}, &world);
    assetd_focus_set(world, 0, &(assetd_focus){.at = {5, 5}, .radius = 1});
    assetd_level_load(world, "level");
    settle_world(client, world);
    pid_t child = split();
    REQUIRE(assetd_world_status(world) == ASSETD_OK);
    if (child == 0) {
        await_turn();
        catch_up();
        REQUIRE(!*settle_world(client, world) && is_file(member(cell_named("near"), "0"), 0));
        assetd_level_unload(world, "level");
        REQUIRE(strcmp(settle_world(client, world), "leaving:level gone:level") == 0);
    } else {
        assetd_focus_set(world, 0, &(assetd_focus){.at = {95, 5}, .radius = 1});
        REQUIRE_TEXT(settle_world(client, world), "gone:near");
        fill_cache();
        REQUIRE(kill((pid_t)daemon_number(&server, "pid"), SIGHUP) == 0);
        PUMP_UNTIL(client, daemon_number(&server, "reloads") == 1);
        pass_turn();
    }
    join(child);
    REQUIRE(!*settle_world(client, world) && is_file(member(cell_named("level"), "2"), 2));
    end();
}

/* Each fork finds the cells at other stages of coming and going. */
TEST(a_world_on_the_move_settles_in_every_child) {
    begin(SHARED, USUAL);
    assetd_world *world;
    assetd_world_create(client, &(assetd_world_options){.grace_ms = -1, .lookahead_ms = -1},
                        &world);
    uint64_t seed = 1;
    for (int round = 0; round < 24; round++) {
        bool is_far = random_next(&seed) % 2;
        assetd_focus_set(world, 0, &(assetd_focus){.at = {is_far ? 95 : 5, 5}, .radius = 1});
        if (random_next(&seed) % 2)
            catch_up();
        read_world_events(client, world, random_next(&seed) % 4, true);
        pid_t child = split();
        if (child == 0) {
            settle_world(client, world);
            REQUIRE(
                is_file(member(cell_named(is_far ? "far" : "near"), is_far ? "1" : "0"), is_far));
            REQUIRE(assetd_view(client, cell_named(is_far ? "near" : "far"), NULL, NULL) ==
                    ASSETD_STALE);
        }
        join(child);
    }
    assetd_world_destroy(world);
    PUMP_UNTIL(client, daemon_number(&server, "leases") == 0);
    end();
}

TEST(each_process_has_its_own_scene) {
    stage_start("'cells': {'camp': {'objects': [{'id': 'chief', 'components': "
                "{'a': {'tag': 'chief', 'skin': {'asset': 'skin'}}}}]}}",
                NULL);
    client = stage.client;
    stage_trace_only("");
    stage_load("camp");
    assetd_object chief = stage_find("camp", "chief");
    pid_t child = split();
    if (child == 0) {
        await_turn();
        stage_settle();
        REQUIRE(assetd_view(client, stage_probe(chief)->skin, NULL, NULL) == ASSETD_OK);
    }
    stage_unload("camp");
    REQUIRE(!assetd_component(stage.scene, chief, stage.a));
    if (child != 0)
        pass_turn();
    join(child);
    stage_stop();
}

TEST(more_requests_and_members_than_one_step_copies_all_come) {
    enter_scratch();
    for (uint64_t i = 0; i < MANY; i++)
        write_pattern(format("content/%d", (int)i), i, 40);
    write_text("game.json", "{\"version\": 1, \"groups\": {\"all\": [\"*\"]}}");
    server = daemon_start("--mount content --manifest game.json");
    client = daemon_connect(&server);
    REQUIRE(assetd_wait(client, assetd_acquire_group(client, "all", NULL), -1) == ASSETD_OK);
    for (int i = 0; i < MANY; i++)
        assetd_acquire(client, format("%d", i), NULL);
    catch_up();
    int64_t leases = daemon_number(&server, "leases");
    pid_t child = split();
    if (child == 0) {
        await_turn();
    } else {
        REQUIRE(leases > MANY && daemon_number(&server, "leases") == 2 * leases);
        assetd_disconnect(client);
        client = NULL;
        PUMP_UNTIL(NULL, daemon_number(&server, "leases") == leases);
        REQUIRE(daemon_number(&server, "memory.leased_bytes") >= (int64_t)MANY * 40);
        pass_turn();
    }
    join(child);
    end();
}

TEST_CASES(a_grandchild_outlives_a_child_that_is_killed_at_once, KINDS) {
    begin(_i, USUAL);
    assetd_asset held = load_asset(client, "0");
    pid_t child = split();
    if (child == 0) {
        pid_t grandchild = assetd_fork(client);
        REQUIRE(grandchild >= 0);
        if (grandchild > 0)
            raise(SIGKILL);
        await_turn();
        REQUIRE(is_file(held, 0) && is_file(load_asset(client, "1"), 1));
        pass_turn();
        join(0);
    }
    REQUIRE(waitpid(child, NULL, 0) == child);
    assetd_release(client, held);
    fill_cache();
    pass_turn();
    await_turn();
    PUMP_UNTIL(client, daemon_number(&server, "leases") == 0);
    end();
}

static int64_t files_committed(int arena) {
    struct stat about;
    REQUIRE(fstat(arena, &about) == 0);
    return about.st_blocks * 512 / FILE_BYTES;
}

/* The fork comes before the crash, while the daemon is down, or after the restart. */
TEST_CASES(each_process_keeps_its_own_part_of_an_old_arena, 3) {
    begin(SHARED, USUAL);
    assetd_asset held[] = {load_asset(client, "0"), load_asset(client, "1"),
                           load_asset(client, "2")};
    int arena =
        open(shell("find /proc/%d/fd -lname '*assetd-arena*' | sort -V | head -1 | tr -d '\\n'",
                   server.pid)
                 .out,
             O_RDONLY | O_CLOEXEC);
    pid_t child = -1;
    for (int step = 0; step < 3; step++) {
        if (step == _i)
            child = split();
        if (child != 0 && step == 0)
            daemon_kill(&server);
        if (child != 0 && step == 1) {
            daemon_restart(&server);
            catch_up();
        }
    }
    assetd_release(client, held[2]);
    assetd_release(client, held[child == 0]);
    if (child == 0)
        await_turn();
    catch_up();
    if (child != 0)
        pass_turn();
    PUMP_UNTIL(client, files_committed(arena) == 2);
    REQUIRE(is_file(held[child != 0], child != 0));
    child == 0 ? pass_turn() : await_turn();
    if (_i == 0) { /* the child does not keep its parent's part */
        if (child != 0) {
            assetd_disconnect(client);
            client = NULL;
        }
        PUMP_UNTIL(client, files_committed(arena) == 1 && files_in("memory.old_leased_bytes") == 1);
        REQUIRE(child != 0 || is_file(held[0], 0));
    }
    child == 0 ? await_turn() : pass_turn();
    join(child);
    end();
}

TEST_CASES(a_private_daemon_ends_with_its_last_client_in_any_process, 2) {
    begin(PRIVATE, USUAL);
    pid_t daemon = only_child(), child = split();
    if (child == 0) {
        await_turn();
        REQUIRE(is_file(load_asset(client, "0"), 0) && daemon_number(&server, "pid") == daemon);
        if (_i)
            _exit(0);
    } else {
        assetd_disconnect(client);
        pass_turn();
    }
    join(child);
    join(daemon);
}

TEST(a_private_daemon_restarts_once_for_all) {
    begin(PRIVATE, USUAL);
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    assetd_asset held = load_asset(client, "0");
    pid_t children[3];
    int batons[3];
    for (size_t i = 0; i < 3; i++) {
        children[i] = split();
        batons[i] = baton;
        for (int life = 1; children[i] == 0 && life <= 2; life++) {
            await_turn();
            REQUIRE(is_file(load_asset(client, format("%d", life)), (uint64_t)life) &&
                    is_file(held, 0));
            pass_turn();
        }
        if (children[i] == 0) {
            await_turn();
            join(0);
        }
    }
    for (int life = 1; life <= 2; life++) {
        REQUIRE(kill((pid_t)daemon_number(&server, "pid"), SIGKILL) == 0);
        PUMP_UNTIL(NULL, shell("assetctl --socket private.sock status").status != 0);
        for (size_t i = 0; i < 6; i++) {
            baton = batons[i % 3];
            i < 3 ? pass_turn() : await_turn();
        }
        catch_up();
        REQUIRE(client_with_pid(getpid()));
        for (size_t i = 0; i < 3; i++)
            REQUIRE(client_with_pid(children[i]));
    }
    assetd_disconnect(client);
    for (size_t i = 0; i < 3; i++) {
        baton = batons[i];
        pass_turn();
        join(children[i]);
    }
    while (wait(NULL) > 0)
        continue;
}

static void require_no_trace(size_t descriptors, int64_t leases) {
    REQUIRE(open_descriptors() == descriptors);
    catch_up();
    PUMP_UNTIL(client, daemon_number(&server, "leases") == leases);
}

TEST_CASES(a_limit_of_the_daemon_fails_the_call, 2) {
    begin(SHARED, _i ? "limits.heap=3M --set limits.client_heap=3M" : "limits.clients=1");
    assetd_asset held = load_asset(client, "0");
    do {
        for (int i = 0; i < 300; i++)
            assetd_acquire(client, "0", NULL);
        catch_up();
    } while (_i && daemon_number(&server, "heap.counted_bytes") < 2 << 20);
    size_t descriptors = open_descriptors();
    int64_t leases = daemon_number(&server, "leases");
    REQUIRE(assetd_fork(client) == -1 && errno == EAGAIN);
    REQUIRE_FAILURE(client, assetd_last_status(client), ASSETD_LIMIT,
                    _i ? "limits.heap" : "limits.clients");
    require_no_trace(descriptors, leases);
    REQUIRE(only_child() == server.pid && is_file(held, 0));
    end();
}

TEST_CASES(each_descriptor_that_is_lacking_fails_the_call, KINDS) {
    begin(_i, USUAL);
    assetd_pinned *pin;
    assetd_pin(client, load_asset(client, "0"), &pin);
    assetd_descriptor(client);
    catch_up();
    size_t descriptors = open_descriptors();
    int64_t leases = daemon_number(&server, "leases");
    struct rlimit usual, low;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    int lowest = dup(0), spare = 0;
    close(lowest);
    pid_t child = -1;
    for (; child < 0; spare++) {
        low = (struct rlimit){(rlim_t)(lowest + spare), usual.rlim_max};
        REQUIRE(setrlimit(RLIMIT_NOFILE, &low) == 0);
        child = assetd_fork(client);
        REQUIRE((child >= 0 || errno == EMFILE) && setrlimit(RLIMIT_NOFILE, &usual) == 0);
        if (child < 0)
            require_no_trace(descriptors, leases);
    }
    REQUIRE(spare > 4 && is_file(load_asset(client, "1"), 1));
    assetd_unpin(pin);
    join(child);
    end();
}

TEST(a_lack_of_memory_fails_the_call) {
    begin(PRIVATE, USUAL);
    load_asset(client, "0");
    size_t descriptors = open_descriptors();
    faults_arm(FAULT_ALLOCATION, 1);
    REQUIRE(assetd_fork(client) == -1 && errno == ENOMEM && faults_disarm(FAULT_ALLOCATION));
    require_no_trace(descriptors, 1);
    end();
}
