#include "requests/derived.h"

#include "base/array.h"
#include "files/origin.h"
#include "system/descriptors.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static clients *clients_of(const derivation *derivation) {
    return request_client(derivation->request)->clients;
}

static bool has_name(const void *builder, const void *name) {
    return digests_are_equal(((const derivation *)builder)->name, *(const digest *)name);
}

static derivation *builder_for(const derivation *asker) {
    return table_find(&clients_of(asker)->builders.by_name, asker->name.words[0], has_name,
                      &asker->name);
}

static void stop_waiting(derivation *waiter) {
    client *client = request_client(waiter->request);
    list_remove(&waiter->in_waiters);
    if (client->blocked_on == waiter)
        client->blocked_on = NULL;
}

/* It may still publish, but nobody waits for that. */
static void resign(derivation *builder) {
    if (!builder || !list_linked(&builder->in_builders))
        return;
    clients *clients = clients_of(builder);
    table_remove(&clients->builders.by_name, builder->name.words[0], builder);
    list_remove(&builder->in_builders);
    list_splice(&clients->builders.undecided, &builder->waiters);
}

/* Out of memory, others do not wait for it. */
static void appoint(derivation *builder) {
    clients *clients = clients_of(builder);
    resign(builder_for(builder));
    builder->due_ns = clients->store->now_ns + clients->settings->build_ns;
    if (table_add(&clients->builders.by_name, builder->name.words[0], builder))
        list_append(&clients->builders.by_age, &builder->in_builders);
}

/* Whether its client is blocked, and so is each builder in a ring that leads back to that client.
 */
static bool would_deadlock(const derivation *waiter) {
    const client *own = request_client(waiter->request);
    for (size_t left = own->clients->count; left > 0; left--) {
        const derivation *builder =
            waiter && waiter->request->lease.urgency.waited ? builder_for(waiter) : NULL;
        if (!builder || builder->role != DERIVED_BUILDING)
            return false;
        if (request_client(builder->request) == own)
            return true;
        waiter = request_client(builder->request)->blocked_on;
    }
    return false;
}

static void admit_result(derivation *own, derived_role role) {
    request *request = own->request;
    store *store = clients_of(own)->store;
    own->role = role;
    own->result.entry.is_part = role == DERIVED_PUBLISHING;
    path_list_release(request->paths);
    if ((request->paths = path_list_of_one(request_text(request))))
        lease_admit(store, &request->lease, 1);
    else
        lease_fail(store, &request->lease, ASSETD_NO_MEMORY, NULL);
}

void derived_describe(const request *request, wanted *wanted) {
    blob_source *result = &request->derivation->result;
    result->entry.path = request_text(request); /* a mount gives a request another name */
    *wanted = (struct wanted){.key = source_key(result),
                              .size_bytes = result->info.size_bytes,
                              .path = request_text(request),
                              .source = result};
    /* The first to be published counts, and its size may differ. */
    const blob *found = store_find(request_client(request)->clients->store, wanted);
    wanted->size_bytes = found ? found->size_bytes : wanted->size_bytes;
}

static void decide(derivation *asker) {
    request *request = asker->request;
    derivation *builder = builder_for(asker);
    stop_waiting(asker);
    if (asker->facts.is_on_disk ||
        store_find(clients_of(asker)->store, &(wanted){.key = source_key(&asker->result)})) {
        admit_result(asker, DERIVED_TAKING);
    } else if (builder && !would_deadlock(asker)) {
        asker->role = DERIVED_WAITING;
        list_append(&builder->waiters, &asker->in_waiters);
        if (request->lease.urgency.waited)
            request_client(request)->blocked_on = asker;
    } else {
        asker->role = DERIVED_BUILDING;
        appoint(asker);
        resolving_admit_sources(request);
    }
}

/* The daemon's own request only learns whether the sources have changed. */
void derived_take_facts(request *request, const derived_facts *facts) {
    derivation *own = request->derivation;
    if (!own) {
        lease_admit_empty(request_client(request)->clients->store, &request->lease);
        request->lease.blobs_hash = facts->content.words[0];
        return;
    }
    own->facts = *facts;
    own->facts.is_on_disk &= !own->distrusts_disk;
    own->name = derived_name(facts);
    own->result = derived_source(own->name, resolving_origin(request), facts->size_bytes);
    decide(own);
}

