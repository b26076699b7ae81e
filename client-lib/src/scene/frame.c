/* The order of a frame, and the phases in it. */
#include "src/scene/lifecycle/lifecycle.h"

#include <stdlib.h>

static void admit(assetd_scene *scene, update_list *update_list) {
    uint32_t first = update_list->first_joining, end = update_list->count;
    update_list->first_joining = UINT32_MAX;
    for (uint32_t i = first; i < end; i++) {
        update_list_entry *entry = update_list_at(update_list, i);
        if (entry->gate != &scene->gates.joining || entry->component->owner->state != INSTANCE_LIVE)
            continue;
        if (instance_waits_for_activation(entry->component->owner)) {
            scene->gates.any_stalled = true;
            continue;
        }
        entry->gate = &scene->gates.running;
        update_list->view_is_current = false;
        assetd_call call;
        life_prepare(scene, entry->component->owner, &call);
        life_advance(scene, entry->component, LIFE_START, &call);
    }
}

/* Lets in what was enabled since the last phase, with `start` for what has not had it. */
static void admit_all(assetd_scene *scene) {
    while (scene->gates.any_joining) {
        scene->gates.any_joining = false;
        scene_enter(scene);
        for (size_t i = 0; i < scene->type_count; i++)
            admit(scene, &scene->ordered_types[i]->update_list);
        scene_leave(scene);
    }
}

static void run_each(const update_list *update_list, assetd_hook hook, assetd_call *call) {
    for (uint32_t i = 0, end = update_list->count; i < end; i++) {
        const update_list_entry *entry = update_list_at(update_list, i);
        if (*entry->gate) {
            call->object = entry->object;
            call->self = entry->self;
            hook(call);
        }
    }
}

static void run_all(gates *gates, update_list *update_list, assetd_hook hook, assetd_call *call) {
    update_list_refresh_view(update_list);
    if (update_list->view_count == 0)
        return;
    assetd_object *lent = update_list->objects;
    call->count = update_list->view_count;
    call->selves = update_list->selves;
    call->objects = gates->lent_view = lent;
    hook(call);
    gates->lent_view = NULL;
    if (lent != update_list->objects)
        free(lent);
}

static void run_type(assetd_scene *scene, const phase_hook *hook, uint64_t delta_ns) {
    update_list *update_list = &hook->type->update_list;
    if ((!hook->each && !hook->all) || update_list->count == 0)
        return;
    if (update_list->holes > update_list->count / 4)
        update_list_close_holes(update_list);
    assetd_call call = {.scene = scene, .user = hook->type->user, .delta_ns = delta_ns};
    if (hook->each)
        run_each(update_list, hook->each, &call);
    else
        run_all(&scene->gates, update_list, hook->all, &call);
}

static void run_own_phase(assetd_scene *scene, size_t which, uint64_t delta_ns) {
    admit_all(scene);
    scene_enter(scene);
    for (size_t i = 0; i < scene->type_count; i++)
        run_type(scene, &scene->ordered_types[i]->phase_hooks[which], delta_ns);
    scene_leave(scene);
}

static void run_added_phases(assetd_scene *scene, assetd_phase_place place, uint64_t delta_ns) {
    for (size_t i = 0; i < scene->phase_count; i++) {
        const phase *phase = scene->phases[i];
        if (phase->place != place)
            continue;
        admit_all(scene);
        scene_enter(scene);
        if (phase->run)
            phase->run(&(assetd_call){.scene = scene, .user = phase->user, .delta_ns = delta_ns});
        for (size_t k = 0; k < phase->hook_count; k++)
            run_type(scene, &phase->hooks[k], delta_ns);
        scene_leave(scene);
    }
}

static void run_fixed_steps(assetd_scene *scene, uint64_t delta_ns) {
    assetd_scene_info *info = &scene->info;
    uint64_t step_ns = scene->options.fixed_step_ns, owed_ns = info->leftover_ns + delta_ns;
    uint64_t due = owed_ns / step_ns, steps = due;
    if (scene->options.max_fixed_steps >= 0)
        steps = MIN(due, (uint64_t)scene->options.max_fixed_steps);
    info->dropped_ns += (due - steps) * step_ns;
    info->leftover_ns = owed_ns % step_ns;
    for (; steps > 0; steps--) {
        info->fixed_steps++;
        run_added_phases(scene, ASSETD_PHASE_BEFORE_FIXED_UPDATE, step_ns);
        run_own_phase(scene, OWN_PHASE_FIXED_UPDATE, step_ns);
        run_added_phases(scene, ASSETD_PHASE_AFTER_FIXED_UPDATE, step_ns);
        deferred_run(scene, ASSETD_WHEN_FIXED_STEP, step_ns);
    }
}

static assetd_status stream(assetd_scene *scene) {
    assetd_status status = streaming_listen(scene);
    fetch_advance(scene);
    frame_budget_renew(&scene->tearing_down);
    streaming_tear_down(scene);
    prefab_pools_drain(scene);
    frame_budget_renew(&scene->activating);
    if (!record_apply_inbox(scene, true))
        status = ASSETD_NO_MEMORY;
    /* Objects are made only from a record that is whole. */
    bool whole = list_empty(&scene->record.inbox);
    if (whole)
        activation_advance_arrivals(scene);
    prefab_pools_warm(scene);
    if (whole)
        streaming_activate(scene);
    arrival_place_all(scene);
    streaming_check_changes(scene);
    return status;
}

