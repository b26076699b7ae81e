/* assetd_scene.h: pooled objects around loaded content, with hooks that run in one known order.
 *
 *     typedef struct health { int32_t points; } health;
 *     const assetd_field fields[] = {
 *         {.name = "points", .kind = ASSETD_FIELD_I32, .offset = offsetof(health, points)}};
 *
 *     assetd_scene *scene;
 *     assetd_type type;
 *     assetd_scene_create(client, NULL, &scene);
 *     assetd_register(scene, &(assetd_component_desc){.name = "health", .size = sizeof(health),
 *                     .fields = fields, .field_count = 1, .update = heal}, &type);
 *     assetd_prefab orc = assetd_prefab_acquire(scene, "orc");
 *     while (playing) {
 *         assetd_pump(client, 200);
 *         assetd_frame(scene, delta_ns);
 *         if (wants_an_orc)
 *             assetd_spawn(scene, orc, &(assetd_spawn_options){.at = {3, 4}}, NULL);
 *     }
 *     assetd_scene_destroy(scene);
 *
 * An object is a set of components, and a component is a struct of yours. A hook is a function of
 * yours that the scene calls. A prefab is a template for an object, and an instance is the reusable
 * memory for one copy of a prefab. A mapped object is an object that a map places in a cell.
 *
 * docs/objects.md has the order of all hooks, and covers roles and the record.
 * assetd_last_error explains a failed call. The scene copies the names and arrays in a description.
 */
#ifndef ASSETD_SCENE_H
#define ASSETD_SCENE_H

#include "assetd_world.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct assetd_scene assetd_scene;

typedef struct assetd_type {
    uint64_t id;
} assetd_type;

typedef struct assetd_prefab {
    uint64_t id;
} assetd_prefab;

/* The handle of an object. It is dead after the despawn, even if the instance spawns again. */
typedef struct assetd_object {
    uint64_t id;
} assetd_object;

/* Hooks */

typedef enum assetd_spawn_kind {
    ASSETD_SPAWN_DEFAULT = 0,
    ASSETD_SPAWN_MAPPED = 1, /* placed in a cell; only the scene sets this kind */
    ASSETD_SPAWN_PLAYER = 2,
    ASSETD_SPAWN_GHOST = 3,
    ASSETD_SPAWN_CLONE = 4
} assetd_spawn_kind;

typedef enum assetd_despawn_reason {
    ASSETD_DESPAWN_ASKED = 0,
    ASSETD_DESPAWN_CELL_UNLOADED = 1,
    ASSETD_DESPAWN_PARENT = 2,
    ASSETD_DESPAWN_QUIT = 3,
    ASSETD_DESPAWN_RESET = 4 /* the record was reset or replaced */
} assetd_despawn_reason;

/* The argument of a hook. It is valid until the hook returns. Later releases may add fields. */
typedef struct assetd_call {
    assetd_scene *scene;
    assetd_object object;
    void *self;        /* the component */
    void *user;        /* the type's `user`, or the `user` that was passed with the hook */
    uint64_t delta_ns; /* in a phase: the fixed step, or the frame's */

    /* For spawn hooks. A child's position is relative to its parent. */
    double at[3];
    const void *arguments;
    size_t argument_bytes;
    assetd_spawn_kind kind;

    /* For despawn hooks. */
    assetd_despawn_reason reason;

    /* For a hook that takes all of a type's active components in one call. */
    size_t count;
    void *const *selves;
    const assetd_object *objects;

    /* For spawn hooks. True if the object returns with a stored state, from a
     * cell that left or from a record. A mapped object that never changed has no stored state. */
    bool restored;
} assetd_call;

/* Any hook may spawn, despawn or move objects. Calls that a hook may not make return
 * ASSETD_IN_HOOK. A hook must return. If it throws a C++ exception or calls longjmp, the scene
 * refuses every later frame. */
typedef void (*assetd_hook)(const assetd_call *call);

/* Scenes */

typedef enum assetd_role {
    ASSETD_ROLE_BOTH = 0,
    ASSETD_ROLE_SERVER = 1,
    ASSETD_ROLE_CLIENT = 2
} assetd_role;

