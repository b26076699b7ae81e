/* A cell's objects: activation, teardown, and all that can interrupt them. */
#include "support/stage.h"

static const char manifest[] =
    "'prefabs': {"
    " 'orc': {'components': {'a': {'tag': 'orc', 'points': 10, 'motto': 'waagh',"
    "                              'skin': {'asset': 'skin'}}}},"
    " 'arrow': {'pool': {'warm': 1}, 'components': {'a': {'tag': 'arrow'}}},"
    " 'odd': {'components': {'a': {'speed': 1}}}},"
    "'cells': {"
    " 'camp': {'min': [0, 0], 'max': [64, 64], 'needs': ['map'], 'pools': ['arrow'], 'objects': ["
    "  {'id': 'x', 'prefab': 'orc', 'at': [3, 4], 'components': {'b': {'tag': 'x'},"
    "              'a': {'tag': 'x', 'points': 50, 'target': {'object': 'y'}}}},"
    "  {'id': 'y', 'prefab': 'orc', 'components': {'a': {'tag': 'y', 'target': {'object': 'x'}}}},"
    "  {'id': 'marker', 'at': [9, 9]}]},"
    " 'cave': {'objects': [{'id': 'z', 'prefab': 'orc', 'components': {'a': {'tag': 'z'}}}]},"
    " 'ruin': {'objects': [{'id': 'fine', 'prefab': 'orc'},"
    "                      {'id': 'bad', 'prefab': 'orc', 'components': {'a': {'points': 1e12}}}]},"
    " 'bog': {'pools': ['odd']}}";

static assetd_world *world(void) {
    return assetd_scene_world(stage.scene);
}

static void check_references(const char *hook, const assetd_call *call) {
    if (call && stage_is(hook, call, "awake", "y"))
        REQUIRE(stage_probe(((probe *)call->self)->target)->target.id == call->object.id);
    if (call && stage_is(hook, call, "awake", "y"))
        ((probe *)call->self)->points = -1;
    if (call && stage_is(hook, call, "spawn_server", "x"))
        REQUIRE(call->kind == ASSETD_SPAWN_MAPPED && call->at[0] == 3 && call->at[1] == 4);
    if (call && stage_is(hook, call, "despawn_server", "x"))
        REQUIRE(call->reason == ASSETD_DESPAWN_CELL_UNLOADED);
    if (call && stage_is(hook, call, "destroy", "y"))
        REQUIRE_OK(assetd_view(stage.client, ((probe *)call->self)->skin, NULL, NULL));
}

TEST_CASES(a_cell_comes_and_goes_in_stages_under_any_budget, 2) {
    uint32_t steps = _i == 0 ? 1 : 1000;
    stage_start(manifest,
                &(assetd_scene_options){.activation_steps = steps, .teardown_steps = steps});
    stage.react = check_references;
    stage_load("camp");
    REQUIRE_TRACE("awake:a:arrow awake:a:x awake:a:y awake:b:x enable:a:x enable:a:y enable:b:x "
                  "spawn_server:a:x spawn_server:a:y spawn_server:b:x spawn_client:a:x "
                  "spawn_client:a:y spawn_client:b:x active:camp start:a:x start:a:y start:b:x "
                  "update:a:x update:a:y update:b:x late_update:a:x late_update:a:y "
                  "late_update:b:x");
    REQUIRE(stage_probe(stage_find("camp", "x"))->points == 50);
    REQUIRE(stage_probe(stage_find("camp", "y"))->points == 10);
    stage_trace_only("despawn_server despawn_client disable destroy gone");
    stage_unload("camp");
    REQUIRE_TRACE("despawn_server:a:x despawn_server:b:x despawn_client:a:x despawn_client:b:x "
                  "disable:a:x disable:b:x destroy:a:x destroy:b:x despawn_server:a:y "
                  "despawn_client:a:y disable:a:y destroy:a:y destroy:a:arrow gone:camp");
    FRAMES_UNTIL(daemon_number(&stage.daemon, "leases") == 0);
    stage_stop();
}

