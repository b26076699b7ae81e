/* The hooks of a life, pools, and the values that a spawn sets. */
#include "base/array.h"
#include "src/scene/state/instance.h"
#include "support/stage.h"

#include <stdlib.h>

static const char manifest[] =
    "'prefabs': {"
    "'one': {'pool': {'max': 1}, 'components': {'a': {'tag': 'p', 'points': 10}}},"
    "'two': {'components': {'b': {'tag': 'p'}, 'a': {'tag': 'p'}}},"
    "'warm': {'pool': {'warm': 3, 'max': 4},"
    "         'components': {'a': {'tag': 'w', 'skin': {'asset': 'skin'}}}},"
    "'never': {'pool': {'max': 0}, 'components': {'a': {'tag': 'n', 'points': 1}}},"
    "'family': {'pool': {'max': 1},"
    "  'components': {'a': {'tag': 'top', 'points': 1, 'target': {'object': 'kid'}}},"
    "  'children': [{'id': 'kid', 'at': [1, 2], 'components': {'a': {'tag': 'kid', 'points': 2}}}]}"
    "}";

static assetd_prefab one;

static void start(const char *hooks) {
    stage_start(manifest, NULL);
    one = stage_prefab("one");
    stage_trace_only(hooks);
}

static void despawn(assetd_object object) {
    REQUIRE_OK(assetd_despawn(stage.scene, object));
}

static assetd_object kid_of(assetd_object top) {
    assetd_object kid;
    REQUIRE_OK(assetd_find_child(stage.scene, top, "kid", &kid));
    return kid;
}

/* Hooks */

TEST(each_event_of_a_life_has_its_hooks_in_order) {
    start(NULL);
    assetd_object x = stage_spawn(one, "x");
    REQUIRE_TRACE("awake:a:p enable:a:x spawn_server:a:x spawn_client:a:x");
    stage_frame();
    REQUIRE_TRACE("start:a:x update:a:x late_update:a:x");
    despawn(x);
    stage_frame();
    REQUIRE_TRACE("despawn_server:a:x despawn_client:a:x disable:a:x");
    assetd_object y = stage_spawn(one, "y");
    stage_frame();
    REQUIRE_TRACE("enable:a:y spawn_server:a:y spawn_client:a:y update:a:y late_update:a:y");
    despawn(stage_spawn(one, "z"));
    stage_take_trace();
    despawn(y);
    REQUIRE_TRACE("despawn_server:a:y despawn_client:a:y disable:a:y destroy:a:y");
    assetd_prefab_release(stage.scene, one);
    stage_settle();
    REQUIRE_TRACE("destroy:a:z");
    stage_stop();
}

static void note_why(const char *hook, const assetd_call *call) {
    if (strcmp(hook, "despawn_server") == 0)
        stage_note(format("reason=%d", call->reason));
    if (strcmp(hook, "spawn_client") == 0)
        stage_note(format("kind=%d,at=%g,%g,with=%s", call->kind, call->at[0], call->at[1],
                          call->arguments ? (const char *)call->arguments : ""));
}

TEST(destroying_the_scene_runs_each_stage_for_all_before_the_next) {
    start(NULL);
    assetd_object idle = stage_spawn(stage_prefab("warm"), "i");
    stage_spawn(one, "x");
    stage_spawn(one, "y");
    despawn(idle);
    stage_take_trace();
    stage.react = note_why;
    stage_close();
    REQUIRE_TRACE("despawn_server:a:x reason=3 despawn_server:a:y reason=3 despawn_client:a:x "
                  "despawn_client:a:y disable:a:x disable:a:y destroy:a:x destroy:a:y "
                  "destroy:a:i destroy:a:w destroy:a:w");
    stage_stop();
}

TEST(hooks_learn_why_and_children_go_with_their_parent) {
    start("spawn_client despawn_server disable");
    assetd_prefab family = stage_prefab("family");
    stage.react = note_why;
    assetd_spawn_options options = {.at = {5, 6}, .kind = ASSETD_SPAWN_PLAYER, .arguments = "hi"};
    assetd_object top = stage_spawn_with(family, "top", options), kid = kid_of(top);
    REQUIRE_TRACE("spawn_client:a:top kind=2,at=5,6,with=hi spawn_client:a:kid "
                  "kind=2,at=1,2,with=hi");
    assetd_object held = stage_spawn_with(one, "held", (assetd_spawn_options){.parent = kid});
    REQUIRE(stage_object(held).parent.id == kid.id);
    stage_take_trace();
    despawn(top);
    REQUIRE_TRACE("despawn_server:a:top reason=0 despawn_server:a:kid reason=2 "
                  "despawn_server:a:held reason=2 disable:a:top disable:a:kid disable:a:held");
    REQUIRE(!assetd_alive(stage.scene, kid) && stage_info().objects == 0);
    stage_stop();
}

