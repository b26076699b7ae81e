/* Roles and the record. A test's server runs in a process of its own, on a daemon of its own, and
 * its bytes come through a pipe. */
#include "support/faults.h"
#include "support/stage.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char manifest[] =
    "'prefabs': {"
    " 'orc': {'needs': ['map'], 'components': {'a': {'tag': 'orc', 'skin': {'asset': 'skin'}}}},"
    " 'rider': {'components': {'a': {'tag': 'rider'}}, 'children': ["
    "   {'id': 'hat', 'components': {'a': {'tag': 'hat'}}},"
    "   {'id': 'axe', 'components': {'a': {'tag': 'axe'}}}]}},"
    "'cells': {'camp': {'objects': [{'id': 'x', 'components': {'a': {'tag': 'x'}}},"
    "                               {'id': 'y', 'components': {'a': {'tag': 'y'}}}]}}";

typedef struct packet {
    size_t size;
    unsigned char bytes[2048];
} packet;

static int channel[2];

static packet export(assetd_record_kind kind) {
    packet made = {0};
    const void *bytes;
    REQUIRE_OK(assetd_record_export(stage.scene, kind, &bytes, &made.size));
    REQUIRE(made.size <= sizeof made.bytes);
    memcpy(made.bytes, bytes, made.size);
    return made;
}

static assetd_status apply(packet given) {
    return assetd_record_apply(stage.scene, given.bytes, given.size);
}

static void post(assetd_record_kind kind) {
    packet sent = export(kind);
    REQUIRE(write(channel[1], &sent, sizeof sent) == sizeof sent);
}

static packet receive(void) {
    packet taken;
    REQUIRE(read(channel[0], &taken, sizeof taken) == sizeof taken);
    return taken;
}

static void catch_up(void) {
    REQUIRE_OK(apply(receive()));
    stage_settle();
}

static assetd_prefab orc;
static int8_t persistent; /* on the server */

/* Plays the server's part to its end, and opens a client. */
static void serve(void (*script)(void), const char *hooks) {
    REQUIRE(pipe(channel) == 0);
    pid_t server = fork();
    if (server == 0) {
        stage_start(manifest,
                    &(assetd_scene_options){.role = ASSETD_ROLE_SERVER, .persistent = persistent});
        stage_trace_only("spawn_client despawn_client");
        orc = stage_prefab("orc");
        stage_load("camp");
        script();
        REQUIRE(*stage_take_trace() == '\0');
        stage_stop();
        exit(0);
    }
    close(channel[1]);
    stage_start(manifest,
                &(assetd_scene_options){.role = ASSETD_ROLE_CLIENT, .activation_steps = 2});
    stage_trace_only(hooks);
    int status;
    REQUIRE(waitpid(server, &status, 0) == server && status == 0);
}

static assetd_object shared(uint64_t shared_id) {
    assetd_object object;
    REQUIRE_OK(assetd_find_shared(stage.scene, shared_id, &object));
    return object;
}

static assetd_object child(assetd_object parent, const char *id) {
    assetd_object found;
    assetd_find_child(stage.scene, parent, id, &found);
    return found;
}

static void despawn(assetd_object object) {
    REQUIRE_OK(assetd_despawn(stage.scene, object));
}

static assetd_spawn_options in_camp(void) {
    assetd_spawn_options options = {0};
    REQUIRE_OK(assetd_cell_status(stage.scene, "camp", &options.cell));
    return options;
}

static void two_that_refer_to_each_other(void) {
    assetd_object p = stage_spawn_with(orc, "p", (assetd_spawn_options){.at = {1, 2, 3}});
    assetd_object q = stage_spawn(stage_prefab("rider"), "q");
    stage_spawn_with(orc, "spark", (assetd_spawn_options){.local = true});
    *stage_probe(p) = (probe){.tag = "p", .points = 7, .target = q, .motto = "mine"};
    REQUIRE_OK(
        assetd_member_find(stage.client, stage_object(p).blueprint, "map", &stage_probe(p)->skin));
    stage_probe(q)->target = p;
    stage_probe(child(q, "axe"))->points = 9;
    despawn(child(q, "hat"));
    post(ASSETD_RECORD_JOIN);
}