TEST(a_focus_brings_a_cell_and_an_object_leads_to_what_was_authored) {
    stage_start(manifest, &(assetd_scene_options){.grace_ms = -1});
    stage_trace_only("active gone");
    REQUIRE_OK(assetd_focus_set(world(), 0, &(assetd_focus){.at = {70, 0}, .radius = 10}));
    stage_settle();
    assetd_object_info info = stage_object(stage_find("camp", "marker"));
    assetd_node node;
    REQUIRE_OK(assetd_blueprint_node(stage.client, info.blueprint, info.node, &node));
    REQUIRE(strcmp(node.id, "marker") == 0 && info.at[1] == 9 && *info.prefab == '\0');
    REQUIRE_OK(assetd_member_find(stage.client, info.cell, "map", &(assetd_asset){0}));
    REQUIRE_OK(assetd_focus_set(world(), 0, &(assetd_focus){.at = {700, 0}, .radius = 10}));
    stage_settle();
    REQUIRE_TRACE("active:camp gone:camp");
    REQUIRE_ERROR(assetd_find(stage.scene, "camp", "x", &(assetd_object){0}), ASSETD_NOT_FOUND,
                  "not active");
    stage_stop();
}

TEST(a_map_editors_properties_need_no_component) {
    stage_start_daemon("'cells': {}", "");
    daemon_stop(&stage.daemon);
    assetd_disconnect(stage.client);
    write_text("content/town.tmx",
               "<map orientation='orthogonal' width='1' height='1' tilewidth='8' tileheight='8'>"
               "<objectgroup><object id='7' class='door' x='1' y='2'><properties>"
               "<property name='locked' type='bool' value='true'/>"
               "</properties></object></objectgroup></map>");
    stage.daemon = daemon_start("--mount content --manifest content/town.tmx");
    stage.client = daemon_connect(&stage.daemon);
    stage_open(NULL);
    stage_trace_only("active");
    REQUIRE_OK(assetd_focus_set(world(), 0, &(assetd_focus){.radius = 10}));
    stage_settle();
    assetd_object_info info = stage_object(stage_find(strchr(stage_take_trace(), ':') + 1, "7"));
    assetd_value value;
    REQUIRE_OK(assetd_blueprint_value(stage.client, info.blueprint, info.node, 0, &value));
    if (value.kind == ASSETD_VALUE_COMPONENT)
        REQUIRE_OK(assetd_blueprint_value(stage.client, info.blueprint, info.node, 1, &value));
    REQUIRE(strcmp(value.field, "locked") == 0 && value.integer == 1);
    stage_stop();
}

TEST(an_object_leaves_with_its_cell_or_is_kept_across_levels) {
    stage_start(manifest, NULL);
    stage_trace_only("");
    assetd_prefab arrow = stage_prefab("arrow"), orc = stage_prefab("orc");
    stage_load("cave");
    assetd_asset cave;
    REQUIRE_OK(assetd_cell_status(stage.scene, "cave", &cave));
    assetd_object kept = stage_spawn(arrow, "kept"), z = stage_find("cave", "z"), clone;
    assetd_object owned = stage_spawn_with(arrow, "owned", (assetd_spawn_options){.cell = cave});
    assetd_object held = stage_spawn_with(arrow, "held", (assetd_spawn_options){.parent = z});
    REQUIRE_OK(assetd_clone(stage.scene, z, &(assetd_spawn_options){0}, &clone));
    stage_unload("cave");
    REQUIRE(assetd_alive(stage.scene, kept) && !assetd_alive(stage.scene, owned) &&
            !assetd_alive(stage.scene, held));
    /* The clone borrows nothing from the cell that has gone, and the mapped orc is in no pool. */
    REQUIRE_OK(assetd_view(stage.client, stage_probe(clone)->skin, NULL, NULL));
    REQUIRE(strcmp(stage_probe(clone)->motto, "waagh") == 0 && stage_info().idle == 2);
    REQUIRE_ERROR(assetd_spawn(stage.scene, orc, &(assetd_spawn_options){.cell = cave}, NULL),
                  ASSETD_STALE, "has left");
    stage_stop();
}

