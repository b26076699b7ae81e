#include "core/waiting.h"

#include "base/array.h"
#include "core/lease_refs.h"
#include "core/room.h"

#define GIVE_UP_NS (2 * NS_PER_S)

/* A client is called after this much silence, and is away after that much. */
#define CALL_NS (200 * NS_PER_MS)
#define AWAY_NS (500 * NS_PER_MS)

/* So that nothing starves, a client's oldest waiter gets a deadline this far off, once it has
 * waited as long, and this many more urgent leases have passed it. So does a lease that has had to
 * start over that often. */
#define AGE_NS NS_PER_S
enum { MOST_PASSED = 7 };

/* A client whose loads have reserved this share of what it may hold gets no more for its waiters.
 */
enum { RESERVED_SHARE = 3 };

/* A try costs the host time for each member, so a large lease pauses this long for each. */
enum { WAITER_PAUSE_NS = 4000 };

static bool is_waiting(const lease *lease) {
    return list_linked(&lease->in_waitlist);
}

/* One that cannot wait is here only until its room is certain, and must not be stuck behind others.
 */
urgency lease_rank(const lease *lease) {
    urgency rank = lease_claim(lease);
    rank.waited |= lease->patience == PATIENCE_NONE && is_waiting(lease);
    if (lease->wait.aged_ns)
        rank.deadline_ns = MIN(rank.deadline_ns, lease->wait.aged_ns);
    return rank;
}

bool lease_ranks_before(const lease *a, const lease *b) {
    int order = urgency_compare(lease_rank(a), lease_rank(b));
    return order ? order < 0 : a->serial < b->serial;
}

static bool waiter_before(const heap_node *a, const heap_node *b) {
    return lease_ranks_before(CONTAINER_OF(a, lease, by_rank), CONTAINER_OF(b, lease, by_rank));
}

static waitlist *waitlist_at(list *link) {
    return CONTAINER_OF(link, waitlist, in_store);
}

static lease *first_of(const waitlist *waitlist) {
    return waitlist->count > 0 ? CONTAINER_OF(waitlist->by_rank.first, lease, by_rank) : NULL;
}

static uint64_t silent_ns(const store *store, const waitlist *waitlist) {
    return store->now_ns - MIN(store->now_ns, waitlist->heard_ns);
}

static uint64_t read_clock(const store *store, const waitlist *waitlist) {
    return waitlist->clock_ns + MIN(silent_ns(store, waitlist), AWAY_NS);
}

static bool is_away(const store *store, const waitlist *waitlist) {
    return silent_ns(store, waitlist) >= AWAY_NS;
}

bool leases_is_away(const store *store, const account *account) {
    return account->waitlist.count > 0 && is_away(store, &account->waitlist);
}

void leases_hear(const store *store, account *account) {
    waitlist *waitlist = &account->waitlist;
    waitlist->clock_ns = read_clock(store, waitlist);
    waitlist->heard_ns = MAX(waitlist->heard_ns, store->now_ns);
    waitlist->is_called = false;
}

/* A lease that does not wait yet comes after all waiters of its urgency. */
static bool comes_before(const lease *waiter, const lease *other) {
    if (waiter->account == other->account)
        return lease_ranks_before(waiter, other);
    int order = urgency_compare(lease_rank(waiter), lease_rank(other));
    return order ? order < 0
                 : !is_waiting(other) ||
                       waiter->account->waitlist.turn < other->account->waitlist.turn;
}

/* A waiter that would only load after much else of its client's has no use for room yet. The cache
 * then keeps some room, so loads find gaps among pages that were used before, which is quicker. */
static bool is_resting(const store *store, const lease *waiter) {
    const account *account = waiter->account;
    return is_away(store, &account->waitlist) ||
           (account->room.undelivered_bytes > account_most_bytes(store, account) / RESERVED_SHARE &&
            lease_ranks_before(CONTAINER_OF(account->undelivered.first, lease, by_rank), waiter));
}

const lease *leases_first_waiter(const store *store) {
    const lease *best = NULL;
    LIST_EACH (link, &store->waiting) {
        const lease *each = first_of(waitlist_at(link));
        if (!each->limit && !is_resting(store, each) && (!best || comes_before(each, best)))
            best = each;
    }
    return best;
}

