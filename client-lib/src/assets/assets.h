/* The calls of assetd.h that make, read and end requests, for the layers above too. */
#ifndef ASSETS_ASSETS_H
#define ASSETS_ASSETS_H

#include "src/assets/requests/request.h"

/* The first returns ASSETD_OK for any live handle, and the second what assetd_view does. */
assetd_status client_find(assetd_client *client, assetd_asset asset, client_view **view);
assetd_status client_find_loaded(assetd_client *client, assetd_asset asset, client_view **view);

/* assetd_acquire, for any kind of request. */
assetd_asset client_acquire(assetd_client *client, const acquire_spec *spec, const char *name,
                            const assetd_request *options);

/* listing.c: assetd_list, for any kind of listing. */
assetd_status client_list(assetd_client *client, query_kind kind, const char *argument,
                          const assetd_entry **entries, size_t *count);

#endif
