#include "src/assets/pump/inbox.h"

#include "base/array.h"
#include "src/assets/pump/connection.h"
#include "src/assets/pump/query.h"
#include "src/assets/requests/mapping.h"
#include "src/assets/requests/members.h"
#include "src/assets/requests/offers.h"
#include "src/assets/requests/repeats.h"
#include "src/assets/requests/request.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGES_PER_CLOCK_READ = 8 };

static void take_progress(client_request *request, const message *message) {
    /* A new daemon starts again from nothing, and only READY completes. */
    uint64_t total_bytes = message->progress.total_bytes;
    if (total_bytes == 0)
        return;
    request->done_bytes =
        MAX(request->done_bytes, MIN(message->progress.done_bytes, total_bytes - 1));
    request->total_bytes = MAX(total_bytes, request->done_bytes + 1);
}

static const char *locate(const assetd_client *client, const client_request *request,
                          uint64_t offset, uint64_t size_bytes, error *error) {
    const char *data = client_mapping_bytes(client->mapping, offset, size_bytes);
    if (!data)
        error_set(error, ASSETD_PROTOCOL,
                  "malformed packet: %" PRIu64 " bytes at %" PRIu64
                  ", for \"%s\", are no place in the arena",
                  size_bytes, offset, request->name);
    return data;
}

static bool take_member(assetd_client *client, client_request *request, const message *message,
                        error *error) {
    uint64_t size_bytes = message->place.size_bytes;
    const char *data = locate(client, request, message->place.offset, size_bytes, error);
    if (!data)
        return false;
    if (request->spec.kind != LEASE_ASSET || strcmp(message->text, request->name) != 0) {
        client_view like = {.data = data,
                            .size_bytes = (size_t)size_bytes,
                            .version = message->place.version,
                            .shape = message->place.shape,
                            .form = message->place.form,
                            .number = request->members_received,
                            .file = request->own.file};
        client_view *member = members_add(client, request, message->text, &like);
        if (!member)
            return fail_no_memory(error);
        if (message->place.flags & ANSWER_REPEATS)
            repeats_add(&client->repeats, member);
    }
    repeats_drop_file(&request->own);
    request->members_received++;
    return true;
}

static bool take_ready(assetd_client *client, client_request *request, const message *message,
                       error *error) {
    request->own.data =
        locate(client, request, message->ready.offset, message->ready.size_bytes, error);
    if (!request->own.data)
        return false;
    request->own.size_bytes = (size_t)message->ready.size_bytes;
    request->own.version = message->ready.version;
    request->own.form = message->ready.form;
    request->own.shape = message->ready.shape;
    request->whole_bytes = message->ready.whole_bytes;
    request->status = ASSETD_OK;
    request->is_unbuilt = message->ready.flags & ANSWER_NOT_BUILT;
    request->is_passing = request->spec.flags & ACQUIRE_STREAMED; /* for its RELEASE */
    if (!client_request_announce(client, request, ASSETD_EVENT_READY, error)) {
        request->status = ASSETD_PENDING;
        return false;
    }
    request->done_bytes = request->total_bytes =
        MAX(message->ready.total_bytes, request->done_bytes);
    list_remove(&request->unsent.in_queue);
    client_mapping_attach(client->mapping, request);
    request->generation = message->ready.generation;
    lease_kind kind = request->spec.kind;
    if ((message->ready.flags & ANSWER_REPEATS) && kind != LEASE_MOUNT && kind != LEASE_CELL)
        repeats_add(&client->repeats, &request->own);
    return true;
}

static bool take_changed(assetd_client *client, client_request *request, error *error) {
    if (request->status == ASSETD_PENDING || request->changed)
        return true;
    request->changed = true;
    return client_request_announce(client, request, ASSETD_EVENT_CHANGED, error);
}

/* A new daemon refuses what an earlier one gave. */
static bool take_lost(assetd_client *client, client_request *request, uint32_t content,
                      error *cause) {
    /* A view is the game's until it lets go. */
    if (request->spec.kind != LEASE_MOUNT)
        return take_changed(client, request, cause);
    if (assetd_content_version(client) == 0)
        return client_request_fail(client, request, content, cause);
    /* Without its mount, a kept version would give other bytes than before. */
    connection_break(client, cause);
    return true;
}

