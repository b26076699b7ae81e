/* Stat and listings: questions that load nothing, and block until they are answered. */
#ifndef ASSETS_QUERY_H
#define ASSETS_QUERY_H

#include "protocol/protocol.h"

void client_query_receive(assetd_client *client, const message *reply);
void client_query_restore(assetd_client *client);
assetd_status client_query_entries(assetd_client *client, query_kind kind, const char *argument,
                                   const assetd_entry **entries, size_t *count);

#endif
