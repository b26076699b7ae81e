/* Two fighters with one health point each hit each other in the same step. Every `attack` runs
 * before any `death`, so both die, whichever came first and however each was made. */
#include "example.h"

#include <stdio.h>

typedef struct attack {
    assetd_object target;
} attack;

typedef struct death {
    int32_t health;
} death;

typedef enum origin { FRESH, POOLED, MAPPED } origin;

static assetd_type attack_type, death_type;

static void strike(const assetd_call *call) {
    death *victim = assetd_component(call->scene, ((attack *)call->self)->target, death_type);
    if (victim)
        victim->health--;
}

static void die_if_beaten(const assetd_call *call) {
    if (((death *)call->self)->health <= 0)
        check(assetd_despawn(call->scene, call->object));
}

static void register_types(assetd_scene *scene) {
    const assetd_field target = {.name = "target", .kind = ASSETD_FIELD_OBJECT};
    const assetd_field health = {.name = "health", .kind = ASSETD_FIELD_I32};
    const assetd_component_desc dying = {.name = "death",
                                         .size = sizeof(death),
                                         .order = 1,
                                         .fields = &health,
                                         .field_count = 1,
                                         .fixed_update = die_if_beaten};
    const assetd_component_desc attacking = {.name = "attack",
                                             .size = sizeof(attack),
                                             .fields = &target,
                                             .field_count = 1,
                                             .fixed_update = strike};
    check(assetd_register(scene, &dying, &death_type));
    check(assetd_register(scene, &attacking, &attack_type));
}

static assetd_object make_fighter(assetd_scene *scene, assetd_prefab prefab, origin origin) {
    assetd_object fighter;
    if (origin == MAPPED) {
        check(assetd_level_load(assetd_scene_world(scene), "arena"));
        example_settle(scene);
        check(assetd_find(scene, "arena", "champion", &fighter));
        return fighter;
    }
    check(assetd_spawn(scene, prefab, NULL, &fighter));
    if (origin == POOLED)
        check(assetd_respawn(scene, fighter, &fighter));
    return fighter;
}

static void duel(assetd_scene *scene, origin first, origin second) {
    static const char *const names[] = {"fresh", "pooled", "mapped"};
    assetd_prefab prefab = example_prefab(scene, "fighter");
    assetd_object fighters[2];
    fighters[0] = make_fighter(scene, prefab, first);
    fighters[1] = make_fighter(scene, prefab, second);
    for (int i = 0; i < 2; i++)
        ((attack *)assetd_component(scene, fighters[i], attack_type))->target = fighters[1 - i];
    check(assetd_frame(scene, FRAME_NS));
    printf("%s against %s: %d left standing\n", names[first], names[second],
           assetd_alive(scene, fighters[0]) + assetd_alive(scene, fighters[1]));

    /* A new match: an empty pool, and a champion who is no longer destroyed. */
    assetd_prefab_release(scene, prefab);
    if (first == MAPPED || second == MAPPED)
        check(assetd_level_unload(assetd_scene_world(scene), "arena"));
    check(assetd_record_reset(scene));
    example_settle(scene);
}

int main(int argc, char **argv) {
    assetd_scene *scene = example_open(argc, argv);
    register_types(scene);
    for (origin first = FRESH; first <= MAPPED; first++)
        for (origin second = FRESH; second <= MAPPED; second++)
            if (first != MAPPED || second != MAPPED)
                duel(scene, first, second);
    example_close(scene);
    return 0;
}
