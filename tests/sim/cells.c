/* Games' worlds on a grid of cells: moving focus points, levels, and what each game is told. */
#include "sim/sim.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static box box_of(size_t cell) {
    size_t row = cell / GRID;
    double x = (double)(cell % GRID) * CELL_WIDTH, y = (double)row * CELL_WIDTH;
    return (box){{x, y, -INFINITY}, {x + CELL_WIDTH, y + CELL_WIDTH, INFINITY}};
}

static double distance_to(const focus *focus, size_t cell) {
    box box = box_of(cell);
    double x = focus->at[0] - MIN(MAX(focus->at[0], box.min[0]), box.max[0]);
    double y = focus->at[1] - MIN(MAX(focus->at[1], box.min[1]), box.max[1]);
    return sqrt(x * x + y * y);
}

static double distance_within(const client *client, size_t cell, bool with_margin) {
    double least = client->cells[cell].is_level ? 0 : INFINITY;
    for (size_t i = 0; i < FOCUS_POINTS; i++) {
        const focus *focus = &client->focus_points[i];
        if (client->has_focus[i] &&
            distance_to(focus, cell) <= focus->radius + (with_margin ? focus->margin : 0))
            least = MIN(least, distance_to(focus, cell));
    }
    return least;
}

double cells_distance(const client *client, size_t cell) {
    return distance_within(client, cell, false);
}

static request *create_for_cell(sim *sim, client *client, size_t cell, urgency urgency) {
    request *made = request_create(sim, client, sim->cell_sets[cell], urgency);
    made->cell = cell;
    return made;
}

static lease *open_cell(void *user, world *world, const char *name, urgency urgency) {
    sim *sim = user;
    if (one_in(sim, sim->setup.allocation_fault_odds))
        return NULL;
    client *owner = CONTAINER_OF(world, client, world);
    return &create_for_cell(sim, owner, strtoul(name, NULL, 10), urgency)->lease;
}

static void close_cell(void *sim, lease *lease) {
    request *closed = CONTAINER_OF(lease, request, lease);
    EXPECT(closed->client->cells[closed->cell].request != closed,
           "cell %zu is freed before its client confirms", closed->cell);
    request_destroy(sim, closed);
}

static void hear_leaving(sim *sim, client *client, request *sent) {
    known_cell *known = &client->cells[sent->cell];
    EXPECT(known->request == sent && !known->leaving, "cell %zu leaves out of order", sent->cell);
    EXPECT(client->unreviewed || cells_distance(client, sent->cell) > 0,
           "cell %zu is asked to leave, though it is a level or has a focus in it", sent->cell);
    EXPECT(client->unreviewed || isinf(distance_within(client, sent->cell, true)) ||
               needs_may_lack_room(sim, client),
           "cell %zu is asked to leave while in range, with room for all", sent->cell);
    known->leaving = true;
    known->confirm_ns = client->confirm_after_ns == NEVER_NS
                            ? NEVER_NS
                            : sim->now_ns + 1 + below(sim, client->confirm_after_ns);
    sim->counts.cells_left++;
}

static void tell(void *user, lease *lease) {
    sim *sim = user;
    request *sent = CONTAINER_OF(lease, request, lease);
    known_cell *known = &sent->client->cells[sent->cell];
    if (lease->cell && lease->cell->phase == CELL_LEAVING) {
        hear_leaving(sim, sent->client, sent);
        return;
    }
    EXPECT(!known->request, "cell %zu is ready, or fails, before it is gone", sent->cell);
    EXPECT(lease->cell ? sent->ready : sent->failed, "cell %zu is told too soon", sent->cell);
    known->failure = sent->ready ? ASSETD_OK : lease->status;
    sim->counts.cells_ready += sent->ready;
    if (sent->ready)
        known->request = sent;
    else
        request_destroy(sim, sent);
}

static void reviewed(void *sim, world *world) {
    (void)sim;
    CONTAINER_OF(world, client, world)->unreviewed = world->moved;
}

void cells_init(sim *sim) {
    indexed_cell *cells = sim_allocate(CELLS * sizeof *cells);
    for (size_t i = 0; i < CELLS; i++) {
        snprintf(sim->cell_names[i], sizeof sim->cell_names[i], "%zu", i);
        sim->cell_sets[i] = random_set(sim, 1 + below(sim, 4));
        cells[i] = (indexed_cell){.box = box_of(i), .name = sim->cell_names[i]};
    }
    EXPECT(cell_index_build(&sim->cell_index, cells, CELLS), "no atlas");
    worlds_host host = {sim, open_cell, close_cell, tell, reviewed};
    worlds_init(&sim->worlds, &host, &sim->store);
}

/* The client has this cell from an earlier daemon, in that daemon's memory. */
static void restore(sim *sim, client *client, size_t cell) {
    request *kept = create_for_cell(sim, client, cell, (urgency){.deadline_ns = NEVER_NS});
    client->cells[cell].request = kept;
    if (world_restore(&client->world, sim->cell_names[cell], &kept->lease, one_in(sim, 3)))
        return;
    client->cells[cell].request = NULL;
    request_destroy(sim, kept);
}

void cells_open(sim *sim, client *client) {
    world_open(&client->world, &sim->worlds, &client->account, &sim->cell_index);
    client->confirm_after_ns = 1;
    client->has_world = true;
}

