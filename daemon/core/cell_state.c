#include "core/cell_state.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* A cell that lacks room is not called a failure while others are leaving, for this long. Nor is
 * the memory of a leaving cell counted on for longer, since its client may never confirm. */
#define PATIENCE_NS (5 * NS_PER_S)

/* Distance gives a priority from 0 down, in steps, so that a moving focus seldom changes it. */
enum { NEARNESS_STEPS = 64, AHEAD_PRIORITY = -1000 };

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
    memcpy(made->name, name, name_bytes);
    list_append(&world->cells, &made->in_world);
    account_charge(world->worlds->store, world->account, heap_bytes_of(name));
    return made;
}

static void end_grace(cell_state *cell) {
    list_remove(&cell->in_grace);
    cell->grace_end_ns = NEVER_NS;
}

static void stop_expecting(cell_state *cell) {
    if (list_linked(&cell->in_leaving))
        cell->world->worlds->leaving_bytes -= cell->lease->total_bytes;
    list_remove(&cell->in_leaving);
}

uint64_t cell_states_give_up_waiting(worlds *worlds) {
    LIST_EACH (link, &worlds->leaving) {
        cell_state *oldest = CONTAINER_OF(link, cell_state, in_leaving);
        if (worlds->store->now_ns < oldest->leaving_ns + PATIENCE_NS)
            return worlds->refused_bytes > 0 ? oldest->leaving_ns + PATIENCE_NS : NEVER_NS;
        stop_expecting(oldest);
    }
    return NEVER_NS;
}

static void close_replaced(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    if (cell->replaced)
        worlds->host.close(worlds->host.user, cell->replaced);
    cell->replaced = NULL;
}

static void reset(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    stop_expecting(cell);
    close_replaced(cell);
    if (cell->phase == CELL_REFUSED)
        worlds->refused_bytes -= cell->refused_bytes;
    if (cell->lease)
        worlds->host.close(worlds->host.user, cell->lease);
    cell->lease = NULL;
    cell->phase = CELL_NEW;
    end_grace(cell);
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
    end_grace(cell);
    cell->phase = CELL_LEAVING;
    cell->leaving_ns = worlds->store->now_ns;
    cell->world->dirty = true;
    list_append(&worlds->leaving, &cell->in_leaving);
    worlds->leaving_bytes += cell->lease->total_bytes;
    worlds->host.tell(worlds->host.user, cell->lease);
}

static urgency urgency_of(const cell_state *cell) {
    int32_t base = cell->interest == INTEREST_WANTED ? 0 : AHEAD_PRIORITY;
    return (urgency){.priority = base - (int32_t)(cell->nearness * NEARNESS_STEPS),
                     .deadline_ns = NEVER_NS};
}

/* The old lease goes only once the new one holds, so that loads under way carry on. */
static void load(cell_state *cell, cell_phase phase) {
    worlds *worlds = cell->world->worlds;
    lease *opened = worlds->host.open(worlds->host.user, cell->world, cell->name, urgency_of(cell));
    if (!opened)
        return;
    opened->cell = cell;
    opened->prefetch = phase == CELL_AHEAD;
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
    cell->phase = phase;
}

void cell_state_prefetch(cell_state *cell) {
    load(cell, CELL_AHEAD);
}

static void tell_failure(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    cell->lease->cell = NULL;
    worlds->host.tell(worlds->host.user, cell->lease);
    cell->lease = NULL;
}

/* Of one world's cells, or with NULL of any. */
static void cut_grace(worlds *worlds, const world *only, uint64_t needed_bytes) {
    LIST_EACH (link, &worlds->in_grace) {
        cell_state *oldest = CONTAINER_OF(link, cell_state, in_grace);
        if (worlds->leaving_bytes >= needed_bytes)
            break;
        if (!only || oldest->world == only)
            cell_state_ask_to_leave(oldest);
    }
}

/* Cells behind a fast focus can fill the cap within their grace time, and nothing would be fetched
 * ahead. They give way to it, several at a time since each needs a frame or two to confirm. */
static void note_refusal_ahead(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    cut_grace(
        worlds, cell->world,
        MAX(cell->lease->total_bytes, account_most_bytes(worlds->store, cell->world->account) / 8));
    if (!list_empty(&worlds->leaving))
        reset(cell);
}

/* Only the client's own cells can make room under its limits. */
static void cut_own_grace(const world *world, uint64_t needed_bytes) {
    uint64_t cut_bytes = 0;
    LIST_EACH (link, &world->worlds->in_grace) {
        cell_state *oldest = CONTAINER_OF(link, cell_state, in_grace);
        if (oldest->world->account != world->account)
            continue;
        cell_state_ask_to_leave(oldest);
        if ((cut_bytes += oldest->lease->total_bytes) >= needed_bytes)
            break;
    }
}

