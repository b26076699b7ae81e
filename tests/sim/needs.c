/* The model of who should have memory: nothing is kept out by something less urgent that could give
 * way. It knows sizes only by their upper bounds, and so it judges only the clear cases. */
#include "sim/sim.h"

#include <math.h>

#define GIVE_UP_NS (2 * NS_PER_S)

/* A cell that gave way stays out for a second, and another client may take as long to be overdue.
 */
#define KEPT_OUT_NS (2500 * NS_PER_MS)

static const request *request_at(const list *link) {
    return CONTAINER_OF(link, request, in_client);
}

static bool is_stream(const request *request) {
    return request->set.part >= PART_RANGE;
}

static bool is_far(const request *request) {
    return request->lease.cell && cells_distance(request->client, request->cell) > 0;
}

/* A stream passes everything, and so may a request that has been passed over for a second. */
static bool has_plain_urgency(const request *request) {
    const lease *lease = &request->lease;
    return !lease->cell && !lease->prefetch && !is_stream(request) && !lease->wait.aged_ns;
}

static bool is_more_urgent(const request *a, const request *b) {
    urgency left = a->lease.urgency, right = b->lease.urgency;
    return left.waited != right.waited             ? left.waited
           : left.deadline_ns != right.deadline_ns ? left.deadline_ns < right.deadline_ns
                                                   : left.priority > right.priority;
}

static bool is_present(const sim *sim, const client *client) {
    return client->stopped_ns + NS_PER_S < sim->now_ns;
}

static uint64_t most_bytes(const sim *sim, const client *client, const file_set *set) {
    return set_most_bytes(sim, client, set) + set->count * 2 * sim->setup.page_bytes;
}

static uint64_t most_held_bytes(const sim *sim, const request *holder) {
    file_set held = {.part = holder->set.part};
    for (size_t i = 0; i < holder->set.count; i++)
        if (!holder->ready || holder->read[i])
            held.files[held.count++] = holder->set.files[i];
    return most_bytes(sim, holder->client, &held);
}

/* Its waiters need no room until some of that has loaded. */
static bool has_much_loading(const sim *sim, const client *client) {
    uint64_t bytes = 0, quota_bytes = sim->store.settings.client_bytes;
    LIST_EACH (link, &client->all)
        if (request_at(link)->lease.state == LEASE_LOADING)
            bytes += request_at(link)->lease.total_bytes + MOST_SET;
    return bytes >= (quota_bytes ? quota_bytes : sim->setup.cap_bytes) / 4;
}