static void require_mutual(const char *hook, const assetd_call *call) {
    probe *self = call->self;
    if (hook && strcmp(self->tag, "axe") != 0)
        REQUIRE(stage_probe(self->target)->target.id == call->object.id);
}

TEST(a_late_join_is_an_activation_with_no_server_hook_and_every_reference_resolved) {
    serve(two_that_refer_to_each_other, "awake enable spawn_server spawn_client start");
    stage.react = require_mutual;
    REQUIRE_OK(apply(receive()));
    REQUIRE(assetd_find_shared(stage.scene, 1, &(assetd_object){0}) == ASSETD_PENDING);
    stage_settle();
    REQUIRE_TRACE("awake:a:orc awake:a:rider awake:a:axe enable:a:p enable:a:q enable:a:axe "
                  "spawn_client:a:p spawn_client:a:q spawn_client:a:axe start:a:p start:a:q "
                  "start:a:axe");
    probe *p = stage_probe(shared(1));
    const void *skin;
    REQUIRE_OK(assetd_view(stage.client, p->skin, &skin, NULL));
    REQUIRE(p->points == 7 && strcmp(p->motto, "mine") == 0 && strcmp(skin, "hills") == 0);
    REQUIRE(stage_object(shared(1)).at[2] == 3 && stage_object(shared(2)).shared_id == 2);
    REQUIRE(stage_probe(child(shared(2), "axe"))->points == 9 && !child(shared(2), "hat").id);
    stage_stop();
}

static void destroy_x_and_later_y(void) {
    despawn(stage_find("camp", "x"));
    post(ASSETD_RECORD_JOIN);
    despawn(stage_find("camp", "y"));
    post(ASSETD_RECORD_CHANGES);
    REQUIRE_OK(assetd_record_reset(stage.scene));
    post(ASSETD_RECORD_CHANGES);
}

TEST(a_client_never_sees_an_object_destroyed_before_it_joined_until_a_reset) {
    serve(destroy_x_and_later_y, "awake despawn_server despawn_client destroy");
    catch_up();
    stage_load("camp");
    REQUIRE_TRACE("awake:a:y");
    catch_up();
    stage_unload("camp");
    stage_load("camp");
    REQUIRE_TRACE("despawn_client:a:y destroy:a:y");
    catch_up();
    REQUIRE_TRACE("awake:a:x awake:a:y");
    stage_stop();
}

static void spawn_in_camp(void) {
    post(ASSETD_RECORD_JOIN);
    assetd_object guard = stage_spawn_with(orc, "guard", in_camp());
    stage_spawn_with(orc, "pet", (assetd_spawn_options){.parent = guard});
    stage_spawn_with(orc, "bat", (assetd_spawn_options){.parent = stage_find("camp", "y")});
    stage_probe(stage_spawn(orc, "hero"))->target = stage_find("camp", "x");
    post(ASSETD_RECORD_CHANGES);
    stage_unload("camp");
    post(ASSETD_RECORD_CHANGES);
}

TEST(a_shared_spawn_waits_for_its_cell_and_ends_when_the_server_forgets_that_cell) {
    persistent = -1;
    serve(spawn_in_camp, "spawn_client active");
    catch_up();
    catch_up();
    REQUIRE_TRACE("spawn_client:a:hero");
    for (int visit = 0; visit < 2; visit++) {
        stage_load("camp");
        REQUIRE_TRACE("spawn_client:a:x spawn_client:a:y spawn_client:a:guard spawn_client:a:pet "
                      "spawn_client:a:bat active:camp");
        REQUIRE(stage_object(shared(2)).parent.id == shared(1).id);
        REQUIRE(stage_object(shared(3)).parent.id == stage_find("camp", "y").id);
        REQUIRE(stage_probe(shared(4))->target.id == stage_find("camp", "x").id);
        stage_unload("camp");
    }
    catch_up();
    stage_load("camp");
    REQUIRE_TRACE("spawn_client:a:x spawn_client:a:y active:camp");
    stage_stop();
}

