#include "core/store.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* A twin that nobody leases saves the next lease a comparison. Each reload of a pack makes new
 * ones, so their number is bounded: this many for each blob, and some more. */
enum { IDLE_TWINS_A_BLOB = 8, SPARE_IDLE_TWINS = 4096 };

/* Tiny blobs could fill the cache with gigabytes of records. So those of the cache, and those of
 * idle twins, may each take this share of the limit on the heap. */
enum { CACHE_HEAP_SHARE = 4 };
enum { MOST_CONTESTED = 65536 };

bool store_init(store *store, const store_host *host, uint64_t cap_bytes, uint64_t page_bytes) {
    *store = (struct store){.host = *host, .reserved.before = job_before, .room.retry_round = 1};
    list *lists[] = {&store->cache,     &store->idle_twins, &store->events,  &store->admitting,
                     &store->reranking, &store->prefetch,   &store->waiting, &store->loading};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    tick_budget_init(&store->room_budget);
    tick_budget_init(&store->unload_budget);
    bool done = allocator_init(&store->allocator, cap_bytes, page_bytes);
    for (tier tier = 0; tier < TIERS; tier++)
        done = done && footprint_init(&store->footprints[tier], &store->allocator);
    return done;
}

void store_configure(store *store, const store_settings *settings) {
    store->settings = *settings;
    tick_budget_configure(&store->room_budget, settings->tick_hz, settings->load_ns);
    tick_budget_configure(&store->unload_budget, settings->tick_hz, settings->unload_ns);
}

uint64_t blob_key_hash(const blob_key *key) {
    return hash_bytes(key, sizeof *key);
}

bool starts_with_blob_key(const void *item, const void *key) {
    return memcmp(item, key, sizeof(blob_key)) == 0;
}

static blob *family_leader(const store *store, uint64_t family) {
    return table_find(&store->by_family, family, NULL, NULL);
}

static void leave_family(store *store, blob *blob) {
    if (blob->leads_family)
        table_remove(&store->by_family, blob->family, blob);
    blob->leads_family = false;
}

static void retire(store *store, blob *blob) {
    if (blob->findable)
        table_remove(&store->by_key, blob_key_hash(&blob->key), blob);
    blob->findable = false;
    leave_family(store, blob);
    list_remove(&blob->in_original);
}

static void drop_job(store *store, blob *blob) {
    store->host.free_job(store->host.user, blob->job);
    blob->job = NULL;
    store->counts.loading_blobs--;
    store->counts.loading_bytes -= blob->size_bytes;
}

static void leave_cache(store *store, blob *blob) {
    if (!list_linked(&blob->in_cache))
        return;
    --*(blob->original ? &store->idle_twin_count : &store->cached_count);
    store->counts.cached_bytes -= blob->original ? 0 : blob->size_bytes;
    list_remove(&blob->in_cache);
}

static void count_old(store *store, const blob *blob, int change) {
    blob->old->leased_bytes += (uint64_t)change * blob->size_bytes;
    store->allocator.old_bytes += (uint64_t)change * blob->size_bytes;
}

static void destroy(store *store, blob *gone) {
    for (list *link; (link = list_take(&gone->twins));)
        destroy(store, CONTAINER_OF(link, blob, in_original));
    retire(store, gone);
    leave_cache(store, gone);
    if (gone->job)
        drop_job(store, gone);
    if (gone->old)
        count_old(store, gone, -1);
    if (gone->extent && gone->state == BLOB_RESIDENT && store->host.evicted)
        store->host.evicted(store->host.user, gone);
    if (gone->extent)
        allocator_give_back(&store->allocator, gone->extent, store->now_ns);
    --*(gone->original ? &store->counts.twins : &store->counts.blobs);
    free(gone);
}

static bool evict(store *store) {
    list *link = list_take(&store->cache);
    if (!link)
        return false;
    blob *oldest = CONTAINER_OF(link, blob, in_cache);
    store->cached_count--;
    store->counts.cached_bytes -= oldest->size_bytes;
    destroy(store, oldest);
    store->counts.evictions++;
    return true;
}

void store_punch_unleased(store *store) {
    while (evict(store))
        continue;
    while (store->allocator.spare_bytes > 0) {
        range spare = allocator_oldest_spare(&store->allocator, store->allocator.spare_bytes);
        store->host.punch(store->host.user, spare, false, &(uint64_t){0});
        allocator_trim(&store->allocator, spare);
    }
}

void store_free(store *store) {
    while (evict(store))
        continue;
    table_free(&store->by_key);
    table_free(&store->by_family);
    table_free(&store->contested);
    for (tier tier = 0; tier < TIERS; tier++)
        footprint_free(&store->footprints[tier]);
    allocator_free(&store->allocator);
}

