#include "src/assets/requests/request.h"

#include "base/array.h"
#include "src/assets/requests/mapping.h"
#include "src/assets/requests/members.h"
#include "src/assets/requests/offers.h"
#include "src/assets/requests/repeats.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DROPS_A_MARK = 64 };

static const request_owner *owner_of(const client_request *request) {
    static const request_owner none;
    return request->spec.owner ? request->spec.owner : &none;
}

static uint64_t lease_id(const client_request *request) {
    return request->daemon_id ? request->daemon_id : request->own.id;
}

static uint32_t remaining_ms(uint64_t deadline_ns) {
    if (deadline_ns == 0)
        return 0;
    uint64_t now_ns = stopwatch_now_ns();
    return deadline_ns <= now_ns ? 1 : (uint32_t)((deadline_ns - now_ns - 1) / NS_PER_MS + 1);
}

/* Whether it has failed in a way that other content could mend. */
static bool follows_failure(const client_request *request) {
    assetd_status status = request->status;
    return (status == ASSETD_NOT_FOUND || status == ASSETD_IO || status == ASSETD_DAMAGED ||
            status == ASSETD_DENIED || status == ASSETD_UNSUPPORTED) &&
           (!request->spec.owner || request->spec.kind == LEASE_DERIVED) &&
           request->spec.kind != LEASE_MOUNT;
}

static void write_request(assetd_client *client, outbox_mark *unsent);

/* It stays first in the queue, so that a cell has all of its bytes when its world is applied. */
static void write_places(assetd_client *client, outbox_mark *unsent) {
    bool is_done = client_mapping_put_places(client, CONTAINER_OF(unsent, client_request, unsent));
    unsent->write = is_done ? write_request : write_places;
    if (!is_done)
        list_append(client->main.queue.next, &unsent->in_queue);
}

static void write_request(assetd_client *client, outbox_mark *unsent) {
    client_request *request = CONTAINER_OF(unsent, client_request, unsent);
    if (follows_failure(request) && !client->daemon_watches)
        return;
    message acquire = {.type = MESSAGE_RESCHEDULE,
                       .acquire = {.id = lease_id(request),
                                   .kind = (uint16_t)request->spec.kind,
                                   .flags = request->spec.flags,
                                   .form = request->spec.form,
                                   .delivery = request->delivery,
                                   .offset_bytes = request->spec.offset_bytes,
                                   .size_bytes = request->spec.size_bytes,
                                   .priority = request->priority}};
    if (request->status == ASSETD_PENDING) {
        acquire.acquire.flags |= request->waited ? ACQUIRE_WAITED : 0;
        acquire.acquire.flags |= request->no_wait ? ACQUIRE_NO_WAIT : 0;
        acquire.acquire.deadline_ms = remaining_ms(request->deadline_ns);
    } else if (request->spec.kind != LEASE_MOUNT) {
        acquire.acquire.flags |= ACQUIRE_RESTORED | (follows_failure(request) ? ACQUIRE_FAILED : 0);
        acquire.acquire.version = request->own.version;
    }
    if (request->spec.kind == LEASE_MOUNT)
        acquire.acquire.version = request->own.version;
    if (owner_of(request)->describe)
        owner_of(request)->describe(request, &acquire);
    if (!client_request_is_sent(request)) {
        request->lease = LEASE_SENT;
        acquire.type = MESSAGE_ACQUIRE;
        client->filling->out_descriptor = request->descriptor;
        acquire.text = acquire.text ? acquire.text : request->name;
        acquire.text_bytes = strlen(acquire.text);
    }
    outbox_put(client, &acquire);
    if (acquire.type == MESSAGE_ACQUIRE && request->mapping) {
        request->placed_views = 0;
        write_places(client, unsent);
    }
}

static void free_request(assetd_client *client, client_request *request) {
    client->lease_count -= client_request_weight(request) + request->released_members;
    list_remove(&request->unsent.in_queue);
    list_remove(&request->copy.unsent.in_queue);
    list_remove(&request->in_client);
    if (request->descriptor >= 0)
        close(request->descriptor);
    free(request);
}

static void write_release(assetd_client *client, outbox_mark *unsent) {
    client_request *request = CONTAINER_OF(unsent, client_request, unsent);
    outbox_put(client, &(message){.type = MESSAGE_RELEASE, .lease.id = lease_id(request)});
    free_request(client, request);
}

static void enqueue(assetd_client *client, client_request *request) {
    (request->is_passing ? outbox_enqueue_passing : outbox_enqueue)(client, &request->unsent);
}

