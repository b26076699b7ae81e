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

static bool in_range(const client *client, size_t cell, bool with_margin) {
    box box = box_of(cell);
    for (size_t i = 0; i < FOCUS_POINTS; i++) {
        const focus *focus = &client->focus_points[i];
        double x = focus->at[0] - fmin(fmax(focus->at[0], box.min[0]), box.max[0]);
        double y = focus->at[1] - fmin(fmax(focus->at[1], box.min[1]), box.max[1]);
        double reach = focus->radius + (with_margin ? focus->margin : 0);
        if (client->has_focus[i] && x * x + y * y <= reach * reach)
            return true;
    }
    return client->cells[cell].is_level;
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
    EXPECT(client->unreviewed || !in_range(client, sent->cell, true),
           "cell %zu is asked to leave while in range", sent->cell);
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
        cells[i] = (indexed_cell){box_of(i), sim->cell_names[i]};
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

/* Whole numbers, so that the model and the core agree on a cell at the very edge. */
static void move_focus(sim *sim, client *client, uint32_t id) {
    focus moved = client->focus_points[id];
    bool jumps = !client->has_focus[id] || one_in(sim, 8);
    if (jumps) {
        moved = (focus){.id = id, .radius = (double)below(sim, CELL_WIDTH)};
        moved.margin = (double)below(sim, CELL_WIDTH / 2);
    }
    for (int axis = 0; axis < 2; axis++) {
        moved.velocity[axis] = (double)below(sim, CELL_WIDTH + 1) - CELL_WIDTH / 2.0;
        moved.at[axis] =
            jumps ? (double)below(sim, GRID * CELL_WIDTH) : moved.at[axis] + moved.velocity[axis];
    }
    if (!world_set_focus(&client->world, &moved))
        return;
    client->focus_points[id] = moved;
    client->has_focus[id] = true;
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
    client->world.moved = true;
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

/* Whether the cap and the limits have room for a cell that failed. A lack of heap has ended. */
static bool surely_fits(const sim *sim, const client *client, size_t cell) {
    const file_set *set = &sim->cell_sets[cell];
    const store_settings *settings = &sim->store.settings;
    uint64_t bytes = set_most_bytes(sim, client, set), refs = set->count;
    assetd_status failure = client->cells[cell].failure;
    LIST_EACH (link, &client->all) {
        const request *each = CONTAINER_OF(link, request, in_client);
        refs += each->ready ? each->set.count : 0;
    }
    return failure != ASSETD_DAMAGED && refs <= settings->most_refs &&
           (!settings->client_bytes ||
            client_read_bytes(client) + bytes <= settings->client_bytes) &&
           memory_most_read_bytes(sim) + bytes + set->count * 2 * sim->setup.page_bytes <=
               sim->setup.cap_bytes;
}

void cells_expect_settled(const sim *sim, const client *client) {
    bool unconfirmed = false;
    for (size_t i = 0; i < CELLS; i++) {
        const known_cell *known = &client->cells[i];
        unconfirmed |= known->leaving;
        if (known->request) {
            EXPECT(known->leaving || in_range(client, i, true), "cell %zu never leaves", i);
        } else if (in_range(client, i, false)) {
            EXPECT(known->failure, "cell %zu is wanted, and neither comes nor fails", i);
            EXPECT(!surely_fits(sim, client, i), "cell %zu stays refused though there is room", i);
        }
    }
    EXPECT(client->world.settled == !unconfirmed, "a world is wrong about having settled");
}
