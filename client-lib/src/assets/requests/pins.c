#include "src/assets/requests/pins.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

static const request_owner pin_owner = {.state_bytes = sizeof(assetd_pinned),
                                        .notify = client_request_tell_nobody};

assetd_status pins_add(assetd_client *client, const client_view *view, assetd_pinned **pin) {
    if (client_is_forked(client))
        return client_check_usable(client);
    /* The daemon cannot refuse a COPY. */
    if (client->local.counters && client->lease_count >= client->local.counters->most_leases)
        return client_fail(client, ASSETD_LIMIT,
                           "cannot pin \"%s\": this client is at limits.leases", view_name(view));
    if (!waker_add_bell(&client->waker))
        return client_fail(client, ASSETD_IO, "cannot make a descriptor for pins: %m");
    acquire_spec spec = {.flags = ACQUIRE_PIN, .owner = &pin_owner};
    client_request *request = client_request_create(client, &spec, view_name(view), 0);
    if (!request)
        return client_no_memory(client);
    client_request_pin(client, request, view);
    *pin = request->owner_state;
    **pin = (assetd_pinned){.client = client, .request = request};
    client->pins.users++;
    return ASSETD_OK;
}

void pins_end(assetd_pinned *pin) {
    assetd_client *client = pin->client;
    assetd_pinned *next = client->pins.ended;
    do
        pin->next = next;
    while (!atomic_compare_exchange_weak(&client->pins.ended, &next, pin));
    if (next || client_is_forked(client))
        return;
    client->pins.rings++;
    eventfd_write(client->waker.bell, 1);
}

/* The bell is read before the stack is taken, so no pin is left with a silent bell. */
void pins_collect(assetd_client *client, uint64_t deadline_ns) {
    do {
        if (!client->pins.taken) {
            eventfd_t rings;
            if (client->pins.rings > 0 && !client_is_forked(client) &&
                eventfd_read(client->waker.bell, &rings) == 0)
                client->pins.rings -= rings;
            if (!client->pins.ended)
                return;
            client->pins.taken = atomic_exchange(&client->pins.ended, NULL);
        }
        assetd_pinned *pin = client->pins.taken;
        client->pins.taken = pin->next;
        client_request_release(client, pin->request);
    } while (!deadline_passed(deadline_ns));
}

/* Another thread may have been halfway through assetd_unpin. */
void pins_recount(assetd_client *client) {
    client->pins.rings = 0;
    pins_collect(client, NEVER_NS);
    client->pins.users = client->pins.turns = 1;
    LIST_EACH (at, &client->requests)
        client->pins.users += CONTAINER_OF(at, client_request, in_client)->spec.owner == &pin_owner;
}

/* A release can end later requests too, so it goes on from the last pin. */
void pins_release_others(assetd_client *client) {
    for (list *kept = &client->requests; kept->next != &client->requests;) {
        client_request *request = CONTAINER_OF(kept->next, client_request, in_client);
        if (request->spec.owner == &pin_owner)
            kept = kept->next;
        else
            client_request_release(client, request);
    }
}
