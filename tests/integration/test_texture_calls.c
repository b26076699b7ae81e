/* Textures through the library, worlds, scenes, load lists and assetctl; layers; and placement. */
#include "base/array.h"
#include "protocol/texture.h"
#include "support/client_checks.h"
#include "support/images.h"
#include "support/mock_daemon.h"
#include "support/stage.h"

#include <math.h>
#include <stdlib.h>

static const char MANIFEST[] =
    "'load_lists': {'start': [{'texture': 'a.png', 'max_side': 4},"
    "                         {'texture': 'a.png', 'max_side': 8, 'linear': true}]},"
    "'groups': {'all': ['a.png', 'bad.DDS']},"
    "'prefabs': {'tree': {'components': {'a': {'skin': {'asset': 'a.png'}}},"
    "                     'children': [{'id': 'top', 'scale': 3}]}},"
    "'cells': {"
    " 'near': {'min': [0, 0], 'max': [64, 64], 'needs': ['a.png']},"
    " 'east': {'min': [64, 0], 'max': [128, 64]},"
    " 'far': {'min': [0, 0], 'max': [64, 64], 'layer': 'hills', 'objects': ["
    "  {'id': 'oak', 'prefab': 'tree', 'layer': 'plants', 'rotation': [90, 0, 90],"
    "   'scale': [1, 2, 0.1]}]},"
    " 'turns': {'objects': [{'id': 'plain'}, {'id': 'flat', 'rotation': 180},"
    "  {'id': 'given', 'rotation': [0, 0.61, 0, 0.81]}, {'id': 'yz', 'rotation': [0, 90, 90]}]}}";

static void start(void) {
    enter_scratch();
    free(save_image("content/a.png", make_png((png_plan){.width = 32, .height = 16})).pixels);
    write_text("content/bad.DDS", "DDS but no more");
    stage_start_daemon_here(MANIFEST, "");
    REQUIRE_OK(assetd_set_delivery(stage.client, ASSETD_DELIVER_TEXTURES, ASSETD_DELIVER_BYTES));
    char layer[] = "hills";
    stage_open(&(assetd_scene_options){.max_side = 8, .layer = layer});
    *layer = 'x';
}

static assetd_asset acquire(uint32_t max_side, bool linear) {
    assetd_texture_options options = {.max_side = max_side, .linear = linear};
    return assetd_acquire_texture(stage.client, "a.png", &options, NULL);
}

/* Its width, negative if it is linear. */
static int width_of(assetd_asset asset) {
    assetd_texture texture;
    REQUIRE_OK(assetd_wait(stage.client, asset, -1));
    REQUIRE_OK(assetd_view_texture(stage.client, asset, &texture));
    return (int)texture.mips[0].width * (texture.vk_format == VK_R8G8B8A8_UNORM ? -1 : 1);
}

static assetd_asset member_of(assetd_asset parent) {
    assetd_asset member;
    REQUIRE_OK(assetd_member_find(stage.client, parent, "a.png", &member));
    return member;
}

static bool is_ready_at_once(uint32_t max_side, bool linear) {
    assetd_asset asset = acquire(max_side, linear);
    bool is_ready = assetd_view(stage.client, asset, NULL, NULL) == ASSETD_OK;
    REQUIRE(!is_ready || width_of(asset) == (int)max_side * (linear ? -1 : 1));
    assetd_release(stage.client, asset);
    return is_ready;
}

static bool is_near(const float *got, const float *wanted, size_t count) {
    return count == 0 || (fabsf(*got - *wanted) < 1e-3F && is_near(got + 1, wanted + 1, count - 1));
}

