/* From packets to state. Nothing that the daemon says is trusted to be in range. */
#ifndef ASSETS_PUMP_INBOX_H
#define ASSETS_PUMP_INBOX_H

#include "src/assets/state/client.h"

typedef enum inbox_result { INBOX_NOTHING, INBOX_SOME, INBOX_OUT_OF_MEMORY } inbox_result;

/* Takes in up to one packet. A message that fails with ASSETD_NO_MEMORY changes nothing, and is
 * tried again by the next call. Any other failure breaks the connection. */
inbox_result inbox_receive(assetd_client *client, channel *channel, uint64_t deadline_ns);

#endif
