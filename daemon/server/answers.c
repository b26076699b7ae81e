/* Turns what a client has yet to hear into messages. Each function gives false when the packet is
 * full, having noted how far it got. */
#include "server/session.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { REPLY_PART_BYTES = PROTOCOL_PACKET_BYTES - 64, CLIENTS_NAMED = 3 };

static bool put(session *session, message message, const char *text) {
    if (text) {
        message.text = text;
        message.text_bytes = strlen(text);
    }
    if (message_bytes(&message) > sizeof session->out - session->out_bytes)
        return false;
    message_write(&message, session->out + session->out_bytes);
    session->out_bytes += message_bytes(&message);
    return true;
}

/* Puts a message that is due and not told yet. */
static bool put_once(session *session, bool *sent, message message, const char *text) {
    return *sent || (*sent = put(session, message, text));
}

static message outcome(message_type type, uint64_t id, assetd_status status) {
    return (message){.type = type, .outcome = {.id = id, .status = status}};
}

static bool holds_more(const session *a, const session *b) {
    return a->account.held_bytes != b->account.held_bytes
               ? a->account.held_bytes > b->account.held_bytes
               : a->id < b->id;
}

static void explain_no_room(const request *request, error *error) {
    server *server = request->session->server;
    const store *store = &server->store;
    error_set(error, ASSETD_NO_ROOM,
              "%.1024s: its %" PRIu64 " bytes do not fit under the memory cap of %" PRIu64
              ", of which %" PRIu64 " are leased; release some, or raise memory.cap",
              request->name, request->lease.total_bytes, store->allocator.cap_bytes,
              store->counts.leased_bytes);
    const session *last = NULL;
    for (int named = 0; named < CLIENTS_NAMED; named++) {
        const session *next = NULL;
        LIST_EACH (link, &server->sessions) {
            const session *each = CONTAINER_OF(link, session, in_server);
            if ((!last || holds_more(last, each)) && (!next || holds_more(each, next)))
                next = each;
        }
        if (!next || next->account.held_bytes == 0)
            return;
        error_set(error, ASSETD_NO_ROOM, "%s%s %s (pid %d) holds %" PRIu64, error->text,
                  last ? "," : ". The client", next->name, next->pid, next->account.held_bytes);
        last = next;
    }
}

static bool put_failure(request *request) {
    const lease *lease = &request->lease;
    error worded;
    if (!lease->cause && lease->status == ASSETD_NO_ROOM)
        explain_no_room(request, &worded);
    else if (!lease->cause)
        error_set(&worded, lease->status, "%s: the daemon is out of memory", request->name);
    if (!put(request->session, outcome(MESSAGE_FAILED, request->id, lease->status),
             lease->cause ? lease->cause : worded.text))
        return false;
    request_destroy(request);
    return true;
}

bool answers_wanted(const request *request) {
    const lease *lease = &request->lease;
    return lease->state != LEASE_LOADING || request->kind != LEASE_ASSET || lease->ref_count > 1 ||
           lease->total_bytes > SLICE_BYTES;
}

static bool put_progress(request *request) {
    const lease *lease = &request->lease;
    /* All the bytes can be in while an empty asset, or the last check, is still to come. */
    uint64_t done_bytes = MIN(lease->done_bytes, MAX(lease->total_bytes, 1) - 1);
    if (done_bytes <= request->sent.done_bytes && request->sent.total_bytes > 0)
        return true;
    if (!put(request->session,
             (message){.type = MESSAGE_PROGRESS,
                       .progress = {request->id, done_bytes, lease->total_bytes}},
             NULL))
        return false;
    request->sent.done_bytes = done_bytes;
    request->sent.total_bytes = lease->total_bytes;
    return true;
}

