/* The client against a daemon that says anything. The input is a script of packets, writes to the
 * arena, deaths and the game's own calls. */
#include "assetd_stream.h"
#include "assetd_world.h"
#include "base/array.h"
#include "protocol/blueprint.h"
#include "support/files.h"
#include "support/mock_daemon.h"
#include "support/test.h"

#include <poll.h>

enum { ARENA_BYTES = 16384, BLUEPRINT_BYTES = 1024, REQUESTS = 8, MOST_READ = 24, MOST_DEATHS = 2 };

static mock_daemon mock;

typedef struct script {
    const uint8_t *at, *end;
    assetd_client *client;
    assetd_world *world;
    assetd_stream *stream;
    assetd_asset requests[REQUESTS], cell;
    uint64_t ids[REQUESTS], serial; /* as the client last sent them */
    size_t acquires, deaths;
} script;

static void take_bytes(script *script, void *out, size_t size_bytes) {
    size_t taken_bytes = MIN(size_bytes, (size_t)(script->end - script->at));
    memset(out, 0, size_bytes);
    memcpy(out, script->at, taken_bytes);
    script->at += taken_bytes;
}

static uint8_t take(script *script) {
    return script->at < script->end ? *script->at++ : 0;
}

static const char *take_name(script *script) {
    static const char *const names[] = {"", "a", "b", "c"};
    return names[take(script) % COUNT_OF(names)];
}

/* The sanitizer cannot see past the end of one asset into the next, so this does. */
static void require_inside(const script *script, assetd_asset parent, const void *start,
                           size_t size_bytes) {
    const void *data;
    size_t size;
    REQUIRE(assetd_view(script->client, parent, &data, &size) == ASSETD_OK);
    size_t offset = (uintptr_t)start - (uintptr_t)data;
    REQUIRE(size_bytes == 0 || (offset <= size && size_bytes <= size - offset));
}

static void require_texts(const script *script, assetd_asset parent, const char *const *texts) {
    for (; *texts; texts++)
        require_inside(script, parent, *texts, strlen(*texts));
}

static void read_node(const script *script, assetd_asset parent, const assetd_blueprint *blueprint,
                      uint32_t index) {
    assetd_node node;
    if (assetd_blueprint_node(script->client, parent, index, &node) != ASSETD_OK)
        return;
    REQUIRE(node.parent < (int64_t)index && node.descendant_count < blueprint->node_count - index);
    require_texts(script, parent,
                  (const char *[]){node.id, node.prefab, node.name, node.class_name, node.layer,
                                   node.text, NULL});
    require_inside(script, parent, node.points, node.point_count * 2 * sizeof(double));
    for (uint32_t i = 0; i < MIN(node.value_count, MOST_READ); i++) {
        assetd_value value;
        if (assetd_blueprint_value(script->client, parent, index, i, &value) != ASSETD_OK)
            continue;
        REQUIRE(value.key < blueprint->key_count);
        REQUIRE(value.kind != ASSETD_VALUE_OBJECT ||
                (value.integer >= -1 && value.integer < blueprint->node_count));
        require_texts(script, parent,
                      (const char *[]){value.component, value.field, value.text, NULL});
    }
}

static void read_request(const script *script, assetd_asset parent) {
    assetd_asset each = parent;
    size_t index = 0, size;
    const void *data;
    do {
        if (assetd_view(script->client, each, &data, &size) == ASSETD_OK)
            (void)((const volatile char *)data)[size];
    } while (assetd_member(script->client, parent, index++, NULL, &each) == ASSETD_OK);
    assetd_blueprint blueprint;
    if (assetd_blueprint_read(script->client, parent, &blueprint) != ASSETD_OK)
        return;
    for (uint32_t i = 0; i < MIN(blueprint.node_count, MOST_READ); i++)
        read_node(script, parent, &blueprint, i);
    const char *pool = blueprint.name;
    for (uint32_t i = 0; i < MOST_READ; i++) {
        require_inside(script, parent, pool, strlen(pool));
        if (assetd_blueprint_pool(script->client, parent, i, &pool) != ASSETD_OK)
            break;
    }
}