static void guard_in_camp_refers_to_hero(void) {
    despawn(stage_find("camp", "x"));
    post(ASSETD_RECORD_JOIN);
    assetd_object hero = stage_spawn(stage_prefab("rider"), "hero");
    stage_probe(stage_spawn_with(orc, "guard", in_camp()))->target = hero;
    post(ASSETD_RECORD_JOIN);
}

/* With no pump, a prefab that is not here yet cannot arrive. */
static void run_frames_with_no_pump(void) {
    for (int i = 0; i < 100; i++)
        stage_frame();
}

TEST(a_reference_out_of_a_cell_is_set_when_a_slower_prefab_arrives) {
    serve(guard_in_camp_refers_to_hero, "");
    stage_prefab("orc");
    catch_up();
    stage_load("camp");
    REQUIRE_OK(apply(receive()));
    run_frames_with_no_pump();
    REQUIRE(!assetd_alive(stage.scene, stage_probe(shared(2))->target));
    stage_settle();
    REQUIRE(stage_probe(shared(2))->target.id == shared(1).id);
    stage_stop();
}

static void spawn_and_despawn(void) {
    post(ASSETD_RECORD_JOIN);
    assetd_object rider = stage_spawn(stage_prefab("rider"), "r");
    despawn(stage_spawn_with(orc, "brief",
                             (assetd_spawn_options){.arguments = "zap", .argument_bytes = 4}));
    post(ASSETD_RECORD_CHANGES);
    despawn(child(rider, "hat"));
    post(ASSETD_RECORD_CHANGES);
    despawn(rider);
    post(ASSETD_RECORD_CHANGES);
}

static void note_arguments(const char *hook, const assetd_call *call) {
    if (strcmp(hook, "spawn_client") == 0 && call->arguments)
        stage_note(call->arguments);
}

TEST(changes_run_client_hooks_and_a_gap_or_a_repeat_is_refused) {
    serve(spawn_and_despawn, "spawn_server spawn_client despawn_server despawn_client");
    stage.react = note_arguments;
    stage_prefab("orc");
    packet join = receive(), first = receive(), second = receive(), third = receive();
    REQUIRE_ERROR(apply(first), ASSETD_OUT_OF_ORDER, "a gap");
    REQUIRE_OK(apply(join));
    REQUIRE_OK(apply(first));
    REQUIRE_ERROR(apply(first), ASSETD_OUT_OF_ORDER, "a repeat");
    REQUIRE_ERROR(apply(third), ASSETD_OUT_OF_ORDER, "a gap");
    stage_settle();
    REQUIRE_TRACE("spawn_client:a:r spawn_client:a:hat spawn_client:a:axe spawn_client:a:brief zap "
                  "despawn_client:a:brief");
    REQUIRE_OK(apply(second));
    REQUIRE_OK(apply(third));
    REQUIRE_TRACE("despawn_client:a:hat despawn_client:a:r despawn_client:a:axe");
    stage_stop();
}

TEST_CASES(an_object_that_ends_while_its_prefab_loads_or_fails_leaves_no_trace, 2) {
    serve(spawn_and_despawn, "awake problem");
    if (_i == 1) {
        stage_stop();
        stage_start("'prefabs': {}", &(assetd_scene_options){.role = ASSETD_ROLE_CLIENT});
        stage_trace_only("awake problem");
    }
    for (int i = 0; i < 4; i++) {
        REQUIRE_OK(apply(receive()));
        run_frames_with_no_pump();
    }
    stage_settle();
    REQUIRE_TRACE("");
    stage_stop();
}

static void join_between_changes(void) {
    export(ASSETD_RECORD_JOIN);
    despawn(stage_spawn(orc, "before"));
    stage_spawn(orc, "early");
    post(ASSETD_RECORD_JOIN);
    packet saved = export(ASSETD_RECORD_SAVE);
    stage_spawn(orc, "late");
    post(ASSETD_RECORD_CHANGES);
    REQUIRE_OK(apply(saved));
    post(ASSETD_RECORD_CHANGES);
}

