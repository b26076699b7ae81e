/* The store's host: it finds what a lease needs, and hands loads to the workers and back. */
#include "server/session.h"

/* A blueprint's path is absolute, which no asset's is. */
static bool is_blueprint(const entry *entry) {
    return entry->path[0] == '/';
}

static bool add_to_lease(void *user, const entry *entry, error *error) {
    request *request = user;
    server *server = request->session->server;
    /* With no watch to announce a change, those who hold a path at one time share one version. */
    wanted wanted = {.path = entry->path,
                     .size_bytes = entry->size_bytes,
                     .version = entry->version,
                     .keep_version = !server->content.watch && !is_blueprint(entry),
                     .source = entry};
    return lease_add(&server->store, &request->lease, &wanted, error);
}

static bool fill(void *user, lease *lease, error *error) {
    const content *content = &((server *)user)->content;
    request *request = request_of(lease);
    return request->kind == LEASE_MOUNT ||
           manifest_expand(content->manifest, &(lookup){.catalog = content->catalog}, request->kind,
                           request->name, add_to_lease, request, error);
}

static job *make_job(void *server, const void *entry) {
    (void)server;
    load *load = load_create(entry);
    return load ? &load->job : NULL;
}

static void free_job(void *server, job *job) {
    (void)server;
    load_destroy(load_of(job));
}

static void grant(void *user, job *job) {
    workers_grant(((server *)user)->workers, job);
}

static void rerank(void *user, job *job, lane *lane, urgency urgency) {
    workers_rerank(((server *)user)->workers, job, lane, urgency);
}

static bool revoke_job(void *user, job *job) {
    return workers_revoke(((server *)user)->workers, job);
}

static uint64_t punch(void *user, range range, bool for_load) {
    server *server = user;
    trace_event event = {
        .kind = "unload", .start_ns = stopwatch_now_ns(), .bytes = range.size_bytes};
    arena_punch(&server->arena, range.offset, range.size_bytes);
    event.duration_ns = stopwatch_now_ns() - event.start_ns;
    trace_add(&server->trace, &event, for_load ? "room for a load" : "spare pages");
    if (!for_load)
        meter_add(&server->unload_meter, server->settings.tick_hz, &event);
    return event.duration_ns;
}

bool loading_open(server *server, error *error) {
    const settings *settings = &server->settings;
    store_host host = {server, fill, make_job, free_job, grant, rerank, revoke_job, punch};
    if (!arena_open(&server->arena, settings->cap_bytes * ALLOCATOR_SPAN_FACTOR, error))
        return false;
    server->has_store = true;
    if (!store_init(&server->store, &host, settings->cap_bytes, server->arena.page_bytes))
        return fail_no_memory(error);
    server->workers = workers_start((size_t)settings->workers, &server->arena, &server->trace,
                                    &server->events, error);
    return server->workers != NULL;
}

void loading_collect(server *server) {
    list finished;
    list_init(&finished);
    server->store.now_ns = stopwatch_now_ns();
    workers_collect(server->workers, &server->store, &finished);
    for (list *link; (link = list_take(&finished));) {
        load *done = CONTAINER_OF(link, load, in_finished);
        bool whole = !done->failed && done->job.done_bytes == done->entry.size_bytes;
        if (whole && !is_blueprint(&done->entry)) {
            server->loads++;
            server->loaded_bytes += done->entry.size_bytes;
        }
        /* The load is freed as it finishes, and its waiters are told after that. */
        error failure;
        if (done->failed)
            failure = *load_failure(done);
        server->load_failures += done->failed;
        leases_finish_job(&server->store, &done->job, done->failed ? &failure : NULL);
    }
}
