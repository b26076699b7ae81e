/* The transitions of one cell in one world. */
#include "core/world.h"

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

cell_state *cell_state_find(const world *world, const char *cell) {
    return table_find(&world->by_name, hash_text(cell), has_name, cell);
}

cell_state *cell_state_create(world *world, const char *cell) {
    size_t name_bytes = strlen(cell) + 1;
    cell_state *made = malloc(sizeof *made + name_bytes);
    if (!made || !table_add(&world->by_name, hash_text(cell), made)) {
        free(made);
        return NULL;
    }
    *made = (cell_state){.world = world, .grace_end_ns = NEVER_NS};
    memcpy(made->name, cell, name_bytes);
    list_append(&world->cell_states, &made->in_world);
    return made;
}

static void end_grace(cell_state *cell_state) {
    list_remove(&cell_state->in_grace);
    cell_state->grace_end_ns = NEVER_NS;
}

static void stop_expecting(cell_state *cell_state) {
    if (list_linked(&cell_state->in_leaving))
        cell_state->world->worlds->leaving_bytes -= cell_state->lease->total_bytes;
    list_remove(&cell_state->in_leaving);
}

uint64_t cell_states_give_up_waiting(worlds *worlds) {
    LIST_EACH (link, &worlds->leaving) {
        cell_state *oldest = CONTAINER_OF(link, cell_state, in_leaving);
        if (worlds->store->now_ns < oldest->since_ns + PATIENCE_NS)
            return worlds->refused_bytes > 0 ? oldest->since_ns + PATIENCE_NS : NEVER_NS;
        stop_expecting(oldest);
    }
    return NEVER_NS;
}

static void reset(cell_state *cell_state) {
    worlds *worlds = cell_state->world->worlds;
    stop_expecting(cell_state);
    if (cell_state->state == CELL_REFUSED)
        worlds->refused_bytes -= cell_state->refused_bytes;
    if (cell_state->lease)
        worlds->host.close(worlds->host.user, cell_state->lease);
    cell_state->lease = NULL;
    cell_state->state = CELL_NEW;
    end_grace(cell_state);
}

void cell_state_destroy(cell_state *cell_state) {
    reset(cell_state);
    table_remove(&cell_state->world->by_name, hash_text(cell_state->name), cell_state);
    list_remove(&cell_state->in_world);
    free(cell_state);
}

void cell_state_confirm(cell_state *cell_state) {
    reset(cell_state);
    cell_state->world->dirty = true;
}

void cell_state_ask_to_leave(cell_state *cell_state) {
    worlds *worlds = cell_state->world->worlds;
    end_grace(cell_state);
    cell_state->state = CELL_LEAVING;
    cell_state->since_ns = worlds->store->now_ns;
    cell_state->world->dirty = true;
    list_append(&worlds->leaving, &cell_state->in_leaving);
    worlds->leaving_bytes += cell_state->lease->total_bytes;
    worlds->host.tell(worlds->host.user, cell_state->lease);
}

static urgency urgency_of(const cell_state *cell_state) {
    int32_t base = cell_state->interest == INTEREST_WANTED ? 0 : AHEAD_PRIORITY;
    return (urgency){.priority = base - (int32_t)(cell_state->nearness * NEARNESS_STEPS),
                     .deadline_ns = NEVER_NS};
}

/* The old lease goes only once the new one holds, so that loads under way carry on. */
static void load(cell_state *cell_state, cell_phase state) {
    worlds *worlds = cell_state->world->worlds;
    lease *opened = worlds->host.open(worlds->host.user, cell_state->world, cell_state->name,
                                      urgency_of(cell_state));
    if (!opened)
        return;
    opened->cell_state = cell_state;
    opened->prefetch = state == CELL_AHEAD;
    lease_acquire(worlds->store, opened);
    /* Not when the refusal is noticed: memory may come free in between. */
    cell_state->seen_releases = worlds->store->counts.releases;
    reset(cell_state);
    cell_state->lease = opened;
    cell_state->state = state;
}

void cell_state_prefetch(cell_state *cell_state) {
    load(cell_state, CELL_AHEAD);
}

