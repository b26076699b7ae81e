/* Cells and blueprints, as an engine with its own objects sees them. */
#include "support/client_checks.h"
#include "support/faults.h"

#include <math.h>

static test_daemon server;
static assetd_client *client;
static assetd_world *world;

/* Three cells in a row, 100 apart, of which two fit under the cap. */
static const char manifest[] =
    "{'version': 1, 'prefabs': {"
    " 'axe': {},"
    " 'orc': {'pool': {'warm': 2, 'max': 8}, 'children': [{'id': 'axe', 'prefab': 'axe'}],"
    "  'components': {'body': {'alert': true, 'name': 'Grók', 'points': 10, 'size': [1, 2, 3],"
    "                          'skin': {'asset': 'skin'}, 'speed': 1.5}}}},"
    "'cells': {"
    " 'a': {'min': [0, 0], 'max': [10, 10], 'needs': ['a'], 'pools': ['orc'], 'objects': ["
    "  {'id': 'chief', 'prefab': 'orc', 'at': [3, 4], 'components': {'body': {'points': 50}}},"
    "  {'id': 'guard', 'prefab': 'axe', 'components': {'duty': {'ward': {'object': 'chief'}}}}]},"
    " 'b': {'min': [100, 0], 'max': [110, 10], 'needs': ['b']},"
    " 'c': {'min': [200, 0], 'max': [210, 10], 'needs': ['c']},"
    " 'tower': {'min': [1000, 0, 50], 'max': [1010, 10, 60]},"
    " 'menu': {}, 'annex': {'needs': ['annex']}, 'giant': {'needs': ['giant']}}}";

#define A_ARRIVES "ready:a spawn:a/chief spawn:a/guard spawned:a"
#define A_LEAVES "despawn:a/chief despawn:a/guard leaving:a"
enum { CELL_BYTES = 800000 };

static void begin_with(assetd_world_options options, const char *flags) {
    enter_scratch();
    for (int name = 'a'; name <= 'c'; name++)
        write_pattern(format("content/%c", name), (uint64_t)name, CELL_BYTES);
    write_pattern("content/skin", 1, 100);
    write_pattern("content/annex", 2, CELL_BYTES);
    shell("truncate -s 3M content/giant");
    char *json = format("%s", manifest);
    for (char *quote; (quote = strchr(json, '\''));)
        *quote = '"';
    write_text("game.json", json);
    server = daemon_start("--mount content --manifest game.json --set memory.cap=2M %s", flags);
    client = daemon_connect(&server);
    REQUIRE(assetd_world_create(client, &options, &world) == ASSETD_OK);
}

static void begin(void) {
    begin_with((assetd_world_options){.grace_ms = -1}, "");
}

/* Whatever the test did, giving up its world leaves the daemon holding nothing. */
static void end(void) {
    assetd_world_destroy(world);
    assetd_stat(client, "a", NULL);
    ck_assert_int_eq(daemon_number(&server, "leases"), 0);
    assetd_disconnect(client);
    daemon_stop(&server);
}

static void go_to(double x) {
    REQUIRE(assetd_focus_set(world, 0, &(assetd_focus){.at = {x, 5}, .radius = 20}) == ASSETD_OK);
}

/* Returns when the daemon has acted on every call so far, and its answers are in. */
static void round_trip(void) {
    for (int i = 0; i < 2; i++)
        REQUIRE(assetd_stat(client, "a", NULL) == ASSETD_OK);
}

static const char *read_events(size_t most) {
    return read_world_events(client, world, most, false);
}

static void await_event(const char *word) {
    const char *events;
    PUMP_UNTIL(client, *(events = read_events(1)));
    REQUIRE_TEXT(events, word);
}

#define SETTLES_WITH(events) ck_assert_str_eq(settle_world(client, world), events)