bool derived_restart(request *request) {
    derivation *own = request->derivation;
    resign(own);
    if (!own->published) {
        own->role = DERIVED_FINDING;
        return true;
    }
    appoint(own);
    admit_result(own, DERIVED_PUBLISHING);
    return false;
}

origin *derived_take_descriptor(int descriptor) {
    int seals = fcntl(descriptor, F_GET_SEALS);
    if (seals < 0 || (seals & (PUBLISHED_SEALS | F_SEAL_SEAL)) != PUBLISHED_SEALS)
        return NULL;
    origin *taken = origin_of_descriptor("published data", fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    if (!taken || descriptor_is_for_games(taken->descriptor))
        return taken;
    origin_release(taken);
    return NULL;
}

static void prepare_publishing(derivation *own, const message *acquire) {
    request *request = own->request;
    own->facts.content = (digest){{acquire->acquire.offset_bytes, acquire->acquire.size_bytes}};
    own->name = derived_name(&own->facts);
    own->result =
        derived_source(own->name, own->published, (uint64_t)own->published->opened.st_size);
    request->resolved = (set_summary){.exists = true, .version = acquire->acquire.version};
}

void derived_acquire(request *request, const message *acquire, origin *passed) {
    client *client = request_client(request);
    store *store = client->clients->store;
    bool publishes = acquire->acquire.flags & ACQUIRE_PUBLISH;
    derivation *made = publishes && !passed ? NULL : malloc(sizeof *made);
    if (!made) {
        lease_fail(store, &request->lease, ASSETD_NO_MEMORY, NULL);
        return;
    }
    size_t recipe_bytes = MIN(acquire->acquire.recipe_bytes, acquire->text_bytes);
    *made = (derivation){.request = request,
                         .facts.recipe = derived_recipe(client->user, acquire->text, recipe_bytes),
                         .published = publishes ? origin_retain(passed) : NULL};
    list_init(&made->waiters);
    account_charge(store, &client->account, sizeof *made);
    request->derivation = made;
    if (publishes)
        prepare_publishing(made, acquire);
    lease_acquire(store, &request->lease);
}

void derived_end(request *request) {
    derivation *own = request->derivation;
    resign(own);
    stop_waiting(own);
    account_refund(clients_of(own)->store, request->lease.account, sizeof *own);
    origin_release(own->published);
    free(own);
}

/* The last to close the bytes waits while the kernel frees them, and that must not be the game. */
static void drop_published(derivation *own) {
    int descriptor = own->published->opened.st_size > SLICE_BYTES
                         ? fcntl(own->published->descriptor, F_DUPFD_CLOEXEC, 0)
                         : -1;
    if (descriptor >= 0)
        background_close_later(clients_of(own)->background, descriptor);
    origin_release(own->published);
    own->published = NULL;
}

bool derived_notice(request *request) {
    derivation *own = request->derivation;
    const lease *lease = &request->lease;
    if (lease->state == LEASE_FAILED || (lease_is_admitted(lease) && own->published))
        resign(own);
    if (lease->state == LEASE_READY && own->published) {
        drop_published(own);
        request_compare_if_behind(request);
    }
    bool was_lost = lease->state == LEASE_FAILED && request_is_for_result(request) &&
                    (lease->status == ASSETD_NOT_FOUND || lease->status == ASSETD_IO);
    own->distrusts_disk |= was_lost;
    return was_lost;
}

void derived_reschedule(request *request) {
    derivation *own = request->derivation;
    if (own->role != DERIVED_WAITING || !request->lease.urgency.waited)
        return;
    stop_waiting(own);
    list_append(&clients_of(own)->builders.undecided, &own->in_waiters);
}

uint64_t derived_step(clients *clients) {
    list *by_age = &clients->builders.by_age, *undecided = &clients->builders.undecided;
    for (size_t left = clients->store->settings.step_items; left > 0; left--) {
        derivation *oldest =
            list_empty(by_age) ? NULL : CONTAINER_OF(by_age->next, derivation, in_builders);
        if (!list_empty(undecided))
            decide(CONTAINER_OF(undecided->next, derivation, in_waiters));
        else if (oldest && oldest->due_ns <= clients->store->now_ns)
            resign(oldest);
        else
            return oldest ? oldest->due_ns : NEVER_NS;
    }
    return 0;
}
