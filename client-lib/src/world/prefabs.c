/* Asking about prefabs and cells, and reporting on pools. */
#include "assetd_world.h"
#include "src/assets/assets.h"
#include "src/assets/pump/query.h"

typedef struct pool_figures {
    const client_request *request; /* NULL until the first report */
    outbox_mark unsent;
    assetd_pool_report last;
} pool_figures;

static void write_pool(assetd_client *client, outbox_mark *unsent) {
    const pool_figures *pool = CONTAINER_OF(unsent, pool_figures, unsent);
    if (client_request_is_sent(pool->request))
        outbox_put(client, &(message){.type = MESSAGE_POOL,
                                      .pool = {pool->request->own.id, pool->last.live,
                                               pool->last.idle, pool->last.misses}});
}

/* The figures change with every spawn, so they go in batches. */
static void queue_pool(assetd_client *client, client_request *request) {
    pool_figures *pool = request->owner_state;
    if (pool->request)
        outbox_enqueue_batched(client, &pool->unsent);
}

static void forget_pool(assetd_client *client, client_request *request) {
    (void)client;
    list_remove(&((pool_figures *)request->owner_state)->unsent.in_queue);
}

assetd_asset assetd_acquire_blueprint(assetd_client *client, const char *prefab,
                                      const assetd_request *options) {
    static const request_owner owner = {
        .state_bytes = sizeof(pool_figures), .requeued = queue_pool, .released = forget_pool};
    return client_acquire(client, &(acquire_spec){.kind = LEASE_PREFAB, .owner = &owner}, prefab,
                          options);
}

assetd_status assetd_list_prefabs(assetd_client *client, const assetd_entry **entries,
                                  size_t *count) {
    return client_list(client, QUERY_PREFABS, "", entries, count);
}

assetd_status assetd_find_cell(assetd_client *client, const char *name) {
    buffer answer = {0};
    assetd_status status = client_check_given(client, name, "the cell's name");
    if (status == ASSETD_OK)
        status = client_query(client, QUERY_CELL, name, ABSENCE_NEVER, &answer);
    buffer_free(&answer);
    return status;
}

assetd_status assetd_report_pool(assetd_client *client, assetd_asset blueprint,
                                 const assetd_pool_report *report) {
    client_view *view;
    assetd_status status = client_find(client, blueprint, &view);
    if (status == ASSETD_OK)
        status = client_check_given(client, report, "the report");
    if (status == ASSETD_OK)
        status = client_check_reserved(client, report->reserved, sizeof report->reserved,
                                       "assetd_pool_report");
    if (status != ASSETD_OK)
        return status;
    client_request *request = view->parent;
    if (view != &request->own || request->spec.kind != LEASE_PREFAB)
        return client_fail(client, ASSETD_INVALID,
                           "a pool's report needs a handle from assetd_acquire_blueprint");
    pool_figures *pool = request->owner_state;
    if (pool->request && pool->last.live == report->live && pool->last.idle == report->idle &&
        pool->last.misses == report->misses)
        return ASSETD_OK;
    pool->request = request;
    pool->last = *report;
    pool->unsent.write = write_pool;
    queue_pool(client, request);
    return ASSETD_OK;
}
