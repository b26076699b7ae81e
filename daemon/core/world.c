/* Works out each world's interest in the cells around its focus points. */
#include "core/world.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The path ahead of a focus is covered by circles of its radius, at most this many. */
enum { MOST_STEPS_AHEAD = 16 };

/* A world fetches at most this share of the cap ahead. More would be evicted before its turn. */
enum { AHEAD_SHARE = 4 };

/* Any release may be the room that a refused cell needs. For each such cell the next try waits this
 * long, so that thousands of them cannot keep the host busy. */
enum { REFUSED_PAUSE_NS = 100000 };

/* After a failed allocation, the world is looked at again this much later. */
#define RETRY_NS (100 * NS_PER_MS)

void worlds_init(worlds *worlds, const worlds_host *host, store *store,
                 const cell_index *cell_index) {
    *worlds = (struct worlds){.host = *host, .store = store, .cell_index = cell_index};
    list_init(&worlds->all);
    list_init(&worlds->in_grace);
    list_init(&worlds->leaving);
}

void world_open(world *world, worlds *worlds, account *account) {
    *world = (struct world){.worlds = worlds, .account = account, .due_ns = NEVER_NS};
    list_init(&world->cell_states);
    list_append(&worlds->all, &world->in_worlds);
}

void world_close(world *world) {
    LIST_EACH (link, &world->cell_states)
        cell_state_destroy(CONTAINER_OF(link, cell_state, in_world));
    table_free(&world->by_name);
    free(world->focus_points);
    list_remove(&world->in_worlds);
}

static size_t focus_index(const world *world, uint32_t id) {
    size_t index = 0;
    while (index < world->focus_count && world->focus_points[index].id != id)
        index++;
    return index;
}

bool world_set_focus(world *world, const focus *focus) {
    size_t index = focus_index(world, focus->id);
    if (!array_reserve(&world->focus_points, &world->focus_capacity, index + 1, sizeof *focus))
        return false;
    world->focus_points[index] = *focus;
    world->focus_count = MAX(world->focus_count, index + 1);
    return true;
}

void world_remove_focus(world *world, uint32_t id) {
    size_t index = focus_index(world, id);
    if (index < world->focus_count)
        world->focus_points[index] = world->focus_points[--world->focus_count];
}

bool world_set_level(world *world, const char *cell, bool on) {
    cell_state *cell_state = cell_state_find(world, cell);
    if (!cell_state && on && !(cell_state = cell_state_create(world, cell)))
        return false;
    if (!cell_state || cell_state->is_level == on)
        return true;
    cell_state->is_level = on;
    cell_state->was_level = !on;
    world->level_count += on ? 1 : SIZE_MAX;
    if (on)
        cell_state->interest = INTEREST_WANTED;
    else if (cell_state->state == CELL_NEW)
        cell_state_destroy(cell_state);
    return true;
}

bool world_restore(world *world, const char *cell, lease *lease, bool leaving) {
    cell_state *cell_state = cell_state_find(world, cell) ? NULL : cell_state_create(world, cell);
    if (!cell_state)
        return false;
    /* Until the focus points arrive too, nothing is known against it. */
    cell_state->interest = INTEREST_MARGIN;
    cell_state->state = CELL_ACTIVE;
    cell_state->lease = lease;
    lease->cell_state = cell_state;
    if (leaving)
        cell_state_ask_to_leave(cell_state);
    return true;
}

typedef struct survey {
    world *world;
    const focus *focus;
    bool ahead;
    double beyond; /* how far along the path ahead, from 0 to 1 */
    bool complete;
} survey;

