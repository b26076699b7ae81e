/* From marks to packets. A message is written only when the socket can take it, from the state as
 * it is then, so the queue never outgrows the things that it marks. */
#ifndef ASSETS_STATE_OUTBOX_H
#define ASSETS_STATE_OUTBOX_H

#include "base/list.h"
#include "protocol/protocol.h"

/* A mark on something that the daemon has yet to hear of. `write` may outbox_put one message with a
 * text and one without, and may free the mark. */
typedef struct outbox_mark outbox_mark;
struct channel;
struct outbox_mark {
    list in_queue;
    void (*write)(assetd_client *client, outbox_mark *unsent);
};

/* Puts the mark at the queue's end, even if it was in the queue. */
void outbox_enqueue(assetd_client *client, outbox_mark *unsent);

/* The same for a stream's range, which passes all other messages. Ask for the stream socket first:
 * until that comes, which is after the mounts that were queued before, these marks wait. */
void outbox_enqueue_passing(assetd_client *client, outbox_mark *unsent);
void outbox_ask_stream_socket(assetd_client *client);

/* Takes the daemon's answer over. With -1 the client does without, and closes one that it had. */
void outbox_set_stream_socket(assetd_client *client, int socket);

/* For state that changes very often. Such marks join the queue together, every 100 ms. */
void outbox_enqueue_batched(assetd_client *client, outbox_mark *unsent);
void outbox_flush_batch(assetd_client *client);

void outbox_put(assetd_client *client, const message *message);

/* Sends one packet, if there is one and the socket takes it. */
bool outbox_send(assetd_client *client, struct channel *channel, uint64_t deadline_ns);

/* Whoever lets go of shared memory last waits while the kernel frees all of it, about 0.15 ms for
 * each MiB. A frame cannot afford that, so a pump sends the last descriptor to the daemon to close.
 * This takes one that is no longer mapped, or -1, in place of the one that it had. */
void client_discard(assetd_client *client, int descriptor);
void client_discard_send(assetd_client *client);

#endif