static void queue_release(assetd_client *client, client_request *request) {
    request->unsent.write = write_release;
    enqueue(client, request);
    if (request->spec.kind == LEASE_MOUNT)
        local_mounts_changed(client);
}

client_request *client_request_create(assetd_client *client, const acquire_spec *spec,
                                      const char *name, uint64_t daemon_id) {
    size_t name_bytes = strlen(name) + 1;
    size_t state_at = roundup(sizeof(client_request) + name_bytes, _Alignof(max_align_t));
    size_t state_bytes = spec->owner ? spec->owner->state_bytes : 0;
    client_request *request = malloc(state_at + state_bytes);
    if (!request)
        return NULL;
    *request = (client_request){
        .own = {.parent = request,
                .id = handles_add(&client->handles, request),
                .hash = hash_bytes(name, name_bytes - 1) + hash_number(spec->offset_bytes)},
        .spec = *spec,
        .delivery = delivery_for(client->delivery, spec_recipe(spec)),
        .status = ASSETD_PENDING,
        .unsent.write = write_request,
        .descriptor = -1,
        .daemon_id = daemon_id,
        .lease = daemon_id ? LEASE_SENT : LEASE_UNSENT};
    if (!request->own.id ||
        (daemon_id && !table_add(&client->daemon_ids, hash_number(daemon_id), request))) {
        if (request->own.id)
            handles_remove(&client->handles, request->own.id);
        free(request);
        return NULL;
    }
    memcpy(request->name, name, name_bytes);
    request->owner_state = memset((char *)request + state_at, 0, state_bytes);
    list_append(&client->requests, &request->in_client);
    client->lease_count += client_request_weight(request);
    return request;
}

void client_request_release(assetd_client *client, client_request *request) {
    client_mapping_detach(client, request);
    list_remove(&request->drops.unsent.in_queue);
    request->released_members = request->member_count * client_request_weight(request);
    members_drop(client, request);
    client->lease_count += request->released_members;
    repeats_remove(&client->repeats, &request->own);
    repeats_drop_file(&request->own);
    handles_remove(&client->handles, request->own.id);
    if (request->daemon_id)
        table_remove(&client->daemon_ids, hash_number(request->daemon_id), request);
    list_remove(&request->outcome.in_events);
    list_remove(&request->change.in_events);
    if (owner_of(request)->released)
        owner_of(request)->released(client, request);
    free(request->failure);
    if (request->lease == LEASE_UNSENT && !offers_unclaim(client, request))
        request->lease = LEASE_COPIED;
    if (request->lease == LEASE_UNSENT || client->state != CONNECTION_OPEN) {
        free_request(client, request);
        waker_update(client);
        return;
    }
    list_remove(&request->in_client);
    list_append(&client->released, &request->in_client);
    queue_release(client, request);
}

void client_request_queue(assetd_client *client, client_request *request) {
    if (!list_linked(&request->unsent.in_queue))
        enqueue(client, request);
}

void client_request_retry(assetd_client *client, client_request *request, bool no_wait) {
    members_drop(client, request);
    free(request->failure);
    request->failure = NULL;
    list_remove(&request->outcome.in_events);
    request->status = ASSETD_PENDING;
    request->waited = false;
    request->no_wait = no_wait;
    request->retry_count++;
    client_request_queue(client, request);
}

/* It goes to the queue's end, behind the COPY of any pin. A release before then still sends. */
void client_request_replace(assetd_client *client, client_request *request) {
    client_mapping_detach(client, request);
    members_drop(client, request);
    list_remove(&request->drops.unsent.in_queue);
    list_remove(&request->unsent.in_queue);
    list_remove(&request->outcome.in_events);
    list_remove(&request->change.in_events);
    request->mapping = NULL;
    request->drops.first = NULL;
    request->counted_views = 0;
    request->done_bytes = request->total_bytes = 0;
    request->is_unbuilt = request->changed = request->waited = false;
    request->status = ASSETD_PENDING;
    request->lease = client_request_is_sent(request) ? LEASE_COPIED : request->lease;
    request->unsent.write = write_request;
    client_request_queue(client, request);
}

