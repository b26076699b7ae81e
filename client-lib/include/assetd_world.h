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
 * A blueprint is what was authored for a prefab or a cell: an array of nodes, each followed by its
 * descendants. A prefab's root is node 0. A node's values are its prefab's, with its own over them.
 * Reading takes constant time and allocates nothing, and the texts last as long as the request. */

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
    bool changed; /* the content differs now from what this hold has */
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
    double at[3];        /* in the world for a cell's own objects, else from the parent */
    uint32_t dimensions; /* how many numbers of `at` were written */
    /* Nodes with the same `first_value` have the same values, object references apart. */
    uint32_t first_value, value_count;

    /* What a map editor adds. */
    assetd_shape shape;
    const char *name, *class_name, *layer, *text; /* or "" */
    double size[2], rotation_degrees;
    const double *points; /* x and y in turn, from `at` */
    uint32_t point_count;
    uint32_t tile;       /* without its flags, or 0 */
    uint32_t tile_flags; /* the top four bits of the editor's tile id, in place */
    bool hidden;
    uint64_t reserved[4];
} assetd_node;

typedef enum assetd_value_kind {
    ASSETD_VALUE_COMPONENT = 0, /* opens a component, whose fields follow; `field` is "" */
    ASSETD_VALUE_INTEGER = 1,   /* `integer` */
    ASSETD_VALUE_FLOAT = 2,     /* `numbers[0]` */
    ASSETD_VALUE_BOOL = 3,      /* `integer` is 0 or 1 */
    ASSETD_VALUE_VECTOR = 4,    /* `count` of `numbers`, from 2 to 4 */
    ASSETD_VALUE_TEXT = 5,      /* `text` */
    ASSETD_VALUE_ASSET = 6,     /* the path in `text`, and a borrowed handle in `asset` */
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

/* `asset` is from assetd_acquire_blueprint, or a cell from an event. These give what assetd_view
 * would until it is loaded. `index` counts from 0, within the node's values or the cell's pools. */
assetd_status assetd_blueprint_read(assetd_client *client, assetd_asset asset,
                                    assetd_blueprint *blueprint);
assetd_status assetd_blueprint_node(assetd_client *client, assetd_asset asset, uint32_t node,
                                    assetd_node *result);
assetd_status assetd_blueprint_value(assetd_client *client, assetd_asset asset, uint32_t node,
                                     uint32_t index, assetd_value *value);
assetd_status assetd_blueprint_pool(assetd_client *client, assetd_asset asset, uint32_t index,
                                    const char **prefab);

/* The manifest's prefabs, by name in `path`. It blocks, and the array lasts, as in assetd_list. */
assetd_status assetd_list_prefabs(assetd_client *client, const assetd_entry **entries,
                                  size_t *count);

/* ASSETD_OK if the manifest has the cell, else ASSETD_NOT_FOUND. It loads nothing, and blocks for
 * one answer. A daemon of release 1.0 gives ASSETD_UNSUPPORTED. */
assetd_status assetd_find_cell(assetd_client *client, const char *name);

/* Worlds */

typedef struct assetd_world assetd_world;

typedef struct assetd_world_options {
    int32_t grace_ms;     /* how long a cell stays once out of range: 2000; negative for none */
    int32_t lookahead_ms; /* how far ahead of a moving focus to fetch: 2000; negative for none */
    bool cells_only;      /* no SPAWN and DESPAWN events: the caller reads the blueprints */
    uint64_t reserved[4];
} assetd_world_options;

/* Destroy a world before its client. That gives up its cells at once, with no events. */
assetd_status assetd_world_create(assetd_client *client, const assetd_world_options *options,
                                  assetd_world **world);
void assetd_world_destroy(assetd_world *world);

/* A cell is wanted while any part of it is within `radius`, and kept until it is `margin` further
 * away. A cell with two dimensions ignores the third number. */
typedef struct assetd_focus {
    double at[3];
    double velocity[3]; /* per second */
    double radius;
    double margin; /* default: a tenth of the radius; negative for none */
    uint64_t reserved[4];
} assetd_focus;

/* Adds or moves the focus that the caller numbers `id`. Only its last position in a frame is sent.
 */
assetd_status assetd_focus_set(assetd_world *world, uint32_t id, const assetd_focus *focus);
assetd_status assetd_focus_remove(assetd_world *world, uint32_t id);

/* Wants a cell by name, wherever the focus points are. Unloading it takes no grace time. */
assetd_status assetd_level_load(assetd_world *world, const char *cell);
assetd_status assetd_level_unload(assetd_world *world, const char *cell);

/* ASSETD_OK once the world has settled: the daemon has seen every change, no wanted cell is still
 * loading, none awaits its confirmation, and no event is unread. Else ASSETD_PENDING. */
assetd_status assetd_world_status(assetd_world *world);

/* A cell's events come in this order, and a cell is gone before it is ready again. */
typedef enum assetd_world_event_kind {
    ASSETD_WORLD_CELL_READY = 1,   /* its assets and its blueprint are readable */
    ASSETD_WORLD_SPAWN = 2,        /* one for each node that has no parent */
    ASSETD_WORLD_CELL_SPAWNED = 3, /* that was the last: references can be resolved */
    ASSETD_WORLD_DESPAWN = 4,      /* one for each spawn that was read */
    ASSETD_WORLD_CELL_LEAVING = 5, /* stop using its assets, then call assetd_cell_confirm */
    ASSETD_WORLD_CELL_GONE = 6,    /* after the confirmation; the handle has ended */
    ASSETD_WORLD_CELL_FAILED = 7,  /* in place of ready; for lack of room, it is tried again */
    ASSETD_WORLD_CELL_CHANGED = 8  /* its content differs now: see assetd_cell_reload */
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

/* Takes the oldest event, if there is one. Stop when the frame's time is used; the rest wait. */
bool assetd_world_next_event(assetd_world *world, assetd_world_event *event);

/* Answers ASSETD_WORLD_CELL_LEAVING. Until then the cell's memory stays. */
assetd_status assetd_cell_confirm(assetd_world *world, assetd_asset cell);

/* Makes a cell leave, with the usual events. It comes back as it is on disk now, if still wanted.
 */
assetd_status assetd_cell_reload(assetd_world *world, assetd_asset cell);

/* For an object system built on this header */

typedef struct assetd_pool_report {
    uint32_t live, idle;
    uint64_t misses; /* spawns that found the pool empty */
    uint64_t reserved[2];
} assetd_pool_report;

/* Shows a pool in `assetctl status`. It makes no system call, except to wake assetd_descriptor if
 * that is in use, and pumps send the latest figures in batches. */
assetd_status assetd_report_pool(assetd_client *client, assetd_asset blueprint,
                                 const assetd_pool_report *report);

/* For a layer of your own: sets assetd_last_status and assetd_last_error, and gives `status`. */
assetd_status assetd_set_error(assetd_client *client, assetd_status status, const char *message);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
