/* With default options, a scene loses nothing that an object had. */
#include "base/array.h"
#include "support/images.h"
#include "support/stage.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

static const char *manifest_with(const char *components, const char *children) {
    return format("'prefabs': {'orc': {'components': {'a': {'tag': 'orc'}}},"
                  " 'rider': {'components': {'a': {}%s}, 'children': [%s]}},"
                  "'cells': {'east': {'min': [64, 0], 'max': [128, 64]},"
                  " 'west': {'min': [0, 0], 'max': [64, 64], 'needs': ['flag.png'], 'objects': ["
                  "  {'id': 'chest', 'components': {'a': {'tag': 'chest', 'points': 100}}},"
                  "  {'id': 'sword', 'prefab': 'orc', 'components':"
                  "   {'a': {'motto': 'sharp', 'skin': {'asset': 'face.png'}}}}]}}",
                  components, children);
}

static const char *manifest(void) {
    return manifest_with(", 'b': {}", "{'id': 'hat', 'components': {'a': {}}}, {'id': 'axe'}");
}

static void start_daemon(const char *members) {
    enter_scratch();
    free(save_image("content/face.png", make_png((png_plan){.width = 2, .height = 2})).pixels);
    free(save_image("content/flag.png", make_png((png_plan){.width = 3, .height = 2})).pixels);
    stage_start_daemon_here(members, "");
}

static void start_with(const char *members, const assetd_scene_options *options) {
    start_daemon(members);
    REQUIRE_OK(assetd_set_delivery(stage.client, ASSETD_DELIVER_DECODED, ASSETD_DELIVER_BYTES));
    stage_open(options);
    stage_trace_only("problem");
    stage_load("west");
}

typedef struct packet {
    size_t size;
    unsigned char bytes[1024];
} packet;

static packet export(assetd_scene *scene, assetd_record_kind kind) {
    packet made = {0};
    const void *bytes;
    REQUIRE_OK(assetd_record_export(scene, kind, &bytes, &made.size));
    REQUIRE(made.size <= sizeof made.bytes);
    memcpy(made.bytes, bytes, made.size);
    return made;
}

static packet save(void) {
    return export(stage.scene, ASSETD_RECORD_SAVE);
}

static void apply(packet given) {
    REQUIRE_OK(assetd_record_apply(stage.scene, given.bytes, given.size));
    stage_settle();
}

static void load_in_new_scene(packet saved) {
    stage_close();
    stage_open(NULL);
    apply(saved);
    stage_load("west");
}

/* Opens a client as the stage's scene, and returns the server. */
static assetd_scene *join(void) {
    assetd_scene *server = stage.scene;
    stage_open(&(assetd_scene_options){.role = ASSETD_ROLE_CLIENT});
    apply(export(server, ASSETD_RECORD_JOIN));
    stage_load("west");
    return server;
}

static assetd_object shared(uint64_t shared_id) {
    assetd_object object;
    REQUIRE_OK(assetd_find_shared(stage.scene, shared_id, &object));
    return object;
}

static probe *chest(void) {
    return stage_probe(stage_find("west", "chest"));
}

static void revisit(const char *cell) {
    stage_unload(cell);
    stage_load(cell);
}

static uint32_t width_of(assetd_asset asset) {
    assetd_image image;
    REQUIRE_OK(assetd_view_image(stage.client, asset, &image));
    return image.width;
}

TEST(a_chest_has_its_saved_gold_everywhere_until_a_reset) {
    start_with(manifest(), NULL);
    chest()->points = 40;
    packet saved = save();
    chest()->points = 7;
    apply(saved);
    REQUIRE(chest()->points == 40);
    load_in_new_scene(saved);
    REQUIRE(chest()->points == 40);
    revisit("west");
    REQUIRE(chest()->points == 40);
    assetd_scene *server = join();
    REQUIRE(chest()->points == 40);
    stage_close();
    stage.scene = server;
    REQUIRE_OK(assetd_record_reset(server));
    stage_settle();
    REQUIRE(chest()->points == 100);
    stage_stop();
}

TEST_CASES(a_text_with_no_terminator_keeps_the_characters_that_fit, 2) {
    start_with(manifest(), NULL);
    memcpy(chest()->tag, _i ? "the treasure \u20ac" : "the king's chest", sizeof chest()->tag);
    load_in_new_scene(save());
    ck_assert_str_eq(chest()->tag, _i ? "the treasure " : "the king's ches");
    stage_stop();
}

