#include "soak/game.h"

#include "assetd_stream.h"
#include "assetd_world.h"
#include "base/array.h"
#include "soak/media.h"
#include "support/files.h"
#include "support/test.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Patience is counted in frames, so that time spent stopped is not. */
enum { PATIENCE_FRAMES = 60 * FRAME_HZ, HOLDS = 6, GRACE_MS = 100, LEVELS = 2 };
enum { MATCH_FRAMES = 40 * FRAME_HZ, STREAM_BUFFER_BYTES = 128 << 10 };

typedef enum held_kind { HELD_ASSET, HELD_GROUP, HELD_IMAGE, HELD_SOUND, HELD_CELL } held_kind;

typedef struct held {
    assetd_asset handle;
    held_kind kind;
    uint32_t number;
    bool ready;
    uint32_t versions[SET_FILES + 1]; /* as first read; the last is a cell's blueprint's */
    uint64_t asked_frame;
    int spawned;
} held;

/* All that a stream gives is kept, and checked at its end. */
typedef struct playing {
    assetd_stream *stream;
    bool samples;
    uint32_t number;
    char *bytes;
    uint64_t position, moved_frame;
} playing;

/* One connection's state. Only a game that keeps its version makes a second connection. */
typedef struct game {
    board *board;
    seat *seat;
    role role;
    uint64_t random, frame;
    assetd_client *client;
    assetd_world *world;
    assetd_focus focus;
    held holds[HOLDS], cells[CELLS];
    playing playing;
    bool reconnected, version_gone;

    /* For a kept version: the board when it began, and what the game has read since. */
    uint64_t edits_at_start;
    uint32_t newest[SOURCES], kept[SOURCES];
} game;

