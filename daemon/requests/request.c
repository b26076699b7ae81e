#include "requests/derived.h"

#include <stdlib.h>
#include <string.h>

/* Other requests may share its name. The allocator rounds up by a quarter at most. */
static uint64_t heap_bytes_of(const request *request) {
    return (sizeof *request + sizeof *request->name + sizeof *request->paths +
            strlen(request_text(request))) *
               5 / 4 +
           2 * (uint64_t)SLOT_HEAP_BYTES;
}

request *request_create(client *client, uint64_t id, const request_spec *spec, urgency urgency) {
    clients *clients = client->clients;
    request_name *name = names_get(&clients->names, client->space, spec);
    request *made = name ? malloc(sizeof *made) : NULL;
    if (!made || !table_add(&client->by_id, hash_number(id), made)) {
        if (name)
            names_release(&clients->names, name);
        free(made);
        return NULL;
    }
    *made = (request){.id = id, .name = name, .created_ns = clients->store->now_ns};
    lease_init(&made->lease, &client->account, urgency);
    account_charge(clients->store, &client->account, heap_bytes_of(made));
    list_append(&client->requests, &made->in_client);
    list_append(&name->requests, &made->in_name);
    return made;
}

request *request_find(const client *client, uint64_t id) {
    return table_find(&client->by_id, hash_number(id), NULL, NULL);
}

uint64_t request_version(const request *request) {
    return request->derivation ? request->resolved.version : request->lease.version;
}

uint64_t request_blobs_hash(const request *request) {
    return request->derivation ? request->derivation->facts.content.words[0]
                               : request->lease.blobs_hash;
}

void request_compare_if_behind(request *request) {
    if (request->compared_generation != request->name->space->snapshot->generation)
        names_mark_stale(&request_client(request)->clients->names, request->name);
}

void request_restore(request *request, uint64_t version) {
    request->restored = request->sent.ready = true;
    request->lease.version = version;
    request_compare_if_behind(request);
}

static void end_copy(request *copy, const request *from) {
    copy->generation = copy->compared_generation = from->generation;
    copy->sent.ready = true;
    request_compare_if_behind(copy);
}

bool request_copy(request *copy, const request *from) {
    clients *clients = request_client(copy)->clients;
    copy->paths = path_list_retain(from->paths);
    copy->resolved = from->resolved;
    end_copy(copy, from);
    return lease_copy(clients->store, &copy->lease, &from->lease);
}

bool request_copy_member(request *copy, const request *from, size_t index) {
    clients *clients = request_client(copy)->clients;
    copy->paths = path_list_of_one(request_text(copy));
    end_copy(copy, from);
    return copy->paths && lease_copy_member(clients->store, &copy->lease, &from->lease, index,
                                            hash_text(request_text(copy)));
}

void request_inherit(request *copy, const request *from) {
    copy->paths = from->paths ? path_list_retain(from->paths) : NULL;
    copy->lease.version = request_version(from);
    copy->lease.blobs_hash = request_blobs_hash(from);
    copy->resolved = from->resolved;
    copy->generation = from->generation;
    copy->compared_generation = from->compared_generation;
    copy->restored = from->restored;
    copy->has_failed = from->has_failed;
    copy->changed = from->changed;
    copy->sent = from->sent;
    copy->pool = from->pool;
    if (from->lease.is_pin)
        lease_mark_pin(&copy->lease);
    if (copy->changed)
        request_tell(copy);
    request_compare_if_behind(copy);
}

void request_destroy(request *request) {
    client *client = request_client(request);
    clients *clients = client->clients;
    if (lease_is_starting(&request->lease))
        client->wake(client);
    lease_end(clients->store, &request->lease);
    resolving_end(request);
    if (request->derivation)
        derived_end(request);
    account_refund(clients->store, &client->account, heap_bytes_of(request));
    table_remove(&client->by_id, hash_number(request->id), request);
    if (client->moving == &request->in_client)
        client->moving = client->moving->next;
    list_remove_walked(&request->in_client, &client->cursor);
    list_remove_walked(&request->in_name, &request->name->cursor);
    list_remove(&request->in_unsent);
    list_remove(&request->in_retrying);
    names_release(&clients->names, request->name);
    path_list_release(request->paths);
    free(request->retry.cause);
    free(request);
}

bool request_destroy_step(request *request) {
    request->ending = true;
    list_remove(&request->in_unsent);
    if (!lease_shrink(request_client(request)->clients->store, &request->lease))
        return false;
    request_destroy(request);
    return true;
}

void request_tell(request *request) {
    client *client = request_client(request);
    if (!list_linked(&request->in_unsent) && !request->ending)
        list_append(request->lease.is_passing ? &client->unsent_passing : &client->unsent,
                    &request->in_unsent);
    client->wake(client);
}
