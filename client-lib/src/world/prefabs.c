/* Asking for prefabs, and reporting on their pools. */
#include "assetd_world.h"
#include "src/assets/request.h"

assetd_asset assetd_acquire_blueprint(assetd_client *client, const char *prefab,
                                      const assetd_request *options) {
    return client_acquire(client, LEASE_PREFAB, prefab, options);
}

assetd_status assetd_list_prefabs(assetd_client *client, const assetd_entry **entries,
                                  size_t *count) {
    return client_query_entries(client, QUERY_PREFABS, "", entries, count);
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
    if (view != &request->own || request->kind != LEASE_PREFAB)
        return client_fail(client, ASSETD_INVALID,
                           "a pool's report needs a handle from assetd_acquire_blueprint");
    if (request->pool.reported && request->pool.live == report->live &&
        request->pool.idle == report->idle && request->pool.misses == report->misses)
        return ASSETD_OK;
    request->pool.live = report->live;
    request->pool.idle = report->idle;
    request->pool.misses = report->misses;
    client_pool_report(client, request);
    return ASSETD_OK;
}
