/* A daemon's arena, as this process sees it.
 *
 * The descriptor comes with a lock on the whole arena, and no daemon frees a page that is locked.
 * Once the arena's daemon is dead, pumps count the views into it, and unlock the parts that have
 * none. Only pumps unlock, so a forked child keeps its bytes when its parent disconnects. */
#ifndef ASSETS_REQUESTS_MAPPING_H
#define ASSETS_REQUESTS_MAPPING_H

#include "src/assets/requests/request.h"

typedef struct client_mapping client_mapping;

/* Takes `descriptor` over if it succeeds, and locks it. No request is sent before that, so
 * whichever daemon answers one still had its own lock when this one began. */
client_mapping *client_mapping_open(int descriptor, uint64_t size_bytes, error *error);

/* The address of an asset, or NULL unless it is aligned, and fits with the zero byte after it. */
const char *client_mapping_bytes(client_mapping *mapping, uint64_t offset, uint64_t size_bytes);

/* A request's views change between these two only by a drop. Detaching what was never attached does
 * nothing.
 */
void client_mapping_attach(client_mapping *mapping, client_request *request);
void client_mapping_detach(assetd_client *client, client_request *request);

/* Empties a member's view. */
void client_mapping_drop(assetd_client *client, client_view *member);

/* Makes the client's mapping, if it has one, an old one, which ends with its last request. */
void client_mapping_retire(assetd_client *client);

/* Sends the old arenas to a new daemon, before any request. */
void client_mappings_announce(assetd_client *client);

/* Follows a restored request's ACQUIRE: says where its views are, for as long as the packet has
 * room. Returns true once it has said that of all. */
bool client_mapping_put_places(assetd_client *client, client_request *request);

/* Unlocks parts of the old mappings: one small step, then more until the deadline. */
void client_mappings_unlock(assetd_client *client, uint64_t deadline_ns);

/* Gives the coming child a lock of its own on each arena. `arena` is its descriptor of the present
 * one, which this takes over, or -1 without a daemon. Fails as a system call does. The second
 * follows in any case, with the result of the fork. */
bool client_mappings_begin_fork(assetd_client *client, int arena);
void client_mappings_end_fork(assetd_client *client, pid_t child);

#endif