TEST(a_cell_that_forgets_is_still_saved_and_joined_and_its_clients_forget_too) {
    start_with(manifest(), &(assetd_scene_options){.persistent = -1});
    stage_load("east");
    chest()->points = 40;
    apply(save());
    REQUIRE(chest()->points == 40);
    REQUIRE_OK(assetd_move(stage.scene, stage_find("west", "sword"), (double[3]){70, 5}));
    stage_spawn_with(stage_prefab("orc"), "gem",
                     (assetd_spawn_options){.parent = stage_find("west", "chest")});
    assetd_scene *server = join(), *client = stage.scene;
    REQUIRE(chest()->points == 40 && stage_info().objects == 2);
    for (int is_client = 0; is_client < 2; is_client++) {
        stage.scene = is_client ? client : server;
        if (is_client)
            apply(export(server, ASSETD_RECORD_CHANGES));
        else
            stage_unload("east");
        revisit("west");
        REQUIRE(chest()->points == 100 && stage_info().objects == 2);
        REQUIRE(stage_object(stage_find("west", "sword")).at[0] == 0);
    }
    assetd_scene_destroy(server);
    stage_stop();
}

static void note_arguments(const char *hook, const assetd_call *call) {
    if (strcmp(hook, "spawn_client") == 0 && call->arguments)
        stage_note(call->arguments);
}

TEST(spawn_arguments_return_with_a_load_a_cell_and_a_join_and_end_with_the_object) {
    start_with(manifest(), NULL);
    assetd_prefab orc = stage_prefab("orc");
    char arguments[] = "zap";
    assetd_spawn_options options = {.arguments = arguments, .argument_bytes = sizeof arguments};
    REQUIRE_OK(assetd_despawn(stage.scene, stage_spawn_with(orc, "gone", options)));
    stage_spawn(orc, "plain");
    options.parent = stage_find("west", "chest");
    stage_spawn_with(orc, "gem", options);
    *arguments = 'x';
    stage.react = note_arguments;
    load_in_new_scene(save());
    load_in_new_scene(save());
    revisit("west");
    assetd_scene_destroy(join());
    REQUIRE_TRACE("zap zap zap zap");
    stage_stop();
}

static void require_skin(const char *hook, const assetd_call *call) {
    if (call && strcmp(hook, "spawn_client") == 0 && ((probe *)call->self)->skin.id != 0)
        REQUIRE_OK(assetd_view(stage.client, ((probe *)call->self)->skin, NULL, NULL));
}

TEST(an_asset_that_no_prefab_needs_returns_in_its_form_and_goes_with_its_object) {
    start_with(manifest(), NULL);
    assetd_asset own[] = {assetd_acquire_image(stage.client, "flag.png", NULL),
                          assetd_acquire_range(stage.client, "map", 1, 3, NULL)};
    stage_probe(stage_spawn(stage_prefab("orc"), "hero"))->skin = own[0];
    chest()->skin = own[1];
    packet saved = save();
    for (size_t i = 0; i < COUNT_OF(own); i++)
        assetd_release(stage.client, own[i]);
    stage.react = require_skin;
    load_in_new_scene(saved);
    load_in_new_scene(save());
    const void *bytes;
    size_t size;
    REQUIRE_OK(assetd_view(stage.client, chest()->skin, &bytes, &size));
    REQUIRE(size == 3 && memcmp(bytes, "ill", 3) == 0);
    assetd_asset held = stage_probe(shared(1))->skin;
    REQUIRE(width_of(held) == 3);
    REQUIRE_OK(assetd_despawn(stage.scene, shared(1)));
    stage_settle();
    REQUIRE(assetd_view(stage.client, held, NULL, NULL) == ASSETD_STALE);
    REQUIRE_TRACE("");
    stage_stop();
}

static void note_restored(const char *hook, const assetd_call *call) {
    if (call && stage_is(hook, call, "spawn_server", "chest"))
        stage_note(call->restored ? "restored" : "first");
}

static void nothing(const assetd_call *call) {
    (void)call;
}

TEST_CASES(a_load_says_which_objects_had_a_deferred_call, 2) {
    start_with(manifest(), NULL);
    assetd_object hat;
    REQUIRE_OK(
        assetd_find_child(stage.scene, stage_spawn(stage_prefab("rider"), "r"), "hat", &hat));
    const assetd_deferred call = {.hook = nothing, .delay_ns = STEP_NS};
    REQUIRE_OK(assetd_defer(stage.scene, hat, &call));
    REQUIRE_OK(assetd_defer(stage.scene, stage_find("west", "chest"), &call));
    if (_i == 1)
        stage_unload("west");
    stage.react = note_restored;
    load_in_new_scene(save());
    REQUIRE_TRACE("problem:west problem:rider first");
    load_in_new_scene(save());
    REQUIRE_TRACE("first");
    stage_stop();
}

