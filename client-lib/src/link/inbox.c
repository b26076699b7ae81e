/* From packets to state. Nothing that the daemon says is trusted to be in range. */
#include "base/array.h"
#include "src/link/hold.h"
#include "src/link/mapping.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { MESSAGES_PER_CLOCK_READ = 8 };

static void take_progress(link_hold *hold, const message *message) {
    /* A new daemon starts again from nothing, and only READY completes. */
    uint64_t total_bytes = message->progress.total_bytes;
    if (total_bytes == 0)
        return;
    hold->done_bytes = MAX(hold->done_bytes, MIN(message->progress.done_bytes, total_bytes - 1));
    hold->total_bytes = MAX(total_bytes, hold->done_bytes + 1);
}

static const char *locate(const assetd_client *client, const link_hold *hold, uint64_t offset,
                          uint64_t size_bytes, error *error) {
    const char *data = link_mapping_bytes(client->mapping, offset, size_bytes);
    if (!data)
        error_set(error, ASSETD_PROTOCOL,
                  "malformed packet: %" PRIu64 " bytes at %" PRIu64
                  ", for \"%s\", are no place in the arena",
                  size_bytes, offset, hold->name);
    return data;
}

static bool take_member(assetd_client *client, link_hold *hold, const message *message,
                        error *error) {
    uint64_t size_bytes = message->place.size_bytes;
    const char *data = locate(client, hold, message->place.offset, size_bytes, error);
    if (!data)
        return false;
    if (hold->kind == LEASE_ASSET && strcmp(message->text, hold->name) == 0)
        return true;
    return link_hold_add_member(client, hold, message->text, data, (size_t)size_bytes) ||
           fail_no_memory(error);
}

static bool take_ready(assetd_client *client, link_hold *hold, const message *message,
                       error *error) {
    hold->own.data = locate(client, hold, message->ready.offset, message->ready.size_bytes, error);
    if (!hold->own.data)
        return false;
    hold->own.size_bytes = (size_t)message->ready.size_bytes;
    hold->version = message->ready.version;
    hold->status = ASSETD_OK;
    if (!link_hold_announce(client, hold, ASSETD_EVENT_READY, error)) {
        hold->status = ASSETD_PENDING;
        return false;
    }
    hold->done_bytes = hold->total_bytes = MAX(message->ready.total_bytes, hold->done_bytes);
    list_remove(&hold->unsent.in_queue);
    link_mapping_attach(client->mapping, hold);
    return true;
}

static bool take_changed(assetd_client *client, link_hold *hold, error *error) {
    if (hold->status != ASSETD_OK || hold->changed)
        return true;
    hold->changed = true;
    return link_hold_announce(client, hold, ASSETD_EVENT_CHANGED, error);
}

static bool take_failed(assetd_client *client, link_hold *hold, const message *message,
                        error *error) {
    if (!link_read_outcome(message, error))
        return false;
    /* A view is the game's until it lets go, even if a new daemon will not hear of it. */
    if (hold->status == ASSETD_OK && hold->kind != LEASE_MOUNT)
        return take_changed(client, hold, error);
    hold->failure = strdup(error->text);
    if (!hold->failure)
        return fail_no_memory(error);
    hold->status = error->status;
    hold->leased = false;
    list_remove(&hold->unsent.in_queue);
    return link_hold_announce(client, hold, ASSETD_EVENT_FAILED, error);
}

static bool take_lease_news(assetd_client *client, const message *message, error *error) {
    link_hold *hold = link_hold_leased(client, message->lease.id);
    if (!hold)
        return true;
    if (message->type == MESSAGE_FAILED)
        return take_failed(client, hold, message, error);
    if (message->type == MESSAGE_CHANGED)
        return take_changed(client, hold, error);
    if (hold->status != ASSETD_PENDING)
        return true;
    if (message->type == MESSAGE_MEMBER)
        return take_member(client, hold, message, error);
    if (message->type == MESSAGE_READY)
        return take_ready(client, hold, message, error);
    take_progress(hold, message);
    return true;
}

static bool take_message(assetd_client *client, const message *message, error *error) {
    switch (message->type) {
    case MESSAGE_PROGRESS:
    case MESSAGE_MEMBER:
    case MESSAGE_READY:
    case MESSAGE_FAILED:
    case MESSAGE_CHANGED:
        return take_lease_news(client, message, error);
    case MESSAGE_ERROR:
        if (link_read_outcome(message, error))
            error_set(error, error->status, "the daemon stopped serving this client: %s",
                      error->text);
        link_break(client, error);
        return true;
    case MESSAGE_RELOAD_FAILED:
        if (!link_read_outcome(message, error))
            return false;
        client->reload_error = *error;
        link_notify(client, &client->reload_failed, ASSETD_EVENT_RELOAD_FAILED);
        return true;
    case MESSAGE_REPLY:
        if (message->outcome.id >= LINK_FIRST_QUERY_ID) {
            link_query_receive(client, message);
            return true;
        }
        __attribute__((fallthrough));
    case MESSAGE_CELL:
    case MESSAGE_CELL_LEAVE:
    case MESSAGE_SETTLE:
        return !client->layer || client->layer->receive(client, message, error);
    default:
        return true;
    }
}

ssize_t link_read_packet(int socket, void *packet, int *passed) {
    ssize_t size = packet_receive(socket, packet, passed);
    return size < 0 && errno == ECONNRESET ? packet_receive(socket, packet, passed) : size;
}

static bool read_packet(assetd_client *client) {
    ssize_t size = link_read_packet(client->socket, client->in, NULL);
    if (size > 0) {
        client->in_bytes = (size_t)size;
        client->in_cursor = 0;
        return true;
    }
    if (size < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOMEM || errno == ENOBUFS))
        return false;
    if (size == 0 && socket_hung_up(client->socket, true)) {
        link_lose(client);
        return false;
    }
    error error;
    if (size == 0 || errno == EMSGSIZE)
        error_set(&error, ASSETD_PROTOCOL, "malformed packet: it is %s",
                  size == 0 ? "empty" : "too long");
    else
        error_set(&error, ASSETD_IO, "cannot read from the daemon's socket: %m");
    link_break(client, &error);
    return false;
}

link_intake link_receive(assetd_client *client, uint64_t deadline_ns) {
    if (client->state != LINK_OPEN ||
        (client->in_cursor == client->in_bytes && !read_packet(client)))
        return LINK_NOTHING;
    for (unsigned count = 1; client->state == LINK_OPEN && client->in_cursor < client->in_bytes;
         count++) {
        size_t next = client->in_cursor;
        message message;
        error error;
        if (!message_read(client->in, client->in_bytes, &next, &message, &error) ||
            !take_message(client, &message, &error)) {
            if (error.status == ASSETD_NO_MEMORY)
                return LINK_OUT_OF_MEMORY;
            link_break(client, &error);
        }
        client->in_cursor = next;
        if (count % MESSAGES_PER_CLOCK_READ == 0 && link_past(deadline_ns))
            break;
    }
    return LINK_SOME;
}
