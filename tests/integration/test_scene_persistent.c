/* What a scene remembers: what is stored, what a patch reaches, and objects that leave their cells.
 */
#include "support/stage.h"

#include <stdlib.h>

static const char *manifest_with(int prefab_points, const char *sword_motto, const char *chest_id) {
    return format(
        "'prefabs': {"
        " 'orc': {'components': {'a': {'tag': 'orc', 'points': %d, 'motto': 'waagh'}}},"
        " 'rider': {'pool': {'warm': 1}, 'components': {'a': {'tag': 'rider', 'target': {'object': "
        "'axe'}}},"
        "           'children': [{'id': 'axe', 'prefab': 'orc', 'components': {'a': {'tag': "
        "'axe'}}}]}},"
        "'cells': {"
        " 'west': {'min': [0, 0], 'max': [64, 64], 'needs': ['map'], 'objects': ["
        "  {'id': '%s', 'prefab': 'orc', 'at': [1, 1], 'components': {'a': {'tag': 'chest'}}},"
        "  {'id': 'sword', 'prefab': 'orc', 'at': [2, 2], 'components': {'b': {'tag': 'edge'},"
        "   'a': {'tag': 'sword', 'motto': '%s', 'skin': {'asset': 'skin'}}}}]},"
        " 'east': {'min': [64, 0], 'max': [128, 64]},"
        " 'hut': {'min': [100, 0], 'max': [110, 10]}}",
        prefab_points, chest_id, sword_motto);
}

static const double in_east[3] = {70, 5};

static void start(void) {
    stage_start(manifest_with(10, "sharp", "chest"), NULL);
    stage_trace_only("");
    stage_load("west");
    stage_load("east");
}

typedef struct saved_game {
    const void *bytes;
    size_t size;
} saved_game;

static saved_game save(void) {
    saved_game saved;
    REQUIRE_OK(assetd_record_export(stage.scene, ASSETD_RECORD_SAVE, &saved.bytes, &saved.size));
    write_file("saved", saved.bytes, saved.size);
    saved.bytes = read_file("saved", NULL);
    return saved;
}

/* With a new daemon and a new scene. */
static void load_with(const char *manifest, saved_game saved, const char *hooks) {
    stage_stop();
    stage_start(manifest, NULL);
    stage_trace_only(hooks);
    REQUIRE_OK(assetd_record_apply(stage.scene, saved.bytes, saved.size));
}

static assetd_asset cell_named(const char *name) {
    assetd_asset cell;
    REQUIRE_OK(assetd_cell_status(stage.scene, name, &cell));
    return cell;
}

static const char *skin_of(assetd_object object) {
    const void *skin;
    REQUIRE_OK(assetd_view(stage.client, stage_probe(object)->skin, &skin, NULL));
    return skin;
}

TEST(a_cell_that_nobody_changed_stores_nothing) {
    stage_start(manifest_with(10, "sharp", "chest"), NULL);
    stage_trace_only("");
    size_t empty = save().size;
    stage_load("west");
    REQUIRE(save().size == empty);
    stage_unload("west");
    REQUIRE(save().size == empty);
    stage_load("west");
    stage_probe(stage_find("west", "chest"))->points = 0;
    REQUIRE(save().size > empty);
    stage_stop();
}

TEST(a_patch_reaches_what_the_player_never_changed) {
    start();
    stage_probe(stage_find("west", "chest"))->motto = "looted";
    assetd_object orc = stage_spawn(stage_prefab("orc"), "pet");
    uint64_t pet = stage_object(orc).shared_id;
    REQUIRE_OK(assetd_move(stage.scene, stage_find("west", "sword"), in_east));
    load_with(manifest_with(20, "blunt", "chest"), save(), "problem");
    stage_load("east");
    probe *sword = stage_probe(stage_find("west", "sword"));
    REQUIRE(sword->points == 20 && strcmp(sword->motto, "blunt") == 0);
    stage_load("west");
    probe *chest = stage_probe(stage_find("west", "chest"));
    REQUIRE(chest->points == 20 && strcmp(chest->motto, "looted") == 0);
    REQUIRE_OK(assetd_find_shared(stage.scene, pet, &orc));
    REQUIRE(stage_probe(orc)->points == 20 && strcmp(stage_probe(orc)->tag, "pet") == 0);
    REQUIRE_TRACE("");
    stage_stop();
}