TEST(a_shape_is_trusted_only_if_it_adds_up) {
    static const struct {
        asset_shape shape;
        uint64_t size_bytes;
    } cases[] = {{{.texture = {5, 5, VK_BC1_RGB_SRGB, 3, 6, 2}}, 576}, /* the only good one */
                 {{.texture = {5, 5, VK_BC1_RGB_SRGB, 3, 6, 2}}, 568},
                 {{.texture = {5, 4, VK_BC1_RGB_SRGB, 1, 6, 1}}, 96},
                 {{.texture = {1, 1, VK_R8_UNORM, 17, 1, 1}}, 17},
                 {{.texture = {1, 1, VK_R8_UNORM, 0, 1, 1}}, 0},
                 {{.texture = {1, 1, VK_R8_UNORM, 1, 1, 0}}, 0},
                 {{.texture = {0, 1, VK_R8_UNORM, 1, 1, 1}}, 1},
                 {{.texture = {1U << 31, 1U << 31, VK_R8G8B8A8_SRGB, 1, 1, 1}}, 0},
                 {{.texture = {1, 1, 256 + VK_R8_UNORM, 1, 1, 1}}, 1}};
    static mock_daemon mock;
    assetd_client *client;
    enter_scratch();
    mock_start(&mock, "mock.sock", 1 << 20);
    REQUIRE(mock_connect(&mock, &client) == ASSETD_OK);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assetd_asset asset = assetd_acquire_texture(client, format("%zu", i), NULL, NULL);
        uint64_t id = mock_next(&mock, client).acquire.id;
        MOCK_SEND(
            &mock, .type = MESSAGE_READY,
            .ready = {id, 0, cases[i].size_bytes, .form = FORM_TEXTURE, .shape = cases[i].shape});
        assetd_pump(client, 0);
        assetd_texture texture;
        ck_assert_int_eq(assetd_view_texture(client, asset, &texture),
                         i ? ASSETD_PROTOCOL : ASSETD_OK);
        const assetd_mip *mips = texture.mips;
        REQUIRE(texture.mip_count == (i ? 0 : 3));
        REQUIRE(i || (mips[0].size_bytes == 384 && mips[1].width == 2 && mips[2].size_bytes == 96 &&
                      mips[2].data == (const char *)mips[0].data + 480));
    }
    assetd_disconnect(client);
}

TEST(each_world_has_the_cells_of_its_layer_at_its_size_and_keeps_both_after_a_restart) {
    start();
    assetd_world *worlds[2];
    assetd_world_options options[] = {
        {.cells_only = true, .grace_ms = -1},
        {.cells_only = true, .grace_ms = -1, .max_side = 5, .layer = "hills"}};
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(assetd_world_create(stage.client, &options[i], &worlds[i]));
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 2; i++) {
            const char *name = i ? "far" : "near";
            REQUIRE_OK(assetd_focus_set(worlds[i], 0, &(assetd_focus){.at = {9, 9}, .radius = 1}));
            ck_assert_str_eq(settle_world(stage.client, worlds[i]),
                             format("ready:%s spawned:%s", name, name));
            ck_assert_int_eq(width_of(member_of(cell_named(name))), i ? 4 : 32);
        }
        if (round == 0) {
            daemon_kill(&stage.daemon);
            daemon_restart(&stage.daemon);
            REQUIRE(width_of(acquire(2, true)) == -2);
        }
        for (int i = 0; i < 2; i++) {
            REQUIRE_OK(assetd_focus_remove(worlds[i], 0));
            REQUIRE(!strstr(settle_world(stage.client, worlds[i]), "changed"));
        }
    }
    assetd_world_destroy(worlds[0]);
    assetd_world_destroy(worlds[1]);
    stage_stop();
}

