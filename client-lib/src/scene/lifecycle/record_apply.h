/* Applies a saved game, a join or the server's changes. A small packet is applied in the call. A
 * large packet is checked in the call, and then waits in the inbox, which frames empty within their
 * budget. */
#ifndef SCENE_LIFECYCLE_RECORD_APPLY_H
#define SCENE_LIFECYCLE_RECORD_APPLY_H

#include "src/scene/state/scene.h"

/* Works on the inbox, within the activation budget or to its end. Fails only for lack of memory. */
bool record_apply_inbox(assetd_scene *scene, bool within_budget);

void record_drop_inbox(scene_record *record);

#endif
