/* What a game says about its world, and when each world is reviewed. */
#include "core/cell_state.h"

#include "base/array.h"
#include "core/crowding.h"
#include "core/review.h"

#include <stdlib.h>

/* In steps: the work that one world gets in its turn, and that all get in one call. */
enum { WORLD_STEPS = 8, ALL_STEPS = 16 };

void worlds_init(worlds *worlds, const worlds_host *host, store *store) {
    *worlds = (struct worlds){.host = *host, .store = store};
    list_init(&worlds->all);
    list_init(&worlds->leaving);
    store->worlds = worlds;
}

void world_use_index(world *world, const cell_index *index) {
    world->index = index;
    world->moved = world->content_changed = true;
    review_restart_search(world);
}

/* A review has a copy of the focus points. */
static uint64_t heap_bytes_of(const world *world) {
    return 2 * (sizeof *world + world->focus_capacity * sizeof(focus));
}

void world_open(world *world, worlds *worlds, account *account, const cell_index *index) {
    *world =
        (struct world){.worlds = worlds, .account = account, .index = index, .due_ns = NEVER_NS};
    list_init(&world->cells);
    crowding_open_world(world);
    list_append(&worlds->all, &world->in_worlds);
    account_charge(worlds->store, account, heap_bytes_of(world));
}

bool world_close_step(world *world) {
    list_remove(&world->in_worlds);
    review_free(&world->review);
    crowding_set_left_out(world, 0, false);
    size_t work = 0;
    LIST_EACH (link, &world->cells) {
        if (work >= world->worlds->store->settings.step_items)
            return false;
        cell_state *cell = CONTAINER_OF(link, cell_state, in_world);
        work += 1 + (cell->lease ? cell->lease->ref_count : 0);
        cell_state_destroy(cell);
    }
    table_free(&world->by_name);
    account_refund(world->worlds->store, world->account, heap_bytes_of(world));
    free(world->focus_points);
    return true;
}

static size_t focus_index(const world *world, uint32_t id) {
    size_t index = 0;
    while (index < world->focus_count && world->focus_points[index].id != id)
        index++;
    return index;
}

bool world_set_focus(world *world, const focus *focus) {
    size_t index = focus_index(world, focus->id);
    uint64_t had_bytes = heap_bytes_of(world);
    if (!array_reserve(&world->focus_points, &world->focus_capacity, index + 1, sizeof *focus))
        return false;
    account_charge(world->worlds->store, world->account, heap_bytes_of(world) - had_bytes);
    world->focus_points[index] = *focus;
    world->focus_count = MAX(world->focus_count, index + 1);
    return true;
}

void world_remove_focus(world *world, uint32_t id) {
    size_t index = focus_index(world, id);
    if (index < world->focus_count)
        world->focus_points[index] = world->focus_points[--world->focus_count];
}

bool world_set_level(world *world, const char *name, bool on) {
    cell_state *cell = cell_state_find(world, name);
    if (!cell && on && !(cell = cell_state_create(world, name)))
        return false;
    if (!cell || cell->is_level == on)
        return true;
    cell->is_level = on;
    cell->was_level = !on;
    world->level_count = on ? world->level_count + 1 : world->level_count - 1;
    if (on)
        cell->need = cell->surveyed = cell_state_least_need(true);
    else if (cell->phase == CELL_NEW && !world->review.pass) /* a review may point to it */
        cell_state_destroy(cell);
    return true;
}

void world_apply(world *world, uint64_t serial, bool is_waited) {
    world->serial = serial;
    world->is_waited = is_waited;
    world->awaits_apply = false;
    world->moved = true;
}

bool world_restore(world *world, const char *name, lease *lease, bool leaving) {
    cell_state *cell = cell_state_create(world, name);
    if (!cell)
        return false;
    /* Until the focus points arrive too, nothing is known against it. */
    cell->need.interest = cell->surveyed.interest = INTEREST_MARGIN;
    cell->phase = CELL_ACTIVE;
    cell->lease = lease;
    lease->cell = cell;
    if (leaving)
        cell_state_ask_to_leave(cell);
    return true;
}

static uint64_t review_due_ns(const world *world) {
    const worlds *worlds = world->worlds;
    if (world->awaits_apply || review_is_waiting(world))
        return NEVER_NS;
    if (world->review.pass || world->moved || world->dirty)
        return 0;
    bool has_hope = world->has_refused && world->refused_round != worlds->store->room.retry_round;
    return has_hope ? MIN(world->due_ns, world->retry_ns) : world->due_ns;
}

/* A world that has had its turn goes to the back. It stays in the list all the while, since the
 * next world's cells may need to take its cells' room. */
static void review_in_turns(worlds *worlds) {
    size_t step_items = worlds->store->settings.step_items, work = 0;
    const list *last = worlds->all.prev;
    LIST_EACH (link, &worlds->all) {
        world *each = CONTAINER_OF(link, world, in_worlds);
        if (review_due_ns(each) <= worlds->store->now_ns) {
            size_t work_left = WORLD_STEPS * step_items;
            review_step(each, &work_left);
            list_remove(link);
            list_append(&worlds->all, link);
            work += WORLD_STEPS * step_items - work_left;
        }
        if (link == last || work >= ALL_STEPS * step_items)
            break;
    }
}

uint64_t worlds_step(worlds *worlds) {
    crowding_step(worlds);
    review_in_turns(worlds);
    uint64_t due_ns = crowding_step(worlds);
    LIST_EACH (link, &worlds->all) {
        const world *each = CONTAINER_OF(link, world, in_worlds);
        due_ns = MIN(due_ns, MAX(review_due_ns(each), worlds->store->now_ns));
    }
    return due_ns;
}