static void note_cell(void *user, const char *name, double distance) {
    survey *survey = user;
    double radius = survey->focus->radius;
    interest found = survey->ahead        ? INTEREST_AHEAD
                     : distance <= radius ? INTEREST_WANTED
                                          : INTEREST_MARGIN;
    cell_state *cell_state = cell_state_find(survey->world, name);
    if (!cell_state && found == INTEREST_MARGIN)
        return;
    if (!cell_state && !(cell_state = cell_state_create(survey->world, name))) {
        survey->complete = false;
        return;
    }
    double nearness =
        survey->beyond * MOST_STEPS_AHEAD + (distance < radius ? distance / radius : 1);
    if (found > cell_state->interest ||
        (found == cell_state->interest && nearness < cell_state->nearness))
        cell_state->nearness = nearness;
    cell_state->interest = MAX(cell_state->interest, found);
    cell_state->ahead |= survey->ahead;
    cell_state->was_level &= survey->ahead;
}

static void look_ahead(survey *survey) {
    const focus *focus = survey->focus;
    double seconds = (double)survey->world->lookahead_ns / (double)NS_PER_S;
    double length =
        seconds * hypot(hypot(focus->velocity[0], focus->velocity[1]), focus->velocity[2]);
    if (length == 0 || !isfinite(length))
        return;
    int steps = length < focus->radius * MOST_STEPS_AHEAD ? 1 + (int)(length / focus->radius)
                                                          : MOST_STEPS_AHEAD;
    survey->ahead = true;
    for (int step = 1; step <= steps; step++) {
        survey->beyond = (double)step / steps;
        double at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] = focus->at[axis] + focus->velocity[axis] * seconds * survey->beyond;
        cell_index_near(survey->world->worlds->cell_index, at, focus->radius, note_cell, survey);
    }
}

static bool survey_world(world *world) {
    LIST_EACH (link, &world->cell_states) {
        cell_state *each = CONTAINER_OF(link, cell_state, in_world);
        each->interest = each->is_level ? INTEREST_WANTED : INTEREST_NONE;
        each->nearness = 0;
        each->ahead = false;
    }
    bool complete = true;
    for (size_t i = 0; i < world->focus_count; i++) {
        const focus *focus = &world->focus_points[i];
        survey survey = {.world = world, .focus = focus, .complete = true};
        cell_index_near(world->worlds->cell_index, focus->at, focus->radius + focus->margin,
                        note_cell, &survey);
        look_ahead(&survey);
        complete &= survey.complete;
    }
    return complete;
}

/* Wanted before ahead, then nearest first, then by name, so that the order is certain. */
static int compare_cell_states(const void *a, const void *b) {
    const cell_state *left = *(cell_state *const *)a, *right = *(cell_state *const *)b;
    if ((left->interest == INTEREST_WANTED) != (right->interest == INTEREST_WANTED))
        return left->interest == INTEREST_WANTED ? -1 : 1;
    if (left->nearness != right->nearness)
        return left->nearness < right->nearness ? -1 : 1;
    return strcmp(left->name, right->name);
}

static bool may_retry(const world *world) {
    return world->worlds->store->now_ns >= world->retry_ns;
}

static bool needs_a_lease(const cell_state *cell_state) {
    if (cell_state->interest != INTEREST_WANTED)
        return cell_state->state == CELL_NEW;
    return cell_state->state == CELL_NEW || cell_state->state == CELL_AHEAD ||
           cell_state->state == CELL_REFUSED;
}

static uint64_t ahead_bytes_of(const cell_state *cell_state) {
    return cell_state->state == CELL_AHEAD && cell_state->interest != INTEREST_WANTED
               ? cell_state->lease->total_bytes
               : 0;
}

/* After its turn, this means that an allocation failed. */
static bool has_yet_to_ask(const cell_state *cell_state) {
    if (cell_state->state == CELL_REFUSED)
        return cell_state->seen_releases != cell_state->world->worlds->store->counts.releases;
    return needs_a_lease(cell_state);
}

/* In order. False if an allocation failed. */
static bool ask(world *world, cell_state **asking, size_t count, uint64_t ahead_bytes) {
    const store *store = world->worlds->store;
    bool complete = true, retrying = may_retry(world);
    for (size_t i = 0; i < count; i++) {
        cell_state *each = asking[i];
        if (each->state == CELL_REFUSED && !retrying)
            continue;
        if (each->state == CELL_REFUSED)
            world->retry_ns = MAX(world->retry_ns, store->now_ns) + REFUSED_PAUSE_NS;
        if (each->interest == INTEREST_WANTED)
            cell_state_review_wanted(each);
        else if (ahead_bytes < store->allocator.cap_bytes / AHEAD_SHARE)
            cell_state_prefetch(each);
        else
            break;
        ahead_bytes += ahead_bytes_of(each);
        complete &= !has_yet_to_ask(each);
    }
    return complete;
}

