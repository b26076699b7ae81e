/* Asks for a load list. The daemon walks it, and offers what has loaded (offers.h). */
#include "src/assets/assets.h"
#include "src/assets/pump/query.h"
#include "src/assets/requests/offers.h"

/* The question follows the ACQUIRE in one packet, so the daemon starts at once. */
static assetd_status await_start(assetd_client *client, const client_request *request) {
    buffer nothing = {0};
    assetd_status status =
        client_query(client, QUERY_LOAD_LIST, request->name, ABSENCE_NEVER, &nothing);
    buffer_free(&nothing);
    if (status != ASSETD_OK || request->status <= ASSETD_PENDING)
        return status;
    return client_fail(client, request->status, "%s", client_request_failure(client, request));
}

assetd_asset assetd_acquire_load_list(assetd_client *client, const char *name,
                                      const assetd_request *options) {
    acquire_spec spec = {.kind = LEASE_LOAD_LIST, .owner = &load_list_owner};
    assetd_asset asset = client_acquire(client, &spec, name, options);
    client_view *view;
    if (!asset.id || client_find(client, asset, &view) != ASSETD_OK)
        return asset;
    client->load_list_count++;
    if (await_start(client, view->parent) == ASSETD_OK)
        return asset;
    client_request_release(client, view->parent);
    client->error_gave_zero = true;
    return (assetd_asset){0};
}
