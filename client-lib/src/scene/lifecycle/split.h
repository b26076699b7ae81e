/* Makes an object the root of a prefab instance of its own, so that it can go its own way.
 *
 * The object is mapped, or is a child in a prefab. It keeps its handle, its components and its
 * name, and its authored children come with it. To its cell or its old root, it is gone. */
#ifndef SCENE_LIFECYCLE_SPLIT_H
#define SCENE_LIFECYCLE_SPLIT_H

#include "src/scene/record/replica.h"

/* Whether all the spawn hooks that depend on its old root have run. */
bool split_is_possible(const instance *object);

/* Where the move is made. On failure nothing has changed. */
bool split_off(assetd_scene *scene, instance *object, error *error);

/* On a client, for the replica that the server made of it. */
bool split_follow(assetd_scene *scene, instance *object, replica *replica, error *error);

#endif
