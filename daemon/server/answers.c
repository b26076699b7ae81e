/* Turns what a client has yet to hear into messages. Each function gives false when the packet is
 * full, having noted how far it got. */
#include "server/session.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { REPLY_PART_BYTES = PROTOCOL_PACKET_BYTES - 64, HOLDERS_NAMED = 3 };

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
static bool put_once(session *session, bool *told, message message, const char *text) {
    return *told || (*told = put(session, message, text));
}

static message outcome(message_type type, uint64_t id, assetd_status status) {
    return (message){.type = type, .outcome = {.id = id, .status = status}};
}

static bool holds_more(const session *a, const session *b) {
    return a->holder.held_bytes != b->holder.held_bytes
               ? a->holder.held_bytes > b->holder.held_bytes
               : a->id < b->id;
}

static void explain_no_room(const claim *claim, error *error) {
    server *server = claim->session->server;
    const store *store = &server->store;
    error_set(error, ASSETD_NO_ROOM,
              "%.1024s: its %" PRIu64 " bytes do not fit under the memory cap of %" PRIu64
              ", of which %" PRIu64 " are leased; release some, or raise memory.cap",
              claim->name, claim->lease.total_bytes, store->space.cap_bytes,
              store->counts.leased_bytes);
    const session *last = NULL;
    for (int named = 0; named < HOLDERS_NAMED; named++) {
        const session *next = NULL;
        LIST_EACH (link, &server->sessions) {
            const session *each = CONTAINER_OF(link, session, in_server);
            if ((!last || holds_more(last, each)) && (!next || holds_more(each, next)))
                next = each;
        }
        if (!next || next->holder.held_bytes == 0)
            return;
        error_set(error, ASSETD_NO_ROOM, "%s%s %s (pid %d) holds %" PRIu64, error->text,
                  last ? "," : ". The client", next->name, next->pid, next->holder.held_bytes);
        last = next;
    }
}

static bool put_failure(claim *claim) {
    const lease *lease = &claim->lease;
    error worded;
    if (!lease->cause && lease->status == ASSETD_NO_ROOM)
        explain_no_room(claim, &worded);
    else if (!lease->cause)
        error_set(&worded, lease->status, "%s: the daemon is out of memory", claim->name);
    if (!put(claim->session, outcome(MESSAGE_FAILED, claim->id, lease->status),
             lease->cause ? lease->cause : worded.text))
        return false;
    claim_destroy(claim);
    return true;
}

bool answers_wanted(const claim *claim) {
    const lease *lease = &claim->lease;
    return lease->state != LEASE_LOADING || claim->kind != LEASE_ASSET || lease->hold_count > 1 ||
           lease->total_bytes > SLICE_BYTES;
}

static bool put_progress(claim *claim) {
    const lease *lease = &claim->lease;
    /* All the bytes can be in while an empty asset, or the last check, is still to come. */
    uint64_t done_bytes = MIN(lease->done_bytes, MAX(lease->total_bytes, 1) - 1);
    if (done_bytes <= claim->told.done_bytes && claim->told.total_bytes > 0)
        return true;
    if (!put(claim->session,
             (message){.type = MESSAGE_PROGRESS,
                       .progress = {claim->id, done_bytes, lease->total_bytes}},
             NULL))
        return false;
    claim->told.done_bytes = done_bytes;
    claim->told.total_bytes = lease->total_bytes;
    return true;
}

static bool put_ready(claim *claim) {
    const lease *lease = &claim->lease;
    message ready = {
        .type = MESSAGE_READY,
        .ready = {.id = claim->id, .total_bytes = lease->total_bytes, .stamp = lease->stamp}};
    if (claim->kind != LEASE_GROUP && lease->hold_count > 0) {
        ready.ready.offset = lease->holds[0].asset->extent->offset;
        ready.ready.size_bytes = lease->holds[0].asset->size_bytes;
        claim->told.members = MAX(claim->told.members, 1);
    }
    for (; claim->told.members < lease->hold_count; claim->told.members++) {
        const asset *asset = lease->holds[claim->told.members].asset;
        message member = {.type = MESSAGE_MEMBER,
                          .place = {claim->id, asset->extent->offset, asset->size_bytes}};
        if (!put(claim->session, member, asset->path))
            return false;
    }
    return put_once(claim->session, &claim->told.ready, ready, NULL);
}

static bool put_claim(claim *claim) {
    session *session = claim->session;
    const lease *lease = &claim->lease;
    message cell = {.type = MESSAGE_CELL, .cell = {.id = claim->id, .world = claim->world}};
    if (claim->kind == LEASE_CELL && !put_once(session, &claim->told.cell, cell, claim->name))
        return false;
    if (lease->state == LEASE_FAILED)
        return put_failure(claim);
    if ((lease->state == LEASE_LOADING && !put_progress(claim)) ||
        (lease->state == LEASE_READY && !put_ready(claim)))
        return false;
    message changed = {.type = MESSAGE_CHANGED, .lease.id = claim->id};
    if (claim->changed && claim->told.ready &&
        !put_once(session, &claim->told.changed, changed, NULL))
        return false;
    message leave = {.type = MESSAGE_CELL_LEAVE, .lease.id = claim->id};
    if (lease->stay && lease->stay->state == STAY_LEAVING &&
        !put_once(session, &claim->told.leave, leave, NULL))
        return false;
    list_remove(&claim->in_untold);
    return true;
}

static bool put_claims(session *session) {
    LIST_EACH (link, &session->untold) {
        if (!put_claim(CONTAINER_OF(link, claim, in_untold)))
            return false;
    }
    return true;
}

static bool put_worlds(session *session) {
    for (size_t i = 0; session->worlds_untold && i < PROTOCOL_WORLDS; i++) {
        game_world *game = session->worlds[i];
        if (!game || (game->told_serial == game->reviewed_serial &&
                      game->told_settled == game->world.settled))
            continue;
        message settle = {.type = MESSAGE_SETTLE,
                          .settle = {game->number, game->world.settled, game->reviewed_serial}};
        if (!put(session, settle, NULL))
            return false;
        game->told_serial = game->reviewed_serial;
        game->told_settled = game->world.settled;
    }
    session->worlds_untold = false;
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

static bool put_notice(session *session, bool *untold, message_type type, const error *error) {
    if (*untold)
        *untold = !put(session, outcome(type, 0, error->status), error->text);
    return !*untold;
}

void answers_write(session *session) {
    (void)(put_claims(session) && put_worlds(session) && put_reply(session) &&
           put_notice(session, &session->reload_untold, MESSAGE_RELOAD_FAILED,
                      &session->server->reload_error) &&
           put_notice(session, &session->error_untold, MESSAGE_ERROR, &session->error));
}
