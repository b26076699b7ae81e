/* A daemon's arena, as this process sees it.
 *
 * A dead daemon's arena lasts as long as any view into it, outside every cap. So that a few views
 * do not pin all of it, pumps count the pages that they need. Once those are few, they are copied,
 * and the copies take the arena's place at the same addresses. Copies are not shared, so all the
 * dead daemon's clients together may copy a quarter of what is committed, each an equal part.
 * Threads that are reading meanwhile see the same bytes throughout. */
#ifndef ASSETS_REQUESTS_MAPPING_H
#define ASSETS_REQUESTS_MAPPING_H

#include "src/assets/requests/request.h"

typedef struct client_mapping client_mapping;

/* Takes `descriptor` over if it succeeds. */
client_mapping *client_mapping_open(int descriptor, uint64_t size_bytes, error *error);

/* The address of an asset, or NULL unless it is aligned, and fits with the zero byte after it. */
const char *client_mapping_bytes(client_mapping *mapping, uint64_t offset, uint64_t size_bytes);

/* A request's views do not change between these two. Detaching what was never attached does
 * nothing.
 */
void client_mapping_attach(client_mapping *mapping, client_request *request);
void client_mapping_detach(assetd_client *client, client_request *request);

/* Makes the client's mapping, if it has one, an old one, which ends with its last request. */
void client_mapping_retire(assetd_client *client);

/* Works on the old mappings: one small step, then more until the deadline. */
void client_mappings_compact(assetd_client *client, uint64_t deadline_ns);

#endif