static void tell_failure(cell_state *cell_state) {
    worlds *worlds = cell_state->world->worlds;
    cell_state->lease->cell_state = NULL;
    worlds->host.tell(worlds->host.user, cell_state->lease);
    cell_state->lease = NULL;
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
static void note_refusal_ahead(cell_state *cell_state) {
    worlds *worlds = cell_state->world->worlds;
    cut_grace(worlds, cell_state->world,
              MAX(cell_state->lease->total_bytes, worlds->store->allocator.cap_bytes / 8));
    if (!list_empty(&worlds->leaving))
        reset(cell_state);
}

static void note_refusal(cell_state *cell_state) {
    worlds *worlds = cell_state->world->worlds;
    cell_state->refused_bytes = cell_state->lease->total_bytes;
    worlds->refused_bytes += cell_state->refused_bytes;
    cut_grace(worlds, NULL, worlds->refused_bytes);
    cell_state->state = CELL_REFUSED;
    if (cell_state->since_ns == 0)
        cell_state->since_ns = worlds->store->now_ns;
}

void cell_state_notice(cell_state *cell_state) {
    worlds *worlds = cell_state->world->worlds;
    const lease *lease = cell_state->lease;
    bool refused = lease->state == LEASE_FAILED && lease->status == ASSETD_NO_ROOM &&
                   lease->total_bytes < worlds->store->allocator.cap_bytes;
    if (cell_state->state == CELL_AHEAD && refused)
        note_refusal_ahead(cell_state);
    if (cell_state->state != CELL_LOADING ||
        (lease->state != LEASE_READY && lease->state != LEASE_FAILED))
        return;
    cell_state->world->dirty = true;
    if (lease->state == LEASE_READY) {
        cell_state->state = CELL_ACTIVE;
        cell_state->refusal_sent = false;
        worlds->host.tell(worlds->host.user, cell_state->lease);
    } else if (refused) {
        note_refusal(cell_state);
    } else {
        cell_state->state = CELL_FAILED;
        tell_failure(cell_state);
    }
}

static void review_refused(cell_state *cell_state) {
    worlds *worlds = cell_state->world->worlds;
    const store *store = worlds->store;
    bool can_cut_grace = list_empty(&worlds->leaving) && !list_empty(&worlds->in_grace);
    if (cell_state->seen_releases != store->counts.releases || can_cut_grace) {
        load(cell_state, CELL_LOADING);
    } else if (!cell_state->refusal_sent && (list_empty(&worlds->leaving) ||
                                             store->now_ns >= cell_state->since_ns + PATIENCE_NS)) {
        cell_state->refusal_sent = true;
        tell_failure(cell_state);
    }
}

void cell_state_review_wanted(cell_state *cell_state) {
    end_grace(cell_state);
    if (cell_state->state == CELL_NEW || cell_state->state == CELL_AHEAD) {
        cell_state->since_ns = 0;
        cell_state->refusal_sent = false;
        load(cell_state, CELL_LOADING);
    } else if (cell_state->state == CELL_REFUSED) {
        review_refused(cell_state);
    } else if (cell_state->state == CELL_LOADING &&
               cell_state->lease->urgency.priority != urgency_of(cell_state).priority) {
        lease_reschedule(cell_state->world->worlds->store, cell_state->lease,
                         urgency_of(cell_state));
    }
}

static void review_grace(cell_state *cell_state) {
    worlds *worlds = cell_state->world->worlds;
    if (cell_state->grace_end_ns == NEVER_NS) {
        cell_state->grace_end_ns =
            worlds->store->now_ns + (cell_state->was_level ? 0 : cell_state->world->grace_ns);
        list_append(&worlds->in_grace, &cell_state->in_grace);
    }
    if (worlds->store->now_ns >= cell_state->grace_end_ns)
        cell_state_ask_to_leave(cell_state);
}

void cell_state_review_unwanted(cell_state *cell_state) {
    bool in_margin = cell_state->interest == INTEREST_MARGIN;
    switch (cell_state->state) {
    case CELL_ACTIVE:
        (in_margin ? end_grace : review_grace)(cell_state);
        return;
    case CELL_LEAVING:
        return;
    case CELL_LOADING:
    case CELL_FAILED:
        if (in_margin)
            return;
        break;
    case CELL_NEW:
    case CELL_AHEAD:
        /* One that gave way is fetched again, but not by a focus that stands still. */
        if (cell_state->state == CELL_AHEAD && cell_state->lease->state == LEASE_IDLE &&
            cell_state->world->moved)
            reset(cell_state);
        if (cell_state->ahead)
            return;
        break;
    case CELL_REFUSED:
        break;
    }
    cell_state_destroy(cell_state);
}

bool cell_state_is_settled(const cell_state *cell_state) {
    switch (cell_state->state) {
    case CELL_LOADING:
    case CELL_REFUSED:
        return cell_state->refusal_sent &&
               (!cell_state->lease || cell_state->lease->state == LEASE_FAILED);
    case CELL_ACTIVE:
        return cell_state->grace_end_ns == NEVER_NS;
    case CELL_LEAVING:
        return false;
    case CELL_FAILED:
        return true;
    default:
        return cell_state->interest != INTEREST_WANTED;
    }
}

uint64_t cell_state_due_ns(const cell_state *cell_state) {
    if (cell_state->state == CELL_REFUSED && !cell_state->refusal_sent)
        return cell_state->since_ns + PATIENCE_NS;
    return cell_state->grace_end_ns;
}
