#include "src/assets/state/outbox.h"

#include "src/assets/state/client.h"

#include <unistd.h>

#define BATCH_NS (100 * NS_PER_MS)

enum {
    /* More than one mark ever writes. */
    MARK_BYTES = PROTOCOL_NAME_BYTES + 256,
    MARKS_PER_CLOCK_READ = 32
};

void outbox_enqueue(assetd_client *client, outbox_mark *unsent) {
    list_remove(&unsent->in_queue);
    list_append(&client->queue, &unsent->in_queue);
    waker_update(client);
}

void outbox_enqueue_batched(assetd_client *client, outbox_mark *unsent) {
    if (list_linked(&unsent->in_queue))
        return;
    list_append(&client->batch, &unsent->in_queue);
    waker_update(client);
}

void outbox_flush_batch(assetd_client *client) {
    if (list_empty(&client->batch))
        return;
    uint64_t now_ns = stopwatch_now_ns();
    if (now_ns < client->batch_due_ns)
        return;
    client->batch_due_ns = now_ns + BATCH_NS;
    for (list *at; (at = list_take(&client->batch));)
        list_append(&client->queue, at);
}

void outbox_put(assetd_client *client, const message *message) {
    message_write(message, client->out + client->out_bytes);
    client->out_bytes += message_bytes(message);
}

static void fill_packet(assetd_client *client, uint64_t deadline_ns) {
    for (unsigned count = 1; client->out_bytes + MARK_BYTES <= sizeof client->out; count++) {
        list *oldest = list_take(&client->queue);
        if (!oldest)
            return;
        outbox_mark *unsent = CONTAINER_OF(oldest, outbox_mark, in_queue);
        unsent->write(client, unsent);
        if (client->out_descriptor >= 0 ||
            (count % MARKS_PER_CLOCK_READ == 0 && deadline_passed(deadline_ns)))
            return;
    }
}

bool outbox_send(assetd_client *client, uint64_t deadline_ns) {
    if (client->state != CONNECTION_OPEN || client_is_forked(client))
        return false;
    if (!client->out_blocked)
        fill_packet(client, deadline_ns);
    if (client->out_bytes == 0)
        return false;
    /* Even a dead peer only counts as a full socket: reading finds its last words, then its end. */
    client->out_blocked =
        !packet_send(client->socket, client->out, client->out_bytes, client->out_descriptor);
    if (client->out_blocked)
        return false;
    client->out_bytes = 0;
    client->out_descriptor = -1;
    return true;
}

void client_discard(assetd_client *client, int descriptor) {
    if (client->discard.descriptor >= 0)
        close(client->discard.descriptor);
    client->discard.descriptor = descriptor;
    client->discard.give_up_ns = stopwatch_now_ns() + client->patience_ns;
}

void client_discard_send(assetd_client *client) {
    bool sent = client->state == CONNECTION_OPEN &&
                message_send(client->socket, &(message){.type = MESSAGE_DISCARD},
                             client->discard.descriptor);
    if (sent || deadline_passed(client->discard.give_up_ns))
        client_discard(client, -1);
}
