/* A world that remembers, on a server and its clients.
 *
 * The hero loots a chest, carries a sword to the next cell and drops it, and is chased across the
 * border. The hero then walks on until all of that unloads, and the game is saved. A new process
 * loads it, and the hero walks back. A real game would send the bytes over a network. */
#include "example.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct purse {
    int32_t gold;
} purse;

typedef struct hunter {
    assetd_object prey;
} hunter;

typedef struct look {
    assetd_asset picture;
} look;

typedef struct side {
    assetd_scene *scene;
    assetd_type purse, hunter, look, hero, torch;
} side;

static side sides[4], *const server = sides;
static int side_count;
static assetd_prefab torches;

static assetd_object_info info_of(assetd_scene *scene, assetd_object object) {
    assetd_object_info info;
    check(assetd_object_read(scene, object, &info));
    return info;
}

static void give_torch(const assetd_call *call) {
    if (!call->restored)
        check(assetd_spawn(call->scene, torches, &(assetd_spawn_options){.parent = call->object},
                           NULL));
}

/* An orc follows ten paces behind, and gives up when its prey is far ahead. */
static void hunt(const assetd_call *call) {
    assetd_object prey = ((const hunter *)call->self)->prey;
    if (!assetd_alive(call->scene, prey))
        return;
    double from = info_of(call->scene, call->object).at[0],
           to = info_of(call->scene, prey).at[0] - 10;
    if (to > from && to < from + 25)
        check(assetd_move(call->scene, call->object, (double[3]){to}));
}

static assetd_type add_type(assetd_scene *scene, assetd_component_desc desc) {
    assetd_type type;
    desc.field_count = desc.fields != NULL;
    check(assetd_register(scene, &desc, &type));
    return type;
}

static void add_side(assetd_scene *scene) {
    static const assetd_field gold = ASSETD_FIELD(purse, gold, I32, ASSETD_FIELD_SYNCED);
    static const assetd_field prey = ASSETD_FIELD(hunter, prey, OBJECT, ASSETD_FIELD_SYNCED);
    static const assetd_field picture = ASSETD_FIELD(look, picture, ASSET, 0);
    side *added = &sides[side_count++];
    added->scene = scene;
    added->purse = add_type(
        scene, (assetd_component_desc){.name = "purse", .size = sizeof(purse), .fields = &gold});
    added->hunter =
        add_type(scene, (assetd_component_desc){.name = "hunter",
                                                .size = sizeof(hunter),
                                                .fields = &prey,
                                                .update = added == server ? hunt : NULL});
    added->hero =
        add_type(scene, (assetd_component_desc){.name = "hero", .spawn_server = give_torch});
    added->torch = add_type(scene, (assetd_component_desc){.name = "torch"});
    /* The server draws nothing. */
    if (added != server)
        added->look = add_type(
            scene,
            (assetd_component_desc){.name = "look", .size = sizeof(look), .fields = &picture});
}

static void send(assetd_record_kind kind, const side *first) {
    const void *bytes;
    size_t size;
    check(assetd_record_export(server->scene, kind, &bytes, &size));
    for (const side *to = first; to < sides + side_count; to++)
        check(assetd_record_apply(to->scene, bytes, size));
}

static void join(void) {
    assetd_scene_options options = {.role = ASSETD_ROLE_CLIENT, .grace_ms = -1};
    assetd_scene *scene;
    check(assetd_scene_create(example_client(), &options, &scene));
    add_side(scene);
    send(ASSETD_RECORD_JOIN, &sides[side_count - 1]);
}

static void open_game(int argc, char **argv) {
    assetd_scene_options options = {
        .role = ASSETD_ROLE_SERVER, .ignore_unknown_components = true, .grace_ms = -1};
    add_side(example_open_with(argc, argv, &options));
    join();
    join();
}

static void close_game(void) {
    while (--side_count > 0)
        assetd_scene_destroy(sides[side_count].scene);
    example_close(server->scene);
}

typedef struct census {
    int count;
    assetd_object last;
} census;

static void count(const assetd_call *call) {
    census *found = call->user;
    *found = (census){found->count + 1, call->object};
}

static census all_with(const side *side, assetd_type type) {
    census found = {0};
    check(assetd_visit(side->scene, type, count, &found));
    return found;
}

static assetd_object from_west(const side *side, const char *id) {
    assetd_object found;
    check(assetd_find(side->scene, "west", id, &found));
    return found;
}

