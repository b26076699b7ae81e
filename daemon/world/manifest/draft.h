/* A manifest while it is being built. Texts are borrowed from the documents. Each step notes what
 * is wrong and carries on, so that one run finds every problem. */
#ifndef WORLD_MANIFEST_DRAFT_H
#define WORLD_MANIFEST_DRAFT_H

#include "assetd_world.h"
#include "world/manifest/documents.h"
#include "world/manifest/nodes.h"

typedef struct field_value {
    const char *component, *field;
    assetd_value_kind kind;
    unsigned count;   /* of a vector's numbers */
    const char *text; /* a text, an asset's path, or an object's id, which is NULL for none */
    union {
        int64_t integer; /* for an object, its distance once linked */
        double numbers[4];
    };
} field_value;

/* What a node or a prefab sets itself, sorted by component and then by field. */
typedef struct value_list {
    field_value *items;
    size_t count;
    uint64_t flat_bytes;
    /* Where the blueprint being compiled has them, if `compiled_in` is its definition. */
    const struct definition *compiled_in;
    uint32_t first_compiled, compiled_count;
} value_list;

typedef struct editor_data {
    const char *name, *class_name, *layer, *text;
    assetd_shape shape;
    bool hidden;
    uint32_t tile, tile_flags;
    double size[2], rotation_degrees;
    float rotation[4], scale[3];
    double *points;
    size_t point_count;
} editor_data;

/* An object of a cell, or a child of a prefab. */
typedef struct draft_node {
    const char *id;
    struct definition *owner, *prefab;
    place place;
    double at[3];
    unsigned dimensions;
    value_list values;
    editor_data *editor;
    uint64_t flat_index; /* in its owner's blueprint */
} draft_node;

typedef enum link_state { LINK_NEW, LINK_OPEN, LINK_DONE, LINK_BROKEN } link_state;

typedef struct definition {
    struct definition *next;
    manifest_node *manifest_node;
    const document *document;
    json_t *json;
    place section, place, node_list;

    value_list values; /* a prefab's root's */
    draft_node *nodes;
    size_t node_count;
    uint32_t pool_warm, pool_max;
    const char **pools;
    size_t pool_count;
    const manifest_cell *cell;

    const struct definition *last_user;
    link_state state;
    unsigned depth;
    uint64_t flat_count, flat_bytes;
} definition;

typedef struct draft {
    manifest *manifest;
    const catalog *catalog;
    problems *problems;
    bool incomplete;
    region memory;
    definition *first, **last;
    table lookups; /* what the catalog said of each path and pattern */
    table nodes;   /* by owner and id */
    /* The definition being read, and the addresses of the needs and manifest nodes that it has
     * named. */
    definition *current;
    buffer needs, prefabs;
} draft;

/* read.c: first the names of every document, so that any definition can use any other. */
void draft_declare(draft *draft, const document *document);
void draft_read(draft *draft, definition *definition);

/* Declares a copy of the base's prefab, which is read in its turn. NULL is out of memory. */
const manifest_node *draft_copy_prefab(draft *draft, const manifest_node *prefab);

/* read_needs.c. These make what they find a need of the current definition, if there is one. */
const need *draft_need(draft *draft, const char *text, bool is_pattern, const place *place);
void draft_read_needs(draft *draft, json_t *list, const place *place);
definition *draft_need_prefab(draft *draft, json_t *name, const place *place);

/* The paths of a load list are no needs, and are not looked up. */
void draft_read_load_list(draft *draft, const definition *definition);

/* read_nodes.c */
void draft_read_nodes(draft *draft, json_t *list);
const draft_node *draft_find_node(const draft *draft, const definition *owner, const char *id,
                                  size_t id_bytes);

/* read_values.c: the "components" and "properties" of `owner`. */
void draft_read_values(draft *draft, json_t *owner, const place *place, value_list *values);
int field_value_compare(const void *a, const void *b);

/* link.c: sizes each blueprint, within the limits, and resolves references to objects. */
void draft_link(draft *draft);

/* compile.c: only for a draft with no problem. */
bool draft_compile(draft *draft);

#endif
