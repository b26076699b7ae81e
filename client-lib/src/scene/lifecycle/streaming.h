/* Takes cells from state to state, as the world's events and the record ask. */
#ifndef SCENE_LIFECYCLE_STREAMING_H
#define SCENE_LIFECYCLE_STREAMING_H

#include "src/scene/state/cell.h"

/* Has a cell that is here cleared, and then activated again. */
void streaming_restart(assetd_scene *scene, scene_cell *cell);

/* A frame's work on every cell. Listening fails only for lack of memory, and loses no event. */
assetd_status streaming_listen(assetd_scene *scene);
void streaming_tear_down(assetd_scene *scene);
void streaming_activate(assetd_scene *scene);
void streaming_check_changes(assetd_scene *scene);

bool streaming_is_busy(const assetd_scene *scene);
void streaming_free(assetd_scene *scene);

#endif
