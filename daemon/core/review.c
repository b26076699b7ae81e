#include "core/review.h"

#include "base/array.h"
#include "core/cell_state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Cells let go before any asks for memory. The first two passes are for a world that has moved. */
enum { BETWEEN_REVIEWS, FORGET, SURVEY, UPDATE, ASK, SUM_UP };

/* The path ahead of a focus is covered by circles of its radius, at most this many. */
enum { MOST_STEPS_AHEAD = 16 };

/* A world fetches ahead at most this share of the cap, or of its quota. More would be evicted
 * before its turn. */
enum { AHEAD_SHARE = 4 };

/* Any release may be the room that a refused cell needs. For each such cell the next try waits this
 * long, so that thousands of them cannot keep the host busy. */
enum { REFUSED_PAUSE_NS = 100000 };

/* What opening or closing a lease counts for, and each member of it. */
enum { LEASE_WORK = 16, MEMBER_WORK = 8 };

/* After a failed allocation, the world is looked at again this much later. */
#define RETRY_NS (100 * NS_PER_MS)

static void spend(size_t *work_left, size_t work) {
    *work_left -= MIN(*work_left, work);
}

static size_t lease_work(const cell_state *cell) {
    return LEASE_WORK + (cell->lease ? cell->lease->ref_count * MEMBER_WORK : 0);
}

/* Returns false if the work ran out before the cells did. */
static bool each_cell(world *world, size_t *work_left, size_t (*visit)(cell_state *cell)) {
    review *review = &world->review;
    while (review->next_cell != &world->cells) {
        if (*work_left == 0)
            return false;
        cell_state *cell = CONTAINER_OF(review->next_cell, cell_state, in_world);
        review->next_cell = review->next_cell->next;
        spend(work_left, visit(cell));
    }
    return true;
}

static size_t forget_interest(cell_state *cell) {
    cell->interest = cell->is_level ? INTEREST_WANTED : INTEREST_NONE;
    cell->nearness = 0;
    cell->ahead = false;
    if (cell->phase == CELL_FAILED && cell->world->review.retries_failed)
        cell->phase = CELL_NEW;
    if (cell->world->review.retries_failed)
        cell->retry_ns = 0; /* the limits may have changed too */
    return 1;
}

typedef struct circle {
    world *world;
    double radius;
    double beyond; /* how far along the path ahead, from 0 to 1 */
} circle;

static bool is_past_heap(const world *world, heap_share share) {
    return account_heap_limit(world->worlds->store, world->account, share) != LIMIT_NONE;
}

/* Past a limit on the heap, a world gets one more cell, whose refusal tells the client why. */
static bool may_add_cell(world *world, interest found) {
    if (found != INTEREST_WANTED)
        return found == INTEREST_AHEAD && !is_past_heap(world, HEAP_HALF);
    if (!is_past_heap(world, HEAP_WHOLE))
        return true;
    bool is_first = !world->review.lacks_heap && !world->has_refused;
    world->review.lacks_heap = true;
    return is_first;
}

static void note_cell(void *user, const char *name, double distance) {
    const circle *circle = user;
    bool ahead = circle->beyond > 0;
    interest found = ahead                        ? INTEREST_AHEAD
                     : distance <= circle->radius ? INTEREST_WANTED
                                                  : INTEREST_MARGIN;
    cell_state *cell = cell_state_find(circle->world, name);
    if (!cell && !may_add_cell(circle->world, found))
        return;
    if (!cell && !(cell = cell_state_create(circle->world, name))) {
        circle->world->review.complete = false;
        return;
    }
    double nearness = circle->beyond * MOST_STEPS_AHEAD +
                      (distance < circle->radius ? distance / circle->radius : 1);
    if (found > cell->interest || (found == cell->interest && nearness < cell->nearness))
        cell->nearness = nearness;
    cell->interest = MAX(cell->interest, found);
    cell->ahead |= ahead;
    cell->was_level &= ahead;
}

static int steps_ahead(const focus *focus, double seconds) {
    double length =
        seconds * hypot(hypot(focus->velocity[0], focus->velocity[1]), focus->velocity[2]);
    if (length == 0 || !isfinite(length))
        return 0;
    return length < focus->radius * MOST_STEPS_AHEAD ? 1 + (int)(length / focus->radius)
                                                     : MOST_STEPS_AHEAD;
}

