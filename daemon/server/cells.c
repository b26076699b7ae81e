/* Joins the core's worlds to sessions: world messages in, and a request for each cell. */
#include "server/session.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static game_world *game_of(world *world) {
    return CONTAINER_OF(world, game_world, world);
}

static lease *open_cell(void *server, world *world, const char *cell, urgency urgency) {
    (void)server;
    session *session = game_of(world)->session;
    request *request = request_create(session, PROTOCOL_DAEMON_ID | ++session->next_cell_id,
                                      LEASE_CELL, cell, urgency);
    if (!request)
        return NULL;
    request->world = game_of(world)->number;
    return &request->lease;
}

static void close_cell(void *server, lease *lease) {
    (void)server;
    request_destroy(request_of(lease));
}

static void tell_cell(void *server, lease *lease) {
    (void)server;
    request_tell(request_of(lease));
}

static void note_reviewed(void *server, world *world) {
    (void)server;
    game_world *game = game_of(world);
    game->reviewed_serial = game->serial;
    game->session->worlds_unsent = true;
    session_mark_dirty(game->session);
}

void cells_init(server *server) {
    worlds_host host = {server, open_cell, close_cell, tell_cell, note_reviewed};
    worlds_init(&server->worlds, &host, &server->store, &server->content.cell_index);
}

static game_world *find_world(const session *session, uint32_t number, error *error) {
    game_world *game = number < PROTOCOL_WORLDS ? session->worlds[number] : NULL;
    if (!game)
        error_set(error, ASSETD_PROTOCOL, "world %" PRIu32 " is not open", number);
    return game;
}

static bool open_world(session *session, const message *message, error *error) {
    uint32_t number = message->world.world;
    if (number >= PROTOCOL_WORLDS || session->worlds[number])
        return FAIL(error, ASSETD_PROTOCOL, "world %" PRIu32 ": that number is not free", number);
    game_world *game = calloc(1, sizeof *game);
    if (!game)
        return fail_no_memory(error);
    world_open(&game->world, &session->server->worlds, &session->account);
    game->world.grace_ns = message->world.grace_ms * NS_PER_MS;
    game->world.lookahead_ns = message->world.lookahead_ms * NS_PER_MS;
    game->session = session;
    game->number = number;
    session->worlds[number] = game;
    return true;
}

static void close_world(game_world *game) {
    game->session->worlds[game->number] = NULL;
    world_close(&game->world);
    free(game);
}

void cells_close(session *session) {
    for (size_t i = 0; i < PROTOCOL_WORLDS; i++)
        if (session->worlds[i])
            close_world(session->worlds[i]);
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

bool cells_handle(session *session, const message *message, error *error) {
    if (message->type == MESSAGE_WORLD_OPEN)
        return open_world(session, message, error);
    uint32_t number = message->type == MESSAGE_LEVEL ? message->toggle.world : message->world.world;
    game_world *game = find_world(session, number, error);
    if (!game)
        return false;
    if (message->type == MESSAGE_FOCUS)
        return set_focus(&game->world, message, error);
    if (message->type == MESSAGE_LEVEL)
        return set_level(&game->world, message, error);
    if (message->type == MESSAGE_WORLD_CLOSE) {
        close_world(game);
    } else {
        game->serial = message->settle.serial;
        game->world.moved = true;
    }
    return true;
}

bool cells_restore(request *request, const message *message, error *error) {
    game_world *game = find_world(request->session, message->acquire.world, error);
    if (!game)
        return false;
    if (cell_state_find(&game->world, request->name))
        return FAIL(error, ASSETD_PROTOCOL, "the cell %s is restored twice", request->name);
    request->world = game->number;
    request->sent.leave = message->acquire.flags & ACQUIRE_LEAVING;
    return world_restore(&game->world, request->name, &request->lease, request->sent.leave) ||
           fail_no_memory(error);
}
