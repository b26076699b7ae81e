#include "requests/cells.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct game_world {
    world world;
    cells *owner;
    uint32_t number;
    delivery delivery;
    uint64_t sent_serial;
    world_summary sent;
    bool is_closing, has_told_of_layer;
    char layer[];
} game_world;

static game_world *game_of(world *world) {
    return CONTAINER_OF(world, game_world, world);
}

static lease *open_cell(void *user, world *world, const char *name, urgency urgency) {
    (void)user;
    cells *cells = game_of(world)->owner;
    request_spec spec = {.kind = LEASE_CELL, .delivery = game_of(world)->delivery, .name = name};
    request *request =
        request_create(cells->client, PROTOCOL_DAEMON_ID | ++cells->last_id, &spec, urgency);
    if (!request)
        return NULL;
    request->world = game_of(world)->number;
    return &request->lease;
}

static void close_cell(void *user, lease *lease) {
    (void)user;
    request_destroy(request_of(lease));
}

static void tell_cell(void *user, lease *lease) {
    (void)user;
    request_tell(request_of(lease));
}

static void explain_layer(const game_world *game, error *error) {
    enum { MOST_NAMED = 16 };
    const table *layers = &game->world.index->layers;
    error_set(error, ASSETD_NOT_FOUND, "the focus points find no cell in the layer \"%s\"; %s",
              game->layer,
              layers->count ? "the manifest's layers are" : "the manifest has no cell with bounds");
    const char *layer;
    for (size_t cursor = 0, i = 0; i < MOST_NAMED && (layer = table_next(layers, &cursor)); i++)
        error_set(error, error->status, "%s%s \"%s\"%s", error->text, i ? "," : "", layer,
                  *layer ? "" : " (the default)");
    if (layers->count > MOST_NAMED)
        error_set(error, error->status, "%s, and %zu more", error->text,
                  layers->count - MOST_NAMED);
}

/* Focus points that can never find a cell are told so as a failed cell with no name. It is no more
 * than a report, since a later manifest may bring the layer. */
static void check_layer(game_world *game) {
    const cell_index *index = game->world.index;
    bool is_missing =
        (*game->layer || index->count > 0) && !cell_index_has_layer(index, game->layer);
    game->has_told_of_layer &= is_missing;
    if (!is_missing || game->has_told_of_layer || game->world.focus_count == 0)
        return;
    lease *lease = open_cell(NULL, &game->world, "", (urgency){.deadline_ns = NEVER_NS});
    if (!lease)
        return;
    error error;
    explain_layer(game, &error);
    lease_fail(game->world.worlds->store, lease, error.status, error.text);
    tell_cell(NULL, lease);
    game->has_told_of_layer = true;
}

static void note_reviewed(void *user, world *world) {
    (void)user;
    check_layer(game_of(world));
    cells *cells = game_of(world)->owner;
    cells->has_unsent = true;
    cells->client->wake(cells->client);
}

void cells_init_worlds(worlds *worlds, store *store) {
    worlds_init(worlds, &(worlds_host){NULL, open_cell, close_cell, tell_cell, note_reviewed},
                store);
}

void cells_use_snapshot(cells *cells) {
    for (size_t i = 0; cells->has_opened && i < PROTOCOL_WORLDS; i++)
        if (cells->open[i])
            world_use_index(&cells->open[i]->world, cells->client->space->snapshot->cells);
}

static game_world *find_world(const cells *cells, uint32_t number, error *error) {
    game_world *game = number < PROTOCOL_WORLDS ? cells->open[number] : NULL;
    if (!game)
        error_set(error, ASSETD_PROTOCOL, "world %" PRIu32 " is not open", number);
    return game;
}

static bool open_world(cells *cells, const message *message, error *error) {
    uint32_t number = message->world.world;
    if (number >= PROTOCOL_WORLDS || cells->open[number])
        return FAIL(error, ASSETD_PROTOCOL, "world %" PRIu32 ": that number is not free", number);
    if (!is_sound_format(message->world.delivery.rate_hz, message->world.delivery.channels))
        return FAIL(error, ASSETD_PROTOCOL, "world %" PRIu32 ": there is no such sound format",
                    number);
    if (message->text_bytes > PROTOCOL_NAME_BYTES)
        return FAIL(error, ASSETD_PROTOCOL, "world %" PRIu32 ": its layer is too long", number);
    game_world *game = calloc(1, sizeof *game + message->text_bytes + 1);
    if (!game)
        return fail_no_memory(error);
    world_open(&game->world, cells->all_worlds, &cells->client->account,
               cells->client->space->snapshot->cells);
    cells->has_opened = true;
    game->world.grace_ns = message->world.grace_ms * NS_PER_MS;
    game->world.lookahead_ns = message->world.lookahead_ms * NS_PER_MS;
    game->world.priority = message->world.priority;
    if (message->text_bytes > 0)
        game->world.layer = memcpy(game->layer, message->text, message->text_bytes);
    game->owner = cells;
    game->number = number;
    game->delivery = message->world.delivery;
    cells->open[number] = game;
    return true;
}

static void begin_closing(cells *cells, game_world *game) {
    cells->closing_count += !game->is_closing;
    game->is_closing = true;
}

void cells_close_all(cells *cells) {
    for (size_t i = 0; i < PROTOCOL_WORLDS; i++)
        if (cells->open[i])
            begin_closing(cells, cells->open[i]);
}