static assetd_prefab arrows;

static void meddle(const char *hook, const assetd_call *call) {
    if (call && stage_is(hook, call, "awake", "x") && *(const char *)call->user == 'a')
        REQUIRE_OK(assetd_despawn(call->scene, stage_find("camp", "y")));
    if (call && stage_is(hook, call, "enable", "x") && *(const char *)call->user == 'a')
        stage_spawn_with(arrows, "held", (assetd_spawn_options){.parent = call->object});
}

TEST(what_hooks_spawn_in_a_cell_waits_for_it_and_what_they_despawn_gets_no_more) {
    stage_start(manifest, &(assetd_scene_options){.activation_steps = 1});
    arrows = stage_prefab("arrow");
    stage.react = meddle;
    stage_trace_only("awake destroy active start update");
    stage_load("camp");
    REQUIRE_TRACE("awake:a:x awake:b:x active:camp start:a:x start:b:x start:a:held update:a:x "
                  "update:a:held update:b:x");
    stage_stop();
}

static void look_for_y(const char *hook, const assetd_call *call) {
    assetd_object y;
    if (call && strcmp(hook, "awake") == 0)
        ((probe *)call->self)->built = 1;
    if (call && stage_is(hook, call, "update", "kept") &&
        assetd_find(call->scene, "camp", "y", &y) == ASSETD_OK)
        REQUIRE(++stage_probe(y)->built > 1);
}

TEST(other_objects_cannot_find_a_mapped_one_before_its_awake) {
    stage_start(manifest, &(assetd_scene_options){.activation_steps = 1});
    stage_trace_only("");
    stage_spawn(stage_prefab("arrow"), "kept");
    stage.react = look_for_y;
    stage_load("camp");
    REQUIRE(stage_probe(stage_find("camp", "y"))->built > 1);
    stage_stop();
}

TEST(a_cell_that_does_not_fit_or_load_fails_with_its_cause_while_others_carry_on) {
    stage_start(manifest, NULL);
    for (const char *const *name = (const char *[]){"ruin", "bog", "nowhere", "cave", NULL}; *name;
         name++)
        REQUIRE_OK(assetd_level_load(world(), *name));
    stage_trace_only("awake destroy");
    stage_settle();
    REQUIRE_TRACE("awake:a:z");
    REQUIRE_ERROR(assetd_cell_status(stage.scene, "ruin", NULL), ASSETD_MISMATCH,
                  "cell \"ruin\", object \"bad\" (prefab \"orc\"): component \"a\", field "
                  "\"points\": 1000000000000 is out of range");
    REQUIRE_ERROR(assetd_cell_status(stage.scene, "bog", NULL), ASSETD_MISMATCH,
                  "cell \"bog\": prefab \"odd\": component \"a\", field \"speed\"");
    REQUIRE_ERROR(assetd_cell_status(stage.scene, "nowhere", NULL), ASSETD_NOT_FOUND, "nowhere");
    REQUIRE(stage_info().objects == 1);
    stage_unload("ruin");
    stage_unload("bog");
    FRAMES_UNTIL(daemon_number(&stage.daemon, "leases") == 1);
    stage_stop();
}

static int open_hooks[4];