TEST(the_sample_with_arguments_an_image_and_a_deferred_call_loads_whole) {
    start_with(manifest(), NULL);
    const char *path = in_source("tests/samples/record-2-extras.bin");
    if (getenv("WRITE_SAMPLE")) {
        assetd_spawn_options options = {.arguments = "zap", .argument_bytes = 4};
        stage_probe(stage_spawn_with(stage_prefab("orc"), "hero", options))->skin =
            assetd_acquire_image(stage.client, "flag.png", NULL);
        REQUIRE_OK(assetd_defer(stage.scene, stage_find("west", "chest"),
                                &(assetd_deferred){.hook = nothing}));
        packet saved = save();
        write_file(path, saved.bytes, saved.size);
    }
    size_t size;
    const char *sample = read_file(path, &size);
    stage.react = note_arguments;
    REQUIRE_OK(assetd_record_apply(stage.scene, sample, size));
    REQUIRE_TEXT(stage.last_message, "cell \"west\", object \"chest\": it had a deferred call");
    stage_settle();
    REQUIRE_TRACE("problem:west zap");
    REQUIRE(width_of(stage_probe(shared(1))->skin) == 3);
    stage_stop();
}

/* Its "a" has only the tag, the points in 8 bits and what the map sets, and it has no "b". */
static void open_lesser_build(void) {
    assetd_component_desc desc = stage_desc("a");
    const assetd_field fields[] = {
        desc.fields[0],
        {.name = "points", .kind = ASSETD_FIELD_I8, .offset = offsetof(probe, points)},
        desc.fields[3],
        desc.fields[4]};
    desc.fields = fields;
    desc.field_count = COUNT_OF(fields);
    stage_close();
    REQUIRE_OK(assetd_scene_create(stage.client, NULL, &stage.scene));
    REQUIRE_OK(assetd_register(stage.scene, &desc, &stage.a));
}

TEST(a_build_that_lacks_a_field_a_component_or_a_child_carries_their_values_along) {
    start_with(manifest(), NULL);
    assetd_object rider = stage_spawn(stage_prefab("rider"), "r"), child;
    stage_probe(rider)->target = chest()->target = stage_find("west", "sword");
    stage_probe(rider)->points = chest()->points = 1000;
    ((probe *)assetd_component(stage.scene, rider, stage.b))->points = 5;
    REQUIRE_OK(assetd_enable_component(stage.scene, rider, stage.b, false));
    REQUIRE_OK(assetd_find_child(stage.scene, rider, "axe", &child));
    REQUIRE_OK(assetd_despawn(stage.scene, child));
    REQUIRE_OK(assetd_find_child(stage.scene, rider, "hat", &child));
    stage_probe(child)->points = 6;
    packet saved = save();
    stage_stop();

    start_with(manifest_with("", ""), NULL);
    open_lesser_build();
    apply(saved);
    stage_load("west");
    chest()->points = 3;
    revisit("west");
    saved = save();
    stage_stop();

    start_with(manifest(), NULL);
    apply(saved);
    rider = shared(1);
    uint64_t sword = stage_find("west", "sword").id;
    REQUIRE(stage_probe(rider)->target.id == sword && chest()->target.id == sword);
    REQUIRE(stage_probe(rider)->points == 1000 && chest()->points == 3);
    REQUIRE(((probe *)assetd_component(stage.scene, rider, stage.b))->points == 5);
    REQUIRE(assetd_find_child(stage.scene, rider, "axe", &child) == ASSETD_NOT_FOUND);
    REQUIRE_OK(assetd_find_child(stage.scene, rider, "hat", &child));
    REQUIRE(stage_probe(child)->points == 6);
    stage_trace_only("update");
    stage_frame();
    REQUIRE(!strstr(stage_take_trace(), "update:b"));
    stage_stop();
}

static assetd_object spawn_saying(assetd_scene *scene, assetd_prefab prefab, int number) {
    static char one_buffer[64];
    snprintf(one_buffer, sizeof one_buffer, "motto %d", number);
    assetd_field_value value = {.type = stage.a, .field = "motto", .value = one_buffer};
    assetd_object object;
    REQUIRE_OK(assetd_spawn(scene, prefab,
                            &(assetd_spawn_options){.values = &value, .value_count = 1}, &object));
    return object;
}

TEST(objects_that_get_their_text_from_one_buffer_each_have_their_own) {
    start_with(manifest(), NULL);
    assetd_prefab orc = stage_prefab("orc");
    assetd_object first = spawn_saying(stage.scene, orc, 1),
                  second = spawn_saying(stage.scene, orc, 2);
    ck_assert_str_eq(stage_probe(first)->motto, "motto 1");
    chest()->motto = stage_probe(second)->motto;
    REQUIRE_OK(assetd_despawn(stage.scene, second));
    for (int i = 3; i < 2000; i++)
        REQUIRE_OK(assetd_despawn(stage.scene, spawn_saying(stage.scene, orc, i)));
    ck_assert_str_eq(stage_probe(first)->motto, "motto 1");
    ck_assert_str_eq(chest()->motto, "motto 2");
    stage_stop();
}