TEST(objects_come_after_their_assets_and_leave_before_them) {
    begin();
    SETTLES_WITH("");
    go_to(5);
    await_event("ready:a");
    assetd_asset cell = cell_named("a"), map;
    ck_assert_int_eq(assetd_member_find(client, cell, "a", &map), ASSETD_OK);
    ck_assert(views_pattern(client, map, 'a', CELL_BYTES));
    ck_assert_int_eq(assetd_world_status(world), ASSETD_PENDING);
    SETTLES_WITH("spawn:a/chief spawn:a/guard spawned:a");

    REQUIRE_FAILURE(client, assetd_cell_confirm(world, cell), ASSETD_INVALID, "is not leaving");
    ck_assert_int_eq(assetd_cell_confirm(world, map), ASSETD_INVALID);
    assetd_release(client, cell);
    assetd_focus_remove(world, 0);
    round_trip();
    ck_assert_str_eq(read_events(9), A_LEAVES);
    ck_assert(views_pattern(client, map, 'a', CELL_BYTES));
    ck_assert_int_eq(assetd_cell_confirm(world, cell), ASSETD_OK);
    ck_assert_int_eq(assetd_cell_confirm(world, cell), ASSETD_STALE);
    ck_assert_int_eq(assetd_view(client, map, NULL, NULL), ASSETD_STALE);
    SETTLES_WITH("gone:a");
    end();
}

TEST(the_nearest_cell_loads_first) {
    begin_with((assetd_world_options){.cells_only = true}, "--set budget.workers=1");
    assetd_focus_set(world, 0, &(assetd_focus){.at = {170, 5}, .radius = 100});
    SETTLES_WITH("ready:c spawned:c ready:b spawned:b");
    end();
}

TEST(a_cell_stays_while_any_focus_or_level_wants_it) {
    begin();
    go_to(105);
    assetd_focus_set(world, 1, &(assetd_focus){.at = {105, 5}});
    assetd_level_load(world, "b");
    SETTLES_WITH("ready:b spawned:b");
    assetd_focus_remove(world, 0);
    SETTLES_WITH("");
    assetd_level_unload(world, "b");
    SETTLES_WITH("");
    assetd_focus_remove(world, 1);
    SETTLES_WITH("leaving:b gone:b");
    end();
}

TEST(only_a_cell_with_three_dimensions_minds_the_height) {
    begin();
    go_to(1005);
    assetd_focus_set(world, 1, &(assetd_focus){.at = {105, 5, 9000}, .radius = 1});
    SETTLES_WITH("ready:b spawned:b");
    assetd_focus_set(world, 0, &(assetd_focus){.at = {1005, 5, 40}, .radius = 20});
    SETTLES_WITH("ready:tower spawned:tower");
    end();
}

TEST(a_cell_ahead_is_fetched_but_not_activated) {
    begin();
    assetd_focus_set(world, 0, &(assetd_focus){.at = {50, 5}, .velocity = {25}, .radius = 20});
    PUMP_UNTIL(client, daemon_number(&server, "loads") >= 1);
    SETTLES_WITH("");
    ck_assert_int_eq(daemon_number(&server, "client_list.0.cells"), 0);
    int64_t loads = daemon_number(&server, "loads");
    go_to(105);
    SETTLES_WITH("ready:b spawned:b");
    ck_assert_int_eq(daemon_number(&server, "loads"), loads);
    end();
}

TEST(the_margin_keeps_a_border_from_churning) {
    begin();
    go_to(79);
    SETTLES_WITH("");
    go_to(81);
    SETTLES_WITH("ready:b spawned:b");
    for (int i = 0; i < 6; i++) {
        go_to(i % 2 ? 81 : 78.5);
        SETTLES_WITH("");
    }
    go_to(77.5);
    SETTLES_WITH("leaving:b gone:b");
    end();
}

TEST(a_cell_leaves_only_when_its_grace_time_is_over) {
    begin_with((assetd_world_options){.grace_ms = 60}, "");
    go_to(105);
    SETTLES_WITH("ready:b spawned:b");
    uint64_t left_ns = stopwatch_now_ns();
    go_to(500);
    SETTLES_WITH("leaving:b gone:b");
    ck_assert_uint_ge(stopwatch_now_ns() - left_ns, 60 * NS_PER_MS);
    end();
}

TEST(returning_within_the_grace_time_changes_nothing_and_a_level_has_none) {
    begin_with((assetd_world_options){.grace_ms = 3600000}, "");
    go_to(105);
    SETTLES_WITH("ready:b spawned:b");
    go_to(500);
    round_trip();
    ck_assert_int_eq(assetd_world_status(world), ASSETD_PENDING);
    go_to(105);
    assetd_level_load(world, "menu");
    SETTLES_WITH("ready:menu spawned:menu");
    assetd_level_unload(world, "menu");
    SETTLES_WITH("leaving:menu gone:menu");
    end();
}

