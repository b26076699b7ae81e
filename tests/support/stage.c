#include "support/stage.h"

#include "base/array.h"

#include <stdio.h>

test_stage stage;

/* Fixed, so that tracing makes no allocation of its own. */
static char trace[1 << 16];
static size_t trace_bytes;
static char kept_hooks[256];

void stage_note(const char *entry) {
    REQUIRE(trace_bytes + strlen(entry) + 2 < sizeof trace);
    trace_bytes += (size_t)sprintf(trace + trace_bytes, "%s%s", trace_bytes ? " " : "", entry);
}

const char *stage_take_trace(void) {
    trace[trace_bytes] = '\0';
    trace_bytes = 0;
    return format("%s", trace);
}

void stage_trace_only(const char *hooks) {
    *kept_hooks = '\0';
    if (hooks)
        snprintf(kept_hooks, sizeof kept_hooks, " %s ", hooks);
    trace_bytes = 0;
}

static void heard(const char *hook, const char *detail, const assetd_call *call) {
    char entry[128];
    snprintf(entry, sizeof entry, " %s ", hook);
    if (!*kept_hooks || strstr(kept_hooks, entry)) {
        snprintf(entry, sizeof entry, "%s:%s", hook, detail);
        stage_note(entry);
    }
    if (stage.react)
        stage.react(hook, call);
}

static void heard_hook(const char *hook, const assetd_call *call) {
    char detail[64];
    snprintf(detail, sizeof detail, "%s:%s", (const char *)call->user,
             ((const probe *)call->self)->tag);
    heard(hook, detail, call);
}

static void heard_event(const assetd_scene_event *event) {
    static const char *const names[] = {"",     "active",  "failed", "changed",
                                        "gone", "problem", "prefab"};
    snprintf(stage.last_message, sizeof stage.last_message, "%s", event->message);
    heard(names[event->kind], event->name, NULL);
}

/* clang-format off */
#define EACH_HOOK(X)                                                                               \
    X(awake) X(enable) X(start) X(fixed_update) X(update) X(late_update) X(disable) X(destroy)     \
    X(spawn_server) X(spawn_client) X(despawn_server) X(despawn_client)
/* clang-format on */
#define DEFINE_HOOK(name)                                                                          \
    static void on_##name(const assetd_call *call) {                                               \
        heard_hook(#name, call);                                                                   \
    }
#define SET_HOOK(name) desc.name = on_##name;

EACH_HOOK(DEFINE_HOOK)

assetd_component_desc stage_desc(const char *type) {
    static const assetd_field fields[] = {
        {.name = "tag", .kind = ASSETD_FIELD_TEXT, .offset = offsetof(probe, tag), .size = 16},
        {.name = "points", .kind = ASSETD_FIELD_I32, .offset = offsetof(probe, points)},
        {.name = "target", .kind = ASSETD_FIELD_OBJECT, .offset = offsetof(probe, target)},
        {.name = "skin", .kind = ASSETD_FIELD_ASSET, .offset = offsetof(probe, skin)},
        {.name = "motto", .kind = ASSETD_FIELD_TEXT, .offset = offsetof(probe, motto)}};
    assetd_component_desc desc = {.name = type,
                                  .size = sizeof(probe),
                                  .user = (void *)type,
                                  .fields = fields,
                                  .field_count = COUNT_OF(fields)};
    EACH_HOOK(SET_HOOK)
    return desc;
}

void stage_require_status(const char *file, int line, assetd_status got, assetd_status wanted,
                          const char *text) {
    if (got != wanted)
        test_fail(file, line, "status %d, not %d: %s", got, wanted,
                  assetd_last_error(stage.client));
    test_require_text(file, line, assetd_last_error(stage.client), text);
}

void stage_write_manifest(const char *members) {
    char *text = format("{'version': 1, %s}", members);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    write_text("manifest.json", text);
}

