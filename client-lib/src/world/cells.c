/* A cell's life, as the game hears of it. Events are not stored: each is made from the cell's stage
 * when it is read, so 50,000 objects cost nothing until then, and a change of mind loses nothing.
 *
 *     LOADING -> ARRIVED -> SPAWNING -> ACTIVE -> DESPAWNING -> LEAVING -> GONE
 *        '-> FAILED            '---------------------^
 *
 * A cell that must leave while LOADING or ARRIVED ends at once: the game never knew of it. */
#include "src/world/blueprints.h"
#include "src/world/world.h"

#include <stdlib.h>
#include <string.h>

typedef enum cell_stage {
    LOADING,
    ARRIVED,
    SPAWNING,
    ACTIVE,
    DESPAWNING,
    LEAVING,
    GONE,
    FAILED
} cell_stage;

typedef struct client_cell {
    assetd_world *world;
    client_request *request; /* NULL once GONE */
    assetd_asset handle;
    cell_stage stage;
    uint32_t next_spawn, next_despawn; /* nodes */
    list in_world, in_unread;
    char name[];
} cell;

static bool is_busy(cell_stage stage) {
    return stage == LOADING || stage == LEAVING;
}

static void set_unread(cell *cell, bool unread) {
    if (!unread)
        list_remove(&cell->in_unread);
    else if (!list_linked(&cell->in_unread))
        list_append(&cell->world->unread, &cell->in_unread);
}

static void set_stage(cell *cell, cell_stage stage) {
    cell->world->busy_cells -= is_busy(cell->stage);
    cell->world->busy_cells += is_busy(stage);
    cell->stage = stage;
    set_unread(cell, stage == ACTIVE ? cell->request->changed : !is_busy(stage));
}

static void free_cell(cell *cell) {
    assetd_world *world = cell->world;
    if (cell->stage == FAILED)
        table_remove(&world->failures, hash_text(cell->name), cell);
    if (cell->request)
        client_request_release(world->client, cell->request);
    world->busy_cells -= is_busy(cell->stage);
    list_remove(&cell->in_world);
    list_remove(&cell->in_unread);
    free(cell);
}

static bool has_name(const void *item, const void *name) {
    return strcmp(((const cell *)item)->name, name) == 0;
}

/* A cell can fail again and again, so only its latest failure waits to be read. */
static void fail_cell(cell *failed) {
    table *failures = &failed->world->failures;
    uint64_t hash = hash_text(failed->name);
    cell *earlier = table_find(failures, hash, has_name, failed->name);
    if (earlier)
        free_cell(earlier);
    /* With no memory to note it, the worst that follows is one event more. */
    (void)table_add(failures, hash, failed);
    set_stage(failed, FAILED);
}

static bool notify(client_request *request, error *error) {
    cell *cell = request->user;
    if (cell->stage == ACTIVE) {
        set_unread(cell, true);
    } else if (request->status != ASSETD_OK) {
        fail_cell(cell);
    } else if (cell->stage == LOADING) {
        if (!client_blueprint_check(request, error))
            return false;
        set_stage(cell, ARRIVED);
    }
    return true;
}

static void describe(const client_request *request, message *acquire) {
    const cell *cell = request->user;
    acquire->acquire.world = cell->world->number;
    if (cell->stage == DESPAWNING || cell->stage == LEAVING)
        acquire->acquire.flags |= ACQUIRE_LEAVING;
}

/* The room may be enough for a cell that was left out, so the world has not settled. */
static void dropped(client_request *request) {
    client_world_apply(((cell *)request->user)->world);
}

bool client_cell_offer(assetd_world *world, uint64_t daemon_id, const char *name) {
    static const request_owner owner = {.restores = true,
                                        .describe = describe,
                                        .notify = notify,
                                        .disinherited = client_cell_leave,
                                        .dropped = dropped};
    size_t name_bytes = strlen(name) + 1;
    cell *cell = malloc(sizeof *cell + name_bytes);
    client_request *request =
        cell ? client_request_create(world->client,
                                     &(acquire_spec){.kind = LEASE_CELL, .owner = &owner}, name,
                                     daemon_id)
             : NULL;
    if (!request) {
        free(cell);
        return false;
    }
    *cell = (struct client_cell){.world = world, .request = request, .handle = {request->own.id}};
    memcpy(cell->name, name, name_bytes);
    request->user = cell;
    request->delivery = world->delivery;
    world->busy_cells++;
    list_append(&world->cells, &cell->in_world);
    return true;
}

void client_cell_leave(client_request *request) {
    cell *cell = request->user;
    assetd_world *world = cell->world;
    if (cell->stage == LOADING || cell->stage == ARRIVED) {
        if (cell->stage == ARRIVED)
            client_interests_lose_cell(world, cell->handle);
        free_cell(cell);
        client_world_apply(world);
    } else if (cell->stage == SPAWNING || cell->stage == ACTIVE) {
        set_stage(cell, DESPAWNING);
    }
}