TEST(a_client_that_joins_between_two_changes_gets_each_once_and_follows_a_load) {
    serve(join_between_changes, "spawn_client despawn_client");
    stage_prefab("orc");
    catch_up();
    catch_up();
    REQUIRE_TRACE("spawn_client:a:early spawn_client:a:late");
    catch_up();
    REQUIRE_TRACE("despawn_client:a:early despawn_client:a:late spawn_client:a:early");
    stage_stop();
}

TEST(a_client_spawns_and_despawns_only_local_effects) {
    serve(spawn_and_despawn, "spawn_server spawn_client");
    catch_up();
    catch_up();
    stage_load("camp");
    orc = stage_prefab("orc");
    stage_take_trace();
    REQUIRE_ERROR(assetd_spawn(stage.scene, orc, NULL, NULL), ASSETD_DENIED, "set `local`");
    REQUIRE_ERROR(assetd_despawn(stage.scene, shared(1)), ASSETD_DENIED, "only the server");
    REQUIRE_ERROR(assetd_despawn(stage.scene, stage_find("camp", "x")), ASSETD_DENIED, "server");
    despawn(stage_spawn_with(orc, "spark", (assetd_spawn_options){.local = true}));
    REQUIRE_TRACE("spawn_client:a:spark");
    stage_stop();
}

static void disable_and_move(void) {
    assetd_object rider = stage_spawn(stage_prefab("rider"), "r"), pet = stage_spawn(orc, "pet");
    post(ASSETD_RECORD_JOIN);
    REQUIRE_OK(assetd_enable(stage.scene, pet, false));
    REQUIRE_OK(assetd_enable(stage.scene, child(rider, "hat"), false));
    REQUIRE_OK(assetd_move(stage.scene, rider, (double[3]){4}));
    post(ASSETD_RECORD_CHANGES);
    post(ASSETD_RECORD_JOIN);
}

TEST(a_connected_client_and_a_late_joiner_agree_on_what_is_disabled) {
    serve(disable_and_move, "");
    catch_up();
    for (int joined_late = 0; joined_late < 2; joined_late++) {
        catch_up();
        stage_trace_only("update");
        stage_frame();
        REQUIRE_TRACE("update:a:r update:a:axe");
        REQUIRE(stage_object(shared(1)).at[0] == 4);
    }
    stage_stop();
}

/* Saved games */

static void play_a_little(void) {
    stage_start(manifest, NULL);
    stage_trace_only("");
    orc = stage_prefab("orc");
    stage_load("camp");
    despawn(stage_find("camp", "x"));
    assetd_object hero = stage_spawn_with(
        orc, "hero", (assetd_spawn_options){.at = {1, 2, 3}, .kind = ASSETD_SPAWN_PLAYER});
    assetd_object rider = stage_spawn_with(stage_prefab("rider"), "guard", in_camp());
    stage_probe(hero)->points = -7;
    stage_probe(hero)->motto = "onward";
    stage_probe(hero)->target = child(rider, "axe");
    stage_probe(rider)->target = stage_find("camp", "y");
    despawn(child(rider, "hat"));
}

static void require_that_little_play(void) {
    stage_settle();
    assetd_object hero = shared(1), rider = shared(2);
    REQUIRE(stage_probe(hero)->points == -7 && strcmp(stage_probe(hero)->motto, "onward") == 0);
    REQUIRE(stage_object(hero).kind == ASSETD_SPAWN_PLAYER && stage_object(hero).at[1] == 2);
    REQUIRE(stage_probe(hero)->target.id == child(rider, "axe").id && !child(rider, "hat").id);
    REQUIRE(stage_probe(rider)->target.id == stage_find("camp", "y").id);
    REQUIRE(assetd_find(stage.scene, "camp", "x", &hero) == ASSETD_NOT_FOUND);
    REQUIRE(stage_info().objects == 4);
}

