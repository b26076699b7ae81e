
#include "src/scene/lifecycle/lifecycle.h"

#include <stdlib.h>

/* What freeing the tables of a cell costs, at most, for each of its nodes. */
enum { FREE_NS_PER_NODE = 15 };

static void forget_failure(scene_cell *cell) {
    free(cell->failure_text);
    cell->failure_text = NULL;
    cell->failure = ASSETD_OK;
}

static void emit_failure(assetd_scene *scene, const scene_cell *cell, assetd_status status,
                         const char *text) {
    scene_emit(scene, (assetd_scene_event){.kind = ASSETD_SCENE_CELL_FAILED,
                                           .status = status,
                                           .cell = cell->lease,
                                           .name = cell->name,
                                           .message = text});
}

static void fail(assetd_scene *scene, scene_cell *cell, assetd_status status, const char *text) {
    forget_failure(cell);
    cell->failure = status;
    cell->failure_text = strdup(text);
    emit_failure(scene, cell, status, text);
}

/* New content */

static void stop_checking(scene_cell *cell) {
    resolver_close(&cell->check.resolver);
    cell->check = (cell_check){0};
}

/* Returns true when the game may be told of the change. Content with a value that does not fit is
 * reported instead, and watched until it changes again. Any other failure is the reload's to
 * report. */
static bool check_change(assetd_scene *scene, scene_cell *cell) {
    cell_check *check = &cell->check;
    assetd_asset lease;
    error error;
    assetd_status status = fetch_cell(scene, cell->name, true, &lease, &error);
    if (status != ASSETD_OK)
        return status != ASSETD_PENDING;
    if (lease.id != check->resolver.lease.id) {
        stop_checking(cell);
        check->wanted = true;
        if (!resolver_open(&check->resolver, scene, lease, "cell", &error))
            return true;
    }
    while (!check->failed && check->next_node < check->resolver.blueprint.node_count) {
        if (!frame_budget_grant(&scene->activating))
            return false;
        if ((check->failed = !resolver_check(&check->resolver, check->next_node++, &error)))
            emit_failure(scene, cell, error.status, error.text);
    }
    return !check->failed;
}

void streaming_check_changes(assetd_scene *scene) {
    LIST_EACH (at, &scene->held_cells) {
        scene_cell *cell = CONTAINER_OF(at, scene_cell, link);
        if (cell->check.wanted && check_change(scene, cell)) {
            stop_checking(cell);
            scene_cell_emit(scene, cell, ASSETD_SCENE_CELL_CHANGED);
        }
    }
}

/* Transitions */

static void begin(scene_cell *cell) {
    forget_failure(cell);
    cell->state = SCENE_CELL_PRESENT;
    group_begin(&cell->group, &cell->replicas);
}

static void start_clearing(assetd_scene *scene, scene_cell *cell) {
    cell->state = SCENE_CELL_CLEARING;
    cell->borrower_sweep = (component_sweep){0};
    activation_abandon(scene, &cell->group);
}

void streaming_restart(assetd_scene *scene, scene_cell *cell) {
    if (cell->state == SCENE_CELL_PRESENT) {
        forget_failure(cell);
        start_clearing(scene, cell);
    }
    cell->discarding = cell->state == SCENE_CELL_CLEARING;
}

static void confirm(assetd_scene *scene, scene_cell *cell) {
    assetd_cell_confirm(scene->world, cell->lease);
    table_remove(&scene->cells_by_lease, hash_number(cell->lease.id), cell);
    list_remove(&cell->link);
    forget_failure(cell);
    cell->state = SCENE_CELL_ABSENT;
    cell->leaving = false;
    cell->lease = (assetd_asset){0};
    scene_cell_tidy(scene, cell);
}

static bool clear(assetd_scene *scene, scene_cell *cell) {
    mapped_cell *mapped = &cell->mapped;
    if (!departure_advance(scene, cell))
        return false;
    while (mapped->pools_held > 0)
        prefab_pool_unref(scene, mapped->pools[--mapped->pools_held]);
    if (!prefab_pools_drain(scene) ||
        !frame_budget_grant_for(&scene->tearing_down,
                                (uint64_t)mapped->resolver.blueprint.node_count * FREE_NS_PER_NODE))
        return false;
    scene_cell_free_mapped(cell);
    if (cell->announced)
        scene_cell_emit(scene, cell, ASSETD_SCENE_CELL_GONE);
    cell->announced = cell->discarding = false;
    if (cell->leaving)
        confirm(scene, cell);
    else if (cell->failure != ASSETD_OK)
        cell->state = SCENE_CELL_BROKEN;
    else
        begin(cell);
    return true;
}

void streaming_tear_down(assetd_scene *scene) {
    LIST_EACH (at, &scene->held_cells) {
        scene_cell *cell = CONTAINER_OF(at, scene_cell, link);
        if (cell->leaving && cell->state != SCENE_CELL_CLEARING && !activation_must_finish(cell))
            start_clearing(scene, cell);
    }
    /* A steady flow through limbo must not hold up the cells, which get the first step. */
    LIST_EACH (at, &scene->held_cells) {
        scene_cell *cell = CONTAINER_OF(at, scene_cell, link);
        if (cell->state == SCENE_CELL_CLEARING && !clear(scene, cell))
            break;
    }
    departure_advance(scene, scene->limbo);
}

/* A cell whose pool lacks room counts as failed, and goes on from there when the pool has loaded.
 */