/* Moves the hero, and runs one tick on every side with the cells within `radius`. */
static void walk_to(double x, double radius) {
    assetd_focus focus = {.at = {x}, .radius = radius};
    check(assetd_move(server->scene, all_with(server, server->hero).last, focus.at));
    for (const side *side = sides; side < sides + side_count; side++) {
        check(assetd_focus_set(assetd_scene_world(side->scene), 0, &focus));
        check(assetd_frame(side->scene, FRAME_NS));
        example_settle(side->scene);
        if (side == server)
            send(ASSETD_RECORD_CHANGES, server + 1);
    }
}

static const char *cell_of(const side *side, assetd_object object) {
    assetd_blueprint cell;
    check(assetd_blueprint_read(example_client(), info_of(side->scene, object).cell, &cell));
    return cell.name;
}

static void describe(const side *side, char *text, size_t size) {
    assetd_object hero = all_with(side, side->hero).last, sword = from_west(side, "sword"),
                  orc = from_west(side, "orc");
    const purse *chest = assetd_component(side->scene, from_west(side, "chest"), side->purse);
    const purse *pocket = assetd_component(side->scene, hero, side->purse);
    const hunter *mind = assetd_component(side->scene, orc, side->hunter);
    if (side != server)
        check(assetd_view(example_client(),
                          ((look *)assetd_component(side->scene, sword, side->look))->picture, NULL,
                          NULL));
    snprintf(text, size,
             "the chest has %d gold; the hero has %d gold and %d torch; the sword lies at %g in "
             "%s; the orc is at %g in %s, %s",
             (int)chest->gold, (int)pocket->gold, all_with(side, side->torch).count,
             info_of(side->scene, sword).at[0], cell_of(side, sword),
             info_of(side->scene, orc).at[0], cell_of(side, orc),
             mind->prey.id == hero.id ? "after the hero" : "at rest");
}

static void tell(const char *when) {
    char truth[256], seen[256];
    describe(server, truth, sizeof truth);
    printf("%s, on %d sides: %s\n", when, side_count, truth);
    for (const side *side = server + 1; side < sides + side_count; side++) {
        describe(side, seen, sizeof seen);
        if (strcmp(seen, truth) != 0)
            printf("but a client sees: %s\n", seen);
    }
}

static uint64_t most_objects(void) {
    uint64_t most = 0;
    for (const side *side = sides; side < sides + side_count; side++) {
        assetd_scene_info info;
        check(assetd_scene_read(side->scene, &info));
        most = info.objects > most ? info.objects : most;
    }
    return most;
}

static void play(FILE *saved_game) {
    assetd_scene *scene = server->scene;
    assetd_object hero;
    torches = example_prefab(scene, "torch");
    check(assetd_spawn(scene, example_prefab(scene, "hero"), NULL, &hero));
    walk_to(10, 30);
    purse *chest = assetd_component(scene, from_west(server, "chest"), server->purse);
    ((purse *)assetd_component(scene, hero, server->purse))->gold += chest->gold;
    chest->gold = 0;
    assetd_object sword = from_west(server, "sword");
    check(assetd_set_parent(scene, sword, hero));
    ((hunter *)assetd_component(scene, from_west(server, "orc"), server->hunter))->prey = hero;
    /* At 140 the west unloads, with the orc in mid-chase and the sword in the hero's hand. */
    for (int x = 20; x <= 150; x += 10)
        walk_to(x, 30);
    check(assetd_set_parent(scene, sword, (assetd_object){0}));
    walk_to(150, 100);
    tell("after the chase");
    walk_to(1000, 30);
    printf("far away, each side has %d objects\n", (int)most_objects());
    const void *bytes;
    size_t size;
    check(assetd_record_export(scene, ASSETD_RECORD_SAVE, &bytes, &size));
    if (fwrite(bytes, 1, size, saved_game) != size)
        exit(1);
}

static void come_back(FILE *saved_game) {
    static char bytes[1 << 16];
    rewind(saved_game);
    check(assetd_record_apply(server->scene, bytes, fread(bytes, 1, sizeof bytes, saved_game)));
    example_settle(server->scene);
    walk_to(150, 30);
    join();
    walk_to(150, 100);
    tell("in a new process");
}

int main(int argc, char **argv) {
    FILE *saved_game = tmpfile();
    int status = 1;
    pid_t first = saved_game ? fork() : -1;
    if (first < 0 || (first > 0 && (waitpid(first, &status, 0) != first || status != 0)))
        return 1;
    open_game(argc, argv);
    (first == 0 ? play : come_back)(saved_game);
    close_game();
    return fclose(saved_game) != 0;
}
