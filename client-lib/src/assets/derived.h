/* Derived data in the library. To the layers below, a handle that is to build is simply ready, with
 * the sources as its members. */
#ifndef ASSETS_DERIVED_H
#define ASSETS_DERIVED_H

#include "src/assets/requests/request.h"

/* Waits until the daemon has what one request has published, or with NULL what all have. So a game
 * that publishes and leaves at once loses nothing. */
void derived_await_published(assetd_client *client, const client_request *request);

#endif