typedef enum assetd_scene_event_kind {
    ASSETD_SCENE_CELL_ACTIVE = 1,    /* after its spawn hooks, before its `start` hooks */
    ASSETD_SCENE_CELL_FAILED = 2,    /* it cannot load, or a value does not fit its field */
    ASSETD_SCENE_CELL_CHANGED = 3,   /* it stays as it is until you call assetd_cell_reload */
    ASSETD_SCENE_CELL_GONE = 4,      /* a cell that was active has no object left */
    ASSETD_SCENE_RECORD_PROBLEM = 5, /* part of the record cannot be restored */
    ASSETD_SCENE_PREFAB_CHANGED = 6  /* acquire it again for a pool with its new values */
} assetd_scene_event_kind;

/* Valid until `on_event` returns. `on_event` counts as a hook. Skip kinds that you do not know. */
typedef struct assetd_scene_event {
    assetd_scene *scene;
    void *user;
    assetd_scene_event_kind kind;
    assetd_status status;
    assetd_asset cell;
    const char *name;    /* the cell's or the prefab's */
    const char *message; /* the cause of a failure, or "" */
} assetd_scene_event;

typedef struct assetd_scene_options {
    assetd_role role;
    int32_t max_fixed_steps; /* in one frame; default 16; negative for no limit */
    uint64_t fixed_step_ns;  /* default 20 ms */
    /* The time in each frame for warming pools and activating cells (default 2000), and for
     * draining pools and removing cells (default 1000). */
    uint32_t activation_us, teardown_us;
    /* Above 0, these limit the steps of work in place of the time, so that every run is the
     * same. */
    uint32_t activation_steps, teardown_steps;
    int32_t grace_ms, lookahead_ms; /* as in assetd_world_options */
    void (*on_event)(const assetd_scene_event *event);
    void *user; /* for `on_event` */
    /* Objects keep their state when their cell leaves. With a negative value, a cell forgets its
     * changes when it leaves, and only its destroyed objects stay gone. Clients follow the
     * server. */
    int8_t persistent;
    /* Skips the components that are not registered, as a headless server may want to. */
    bool ignore_unknown_components;
    uint64_t reserved[5];
    int32_t priority;  /* of its cells and prefabs, as in assetd_request */
    uint32_t max_side; /* of their textures, as in assetd_world_options */
    const char *layer; /* as in assetd_world_options */
#if UINTPTR_MAX == UINT32_MAX
    uint32_t unused;
#endif
} assetd_scene_options;

/* Destroy a scene before you disconnect its client, and never from a hook. */
assetd_status assetd_scene_create(assetd_client *client, const assetd_scene_options *options,
                                  assetd_scene **scene);
void assetd_scene_destroy(assetd_scene *scene);

/* Removes and adds objects within the budgets, then runs the fixed steps and the other phases. */
assetd_status assetd_frame(assetd_scene *scene, uint64_t delta_ns);

/* Returns ASSETD_OK when the world has settled, and no cell, pool or shared object is still being
 * added or removed. Returns ASSETD_PENDING before that. */
assetd_status assetd_scene_status(assetd_scene *scene);

/* As assetd_world_wait, for the scene's cells and prefabs. Returns ASSETD_PENDING as soon as a
 * frame has work to do, so call assetd_frame between two waits. */
assetd_status assetd_scene_wait(assetd_scene *scene, int timeout_ms);

typedef struct assetd_scene_info {
    uint64_t time_ns; /* the sum of all deltas */
    uint64_t fixed_steps;
    uint64_t dropped_ns;  /* the time of the steps that `max_fixed_steps` left out */
    uint64_t leftover_ns; /* since the last fixed step, to interpolate with */
    uint64_t objects;     /* spawned or mapped, children too */
    uint64_t idle;        /* prefab instances that wait in pools */
    uint64_t misses;      /* spawns that found their pool empty */
    uint64_t reserved[8];
} assetd_scene_info;

assetd_status assetd_scene_read(assetd_scene *scene, assetd_scene_info *info);

/* Components */

typedef enum assetd_field_kind {
    ASSETD_FIELD_I8 = 1,
    ASSETD_FIELD_I16 = 2,
    ASSETD_FIELD_I32 = 3,
    ASSETD_FIELD_I64 = 4,
    ASSETD_FIELD_U8 = 5,
    ASSETD_FIELD_U16 = 6,
    ASSETD_FIELD_U32 = 7,
    ASSETD_FIELD_U64 = 8,
    ASSETD_FIELD_F32 = 9,
    ASSETD_FIELD_F64 = 10,
    ASSETD_FIELD_BOOL = 11,
    ASSETD_FIELD_VEC2 = 12,  /* float[2] */
    ASSETD_FIELD_VEC3 = 13,  /* float[3] */
    ASSETD_FIELD_VEC4 = 14,  /* float[4] */
    ASSETD_FIELD_TEXT = 15,  /* a borrowed `const char *`, or with a `size`, a char[size] */
    ASSETD_FIELD_ASSET = 16, /* a borrowed assetd_asset: view it, and never release it */
    ASSETD_FIELD_OBJECT = 17 /* an assetd_object */
} assetd_field_kind;