void stage_start_daemon_here(const char *members, const char *arguments) {
    write_text("content/skin", "green");
    write_text("content/map", "hills");
    stage_write_manifest(members);
    stage.daemon = daemon_start("--mount content --manifest manifest.json %s", arguments);
    stage.client = daemon_connect(&stage.daemon);
}

void stage_start_daemon(const char *members, const char *arguments) {
    enter_scratch();
    stage_start_daemon_here(members, arguments);
}

void stage_open(const assetd_scene_options *options) {
    assetd_scene_options given = options ? *options : (assetd_scene_options){0};
    given.on_event = heard_event;
    REQUIRE_OK(assetd_scene_create(stage.client, &given, &stage.scene));
    assetd_component_desc a = stage_desc("a"), b = stage_desc("b");
    /* Against their order, which must not matter. */
    REQUIRE_OK(assetd_register(stage.scene, &b, &stage.b));
    REQUIRE_OK(assetd_register(stage.scene, &a, &stage.a));
}

void stage_start(const char *members, const assetd_scene_options *options) {
    stage_start_daemon(members, "");
    stage_open(options);
}

void stage_close(void) {
    assetd_scene_destroy(stage.scene);
    stage.scene = NULL;
}

void stage_stop(void) {
    stage.react = NULL;
    stage_trace_only("");
    stage_close();
    assetd_disconnect(stage.client);
    daemon_stop(&stage.daemon);
}

bool stage_frame(void) {
    REQUIRE_OK(assetd_frame(stage.scene, 0));
    return true;
}

void stage_settle(void) {
    FRAMES_UNTIL(assetd_scene_status(stage.scene) == ASSETD_OK);
}

assetd_prefab stage_prefab(const char *name) {
    assetd_prefab prefab = assetd_prefab_acquire(stage.scene, name);
    FRAMES_UNTIL(assetd_prefab_status(stage.scene, prefab) != ASSETD_PENDING);
    REQUIRE_OK(assetd_prefab_status(stage.scene, prefab));
    return prefab;
}

void stage_load(const char *cell) {
    REQUIRE_OK(assetd_level_load(assetd_scene_world(stage.scene), cell));
    FRAMES_UNTIL(assetd_cell_status(stage.scene, cell, NULL) != ASSETD_PENDING);
    REQUIRE_OK(assetd_cell_status(stage.scene, cell, NULL));
}

void stage_unload(const char *cell) {
    REQUIRE_OK(assetd_level_unload(assetd_scene_world(stage.scene), cell));
    stage_settle();
}

assetd_object stage_find(const char *cell, const char *id) {
    assetd_object object;
    REQUIRE_OK(assetd_find(stage.scene, cell, id, &object));
    return object;
}

assetd_object stage_spawn_with(assetd_prefab prefab, const char *tag,
                               assetd_spawn_options options) {
    assetd_object object;
    options.values = &(assetd_field_value){.type = stage.a, .field = "tag", .value = tag};
    options.value_count = 1;
    REQUIRE_OK(assetd_spawn(stage.scene, prefab, &options, &object));
    return object;
}

assetd_object stage_spawn(assetd_prefab prefab, const char *tag) {
    return stage_spawn_with(prefab, tag, (assetd_spawn_options){0});
}

probe *stage_probe(assetd_object object) {
    probe *found = assetd_component(stage.scene, object, stage.a);
    REQUIRE(found);
    return found;
}

assetd_scene_info stage_info(void) {
    assetd_scene_info info;
    REQUIRE_OK(assetd_scene_read(stage.scene, &info));
    return info;
}

assetd_object_info stage_object(assetd_object object) {
    assetd_object_info info;
    REQUIRE_OK(assetd_object_read(stage.scene, object, &info));
    return info;
}

bool stage_is(const char *hook, const assetd_call *call, const char *wanted, const char *tag) {
    return strcmp(hook, wanted) == 0 && strcmp(((const probe *)call->self)->tag, tag) == 0;
}