/* Each hook that opens something comes once before the one that closes it. */
static void require_balance(const char *hook, const assetd_call *call) {
    static const char *const pairs[4][2] = {{"awake", "destroy"},
                                            {"enable", "disable"},
                                            {"spawn_server", "despawn_server"},
                                            {"spawn_client", "despawn_client"}};
    for (int i = 0; call && i < 4; i++) {
        int change = (strcmp(hook, pairs[i][0]) == 0) - (strcmp(hook, pairs[i][1]) == 0);
        int *built = &((probe *)call->self)->built;
        REQUIRE(change == 0 || (*built >> i & 1) == (change < 0));
        *built ^= (change != 0) << i;
        open_hooks[i] += change;
    }
    if (strcmp(hook, "update") == 0)
        REQUIRE(((probe *)call->self)->built == 15);
}

static void require_open_hooks(int count) {
    for (int i = 0; i < 4; i++)
        REQUIRE(open_hooks[i] == count);
}

TEST(reversing_at_any_step_leaks_nothing_and_spawns_nothing_twice) {
    stage_start(manifest, &(assetd_scene_options){.activation_steps = 1, .teardown_steps = 1});
    stage_trace_only("");
    stage.react = require_balance;
    bool was_active = false;
    for (int steps = 0; !was_active; steps++) {
        REQUIRE_OK(assetd_level_load(world(), "camp"));
        FRAMES_UNTIL(stage_info().idle == 1);
        for (int i = 0; i < steps; i++)
            stage_frame();
        was_active = assetd_cell_status(stage.scene, "camp", NULL) == ASSETD_OK;
        /* The daemon's answer is waiting when the next frame runs. */
        REQUIRE_OK(assetd_level_unload(world(), "camp"));
        REQUIRE_OK(assetd_pump(stage.client, 0));
        REQUIRE_OK(assetd_stat(stage.client, "map", &(assetd_entry){0}));
        if (steps % 2 == 1) {
            for (int i = 0; i < steps % 7; i++)
                stage_frame();
            REQUIRE_OK(assetd_level_load(world(), "camp"));
            stage_settle();
            REQUIRE(stage_info().objects == 3 && open_hooks[1] == 3);
            REQUIRE_OK(assetd_level_unload(world(), "camp"));
        }
        stage_settle();
        require_open_hooks(0);
        REQUIRE(stage_info().objects == 0 && stage_info().idle == 0);
    }
    FRAMES_UNTIL(daemon_number(&stage.daemon, "leases") == 0);
    stage_stop();
}

TEST(levels_a_b_a_in_quick_succession_leave_each_object_of_a_once) {
    stage_start(manifest, &(assetd_scene_options){.activation_steps = 2, .teardown_steps = 1});
    stage_trace_only("");
    stage.react = require_balance;
    stage_load("cave");
    for (int frames = 0; frames < 16; frames++) {
        for (int turn = 0; turn < 2; turn++) {
            REQUIRE_OK(assetd_level_unload(world(), turn == 0 ? "cave" : "camp"));
            REQUIRE_OK(assetd_level_load(world(), turn == 0 ? "camp" : "cave"));
            int left = frames;
            FRAMES_UNTIL(left-- == 0);
        }
        stage_settle();
        require_open_hooks(1);
        REQUIRE(stage_info().objects == 1 && assetd_alive(stage.scene, stage_find("cave", "z")));
    }
    stage_stop();
}

TEST(destroying_the_scene_at_any_step_of_an_activation_closes_every_hook) {
    stage_start_daemon(manifest, "");
    stage_trace_only("");
    stage.react = require_balance;
    bool was_active = false;
    for (int steps = 0; !was_active; steps++) {
        stage_open(&(assetd_scene_options){.activation_steps = 1});
        REQUIRE_OK(assetd_level_load(world(), "camp"));
        FRAMES_UNTIL(stage_info().idle == 1);
        for (int i = 0; i < steps; i++)
            stage_frame();
        was_active = assetd_cell_status(stage.scene, "camp", NULL) == ASSETD_OK;
        stage_close();
        require_open_hooks(0);
    }
    stage_stop();
}

