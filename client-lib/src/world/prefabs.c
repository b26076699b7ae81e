/* Asking for prefabs, and reporting on their pools. */
#include "assetd_world.h"
#include "src/link/hold.h"

assetd_asset assetd_acquire_blueprint(assetd_client *client, const char *prefab,
                                      const assetd_request *request) {
    return link_acquire(client, LEASE_PREFAB, prefab, request);
}

assetd_status assetd_list_prefabs(assetd_client *client, const assetd_entry **entries,
                                  size_t *count) {
    return link_query_entries(client, QUERY_PREFABS, "", entries, count);
}

assetd_status assetd_report_pool(assetd_client *client, assetd_asset blueprint,
                                 const assetd_pool_report *report) {
    link_view *view;
    assetd_status status = link_find(client, blueprint, &view);
    if (status == ASSETD_OK)
        status = link_check_given(client, report, "the report");
    if (status == ASSETD_OK)
        status = link_check_reserved(client, report->reserved, sizeof report->reserved,
                                     "assetd_pool_report");
    if (status != ASSETD_OK)
        return status;
    link_hold *hold = view->holder;
    if (view != &hold->own || hold->kind != LEASE_PREFAB)
        return link_fail(client, ASSETD_INVALID,
                         "a pool's report needs a handle from assetd_acquire_blueprint");
    if (hold->pool.reported && hold->pool.live == report->live && hold->pool.idle == report->idle &&
        hold->pool.misses == report->misses)
        return ASSETD_OK;
    hold->pool.live = report->live;
    hold->pool.idle = report->idle;
    hold->pool.misses = report->misses;
    link_pool_report(client, hold);
    return ASSETD_OK;
}
