#include "src/assets/state/outbox.h"

#include "src/assets/state/client.h"

#include <unistd.h>

#define BATCH_NS (100 * NS_PER_MS)

enum {
    /* More than one mark ever writes. */
    MARK_BYTES = PROTOCOL_NAME_BYTES + 256,
    MARKS_PER_CLOCK_READ = 32
};

static void enqueue(assetd_client *client, channel *channel, outbox_mark *unsent) {
    list_remove(&unsent->in_queue);
    list_append(&channel->queue, &unsent->in_queue);
    waker_update(client);
}

void outbox_enqueue(assetd_client *client, outbox_mark *unsent) {
    enqueue(client, &client->main, unsent);
}

void outbox_enqueue_passing(assetd_client *client, outbox_mark *unsent) {
    bool is_missing = client->stream_socket == STREAM_SOCKET_MISSING;
    enqueue(client, is_missing ? &client->main : &client->streams, unsent);
}

static void write_ask(assetd_client *client, outbox_mark *unsent) {
    (void)unsent;
    outbox_put(client, &(message){.type = MESSAGE_WANT_STREAM_SOCKET});
}

void outbox_ask_stream_socket(assetd_client *client) {
    client->stream_socket = STREAM_SOCKET_ASKED;
    client->stream_socket_ask.write = write_ask;
    outbox_enqueue(client, &client->stream_socket_ask);
}

void outbox_set_stream_socket(assetd_client *client, int socket) {
    channel *streams = &client->streams;
    client->stream_socket = socket >= 0 ? STREAM_SOCKET_OPEN : STREAM_SOCKET_MISSING;
    if (streams->socket >= 0) {
        waker_update(client);
        close(streams->socket);
    }
    streams->socket = socket;
    for (list *at; socket < 0 && (at = list_take(&streams->queue));)
        list_append(&client->main.queue, at);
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
        list_append(&client->main.queue, at);
}

void outbox_put(assetd_client *client, const message *message) {
    channel *channel = client->filling;
    message_write(message, channel->out + channel->out_bytes);
    channel->out_bytes += message_bytes(message);
}

static void fill_packet(assetd_client *client, channel *channel, uint64_t deadline_ns) {
    client->filling = channel;
    for (unsigned count = 1; channel->out_bytes + MARK_BYTES <= sizeof channel->out; count++) {
        list *oldest = list_take(&channel->queue);
        if (!oldest)
            return;
        outbox_mark *unsent = CONTAINER_OF(oldest, outbox_mark, in_queue);
        unsent->write(client, unsent);
        if (channel->out_descriptor >= 0 ||
            (count % MARKS_PER_CLOCK_READ == 0 && deadline_passed(deadline_ns)))
            return;
    }
}

bool outbox_send(assetd_client *client, channel *channel, uint64_t deadline_ns) {
    if (client->state != CONNECTION_OPEN || channel->socket < 0 || client_is_forked(client))
        return false;
    if (!channel->out_blocked)
        fill_packet(client, channel, deadline_ns);
    if (channel->out_bytes == 0)
        return false;
    /* Even a dead peer only counts as a full socket: reading finds its last words, then its end. */
    channel->out_blocked =
        !packet_send(channel->socket, channel->out, channel->out_bytes, channel->out_descriptor);
    if (channel->out_blocked)
        return false;
    channel->out_bytes = 0;
    channel->out_descriptor = -1;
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
                message_send(client->main.socket, &(message){.type = MESSAGE_DISCARD},
                             client->discard.descriptor);
    if (sent || deadline_passed(client->discard.give_up_ns))
        client_discard(client, -1);
}
