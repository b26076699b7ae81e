/* A player spawns, dies, haunts the place as a ghost, and returns to the body. The body is only
 * switched off meanwhile, and a deferred call brings the player back. */
#include "example.h"

#include <stdio.h>

typedef struct body {
    int32_t health;
} body;

typedef struct ghost {
    assetd_object body;
} ghost;

static assetd_type body_type, ghost_type;
static assetd_prefab ghost_prefab;
static assetd_object controlled;

static void take_control(const assetd_call *call) {
    controlled = call->object;
    printf("the player is a %s at %g, %g\n", call->kind == ASSETD_SPAWN_GHOST ? "ghost" : "human",
           call->at[0], call->at[1]);
}

static void return_to_body(const assetd_call *call) {
    controlled = ((ghost *)call->self)->body;
    ((body *)assetd_component(call->scene, controlled, body_type))->health = 25;
    check(assetd_enable(call->scene, controlled, true));
    check(assetd_despawn(call->scene, call->object));
}

static void die_if_beaten(const assetd_call *call) {
    if (((body *)call->self)->health > 0)
        return;
    assetd_object_info info;
    check(assetd_object_read(call->scene, call->object, &info));
    check(assetd_enable(call->scene, call->object, false));

    const assetd_field_value value = {.type = ghost_type, .field = "body", .value = &call->object};
    const assetd_spawn_options options = {.at = {info.at[0], info.at[1]},
                                          .kind = ASSETD_SPAWN_GHOST,
                                          .values = &value,
                                          .value_count = 1};
    const assetd_deferred later = {
        .hook = return_to_body, .type = ghost_type, .delay_ns = 3000000000};
    assetd_object spirit;
    check(assetd_spawn(call->scene, ghost_prefab, &options, &spirit));
    check(assetd_defer(call->scene, spirit, &later));
}

static void register_types(assetd_scene *scene) {
    const assetd_field health = {.name = "health", .kind = ASSETD_FIELD_I32};
    const assetd_field link = {.name = "body", .kind = ASSETD_FIELD_OBJECT};
    const assetd_component_desc bodies = {.name = "body",
                                          .size = sizeof(body),
                                          .fields = &health,
                                          .field_count = 1,
                                          .spawn_client = take_control,
                                          .update = die_if_beaten};
    const assetd_component_desc ghosts = {.name = "ghost",
                                          .size = sizeof(ghost),
                                          .fields = &link,
                                          .field_count = 1,
                                          .spawn_client = take_control};
    check(assetd_register(scene, &bodies, &body_type));
    check(assetd_register(scene, &ghosts, &ghost_type));
}

int main(int argc, char **argv) {
    assetd_scene *scene = example_open(argc, argv);
    register_types(scene);
    ghost_prefab = example_prefab(scene, "ghost");
    const assetd_spawn_options options = {.at = {3, 4}, .kind = ASSETD_SPAWN_PLAYER};
    assetd_object human;
    check(assetd_spawn(scene, example_prefab(scene, "human"), &options, &human));

    /* A component never moves, so this pointer holds for the object's whole life. */
    body *flesh = assetd_component(scene, human, body_type);
    flesh->health = 0;
    check(assetd_frame(scene, FRAME_NS));
    int frames = 0;
    for (; controlled.id != human.id; frames++)
        check(assetd_frame(scene, FRAME_NS));
    printf("the player is back after %d frames, with %d health\n", frames, (int)flesh->health);
    example_close(scene);
    return 0;
}
