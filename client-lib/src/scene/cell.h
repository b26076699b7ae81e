/* What the scene knows of a cell: its objects while it is here, and its share of the record always.
 *
 *     absent -> present -> clearing -> absent      when it leaves, at any step of its activation
 *                                   -> present     when the record was reset
 *                                   -> broken      when it failed; clearing again when it leaves
 */
#ifndef SCENE_CELL_H
#define SCENE_CELL_H

#include "activation.h"
#include "base/table.h"
#include "resolver.h"

typedef enum scene_cell_state {
    SCENE_CELL_ABSENT,
    SCENE_CELL_PRESENT,
    SCENE_CELL_CLEARING,
    SCENE_CELL_BROKEN
} scene_cell_state;

typedef struct mapped_node {
    assetd_object object; /* zero if it was never made */
    const char *id;
    bool has_references;
} mapped_node;

/* What was authored in a cell that is present. */
typedef struct mapped_cell {
    field_resolver resolver;
    mapped_node *nodes;
    table nodes_by_id;
    bool has_references;
    struct prefab_pool **pools;
    uint32_t pools_held;
} mapped_cell;

typedef struct scene_cell {
    scene_cell_state state;
    bool leaving, announced;
    assetd_asset lease;
    list link, known; /* in the scene's held cells, and among all of them */
    list roots;       /* its objects that have no parent */
    activation activation;
    mapped_cell mapped;
    assetd_status failure;
    char *failure_text; /* or NULL, if there was no memory for it */

    table destroyed; /* a set of ids */
    list replicas;   /* all that belong to it, in order of arrival */
    list waiting;    /* those that wait for it to be active */
    char name[];
} scene_cell;

scene_cell *scene_cell_named(const assetd_scene *scene, const char *name);

/* The same, made if need be. scene_cell_tidy frees one that is of no more use. */
scene_cell *scene_cell_ensure(assetd_scene *scene, const char *name);
void scene_cell_tidy(assetd_scene *scene, scene_cell *cell);

/* The cell of a public handle, if it is present. */
scene_cell *scene_cell_present(const assetd_scene *scene, assetd_asset lease);

/* Whether shared objects can join it without waiting. */
bool scene_cell_is_active(const scene_cell *cell);

void scene_cell_announce(assetd_scene *scene, scene_cell *cell);

/* Has a cell that is present cleared, and then activated again. */
void scene_cell_restart(assetd_scene *scene, scene_cell *cell);

/* A frame's work on every cell. Listening fails only for lack of memory, and loses no event. */
assetd_status scene_cells_listen(assetd_scene *scene);
void scene_cells_tear_down(assetd_scene *scene);
void scene_cells_activate(assetd_scene *scene);
bool scene_cells_are_busy(const assetd_scene *scene);
void scene_cells_free(assetd_scene *scene);

/* Mapped objects */

bool mapped_open(assetd_scene *scene, scene_cell *cell, error *error);
void mapped_free(mapped_cell *mapped);
bool mapped_ref_next_pool(assetd_scene *scene, mapped_cell *mapped, error *error);

/* Makes a node's object, with no hook, unless it or its parent was destroyed. */
bool mapped_make(assetd_scene *scene, scene_cell *cell, uint32_t node, error *error);

/* Sets its declared fields to what was authored, now that every reference has a target. */
void mapped_refill(assetd_scene *scene, scene_cell *cell, uint32_t node);

/* A live mapped object, or NULL. `cell` may be NULL. */
instance *mapped_find(const assetd_scene *scene, const scene_cell *cell, const char *id);

#endif