static bool take_failed(assetd_client *client, client_request *request, const message *message,
                        error *error) {
    if (!message_read_failure(message, error))
        return false;
    switch (request->status) {
    case ASSETD_PENDING:
        return client_request_fail(client, request, message->outcome.content, error);
    case ASSETD_OK:
        return take_lost(client, request, message->outcome.content, error);
    default: /* it had failed already, and the daemon will not follow its content */
        request->lease = LEASE_UNSENT;
        return true;
    }
}

static bool take_lease_message(assetd_client *client, const message *message, error *error) {
    client_request *request = client_request_find(client, message->lease.id);
    if (!request)
        return true;
    if (message->type == MESSAGE_FAILED)
        return take_failed(client, request, message, error);
    if (message->type == MESSAGE_CHANGED)
        return take_changed(client, request, error);
    if (message->type == MESSAGE_KEPT && request->descriptor < 0) {
        request->descriptor = client->in_descriptor;
        client->in_descriptor = -1;
    }
    if (request->status != ASSETD_PENDING || message->type == MESSAGE_KEPT)
        return true;
    if (message->type == MESSAGE_FILE)
        return repeats_take_file(&request->own, message) || fail_no_memory(error);
    if (message->type == MESSAGE_MEMBER)
        return take_member(client, request, message, error);
    if (message->type == MESSAGE_READY)
        return take_ready(client, request, message, error);
    take_progress(request, message);
    return true;
}

static void write_present(assetd_client *client, outbox_mark *unsent) {
    (void)unsent;
    outbox_put(client, &(message){.type = MESSAGE_PRESENT});
}

static void take_stream_socket(assetd_client *client) {
    if (client->stream_socket != STREAM_SOCKET_ASKED)
        return;
    outbox_set_stream_socket(client, client->in_descriptor);
    client->in_descriptor = -1;
}

static bool take_forked(assetd_client *client, const message *message, error *error) {
    if (client->fork.status != ASSETD_PENDING || message->outcome.id != client->fork.id)
        return true;
    if (message->outcome.status == ASSETD_OK) {
        client->fork.status = ASSETD_OK;
        client->fork.socket = client->in_descriptor;
        client->in_descriptor = -1;
        return true;
    }
    if (!message_read_failure(message, error))
        return false;
    client->fork.status = client_fail(client, error->status, "cannot fork: %s", error->text);
    return true;
}

static bool take_message(assetd_client *client, const message *message, error *error) {
    switch (message->type) {
    case MESSAGE_PROGRESS:
    case MESSAGE_FILE:
    case MESSAGE_KEPT:
    case MESSAGE_MEMBER:
    case MESSAGE_READY:
    case MESSAGE_FAILED:
    case MESSAGE_CHANGED:
        return take_lease_message(client, message, error);
    case MESSAGE_ERROR:
        if (message_read_failure(message, error))
            error_set(error, error->status, "the daemon stopped serving this client: %s",
                      error->text);
        connection_break(client, error);
        return true;
    case MESSAGE_RELOAD_FAILED:
        if (!message_read_failure(message, error))
            return false;
        client->reload_error = *error;
        client_queue_event(client, &client->reload_failed, ASSETD_EVENT_RELOAD_FAILED);
        return true;
    case MESSAGE_ROLL_CALL:
        client->present.write = write_present;
        outbox_enqueue(client, &client->present);
        return true;
    case MESSAGE_CLAIMS:
    case MESSAGE_OFFER:
        return offers_receive(client, message, error);
    case MESSAGE_COUNTERS:
        local_take_counters(client, client->in_descriptor);
        return true;
    case MESSAGE_STREAM_SOCKET:
        take_stream_socket(client);
        return true;
    case MESSAGE_FORKED:
        return take_forked(client, message, error);
    case MESSAGE_INDEX:
        shared_index_take(client, message, client->in_descriptor);
        client->in_descriptor = -1;
        return true;
    case MESSAGE_REPLY:
        if (message->outcome.id & LOCAL_BARRIER_ID) {
            local_take_barrier(client, message);
            return true;
        }
        if (message->outcome.id >= CLIENT_FIRST_QUERY_ID) {
            client_query_receive(client, message);
            return true;
        }
        __attribute__((fallthrough));
    case MESSAGE_CELL:
    case MESSAGE_CELL_LEAVE:
    case MESSAGE_SETTLE:
        return !client->layer || client->layer->receive(client, message, error);
    default:
        return FAIL(error, ASSETD_PROTOCOL, "malformed packet: no answer has the type %u",
                    (unsigned)message->type);
    }
}

