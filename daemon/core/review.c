#include "core/review.h"

#include "base/array.h"
#include "core/cell_state.h"
#include "core/crowding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The path ahead of a focus is covered by circles of its radius, at most this many. */
enum { MOST_STEPS_AHEAD = 16 };

/* A world fetches ahead at most this share of the cap, or of its quota. More would be evicted
 * before its turn. */
enum { AHEAD_SHARE = 4 };

/* A cell ranks by where its focus is, or will be after this long if that is nearer. It is about the
 * time that a cell needs to get room and load. */
#define SOON_NS (50 * NS_PER_MS)

/* To take another cell's room, a cell must be nearer by this share of its distance and of its
 * focus's margin. So two cells do not take turns. */
enum { LEAD_SHARE = 16 };

/* Any release may be the room that a refused cell needs. The next review for that waits this long,
 * and more for each such cell, so that they cannot keep the host busy. */
enum { RETRY_PAUSE_NS = 2000000, REFUSED_PAUSE_NS = 100000 };

/* What opening or closing a lease counts for, and each member of it. */
enum { LEASE_WORK = 16, MEMBER_WORK = 8 };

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
    cell->surveyed = cell_state_least_need(cell->is_level);
    if (cell->phase == CELL_FAILED && cell->world->review.retries_failed)
        cell->phase = CELL_NEW;
    /* With new content, the limits may have changed too. */
    if (cell->world->review.retries_failed || cell->world->review.follows_drop)
        cell->retry_ns = cell->refused_round = 0;
    return 1;
}