bool cells_close_step(cells *cells) {
    for (size_t i = 0; cells->closing_count > 0 && i < PROTOCOL_WORLDS; i++) {
        game_world *game = cells->open[i];
        if (!game || !game->is_closing || !world_close_step(&game->world))
            continue;
        free(game);
        cells->open[i] = NULL;
        cells->closing_count--;
    }
    return cells->closing_count == 0;
}

static bool set_focus(world *world, const message *message, error *error) {
    if (message->focus.removed) {
        world_remove_focus(world, message->focus.id);
        return true;
    }
    focus focus = {
        .id = message->focus.id, .radius = message->focus.radius, .margin = message->focus.margin};
    memcpy(focus.at, message->focus.at, sizeof focus.at);
    memcpy(focus.velocity, message->focus.velocity, sizeof focus.velocity);
    bool sound =
        isfinite(focus.radius) && focus.radius >= 0 && isfinite(focus.margin) && focus.margin >= 0;
    for (int axis = 0; axis < 3; axis++)
        sound = sound && isfinite(focus.at[axis]) && isfinite(focus.velocity[axis]);
    if (!sound)
        return FAIL(error, ASSETD_PROTOCOL, "focus %" PRIu32 ": a number is negative or not finite",
                    focus.id);
    /* Twice the limit, since a batch may add points before it removes others. */
    if (world->focus_count >= 2 * (size_t)PROTOCOL_FOCUS_POINTS)
        return FAIL(error, ASSETD_LIMIT, "a world can have %d focus points", PROTOCOL_FOCUS_POINTS);
    return world_set_focus(world, &focus) || fail_no_memory(error);
}

static bool set_level(world *world, const message *message, error *error) {
    if (message->toggle.on && world->level_count >= 2 * (size_t)PROTOCOL_LEVELS)
        return FAIL(error, ASSETD_LIMIT, "a world can have %d levels", PROTOCOL_LEVELS);
    return world_set_level(world, message->text, message->toggle.on) || fail_no_memory(error);
}

bool cells_handle(cells *cells, const message *message, error *error) {
    if (message->type == MESSAGE_WORLD_OPEN)
        return open_world(cells, message, error);
    uint32_t number = message->type == MESSAGE_LEVEL ? message->toggle.world : message->world.world;
    game_world *game = find_world(cells, number, error);
    if (!game)
        return false;
    if (message->type == MESSAGE_FOCUS)
        return set_focus(&game->world, message, error);
    if (message->type == MESSAGE_LEVEL)
        return set_level(&game->world, message, error);
    if (message->type == MESSAGE_WORLD_CLOSE)
        begin_closing(cells, game);
    else
        world_apply(&game->world, message->apply.serial, message->apply.waited);
    return true;
}

delivery cells_delivery(const cells *cells, uint32_t world) {
    return world < PROTOCOL_WORLDS && cells->open[world] ? cells->open[world]->delivery
                                                         : (delivery){0};
}

bool cells_inherit(cells *child, const cells *parent, error *error) {
    child->last_id = parent->last_id;
    for (size_t i = 0; i < PROTOCOL_WORLDS; i++) {
        const game_world *game = parent->open[i];
        if (!game)
            continue;
        message open = {.text = game->layer,
                        .text_bytes = strlen(game->layer),
                        .world = {.world = game->number,
                                  .grace_ms = (uint32_t)(game->world.grace_ns / NS_PER_MS),
                                  .lookahead_ms = (uint32_t)(game->world.lookahead_ns / NS_PER_MS),
                                  .delivery = game->delivery,
                                  .priority = game->world.priority}};
        if (!open_world(child, &open, error))
            return false;
        child->open[i]->world.awaits_apply = true;
    }
    return true;
}

bool cells_restore(cells *cells, request *request, uint32_t world, bool is_leaving, error *error) {
    game_world *game = find_world(cells, world, error);
    if (!game)
        return false;
    if (cell_state_find(&game->world, request_text(request)))
        return FAIL(error, ASSETD_PROTOCOL, "the cell %s is restored twice", request_text(request));
    request->world = game->number;
    request->sent.leave = is_leaving;
    return world_restore(&game->world, request_text(request), &request->lease,
                         request->sent.leave) ||
           fail_no_memory(error);
}

static bool is_news(const game_world *game) {
    const world_summary *now = &game->world.summary, *sent = &game->sent;
    return game->sent_serial != game->world.reviewed_serial || sent->settled != now->settled ||
           sent->wanted_count != now->wanted_count || sent->loaded_count != now->loaded_count ||
           sent->left_out_count != now->left_out_count ||
           sent->complete_radius != now->complete_radius;
}

bool cells_write(cells *cells, connection *connection) {
    for (size_t i = 0; cells->has_unsent && i < PROTOCOL_WORLDS; i++) {
        game_world *game = cells->open[i];
        if (!game || !is_news(game))
            continue;
        const world_summary *now = &game->world.summary;
        message settle = {.type = MESSAGE_SETTLE,
                          .settle = {.world = game->number,
                                     .settled = now->settled,
                                     .serial = game->world.reviewed_serial,
                                     .complete_radius = now->complete_radius,
                                     .wanted_count = now->wanted_count,
                                     .loaded_count = now->loaded_count,
                                     .left_out_count = now->left_out_count}};
        if (!connection_put(connection, settle, NULL))
            return false;
        game->sent_serial = game->world.reviewed_serial;
        game->sent = *now;
    }
    cells->has_unsent = false;
    return true;
}
