/* `assetctl metrics`: the status as Prometheus families, which are made as JSON and then printed in
 * either form. */
#include "base/array.h"
#include "ctl/show.h"

#include <string.h>

typedef enum scope { DAEMON, EACH_REASON, EACH_BUDGET, EACH_CLIENT, EACH_POOL } scope;

/* A name that ends in _total is a counter's. A path that ends in _ns or _ms is given in seconds. */
typedef struct metric {
    const char *name;
    scope scope;
    const char *path, *help;
} metric;

static const metric metrics[] = {
    {"uptime_seconds", DAEMON, "uptime_ms", "Time since the daemon started."},
    {"clients", DAEMON, "clients", "Connected clients, other than the asker."},
    {"leases", DAEMON, "leases", "Leases held now."},
    {"loads_total", DAEMON, "loads", "Assets read."},
    {"loaded_bytes_total", DAEMON, "loaded_bytes", "Bytes of the assets read."},
    {"load_failures_total", DAEMON, "load_failures", "Loads that failed."},
    {"hits_total", DAEMON, "hits", "Assets that were asked for and needed no read."},
    {"evictions_total", DAEMON, "evictions", "Cached assets dropped for room."},
    {"refusals_total", DAEMON, "refusals", "Requests that the cap or a limit refused."},
    {"refused_total", EACH_REASON, "refused", "Clients and requests refused, for each reason."},
    {"reloads_total", DAEMON, "reloads", "Reloads of content or settings."},
    {"reload_failing", DAEMON, "reload_error", "1 if the last reload failed."},
    {"memory_cap_bytes", DAEMON, "memory.cap_bytes", "The cap on the arena."},
    {"memory_committed_bytes", DAEMON, "memory.committed_bytes", "The arena's committed pages."},
    {"memory_leased_bytes", DAEMON, "memory.leased_bytes", "Assets under a lease."},
    {"memory_cached_bytes", DAEMON, "memory.cached_bytes", "Assets kept with no lease."},
    {"memory_spare_bytes", DAEMON, "memory.spare_bytes", "Freed pages that wait for reuse."},
    {"memory_old_bytes", DAEMON, "memory.old_bytes", "Committed pages of old arenas."},
    {"memory_huge_bytes", DAEMON, "memory.huge_bytes", "The arena's huge pages."},
    {"memory_assets", DAEMON, "memory.assets", "Assets in the arena."},
    {"memory_free_extents", DAEMON, "memory.free_extents", "Gaps in the arena."},
    {"heap_allocated_bytes", DAEMON, "heap.allocated_bytes", "The daemon's own heap, in use."},
    {"heap_resident_bytes", DAEMON, "heap.resident_bytes", "The daemon's own heap, resident."},
    {"heap_counted_bytes", DAEMON, "heap.counted_bytes", "What counts against limits.heap."},
    {"heap_limit_bytes", DAEMON, "heap.limit_bytes", "limits.heap; 0 is off."},
    {"heap_client_limit_bytes", DAEMON, "heap.client_limit_bytes", "limits.client_heap; 0 is off."},
    {"helpers", DAEMON, "helpers.count", "Processes that decode."},
    {"helper_resident_bytes", DAEMON, "helpers.resident_bytes", "The memory of those processes."},
    {"helper_faults_total", DAEMON, "helpers.faults", "Helpers that crashed, hung or misbehaved."},
    {"cache_reads_total", DAEMON, "cache.reads", "Results read from the disk cache."},
    {"cache_writes_total", DAEMON, "cache.writes", "Results written to it."},
    {"cache_unwritten", DAEMON, "cache.unwritten", "Results that wait to be written."},
    {"cache_dropped_total", DAEMON, "cache.dropped", "Results that were never written."},
    {"cache_failing", DAEMON, "cache.error", "1 if the last write failed."},
    {"queue_assets", DAEMON, "queue.assets", "Assets that wait to load."},
    {"queue_bytes", DAEMON, "queue.bytes", "Bytes that wait to load."},
    {"room_waiters", DAEMON, "room.waiters", "Requests that wait for room."},
    {"room_quota_waiters", DAEMON, "room.quota_waiters", "Those of them that wait under a quota."},
    {"room_bytes", DAEMON, "room.bytes", "The bytes that they ask for."},
    {"room_longest_seconds", DAEMON, "room.longest_ms", "The longest that one of them has waited."},
    {"room_left_out_cells", DAEMON, "room.left_out_cells", "Wanted cells that get no room."},
    {"stuck_loads", DAEMON, "stuck.loads", "Loads whose read has not returned for 2 s."},
    {"stuck_oldest_seconds", DAEMON, "stuck.oldest_ms", "How long the oldest of them has waited."},
    {"tick_hertz", DAEMON, "budget.tick_hz", "Ticks per second."},
    {"workers", DAEMON, "budget.workers", "Threads that load."},
    {"burst", DAEMON, "budget.burst", "1 while a client has lifted the load budget."},
    {"budget_limit_seconds", EACH_BUDGET, "limit_ns", "The budget for one tick; 0 is off."},
    {"budget_ticks_total", EACH_BUDGET, "ticks", "Ticks with work in them."},
    {"budget_busy_seconds_total", EACH_BUDGET, "busy_ns", "Time spent on that work."},
    {"budget_p50_seconds", EACH_BUDGET, "p50_ns", "The median of recent busy ticks."},
    {"budget_p99_seconds", EACH_BUDGET, "p99_ns", "The 99th percentile of recent busy ticks."},
    {"budget_max_seconds", EACH_BUDGET, "max_ns", "The longest of recent busy ticks."},
    {"client_leases", EACH_CLIENT, "leases", "A client's leases."},
    {"client_leased_bytes", EACH_CLIENT, "leased_bytes", "The bytes that a client holds."},
    {"client_heap_bytes", EACH_CLIENT, "heap_bytes", "What counts against limits.client_heap."},
    {"client_refusals_total", EACH_CLIENT, "refusals", "A client's requests that a limit refused."},
    {"client_waiting", EACH_CLIENT, "waiting", "A client's requests that are still loading."},
    {"client_room_waiters", EACH_CLIENT, "room.waiters", "A client's requests that wait for room."},
    {"client_room_quota_waiters", EACH_CLIENT, "room.quota_waiters", "Those under its quota."},
    {"client_room_bytes", EACH_CLIENT, "room.bytes", "The bytes that its waiters ask for."},
    {"client_room_longest_seconds", EACH_CLIENT, "room.longest_ms", "Its longest wait for room."},
    {"client_room_left_out_cells", EACH_CLIENT, "room.left_out_cells",
     "Its cells that get no room."},
    {"client_away", EACH_CLIENT, "away", "1 while a client has waiters and does not answer."},
    {"client_cells", EACH_CLIENT, "cells", "A client's cells."},
    {"client_unconfirmed_cells", EACH_CLIENT, "unconfirmed_cells",
     "Cells whose unload a client has not confirmed."},
    {"pool_live", EACH_POOL, "live", "A pool's spawned objects."},
    {"pool_idle", EACH_POOL, "idle", "A pool's objects that wait to spawn."},
    {"pool_misses_total", EACH_POOL, "misses", "Spawns that found a pool empty."},
};