TEST(nothing_spawns_twice_after_the_daemon_is_killed_and_restarted) {
    stage_start(manifest, NULL);
    stage_load("camp");
    assetd_prefab orc = stage_prefab("orc");
    assetd_object x = stage_find("camp", "x");
    stage_trace_only("awake spawn_server despawn_server destroy active gone changed failed");
    daemon_kill(&stage.daemon);
    FRAMES_UNTIL(assetd_pump(stage.client, 0) == ASSETD_PENDING);
    stage_spawn(orc, "meanwhile");
    daemon_restart(&stage.daemon);
    stage_load("cave");
    stage_settle();
    REQUIRE_TRACE("awake:a:orc spawn_server:a:meanwhile awake:a:z spawn_server:a:z active:cave");
    const void *skin;
    REQUIRE_OK(assetd_view(stage.client, stage_probe(x)->skin, &skin, NULL));
    ck_assert_str_eq(skin, "green");
    stage_unload("camp");
    REQUIRE(!assetd_alive(stage.scene, x));
    stage_stop();
}

static const char *cave_with(const char *points) {
    return format(
        "'cells': {'cave': {'objects': [{'id': 'z', 'components': {'a': {'points': %s}}}]}}",
        points);
}

static bool changed;

static void note_change(const char *hook, const assetd_call *call) {
    changed |= !call && strcmp(hook, "changed") == 0;
}

TEST(a_changed_cell_stays_until_the_game_reloads_it_and_a_failed_one_is_tried_again) {
    stage_start_daemon(cave_with("'many'"), "--set content.watch=on");
    stage_open(NULL);
    stage.react = note_change;
    stage_trace_only("active gone changed failed");
    REQUIRE_OK(assetd_level_load(world(), "cave"));
    stage_settle();
    REQUIRE_TEXT(stage.last_message, "the value is a text");
    stage_write_manifest(cave_with("1"));
    assetd_asset cave;
    FRAMES_UNTIL(assetd_cell_status(stage.scene, "cave", &cave) == ASSETD_OK);
    stage_write_manifest(cave_with("2"));
    FRAMES_UNTIL(changed);
    REQUIRE(stage_probe(stage_find("cave", "z"))->points == 1);
    REQUIRE_OK(assetd_cell_reload(world(), cave));
    stage_settle();
    REQUIRE(stage_probe(stage_find("cave", "z"))->points == 2);
    REQUIRE_TRACE("failed:cave active:cave changed:cave gone:cave active:cave");
    stage_stop();
}

static bool has_event(const char *name) {
    return strcmp(stage_take_trace(), name) == 0;
}

TEST(a_cell_whose_new_values_do_not_fit_stays_as_it_was_until_they_do) {
    stage_start_daemon(cave_with("1"), "--set content.watch=on");
    stage_open(NULL);
    stage_trace_only("gone changed failed");
    stage_load("cave");
    assetd_object z = stage_find("cave", "z");
    stage_write_manifest(cave_with("'many'"));
    FRAMES_UNTIL(has_event("failed:cave"));
    REQUIRE_TEXT(stage.last_message,
                 "object \"z\": component \"a\", field \"points\": the value is a text");
    stage_settle();
    assetd_asset cave;
    REQUIRE_OK(assetd_cell_status(stage.scene, "cave", &cave));
    REQUIRE(stage_probe(z)->points == 1);
    stage_write_manifest(cave_with("3"));
    FRAMES_UNTIL(has_event("changed:cave"));
    REQUIRE_OK(assetd_cell_reload(world(), cave));
    stage_settle();
    REQUIRE(stage_probe(stage_find("cave", "z"))->points == 3);
    FRAMES_UNTIL(daemon_number(&stage.daemon, "leases") == 1);
    stage_stop();
}

static const char *arrows_with(int points) {
    return format("'prefabs': {'arrow': {'components': {'a': {'points': %d}}}}, 'cells': {'camp': "
                  "{'pools': ['arrow']}}",
                  points);
}

