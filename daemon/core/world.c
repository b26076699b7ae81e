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

void worlds_init(worlds *worlds, const worlds_host *host, store *store, const atlas *atlas) {
    *worlds = (struct worlds){.host = *host, .store = store, .atlas = atlas};
    list_init(&worlds->all);
    list_init(&worlds->in_grace);
    list_init(&worlds->leaving);
}

void world_open(world *world, worlds *worlds, holder *holder) {
    *world = (struct world){.worlds = worlds, .holder = holder, .due_ns = NEVER_NS};
    list_init(&world->stays);
    list_append(&worlds->all, &world->in_worlds);
}

void world_close(world *world) {
    LIST_EACH (link, &world->stays)
        stay_destroy(CONTAINER_OF(link, stay, in_world));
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
    stay *stay = stay_find(world, cell);
    if (!stay && on && !(stay = stay_create(world, cell)))
        return false;
    if (!stay || stay->is_level == on)
        return true;
    stay->is_level = on;
    stay->was_level = !on;
    world->level_count += on ? 1 : SIZE_MAX;
    if (on)
        stay->interest = INTEREST_WANTED;
    else if (stay->state == STAY_NEW)
        stay_destroy(stay);
    return true;
}

bool world_restore(world *world, const char *cell, lease *lease, bool leaving) {
    stay *stay = stay_find(world, cell) ? NULL : stay_create(world, cell);
    if (!stay)
        return false;
    /* Until the focus points arrive too, nothing is known against it. */
    stay->interest = INTEREST_MARGIN;
    stay->state = STAY_ACTIVE;
    stay->lease = lease;
    lease->stay = stay;
    if (leaving)
        stay_ask_to_leave(stay);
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
    stay *stay = stay_find(survey->world, name);
    if (!stay && found == INTEREST_MARGIN)
        return;
    if (!stay && !(stay = stay_create(survey->world, name))) {
        survey->complete = false;
        return;
    }
    double nearness =
        survey->beyond * MOST_STEPS_AHEAD + (distance < radius ? distance / radius : 1);
    if (found > stay->interest || (found == stay->interest && nearness < stay->nearness))
        stay->nearness = nearness;
    stay->interest = MAX(stay->interest, found);
    stay->ahead |= survey->ahead;
    stay->was_level &= survey->ahead;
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
        atlas_near(survey->world->worlds->atlas, at, focus->radius, note_cell, survey);
    }
}

static bool survey_world(world *world) {
    LIST_EACH (link, &world->stays) {
        stay *each = CONTAINER_OF(link, stay, in_world);
        each->interest = each->is_level ? INTEREST_WANTED : INTEREST_NONE;
        each->nearness = 0;
        each->ahead = false;
    }
    bool complete = true;
    for (size_t i = 0; i < world->focus_count; i++) {
        const focus *focus = &world->focus_points[i];
        survey survey = {.world = world, .focus = focus, .complete = true};
        atlas_near(world->worlds->atlas, focus->at, focus->radius + focus->margin, note_cell,
                   &survey);
        look_ahead(&survey);
        complete &= survey.complete;
    }
    return complete;
}

/* Wanted before ahead, then nearest first, then by name, so that the order is certain. */
static int compare_stays(const void *a, const void *b) {
    const stay *left = *(stay *const *)a, *right = *(stay *const *)b;
    if ((left->interest == INTEREST_WANTED) != (right->interest == INTEREST_WANTED))
        return left->interest == INTEREST_WANTED ? -1 : 1;
    if (left->nearness != right->nearness)
        return left->nearness < right->nearness ? -1 : 1;
    return strcmp(left->name, right->name);
}

static bool may_retry(const world *world) {
    return world->worlds->store->now_ns >= world->retry_ns;
}

static bool needs_a_lease(const stay *stay) {
    if (stay->interest != INTEREST_WANTED)
        return stay->state == STAY_NEW;
    return stay->state == STAY_NEW || stay->state == STAY_AHEAD || stay->state == STAY_REFUSED;
}

static uint64_t ahead_bytes_of(const stay *stay) {
    return stay->state == STAY_AHEAD && stay->interest != INTEREST_WANTED ? stay->lease->total_bytes
                                                                          : 0;
}

