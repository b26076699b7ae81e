#include "activation.h"

#include "pool.h"

#include <stdlib.h>

/* What clearing the tables of a cell costs, at most, for each of its nodes. */
enum { PREPARE_NS_PER_NODE = 30 };

typedef enum step_result { STEP_DONE, STEP_STAGE_ENDED, STEP_NOT_NOW, STEP_FAILED } step_result;

void activation_init(activation *activation, scene_cell *cell) {
    *activation = (struct activation){.cell = cell};
    list_init(&activation->to_do);
    list_init(&activation->done);
    list_init(&activation->earlier);
}

void activation_free(activation *activation) {
    for (size_t i = 0; i < activation->batch_count; i++)
        free(activation->batches[i].objects);
    free(activation->batches);
    activation->batches = NULL;
    activation->batch_count = activation->batch_capacity = 0;
}

void activation_begin(activation *activation, list *replicas) {
    activation_init(activation, activation->cell);
    activation->stage = ACTIVATION_ASK_FOR_PREFABS;
    list_move_all(&activation->to_do, replicas);
}

void activation_abandon(assetd_scene *scene, activation *activation) {
    list_move_all(&activation->done, &activation->to_do);
    for (list *link; (link = list_take(&activation->done));) {
        replica *left = CONTAINER_OF(link, replica, link);
        if (!left->object)
            replica_wait_for_cell(scene, left);
    }
    list_move_all(&scene->record.dangling, &activation->earlier);
    activation->stage = ACTIVATION_IDLE;
    activation_free(activation);
}

static type_batch *batch_for(activation *activation, component_type *type) {
    for (size_t i = 0; i < activation->batch_count; i++)
        if (activation->batches[i].type == type)
            return &activation->batches[i];
    if (!array_reserve(&activation->batches, &activation->batch_capacity,
                       activation->batch_count + 1, sizeof(type_batch)))
        return NULL;
    size_t at = activation->batch_count++;
    for (; at > 0 && component_before(type, activation->batches[at - 1].type); at--)
        activation->batches[at] = activation->batches[at - 1];
    activation->batches[at] = (type_batch){.type = type};
    return &activation->batches[at];
}

bool activation_enroll(activation *activation, const instance *instance) {
    for (const component *component = instance->components; component;
         component = component->next) {
        type_batch *batch = batch_for(activation, component->type);
        if (!batch || !array_reserve(&batch->objects, &batch->capacity, batch->count + 1,
                                     sizeof(assetd_object)))
            return false;
        batch->objects[batch->count++] = instance->handle;
    }
    return true;
}

/* Stages over components */

static void start_component(activation *activation, assetd_scene *scene, component *component,
                            assetd_call *call) {
    if (!component->enabled)
        return;
    update_list_at(&component->type->update_list, component->position)->gate = &activation->open;
    life_advance(scene, component, LIFE_START, call);
}

static void advance_component(assetd_scene *scene, activation *activation, component *component) {
    const replica *replica = component->owner->root ? component->owner->root->replica : NULL;
    assetd_call call;
    life_prepare(scene, component->owner, &call);
    if (replica && replica->spawn.argument_bytes > 0 && activation->stage < ACTIVATION_START) {
        call.arguments = replica->arguments;
        call.argument_bytes = replica->spawn.argument_bytes;
    }
    if (activation->stage == ACTIVATION_AWAKE) {
        activation->has_awake_hooks |= component->type->hooks[LIFE_AWAKE] != NULL;
        life_advance(scene, component, LIFE_AWAKE, &call);
    } else if (activation->stage == ACTIVATION_ENABLE) {
        life_enable(scene, component, &call, false);
    } else if (activation->stage == ACTIVATION_SPAWN_SERVER) {
        life_advance(scene, component, LIFE_SPAWN_SERVER, &call);
    } else if (activation->stage == ACTIVATION_SPAWN_CLIENT) {
        life_advance(scene, component, LIFE_SPAWN_CLIENT, &call);
    } else if (activation->stage == ACTIVATION_START) {
        start_component(activation, scene, component, &call);
    } else {
        update_list_entry *entry =
            update_list_at(&component->type->update_list, component->position);
        if (entry->gate == &activation->open)
            entry->gate = &scene->gates.running;
    }
}

