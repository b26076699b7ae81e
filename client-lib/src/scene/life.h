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

/* With `joins` false, the part stays out of phases until its activation lets it in. */
HOT void life_enable(assetd_scene *scene, part *part, assetd_call *call, bool joins) {
    roster *roster = &part->type->roster;
    bool enabled = life_should_run(part);
    part->position = roster->count++;
    part->listed = true;
    part->enabled = enabled;
    const bool *gate = enabled && joins ? life_join(scene, part) : &scene->gates.off;
    *roster_at(roster, part->position) = (roster_entry){gate, part->self, call->object, part};
    if (enabled)
        life_call(part, LIFE_ENABLE, call);
}

HOT void life_disable(assetd_scene *scene, part *part, assetd_call *call) {
    if (part->listed)
        roster_remove(&part->type->roster, &scene->gates, part->position);
    part->listed = false;
    part->off = part->born_off;
    if (part->enabled) {
        part->enabled = false;
        life_call(part, LIFE_DISABLE, call);
    }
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
        life_disable(scene, part, call);
    }
}

HOT void life_advance_all(assetd_scene *scene, const instance *instance, life_stage stage,
                          assetd_call *call) {
    for (part *part = instance->parts; part; part = part->next)
        life_advance(scene, part, stage, call);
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
    list_append(parent ? &parent->children : cell ? &cell->roots : &scene->kept, &born->sibling);
    scene->info.objects++;
}

/* Marks a live tree, and queues its despawn for the outermost scene_leave. */
void life_doom(assetd_scene *scene, instance *top, assetd_despawn_reason reason);

/* The same, between its own scene_enter and scene_leave. */
void life_end(assetd_scene *scene, instance *top, assetd_despawn_reason reason);

/* Runs the last hooks of every object, and frees nothing. */
void life_quit(assetd_scene *scene);

#endif
