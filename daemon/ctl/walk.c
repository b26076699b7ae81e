/* `assetctl walk`: plays a game that moves one focus, using only the public headers. */
#include "ctl/show.h"

#include <poll.h>

enum { LOOK_AGAIN_MS = 100 };

typedef struct walker {
    command *command;
    assetd_world *world;
    assetd_focus focus;
    bool as_json, with_tilemaps, a_cell_failed;
} walker;

static bool read_point(const char *text, double at[3]) {
    at[2] = 0;
    for (int i = 0; i < 3; i++) {
        text = command_number(text, &at[i]);
        if (!text || *text != ',')
            return text && !*text && i > 0;
        text++;
    }
    return false;
}

static bool read_arguments(walker *walker) {
    const command *command = walker->command;
    walker->with_tilemaps = command_option(command, "tilemaps");
    walker->as_json = command->json || walker->with_tilemaps || command_option(command, "events");
    for (char **point = command->operands; *point; point++)
        if (!read_point(*point, walker->focus.at))
            return command_complain(false, "\"%s\" is no option of walk, nor a point X,Y or X,Y,Z",
                                    *point);
    const char *radius = command_option(command, "radius");
    if (!radius)
        return command_complain(false, "walk needs --radius R");
    const char *rest = command_number(radius, &walker->focus.radius);
    if (!rest || *rest || walker->focus.radius < 0)
        return command_complain(false, "--radius takes a number from 0 up, not \"%s\"", radius);
    return true;
}

static bool print_json(const walker *walker, const assetd_world_event *event, const char *word,
                       const assetd_node *node) {
    bool spawns = event->kind == ASSETD_WORLD_SPAWN;
    bool has_map = walker->with_tilemaps && event->kind == ASSETD_WORLD_CELL_READY;
    assetd_client *client = walker->command->client;
    json_t *line = json_pack("{ssso}", "event", word, "cell", show_string(event->name));
    if ((node && json_object_set_new(line, "id", show_string(node->id)) != 0) ||
        (has_map &&
         json_object_set_new(line, "tilemap", walk_tilemap_describe(client, event->cell)) != 0) ||
        (spawns && !walk_node_describe(line, client, event->cell, event->node))) {
        json_decref(line);
        line = NULL;
    }
    return show_json(line);
}

static void print_words(const assetd_world_event *event, const char *word,
                        const assetd_node *node) {
    printf("  %-10s %s", word, show_text(event->name).text);
    if (node)
        printf(": %s", show_text(node->id).text);
    if (node && event->kind == ASSETD_WORLD_SPAWN) {
        const char *kind = *node->prefab ? node->prefab : node->class_name;
        if (*kind)
            printf(" (%s)", show_text(kind).text);
        printf(" at %.10g,%.10g", node->at[0], node->at[1]);
        if (node->dimensions == 3)
            printf(",%.10g", node->at[2]);
    }
    putchar('\n');
}

static bool print(const walker *walker, const assetd_world_event *event, const char *word) {
    assetd_node read = {0}, *node = NULL;
    if (event->kind == ASSETD_WORLD_SPAWN || event->kind == ASSETD_WORLD_DESPAWN) {
        node = &read;
        if (!command_check(walker->command, assetd_blueprint_node(walker->command->client,
                                                                  event->cell, event->node, node)))
            return false;
    }
    if (walker->as_json)
        return print_json(walker, event, word, node);
    print_words(event, word, node);
    return true;
}

static bool handle(walker *walker, const assetd_world_event *event) {
    switch (event->kind) {
    case ASSETD_WORLD_CELL_READY:
        return print(walker, event, "cell_ready");
    case ASSETD_WORLD_SPAWN:
        return print(walker, event, "spawn");
    case ASSETD_WORLD_DESPAWN:
        return print(walker, event, "despawn");
    case ASSETD_WORLD_CELL_GONE:
        return print(walker, event, "cell_gone");
    case ASSETD_WORLD_CELL_LEAVING:
        return command_check(walker->command, assetd_cell_confirm(walker->world, event->cell));
    case ASSETD_WORLD_CELL_FAILED:
        walker->a_cell_failed = true;
        return *event->name
                   ? command_complain(true, "cell %s failed: %s", event->name, event->message)
                   : command_complain(true, "%s", event->message);
    default:
        return true;
    }
}

static bool settle(walker *walker) {
    struct pollfd work = {.fd = assetd_descriptor(walker->command->client), .events = POLLIN};
    while (command_pump(walker->command)) {
        bool had_events = false;
        for (assetd_world_event event = {0}; assetd_world_next_event(walker->world, &event);) {
            if (!handle(walker, &event))
                return false;
            had_events = true;
        }
        if (fflush(stdout) != 0)
            return false;
        assetd_status status = assetd_world_status(walker->world);
        if (status != ASSETD_PENDING)
            return command_check(walker->command, status);
        if (!had_events)
            poll(&work, 1, LOOK_AGAIN_MS);
    }
    return false;
}

static bool walk(walker *walker) {
    const command *command = walker->command;
    for (char **point = command->operands; *point; point++) {
        read_point(*point, walker->focus.at);
        if (!walker->as_json)
            printf("at %s\n", show_text(*point).text);
        if (!command_check(command, assetd_focus_set(walker->world, 0, &walker->focus)) ||
            !settle(walker))
            return false;
    }
    if (!walker->as_json)
        printf("leaving\n");
    return command_check(command, assetd_focus_remove(walker->world, 0)) && settle(walker);
}

int command_walk(command *command) {
    walker walker = {.command = command};
    if (!read_arguments(&walker))
        return COMMAND_MISUSED;
    assetd_world_options options = {
        .grace_ms = -1, .lookahead_ms = -1, .layer = command_option(command, "layer")};
    if (!command_connect(command) ||
        !command_check(command, assetd_set_tilemaps(command->client, walker.with_tilemaps)) ||
        !command_check(command, assetd_world_create(command->client, &options, &walker.world)))
        return COMMAND_FAILED;
    bool walked = walk(&walker);
    assetd_world_destroy(walker.world);
    return walked && !walker.a_cell_failed ? COMMAND_DONE : COMMAND_FAILED;
}
