/* Deferred calls. Those that are due at the same moment run in the order in which they were asked.
 */
#ifndef SCENE_LATER_H
#define SCENE_LATER_H

#include "base/heap.h"
#include "instance.h"

enum { LATER_QUEUES = ASSETD_WHEN_END_OF_FRAME + 1 };

typedef struct later_queues {
    heap queues[LATER_QUEUES]; /* by assetd_when */
    struct later_call *free_calls;
    uint64_t asked;
} later_queues;

void later_init(later_queues *later);
void later_free(later_queues *later);

/* Runs what is due, and not what those calls ask for. */
void later_run(assetd_scene *scene, assetd_when when, uint64_t delta_ns);

void later_drop_calls(assetd_scene *scene, instance *owner);
void later_drop_type(assetd_scene *scene, const component_type *type);

#endif
