/* A client's worlds, their numbers, and the messages that come for them. */
#include "src/world/world.h"

#include "base/array.h"
#include "protocol/texture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_GRACE_MS = 2000, DEFAULT_LOOKAHEAD_MS = 2000 };

/* When a world closes, cells for it may be on their way still. A question follows the close, and
 * until its answer shows that they have all come, the next world with that number stays silent. */
typedef struct world_number {
    assetd_world *world;
    outbox_mark close;
    bool closing;
} world_number;

typedef struct client_worlds {
    world_number numbers[PROTOCOL_WORLDS];
    uint64_t last_serial;
} client_worlds;

static client_worlds *worlds_of(const assetd_client *client) {
    return client->layer_state;
}

static void write_open(assetd_client *client, outbox_mark *unsent) {
    assetd_world *world = CONTAINER_OF(unsent, assetd_world, open);
    world->opened = true;
    outbox_put(client, &(message){.type = MESSAGE_WORLD_OPEN,
                                  .text = world->layer,
                                  .text_bytes = strlen(world->layer),
                                  .world = {.world = world->number,
                                            .grace_ms = world->grace_ms,
                                            .lookahead_ms = world->lookahead_ms,
                                            .delivery = world->delivery,
                                            .priority = world->priority}});
}

static void add_doubt(radius_doubt *sum, radius_doubt later) {
    *sum = (radius_doubt){later.serial, MIN(sum->most, later.most), sum->distance + later.distance};
}

static void take_answer(assetd_world *world, const message *answer) {
    while (world->doubt_count > 0 && world->doubts[0].serial <= answer->settle.serial)
        memmove(world->doubts, world->doubts + 1, --world->doubt_count * sizeof *world->doubts);
    world->info = (assetd_world_info){.complete_radius = answer->settle.complete_radius,
                                      .wanted_count = answer->settle.wanted_count,
                                      .loaded_count = answer->settle.loaded_count,
                                      .left_out_count = answer->settle.left_out_count};
    if (world->serial == answer->settle.serial)
        world->settled = answer->settle.settled != 0;
}

static void write_apply(assetd_client *client, outbox_mark *unsent) {
    assetd_world *world = CONTAINER_OF(unsent, assetd_world, apply);
    world->unsent_doubt.serial = world->serial;
    if (world->doubt_count < MOST_DOUBTS)
        world->doubts[world->doubt_count++] = world->unsent_doubt;
    else
        add_doubt(&world->doubts[MOST_DOUBTS - 1], world->unsent_doubt);
    world->unsent_doubt = (radius_doubt){.most = INFINITY};
    world->apply_count++;
    outbox_put(client, &(message){.type = MESSAGE_WORLD_APPLY,
                                  .apply = {.world = world->number,
                                            .waited = world->is_waited,
                                            .serial = world->serial}});
}

static void write_close(assetd_client *client, outbox_mark *unsent) {
    uint32_t number =
        (uint32_t)(CONTAINER_OF(unsent, world_number, close) - worlds_of(client)->numbers);
    outbox_put(client, &(message){.type = MESSAGE_WORLD_CLOSE, .world.world = number});
    outbox_put(client,
               &(message){.type = MESSAGE_QUERY, .query = {.id = number + 1, .kind = QUERY_STAT}});
}

bool client_world_may_send(const assetd_world *world) {
    return !worlds_of(world->client)->numbers[world->number].closing;
}

void client_world_apply(assetd_world *world) {
    world->settled = false;
    world->serial = ++worlds_of(world->client)->last_serial;
    if (client_world_may_send(world))
        outbox_enqueue(world->client, &world->apply);
}

turn client_world_turn(const assetd_world *world) {
    if (!world || world->client->state == CONNECTION_BROKEN)
        return TURN_NOBODY;
    if (!list_empty(&world->unread))
        return TURN_GAME;
    return world->settled && world->busy_cells == 0 ? TURN_NOBODY : TURN_DAEMON;
}

/* The serial stays, so a settled world stays settled. */
void client_world_set_waited(assetd_world *world, bool waited) {
    if (!world || world->is_waited == waited)
        return;
    world->is_waited = waited;
    if (client_world_may_send(world))
        outbox_enqueue(world->client, &world->apply);
}