TEST(an_object_that_left_home_keeps_its_own_assets_and_not_its_homes) {
    start();
    assetd_object sword = stage_find("west", "sword");
    probe before = *stage_probe(sword);
    const char *bytes = skin_of(sword);
    stage_trace_only("awake spawn_server despawn_server destroy");
    REQUIRE_OK(assetd_move(stage.scene, sword, in_east));
    REQUIRE(stage_probe(sword)->skin.id == before.skin.id &&
            stage_probe(sword)->motto == before.motto);
    REQUIRE(stage_object(sword).cell.id == cell_named("east").id &&
            stage_object(sword).kind == ASSETD_SPAWN_MAPPED);
    REQUIRE(stage_object(sword).blueprint.id == cell_named("west").id &&
            stage_object(sword).node == 1);
    stage_unload("west");
    REQUIRE(skin_of(sword) == bytes && strcmp(stage_probe(sword)->motto, "sharp") == 0);
    /* The cell that it is in, its prefab and its skin. */
    FRAMES_UNTIL(daemon_number(&stage.daemon, "leases") == 3);
    stage_load("west");
    REQUIRE(stage_find("west", "sword").id == sword.id);
    REQUIRE_TRACE("despawn_server:a:chest destroy:a:chest awake:a:chest spawn_server:a:chest");
    stage_unload("west");
    stage_unload("east");
    REQUIRE_ERROR(assetd_find(stage.scene, "west", "sword", &sword), ASSETD_NOT_FOUND, "has moved");
    FRAMES_UNTIL(daemon_number(&stage.daemon, "leases") == 0);
    stage_load("east");
    ck_assert_str_eq(skin_of(stage_find("west", "sword")), "green");
    FRAMES_UNTIL(daemon_number(&stage.daemon, "leases") == 3);
    stage_stop();
}

static assetd_prefab orcs;

static void give_starter_item(const char *hook, const assetd_call *call) {
    if (!call || !stage_is(hook, call, "spawn_server", "chest"))
        return;
    stage_note(call->restored ? "restored" : "first");
    if (!call->restored && orcs.id != 0)
        stage_spawn_with(orcs, "item", (assetd_spawn_options){.parent = call->object});
    else if (!call->restored)
        ((probe *)call->self)->points = 99;
}

TEST_CASES(a_first_spawn_that_leaves_a_mark_is_never_repeated, 2) {
    stage_start(manifest_with(10, "sharp", "chest"), NULL);
    stage_trace_only("");
    orcs = _i == 0 ? stage_prefab("orc") : (assetd_prefab){0};
    stage.react = give_starter_item;
    stage_load("west");
    stage_probe(stage_find("west", "chest"))->points = 10;
    stage_unload("west");
    stage_load("west");
    saved_game saved = save();
    REQUIRE_OK(assetd_record_apply(stage.scene, saved.bytes, saved.size));
    stage_settle();
    REQUIRE(stage_info().objects == (_i == 0 ? 3 : 2) &&
            stage_probe(stage_find("west", "chest"))->points == 10);
    REQUIRE_OK(assetd_record_reset(stage.scene));
    stage_settle();
    REQUIRE_TRACE("first restored restored first");
    stage_stop();
}

static void note_restored(const char *hook, const assetd_call *call) {
    if (strcmp(hook, "spawn_client") == 0)
        stage_note(call->restored ? "restored" : "first");
}

TEST(a_client_tells_a_new_spawn_from_one_that_was_there_before_it_joined) {
    start();
    orcs = stage_prefab("orc");
    stage_spawn(orcs, "old");
    assetd_scene *server = stage.scene;
    stage_open(&(assetd_scene_options){.role = ASSETD_ROLE_CLIENT});
    for (assetd_record_kind kind = ASSETD_RECORD_JOIN; kind <= ASSETD_RECORD_CHANGES; kind++) {
        saved_game sent;
        REQUIRE_OK(assetd_record_export(server, kind, &sent.bytes, &sent.size));
        REQUIRE_OK(assetd_record_apply(stage.scene, sent.bytes, sent.size));
        stage.react = note_restored;
        stage_settle();
        stage.react = NULL;
        REQUIRE_OK(assetd_spawn(server, orcs, NULL, NULL));
    }
    REQUIRE_TRACE("restored first");
    assetd_object old;
    REQUIRE_OK(assetd_find_shared(stage.scene, 1, &old));
    REQUIRE_ERROR(assetd_move(stage.scene, old, in_east), ASSETD_DENIED, "only the server");
    assetd_scene_destroy(server);
    stage_stop();
}