bool client_cells_await_confirmation(const assetd_world *world) {
    LIST_EACH (at, &world->cells)
        if (CONTAINER_OF(at, cell, in_world)->stage == LEAVING)
            return true;
    return false;
}

void client_cells_restore(assetd_world *world) {
    LIST_EACH (at, &world->cells) {
        cell *cell = CONTAINER_OF(at, struct client_cell, in_world);
        if (cell->stage == LOADING)
            free_cell(cell);
        else if (cell->stage != GONE && cell->stage != FAILED)
            client_request_queue(world->client, cell->request);
    }
}

void client_cells_free(assetd_world *world) {
    for (list *at; (at = list_take(&world->cells));) {
        cell *cell = CONTAINER_OF(at, struct client_cell, in_world);
        /* Closing the world ends the lease. A RELEASE would only bring the cell back. */
        if (cell->request)
            cell->request->lease = LEASE_UNSENT;
        free_cell(cell);
    }
    table_free(&world->failures);
}

/* Gives the node at the cursor, if there is one, and moves on to the next that has no parent. */
static bool next_root(const cell *cell, uint32_t *cursor, uint32_t *node) {
    uint32_t after = cell->world->cells_only ? 0 : client_blueprint_skip(cell->request, *cursor);
    if (after == 0)
        return false;
    *node = *cursor;
    *cursor = after;
    return true;
}

static assetd_world_event_kind take_event(cell *cell, assetd_world_event *event) {
    assetd_world *world = cell->world;
    switch (cell->stage) {
    case ARRIVED:
        set_stage(cell, SPAWNING);
        return ASSETD_WORLD_CELL_READY;
    case SPAWNING:
        if (next_root(cell, &cell->next_spawn, &event->node))
            return ASSETD_WORLD_SPAWN;
        set_stage(cell, ACTIVE);
        return ASSETD_WORLD_CELL_SPAWNED;
    case ACTIVE:
        set_unread(cell, false);
        return ASSETD_WORLD_CELL_CHANGED;
    case DESPAWNING:
        if (cell->next_despawn < cell->next_spawn &&
            next_root(cell, &cell->next_despawn, &event->node))
            return ASSETD_WORLD_DESPAWN;
        set_stage(cell, LEAVING);
        return ASSETD_WORLD_CELL_LEAVING;
    default:
        set_unread(cell, false);
        world->spent = cell;
        if (cell->stage == GONE)
            return ASSETD_WORLD_CELL_GONE;
        table_remove(&world->failures, hash_text(cell->name), cell);
        event->status = cell->request->status;
        event->message = client_request_failure(world->client, cell->request);
        return ASSETD_WORLD_CELL_FAILED;
    }
}

bool assetd_world_next_event(assetd_world *world, assetd_world_event *event) {
    if (!world || list_empty(&world->unread) ||
        client_check_given(world->client, event, "the place for the event") != ASSETD_OK)
        return false;
    cell *oldest = CONTAINER_OF(world->unread.next, cell, in_unread);
    if (world->spent)
        free_cell(world->spent);
    world->spent = NULL;
    *event = (assetd_world_event){.cell = oldest->handle, .name = oldest->name, .message = ""};
    event->kind = take_event(oldest, event);
    return true;
}

static assetd_status find_cell(assetd_world *world, assetd_asset handle, cell **found) {
    client_view *view;
    assetd_status status =
        world ? client_find_loaded(world->client, handle, &view) : ASSETD_INVALID;
    if (status != ASSETD_OK)
        return status;
    const client_request *request = view->parent;
    if (view != &request->own || request->spec.kind != LEASE_CELL ||
        ((cell *)request->user)->world != world) {
        client_fail(world->client, ASSETD_INVALID, "that handle is not a cell of this world");
        return ASSETD_INVALID;
    }
    *found = request->user;
    return ASSETD_OK;
}

assetd_status assetd_cell_confirm(assetd_world *world, assetd_asset handle) {
    cell *cell;
    assetd_status status = find_cell(world, handle, &cell);
    if (status != ASSETD_OK)
        return status;
    if (cell->stage != LEAVING)
        return client_fail(world->client, ASSETD_INVALID,
                           "cell \"%s\" is not leaving: confirm after ASSETD_WORLD_CELL_LEAVING",
                           cell->name);
    client_interests_lose_cell(world, handle);
    client_request_release(world->client, cell->request);
    cell->request = NULL;
    set_stage(cell, GONE);
    client_world_apply(world);
    return ASSETD_OK;
}

assetd_status assetd_cell_reload(assetd_world *world, assetd_asset handle) {
    cell *cell;
    assetd_status status = find_cell(world, handle, &cell);
    if (status == ASSETD_OK)
        client_cell_leave(cell->request);
    return status;
}
