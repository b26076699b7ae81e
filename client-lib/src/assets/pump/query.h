/* A question to the daemon. It loads nothing, and blocks until it is answered. */
#ifndef ASSETS_PUMP_QUERY_H
#define ASSETS_PUMP_QUERY_H

#include "base/buffer.h"
#include "protocol/protocol.h"

/* Replaces what `answer` held. On failure assetd_last_error gives the cause. */
assetd_status client_query(assetd_client *client, query_kind kind, const char *argument,
                           buffer *answer);
void client_query_receive(assetd_client *client, const message *reply);

/* Asks a new daemon again. */
void client_query_restore(assetd_client *client);

#endif