TEST(a_disabled_object_gets_awake_and_no_more_until_it_is_enabled) {
    start("awake enable start update disable");
    assetd_object top =
        stage_spawn_with(stage_prefab("family"), "top", (assetd_spawn_options){.disabled = true});
    stage_frame();
    REQUIRE_TRACE("awake:a:top awake:a:kid");
    REQUIRE_OK(assetd_enable_component(stage.scene, top, stage.a, false));
    REQUIRE_OK(assetd_enable(stage.scene, top, true));
    REQUIRE_TRACE("enable:a:kid");
    REQUIRE_OK(assetd_enable_component(stage.scene, top, stage.a, true));
    REQUIRE_OK(assetd_enable_component(stage.scene, top, stage.a, true));
    stage_frame();
    REQUIRE_TRACE("enable:a:top start:a:top start:a:kid update:a:top update:a:kid");
    REQUIRE_OK(assetd_enable(stage.scene, top, false));
    stage_frame();
    despawn(top);
    REQUIRE_TRACE("disable:a:top disable:a:kid");
    stage_stop();
}

static void switch_b_off_in_awake(const char *hook, const assetd_call *call) {
    if (strcmp(hook, "awake") == 0)
        REQUIRE_OK(assetd_enable_component(call->scene, call->object, stage.b, false));
}

TEST(each_life_starts_with_the_switches_that_awake_left) {
    start("enable");
    stage.react = switch_b_off_in_awake;
    assetd_prefab two = stage_prefab("two");
    assetd_object x = stage_spawn(two, "x");
    REQUIRE_OK(assetd_enable_component(stage.scene, x, stage.b, true));
    REQUIRE_OK(assetd_enable_component(stage.scene, x, stage.a, false));
    REQUIRE_OK(assetd_enable(stage.scene, x, false));
    despawn(x);
    stage_spawn(two, "y");
    REQUIRE_TRACE("enable:a:x enable:b:p enable:a:y");
    stage_stop();
}

static void note_count(const char *hook, const assetd_call *call) {
    (void)call;
    if (strcmp(hook, "awake") == 0)
        stage_note(format("%d", (int)stage_info().objects));
}

TEST(a_batch_makes_all_of_its_objects_before_any_hook_or_none) {
    start("awake enable spawn_client");
    stage.react = note_count;
    assetd_object objects[2];
    assetd_spawn_options options[2] = {{.at = {1}}, {.parent = {12345}}};
    REQUIRE_ERROR(assetd_spawn_batch(stage.scene, one, 2, options, objects), ASSETD_STALE,
                  "parent");
    REQUIRE(objects[0].id == 0 && stage_info().objects == 0);
    REQUIRE_OK(assetd_spawn_batch(stage.scene, one, 2, NULL, objects));
    REQUIRE_TRACE(
        "awake:a:p 2 awake:a:p 2 enable:a:p enable:a:p spawn_client:a:p spawn_client:a:p");
    stage_stop();
}

static assetd_object victim;

static void despawn_from_hooks(const char *hook, const assetd_call *call) {
    if (stage_is(hook, call, "update", "x")) {
        despawn(victim);
        REQUIRE(!assetd_alive(call->scene, victim) && stage_probe(victim));
    }
    if (stage_is(hook, call, "update", "y") || stage_is(hook, call, "despawn_server", "y"))
        REQUIRE(assetd_despawn(call->scene, victim) == ASSETD_STALE);
    if (stage_is(hook, call, "enable", "brief"))
        despawn(call->object);
}

TEST(a_despawn_from_a_hook_waits_for_the_end_of_the_phase_or_call_and_happens_once) {
    start("spawn_client update late_update despawn_server");
    assetd_object x = stage_spawn(one, "x");
    victim = stage_spawn(one, "y");
    stage.react = despawn_from_hooks;
    stage_take_trace();
    stage_frame();
    REQUIRE_TRACE("update:a:x update:a:y despawn_server:a:y late_update:a:x");
    REQUIRE_ERROR(assetd_despawn(stage.scene, victim), ASSETD_STALE, "not alive");
    REQUIRE(stage_info().idle == 1 && assetd_alive(stage.scene, x));
    REQUIRE(!assetd_alive(stage.scene, stage_spawn(one, "brief")));
    REQUIRE_TRACE("spawn_client:a:brief despawn_server:a:brief");
    stage_stop();
}

