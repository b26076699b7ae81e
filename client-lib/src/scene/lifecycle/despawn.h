/* The end of a life: each stage over the whole tree, then back to the pool or destroyed. */
#ifndef SCENE_LIFECYCLE_DESPAWN_H
#define SCENE_LIFECYCLE_DESPAWN_H

#include "src/scene/state/scene.h"

/* Empties the queue of despawns. scene_leave calls this. */
void despawn_doomed(assetd_scene *scene);

/* Runs the last hooks of every object, and frees nothing. */
void despawn_everything(assetd_scene *scene);

#endif
