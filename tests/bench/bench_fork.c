/* What assetd_fork costs a server that has a large world loaded, against a plain fork. */
#include "assetd_scene.h"
#include "base/array.h"
#include "base/buffer.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "support/daemon.h"

#include <unistd.h>

enum { COLUMNS = 40, CELLS = 1000, OBJECTS_A_CELL = 20, ASSET_BYTES = 4096, ROUNDS = 31 };

typedef struct body {
    int32_t points;
    assetd_asset ground;
    float rest[12];
} body;

static assetd_client *client;
static assetd_scene *scene;
static assetd_type type;
static size_t intact_count;

/* Each cell has an asset of its own, which its objects name. */
static void write_world(void) {
    buffer text = {0};
    buffer_printf(&text, "{\"version\": 1, \"cells\": {");
    for (int cell = 0; cell < CELLS; cell++) {
        int x = cell % COLUMNS, y = cell / COLUMNS;
        write_pattern(format("content/%d", cell), (uint64_t)cell, ASSET_BYTES);
        buffer_printf(&text, "%s\"c%d\": {\"min\": [%d, %d], \"max\": [%d, %d], \"objects\": [",
                      cell ? "," : "", cell, x, y, x + 1, y + 1);
        for (int i = 0; i < OBJECTS_A_CELL; i++)
            buffer_printf(&text,
                          "%s{\"id\": \"o%d\", \"components\": {\"body\": "
                          "{\"points\": %d, \"ground\": {\"asset\": \"%d\"}}}}",
                          i ? "," : "", i, cell, cell);
        buffer_printf(&text, "]}");
    }
    buffer_printf(&text, "}}");
    write_text("world.json", text.data);
    buffer_free(&text);
}

static void load_world(void) {
    static const assetd_field fields[] = {ASSETD_FIELD(body, points, I32, 0),
                                          ASSETD_FIELD(body, ground, ASSET, 0)};
    assetd_component_desc desc = {
        .name = "body", .size = sizeof(body), .fields = fields, .field_count = COUNT_OF(fields)};
    require_ok(client, assetd_scene_create(client, NULL, &scene));
    require_ok(client, assetd_register(scene, &desc, &type));
    require_ok(client,
               assetd_focus_set(assetd_scene_world(scene), 0, &(assetd_focus){.radius = 99}));
    while (assetd_scene_wait(scene, -1) == ASSETD_PENDING)
        require_ok(client, assetd_frame(scene, 0));
}

static void count_intact(const assetd_call *call) {
    const body *own = call->self;
    const void *bytes;
    intact_count += assetd_view(client, own->ground, &bytes, NULL) == ASSETD_OK &&
                    is_pattern(bytes, (uint64_t)own->points, ASSET_BYTES);
}

/* Until the call has returned in both processes. The child then checks every object's bytes. */
static double time_fork(bool is_plain) {
    static uint64_t *child_ns;
    child_ns = child_ns ? child_ns : shared_memory(sizeof *child_ns);
    uint64_t start_ns = stopwatch_now_ns();
    pid_t child = is_plain ? fork() : assetd_fork(client);
    uint64_t end_ns = stopwatch_now_ns();
    REQUIRE(child >= 0);
    if (child == 0) {
        *child_ns = end_ns;
        usleep(20000); /* so that it takes no core from its parent's call */
        REQUIRE(is_plain || assetd_find_cell(client, "c0") == ASSETD_OK);
        assetd_visit(scene, type, count_intact, NULL);
        _exit(intact_count != (size_t)CELLS * OBJECTS_A_CELL);
    }
    await_success(child);
    PUMP_UNTIL(client, status_number(client, "clients") == 1);
    return in_ms(MAX(end_ns, *child_ns) - start_ns);
}

int main(void) {
    enter_scratch();
    if (!bench_wants("fork"))
        return 0;
    write_world();
    client = launch(
        &(daemon_plan){.mounts = (const char *[]){"content", NULL}, .manifest = "world.json"});
    load_world();
    series ours = {0}, plain = {0};
    for (size_t lap = 0; lap < 2 * bench_rounds(ROUNDS); lap++) {
        bool is_plain = (lap + lap / 2) % 2;
        series_add(is_plain ? &plain : &ours, time_fork(is_plain));
    }
    figure("fork: 1,000 cells and 20,000 objects, more than a plain fork",
           series_median(&ours) - series_median(&plain), "ms", AT_MOST, 10, "%s ms against %s ms",
           series_text(&ours), series_text(&plain));
    assetd_scene_destroy(scene);
    assetd_disconnect(client);
    return 0;
}
