/* Two worlds cover the same land. The wide one has the meshes and small textures, and the narrow
 * one has full textures and the trees. What is on the GPU is dropped, so little room is needed. */
#include "streaming.h"
#include "draw.h"

#include <err.h>

enum { FAR_SIDE = 64, UPLOAD_BYTES = 256 << 10, PUMP_US = 200, WAIT_MS = 8 };

static assetd_client *client;
static assetd_world *worlds[DETAIL_COUNT];

static void check(assetd_status status) {
    if (status > ASSETD_PENDING)
        errx(1, "%s", assetd_last_error(client));
}

void streaming_start(assetd_client *new_client) {
    client = new_client;
    check(assetd_set_delivery(client, ASSETD_DELIVER_TEXTURES, ASSETD_DELIVER_BYTES));
    assetd_world_options far = {
        .layer = "far", .max_side = FAR_SIDE, .priority = 1, .grace_ms = -1};
    check(assetd_world_create(client, &far, &worlds[FAR]));
    check(assetd_world_create(client, &(assetd_world_options){.grace_ms = -1}, &worlds[NEAR]));
}

void streaming_stop(void) {
    assetd_world_destroy(worlds[FAR]);
    assetd_world_destroy(worlds[NEAR]);
}

void streaming_follow(assetd_focus focus, double near_m, double far_m) {
    for (detail detail = FAR; detail <= NEAR; detail++) {
        focus.radius = detail == FAR ? far_m : near_m;
        check(assetd_focus_set(worlds[detail], 0, &focus));
    }
}

static size_t upload_cell(assetd_asset cell, patch *patch) {
    size_t bytes = 0;
    const char *path;
    assetd_asset member;
    for (size_t i = 0; assetd_member(client, cell, i, &path, &member) == ASSETD_OK; i++) {
        assetd_texture texture;
        const void *heights;
        size_t size;
        if (assetd_view_texture(client, member, &texture) == ASSETD_OK)
            bytes += upload_texture(patch, &texture);
        else if (assetd_view(client, member, &heights, &size) == ASSETD_OK)
            bytes += upload_mesh(patch, heights, size);
        check(assetd_member_drop(client, member));
    }
    return bytes;
}

/* Returns the bytes that it uploaded. */
static size_t handle(detail detail, const assetd_world_event *event) {
    assetd_blueprint cell;
    assetd_node node;
    if (event->kind == ASSETD_WORLD_CELL_FAILED && event->status != ASSETD_NO_ROOM)
        errx(1, "%s", event->message);
    if (assetd_blueprint_read(client, event->cell, &cell) != ASSETD_OK)
        return 0;
    patch *patch = patch_at(detail, cell.min);
    if (event->kind == ASSETD_WORLD_CELL_READY)
        return upload_cell(event->cell, patch);
    if (event->kind == ASSETD_WORLD_SPAWN) {
        check(assetd_blueprint_node(client, event->cell, event->node, &node));
        check(spawn_tree(patch, event->node, &node));
    } else if (event->kind == ASSETD_WORLD_DESPAWN) {
        check(despawn_tree(patch, event->node));
    } else if (event->kind == ASSETD_WORLD_CELL_LEAVING) {
        forget_patch(patch);
        check(assetd_cell_confirm(worlds[detail], event->cell));
    }
    return 0;
}

/* The events beyond the budget wait for the next frame. */
void streaming_frame(void) {
    check(assetd_pump(client, PUMP_US));
    size_t bytes = 0;
    assetd_world_event event;
    for (detail detail = FAR; detail <= NEAR; detail++)
        while (bytes < UPLOAD_BYTES && assetd_world_next_event(worlds[detail], &event))
            bytes += handle(detail, &event);
}

bool streaming_wait(void) {
    bool whole = true;
    for (detail detail = FAR; detail <= NEAR; detail++) {
        assetd_world_info info;
        whole &= assetd_world_wait(worlds[detail], WAIT_MS) == ASSETD_OK;
        whole &= assetd_world_read(worlds[detail], &info) == ASSETD_OK && !info.left_out_count;
        streaming_frame();
    }
    return whole;
}
