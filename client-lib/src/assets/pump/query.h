/* A question to the daemon. It loads nothing, and blocks until it is answered. */
#ifndef ASSETS_PUMP_QUERY_H
#define ASSETS_PUMP_QUERY_H

#include "src/assets/state/client.h"

/* Replaces what `answer` held. On failure assetd_last_error gives the cause. It does not wait
 * for a daemon whose absence has reached `too_long`. */
assetd_status client_query(assetd_client *client, query_kind kind, const char *argument,
                           absence too_long, buffer *answer);
void client_query_receive(assetd_client *client, const message *reply);

/* Asks a new daemon again. */
void client_query_restore(assetd_client *client);

/* How long a connected daemon may be silent. */
uint64_t client_silence_ns(const assetd_client *client);

#endif
