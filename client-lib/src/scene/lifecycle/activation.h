/* Takes a group of objects through the stages of coming to life, a step at a time. */
#ifndef SCENE_LIFECYCLE_ACTIVATION_H
#define SCENE_LIFECYCLE_ACTIVATION_H

#include "src/scene/state/cell.h"

/* Works within the frame's budget. Only a cell's group can fail, and only before its spawn hooks.
 */
bool activation_advance(assetd_scene *scene, object_group *group, error *error);

/* Whether stopping now would leave an object that lives on, or is stored, with half of its hooks.
 */
bool activation_must_finish(const assetd_scene *scene, const scene_cell *cell);

/* Stops a cell's group where it is. The objects that it made stay, for the caller to despawn. */
void activation_abandon(assetd_scene *scene, object_group *group);

/* A frame's work on the replicas that need no cell, or whose cell is active. */
void activation_advance_arrivals(assetd_scene *scene);

#endif
