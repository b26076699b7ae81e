/* Objects against bare C, and the budgets of warming, draining and activating.
 *
 * Ratios are medians over interleaved rounds, by thread CPU time, with wall time beside them. */
#include "assetd_scene.h"
#include "base/array.h"
#include "base/buffer.h"
#include "bench/figures.h"
#include "bench/scene_timing.h"
#include "support/daemon.h"

#include <stdlib.h>

enum { POOLED = 100000, MAPPED = 50000 };

typedef struct body {
    float at[4], velocity[4], colour[4], size[4];
} body;

static assetd_client *client;
static uint64_t hook_calls;
static const body defaults = {.velocity = {1, 2, 3, 4}};

static void hook(const assetd_call *call) {
    hook_calls++;
    ((body *)call->self)->size[0] += 1;
}

static inline void move(body *body, float seconds) {
    for (int i = 0; i < 4; i++)
        body->at[i] += body->velocity[i] * seconds;
}

static void move_all(const assetd_call *call) {
    void *const *selves = call->selves;
    for (size_t i = 0, count = call->count; i < count; i++)
        move(selves[i], 0.016F);
}

__attribute__((noinline)) static void move_plain(body *bodies, size_t count) {
    for (size_t i = 0; i < count; i++)
        move(&bodies[i], 0.016F);
}

static assetd_scene *open_scene(const assetd_scene_options *options, assetd_hook update_all) {
    static const assetd_field fields[] = {
        {.name = "at", .kind = ASSETD_FIELD_VEC4, .offset = offsetof(body, at)},
        {.name = "velocity", .kind = ASSETD_FIELD_VEC4, .offset = offsetof(body, velocity)},
        {.name = "colour", .kind = ASSETD_FIELD_VEC4, .offset = offsetof(body, colour)},
        {.name = "size", .kind = ASSETD_FIELD_VEC4, .offset = offsetof(body, size)}};
    assetd_component_desc desc = {.name = "body",
                                  .size = sizeof(body),
                                  .fields = fields,
                                  .field_count = COUNT_OF(fields),
                                  .update_all = update_all};
    desc.awake = desc.enable = desc.spawn_server = desc.spawn_client = desc.start = hook;
    desc.despawn_server = desc.despawn_client = desc.disable = desc.destroy = hook;
    assetd_scene *scene;
    REQUIRE(assetd_scene_create(client, options, &scene) == ASSETD_OK);
    REQUIRE(assetd_register(scene, &desc, NULL) == ASSETD_OK);
    return scene;
}

/* A scene with a warm pool, beside a bare free list of the same size. */
typedef struct rig {
    size_t count;
    assetd_scene *scene;
    assetd_prefab prefab;
    assetd_object *objects;
    body *bodies, **free_bodies, **taken;
    size_t free_count;
} rig;

static rig open_rig(size_t count) {
    rig rig = {.count = count, .free_count = count};
    rig.scene = open_scene(&(assetd_scene_options){.activation_steps = UINT32_MAX}, move_all);
    rig.prefab = assetd_prefab_acquire(rig.scene, format("pool%zu", count));
    PUMP_UNTIL(client, assetd_frame(rig.scene, 0) == ASSETD_OK &&
                           assetd_prefab_status(rig.scene, rig.prefab) == ASSETD_OK);
    rig.objects = calloc(count, sizeof *rig.objects);
    rig.bodies = aligned_alloc(sizeof(body), count * sizeof(body));
    rig.free_bodies = calloc(count, sizeof(body *));
    rig.taken = calloc(count, sizeof(body *));
    REQUIRE(rig.objects && rig.bodies && rig.free_bodies && rig.taken);
    for (size_t i = 0; i < count; i++)
        *(rig.free_bodies[i] = &rig.bodies[i]) = defaults;
    return rig;
}

static void close_rig(rig *rig) {
    assetd_scene_destroy(rig->scene);
    free(rig->objects);
    free(rig->bodies);
    free(rig->free_bodies);
    free(rig->taken);
}