TEST(a_flag_keeps_a_field_out_of_saves_or_away_from_clients) {
    static const assetd_field fields[] = {ASSETD_FIELD(probe, tag, TEXT, ASSETD_FIELD_SERVER_ONLY),
                                          ASSETD_FIELD(probe, points, I32, ASSETD_FIELD_NOT_SAVED),
                                          ASSETD_FIELD(probe, motto, TEXT, 0),
                                          ASSETD_FIELD(probe, skin, ASSET, 0)};
    REQUIRE(fields[0].size == 16 && fields[2].size == 0);
    stage_start_daemon(manifest_with(10, "sharp", "chest"), "");
    REQUIRE_OK(assetd_scene_create(
        stage.client, &(assetd_scene_options){.ignore_unknown_components = true}, &stage.scene));
    assetd_component_desc desc = {.name = "a",
                                  .size = sizeof(probe),
                                  .field_count = 1,
                                  .fields = &(assetd_field)ASSETD_FIELD(probe, points, I64, 0)};
    REQUIRE_ERROR(assetd_register(stage.scene, &desc, NULL), ASSETD_INVALID, "has 8 bytes, not 4");
    desc.fields = &(assetd_field)ASSETD_FIELD(probe, points, I32, 8);
    REQUIRE_ERROR(assetd_register(stage.scene, &desc, NULL), ASSETD_INVALID, "unknown flag");
    desc.fields = fields;
    desc.field_count = 4;
    REQUIRE_OK(assetd_register(stage.scene, &desc, &stage.a));
    stage_load("west");
    *stage_probe(stage_find("west", "chest")) =
        (probe){.tag = "password", .points = 1, .motto = "public"};
    for (int unloaded = 0; unloaded < 2; unloaded++) {
        saved_game join, saved = save();
        REQUIRE(memmem(saved.bytes, saved.size, "password", 8) &&
                !memmem(saved.bytes, saved.size, "points", 6));
        REQUIRE_OK(assetd_record_export(stage.scene, ASSETD_RECORD_JOIN, &join.bytes, &join.size));
        REQUIRE(memmem(join.bytes, join.size, "public", 6) &&
                !memmem(join.bytes, join.size, "password", 8));
        if (!unloaded)
            stage_unload("west");
    }
    stage_load("west");
    probe *chest = stage_probe(stage_find("west", "chest"));
    REQUIRE(chest->points == 10 && strcmp(chest->tag, "password") == 0);
    stage_stop();
}

TEST(a_move_finds_the_cell_under_it_and_bad_moves_are_refused) {
    start();
    stage_load("hut");
    assetd_asset cell;
    REQUIRE_OK(assetd_cell_at(stage.scene, (double[3]){64, 0, 99}, &cell));
    REQUIRE(cell.id == cell_named("east").id);
    REQUIRE_OK(assetd_cell_at(stage.scene, (double[3]){105, 5}, &cell));
    REQUIRE(cell.id == cell_named("hut").id);
    REQUIRE_ERROR(assetd_cell_at(stage.scene, (double[3]){128, 0}, &cell), ASSETD_NOT_FOUND,
                  "no active cell");
    orcs = stage_prefab("orc");
    assetd_object chest = stage_find("west", "chest"), hero = stage_spawn(orcs, "hero");
    REQUIRE_OK(assetd_move(stage.scene, chest, (double[3]){-5}));
    REQUIRE_OK(assetd_move(stage.scene, hero, in_east));
    REQUIRE(stage_object(chest).cell.id == cell_named("west").id &&
            stage_object(hero).cell.id == 0);
    REQUIRE_ERROR(assetd_move(stage.scene, chest, (double[3]){__builtin_nan("")}), ASSETD_INVALID,
                  "finite");
    REQUIRE_OK(assetd_enable(stage.scene, hero, false));
    stage_trace_only("enable disable");
    REQUIRE_OK(assetd_set_parent(stage.scene, chest, hero));
    REQUIRE_ERROR(assetd_set_parent(stage.scene, hero, chest), ASSETD_INVALID, "descendant");
    REQUIRE_OK(assetd_set_parent(stage.scene, chest, (assetd_object){0}));
    REQUIRE_TRACE("disable:a:chest enable:a:chest");
    REQUIRE(stage_object(chest).cell.id == cell_named("east").id &&
            stage_object(chest).at[0] == 70);
    assetd_object spark = stage_spawn_with(orcs, "spark", (assetd_spawn_options){.local = true});
    REQUIRE_ERROR(assetd_set_parent(stage.scene, chest, spark), ASSETD_INVALID, "local");
    stage_stop();
}

static void run_east(const char *hook, const assetd_call *call) {
    if (call && stage_is(hook, call, "awake", "chest"))
        REQUIRE_ERROR(assetd_move(call->scene, call->object, in_east), ASSETD_PENDING,
                      "not in play");
    if (call && stage_is(hook, call, "spawn_server", "chest")) {
        REQUIRE_OK(assetd_move(call->scene, call->object, in_east));
        REQUIRE_OK(assetd_level_unload(assetd_scene_world(call->scene), "west"));
        assetd_find_cell(stage.client, "west");
    }
}