static void try_what_is_refused(const char *hook, const assetd_call *call) {
    REQUIRE_ERROR(assetd_frame(call->scene, 0), ASSETD_IN_HOOK, "assetd_frame");
    assetd_scene_destroy(call->scene);
    REQUIRE_TEXT(assetd_last_error(stage.client), "assetd_scene_destroy cannot be called");
    stage_note(hook);
}

TEST(a_hook_cannot_run_a_frame_or_destroy_the_scene) {
    start("");
    stage.react = try_what_is_refused;
    stage_spawn(one, "x");
    stage_frame();
    stage_close();
    REQUIRE_TRACE("awake enable spawn_server spawn_client start update late_update despawn_server "
                  "despawn_client disable destroy");
    stage_stop();
}

static void note_tag(const assetd_call *call) {
    stage_note(((probe *)call->self)->tag);
}

TEST(a_visit_meets_live_objects_and_not_pooled_ones) {
    start("");
    assetd_object x = stage_spawn(one, "x");
    stage_spawn_with(one, "y", (assetd_spawn_options){.disabled = true});
    stage_spawn(stage_prefab("warm"), "z");
    despawn(x);
    REQUIRE_OK(assetd_visit(stage.scene, stage.a, note_tag, NULL));
    REQUIRE_TRACE("y z");
    stage_stop();
}

TEST(zero_and_stale_handles_get_errors) {
    start("");
    assetd_object old = stage_spawn(one, "x");
    despawn(old);
    assetd_object next = stage_spawn(one, "y");
    for (assetd_object *at = (assetd_object[]){old, {0}, {UINT64_MAX}}, *end = at + 3; at < end;
         at++) {
        REQUIRE(!assetd_alive(stage.scene, *at) && !assetd_component(stage.scene, *at, stage.a));
        REQUIRE(assetd_despawn(stage.scene, *at) == ASSETD_STALE);
        REQUIRE(assetd_enable(stage.scene, *at, false) == ASSETD_STALE);
        REQUIRE(assetd_clone(stage.scene, *at, NULL, NULL) == ASSETD_STALE);
    }
    REQUIRE(!assetd_component(stage.scene, next, stage.b));
    REQUIRE(!assetd_component(stage.scene, next, (assetd_type){0}));
    assetd_prefab other = assetd_prefab_acquire(stage.scene, "one");
    assetd_prefab_release(stage.scene, one);
    assetd_prefab again = assetd_prefab_acquire(stage.scene, "one");
    assetd_prefab_release(stage.scene, one);
    REQUIRE_ERROR(assetd_spawn(stage.scene, one, NULL, NULL), ASSETD_STALE, "released");
    REQUIRE_OK(assetd_prefab_status(stage.scene, other));
    REQUIRE_OK(assetd_prefab_status(stage.scene, again));
    REQUIRE(assetd_spawn(NULL, one, NULL, NULL) == ASSETD_INVALID && !assetd_alive(NULL, next));
    stage_stop();
}

TEST(a_zero_prefab_leaves_its_status_with_the_client) {
    start("");
    REQUIRE(assetd_prefab_acquire(stage.scene, format("%09999d", 0)).id == 0);
    REQUIRE_ERROR(assetd_last_status(stage.client), ASSETD_LIMIT, "longer than the limit");
    REQUIRE(assetd_prefab_acquire(stage.scene, NULL).id == 0);
    REQUIRE_ERROR(assetd_last_status(stage.client), ASSETD_INVALID, "is NULL");
    stage_stop();
}

/* Pools */

