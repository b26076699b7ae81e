/* assetd_world.h: stream the cells around the players, and read what was authored in them.
 *
 *     assetd_world *world;
 *     assetd_world_create(client, NULL, &world);
 *     for (;;) {
 *         assetd_focus_set(world, 0, &(assetd_focus){.at = {x, y}, .radius = 200});
 *         assetd_pump(client, 200);
 *         assetd_world_event event;
 *         while (assetd_world_next_event(world, &event)) {
 *             if (event.kind == ASSETD_WORLD_SPAWN)
 *                 make_object(event.cell, event.node);
 *             if (event.kind == ASSETD_WORLD_DESPAWN)
 *                 remove_object(event.cell, event.node);
 *             if (event.kind == ASSETD_WORLD_CELL_LEAVING)
 *                 assetd_cell_confirm(world, event.cell);
 *         }
 *     }
 *
 * A cell is a part of the world, with its assets and its objects. A focus is a point with a radius,
 * and the cells in that radius load.
 *
 * An engine with its own objects needs only this header. assetd_scene.h is built on it.
 */
#ifndef ASSETD_WORLD_H
#define ASSETD_WORLD_H

#include "assetd.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Blueprints
 *
 * A blueprint describes the objects of a prefab or a cell. It is an array of nodes, with one node
 * for each object. Each node is followed by its descendants, and a prefab's root is node 0. A node
 * has its prefab's values, and its own values override them. Reading takes constant time and
 * allocates nothing. The texts last as long as the request. */

/* Asks for a prefab's blueprint, and every asset that it needs, as one request. */
assetd_asset assetd_acquire_blueprint(assetd_client *client, const char *prefab,
                                      const assetd_request *request);

typedef struct assetd_blueprint {
    const char *name;
    uint32_t node_count;
    uint32_t key_count;  /* distinct pairs of component and field, to size a lookup table */
    uint32_t pool_warm;  /* a prefab's */
    uint32_t pool_max;   /* a prefab's */
    uint32_t pool_count; /* a cell's: prefabs whose pools live as long as it does */
    uint32_t dimensions; /* a cell's: 2 or 3, or 0 for a level with no bounds */
    double min[3], max[3];
    bool changed; /* the content has changed since this request loaded */
    uint64_t reserved[3];
} assetd_blueprint;

typedef enum assetd_shape {
    ASSETD_SHAPE_NONE = 0,
    ASSETD_SHAPE_RECTANGLE = 1,
    ASSETD_SHAPE_ELLIPSE = 2,
    ASSETD_SHAPE_POINT = 3,
    ASSETD_SHAPE_POLYGON = 4,
    ASSETD_SHAPE_POLYLINE = 5,
    ASSETD_SHAPE_TILE = 6,
    ASSETD_SHAPE_TEXT = 7,
    ASSETD_SHAPE_CAPSULE = 8
} assetd_shape;

typedef struct assetd_node {
    const char *id;     /* unique in the blueprint: "chief", its child "chief/axe"; a root's "" */
    const char *prefab; /* or "" */
    int32_t parent;     /* a node's index, or -1 */
    uint32_t descendant_count;
    double at[3];        /* in the world for a cell's own objects, else relative to the parent */
    uint32_t dimensions; /* how many numbers of `at` were written */
    /* Nodes with the same `first_value` have the same values, except for object references. */
    uint32_t first_value, value_count;

    /* What a map editor adds. */
    assetd_shape shape;
    const char *name, *class_name, *layer, *text; /* or "" */
    double size[2], rotation_degrees;
    const double *points; /* x and y in turn, relative to `at` */
    uint32_t point_count;
    uint32_t tile;       /* without its flags, or 0 */
    uint32_t tile_flags; /* the top four bits of the editor's tile id, in place */
    bool hidden;

    /* Scale the object, turn it, and then move it to `at`. The rotation is a unit quaternion: x, y,
     * z, w. By default they are 0, 0, 0, 1 and 1, 1, 1. A child's are relative to its parent. */
    float rotation[4], scale[3];
    uint32_t reserved[1];
} assetd_node;

