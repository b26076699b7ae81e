#include "src/scene/prefabs/pool.h"

#include <stdlib.h>

/* A fetch holds all of its cell's assets, so a full inventory must not fetch every home at once. */
enum { MAX_QUEUED_FETCHES = 2 };

typedef struct cell_fetch {
    list link;
    bool wanted, at_once;
    bool ending; /* until the daemon has seen the unload, it would not answer a new load */
    assetd_asset lease;
    error outcome;
    char name[];
} cell_fetch;

static cell_fetch *find(const assetd_scene *scene, const char *name) {
    LIST_EACH (at, &scene->fetches)
        if (strcmp(CONTAINER_OF(at, cell_fetch, link)->name, name) == 0)
            return CONTAINER_OF(at, cell_fetch, link);
    return NULL;
}

static bool has_room(const assetd_scene *scene) {
    size_t count = 0;
    LIST_EACH (at, &scene->fetches) {
        const cell_fetch *fetch = CONTAINER_OF(at, cell_fetch, link);
        count += !fetch->at_once && !status_lacks_room(fetch->outcome.status);
    }
    return count < MAX_QUEUED_FETCHES;
}

static bool start(assetd_scene *scene, const char *name, bool at_once, error *error) {
    const assetd_world_options options = {.grace_ms = -1, .lookahead_ms = -1};
    if (!scene->fetch_world && !(scene->fetch_world = scene_create_world(scene, options)))
        return scene_take_error(scene, error);
    size_t name_bytes = strlen(name) + 1;
    cell_fetch *fetch = calloc(1, sizeof *fetch + name_bytes);
    if (!fetch)
        return fail_no_memory(error);
    if (assetd_level_load(scene->fetch_world, name) != ASSETD_OK) {
        free(fetch);
        return scene_take_error(scene, error);
    }
    memcpy(fetch->name, name, name_bytes);
    fetch->wanted = true;
    fetch->at_once = at_once;
    fetch->outcome.status = ASSETD_PENDING;
    list_append(&scene->fetches, &fetch->link);
    return true;
}

assetd_status fetch_cell(assetd_scene *scene, const char *name, bool at_once, assetd_asset *lease,
                         error *error) {
    cell_fetch *fetch = find(scene, name);
    if (!fetch && (at_once || has_room(scene)) && !start(scene, name, at_once, error))
        return error->status;
    if (!fetch || fetch->ending)
        return ASSETD_PENDING;
    fetch->wanted = true;
    *lease = fetch->lease;
    if (fetch->outcome.status != ASSETD_OK && fetch->outcome.status != ASSETD_PENDING)
        *error = fetch->outcome;
    return fetch->outcome.status;
}

static void handle_event(assetd_scene *scene, const assetd_world_event *event) {
    cell_fetch *fetch = find(scene, event->name);
    if (event->kind == ASSETD_WORLD_CELL_CHANGED)
        assetd_cell_reload(scene->fetch_world, event->cell);
    if (fetch && event->kind == ASSETD_WORLD_CELL_READY) {
        fetch->lease = event->cell;
        fetch->outcome.status = ASSETD_OK;
    } else if (fetch && event->kind == ASSETD_WORLD_CELL_FAILED) {
        error_set(&fetch->outcome, event->status, "%s", event->message);
    } else if (event->kind == ASSETD_WORLD_CELL_LEAVING) {
        if (fetch)
            fetch->outcome.status = ASSETD_PENDING;
        assetd_cell_confirm(scene->fetch_world, event->cell);
    }
}

void fetch_advance(assetd_scene *scene) {
    if (list_empty(&scene->fetches))
        return;
    for (assetd_world_event event; assetd_world_next_event(scene->fetch_world, &event);)
        handle_event(scene, &event);
    bool settled = assetd_world_status(scene->fetch_world) != ASSETD_PENDING;
    LIST_EACH (at, &scene->fetches) {
        cell_fetch *fetch = CONTAINER_OF(at, cell_fetch, link);
        if (fetch->ending && settled) {
            list_remove(at);
            free(fetch);
            continue;
        }
        if (!fetch->ending && !fetch->wanted)
            fetch->ending = assetd_level_unload(scene->fetch_world, fetch->name) == ASSETD_OK;
        fetch->wanted = false;
    }
}

turn fetch_turn(const assetd_scene *scene) {
    turn world = client_world_turn(scene->fetch_world), all = TURN_NOBODY;
    LIST_EACH (at, &scene->fetches) {
        const cell_fetch *fetch = CONTAINER_OF(at, cell_fetch, link);
        assetd_status status = fetch->outcome.status;
        bool is_on_its_way = fetch->ending || (fetch->wanted && status == ASSETD_PENDING);
        bool rests = fetch->wanted && (fetch->at_once || status_lacks_room(status));
        if (world == TURN_GAME || (is_on_its_way ? world != TURN_DAEMON : !rests))
            return TURN_GAME;
        all = is_on_its_way ? TURN_DAEMON : all;
    }
    return all;
}

void fetch_free(assetd_scene *scene) {
    for (list *at; (at = list_take(&scene->fetches));)
        free(CONTAINER_OF(at, cell_fetch, link));
    if (scene->fetch_world)
        assetd_world_destroy(scene->fetch_world);
}