TEST(a_wanted_cell_that_needs_the_memory_cuts_the_grace_short) {
    begin_with((assetd_world_options){.grace_ms = 3600000}, "");
    assetd_level_load(world, "a");
    SETTLES_WITH(A_ARRIVES);
    go_to(105);
    SETTLES_WITH("ready:b spawned:b");
    go_to(205);
    const char *events = settle_world(client, world);
    REQUIRE_TEXT(events, "leaving:b gone:b");
    REQUIRE_TEXT(strstr(events, "gone:b"), "ready:c spawned:c");
    end();
}

TEST(every_refused_cell_cuts_a_grace_short_without_waiting_for_the_others) {
    begin_with((assetd_world_options){.grace_ms = 3600000}, "");
    go_to(105);
    SETTLES_WITH("ready:b spawned:b");
    go_to(205);
    PUMP_UNTIL(client, strstr(read_world_events(client, world, SIZE_MAX, false), "spawned:c"));
    go_to(5);
    assetd_level_load(world, "annex");
    PUMP_UNTIL(client, daemon_number(&server, "client_list.0.waiting") >= 2);
    assetd_stat(client, "a", NULL);
    ck_assert_str_eq(read_world_events(client, world, SIZE_MAX, false), "leaving:b leaving:c");
    end();
}

TEST(fetching_ahead_leaves_the_grace_of_another_world_alone) {
    begin_with((assetd_world_options){.grace_ms = 3600000}, "");
    go_to(5);
    SETTLES_WITH(A_ARRIVES);
    go_to(105);
    PUMP_UNTIL(client, strstr(read_world_events(client, world, SIZE_MAX, false), "spawned:b"));
    assetd_world *other;
    REQUIRE(assetd_world_create(client, NULL, &other) == ASSETD_OK);
    assetd_focus_set(other, 0, &(assetd_focus){.at = {305, 5}, .velocity = {-50}, .radius = 20});
    settle_world(client, other);
    assetd_stat(client, "a", NULL);
    ck_assert_str_eq(read_world_events(client, world, SIZE_MAX, false), "");
    assetd_world_destroy(other);
    end();
}

TEST(a_cell_behind_gives_up_its_grace_to_one_that_is_fetched_ahead) {
    begin_with((assetd_world_options){.grace_ms = 3600000}, "");
    go_to(5);
    SETTLES_WITH(A_ARRIVES);
    go_to(105);
    PUMP_UNTIL(client, strstr(read_world_events(client, world, SIZE_MAX, false), "spawned:b"));
    int64_t loads = daemon_number(&server, "loads");
    assetd_focus_set(world, 0, &(assetd_focus){.at = {105, 5}, .velocity = {50}, .radius = 20});
    SETTLES_WITH(A_LEAVES " gone:a");
    PUMP_UNTIL(client, daemon_number(&server, "loads") == loads + 1);
    end();
}

TEST_CASES(turning_back_at_any_step_despawns_exactly_what_was_read, 5) {
    static const char *const undoing[] = {"", "leaving:a gone:a",
                                          "despawn:a/chief leaving:a gone:a", A_LEAVES " gone:a",
                                          A_LEAVES " gone:a"};
    begin();
    go_to(5);
    if (_i == 0)
        PUMP_UNTIL(client, daemon_number(&server, "loads") >= 2);
    else
        await_event("ready:a");
    read_events(_i == 0 ? 0 : (size_t)_i - 1);
    go_to(500);
    round_trip();
    SETTLES_WITH(undoing[_i]);
    ck_assert_int_eq(daemon_number(&server, "leases"), 0);
    go_to(5);
    SETTLES_WITH(A_ARRIVES);
    end();
}

TEST(a_cell_that_is_wanted_again_while_leaving_is_gone_before_it_is_ready) {
    begin();
    go_to(5);
    SETTLES_WITH(A_ARRIVES);
    go_to(500);
    round_trip();
    go_to(5);
    round_trip();
    SETTLES_WITH(A_LEAVES " gone:a " A_ARRIVES);
    end();
}

TEST_CASES(levels_a_b_a_in_quick_succession_give_each_object_once, 3) {
    begin();
    for (int step = 0; step < 3; step++) {
        assetd_level_unload(world, step == 1 ? "a" : "b");
        assetd_level_load(world, step == 1 ? "b" : "a");
        if (_i == 1)
            assetd_pump(client, 0);
        if (_i == 2)
            round_trip();
    }
    round_trip();
    SETTLES_WITH(A_ARRIVES);
    ck_assert_int_eq(daemon_number(&server, "leases"), 1);
    end();
}

