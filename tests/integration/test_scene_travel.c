/* Random play on a server and its clients, against a model world that never unloads.
 *
 * Play goes on while cells and objects are on their way in and out. Now and then everything
 * settles, and each side must then have exactly the model's objects for the cells that it holds.
 * $FIRST_SEED chooses other seeds. */
#include "base/array.h"
#include "support/images.h"
#include "support/stage.h"

#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 3, CELL_WIDTH = 100, MAPPED_PER_CELL = 4, SIDES = 3, MAX_THINGS = 64, TURNS = 400 };

typedef struct thing {
    int32_t uid, synced, plain, secret, unsaved;
    assetd_object target;
    assetd_asset skin, face, badge;
    const char *motto, *chant;
    int argument; /* not declared */
} thing;

/* Things are named by uid, and 0 is none. */
typedef struct model_thing {
    bool alive, off, component_off;
    int parent, cell, target; /* `cell` counts for a root, and is -1 for none */
    double x;
    int32_t synced, plain, secret;
    int argument, motto, chant, badge; /* 0 is none, or what was authored */
    const char *skin;
} model_thing;

typedef struct model_world {
    model_thing things[MAX_THINGS];
    int count;
} model_world;

typedef struct side {
    assetd_client *client;
    assetd_scene *scene;
    assetd_type type;
    bool holds[CELLS];
    bool is_fresh; /* nothing has been edited since it joined */
    assetd_object objects[MAX_THINGS];
    int updates[MAX_THINGS];
} side;

static side sides[SIDES], *const server = sides;
static model_world model, first_model, saved_model;
static void *saved;
static size_t saved_bytes;
static assetd_prefab prefabs[2];
static assetd_asset badges[4]; /* the server's own handles, to what no prefab needs */
static bool was_reset;         /* since the last settling: a cell's objects may be from before */
static uint64_t seed, random_state;
static int turn, awake_count;

