#include "session/query.h"

#include "base/array.h"
#include "report/report.h"
#include "requests/quota.h"

#include <stdlib.h>
#include <string.h>

/* What one client can have waiting for it, beside one packet. */
enum { MOST_REPLY_BYTES = 128 << 20, REPLY_PART_BYTES = PROTOCOL_PACKET_BYTES - 64 };
enum { QUICK_PREFABS = 1024 };

/* In the background, it outlives a client that leaves. */
typedef struct query {
    task task;
    census census;
    queries *owner;
    const services *services;
    snapshot *snapshot;
    uint64_t id;
    uint32_t kind;
    bool is_in_background, is_answered;

    bool has_joined_trace;
    uint64_t trace_cursor;
    lookup lookup;
    entry entry;
    json_t *where;

    error error; /* with a status, it has failed */
    buffer out;
    size_t sent_bytes, charged_bytes;
    char text[];
} query;

static bool add_bytes(buffer *out, const void *bytes, size_t size_bytes, error *error) {
    if (out->size_bytes + size_bytes > MOST_REPLY_BYTES)
        return FAIL(error, ASSETD_LIMIT, "the answer is past the limit of %d MiB; ask for less",
                    MOST_REPLY_BYTES >> 20);
    return size_bytes == 0 || buffer_add(out, bytes, size_bytes) || fail_no_memory(error);
}

static bool add_text(query *query, const char *text) {
    return add_bytes(&query->out, text, strlen(text), &query->error);
}

static bool add_listed(buffer *out, const char *path, uint64_t size_bytes, bool is_folder,
                       error *error) {
    listed_entry listed = {size_bytes, is_folder, (uint32_t)strlen(path)};
    return add_bytes(out, &listed, sizeof listed, error) &&
           add_bytes(out, path, listed.path_bytes + 1, error);
}

static bool add_entry(void *out, const entry *entry, error *error) {
    return add_listed(out, entry->path, entry->size_bytes, !entry->origin, error);
}

static bool add_details(buffer *out, const entry *entry, error *error) {
    const char *mount = entry->mount ? entry->mount : "";
    stat_details details = {entry->modified_s, strlen(mount)};
    return add_bytes(out, &details, sizeof details, error) &&
           add_bytes(out, mount, strlen(mount) + 1, error);
}

static bool add_stat(query *query) {
    entry entry;
    return catalog_stat(&query->lookup, query->text, &entry, &query->error) &&
           add_entry(&query->out, &entry, &query->error) &&
           add_details(&query->out, &entry, &query->error);
}

static bool add_prefabs(query *query, const manifest *manifest) {
    if (query->lookup.quick && manifest->prefab_count > QUICK_PREFABS)
        return lookup_give_up(&query->lookup, &query->error);
    for (size_t i = 0; i < manifest->prefab_count; i++)
        if (!add_listed(&query->out, manifest->prefab_names[i], 0, false, &query->error))
            return false;
    return true;
}

static bool find_load_list(query *query) {
    const char *records;
    size_t size_bytes;
    return manifest_load_list(query->snapshot->manifest, query->text, &records, &size_bytes,
                              &query->error);
}

static int add_json_text(const char *text, size_t size_bytes, void *user) {
    query *query = user;
    return add_bytes(&query->out, text, size_bytes, &query->error) ? 0 : -1;
}

static bool add_json(query *query, json_t *report, size_t flags) {
    fail_no_memory(&query->error);
    bool added =
        report && json_dump_callback(report, add_json_text, query, JSON_COMPACT | flags) == 0;
    json_decref(report);
    return added;
}

