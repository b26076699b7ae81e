#include "later.h"

#include "life.h"

#include <stdlib.h>

typedef struct later_call {
    heap_node node;
    heap *queue;
    uint64_t due, number;
    struct later_call *next, **place; /* among its owner's calls, or the free ones */
    instance *owner;
    const part *part; /* or NULL */
    assetd_hook hook;
    void *user;
} later_call;

static bool is_sooner(const heap_node *a, const heap_node *b) {
    const later_call *left = (const later_call *)a, *right = (const later_call *)b;
    return left->due != right->due ? left->due < right->due : left->number < right->number;
}

void later_init(later_queues *later) {
    for (size_t i = 0; i < LATER_QUEUES; i++)
        later->queues[i].before = is_sooner;
}

static void drop(later_queues *later, later_call *call) {
    heap_remove(call->queue, &call->node);
    if ((*call->place = call->next))
        call->next->place = call->place;
    call->next = later->free_calls;
    later->free_calls = call;
}

void later_free(later_queues *later) {
    for (size_t i = 0; i < LATER_QUEUES; i++)
        while (later->queues[i].first)
            drop(later, (later_call *)later->queues[i].first);
    for (later_call *call; (call = later->free_calls);) {
        later->free_calls = call->next;
        free(call);
    }
}

void later_drop_calls(assetd_scene *scene, instance *owner) {
    while (owner->calls)
        drop(&scene->later, owner->calls);
}

void later_drop_type(assetd_scene *scene, const component_type *type) {
    /* Not by the roster, which lacks the parts that have only had `awake`. */
    for (uint32_t i = 0; i < scene->instances.count; i++) {
        for (later_call *call = scene_slot(scene, i)->calls, *next; call; call = next) {
            next = call->next;
            if (call->part && call->part->type == type)
                drop(&scene->later, call);
        }
    }
}

/* What each queue's `due` is measured in. */
static uint64_t clock_of(const assetd_scene *scene, assetd_when when) {
    return when == ASSETD_WHEN_DELAY        ? scene->info.time_ns
           : when == ASSETD_WHEN_FIXED_STEP ? scene->info.fixed_steps
                                            : 0;
}

/* As if it were asked for now, so that calls which wait together keep their order. */
static void postpone(later_queues *later, later_call *call, uint64_t now) {
    heap_remove(call->queue, &call->node);
    call->due = now;
    call->number = later->asked++;
    heap_add(call->queue, &call->node);
}

void later_run(assetd_scene *scene, assetd_when when, uint64_t delta_ns) {
    const heap *queue = &scene->later.queues[when];
    uint64_t asked = scene->later.asked, now = clock_of(scene, when);
    scene_enter(scene);
    for (later_call *due; (due = (later_call *)queue->first);) {
        if (due->due > now || due->number >= asked)
            break;
        if (life_waits_for_activation(due->owner)) {
            postpone(&scene->later, due, now);
            continue;
        }
        assetd_hook hook = due->owner->state == INSTANCE_LIVE ? due->hook : NULL;
        assetd_call call = {.scene = scene,
                            .object = due->owner->handle,
                            .self = due->part ? due->part->self : NULL,
                            .user = due->user,
                            .delta_ns = delta_ns};
        drop(&scene->later, due);
        if (hook)
            hook(&call);
    }
    scene_leave(scene);
}

static uint64_t due_of(const assetd_scene *scene, const assetd_deferred *asked) {
    uint64_t now = clock_of(scene, asked->when);
    if (asked->when == ASSETD_WHEN_DELAY)
        return now + MIN(asked->delay_ns, NEVER_NS - now);
    return now + (asked->when == ASSETD_WHEN_FIXED_STEP);
}

assetd_status assetd_defer(assetd_scene *scene, assetd_object object,
                           const assetd_deferred *asked) {
    instance *owner = scene_live(scene, object);
    if (!owner)
        return scene_stale_object(scene, object);
    if (!asked || !asked->hook || (unsigned)asked->when >= LATER_QUEUES || !RESERVED_IS_ZERO(asked))
        return scene_fail(scene, ASSETD_INVALID,
                          "a deferred call needs a hook, a known `when`, and zeros in `reserved`");
    part *part = NULL;
    assetd_status status =
        asked->type.id ? instance_find_part(scene, owner, asked->type, &part) : ASSETD_OK;
    if (status != ASSETD_OK)
        return status;
    later_call *call = scene->later.free_calls;
    if (call)
        scene->later.free_calls = call->next;
    else if (!(call = malloc(sizeof *call)))
        return scene_no_memory(scene);
    *call = (later_call){.queue = &scene->later.queues[asked->when],
                         .due = due_of(scene, asked),
                         .number = scene->later.asked++,
                         .next = owner->calls,
                         .place = &owner->calls,
                         .owner = owner,
                         .part = part,
                         .hook = asked->hook,
                         .user = asked->user};
    if (call->next)
        call->next->place = &call->next;
    owner->calls = call;
    heap_add(call->queue, &call->node);
    return ASSETD_OK;
}