static bool survey(world *world, size_t *work_left) {
    review *review = &world->review;
    double seconds = (double)world->lookahead_ns / (double)NS_PER_S;
    while (review->next_focus < review->focus_count) {
        if (*work_left == 0)
            return false;
        const focus *focus = &review->focus_points[review->next_focus];
        int step = review->step_ahead, steps = steps_ahead(focus, seconds);
        circle circle = {world, focus->radius, step ? (double)step / steps : 0};
        cell_search search = {.radius = focus->radius + (step ? 0 : focus->margin),
                              .cursor = review->search_cursor};
        for (int axis = 0; axis < 3; axis++)
            search.at[axis] =
                focus->at[axis] + (step ? focus->velocity[axis] * seconds * circle.beyond : 0);
        bool done = cell_index_search(world->index, &search, work_left, note_cell, &circle);
        review->search_cursor = done ? 0 : search.cursor;
        if (!done)
            return false;
        spend(work_left, 1);
        review->step_ahead = step < steps ? step + 1 : 0;
        review->next_focus += step == steps;
    }
    return true;
}

void review_restart_search(world *world) {
    world->review.search_cursor = 0;
}

/* Wanted before ahead, then nearest first, then by name, so that the order is certain. */
static bool asks_before(const cell_state *a, const cell_state *b) {
    if ((a->interest == INTEREST_WANTED) != (b->interest == INTEREST_WANTED))
        return a->interest == INTEREST_WANTED;
    return a->nearness != b->nearness ? a->nearness < b->nearness : strcmp(a->name, b->name) < 0;
}

/* A binary heap, since no call on it takes long. The first removal from base/heap.h's does. */
static bool add_asking(review *review, cell_state *cell) {
    if (!array_reserve(&review->asking, &review->asking_capacity, review->asking_count + 1,
                       sizeof(cell_state *)))
        return false;
    size_t at = review->asking_count++;
    for (; at > 0 && asks_before(cell, review->asking[(at - 1) / 2]); at = (at - 1) / 2)
        review->asking[at] = review->asking[(at - 1) / 2];
    review->asking[at] = cell;
    return true;
}

static cell_state *take_asking(review *review) {
    cell_state **cells = review->asking, *first = cells[0], *last = cells[--review->asking_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < review->asking_count; at = child) {
        child += child + 1 < review->asking_count && asks_before(cells[child + 1], cells[child]);
        if (!asks_before(cells[child], last))
            break;
        cells[at] = cells[child];
    }
    cells[at] = last;
    return first;
}

static bool needs_a_lease(const cell_state *cell) {
    if (cell->interest != INTEREST_WANTED)
        return cell->phase == CELL_NEW;
    return cell->phase == CELL_NEW || cell->phase == CELL_AHEAD || cell->phase == CELL_REFUSED;
}

static uint64_t ahead_bytes_of(const cell_state *cell) {
    bool fetched_ahead = cell && cell->phase == CELL_AHEAD && cell->interest != INTEREST_WANTED;
    return fetched_ahead ? cell->lease->total_bytes : 0;
}

static size_t update(cell_state *cell) {
    review *review = &cell->world->review;
    size_t closing_work = lease_work(cell);
    if (cell->interest != INTEREST_WANTED && !cell_state_review_unwanted(cell, review->moved))
        return closing_work;
    review->ahead_bytes += ahead_bytes_of(cell);
    if (needs_a_lease(cell))
        review->complete &= add_asking(review, cell);
    else if (cell->interest == INTEREST_WANTED)
        cell_state_review_wanted(cell);
    return cell->phase == CELL_LOADING ? closing_work / MEMBER_WORK : 1;
}

/* After its turn, this means that an allocation failed. */
static bool has_yet_to_ask(const cell_state *cell) {
    if (cell->phase == CELL_REFUSED)
        return cell_state_may_retry(cell);
    return needs_a_lease(cell);
}

bool review_is_waiting(const world *world) {
    const cell_state *asked = world->review.asked;
    return world->review.pass == ASK && asked && asked->lease && lease_is_starting(asked->lease);
}

