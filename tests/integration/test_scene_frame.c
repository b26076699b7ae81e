/* The order of a frame: phases, fixed steps, added phases and deferred calls. */
#include "support/stage.h"

static const char manifest[] =
    "'prefabs': {'one': {'components': {'a': {'tag': 'p'}}},"
    "            'two': {'components': {'b': {'tag': 'p'}, 'a': {'tag': 'p'}}},"
    "            'first': {'components': {'z': {'tag': 'p'}}},"
    "            'crowd': {'components': {'many': {}}}}";

static assetd_prefab one;

static void start(const assetd_scene_options *options, const char *hooks) {
    stage_start(manifest, options);
    one = stage_prefab("one");
    stage_trace_only(hooks);
}

static void frame(uint64_t delta_ns) {
    REQUIRE_OK(assetd_frame(stage.scene, delta_ns));
}

static void note_user(const assetd_call *call) {
    stage_note(call->user);
}

static void defer(assetd_object object, assetd_when when, uint64_t delay_ns, const char *note) {
    assetd_deferred call = {
        .hook = note_user, .user = (void *)note, .when = when, .delay_ns = delay_ns};
    REQUIRE_OK(assetd_defer(stage.scene, object, &call));
}

TEST(a_frame_runs_start_then_fixed_steps_then_update_then_late_update) {
    start(NULL, "start fixed_update update late_update");
    stage_spawn(one, "x");
    frame(2 * STEP_NS + 1);
    REQUIRE_TRACE("start:a:x fixed_update:a:x fixed_update:a:x update:a:x late_update:a:x");
    frame(STEP_NS - 2);
    REQUIRE_TRACE("update:a:x late_update:a:x");
    frame(1);
    REQUIRE_TRACE("fixed_update:a:x update:a:x late_update:a:x");
    stage_stop();
}

TEST(types_run_by_order_then_name_and_objects_in_the_order_of_their_spawns) {
    start(NULL, "start update");
    assetd_component_desc first = stage_desc("z");
    first.order = -1;
    REQUIRE_OK(assetd_register(stage.scene, &first, NULL));
    assetd_prefab two = stage_prefab("two"), early = stage_prefab("first");
    assetd_object x = stage_spawn(two, "x");
    stage_spawn(one, "y");
    REQUIRE_OK(assetd_spawn(stage.scene, early, NULL, NULL));
    frame(0);
    REQUIRE_TRACE("start:z:p start:a:x start:a:y start:b:p update:z:p update:a:x update:a:y "
                  "update:b:p");
    /* The same instance comes back from the pool, and goes to the end. */
    REQUIRE_OK(assetd_despawn(stage.scene, x));
    stage_spawn(two, "w");
    frame(0);
    REQUIRE_TRACE("update:z:p update:a:y update:a:w update:b:p");
    stage_stop();
}

static void spawn_in_first_fixed_update(const char *hook, const assetd_call *call) {
    if (stage_is(hook, call, "fixed_update", "x") && ((probe *)call->self)->points++ == 0)
        stage_spawn(one, "y");
}

TEST_CASES(an_object_spawned_in_a_phase_joins_the_next_at_any_frame_rate, 3) {
    start(NULL, "fixed_update");
    stage.react = spawn_in_first_fixed_update;
    stage_spawn(one, "x");
    int frames = (int[]){1, 3, 24}[_i];
    for (int i = 0; i < frames; i++)
        frame(3 * STEP_NS / (uint64_t)frames);
    REQUIRE_TRACE(
        "fixed_update:a:x fixed_update:a:x fixed_update:a:y fixed_update:a:x fixed_update:a:y");
    stage_stop();
}