/* A process with no free descriptor loses the packet that had one, and does without its contents.
 */
static void miss_descriptor(assetd_client *client) {
    if (client->fork.status == ASSETD_PENDING)
        client->fork.status = client_fail(client, ASSETD_IO, "cannot fork: %m");
    bool was_counters = client->local.counters_due;
    local_take_counters(client, -1);
    take_stream_socket(client);
    if (!was_counters)
        shared_index_take(client, &(message){.index.generation = local_generation(client)}, -1);
}

/* Looking for a descriptor makes the call slower. */
static bool expects_descriptor(const assetd_client *client) {
    return local_expects_counters(&client->local) || client->index.asked ||
           client->load_list_count > 0 || client->stream_socket == STREAM_SOCKET_ASKED ||
           client->fork.status == ASSETD_PENDING;
}

static bool read_packet(assetd_client *client, channel *channel) {
    bool is_main = channel == &client->main;
    int *passed = is_main && expects_descriptor(client) ? &client->in_descriptor : NULL;
    ssize_t size = packet_receive_past_reset(channel->socket, channel->in, passed);
    if (size < 0 && errno == EMFILE) {
        miss_descriptor(client);
        return read_packet(client, channel);
    }
    if (size > 0) {
        channel->in_bytes = (size_t)size;
        channel->in_cursor = 0;
        return true;
    }
    if (size < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOMEM || errno == ENOBUFS))
        return false;
    if (size == 0 && socket_hung_up(channel->socket, true)) {
        /* Only the main socket's end says that the leases are gone. */
        if (is_main)
            connection_lose(client);
        else
            outbox_set_stream_socket(client, -1);
        return false;
    }
    error error;
    if (size == 0 || errno == EMSGSIZE)
        error_set(&error, ASSETD_PROTOCOL, "malformed packet: it is %s",
                  size == 0 ? "empty" : "too long");
    else
        error_set(&error, ASSETD_IO, "cannot read from the daemon's socket: %m");
    connection_break(client, &error);
    return false;
}

static inbox_result take_messages(assetd_client *client, channel *channel, uint64_t deadline_ns) {
    for (unsigned count = 1;
         client->state == CONNECTION_OPEN && channel->in_cursor < channel->in_bytes; count++) {
        size_t next = channel->in_cursor;
        message message;
        error error;
        if (!message_read(channel->in, channel->in_bytes, &next, &message, &error) ||
            !take_message(client, &message, &error)) {
            if (error.status == ASSETD_NO_MEMORY)
                return INBOX_OUT_OF_MEMORY;
            connection_break(client, &error);
        }
        channel->in_cursor = next;
        client->messages_taken += channel == &client->main;
        client->absence = ABSENCE_NONE;
        if (count % MESSAGES_PER_CLOCK_READ == 0 && deadline_passed(deadline_ns))
            break;
    }
    return INBOX_SOME;
}

inbox_result inbox_receive(assetd_client *client, channel *channel, uint64_t deadline_ns) {
    bool any = client->state == CONNECTION_OPEN && channel->socket >= 0 &&
               (channel->in_cursor < channel->in_bytes || read_packet(client, channel));
    inbox_result result = any ? take_messages(client, channel, deadline_ns) : INBOX_NOTHING;
    if (client->in_descriptor >= 0)
        close(client->in_descriptor);
    client->in_descriptor = -1;
    return result;
}
