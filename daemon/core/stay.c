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
    return strcmp(((const stay *)item)->name, name) == 0;
}

stay *stay_find(const world *world, const char *cell) {
    return table_find(&world->by_name, hash_text(cell), has_name, cell);
}

stay *stay_create(world *world, const char *cell) {
    size_t name_bytes = strlen(cell) + 1;
    stay *made = malloc(sizeof *made + name_bytes);
    if (!made || !table_add(&world->by_name, hash_text(cell), made)) {
        free(made);
        return NULL;
    }
    *made = (stay){.world = world, .grace_end_ns = NEVER_NS};
    memcpy(made->name, cell, name_bytes);
    list_append(&world->stays, &made->in_world);
    return made;
}

static void end_grace(stay *stay) {
    list_remove(&stay->in_grace);
    stay->grace_end_ns = NEVER_NS;
}

static void stop_expecting(stay *stay) {
    if (list_linked(&stay->in_leaving))
        stay->world->worlds->leaving_bytes -= stay->lease->total_bytes;
    list_remove(&stay->in_leaving);
}

uint64_t stays_give_up_waiting(worlds *worlds) {
    LIST_EACH (link, &worlds->leaving) {
        stay *oldest = CONTAINER_OF(link, stay, in_leaving);
        if (worlds->store->now_ns < oldest->since_ns + PATIENCE_NS)
            return worlds->refused_bytes > 0 ? oldest->since_ns + PATIENCE_NS : NEVER_NS;
        stop_expecting(oldest);
    }
    return NEVER_NS;
}

static void reset(stay *stay) {
    worlds *worlds = stay->world->worlds;
    stop_expecting(stay);
    if (stay->state == STAY_REFUSED)
        worlds->refused_bytes -= stay->refused_bytes;
    if (stay->lease)
        worlds->host.close(worlds->host.user, stay->lease);
    stay->lease = NULL;
    stay->state = STAY_NEW;
    end_grace(stay);
}

void stay_destroy(stay *stay) {
    reset(stay);
    table_remove(&stay->world->by_name, hash_text(stay->name), stay);
    list_remove(&stay->in_world);
    free(stay);
}

void stay_confirm(stay *stay) {
    reset(stay);
    stay->world->stirred = true;
}

void stay_ask_to_leave(stay *stay) {
    worlds *worlds = stay->world->worlds;
    end_grace(stay);
    stay->state = STAY_LEAVING;
    stay->since_ns = worlds->store->now_ns;
    stay->world->stirred = true;
    list_append(&worlds->leaving, &stay->in_leaving);
    worlds->leaving_bytes += stay->lease->total_bytes;
    worlds->host.tell(worlds->host.user, stay->lease);
}

static urgency urgency_of(const stay *stay) {
    int32_t base = stay->interest == INTEREST_WANTED ? 0 : AHEAD_PRIORITY;
    return (urgency){.priority = base - (int32_t)(stay->nearness * NEARNESS_STEPS),
                     .deadline_ns = NEVER_NS};
}

/* The old lease goes only once the new one holds, so that loads under way carry on. */
static void load(stay *stay, stay_state state) {
    worlds *worlds = stay->world->worlds;
    lease *opened = worlds->host.open(worlds->host.user, stay->world, stay->name, urgency_of(stay));
    if (!opened)
        return;
    opened->stay = stay;
    opened->weak = state == STAY_AHEAD;
    lease_acquire(worlds->store, opened);
    /* Not when the refusal is noticed: memory may come free in between. */
    stay->seen_releases = worlds->store->counts.releases;
    reset(stay);
    stay->lease = opened;
    stay->state = state;
}

void stay_fetch_ahead(stay *stay) {
    load(stay, STAY_AHEAD);
}

static void tell_failure(stay *stay) {
    worlds *worlds = stay->world->worlds;
    stay->lease->stay = NULL;
    worlds->host.tell(worlds->host.user, stay->lease);
    stay->lease = NULL;
}

/* Of one world's cells, or with NULL of any. */
static void cut_grace(worlds *worlds, const world *only, uint64_t needed_bytes) {
    LIST_EACH (link, &worlds->in_grace) {
        stay *oldest = CONTAINER_OF(link, stay, in_grace);
        if (worlds->leaving_bytes >= needed_bytes)
            break;
        if (!only || oldest->world == only)
            stay_ask_to_leave(oldest);
    }
}

/* Cells behind a fast focus can fill the cap within their grace time, and nothing would be fetched
 * ahead. They give way to it, several at a time since each needs a frame or two to confirm. */