#define REQUIRE_OK(game, call)                                                                     \
    ((call) == ASSETD_OK                                                                           \
         ? (void)0                                                                                 \
         : test_fail(__FILE__, __LINE__, "%s: %s", #call, assetd_last_error((game)->client)))

static uint32_t below(game *game, uint32_t limit) {
    return (uint32_t)(random_next(&game->random) % limit);
}

static void check_kept(game *game, uint32_t source, uint32_t version, const char *name) {
    uint32_t *kept = &game->kept[source];
    if (version > game->newest[source] || (*kept && *kept != version))
        test_fail(__FILE__, __LINE__,
                  "a game that keeps its version got version %u of %s; %u was the newest when it "
                  "connected, and it last read %u",
                  version, name, game->newest[source], *kept);
    *kept = version;
    game->board->done[KEPT_FILES] += game->board->seen[source] > version;
}

static void check_version(game *game, uint32_t source, uint32_t *first, uint32_t version) {
    content_name name = source == MANIFEST ? (content_name){"a cell"} : content_path(source);
    if (version == 0 || (*first != 0 && *first != version))
        test_fail(__FILE__, __LINE__, "a wrong byte in %s with mod %d, %s", name.text,
                  game->role.mod, *first ? "which was right when it arrived" : "as it arrived");
    if (*first)
        return;
    *first = version;
    game->board->done[MOD_FILES] += source >= SOURCES_PER_MOD;
    game->board->done[MOD_FILES_AFTER_RESTART] += source >= SOURCES_PER_MOD && game->reconnected;
    if (game->role.keeps_version)
        check_kept(game, source, version, name.text);
    else if (version > game->board->seen[source])
        game->board->seen[source] = version;
}

static void check_bytes(game *game, uint32_t file, const void *bytes, size_t size_bytes,
                        uint32_t *first) {
    uint32_t source = content_source(file, game->role.mod);
    uint32_t version = content_version(source, bytes, size_bytes);
    if (version == 0)
        fprintf(stderr, "%s: %s\n", bytes == game->playing.bytes ? "a stream" : "a view",
                content_describe(bytes, size_bytes));
    check_version(game, source, first, version);
    game->board->done[CHECKED_BYTES] += size_bytes;
}

static void check_file(game *game, assetd_asset handle, uint32_t file, uint32_t *first) {
    const void *bytes;
    size_t size_bytes;
    REQUIRE_OK(game, assetd_view(game->client, handle, &bytes, &size_bytes));
    check_bytes(game, file, bytes, size_bytes, first);
}

static void check_image(game *game, const held *held) {
    assetd_image image;
    REQUIRE_OK(game, assetd_view_image(game->client, held->handle, &image));
    if (!media_is_image(held->number, game->role.mod, image))
        test_fail(__FILE__, __LINE__, "a wrong pixel in %s", media_image_path(held->number));
}

static void check_samples(uint32_t number, assetd_sound sound) {
    if (!media_is_sound(number, sound))
        test_fail(__FILE__, __LINE__, "a wrong sample in %s", media_sound_path(number));
}

static void check_sound(game *game, const held *held) {
    assetd_sound sound;
    REQUIRE_OK(game, assetd_view_sound(game->client, held->handle, &sound));
    check_samples(held->number, sound);
}

static void check_blueprint(game *game, held *cell) {
    for (uint32_t node = 0; node < CELL_OBJECTS; node++) {
        assetd_value value;
        REQUIRE_OK(game, assetd_blueprint_value(game->client, cell->handle, node, 1, &value));
        uint32_t mark = (uint32_t)value.integer;
        check_version(game, MANIFEST, &cell->versions[SET_FILES],
                      mark % CELLS == cell->number ? mark / CELLS : 0);
    }
}

static void check_set(game *game, held *held) {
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

static void check(game *game, held *held) {
    if (!held->ready)
        return;
    if (held->kind == HELD_ASSET)
        check_file(game, held->handle, held->number, &held->versions[0]);
    else if (held->kind == HELD_IMAGE)
        check_image(game, held);
    else if (held->kind == HELD_SOUND)
        check_sound(game, held);
    else
        check_set(game, held);
}

/* The cap is tight on purpose. A read can meet a file in the middle of a save, or a file that has
 * left its stream or its kept version behind. A refusal by the quota is a fault. */
static void note_failure(game *game, assetd_status status, const char *message) {
    if (status != ASSETD_NO_ROOM && status != ASSETD_IO)
        test_fail(__FILE__, __LINE__, "a load failed with status %d: %s", status, message);
    game->board->done[NO_ROOM_REFUSALS] += status == ASSETD_NO_ROOM;
    game->board->done[FAILED_READS] += status == ASSETD_IO;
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

static void acquire(game *game, held *slot, held_kind kind, uint32_t number) {
    release(game, slot);
    assetd_request request = {
        .priority = (int32_t)below(game, 3), .deadline_ms = below(game, 4) ? 0 : 100, .user = slot};
    *slot = (held){.kind = kind, .number = number, .asked_frame = game->frame};
    if (kind == HELD_GROUP)
        slot->handle = assetd_acquire_group(game->client, name_of(number).text, &request);
    else if (kind == HELD_IMAGE)
        slot->handle = assetd_acquire_image(game->client, media_image_path(number), &request);
    else if (kind == HELD_SOUND)
        slot->handle = assetd_acquire_sound(game->client, media_sound_path(number), &request);
    else
        slot->handle = assetd_acquire(game->client, content_path(number).text, &request);
    REQUIRE(slot->handle.id);
}

static void check_all(game *game) {
    for (size_t i = 0; i < HOLDS; i++)
        check(game, &game->holds[i]);
    for (size_t i = 0; i < CELLS; i++)
        check(game, &game->cells[i]);
}

static void note_change(game *game) {
    if (game->role.keeps_version)
        test_fail(__FILE__, __LINE__, "a game that keeps its version heard of a change");
    game->board->done[CHANGES]++;
}

static void take_event(game *game, const assetd_event *event) {
    held *slot = event->user;
    if (event->kind == ASSETD_EVENT_READY && !slot) /* the mount */
        return;
    if (event->kind == ASSETD_EVENT_READY) {
        REQUIRE(!slot->ready);
        slot->ready = true;
        check(game, slot);
        game->board->done[slot->kind == HELD_IMAGE   ? IMAGES_DECODED
                          : slot->kind == HELD_SOUND ? SOUNDS_DECODED
                                                     : ASSETS]++;
    } else if (event->kind == ASSETD_EVENT_FAILED) {
        /* Images and sounds never change. */
        if (!slot ||
            (event->status == ASSETD_IO && (slot->kind == HELD_IMAGE || slot->kind == HELD_SOUND)))
            test_fail(__FILE__, __LINE__, "%s", event->message);
        note_failure(game, event->status, event->message);
        release(game, slot);
    } else if (event->kind == ASSETD_EVENT_CHANGED) {
        note_change(game);
        if (below(game, 2) && !game->board->pause)
            acquire(game, slot, slot->kind, slot->number);
    } else if (event->kind == ASSETD_EVENT_RECONNECTED) {
        game->board->done[RECONNECTS]++;
        game->board->done[VERSIONS_RESTORED] += game->role.keeps_version;
        game->reconnected = true;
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
        game->board->done[CELLS_LOADED]++;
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
        note_change(game);
        if (below(game, 2))
            REQUIRE_OK(game, assetd_cell_reload(game->world, event->cell));
        break;
    }
}

/* Half of the time, a game that keeps its version looks for a file that others have seen change. */
static uint32_t choose_file(game *game) {
    uint32_t first = below(game, FILES);
    for (uint32_t i = 0; game->role.keeps_version && first % 2 && i < FILES; i++) {
        uint32_t file = (first + i) % FILES, source = content_source(file, game->role.mod);
        if (game->board->seen[source] > game->newest[source])
            return file;
    }
    return first;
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
    uint32_t choice = below(game, 8);
    if (choice == 0)
        acquire(game, slot, HELD_GROUP, below(game, GROUPS));
    else if (choice == 1)
        acquire(game, slot, HELD_IMAGE, below(game, IMAGES));
    else if (choice == 2)
        acquire(game, slot, HELD_SOUND, below(game, SOUNDS));
    else
        acquire(game, slot, HELD_ASSET, choose_file(game));
    if (below(game, 20) == 0)
        assetd_wait(game->client, slot->handle, 5);
}

static void stop_playing(game *game) {
    assetd_stream_close(game->playing.stream);
    free(game->playing.bytes);
    game->playing = (playing){0};
}

static void start_playing(game *game) {
    playing *playing = &game->playing;
    playing->samples = below(game, 2) && !game->board->no_sound_streams;
    playing->number = playing->samples ? below(game, SOUNDS) : choose_file(game);
    playing->moved_frame = game->frame;
    assetd_stream_options options = {.samples = playing->samples,
                                     .buffer_bytes = STREAM_BUFFER_BYTES >> below(game, 3)};
    content_name file = content_path(playing->number);
    const char *path = playing->samples ? media_sound_path(playing->number) : file.text;
    REQUIRE_OK(game, assetd_stream_open(game->client, path, &options, &playing->stream));
}

static void finish_playing(game *game, const assetd_stream_info *info) {
    const playing *playing = &game->playing;
    if (playing->samples)
        check_samples(playing->number, (assetd_sound){.samples = (const int16_t *)playing->bytes,
                                                      .frames = playing->position,
                                                      .channels = info->channels,
                                                      .rate_hz = info->rate_hz});
    else
        check_bytes(game, playing->number, playing->bytes, playing->position, &(uint32_t){0});
    game->board->done[playing->samples ? SOUND_STREAMS : BYTE_STREAMS]++;
    stop_playing(game);
}

static void play(game *game) {
    playing *playing = &game->playing;
    if (!playing->stream && below(game, FRAME_HZ / 3) == 0)
        start_playing(game);
    if (!playing->stream)
        return;
    if (game->frame - playing->moved_frame > PATIENCE_FRAMES)
        test_fail(__FILE__, __LINE__, "a stream is stuck");
    assetd_stream_info info;
    assetd_status status = assetd_stream_status(playing->stream, &info);
    if (status == ASSETD_OK) {
        size_t item_bytes = playing->samples ? info.channels * sizeof(int16_t) : 1, copied;
        if (!playing->bytes)
            REQUIRE((playing->bytes = calloc(info.length + 1, item_bytes)));
        /* One more than is left, to meet the end. */
        status =
            assetd_stream_read(playing->stream, playing->bytes + playing->position * item_bytes,
                               info.length + 1 - playing->position, &copied);
        playing->position += copied;
        playing->moved_frame = copied ? game->frame : playing->moved_frame;
        if (status == ASSETD_OK)
            finish_playing(game, &info);
    } else if (status != ASSETD_PENDING) {
        if (playing->samples && status == ASSETD_IO)
            test_fail(__FILE__, __LINE__, "%s", assetd_last_error(game->client));
        note_failure(game, status, assetd_last_error(game->client));
        stop_playing(game);
    }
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

/* Only a change on disk can end a kept version, and the views outlast it. */
static void note_version_gone(game *game, assetd_status status) {
    if (!game->role.keeps_version || status != ASSETD_IO ||
        game->edits_at_start == game->board->edits)
        test_fail(__FILE__, __LINE__, "the pump failed: %s", assetd_last_error(game->client));
    check_all(game);
    game->version_gone = true;
    game->board->done[VERSIONS_GONE]++;
}

static bool run_frame(game *game) {
    uint64_t daemon = game->board->daemon;
    assetd_status status = assetd_pump(game->client, 500);
    if (status > ASSETD_PENDING) {
        note_version_gone(game, status);
        return false;
    }
    for (assetd_event event; assetd_next_event(game->client, &event);)
        take_event(game, &event);
    for (assetd_world_event event; assetd_world_next_event(game->world, &event);)
        take_world_event(game, &event);
    for (const held *slot = game->holds; slot < game->holds + HOLDS; slot++)
        if (slot->handle.id && !slot->ready && game->frame - slot->asked_frame > PATIENCE_FRAMES)
            test_fail(__FILE__, __LINE__, "a request is never answered");
    game->frame++;
    game->seat->frames++;
    if (status == ASSETD_OK)
        game->seat->daemon = daemon;
    usleep(FRAME_US);
    return status == ASSETD_OK;
}

/* The connection and the world stay, so that what leaks into them shows. */
static void pause_game(game *game, uint64_t number) {
    for (size_t i = 0; i < HOLDS; i++)
        release(game, &game->holds[i]);
    stop_playing(game);
    assetd_focus_remove(game->world, 0);
    for (uint32_t level = 0; level < LEVELS; level++)
        assetd_level_unload(game->world, name_of(level).text);
    while (!run_frame(game) || assetd_world_status(game->world) != ASSETD_OK)
        continue;
    for (size_t i = 0; i < CELLS; i++)
        REQUIRE(!game->cells[i].handle.id);
    game->seat->heap_bytes = mallinfo2().uordblks;
    game->seat->paused = number;
    while (game->board->pause == number)
        run_frame(game);
}

assetd_client *connect_patiently(const assetd_options *options) {
    for (assetd_client *client;; usleep(FRAME_US)) {
        assetd_status status = assetd_connect(options, &client);
        if (status == ASSETD_OK)
            return client;
        if (status != ASSETD_NO_DAEMON)
            test_fail(__FILE__, __LINE__, "cannot connect: %s", assetd_last_error(client));
        assetd_disconnect(client);
    }
}

/* Returns false if a kept version has ended already. */
static bool join(game *game, const char *socket) {
    const char *mounts[] = {game->role.mod == ZIP_MOD ? "mods/mod.zip" : "mods/folder", NULL};
    game->edits_at_start = game->board->edits_at_start;
    game->client = connect_patiently(
        &(assetd_options){.socket = socket,
                          .mounts = game->role.mod && !game->role.mounts_later ? mounts : NULL,
                          .keep_version = game->role.keeps_version});
    if (game->role.mounts_later) {
        assetd_status status = assetd_wait(game->client, assetd_mount(game->client, *mounts), -1);
        if (status != ASSETD_OK) {
            note_version_gone(game, status);
            return false;
        }
    }
    for (uint32_t source = 0; source < SOURCES; source++)
        game->newest[source] = game->board->written[source];
    assetd_world_options options = {.grace_ms = GRACE_MS, .lookahead_ms = 500};
    REQUIRE_OK(game, assetd_world_create(game->client, &options, &game->world));
    return true;
}

/* A match ends by chance, but not while nothing has changed, so that it meets the next restart. */
static bool match_is_over(game *game) {
    return game->role.keeps_version &&
           (game->version_gone || game->board->pause ||
            (game->edits_at_start != game->board->edits && below(game, MATCH_FRAMES) == 0));
}

static void play_match(game *game) {
    while (!match_is_over(game)) {
        uint64_t pause = game->board->pause;
        if (pause && !game->role.keeps_version)
            pause_game(game, pause);
        move(game);
        play(game);
        if (below(game, 2))
            churn(game);
        run_frame(game);
    }
    check_all(game);
    stop_playing(game);
    assetd_world_destroy(game->world);
}

void game_run(board *board, seat *seat, role role, const char *socket, uint64_t seed) {
    for (;;) {
        game game = {.board = board, .seat = seat, .role = role, .random = random_next(&seed)};
        game.focus.radius = CELL_WIDTH / 5.0;
        if (join(&game, socket))
            play_match(&game);
        assetd_disconnect(game.client);
        /* It sits a pause out, so that the daemon must free its version. */
        for (uint64_t pause; (pause = board->pause); usleep(FRAME_US)) {
            seat->paused = pause;
            seat->frames++;
        }
    }
}