assetd_status assetd_frame(assetd_scene *scene, uint64_t delta_ns) {
    assetd_status status = scene_check_outside_hooks(scene, __func__);
    if (status != ASSETD_OK)
        return status;
    if (delta_ns > INT64_MAX - scene->info.time_ns)
        return scene_fail(scene, ASSETD_INVALID,
                          "the delta takes scene time past 292 years; is it negative?");
    scene->frames++;
    texts_collect(&scene->texts, scene->types, scene->type_count);
    status = stream(scene);
    scene->info.time_ns += delta_ns;
    run_added_phases(scene, ASSETD_PHASE_BEFORE_FIXED_STEPS, delta_ns);
    run_fixed_steps(scene, delta_ns);
    run_added_phases(scene, ASSETD_PHASE_BEFORE_UPDATE, delta_ns);
    run_own_phase(scene, OWN_PHASE_UPDATE, delta_ns);
    deferred_run(scene, ASSETD_WHEN_NEXT_FRAME, delta_ns);
    deferred_run(scene, ASSETD_WHEN_DELAY, delta_ns);
    run_added_phases(scene, ASSETD_PHASE_AFTER_UPDATE, delta_ns);
    run_own_phase(scene, OWN_PHASE_LATE_UPDATE, delta_ns);
    run_added_phases(scene, ASSETD_PHASE_AFTER_LATE_UPDATE, delta_ns);
    deferred_run(scene, ASSETD_WHEN_END_OF_FRAME, delta_ns);
    prefab_pools_report(scene);
    return status == ASSETD_OK ? status : scene_no_memory(scene);
}

/* Phases that the game adds */

static assetd_status add_hook(assetd_scene *scene, phase *phase, const assetd_phase_hook *given) {
    component_type *type = scene_type(scene, given->type);
    if (!type)
        return scene_stale_type(scene);
    if (!given->each == !given->all || !RESERVED_IS_ZERO(given))
        return scene_fail(scene, ASSETD_INVALID,
                          "phase \"%s\": component \"%s\" needs one of `each` and `all`, and zeros "
                          "in `reserved`",
                          phase->name, type->name);
    for (size_t i = 0; i < phase->hook_count; i++)
        if (phase->hooks[i].type == type)
            return scene_fail(scene, ASSETD_INVALID,
                              "phase \"%s\": component \"%s\" is listed twice", phase->name,
                              type->name);
    if (given->all && !update_list_add_view(&type->update_list, &scene->gates))
        return scene_no_memory(scene);
    size_t at = phase->hook_count++;
    for (; at > 0 && component_before(type, phase->hooks[at - 1].type); at--)
        phase->hooks[at] = phase->hooks[at - 1];
    phase->hooks[at] = (phase_hook){type, given->each, given->all};
    return ASSETD_OK;
}

static bool runs_before(const phase *a, const phase *b) {
    return a->order != b->order ? a->order < b->order : strcmp(a->name, b->name) < 0;
}

static void put_in_order(assetd_scene *scene, phase *added) {
    size_t at = 0;
    for (size_t i = 0; i < scene->phase_count; i++) {
        if (strcmp(scene->phases[i]->name, added->name) == 0)
            free(scene->phases[i]);
        else
            scene->phases[at++] = scene->phases[i];
    }
    scene->phase_count = at + 1;
    for (; at > 0 && runs_before(added, scene->phases[at - 1]); at--)
        scene->phases[at] = scene->phases[at - 1];
    scene->phases[at] = added;
}

assetd_status assetd_phase_set(assetd_scene *scene, const assetd_phase_desc *desc) {
    assetd_status status = scene_check_outside_hooks(scene, __func__);
    if (status != ASSETD_OK)
        return status;
    if (!desc || !desc->name || desc->place < ASSETD_PHASE_BEFORE_FIXED_STEPS ||
        desc->place > ASSETD_PHASE_AFTER_LATE_UPDATE || !RESERVED_IS_ZERO(desc) ||
        desc->hook_count > (desc->hooks ? scene->type_count : 0))
        return scene_fail(scene, ASSETD_INVALID,
                          "a phase needs a name, a known place, at most one hook for each type, "
                          "and zeros in `reserved`");
    size_t name_bytes = strlen(desc->name) + 1;
    phase *added = malloc(sizeof *added + desc->hook_count * sizeof(phase_hook) + name_bytes);
    if (!added || !array_reserve(&scene->phases, &scene->phase_capacity, scene->phase_count + 1,
                                 sizeof(phase *))) {
        free(added);
        return scene_no_memory(scene);
    }
    *added = (phase){NULL, desc->place, desc->order, desc->run, desc->user, 0};
    added->name = memcpy(&added->hooks[desc->hook_count], desc->name, name_bytes);
    for (size_t i = 0; i < desc->hook_count && status == ASSETD_OK; i++)
        status = add_hook(scene, added, &desc->hooks[i]);
    if (status == ASSETD_OK)
        put_in_order(scene, added);
    else
        free(added);
    return status;
}
