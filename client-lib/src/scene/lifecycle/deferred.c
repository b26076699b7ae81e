#include "src/scene/lifecycle/lifecycle.h"

#include <stdlib.h>

typedef struct deferred_call {
    heap_node node;
    heap *queue;
    uint64_t due, number;
    struct deferred_call *next, **place; /* among its owner's calls, or the free ones */
    instance *owner;
    const component *component; /* or NULL */
    assetd_hook hook;
    void *user;
} deferred_call;

static bool is_sooner(const heap_node *a, const heap_node *b) {
    const deferred_call *left = (const deferred_call *)a, *right = (const deferred_call *)b;
    return left->due != right->due ? left->due < right->due : left->number < right->number;
}

void deferred_init(deferred_queues *deferred) {
    for (size_t i = 0; i < DEFERRED_QUEUES; i++)
        deferred->queues[i].before = is_sooner;
}

static void drop(deferred_queues *deferred, deferred_call *call) {
    heap_remove(call->queue, &call->node);
    if ((*call->place = call->next))
        call->next->place = call->place;
    call->next = deferred->free_calls;
    deferred->free_calls = call;
}

void deferred_free(deferred_queues *deferred) {
    for (size_t i = 0; i < DEFERRED_QUEUES; i++)
        while (deferred->queues[i].first)
            drop(deferred, (deferred_call *)deferred->queues[i].first);
    for (deferred_call *call; (call = deferred->free_calls);) {
        deferred->free_calls = call->next;
        free(call);
    }
}

void deferred_drop_calls(assetd_scene *scene, instance *owner) {
    while (owner->calls)
        drop(&scene->deferred, owner->calls);
}

void deferred_drop_type(assetd_scene *scene, const component_type *type) {
    /* Not by the update list, which lacks the components that have only had `awake`. */
    for (uint32_t i = 0; i < scene->instances.count; i++) {
        for (deferred_call *call = scene_slot(scene, i)->calls, *next; call; call = next) {
            next = call->next;
            if (call->component && call->component->type == type)
                drop(&scene->deferred, call);
        }
    }
}

/* What each queue's `due` is measured in. */
static uint64_t clock_of(const assetd_scene *scene, assetd_when when) {
    return when == ASSETD_WHEN_DELAY        ? scene->info.time_ns
           : when == ASSETD_WHEN_FIXED_STEP ? scene->info.fixed_steps
           : when == ASSETD_WHEN_NEXT_FRAME ? scene->frames
                                            : 0;
}

/* As if it were asked for now, so that calls which wait together keep their order. */
static void postpone(deferred_queues *deferred, deferred_call *call, uint64_t now) {
    heap_remove(call->queue, &call->node);
    call->due = now;
    call->number = deferred->asked++;
    heap_add(call->queue, &call->node);
}

void deferred_run(assetd_scene *scene, assetd_when when, uint64_t delta_ns) {
    const heap *queue = &scene->deferred.queues[when];
    uint64_t asked = scene->deferred.asked, now = clock_of(scene, when);
    scene_enter(scene);
    for (deferred_call *due; (due = (deferred_call *)queue->first);) {
        if (due->due > now || due->number >= asked)
            break;
        if (instance_waits_for_activation(due->owner)) {
            postpone(&scene->deferred, due, now);
            continue;
        }
        assetd_hook hook = due->owner->state == INSTANCE_LIVE ? due->hook : NULL;
        assetd_call call = {.scene = scene,
                            .object = due->owner->handle,
                            .self = due->component ? due->component->self : NULL,
                            .user = due->user,
                            .delta_ns = delta_ns};
        drop(&scene->deferred, due);
        if (hook)
            hook(&call);
    }
    scene_leave(scene);
}

static uint64_t due_of(const assetd_scene *scene, const assetd_deferred *asked) {
    uint64_t now = clock_of(scene, asked->when);
    if (asked->when == ASSETD_WHEN_DELAY)
        return now + MIN(asked->delay_ns, NEVER_NS - now);
    return now + (asked->when != ASSETD_WHEN_END_OF_FRAME);
}

assetd_status assetd_defer(assetd_scene *scene, assetd_object object,
                           const assetd_deferred *asked) {
    instance *owner = scene_live(scene, object);
    if (!owner)
        return scene_stale_object(scene, object);
    if (!asked || !asked->hook || (unsigned)asked->when >= DEFERRED_QUEUES ||
        !RESERVED_IS_ZERO(asked))
        return scene_fail(scene, ASSETD_INVALID,
                          "a deferred call needs a hook, a known `when`, and zeros in `reserved`");
    component *component = NULL;
    assetd_status status =
        asked->type.id ? instance_find_component(scene, owner, asked->type, &component) : ASSETD_OK;
    if (status != ASSETD_OK)
        return status;
    deferred_call *call = scene->deferred.free_calls;
    if (call)
        scene->deferred.free_calls = call->next;
    else if (!(call = malloc(sizeof *call)))
        return scene_no_memory(scene);
    *call = (deferred_call){.queue = &scene->deferred.queues[asked->when],
                            .due = due_of(scene, asked),
                            .number = scene->deferred.asked++,
                            .next = owner->calls,
                            .place = &owner->calls,
                            .owner = owner,
                            .component = component,
                            .hook = asked->hook,
                            .user = asked->user};
    if (call->next)
        call->next->place = &call->next;
    owner->calls = call;
    heap_add(call->queue, &call->node);
    return ASSETD_OK;
}

assetd_status assetd_cancel_deferred(assetd_scene *scene, assetd_object object, assetd_hook hook,
                                     const void *user) {
    const instance *owner = scene_live(scene, object);
    if (!owner)
        return scene_stale_object(scene, object);
    for (deferred_call *call = owner->calls, *next; call; call = next) {
        next = call->next;
        if ((!hook || call->hook == hook) && (!user || call->user == user))
            drop(&scene->deferred, call);
    }
    return ASSETD_OK;
}