/* A sound blueprint for the script to damage: random bytes would never get past the header. */
static void write_blueprint(void) {
    memset(mock.arena, 0, ARENA_BYTES);
    *(blueprint_header *)mock.arena = (blueprint_header){.nodes_at = 128,
                                                         .node_count = 3,
                                                         .values_at = 320,
                                                         .value_count = 8,
                                                         .keys_at = 448,
                                                         .key_count = 1,
                                                         .pools_at = 456,
                                                         .pool_count = 2};
    for (size_t i = 0; i < 3; i++)
        ((blueprint_node *)(mock.arena + 128))[i] =
            (blueprint_node){.id_at = 600, .parent = -1, .value_count = 8, .editor_at = 512};
    for (size_t kind = 0; kind < 8; kind++)
        ((blueprint_value *)(mock.arena + 320))[kind] =
            (blueprint_value){.kind = (uint16_t)kind, .count = 2};
    memset(mock.arena + 600, 'a', 1);
    memset(mock.arena + BLUEPRINT_BYTES - 8, 'z', 8);
}

static void send_message(script *script) {
    message message = {.type = (message_type)(MESSAGE_WELCOME + take(script) % 14),
                       .text = take_name(script)};
    uint8_t which = take(script);
    if (which & 0x80)
        take_bytes(script, &message.ready, sizeof message.ready);
    else if (message.type == MESSAGE_READY || message.type == MESSAGE_MEMBER)
        message = (struct message){.type = message.type,
                                   .text = message.text,
                                   .ready = {.size_bytes = BLUEPRINT_BYTES,
                                             .generation = mock.counters->generation,
                                             .flags = ANSWER_REPEATS,
                                             .shape.sound = {which % 4, 100},
                                             .whole_bytes = BLUEPRINT_BYTES}};
    else
        message.outcome.status = take(script);
    message.lease.id = which & 0x40   ? PROTOCOL_DAEMON_ID | which % 4
                       : which & 0x20 ? which % 4
                                      : script->ids[which % REQUESTS];
    if (message.type == MESSAGE_MEMBER && !(which & 0x80))
        message.place.flags = ANSWER_REPEATS;
    if (message.type == MESSAGE_SETTLE)
        message = (struct message){.type = MESSAGE_SETTLE, .settle = {which, 1, script->serial}};
    message.text_bytes = message.text ? strlen(message.text) : 0;
    message_send(mock.socket, &message, -1);
}

static void send_raw(script *script) {
    uint8_t packet[UINT8_MAX], size_bytes = take(script);
    take_bytes(script, packet, size_bytes);
    packet_send(mock.socket, packet, size_bytes, -1);
}

static void exchange(script *script) {
    for (message next; (next = mock_next(&mock, script->client)).type != 0;) {
        if (next.type == MESSAGE_ACQUIRE || next.type == MESSAGE_COPY)
            script->ids[script->acquires++ % REQUESTS] = next.acquire.id;
        if (next.type == MESSAGE_WORLD_APPLY)
            script->serial = next.settle.serial;
    }
    /* Hanging up would end the leases under the game's views. */
    REQUIRE(poll(&(struct pollfd){.fd = mock.socket, .events = POLLRDHUP}, 1, 0) == 0);
}

static void die(script *script) {
    if (script->deaths++ >= MOST_DEATHS || assetd_pump(script->client, 0) != ASSETD_OK)
        return;
    mock_die(&mock);
    write_blueprint();
    mock_readmit(&mock, script->client);
}

static void replace_request(script *script, assetd_asset *request) {
    assetd_release(script->client, *request);
    const char *name = take_name(script);
    *request = *name == 'a'   ? assetd_acquire(script->client, name, NULL)
               : *name == 'b' ? assetd_mount(script->client, name)
                              : assetd_acquire_blueprint(script->client, name, NULL);
}