TEST(a_layer_that_no_cell_has_is_reported_once_and_fills_when_a_reload_brings_it) {
    stage_start("'cells': {'a': {'min': [0, 0], 'max': [9, 9], 'layer': 'hills'}, 'menu': {}}",
                &(assetd_scene_options){.layer = "hils"});
    assetd_focus focus = {.radius = 1};
    assetd_world *worlds[2];
    const char *layers[] = {"hils", ""};
    for (int i = 0; i < 2; i++) {
        assetd_world_options options = {.layer = layers[i]};
        REQUIRE_OK(assetd_world_create(stage.client, &options, &worlds[i]));
        REQUIRE_OK(assetd_level_load(worlds[i], "menu"));
        ck_assert_str_eq(settle_world(stage.client, worlds[i]), "ready:menu spawned:menu");
        REQUIRE_OK(assetd_focus_set(worlds[i], 0, &focus));
        ck_assert_str_eq(settle_world(stage.client, worlds[i]),
                         format("failed:(%d: the focus points find no cell in the layer \"%s\"; "
                                "the manifest's layers are \"hills\")",
                                ASSETD_NOT_FOUND, layers[i]));
        REQUIRE_OK(assetd_focus_set(worlds[i], 1, &focus));
        ck_assert_str_eq(settle_world(stage.client, worlds[i]), "");
    }
    REQUIRE_OK(assetd_focus_set(assetd_scene_world(stage.scene), 0, &focus));
    FRAMES_UNTIL(strstr(stage.last_message, "the layer \"hils\""));
    stage_write_manifest("'cells': {'a': {'min': [0, 0], 'max': [9, 9], 'layer': 'hils'},"
                         " 'b': {'min': [0, 0], 'max': [9, 9]}, 'menu': {}}");
    daemon_reload(&stage.daemon);
    for (int i = 0; i < 2; i++) {
        REQUIRE_OK(assetd_focus_remove(worlds[i], 1));
        ck_assert_str_eq(settle_world(stage.client, worlds[i]),
                         i ? "ready:b spawned:b" : "ready:a spawned:a");
        assetd_world_destroy(worlds[i]);
    }
    const char *complaint = shell("assetctl walk --radius 1 --layer far 0,0").err;
    REQUIRE_TEXT(complaint, " \"hils\"");
    REQUIRE_TEXT(complaint, " \"\" (the default)");
    stage_stop();
}

TEST(a_list_or_a_member_answers_only_for_its_own_size_and_kind) {
    start();
    REQUIRE_OK(
        assetd_wait(stage.client, assetd_acquire_load_list(stage.client, "start", NULL), -1));
    REQUIRE(is_ready_at_once(4, false) && is_ready_at_once(8, true));
    REQUIRE(!is_ready_at_once(4, true) && !is_ready_at_once(8, false));
    stage_prefab("tree");
    REQUIRE(is_ready_at_once(8, false) && !is_ready_at_once(16, false));
    REQUIRE(width_of(acquire(65536 + 4, false)) == 32);
    stage_stop();
}

TEST(a_dds_member_is_bytes_when_images_are_decoded_and_counts_as_an_image_otherwise) {
    start();
    for (assetd_delivery images = ASSETD_DELIVER_DECODED; images <= ASSETD_DELIVER_TEXTURES;
         images++) {
        REQUIRE_OK(assetd_set_delivery(stage.client, images, ASSETD_DELIVER_BYTES));
        assetd_asset all = assetd_acquire_group(stage.client, "all", NULL), member;
        REQUIRE((assetd_wait(stage.client, all, -1) == ASSETD_OK) ==
                (images != ASSETD_DELIVER_TEXTURES));
        REQUIRE((assetd_member_find(stage.client, all, "bad.DDS", &member) == ASSETD_OK) ==
                (images == ASSETD_DELIVER_DECODED));
    }
    REQUIRE(assetd_set_delivery(stage.client, 0, ASSETD_DELIVER_TEXTURES) == ASSETD_INVALID);
    stage_stop();
}