static turn whose_turn(waiter *waiter) {
    return client_world_turn(CONTAINER_OF(waiter, assetd_world, waiter));
}

static void set_waited(waiter *waiter, bool waited) {
    client_world_set_waited(CONTAINER_OF(waiter, assetd_world, waiter), waited);
}

/* Tells a daemon that knows nothing of this number all about the world that has it. */
static void introduce(world_number *number) {
    assetd_world *world = number->world;
    number->closing = false;
    if (!world)
        return;
    world->opened = false;
    world->info = (assetd_world_info){0};
    outbox_enqueue(world->client, &world->open);
    client_cells_restore(world);
    client_interests_restore(world);
    client_world_apply(world);
}

static void restore(assetd_client *client) {
    for (size_t i = 0; i < PROTOCOL_WORLDS; i++)
        introduce(&worlds_of(client)->numbers[i]);
}

/* The child's worlds have their cells. The serial stays, so a settled world stays settled. */
static void forked(assetd_client *client) {
    for (size_t i = 0; i < PROTOCOL_WORLDS; i++) {
        assetd_world *world = worlds_of(client)->numbers[i].world;
        if (!world)
            continue;
        client_interests_restore(world);
        outbox_enqueue(client, &world->apply);
    }
}

static assetd_world *find_open(const assetd_client *client, uint32_t number) {
    assetd_world *world =
        number < PROTOCOL_WORLDS ? worlds_of(client)->numbers[number].world : NULL;
    return world && world->opened ? world : NULL;
}

static bool take_cell(assetd_client *client, const message *message, error *error) {
    uint64_t id = message->cell.id;
    if (!(id & PROTOCOL_DAEMON_ID) || client_request_find(client, id) ||
        message->text_bytes > PROTOCOL_NAME_BYTES)
        return FAIL(error, ASSETD_PROTOCOL, "malformed packet: a bad id or name for cell \"%.60s\"",
                    message->text);
    assetd_world *world = find_open(client, message->cell.world);
    if (world)
        return client_cell_offer(world, id, message->text) || fail_no_memory(error);
    client_request *unwanted =
        client_request_create(client, &(acquire_spec){.kind = LEASE_CELL}, "", id);
    if (!unwanted)
        return fail_no_memory(error);
    client_request_release(client, unwanted);
    return true;
}

static bool receive(assetd_client *client, const message *message, error *error) {
    if (message->type == MESSAGE_CELL)
        return take_cell(client, message, error);
    if (message->type == MESSAGE_CELL_LEAVE) {
        client_request *request = client_request_find(client, message->lease.id);
        if (request && request->spec.kind == LEASE_CELL)
            client_cell_leave(request);
    } else if (message->type == MESSAGE_SETTLE) {
        assetd_world *world = find_open(client, message->settle.world);
        if (world)
            take_answer(world, message);
    } else if (message->type == MESSAGE_REPLY && message->outcome.id > 0 &&
               message->outcome.status != ASSETD_PENDING) {
        world_number *number = &worlds_of(client)->numbers[message->outcome.id - 1];
        if (number->closing)
            introduce(number);
    }
    return true;
}

static void destroy_all(assetd_client *client) {
    for (size_t i = 0; i < PROTOCOL_WORLDS; i++)
        assetd_world_destroy(worlds_of(client)->numbers[i].world);
}

static void end(assetd_client *client) {
    /* The queue runs through the closes, and releasing the requests has yet to touch it. */
    for (size_t i = 0; i < PROTOCOL_WORLDS; i++)
        list_remove(&worlds_of(client)->numbers[i].close.in_queue);
    free(worlds_of(client));
}

static bool attach_layer(assetd_client *client) {
    static const client_layer layer = {receive, restore, forked, destroy_all, end};
    if (!client->layer_state && !(client->layer_state = calloc(1, sizeof(client_worlds))))
        return false;
    client->layer = &layer;
    return true;
}

static world_number *pick_number(client_worlds *worlds) {
    world_number *best = NULL;
    for (world_number *at = worlds->numbers; at < worlds->numbers + PROTOCOL_WORLDS; at++)
        if (!at->world && (!best || (best->closing && !at->closing)))
            best = at;
    return best;
}

static uint32_t or_default(int32_t time_ms, uint32_t default_ms) {
    return time_ms == 0 ? default_ms : time_ms < 0 ? 0 : (uint32_t)time_ms;
}

