
#include "src/scene/lifecycle/lifecycle.h"

/* What clearing the tables of a cell costs, at most, for each of its nodes. */
enum { PREPARE_NS_PER_NODE = 30 };

enum { GATHERED_PER_STEP = 64 };

typedef enum step_result { STEP_DONE, STEP_STAGE_ENDED, STEP_NOT_NOW, STEP_FAILED } step_result;

bool activation_must_finish(const scene_cell *cell) {
    return group_is_activating(&cell->group) &&
           (cell->group.lost_objects || cell->group.stage >= ACTIVATION_FILL_SHARED);
}

void activation_abandon(assetd_scene *scene, object_group *group) {
    list_splice(group->cell->replicas.next, &group->ungathered);
    list_splice(&group->done, &group->to_do);
    for (list *link; (link = list_take(&group->done));) {
        replica *left = CONTAINER_OF(link, replica, link);
        if (!left->object)
            replica_wait(scene, left);
    }
    group->stage = ACTIVATION_IDLE;
    group_free(group);
}

const prefab_pool *activation_awaited_pool(const assetd_scene *scene, const object_group *group) {
    if (group->stage == ACTIVATION_AWAIT_ASSETS)
        return group->awaits_assets ? prefab_pool_pending_asset(scene) : NULL;
    if (group->stage == ACTIVATION_MAKE_SHARED && !list_empty(&group->to_do)) {
        const prefab_pool *pool = CONTAINER_OF(group->to_do.next, replica, link)->pool;
        return pool->status == ASSETD_PENDING ? pool : NULL;
    }
    if (group->stage != ACTIVATION_AWAIT_POOLS || !group->cell ||
        group->index == group->cell->mapped.pools_held)
        return NULL;
    const prefab_pool *pool = group->cell->mapped.pools[group->index];
    return pool->status == ASSETD_PENDING || pool->lacks_room ? pool : NULL;
}

/* Stages over components */

/* If a mapped object's first spawn hook leaves a mark, the object is `restored` from then on: also
 * when play takes its fields back to what was authored. */
static void run_spawn_hook(assetd_scene *scene, component *own, life_stage stage,
                           assetd_call *call) {
    instance *owner = own->owner;
    uint64_t last_id = scene->record.last_id;
    life_advance(scene, own, stage, call);
    if (owner->root || owner->has_state || !own->type->hooks[stage] || !scene_is_server(scene))
        return;
    buffer_clear(&scene->record.scratch);
    state_write_mapped(scene, &scene->record.scratch, owner, ASSETD_FIELD_NOT_SAVED);
    owner->has_state |= scene->record.last_id != last_id;
}

static void advance_component(assetd_scene *scene, object_group *group, component *own) {
    const instance *owner = own->owner;
    const replica *replica = owner->root ? owner->root->replica : NULL;
    update_list *list = &own->type->update_list;
    assetd_call call;
    life_prepare(scene, owner, &call);
    call.restored = owner->restored || (replica && replica->restored);
    if (group->stage < ACTIVATION_START) {
        call.arguments = instance_arguments(owner).data;
        call.argument_bytes = instance_arguments(owner).size_bytes;
    }
    if (group->stage == ACTIVATION_AWAKE) {
        group->has_awake_hooks |= own->type->hooks[LIFE_AWAKE] != NULL;
        life_advance(scene, own, LIFE_AWAKE, &call);
    } else if (group->stage == ACTIVATION_ENABLE) {
        life_enable(scene, own, &call, false);
    } else if (group->stage == ACTIVATION_SPAWN_SERVER) {
        run_spawn_hook(scene, own, LIFE_SPAWN_SERVER, &call);
    } else if (group->stage == ACTIVATION_SPAWN_CLIENT) {
        run_spawn_hook(scene, own, LIFE_SPAWN_CLIENT, &call);
    } else if (group->stage == ACTIVATION_START && own->enabled) {
        update_list_at(list, own->position)->gate = &group->open;
        life_advance(scene, own, LIFE_START, &call);
    } else if (group->stage == ACTIVATION_RELEASE_COMPONENTS &&
               update_list_at(list, own->position)->gate == &group->open) {
        update_list_at(list, own->position)->gate = &scene->gates.running;
    }
}

static step_result step_components(assetd_scene *scene, object_group *group) {
    for (; group->batch_index < group->batch_count; group->batch_index++) {
        const type_batch *batch = &group->batches[group->batch_index];
        if (group->index < batch->count) {
            if (!frame_budget_grant(&scene->activating))
                return STEP_NOT_NOW;
            const instance *owner = scene_live(scene, batch->objects[group->index++]);
            if (owner)
                advance_component(scene, group, instance_component(owner, batch->type));
            return STEP_DONE;
        }
        group->index = 0;
    }
    return STEP_STAGE_ENDED;
}

