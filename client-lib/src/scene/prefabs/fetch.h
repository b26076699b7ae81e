/* Loads a cell's blueprint without activating the cell: for an object whose home cell is not here,
 * and to check a cell's new content beside the old. A world of its own does the loading. */
#ifndef SCENE_PREFABS_FETCH_H
#define SCENE_PREFABS_FETCH_H

#include "src/scene/state/scene.h"

/* Returns ASSETD_PENDING, or ASSETD_OK with a lease that lasts for this frame, or the failure. Ask
 * in every frame: a cell that nobody asked for in a frame is let go. If the cell changes meanwhile,
 * it comes again with another lease. Only a few cells load at a time, unless `at_once` is set. */
assetd_status fetch_cell(assetd_scene *scene, const char *name, bool at_once, assetd_asset *lease,
                         error *error);

/* Once in each frame, before the calls to fetch_cell. */
void fetch_advance(assetd_scene *scene);

bool fetch_is_busy(const assetd_scene *scene);
void fetch_free(assetd_scene *scene);

#endif
