/* Scenes whose cells, prefabs and carried objects lack room for a while. */
#include "support/stage.h"

#include <unistd.h>

enum { KIB = 1 << 10 };

static const assetd_scene_options at_once = {.grace_ms = -1, .lookahead_ms = -1};

static void write_large(const char *name, int size_kib) {
    write_text(format("content/%s", name), name);
    REQUIRE(truncate(format("content/%s", name), size_kib * KIB - 1) == 0);
}

/* A row of cells, each with a sword and an eighth of the cap. */
static void start(const char *arguments) {
    enter_scratch();
    const char *cells = "'camp': {'pools': ['orc']}";
    for (int i = 0; i < 20; i++) {
        write_large(format("land%d", i), 512);
        cells =
            format("%s, 'c%d': {'min': [%d, 0], 'max': [%d, 10], 'needs': ['land%d'], 'objects': "
                   "[{'id': 'sword', 'at': [%d, 5], 'components': {'a': {'tag': 's%d'}}}]}",
                   cells, i, i * 10, i * 10 + 10, i, i * 10 + 5, i);
    }
    write_large("model", 1024);
    write_large("filler", 3800);
    write_text("content/skin", "green");
    stage_write_manifest(
        format("'prefabs': {'hero': {'components': {'a': {}}}, "
               "'orc': {'needs': ['model'], 'components': {'a': {}}}}, 'cells': {%s}",
               cells));
    stage.daemon =
        daemon_start("--mount content --manifest manifest.json --set memory.cap=4M %s", arguments);
    stage.client = daemon_connect(&stage.daemon);
    stage_open(&at_once);
    stage_trace_only("");
}

static void wait_for_scene(void) {
    assetd_status status;
    while ((status = assetd_scene_wait(stage.scene, -1)) == ASSETD_PENDING)
        stage_frame();
    REQUIRE_OK(status);
    REQUIRE_OK(assetd_scene_status(stage.scene));
}

static assetd_asset fill(void) {
    assetd_asset filler = assetd_acquire(stage.client, "filler", NULL);
    REQUIRE_OK(assetd_wait(stage.client, filler, -1));
    return filler;
}

static void look(double x, double radius) {
    REQUIRE_OK(assetd_focus_set(assetd_scene_world(stage.scene), 0,
                                &(assetd_focus){.at = {x, 5}, .radius = radius}));
    wait_for_scene();
}

/* Saves, and loads the save into a new scene while the cap is full. Returns what fills it. */
static assetd_asset load_into_a_full_cap(void) {
    const void *bytes;
    size_t size_bytes;
    REQUIRE_OK(assetd_record_export(stage.scene, ASSETD_RECORD_SAVE, &bytes, &size_bytes));
    write_file("saved", bytes, size_bytes);
    stage_close();
    assetd_asset filler = fill();
    stage_open(&at_once);
    REQUIRE_OK(assetd_record_apply(stage.scene, read_file("saved", NULL), size_bytes));
    wait_for_scene();
    return filler;
}

TEST(carried_objects_whose_homes_do_not_fit_spawn_when_room_returns) {
    start("");
    assetd_object hero = stage_spawn(stage_prefab("hero"), "hero");
    for (int i = 0; i < 3; i++) {
        stage_load(format("c%d", i));
        assetd_object sword = stage_find(format("c%d", i), "sword");
        stage_probe(sword)->points = 7 + i;
        REQUIRE_OK(assetd_set_parent(stage.scene, sword, hero));
    }
    assetd_asset filler = load_into_a_full_cap();
    ck_assert_uint_eq(stage_info().objects, 1);
    REQUIRE_TEXT(stage.last_message, "sword");
    assetd_release(stage.client, filler);
    FRAMES_UNTIL(stage_info().objects == 4 && assetd_scene_status(stage.scene) == ASSETD_OK);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(stage_probe(stage_find(format("c%d", i), "sword"))->points, 7 + i);
    stage_stop();
}

TEST(a_saved_object_whose_prefab_does_not_fit_holds_up_no_other_and_spawns_later) {
    start("");
    stage_spawn(stage_prefab("orc"), "orc");
    stage_spawn(stage_prefab("hero"), "hero");
    assetd_asset filler = load_into_a_full_cap();
    ck_assert_uint_eq(stage_info().objects, 1);
    assetd_release(stage.client, filler);
    FRAMES_UNTIL(stage_info().objects == 2);
    stage_stop();
}

TEST(a_prefab_that_lacked_room_loads_under_the_same_handle) {
    start("");
    assetd_asset filler = fill();
    assetd_prefab orc = assetd_prefab_acquire(stage.scene, "orc");
    wait_for_scene();
    REQUIRE_ERROR(assetd_prefab_status(stage.scene, orc), ASSETD_NO_ROOM, "orc");
    assetd_release(stage.client, filler);
    FRAMES_UNTIL(assetd_prefab_status(stage.scene, orc) == ASSETD_OK);
    stage_spawn(orc, "orc");
    stage_stop();
}

TEST(a_cell_whose_pool_passes_a_limit_becomes_active_later) {
    start("--set limits.leases=8");
    stage_load("c0");
    assetd_asset held[8];
    size_t count = 0;
    do
        held[count] = assetd_acquire_range(stage.client, "filler", count, 1, NULL);
    while (assetd_wait(stage.client, held[count++], -1) == ASSETD_OK);
    /* Each release may be enough for the cell. The first that is leaves none for its pool. */
    REQUIRE_OK(assetd_level_load(assetd_scene_world(stage.scene), "camp"));
    for (assetd_asset cell = {0}; cell.id == 0; assetd_cell_status(stage.scene, "camp", &cell)) {
        REQUIRE(count > 0);
        assetd_release(stage.client, held[--count]);
        REQUIRE_OK(assetd_level_unload(assetd_scene_world(stage.scene), "camp"));
        wait_for_scene();
        REQUIRE_OK(assetd_level_load(assetd_scene_world(stage.scene), "camp"));
        wait_for_scene();
    }
    REQUIRE_ERROR(assetd_cell_status(stage.scene, "camp", NULL), ASSETD_LIMIT, "orc");
    while (count > 0)
        assetd_release(stage.client, held[--count]);
    FRAMES_UNTIL(assetd_cell_status(stage.scene, "camp", NULL) == ASSETD_OK);
    stage_stop();
}

TEST(a_far_cell_leaves_for_a_prefab_and_returns_with_its_state) {
    start("");
    look(5, 200);
    assetd_object sword = stage_find("c5", "sword");
    stage_probe(sword)->points = 9;
    assetd_prefab orc = assetd_prefab_acquire(stage.scene, "orc");
    wait_for_scene();
    REQUIRE_OK(assetd_prefab_status(stage.scene, orc));
    FRAMES_UNTIL(!assetd_alive(stage.scene, sword));
    assetd_prefab_release(stage.scene, orc);
    FRAMES_UNTIL(assetd_cell_status(stage.scene, "c5", NULL) == ASSETD_OK);
    ck_assert_int_eq(stage_probe(stage_find("c5", "sword"))->points, 9);
    stage_stop();
}

TEST(a_wait_loads_cells_and_prefabs_outside_the_budget) {
    start("--set budget.tick_hz=1 --set budget.load_ms=0.001 --set budget.workers=1");
    assetd_prefab orc = assetd_prefab_acquire(stage.scene, "orc");
    for (int x = 5; x < 200; x += 10)
        look(x, 10);
    REQUIRE_OK(assetd_prefab_status(stage.scene, orc));
    REQUIRE_OK(assetd_cell_status(stage.scene, "c19", NULL));
    stage_stop();
}