TEST(catching_up_has_a_cap_and_the_dropped_time_is_counted) {
    start(&(assetd_scene_options){.max_fixed_steps = 3}, "");
    frame(10 * STEP_NS + 7);
    assetd_scene_info info = stage_info();
    REQUIRE(info.fixed_steps == 3 && info.dropped_ns == 7 * STEP_NS && info.leftover_ns == 7);
    REQUIRE_ERROR(assetd_frame(stage.scene, (uint64_t)-5), ASSETD_INVALID, "negative");
    stage_close();
    stage_open(&(assetd_scene_options){.max_fixed_steps = -1});
    frame(1000 * STEP_NS);
    REQUIRE(stage_info().fixed_steps == 1000 && stage_info().dropped_ns == 0);
    stage_stop();
}

TEST(the_number_of_fixed_steps_is_exact_after_ten_years) {
    const uint64_t step_ns = 3600 * NS_PER_S + 7, delta_ns = 86400 * NS_PER_S + 1;
    start(&(assetd_scene_options){.fixed_step_ns = step_ns, .max_fixed_steps = -1}, "");
    for (int day = 0; day < 3653; day++)
        frame(delta_ns);
    assetd_scene_info info = stage_info();
    REQUIRE(info.time_ns == 3653 * delta_ns && info.fixed_steps == info.time_ns / step_ns);
    frame(step_ns - info.leftover_ns - 1);
    REQUIRE(stage_info().fixed_steps == info.fixed_steps);
    frame(1);
    REQUIRE(stage_info().fixed_steps == info.fixed_steps + 1);
    stage_stop();
}

static void add_phase(const char *name, assetd_phase_place place, int32_t order) {
    assetd_phase_desc desc = {
        .name = name, .place = place, .order = order, .run = note_user, .user = (void *)name};
    REQUIRE_OK(assetd_phase_set(stage.scene, &desc));
}

TEST(added_phases_and_deferred_calls_run_in_their_places) {
    start(NULL, "start fixed_update update late_update");
    add_phase("render", ASSETD_PHASE_AFTER_LATE_UPDATE, 0);
    add_phase("collide", ASSETD_PHASE_AFTER_FIXED_UPDATE, 1);
    add_phase("physics", ASSETD_PHASE_AFTER_FIXED_UPDATE, 0);
    add_phase("input", ASSETD_PHASE_AFTER_UPDATE, 0);
    add_phase("input", ASSETD_PHASE_BEFORE_FIXED_STEPS, 0);
    add_phase("think", ASSETD_PHASE_BEFORE_FIXED_UPDATE, 0);
    add_phase("net", ASSETD_PHASE_BEFORE_UPDATE, 0);
    add_phase("animate", ASSETD_PHASE_AFTER_UPDATE, 0);
    assetd_object x = stage_spawn(one, "x");
    defer(x, ASSETD_WHEN_END_OF_FRAME, 0, "end");
    defer(x, ASSETD_WHEN_DELAY, STEP_NS, "delay");
    defer(x, ASSETD_WHEN_FIXED_STEP, 0, "step");
    frame(STEP_NS);
    REQUIRE_TRACE("start:a:x input think fixed_update:a:x physics collide step net update:a:x "
                  "delay animate late_update:a:x render end");
    stage_stop();
}

TEST(an_added_phase_calls_its_types_in_their_order) {
    start(NULL, "");
    stage_spawn(stage_prefab("two"), "x");
    assetd_phase_hook hooks[] = {{.type = stage.b, .all = note_user},
                                 {.type = stage.a, .each = note_user}};
    assetd_phase_desc desc = {
        .name = "draw", .place = ASSETD_PHASE_AFTER_LATE_UPDATE, .hooks = hooks, .hook_count = 2};
    REQUIRE_OK(assetd_phase_set(stage.scene, &desc));
    frame(0);
    REQUIRE_TRACE("a b");
    hooks[0].each = note_user;
    REQUIRE_ERROR(assetd_phase_set(stage.scene, &desc), ASSETD_INVALID, "one of `each` and `all`");
    hooks[0] = hooks[1];
    REQUIRE_ERROR(assetd_phase_set(stage.scene, &desc), ASSETD_INVALID, "\"a\" is listed twice");
    stage_stop();
}

