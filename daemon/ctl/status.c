/* `assetctl status`: the daemon's status in words. */
#include "base/array.h"
#include "ctl/show.h"

static shown bytes_at(const json_t *object, const char *path) {
    return show_bytes(answer_number(object, path));
}

static shown count_at(const json_t *object, const char *path, const char *noun) {
    return show_count(answer_number(object, path), noun);
}

static double ms_at(const json_t *object, const char *path) {
    return (double)answer_number(object, path) / 1e6;
}

static void add_budget(buffer *text, const char *name, const json_t *budget) {
    if (answer_number(budget, "limit_ns") == 0)
        buffer_printf(text, "%-8s no limit", name);
    else
        buffer_printf(text, "%-8s %g ms a tick", name, ms_at(budget, "limit_ns"));
    buffer_printf(text, "; recent p50 %.2f, p99 %.2f, max %.2f ms\n", ms_at(budget, "p50_ns"),
                  ms_at(budget, "p99_ns"), ms_at(budget, "max_ns"));
}

static void add_refused(buffer *text, json_t *counts) {
    bool any = false;
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at)) {
        long long count = json_integer_value(json_object_iter_value(at));
        if (count > 0)
            buffer_printf(text, "%s%lld for %s", any ? ", " : "refused  ", count,
                          json_object_iter_key(at));
        any |= count > 0;
    }
    buffer_add(text, "\n", any);
}

static void add_room(buffer *text, const char *start, const json_t *room) {
    if (answer_number(room, "waiters") > 0) {
        buffer_printf(text, "%s%s (%s) waiting for room, up to %s so far", start,
                      count_at(room, "waiters", "request").text, bytes_at(room, "bytes").text,
                      show_duration(answer_number(room, "longest_ms")).text);
        if (answer_number(room, "quota_waiters") > 0)
            buffer_printf(text, ", %lld under a quota", answer_number(room, "quota_waiters"));
        if (json_is_string(answer_at(room, "first")))
            buffer_printf(text, "; first is %s", show_name(room, "first").text);
        buffer_printf(text, "\n");
    }
    if (answer_number(room, "left_out_cells") > 0)
        buffer_printf(text, "%s%s left out\n", start,
                      count_at(room, "left_out_cells", "cell").text);
}

static void add_cache(buffer *text, const json_t *cache) {
    if (json_is_string(answer_at(cache, "error")))
        buffer_printf(text, "warning  results are not kept: %s\n", show_name(cache, "error").text);
    else if (answer_number(cache, "limit_bytes") > 0)
        buffer_printf(text, "disk     %s read, %lld written, %lld to write, %lld dropped, in %s\n",
                      count_at(cache, "reads", "result").text, answer_number(cache, "writes"),
                      answer_number(cache, "unwritten"), answer_number(cache, "dropped"),
                      show_name(cache, "folder").text);
}

