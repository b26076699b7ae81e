#include "core/cell_state.h"

#include "base/array.h"
#include "core/crowding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A prefetch loads after everything that is wanted at about its world's priority. */
enum { AHEAD_PRIORITY = -1000 };

/* A try costs the host time for each member, so a refused cell pauses this long for each. One that
 * is oversized has also looked at many other cells. */
enum { REFUSED_PAUSE_NS = 10000 };
#define OVERSIZED_PAUSE_NS (100 * NS_PER_MS)

#define LEAST_HEAP_PAUSE_NS (2 * NS_PER_MS)
#define MOST_HEAP_PAUSE_NS NS_PER_S

static bool has_name(const void *item, const void *name) {
    return strcmp(((const cell_state *)item)->name, name) == 0;
}

cell_state *cell_state_find(const world *world, const char *name) {
    return table_find(&world->by_name, hash_text(name), has_name, name);
}

/* With its slot in a table, and in a review's heap. */
static uint64_t heap_bytes_of(const char *name) {
    return (sizeof(cell_state) + strlen(name)) * 5 / 4 + SLOT_HEAP_BYTES + 2 * sizeof(void *);
}

cell_state *cell_state_create(world *world, const char *name) {
    size_t name_bytes = strlen(name) + 1;
    cell_state *made = malloc(sizeof *made + name_bytes);
    if (!made || !table_add(&world->by_name, hash_text(name), made)) {
        free(made);
        return NULL;
    }
    *made = (cell_state){.world = world, .grace_end_ns = NEVER_NS};
    made->need = made->surveyed = cell_state_least_need(false);
    memcpy(made->name, name, name_bytes);
    list_append(&world->cells, &made->in_world);
    account_charge(world->worlds->store, world->account, heap_bytes_of(name));
    return made;
}

static void close_replaced(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    if (cell->replaced)
        worlds->host.close(worlds->host.user, cell->replaced);
    cell->replaced = NULL;
}

static void reset(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    crowding_forget(cell);
    close_replaced(cell);
    if (cell->lease)
        worlds->host.close(worlds->host.user, cell->lease);
    cell->lease = NULL;
    cell->phase = CELL_NEW;
    cell->grace_end_ns = NEVER_NS;
}

void cell_state_destroy(cell_state *cell) {
    reset(cell);
    table_remove(&cell->world->by_name, hash_text(cell->name), cell);
    list_remove(&cell->in_world);
    account_refund(cell->world->worlds->store, cell->world->account, heap_bytes_of(cell->name));
    free(cell);
}

void cell_state_confirm(cell_state *cell) {
    reset(cell);
    cell->world->dirty = true;
}

void cell_state_ask_to_leave(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    crowding_forget(cell);
    cell->grace_end_ns = NEVER_NS;
    cell->phase = CELL_LEAVING;
    cell->leaving_ns = worlds->store->now_ns;
    cell->world->dirty = true;
    crowding_expect(cell);
    worlds->host.tell(worlds->host.user, cell->lease);
}

void cell_state_give_way(cell_state *cell) {
    if (cell->phase == CELL_ACTIVE)
        cell_state_ask_to_leave(cell);
    else
        cell_state_confirm(cell);
}

/* In steps of a sixteenth of the distance, so that a moving focus seldom changes it. */
static uint32_t farness_of(const cell_state *cell) {
    if (!cell_state_is_far(cell))
        return 0;
    int exponent;
    double fraction = frexp(MIN(MAX(cell->need.rank, 1e-30), 1e30), &exponent);
    return (uint32_t)((exponent + 128) * 16 + (int)(fraction * 32));
}

static urgency urgency_of(const cell_state *cell) {
    const world *world = cell->world;
    bool is_ahead = cell->need.interest != INTEREST_WANTED && cell->phase != CELL_LOADING;
    return (urgency){.waited = world->is_waited && cell->need.interest == INTEREST_WANTED,
                     .priority = is_ahead ? MAX(world->priority, INT32_MIN - AHEAD_PRIORITY) +
                                                AHEAD_PRIORITY
                                          : world->priority,
                     .deadline_ns = NEVER_NS,
                     .farness = farness_of(cell)};
}