/* Cells let go before any asks for memory, and the nearest ask first. */
static bool review_cell_states(world *world) {
    LIST_EACH (link, &world->cell_states) {
        cell_state *each = CONTAINER_OF(link, cell_state, in_world);
        if (each->interest != INTEREST_WANTED)
            cell_state_review_unwanted(each);
        else if (!needs_a_lease(each))
            cell_state_review_wanted(each);
    }
    cell_state **asking = NULL;
    size_t count = 0, capacity = 0;
    uint64_t ahead_bytes = 0;
    bool complete = true;
    LIST_EACH (link, &world->cell_states) {
        cell_state *each = CONTAINER_OF(link, cell_state, in_world);
        ahead_bytes += ahead_bytes_of(each);
        if (!needs_a_lease(each))
            continue;
        if (array_reserve(&asking, &capacity, count + 1, sizeof(cell_state *)))
            asking[count++] = each;
        else
            complete = false;
    }
    if (count > 1)
        qsort(asking, count, sizeof(cell_state *), compare_cell_states);
    complete &= ask(world, asking, count, ahead_bytes);
    free(asking);
    return complete;
}

static void review(world *world) {
    worlds *worlds = world->worlds;
    bool surveyed = !world->moved || survey_world(world);
    bool retrying = may_retry(world);
    world->seen_releases = worlds->store->counts.releases;
    bool complete = review_cell_states(world) && surveyed;
    world->moved = world->dirty = world->has_refused = false;
    world->incomplete = !complete;
    world->settled = complete;
    world->due_ns = complete ? NEVER_NS : worlds->store->now_ns + RETRY_NS;
    LIST_EACH (link, &world->cell_states) {
        const cell_state *each = CONTAINER_OF(link, cell_state, in_world);
        world->settled &= cell_state_is_settled(each);
        world->has_refused |= each->state == CELL_REFUSED;
        bool paused = each->state == CELL_REFUSED && !retrying;
        world->due_ns = MIN(world->due_ns, paused ? world->retry_ns : cell_state_due_ns(each));
    }
    worlds->host.reviewed(worlds->host.user, world);
}

static uint64_t review_due_ns(const world *world) {
    const worlds *worlds = world->worlds;
    bool room_in_sight = world->seen_releases != worlds->store->counts.releases ||
                         (list_empty(&worlds->leaving) && !list_empty(&worlds->in_grace));
    if (world->moved || world->dirty)
        return 0;
    return world->has_refused && room_in_sight ? MIN(world->due_ns, world->retry_ns)
                                               : world->due_ns;
}

uint64_t worlds_step(worlds *worlds) {
    cell_states_give_up_waiting(worlds);
    LIST_EACH (link, &worlds->all) {
        world *each = CONTAINER_OF(link, world, in_worlds);
        if (review_due_ns(each) > worlds->store->now_ns)
            continue;
        each->moved |= each->incomplete;
        review(each);
    }
    uint64_t due_ns = cell_states_give_up_waiting(worlds);
    LIST_EACH (link, &worlds->all) {
        const world *each = CONTAINER_OF(link, world, in_worlds);
        due_ns = MIN(due_ns, MAX(review_due_ns(each), worlds->store->now_ns));
    }
    return due_ns;
}

void worlds_refresh(worlds *worlds) {
    LIST_EACH (link, &worlds->all) {
        world *each = CONTAINER_OF(link, world, in_worlds);
        each->moved = true;
        LIST_EACH (inner, &each->cell_states) {
            cell_state *failed = CONTAINER_OF(inner, cell_state, in_world);
            if (failed->state == CELL_FAILED)
                failed->state = CELL_NEW;
        }
    }
}
