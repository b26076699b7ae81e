/* The order of a frame, and the phases in it. */
#ifndef SCENE_FRAME_H
#define SCENE_FRAME_H

#include "src/scene/state/scene.h"

void frame_free_phases(assetd_scene *scene);

#endif