static bool put_ready(request *request) {
    const lease *lease = &request->lease;
    message ready = {
        .type = MESSAGE_READY,
        .ready = {.id = request->id, .total_bytes = lease->total_bytes, .version = lease->version}};
    if (request->kind != LEASE_GROUP && lease->ref_count > 0) {
        ready.ready.offset = lease->refs[0].asset->extent->offset;
        ready.ready.size_bytes = lease->refs[0].asset->size_bytes;
        request->sent.members = MAX(request->sent.members, 1);
    }
    for (; request->sent.members < lease->ref_count; request->sent.members++) {
        const asset *asset = lease->refs[request->sent.members].asset;
        message member = {.type = MESSAGE_MEMBER,
                          .place = {.id = request->id,
                                    .offset = asset->extent->offset,
                                    .size_bytes = asset->size_bytes}};
        if (!put(request->session, member, asset->path))
            return false;
    }
    return put_once(request->session, &request->sent.ready, ready, NULL);
}

static bool put_request(request *request) {
    session *session = request->session;
    const lease *lease = &request->lease;
    message cell = {.type = MESSAGE_CELL, .cell = {.id = request->id, .world = request->world}};
    if (request->kind == LEASE_CELL && !put_once(session, &request->sent.cell, cell, request->name))
        return false;
    if (lease->state == LEASE_FAILED)
        return put_failure(request);
    if ((lease->state == LEASE_LOADING && !put_progress(request)) ||
        (lease->state == LEASE_READY && !put_ready(request)))
        return false;
    message changed = {.type = MESSAGE_CHANGED, .lease.id = request->id};
    if (request->changed && request->sent.ready &&
        !put_once(session, &request->sent.changed, changed, NULL))
        return false;
    message leave = {.type = MESSAGE_CELL_LEAVE, .lease.id = request->id};
    if (lease->cell_state && lease->cell_state->state == CELL_LEAVING &&
        !put_once(session, &request->sent.leave, leave, NULL))
        return false;
    list_remove(&request->in_unsent);
    return true;
}

static bool put_requests(session *session) {
    LIST_EACH (link, &session->unsent) {
        if (!put_request(CONTAINER_OF(link, request, in_unsent)))
            return false;
    }
    return true;
}

static bool put_worlds(session *session) {
    for (size_t i = 0; session->worlds_unsent && i < PROTOCOL_WORLDS; i++) {
        game_world *game = session->worlds[i];
        if (!game || (game->sent_serial == game->reviewed_serial &&
                      game->sent_settled == game->world.settled))
            continue;
        message settle = {.type = MESSAGE_SETTLE,
                          .settle = {game->number, game->world.settled, game->reviewed_serial}};
        if (!put(session, settle, NULL))
            return false;
        game->sent_serial = game->reviewed_serial;
        game->sent_settled = game->world.settled;
    }
    session->worlds_unsent = false;
    return true;
}

static bool put_reply(session *session) {
    reply *reply = &session->reply;
    while (reply->pending) {
        size_t left_bytes = reply->bytes.size_bytes - reply->sent_bytes;
        bool last = left_bytes <= REPLY_PART_BYTES;
        message part = outcome(MESSAGE_REPLY, reply->id, last ? reply->status : ASSETD_PENDING);
        part.text = left_bytes ? reply->bytes.data + reply->sent_bytes : "";
        part.text_bytes = MIN(left_bytes, REPLY_PART_BYTES);
        if (!put(session, part, NULL))
            return false;
        reply->sent_bytes += part.text_bytes;
        reply->pending = !last;
    }
    buffer_free(&reply->bytes);
    return true;
}

static bool put_notice(session *session, bool *unsent, message_type type, const error *error) {
    if (*unsent)
        *unsent = !put(session, outcome(type, 0, error->status), error->text);
    return !*unsent;
}

void answers_write(session *session) {
    (void)(put_requests(session) && put_worlds(session) && put_reply(session) &&
           put_notice(session, &session->reload_unsent, MESSAGE_RELOAD_FAILED,
                      &session->server->reload_error) &&
           put_notice(session, &session->error_unsent, MESSAGE_ERROR, &session->error));
}
