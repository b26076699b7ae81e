#include "core/crowding.h"

#include "base/array.h"
#include "core/cell_state.h"
#include "core/lease_refs.h"
#include "core/room.h"
#include "core/waiting.h"

#include <math.h>

/* In 32nds of a crowded limit: what cells leave free, and what must be free for one more to come.
 * Within the difference, a game's other loads come and go without moving any cell. */
enum { KEPT_FREE = 4, FREE_TO_ENTER = 5 };

/* While this many 32nds are loading already, it is not yet a waiter's turn to make cells leave. */
enum { LOADING_AHEAD = 2 };

/* A cell can make others leave and still be refused, since pages are only estimated. They would
 * come back each time, so after this many such tries it takes no more until its focus comes closer.
 */
enum { MOST_VAIN_TRIES = 4 };

/* A cell is light if it has dropped this many times what it would free. */
enum { LIGHT_FACTOR = 16 };

/* After this long, a cell that was asked to leave is overdue. That leaves a waiter the time to find
 * room elsewhere. */
#define CONFIRM_NS NS_PER_S

/* A cell that made way for other loads stays out this long, since they may soon be back. */
#define STAY_OUT_NS NS_PER_S

static uint64_t share_of(uint64_t limit_bytes, unsigned thirty_seconds) {
    return limit_bytes / 32 * thirty_seconds;
}

static bool is_in_grace(const cell_state *cell) {
    return isinf(cell->giving_rank);
}

static bool gives_way_before(const cell_state *a, const cell_state *b) {
    if (is_in_grace(a) || is_in_grace(b))
        return is_in_grace(a) && (!is_in_grace(b) || a->leaving_ns < b->leaving_ns);
    if (a->world->priority != b->world->priority)
        return a->world->priority < b->world->priority;
    return a->giving_rank > b->giving_rank;
}

static bool giver_before(const heap_node *a, const heap_node *b) {
    return gives_way_before(CONTAINER_OF(a, cell_state, in_givers),
                            CONTAINER_OF(b, cell_state, in_givers));
}

void crowding_open_world(world *world) {
    world->active_givers.before = world->loading_givers.before = giver_before;
}

static void leave_givers(cell_state *cell) {
    if (cell->givers)
        heap_remove(cell->givers, &cell->in_givers);
    cell->givers = NULL;
}

static void join_givers(cell_state *cell) {
    world *world = cell->world;
    cell->givers = cell->phase == CELL_ACTIVE ? &world->active_givers : &world->loading_givers;
    heap_add(cell->givers, &cell->in_givers);
}

void crowding_rank(cell_state *cell) {
    world *world = cell->world;
    bool is_active = cell->phase == CELL_ACTIVE;
    const lease *lease = cell->lease;
    bool holds = (is_active || (cell->phase == CELL_LOADING && lease_is_admitted(lease))) &&
                 lease->ref_count > 0;
    double rank = cell->grace_end_ns != NEVER_NS ? INFINITY : cell->need.rank;
    bool gives = holds && cell_state_is_far(cell), was_giver = cell->givers != NULL;
    if (gives && rank == cell->giving_rank &&
        cell->givers == (is_active ? &world->active_givers : &world->loading_givers))
        return;
    leave_givers(cell);
    if (!gives)
        return;
    if (!was_giver || rank > cell->giving_rank)
        account_allow_retries(world->worlds->store, world->account);
    cell->giving_rank = rank;
    cell->leaving_ns = cell->grace_end_ns;
    join_givers(cell);
}

void crowding_expect(cell_state *cell) {
    worlds *worlds = cell->world->worlds;
    /* With no memory to note it, other cells may only leave needlessly. */
    (void)lease_mark_leaving(worlds->store, cell->lease);
    list_append(&worlds->leaving, &cell->in_leaving);
    cell->world->account->leaving_count++;
}

