#include "cell.h"

#include "pool.h"

#include <stdlib.h>

/* What freeing the tables of a cell costs, at most, for each of its nodes. */
enum { FREE_NS_PER_NODE = 15 };

static bool has_name(const void *cell, const void *name) {
    return strcmp(((const scene_cell *)cell)->name, name) == 0;
}

scene_cell *scene_cell_named(const assetd_scene *scene, const char *name) {
    return table_find(&scene->cells_by_name, hash_text(name), has_name, name);
}

scene_cell *scene_cell_ensure(assetd_scene *scene, const char *name) {
    scene_cell *cell = scene_cell_named(scene, name);
    if (cell)
        return cell;
    size_t name_bytes = strlen(name) + 1;
    cell = calloc(1, sizeof *cell + name_bytes);
    if (!cell || !table_add(&scene->cells_by_name, hash_text(name), cell)) {
        free(cell);
        return NULL;
    }
    memcpy(cell->name, name, name_bytes);
    list_init(&cell->roots);
    list_init(&cell->replicas);
    list_init(&cell->waiting);
    activation_init(&cell->activation, cell);
    list_append(&scene->known_cells, &cell->known);
    return cell;
}

static void destroy(scene_cell *cell) {
    list_remove(&cell->known);
    activation_free(&cell->activation);
    mapped_free(&cell->mapped);
    text_set_free(&cell->destroyed);
    free(cell->failure_text);
    free(cell);
}

void scene_cell_tidy(assetd_scene *scene, scene_cell *cell) {
    if (cell->state != SCENE_CELL_ABSENT || cell->failure != ASSETD_OK ||
        cell->destroyed.count > 0 || !list_empty(&cell->replicas))
        return;
    table_remove(&scene->cells_by_name, hash_text(cell->name), cell);
    destroy(cell);
}

void scene_cells_free(assetd_scene *scene) {
    LIST_EACH (at, &scene->known_cells)
        destroy(CONTAINER_OF(at, scene_cell, known));
    table_free(&scene->cells_by_name);
    table_free(&scene->cells_by_lease);
    if (scene->world)
        assetd_world_destroy(scene->world);
}

static scene_cell *with_lease(const assetd_scene *scene, assetd_asset lease) {
    return table_find(&scene->cells_by_lease, hash_number(lease.id), NULL, NULL);
}

scene_cell *scene_cell_present(const assetd_scene *scene, assetd_asset lease) {
    scene_cell *cell = with_lease(scene, lease);
    return cell && cell->state == SCENE_CELL_PRESENT ? cell : NULL;
}

bool scene_cell_is_active(const scene_cell *cell) {
    return cell->state == SCENE_CELL_PRESENT && !activation_is_running(&cell->activation);
}

static void emit(assetd_scene *scene, const scene_cell *cell, assetd_scene_event_kind kind) {
    scene_emit(scene, (assetd_scene_event){.kind = kind, .cell = cell->lease, .name = cell->name});
}

void scene_cell_announce(assetd_scene *scene, scene_cell *cell) {
    cell->announced = true;
    emit(scene, cell, ASSETD_SCENE_CELL_ACTIVE);
}

static void forget_failure(scene_cell *cell) {
    free(cell->failure_text);
    cell->failure_text = NULL;
    cell->failure = ASSETD_OK;
}

static void fail(assetd_scene *scene, scene_cell *cell, assetd_status status, const char *text) {
    forget_failure(cell);
    cell->failure = status;
    cell->failure_text = strdup(text);
    scene_emit(scene, (assetd_scene_event){.kind = ASSETD_SCENE_CELL_FAILED,
                                           .status = status,
                                           .cell = cell->lease,
                                           .name = cell->name,
                                           .message = text});
}

/* Transitions */

static void begin(assetd_scene *scene, scene_cell *cell) {
    forget_failure(cell);
    cell->state = SCENE_CELL_PRESENT;
    /* On each visit they spawn in the server's order, however they last left. */
    LIST_EACH (at, &cell->replicas)
        replica_wait_for_cell(scene, CONTAINER_OF(at, replica, in_cell));
    activation_begin(&cell->activation, &cell->waiting);
}

