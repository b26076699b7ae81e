/* Questions that hold nothing: stat, listings and reports. */
#include "server/session.h"

#include <string.h>

/* What one client can have waiting for it, beside one packet. */
enum { MOST_REPLY_BYTES = 128 << 20 };

static bool add_bytes(buffer *out, const void *bytes, size_t size_bytes, error *error) {
    if (out->size_bytes + size_bytes > MOST_REPLY_BYTES)
        return FAIL(error, ASSETD_LIMIT, "the answer is past the limit of %d MiB; ask for less",
                    MOST_REPLY_BYTES >> 20);
    return buffer_add(out, bytes, size_bytes) || fail_no_memory(error);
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

static bool add_prefabs(buffer *out, const manifest *manifest, error *error) {
    for (size_t i = 0; i < manifest_prefab_count(manifest); i++)
        if (!add_listed(out, manifest_prefab_name(manifest, i), 0, false, error))
            return false;
    return true;
}

typedef struct json_sink {
    buffer *out;
    error *error;
} json_sink;

static int add_json_text(const char *text, size_t size_bytes, void *user) {
    json_sink *sink = user;
    return add_bytes(sink->out, text, size_bytes, sink->error) ? 0 : -1;
}

/* A missing report keeps the error as it is. */
static bool add_json(buffer *out, json_t *report, error *error) {
    bool added = report && json_dump_callback(report, add_json_text, &(json_sink){out, error},
                                              JSON_COMPACT) == 0;
    json_decref(report);
    return added;
}

static json_t *read_trace(session *session) {
    server *server = session->server;
    workers_figures(server->workers);
    if (!session->tracing)
        session->tracing = trace_join(&server->trace, &session->trace_cursor);
    return session->tracing ? trace_read(&server->trace, &session->trace_cursor) : NULL;
}

static bool answer(session *session, const message *query, buffer *out, error *error) {
    server *server = session->server;
    entry entry;
    lookup lookup = {.catalog = server->content.catalog};
    fail_no_memory(error);
    switch (query->query.kind) {
    case QUERY_STAT:
        return catalog_stat(&lookup, query->text, &entry, error) && add_entry(out, &entry, error);
    case QUERY_LIST:
        return catalog_match(&lookup, query->text, true, add_entry, out, error);
    case QUERY_PREFABS:
        return add_prefabs(out, server->content.manifest, error);
    case QUERY_STATUS:
        return add_json(out, report_status(server, session), error);
    case QUERY_WHY:
        return add_json(out, report_why(server, query->text, error), error);
    case QUERY_TRACE:
        return add_json(out, read_trace(session), error);
    default:
        return FAIL(error, ASSETD_UNSUPPORTED, "the daemon is too old for this question");
    }
}

void query_answer(session *session, const message *message) {
    reply *reply = &session->reply;
    *reply = (struct reply){.pending = true, .id = message->query.id};
    error error;
    if (answer(session, message, &reply->bytes, &error))
        return;
    reply->status = error.status;
    buffer_clear(&reply->bytes);
    buffer_add(&reply->bytes, error.text, strlen(error.text));
}