TEST_CASES(a_carried_object_keeps_its_texture_and_its_placement_through_a_save, 2) {
    start();
    assetd_world *world = assetd_scene_world(stage.scene);
    REQUIRE_OK(assetd_focus_set(world, 0, &(assetd_focus){.at = {9, 9}, .radius = 1}));
    stage_load("east");
    stage_settle();
    REQUIRE(assetd_cell_status(stage.scene, "near", NULL) == ASSETD_PENDING);
    assetd_object oak = stage_find("far", "oak");
    REQUIRE(width_of(stage_probe(oak)->skin) == 8 && stage_object(oak).scale[1] == 2);
    if (_i)
        REQUIRE(width_of(stage_probe(oak)->skin = acquire(16, true)) == -16);
    REQUIRE_OK(assetd_move(stage.scene, oak, (double[3]){70, 5}));
    stage_settle();
    const void *bytes;
    char saved[1024];
    size_t size;
    REQUIRE_OK(assetd_record_export(stage.scene, ASSETD_RECORD_SAVE, &bytes, &size));
    REQUIRE(size <= sizeof saved);
    memcpy(saved, bytes, size);
    stage_close();
    stage_open(&(assetd_scene_options){.max_side = 4});
    REQUIRE_OK(assetd_record_apply(stage.scene, saved, size));
    stage_load("east");
    stage_settle();
    oak = stage_find("far", "oak");
    ck_assert_int_eq(width_of(stage_probe(oak)->skin), _i ? -16 : 4);
    assetd_object_info info = stage_object(oak);
    REQUIRE(is_near(info.rotation, (float[]){0.5F, 0.5F, 0.5F, 0.5F}, 4));
    REQUIRE(is_near(info.scale, (float[]){1, 2, 0.1F}, 3));
    assetd_object top;
    REQUIRE_OK(
        assetd_find_child(stage.scene, stage_spawn(stage_prefab("tree"), "new"), "top", &top));
    REQUIRE(stage_object(top).scale[2] == 3 && stage_object(top).rotation[3] == 1);
    stage_stop();
}

TEST(every_way_to_write_a_rotation_gives_a_quaternion) {
    static const float wanted[][4] = {
        {0, 0, 0, 1}, {0, 0, 1, 0}, {0, 0.6016F, 0, 0.7988F}, {-0.5F, 0.5F, 0.5F, 0.5F}};
    start();
    stage_load("turns");
    assetd_asset cell = stage_object(stage_find("turns", "flat")).blueprint;
    for (uint32_t i = 0; i < COUNT_OF(wanted); i++) {
        assetd_node node;
        REQUIRE_OK(assetd_blueprint_node(stage.client, cell, i, &node));
        REQUIRE(is_near(node.rotation, wanted[i], 4) && is_near(node.scale, (float[]){1, 1, 1}, 3));
        REQUIRE(node.rotation_degrees == (i == 1 ? 180 : 0));
    }
    REQUIRE_TEXT(shell("assetctl walk --radius 1 --layer hills --json 9,9 | tr -d ' '").out,
                 "\"layer\":\"plants\",\"rotation\":[0.5,0.5,0.5,0.5],\"scale\":[1,2,0.1");
    stage_stop();
}

TEST(assetctl_gets_records_explains_and_checks_textures) {
    start();
    shell_result run = shell("TMPDIR=$PWD assetctl record out.json -- "
                             "assetctl get --texture --max-side 4 --linear a.png >mips");
    REQUIRE_TEXT(run.err, "width 4, height 2, format R8G8B8A8_UNORM, mips 3, faces 1, layers 1");
    REQUIRE_TEXT(shell("cat out.json").out,
                 "{\"texture\": \"a.png\", \"max_side\": 4, \"linear\": true}");
    ck_assert_str_eq(shell("assetctl get --texture --max-side 4 a.png | wc -c").out, "44\n");
    stage_prefab("tree");
    const char *why = shell("assetctl why a.png").out;
    REQUIRE_TEXT(why, "as a texture of 8 by 4 in R8G8B8A8_SRGB, with 4 mips");
    REQUIRE_TEXT(why, "through prefab tree, as mips");
    run = shell("assetctl check --mount content --manifest out.json 2>&1");
    ck_assert_int_eq(run.status, 0);
    REQUIRE_TEXT(run.out, "warning: fails as a texture");
    stage_stop();
}