static void start_clearing(assetd_scene *scene, scene_cell *cell) {
    cell->state = SCENE_CELL_CLEARING;
    activation_abandon(scene, &cell->activation);
}

void scene_cell_restart(assetd_scene *scene, scene_cell *cell) {
    if (cell->state == SCENE_CELL_PRESENT)
        start_clearing(scene, cell);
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

/* Gives false when the frame's budget runs out first. */
static bool clear(assetd_scene *scene, scene_cell *cell) {
    mapped_cell *mapped = &cell->mapped;
    while (!list_empty(&cell->roots)) {
        if (!frame_budget_grant(&scene->tearing_down))
            return false;
        life_end(scene, CONTAINER_OF(cell->roots.next, instance, sibling),
                 ASSETD_DESPAWN_CELL_UNLOADED);
    }
    while (mapped->pools_held > 0)
        prefab_pool_unref(scene, mapped->pools[--mapped->pools_held]);
    if (!prefab_pools_drain(scene) ||
        !frame_budget_grant_for(&scene->tearing_down,
                                (uint64_t)mapped->resolver.blueprint.node_count * FREE_NS_PER_NODE))
        return false;
    mapped_free(mapped);
    if (cell->announced)
        emit(scene, cell, ASSETD_SCENE_CELL_GONE);
    cell->announced = false;
    if (cell->leaving)
        confirm(scene, cell);
    else if (cell->failure != ASSETD_OK)
        cell->state = SCENE_CELL_BROKEN;
    else
        begin(scene, cell);
    return true;
}

void scene_cells_tear_down(assetd_scene *scene) {
    LIST_EACH (at, &scene->held_cells) {
        scene_cell *cell = CONTAINER_OF(at, scene_cell, link);
        if (cell->state == SCENE_CELL_CLEARING && !clear(scene, cell))
            return;
    }
}

void scene_cells_activate(assetd_scene *scene) {
    LIST_EACH (at, &scene->held_cells) {
        scene_cell *cell = CONTAINER_OF(at, scene_cell, link);
        error error;
        if (!activation_advance(scene, &cell->activation, &error)) {
            start_clearing(scene, cell);
            fail(scene, cell, error.status, error.text);
        } else if (scene_cell_is_active(cell)) {
            list_move_all(&scene->record.arriving, &cell->waiting);
        }
    }
}

bool scene_cells_are_busy(const assetd_scene *scene) {
    LIST_EACH (at, &scene->held_cells) {
        const scene_cell *cell = CONTAINER_OF(at, scene_cell, link);
        if (cell->state != SCENE_CELL_BROKEN && !scene_cell_is_active(cell))
            return true;
    }
    return scene->unread.kind != 0 ||
           (scene->world && assetd_world_status(scene->world) == ASSETD_PENDING);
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
    begin(scene, cell);
    return true;
}

static bool handle_event(assetd_scene *scene, const assetd_world_event *event) {
    if (event->kind == ASSETD_WORLD_CELL_READY || event->kind == ASSETD_WORLD_CELL_FAILED)
        return handle_answer(scene, event);
    scene_cell *cell = with_lease(scene, event->cell);
    if (cell && event->kind == ASSETD_WORLD_CELL_LEAVING) {
        cell->leaving = true;
        start_clearing(scene, cell);
    } else if (cell && event->kind == ASSETD_WORLD_CELL_CHANGED) {
        /* A failed cell has no state to lose, and the change may be its cure. */
        if (cell->failure != ASSETD_OK)
            assetd_cell_reload(scene->world, cell->lease);
        else
            emit(scene, cell, ASSETD_SCENE_CELL_CHANGED);
    }
    return true;
}

assetd_status scene_cells_listen(assetd_scene *scene) {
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
                                    .cells_only = true};
    if (!scene->world && assetd_world_create(scene->client, &options, &scene->world) != ASSETD_OK)
        scene->world = NULL;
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
    bool active = cell && cell->state == SCENE_CELL_PRESENT && cell->activation.open;
    return active ? ASSETD_OK : ASSETD_PENDING;
}