void crowding_forget(cell_state *cell) {
    account *account = cell->world->account;
    leave_givers(cell);
    if (cell->phase != CELL_LEAVING)
        return;
    --*(list_linked(&cell->in_leaving) ? &account->leaving_count : &account->overdue_count);
    list_remove(&cell->in_leaving);
    account_allow_retries(cell->world->worlds->store, account);
}

/* One search for cells that give way. Each is marked as leaving when it is chosen, since only that
 * tells what it frees: cells share assets. */
typedef struct eviction {
    worlds *worlds;
    account *scope;
    const lease *asking; /* or NULL, to keep the eighth free */
    bool can_wait, takes_only_grace;
    const world *only; /* or NULL for all worlds in the scope */
    list chosen;
} eviction;

static bool outranks(const lease *asking, const cell_state *cell) {
    const account *owner = cell->world->account;
    urgency rank = lease_rank(asking);
    if (!asking->cell)
        return rank.waited || rank.deadline_ns != NEVER_NS ||
               rank.priority >= cell->world->priority;
    if (!lease_is_far(asking))
        return rank.priority >= cell->world->priority;
    if (owner != asking->account &&
        owner->held[TIER_STAYING].bytes <= asking->account->held[TIER_STAYING].bytes)
        return false;
    if (rank.priority != cell->world->priority)
        return rank.priority > cell->world->priority;
    return cell->giving_rank > asking->cell->need.rank + asking->cell->need.lead;
}

static bool may_take(const eviction *eviction, const cell_state *cell) {
    const account *owner = cell->world->account;
    const lease *asking = eviction->asking;
    bool can_confirm = eviction->can_wait && owner->overdue_count == 0 &&
                       !(asking && asking->account == owner && lease_is_blocked(asking));
    return (cell->phase != CELL_ACTIVE || can_confirm) &&
           (is_in_grace(cell) ||
            (!eviction->takes_only_grace && (!asking || outranks(asking, cell))));
}

static cell_state *next_giver(const eviction *eviction) {
    cell_state *best = NULL;
    LIST_EACH (link, &eviction->worlds->all) {
        const world *each = CONTAINER_OF(link, world, in_worlds);
        heap_node *firsts[] = {each->active_givers.first, each->loading_givers.first};
        for (size_t i = 0; i < COUNT_OF(firsts); i++) {
            cell_state *cell = firsts[i] ? CONTAINER_OF(firsts[i], cell_state, in_givers) : NULL;
            if (cell && (!eviction->scope || each->account == eviction->scope) &&
                (!eviction->only || each == eviction->only) &&
                (!best || gives_way_before(cell, best)) && may_take(eviction, cell))
                best = cell;
        }
    }
    return best;
}

static uint64_t staying_bytes(const eviction *eviction) {
    return room_used_bytes(eviction->worlds->store, eviction->scope, TIER_STAYING);
}

static uint64_t staying_blobs(const eviction *eviction) {
    return eviction->scope ? eviction->scope->held[TIER_STAYING].blobs
                           : eviction->worlds->store->footprints[TIER_STAYING].blobs;
}

static void spare(const eviction *eviction, cell_state *cell) {
    list_remove(&cell->in_leaving);
    lease_mark_staying(eviction->worlds->store, cell->lease);
    join_givers(cell);
}

/* The nearest first, for as long as what stays is within `most_bytes`. */
static void spare_light(eviction *eviction, list *light, uint64_t most_bytes) {
    store *store = eviction->worlds->store;
    for (list *link; (link = list_take(light));) {
        cell_state *cell = CONTAINER_OF(link, cell_state, in_leaving);
        lease_mark_staying(store, cell->lease);
        if (staying_bytes(eviction) <= most_bytes || !lease_mark_leaving(store, cell->lease))
            join_givers(cell);
        else
            list_append(&eviction->chosen, link);
    }
}