static void narrow_family(blob *blob) {
    blob->family = hash_number(blob->family ^ blob->path_hash);
    blob->family_is_own = true;
}

/* Makes a new blob the twin of its family's leader, or else the leader. */
static bool join_family(store *store, blob *made, family_kind kind) {
    if (kind == FAMILY_NONE)
        return true;
    if (kind == FAMILY_CHECKSUM && table_find(&store->contested, made->family, NULL, NULL))
        narrow_family(made);
    blob *leader = family_leader(store, made->family);
    if (leader && kind == FAMILY_CHECKSUM && leader->size_bytes == made->size_bytes) {
        made->original = leader;
        list_append(&leader->twins, &made->in_original);
        return true;
    }
    if (leader)
        (leader->ref_counts[TIER_ANY] > 0 ? retire : destroy)(store, leader);
    return made->leads_family = table_add(&store->by_family, made->family, made);
}

/* Equal checksums hid different bytes. From now on only a file of the same path is compared with
 * this blob, or none if even that one differed. So no request meets the same surprise twice. */
static void contest_family(store *store, blob *original) {
    bool narrows = original->leads_family && !original->family_is_own;
    leave_family(store, original);
    if (!narrows || store->contested.count == MOST_CONTESTED ||
        !table_count_up(&store->contested, original->family))
        return;
    narrow_family(original);
    original->leads_family = table_add(&store->by_family, original->family, original);
}

static blob *create(store *store, const wanted *wanted) {
    blob *made = malloc(sizeof *made);
    job *job = made ? store->host.make_job(store->host.user, wanted->source) : NULL;
    if (!job) {
        free(made);
        return NULL;
    }
    *made = (blob){.key = wanted->key,
                   .is_streamed = wanted->is_streamed,
                   .size_bytes = wanted->size_bytes,
                   .version = wanted->version,
                   .shape = wanted->shape,
                   .serial = ++store->serial,
                   .family = wanted->family,
                   .path_hash = wanted->path_hash,
                   .job = job};
    list_init(&made->waiters);
    list_init(&made->twins);
    job->blob = made;
    made->findable = join_family(store, made, wanted->family_kind) &&
                     table_add(&store->by_key, blob_key_hash(&made->key), made);
    ++*(made->original ? &store->counts.twins : &store->counts.blobs);
    store->counts.loading_blobs++;
    store->counts.loading_bytes += made->size_bytes;
    if (made->findable)
        return made;
    destroy(store, made);
    return NULL;
}

blob *store_find(const store *store, const wanted *wanted) {
    return table_find(&store->by_key, blob_key_hash(&wanted->key), starts_with_blob_key,
                      &wanted->key);
}

static void count_leased(store *store, const blob *blob, int change) {
    store->counts.leased_bytes += (uint64_t)change * blob->size_bytes;
    footprint_count(&store->footprints[TIER_ANY], blob->size_bytes, blob->extent, change);
}

void store_count_tier(store *store, blob *member, tier tier, int change) {
    blob *blob = blob_with_bytes(member);
    blob->ref_counts[tier] += (size_t)change;
    if (blob->ref_counts[tier] == (change > 0))
        footprint_count(&store->footprints[tier], blob->size_bytes, blob->extent, change);
}

uint64_t store_heap_bytes(const store *store) {
    const store_counts *counts = &store->counts;
    uint64_t leased = counts->blobs + counts->twins - store->cached_count - store->idle_twin_count;
    return counts->charged_heap_bytes + leased * BLOB_HEAP_BYTES +
           counts->loading_blobs * JOB_HEAP_BYTES;
}

void store_ref_again(store *store, blob *blob) {
    leave_cache(store, blob);
    if (blob->original)
        store_ref_again(store, blob->original);
    else if (blob->ref_counts[TIER_ANY] == 0)
        count_leased(store, blob, 1);
    blob->ref_counts[TIER_ANY]++;
}

blob *store_ref(store *store, const wanted *wanted) {
    blob *found = store_find(store, wanted);
    if (!found && !(found = create(store, wanted)))
        return NULL;
    blob_with_bytes(found)->is_streamed &= wanted->is_streamed;
    store_ref_again(store, found);
    return found;
}

static blob *create_old(store *store, old_books *old, const blob_key *key, uint64_t path_hash) {
    bool exists =
        key->range_bytes <= old->committed_bytes - MIN(old->committed_bytes, old->leased_bytes);
    blob *made = exists ? malloc(sizeof *made) : NULL;
    if (!made || !table_add(&store->by_key, blob_key_hash(key), made)) {
        free(made);
        return NULL;
    }
    *made = (blob){.key = *key,
                   .state = BLOB_RESIDENT,
                   .findable = true,
                   .size_bytes = key->range_bytes,
                   .serial = ++store->serial,
                   .path_hash = path_hash,
                   .old = old};
    list_init(&made->waiters);
    list_init(&made->twins);
    store->counts.blobs++;
    count_old(store, made, 1);
    return made;
}