TEST(delayed_calls_run_once_when_due_and_soonest_first) {
    start(NULL, "");
    assetd_object x = stage_spawn(one, "x");
    defer(x, ASSETD_WHEN_DELAY, 30, "late");
    defer(x, ASSETD_WHEN_DELAY, 20, "soon");
    defer(x, ASSETD_WHEN_DELAY, 20, "too");
    defer(x, ASSETD_WHEN_DELAY, UINT64_MAX, "never");
    frame(19);
    REQUIRE_TRACE("");
    frame(11);
    frame(100);
    REQUIRE_TRACE("soon too late");
    stage_stop();
}

static void defer_again(const assetd_call *call) {
    stage_note(((probe *)call->self)->tag);
    assetd_deferred again = {.hook = defer_again,
                             .type = stage.a,
                             .when = *(assetd_when *)call->user,
                             .user = call->user};
    REQUIRE_OK(assetd_defer(call->scene, call->object, &again));
}

TEST_CASES(a_call_that_defers_itself_runs_once_each_time, 3) {
    start(NULL, "");
    assetd_when when = _i;
    assetd_deferred call = {.hook = defer_again, .type = stage.a, .when = when, .user = &when};
    REQUIRE_OK(assetd_defer(stage.scene, stage_spawn(one, "x"), &call));
    frame(STEP_NS);
    frame(STEP_NS);
    REQUIRE_TRACE("x x");
    stage_stop();
}

TEST_CASES(a_deferred_call_whose_slot_was_reused_does_not_run, 3) {
    start(NULL, "");
    assetd_object x = stage_spawn(one, "x");
    probe *body = stage_probe(x);
    defer(x, _i, 0, "ran");
    REQUIRE_OK(assetd_despawn(stage.scene, x));
    REQUIRE(stage_probe(stage_spawn(one, "y")) == body);
    frame(STEP_NS);
    REQUIRE_TRACE("");
    stage_stop();
}

static assetd_prefab crowd;
static assetd_type many;
static size_t calls, last_count;

/* Spawns enough to outgrow the arrays that it is reading. */
static void update_all(const assetd_call *call) {
    if (calls++ == 1)
        REQUIRE_OK(assetd_spawn_batch(call->scene, crowd, 2000, NULL, NULL));
    last_count = call->count;
    for (size_t i = 0; i < call->count; i++)
        REQUIRE(call->selves[i] == assetd_component(call->scene, call->objects[i], many));
}

TEST(a_type_takes_a_phase_as_one_call_over_its_active_components) {
    start(NULL, "");
    assetd_component_desc desc = {.name = "many", .size = 8, .update_all = update_all};
    REQUIRE_OK(assetd_register(stage.scene, &desc, &many));
    crowd = stage_prefab("crowd");
    assetd_object objects[10];
    REQUIRE_OK(assetd_spawn_batch(stage.scene, crowd, 10, NULL, objects));
    frame(0);
    REQUIRE(calls == 1 && last_count == 10);
    REQUIRE_OK(assetd_despawn(stage.scene, objects[3]));
    REQUIRE_OK(assetd_enable(stage.scene, objects[5], false));
    frame(0);
    REQUIRE(calls == 2 && last_count == 8);
    frame(0);
    REQUIRE(calls == 3 && last_count == 2008);
    stage_stop();
}

TEST_CASES(each_example_does_what_it_says, 4) {
    static const char *const examples[][2] = {
        {"duel", "fresh against fresh: 0 left standing\nfresh against pooled: 0 left standing\n"
                 "fresh against mapped: 0 left standing\npooled against fresh: 0 left standing\n"
                 "pooled against pooled: 0 left standing\npooled against mapped: 0 left standing\n"
                 "mapped against fresh: 0 left standing\nmapped against pooled: 0 left standing\n"},
        {"bullets", "9 in flight, 7 idle, 0 misses; the last hit 103, 202\n"},
        {"ghost", "the player is a human at 3, 4\nthe player is a ghost at 3, 4\n"
                  "the player is back after 150 frames, with 25 health\n"},
        {"journey",
         "after the chase, on 3 sides: the chest has 0 gold; the hero has 50 gold and 1 torch; the "
         "sword lies at 150 in east; the orc is at 140 in east, after the hero\n"
         "far away, each side has 2 objects\n"
         "in a new process, on 4 sides: the chest has 0 gold; the hero has 50 gold and 1 torch; "
         "the sword lies at 150 in east; the orc is at 140 in east, after the hero\n"}};
    enter_scratch();
    shell_result result = shell("'%s/%s' '%s'", built("examples"), examples[_i][0],
                                in_source("client-lib/examples/objects"));
    ck_assert_msg(result.status == 0, "%s", result.err);
    ck_assert_str_eq(result.out, examples[_i][1]);
}

