/* A blueprint as it lies in the arena: the daemon compiles it, and clients read it in place.
 *
 * It starts with a blueprint_header. Every `_at` is a byte offset from that start, a multiple of 8
 * for records and numbers. Texts end in a zero byte, and a text at 0 is "". assetd_world.h says
 * what the fields mean. */
#ifndef PROTOCOL_BLUEPRINT_H
#define PROTOCOL_BLUEPRINT_H

#include <stdint.h>

typedef struct blueprint_header {
    uint32_t name_at, dimensions;
    uint32_t pool_warm, pool_max;
    uint32_t nodes_at, node_count;
    uint32_t values_at, value_count;
    uint32_t keys_at, key_count;
    uint32_t pools_at, pool_count; /* uint32_t offsets of prefab names */
    double min[3], max[3];
} blueprint_header;

typedef struct blueprint_node {
    uint32_t id_at, prefab_at;
    int32_t parent;
    uint32_t descendant_count;
    uint32_t first_value, value_count; /* nodes with equal values share them */
    uint32_t dimensions;
    uint32_t editor_at; /* a blueprint_editor, or 0 */
    double at[3];
} blueprint_node;

typedef struct blueprint_editor {
    uint32_t name_at, class_at, layer_at, text_at;
    uint32_t shape, hidden;
    uint32_t tile, tile_flags;
    uint32_t points_at, point_count; /* pairs of doubles */
    double size[2], rotation_degrees;
    float rotation[4], scale[3], unused;
} blueprint_editor;

typedef struct blueprint_key {
    uint32_t component_at, field_at;
} blueprint_key;

/* Stands for no object, where a reference's distance would be. */
#define BLUEPRINT_NO_OBJECT INT64_MIN

typedef struct blueprint_value {
    uint32_t key;
    uint16_t kind; /* an assetd_value_kind */
    uint16_t count;
    union {
        /* An object is its node's index less that of the node that has the value, so that
         * instances of one prefab can share their values. */
        int64_t integer;
        double number;
        uint64_t data_at; /* a text, a path, or a vector's doubles */
    };
} blueprint_value;

#endif
