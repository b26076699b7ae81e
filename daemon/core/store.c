#include "core/store.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool store_init(store *store, const store_host *host, uint64_t cap_bytes, uint64_t page_bytes) {
    *store = (struct store){.host = *host, .reserved.before = job_before};
    list_init(&store->cache);
    list_init(&store->events);
    list_init(&store->parked);
    list_init(&store->prefetch);
    tick_budget_init(&store->room_budget);
    tick_budget_init(&store->unload_budget);
    return allocator_init(&store->allocator, cap_bytes, page_bytes);
}

void store_configure(store *store, const store_settings *settings) {
    store->settings = *settings;
    tick_budget_configure(&store->room_budget, settings->tick_hz, settings->load_ns);
    tick_budget_configure(&store->unload_budget, settings->tick_hz, settings->unload_ns);
}

static void retire(store *store, asset *asset) {
    if (asset->current)
        table_remove(&store->assets, asset->path_hash, asset);
    asset->current = false;
}

static void drop_job(store *store, asset *asset) {
    store->host.free_job(store->host.user, asset->job);
    asset->job = NULL;
    store->counts.loading_assets--;
    store->counts.loading_bytes -= asset->size_bytes;
}

static void leave_cache(store *store, asset *asset) {
    if (list_linked(&asset->in_cache))
        store->counts.cached_bytes -= asset->size_bytes;
    list_remove(&asset->in_cache);
}

static void destroy(store *store, asset *asset) {
    retire(store, asset);
    leave_cache(store, asset);
    if (asset->job)
        drop_job(store, asset);
    if (asset->extent)
        allocator_give_back(&store->allocator, asset->extent, store->now_ns);
    store->counts.assets--;
    free(asset);
}

static bool evict(store *store) {
    list *link = list_take(&store->cache);
    if (!link)
        return false;
    asset *oldest = CONTAINER_OF(link, asset, in_cache);
    store->counts.cached_bytes -= oldest->size_bytes;
    destroy(store, oldest);
    store->counts.evictions++;
    return true;
}

void store_free(store *store) {
    while (evict(store))
        continue;
    table_free(&store->assets);
    allocator_free(&store->allocator);
}

static bool has_path(const void *item, const void *path) {
    return strcmp(((const asset *)item)->path, path) == 0;
}

asset *store_find(const store *store, const char *path) {
    return table_find(&store->assets, hash_text(path), has_path, path);
}

static asset *create(store *store, const wanted *wanted) {
    size_t path_bytes = strlen(wanted->path) + 1;
    asset *made = malloc(sizeof *made + path_bytes);
    if (!made)
        return NULL;
    *made = (asset){.size_bytes = wanted->size_bytes,
                    .version = wanted->version,
                    .path_hash = hash_text(wanted->path),
                    .job = store->host.make_job(store->host.user, wanted->source)};
    if (!made->job) {
        free(made);
        return NULL;
    }
    memcpy(made->path, wanted->path, path_bytes);
    list_init(&made->waiters);
    made->job->asset = made;
    store->counts.assets++;
    store->counts.loading_assets++;
    store->counts.loading_bytes += made->size_bytes;
    made->current = table_add(&store->assets, made->path_hash, made);
    if (made->current)
        return made;
    destroy(store, made);
    return NULL;
}

static bool serves(const store *store, const asset *asset, const wanted *wanted) {
    if (asset->version == wanted->version && asset->size_bytes == wanted->size_bytes)
        return true;
    return wanted->keep_version && asset->refs > 0 && asset->state == ASSET_RESIDENT &&
           asset->generation == store->generation;
}

asset *store_ref(store *store, const wanted *wanted) {
    asset *found = store_find(store, wanted->path);
    if (found && !serves(store, found, wanted)) {
        (found->refs > 0 ? retire : destroy)(store, found);
        found = NULL;
    }
    store->counts.hits += found != NULL;
    if (!found && !(found = create(store, wanted)))
        return NULL;
    found->generation = store->generation;
    leave_cache(store, found);
    if (found->refs++ == 0)
        store->counts.leased_bytes += found->size_bytes;
    return found;
}

void store_unref(store *store, asset *asset) {
    if (--asset->refs > 0)
        return;
    store->counts.leased_bytes -= asset->size_bytes;
    if (asset->state == ASSET_RESIDENT && asset->current) {
        list_append(&store->cache, &asset->in_cache);
        store->counts.cached_bytes += asset->size_bytes;
    } else if (asset->state == ASSET_GRANTED && !store->host.revoke(store->host.user, asset->job)) {
        retire(store, asset);
        store->revoked++;
    } else {
        if (asset->state == ASSET_RESERVED)
            heap_remove(&store->reserved, &asset->job->by_urgency);
        destroy(store, asset);
    }
}

/* Fresh pages at the cap mean punching others, and both are slow. So evict a little more than the
 * asset needs, in the hope that neighbours leave and open a warm gap. */
static bool worth_evicting(const store *store, uint64_t size_bytes) {
    const allocator *allocator = &store->allocator;
    uint64_t unclaimed_bytes = allocator->cap_bytes - allocator->used_bytes;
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

assetd_status store_reserve(store *store, asset *asset) {
    extent *extent = malloc(sizeof *extent);
    if (!extent)
        return ASSETD_NO_MEMORY;
    extent->size_bytes = asset->size_bytes + 1; /* for the zero byte that follows every asset */
    if (!place(store, extent)) {
        free(extent);
        return ASSETD_NO_ROOM;
    }
    asset->extent = extent;
    asset->job->target = (range){extent->offset, asset->size_bytes};
    return ASSETD_OK;
}

void store_end_job(store *store, asset *asset, bool loaded) {
    drop_job(store, asset);
    asset->state = loaded ? ASSET_RESIDENT : ASSET_FAILED;
    if (!loaded)
        retire(store, asset);
    if (asset->refs == 0) {
        store->revoked--;
        store->counts.releases++;
        destroy(store, asset);
    }
}