static void follow_pool(assetd_scene *scene, scene_cell *cell) {
    const prefab_pool *pool = activation_awaited_pool(scene, &cell->group);
    if (!pool || !pool->lacks_room) {
        forget_failure(cell);
    } else if (cell->failure == ASSETD_OK) {
        error error;
        error_set(&error, pool->status, "cell \"%s\": %s", cell->name, pool->failure.text);
        fail(scene, cell, error.status, error.text);
    }
}

void streaming_activate(assetd_scene *scene) {
    LIST_EACH (at, &scene->held_cells) {
        scene_cell *cell = CONTAINER_OF(at, scene_cell, link);
        if (cell->state == SCENE_CELL_PRESENT && group_is_activating(&cell->group))
            follow_pool(scene, cell);
        error error;
        if (!activation_advance(scene, &cell->group, &error)) {
            start_clearing(scene, cell);
            fail(scene, cell, error.status, error.text);
        } else if (scene_cell_is_active(cell)) {
            list_splice(&scene->record.arriving, &cell->waiting);
        }
    }
}

static turn turn_of(const assetd_scene *scene, const scene_cell *cell) {
    if (cell->leaving)
        return TURN_GAME;
    if (cell->state != SCENE_CELL_BROKEN && !scene_cell_is_active(cell)) {
        const prefab_pool *pool = activation_awaited_pool(scene, &cell->group);
        if (!pool || (pool->lacks_room && cell->failure == ASSETD_OK))
            return TURN_GAME;
        return pool->lacks_room ? TURN_NOBODY : TURN_DAEMON;
    }
    if (!cell->check.wanted || cell->check.failed)
        return TURN_NOBODY;
    return client_world_turn(scene->fetch_world) == TURN_DAEMON ? TURN_DAEMON : TURN_GAME;
}

turn streaming_turn(const assetd_scene *scene) {
    if (scene->unread.kind != 0 || !list_empty(&scene->limbo->roots) ||
        !list_empty(&scene->limbo->departed))
        return TURN_GAME;
    turn all = client_world_turn(scene->world);
    LIST_EACH (at, &scene->held_cells) {
        turn own = turn_of(scene, CONTAINER_OF(at, scene_cell, link));
        all = MAX(all, own);
    }
    return all;
}

void streaming_free(assetd_scene *scene) {
    LIST_EACH (at, &scene->known_cells)
        scene_cell_destroy(scene, CONTAINER_OF(at, scene_cell, known));
    table_free(&scene->cells_by_name);
    table_free(&scene->cells_by_lease);
    if (scene->world)
        assetd_world_destroy(scene->world);
}

/* The world's events */

static bool handle_answer(assetd_scene *scene, const assetd_world_event *event) {
    scene_cell *cell = scene_cell_ensure(scene, event->name);
    if (!cell)
        return false;
    if (event->kind == ASSETD_WORLD_CELL_FAILED) {
        if (cell->state == SCENE_CELL_ABSENT)
            fail(scene, cell, event->status, event->message);
        return true;
    }
    if (!table_add(&scene->cells_by_lease, hash_number(event->cell.id), cell))
        return false;
    cell->lease = event->cell;
    list_append(&scene->held_cells, &cell->link);
    begin(cell);
    return true;
}

static bool handle_event(assetd_scene *scene, const assetd_world_event *event) {
    if (event->kind == ASSETD_WORLD_CELL_READY || event->kind == ASSETD_WORLD_CELL_FAILED)
        return handle_answer(scene, event);
    scene_cell *cell = scene_cell_with_lease(scene, event->cell);
    if (cell && event->kind == ASSETD_WORLD_CELL_LEAVING) {
        cell->leaving = true;
        stop_checking(cell);
    } else if (cell && event->kind == ASSETD_WORLD_CELL_CHANGED) {
        /* A failed cell has no state to lose, and the change may be its cure. */
        if (cell->failure != ASSETD_OK)
            assetd_cell_reload(scene->world, cell->lease);
        else
            cell->check.wanted = true;
    }
    return true;
}

assetd_status streaming_listen(assetd_scene *scene) {
    assetd_world_event *event = &scene->unread;
    while (event->kind != 0 || (scene->world && assetd_world_next_event(scene->world, event))) {
        if (!handle_event(scene, event))
            return ASSETD_NO_MEMORY;
        *event = (assetd_world_event){0};
    }
    *event = (assetd_world_event){0};
    return ASSETD_OK;
}

assetd_world *assetd_scene_world(assetd_scene *scene) {
    if (!scene)
        return NULL;
    assetd_world_options options = {.grace_ms = scene->options.grace_ms,
                                    .lookahead_ms = scene->options.lookahead_ms,
                                    .layer = scene->options.layer};
    if (!scene->world)
        scene->world = scene_create_world(scene, options);
    return scene->world;
}

assetd_status assetd_cell_status(assetd_scene *scene, const char *name, assetd_asset *lease) {
    if (!scene || !name)
        return scene_fail(scene, ASSETD_INVALID, "%s: `name` is NULL", __func__);
    const scene_cell *cell = scene_cell_named(scene, name);
    if (lease)
        *lease = cell ? cell->lease : (assetd_asset){0};
    if (cell && cell->failure != ASSETD_OK)
        return scene_fail(scene, cell->failure, "%s",
                          cell->failure_text ? cell->failure_text : "the cell failed");
    return cell && scene_cell_is_open(cell) ? ASSETD_OK : ASSETD_PENDING;
}
