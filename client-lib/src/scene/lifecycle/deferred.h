/* Deferred calls. Those that are due at the same moment run in the order in which they were asked.
 */
#ifndef SCENE_LIFECYCLE_DEFERRED_H
#define SCENE_LIFECYCLE_DEFERRED_H

#include "src/scene/state/instance.h"

void deferred_init(deferred_queues *deferred);
void deferred_free(deferred_queues *deferred);

/* Runs what is due, and not what those calls ask for. */
void deferred_run(assetd_scene *scene, assetd_when when, uint64_t delta_ns);

void deferred_drop_calls(assetd_scene *scene, instance *owner);
void deferred_drop_type(assetd_scene *scene, const component_type *type);

#endif
