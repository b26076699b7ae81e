#include "src/scene/state/life.h"

void life_follow_switches(assetd_scene *scene, component *component) {
    bool enabled = life_should_run(component);
    if (!component->listed || component->enabled == enabled)
        return;
    update_list *update_list = &component->type->update_list;
    update_list_at(update_list, component->position)->gate =
        enabled ? life_join(scene, component) : &scene->gates.off;
    update_list->view_is_current = false;
    component->enabled = enabled;
    assetd_call call;
    life_prepare(scene, component->owner, &call);
    life_call(component, enabled ? LIFE_ENABLE : LIFE_DISABLE, &call);
}

void life_switch_tree(assetd_scene *scene, instance *top) {
    instance_spread_switch(top);
    scene_enter(scene);
    /* A hook may move the object that the walk is at. The walk then starts again, which calls no
     * hook twice. */
    for (instance *at = top; at;) {
        uint64_t moves = scene->moves;
        for (component *component = at->components; component; component = component->next)
            life_follow_switches(scene, component);
        at = moves == scene->moves ? instance_next(top, at) : top;
    }
    scene_leave(scene);
}

void life_doom(assetd_scene *scene, instance *top, assetd_despawn_reason reason) {
    if (top->state != INSTANCE_LIVE)
        return;
    assetd_despawn_reason inherited =
        reason == ASSETD_DESPAWN_ASKED ? ASSETD_DESPAWN_PARENT : reason;
    for (instance *at = top; at;) {
        bool live = at->state == INSTANCE_LIVE;
        if (live) {
            at->state = INSTANCE_DOOMED;
            at->reason = (uint8_t)(at == top ? reason : inherited);
        }
        /* A tree that is doomed already is ahead in the queue, and is not walked twice. */
        at = live ? instance_next(top, at) : instance_skip_children(top, at);
    }
    top->next_doomed = NULL;
    *scene->doomed_tail = top;
    scene->doomed_tail = &top->next_doomed;
}

void life_end(assetd_scene *scene, instance *top, assetd_despawn_reason reason) {
    scene_enter(scene);
    life_doom(scene, top, reason);
    scene_leave(scene);
}