TEST(a_load_undoes_what_came_after_the_save_and_a_reset_undoes_everything) {
    play_a_little();
    packet saved = export(ASSETD_RECORD_SAVE);
    despawn(stage_find("camp", "y"));
    despawn(shared(1));
    stage_spawn(orc, "later");
    REQUIRE_OK(apply(saved));
    require_that_little_play();
    REQUIRE(stage_object(stage_spawn(orc, "next")).shared_id == 4);
    stage_unload("camp");
    stage_load("camp");
    REQUIRE(stage_info().objects == 5);
    REQUIRE_OK(assetd_record_reset(stage.scene));
    stage_settle();
    REQUIRE(stage_info().objects == 2 && assetd_alive(stage.scene, stage_find("camp", "x")));
    stage_stop();
}

static void note_reset(const char *hook, const assetd_call *call) {
    if (strcmp(hook, "despawn_server") == 0)
        stage_note(call->reason == ASSETD_DESPAWN_RESET ? "reset" : "other");
}

TEST(a_load_removes_what_the_save_had_destroyed_without_a_second_death) {
    play_a_little();
    packet saved = export(ASSETD_RECORD_SAVE);
    REQUIRE_OK(assetd_record_reset(stage.scene));
    stage_settle();
    stage_trace_only("despawn_server");
    stage.react = note_reset;
    REQUIRE_OK(apply(saved));
    require_that_little_play();
    REQUIRE_TRACE("despawn_server:a:x reset despawn_server:a:y reset");
    stage_stop();
}

TEST(the_sample_of_version_1_loads_whole) {
    stage_start(manifest, NULL);
    stage_trace_only("problem");
    size_t size;
    const char *sample = read_file(in_source("tests/samples/record-1.bin"), &size);
    REQUIRE_OK(assetd_record_apply(stage.scene, sample, size));
    stage_load("camp");
    require_that_little_play();
    stage_unload("camp");
    REQUIRE_OK(apply(export(ASSETD_RECORD_SAVE)));
    stage_load("camp");
    require_that_little_play();
    REQUIRE_TRACE("");
    stage_stop();
}

TEST(a_reference_into_a_cell_survives_a_save_before_the_visit_and_the_cells_return) {
    play_a_little();
    stage_probe(shared(1))->target = stage_find("camp", "y");
    stage_unload("camp");
    stage_load("camp");
    REQUIRE(stage_probe(shared(1))->target.id == stage_find("camp", "y").id);
    stage_unload("camp");
    for (int i = 0; i < 2; i++) {
        REQUIRE_OK(apply(export(ASSETD_RECORD_SAVE)));
        stage_settle();
        REQUIRE(!assetd_alive(stage.scene, stage_probe(shared(1))->target));
    }
    stage_load("camp");
    REQUIRE(stage_probe(shared(1))->target.id == stage_find("camp", "y").id);
    stage_stop();
}

TEST(a_load_reports_a_cell_that_was_renamed_after_the_save) {
    play_a_little();
    packet saved = export(ASSETD_RECORD_SAVE);
    stage_stop();
    char *renamed = format("%s", manifest);
    *strstr(renamed, "camp") = 'r';
    stage_start(renamed, NULL);
    stage_trace_only("problem");
    REQUIRE_OK(apply(saved));
    stage_settle();
    REQUIRE_TRACE("problem:camp");
    REQUIRE_TEXT(stage.last_message, "the saved game has cell \"camp\", and the manifest does not");
    REQUIRE(export(ASSETD_RECORD_SAVE).size == saved.size);
    stage_stop();
}

