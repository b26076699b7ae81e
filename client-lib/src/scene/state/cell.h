/* What the scene knows of a cell: its objects while it is here, and its share of the record always.
 *
 *     absent -> present -> clearing -> absent      when it leaves, at any step of its activation
 *                                   -> present     when the record was reset
 *                                   -> broken      when it failed; clearing again when it leaves
 */
#ifndef SCENE_STATE_CELL_H
#define SCENE_STATE_CELL_H

#include "src/scene/data/wire.h"
#include "src/scene/state/group.h"
#include "src/scene/state/resolver.h"

typedef enum scene_cell_state {
    SCENE_CELL_ABSENT,
    SCENE_CELL_PRESENT,
    SCENE_CELL_CLEARING,
    SCENE_CELL_BROKEN
} scene_cell_state;

typedef struct mapped_node {
    const char *id;       /* first, for table_has_name */
    assetd_object object; /* zero if it was never made */
    bool has_references;
} mapped_node;

/* What was authored in a cell that is present. */
typedef struct mapped_cell {
    field_resolver resolver;
    mapped_node *nodes;
    table nodes_by_id;
    bool has_references;
    bool filled; /* its objects have their state */
    struct prefab_pool **pools;
    uint32_t pools_held;
} mapped_cell;

/* What the record says of a mapped object. The state of a live object is in the object. */
typedef struct mapped_state {
    wire_reference name;
    list in_cell;
    bool destroyed;       /* or split off */
    bool checked;         /* it was found in the map, or reported */
    unsigned char *entry; /* a STATE entry, or NULL */
    size_t entry_bytes;
    char id[];
} mapped_state;

/* The check of a cell's new content, which must pass before the game hears of the change. */
typedef struct cell_check {
    bool wanted, failed;
    field_resolver resolver;
    uint32_t next_node;
} cell_check;

typedef struct scene_cell {
    scene_cell_state state;
    bool leaving, announced;
    bool discarding; /* its objects are from before a reset, and mean nothing to the record */
    assetd_asset lease;
    list link, known; /* in the scene's held cells, and among all of them */
    list roots;       /* its objects that have no parent */
    object_group group;
    mapped_cell mapped;
    component_sweep reference_sweep, borrower_sweep; /* while it is clearing */
    list departed; /* pages of names, each starting with its link: see references.h */
    cell_check check;
    assetd_status failure;
    char *failure_text; /* or NULL, if there was no memory for it */

    list states;
    size_t state_count;
    list replicas; /* all that belong to it, in order of arrival */
    list waiting;  /* those that wait for it to be active */
    char name[];
} scene_cell;

/* A cell that is in no table, or NULL. Destroying accepts NULL. */
scene_cell *scene_cell_create(const char *name);
void scene_cell_destroy(assetd_scene *scene, scene_cell *cell);

scene_cell *scene_cell_named(const assetd_scene *scene, const char *name);

/* The same, made if need be. scene_cell_tidy frees a cell that is of no more use. */
scene_cell *scene_cell_ensure(assetd_scene *scene, const char *name);
void scene_cell_tidy(assetd_scene *scene, scene_cell *cell);

/* The cell of a public handle, in any state, or only if it is present. */
scene_cell *scene_cell_with_lease(const assetd_scene *scene, assetd_asset lease);
scene_cell *scene_cell_present(const assetd_scene *scene, assetd_asset lease);

/* Whether its objects take part in phases, and whether its activation has also ended. */
bool scene_cell_is_open(const scene_cell *cell);
bool scene_cell_is_active(const scene_cell *cell);

/* The open cell that lies at a point, or NULL. Among several, `preferred` wins, then the smallest.
 */
scene_cell *scene_cell_at(const assetd_scene *scene, const double at[3], scene_cell *preferred);

void scene_cell_emit(assetd_scene *scene, const scene_cell *cell, assetd_scene_event_kind kind);

/* The node with the id, or NULL. `cell` may be NULL. */
const mapped_node *scene_cell_node(const scene_cell *cell, const char *id);

/* The live object of a node, unless it was split off. `node` may be NULL. */
instance *scene_cell_object(const assetd_scene *scene, const mapped_node *node);

/* The same by its id, unless it is from before a reset. `cell` may be NULL. */
instance *scene_cell_object_named(const assetd_scene *scene, const scene_cell *cell,
                                  const char *id);

void scene_cell_free_mapped(scene_cell *cell);

/* States */

mapped_state *scene_cell_find_state(const assetd_scene *scene, const scene_cell *cell,
                                    const char *id);

/* Reads the STATE entry that is kept for the object, if there is one. */
bool scene_cell_read_state(const assetd_scene *scene, const scene_cell *cell, const char *id,
                           wire_entry *entry);

/* Returns the object's state, or NULL when out of memory. */
mapped_state *scene_cell_note_destroyed(assetd_scene *scene, scene_cell *cell, const char *id);

/* Keeps a copy of a STATE entry in place of the last. */
bool scene_cell_store_state(assetd_scene *scene, scene_cell *cell, const char *id,
                            wire_reader entry);
void mapped_state_drop_entry(mapped_state *state);
/* `state` may be NULL. */
void scene_cell_forget_state(assetd_scene *scene, scene_cell *cell, mapped_state *state);
void scene_cell_forget_states(assetd_scene *scene, scene_cell *cell);

#endif