static void note_refusal_ahead(stay *stay) {
    worlds *worlds = stay->world->worlds;
    cut_grace(worlds, stay->world,
              MAX(stay->lease->total_bytes, worlds->store->space.cap_bytes / 8));
    if (!list_empty(&worlds->leaving))
        reset(stay);
}

static void note_refusal(stay *stay) {
    worlds *worlds = stay->world->worlds;
    stay->refused_bytes = stay->lease->total_bytes;
    worlds->refused_bytes += stay->refused_bytes;
    cut_grace(worlds, NULL, worlds->refused_bytes);
    stay->state = STAY_REFUSED;
    if (stay->since_ns == 0)
        stay->since_ns = worlds->store->now_ns;
}

void stay_notice(stay *stay) {
    worlds *worlds = stay->world->worlds;
    const lease *lease = stay->lease;
    bool refused = lease->state == LEASE_FAILED && lease->status == ASSETD_NO_ROOM &&
                   lease->total_bytes < worlds->store->space.cap_bytes;
    if (stay->state == STAY_AHEAD && refused)
        note_refusal_ahead(stay);
    if (stay->state != STAY_LOADING ||
        (lease->state != LEASE_READY && lease->state != LEASE_FAILED))
        return;
    stay->world->stirred = true;
    if (lease->state == LEASE_READY) {
        stay->state = STAY_ACTIVE;
        stay->refusal_told = false;
        worlds->host.tell(worlds->host.user, stay->lease);
    } else if (refused) {
        note_refusal(stay);
    } else {
        stay->state = STAY_FAILED;
        tell_failure(stay);
    }
}

static void review_refused(stay *stay) {
    worlds *worlds = stay->world->worlds;
    const store *store = worlds->store;
    bool can_cut_grace = list_empty(&worlds->leaving) && !list_empty(&worlds->in_grace);
    if (stay->seen_releases != store->counts.releases || can_cut_grace) {
        load(stay, STAY_LOADING);
    } else if (!stay->refusal_told &&
               (list_empty(&worlds->leaving) || store->now_ns >= stay->since_ns + PATIENCE_NS)) {
        stay->refusal_told = true;
        tell_failure(stay);
    }
}

void stay_review_wanted(stay *stay) {
    end_grace(stay);
    if (stay->state == STAY_NEW || stay->state == STAY_AHEAD) {
        stay->since_ns = 0;
        stay->refusal_told = false;
        load(stay, STAY_LOADING);
    } else if (stay->state == STAY_REFUSED) {
        review_refused(stay);
    } else if (stay->state == STAY_LOADING &&
               stay->lease->urgency.priority != urgency_of(stay).priority) {
        lease_reschedule(stay->world->worlds->store, stay->lease, urgency_of(stay));
    }
}

static void review_grace(stay *stay) {
    worlds *worlds = stay->world->worlds;
    if (stay->grace_end_ns == NEVER_NS) {
        stay->grace_end_ns = worlds->store->now_ns + (stay->was_level ? 0 : stay->world->grace_ns);
        list_append(&worlds->in_grace, &stay->in_grace);
    }
    if (worlds->store->now_ns >= stay->grace_end_ns)
        stay_ask_to_leave(stay);
}

void stay_review_unwanted(stay *stay) {
    bool in_margin = stay->interest == INTEREST_MARGIN;
    switch (stay->state) {
    case STAY_ACTIVE:
        (in_margin ? end_grace : review_grace)(stay);
        return;
    case STAY_LEAVING:
        return;
    case STAY_LOADING:
    case STAY_FAILED:
        if (in_margin)
            return;
        break;
    case STAY_NEW:
    case STAY_AHEAD:
        /* One that gave way is fetched again, but not by a focus that stands still. */
        if (stay->state == STAY_AHEAD && stay->lease->state == LEASE_IDLE && stay->world->moved)
            reset(stay);
        if (stay->ahead)
            return;
        break;
    case STAY_REFUSED:
        break;
    }
    stay_destroy(stay);
}

bool stay_is_settled(const stay *stay) {
    switch (stay->state) {
    case STAY_LOADING:
    case STAY_REFUSED:
        return stay->refusal_told && (!stay->lease || stay->lease->state == LEASE_FAILED);
    case STAY_ACTIVE:
        return stay->grace_end_ns == NEVER_NS;
    case STAY_LEAVING:
        return false;
    case STAY_FAILED:
        return true;
    default:
        return stay->interest != INTEREST_WANTED;
    }
}

uint64_t stay_due_ns(const stay *stay) {
    if (stay->state == STAY_REFUSED && !stay->refusal_told)
        return stay->since_ns + PATIENCE_NS;
    return stay->grace_end_ns;
}
