/* The views that can answer an acquire with no round trip, by what was asked for.
 *
 * The views of one name make a chain, and the table has the newest. An answer counts only in its
 * own generation, so nothing has to be removed when the generation moves. */
#ifndef ASSETS_REPEATS_H
#define ASSETS_REPEATS_H

#include "src/assets/request.h"

/* With no memory to list the view, a later acquire only goes to the daemon. */
void repeats_add(assetd_client *client, client_view *view);

/* Lists a copy of `source`, if that is listed. Cannot fail. */
void repeats_add_copy(client_view *copy, client_view *source);

/* Does nothing to a view that is not listed. */
void repeats_remove(assetd_client *client, client_view *view);

/* Returns a ready view that is what the daemon would answer to a new request, or NULL. */
client_view *repeats_find(const assetd_client *client, const client_request *request);

#endif