static bool ask(world *world, size_t *work_left) {
    review *review = &world->review;
    const store *store = world->worlds->store;
    while (review->asking_count > 0) {
        if (*work_left == 0 || review_is_waiting(world))
            return false;
        review->ahead_bytes += ahead_bytes_of(review->asked);
        /* A refusal takes heap too, until the client reads it. */
        if (review->asked && is_past_heap(world, HEAP_WHOLE))
            return review->lacks_heap = true;
        review->asked = NULL;
        cell_state *cell = take_asking(review);
        spend(work_left, 1);
        review->asked = cell->phase == CELL_REFUSED ? cell : NULL;
        if (!needs_a_lease(cell) || (cell->phase == CELL_REFUSED && !review->retries_refused))
            continue;
        if (cell->phase == CELL_REFUSED)
            world->retry_ns = MAX(world->retry_ns, store->now_ns) + REFUSED_PAUSE_NS;
        if (cell->interest == INTEREST_WANTED)
            cell_state_review_wanted(cell);
        else if (review->ahead_bytes < account_most_bytes(store, world->account) / AHEAD_SHARE &&
                 !is_past_heap(world, HEAP_HALF))
            cell_state_prefetch(cell);
        else
            break;
        review->asked = cell;
        review->complete &= !has_yet_to_ask(cell);
        spend(work_left, lease_work(cell));
    }
    return true;
}

static size_t sum_up(cell_state *cell) {
    world *world = cell->world;
    review *review = &world->review;
    review->settled &= cell_state_is_settled(cell) ||
                       (review->lacks_heap && needs_a_lease(cell) && cell->phase != CELL_REFUSED);
    review->has_refused |= cell->phase == CELL_REFUSED;
    review->lacks_room |= cell->phase == CELL_REFUSED && cell->refused_bytes > 0;
    bool paused = cell->phase == CELL_REFUSED && !review->retries_refused;
    if (!review->lacks_heap || cell->phase != CELL_REFUSED)
        review->due_ns = MIN(review->due_ns, paused ? world->retry_ns : cell_state_due_ns(cell));
    return 1;
}

void review_free(review *review) {
    free(review->focus_points);
    free(review->asking);
    *review = (struct review){0};
}

static bool copy_focus_points(world *world) {
    review *review = &world->review;
    size_t count = review->focus_count = world->focus_count;
    if (!array_reserve(&review->focus_points, &review->focus_capacity, count, sizeof(focus)))
        return false;
    for (size_t i = 0; i < count; i++)
        review->focus_points[i] = world->focus_points[i];
    return true;
}

/* Returns false when out of memory. The review is then put off, and the host hears of none. */
static bool begin(world *world) {
    const store *store = world->worlds->store;
    review *review = &world->review;
    bool moved = world->moved || world->incomplete;
    *review = (struct review){.moved = moved,
                              .retries_failed = world->content_changed,
                              .retries_refused = store->now_ns >= world->retry_ns,
                              .complete = true,
                              .settled = true,
                              .serial = world->serial,
                              .due_ns = NEVER_NS,
                              .next_cell = world->cells.next};
    world->refused_round = store->counts.retry_round;
    world->moved = world->dirty = false;
    if (moved && !copy_focus_points(world)) {
        world->incomplete = true;
        world->due_ns = world->retry_ns = store->now_ns + RETRY_NS;
        return false;
    }
    review->pass = moved ? FORGET : UPDATE;
    world->content_changed = false;
    return true;
}

static void end(world *world) {
    worlds *worlds = world->worlds;
    review *review = &world->review;
    world->incomplete = !review->complete || review->lacks_heap;
    world->settled = review->settled && review->complete;
    world->has_refused = review->has_refused;
    world->lacks_room = review->lacks_room;
    if (review->lacks_heap)
        review->due_ns = MIN(review->due_ns, worlds->store->now_ns + HEAP_RETRY_NS);
    world->due_ns =
        MIN(review->due_ns, review->complete ? NEVER_NS : worlds->store->now_ns + RETRY_NS);
    world->reviewed_serial = review->serial;
    review_free(review);
    worlds->host.reviewed(worlds->host.user, world);
}

static bool run_pass(world *world, size_t *work_left) {
    switch (world->review.pass) {
    case FORGET:
        return each_cell(world, work_left, forget_interest);
    case SURVEY:
        return survey(world, work_left);
    case UPDATE:
        return each_cell(world, work_left, update);
    case ASK:
        return ask(world, work_left);
    default:
        return each_cell(world, work_left, sum_up);
    }
}

void review_step(world *world, size_t *work_left) {
    review *review = &world->review;
    if (review->pass == BETWEEN_REVIEWS && !begin(world))
        return;
    /* What the review itself does to a cell needs no second review. */
    bool dirty = world->dirty;
    while (review->pass <= SUM_UP && run_pass(world, work_left)) {
        review->pass++;
        review->next_cell = world->cells.next;
    }
    world->dirty = dirty;
    if (review->pass > SUM_UP)
        end(world);
}