const lease *waiting_ahead_of(const store *store, const lease *lease, limit limit) {
    const struct lease *own = first_of(&lease->account->waitlist);
    if (own && (!limit || own->limit) && (lease->prefetch || lease_ranks_before(own, lease)))
        return own;
    const struct lease *first = limit ? NULL : leases_first_waiter(store);
    return first && (lease->prefetch || comes_before(first, lease)) ? first : NULL;
}

static void restart_clock(const store *store, account *account) {
    waitlist *waitlist = &account->waitlist;
    waitlist->stalled_ns = read_clock(store, waitlist);
    waitlist->stalled_serial = store->serial;
    waitlist->counts_own = first_of(waitlist)->limit != LIMIT_NONE;
    waitlist->ahead_count = (waitlist->counts_own ? account->room : store->room).undelivered_count;
}

/* Room has come for a waiter, and so it may come for those behind. Blocked calls and streams could
 * go by for ever, so they give the others no hope. */
static void note_room(const store *store, const lease *waiter) {
    bool is_for_all = !waiter->limit && !lease_is_blocked(waiter) && !waiter->is_streamed;
    LIST_EACH (link, &store->waiting) {
        const lease *first = first_of(waitlist_at(link));
        if (first == waiter || (first->account == waiter->account && !waiter->is_streamed) ||
            (is_for_all && !first->limit))
            restart_clock(store, first->account);
    }
}

static void join(store *store, lease *lease) {
    waitlist *waitlist = &lease->account->waitlist;
    waitlist->by_rank.before = waiter_before;
    list_append(&waitlist->by_age, &lease->in_waitlist);
    heap_add(&waitlist->by_rank, &lease->by_rank);
    if (waitlist->count++ == 0) {
        list_append(&store->waiting, &waitlist->in_store);
        waitlist->turn = ++store->serial;
        waitlist->passed = 0;
        leases_hear(store, lease->account);
        restart_clock(store, lease->account);
    }
    if (lease->wait.since_ns == 0)
        lease->wait.since_ns = store->now_ns;
    lease->wait.clock_ns = read_clock(store, waitlist);
    lease->wait.short_bytes = 0;
}

void waiting_add(store *store, lease *lease, limit limit, uint64_t short_bytes) {
    lease_let_go(store, lease);
    lease_set_state(lease, LEASE_WAITING);
    lease_announce(store, lease);
    if (lease->limit != limit)
        lease->wait.short_bytes = 0;
    lease->limit = limit;
    if (!is_waiting(lease))
        join(store, lease);
    bool is_large = lease->member_count > store->settings.step_items;
    lease->wait.retry_ns = is_large ? store->now_ns + lease->member_count * WAITER_PAUSE_NS : 0;
    lease->refused_round = short_bytes ? room_of(store, quota_scope(lease))->retry_round : 0;
    if (short_bytes == 0 || (lease->wait.short_bytes && short_bytes >= lease->wait.short_bytes))
        return;
    if (lease->wait.short_bytes)
        note_room(store, lease);
    lease->wait.short_bytes = short_bytes;
}

void waiting_start_over(store *store, lease *lease, limit limit) {
    if (lease->prefetch) {
        lease_let_go(store, lease);
        lease_announce(store, lease);
        return;
    }
    room_drop_undelivered(store, lease);
    if (++lease->wait.start_over_count == MOST_PASSED && !lease->wait.aged_ns)
        lease->wait.aged_ns = store->now_ns + AGE_NS;
    waiting_add(store, lease, limit, 0);
}

bool waiting_remove(lease *lease) {
    waitlist *waitlist = &lease->account->waitlist;
    if (!is_waiting(lease))
        return false;
    heap_remove(&waitlist->by_rank, &lease->by_rank);
    list_remove(&lease->in_waitlist);
    if (--waitlist->count == 0)
        list_remove(&waitlist->in_store);
    return true;
}

void waiting_retry_all(const store *store) {
    LIST_EACH (link, &store->waiting)
        first_of(waitlist_at(link))->refused_round = 0;
}