typedef enum assetd_field_flag {
    ASSETD_FIELD_NOT_SAVED = 1,   /* reset by a load, and when its cell returns */
    ASSETD_FIELD_SERVER_ONLY = 2, /* never sent; clients have the authored value */
    ASSETD_FIELD_SYNCED = 4       /* sent to clients whenever it changes */
} assetd_field_flag;

/* A field with no authored value is zero, or "". */
typedef struct assetd_field {
    const char *name;
    assetd_field_kind kind;
    size_t offset;
    size_t size;    /* only for a text in a char[size] */
    uint64_t flags; /* of assetd_field_flag */
    uint64_t reserved[1];
} assetd_field;

/* Declares a struct's member as a field of the same name. assetd_register checks the member's size.
 * For example: ASSETD_FIELD(health, points, I32, ASSETD_FIELD_SYNCED). */
/* clang-format off */
#define ASSETD_FIELD(type, member, kind, flags)                                                    \
    {#member, ASSETD_FIELD_##kind, offsetof(type, member),                                         \
     (ASSETD_FIELD_##kind != ASSETD_FIELD_TEXT ||                                                  \
      __alignof__(__typeof__(((type *)0)->member)) == 1) * sizeof(((type *)0)->member),            \
     (flags), {0}}
/* clang-format on */

/* Every spawn sets the declared fields. The other bytes start as zeros, and keep their values from
 * one spawn of an instance to the next. */
typedef struct assetd_component_desc {
    const char *name;
    size_t size;   /* components lie this far apart, from an address aligned to 64 */
    int32_t order; /* types run by this, then by name */
    void *user;
    const assetd_field *fields;
    size_t field_count;
    assetd_hook awake, enable, start, fixed_update, update, late_update, disable, destroy;
    assetd_hook spawn_server, spawn_client, despawn_server, despawn_client;
    /* In place of a phase's hook: one call with `count`, `selves` and `objects`. */
    assetd_hook fixed_update_all, update_all, late_update_all;
    uint64_t reserved[8];
} assetd_component_desc;

/* Register a type before any frame in which a prefab or a cell with that component arrives. */
assetd_status assetd_register(assetd_scene *scene, const assetd_component_desc *desc,
                              assetd_type *type);

/* For reloading code. Runs the old `disable`, takes the hooks and `user` from `desc`, and runs the
 * new `enable`. The rest of `desc` must not change. Deferred calls that name the type are
 * dropped. */
assetd_status assetd_replace_hooks(assetd_scene *scene, assetd_type type,
                                   const assetd_component_desc *desc);

/* Prefabs */

/* Loads a prefab's assets and warms its pool. All handles of one prefab share the pool. */
assetd_prefab assetd_prefab_acquire(assetd_scene *scene, const char *name);

/* Returns ASSETD_OK when the prefab's assets have loaded and its pool is warm. Otherwise returns
 * ASSETD_PENDING, or the failure. A prefab that lacked room loads when there is room again. */
assetd_status assetd_prefab_status(assetd_scene *scene, assetd_prefab prefab);

/* After the last release, the pool's unused instances are destroyed. Live objects stay, and keep
 * the prefab's assets loaded. */
void assetd_prefab_release(assetd_scene *scene, assetd_prefab prefab);

/* Objects */

/* A value for a declared field of the prefab's root. */
typedef struct assetd_field_value {
    assetd_type type;
    const char *field;
    const void
        *value; /* points at a value of the field's C type; a text is itself, and is copied */
    uint64_t reserved[1];
} assetd_field_value;

typedef struct assetd_spawn_options {
    double at[3];
    assetd_object parent; /* it despawns with this parent, and belongs to the parent's cell */
    assetd_asset cell;    /* it despawns with this cell; with none, it stays across levels */
    const void *arguments;
    size_t argument_bytes; /* above 0, they are also saved and sent, as plain bytes */
    const assetd_field_value *values;
    size_t value_count;
    assetd_spawn_kind kind;
    bool disabled;
    bool local; /* only in this process, and not in the record; for a client's effects */
    uint64_t reserved[4];
} assetd_spawn_options;

