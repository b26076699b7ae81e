/* The JSON behind `assetctl status` and `assetctl why`. */
#include "server/session.h"

#include "base/array.h"
#include "content/json.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_HOLDS = 10 };

static const char *const kind_names[] = {"asset", "group", "prefab", "cell", "mount"};

/* A client's requests of one kind and name, taken together: a leak shows as a large count. */
typedef struct tally {
    const request *oldest;
    uint64_t count;
} tally;

static bool is_held(const request *request) {
    return request->lease.state != LEASE_FAILED && !request->lease.prefetch;
}

static bool holds_asset(const request *request, const char *path) {
    for (size_t i = 0; i < request->lease.ref_count; i++)
        if (strcmp(request->lease.refs[i].asset->path, path) == 0)
            return true;
    return false;
}

static bool tallies_request(const void *item, const void *key) {
    const request *a = ((const tally *)item)->oldest, *b = key;
    return a->kind == b->kind && strcmp(a->name, b->name) == 0;
}

static int compare_tallies(const void *a, const void *b) {
    const tally *left = a, *right = b;
    uint64_t left_weight = left->count * (left->oldest->lease.total_bytes + 1);
    uint64_t right_weight = right->count * (right->oldest->lease.total_bytes + 1);
    if (left_weight != right_weight)
        return left_weight > right_weight ? -1 : 1;
    return strcmp(left->oldest->name, right->oldest->name);
}

/* Of the requests that hold `path`, or of all; largest first. The caller frees them. */
static tally *tally_requests(session *session, const char *path, size_t *count) {
    tally *tallies = malloc((session->requests.count + 1) * sizeof *tallies);
    table seen = {0};
    bool whole = tallies != NULL;
    *count = 0;
    LIST_EACH (link, &session->account.leases) {
        const request *each = request_of(CONTAINER_OF(link, lease, in_account));
        if (!whole || !is_held(each) || (path && !holds_asset(each, path)))
            continue;
        tally *found = table_find(&seen, hash_text(each->name), tallies_request, each);
        if (!found) {
            found = &tallies[(*count)++];
            *found = (tally){.oldest = each};
            whole = table_add(&seen, hash_text(each->name), found);
        }
        found->count++;
    }
    table_free(&seen);
    if (!whole) {
        free(tallies);
        return NULL;
    }
    qsort(tallies, *count, sizeof *tallies, compare_tallies);
    return tallies;
}

static json_int_t age_ms(const server *server, uint64_t since_ns) {
    return whole((MAX(server->store.now_ns, since_ns) - since_ns) / NS_PER_MS);
}

static json_t *describe_tally(const tally *tally) {
    const request *request = tally->oldest;
    return json_pack("{ss so sI sI sI}", "kind", kind_names[request->kind], "name",
                     printable_string(request->name), "count", whole(tally->count), "bytes",
                     whole(request->lease.total_bytes), "oldest_ms",
                     age_ms(request->session->server, request->created_ns));
}

static json_t *largest_holds(session *session) {
    size_t count;
    tally *tallies = tally_requests(session, NULL, &count);
    json_t *rows = tallies ? json_array() : NULL;
    for (size_t i = 0; tallies && i < MIN(count, LARGEST_HOLDS); i++)
        append_item(&rows, describe_tally(&tallies[i]));
    free(tallies);
    return rows;
}

static json_t *describe_client(session *session, uint64_t *all_leases) {
    json_t *unconfirmed = json_array(), *pools = json_array();
    uint64_t leases = 0, waiting = 0, cells = 0;
    LIST_EACH (link, &session->account.leases) {
        const request *each = request_of(CONTAINER_OF(link, lease, in_account));
        const cell_state *cell_state = each->lease.cell_state;
        if (!is_held(each))
            continue;
        leases++;
        waiting += each->lease.state != LEASE_READY && !each->restored;
        cells += each->kind == LEASE_CELL;
        if (cell_state && cell_state->state == CELL_LEAVING)
            append_item(&unconfirmed,
                        json_pack("{so sI}", "name", printable_string(each->name), "waited_ms",
                                  age_ms(session->server, cell_state->since_ns)));
        if (each->pool.reported)
            append_item(&pools,
                        json_pack("{so sI sI sI}", "prefab", printable_string(each->name), "live",
                                  whole(each->pool.live), "idle", whole(each->pool.idle), "misses",
                                  whole(each->pool.misses)));
    }
    *all_leases += leases;
    return json_pack("{sI ss si sI sI sI sI sb so so so so}", "id", whole(session->id), "name",
                     session->name, "pid", session->pid, "leases", whole(leases), "leased_bytes",
                     whole(session->account.held_bytes), "waiting", whole(waiting), "cells",
                     whole(cells), "burst", session->burst, "error",
                     printable_string(session->error.status ? session->error.text : NULL),
                     "unconfirmed_cells", unconfirmed, "pools", pools, "largest_holds",
                     largest_holds(session));
}

static json_t *describe_memory(const server *server) {
    const store *store = &server->store;
    return json_pack("{sI sI sI sI sI sI sI}", "cap_bytes", whole(server->settings.cap_bytes),
                     "committed_bytes", whole(arena_committed_bytes(&server->arena)),
                     "leased_bytes", whole(store->counts.leased_bytes), "cached_bytes",
                     whole(store->counts.cached_bytes), "spare_bytes",
                     whole(store->allocator.spare_bytes), "assets", whole(store->counts.assets),
                     "free_extents", whole(store->allocator.free_extents));
}