blob *store_ref_old(store *store, old_books *old, range place, uint64_t path_hash) {
    /* No file has this recipe. */
    blob_key key = {.inode = old->inode,
                    .recipe.packed = UINT64_MAX,
                    .range_offset = place.offset,
                    .range_bytes = place.size_bytes};
    blob *found = store_find(store, &(wanted){.key = key});
    if (!found && !(found = create_old(store, old, &key, path_hash)))
        return NULL;
    store_ref_again(store, found);
    while (store->allocator.used_bytes > allocator_usable_bytes(&store->allocator) && evict(store))
        continue;
    return found;
}

static void enter_cache(store *store, blob *idle) {
    list *head = idle->original ? &store->idle_twins : &store->cache;
    list_append(idle->is_streamed && !idle->original ? head->next : head, &idle->in_cache);
    uint64_t heap_bytes = store->settings.heap_bytes;
    uint64_t most = heap_bytes ? heap_bytes / CACHE_HEAP_SHARE / BLOB_HEAP_BYTES : UINT64_MAX;
    if (!idle->original) {
        store->counts.cached_bytes += idle->size_bytes;
        if (++store->cached_count > most)
            evict(store);
    } else if (++store->idle_twin_count >
               MIN(most, store->counts.blobs * IDLE_TWINS_A_BLOB + SPARE_IDLE_TWINS)) {
        destroy(store, CONTAINER_OF(store->idle_twins.next, blob, in_cache));
    }
}

static void drop_last_ref(store *store, blob *blob) {
    if (!blob->original)
        count_leased(store, blob, -1);
    if (blob->state == BLOB_RESIDENT && blob->findable && !blob->old) {
        enter_cache(store, blob);
    } else if (blob->state == BLOB_GRANTED && !store->host.revoke(store->host.user, blob->job)) {
        retire(store, blob);
        store->revoked++;
    } else {
        if (blob->state == BLOB_RESERVED)
            heap_remove(&store->reserved, &blob->job->by_urgency);
        destroy(store, blob);
    }
}

void store_unref(store *store, blob *unused) {
    blob *original = unused->original;
    if (--unused->ref_counts[TIER_ANY] == 0)
        drop_last_ref(store, unused);
    if (original)
        store_unref(store, original);
}

/* Fresh pages at the cap mean punching others, and both are slow. So evict a little more than the
 * blob needs, in the hope that neighbours leave and open a warm gap. */
static bool worth_evicting(const store *store, uint64_t size_bytes) {
    const allocator *allocator = &store->allocator;
    uint64_t unclaimed_bytes = allocator_room_bytes(allocator);
    if (size_bytes + allocator->spare_bytes <= unclaimed_bytes)
        return false;
    return unclaimed_bytes < size_bytes + MIN(4 * size_bytes, allocator->cap_bytes / 8);
}

static bool place(store *store, extent *extent) {
    do {
        if (allocator_take(&store->allocator, extent, REACH_WARM))
            return true;
        bool patient = !list_empty(&store->cache) && worth_evicting(store, extent->size_bytes);
        if (!patient && allocator_take(&store->allocator, extent, REACH_COLD))
            return true;
    } while (evict(store));
    return allocator_take(&store->allocator, extent, REACH_ANYWHERE);
}

assetd_status store_reserve(store *store, blob *blob) {
    extent *extent = malloc(sizeof *extent);
    if (!extent)
        return ASSETD_NO_MEMORY;
    extent->size_bytes = blob->size_bytes + 1; /* for the zero byte that follows every asset */
    if (!place(store, extent)) {
        free(extent);
        return ASSETD_NO_ROOM;
    }
    blob->extent = extent;
    for (tier tier = 0; tier < TIERS && blob->ref_counts[tier] > 0; tier++) {
        footprint_count(&store->footprints[tier], blob->size_bytes, NULL, -1);
        footprint_count(&store->footprints[tier], blob->size_bytes, extent, 1);
    }
    return ASSETD_OK;
}

void store_end_job(store *store, blob *blob, job_outcome outcome) {
    drop_job(store, blob);
    if (blob->ref_counts[TIER_ANY] == 0) {
        store->revoked--;
        store->room.retry_round++;
        destroy(store, blob);
        return;
    }
    blob->state = outcome == JOB_DONE ? BLOB_RESIDENT : BLOB_FAILED;
    if (outcome != JOB_DONE)
        retire(store, blob);
    if (outcome == JOB_DIFFERS)
        contest_family(store, blob->original);
}