static void note_refusal(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    const lease *lease = cell->lease;
    bool lacks_heap = lease->status == ASSETD_NO_MEMORY || lease->limit >= LIMIT_CLIENT_HEAP;
    cell->limit = lease->limit;
    cell->refused_round = lease->refused_round;
    cell->retry_ns = lacks_heap ? worlds->store->now_ns + HEAP_RETRY_NS : NEVER_NS;
    cell->refused_bytes = lease->status == ASSETD_NO_ROOM ? MAX(lease->total_bytes, 1) : 0;
    worlds->refused_bytes += cell->refused_bytes;
    if (cell->limit)
        cut_own_grace(cell->world, lease->total_bytes);
    else
        cut_grace(worlds, NULL, worlds->refused_bytes);
    cell->phase = CELL_REFUSED;
    if (cell->refused_ns == 0)
        cell->refused_ns = worlds->store->now_ns;
}

void cell_state_notice(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    const lease *lease = cell->lease;
    bool refused =
        lease->state == LEASE_FAILED && lease_could_fit(worlds->store, lease) &&
        (lease->status == ASSETD_NO_ROOM || lease->status == ASSETD_NO_MEMORY || lease->limit);
    if (!lease_is_starting(lease))
        close_replaced(cell);
    if (cell->phase == CELL_AHEAD && refused && lease->status != ASSETD_NO_MEMORY)
        note_refusal_ahead(cell);
    if (cell->phase != CELL_LOADING ||
        (lease->state != LEASE_READY && lease->state != LEASE_FAILED))
        return;
    cell->world->dirty = true;
    if (lease->state == LEASE_READY) {
        cell->phase = CELL_ACTIVE;
        cell->refusal_sent = false;
        worlds->host.tell(worlds->host.user, cell->lease);
    } else if (refused) {
        note_refusal(cell);
    } else {
        cell->phase = CELL_FAILED;
        tell_failure(cell);
    }
}

bool worlds_can_cut_grace(const worlds *worlds) {
    return list_empty(&worlds->leaving) && !list_empty(&worlds->in_grace);
}

bool cell_state_may_retry(const cell_state *cell) {
    const store *store = cell->world->worlds->store;
    uint64_t retry_round =
        cell->limit ? cell->world->account->retry_round : store->counts.retry_round;
    return cell->refused_round != retry_round || store->now_ns >= cell->retry_ns;
}

static void review_refused(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    const store *store = worlds->store;
    if (cell_state_may_retry(cell) || (cell->refused_bytes > 0 && worlds_can_cut_grace(worlds))) {
        load(cell, CELL_LOADING);
    } else if (!cell->refusal_sent &&
               (list_empty(&worlds->leaving) || store->now_ns >= cell->refused_ns + PATIENCE_NS)) {
        cell->refusal_sent = true;
        tell_failure(cell);
    }
}

void cell_state_review_wanted(cell_state *cell) {
    end_grace(cell);
    if (cell->phase == CELL_NEW || cell->phase == CELL_AHEAD) {
        cell->refused_ns = 0;
        cell->refusal_sent = false;
        load(cell, CELL_LOADING);
    } else if (cell->phase == CELL_REFUSED) {
        review_refused(cell);
    } else if (cell->phase == CELL_LOADING &&
               cell->lease->urgency.priority != urgency_of(cell).priority) {
        lease_reschedule(cell->world->worlds->store, cell->lease, urgency_of(cell));
    }
}

static void review_grace(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    if (cell->grace_end_ns == NEVER_NS) {
        cell->grace_end_ns = worlds->store->now_ns + (cell->was_level ? 0 : cell->world->grace_ns);
        list_append(&worlds->in_grace, &cell->in_grace);
        /* A cell that a limit refused can now have this cell's room. */
        account_allow_retries(worlds->store, cell->world->account);
    }
    if (worlds->store->now_ns >= cell->grace_end_ns)
        cell_state_ask_to_leave(cell);
}

bool cell_state_review_unwanted(cell_state *cell, bool moved) {
    bool in_margin = cell->interest == INTEREST_MARGIN;
    switch (cell->phase) {
    case CELL_ACTIVE:
        (in_margin ? end_grace : review_grace)(cell);
        return true;
    case CELL_LEAVING:
        return true;
    case CELL_LOADING:
    case CELL_FAILED:
        if (in_margin)
            return true;
        break;
    case CELL_NEW:
    case CELL_AHEAD:
        /* A prefetched cell that was evicted is fetched again only when the focus moves. */
        if (cell->phase == CELL_AHEAD && cell->lease->state == LEASE_IDLE && moved)
            reset(cell);
        if (cell->ahead)
            return true;
        break;
    case CELL_REFUSED:
        break;
    }
    cell_state_destroy(cell);
    return false;
}

bool cell_state_is_settled(const cell_state *cell) {
    switch (cell->phase) {
    case CELL_LOADING:
    case CELL_REFUSED:
        return cell->refusal_sent && (!cell->lease || cell->lease->state == LEASE_FAILED);
    case CELL_ACTIVE:
        return cell->grace_end_ns == NEVER_NS;
    case CELL_LEAVING:
        return false;
    case CELL_FAILED:
        return true;
    default:
        return cell->interest != INTEREST_WANTED;
    }
}

uint64_t cell_state_due_ns(const cell_state *cell) {
    if (cell->phase == CELL_REFUSED)
        return MIN(cell->retry_ns, cell->refusal_sent ? NEVER_NS : cell->refused_ns + PATIENCE_NS);
    return cell->grace_end_ns;
}