static assetd_status create(assetd_client *client, const assetd_world_options *options,
                            assetd_world **result) {
    if (!attach_layer(client))
        return client_no_memory(client);
    world_number *number = pick_number(worlds_of(client));
    if (!number)
        return client_fail(client, ASSETD_LIMIT, "a client can have %d worlds: destroy one first",
                           PROTOCOL_WORLDS);
    const char *layer = options->layer ? options->layer : "";
    size_t layer_bytes = strlen(layer);
    if (layer_bytes > PROTOCOL_NAME_BYTES)
        return client_fail(client, ASSETD_INVALID, "the layer \"%.60s...\" is longer than %d bytes",
                           layer, PROTOCOL_NAME_BYTES);
    assetd_world *world = malloc(sizeof *world + layer_bytes + 1);
    if (!world)
        return client_no_memory(client);
    *world = (assetd_world){.client = client,
                            .number = (uint32_t)(number - worlds_of(client)->numbers),
                            .grace_ms = or_default(options->grace_ms, DEFAULT_GRACE_MS),
                            .lookahead_ms = or_default(options->lookahead_ms, DEFAULT_LOOKAHEAD_MS),
                            .delivery = client->delivery,
                            .priority = options->priority,
                            .cells_only = options->cells_only,
                            .unsent_doubt.most = INFINITY,
                            .waiter = {.whose_turn = whose_turn, .set_waited = set_waited},
                            .open.write = write_open,
                            .apply.write = write_apply};
    world->delivery.max_side = texture_side_limit(options->max_side);
    memcpy(world->layer, layer, layer_bytes + 1);
    list_init(&world->interests);
    list_init(&world->cells);
    list_init(&world->unread);
    *result = number->world = world;
    if (!number->closing)
        introduce(number);
    return ASSETD_OK;
}

assetd_status assetd_world_create(assetd_client *client, const assetd_world_options *options,
                                  assetd_world **world) {
    static const assetd_world_options defaults;
    if (!world)
        return client_check_given(client, world, "the place for the world");
    *world = NULL;
    options = options ? options : &defaults;
    assetd_status status = client_check_usable(client);
    if (status == ASSETD_OK)
        status = client_check_reserved(client, options->reserved, sizeof options->reserved,
                                       "assetd_world_options");
    return status == ASSETD_OK ? create(client, options, world) : status;
}

void assetd_world_destroy(assetd_world *world) {
    if (!world)
        return;
    world_number *number = &worlds_of(world->client)->numbers[world->number];
    client_cells_free(world);
    client_interests_free(world);
    list_remove(&world->open.in_queue);
    list_remove(&world->apply.in_queue);
    list_remove(&world->waiter.task.in_client);
    number->world = NULL;
    if (world->opened) {
        number->closing = true;
        number->close.write = write_close;
        outbox_enqueue(world->client, &number->close);
    }
    free(world);
}

assetd_status assetd_world_status(assetd_world *world) {
    assetd_status status = world ? client_check_usable(world->client) : ASSETD_INVALID;
    return status == ASSETD_OK && client_world_turn(world) != TURN_NOBODY ? ASSETD_PENDING : status;
}

assetd_status assetd_world_wait(assetd_world *world, int timeout_ms) {
    if (!world)
        return ASSETD_INVALID;
    bool would_hang =
        timeout_ms < 0 && list_empty(&world->unread) && client_cells_await_confirmation(world);
    return waiter_wait(&world->waiter, world->client, would_hang ? 1 : timeout_ms);
}

assetd_status assetd_world_read(assetd_world *world, assetd_world_info *info) {
    assetd_status status = world ? client_check_usable(world->client) : ASSETD_INVALID;
    if (status == ASSETD_OK)
        status = client_check_given(world->client, info, "the place for the figures");
    if (status != ASSETD_OK)
        return status;
    radius_doubt all = world->unsent_doubt;
    for (size_t i = 0; i < world->doubt_count; i++)
        add_doubt(&all, world->doubts[i]);
    *info = world->info;
    double radius = MIN(info->complete_radius, all.most) - all.distance;
    info->complete_radius = radius > 0 ? radius : 0;
    return ASSETD_OK;
}
