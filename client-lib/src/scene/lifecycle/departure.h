/* Takes a clearing cell's objects out of play, a step at a time, so that they can return.
 *
 * First each tree is stored and despawned. Then the fields that refer to them are linked. Last, the
 * objects that came from the cell and live on stop borrowing from it. A step that runs out of
 * memory is tried again in the next frame, so nothing is lost. */
#ifndef SCENE_LIFECYCLE_DEPARTURE_H
#define SCENE_LIFECYCLE_DEPARTURE_H

#include "src/scene/state/cell.h"

/* Works within the frame's budget, and returns true when nothing needs the cell's lease any more.
 */
bool departure_advance(assetd_scene *scene, scene_cell *cell);

/* On a client, takes one tree out of play at once. Fails for lack of memory. */
bool departure_of_tree(assetd_scene *scene, instance *top);

#endif
