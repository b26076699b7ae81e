/* The transitions of a component and of an instance. Each hook is paired here with the one that
 * undoes it, so a life that is cut short at any stage gets the right last hooks. */
#ifndef SCENE_STATE_LIFE_H
#define SCENE_STATE_LIFE_H

#include "src/scene/state/cell.h"

HOT void life_call(const component *component, life_stage stage, assetd_call *call) {
    const component_type *type = component->type;
    if (type->hooks[stage]) {
        call->self = component->self;
        call->user = type->user;
        type->hooks[stage](call);
    }
}

/* Fills in what a hook learns of its object. */
HOT void life_describe(const instance *instance, assetd_call *call) {
    call->object = instance->handle;
    call->kind = instance->kind;
    memcpy(call->at, instance->at, sizeof call->at);
}

/* The same for a new call. An initialiser would clear it with a slow string instruction. */
HOT void life_prepare(assetd_scene *scene, const instance *instance, assetd_call *call) {
    call->scene = scene;
    call->delta_ns = 0;
    call->arguments = NULL;
    call->argument_bytes = call->count = 0;
    call->reason = ASSETD_DESPAWN_ASKED;
    call->restored = false;
    call->selves = NULL;
    call->objects = NULL;
    life_describe(instance, call);
}

HOT bool life_should_run(const component *component) {
    return component->owner->active && !component->off && !component->type->suspended;
}

HOT const bool *life_join(assetd_scene *scene, const component *component) {
    update_list *update_list = &component->type->update_list;
    update_list->first_joining = MIN(update_list->first_joining, component->position);
    scene->gates.any_joining = true;
    return &scene->gates.joining;
}

/* Adds a component to its update list, and gives whether it is due `enable`. With `joins` false, it
 * stays out of phases until its activation lets it in. */
HOT bool life_list(assetd_scene *scene, component *component, assetd_object object, bool joins) {
    update_list *update_list = &component->type->update_list;
    bool enabled = life_should_run(component);
    update_list_entry *entry = update_list_at(update_list, update_list->count);
    component->position = update_list->count++;
    const bool *gate = enabled && joins ? life_join(scene, component) : &scene->gates.off;
    *entry = (update_list_entry){gate, component->self, object, component};
    component->listed = true;
    return component->enabled = enabled;
}

/* The reverse, which gives whether it is due `disable`. */
HOT bool life_unlist(assetd_scene *scene, component *component) {
    bool enabled = component->enabled;
    if (component->listed)
        update_list_remove(&component->type->update_list, &scene->gates, component->position);
    component->listed = component->enabled = false;
    component->off = component->born_off;
    return enabled;
}

HOT void life_enable(assetd_scene *scene, component *component, assetd_call *call, bool joins) {
    if (life_list(scene, component, call->object, joins))
        life_call(component, LIFE_ENABLE, call);
}

/* Calls the hook if `had` is not yet `now`. */
HOT void life_turn(const component *component, bool *had, bool now, life_stage stage,
                   assetd_call *call) {
    if (*had != now) {
        *had = now;
        life_call(component, stage, call);
    }
}

HOT void life_advance(assetd_scene *scene, component *component, life_stage stage,
                      assetd_call *call) {
    switch (stage) {
    case LIFE_AWAKE:
    case LIFE_DESTROY:
        life_turn(component, &component->awake, stage == LIFE_AWAKE, stage, call);
        break;
    case LIFE_SPAWN_SERVER:
    case LIFE_DESPAWN_SERVER:
        life_turn(component, &component->spawned_on_server, stage == LIFE_SPAWN_SERVER, stage,
                  call);
        break;
    case LIFE_SPAWN_CLIENT:
    case LIFE_DESPAWN_CLIENT:
        life_turn(component, &component->spawned_on_client, stage == LIFE_SPAWN_CLIENT, stage,
                  call);
        break;
    case LIFE_START:
        life_turn(component, &component->started, true, stage, call);
        break;
    case LIFE_ENABLE:
        life_enable(scene, component, call, true);
        break;
    default:
        if (life_unlist(scene, component))
            life_call(component, LIFE_DISABLE, call);
    }
}

HOT void life_advance_all(assetd_scene *scene, const instance *instance, life_stage stage,
                          assetd_call *call) {
    for (component *component = instance->components; component; component = component->next)
        life_advance(scene, component, stage, call);
}

/* The stages of a spawn and of a despawn, for the one component of an object that has no children.
 * Nothing can cut these short, and every hook gets the same `self`. */

HOT void life_call_again(const component_type *type, life_stage stage, const assetd_call *call) {
    if (type->hooks[stage])
        type->hooks[stage](call);
}

HOT void life_spawn_only_component(assetd_scene *scene, component *component, assetd_call *call) {
    const component_type *type = component->type;
    call->self = component->self;
    call->user = type->user;
    component->spawned_on_server = component->spawned_on_client = true;
    if (life_list(scene, component, call->object, true))
        life_call_again(type, LIFE_ENABLE, call);
    life_call_again(type, LIFE_SPAWN_SERVER, call);
    life_call_again(type, LIFE_SPAWN_CLIENT, call);
}

HOT void life_despawn_only_component(assetd_scene *scene, component *component, assetd_call *call) {
    const component_type *type = component->type;
    call->self = component->self;
    call->user = type->user;
    component->spawned_on_server = component->spawned_on_client = false;
    life_call_again(type, LIFE_DESPAWN_SERVER, call);
    life_call_again(type, LIFE_DESPAWN_CLIENT, call);
    if (life_unlist(scene, component))
        life_call_again(type, LIFE_DISABLE, call);
}

/* Calls `enable` or `disable` if the switches of a spawned component now ask for it. */
void life_follow_switches(assetd_scene *scene, component *component);

/* The same for a whole tree, after a change to its switches or its parent. */
void life_switch_tree(assetd_scene *scene, instance *top);

/* Makes an idle instance alive, in its place. It calls no hook. */
HOT void life_begin(assetd_scene *scene, instance *born, instance *parent, scene_cell *cell,
                    const double at[3], assetd_spawn_kind kind) {
    born->state = INSTANCE_LIVE;
    born->kind = (uint8_t)kind;
    born->off = born->born_off;
    born->active = !born->off && (!parent || parent->active);
    born->parent = parent;
    born->cell = cell;
    memcpy(born->at, at, sizeof born->at);
    if (parent || cell)
        list_append(parent ? &parent->children : &cell->roots, &born->sibling);
    scene->info.objects++;
}

/* Marks a live tree, and queues its despawn for the outermost scene_leave. */
void life_doom(assetd_scene *scene, instance *top, assetd_despawn_reason reason);

/* The same, between its own scene_enter and scene_leave. */
void life_end(assetd_scene *scene, instance *top, assetd_despawn_reason reason);

#endif
