#include "core/account.h"

#include "base/array.h"

/* A blob of any size can keep two pages from other clients. So a quota allows one blob for each of
 * its pages, and never fewer than this. */
enum { LEAST_BLOBS = 1024 };

/* A client can have this much whatever the others have taken. */
enum { ASSURED_HEAP_BYTES = 1 << 20 };

void account_init(account *account, const struct lease_resolver *resolver) {
    *account = (struct account){.resolver = resolver, .room.retry_round = 1};
    lane_init(&account->lane);
    list_init(&account->prefetch);
    list_init(&account->waitlist.by_age);
}

void account_free(account *account) {
    table_free(&account->charges);
    table_free(&account->leaving_charges);
    table_free(&account->prefetch_charges);
}

static uint64_t key_of(blob *member) {
    return hash_number(blob_with_bytes(member)->serial);
}

static size_t count_in(const table *charges, uint64_t key) {
    return charges->count > 0 ? (uintptr_t)table_find(charges, key, NULL, NULL) : 0;
}

/* `change` is 1 or -1. `is_only` says that no other reference of that tier has the blob. */
static void count_ref(holding *held, const blob *member, bool is_only, int change) {
    held->refs += (uint64_t)change;
    held->blobs += is_only ? (uint64_t)change : 0;
    held->bytes += is_only ? (uint64_t)change * member->size_bytes : 0;
}

/* `others` is how many references of the same kind the blob has beside this one. */
static void count_in_tiers(account *account, blob *member, bool prefetch, size_t others,
                           int change) {
    uint64_t key = key_of(member);
    const table *other_kind = prefetch ? &account->charges : &account->prefetch_charges;
    account->twin_refs += member->original ? (uint64_t)change : 0;
    count_ref(&account->held[TIER_ANY], member, others == 0 && !count_in(other_kind, key), change);
    if (prefetch)
        return;
    count_ref(&account->held[TIER_REAL], member, others == 0, change);
    count_ref(&account->held[TIER_STAYING], member,
              others == count_in(&account->leaving_charges, key), change);
}

bool account_add_ref(account *account, blob *member, bool prefetch) {
    size_t charges =
        table_count_up(prefetch ? &account->prefetch_charges : &account->charges, key_of(member));
    if (charges > 0)
        count_in_tiers(account, member, prefetch, charges - 1, 1);
    return charges > 0;
}

void account_drop_ref(account *account, blob *member, bool prefetch) {
    size_t charges =
        table_count_down(prefetch ? &account->prefetch_charges : &account->charges, key_of(member));
    count_in_tiers(account, member, prefetch, charges, -1);
}

bool account_mark_leaving(account *account, blob *member) {
    size_t leaving = table_count_up(&account->leaving_charges, key_of(member));
    if (leaving > 0)
        count_ref(&account->held[TIER_STAYING], member,
                  leaving == count_in(&account->charges, key_of(member)), -1);
    return leaving > 0;
}

void account_mark_staying(account *account, blob *member) {
    size_t leaving = table_count_down(&account->leaving_charges, key_of(member));
    count_ref(&account->held[TIER_STAYING], member,
              leaving + 1 == count_in(&account->charges, key_of(member)), 1);
}

void account_charge(store *store, account *account, uint64_t heap_bytes) {
    account->own_heap_bytes += heap_bytes;
    store->counts.charged_heap_bytes += heap_bytes;
}

void account_refund(store *store, account *account, uint64_t heap_bytes) {
    account->own_heap_bytes -= heap_bytes;
    store->counts.charged_heap_bytes -= heap_bytes;
}

uint64_t account_heap_bytes(const account *account) {
    return account->own_heap_bytes +
           (account->held[TIER_ANY].blobs + account->twin_refs) * BLOB_HEAP_BYTES +
           account->missing_refs * JOB_HEAP_BYTES;
}

uint64_t account_quota_bytes(const store *store, const account *account) {
    return account->unlimited ? 0 : store->settings.client_bytes;
}

uint64_t account_most_bytes(const store *store, const account *account) {
    uint64_t quota_bytes = account_quota_bytes(store, account),
             most_bytes = store->allocator.cap_bytes - 1;
    return quota_bytes ? MIN(quota_bytes, most_bytes) : most_bytes;
}

uint64_t account_used_bytes(const store *store, const account *account, tier tier) {
    const holding *held = &account->held[tier];
    return MAX(held->bytes,
               held->blobs > LEAST_BLOBS ? held->blobs * store->allocator.page_bytes : 0);
}

bool account_is_past_quota(const store *store, const account *account, tier tier) {
    uint64_t quota_bytes = account_quota_bytes(store, account);
    return quota_bytes && account_used_bytes(store, account, tier) > quota_bytes;
}

bool account_is_past_leases(const store *store, const account *account, tier tier) {
    return !account->unlimited &&
           account->held[tier].refs - account->claimed_refs > store->settings.most_refs;
}

static bool is_past(uint64_t bytes, uint64_t limit_bytes, heap_share share) {
    return limit_bytes && bytes > limit_bytes / HEAP_WHOLE * share;
}

limit account_heap_limit(const store *store, const account *account, heap_share share) {
    uint64_t bytes = account->unlimited ? 0 : account_heap_bytes(account);
    if (is_past(bytes, store->settings.client_heap_bytes, share))
        return LIMIT_CLIENT_HEAP;
    return bytes > ASSURED_HEAP_BYTES &&
                   is_past(store_heap_bytes(store), store->settings.heap_bytes, share)
               ? LIMIT_HEAP
               : LIMIT_NONE;
}
