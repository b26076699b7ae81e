/* Stat and listings, and the entries that the last one returned. */
#ifndef ASSETS_LISTING_H
#define ASSETS_LISTING_H

#include "protocol/protocol.h"

assetd_status client_list(assetd_client *client, query_kind kind, const char *argument,
                          const assetd_entry **entries, size_t *count);

#endif