TEST(the_game_hears_of_an_edited_prefab_and_takes_it_up_while_a_cell_holds_the_old_one) {
    stage_start_daemon(arrows_with(1), "--set content.watch=on");
    stage_open(NULL);
    stage_trace_only("prefab");
    stage_load("camp");
    assetd_prefab old = stage_prefab("arrow");
    stage_write_manifest(arrows_with(2));
    FRAMES_UNTIL(has_event("prefab:arrow"));
    REQUIRE(stage_probe(stage_spawn(stage_prefab("arrow"), "new"))->points == 2);
    REQUIRE(stage_probe(stage_spawn(old, "old"))->points == 1);
    REQUIRE_TRACE("");
    stage_stop();
}

static void require_true_copy(assetd_object clone) {
    const void *skin;
    REQUIRE_OK(assetd_view(stage.client, stage_probe(clone)->skin, &skin, NULL));
    const probe *added = assetd_component(stage.scene, clone, stage.b);
    REQUIRE(strcmp(skin, "hills") == 0 && stage_probe(clone)->points == 3);
    REQUIRE(added && strcmp(added->motto, "extra") == 0);
}

TEST_CASES(a_clone_has_what_a_map_or_a_parent_prefab_added_to_its_original, 4) {
    static const char item[] = "{'id': 'item', 'prefab': 'orc', 'components': {'b': {'motto': "
                               "'extra'}, 'a': {'skin': {'asset': 'map'}}}}";
    stage_start(format("'prefabs': {'orc': {'components': {'a': {'skin': {'asset': 'skin'}}}}, "
                       "'bag': {'children': [%s]}},"
                       "'cells': {'cave': {'objects': [%s]}}",
                       item, item),
                &(assetd_scene_options){.persistent = _i / 2 ? 0 : -1});
    stage_trace_only("problem");
    stage_prefab("orc");
    stage_load("cave");
    assetd_object original = stage_find("cave", "item"), clone;
    if (_i % 2) {
        assetd_spawn_options local = {.local = true};
        REQUIRE_OK(assetd_spawn(stage.scene, stage_prefab("bag"), &local, &original));
        REQUIRE_OK(assetd_find_child(stage.scene, original, "item", &original));
    }
    stage_probe(original)->points = 3;
    REQUIRE_OK(assetd_clone(stage.scene, original, &(assetd_spawn_options){0}, &clone));
    require_true_copy(clone);
    stage_unload("cave");
    require_true_copy(clone);
    const void *bytes;
    size_t size;
    REQUIRE_OK(assetd_record_export(stage.scene, ASSETD_RECORD_SAVE, &bytes, &size));
    REQUIRE_OK(assetd_record_apply(stage.scene, bytes, size));
    stage_settle();
    REQUIRE_OK(assetd_find_shared(stage.scene, 1, &clone));
    require_true_copy(clone);
    REQUIRE_TRACE("");
    stage_stop();
}

TEST(a_scene_may_ignore_the_components_that_it_has_not_registered) {
    stage_start("'prefabs': {'orc': {'components': {'a': {'points': 1}, 'sprite': {'frame': 2}}}},"
                "'cells': {'cave': {'objects': [{'id': 'z', 'prefab': 'orc'}]},"
                " 'ruin': {'objects': [{'id': 'z', 'components': {'a': {'piunts': 1}}}]}}",
                &(assetd_scene_options){.ignore_unknown_components = true});
    stage_load("cave");
    REQUIRE(stage_probe(stage_find("cave", "z"))->points == 1);
    REQUIRE(stage_probe(stage_spawn(stage_prefab("orc"), "x"))->points == 1);
    REQUIRE_OK(assetd_level_load(world(), "ruin"));
    stage_settle();
    REQUIRE_ERROR(assetd_cell_status(stage.scene, "ruin", NULL), ASSETD_MISMATCH, "piunts");
    stage_stop();
}
