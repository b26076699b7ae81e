#include "game.h"

#include "content.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { SIGHT_UNITS = 6, FAR_SIGHT_UNITS = 24, PUMP_US = 200, WORLD_HEIGHT = MAP_ROWS * ROW_UNITS };

typedef struct hunter {
    float speed;
} hunter;

typedef struct lair {
    int32_t orcs;
} lair;

void game_fail(game *game, const char *format, ...) {
    va_list values;
    va_start(values, format);
    if (!*game->failure)
        vsnprintf(game->failure, sizeof game->failure, format, values);
    va_end(values);
}

/* True for ASSETD_OK. Anything else but "not yet" ends the game. */
static bool done(game *game, assetd_status status) {
    if (status > ASSETD_PENDING)
        game_fail(game, "%s", assetd_last_error(game->client));
    return status == ASSETD_OK;
}

static double clamp(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

static void spawn_orc(game *game, double x, double y, assetd_asset cell) {
    double turn = 2.4 * (double)game->counts.spawned;
    assetd_spawn_options options = {.at = {clamp(x + 3 * cos(turn), 0, MAP_COLUMNS - 1),
                                           clamp(y + 3 * sin(turn), 0, WORLD_HEIGHT - 1)},
                                    .cell = cell,
                                    .local = true};
    game->counts.spawned += done(game, assetd_spawn(game->scene, game->orc_prefab, &options, NULL));
}

/* Components */

static void require_asset(game *game, assetd_asset asset) {
    if (assetd_view(game->client, asset, NULL, NULL) != ASSETD_OK)
        game_fail(game, "an object lacks its asset: %s", assetd_last_error(game->client));
}

static void body_require_model(const assetd_call *call) {
    require_asset(call->user, ((body *)call->self)->model);
}

static void body_spawn(const assetd_call *call) {
    game *game = call->user;
    body *self = call->self;
    self->x = call->at[0];
    self->y = call->at[1];
    self->mapped = call->kind == ASSETD_SPAWN_MAPPED;
    game->counts.mapped += self->mapped;
}

static void land_require_ground(const assetd_call *call) {
    require_asset(call->user, ((land *)call->self)->ground);
}

static void land_spawn(const assetd_call *call) {
    land *self = call->self;
    self->column = (int)call->at[0];
    self->row = (int)call->at[1] / ROW_UNITS;
}

static void hunter_update(const assetd_call *call) {
    game *game = call->user;
    body *self = assetd_component(call->scene, call->object, game->body_type);
    if (!game->player)
        return;
    double dx = game->player->x - self->x, dy = game->player->y - self->y, gap = hypot(dx, dy);
    double stride = ((hunter *)call->self)->speed * (double)call->delta_ns / 1e9;
    if (gap > 2) {
        self->x += dx / gap * stride;
        self->y += dy / gap * stride;
    }
}

/* A camp's orcs belong to its cell, so they go back to the pool when the cell leaves. */
static void lair_start(const assetd_call *call) {
    assetd_object_info camp;
    if (done(call->user, assetd_object_read(call->scene, call->object, &camp)))
        for (int i = 0; i < ((lair *)call->self)->orcs; i++)
            spawn_orc(call->user, camp.at[0], camp.at[1], camp.cell);
}

#define FIELD(type, member, what)                                                                  \
    { .name = #member, .kind = ASSETD_FIELD_##what, .offset = offsetof(type, member) }

static void register_components(game *game) {
    const assetd_field body_fields[] = {FIELD(body, glyph, TEXT), FIELD(body, colour, I32),
                                        FIELD(body, model, ASSET)};
    assetd_component_desc descs[] = {
        {.name = "body",
         .size = sizeof(body),
         .fields = body_fields,
         .field_count = sizeof body_fields / sizeof *body_fields,
         .awake = body_require_model,
         .spawn_server = body_spawn,
         .update = body_require_model,
         .destroy = body_require_model},
        {.name = "land",
         .size = sizeof(land),
         .fields = &(assetd_field)FIELD(land, ground, ASSET),
         .field_count = 1,
         .awake = land_require_ground,
         .spawn_server = land_spawn,
         .update = land_require_ground,
         .destroy = land_require_ground},
        {.name = "hunter",
         .size = sizeof(hunter),
         .fields = &(assetd_field)FIELD(hunter, speed, F32),
         .field_count = 1,
         .fixed_update = hunter_update},
        {.name = "lair",
         .size = sizeof(lair),
         .fields = &(assetd_field)FIELD(lair, orcs, I32),
         .field_count = 1,
         .start = lair_start},
    };
    assetd_type types[sizeof descs / sizeof *descs] = {0};
    for (size_t i = 0; i < sizeof descs / sizeof *descs; i++) {
        descs[i].user = game;
        done(game, assetd_register(game->scene, &descs[i], &types[i]));
    }
    game->body_type = types[0];
    game->land_type = types[1];
}

/* The frame */

static void on_scene_event(const assetd_scene_event *event) {
    game *game = event->user;
    game->counts.cells += event->kind == ASSETD_SCENE_CELL_ACTIVE;
    /* A cell that finds no room is tried again when another has left. */
    if (event->kind == ASSETD_SCENE_CELL_FAILED && event->status != ASSETD_NO_ROOM)
        game_fail(game, "cell %s: %s", event->name, event->message);
}

void game_open(game *game, assetd_client *client) {
    *game = (struct game){.client = client};
    /* Cells forget, so a camp has new orcs at each visit. */
    assetd_scene_options options = {.persistent = -1,
                                    .grace_ms = 300,
                                    .lookahead_ms = 200,
                                    .on_event = on_scene_event,
                                    .user = game};
    if (!done(game, assetd_scene_create(client, &options, &game->scene)))
        return;
    register_components(game);
    game->player_prefab = assetd_prefab_acquire(game->scene, "player");
    game->orc_prefab = assetd_prefab_acquire(game->scene, "orc");
}

void game_close(game *game) {
    if (game->scene)
        assetd_scene_destroy(game->scene);
}

static void spawn_player_when_ready(game *game) {
    assetd_spawn_options options = {
        .at = {1, WORLD_HEIGHT / 2.0}, .kind = ASSETD_SPAWN_PLAYER, .local = true};
    assetd_object player;
    if (done(game, assetd_prefab_status(game->scene, game->orc_prefab)) &&
        done(game, assetd_spawn(game->scene, game->player_prefab, &options, &player)))
        game->player = assetd_component(game->scene, player, game->body_type);
}

static bool is_active_at(game *game, double x, double y) {
    char cell[32];
    snprintf(cell, sizeof cell, "%d-%d", (int)x / CELL_UNITS,
             (int)clamp(y, 0, WORLD_HEIGHT - 1) / CELL_UNITS);
    return assetd_cell_status(game->scene, cell, NULL) == ASSETD_OK;
}

static void move_player(game *game, double seconds) {
    body *player = game->player;
    double x = clamp(player->x + game->velocity[0] * seconds, 0, MAP_COLUMNS - 0.5);
    double y = clamp(player->y + game->velocity[1] * seconds, 0, WORLD_HEIGHT - 0.5);
    /* However slow the machine, the player never outruns the land under it or on either side. */
    game->waiting = !is_active_at(game, x, y) || !is_active_at(game, x, y - CELL_UNITS) ||
                    !is_active_at(game, x, y + CELL_UNITS);
    if (!game->waiting) {
        player->x = x;
        player->y = y;
    }
    assetd_focus focus = {.at = {player->x, player->y},
                          .velocity = {game->velocity[0], game->velocity[1]},
                          .radius = game->sees_far ? FAR_SIGHT_UNITS : SIGHT_UNITS};
    done(game, assetd_focus_set(assetd_scene_world(game->scene), 0, &focus));
}

void game_step(game *game, uint64_t delta_ns) {
    if (game->player)
        move_player(game, (double)delta_ns / 1e9);
    else
        spawn_player_when_ready(game);
    done(game, assetd_pump(game->client, PUMP_US));
    done(game, assetd_frame(game->scene, delta_ns));
}

/* Checking */

/* Checks all that came with the object's cell or prefab, once for each instance. */
static void check_once(const assetd_call *call, bool *checked) {
    game *game = call->user;
    assetd_object_info info;
    if (*checked || !done(game, assetd_object_read(call->scene, call->object, &info)))
        return;
    *checked = true;
    const char *path;
    assetd_asset asset;
    for (size_t i = 0; assetd_member(game->client, info.blueprint, i, &path, &asset) == ASSETD_OK;
         i++) {
        const void *bytes = NULL;
        size_t size_bytes = 0;
        done(game, assetd_view(game->client, asset, &bytes, &size_bytes));
        if (!content_is_right(path, bytes, size_bytes))
            game_fail(game, "%s has a wrong byte", path);
        game->counts.checked_bytes += size_bytes;
    }
}

static void check_land(const assetd_call *call) {
    check_once(call, &((land *)call->self)->checked);
}

static void check_pooled_body(const assetd_call *call) {
    body *self = call->self;
    if (!self->mapped)
        check_once(call, &self->checked);
}

void game_check_bytes(game *game) {
    done(game, assetd_visit(game->scene, game->land_type, check_land, game));
    done(game, assetd_visit(game->scene, game->body_type, check_pooled_body, game));
}

/* What the keys do */

typedef struct search {
    const body *from;
    bool mapped_too;
    double gap;
    assetd_object found;
} search;

static void keep_nearest(const assetd_call *call) {
    search *search = call->user;
    const body *self = call->self;
    double gap = hypot(self->x - search->from->x, self->y - search->from->y);
    if (self != search->from && (search->mapped_too || !self->mapped) && gap < search->gap) {
        search->gap = gap;
        search->found = call->object;
    }
}

static bool find_nearest(game *game, bool mapped_too, assetd_object *found) {
    search search = {.from = game->player, .mapped_too = mapped_too, .gap = INFINITY};
    done(game, assetd_visit(game->scene, game->body_type, keep_nearest, &search));
    *found = search.found;
    return assetd_alive(game->scene, *found);
}

void game_spawn_orc(game *game) {
    spawn_orc(game, game->player->x, game->player->y, (assetd_asset){0});
}

void game_destroy_nearest(game *game) {
    assetd_object object;
    if (find_nearest(game, true, &object))
        game->counts.destroyed += done(game, assetd_despawn(game->scene, object));
}

void game_respawn_nearest(game *game) {
    assetd_object object, again;
    if (find_nearest(game, false, &object))
        game->counts.respawned += done(game, assetd_respawn(game->scene, object, &again));
}

void game_reset(game *game) {
    done(game, assetd_record_reset(game->scene));
}