static assetd_when awake_defers_to;

static void note_deferred(const assetd_call *call) {
    stage_note(((const probe *)call->self)->tag);
}

static void defer_in_awake(const char *hook, const assetd_call *call) {
    assetd_deferred later = {.hook = note_deferred, .type = stage.a, .when = awake_defers_to};
    if (strcmp(hook, "awake") == 0)
        REQUIRE_OK(assetd_defer(stage.scene, call->object, &later));
}

/* Stops after the first `awake`. */
static void begin_a_slow_cell(assetd_when when) {
    stage_start("'cells': {'camp': {'objects': [{'id': 'x', 'components': {'a': {'tag': 'x'}}},"
                " {'id': 'y', 'components': {'a': {'tag': 'y'}}}]}}",
                &(assetd_scene_options){.activation_steps = 1});
    stage_trace_only("awake");
    awake_defers_to = when;
    stage.react = defer_in_awake;
    REQUIRE_OK(assetd_level_load(assetd_scene_world(stage.scene), "camp"));
    FRAMES_UNTIL(*stage_take_trace());
    stage_trace_only("start");
}

static void finish_the_slow_cell(void) {
    while (assetd_cell_status(stage.scene, "camp", NULL) == ASSETD_PENDING)
        frame(STEP_NS);
}

TEST_CASES(a_deferred_call_waits_until_its_whole_cell_is_active, 3) {
    begin_a_slow_cell((assetd_when)_i);
    finish_the_slow_cell();
    REQUIRE_TRACE("start:a:x start:a:y x y");
    stage_stop();
}

TEST(replacing_hooks_drops_the_calls_of_a_cell_that_is_half_awake) {
    begin_a_slow_cell(ASSETD_WHEN_FIXED_STEP);
    assetd_component_desc desc = stage_desc("a");
    REQUIRE_OK(assetd_replace_hooks(stage.scene, stage.a, &desc));
    finish_the_slow_cell();
    REQUIRE_TRACE("start:a:x start:a:y y");
    stage_stop();
}

static void defer_to_next_frame(const char *hook, const assetd_call *call) {
    assetd_deferred next = {.hook = note_user, .user = "next", .when = ASSETD_WHEN_NEXT_FRAME};
    if (strcmp(hook, "start") == 0)
        REQUIRE_OK(assetd_defer(stage.scene, call->object, &next));
}

TEST(a_deferred_call_can_wait_for_the_next_frame_and_can_be_cancelled) {
    stage_start("'prefabs': {'one': {'components': {'a': {}}}}", NULL);
    assetd_object x = stage_spawn(stage_prefab("one"), "x");
    stage.react = defer_to_next_frame;
    stage_trace_only("update late_update");
    stage_frame();
    stage_frame();
    REQUIRE_TRACE("update:a:x late_update:a:x update:a:x next late_update:a:x");
    stage_trace_only("");
    char *users[] = {"kept", "cancelled"};
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 2; i++)
            REQUIRE_OK(assetd_defer(stage.scene, x,
                                    &(assetd_deferred){.hook = note_user, .user = users[i]}));
        REQUIRE_OK(assetd_cancel_deferred(stage.scene, x, note_deferred, NULL));
        REQUIRE_OK(assetd_cancel_deferred(stage.scene, x, round ? NULL : note_user,
                                          round ? NULL : users[1]));
        stage_frame();
    }
    REQUIRE_TRACE("kept");
    stage_stop();
}
