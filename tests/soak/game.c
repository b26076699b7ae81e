#include "soak/game.h"

#include "assetd_world.h"
#include "soak/content.h"
#include "support/files.h"
#include "support/test.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Patience is counted in frames, so that time spent stopped is not. */
enum { FRAME_HZ = 30, PATIENCE_FRAMES = 60 * FRAME_HZ, HOLDS = 6, GRACE_MS = 100, LEVELS = 2 };

typedef struct held {
    assetd_asset handle;
    enum { HELD_ASSET, HELD_GROUP, HELD_CELL } kind;
    uint32_t number;
    bool ready;
    uint32_t versions[SET_FILES + 1]; /* as first read; the last is a cell's blueprint's */
    uint64_t asked_frame;
    int spawned;
} held;

typedef struct game {
    seat *seat;
    uint64_t random, frame;
    assetd_client *client;
    assetd_world *world;
    assetd_focus focus;
    held holds[HOLDS], cells[CELLS];
} game;

#define REQUIRE_OK(game, call)                                                                     \
    ((call) == ASSETD_OK                                                                           \
         ? (void)0                                                                                 \
         : test_fail(__FILE__, __LINE__, "%s: %s", #call, assetd_last_error((game)->client)))

static uint32_t below(game *game, uint32_t limit) {
    return (uint32_t)(random_next(&game->random) % limit);
}

static void check_version(uint32_t *first, uint32_t version, const char *name) {
    if (version == 0 || (*first != 0 && *first != version))
        test_fail(__FILE__, __LINE__, "a wrong byte in %s, %s", name,
                  *first ? "which was right when it arrived" : "as it arrived");
    *first = version;
}

static void check_file(game *game, assetd_asset handle, uint32_t file, uint32_t *first) {
    const void *bytes;
    size_t size_bytes;
    REQUIRE_OK(game, assetd_view(game->client, handle, &bytes, &size_bytes));
    check_version(first, content_version(file, bytes, size_bytes), content_path(file).text);
    game->seat->checked_bytes += size_bytes;
}

static void check_blueprint(game *game, held *cell) {
    for (uint32_t node = 0; node < CELL_OBJECTS; node++) {
        assetd_value value;
        REQUIRE_OK(game, assetd_blueprint_value(game->client, cell->handle, node, 1, &value));
        uint32_t mark = (uint32_t)value.integer;
        check_version(&cell->versions[SET_FILES], mark % CELLS == cell->number ? mark / CELLS : 0,
                      "a cell's objects");
    }
}

static void check(game *game, held *held) {
    if (!held->ready)
        return;
    if (held->kind == HELD_ASSET) {
        check_file(game, held->handle, held->number, &held->versions[0]);
        return;
    }
    for (uint32_t i = 0; i < SET_FILES; i++) {
        uint32_t file = content_member(held->number, i);
        assetd_asset member;
        REQUIRE_OK(
            game, assetd_member_find(game->client, held->handle, content_path(file).text, &member));
        check_file(game, member, file, &held->versions[i]);
    }
    if (held->kind == HELD_CELL)
        check_blueprint(game, held);
}

/* The cap is tight on purpose, and a read can meet a file in the middle of a save. */
static void note_failure(game *game, assetd_status status, const char *message) {
    if (status != ASSETD_NO_ROOM && status != ASSETD_IO)
        test_fail(__FILE__, __LINE__, "a load failed with status %d: %s", status, message);
    game->seat->refusals += status == ASSETD_NO_ROOM;
    game->seat->unreadable += status == ASSETD_IO;
}

static void release(game *game, held *slot) {
    check(game, slot);
    if (slot->handle.id)
        assetd_release(game->client, slot->handle);
    *slot = (held){0};
}

static content_name name_of(uint32_t number) {
    content_name name;
    snprintf(name.text, sizeof name.text, "%u", number);
    return name;
}

static void acquire(game *game, held *slot, bool group, uint32_t number) {
    release(game, slot);
    assetd_request request = {
        .priority = (int32_t)below(game, 3), .deadline_ms = below(game, 4) ? 0 : 100, .user = slot};
    *slot = (held){.kind = group ? HELD_GROUP : HELD_ASSET, .number = number};
    slot->asked_frame = game->frame;
    slot->handle = group ? assetd_acquire_group(game->client, name_of(number).text, &request)
                         : assetd_acquire(game->client, content_path(number).text, &request);
    REQUIRE(slot->handle.id);
}

static void check_all(game *game) {
    for (size_t i = 0; i < HOLDS; i++)
        check(game, &game->holds[i]);
    for (size_t i = 0; i < CELLS; i++)
        check(game, &game->cells[i]);
}

static void take_event(game *game, const assetd_event *event) {
    held *slot = event->user;
    if (event->kind == ASSETD_EVENT_READY) {
        REQUIRE(!slot->ready);
        slot->ready = true;
        check(game, slot);
        game->seat->holds++;
    } else if (event->kind == ASSETD_EVENT_FAILED) {
        note_failure(game, event->status, event->message);
        release(game, slot);
    } else if (event->kind == ASSETD_EVENT_CHANGED) {
        game->seat->changes++;
        if (below(game, 2) && !game->seat->pause)
            acquire(game, slot, slot->kind == HELD_GROUP, slot->number);
    } else if (event->kind == ASSETD_EVENT_RECONNECTED) {
        game->seat->reconnects++;
        check_all(game);
    } else {
        test_fail(__FILE__, __LINE__, "a reload failed: %s", event->message);
    }
}

static void take_world_event(game *game, const assetd_world_event *event) {
    uint32_t number = (uint32_t)strtoul(event->name, NULL, 10);
    REQUIRE(number < CELLS);
    held *cell = &game->cells[number];
    switch (event->kind) {
    case ASSETD_WORLD_CELL_READY:
        REQUIRE(!cell->handle.id);
        *cell = (held){.handle = event->cell, .kind = HELD_CELL, .number = number, .ready = true};
        check(game, cell);
        game->seat->cells++;
        break;
    case ASSETD_WORLD_SPAWN:
        REQUIRE(cell->ready && ++cell->spawned <= CELL_OBJECTS);
        break;
    case ASSETD_WORLD_CELL_SPAWNED:
        REQUIRE(cell->spawned == CELL_OBJECTS);
        break;
    case ASSETD_WORLD_DESPAWN:
        REQUIRE(cell->ready && cell->spawned-- > 0);
        break;
    case ASSETD_WORLD_CELL_LEAVING:
        REQUIRE(cell->ready && cell->spawned == 0);
        check(game, cell);
        cell->ready = false;
        REQUIRE_OK(game, assetd_cell_confirm(game->world, event->cell));
        break;
    case ASSETD_WORLD_CELL_GONE:
        REQUIRE(cell->handle.id && !cell->ready);
        *cell = (held){0};
        break;
    case ASSETD_WORLD_CELL_FAILED:
        note_failure(game, event->status, event->message);
        break;
    case ASSETD_WORLD_CELL_CHANGED:
        game->seat->changes++;
        if (below(game, 2))
            REQUIRE_OK(game, assetd_cell_reload(game->world, event->cell));
        break;
    }
}

/* The first hold is kept long, to outlive daemons. A pending one is seldom given up, so that one
 * which is never answered shows. */
static void churn(game *game) {
    uint32_t index = below(game, HOLDS);
    held *slot = &game->holds[index];
    if (slot->handle.id && (index == 0 ? below(game, 100) : below(game, 3)))
        return;
    if (slot->handle.id && !slot->ready && index != 1)
        return;
    bool group = below(game, 6) == 0;
    acquire(game, slot, group, below(game, group ? GROUPS : FILES));
    if (below(game, 20) == 0)
        assetd_wait(game->client, slot->handle, 5);
}

static void move(game *game) {
    assetd_focus *focus = &game->focus;
    for (int axis = 0; axis < 2; axis++) {
        bool outside = focus->at[axis] < 0 || focus->at[axis] > GRID * CELL_WIDTH;
        if (outside || game->frame == 0)
            focus->at[axis] = below(game, GRID * CELL_WIDTH);
        if (below(game, 2 * FRAME_HZ) == 0 || game->frame == 0)
            focus->velocity[axis] = (double)below(game, 2 * CELL_WIDTH) - CELL_WIDTH;
        focus->at[axis] += focus->velocity[axis] / FRAME_HZ;
    }
    REQUIRE_OK(game, assetd_focus_set(game->world, 0, focus));
    if (below(game, 3 * FRAME_HZ) == 0)
        (below(game, 3) ? assetd_level_unload
                        : assetd_level_load)(game->world, name_of(below(game, LEVELS)).text);
    if (below(game, 3 * FRAME_HZ) == 0)
        REQUIRE_OK(game, assetd_burst(game->client, below(game, 20) == 0));
}

static bool run_frame(game *game) {
    bool connected = assetd_pump(game->client, 500) == ASSETD_OK;
    for (assetd_event event; assetd_next_event(game->client, &event);)
        take_event(game, &event);
    for (assetd_world_event event; assetd_world_next_event(game->world, &event);)
        take_world_event(game, &event);
    for (const held *slot = game->holds; slot < game->holds + HOLDS; slot++)
        if (slot->handle.id && !slot->ready && game->frame - slot->asked_frame > PATIENCE_FRAMES)
            test_fail(__FILE__, __LINE__, "a request is never answered");
    game->frame++;
    game->seat->frames++;
    usleep(1000000 / FRAME_HZ);
    return connected;
}

/* The connection and the world stay, so that what leaks into them shows. */
static void pause_game(game *game, uint64_t number) {
    for (size_t i = 0; i < HOLDS; i++)
        release(game, &game->holds[i]);
    assetd_focus_remove(game->world, 0);
    for (uint32_t level = 0; level < LEVELS; level++)
        assetd_level_unload(game->world, name_of(level).text);
    while (!run_frame(game) || assetd_world_status(game->world) != ASSETD_OK)
        continue;
    for (size_t i = 0; i < CELLS; i++)
        REQUIRE(!game->cells[i].handle.id);
    game->seat->heap_bytes = mallinfo2().uordblks;
    game->seat->paused = number;
    while (game->seat->pause == number)
        run_frame(game);
}

void game_run(seat *seat, const char *socket, uint64_t seed) {
    game game = {.seat = seat, .random = seed, .focus.radius = CELL_WIDTH / 5.0};
    /* It may start while the daemon is down. */
    while (assetd_connect(&(assetd_options){.socket = socket}, &game.client) != ASSETD_OK) {
        assetd_disconnect(game.client);
        usleep(1000000 / FRAME_HZ);
    }
    assetd_world_options options = {.grace_ms = GRACE_MS, .lookahead_ms = 500};
    REQUIRE_OK(&game, assetd_world_create(game.client, &options, &game.world));
    for (;;) {
        uint64_t pause = seat->pause;
        if (pause)
            pause_game(&game, pause);
        if (below(&game, 2))
            churn(&game);
        move(&game);
        run_frame(&game);
    }
}
