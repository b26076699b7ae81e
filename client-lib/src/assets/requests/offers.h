/* What the daemon has loaded for this client's load lists. Each offer is kept as a request that the
 * game never sees, and answers acquires as a held request does (repeats.h).
 *
 * The daemon can revoke an offer at any time, and sends nothing. So an answer must first claim the
 * offer, in shared memory: see OFFER in protocol.h. */
#ifndef ASSETS_REQUESTS_OFFERS_H
#define ASSETS_REQUESTS_OFFERS_H

#include "src/assets/requests/request.h"

extern const request_owner load_list_owner;

/* Takes CLAIMS or OFFER. Fails as inbox_receive says. */
bool offers_receive(assetd_client *client, const message *message, error *error);

/* Makes sure that `source` lasts until the COPY of `copy` has come. That is always so for a request
 * that is no offer. False says that the offer is revoked. */
bool offers_claim(client_request *source, client_request *copy);

/* Whether the request is an offer that can no longer be claimed. */
bool offers_is_revoked(const client_request *request);

/* For a request that will send no COPY after all. False says that it is too late, so it must. */
bool offers_unclaim(assetd_client *client, client_request *copy);

/* The daemon is gone, and its offers with it. */
void offers_forget(assetd_client *client);

#endif
