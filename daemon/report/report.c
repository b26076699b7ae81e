#include "report/report.h"

#include "protocol/texture.h"
#include "socket/refusals.h"
#include "system/json.h"
#include "system/process.h"

#include <unistd.h>

static json_t *describe_memory(const store *store, const arena *arena, uint64_t cap_bytes,
                               uint64_t old_bytes) {
    const store_counts *counts = &store->counts;
    const allocator *allocator = &store->allocator;
    huge_figures huge = huge_pages_read(arena->huge);
    return json_pack("{sI sI sI sI sI sI sI sI sI sI sI sI}", "cap_bytes", whole(cap_bytes),
                     "committed_bytes", whole(arena_committed_bytes(arena)), "leased_bytes",
                     whole(counts->leased_bytes), "cached_bytes", whole(counts->cached_bytes),
                     "spare_bytes", whole(allocator->spare_bytes), "assets", whole(counts->blobs),
                     "twins", whole(counts->twins), "free_extents", whole(allocator->free_extents),
                     "huge_bytes", whole(huge.bytes), "collapse_ns", whole(huge.busy_ns),
                     "old_bytes", whole(old_bytes), "old_leased_bytes",
                     whole(allocator->old_bytes));
}

static json_t *describe_use(uint64_t limit_ns, meter_figures use) {
    return json_pack("{sI sI sI sI sI sI}", "limit_ns", whole(limit_ns), "ticks", whole(use.ticks),
                     "busy_ns", whole(use.busy_ns), "p50_ns", whole(use.p50_ns), "p99_ns",
                     whole(use.p99_ns), "max_ns", whole(use.max_ns));
}

static json_t *describe_budget(const loader_figures *figures, const settings *settings) {
    return json_pack("{sI sI sb so so}", "tick_hz", whole(settings->tick_hz), "workers",
                     whole(settings->workers), "burst", figures->is_bursting, "load",
                     describe_use(settings->load_ns, figures->load), "unload",
                     describe_use(settings->unload_ns, figures->unload));
}

static json_t *describe_helpers(const helper_figures *helpers) {
    return json_pack("{sI si sI sI sI sI}", "count", whole(helpers->count), "limit", MOST_HELPERS,
                     "resident_bytes", whole(helpers->resident_bytes), "limit_bytes",
                     whole((uint64_t)ALL_HELPERS_MIB << 20), "starts", whole(helpers->starts),
                     "faults", whole(helpers->faults));
}

static json_t *describe_cache(const cache_figures *figures, const settings *settings) {
    const char *failure = figures->failure.status                            ? figures->failure.text
                          : settings->cache_bytes && !settings->cache_folder ? NO_CACHE_FOLDER
                                                                             : NULL;
    return json_pack("{so sI sI sI sI sI so}", "folder", printable_string(settings->cache_folder),
                     "limit_bytes", whole(settings->cache_bytes), "reads",
                     whole(results_read_count()), "writes", whole(figures->writes), "unwritten",
                     whole(figures->unwritten), "dropped", whole(figures->dropped), "error",
                     printable_string(failure));
}

static json_t *describe_stuck(const stuck_loads *stuck) {
    uint64_t waited_ns = stuck->count ? stopwatch_now_ns() - stuck->since_ns : 0;
    return json_pack("{sI sI so}", "loads", whole(stuck->count), "oldest_ms",
                     whole(waited_ns / NS_PER_MS), "oldest",
                     printable_string(stuck->count ? stuck->oldest : NULL));
}

static json_t *describe_mounts(const snapshot *snapshot) {
    json_t *mounts = json_array();
    for (size_t i = 0; i < catalog_mount_count(snapshot->catalog); i++) {
        mount_info mount = catalog_mount_info(snapshot->catalog, i);
        append_item(&mounts, json_pack("{so ss sI}", "path", printable_string(mount.spec), "kind",
                                       mount.is_zip ? "zip" : "directory", "entries",
                                       whole(mount.entry_count)));
    }
    return mounts;
}

/* For each content version that is kept, the ids of its clients. */
static json_t *describe_versions(const list *spaces) {
    json_t *versions = json_object();
    bool failed = false;
    LIST_EACH (link, spaces) {
        const space *each = CONTAINER_OF(link, space, in_all);
        char name[VERSION_NAME_BYTES];
        if (!census_name_version(each->snapshot, name))
            continue;
        if (!json_object_get(versions, name))
            json_object_set_new(versions, name, json_array());
        json_t *ids = json_object_get(versions, name);
        LIST_EACH (at, &each->clients) {
            const client *user = CONTAINER_OF(at, client, in_space);
            if (list_linked(&user->in_clients))
                failed |= json_array_append_new(ids, json_integer(whole(user->id))) != 0;
        }
    }
    if (!failed)
        return versions;
    json_decref(versions);
    return NULL;
}

