#include "core/account.h"

#include "base/array.h"

/* A blob of any size can keep two pages from other clients. So a quota allows one blob for each of
 * its pages, and never fewer than this. */
enum { LEAST_BLOBS = 1024 };

/* A client can have this much whatever the others have taken. */
enum { ASSURED_HEAP_BYTES = 1 << 20 };

void account_init(account *account, const struct lease_resolver *resolver) {
    *account = (struct account){.resolver = resolver};
    lane_init(&account->lane);
    list_init(&account->prefetch);
}

void account_free(account *account) {
    table_free(&account->charges);
    table_free(&account->prefetch_charges);
}

/* `change` is 1 or -1. `is_only` says that no other reference of that kind has the blob. */
static void count_ref(account *account, blob *member, bool prefetch, bool is_only, int change) {
    uint64_t one = (uint64_t)change, bytes = one * member->size_bytes;
    account->ref_count += one;
    account->twin_refs += member->original ? one : 0;
    account->prefetched.refs += prefetch ? one : 0;
    if (!is_only)
        return;
    const table *others = prefetch ? &account->charges : &account->prefetch_charges;
    if (!table_find(others, hash_number(blob_with_bytes(member)->serial), NULL, NULL)) {
        account->blob_count += one;
        account->held_bytes += bytes;
        account->prefetched.blobs += prefetch ? one : 0;
        account->prefetched.bytes += prefetch ? bytes : 0;
    } else if (!prefetch) {
        account->prefetched.blobs -= one;
        account->prefetched.bytes -= bytes;
    }
}

bool account_add_ref(account *account, blob *member, bool prefetch) {
    size_t charges = table_count_up(prefetch ? &account->prefetch_charges : &account->charges,
                                    hash_number(blob_with_bytes(member)->serial));
    if (charges > 0)
        count_ref(account, member, prefetch, charges == 1, 1);
    return charges > 0;
}

void account_drop_ref(account *account, blob *member, bool prefetch) {
    size_t charges = table_count_down(prefetch ? &account->prefetch_charges : &account->charges,
                                      hash_number(blob_with_bytes(member)->serial));
    count_ref(account, member, prefetch, charges == 0, -1);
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
    return account->own_heap_bytes + (account->blob_count + account->twin_refs) * BLOB_HEAP_BYTES +
           account->missing_refs * JOB_HEAP_BYTES;
}

static uint64_t quota_of(const store *store, const account *account) {
    return account->unlimited ? 0 : store->settings.client_bytes;
}

uint64_t account_most_bytes(const store *store, const account *account) {
    uint64_t quota_bytes = quota_of(store, account), most_bytes = store->allocator.cap_bytes - 1;
    return quota_bytes ? MIN(quota_bytes, most_bytes) : most_bytes;
}

bool account_is_past_quota(const store *store, const account *account, bool with_prefetch) {
    uint64_t quota_bytes = quota_of(store, account);
    uint64_t bytes = account->held_bytes - (with_prefetch ? 0 : account->prefetched.bytes);
    uint64_t blobs = account->blob_count - (with_prefetch ? 0 : account->prefetched.blobs);
    return quota_bytes && (bytes > quota_bytes ||
                           blobs > MAX(quota_bytes / store->allocator.page_bytes, LEAST_BLOBS));
}

bool account_is_past_leases(const store *store, const account *account, bool with_prefetch) {
    uint64_t refs = account->ref_count - (with_prefetch ? 0 : account->prefetched.refs);
    return !account->unlimited && refs > store->settings.most_refs;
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
