/* A scene on a real daemon, with two component types that write each of their hooks to a trace.
 *
 * The types are "a" and "b", and both are a `probe`. An entry in the trace is HOOK:TYPE:TAG. */
#ifndef SUPPORT_STAGE_H
#define SUPPORT_STAGE_H

#include "assetd_scene.h"
#include "support/daemon.h"

typedef struct probe {
    char tag[16];
    int32_t points;
    assetd_object target;
    assetd_asset skin;
    const char *motto;
    int built; /* not declared */
} probe;

typedef struct test_stage {
    test_daemon daemon;
    assetd_client *client;
    assetd_scene *scene;
    assetd_type a, b;
    /* Called after each entry, if set. Events come as "active", "failed" and so on, with no call.
     */
    void (*react)(const char *hook, const assetd_call *call);
    char last_message[1024]; /* of an event */
} test_stage;

extern test_stage stage;

#define STEP_NS (20 * NS_PER_MS)

/* Writes a manifest from its members, with ' for ", beside a mount that has "skin" and "map". */
void stage_write_manifest(const char *members);

/* Starts a daemon on such a manifest in a scratch directory, and opens a scene. */
void stage_start(const char *members, const assetd_scene_options *options);
void stage_start_daemon(const char *members, const char *arguments);
void stage_start_daemon_here(const char *members, const char *arguments); /* beside more content */
void stage_open(const assetd_scene_options *options);
void stage_close(void);
void stage_stop(void);

assetd_component_desc stage_desc(const char *type);

/* Runs a frame of no time, and requires that it works. */
bool stage_frame(void);
#define FRAMES_UNTIL(condition) PUMP_UNTIL(stage.client, stage_frame() && (condition))
void stage_settle(void);

assetd_prefab stage_prefab(const char *name);
void stage_load(const char *cell);
void stage_unload(const char *cell);
assetd_object stage_find(const char *cell, const char *id);

/* Spawns with this tag in the "a" component. */
assetd_object stage_spawn(assetd_prefab prefab, const char *tag);
assetd_object stage_spawn_with(assetd_prefab prefab, const char *tag, assetd_spawn_options options);

probe *stage_probe(assetd_object object);
assetd_scene_info stage_info(void);
assetd_object_info stage_object(assetd_object object);

/* Whether a reaction is for this hook and tag. */
bool stage_is(const char *hook, const assetd_call *call, const char *wanted, const char *tag);

/* Keeps only these hooks in the trace from now on, or all for NULL, and empties it. */
void stage_trace_only(const char *hooks);
void stage_note(const char *entry);

/* Gives the entries so far, with spaces between, and empties the trace. */
const char *stage_take_trace(void);

#define REQUIRE_TRACE(expected) ck_assert_str_eq(stage_take_trace(), expected)
#define REQUIRE_OK(call) stage_require_status(__FILE__, __LINE__, call, ASSETD_OK, "")
#define REQUIRE_ERROR(call, status, text)                                                          \
    stage_require_status(__FILE__, __LINE__, call, status, text)

void stage_require_status(const char *file, int line, assetd_status got, assetd_status wanted,
                          const char *text);

#endif