TEST(an_object_that_leaves_during_its_cells_activation_gets_all_of_its_hooks) {
    stage_start(manifest_with(10, "sharp", "chest"),
                &(assetd_scene_options){.activation_steps = 1});
    stage_trace_only("");
    stage_load("east");
    stage.react = run_east;
    stage_trace_only("start");
    REQUIRE_OK(assetd_level_load(assetd_scene_world(stage.scene), "west"));
    while (assetd_scene_wait(stage.scene, -1) == ASSETD_PENDING)
        stage_frame();
    REQUIRE_TRACE("start:a:chest start:a:sword start:b:edge");
    stage_trace_only("update");
    stage_frame();
    REQUIRE_TRACE("update:a:chest");
    stage_stop();
}

TEST(a_reference_to_an_object_that_is_away_can_be_cleared) {
    start();
    assetd_object hero = stage_spawn(stage_prefab("orc"), "hero");
    stage_probe(hero)->target = stage_find("west", "chest");
    load_with(manifest_with(10, "sharp", "chest"), save(), "");
    stage_settle();
    REQUIRE_OK(assetd_find_shared(stage.scene, 1, &hero));
    REQUIRE(stage_probe(hero)->target.id != 0 &&
            !assetd_alive(stage.scene, stage_probe(hero)->target));
    stage_probe(hero)->target.id = 0;
    stage_load("west");
    REQUIRE(stage_probe(hero)->target.id == 0);
    stage_stop();
}

static void check_problem(const char *hook, const assetd_call *call) {
    if (!call && strcmp(hook, "problem") == 0)
        REQUIRE(strstr(stage.last_message, "cell \"west\"") &&
                strstr(stage.last_message, "\"chest\""));
}

TEST(an_object_that_a_patch_renamed_is_reported_and_stays_in_the_record) {
    start();
    assetd_object chest = stage_find("west", "chest");
    stage_probe(chest)->motto = "looted";
    stage_spawn_with(stage_prefab("orc"), "gem", (assetd_spawn_options){.parent = chest});
    load_with(manifest_with(10, "sharp", "box"), save(), "problem");
    stage.react = check_problem;
    stage_load("west");
    REQUIRE_TRACE("problem:orc problem:west");
    load_with(manifest_with(10, "sharp", "chest"), save(), "problem");
    stage_load("west");
    REQUIRE(stage_info().objects == 3 &&
            strcmp(stage_probe(stage_find("west", "chest"))->motto, "looted") == 0);
    stage_stop();
}

TEST(the_sample_of_version_2_loads_and_is_what_is_written_today) {
    start();
    assetd_object rider = stage_spawn_with(stage_prefab("rider"), "hero",
                                           (assetd_spawn_options){.at = {70, 5}}),
                  axe;
    assetd_object chest = stage_find("west", "chest");
    REQUIRE_OK(assetd_find_child(stage.scene, rider, "axe", &axe));
    REQUIRE_OK(assetd_set_parent(stage.scene, axe, (assetd_object){0}));
    REQUIRE_OK(assetd_set_parent(stage.scene, stage_find("west", "sword"), rider));
    REQUIRE_OK(assetd_move(stage.scene, chest, (double[3]){9, 8}));
    REQUIRE_OK(assetd_enable(stage.scene, chest, false));
    REQUIRE_OK(assetd_enable_component(stage.scene, stage_find("west", "sword"), stage.b, false));
    stage_probe(chest)->points = 0;
    stage_probe(chest)->target = axe;
    saved_game today = save(), sample;
    if (getenv("WRITE_SAMPLE"))
        write_file(in_source("tests/samples/record-2.bin"), today.bytes, today.size);
    sample.bytes = read_file(in_source("tests/samples/record-2.bin"), &sample.size);
    REQUIRE(sample.size == today.size && memcmp(sample.bytes, today.bytes, today.size) == 0);
    load_with(manifest_with(10, "sharp", "chest"), sample, "problem");
    stage_load("west");
    stage_load("east");
    stage_settle();
    REQUIRE_OK(assetd_find_shared(stage.scene, 1, &rider));
    chest = stage_find("west", "chest");
    axe = stage_probe(rider)->target;
    REQUIRE(stage_probe(chest)->points == 0 && stage_probe(chest)->target.id == axe.id);
    REQUIRE(!stage_object(chest).enabled && stage_object(chest).at[1] == 8);
    REQUIRE(stage_object(axe).cell.id == cell_named("east").id && stage_object(axe).parent.id == 0);
    REQUIRE(stage_object(stage_find("west", "sword")).parent.id == rider.id &&
            stage_info().objects == 4);
    stage_trace_only("update");
    stage_frame();
    REQUIRE(!strstr(stage_take_trace(), "edge"));
    stage_stop();
}