/* The part that any thread can do. */
static bool look_up(query *query) {
    lookup *lookup = &query->lookup;
    error *error = &query->error;
    entry *entry = &query->entry;
    switch (query->kind) {
    case QUERY_STAT:
        return add_stat(query);
    case QUERY_LIST:
        return catalog_match(lookup, query->text, true, add_entry, &query->out, error);
    case QUERY_PREFABS:
        return add_prefabs(query, query->snapshot->manifest);
    case QUERY_CELL:
        return manifest_has_cell(query->snapshot->manifest, query->text) ||
               FAIL(error, ASSETD_NOT_FOUND, "the manifest has no cell \"%s\"", query->text);
    case QUERY_LOAD_LIST:
        return find_load_list(query);
    case QUERY_STATUS:
        return true;
    case QUERY_WHY:
        if (lookup->quick)
            return lookup_give_up(lookup, error);
        return catalog_find(lookup, query->text, entry, error) &&
               ((query->where = report_where(query->snapshot, entry)) || fail_no_memory(error));
    case QUERY_TRACE:
        if (lookup->quick)
            return lookup_give_up(lookup, error);
        return query->has_joined_trace
                   ? add_json(query, trace_read(query->services->trace, &query->trace_cursor), 0)
                   : fail_no_memory(error);
    default:
        return FAIL(error, ASSETD_UNSUPPORTED, "there is no such kind of question");
    }
}

static void run(task *task) {
    query *own = CONTAINER_OF(task, query, task);
    own->lookup.gave_up = false;
    if (look_up(own))
        own->error.status = ASSETD_OK;
}

static void destroy(query *query) {
    const services *services = query->services;
    if (query->charged_bytes > 0)
        account_refund(services->store, &query->owner->client->account, query->charged_bytes);
    census_cancel(services->census_taker, &query->census);
    if (query->has_joined_trace)
        trace_leave(services->trace);
    snapshot_release(query->snapshot);
    json_decref(query->where);
    buffer_free(&query->census.items);
    buffer_free(&query->census.waiters);
    background_free(services->background, query->out.data, query->out.size_bytes);
    free(query);
}

/* An answer of one packet is never refused, and an operator needs a report most at the limit. */
static void charge(query *query, client *client) {
    store *store = query->services->store;
    if (query->out.size_bytes <= REPLY_PART_BYTES)
        return;
    bool is_report = query->kind == QUERY_STATUS || query->kind == QUERY_WHY;
    query->charged_bytes = query->out.capacity_bytes;
    account_charge(store, &client->account, query->charged_bytes);
    limit passed = is_report ? account_heap_limit(store, &client->account, HEAP_DOUBLE)
                             : leases_fit_heap(store, &client->account);
    if (!passed && !query->error.status)
        return;
    account_refund(store, &client->account, query->charged_bytes);
    background_free(query->services->background, query->out.data, query->out.size_bytes);
    query->out = (buffer){0};
    query->charged_bytes = 0;
    if (!query->error.status)
        quota_refuse(client, passed, is_report ? "the report" : query->text, &query->error);
}

/* A client that never reads its answer must not keep old content alive. */
static void answer(query *query) {
    client *client = query->owner->client;
    snapshot_release(query->snapshot);
    query->snapshot = NULL;
    charge(query, client);
    query->is_answered = true;
    client->wake(client);
}

static bool add_items(query *query, const char *opening, const buffer *items) {
    return !items->failed && add_text(query, opening) &&
           add_bytes(&query->out, items->data, items->size_bytes, &query->error) &&
           add_text(query, "]");
}

/* A name that is no file keeps the error of its lookup, unless it is known as something else. */
static void take_census(census *census) {
    query *own = CONTAINER_OF(census, query, census);
    bool is_why = own->kind == QUERY_WHY;
    const services *services = own->services;
    if (is_why && !own->where && census->items.size_bytes + census->waiters.size_bytes == 0 &&
        !manifest_has_cell(own->snapshot->manifest, own->text)) {
        answer(own);
        return;
    }
    json_t *head = is_why ? report_why(services->store, own->snapshot, &own->entry, own->where)
                          : report_status(services->clients, services->spaces, services->loader,
                                          services->reloader, services->started_ns, census);
    buffer_add(&own->out, "{", 1);
    if (add_json(own, head, JSON_EMBED) &&
        add_items(own, is_why ? ",\"holders\":[" : ",\"client_list\":[", &census->items) &&
        (!is_why || add_items(own, ",\"waiters\":[", &census->waiters)) && add_text(own, "}"))
        own->error.status = ASSETD_OK;
    answer(own);
}