/* The queue keeps its order, so this goes before any later RELEASE, of it or of its source. */
static void write_copy(assetd_client *client, outbox_mark *unsent) {
    client_request *request = CONTAINER_OF(unsent, client_request, copy.unsent);
    outbox_put(client, &(message){.type = MESSAGE_COPY,
                                  .text = request->name,
                                  .text_bytes = strlen(request->name),
                                  .copy = {.id = request->own.id,
                                           .from = request->copy.from,
                                           .member = request->copy.member,
                                           .is_pin = request->spec.flags == ACQUIRE_PIN}});
    request->copy.claimed = 0;
    request->lease = LEASE_SENT;
}

static void queue_copy(assetd_client *client, client_request *request, client_request *from,
                       uint32_t member) {
    request->copy.from = lease_id(from);
    request->copy.member = member;
    if (from->lease == LEASE_UNSENT)
        from->lease = LEASE_COPIED;
    request->copy.unsent.write = write_copy;
    outbox_enqueue(client, &request->copy.unsent);
}

static bool copy_members(assetd_client *client, client_request *request,
                         const client_request *source) {
    for (size_t i = 0; i < source->member_count; i++) {
        client_member *member = source->members[i];
        client_view *copy = members_add(client, request, member->path, &member->view);
        if (!copy)
            return false;
        repeats_add_copy(&client->repeats, copy, &member->view);
    }
    return true;
}

bool client_request_copy(assetd_client *client, client_request *request, client_view *source) {
    client_request *from = source->parent;
    bool whole = !view_is_member(source);
    if ((whole && !copy_members(client, request, from)) || !offers_claim(from, request)) {
        members_drop(client, request);
        return false;
    }
    uint64_t id = request->own.id;
    request->own = *source;
    request->own.parent = request;
    request->own.id = id;
    repeats_share_file(source->file);
    repeats_add_copy(&client->repeats, &request->own, source);
    request->status = ASSETD_OK;
    request->generation = from->generation;
    request->whole_bytes = whole ? from->whole_bytes : source->size_bytes;
    request->done_bytes = request->total_bytes = whole ? from->total_bytes : source->size_bytes;
    client_mapping_attach(client->mapping, request);
    queue_copy(client, request, from, whole ? COPY_WHOLE : source->number);
    client_request_announce(client, request, ASSETD_EVENT_READY, &client->error);
    return true;
}

/* Bytes of an earlier daemon are restored, as they are for any request. */
void client_request_pin(assetd_client *client, client_request *request, const client_view *source) {
    client_request *from = source->parent;
    request->status = ASSETD_OK;
    request->own.data = source->data;
    request->own.size_bytes = source->size_bytes;
    if (source->size_bytes == 0)
        return;
    client_mapping_attach(from->mapping, request);
    if (from->mapping == client->mapping)
        queue_copy(client, request, from, view_number(source));
    else
        client_request_queue(client, request);
}

/* It stays first in the queue, so that all are dropped when a cell's world is applied. */
static void write_drops(assetd_client *client, outbox_mark *unsent) {
    client_request *request = CONTAINER_OF(unsent, client_request, drops.unsent);
    for (size_t i = 0; i < DROPS_A_MARK && request->drops.first; i++) {
        message drop = {
            .type = MESSAGE_DROP,
            .copy = {.id = lease_id(request), .member = request->drops.first->view.number}};
        outbox_put(client, &drop);
        request->drops.first = request->drops.first->next_dropped;
    }
    if (request->drops.first)
        list_append(client->main.queue.next, &unsent->in_queue);
}

/* The DROP goes behind each COPY of the member. A later daemon never hears of the member at all. */
void client_request_drop(assetd_client *client, client_member *member) {
    client_request *request = member->view.parent;
    client_mapping_drop(client, &member->view);
    repeats_remove(&client->repeats, &member->view);
    repeats_remove(&client->repeats, &request->own);
    member->next_dropped = request->drops.first;
    request->drops.first = member;
    request->drops.unsent.write = write_drops;
    outbox_enqueue(client, &request->drops.unsent);
    if (owner_of(request)->dropped)
        owner_of(request)->dropped(request);
}

client_request *client_request_find(const assetd_client *client, uint64_t id) {
    client_request *request;
    if (id & PROTOCOL_DAEMON_ID) {
        request = table_find(&client->daemon_ids, hash_number(id), NULL, NULL);
    } else {
        const client_view *view = handles_find(&client->handles, id);
        request = view ? view->parent : NULL;
    }
    return request && client_request_is_sent(request) && lease_id(request) == id ? request : NULL;
}

const char *client_request_failure(const assetd_client *client, const client_request *request) {
    if (request->status <= ASSETD_PENDING)
        return "";
    return request->failure ? request->failure : client->connection_error.text;
}