TEST(a_cell_that_cannot_load_fails_with_its_cause_while_others_carry_on) {
    begin();
    shell("rm content/c");
    static const char *const levels[] = {"c", "giant", "mneu", "b"};
    for (size_t i = 0; i < 4; i++)
        assetd_level_load(world, levels[i]);
    const char *events = settle_world(client, world);
    REQUIRE_TEXT(events, "failed:c(");
    REQUIRE_TEXT(events, format("failed:giant(%d: ", ASSETD_NO_ROOM));
    REQUIRE_TEXT(events, format("failed:mneu(%d: ", ASSETD_NOT_FOUND));
    REQUIRE_TEXT(events, "ready:b spawned:b");
    end();
}

TEST(a_cell_over_the_cap_is_tried_again_when_memory_frees) {
    begin();
    assetd_asset a = load_asset(client, "a"), b = load_asset(client, "b");
    go_to(205);
    REQUIRE_TEXT(settle_world(client, world), format("failed:c(%d: ", ASSETD_NO_ROOM));
    assetd_release(client, a);
    await_event("ready:c");
    assetd_release(client, b);
    end();
}

TEST(a_client_that_never_confirms_keeps_its_memory_and_is_named) {
    begin();
    go_to(105);
    SETTLES_WITH("ready:b spawned:b");
    go_to(500);
    await_event("leaving:b");
    assetd_client *other = daemon_connect(&server);
    load_asset(other, "a");
    ck_assert_int_eq(assetd_wait(other, assetd_acquire(other, "c", NULL), -1), ASSETD_NO_ROOM);
    assetd_disconnect(other);
    PUMP_UNTIL(client, daemon_number(&server, "clients") == 1);

    assetd_asset map;
    assetd_member_find(client, cell_named("b"), "b", &map);
    ck_assert(views_pattern(client, map, 'b', CELL_BYTES));
    ck_assert_int_eq(assetd_world_status(world), ASSETD_PENDING);
    json_t *status = daemon_status(&server);
    const char *name = "";
    json_unpack(status, "{s:[{s:[{s:s}]}]}", "client_list", "unconfirmed_cells", "name", &name);
    ck_assert_str_eq(name, "b");
    json_decref(status);
    end();
}

TEST(a_changed_cell_says_so_and_reloads_as_it_is_now) {
    begin_with((assetd_world_options){0}, "--set content.watch=on");
    go_to(105);
    SETTLES_WITH("ready:b spawned:b");
    write_pattern("content/b", 9, 1000);
    await_event("changed:b");
    ck_assert_int_eq(assetd_cell_reload(world, cell_named("b")), ASSETD_OK);
    SETTLES_WITH("leaving:b gone:b ready:b spawned:b");
    assetd_asset map;
    assetd_member_find(client, cell_named("b"), "b", &map);
    ck_assert(views_pattern(client, map, 9, 1000));
    end();
}

TEST(worlds_made_and_destroyed_in_a_hurry_keep_to_their_own_cells) {
    begin();
    for (int i = 0; i < 200; i++) {
        go_to(5);
        assetd_pump(client, 0);
        assetd_world_destroy(world);
        REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
    }
    go_to(105);
    SETTLES_WITH("ready:b spawned:b");
    end();
}

TEST(bad_wishes_are_refused_with_their_cause) {
    begin();
    const struct {
        assetd_focus focus;
        const char *cause;
    } cases[] = {{{.at[2] = NAN}, "`at`"},           {{.velocity[0] = -INFINITY}, "`velocity`"},
                 {{.radius = INFINITY}, "`radius`"}, {{.radius = -1}, "negative"},
                 {{.margin = NAN}, "`margin`"},      {{.reserved[0] = 1}, "reserved"}};
    for (size_t i = 0; i < 6; i++)
        REQUIRE_FAILURE(client, assetd_focus_set(world, 3, &cases[i].focus), ASSETD_INVALID,
                        cases[i].cause);
    REQUIRE_FAILURE(client, assetd_focus_remove(world, 3), ASSETD_NOT_FOUND, "no focus 3");
    REQUIRE_FAILURE(client, assetd_level_unload(world, "a"), ASSETD_NOT_FOUND, "\"a\"");
    REQUIRE_FAILURE(client, assetd_level_load(world, NULL), ASSETD_INVALID, "NULL");
    assetd_focus far = {.at = {-500}};
    for (uint32_t id = 0; id < 4096; id++)
        REQUIRE(assetd_focus_set(world, id, &far) == ASSETD_OK);
    REQUIRE_FAILURE(client, assetd_focus_set(world, 4096, &far), ASSETD_LIMIT, "4096");
    SETTLES_WITH("");
    end();
}

