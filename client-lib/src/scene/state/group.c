#include "src/scene/state/group.h"

#include <stdlib.h>

void group_init(object_group *group, struct scene_cell *cell) {
    *group = (object_group){.cell = cell};
    list_init(&group->to_do);
    list_init(&group->done);
    list_init(&group->ungathered);
}

void group_free(object_group *group) {
    for (size_t i = 0; i < group->batch_count; i++)
        free(group->batches[i].objects);
    free(group->batches);
    group->batches = NULL;
    group->batch_count = group->batch_capacity = 0;
}

void group_begin(object_group *group, list *replicas) {
    group_init(group, group->cell);
    group->stage = group->cell ? ACTIVATION_GATHER : ACTIVATION_ASK_FOR_PREFABS;
    list_splice(group->cell ? &group->ungathered : &group->to_do, replicas);
}

static type_batch *batch_for(object_group *group, component_type *type) {
    for (size_t i = 0; i < group->batch_count; i++)
        if (group->batches[i].type == type)
            return &group->batches[i];
    if (!array_reserve(&group->batches, &group->batch_capacity, group->batch_count + 1,
                       sizeof(type_batch)))
        return NULL;
    size_t at = group->batch_count++;
    for (; at > 0 && component_before(type, group->batches[at - 1].type); at--)
        group->batches[at] = group->batches[at - 1];
    group->batches[at] = (type_batch){.type = type};
    return &group->batches[at];
}

bool group_enroll(object_group *group, const instance *instance) {
    for (const component *component = instance->components; component;
         component = component->next) {
        type_batch *batch = batch_for(group, component->type);
        if (!batch || !array_reserve(&batch->objects, &batch->capacity, batch->count + 1,
                                     sizeof(assetd_object)))
            return false;
        batch->objects[batch->count++] = instance->handle;
    }
    return true;
}