static void call_three_hooks(body *body) {
    static assetd_hook volatile hooks[3] = {hook, hook, hook};
    static assetd_call call;
    call.self = body;
    hooks[0](&call);
    hooks[1](&call);
    hooks[2](&call);
}

static void spawn_ours(rig *rig, size_t count) {
    for (size_t i = 0; i < count; i++)
        REQUIRE(assetd_spawn(rig->scene, rig->prefab, NULL, &rig->objects[i]) == ASSETD_OK);
}

static void cycle_ours(rig *rig, size_t count) {
    spawn_ours(rig, count);
    for (size_t i = 0; i < count; i++)
        REQUIRE(assetd_despawn(rig->scene, rig->objects[i]) == ASSETD_OK);
}

static void cycle_bare(rig *rig, size_t count) {
    for (size_t i = 0; i < count; i++) {
        body *body = rig->taken[i] = rig->free_bodies[--rig->free_count];
        *body = defaults;
        call_three_hooks(body);
    }
    for (size_t i = 0; i < count; i++) {
        call_three_hooks(rig->taken[i]);
        rig->free_bodies[rig->free_count++] = rig->taken[i];
    }
}

static timing time_cycles(rig *rig, size_t count, void (*cycle)(struct rig *, size_t)) {
    size_t repeats = MAX(POOLED / count, 1);
    uint64_t calls = hook_calls;
    timing start = timing_now();
    for (size_t i = 0; i < repeats; i++)
        cycle(rig, count);
    timing each = timing_since(start, repeats * count);
    REQUIRE(hook_calls - calls == 6 * repeats * count);
    return each;
}

static void race_cycles(rig *rig, size_t count, timed_contest *contest) {
    for (int round = 0; round < ROUNDS; round++) {
        contest->ours[round] = time_cycles(rig, count, cycle_ours);
        contest->bare[round] = time_cycles(rig, count, cycle_bare);
    }
}

/* The first pass of each turn only warms the caches. */
static void race_updates(rig *rig, size_t live, timed_contest *contest) {
    size_t repeats = MAX(5 * POOLED / rig->count, 1);
    for (int round = 0; round < ROUNDS; round++) {
        REQUIRE(assetd_frame(rig->scene, 0) == ASSETD_OK);
        timing start = timing_now();
        for (size_t i = 0; i < repeats; i++)
            assetd_frame(rig->scene, 0);
        contest->ours[round] = timing_since(start, repeats * live);
        move_plain(rig->bodies, rig->count);
        start = timing_now();
        for (size_t i = 0; i < repeats; i++)
            move_plain(rig->bodies, rig->count);
        contest->bare[round] = timing_since(start, repeats * rig->count);
    }
}

static void bench_against_bare_c(void) {
    timed_contest contest;
    rig rig = open_rig(POOLED);
    race_cycles(&rig, 1, &contest);
    report_contest("Spawn plus despawn, one at a time, against a free list", &contest, 4);
    race_cycles(&rig, 1000, &contest);
    report_contest("Spawn plus despawn, 1,000 at a time, against a free list", &contest, 4);
    race_cycles(&rig, POOLED, &contest);
    report_contest("Spawn plus despawn, 100,000 at a time, against a free list", &contest, 4);
    spawn_ours(&rig, POOLED);
    race_updates(&rig, POOLED, &contest);
    report_contest("Updating 100,000 objects in one call, against a plain loop", &contest, 1.5);
    uint64_t random = 1;
    for (size_t live = POOLED; live > POOLED / 2; live--) {
        assetd_object *chosen = &rig.objects[random_next(&random) % live];
        REQUIRE(assetd_despawn(rig.scene, *chosen) == ASSETD_OK);
        *chosen = rig.objects[live - 1];
    }
    race_updates(&rig, POOLED / 2, &contest);
    report_contest("The same per live object, after a random half despawn", &contest, 3);
    close_rig(&rig);
}

static void report_growth(const char *measure, const timed_contest *few,
                          const timed_contest *many) {
    double ns[4];
    const timing *rounds[4] = {few->ours, many->ours, few->bare, many->bare};
    for (int i = 0; i < 4; i++)
        ns[i] = percentile_of(rounds[i], ROUNDS, 0.5).cpu_ns;
    figure(measure, ns[1] / ns[0], "x", AT_MOST, ns[3] / ns[2],
           "%.2f to %.2f ns; the baseline %.2f to %.2f", ns[0], ns[1], ns[2], ns[3]);
}

