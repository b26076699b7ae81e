/* Questions that the daemon answers without loading anything. assetctl asks them directly. */
#ifndef ASSETS_QUERY_H
#define ASSETS_QUERY_H

#include "base/buffer.h"
#include "protocol/protocol.h"

/* Blocks until the whole answer has replaced what `answer` held. `argument` may be NULL. On failure
 * assetd_last_error gives the cause. The caller frees `answer` either way. It fails as soon as the
 * daemon is lost, since another's answer would be about something else. */
assetd_status client_query(assetd_client *client, query_kind kind, const char *argument,
                           buffer *answer);

#endif
