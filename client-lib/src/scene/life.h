/* The transitions of a part and of an instance. Each hook is paired here with the one that undoes
 * it, so a life that is cut short at any stage gets the right last hooks. */
#ifndef SCENE_LIFE_H
#define SCENE_LIFE_H

#include "cell.h"
#include "scene.h"

HOT void life_call(const part *part, life_stage stage, assetd_call *call) {
    const component_type *type = part->type;
    if (type->hooks[stage]) {
        call->self = part->self;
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
    call->selves = NULL;
    call->objects = NULL;
    life_describe(instance, call);
}

HOT bool life_should_run(const part *part) {
    return part->owner->active && !part->off && !part->type->suspended;
}

HOT const bool *life_join(assetd_scene *scene, const part *part) {
    roster *roster = &part->type->roster;
    roster->first_joining = MIN(roster->first_joining, part->position);
    scene->gates.any_joining = true;
    return &scene->gates.joining;
}

/* Adds a part to its roster, and gives whether it is due `enable`. With `joins` false, it stays out
 * of phases until its activation lets it in. */
HOT bool life_list(assetd_scene *scene, part *part, assetd_object object, bool joins) {
    roster *roster = &part->type->roster;
    bool enabled = life_should_run(part);
    roster_entry *entry = roster_at(roster, roster->count);
    part->position = roster->count++;
    const bool *gate = enabled && joins ? life_join(scene, part) : &scene->gates.off;
    *entry = (roster_entry){gate, part->self, object, part};
    part->listed = true;
    return part->enabled = enabled;
}

/* The reverse, which gives whether it is due `disable`. */
HOT bool life_unlist(assetd_scene *scene, part *part) {
    bool enabled = part->enabled;
    if (part->listed)
        roster_remove(&part->type->roster, &scene->gates, part->position);
    part->listed = part->enabled = false;
    part->off = part->born_off;
    return enabled;
}

HOT void life_enable(assetd_scene *scene, part *part, assetd_call *call, bool joins) {
    if (life_list(scene, part, call->object, joins))
        life_call(part, LIFE_ENABLE, call);
}

/* Calls the hook if `had` is not yet `now`. */
HOT void life_turn(const part *part, bool *had, bool now, life_stage stage, assetd_call *call) {
    if (*had != now) {
        *had = now;
        life_call(part, stage, call);
    }
}

HOT void life_advance(assetd_scene *scene, part *part, life_stage stage, assetd_call *call) {
    switch (stage) {
    case LIFE_AWAKE:
    case LIFE_DESTROY:
        life_turn(part, &part->awake, stage == LIFE_AWAKE, stage, call);
        break;
    case LIFE_SPAWN_SERVER:
    case LIFE_DESPAWN_SERVER:
        life_turn(part, &part->spawned_on_server, stage == LIFE_SPAWN_SERVER, stage, call);
        break;
    case LIFE_SPAWN_CLIENT:
    case LIFE_DESPAWN_CLIENT:
        life_turn(part, &part->spawned_on_client, stage == LIFE_SPAWN_CLIENT, stage, call);
        break;
    case LIFE_START:
        life_turn(part, &part->started, true, stage, call);
        break;
    case LIFE_ENABLE:
        life_enable(scene, part, call, true);
        break;
    default:
        if (life_unlist(scene, part))
            life_call(part, LIFE_DISABLE, call);
    }
}

HOT void life_advance_all(assetd_scene *scene, const instance *instance, life_stage stage,
                          assetd_call *call) {
    for (part *part = instance->parts; part; part = part->next)
        life_advance(scene, part, stage, call);
}

/* The stages of a spawn and of a despawn, for the one part of an object that has no children.
 * Nothing can cut these short, and every hook gets the same `self`. */

HOT void life_call_again(const component_type *type, life_stage stage, const assetd_call *call) {
    if (type->hooks[stage])
        type->hooks[stage](call);
}

HOT void life_spawn_only_part(assetd_scene *scene, part *part, assetd_call *call) {
    const component_type *type = part->type;
    call->self = part->self;
    call->user = type->user;
    part->spawned_on_server = part->spawned_on_client = true;
    if (life_list(scene, part, call->object, true))
        life_call_again(type, LIFE_ENABLE, call);
    life_call_again(type, LIFE_SPAWN_SERVER, call);
    life_call_again(type, LIFE_SPAWN_CLIENT, call);
}

HOT void life_despawn_only_part(assetd_scene *scene, part *part, assetd_call *call) {
    const component_type *type = part->type;
    call->self = part->self;
    call->user = type->user;
    part->spawned_on_server = part->spawned_on_client = false;
    life_call_again(type, LIFE_DESPAWN_SERVER, call);
    life_call_again(type, LIFE_DESPAWN_CLIENT, call);
    if (life_unlist(scene, part))
        life_call_again(type, LIFE_DISABLE, call);
}

/* Calls `enable` or `disable` if the switches of a spawned part now ask for it. */
static inline void life_follow_switches(assetd_scene *scene, part *part) {
    bool enabled = life_should_run(part);
    if (!part->listed || part->enabled == enabled)
        return;
    roster *roster = &part->type->roster;
    roster_at(roster, part->position)->gate = enabled ? life_join(scene, part) : &scene->gates.off;
    roster->view_is_current = false;
    part->enabled = enabled;
    assetd_call call;
    life_prepare(scene, part->owner, &call);
    life_call(part, enabled ? LIFE_ENABLE : LIFE_DISABLE, &call);
}

static inline bool life_waits_for_activation(const instance *owner) {
    const replica *replica = owner->unit ? owner->unit->replica : NULL;
    return (owner->cell && !owner->cell->activation.open) ||
           (replica && replica->activation && !replica->activation->open);
}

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

/* Runs the last hooks of every object, and frees nothing. */
void life_quit(assetd_scene *scene);

#endif