static void bench_growth(void) {
    timed_contest cycles[2], updates[2];
    for (int i = 0; i < 2; i++) {
        rig rig = open_rig(i == 0 ? 10000 : 1000000);
        race_cycles(&rig, rig.count, &cycles[i]);
        spawn_ours(&rig, rig.count);
        race_updates(&rig, rig.count, &updates[i]);
        close_rig(&rig);
    }
    report_growth("Spawn plus despawn, growth from 10,000 to 1,000,000 objects", cycles,
                  cycles + 1);
    report_growth("Update, growth from 10,000 to 1,000,000 objects", updates, updates + 1);
}

/* Each round has a new scene, so it pays for its memory again. */
static void bench_budgets(void) {
    static frame_log warming, draining, activating, tearing_down;
    for (int round = 0; round < BUDGET_ROUNDS; round++) {
        assetd_scene *scene =
            open_scene(&(assetd_scene_options){.activation_us = 1000, .teardown_us = 1000}, NULL);
        uint64_t calls = hook_calls;
        assetd_prefab prefab = assetd_prefab_acquire(scene, "pool100000");
        PUMP_UNTIL(client, logged_frame_settles(scene, &warming));
        assetd_prefab_release(scene, prefab);
        PUMP_UNTIL(client, logged_frame_settles(scene, &draining));
        assetd_scene_destroy(scene);

        scene =
            open_scene(&(assetd_scene_options){.activation_us = 2000, .teardown_us = 1000}, NULL);
        REQUIRE(assetd_level_load(assetd_scene_world(scene), "city") == ASSETD_OK);
        PUMP_UNTIL(client, logged_frame_settles(scene, &activating));
        REQUIRE(assetd_level_unload(assetd_scene_world(scene), "city") == ASSETD_OK);
        PUMP_UNTIL(client, logged_frame_settles(scene, &tearing_down));
        REQUIRE(hook_calls - calls == 2 * POOLED + 9 * MAPPED);
        assetd_scene_destroy(scene);
    }
    report_frames("Warming 100,000 objects with a 1 ms budget, p99 per frame", &warming, 1);
    report_frames("Draining 100,000 objects with a 1 ms budget, p99 per frame", &draining, 1);
    report_frames("Activating a cell of 50,000 objects with a 2 ms budget, p99", &activating, 2);
    report_frames("Tearing that cell down with a 1 ms budget, p99 per frame", &tearing_down, 1);
}

static void write_manifest(void) {
    buffer text = {0};
    buffer_printf(&text, "{\"version\": 1, \"prefabs\": {");
    for (int count = 10000; count <= 1000000; count *= 10)
        buffer_printf(&text,
                      "%s\"pool%d\": {\"pool\": {\"warm\": %d},"
                      " \"components\": {\"body\": {\"velocity\": [1, 2, 3, 4]}}}",
                      count > 10000 ? "," : "", count, count);
    buffer_printf(&text, "}, \"cells\": {\"city\": {\"objects\": [");
    for (int i = 0; i < MAPPED; i++)
        buffer_printf(&text,
                      "%s{\"id\": \"o%d\", \"prefab\": \"pool10000\", \"at\": [%d, 0],"
                      " \"components\": {\"body\": {\"at\": [%d, 0, 0, 0]}}}",
                      i > 0 ? "," : "", i, i, i);
    REQUIRE(buffer_printf(&text, "]}}}"));
    write_text("manifest.json", text.data);
    buffer_free(&text);
}

int main(void) {
    enter_scratch();
    write_manifest();
    write_text("content/nothing", "");
    test_daemon daemon = daemon_start("--mount content --manifest manifest.json");
    client = daemon_connect(&daemon);
    bench_budgets();
    bench_against_bare_c();
    bench_growth();
    assetd_disconnect(client);
    daemon_stop(&daemon);
    return 0;
}