/* Returns whether what stays has come down to `most_bytes`. */
static bool choose(eviction *eviction, uint64_t most_bytes) {
    list light;
    list_init(&light);
    uint64_t light_bytes = 0;
    for (uint64_t had_bytes; (had_bytes = staying_bytes(eviction)) + light_bytes > most_bytes;) {
        cell_state *cell = next_giver(eviction);
        if (!cell || !lease_mark_leaving(eviction->worlds->store, cell->lease))
            break;
        leave_givers(cell);
        uint64_t freed_bytes = had_bytes - staying_bytes(eviction);
        bool is_light =
            freed_bytes * LIGHT_FACTOR < cell->lease->dropped_bytes && !is_in_grace(cell);
        cell->lacking_bytes = freed_bytes + cell->lease->dropped_bytes + 1;
        light_bytes += is_light ? freed_bytes : 0;
        list_append(is_light ? light.next : &eviction->chosen, &cell->in_leaving);
    }
    spare_light(eviction, &light, most_bytes);
    return staying_bytes(eviction) <= most_bytes;
}

/* A cell whose assets would all stay for others frees nothing, and would come straight back. */
static void spare_useless(eviction *eviction) {
    store *store = eviction->worlds->store;
    LIST_EACH (link, &eviction->chosen) {
        cell_state *cell = CONTAINER_OF(link, cell_state, in_leaving);
        if (is_in_grace(cell))
            continue;
        uint64_t had_blobs = staying_blobs(eviction);
        lease_mark_staying(store, cell->lease);
        if (staying_blobs(eviction) == had_blobs || !lease_mark_leaving(store, cell->lease))
            spare(eviction, cell);
    }
}

static void take_chosen(eviction *eviction) {
    store *store = eviction->worlds->store;
    bool is_for_cell = eviction->asking && eviction->asking->cell;
    for (list *link; (link = list_take(&eviction->chosen));) {
        cell_state *cell = CONTAINER_OF(link, cell_state, in_leaving);
        if (cell->need.interest == INTEREST_WANTED)
            room_of(store, eviction->scope)->crowded_ns = store->now_ns;
        cell->limit = eviction->scope ? LIMIT_CLIENT_BYTES : LIMIT_NONE;
        cell->retry_ns = is_for_cell ? 0 : store->now_ns + STAY_OUT_NS;
        cell->retry_rank = cell->giving_rank - cell->need.lead;
        cell_state_give_way(cell);
    }
}

static void spare_chosen(eviction *eviction) {
    LIST_EACH (link, &eviction->chosen)
        spare(eviction, CONTAINER_OF(link, cell_state, in_leaving));
}

static void note_crowded(store *store, account *scope) {
    room *room = room_of(store, scope);
    room->crowded_ns = room->crowded_ns ? room->crowded_ns : store->now_ns;
}

/* Loads that can give way leave the eighth as good as free, so they do not count. */
static uint64_t most_with_cells(store *store, account *scope, unsigned kept_free) {
    uint64_t limit_bytes = room_limit_bytes(store, scope);
    const room *room = room_of(store, scope);
    return limit_bytes - share_of(limit_bytes, room->crowded_ns ? kept_free : 0) +
           room->undelivered_bytes;
}

bool crowding_lacks_free_room(store *store) {
    return store->room.crowded_ns &&
           room_used_bytes(store, NULL, TIER_STAYING) > most_with_cells(store, NULL, KEPT_FREE);
}

static bool choose_for(eviction *eviction, uint64_t extra_bytes) {
    store *store = eviction->worlds->store;
    account *scope = eviction->scope;
    uint64_t most_bytes = lease_is_far(eviction->asking)
                              ? most_with_cells(store, scope, FREE_TO_ENTER)
                              : room_limit_bytes(store, scope);
    return extra_bytes <= most_bytes && choose(eviction, most_bytes - extra_bytes);
}