/* Runs the hooks before it returns. Returns ASSETD_PENDING if the prefab is not ready. A spawn from
 * a warm pool makes no system call and no allocation, except to copy a new text, or more bytes of
 * arguments than its instance has had. `object` may be NULL. */
assetd_status assetd_spawn(assetd_scene *scene, assetd_prefab prefab,
                           const assetd_spawn_options *options, assetd_object *object);

/* Makes all `count` objects before any hook runs. After a failure, no object is made. Either array
 * may be NULL. */
assetd_status assetd_spawn_batch(assetd_scene *scene, assetd_prefab prefab, size_t count,
                                 const assetd_spawn_options *options, assetd_object *objects);

/* Spawns a copy of `original` and its authored children, with their components and declared fields.
 * With no options the clone has the same position, parent and cell. The prefab must be acquired. */
assetd_status assetd_clone(assetd_scene *scene, assetd_object original,
                           const assetd_spawn_options *options, assetd_object *clone);

/* Despawns a spawned object and spawns the same instance again, even if the pool is full. The new
 * object has the same position, kind, parent and cell. Its fields have the prefab's values, and it
 * gets no arguments. */
assetd_status assetd_respawn(assetd_scene *scene, assetd_object object, assetd_object *again);

/* Takes effect at once. In a hook, it takes effect when the phase or the outermost call ends. */
assetd_status assetd_despawn(assetd_scene *scene, assetd_object object);

/* Returns false as soon as assetd_despawn has been called for the object. */
bool assetd_alive(assetd_scene *scene, assetd_object object);

/* Returns NULL if the object has no such component, or if the handle is zero or dead. That is not a
 * failure, and sets no error. The call still works in the object's last hooks. A component never
 * moves in memory. */
void *assetd_component(assetd_scene *scene, assetd_object object, assetd_type type);

/* Enable or disable an object with its children, or one component. The hooks run at once. */
assetd_status assetd_enable(assetd_scene *scene, assetd_object object, bool on);
assetd_status assetd_enable_component(assetd_scene *scene, assetd_object object, assetd_type type,
                                      bool on);

/* Sets an object's position. A child's position is relative to its parent. If the object has a cell
 * and no parent, it moves to the active cell at that position. If no active cell is there, the
 * object keeps its cell. */
assetd_status assetd_move(assetd_scene *scene, assetd_object object, const double at[3]);

/* Makes the object a child of `parent`, at the parent's position. A zero `parent` removes the
 * object from its parent. The object then gets the position of its topmost ancestor, and belongs to
 * the active cell there, or else to that ancestor's cell.
 *
 * This call and assetd_move keep the object's handle and its fields. Only a server moves shared
 * objects. */
assetd_status assetd_set_parent(assetd_scene *scene, assetd_object object, assetd_object parent);

typedef struct assetd_object_info {
    double at[3]; /* where it was spawned, placed or last moved */
    assetd_object parent;
    assetd_asset cell;
    /* The object's authored data, for assetd_blueprint_node and assetd_blueprint_value. If a mapped
     * object has moved away and its home cell is not loaded, this is its prefab's blueprint, or
     * zero if it has no prefab. */
    assetd_asset blueprint;
    uint32_t node;
    assetd_spawn_kind kind;
    const char *prefab;  /* or "" */
    uint64_t shared_id;  /* a spawned shared object's number, the same in every process; or 0 */
    bool enabled, local; /* `enabled` is false if an ancestor is disabled */
    float rotation[4], scale[3]; /* as authored, even after a move: see assetd_node */
    uint64_t reserved[1];
} assetd_object_info;

assetd_status assetd_object_read(assetd_scene *scene, assetd_object object,
                                 assetd_object_info *info);

/* Calls `hook` for each live object that has a component of that type, even if it is disabled. The
 * order is the same as in a phase. */
assetd_status assetd_visit(assetd_scene *scene, assetd_type type, assetd_hook hook, void *user);

/* assetd_find finds a mapped object by its home cell and id, wherever it has moved. The other calls
 * find a prefab's child by its id, and a shared object by its number. */
assetd_status assetd_find(assetd_scene *scene, const char *cell, const char *id,
                          assetd_object *object);
assetd_status assetd_find_child(assetd_scene *scene, assetd_object parent, const char *id,
                                assetd_object *child);
assetd_status assetd_find_shared(assetd_scene *scene, uint64_t shared_id, assetd_object *object);

/* Deferred calls, and phases of your own */