#define EXPECT(condition, uid)                                                                     \
    ((condition) ? (void)0                                                                         \
                 : test_fail(__FILE__, __LINE__, "seed %d, turn %d, side %d, thing %d: %s",        \
                             (int)seed, turn, (int)(side - sides), uid, #condition))

static int pick(int count) {
    return (int)(random_next(&random_state) % (uint64_t)count);
}

/* Each cell has a chest with a lid, an item with an asset from the map, and an object with no
 * prefab. */
static const char *manifest(void) {
    const char *cells = "";
    model = (model_world){.count = 1};
    for (int cell = 0; cell < CELLS; cell++) {
        int uid = model.count, x = cell * CELL_WIDTH + 5;
        cells = format(
            "%s%s'c%d': {'min': [%d, 0], 'max': [%d, 9], 'objects': ["
            "{'id': 'chest', 'prefab': 'chest%d', 'at': [%d, 0]},"
            "{'id': 'item', 'prefab': 'orc', 'at': [%d, 0], 'components': {'thing': {'uid': %d,"
            " 'face': {'asset': 'face.png'},"
            " 'synced': 5, 'skin': {'asset': 'map'}, 'target': {'object': 'chest/lid'}}}},"
            "{'id': 'bare', 'at': [%d, 0], 'components': {'thing': {'uid': %d, 'motto': 'hi',"
            " 'skin': {'asset': 'skin'}, 'target': {'object': 'item'}}}}]}",
            cells, cell > 0 ? "," : "", cell, cell * CELL_WIDTH, (cell + 1) * CELL_WIDTH, cell, x,
            x, uid + 2, x, uid + 3);
        model_thing plain = {.alive = true, .cell = cell, .x = x, .skin = "green"},
                    *added = &model.things[uid];
        for (int i = 0; i < MAPPED_PER_CELL; i++)
            model.things[model.count++] = plain;
        added[0].target = added[2].target = uid + 1;
        added[1].parent = added[1].target = uid;
        added[1].x = 1;
        added[2].synced = 5;
        added[2].skin = "hills";
        added[3].target = uid + 2;
    }
    const char *text =
        "'orc': {'components': {'thing': {'motto': 'hi', 'skin': {'asset': 'skin'}}}}";
    for (int i = 0; i <= CELLS; i++)
        text = format("%s, 'chest%d': {'components': {'thing': {'uid': %d, 'motto': 'hi', 'skin': "
                      "{'asset': 'skin'},"
                      " 'target': {'object': 'lid'}}}, 'children': [{'id': 'lid', 'prefab': 'orc', "
                      "'at': [1, 0],"
                      " 'components': {'thing': {'uid': %d, 'target': {'object': ''}}}}]}",
                      text, i, i * MAPPED_PER_CELL + 1, i * MAPPED_PER_CELL + 2);
    first_model = model;
    return format("'prefabs': {%s}, 'cells': {%s}", text, cells);
}

/* The sides */

static void count_awake(const assetd_call *call) {
    awake_count += call != NULL;
}

static void count_destroy(const assetd_call *call) {
    awake_count -= call != NULL;
}

static void count_update(const assetd_call *call) {
    ((side *)call->user)->updates[((thing *)call->self)->uid]++;
}

static void take_argument(const assetd_call *call) {
    ((thing *)call->self)->argument = call->arguments ? *(const int *)call->arguments : 0;
}

static void refuse_problems(const assetd_scene_event *event) {
    if (event->status != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "seed %d, turn %d: %s", (int)seed, turn, event->message);
}

static void hold(side *side, int cell, bool held) {
    side->holds[cell] = held;
    REQUIRE((held ? assetd_level_load : assetd_level_unload)(assetd_scene_world(side->scene),
                                                             format("c%d", cell)) == ASSETD_OK);
}

/* The last few have no authored values, so a build may lack them. */
enum { OPTIONAL_FIELDS = 4 };
static const assetd_field fields[] = {ASSETD_FIELD(thing, uid, I32, 0),
                                      ASSETD_FIELD(thing, synced, I32, ASSETD_FIELD_SYNCED),
                                      ASSETD_FIELD(thing, unsaved, I32, ASSETD_FIELD_NOT_SAVED),
                                      ASSETD_FIELD(thing, target, OBJECT, ASSETD_FIELD_SYNCED),
                                      ASSETD_FIELD(thing, skin, ASSET, 0),
                                      ASSETD_FIELD(thing, face, ASSET, 0),
                                      ASSETD_FIELD(thing, motto, TEXT, 0),
                                      ASSETD_FIELD(thing, plain, I32, 0),
                                      ASSETD_FIELD(thing, secret, I32, ASSETD_FIELD_SERVER_ONLY),
                                      ASSETD_FIELD(thing, badge, ASSET, ASSETD_FIELD_SYNCED),
                                      ASSETD_FIELD(thing, chant, TEXT, ASSETD_FIELD_SYNCED)};

/* The options are the defaults, but for budgets that stop the work at every kind of step. */
static void open_side(side *side) {
    assetd_scene_options options = {.role =
                                        side == server ? ASSETD_ROLE_SERVER : ASSETD_ROLE_CLIENT,
                                    .activation_steps = 3 + (uint32_t)pick(40),
                                    .teardown_steps = 2 + (uint32_t)pick(4),
                                    .on_event = refuse_problems};
    assetd_component_desc desc = {.name = "thing",
                                  .size = sizeof(thing),
                                  .user = side,
                                  .fields = fields,
                                  .field_count = COUNT_OF(fields),
                                  .awake = count_awake,
                                  .spawn_server = take_argument,
                                  .spawn_client = take_argument,
                                  .destroy = count_destroy,
                                  .update = count_update};
    assetd_scene_destroy(side->scene);
    REQUIRE(assetd_scene_create(side->client, &options, &side->scene) == ASSETD_OK);
    REQUIRE(assetd_register(side->scene, &desc, &side->type) == ASSETD_OK);
    for (int cell = 0; cell < CELLS; cell++)
        if (side->holds[cell])
            hold(side, cell, true);
    for (int i = 0; side == server && i < 2; i++)
        prefabs[i] = assetd_prefab_acquire(side->scene, i == 0 ? "orc" : format("chest%d", CELLS));
}

static void send_to(side *first, side *end, assetd_record_kind kind) {
    const void *bytes;
    size_t size;
    REQUIRE(assetd_record_export(server->scene, kind, &bytes, &size) == ASSETD_OK);
    for (side *side = first; side < end; side++)
        EXPECT(assetd_record_apply(side->scene, bytes, size) == ASSETD_OK, 0);
}

static void join(side *side) {
    if (!side->scene || pick(2))
        open_side(side);
    send_to(side, side + 1, ASSETD_RECORD_JOIN);
    side->is_fresh = true;
}

/* A question is answered after all that was asked before it, so the daemon keeps up with the
 * frames. */
static bool frame_settles(side *side) {
    REQUIRE(assetd_frame(side->scene, 0) == ASSETD_OK);
    assetd_pump(side->client, 0);
    assetd_find_cell(side->client, "c0");
    return assetd_scene_status(side->scene) == ASSETD_OK;
}

static void note_object(const assetd_call *call) {
    side *side = call->user;
    int uid = ((thing *)call->self)->uid;
    assetd_object_info info;
    assetd_blueprint cell;
    REQUIRE(assetd_object_read(call->scene, call->object, &info) == ASSETD_OK);
    if (was_reset && info.cell.id != 0 &&
        (assetd_blueprint_read(side->client, info.cell, &cell) != ASSETD_OK ||
         assetd_cell_status(call->scene, cell.name, NULL) != ASSETD_OK))
        return;
    EXPECT(uid > 0 && uid < model.count && side->objects[uid].id == 0, uid);
    side->objects[uid] = call->object;
}

static void find_objects(side *side) {
    memset(side->objects, 0, sizeof side->objects);
    REQUIRE(assetd_visit(side->scene, side->type, note_object, side) == ASSETD_OK);
}

/* Comparing */

static int root_of(int uid) {
    while (model.things[uid].parent)
        uid = model.things[uid].parent;
    return uid;
}

static bool is_enabled(int uid) {
    return uid == 0 || (!model.things[uid].off && is_enabled(model.things[uid].parent));
}

static bool has_bytes(const side *side, assetd_asset asset, const char *wanted) {
    const void *bytes;
    size_t size;
    return assetd_view(side->client, asset, &bytes, &size) == ASSETD_OK && size == strlen(wanted) &&
           memcmp(bytes, wanted, size) == 0;
}

static bool is_image(const side *side, assetd_asset asset, uint32_t width) {
    assetd_image image;
    return assetd_view_image(side->client, asset, &image) == ASSETD_OK && image.width == width;
}

static void compare_borrowed(const side *side, const thing *self, int uid) {
    const model_thing *wanted = &model.things[uid];
    EXPECT(has_bytes(side, self->skin, wanted->skin), uid);
    EXPECT(*wanted->skin == 'h' ? is_image(side, self->face, 2) : self->face.id == 0, uid);
    EXPECT(wanted->badge == 0 ? self->badge.id == 0
           : wanted->badge == 1
               ? is_image(side, self->badge, 3)
               : has_bytes(side, self->badge, wanted->badge == 2 ? "golden" : "old"),
           uid);
    EXPECT(strcmp(self->motto, wanted->motto ? format("%d", wanted->motto) : "hi") == 0, uid);
    EXPECT(strcmp(self->chant, wanted->chant ? format("%d", wanted->chant) : "") == 0, uid);
}

static void compare_thing(side *side, int uid, int cell) {
    const model_thing *wanted = &model.things[uid];
    const thing *self = assetd_component(side->scene, side->objects[uid], side->type);
    assetd_object_info info;
    assetd_asset lease = {0};
    REQUIRE(assetd_object_read(side->scene, side->objects[uid], &info) == ASSETD_OK);
    EXPECT(cell < 0 || assetd_cell_status(side->scene, format("c%d", cell), &lease) == ASSETD_OK,
           uid);
    EXPECT(info.cell.id == lease.id, uid);
    EXPECT(info.parent.id == side->objects[wanted->parent].id, uid);
    EXPECT(info.at[0] == wanted->x, uid);
    EXPECT(info.enabled == is_enabled(uid), uid);
    EXPECT(side->updates[uid] == (is_enabled(uid) && !wanted->component_off), uid);
    EXPECT(self->synced == wanted->synced, uid);
    EXPECT(self->secret == (side == server ? wanted->secret : 0), uid);
    EXPECT(self->plain == wanted->plain || (side != server && !side->is_fresh), uid);
    assetd_object target = side->objects[wanted->target];
    EXPECT(target.id != 0 ? self->target.id == target.id : !assetd_alive(side->scene, self->target),
           uid);
    EXPECT(self->argument == wanted->argument, uid);
    compare_borrowed(side, self, uid);
}

static void settle_and_compare(void) {
    for (side *side = sides; side < sides + SIDES; side++) {
        PUMP_UNTIL(side->client, frame_settles(side));
        if (side == server)
            send_to(sides + 1, sides + SIDES, ASSETD_RECORD_CHANGES);
        was_reset = false;
        memset(side->updates, 0, sizeof side->updates);
        frame_settles(side);
        find_objects(side);
        for (int uid = 1; uid < model.count; uid++) {
            int cell = model.things[root_of(uid)].cell;
            bool is_here = model.things[uid].alive && (cell < 0 || side->holds[cell]);
            EXPECT((side->objects[uid].id != 0) == is_here, uid);
            if (is_here)
                compare_thing(side, uid, cell);
        }
    }
}

/* Playing */

static bool is_active(int cell) {
    return assetd_cell_status(server->scene, format("c%d", cell), NULL) == ASSETD_OK;
}

static int cell_at(double x, int otherwise) {
    int cell = (int)x / CELL_WIDTH;
    return cell < CELLS && is_active(cell) ? cell : otherwise;
}

/* A thing that is in play on the server, or 0. */
static int pick_thing(void) {
    for (int tries = 0; tries < 8; tries++) {
        int uid = pick(model.count);
        if (server->objects[uid].id != 0)
            return uid;
    }
    return 0;
}

static bool descends(int uid, int ancestor) {
    return uid != 0 && (uid == ancestor || descends(model.things[uid].parent, ancestor));
}

/* A move may be refused only while a cell is on its way in or out. */
static bool moved(assetd_status status) {
    side *side = server;
    EXPECT(status == ASSETD_OK || ((status == ASSETD_PENDING || status == ASSETD_STALE) &&
                                   assetd_scene_status(side->scene) != ASSETD_OK),
           0);
    return status == ASSETD_OK;
}

static void move(int uid) {
    model_thing *own = &model.things[uid];
    double x = pick((CELLS + 1) * CELL_WIDTH);
    if (!moved(assetd_move(server->scene, server->objects[uid], (double[3]){x})))
        return;
    own->x = x;
    if (!own->parent && own->cell >= 0)
        own->cell = cell_at(x, own->cell);
}

static void set_parent(int uid, int parent) {
    model_thing *own = &model.things[uid], root = model.things[root_of(uid)];
    assetd_status status =
        assetd_set_parent(server->scene, server->objects[uid], server->objects[parent]);
    if (descends(parent, uid)) {
        REQUIRE(status != ASSETD_OK);
    } else if (moved(status) && (parent == 0 || parent != own->parent)) {
        own->parent = parent;
        own->x = parent ? 0 : root.x;
        own->cell = cell_at(root.x, root.cell);
    }
}

static void edit(int uid) {
    model_thing *own = &model.things[uid];
    thing *self = assetd_component(server->scene, server->objects[uid], server->type);
    static char chants[MAX_THINGS][16];
    int choice = pick(11);
    if (choice == 0)
        own->synced = self->synced = pick(6);
    if (choice == 1)
        own->plain = self->plain = pick(3);
    if (choice == 2)
        own->secret = self->secret = self->unsaved = pick(3);
    if (choice == 3)
        REQUIRE(assetd_enable(server->scene, server->objects[uid], !(own->off = !own->off)) ==
                ASSETD_OK);
    if (choice == 4)
        REQUIRE(assetd_enable_component(server->scene, server->objects[uid], server->type,
                                        !(own->component_off = !own->component_off)) == ASSETD_OK);
    if (choice == 5 || choice == 6)
        self->badge = badges[own->badge = pick(COUNT_OF(badges))];
    if (choice == 7 || choice == 8) {
        snprintf(chants[uid], sizeof *chants, "%d", own->chant = 1 + pick(3));
        self->chant = chants[uid];
    }
    if (choice >= 9) {
        own->target = pick_thing();
        self->target = server->objects[own->target];
    }
    for (int i = 0; i < SIDES; i++)
        sides[i].is_fresh &= choice != 1;
}

static void spawn(int parent) {
    int which = pick(2), uid = model.count, cell = pick(CELLS + 1) - 1;
    int argument = pick(3), motto = 1 + pick(1000);
    static char one_buffer[16];
    snprintf(one_buffer, sizeof one_buffer, "%d", motto);
    assetd_spawn_options options = {
        .at = {7},
        .parent = server->objects[parent],
        .arguments = argument ? &argument : NULL,
        .argument_bytes = argument ? sizeof argument : 0,
        .values =
            &(assetd_field_value){.type = server->type, .field = "motto", .value = one_buffer},
        .value_count = 1};
    assetd_object root, lid;
    if (uid + 2 > MAX_THINGS || assetd_prefab_status(server->scene, prefabs[which]) != ASSETD_OK ||
        (!parent && cell >= 0 &&
         assetd_cell_status(server->scene, format("c%d", cell), &options.cell) != ASSETD_OK))
        return;
    REQUIRE(assetd_spawn(server->scene, prefabs[which], &options, &root) == ASSETD_OK);
    ((thing *)assetd_component(server->scene, root, server->type))->uid = uid;
    model.things[model.count++] = (model_thing){.alive = true,
                                                .parent = parent,
                                                .cell = cell,
                                                .x = 7,
                                                .argument = argument,
                                                .motto = motto,
                                                .skin = "green",
                                                .target = which ? uid + 1 : 0};
    if (which == 0)
        return;
    REQUIRE(assetd_find_child(server->scene, root, "lid", &lid) == ASSETD_OK);
    ((thing *)assetd_component(server->scene, lid, server->type))->uid = uid + 1;
    model.things[model.count++] = (model_thing){
        .alive = true, .parent = uid, .x = 1, .argument = argument, .skin = "green", .target = uid};
}

static void despawn(int uid) {
    REQUIRE(assetd_despawn(server->scene, server->objects[uid]) == ASSETD_OK);
    for (int i = 1; i < model.count; i++)
        model.things[i].alive &= !descends(i, uid);
}

static void keep_save(assetd_scene *scene) {
    const void *bytes;
    REQUIRE(assetd_record_export(scene, ASSETD_RECORD_SAVE, &bytes, &saved_bytes) == ASSETD_OK);
    REQUIRE((saved = realloc(saved, saved_bytes)));
    memcpy(saved, bytes, saved_bytes);
}

static void save(void) {
    keep_save(server->scene);
    saved_model = model;
}

/* A build that lacks some fields loads the save, visits some cells, and saves again. */
static void save_in_another_build(void) {
    side other = {.client = server->client};
    assetd_component_desc desc = {.name = "thing",
                                  .size = sizeof(thing),
                                  .fields = fields,
                                  .field_count =
                                      COUNT_OF(fields) - 1 - (size_t)pick(OPTIONAL_FIELDS)};
    REQUIRE(assetd_scene_create(other.client, NULL, &other.scene) == ASSETD_OK);
    REQUIRE(assetd_register(other.scene, &desc, NULL) == ASSETD_OK);
    REQUIRE(assetd_record_apply(other.scene, saved, saved_bytes) == ASSETD_OK);
    for (int i = 0; i < CELLS + 1; i++) {
        hold(&other, i % CELLS, i < CELLS);
        PUMP_UNTIL(other.client, frame_settles(&other));
    }
    keep_save(other.scene);
    assetd_scene_destroy(other.scene);
}

static void load(void) {
    int choice = pick(6);
    if (choice == 0)
        open_side(server);
    if (choice >= 4)
        save_in_another_build();
    REQUIRE((choice == 1 ? assetd_record_reset(server->scene)
                         : assetd_record_apply(server->scene, saved, saved_bytes)) == ASSETD_OK);
    model = choice == 1 ? first_model : saved_model;
    was_reset = true;
    for (int i = 1; choice == 0 && i < SIDES; i++)
        join(&sides[i]);
}

static void take_turn(void) {
    find_objects(server);
    int choice = pick(100), uid = pick_thing(), cell = pick(CELLS);
    side *side = &sides[pick(SIDES)];
    if (choice < 14 && uid)
        move(uid);
    else if (choice < 28 && uid)
        set_parent(uid, pick(2) ? pick_thing() : 0);
    else if (choice < 46 && uid)
        edit(uid);
    else if (choice < 52)
        spawn(pick(3) ? 0 : uid);
    else if (choice < 54 && uid)
        despawn(uid);
    else if (choice < 68)
        hold(side, cell, !side->holds[cell]);
    else if (choice < 71)
        save();
    else if (choice < 73)
        load();
    else if (choice < 75 && side != server)
        join(side);
    else if (choice < 82)
        send_to(sides + 1, sides + SIDES, ASSETD_RECORD_CHANGES);
    else if (choice < 95)
        for (int frames = pick(6); frames >= 0; frames--)
            frame_settles(side);
    else
        settle_and_compare();
}

TEST_CASES(random_play_agrees_with_a_world_that_never_unloads, 8) {
    seed = (getenv("FIRST_SEED") ? strtoull(getenv("FIRST_SEED"), NULL, 10) : 1) + (uint64_t)_i;
    random_state = seed * 7919;
    enter_scratch();
    write_text("content/medal", "golden");
    free(save_image("content/face.png", make_png((png_plan){.width = 2, .height = 2})).pixels);
    free(save_image("content/flag.png", make_png((png_plan){.width = 3, .height = 2})).pixels);
    stage_start_daemon_here(manifest(), "");
    for (side *side = sides; side < sides + SIDES; side++) {
        *side = (struct side){.client = daemon_connect(&stage.daemon), .holds = {true, true}};
        REQUIRE(assetd_set_delivery(side->client, ASSETD_DELIVER_DECODED, 0) == ASSETD_OK);
        (side == server ? open_side : join)(side);
    }
    badges[1] = assetd_acquire_image(server->client, "flag.png", NULL);
    badges[2] = assetd_acquire(server->client, "medal", NULL);
    badges[3] = assetd_acquire_range(server->client, "medal", 1, 3, NULL);
    for (size_t i = 1; i < COUNT_OF(badges); i++)
        REQUIRE(assetd_wait(server->client, badges[i], -1) == ASSETD_OK);
    save();
    settle_and_compare();
    for (turn = 0; turn < TURNS; turn++)
        take_turn();
    for (int i = 0; i < SIDES * CELLS; i++)
        if (!sides[i / CELLS].holds[i % CELLS])
            hold(&sides[i / CELLS], i % CELLS, true);
    settle_and_compare();
    for (side *side = sides; side < sides + SIDES; side++)
        assetd_scene_destroy(side->scene);
    REQUIRE(awake_count == 0);
    for (side *side = sides; side < sides + SIDES; side++) {
        assetd_pump(side->client, 0);
        assetd_disconnect(side->client);
    }
    free(saved);
    stage_stop();
}