TEST(a_large_join_is_read_in_later_frames_and_changes_wait_behind_it) {
    enum { COUNT = 3000 };
    stage_start(manifest, NULL);
    stage_trace_only("");
    static assetd_object objects[COUNT];
    REQUIRE_OK(assetd_spawn_batch(stage.scene, stage_prefab("orc"), COUNT, NULL, objects));
    assetd_scene *server = stage.scene;
    stage_open(&(assetd_scene_options){.role = ASSETD_ROLE_CLIENT, .activation_steps = 500});
    uint64_t allocations = faults_calls(FAULT_ALLOCATION);
    for (assetd_record_kind kind = ASSETD_RECORD_JOIN; kind <= ASSETD_RECORD_CHANGES; kind++) {
        const void *bytes;
        size_t size;
        REQUIRE_OK(assetd_record_export(server, kind, &bytes, &size));
        REQUIRE_OK(assetd_record_apply(stage.scene, bytes, size));
        assetd_despawn(server, objects[COUNT - 1]);
    }
    REQUIRE(faults_calls(FAULT_ALLOCATION) - allocations < 50);
    REQUIRE(assetd_find_shared(stage.scene, COUNT - 1, &(assetd_object){0}) == ASSETD_PENDING);
    stage_settle();
    REQUIRE(stage_info().objects == COUNT - 1 && assetd_alive(stage.scene, shared(COUNT - 1)));
    assetd_scene_destroy(server);
    stage_stop();
}

TEST(bytes_that_are_cut_or_changed_anywhere_are_refused_and_change_nothing) {
    play_a_little();
    packet saved = export(ASSETD_RECORD_SAVE);
    for (size_t i = 0; i < saved.size; i++) {
        REQUIRE_ERROR(assetd_record_apply(stage.scene, saved.bytes, i), ASSETD_DAMAGED, "record");
        saved.bytes[i] ^= 4;
        REQUIRE_ERROR(apply(saved), i / 2 == 2 ? ASSETD_UNSUPPORTED : ASSETD_DAMAGED, "record");
        saved.bytes[i] ^= 4;
    }
    REQUIRE_ERROR(assetd_record_apply(stage.scene, saved.bytes, 1 << 30), ASSETD_LIMIT, "limit");
    require_that_little_play();
    stage_stop();
}

TEST(an_old_save_tells_what_no_longer_fits_and_keeps_what_cannot_spawn) {
    stage_start("'prefabs': {'orc': {'components': {'a': {}}}}, 'cells': {'camp': {}}", NULL);
    REQUIRE(unlink("content/skin") == 0);
    stage_trace_only("problem spawn_server");
    size_t size;
    const char *sample = read_file(in_source("tests/samples/record-1.bin"), &size);
    REQUIRE_OK(assetd_record_apply(stage.scene, sample, size));
    stage_settle();
    REQUIRE_TEXT(stage.last_message, "shared object 1 of prefab \"orc\": component \"a\", field "
                                     "\"skin\": ");
    stage_load("camp");
    REQUIRE_TRACE("problem:orc spawn_server:a:hero problem:rider problem:camp");
    packet again = export(ASSETD_RECORD_SAVE);
    REQUIRE(memmem(again.bytes, again.size, "guard", 6) &&
            memmem(again.bytes, again.size, "skin\0skin", 10));
    stage_stop();
}

TEST(changes_that_no_one_takes_are_dropped_at_their_limit_and_clients_see_a_gap) {
    play_a_little();
    const void *bytes;
    size_t size;
    REQUIRE_ERROR(assetd_record_export(stage.scene, ASSETD_RECORD_CHANGES, &bytes, &size),
                  ASSETD_INVALID, "ASSETD_RECORD_JOIN");
    packet join = export(ASSETD_RECORD_JOIN);
    static char large[1 << 20];
    for (int i = 0; i < 65; i++)
        despawn(stage_spawn_with(
            orc, "", (assetd_spawn_options){.arguments = large, .argument_bytes = sizeof large}));
    REQUIRE_ERROR(assetd_record_export(stage.scene, ASSETD_RECORD_CHANGES, &bytes, &size),
                  ASSETD_LIMIT, "64 MiB");
    export(ASSETD_RECORD_JOIN);
    packet changes = export(ASSETD_RECORD_CHANGES);
    stage_close();
    stage_open(&(assetd_scene_options){.role = ASSETD_ROLE_CLIENT});
    REQUIRE_OK(apply(join));
    REQUIRE_ERROR(apply(changes), ASSETD_OUT_OF_ORDER, "a gap");
    stage_stop();
}