/* The old lease goes only once the new one holds, so that loads under way carry on. A cell that
 * has been refused does not hold up the waiters behind it again. */
void cell_state_ask(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    lease *opened = worlds->host.open(worlds->host.user, cell->world, cell->name, urgency_of(cell));
    if (!opened)
        return;
    opened->cell = cell;
    opened->prefetch = cell->need.interest != INTEREST_WANTED;
    opened->patience =
        cell->is_told && !cell_state_is_far(cell) ? PATIENCE_IF_COMING : PATIENCE_FULL;
    opened->account->prefetch_count += opened->prefetch;
    lease_acquire(worlds->store, opened);
    if (cell->phase == CELL_AHEAD && lease_is_starting(opened)) {
        close_replaced(cell);
        cell->replaced = cell->lease;
        cell->replaced->cell = NULL;
    } else {
        reset(cell);
    }
    cell->lease = opened;
    cell->phase = opened->prefetch ? CELL_AHEAD : CELL_LOADING;
    crowding_rank(cell);
}

void cell_state_note_admitted(const lease *lease) {
    cell_state *cell = lease->cell;
    if (!cell || cell->lease != lease || cell->phase != CELL_LOADING)
        return;
    /* A review stops at a cell that waits, so another goes on from there. */
    cell->world->dirty |= lease->wait.since_ns && cell_state_is_far(cell);
    crowding_rank(cell);
}

static void tell_failure(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    cell->lease->cell = NULL;
    worlds->host.tell(worlds->host.user, cell->lease);
    cell->lease = NULL;
}

static bool is_refused(const cell_state *cell) {
    const lease *lease = cell->lease;
    return lease->state == LEASE_FAILED && lease_could_fit(cell->world->worlds->store, lease) &&
           (lease->status == ASSETD_NO_ROOM || lease->status == ASSETD_NO_MEMORY || lease->limit);
}

bool cell_state_is_being_refused(const cell_state *cell) {
    return cell->phase == CELL_LOADING && is_refused(cell);
}

/* Cells behind a fast focus can fill the cap within their grace time, and nothing would be fetched
 * ahead. They give way to it, and it is asked for again once they have gone. */
static void note_refusal_ahead(cell_state *cell) {
    crowding_cut_grace(cell, cell->lease->total_bytes);
    if (cell->world->account->leaving_count > 0)
        reset(cell);
}

/* To leave far cells out is the normal state of a large world, so the game hears of only one. */
static bool is_worth_telling(const cell_state *cell, bool is_for_room) {
    const world *world = cell->world;
    if (!is_for_room && world->account->leaving_count > 0)
        return false;
    return cell_state_is_far(cell) ? !world->has_told_refusal : !cell->is_told;
}

/* No event says that there is more heap, and all farther cells wait behind the one that lacks it.
 * So a world pauses for as long as it has been held up already: a passing lack costs little time,
 * and a lasting one little work. */
uint64_t cell_state_lack_heap(world *world) {
    uint64_t now_ns = world->worlds->store->now_ns;
    if (world->held_up_ns == 0)
        world->held_up_ns = now_ns;
    return now_ns + MIN(MAX(now_ns - world->held_up_ns, LEAST_HEAP_PAUSE_NS), MOST_HEAP_PAUSE_NS);
}

static void note_refusal(cell_state *cell) {
    world *world = cell->world;
    store *store = world->worlds->store;
    const lease *lease = cell->lease;
    bool lacks_heap = lease->status == ASSETD_NO_MEMORY || lease->limit >= LIMIT_CLIENT_HEAP;
    bool is_for_room = !lacks_heap && lease->limit != LIMIT_LEASES;
    cell->phase = CELL_REFUSED;
    cell->limit = lease->limit;
    cell->is_oversized = false;
    cell->refused_urgency = lease->urgency;
    if (is_for_room)
        crowding_leave_out(cell);
    else
        crowding_cut_grace(cell, lease->total_bytes);
    cell->refused_round = lacks_heap ? 0 : lease->refused_round;
    cell->retry_ns =
        (lacks_heap ? cell_state_lack_heap(world) : store->now_ns) +
        (cell->is_oversized ? OVERSIZED_PAUSE_NS : lease->member_count * REFUSED_PAUSE_NS);
    cell->retry_rank = -INFINITY;
    if (is_worth_telling(cell, is_for_room)) {
        *(cell_state_is_far(cell) ? &world->has_told_refusal : &cell->is_told) = true;
        tell_failure(cell);
    } else {
        world->worlds->host.close(world->worlds->host.user, cell->lease);
        cell->lease = NULL;
    }
}