static step_result step_components(assetd_scene *scene, activation *activation) {
    for (; activation->batch_index < activation->batch_count; activation->batch_index++) {
        const type_batch *batch = &activation->batches[activation->batch_index];
        if (activation->index < batch->count) {
            if (!frame_budget_grant(&scene->activating))
                return STEP_NOT_NOW;
            const instance *owner = scene_live(scene, batch->objects[activation->index++]);
            if (owner)
                advance_component(scene, activation, instance_component(owner, batch->type));
            return STEP_DONE;
        }
        activation->index = 0;
    }
    return STEP_STAGE_ENDED;
}

/* Stages over a cell's pools and nodes */

static step_result step_pools(assetd_scene *scene, activation *activation, error *error) {
    mapped_cell *mapped = &activation->cell->mapped;
    if (activation->index == mapped->resolver.blueprint.pool_count)
        return STEP_STAGE_ENDED;
    if (activation->stage == ACTIVATION_REF_POOLS) {
        if (!frame_budget_grant(&scene->activating))
            return STEP_NOT_NOW;
        activation->index++;
        return mapped_ref_next_pool(scene, mapped, error) ? STEP_DONE : STEP_FAILED;
    }
    const prefab_pool *pool = mapped->pools[activation->index];
    if (pool->status == ASSETD_PENDING)
        return STEP_NOT_NOW;
    activation->index++;
    if (pool->status == ASSETD_OK)
        return STEP_DONE;
    error_set(error, pool->status, "cell \"%s\": %s", activation->cell->name, pool->failure.text);
    return STEP_FAILED;
}

static step_result step_nodes(assetd_scene *scene, activation *activation, error *error) {
    scene_cell *cell = activation->cell;
    bool linking = activation->stage == ACTIVATION_LINK_MAPPED;
    if (activation->index == cell->mapped.resolver.blueprint.node_count ||
        (linking && !cell->mapped.has_references) ||
        (activation->stage == ACTIVATION_REFILL_MAPPED && !activation->has_awake_hooks))
        return STEP_STAGE_ENDED;
    if (!frame_budget_grant(&scene->activating))
        return STEP_NOT_NOW;
    uint32_t node = (uint32_t)activation->index++;
    if (activation->stage == ACTIVATION_MAKE_MAPPED)
        return mapped_make(scene, cell, node, error) ? STEP_DONE : STEP_FAILED;
    if (!linking || cell->mapped.nodes[node].has_references)
        mapped_refill(scene, cell, node);
    return STEP_DONE;
}

static step_result prepare_cell(assetd_scene *scene, scene_cell *cell, error *error) {
    assetd_blueprint blueprint = {0};
    assetd_blueprint_read(scene->client, cell->lease, &blueprint);
    if (!frame_budget_grant_for(&scene->activating,
                                (uint64_t)blueprint.node_count * PREPARE_NS_PER_NODE))
        return STEP_NOT_NOW;
    return mapped_open(scene, cell, error) ? STEP_STAGE_ENDED : STEP_FAILED;
}

/* Stages over replicas */