/* A cell that the cap would keep out anyway must not make cells leave for its quota. */
static bool fits_cap_too(const eviction *for_quota) {
    eviction trial = {for_quota->worlds, NULL, for_quota->asking, .can_wait = for_quota->can_wait};
    list_init(&trial.chosen);
    bool fits = trial.asking->new_bytes == 0 || choose_for(&trial, 0);
    spare_chosen(&trial);
    return fits;
}

static bool may_take_wanted(const eviction *eviction) {
    store *store = eviction->worlds->store;
    const lease *asking = eviction->asking;
    if (asking->cell)
        return asking->cell->vain.count < MOST_VAIN_TRIES;
    return asking->urgency.waited || asking->urgency.deadline_ns != NEVER_NS ||
           room_of(store, eviction->scope)->undelivered_bytes <
               share_of(room_limit_bytes(store, eviction->scope), LOADING_AHEAD);
}

/* Cells in their grace time come first. If they are enough, no cell need be left out. */
static bool choose_enough(eviction *eviction, uint64_t extra_bytes) {
    store *store = eviction->worlds->store;
    const lease *asking = eviction->asking;
    uint64_t limit_bytes = room_limit_bytes(store, eviction->scope);
    eviction->takes_only_grace = true;
    if (choose_for(eviction, extra_bytes)) {
        /* More cells will follow this one, and each would wait for a confirmation of its own. */
        if (asking->cell && !list_empty(&eviction->chosen))
            (void)choose(eviction, limit_bytes - share_of(limit_bytes, KEPT_FREE));
        return true;
    }
    if (lease_is_far(asking))
        note_crowded(store, eviction->scope);
    eviction->takes_only_grace = !may_take_wanted(eviction);
    return choose_for(eviction, extra_bytes);
}

bool crowding_make_room(store *store, lease *lease, account *scope, uint64_t extra_bytes,
                        bool can_wait) {
    eviction eviction = {store->worlds, scope, lease, .can_wait = can_wait};
    list_init(&eviction.chosen);
    uint64_t leaving_bytes = room_used_bytes(store, scope, TIER_REAL) - staying_bytes(&eviction);
    cell_state *cell = lease->cell;
    if (cell && cell->need.rank < cell->vain.rank - cell->need.lead)
        cell->vain.count = 0;
    if (!choose_enough(&eviction, extra_bytes + (can_wait ? 0 : leaving_bytes)) ||
        (scope && cell && !list_empty(&eviction.chosen) && !fits_cap_too(&eviction))) {
        spare_chosen(&eviction);
        return false;
    }
    spare_useless(&eviction);
    if (cell && !list_empty(&eviction.chosen))
        cell->vain.has_taken = true;
    take_chosen(&eviction);
    return true;
}

/* Several go at a time, since each needs a frame or two to confirm. */
void crowding_cut_grace(const cell_state *asking, uint64_t wanted_bytes) {
    const world *world = asking->world;
    store *store = world->worlds->store;
    eviction eviction = {world->worlds, world->account, .can_wait = true, .takes_only_grace = true,
                         .only = asking->phase == CELL_AHEAD ? world : NULL};
    list_init(&eviction.chosen);
    uint64_t held_bytes = room_used_bytes(store, world->account, TIER_REAL);
    uint64_t cut_bytes =
        MAX(wanted_bytes, share_of(account_most_bytes(store, world->account), KEPT_FREE));
    (void)choose(&eviction, held_bytes - MIN(held_bytes, cut_bytes));
    take_chosen(&eviction);
}

/* The estimate never falls while the cell is left out, so that it cannot promise room twice. */
void crowding_leave_out(cell_state *cell) {
    store *store = cell->world->worlds->store;
    account *scope = quota_scope(cell->lease);
    note_crowded(store, scope);
    if (cell->vain.has_taken)
        cell->vain = (vain_tries){.count = cell->vain.count + 1, .rank = cell->need.rank};
    cell->world->typical_bytes = cell->lease->lacking_bytes;
    cell->lacking_bytes = MAX(cell->lacking_bytes, cell->lease->lacking_bytes + 1);
    cell->is_oversized = cell->lacking_bytes > share_of(room_limit_bytes(store, scope), KEPT_FREE);
}