typedef enum assetd_value_kind {
    ASSETD_VALUE_COMPONENT = 0, /* starts a component, whose fields follow; `field` is "" */
    ASSETD_VALUE_INTEGER = 1,   /* `integer` */
    ASSETD_VALUE_FLOAT = 2,     /* `numbers[0]` */
    ASSETD_VALUE_BOOL = 3,      /* `integer` is 0 or 1 */
    ASSETD_VALUE_VECTOR = 4,    /* `count` of `numbers`, from 2 to 4 */
    ASSETD_VALUE_TEXT = 5,      /* `text` */
    ASSETD_VALUE_ASSET = 6,     /* the path in `text`, and a member's handle in `asset` */
    ASSETD_VALUE_OBJECT = 7     /* a node's index in `integer`, or -1 for none; its id in `text` */
} assetd_value_kind;

typedef struct assetd_value {
    const char *component; /* "" for a map editor's property that belongs to no component */
    const char *field;
    uint32_t key; /* below `key_count`, and the same for the same component and field */
    assetd_value_kind kind;
    uint32_t count;
    int64_t integer;
    double numbers[4];
    const char *text;
    assetd_asset asset;
    uint64_t reserved[2];
} assetd_value;

/* `asset` is a handle from assetd_acquire_blueprint, or the cell of an event. Until it has loaded,
 * these calls return the same status as assetd_view. `index` counts from 0, within the node's
 * values or the cell's pools. */
assetd_status assetd_blueprint_read(assetd_client *client, assetd_asset asset,
                                    assetd_blueprint *blueprint);
assetd_status assetd_blueprint_node(assetd_client *client, assetd_asset asset, uint32_t node,
                                    assetd_node *result);
assetd_status assetd_blueprint_value(assetd_client *client, assetd_asset asset, uint32_t node,
                                     uint32_t index, assetd_value *value);
assetd_status assetd_blueprint_pool(assetd_client *client, assetd_asset asset, uint32_t index,
                                    const char **prefab);

/* Lists the manifest's prefabs, with each name in `path`. The call blocks. The array lasts until
 * the client's next stat or listing. */
assetd_status assetd_list_prefabs(assetd_client *client, const assetd_entry **entries,
                                  size_t *count);

/* Returns ASSETD_OK if the manifest has the cell, and ASSETD_NOT_FOUND if not. The call loads
 * nothing, and blocks for one answer. */
assetd_status assetd_find_cell(assetd_client *client, const char *name);

/* Worlds */

typedef struct assetd_world assetd_world;

typedef struct assetd_world_options {
    /* Both times are 2000 by default. A negative time means none. */
    int32_t grace_ms;     /* how long a cell stays after it is out of range */
    int32_t lookahead_ms; /* how far ahead of a moving focus to prefetch cells */
    bool cells_only;      /* no SPAWN and DESPAWN events: the caller reads the blueprints */
    uint64_t reserved[2];
    int32_t priority;  /* its cells rank with plain requests of this priority */
    uint32_t max_side; /* of the members that arrive as textures, as in assetd_texture_options */
    /* Its focus points want only the cells of this layer; default: those with none. If no cell is
     * in it, a focus gives one ASSETD_WORLD_CELL_FAILED with the name "". */
    const char *layer;
#if UINTPTR_MAX == UINT32_MAX
    uint32_t unused;
#endif
} assetd_world_options;

/* Destroy a world before you disconnect its client. Destroying a world releases its cells at once,
 * with no events. */
assetd_status assetd_world_create(assetd_client *client, const assetd_world_options *options,
                                  assetd_world **world);
void assetd_world_destroy(assetd_world *world);

/* A cell loads when any part of it is within `radius`. It stays until it is further away than
 * `radius` plus `margin`. A cell with two dimensions ignores the third number. */
typedef struct assetd_focus {
    double at[3];
    double velocity[3]; /* per second */
    double radius;
    double margin; /* default: a tenth of the radius; negative for none */
    uint64_t reserved[4];
} assetd_focus;

/* Adds or moves a focus. You choose its `id`. Only its last position before a pump is sent. */
assetd_status assetd_focus_set(assetd_world *world, uint32_t id, const assetd_focus *focus);
assetd_status assetd_focus_remove(assetd_world *world, uint32_t id);