bool client_request_fail(assetd_client *client, client_request *request, uint32_t content,
                         error *cause) {
    request->failure = strdup(cause->text);
    if (!request->failure)
        return fail_no_memory(cause);
    request->status = cause->status;
    request->lease = LEASE_UNSENT;
    request->own.version = content;
    list_remove(&request->unsent.in_queue);
    if (follows_failure(request) && client->daemon_watches)
        client_request_queue(client, request);
    return client_request_announce(client, request, ASSETD_EVENT_FAILED, cause);
}

void client_queue_event(assetd_client *client, queued_event *queued, assetd_event_kind kind) {
    queued->kind = kind;
    list_remove(&queued->in_events);
    list_append(&client->events, &queued->in_events);
}

bool client_request_announce(assetd_client *client, client_request *request, assetd_event_kind kind,
                             error *error) {
    if (owner_of(request)->notify)
        return owner_of(request)->notify(request, error);
    if (kind == ASSETD_EVENT_FAILED && request->retry_count > 0)
        return true;
    client_queue_event(client, kind == ASSETD_EVENT_CHANGED ? &request->change : &request->outcome,
                       kind);
    return true;
}

bool client_request_tell_nobody(client_request *request, error *error) {
    (void)request;
    (void)error;
    return true;
}

static void free_released(assetd_client *client) {
    for (list *at; (at = list_take(&client->released));)
        free_request(client, CONTAINER_OF(at, client_request, in_client));
}

/* Mounts go first, since all else is looked up in them. */
void client_requests_restore(assetd_client *client) {
    free_released(client);
    table_free(&client->daemon_ids);
    LIST_EACH (at, &client->requests) {
        client_request *request = CONTAINER_OF(at, client_request, in_client);
        request->lease = LEASE_UNSENT;
        request->daemon_id = request->generation = 0;
        request->is_passing &= request->status == ASSETD_PENDING;
        repeats_drop_file(&request->own);
        request->unsent.write = write_request;
        if (request->status != ASSETD_OK)
            members_drop(client, request);
        if (request->spec.kind == LEASE_MOUNT && request->status <= ASSETD_PENDING) {
            client_request_queue(client, request);
            local_mounts_changed(client);
        }
    }
    if (client->stream_socket != STREAM_SOCKET_UNWANTED)
        outbox_ask_stream_socket(client);
    if (client->bursting)
        outbox_enqueue(client, &client->burst);
    static const assetd_status order[] = {ASSETD_PENDING, ASSETD_OK};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        LIST_EACH (at, &client->requests) {
            client_request *request = CONTAINER_OF(at, client_request, in_client);
            if (request->status != order[i] || owner_of(request)->restores)
                continue;
            client_request_queue(client, request);
            if (owner_of(request)->requeued)
                owner_of(request)->requeued(client, request);
        }
    }
    LIST_EACH (at, &client->requests) {
        client_request *request = CONTAINER_OF(at, client_request, in_client);
        if (follows_failure(request) && !request->changed)
            client_request_queue(client, request);
    }
}

static bool is_inherited(const client_request *request) {
    return request->status != ASSETD_PENDING && !(request->spec.flags & ACQUIRE_STREAMED) &&
           (request->spec.kind != LEASE_LOAD_LIST || request->status != ASSETD_OK);
}

void client_requests_inherit(assetd_client *client) {
    LIST_EACH (at, &client->requests) {
        client_request *request = CONTAINER_OF(at, client_request, in_client);
        if (is_inherited(request))
            continue;
        request->lease = LEASE_UNSENT;
        if (owner_of(request)->disinherited) {
            owner_of(request)->disinherited(request);
            continue;
        }
        members_drop(client, request);
        repeats_drop_file(&request->own);
        client_request_queue(client, request);
    }
}

void client_requests_fail(assetd_client *client) {
    free_released(client);
    /* An owner that hears of a failure can release an older request, but never a later one. */
    LIST_EACH (at, &client->requests) {
        client_request *request = CONTAINER_OF(at, client_request, in_client);
        if (request->status != ASSETD_PENDING)
            continue;
        request->status = client->connection_error.status;
        client_request_announce(client, request, ASSETD_EVENT_FAILED, &client->error);
    }
}

void client_requests_free(assetd_client *client) {
    for (list *at; (at = list_take(&client->requests));)
        client_request_release(client, CONTAINER_OF(at, client_request, in_client));
    free_released(client);
    table_free(&client->daemon_ids);
    repeats_free(&client->repeats);
    handles_free(&client->handles);
}