/* A scope ceases to be crowded once all that it has left out may fit. That is an estimate, which is
 * trusted less each time that it fails. Returns when to look again. */
static uint64_t relax(store *store, account *scope) {
    room *room = room_of(store, scope);
    uint64_t limit_bytes = room_limit_bytes(store, scope);
    if (room->left_out_bytes == 0)
        room->doubt_bytes = 0;
    uint64_t wanted_bytes =
        room_used_bytes(store, scope, TIER_STAYING) + room->left_out_bytes + room->doubt_bytes;
    if (!room->crowded_ns || (limit_bytes && room->left_out_bytes && wanted_bytes > limit_bytes))
        return NEVER_NS;
    if (limit_bytes && store->now_ns < room->crowded_ns + STAY_OUT_NS)
        return room->crowded_ns + STAY_OUT_NS;
    room->crowded_ns = room->freed_state = 0;
    room->doubt_bytes += share_of(limit_bytes, 1);
    room->retry_round++;
    store->room.retry_round++;
    return NEVER_NS;
}

/* What only a quota keeps out makes no demand on the cap. */
bool crowding_set_left_out(world *world, uint64_t bytes, bool lacks_cap) {
    store *store = world->worlds->store;
    room *own = &world->account->room;
    own->left_out_bytes += bytes - world->left_out_bytes;
    world->left_out_bytes = bytes;
    uint64_t round = store->room.retry_round;
    relax(store, world->account);
    uint64_t cap_bytes = own->crowded_ns && !lacks_cap ? 0 : bytes;
    store->room.left_out_bytes += cap_bytes - world->left_out_cap_bytes;
    world->left_out_cap_bytes = cap_bytes;
    relax(store, NULL);
    return round != store->room.retry_round;
}

/* It looks once for each change, since all that it could take may be useless. */
static uint64_t keep_free(worlds *worlds, account *scope) {
    store *store = worlds->store;
    room *room = room_of(store, scope);
    uint64_t due_ns = relax(store, scope);
    if (!room->crowded_ns || room_other_admission(store, NULL) || store->draining > 0)
        return due_ns;
    uint64_t state = hash_number(room->retry_round) + room->undelivered_bytes +
                     hash_number(~room_used_bytes(store, scope, TIER_STAYING));
    if (room->freed_state == state)
        return due_ns;
    room->freed_state = state;
    eviction eviction = {worlds, scope, .can_wait = true};
    list_init(&eviction.chosen);
    (void)choose(&eviction, most_with_cells(store, scope, KEPT_FREE));
    spare_useless(&eviction);
    if (list_empty(&eviction.chosen))
        return due_ns;
    take_chosen(&eviction);
    return store->now_ns + STAY_OUT_NS;
}

static uint64_t find_overdue(worlds *worlds) {
    store *store = worlds->store;
    LIST_EACH (link, &worlds->leaving) {
        cell_state *oldest = CONTAINER_OF(link, cell_state, in_leaving);
        account *account = oldest->world->account;
        if (store->now_ns < oldest->leaving_ns + CONFIRM_NS)
            return oldest->leaving_ns + CONFIRM_NS;
        list_remove(link);
        lease_mark_staying(store, oldest->lease);
        account->leaving_count--;
        account->overdue_count++;
        account_allow_retries(store, account);
    }
    return NEVER_NS;
}

uint64_t crowding_step(worlds *worlds) {
    find_overdue(worlds);
    uint64_t due_ns = keep_free(worlds, NULL);
    LIST_EACH (link, &worlds->all) {
        uint64_t own_ns = keep_free(worlds, CONTAINER_OF(link, world, in_worlds)->account);
        due_ns = MIN(due_ns, own_ns);
    }
    uint64_t overdue_ns = find_overdue(worlds);
    return MIN(due_ns, overdue_ns);
}
