/* Moves a live object to another place, parent or cell. */
#ifndef SCENE_LIFECYCLE_MOVE_H
#define SCENE_LIFECYCLE_MOVE_H

#include "src/scene/state/cell.h"

/* Whether it has its state, and will get all of its first hooks. */
bool move_is_possible(const instance *object);

/* Takes a root from its parent and leaves it in its cell, with no hook. */
void move_detach(instance *root);

/* Gives a root a new parent, or none, and a new cell, or none. `enable` and `disable` run at once.
 */
void move_tree(assetd_scene *scene, instance *root, instance *parent, scene_cell *cell);

#endif