static bool ends_with(const char *text, const char *ending) {
    return strlen(text) >= strlen(ending) && !strcmp(text + strlen(text) - strlen(ending), ending);
}

/* A list counts as its length, and a text or true as 1. */
static json_t *value_of(const metric *metric, const json_t *source) {
    const json_t *value = answer_at(source, metric->path);
    if (ends_with(metric->path, "_ns") || ends_with(metric->path, "_ms"))
        return json_real(json_number_value(value) / (ends_with(metric->path, "_ns") ? 1e9 : 1e3));
    return json_integer(json_integer_value(value) + (json_int_t)json_array_size(value) +
                        (json_is_true(value) || json_is_string(value)));
}

static bool add_sample(json_t *samples, json_t *labels, json_t *value) {
    return json_array_append_new(samples, json_pack("{soso}", "labels", labels, "value", value)) ==
           0;
}

static json_t *client_labels(const json_t *client, const char *prefab) {
    char id[32];
    snprintf(id, sizeof id, "%lld", answer_number(client, "id"));
    return json_pack("{ssssss*}", "client_id", id, "client", show_name(client, "name").text,
                     "prefab", prefab);
}

/* Two scenes of one client can each have a pool of a prefab, and a series may come only once. */
static bool add_pools(json_t *samples, const metric *metric, const json_t *client) {
    const json_t *pools = answer_at(client, "pools");
    json_t *sums = json_object();
    bool added = sums != NULL;
    for (size_t i = 0; added && i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        shown_name prefab = show_name(pool, "prefab");
        json_int_t sum = json_integer_value(json_object_get(sums, prefab.text));
        sum += answer_number(pool, metric->path);
        added = json_object_set_new(sums, prefab.text, json_integer(sum)) == 0;
    }
    for (void *at = json_object_iter(sums); added && at; at = json_object_iter_next(sums, at))
        added = add_sample(samples, client_labels(client, json_object_iter_key(at)),
                           json_incref(json_object_iter_value(at)));
    json_decref(sums);
    return added;
}