static void rank_again(lease *waiter, urgency urgency, uint64_t aged_ns) {
    heap *by_rank = &waiter->account->waitlist.by_rank;
    heap_remove(by_rank, &waiter->by_rank);
    waiter->urgency = urgency;
    waiter->wait.aged_ns = aged_ns;
    waiter->refused_round = waiter->wait.retry_ns = 0;
    heap_add(by_rank, &waiter->by_rank);
}

void waiting_set_urgency(lease *lease, urgency urgency) {
    if (is_waiting(lease))
        rank_again(lease, urgency, lease->wait.aged_ns);
}

static void note_passed(const store *store, waitlist *waitlist, const lease *passing) {
    lease *oldest = CONTAINER_OF(waitlist->by_age.next, lease, in_waitlist);
    if (oldest->wait.aged_ns || (oldest->limit && oldest->account != passing->account) ||
        urgency_compare(lease_rank(passing), lease_claim(oldest)) >= 0)
        return;
    waitlist->passed = MIN(waitlist->passed + 1, MOST_PASSED);
    if (waitlist->passed < MOST_PASSED || store->now_ns < oldest->wait.since_ns + AGE_NS)
        return;
    waitlist->passed = 0;
    rank_again(oldest, oldest->urgency, store->now_ns + AGE_NS);
}

void waiting_note_admitted(store *store, const lease *lease, bool has_waited) {
    if (has_waited) {
        lease->account->waitlist.turn = ++store->serial;
        note_room(store, lease);
    }
    if (lease->prefetch || lease->is_streamed || lease->new_quota_bytes == 0)
        return;
    LIST_EACH (link, &store->waiting)
        note_passed(store, waitlist_at(link), lease);
}

void waiting_note_loaded(store *store, const lease *lease) {
    LIST_EACH (link, &store->waiting) {
        waitlist *each = waitlist_at(link);
        if (lease->admission > each->stalled_serial || each->ahead_count == 0 ||
            (each->counts_own && each != &lease->account->waitlist))
            continue;
        each->ahead_count--;
        each->stalled_ns = read_clock(store, each);
    }
}

/* By the store's clock, if the client stays. */
static uint64_t give_up_ns(const store *store, const lease *waiter) {
    const waitlist *waitlist = &waiter->account->waitlist;
    uint64_t end_ns = MAX(waitlist->stalled_ns, waiter->wait.clock_ns) + GIVE_UP_NS;
    return waitlist->ahead_count > 0 || store->has_parked
               ? NEVER_NS
               : store->now_ns + end_ns - MIN(end_ns, read_clock(store, waitlist));
}

bool waiting_gives_up(const store *store, const lease *lease, uint64_t short_bytes) {
    return is_waiting(lease) && short_bytes >= lease->wait.short_bytes &&
           give_up_ns(store, lease) <= store->now_ns;
}

/* When the waitlist's first waiter should try again. `first` is the cap's first waiter. */
static uint64_t retry_ns(const store *store, const waitlist *waitlist, const lease *first) {
    const lease *own = first_of(waitlist);
    if (own->state != LEASE_WAITING || is_resting(store, own) || (!own->limit && own != first))
        return NEVER_NS;
    const room *room = own->limit ? &own->account->room : &store->room;
    return own->refused_round != room->retry_round
               ? own->wait.retry_ns
               : MAX(own->wait.retry_ns, give_up_ns(store, own));
}

lease *waiting_step(store *store) {
    const lease *first = leases_first_waiter(store);
    lease *due = NULL;
    LIST_EACH (link, &store->waiting) {
        waitlist *each = waitlist_at(link);
        account *account = first_of(each)->account;
        if (!each->is_called && silent_ns(store, each) >= CALL_NS) {
            each->is_called = true;
            account->resolver->call(account);
        }
        if (!due && retry_ns(store, each, first) <= store->now_ns)
            due = first_of(each);
    }
    return due;
}

uint64_t waiting_due_ns(const store *store) {
    const lease *first = leases_first_waiter(store);
    uint64_t due_ns = NEVER_NS;
    LIST_EACH (link, &store->waiting) {
        const waitlist *each = waitlist_at(link);
        due_ns = MIN(due_ns, retry_ns(store, each, first));
        if (!each->is_called || !is_away(store, each))
            due_ns = MIN(due_ns, each->heard_ns + (each->is_called ? AWAY_NS : CALL_NS));
    }
    return due_ns;
}