/* Stages over a cell's pools, nodes and states */

static step_result step_pools(assetd_scene *scene, object_group *group, error *error) {
    mapped_cell *mapped = &group->cell->mapped;
    if (group->index == mapped->resolver.blueprint.pool_count)
        return STEP_STAGE_ENDED;
    if (group->stage == ACTIVATION_REF_POOLS) {
        if (!frame_budget_grant(&scene->activating))
            return STEP_NOT_NOW;
        group->index++;
        return mapped_ref_next_pool(scene, mapped, error) ? STEP_DONE : STEP_FAILED;
    }
    const prefab_pool *pool = mapped->pools[group->index];
    if (pool->status == ASSETD_PENDING || pool->lacks_room)
        return STEP_NOT_NOW;
    group->index++;
    if (pool->status == ASSETD_OK)
        return STEP_DONE;
    error_set(error, pool->status, "cell \"%s\": %s", group->cell->name, pool->failure.text);
    return STEP_FAILED;
}

/* What `awake` did to the fields is undone. What it did to the switches is where each life starts.
 */
static bool fill_mapped(assetd_scene *scene, const object_group *group, instance *object,
                        error *error) {
    if (group->has_awake_hooks && !mapped_refill(scene, object, error))
        return false;
    object->born_off = object->off;
    for (component *own = object->components; own; own = own->next)
        own->born_off = own->off;
    wire_entry entry;
    if (scene_cell_read_state(scene, group->cell, instance_id(object), &entry)) {
        object->restored = object->has_state = !wire_take_origin(entry.values).first;
        state_read(scene, object, entry.values, READ_EVERYTHING);
        life_switch_tree(scene, object);
    }
    changes_sync(object);
    references_arrive(scene, object);
    return true;
}

static step_result step_nodes(assetd_scene *scene, object_group *group, error *error) {
    scene_cell *cell = group->cell;
    if (group->index == cell->mapped.resolver.blueprint.node_count ||
        (group->stage == ACTIVATION_LINK_MAPPED && !cell->mapped.has_references))
        return STEP_STAGE_ENDED;
    if (!frame_budget_grant(&scene->activating))
        return STEP_NOT_NOW;
    uint32_t index = (uint32_t)group->index++;
    if (group->stage == ACTIVATION_MAKE_MAPPED)
        return mapped_make(scene, cell, index, error) ? STEP_DONE : STEP_FAILED;
    const mapped_node *node = &cell->mapped.nodes[index];
    instance *object = scene_cell_object(scene, node);
    if (!object)
        return STEP_DONE;
    bool done = group->stage == ACTIVATION_FILL_MAPPED
                    ? fill_mapped(scene, group, object, error)
                    : !node->has_references || mapped_refill(scene, object, error);
    return done ? STEP_DONE : STEP_FAILED;
}

