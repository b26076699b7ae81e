#include "requests/answers.h"

#include "base/array.h"
#include "core/world.h"
#include "requests/derived.h"
#include "requests/quota.h"
#include "requests/shortage.h"

/* Puts a message that is due, unless it has been sent. */
static bool put_once(connection *connection, bool *sent, message message, const char *text) {
    return *sent || (*sent = connection_put(connection, message, text));
}

static bool put_failure(connection *connection, request *request) {
    const lease *lease = &request->lease;
    error worded;
    if (lease->limit || (!lease->cause && lease->status == ASSETD_NO_ROOM))
        shortage_explain_request(request, &worded);
    else if (!lease->cause)
        error_set(&worded, lease->status, "%s: the daemon is out of memory", request_text(request));
    message failed = {.type = MESSAGE_FAILED,
                      .outcome = {.id = request->id,
                                  .status = lease->status,
                                  .content = set_summary_content(&request->resolved)}};
    if (!connection_put(connection, failed, lease->cause ? lease->cause : worded.text))
        return false;
    if (lease->limit)
        quota_count(request_client(request), lease->limit);
    request_client(request)->clients->store->counts.refusals +=
        !lease->cause && lease->status == ASSETD_NO_ROOM;
    request_destroy(request);
    return true;
}

static bool put_progress(connection *connection, request *request) {
    const lease *lease = &request->lease;
    /* All the bytes can be in while an empty asset, or the last check, is still to come. */
    uint64_t done_bytes = MIN(lease->done_bytes, MAX(lease->total_bytes, 1) - 1);
    if (done_bytes <= request->sent.done_bytes && request->sent.total_bytes > 0)
        return true;
    message progress = {.type = MESSAGE_PROGRESS,
                        .progress = {request->id, done_bytes, lease->total_bytes}};
    if (!connection_put(connection, progress, NULL))
        return false;
    request->sent.done_bytes = done_bytes;
    request->sent.total_bytes = lease->total_bytes;
    return true;
}

static bool put_file(connection *connection, const request *request, size_t index,
                     const char *path) {
    const char *file = path_list_file(path);
    return !*file ||
           connection_put(
               connection,
               (message){.type = MESSAGE_FILE,
                         .file = {request->id, request->lease.refs[index].blob->key.file_version}},
               file);
}

/* If so, they are the first of its lease's blobs. */
static bool has_own_bytes(const request *request) {
    return request_kind(request) != LEASE_GROUP && !request_has_role(request, DERIVED_BUILDING) &&
           request->lease.ref_count > 0;
}

static bool put_members(connection *connection, request *request) {
    const lease *lease = &request->lease;
    for (size_t index; (index = request->sent.members) < lease->ref_count;
         request->sent.members++) {
        size_t cursor = request->sent.path_cursor;
        bool has_needs;
        const char *path = path_list_next(request->paths, &cursor, &has_needs);
        if (index > 0 || !has_own_bytes(request)) {
            range place = lease_place(lease, index);
            const blob *blob = lease->refs[index].blob;
            message member = {.type = MESSAGE_MEMBER,
                              .place = {.id = request->id,
                                        .offset = place.offset,
                                        .size_bytes = place.size_bytes,
                                        .version = member_version(hash_text(path), blob->version),
                                        .form = blob->key.recipe.form,
                                        .shape = blob->shape,
                                        .flags = has_needs ? 0 : ANSWER_REPEATS}};
            if (!put_file(connection, request, index, path) ||
                !connection_put(connection, member, path))
                return false;
        }
        request->sent.path_cursor = cursor;
    }
    return true;
}

bool answers_put_ready(connection *connection, request *request) {
    if (request->sent.ready)
        return true;
    const lease *lease = &request->lease;
    lease_kind kind = request_kind(request);
    bool has_own = has_own_bytes(request);
    range own = has_own ? lease_place(lease, 0) : (range){0};
    bool repeats =
        request->repeats && kind != LEASE_CELL && kind != LEASE_MOUNT && kind != LEASE_DERIVED;
    message ready = {
        .type = MESSAGE_READY,
        .ready = {.id = request->id,
                  .offset = own.offset,
                  .size_bytes = own.size_bytes,
                  .total_bytes = lease->total_bytes,
                  .version = request_version(request),
                  .generation = request->generation,
                  .form = request->name->spec.form,
                  .shape = has_own ? lease->refs[0].blob->shape : (asset_shape){.sound = {0}},
                  .whole_bytes = request->whole_bytes,
                  .flags = repeats ? ANSWER_REPEATS : 0}};
    if (request_has_role(request, DERIVED_BUILDING)) {
        ready.ready.flags = ANSWER_NOT_BUILT;
        memcpy(ready.ready.shape.digest, &request->derivation->facts.content, sizeof(digest));
    }
    return put_members(connection, request) &&
           (!has_own ||
            put_file(connection, request, 0, path_list_next(request->paths, &(size_t){0}, NULL))) &&
           put_once(connection, &request->sent.ready, ready, NULL);
}

static bool put_request(connection *connection, request *request) {
    const lease *lease = &request->lease;
    message cell = {.type = MESSAGE_CELL, .cell = {.id = request->id, .world = request->world}};
    if ((request->id & PROTOCOL_DAEMON_ID) &&
        !put_once(connection, &request->sent.cell, cell, request_text(request)))
        return false;
    if (lease->state == LEASE_FAILED)
        return put_failure(connection, request);
    if ((lease->state == LEASE_LOADING && !put_progress(connection, request)) ||
        (lease->state == LEASE_READY && !answers_put_ready(connection, request)))
        return false;
    message changed = {.type = MESSAGE_CHANGED, .lease.id = request->id};
    if (request->changed && request->sent.ready &&
        !put_once(connection, &request->sent.changed, changed, NULL))
        return false;
    message leave = {.type = MESSAGE_CELL_LEAVE, .lease.id = request->id};
    if (lease->cell && lease->cell->phase == CELL_LEAVING &&
        !put_once(connection, &request->sent.leave, leave, NULL))
        return false;
    list_remove(&request->in_unsent);
    return true;
}

bool answers_put_all(connection *connection, list *unsent) {
    LIST_EACH (link, unsent) {
        if (!put_request(connection, CONTAINER_OF(link, request, in_unsent)))
            return false;
    }
    return true;
}

bool answers_write(connection *connection, client *client) {
    if (client->has_call_unsent &&
        !connection_put(connection, (message){.type = MESSAGE_ROLL_CALL}, NULL))
        return false;
    client->has_call_unsent = false;
    return answers_put_all(connection, &client->unsent);
}