json_t *report_status(const clients *clients, const spaces *spaces, loader *loader,
                      const reloader *reloader, uint64_t started_ns, const census *census) {
    const store *store = clients->store;
    json_t *heap = json_pack(
        "{sI sI sI sI sI}", "allocated_bytes", whole(own_heap_bytes("stats.allocated")),
        "resident_bytes", whole(own_heap_bytes("stats.resident")), "counted_bytes",
        whole(store_heap_bytes(store)), "limit_bytes", whole(spaces->settings->heap_bytes),
        "client_limit_bytes", whole(spaces->settings->client_heap_bytes));
    loader_figures figures = loader_read(loader);
    const store_counts *counts = &store->counts;
    const error *error = reloader_error(reloader);
    return json_pack(
        "{ss si sI sI sI sI sI sI sI sI sI sI so so so s{sI sI} so so so so so so so so}",
        "version", ASSETD_VERSION, "pid", getpid(), "uptime_ms",
        whole((stopwatch_now_ns() - started_ns) / NS_PER_MS), "clients", whole(clients->count - 1),
        "leases", whole(census->leases), "loads", whole(figures.loads), "loaded_bytes",
        whole(figures.loaded_bytes), "load_failures", whole(figures.load_failures), "hits",
        whole(counts->hits), "evictions", whole(counts->evictions), "refusals",
        whole(counts->refusals), "reloads", whole(reloader_count(reloader)), "reload_error",
        printable_string(error->status ? error->text : NULL), "memory",
        describe_memory(store, loader_arena(loader), spaces->settings->cap_bytes,
                        figures.old_bytes),
        "heap", heap, "queue", "assets", whole(counts->loading_blobs), "bytes",
        whole(counts->loading_bytes), "budget", describe_budget(&figures, spaces->settings),
        "stuck", describe_stuck(&figures.stuck), "mounts", describe_mounts(spaces->own->snapshot),
        "refused", refusals_describe(), "content_versions", describe_versions(&spaces->overlays),
        "helpers", describe_helpers(&figures.helpers), "cache",
        describe_cache(&figures.cache, spaces->settings), "room",
        census_describe_room(&census->room, leases_first_waiter(store)));
}

json_t *report_where(const snapshot *snapshot, const entry *entry) {
    const catalog *catalog = snapshot->catalog;
    const char *supplier = NULL;
    json_t *hidden = json_array();
    for (size_t i = catalog_mount_count(catalog); i-- > 0;) {
        if (!catalog_mount_has(catalog, i, entry->path))
            continue;
        if (supplier)
            append_item(&hidden, printable_string(catalog_mount_info(catalog, i).spec));
        else
            supplier = catalog_mount_info(catalog, i).spec;
    }
    return json_pack("{so so}", "mount", printable_string(supplier), "hides", hidden);
}

static const char *state_name(blob *blob) {
    if (!blob)
        return "absent";
    return blob->state != BLOB_RESIDENT                      ? "loading"
           : blob_with_bytes(blob)->ref_counts[TIER_ANY] > 0 ? "leased"
                                                             : "cached";
}

static blob *find_blob(const store *store, const snapshot *snapshot, const entry *entry,
                       recipe recipe) {
    wanted wanted;
    source_describe(&(blob_source){.entry = *entry, .recipe = recipe}, snapshot, &wanted);
    return store_find(store, &wanted);
}

static json_t *describe_shape(asset_form form, asset_shape shape) {
    if (form == FORM_SOUND)
        return json_pack("{sI sI}", "channels", whole(shape.sound.channels), "rate_hz",
                         whole(shape.sound.rate_hz));
    if (form == FORM_IMAGE)
        return json_pack("{sI sI}", "width", whole(shape.image.width), "height",
                         whole(shape.image.height));
    const texture_format *format = texture_format_of(shape.texture.vk_format);
    return json_pack("{sI sI ss si si sI}", "width", whole(shape.texture.width), "height",
                     whole(shape.texture.height), "format", format ? format->name : "", "mip_count",
                     shape.texture.mip_count, "faces", shape.texture.faces, "layers",
                     whole(shape.texture.layers));
}

static json_t *describe_form(blob *found) {
    asset_form form = found->key.recipe.form;
    json_t *out = json_pack("{ss ss sI}", "form", form_name(form), "state", state_name(found),
                            "size_bytes", whole(found->size_bytes));
    if (json_object_update_new(out, describe_shape(form, found->shape)) == 0)
        return out;
    json_decref(out);
    return NULL;
}

/* The decoded forms that are in memory. */
static json_t *describe_forms(const store *store, const snapshot *snapshot, const entry *entry) {
    json_t *forms = json_array();
    recipe recipes[MOST_RECENT_RECIPES];
    for (size_t i = 0, count = recent_recipes(recipes); i < count; i++) {
        blob *found = find_blob(store, snapshot, entry, recipes[i]);
        if (found)
            append_item(&forms, describe_form(found));
    }
    return forms;
}

json_t *report_why(const store *store, const snapshot *snapshot, const entry *entry,
                   json_t *where) {
    if (!where)
        return json_pack("{so}", "path", printable_string(entry->path));
    json_t *why = json_pack("{so sI ss so}", "path", printable_string(entry->path), "size_bytes",
                            whole(entry->size_bytes), "state",
                            state_name(find_blob(store, snapshot, entry, (recipe){0})), "forms",
                            describe_forms(store, snapshot, entry));
    if (json_object_update(why, where) == 0)
        return why;
    json_decref(why);
    return NULL;
}