static step_result step_replicas(assetd_scene *scene, activation *activation) {
    bool earlier = activation->stage == ACTIVATION_LINK_EARLIER;
    list *to_do = earlier ? &activation->earlier : &activation->to_do;
    if (list_empty(to_do)) {
        list_move_all(&activation->to_do, &activation->done);
        return STEP_STAGE_ENDED;
    }
    replica *next = CONTAINER_OF(to_do->next, replica, link);
    if ((activation->stage == ACTIVATION_MAKE_SHARED && next->pool &&
         next->pool->status == ASSETD_PENDING) ||
        !frame_budget_grant(&scene->activating))
        return STEP_NOT_NOW;
    list_remove(&next->link);
    if (!earlier)
        list_append(&activation->done, &next->link);
    if (activation->stage == ACTIVATION_ASK_FOR_PREFABS)
        replica_ask_for_prefab(scene, next);
    else if (activation->stage == ACTIVATION_MAKE_SHARED)
        replica_make(scene, next, activation);
    else if (activation->stage == ACTIVATION_LINK_SHARED)
        replica_fill(scene, next, FILL_REFERENCES);
    else if (activation->stage == ACTIVATION_FILL_SHARED)
        replica_fill(scene, next, FILL_EVERYTHING);
    else if (earlier)
        replica_link_again(scene, next);
    else
        replica_release(scene, next);
    return STEP_DONE;
}

static void open_gate(assetd_scene *scene, activation *activation) {
    activation->open = true;
    for (size_t i = 0; i < activation->batch_count; i++)
        activation->batches[i].type->update_list.view_is_current = false;
    if (!scene->gates.any_stalled)
        return;
    scene->gates.any_stalled = false;
    scene->gates.any_joining = true;
    for (size_t i = 0; i < scene->type_count; i++)
        scene->types[i]->update_list.first_joining = 0;
}

static step_result step(assetd_scene *scene, activation *activation, error *error) {
    scene_cell *cell = activation->cell;
    switch (activation->stage) {
    case ACTIVATION_PREPARE_CELL:
        return cell ? prepare_cell(scene, cell, error) : STEP_STAGE_ENDED;
    case ACTIVATION_REF_POOLS:
    case ACTIVATION_AWAIT_POOLS:
        return cell ? step_pools(scene, activation, error) : STEP_STAGE_ENDED;
    case ACTIVATION_MAKE_MAPPED:
    case ACTIVATION_LINK_MAPPED:
    case ACTIVATION_REFILL_MAPPED:
        return cell ? step_nodes(scene, activation, error) : STEP_STAGE_ENDED;
    case ACTIVATION_AWAKE:
    case ACTIVATION_ENABLE:
    case ACTIVATION_SPAWN_SERVER:
    case ACTIVATION_SPAWN_CLIENT:
    case ACTIVATION_START:
        return step_components(scene, activation);
    case ACTIVATION_RELEASE_COMPONENTS:
        /* A cell's gate outlasts its components. The other one closes again for the next group. */
        return cell ? STEP_STAGE_ENDED : step_components(scene, activation);
    case ACTIVATION_ANNOUNCE:
        if (cell && !frame_budget_grant(&scene->activating))
            return STEP_NOT_NOW;
        if (cell)
            scene_cell_announce(scene, cell);
        return STEP_STAGE_ENDED;
    case ACTIVATION_OPEN:
        open_gate(scene, activation);
        return STEP_STAGE_ENDED;
    default:
        return step_replicas(scene, activation);
    }
}

static void next_stage(assetd_scene *scene, activation *activation) {
    activation->index = activation->batch_index = 0;
    activation->stage = (activation->stage + 1) % ACTIVATION_STAGES;
    if (activation->stage == ACTIVATION_LINK_EARLIER &&
        (activation->cell || activation->brings_awaited))
        list_move_all(&activation->earlier, &scene->record.dangling);
    if (activation->stage == ACTIVATION_IDLE)
        activation_free(activation);
}

bool activation_advance(assetd_scene *scene, activation *activation, error *error) {
    step_result result = STEP_DONE;
    while (activation_is_running(activation) && result <= STEP_STAGE_ENDED) {
        scene_enter(scene);
        activation->stepping = true;
        result = step(scene, activation, error);
        activation->stepping = false;
        scene_leave(scene);
        if (result == STEP_STAGE_ENDED)
            next_stage(scene, activation);
    }
    return result != STEP_FAILED;
}