static void open_at_random(sim *sim, client *client) {
    static const uint64_t confirm_ns[] = {1, 20 * NS_PER_MS, 20 * NS_PER_MS, 8 * NS_PER_S,
                                          NEVER_NS};
    cells_open(sim, client);
    client->world.priority = one_in(sim, 4) ? (int32_t)below(sim, 3) - 1 : 0;
    client->drops = one_in(sim, 3);
    client->world.grace_ns = below(sim, 3) * NS_PER_S / 2;
    client->world.lookahead_ns = below(sim, 3) * NS_PER_S;
    client->confirm_after_ns = confirm_ns[below(sim, COUNT_OF(confirm_ns))];
    if (one_in(sim, 4))
        restore(sim, client, below(sim, CELLS));
}

void cells_close(client *client) {
    for (size_t i = 0; i < CELLS; i++)
        client->cells[i] = (known_cell){0};
    for (size_t i = 0; i < FOCUS_POINTS; i++)
        client->has_focus[i] = false;
    while (client->has_world && !world_close_step(&client->world))
        continue;
    client->has_world = false;
}

void cells_set_focus(sim *sim, client *client, focus focus) {
    if (!world_set_focus(&client->world, &focus))
        return;
    client->focus_points[focus.id] = focus;
    client->has_focus[focus.id] = client->unreviewed = client->world.moved = true;
    loop_wake(sim, sim->now_ns);
}

/* Whole numbers, so that the model and the core agree on a cell at the very edge. */
static void move_focus(sim *sim, client *client, uint32_t id) {
    focus moved = client->focus_points[id];
    bool jumps = !client->has_focus[id] || one_in(sim, 8);
    if (jumps) {
        moved = (focus){.id = id,
                        .radius = (double)below(sim, one_in(sim, 4) ? 4 * CELL_WIDTH : CELL_WIDTH)};
        moved.margin = (double)below(sim, CELL_WIDTH / 2);
    }
    for (int axis = 0; axis < 2; axis++) {
        moved.velocity[axis] = (double)below(sim, CELL_WIDTH + 1) - CELL_WIDTH / 2.0;
        moved.at[axis] = jumps ? (double)below(sim, PLAYED_GRID * CELL_WIDTH)
                               : moved.at[axis] + moved.velocity[axis];
    }
    cells_set_focus(sim, client, moved);
}

void cells_set_level(sim *sim, client *client, size_t cell, bool on) {
    if (world_set_level(&client->world, sim->cell_names[cell], on))
        client->cells[cell].is_level = on;
    client->world.moved = client->unreviewed = true;
    loop_wake(sim, sim->now_ns);
}

static void confirm(known_cell *known) {
    cell_state *cell = known->request->lease.cell;
    known->request = NULL;
    known->leaving = false;
    cell_state_confirm(cell);
}

void cells_play(sim *sim, client *client) {
    client->unreviewed = true;
    if (!client->has_world)
        open_at_random(sim, client);
    uint64_t choice = below(sim, 20);
    uint32_t id = one_in(sim, 4);
    size_t cell = below(sim, CELLS);
    if (choice < 13) {
        move_focus(sim, client, id);
    } else if (choice < 15) {
        world_remove_focus(&client->world, id);
        client->has_focus[id] = false;
    } else if (choice < 18) {
        cells_set_level(sim, client, cell % 4, one_in(sim, 2));
    } else if (client->cells[cell].request) {
        confirm(&client->cells[cell]);
    }
    for (size_t i = 0; client->drops && i < CELLS; i++)
        for (size_t member = 0; client->cells[i].request && member < MOST_SET; member++)
            if (one_in(sim, 2))
                request_drop(sim, client->cells[i].request, member);
    world_apply(&client->world, 0, one_in(sim, 16));
}

void cells_confirm(sim *sim) {
    for (client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        for (size_t i = 0; each->has_world && i < CELLS; i++)
            if (each->cells[i].leaving && each->cells[i].confirm_ns <= sim->now_ns)
                confirm(&each->cells[i]);
}

uint64_t cells_next_confirm_ns(const sim *sim) {
    uint64_t next_ns = NEVER_NS;
    for (const client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        for (size_t i = 0; each->has_world && i < CELLS; i++)
            if (each->cells[i].leaving)
                next_ns = MIN(next_ns, each->cells[i].confirm_ns);
    return next_ns;
}

void cells_expect_settled(const sim *sim, const client *client) {
    const world_summary *told = &client->world.summary;
    bool unconfirmed = false;
    uint32_t wanted_count = 0, loaded_count = 0, unreadable_count = 0;
    for (size_t i = 0; i < CELLS; i++) {
        const known_cell *known = &client->cells[i];
        double distance = cells_distance(client, i);
        bool is_loaded = known->request && !known->leaving;
        unconfirmed |= known->leaving;
        EXPECT(!is_loaded || !isinf(distance_within(client, i, true)), "cell %zu never leaves", i);
        EXPECT(known->request || distance > 0 || known->failure,
               "cell %zu has a focus in it, and neither comes nor fails", i);
        EXPECT(is_loaded || known->is_level || distance >= told->complete_radius - 1e-9,
               "cell %zu is missing within the complete radius", i);
        wanted_count += !isinf(distance);
        loaded_count += is_loaded && !isinf(distance);
        unreadable_count += !known->request && known->failure && !isinf(distance);
    }
    EXPECT(told->wanted_count == wanted_count && told->loaded_count == loaded_count &&
               told->loaded_count + told->left_out_count <= wanted_count &&
               told->loaded_count + told->left_out_count + unreadable_count >= wanted_count,
           "a world's counts are wrong");
    EXPECT(!needs_cell_is_kept_out(sim, client), "a cell stays refused though there is room");
    EXPECT(told->settled == !unconfirmed, "a world is wrong about having settled");
}