static json_t *describe_use(uint64_t limit_ns, meter_figures use) {
    return json_pack("{sI sI sI sI sI sI}", "limit_ns", whole(limit_ns), "ticks", whole(use.ticks),
                     "busy_ns", whole(use.busy_ns), "p50_ns", whole(use.p50_ns), "p99_ns",
                     whole(use.p99_ns), "max_ns", whole(use.max_ns));
}

static json_t *describe_budget(server *server) {
    const settings *settings = &server->settings;
    meter_close(&server->unload_meter, server->store.now_ns);
    return json_pack("{sI sI sb so so}", "tick_hz", whole(settings->tick_hz), "workers",
                     whole(settings->workers), "burst", server->bursting_count > 0, "load",
                     describe_use(settings->load_ns, workers_figures(server->workers)), "unload",
                     describe_use(settings->unload_ns, meters_read(&server->unload_meter, 1)));
}

static json_t *describe_mounts(const catalog *catalog) {
    json_t *mounts = json_array();
    for (size_t i = 0; i < catalog_mount_count(catalog); i++) {
        mount_info mount = catalog_mount_info(catalog, i);
        append_item(&mounts, json_pack("{so ss sI}", "path", printable_string(mount.spec), "kind",
                                       mount.is_zip ? "zip" : "directory", "entries",
                                       whole(mount.entry_count)));
    }
    return mounts;
}

json_t *report_status(server *server, const void *asker) {
    /* First, so that the report itself is not in the figure. */
    json_t *heap = json_pack("{sI sI}", "allocated_bytes", whole(own_heap_bytes("stats.allocated")),
                             "resident_bytes", whole(own_heap_bytes("stats.resident")));
    json_t *clients = json_array();
    uint64_t leases = 0;
    LIST_EACH (link, &server->sessions) {
        session *each = CONTAINER_OF(link, session, in_server);
        if (each != asker)
            append_item(&clients, describe_client(each, &leases));
    }
    const store_counts *counts = &server->store.counts;
    const error *cause = &server->reload_error;
    return json_pack(
        "{ss si sI sI sI sI sI sI sI sI sI sI so so so s{sI sI} so so so}", "version",
        ASSETD_VERSION, "pid", getpid(), "uptime_ms", age_ms(server, server->started_ns), "clients",
        whole(server->session_count - 1), "leases", whole(leases), "loads", whole(server->loads),
        "loaded_bytes", whole(server->loaded_bytes), "load_failures", whole(server->load_failures),
        "hits", whole(counts->hits), "evictions", whole(counts->evictions), "refusals",
        whole(counts->refusals), "reloads", whole(server->reloads), "reload_error",
        printable_string(cause->status ? cause->text : NULL), "memory", describe_memory(server),
        "heap", heap, "queue", "assets", whole(counts->loading_assets), "bytes",
        whole(counts->loading_bytes), "budget", describe_budget(server), "mounts",
        describe_mounts(server->content.catalog), "client_list", clients);
}

static json_t *describe_holder(const tally *tally) {
    const session *session = tally->oldest->session;
    json_t *row = json_pack("{sI ss si}", "client_id", whole(session->id), "client", session->name,
                            "pid", session->pid);
    if (json_object_update_new(row, describe_tally(tally)) == 0)
        return row;
    json_decref(row);
    return NULL;
}

static json_t *describe_holders(server *server, const char *path) {
    json_t *holders = json_array();
    LIST_EACH (link, &server->sessions) {
        size_t count;
        tally *tallies = tally_requests(CONTAINER_OF(link, session, in_server), path, &count);
        if (!tallies)
            append_item(&holders, NULL);
        for (size_t i = 0; tallies && i < count; i++)
            append_item(&holders, describe_holder(&tallies[i]));
        free(tallies);
    }
    return holders;
}

static const char *state_name(const asset *asset) {
    if (!asset)
        return "absent";
    return asset->state != ASSET_RESIDENT ? "loading" : asset->refs > 0 ? "leased" : "cached";
}

json_t *report_why(server *server, const char *path, error *error) {
    catalog *catalog = server->content.catalog;
    entry entry;
    lookup lookup = {.catalog = catalog};
    if (!catalog_find(&lookup, path, &entry, error))
        return NULL;
    const char *supplier = NULL;
    json_t *hidden = json_array();
    for (size_t i = catalog_mount_count(catalog); i-- > 0;) {
        if (!catalog_mount_has(catalog, i, entry.path))
            continue;
        if (supplier)
            append_item(&hidden, printable_string(catalog_mount_info(catalog, i).spec));
        else
            supplier = catalog_mount_info(catalog, i).spec;
    }
    fail_no_memory(error);
    return json_pack("{so sI ss so so so}", "path", printable_string(entry.path), "size_bytes",
                     whole(entry.size_bytes), "state",
                     state_name(store_find(&server->store, entry.path)), "mount",
                     printable_string(supplier), "hides", hidden, "holders",
                     describe_holders(server, entry.path));
}