static bool add_budget(json_t *samples, const metric *metric, const json_t *status,
                       const char *name) {
    return add_sample(samples, json_pack("{ss}", "budget", name),
                      value_of(metric, answer_at(answer_at(status, "budget"), name)));
}

static bool add_reasons(json_t *samples, json_t *counts) {
    bool added = true;
    for (void *at = json_object_iter(counts); added && at; at = json_object_iter_next(counts, at))
        added = add_sample(samples, json_pack("{ss}", "reason", json_object_iter_key(at)),
                           json_integer(json_integer_value(json_object_iter_value(at))));
    return added;
}

static bool add_samples(json_t *samples, const metric *metric, const json_t *status) {
    if (metric->scope == DAEMON)
        return add_sample(samples, json_object(), value_of(metric, status));
    if (metric->scope == EACH_REASON)
        return add_reasons(samples, answer_at(status, metric->path));
    if (metric->scope == EACH_BUDGET)
        return add_budget(samples, metric, status, "load") &&
               add_budget(samples, metric, status, "unload");
    const json_t *clients = answer_at(status, "client_list");
    bool added = true;
    for (size_t i = 0; added && i < json_array_size(clients); i++) {
        const json_t *client = json_array_get(clients, i);
        added = metric->scope == EACH_POOL
                    ? add_pools(samples, metric, client)
                    : add_sample(samples, client_labels(client, NULL), value_of(metric, client));
    }
    return added;
}

static json_t *families_of(const json_t *status) {
    json_t *families = json_array();
    for (const metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        json_t *family = json_pack("{ss+sssss[]}", "name", "assetd_", metric->name, "type",
                                   ends_with(metric->name, "_total") ? "counter" : "gauge", "help",
                                   metric->help, "samples");
        if (json_array_append_new(families, family) != 0 ||
            !add_samples(answer_at(family, "samples"), metric, status)) {
            json_decref(families);
            return NULL;
        }
    }
    return families;
}

/* The values are printable already, which leaves quotes and backslashes. */
static void add_labels(buffer *text, json_t *labels) {
    const char *before = "{";
    for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at)) {
        buffer_printf(text, "%s%s=\"", before, json_object_iter_key(at));
        for (const char *c = json_string_value(json_object_iter_value(at)); *c; c++) {
            buffer_add(text, "\\", *c == '"' || *c == '\\');
            buffer_add(text, c, 1);
        }
        before = "\",";
    }
    if (json_object_size(labels) > 0)
        buffer_printf(text, "\"}");
}

static void add_family(buffer *text, const json_t *family) {
    const char *name = json_string_value(answer_at(family, "name"));
    const json_t *samples = answer_at(family, "samples");
    buffer_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, show_name(family, "help").text, name,
                  show_name(family, "type").text);
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i), *value = answer_at(sample, "value");
        buffer_printf(text, "%s", name);
        add_labels(text, answer_at(sample, "labels"));
        if (json_is_real(value))
            buffer_printf(text, " %.15g\n", json_real_value(value));
        else
            buffer_printf(text, " %lld\n", json_integer_value(value));
    }
}

int command_metrics(command *command) {
    json_t *status = command_ask(command, QUERY_STATUS, NULL);
    if (!status)
        return COMMAND_FAILED;
    json_t *families = families_of(status);
    json_decref(status);
    if (command->json)
        return show_json(json_pack("{so}", "metrics", families)) ? COMMAND_DONE : COMMAND_FAILED;
    buffer text = {.failed = !families};
    for (size_t i = 0; i < json_array_size(families); i++)
        add_family(&text, json_array_get(families, i));
    json_decref(families);
    return show_buffer(&text) ? COMMAND_DONE : COMMAND_FAILED;
}