TEST(a_pool_warms_once_within_the_budget_and_keeps_at_most_its_max) {
    stage_start(manifest, &(assetd_scene_options){.activation_steps = 1, .teardown_steps = 2});
    stage_trace_only("awake destroy");
    assetd_prefab warm = assetd_prefab_acquire(stage.scene, "warm");
    FRAMES_UNTIL(stage_info().idle == 1);
    assetd_object objects[6];
    REQUIRE_ERROR(assetd_spawn(stage.scene, warm, NULL, objects), ASSETD_PENDING, "not ready");
    stage_frame();
    REQUIRE(stage_info().idle == 2 && assetd_prefab_status(stage.scene, warm) == ASSETD_PENDING);
    stage_frame();
    REQUIRE_TRACE("awake:a:w awake:a:w awake:a:w");
    REQUIRE_OK(assetd_spawn_batch(stage.scene, warm, 3, NULL, objects));
    stage_frame();
    REQUIRE_TRACE("");
    REQUIRE_OK(assetd_spawn_batch(stage.scene, warm, 3, NULL, objects + 3));
    for (size_t i = 0; i < 6; i++)
        despawn(objects[i]);
    REQUIRE_TRACE("awake:a:w awake:a:w awake:a:w destroy:a:w destroy:a:w");
    REQUIRE(stage_info().idle == 4 && stage_info().misses == 3);
    FRAMES_UNTIL(strstr(shell("assetctl status --json").out, "\"misses\"") &&
                 daemon_number(&stage.daemon, "client_list.0.pools.0.misses") == 3);
    assetd_prefab_release(stage.scene, warm);
    stage_frame();
    REQUIRE(stage_info().idle == 2);
    stage_stop();
}

static void read_skin(const char *hook, const assetd_call *call) {
    const void *skin;
    REQUIRE_OK(assetd_view(stage.client, ((probe *)call->self)->skin, &skin, NULL));
    REQUIRE(hook && strcmp(skin, "green") == 0);
}

TEST(a_pool_holds_one_lease_until_its_last_instance_is_destroyed) {
    stage_start(manifest, NULL);
    stage.react = read_skin;
    assetd_prefab warm = stage_prefab("warm"), again = stage_prefab("warm");
    assetd_object x = stage_spawn(warm, "x");
    assetd_asset skin = stage_probe(x)->skin;
    REQUIRE(daemon_number(&stage.daemon, "leases") == 1);
    stage_trace_only("destroy");
    assetd_prefab_release(stage.scene, warm);
    assetd_prefab_release(stage.scene, again);
    stage_settle();
    despawn(x);
    REQUIRE_TRACE("destroy:a:w destroy:a:w destroy:a:x");
    FRAMES_UNTIL(daemon_number(&stage.daemon, "leases") == 0);
    REQUIRE(assetd_view(stage.client, skin, NULL, NULL) == ASSETD_STALE);
    stage_stop();
}

static void build_in_awake(const char *hook, const assetd_call *call) {
    probe *self = call->self;
    if (strcmp(hook, "awake") == 0) {
        REQUIRE(self->built == 0 && *self->motto == '\0');
        self->built = self->points;
        self->points = -1;
    }
}

TEST(every_spawn_sets_the_declared_fields_and_keeps_the_other_bytes) {
    start("");
    stage.react = build_in_awake;
    assetd_prefab family = stage_prefab("family");
    for (int life = 0; life < 3; life++) {
        assetd_object top = stage_spawn(family, "top"), kid = kid_of(top);
        probe *parent = stage_probe(top), *child = stage_probe(kid);
        REQUIRE(parent->points == 1 && child->points == 2 && parent->target.id == kid.id);
        REQUIRE(child->target.id == 0 && *child->motto == '\0' && child->built == 2 + life);
        *child = (probe){"hurt", -5, top, {9}, "ouch", child->built + 1};
        parent->points = 0;
        if (life == 1)
            despawn(kid);
        despawn(top);
    }
    REQUIRE(stage_info().misses == 1);
    stage_stop();
}

TEST(a_hundred_thousand_objects_never_move_and_despawn_even_as_one_chain) {
    enum { COUNT = 100000 };
    stage_start_daemon("'prefabs': {'dot': {'components': {'dot': {}}}}", "");
    stage_open(NULL);
    assetd_type type;
    REQUIRE_OK(
        assetd_register(stage.scene, &(assetd_component_desc){.name = "dot", .size = 8}, &type));
    assetd_prefab dot = stage_prefab("dot");
    assetd_object first = {0}, last = {0};
    void *place = NULL;
    /* Recursion would overflow the stack here, and a search for each would take minutes. */
    for (int i = 0; i < COUNT; i++) {
        REQUIRE_OK(assetd_spawn(stage.scene, dot, &(assetd_spawn_options){.parent = last}, &last));
        if (i == 0)
            place = assetd_component(stage.scene, first = last, type);
    }
    REQUIRE(assetd_component(stage.scene, first, type) == place && stage_info().objects == COUNT);
    despawn(first);
    REQUIRE(stage_info().objects == 0 && !assetd_alive(stage.scene, last));
    stage_stop();
}