static void note_outcome(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    if (cell->lease->state == LEASE_READY) {
        cell->phase = CELL_ACTIVE;
        cell->is_told = false;
        cell->lacking_bytes = cell->world->held_up_ns = 0;
        cell->vain = (vain_tries){0};
        worlds->host.tell(worlds->host.user, cell->lease);
    } else if (is_refused(cell)) {
        note_refusal(cell);
    } else {
        cell->phase = CELL_FAILED;
        tell_failure(cell);
    }
}

void cell_state_notice(cell_state *cell) {
    world *world = cell->world;
    const lease *lease = cell->lease;
    if (!lease_is_starting(lease))
        close_replaced(cell);
    if (cell->phase == CELL_AHEAD && is_refused(cell) && lease->status != ASSETD_NO_MEMORY)
        note_refusal_ahead(cell);
    if (cell->phase != CELL_LOADING)
        return;
    if (lease->state == LEASE_READY || lease->state == LEASE_FAILED) {
        world->dirty |= world->review.asked != cell || world->review.pass != REVIEW_ASK;
        note_outcome(cell);
    }
    crowding_rank(cell);
}

/* A refusal stands until there may be more room, or the cell is more urgent than it was then. */
uint64_t cell_state_retry_ns(const cell_state *cell) {
    if (cell->phase == CELL_REFUSED &&
        cell->refused_round == cell->world->worlds->store->room.retry_round &&
        urgency_compare(urgency_of(cell), cell->refused_urgency) >= 0)
        return NEVER_NS;
    return cell->need.rank < cell->retry_rank || cell->phase == CELL_AHEAD ? 0 : cell->retry_ns;
}

static void follow_focus(cell_state *cell) {
    if (cell->phase == CELL_LOADING && urgency_compare(cell->lease->urgency, urgency_of(cell)) != 0)
        lease_reschedule(cell->world->worlds->store, cell->lease, urgency_of(cell));
    crowding_rank(cell);
}

void cell_state_review_wanted(cell_state *cell) {
    cell->grace_end_ns = NEVER_NS;
    follow_focus(cell);
}

static void review_grace(cell_state *cell) {
    uint64_t now_ns = cell->world->worlds->store->now_ns;
    if (cell->need.interest == INTEREST_MARGIN)
        cell->grace_end_ns = NEVER_NS;
    else if (cell->grace_end_ns == NEVER_NS)
        cell->grace_end_ns = now_ns + (cell->was_level ? 0 : cell->world->grace_ns);
    if (now_ns >= cell->grace_end_ns)
        cell_state_ask_to_leave(cell);
    else
        crowding_rank(cell);
}

bool cell_state_review_unwanted(cell_state *cell, bool moved) {
    bool in_margin = cell->need.interest == INTEREST_MARGIN;
    switch (cell->phase) {
    case CELL_ACTIVE:
        review_grace(cell);
        return true;
    case CELL_LEAVING:
        return true;
    case CELL_LOADING:
        if (!in_margin || cell->lease->state == LEASE_WAITING)
            break;
        follow_focus(cell);
        return true;
    case CELL_FAILED:
        if (in_margin)
            return true;
        break;
    case CELL_NEW:
    case CELL_AHEAD:
        /* A prefetched cell that was evicted is fetched again only when the focus moves. */
        if (cell->phase == CELL_AHEAD && cell->lease->state == LEASE_IDLE && moved)
            reset(cell);
        if (cell->need.ahead)
            return true;
        break;
    case CELL_REFUSED:
        break;
    }
    cell_state_destroy(cell);
    return false;
}