void status_add_totals(buffer *text, const json_t *status) {
    buffer_printf(
        text, "assetd %s, pid %lld, up %s, %s, %s\n", show_name(status, "version").text,
        answer_number(status, "pid"), show_duration(answer_number(status, "uptime_ms")).text,
        count_at(status, "clients", "client").text, count_at(status, "leases", "lease").text);
    if (json_is_string(answer_at(status, "reload_error")))
        buffer_printf(text, "warning  the last reload failed: %s\n",
                      show_name(status, "reload_error").text);
    if (answer_number(status, "stuck.loads") > 0)
        buffer_printf(text, "warning  %s stuck: %s has not been read for %s\n",
                      count_at(status, "stuck.loads", "load").text,
                      show_name(status, "stuck.oldest").text,
                      show_duration(answer_number(status, "stuck.oldest_ms")).text);
    const json_t *memory = answer_at(status, "memory");
    buffer_printf(text, "memory   %s of %s: %s leased, %s cached, %s spare\n",
                  bytes_at(memory, "committed_bytes").text, bytes_at(memory, "cap_bytes").text,
                  bytes_at(memory, "leased_bytes").text, bytes_at(memory, "cached_bytes").text,
                  bytes_at(memory, "spare_bytes").text);
    if (answer_number(memory, "old_bytes") > 0)
        buffer_printf(text, "old      %s more in the arenas of earlier daemons: %s leased\n",
                      bytes_at(memory, "old_bytes").text,
                      bytes_at(memory, "old_leased_bytes").text);
    buffer_printf(text, "heap     %s allocated, %s resident, %s counted for clients\n",
                  bytes_at(status, "heap.allocated_bytes").text,
                  bytes_at(status, "heap.resident_bytes").text,
                  bytes_at(status, "heap.counted_bytes").text);
    if (answer_number(status, "helpers.starts") > 0)
        buffer_printf(text, "helpers  %lld of %lld, with %s of %s; %s\n",
                      answer_number(status, "helpers.count"),
                      answer_number(status, "helpers.limit"),
                      bytes_at(status, "helpers.resident_bytes").text,
                      bytes_at(status, "helpers.limit_bytes").text,
                      count_at(status, "helpers.faults", "fault").text);
    add_cache(text, answer_at(status, "cache"));
    buffer_printf(text, "assets   %lld in memory, %lld queued (%s)\n",
                  answer_number(memory, "assets"), answer_number(status, "queue.assets"),
                  bytes_at(status, "queue.bytes").text);
    add_room(text, "room     ", answer_at(status, "room"));
    buffer_printf(
        text, "so far   %s (%s), %s, %s, %s, %s, %s\n", count_at(status, "loads", "load").text,
        bytes_at(status, "loaded_bytes").text, count_at(status, "hits", "hit").text,
        count_at(status, "load_failures", "failure").text,
        count_at(status, "evictions", "eviction").text,
        count_at(status, "refusals", "refusal").text, count_at(status, "reloads", "reload").text);
    add_refused(text, answer_at(status, "refused"));
    const json_t *budget = answer_at(status, "budget"), *burst = answer_at(budget, "burst");
    buffer_printf(text, "ticks    %lld Hz, %s%s\n", answer_number(budget, "tick_hz"),
                  count_at(budget, "workers", "worker").text,
                  json_is_true(burst) ? ", in burst mode" : "");
    add_budget(text, "load", answer_at(budget, "load"));
    add_budget(text, "unload", answer_at(budget, "unload"));
}

static void add_mount(buffer *text, const json_t *mount) {
    long long entries = answer_number(mount, "entries");
    buffer_printf(text, "mount    %s (%s, %lld %s)\n", show_name(mount, "path").text,
                  show_name(mount, "kind").text, entries, entries == 1 ? "entry" : "entries");
}

static void add_hold(buffer *text, const json_t *hold) {
    buffer_printf(text, "  %10s  %-6s %s%s (%s, oldest %s)\n", bytes_at(hold, "bytes").text,
                  show_name(hold, "kind").text, show_name(hold, "name").text, show_form(hold),
                  count_at(hold, "count", "lease").text,
                  show_duration(answer_number(hold, "oldest_ms")).text);
}

static void add_unconfirmed(buffer *text, const json_t *cell) {
    buffer_printf(text, "  has not confirmed the unload of cell %s for %s\n",
                  show_name(cell, "name").text,
                  show_duration(answer_number(cell, "waited_ms")).text);
}

static void add_pool(buffer *text, const json_t *pool) {
    long long misses = answer_number(pool, "misses");
    buffer_printf(text, "  pool %s: %lld live, %lld idle, %lld %s\n",
                  show_name(pool, "prefab").text, answer_number(pool, "live"),
                  answer_number(pool, "idle"), misses, misses == 1 ? "miss" : "misses");
}

static void add_each(buffer *text, const json_t *items, size_t most_lines,
                     void (*add)(buffer *, const json_t *)) {
    for (size_t i = 0; i < MIN(json_array_size(items), most_lines); i++)
        add(text, json_array_get(items, i));
    if (json_array_size(items) > most_lines)
        buffer_printf(text, "  and %zu more\n", json_array_size(items) - most_lines);
}