static assetd_value field_of(assetd_asset holder, uint32_t node, const char *field) {
    assetd_value value;
    uint32_t index = 0;
    do
        REQUIRE(assetd_blueprint_value(client, holder, node, index++, &value) == ASSETD_OK);
    while (strcmp(value.field, field) != 0);
    return value;
}

TEST(a_cells_blueprint_has_its_objects_values_over_their_prefabs) {
    begin();
    go_to(5);
    settle_world(client, world);
    assetd_asset cell = cell_named("a");
    /* No ck_assert until the count is compared: it allocates. */
    uint64_t allocations = faults_calls(FAULT_ALLOCATION);
    assetd_blueprint blueprint;
    REQUIRE(assetd_blueprint_read(client, cell, &blueprint) == ASSETD_OK);
    REQUIRE(blueprint.node_count == 3 && blueprint.dimensions == 2 && blueprint.max[1] == 10);
    assetd_node node;
    assetd_blueprint_node(client, cell, 0, &node);
    REQUIRE(node.parent == -1 && node.descendant_count == 1 && node.at[1] == 4 && !*node.layer);
    assetd_blueprint_node(client, cell, 1, &node);
    REQUIRE(node.parent == 0 && strcmp(node.id, "chief/axe") == 0);

    REQUIRE(field_of(cell, 0, "points").integer == 50 && field_of(cell, 0, "alert").integer == 1);
    REQUIRE(field_of(cell, 0, "speed").numbers[0] == 1.5);
    REQUIRE(field_of(cell, 0, "size").count == 3 && field_of(cell, 0, "size").numbers[2] == 3);
    REQUIRE(strcmp(field_of(cell, 0, "name").text, "Grók") == 0);
    assetd_value ward = field_of(cell, 2, "ward"), skin = field_of(cell, 0, "skin");
    REQUIRE(ward.kind == ASSETD_VALUE_OBJECT && ward.integer == 0 && !strcmp(ward.text, "chief"));
    const char *prefab;
    REQUIRE(assetd_blueprint_pool(client, cell, 0, &prefab) == ASSETD_OK && !strcmp(prefab, "orc"));
    REQUIRE(faults_calls(FAULT_ALLOCATION) == allocations);
    ck_assert(views_pattern(client, skin.asset, 1, 100));

    ck_assert_int_eq(assetd_blueprint_node(client, cell, 3, &node), ASSETD_NOT_FOUND);
    ck_assert_int_eq(assetd_blueprint_value(client, cell, 1, 0, &ward), ASSETD_NOT_FOUND);
    ck_assert_int_eq(assetd_blueprint_pool(client, cell, 1, &prefab), ASSETD_NOT_FOUND);
    ck_assert_int_eq(assetd_blueprint_read(client, skin.asset, &blueprint), ASSETD_INVALID);
    end();
}

TEST(a_prefab_is_listed_read_and_reported_on) {
    begin();
    const assetd_entry *prefabs;
    size_t count;
    ck_assert(assetd_list_prefabs(client, &prefabs, &count) == ASSETD_OK && count == 2);
    assetd_asset orc = assetd_acquire_blueprint(client, prefabs[1].path, NULL);
    assetd_blueprint blueprint;
    ck_assert_int_eq(assetd_blueprint_read(client, orc, &blueprint), ASSETD_PENDING);
    assetd_wait(client, orc, -1);
    ck_assert_int_eq(assetd_blueprint_read(client, orc, &blueprint), ASSETD_OK);
    ck_assert(blueprint.pool_warm == 2 && blueprint.pool_max == 8 &&
              !strcmp(blueprint.name, "orc"));
    ck_assert_int_eq(field_of(orc, 0, "points").integer, 10);

    for (uint64_t misses = 1; misses <= 50; misses++) {
        assetd_report_pool(client, orc, &(assetd_pool_report){.live = 4, .misses = misses});
        assetd_pump(client, 0);
    }
    round_trip();
    PUMP_UNTIL(client, daemon_number(&server, "client_list.0.pools.0.misses") == 50);
    assetd_release(client, orc);
    end();
}
