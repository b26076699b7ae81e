/* A gun fires a bullet each frame from a warm pool. A bullet has its position and its velocity
 * before its first hook, and all bullets move in one call. */
#include "example.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct bullet {
    float at[2], velocity[2];
    int32_t steps_left;
} bullet;

static void place(const assetd_call *call) {
    bullet *self = call->self;
    self->at[0] = (float)call->at[0];
    self->at[1] = (float)call->at[1];
}

static void fly(const assetd_call *call) {
    float seconds = (float)call->delta_ns / 1e9F;
    for (size_t i = 0; i < call->count; i++) {
        bullet *self = call->selves[i];
        self->at[0] += self->velocity[0] * seconds;
        self->at[1] += self->velocity[1] * seconds;
        if (--self->steps_left == 0)
            check(assetd_despawn(call->scene, call->objects[i]));
    }
}

static void land(const assetd_call *call) {
    if (call->reason == ASSETD_DESPAWN_ASKED)
        *(bullet *)call->user = *(bullet *)call->self;
}

int main(int argc, char **argv) {
    assetd_scene *scene = example_open(argc, argv);
    bullet last = {0};
    const assetd_field fields[] = {
        {.name = "velocity", .kind = ASSETD_FIELD_VEC2, .offset = offsetof(bullet, velocity)},
        {.name = "steps_left", .kind = ASSETD_FIELD_I32, .offset = offsetof(bullet, steps_left)}};
    const assetd_component_desc desc = {.name = "bullet",
                                        .size = sizeof(bullet),
                                        .user = &last,
                                        .fields = fields,
                                        .field_count = 2,
                                        .spawn_server = place,
                                        .fixed_update_all = fly,
                                        .despawn_server = land};
    assetd_type type;
    check(assetd_register(scene, &desc, &type));
    assetd_prefab prefab = example_prefab(scene, "bullet");

    for (int shot = 0; shot < 1000; shot++) {
        const float velocity[2] = {500, (float)shot};
        const assetd_field_value value = {.type = type, .field = "velocity", .value = velocity};
        const assetd_spawn_options options = {.at = {3, 4}, .values = &value, .value_count = 1};
        check(assetd_spawn(scene, prefab, &options, NULL));
        check(assetd_frame(scene, FRAME_NS));
    }

    assetd_scene_info info;
    check(assetd_scene_read(scene, &info));
    printf("%" PRIu64 " in flight, %" PRIu64 " idle, %" PRIu64 " misses; the last hit %.0f, %.0f\n",
           info.objects, info.idle, info.misses, last.at[0], last.at[1]);
    example_close(scene);
    return 0;
}