/* Reports each state whose object the map no longer has. The state stays in the record. */
static step_result step_states(assetd_scene *scene, object_group *group) {
    scene_cell *cell = group->cell;
    if (group->index >= cell->state_count)
        return STEP_STAGE_ENDED;
    if (!frame_budget_grant(&scene->activating))
        return STEP_NOT_NOW;
    group->index++;
    mapped_state *state = CONTAINER_OF(cell->states.next, mapped_state, in_cell);
    list_move(&cell->states, &state->in_cell);
    if (!state->checked && !scene_cell_node(cell, state->id)) {
        error error;
        error_set(
            &error, ASSETD_NOT_FOUND,
            "the record has object \"%s\" of cell \"%s\", and the map does not; was it renamed?",
            state->id, cell->name);
        scene_emit_problem(scene, cell->name, &error);
    }
    state->checked = true;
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

/* On each visit they spawn in the server's order, however they last left. */
static step_result gather(assetd_scene *scene, object_group *group) {
    scene_cell *cell = group->cell;
    if (list_empty(&group->ungathered)) {
        list_splice(&group->to_do, &cell->waiting);
        return STEP_STAGE_ENDED;
    }
    if (!frame_budget_grant(&scene->activating))
        return STEP_NOT_NOW;
    for (int i = 0; i < GATHERED_PER_STEP && !list_empty(&group->ungathered); i++) {
        replica *next = CONTAINER_OF(list_take(&group->ungathered), replica, in_cell);
        list_append(&cell->replicas, &next->in_cell);
        if (!next->object)
            replica_wait(scene, next);
    }
    return STEP_DONE;
}

static step_result step_replicas(assetd_scene *scene, object_group *group) {
    if (list_empty(&group->to_do)) {
        list_splice(&group->to_do, &group->done);
        return STEP_STAGE_ENDED;
    }
    replica *next = CONTAINER_OF(group->to_do.next, replica, link);
    if ((group->stage == ACTIVATION_MAKE_SHARED && next->pool->status == ASSETD_PENDING) ||
        !frame_budget_grant(&scene->activating))
        return STEP_NOT_NOW;
    list_move(&group->done, &next->link);
    if (group->stage == ACTIVATION_ASK_FOR_PREFABS)
        arrival_ask_for_prefab(scene, next);
    else if (group->stage == ACTIVATION_MAKE_SHARED)
        arrival_make(scene, next, group);
    else if (group->stage == ACTIVATION_LINK_SHARED)
        arrival_link(scene, next);
    else if (group->stage == ACTIVATION_FILL_SHARED)
        arrival_fill(scene, next);
    else
        arrival_release(scene, next);
    return STEP_DONE;
}

static void open_gate(assetd_scene *scene, object_group *group) {
    group->open = true;
    for (size_t i = 0; i < group->batch_count; i++)
        group->batches[i].type->update_list.view_is_current = false;
    if (!scene->gates.any_stalled)
        return;
    scene->gates.any_stalled = false;
    scene->gates.any_joining = true;
    for (size_t i = 0; i < scene->type_count; i++)
        scene->types[i]->update_list.first_joining = 0;
}

static step_result step(assetd_scene *scene, object_group *group, error *error) {
    scene_cell *cell = group->cell;
    switch (group->stage) {
    case ACTIVATION_GATHER:
        return gather(scene, group);
    case ACTIVATION_PREPARE_CELL:
        return cell ? prepare_cell(scene, cell, error) : STEP_STAGE_ENDED;
    case ACTIVATION_REF_POOLS:
    case ACTIVATION_AWAIT_POOLS:
        return cell ? step_pools(scene, group, error) : STEP_STAGE_ENDED;
    case ACTIVATION_MAKE_MAPPED:
    case ACTIVATION_LINK_MAPPED:
    case ACTIVATION_FILL_MAPPED:
        return cell ? step_nodes(scene, group, error) : STEP_STAGE_ENDED;
    case ACTIVATION_CHECK_STATES:
        return cell ? step_states(scene, group) : STEP_STAGE_ENDED;
    case ACTIVATION_AWAIT_ASSETS:
        return activation_awaited_pool(scene, group) ? STEP_NOT_NOW : STEP_STAGE_ENDED;
    case ACTIVATION_AWAKE:
    case ACTIVATION_ENABLE:
    case ACTIVATION_SPAWN_SERVER:
    case ACTIVATION_SPAWN_CLIENT:
    case ACTIVATION_START:
        return step_components(scene, group);
    case ACTIVATION_RELEASE_COMPONENTS:
        /* A cell's gate outlasts the objects that stay in it. The other gate closes for the next
         * group. */
        return cell && !group->lost_objects ? STEP_STAGE_ENDED : step_components(scene, group);
    case ACTIVATION_ANNOUNCE:
        if (cell && !frame_budget_grant(&scene->activating))
            return STEP_NOT_NOW;
        if (cell) {
            cell->announced = true;
            scene_cell_emit(scene, cell, ASSETD_SCENE_CELL_ACTIVE);
        }
        return STEP_STAGE_ENDED;
    case ACTIVATION_OPEN:
        open_gate(scene, group);
        return STEP_STAGE_ENDED;
    default:
        return step_replicas(scene, group);
    }
}

static void next_stage(object_group *group) {
    group->index = group->batch_index = 0;
    group->stage = (group->stage + 1) % ACTIVATION_STAGES;
    if (group->stage == ACTIVATION_ENABLE && group->cell)
        group->cell->mapped.filled = true;
    if (group->stage == ACTIVATION_IDLE)
        group_free(group);
}

bool activation_advance(assetd_scene *scene, object_group *group, error *error) {
    step_result result = STEP_DONE;
    while (group_is_activating(group) && result <= STEP_STAGE_ENDED) {
        scene_enter(scene);
        group->stepping = true;
        uint64_t asset_waits = scene->asset_waits;
        result = step(scene, group, error);
        group->awaits_assets |= scene->asset_waits != asset_waits;
        group->stepping = false;
        scene_leave(scene);
        if (result == STEP_STAGE_ENDED)
            next_stage(group);
    }
    return result != STEP_FAILED;
}

void activation_advance_arrivals(assetd_scene *scene) {
    error unused;
    if (!group_is_activating(scene->arrivals) && !list_empty(&scene->record.arriving))
        group_begin(scene->arrivals, &scene->record.arriving);
    activation_advance(scene, scene->arrivals, &unused);
}