static void take_looked_up(task *task) {
    query *own = CONTAINER_OF(task, query, task);
    own->is_in_background = false;
    bool is_no_file = own->kind == QUERY_WHY && (own->error.status == ASSETD_NOT_FOUND ||
                                                 own->error.status == ASSETD_INVALID);
    if (is_no_file)
        own->entry.path = own->text;
    if (task->cancelled) {
        destroy(own);
    } else if (is_no_file ||
               (!own->error.status && (own->kind == QUERY_STATUS || own->kind == QUERY_WHY))) {
        own->census = (census){.done = take_census,
                               .asker = own->owner->client,
                               .path = own->entry.path,
                               .is_file = !is_no_file};
        census_begin(own->services->census_taker, &own->census);
    } else {
        own->owner->trace_cursor = own->trace_cursor;
        answer(own);
    }
}

/* The query joins the trace too, so that the trace lasts while it is read. */
static void join_trace(queries *queries, query *query) {
    const services *services = queries->services;
    uint64_t unused;
    loader_read(services->loader);
    if (!queries->is_tracing)
        queries->is_tracing = trace_join(services->trace, &queries->trace_cursor);
    query->has_joined_trace = queries->is_tracing && trace_join(services->trace, &unused);
}

static task_class class_of(const query *query) {
    if (query->kind == QUERY_STAT || query->kind == QUERY_WHY)
        return TASK_LOOKUP;
    return query->kind == QUERY_LIST && strstr(query->text, "**") ? TASK_BULK : TASK_SET;
}

bool queries_begin(queries *queries, const message *message) {
    const services *services = queries->services;
    query *made = queries->current = malloc(sizeof *made + message->text_bytes + 1);
    if (!made)
        return false;
    snapshot *snapshot = snapshot_retain(queries->client->space->snapshot);
    *made =
        (query){.task = {.run = run, .done = take_looked_up},
                .owner = queries,
                .services = services,
                .snapshot = snapshot,
                .id = message->query.id,
                .kind = message->query.kind,
                .lookup = {.catalog = snapshot->catalog, .quick = true, .overtakes_watch = true}};
    memcpy(made->text, message->text, message->text_bytes + 1);
    if (made->kind == QUERY_TRACE)
        join_trace(queries, made);
    made->trace_cursor = queries->trace_cursor;
    run(&made->task);
    made->lookup.quick = false;
    made->is_in_background = made->lookup.gave_up;
    if (made->is_in_background)
        background_post(services->background, class_of(made), &made->task);
    else
        take_looked_up(&made->task);
    return true;
}

bool queries_write(queries *queries, connection *connection) {
    query *query = queries->current;
    if (!query || !query->is_answered)
        return true;
    assetd_status status = query->error.status;
    const char *bytes = status ? query->error.text : query->out.data ? query->out.data : "";
    size_t size_bytes = status ? strlen(bytes) : query->out.size_bytes;
    for (bool last = false; !last;) {
        size_t left_bytes = size_bytes - query->sent_bytes;
        last = left_bytes <= REPLY_PART_BYTES;
        message part = {.type = MESSAGE_REPLY,
                        .text = bytes + query->sent_bytes,
                        .text_bytes = MIN(left_bytes, REPLY_PART_BYTES),
                        .outcome = {.id = query->id, .status = last ? status : ASSETD_PENDING}};
        if (!connection_put(connection, part, NULL))
            return false;
        query->sent_bytes += part.text_bytes;
    }
    destroy(query);
    queries->current = NULL;
    return true;
}

void queries_close(queries *queries) {
    query *query = queries->current;
    if (query && query->is_in_background)
        query->task.cancelled = true;
    else if (query)
        destroy(query);
    if (queries->is_tracing)
        trace_leave(queries->services->trace);
}
