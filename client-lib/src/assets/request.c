#include "src/assets/request.h"

#include "base/array.h"
#include "src/assets/mapping.h"

#include <stdlib.h>
#include <string.h>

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

static void write_request(assetd_client *client, outbox_mark *unsent) {
    client_request *request = CONTAINER_OF(unsent, client_request, unsent);
    message acquire = {.type = MESSAGE_RESCHEDULE,
                       .acquire = {.id = lease_id(request),
                                   .kind = (uint16_t)request->spec.kind,

                                   .priority = request->priority}};
    if (request->status == ASSETD_PENDING) {
        acquire.acquire.flags = request->waited ? ACQUIRE_WAITED : 0;
        acquire.acquire.deadline_ms = remaining_ms(request->deadline_ns);
    } else if (request->spec.kind != LEASE_MOUNT) {
        acquire.acquire.flags = ACQUIRE_RESTORED;
        acquire.acquire.version = request->version;
    }
    if (owner_of(request)->describe)
        owner_of(request)->describe(request, &acquire);
    if (!request->leased) {
        acquire.type = MESSAGE_ACQUIRE;
        acquire.text = request->name;
        acquire.text_bytes = strlen(request->name);
    }
    request->leased = true;
    outbox_put(client, &acquire);
}

static void free_request(client_request *request) {
    list_remove(&request->unsent.in_queue);
    list_remove(&request->in_client);
    free(request);
}

static void write_release(assetd_client *client, outbox_mark *unsent) {
    client_request *request = CONTAINER_OF(unsent, client_request, unsent);
    outbox_put(client, &(message){.type = MESSAGE_RELEASE, .lease.id = lease_id(request)});
    free_request(request);
}

client_request *client_request_create(assetd_client *client, const request_spec *spec,
                                      const char *name, uint64_t daemon_id) {
    size_t name_bytes = strlen(name) + 1;
    size_t state_at = roundup(sizeof(client_request) + name_bytes, _Alignof(max_align_t));
    size_t state_bytes = spec->owner ? spec->owner->state_bytes : 0;
    client_request *request = malloc(state_at + state_bytes);
    if (!request)
        return NULL;
    *request =
        (client_request){.own = {.parent = request, .id = handles_add(&client->handles, request)},
                         .spec = *spec,
                         .status = ASSETD_PENDING,
                         .unsent.write = write_request,
                         .daemon_id = daemon_id,
                         .leased = daemon_id != 0};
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
    return request;
}

static void drop_members(assetd_client *client, client_request *request) {
    for (size_t i = 0; i < request->member_count; i++) {
        handles_remove(&client->handles, request->members[i]->view.id);
        free(request->members[i]);
    }
    free(request->members);
    table_free(&request->members_by_path);
    request->members = NULL;
    request->member_count = request->member_capacity = 0;
}

void client_request_release(assetd_client *client, client_request *request) {
    client_mapping_detach(client, request);
    drop_members(client, request);
    handles_remove(&client->handles, request->own.id);
    if (request->daemon_id)
        table_remove(&client->daemon_ids, hash_number(request->daemon_id), request);
    list_remove(&request->outcome.in_events);
    list_remove(&request->change.in_events);
    if (owner_of(request)->released)
        owner_of(request)->released(request);
    free(request->failure);
    if (!request->leased || client->state != CONNECTION_OPEN) {
        free_request(request);
        waker_update(client);
        return;
    }
    list_remove(&request->in_client);
    list_append(&client->released, &request->in_client);
    request->unsent.write = write_release;
    outbox_enqueue(client, &request->unsent);
}

void client_request_queue(assetd_client *client, client_request *request) {
    if (!list_linked(&request->unsent.in_queue))
        outbox_enqueue(client, &request->unsent);
}

client_request *client_request_find(const assetd_client *client, uint64_t id) {
    client_request *request;
    if (id & PROTOCOL_DAEMON_ID) {
        request = table_find(&client->daemon_ids, hash_number(id), NULL, NULL);
    } else {
        const client_view *view = handles_find(&client->handles, id);
        request = view ? view->parent : NULL;
    }
    return request && request->leased && lease_id(request) == id ? request : NULL;
}

bool client_request_add_member(assetd_client *client, client_request *request, const char *path,
                               const char *data, size_t size_bytes) {
    size_t path_bytes = strlen(path) + 1;
    if (!array_reserve(&request->members, &request->member_capacity, request->member_count + 1,
                       sizeof(client_member *)))
        return false;
    client_member *member = malloc(sizeof *member + path_bytes);
    if (!member)
        return false;
    uint64_t id = handles_add(&client->handles, member);
    if (!id || !table_add(&request->members_by_path, hash_text(path), member)) {
        if (id)
            handles_remove(&client->handles, id);
        free(member);
        return false;
    }
    member->view = (client_view){request, id, data, size_bytes};
    memcpy(member->path, path, path_bytes);
    request->members[request->member_count++] = member;
    return true;
}

static bool has_path(const void *member, const void *path) {
    return strcmp(((const client_member *)member)->path, path) == 0;
}

const client_member *client_request_member(const client_request *request, const char *path) {
    return table_find(&request->members_by_path, hash_text(path), has_path, path);
}

const char *client_request_failure(const assetd_client *client, const client_request *request) {
    if (request->status <= ASSETD_PENDING)
        return "";
    return request->failure ? request->failure : client->connection_error.text;
}

bool client_request_announce(assetd_client *client, client_request *request, assetd_event_kind kind,
                             error *error) {
    if (owner_of(request)->notify)
        return owner_of(request)->notify(request, error);
    client_queue_event(client, kind == ASSETD_EVENT_CHANGED ? &request->change : &request->outcome,
                       kind);
    return true;
}

static void free_released(assetd_client *client) {
    for (list *at; (at = list_take(&client->released));)
        free_request(CONTAINER_OF(at, client_request, in_client));
}

/* Mounts go first, since all else is looked up in them. */
void client_requests_restore(assetd_client *client) {
    free_released(client);
    table_free(&client->daemon_ids);
    LIST_EACH (at, &client->requests) {
        client_request *request = CONTAINER_OF(at, client_request, in_client);
        request->leased = false;
        request->daemon_id = 0;
        if (request->status != ASSETD_OK)
            drop_members(client, request);
        if (request->spec.kind == LEASE_MOUNT && request->status <= ASSETD_PENDING)
            client_request_queue(client, request);
    }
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
    handles_free(&client->handles);
}
