#include "soak/game.h"

#include "assetd_stream.h"
#include "assetd_world.h"
#include "base/array.h"
#include "base/table.h"
#include "soak/media.h"
#include "support/files.h"
#include "support/test.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Patience is counted in frames, so that time spent stopped is not. */
enum { PATIENCE_FRAMES = 60 * FRAME_HZ, HOLDS = 6, GRACE_MS = 100, LEVELS = 2 };
enum { MATCH_FRAMES = 40 * FRAME_HZ, STREAM_BUFFER_BYTES = 128 << 10 };

enum { FORK_FRAMES = 8 * FRAME_HZ, CHILD_FRAMES = 2 * FRAME_HZ, BUILD_FRAMES = 6 };
enum { DERIVED_FILES = 8, DERIVED_STRIDE = 20, RANGE_HOLD = 2, RANGE_BYTES = 3 << 20 };

/* The last three are results. A result's source is read first, and the result may not be older. */
typedef enum held_kind {
    HELD_ASSET,
    HELD_RANGE,
    HELD_GROUP,
    HELD_SOUND,
    HELD_CELL,
    HELD_IMAGE,
    HELD_TEXTURE,
    HELD_DERIVED
} held_kind;

typedef struct held {
    assetd_asset handle;
    held_kind kind;
    uint32_t number; /* for a range, its offset */
    bool ready;
    uint32_t versions[SET_FILES + 1]; /* as first read; the last is a cell's blueprint's */
    uint64_t asked_frame;
    int spawned;

    /* Of a result. */
    uint32_t least_version; /* or 0 while the handle is for its source */
    uint32_t built_version;
    uint64_t publish_frame; /* or 0 unless it is being built */
    uint64_t mips_hash;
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
    uint32_t version =
        (file < FILES ? content_version : media_image_version)(source, bytes, size_bytes);
    if (version == 0 && file < FILES)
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

static void check_range(game *game, const held *held) {
    const void *bytes;
    size_t size_bytes;
    REQUIRE_OK(game, assetd_view(game->client, held->handle, &bytes, &size_bytes));
    REQUIRE(size_bytes == RANGE_BYTES && content_is_ballast(bytes, held->number, size_bytes));
    game->board->done[CHECKED_BYTES] += size_bytes;
}

/* The reference for mips is slow, so later checks compare with what passed it. */
static bool is_texture_of(game *game, held *held, uint32_t source, uint32_t version) {
    assetd_texture texture;
    REQUIRE_OK(game, assetd_view_texture(game->client, held->handle, &texture));
    uint64_t hash = 0;
    for (const assetd_mip *mip = texture.mips; mip < texture.mips + texture.mip_count; mip++)
        hash = hash_number(hash) + hash_bytes(mip->data, mip->size_bytes);
    if (held->versions[0])
        return hash == held->mips_hash;
    held->mips_hash = hash;
    return media_is_texture(source, version, &texture);
}

static bool is_result_of(game *game, held *held, uint32_t source, uint32_t version) {
    if (held->kind == HELD_TEXTURE)
        return is_texture_of(game, held, source, version);
    if (held->kind == HELD_IMAGE) {
        assetd_image image;
        REQUIRE_OK(game, assetd_view_image(game->client, held->handle, &image));
        return media_is_image(source, version, image);
    }
    const void *bytes;
    size_t size_bytes;
    REQUIRE_OK(game, assetd_view(game->client, held->handle, &bytes, &size_bytes));
    return content_version(content_derived(source), bytes, size_bytes) == version;
}

static void check_result(game *game, held *held) {
    uint32_t source = content_source(held->number, game->role.mod), first = held->versions[0];
    uint32_t least = first ? first : held->least_version;
    uint32_t most = first || game->role.keeps_version ? least : game->board->written[source];
    for (uint32_t version = least; version <= most; version++) {
        if (is_result_of(game, held, source, version)) {
            held->versions[0] = version;
            return;
        }
    }
    test_fail(__FILE__, __LINE__, "%s of %s with mod %d is not of a version from %u to %u, %s",
              held->kind == HELD_IMAGE     ? "the image"
              : held->kind == HELD_TEXTURE ? "the texture"
                                           : "the derived data",
              content_path(source).text, game->role.mod, least, most,
              first ? "and was when it arrived" : "as it arrived");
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
    if (held->least_version)
        check_result(game, held);
    else if (held->kind == HELD_ASSET || held->kind >= HELD_IMAGE)
        check_file(game, held->handle, held->number, &held->versions[0]);
    else if (held->kind == HELD_RANGE)
        check_range(game, held);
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

static assetd_asset ask(game *game, held *slot) {
    assetd_client *client = game->client;
    assetd_request request = {
        .priority = (int32_t)below(game, 3), .deadline_ms = below(game, 4) ? 0 : 100, .user = slot};
    if (slot->kind == HELD_GROUP)
        return assetd_acquire_group(client, name_of(slot->number).text, &request);
    if (slot->kind == HELD_SOUND)
        return assetd_acquire_sound(client, media_sound_path(slot->number), &request);
    if (slot->kind == HELD_RANGE)
        return assetd_acquire_range(client, content_path(BALLAST).text, slot->number, RANGE_BYTES,
                                    &request);
    content_name path = content_path(slot->number);
    if (!slot->least_version)
        return assetd_acquire(client, path.text, &request);
    if (slot->kind == HELD_IMAGE)
        return assetd_acquire_image(client, path.text, &request);
    if (slot->kind == HELD_DERIVED)
        return assetd_acquire_derived(client, path.text, "soak 1", &request);
    assetd_texture_options options = media_texture_options(slot->number);
    return assetd_acquire_texture(client, path.text, &options, &request);
}

static void replace(game *game, held *slot, held wanted) {
    release(game, slot);
    *slot = wanted;
    slot->asked_frame = game->frame;
    slot->handle = ask(game, slot);
    REQUIRE(slot->handle.id);
}

/* A game holds a result only once, or the library could answer with the older one that it has. */
static void acquire(game *game, held *slot, held_kind kind, uint32_t number) {
    for (held *other = game->holds; kind >= HELD_IMAGE && other < game->holds + HOLDS; other++)
        if (other->kind == kind && other->number == number)
            release(game, other);
    replace(game, slot, (held){.kind = kind, .number = number});
}

static void take_ready(game *game, held *slot) {
    static const work counts[] = {
        [HELD_ASSET] = ASSETS,         [HELD_RANGE] = RANGES,         [HELD_GROUP] = ASSETS,
        [HELD_SOUND] = SOUNDS_DECODED, [HELD_IMAGE] = IMAGES_DECODED, [HELD_TEXTURE] = TEXTURES,
        [HELD_DERIVED] = RESULTS_TAKEN};
    REQUIRE(!slot->ready);
    slot->ready = true;
    check(game, slot);
    if (slot->kind >= HELD_IMAGE && !slot->least_version)
        replace(
            game, slot,
            (held){.kind = slot->kind, .number = slot->number, .least_version = slot->versions[0]});
    else
        game->board->done[slot->built_version ? BUILDS : counts[slot->kind]]++;
}

static void begin_build(game *game, held *slot) {
    assetd_asset source;
    REQUIRE_OK(game, assetd_member_find(game->client, slot->handle, content_path(slot->number).text,
                                        &source));
    slot->built_version = 0;
    check_file(game, source, slot->number, &slot->built_version);
    REQUIRE(slot->built_version >= slot->least_version);
    slot->publish_frame = game->frame + 1 + below(game, BUILD_FRAMES);
}

static void publish_builds(game *game) {
    bool is_building = false;
    for (held *slot = game->holds; slot < game->holds + HOLDS; slot++) {
        if (slot->publish_frame && slot->publish_frame <= game->frame) {
            uint32_t result = content_derived(content_source(slot->number, game->role.mod));
            char *bytes = content_make(result, slot->built_version);
            size_t size_bytes = content_bytes(result, slot->built_version);
            game->seat->is_building = false;
            REQUIRE_OK(game, assetd_publish(game->client, slot->handle, bytes, size_bytes));
            memset(bytes, 0, size_bytes);
            free(bytes);
            slot->publish_frame = 0;
        }
        is_building |= slot->publish_frame != 0;
    }
    game->seat->is_building = is_building;
}

static void check_all(game *game) {
    for (size_t i = 0; i < HOLDS; i++)
        check(game, &game->holds[i]);
    for (size_t i = 0; i < CELLS; i++)
        check(game, &game->cells[i]);
}

static void note_change(game *game, const held *held) {
    if (game->role.keeps_version)
        test_fail(__FILE__, __LINE__,
                  "a game that keeps its version heard of a change to %u, of kind %d", held->number,
                  held->kind);
    game->board->done[CHANGES]++;
}

static void take_event(game *game, const assetd_event *event) {
    held *slot = event->user;
    if (event->kind == ASSETD_EVENT_READY && !slot) /* the mount */
        return;
    if (event->kind == ASSETD_EVENT_READY) {
        take_ready(game, slot);
    } else if (event->kind == ASSETD_EVENT_NOT_BUILT) {
        begin_build(game, slot);
    } else if (event->kind == ASSETD_EVENT_FAILED) {
        /* Sounds never change. */
        if (!slot || (event->status == ASSETD_IO && slot->kind == HELD_SOUND))
            test_fail(__FILE__, __LINE__, "%s", event->message);
        note_failure(game, event->status, event->message);
        release(game, slot);
    } else if (event->kind == ASSETD_EVENT_CHANGED) {
        note_change(game, slot);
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
        note_change(game, cell);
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
 * which is never answered shows. The ranges take the demand of all games above the cap. */
static void churn(game *game) {
    uint32_t index = below(game, HOLDS);
    held *slot = &game->holds[index];
    if (slot->handle.id && (index == 0 ? below(game, 100) : below(game, 3)))
        return;
    if (slot->handle.id && !slot->ready && index != 1)
        return;
    uint32_t choice = below(game, game->role.keeps_version ? 16 : 10);
    if (index == RANGE_HOLD && game->frame > FRAME_HZ && below(game, 2))
        acquire(game, slot, HELD_RANGE, below(game, CAP_BYTES - RANGE_BYTES));
    else if (choice == 0)
        acquire(game, slot, HELD_GROUP, below(game, GROUPS));
    else if (choice == 1)
        acquire(game, slot, HELD_SOUND, below(game, SOUNDS));
    else if (choice <= 3)
        acquire(game, slot, choice == 2 ? HELD_IMAGE : HELD_TEXTURE,
                FIRST_IMAGE + below(game, IMAGES));
    else if (choice <= 5)
        acquire(game, slot, HELD_DERIVED, below(game, DERIVED_FILES) * DERIVED_STRIDE);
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
    playing->samples = below(game, 2);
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
    publish_builds(game);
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

/* It goes on with all that its parent had. A child that fails stays counted on the board. */
static _Noreturn void run_child(game *game, pid_t parent) {
    seat *parents = game->seat, own = {0};
    game->board->children++;
    parents->has_child = true;
    game->seat = &own;
    for (size_t i = 0; i < HOLDS; i++)
        game->holds[i].publish_frame = game->holds[i].built_version = 0;
    check_all(game);
    for (int i = 0; i < CHILD_FRAMES && !game->board->pause && !game->version_gone; i++) {
        move(game);
        play(game);
        run_frame(game);
    }
    parents->has_child = false;
    bool is_orphan = getppid() != parent;
    check_all(game);
    game->board->done[FORKS]++;
    game->board->done[ORPHANS] += is_orphan;
    game->board->children--;
    _exit(EXIT_SUCCESS);
}

/* The parent lets go at once, so the child's views must last by themselves. The fork may be the
 * first to hear that a kept version is gone. */
static void fork_game(game *game) {
    pid_t parent = getpid(), child = assetd_fork(game->client);
    if (child < 0 && !(game->role.keeps_version && assetd_pump(game->client, 0) == ASSETD_IO))
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(game->client));
    if (child == 0)
        run_child(game, parent);
    for (size_t i = 1; i < HOLDS; i++)
        release(game, &game->holds[i]);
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
        if (below(game, game->frame < FRAME_HZ ? FRAME_HZ : FORK_FRAMES) == 0 &&
            !game->version_gone)
            fork_game(game);
    }
    check_all(game);
    stop_playing(game);
    assetd_world_destroy(game->world);
    game->seat->is_building = false;
}

void game_run(board *board, seat *seat, role role, const char *socket, uint64_t seed) {
    signal(SIGCHLD, SIG_IGN);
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
