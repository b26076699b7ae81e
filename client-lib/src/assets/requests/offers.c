#include "src/assets/requests/offers.h"

#include "base/array.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef struct list_state {
    size_t count;
    _Atomic uint64_t *words; /* or NULL */
    client_request **offers; /* the last for each member, or NULL */
    uint64_t resume_at;      /* after the furthest member that was claimed */
} list_state;

typedef struct offer_state {
    list_state *list;
    uint32_t index;
    bool was_claimed;
} offer_state;

static void forget_offer(assetd_client *client, client_request *offer) {
    (void)client;
    const offer_state *state = offer->owner_state;
    state->list->offers[state->index] = NULL;
    offer->lease = LEASE_UNSENT; /* it ends with its list, so it needs no RELEASE */
}

static const request_owner offer_owner = {.state_bytes = sizeof(offer_state),
                                          .is_uncounted = true,
                                          .notify = client_request_tell_nobody,
                                          .released = forget_offer};

static void drop_offers(assetd_client *client, list_state *list) {
    for (size_t i = 0; i < list->count; i++)
        if (list->offers[i])
            client_request_release(client, list->offers[i]);
    if (list->words)
        munmap((void *)list->words, list->count * sizeof *list->words);
    free(list->offers);
    *list = (list_state){.resume_at = list->resume_at};
}

static void describe_list(const client_request *request, message *acquire) {
    acquire->acquire.offset_bytes = ((const list_state *)request->owner_state)->resume_at;
}

static void forget_list(assetd_client *client, client_request *request) {
    drop_offers(client, request->owner_state);
    client->load_list_count--;
}

const request_owner load_list_owner = {
    .state_bytes = sizeof(list_state), .describe = describe_list, .released = forget_list};

/* A list that is left with no words takes no offers, and each acquire takes a round trip. */
static void take_words(assetd_client *client, list_state *list, uint64_t count) {
    if (list->words || count > UINT32_MAX / sizeof *list->words)
        return;
    size_t size_bytes = (size_t)count * sizeof *list->words;
    if (!shared_has_size(client->in_descriptor, size_bytes))
        return;
    void *words =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, client->in_descriptor, 0);
    if (words == MAP_FAILED)
        return;
    if (!(list->offers = calloc((size_t)count, sizeof(client_request *)))) {
        munmap(words, size_bytes);
        return;
    }
    list->words = words;
    list->count = (size_t)count;
}

static bool take_offer(assetd_client *client, const client_request *own, const message *message,
                       error *error) {
    list_state *list = own->owner_state;
    uint64_t id = message->offer.id;
    uint32_t index = message->offer.index;
    if (index >= list->count || !(id & PROTOCOL_DAEMON_ID) || client_request_find(client, id))
        return FAIL(error, ASSETD_PROTOCOL,
                    "malformed packet: the load list \"%s\" has a bad offer", own->name);
    if (list->offers[index])
        client_request_release(client, list->offers[index]);
    acquire_spec spec = spec_of_recipe(message->offer.recipe);
    spec.owner = &offer_owner;
    client_request *offer = list->offers[index] =
        client_request_create(client, &spec, message->text, id);
    if (!offer)
        return fail_no_memory(error);
    offer->delivery = delivery_for(own->delivery, message->offer.recipe);
    *(offer_state *)offer->owner_state = (offer_state){.list = list, .index = index};
    return true;
}

bool offers_receive(assetd_client *client, const message *message, error *error) {
    bool is_offer = message->type == MESSAGE_OFFER;
    client_request *own =
        client_request_find(client, is_offer ? message->offer.list : message->claims.list);
    if (!own || own->spec.owner != &load_list_owner)
        return true;
    list_state *list = own->owner_state;
    if (!is_offer)
        take_words(client, list, message->claims.count);
    return !is_offer || !list->words || take_offer(client, own, message, error);
}

/* Adds or takes away one claim, while the word has the offer's tag. */
static bool change_claims(const client_request *offer, int change) {
    const offer_state *state = offer->owner_state;
    _Atomic uint64_t *word = &state->list->words[state->index];
    uint64_t tag = offer_tag(offer->daemon_id);
    for (uint64_t seen = *word;;) {
        uint64_t changed = seen + (uint64_t)change;
        if ((seen & ~OFFER_CLAIMS) != tag || (changed & ~OFFER_CLAIMS) != tag)
            return false;
        if (atomic_compare_exchange_weak(word, &seen, changed))
            return true;
    }
}

bool offers_is_revoked(const client_request *request) {
    const offer_state *state = request->owner_state;
    return request->spec.owner == &offer_owner &&
           (state->list->words[state->index] & ~OFFER_CLAIMS) != offer_tag(request->daemon_id);
}

bool offers_claim(client_request *source, client_request *copy) {
    if (source->spec.owner != &offer_owner)
        return true;
    if (!change_claims(source, 1))
        return false;
    offer_state *state = source->owner_state;
    state->list->resume_at = MAX(state->list->resume_at, state->index + UINT64_C(1));
    /* The first COPY is always sent, since it tells the daemon how far the game has come. */
    if (!state->was_claimed)
        copy->lease = LEASE_COPIED;
    state->was_claimed = true;
    copy->copy.claimed = source->daemon_id;
    return true;
}

bool offers_unclaim(assetd_client *client, client_request *copy) {
    if (!copy->copy.claimed)
        return true;
    if (client_is_forked(client))
        return false;
    const client_request *offer = client_request_find(client, copy->copy.claimed);
    return offer && offer->spec.owner == &offer_owner && change_claims(offer, -1);
}

/* The offers of a list come after it, so the next link is read once they have gone. */
void offers_forget(assetd_client *client) {
    for (list *at = client->requests.next; at != &client->requests; at = at->next) {
        client_request *request = CONTAINER_OF(at, client_request, in_client);
        request->copy.claimed = 0;
        if (request->spec.owner == &load_list_owner)
            drop_offers(client, request->owner_state);
    }
}
