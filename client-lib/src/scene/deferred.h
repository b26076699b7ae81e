/* Deferred calls. Those that are due at the same moment run in the order in which they were asked.
 */
#ifndef SCENE_DEFERRED_H
#define SCENE_DEFERRED_H

#include "base/heap.h"
#include "instance.h"

enum { DEFERRED_QUEUES = ASSETD_WHEN_END_OF_FRAME + 1 };

typedef struct deferred_queues {
    heap queues[DEFERRED_QUEUES]; /* by assetd_when */
    struct deferred_call *free_calls;
    uint64_t asked;
} deferred_queues;

void deferred_init(deferred_queues *deferred);
void deferred_free(deferred_queues *deferred);

/* Runs what is due, and not what those calls ask for. */
void deferred_run(assetd_scene *scene, assetd_when when, uint64_t delta_ns);

void deferred_drop_calls(assetd_scene *scene, instance *owner);
void deferred_drop_type(assetd_scene *scene, const component_type *type);

#endif