static void add_own(buffer *text, const json_t *client, const char *key, const char *noun) {
    const json_t *paths = answer_at(client, key);
    for (size_t i = 0; i < json_array_size(paths); i++)
        buffer_printf(text, "  own %s %s\n", noun,
                      show_text(json_string_value(json_array_get(paths, i))).text);
}

static void add_content(buffer *text, const json_t *client) {
    if (json_is_string(answer_at(client, "content_version")))
        buffer_printf(text, "  keeps version %s\n", show_name(client, "content_version").text);
    add_own(text, client, "mounts", "mount");
    add_own(text, client, "manifests", "manifest");
    if (json_is_string(answer_at(client, "reload_error")))
        buffer_printf(text, "  its own content was not reloaded: %s\n",
                      show_name(client, "reload_error").text);
}

static void add_client(buffer *text, const json_t *client, size_t most_lines) {
    buffer_printf(text, "\nclient %lld, %s, pid %lld: %s in %s, %lld waiting, %s%s\n",
                  answer_number(client, "id"), show_name(client, "name").text,
                  answer_number(client, "pid"), bytes_at(client, "leased_bytes").text,
                  count_at(client, "leases", "lease").text, answer_number(client, "waiting"),
                  count_at(client, "cells", "cell").text,
                  json_is_true(answer_at(client, "burst")) ? ", in burst mode" : "");
    if (json_is_string(answer_at(client, "error")))
        buffer_printf(text, "  is no longer read: %s\n", show_name(client, "error").text);
    add_content(text, client);
    add_room(text, "  has ", answer_at(client, "room"));
    if (json_is_true(answer_at(client, "away")))
        buffer_printf(text, "  is away: it does not answer, so no room is kept for it\n");
    if (answer_number(client, "refusals") > 0)
        buffer_printf(text, "  had %s for its limits\n",
                      count_at(client, "refusals", "refusal").text);
    add_each(text, answer_at(client, "unconfirmed_cells"), most_lines, add_unconfirmed);
    add_each(text, answer_at(client, "largest_holds"), most_lines, add_hold);
    add_each(text, answer_at(client, "pools"), most_lines, add_pool);
}

typedef struct ranked {
    long long leased_bytes, id;
    const json_t *client;
} ranked;

static int by_rank(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    if (a->leased_bytes != b->leased_bytes)
        return a->leased_bytes > b->leased_bytes ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

void status_add_clients(buffer *text, const json_t *status, size_t most_lines) {
    const json_t *clients = answer_at(status, "client_list");
    size_t count = json_array_size(clients);
    ranked *order = calloc(count + 1, sizeof *order);
    if (!order) {
        text->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *client = json_array_get(clients, i);
        order[i] =
            (ranked){answer_number(client, "leased_bytes"), answer_number(client, "id"), client};
    }
    qsort(order, count, sizeof *order, by_rank);
    for (size_t i = 0; i < count; i++)
        add_client(text, order[i].client, most_lines);
    free(order);
}

static void add_versions(buffer *text, json_t *versions) {
    for (void *at = json_object_iter(versions); at; at = json_object_iter_next(versions, at)) {
        const json_t *ids = json_object_iter_value(at);
        buffer_printf(text, "version  %s, kept by %s:", show_text(json_object_iter_key(at)).text,
                      show_count((long long)json_array_size(ids), "client").text);
        for (size_t i = 0; i < json_array_size(ids); i++)
            buffer_printf(text, " %lld", json_integer_value(json_array_get(ids, i)));
        buffer_printf(text, "\n");
    }
}

static void describe(buffer *text, const json_t *status) {
    status_add_totals(text, status);
    add_each(text, answer_at(status, "mounts"), SIZE_MAX, add_mount);
    add_versions(text, json_object_get(status, "content_versions"));
    status_add_clients(text, status, SIZE_MAX);
}

int command_status(command *command) {
    return show_answer(command, QUERY_STATUS, NULL, describe);
}