static assetd_scene *open_with_synced_motto(assetd_role role) {
    static const assetd_field fields[] = {ASSETD_FIELD(probe, tag, TEXT, 0),
                                          ASSETD_FIELD(probe, motto, TEXT, ASSETD_FIELD_SYNCED)};
    const assetd_component_desc desc = {
        .name = "a", .size = sizeof(probe), .fields = fields, .field_count = COUNT_OF(fields)};
    REQUIRE_OK(
        assetd_scene_create(stage.client, &(assetd_scene_options){.role = role}, &stage.scene));
    REQUIRE_OK(assetd_register(stage.scene, &desc, &stage.a));
    return stage.scene;
}

TEST(a_synced_text_that_is_edited_in_place_is_sent_once) {
    start_daemon(manifest());
    assetd_scene *server = open_with_synced_motto(ASSETD_ROLE_SERVER);
    char motto[] = "old";
    stage_probe(stage_spawn(stage_prefab("orc"), "hero"))->motto = motto;
    open_with_synced_motto(ASSETD_ROLE_CLIENT);
    apply(export(server, ASSETD_RECORD_JOIN));
    apply(export(server, ASSETD_RECORD_CHANGES));
    strcpy(motto, "new");
    apply(export(server, ASSETD_RECORD_CHANGES));
    ck_assert_str_eq(stage_probe(shared(1))->motto, "new");
    packet next = export(server, ASSETD_RECORD_CHANGES);
    REQUIRE(!memmem(next.bytes, next.size, "motto", 5));
    assetd_scene_destroy(server);
    stage_stop();
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
size_t __sanitizer_get_current_allocated_bytes(void);
#define HEAP_BYTES() __sanitizer_get_current_allocated_bytes()
#else
#define HEAP_BYTES() (mallinfo2().uordblks + mallinfo2().hblkhd)
#endif

TEST(the_texts_of_objects_that_are_gone_are_freed_on_a_server_and_on_its_client) {
    start_daemon(manifest());
    assetd_scene *server = open_with_synced_motto(ASSETD_ROLE_SERVER);
    assetd_prefab orc = stage_prefab("orc");
    open_with_synced_motto(ASSETD_ROLE_CLIENT);
    stage_prefab("orc");
    apply(export(server, ASSETD_RECORD_JOIN));
    size_t early_bytes = 0;
    for (int i = 0; i < 10000; i++) {
        REQUIRE_OK(assetd_despawn(server, spawn_saying(server, orc, i)));
        packet changes = export(server, ASSETD_RECORD_CHANGES);
        REQUIRE_OK(assetd_record_apply(stage.scene, changes.bytes, changes.size));
        stage_frame();
        early_bytes = i == 1000 ? HEAP_BYTES() : early_bytes;
    }
    REQUIRE(HEAP_BYTES() < early_bytes + (128 << 10));
    assetd_scene_destroy(server);
    stage_stop();
}

TEST(a_carried_image_stays_decoded_when_its_home_unloads) {
    start_with(manifest(), &(assetd_scene_options){.persistent = true}); /* as good as none */
    assetd_object hero = stage_spawn(stage_prefab("orc"), "hero");
    REQUIRE_OK(assetd_set_parent(stage.scene, stage_find("west", "sword"), hero));
    stage_unload("west");
    REQUIRE(width_of(stage_probe(stage_find("west", "sword"))->skin) == 2);
    apply(save());
    REQUIRE(width_of(stage_probe(stage_find("west", "sword"))->skin) == 2);
    stage_stop();
}

TEST(what_any_object_borrows_from_a_cell_outlasts_that_cell) {
    start_with(manifest(), NULL);
    assetd_object sword = stage_find("west", "sword"), clone;
    probe *hero = stage_probe(stage_spawn(stage_prefab("orc"), "hero"));
    hero->motto = stage_probe(sword)->motto;
    REQUIRE_OK(assetd_member_find(stage.client, stage_object(sword).cell, "flag.png", &hero->skin));
    REQUIRE_OK(assetd_clone(stage.scene, sword, &(assetd_spawn_options){0}, &clone));
    stage_unload("west");
    REQUIRE(width_of(hero->skin) == 3 && width_of(stage_probe(clone)->skin) == 2);
    REQUIRE(hero->motto == stage_probe(clone)->motto && strcmp(hero->motto, "sharp") == 0);
    stage_stop();
}
