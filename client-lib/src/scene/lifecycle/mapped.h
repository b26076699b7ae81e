/* Makes a cell's objects from its blueprint. They have no templates: each may differ from the next.
 */
#ifndef SCENE_LIFECYCLE_MAPPED_H
#define SCENE_LIFECYCLE_MAPPED_H

#include "src/scene/state/cell.h"

bool mapped_open(assetd_scene *scene, scene_cell *cell, error *error);
bool mapped_ref_next_pool(assetd_scene *scene, mapped_cell *mapped, error *error);

/* Makes a node's object, with no hook, unless it or its parent was destroyed or split off. */
bool mapped_make(assetd_scene *scene, scene_cell *cell, uint32_t index, error *error);

/* Sets its declared fields to what was authored, now that every reference has a target. */
bool mapped_refill(assetd_scene *scene, instance *object, error *error);

/* Reads what was authored for it into `at` and the `scratch` of its types. There, a reference is
 * its target's node plus 1. */
void mapped_read_authored(const instance *object, double at[3]);

#endif
