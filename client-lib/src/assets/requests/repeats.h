/* The views that can answer an acquire with no round trip, by what was asked for.
 *
 * Nearly every view is listed, and few are ever asked for again, so listing must cost next to
 * nothing. That is why this is not a base/table.h: its chains run through the views, so adding and
 * removing search nothing, and it grows by one bucket at a time (linear hashing). */
#ifndef ASSETS_REQUESTS_REPEATS_H
#define ASSETS_REQUESTS_REPEATS_H

#include "src/assets/requests/request.h"

/* With no memory to list the view, a later acquire only goes to the daemon. */
void repeats_add(repeat_table *table, client_view *view);

/* Lists a copy of `source`, if that is listed. */
void repeats_add_copy(repeat_table *table, client_view *copy, client_view *source);

/* Does nothing to a view that is not listed. */
void repeats_remove(repeat_table *table, client_view *view);
void repeats_free(repeat_table *table);

/* These take a FILE message, count one more view of a file, and end a view's count. The first is
 * false when out of memory. */
bool repeats_take_file(client_view *view, const message *message);
loose_file *repeats_share_file(loose_file *file);
void repeats_drop_file(client_view *view);

/* Returns a ready view that is what the daemon would answer to a new request, or NULL. */
client_view *repeats_find(assetd_client *client, const client_request *request);

#endif