TEST(a_slot_retires_before_its_generation_wraps) {
    start("destroy");
    assetd_object oldest = stage_spawn(one, "x"), seen[12];
    /* Four thousand million lives would take minutes, so this is the one look inside. */
    instance *slot = scene_instance(stage.scene, oldest);
    despawn(oldest);
    slot->handle.id = HANDLE_WORN - 3 * HANDLE_GENERATION + (uint32_t)slot->handle.id;
    for (size_t i = 0; i < COUNT_OF(seen); i++) {
        seen[i] = stage_spawn(one, "y");
        REQUIRE(!assetd_alive(stage.scene, oldest));
        for (size_t k = 0; k < i; k++)
            REQUIRE(!assetd_alive(stage.scene, seen[k]));
        despawn(seen[i]);
    }
    REQUIRE_TRACE("destroy:a:y");
    REQUIRE((uint32_t)seen[0].id == (uint32_t)oldest.id);
    REQUIRE((uint32_t)seen[11].id != (uint32_t)oldest.id);
    stage_stop();
}

TEST(a_clone_has_the_fields_of_its_original_and_refers_to_its_own_children) {
    start("");
    assetd_object top = stage_spawn_with(stage_prefab("family"), "old",
                                         (assetd_spawn_options){.at = {7, 8}}),
                  clone;
    stage_probe(kid_of(top))->points = 77;
    stage.react = note_why;
    REQUIRE_OK(assetd_clone(stage.scene, top, NULL, &clone));
    REQUIRE_TRACE("kind=4,at=7,8,with= kind=4,at=1,2,with=");
    ck_assert_str_eq(stage_probe(clone)->tag, "old");
    REQUIRE(stage_probe(clone)->target.id == kid_of(clone).id);
    REQUIRE(stage_probe(kid_of(clone))->points == 77);
    stage_stop();
}

TEST(a_respawn_goes_through_the_pool_even_one_that_keeps_nothing) {
    start(NULL);
    assetd_object x = stage_spawn_with(stage_prefab("never"), "x",
                                       (assetd_spawn_options){.at = {7}}),
                  again;
    probe *body = stage_probe(x);
    stage_take_trace();
    REQUIRE_OK(assetd_respawn(stage.scene, x, &again));
    REQUIRE_TRACE("despawn_server:a:x despawn_client:a:x disable:a:x enable:a:n spawn_server:a:n "
                  "spawn_client:a:n");
    REQUIRE(stage_probe(again) == body && stage_object(again).at[0] == 7);
    REQUIRE(!assetd_alive(stage.scene, x) && stage_info().idle == 0);
    stage_stop();
}

TEST(replacing_hooks_keeps_the_fields_and_repeats_neither_awake_nor_start) {
    start("awake enable start update disable");
    assetd_object x = stage_spawn(one, "x");
    stage_spawn_with(one, "off", (assetd_spawn_options){.disabled = true});
    stage_frame();
    stage_take_trace();
    assetd_deferred old_code = {.hook = note_tag, .type = stage.a};
    REQUIRE_OK(assetd_defer(stage.scene, x, &old_code));
    assetd_component_desc desc = stage_desc("a");
    desc.user = "new";
    REQUIRE_OK(assetd_replace_hooks(stage.scene, stage.a, &desc));
    stage_frame();
    REQUIRE_TRACE("disable:a:x enable:new:x update:new:x");
    desc.field_count--;
    REQUIRE_ERROR(assetd_replace_hooks(stage.scene, stage.a, &desc), ASSETD_MISMATCH, "must stay");
    stage_stop();
}

TEST(asking_a_zero_or_dead_handle_for_a_component_is_no_failure) {
    start("");
    assetd_object dead = stage_spawn(one, "x");
    despawn(dead);
    assetd_set_error(stage.client, ASSETD_LIMIT, "an earlier error");
    REQUIRE(!assetd_component(stage.scene, dead, stage.a) &&
            !assetd_component(stage.scene, (assetd_object){0}, stage.a));
    ck_assert_str_eq(assetd_last_error(stage.client), "an earlier error");
    stage_stop();
}