/* After its turn, this means that an allocation failed. */
static bool has_yet_to_ask(const stay *stay) {
    if (stay->state == STAY_REFUSED)
        return stay->seen_releases != stay->world->worlds->store->counts.releases;
    return needs_a_lease(stay);
}

/* In order. False if an allocation failed. */
static bool ask(world *world, stay **asking, size_t count, uint64_t ahead_bytes) {
    const store *store = world->worlds->store;
    bool complete = true, retrying = may_retry(world);
    for (size_t i = 0; i < count; i++) {
        stay *each = asking[i];
        if (each->state == STAY_REFUSED && !retrying)
            continue;
        if (each->state == STAY_REFUSED)
            world->retry_ns = MAX(world->retry_ns, store->now_ns) + REFUSED_PAUSE_NS;
        if (each->interest == INTEREST_WANTED)
            stay_review_wanted(each);
        else if (ahead_bytes < store->space.cap_bytes / AHEAD_SHARE)
            stay_fetch_ahead(each);
        else
            break;
        ahead_bytes += ahead_bytes_of(each);
        complete &= !has_yet_to_ask(each);
    }
    return complete;
}

/* Cells let go before any asks for memory, and the nearest ask first. */
static bool review_stays(world *world) {
    LIST_EACH (link, &world->stays) {
        stay *each = CONTAINER_OF(link, stay, in_world);
        if (each->interest != INTEREST_WANTED)
            stay_review_unwanted(each);
        else if (!needs_a_lease(each))
            stay_review_wanted(each);
    }
    stay **asking = NULL;
    size_t count = 0, capacity = 0;
    uint64_t ahead_bytes = 0;
    bool complete = true;
    LIST_EACH (link, &world->stays) {
        stay *each = CONTAINER_OF(link, stay, in_world);
        ahead_bytes += ahead_bytes_of(each);
        if (!needs_a_lease(each))
            continue;
        if (array_reserve(&asking, &capacity, count + 1, sizeof(stay *)))
            asking[count++] = each;
        else
            complete = false;
    }
    if (count > 1)
        qsort(asking, count, sizeof(stay *), compare_stays);
    complete &= ask(world, asking, count, ahead_bytes);
    free(asking);
    return complete;
}

static void review(world *world) {
    worlds *worlds = world->worlds;
    bool surveyed = !world->moved || survey_world(world);
    bool retrying = may_retry(world);
    world->seen_releases = worlds->store->counts.releases;
    bool complete = review_stays(world) && surveyed;
    world->moved = world->stirred = world->has_refused = false;
    world->incomplete = !complete;
    world->settled = complete;
    world->due_ns = complete ? NEVER_NS : worlds->store->now_ns + RETRY_NS;
    LIST_EACH (link, &world->stays) {
        const stay *each = CONTAINER_OF(link, stay, in_world);
        world->settled &= stay_is_settled(each);
        world->has_refused |= each->state == STAY_REFUSED;
        bool paused = each->state == STAY_REFUSED && !retrying;
        world->due_ns = MIN(world->due_ns, paused ? world->retry_ns : stay_due_ns(each));
    }
    worlds->host.reviewed(worlds->host.user, world);
}

static uint64_t review_due_ns(const world *world) {
    const worlds *worlds = world->worlds;
    bool room_in_sight = world->seen_releases != worlds->store->counts.releases ||
                         (list_empty(&worlds->leaving) && !list_empty(&worlds->in_grace));
    if (world->moved || world->stirred)
        return 0;
    return world->has_refused && room_in_sight ? MIN(world->due_ns, world->retry_ns)
                                               : world->due_ns;
}

uint64_t worlds_step(worlds *worlds) {
    stays_give_up_waiting(worlds);
    LIST_EACH (link, &worlds->all) {
        world *each = CONTAINER_OF(link, world, in_worlds);
        if (review_due_ns(each) > worlds->store->now_ns)
            continue;
        each->moved |= each->incomplete;
        review(each);
    }
    uint64_t due_ns = stays_give_up_waiting(worlds);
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
        LIST_EACH (inner, &each->stays) {
            stay *failed = CONTAINER_OF(inner, stay, in_world);
            if (failed->state == STAY_FAILED)
                failed->state = STAY_NEW;
        }
    }
}