typedef enum assetd_when {
    ASSETD_WHEN_DELAY = 0,      /* after `update`, once `delay_ns` of scene time has passed */
    ASSETD_WHEN_FIXED_STEP = 1, /* at the end of the next fixed step to begin */
    ASSETD_WHEN_END_OF_FRAME = 2,
    ASSETD_WHEN_NEXT_FRAME = 3 /* after `update` in the next frame to begin */
} assetd_when;

typedef struct assetd_deferred {
    assetd_hook hook;
    void *user;
    assetd_type type; /* optional: the component to pass as `self` */
    assetd_when when;
    uint64_t delay_ns;
    uint64_t reserved[2];
} assetd_deferred;

/* The call waits while the object's cell activates, and is dropped if the object despawns. It is
 * not saved: a load reports each object that had one, with ASSETD_SCENE_RECORD_PROBLEM. */
assetd_status assetd_defer(assetd_scene *scene, assetd_object object, const assetd_deferred *call);

/* Drops the object's deferred calls that have this hook and this `user`. NULL matches any. */
assetd_status assetd_cancel_deferred(assetd_scene *scene, assetd_object object, assetd_hook hook,
                                     const void *user);

typedef enum assetd_phase_place {
    ASSETD_PHASE_BEFORE_FIXED_STEPS = 1,  /* once a frame: input */
    ASSETD_PHASE_BEFORE_FIXED_UPDATE = 2, /* in each fixed step */
    ASSETD_PHASE_AFTER_FIXED_UPDATE = 3,  /* in each fixed step: physics, collisions */
    ASSETD_PHASE_BEFORE_UPDATE = 4,
    ASSETD_PHASE_AFTER_UPDATE = 5,
    ASSETD_PHASE_AFTER_LATE_UPDATE = 6 /* rendering */
} assetd_phase_place;

typedef struct assetd_phase_hook {
    assetd_type type;
    assetd_hook each, all; /* set only one; they work like `update` and `update_all` */
    uint64_t reserved[2];
} assetd_phase_hook;

typedef struct assetd_phase_desc {
    const char *name;
    assetd_phase_place place;
    int32_t order;   /* phases in one place run by this, then by name */
    assetd_hook run; /* optional: called once with `user`, before the types' hooks */
    void *user;
    const assetd_phase_hook *hooks;
    size_t hook_count;
    uint64_t reserved[4];
} assetd_phase_desc;

/* Adds a phase, or replaces the phase that has the same name. */
assetd_status assetd_phase_set(assetd_scene *scene, const assetd_phase_desc *desc);

/* Cells */

/* Returns the scene's world, or NULL on failure. Use the world for focus points, levels,
 * assetd_world_read and assetd_cell_reload. The scene itself reads the world's events, confirms its
 * cells and destroys it. */
assetd_world *assetd_scene_world(assetd_scene *scene);

/* Returns ASSETD_OK while the cell is active, the cell's failure if it failed, and otherwise
 * ASSETD_PENDING. A failure stays until the daemon next answers for that cell. `cell` may be
 * NULL. */
assetd_status assetd_cell_status(assetd_scene *scene, const char *name, assetd_asset *cell);

/* Finds the smallest active cell that contains the point, or returns ASSETD_NOT_FOUND. */
assetd_status assetd_cell_at(assetd_scene *scene, const double at[3], assetd_asset *cell);

/* The record: how the shared objects differ from the maps */

typedef enum assetd_record_kind {
    ASSETD_RECORD_SAVE = 0,   /* the whole record */
    ASSETD_RECORD_JOIN = 1,   /* the whole record, for a client. Starts collecting changes */
    ASSETD_RECORD_CHANGES = 2 /* since the last CHANGES. Send each export to every client */
} assetd_record_kind;

/* The bytes last until the scene's next export. */
assetd_status assetd_record_export(assetd_scene *scene, assetd_record_kind kind, const void **bytes,
                                   size_t *size);

/* Applies exported bytes. A whole record replaces the scene's record, which loads or joins a game.
 * Returns ASSETD_OUT_OF_ORDER if changes were skipped or repeated. Bad bytes change nothing. The
 * objects spawn in later frames, after their prefabs and cells have loaded. A large record is also
 * read in later frames. For a saved game in a scene that has `on_event`, this call blocks while it
 * asks the daemon about each cell that the save names and that is not loaded. */
assetd_status assetd_record_apply(assetd_scene *scene, const void *bytes, size_t size);

/* Starts a new match. Despawns the shared objects that were spawned, and restarts every cell. */
assetd_status assetd_record_reset(assetd_scene *scene);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