static void read_events(script *script) {
    for (assetd_event event; assetd_next_event(script->client, &event);)
        REQUIRE(strlen(event.name) + strlen(event.message) < PROTOCOL_PACKET_BYTES);
    assetd_world_event event;
    if (!assetd_world_next_event(script->world, &event))
        return;
    REQUIRE(strlen(event.name) + strlen(event.message) < PROTOCOL_PACKET_BYTES);
    script->cell = event.cell;
    read_request(script, event.cell);
}

static void call_world(script *script) {
    uint8_t choice = take(script);
    switch (choice % 7) {
    case 0:
        assetd_world_destroy(script->world);
        assetd_world_create(script->client, NULL, &script->world);
        break;
    case 1:
        assetd_focus_set(script->world, choice % 2, &(assetd_focus){.radius = choice});
        break;
    case 2:
        assetd_focus_remove(script->world, choice % 2);
        break;
    case 3:
        assetd_level_load(script->world, take_name(script));
        break;
    case 4:
        assetd_level_unload(script->world, take_name(script));
        break;
    case 5:
        assetd_cell_confirm(script->world, script->cell);
        break;
    default:
        assetd_cell_reload(script->world, script->cell);
    }
}

static void call_stream(script *script) {
    static int16_t out[100 * 255];
    uint8_t choice = take(script);
    size_t copied;
    if (choice % 4 == 0) {
        assetd_stream_close(script->stream);
        assetd_stream_options options = {.samples = choice & 4,
                                         .loop = choice & 8,
                                         .loop_start = take(script),
                                         .loop_end = take(script),
                                         .buffer_bytes = 16384};
        assetd_stream_open(script->client, "a", &options, &script->stream);
    } else if (choice % 4 == 1) {
        assetd_stream_seek(script->stream, choice * 8U);
    }
    assetd_stream_read(script->stream, out, 100, &copied);
    assetd_stream_info info;
    assetd_stream_status(script->stream, &info);
    REQUIRE(copied <= 100 && (info.length == 0 || info.position <= info.length));
}

static void step(script *script) {
    uint8_t choice = take(script);
    assetd_asset *request = &script->requests[choice / 16 % REQUESTS];
    switch (choice % 16) {
    case 0:
        send_raw(script);
        break;
    case 1:
        take_bytes(script, mock.arena + take(script) * 4 + choice / 16, 1 + choice / 64);
        break;
    case 2:
        die(script);
        break;
    case 3:
        replace_request(script, request);
        break;
    case 4:
        read_request(script, *request);
        assetd_report_pool(script->client, *request, &(assetd_pool_report){.live = choice});
        break;
    case 5:
    case 6:
        call_world(script);
        break;
    case 7:
    case 8:
        read_events(script);
        break;
    case 9:
        mock.counters->generation += choice > 0xf0;
        __attribute__((fallthrough));
    case 10:
        exchange(script);
        break;
    case 11:
        call_stream(script);
        break;
    default:
        send_message(script);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!mock.path) {
        enter_scratch();
        mock_start(&mock, "mock.sock", ARENA_BYTES);
    }
    mock.counters->generation = 1;
    script script = {.at = data, .end = data + size};
    write_blueprint();
    REQUIRE(mock_connect(&mock, &script.client) == ASSETD_OK);
    REQUIRE(assetd_world_create(script.client, NULL, &script.world) == ASSETD_OK);
    script.requests[0] = assetd_acquire_blueprint(script.client, "c", NULL);
    exchange(&script);
    while (script.at < script.end)
        step(&script);
    exchange(&script);
    read_request(&script, script.requests[0]);
    assetd_world_destroy(script.world);
    assetd_disconnect(script.client);
    mock_die(&mock);
    return 0;
}