/* The largest of the most urgent requests that wait under the cap, unless there is any doubt. */
static const request *first_waiter(const sim *sim) {
    const request *first = NULL;
    for (const client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        LIST_EACH (link, &each->all) {
            const request *waiter = request_at(link);
            if (!list_linked(&waiter->lease.in_waitlist))
                continue;
            if (!has_plain_urgency(waiter) || waiter->lease.limit || !is_present(sim, each) ||
                waiter->lease.state != LEASE_WAITING || waiter->lease.patience != PATIENCE_FULL ||
                waiter->lease.wait.retry_ns > sim->now_ns || has_much_loading(sim, each))
                return NULL;
            if (!first || is_more_urgent(waiter, first) ||
                (!is_more_urgent(first, waiter) &&
                 most_bytes(sim, each, &waiter->set) > most_bytes(sim, first->client, &first->set)))
                first = waiter;
        }
    return first;
}

/* It was slow to resolve, and takes the turn of a waiter that its client asked for later. */
static bool has_later_waiter(const request *admitted) {
    for (const list *link = admitted->in_client.next; link != &admitted->client->all;
         link = link->next)
        if (request_at(link)->lease.state == LEASE_WAITING)
            return true;
    return false;
}

void needs_check_admission(const sim *sim, const request *admitted) {
    const lease *lease = &admitted->lease;
    const request *first = first_waiter(sim);
    bool holds = lease->state == LEASE_LOADING || lease->state == LEASE_READY;
    EXPECT(!first || !holds || lease->new_bytes == 0 || is_stream(admitted) ||
               lease->patience == PATIENCE_NONE || lease->wait.since_ns ||
               (!lease->prefetch && is_more_urgent(admitted, first)) ||
               (!is_more_urgent(first, admitted) && has_later_waiter(admitted)),
           "a request takes the room that is kept for a waiter");
}

static void check_waiters(const sim *sim) {
    const request *first = leases_due_ns(&sim->store) > sim->now_ns ? first_waiter(sim) : NULL;
    for (const client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        LIST_EACH (link, &each->all) {
            const request *other = request_at(link);
            const lease *lease = &other->lease;
            EXPECT(lease->state != LEASE_WAITING || lease->ref_count == 0,
                   "a waiter holds memory, so waiters can deadlock");
            EXPECT(!first || lease->state != LEASE_LOADING || !has_plain_urgency(other) ||
                       lease->patience == PATIENCE_NONE || lease->new_bytes == 0 ||
                       sim->store.revoked > 0 || !is_more_urgent(first, other),
                   "a request is kept out by a less urgent one that is still loading");
        }
}

static bool confirms(const client *client) {
    return client->confirm_after_ns < NS_PER_S / 2 && client->account.overdue_count == 0;
}

/* Who asks for room: a cell at that distance, or with 0 a request or a focus's own cell. */
typedef struct asker {
    const client *client;
    int32_t priority;
    double distance;
} asker;

/* A focus that moves fast makes cells rank as nearer than they are. */
static double slack_of(const client *client) {
    double slack = 0;
    for (const focus *each = client->focus_points; each < client->focus_points + FOCUS_POINTS;
         each++)
        slack = fmax(slack, hypot(each->velocity[0], each->velocity[1]) / 10 + each->margin / 4);
    return slack;
}

static bool could_give_way(const asker *asker, const request *holder) {
    const client *owner = holder->client;
    if (!holder->lease.cell || !confirms(owner) || owner->unreviewed || !is_far(holder) ||
        owner->world.priority > asker->priority)
        return false;
    if (asker->distance == 0)
        return true;
    double distance = cells_distance(owner, holder->cell);
    return owner == asker->client && !isinf(distance) && !owner->has_focus[1] &&
           distance > 1.25 * asker->distance + slack_of(owner);
}

/* Whether `bytes` more would fit in that share of every limit, beside what cannot give way. */
static bool surely_fits(const sim *sim, const asker *asker, uint64_t bytes, double share) {
    uint64_t own_bytes = bytes, refs = MOST_SET;
    for (const client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        LIST_EACH (link, &each->all) {
            const request *holder = request_at(link);
            refs += each == asker->client ? holder->lease.ref_count : 0;
            if (holder->lease.ref_count == 0 || holder->lease.prefetch ||
                could_give_way(asker, holder))
                continue;
            uint64_t held_bytes = most_held_bytes(sim, holder);
            bytes += held_bytes;
            own_bytes += each == asker->client ? held_bytes : 0;
        }
    const store_settings *settings = &sim->store.settings;
    return refs <= settings->most_refs && (double)bytes <= share * (double)sim->setup.cap_bytes &&
           (!settings->client_bytes || (double)own_bytes <= share * (double)settings->client_bytes);
}

bool needs_may_lack_room(const sim *sim, const client *client) {
    uint64_t bytes = 0;
    for (const struct client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        LIST_EACH (link, &each->all)
            bytes += most_bytes(sim, each, &request_at(link)->set);
    uint64_t quota_bytes = client->account.room.crowded_ns || sim->setup.settings.client_bytes
                               ? sim->setup.settings.client_bytes
                               : sim->setup.cap_bytes;
    return bytes > MIN(sim->setup.cap_bytes, quota_bytes) / 4 * 3;
}

/* Only a request that says so, or whose client is blocked, fails before it has waited. */
void needs_check_refusal(const sim *sim, const request *refused) {
    const lease *lease = &refused->lease;
    if (lease->cell || lease->prefetch || lease->patience != PATIENCE_FULL ||
        lease->urgency.waited || !lease_could_fit(&sim->store, lease))
        return;
    EXPECT(sim->now_ns - refused->asked_ns >= GIVE_UP_NS, "a request gives up too soon");
    EXPECT(refused->client->stopped_ns < sim->now_ns ||
               refused->client->heard_ns + NS_PER_S > sim->now_ns,
           "a request gives up while its client is stopped");
}

static bool cannot_load(const sim *sim, const client *client, size_t cell) {
    uint64_t quota_bytes = sim->store.settings.client_bytes;
    return client->cells[cell].failure == ASSETD_DAMAGED ||
           set_most_bytes(sim, client, &sim->cell_sets[cell]) >=
               (quota_bytes ? quota_bytes : sim->setup.cap_bytes);
}

/* A world fills from the inside out, so only its nearest missing cells are judged. */
bool needs_cell_is_kept_out(const sim *sim, const client *client) {
    if (!client->has_world || client->unreviewed ||
        client->world.summary.loaded_count == client->world.summary.wanted_count ||
        !confirms(client) || sim->store.settings.client_heap_bytes)
        return false;
    double distances[CELLS], nearest = INFINITY;
    bool is_missing[CELLS] = {false};
    LIST_EACH (link, &client->world.cells) {
        const cell_state *state = CONTAINER_OF(link, cell_state, in_world);
        size_t cell = 0;
        for (const char *digit = state->name; *digit; digit++)
            cell = cell * 10 + (size_t)(*digit - '0');
        is_missing[cell] = (!state->lease || state->lease->prefetch) &&
                           !(state->phase == CELL_FAILED && cannot_load(sim, client, cell));
    }
    for (size_t i = 0; i < CELLS; i++) {
        distances[i] = is_missing[i] ? cells_distance(client, i) : INFINITY;
        nearest = MIN(nearest, distances[i]);
    }
    bool fits = !isinf(nearest);
    double tied = nearest + (nearest > 0 ? slack_of(client) : 0);
    for (size_t i = 0; fits && i < CELLS; i++) {
        asker asker = {client, client->world.priority, distances[i]};
        if (distances[i] <= tied)
            fits = surely_fits(sim, &asker, most_bytes(sim, client, &sim->cell_sets[i]),
                               distances[i] > 0 ? 0.8 : 1);
    }
    return fits;
}

static void check_cells(sim *sim, client *client) {
    sim->counts.left_out += client->has_world && client->world.summary.left_out_count > 0;
    if (!list_empty(&sim->store.waiting) || !needs_cell_is_kept_out(sim, client))
        client->kept_out_ns = 0;
    else if (client->kept_out_ns == 0)
        client->kept_out_ns = sim->now_ns;
    EXPECT(!client->kept_out_ns || sim->now_ns < client->kept_out_ns + KEPT_OUT_NS,
           "a cell is kept out by farther ones");
}

/* Cells are asked to leave as soon as it is the first waiter's turn. */
static void check_far_cells(const sim *sim) {
    const request *first = leases_due_ns(&sim->store) > sim->now_ns ? first_waiter(sim) : NULL;
    if (!first || first->lease.urgency.waited || !list_empty(&sim->worlds.leaving) ||
        sim->live_loads > 0)
        return;
    asker asker = {first->client, first->lease.urgency.priority, 0};
    EXPECT(!surely_fits(sim, &asker, most_bytes(sim, first->client, &first->set), 1),
           "a request is kept out by far cells");
}

void needs_check(sim *sim) {
    check_waiters(sim);
    check_far_cells(sim);
    for (size_t i = 0; i < CLIENTS; i++)
        check_cells(sim, &sim->clients[i]);
}