typedef struct circle {
    world *world;
    const focus *focus;
    bool is_ahead;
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

static void note_distance(cell_state *cell, const box *box, const circle *circle, double distance) {
    const focus *focus = circle->focus;
    double seconds = (double)MIN(circle->world->lookahead_ns, SOON_NS) / (double)NS_PER_S, soon[3];
    for (int axis = 0; axis < 3; axis++)
        soon[axis] = focus->at[axis] + focus->velocity[axis] * seconds;
    double rank =
        circle->is_ahead ? box_distance(box, focus->at) : fmin(distance, box_distance(box, soon));
    if (!circle->is_ahead && distance <= focus->radius)
        cell->surveyed.distance = MIN(cell->surveyed.distance, distance);
    if (rank < cell->surveyed.rank) {
        cell->surveyed.rank = rank;
        cell->surveyed.lead = (rank + focus->margin) / LEAD_SHARE;
    }
}

static void note_cell(void *user, const indexed_cell *indexed, double distance) {
    const circle *circle = user;
    const char *layer = circle->world->layer;
    if (layer && indexed->layer ? strcmp(layer, indexed->layer) != 0 : layer != indexed->layer)
        return;
    interest found = circle->is_ahead                    ? INTEREST_AHEAD
                     : distance <= circle->focus->radius ? INTEREST_WANTED
                                                         : INTEREST_MARGIN;
    cell_state *cell = cell_state_find(circle->world, indexed->name);
    if (!cell && !may_add_cell(circle->world, found))
        return;
    if (!cell && !(cell = cell_state_create(circle->world, indexed->name))) {
        circle->world->review.complete = false;
        return;
    }
    if (!circle->is_ahead || cell->surveyed.interest == INTEREST_NONE)
        note_distance(cell, &indexed->box, circle, distance);
    cell->surveyed.interest = MAX(cell->surveyed.interest, found);
    cell->surveyed.ahead |= circle->is_ahead;
    cell->was_level &= circle->is_ahead;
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
        circle circle = {world, focus, step > 0};
        cell_search search = {.radius = focus->radius + (step ? 0 : focus->margin),
                              .cursor = review->search_cursor};
        for (int axis = 0; axis < 3; axis++)
            search.at[axis] =
                focus->at[axis] + (step ? focus->velocity[axis] * seconds * step / steps : 0);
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
    if ((a->need.interest == INTEREST_WANTED) != (b->need.interest == INTEREST_WANTED))
        return a->need.interest == INTEREST_WANTED;
    if (cell_state_is_far(a) != cell_state_is_far(b))
        return cell_state_is_far(b);
    return a->need.rank != b->need.rank ? a->need.rank < b->need.rank
                                        : strcmp(a->name, b->name) < 0;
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
    if (cell->need.interest != INTEREST_WANTED)
        return cell->phase == CELL_NEW;
    return cell->phase == CELL_NEW || cell->phase == CELL_AHEAD || cell->phase == CELL_REFUSED;
}

static uint64_t ahead_bytes_of(const cell_state *cell) {
    bool fetched_ahead =
        cell && cell->phase == CELL_AHEAD && cell->need.interest != INTEREST_WANTED;
    return fetched_ahead ? cell->lease->total_bytes : 0;
}

static bool is_waiting_for_room(const cell_state *cell) {
    return cell->phase == CELL_LOADING && cell->lease->state == LEASE_WAITING;
}

static size_t update(cell_state *cell) {
    review *review = &cell->world->review;
    size_t closing_work = lease_work(cell);
    cell->need = cell->surveyed;
    if (cell->need.interest == INTEREST_WANTED)
        cell_state_review_wanted(cell);
    else if (!cell_state_review_unwanted(cell, review->moved))
        return closing_work;
    review->ahead_bytes += ahead_bytes_of(cell);
    if (needs_a_lease(cell) || is_waiting_for_room(cell))
        review->complete &= add_asking(review, cell);
    return cell->phase == CELL_LOADING ? closing_work / MEMBER_WORK : 1;
}

/* What this pass does to a cell needs no second review. */
static bool update_cells(world *world, size_t *work_left) {
    bool dirty = world->dirty, is_done = each_cell(world, work_left, update);
    world->dirty = dirty;
    return is_done;
}

bool review_is_waiting(const world *world) {
    const cell_state *asked = world->review.asked;
    return world->review.pass == REVIEW_ASK && asked && asked->lease &&
           (lease_is_starting(asked->lease) || cell_state_is_being_refused(asked));
}

/* After its turn: whether it keeps the far cells behind it from asking. */
static bool bars_the_rest(const cell_state *cell) {
    return cell && cell->need.interest == INTEREST_WANTED &&
           (is_waiting_for_room(cell) || (needs_a_lease(cell) && !cell->is_oversized));
}

static bool may_fetch_ahead(const world *world) {
    return world->review.ahead_bytes <
               account_most_bytes(world->worlds->store, world->account) / AHEAD_SHARE &&
           !is_past_heap(world, HEAP_HALF);
}

static void take_turn(cell_state *cell, size_t *work_left) {
    review *review = &cell->world->review;
    uint64_t retry_ns = needs_a_lease(cell) ? cell_state_retry_ns(cell) : NEVER_NS;
    if (retry_ns > cell->world->worlds->store->now_ns) {
        review->due_ns = MIN(review->due_ns, retry_ns);
        return;
    }
    cell_state_ask(cell);
    review->complete &= !needs_a_lease(cell); /* or an allocation has failed */
    spend(work_left, lease_work(cell));
}

static bool ask(world *world, size_t *work_left) {
    review *review = &world->review;
    while (!review_is_waiting(world)) {
        review->is_barred |= bars_the_rest(review->asked);
        if (review->asking_count == 0)
            return true;
        if (*work_left == 0)
            return false;
        review->ahead_bytes += ahead_bytes_of(review->asked);
        /* A refusal takes heap too, until the client reads it. */
        if (review->asked && is_past_heap(world, HEAP_WHOLE))
            return review->lacks_heap = true;
        cell_state *cell = take_asking(review);
        if ((review->is_barred && cell_state_is_far(cell)) ||
            (cell->need.interest != INTEREST_WANTED && !may_fetch_ahead(world)))
            return true;
        spend(work_left, 1);
        take_turn(review->asked = cell, work_left);
    }
    return false;
}

static bool is_settled(const cell_state *cell) {
    const review *review = &cell->world->review;
    if (cell->phase == CELL_LOADING || cell->phase == CELL_LEAVING)
        return false;
    if (cell->phase == CELL_ACTIVE)
        return cell->grace_end_ns == NEVER_NS;
    return cell->need.interest != INTEREST_WANTED || cell->phase == CELL_REFUSED ||
           cell->phase == CELL_FAILED || review->is_barred || review->lacks_heap ||
           cell->retry_ns > cell->world->worlds->store->now_ns;
}

static void count_wanted(const cell_state *cell) {
    review *review = &cell->world->review;
    world_summary *summary = &review->summary;
    summary->wanted_count++;
    summary->loaded_count += cell->phase == CELL_ACTIVE;
    if (cell->phase != CELL_ACTIVE && !cell->is_level)
        summary->complete_radius = MIN(summary->complete_radius, cell->need.distance);
    if (!needs_a_lease(cell) && cell->phase != CELL_LEAVING && !is_waiting_for_room(cell))
        return;
    summary->left_out_count += !is_waiting_for_room(cell);
    review->left_out_bytes += cell->lacking_bytes;
    review->lacks_cap |= cell->lacking_bytes > 0 && !cell->limit;
    review->unknown_count += cell->lacking_bytes == 0;
}

static size_t sum_up(cell_state *cell) {
    review *review = &cell->world->review;
    review->summary.settled &= is_settled(cell);
    review->refused_count += cell->phase == CELL_REFUSED;
    review->due_ns = MIN(review->due_ns, cell->grace_end_ns);
    if (cell->phase == CELL_REFUSED && cell->refused_round == 0 &&
        cell->retry_ns > cell->world->worlds->store->now_ns)
        review->due_ns = MIN(review->due_ns, cell->retry_ns);
    if (cell->need.interest == INTEREST_WANTED)
        count_wanted(cell);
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
    review *review = &world->review;
    bool moved = world->moved || world->incomplete;
    *review = (struct review){.moved = moved,
                              .retries_failed = world->content_changed,
                              .complete = true,
                              .summary.settled = true,
                              .serial = world->serial,
                              .due_ns = NEVER_NS,
                              .next_cell = world->cells.next};
    world->moved = world->dirty = false;
    if (moved && !copy_focus_points(world)) {
        world->incomplete = true;
        world->due_ns = world->retry_ns = cell_state_lack_heap(world);
        return false;
    }
    if (moved) {
        review->follows_drop = world->drop_count != world->account->drop_count;
        world->drop_count = world->account->drop_count;
        world->widest_radius = 0;
        for (size_t i = 0; i < world->focus_count; i++)
            world->widest_radius = MAX(world->widest_radius, world->focus_points[i].radius);
    }
    review->summary.complete_radius = world->widest_radius;
    review->pass = moved ? REVIEW_FORGET : REVIEW_UPDATE;
    world->content_changed = false;
    return true;
}

static void end(world *world) {
    worlds *worlds = world->worlds;
    review *review = &world->review;
    world->incomplete = !review->complete || review->lacks_heap;
    bool may_all_fit = crowding_set_left_out(
        world, review->left_out_bytes + review->unknown_count * MAX(world->typical_bytes, 1),
        review->lacks_cap);
    world->summary = review->summary;
    world->summary.settled &= review->complete && !(may_all_fit && review->refused_count > 0);
    world->has_refused = review->refused_count > 0;
    world->has_told_refusal &= review->summary.left_out_count > 0 || !review->summary.settled;
    world->retry_ns =
        worlds->store->now_ns + RETRY_PAUSE_NS + review->refused_count * REFUSED_PAUSE_NS;
    uint64_t heap_ns = world->incomplete ? cell_state_lack_heap(world) : NEVER_NS;
    world->due_ns = MIN(review->due_ns, heap_ns);
    if (!world->incomplete && !world->has_refused)
        world->held_up_ns = 0;
    world->reviewed_serial = review->serial;
    review_free(review);
    worlds->host.reviewed(worlds->host.user, world);
}

static bool run_pass(world *world, size_t *work_left) {
    switch (world->review.pass) {
    case REVIEW_FORGET:
        return each_cell(world, work_left, forget_interest);
    case REVIEW_SURVEY:
        return survey(world, work_left);
    case REVIEW_UPDATE:
        return update_cells(world, work_left);
    case REVIEW_ASK:
        return ask(world, work_left);
    default:
        return each_cell(world, work_left, sum_up);
    }
}

void review_step(world *world, size_t *work_left) {
    review *review = &world->review;
    if (review->pass == BETWEEN_REVIEWS && !begin(world))
        return;
    while (review->pass != REVIEW_ENDED && run_pass(world, work_left)) {
        review->pass++;
        review->next_cell = world->cells.next;
        if (review->pass == REVIEW_ASK)
            world->refused_round = world->worlds->store->room.retry_round;
    }
    if (review->pass == REVIEW_ENDED)
        end(world);
}