/* Loads a cell by name, wherever the focus points are. Unloading does not wait for `grace_ms`. */
assetd_status assetd_level_load(assetd_world *world, const char *cell);
assetd_status assetd_level_unload(assetd_world *world, const char *cell);

/* Returns ASSETD_OK when the world has settled, and ASSETD_PENDING before that. Settled means that
 * the daemon has seen every change, no cell is loading or waiting for its confirmation, and every
 * event has been read. */
assetd_status assetd_world_status(assetd_world *world);

/* For a loading screen. Pumps and blocks, while the world's cells load outside the budget. Returns
 * ASSETD_OK when the world has settled. Returns ASSETD_PENDING as soon as there are events to read,
 * or after `timeout_ms`. A negative timeout means none, unless a cell waits for your
 * confirmation. */
assetd_status assetd_world_wait(assetd_world *world, int timeout_ms);

typedef struct assetd_world_info {
    /* Every cell that a focus wants, and that is nearer to it than this, has loaded. It is at most
     * the widest radius. Until the daemon has answered a move, it is less by the distance moved. */
    double complete_radius;
    /* As the daemon last counted. The other wanted cells are loading, or have failed. */
    uint32_t wanted_count, loaded_count;
    uint32_t left_out_count; /* for lack of room */
    uint64_t reserved[4];
} assetd_world_info;

/* Does not block. All is 0 until the daemon's first answer, and again while it restarts. */
assetd_status assetd_world_read(assetd_world *world, assetd_world_info *info);

/* A cell's events come in this order, and a cell is gone before it is ready again. */
typedef enum assetd_world_event_kind {
    ASSETD_WORLD_CELL_READY = 1,   /* its assets and its blueprint are readable */
    ASSETD_WORLD_SPAWN = 2,        /* one for each node that has no parent */
    ASSETD_WORLD_CELL_SPAWNED = 3, /* all have spawned, so references can be resolved */
    ASSETD_WORLD_DESPAWN = 4,      /* one for each spawn that was read */
    ASSETD_WORLD_CELL_LEAVING = 5, /* stop using its assets, then call assetd_cell_confirm */
    ASSETD_WORLD_CELL_GONE = 6,    /* after the confirmation; the handle has ended */
    ASSETD_WORLD_CELL_FAILED = 7,  /* in place of READY; tried again if memory was short */
    ASSETD_WORLD_CELL_CHANGED = 8  /* its content has changed: see assetd_cell_reload */
} assetd_world_event_kind;

/* The texts last until the world's next event is read. */
typedef struct assetd_world_event {
    assetd_world_event_kind kind;
    assetd_status status;
    assetd_asset cell; /* for the blueprint and member calls; the world owns it */
    uint32_t node;
    const char *name;    /* the cell's */
    const char *message; /* the cause of a failure, or "" */
    uint64_t reserved[4];
} assetd_world_event;

/* Takes the oldest event. Returns false if there is no event. You may stop reading when the frame's
 * time is used, and the other events wait. */
bool assetd_world_next_event(assetd_world *world, assetd_world_event *event);

/* Answers ASSETD_WORLD_CELL_LEAVING. The cell keeps its memory until this call. */
assetd_status assetd_cell_confirm(assetd_world *world, assetd_asset cell);

/* Makes a cell leave, with the usual events. If the cell is still wanted, it loads again with its
 * current content. */
assetd_status assetd_cell_reload(assetd_world *world, assetd_asset cell);

/* For an object system built on this header */

typedef struct assetd_pool_report {
    uint32_t live, idle;
    uint64_t misses; /* spawns that found the pool empty */
    uint64_t reserved[2];
} assetd_pool_report;

/* Shows a pool in `assetctl status`. Pumps send the latest figures in batches. The call makes no
 * system call, except to wake assetd_descriptor if you use that descriptor. */
assetd_status assetd_report_pool(assetd_client *client, assetd_asset blueprint,
                                 const assetd_pool_report *report);

/* For a library that you build on this header. Sets assetd_last_status and assetd_last_error, and
 * returns `status`. */
assetd_status assetd_set_error(assetd_client *client, assetd_status status, const char *message);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
