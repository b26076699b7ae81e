/* A load list is prefetch: the daemon walks it, and opens a lease for each member. It offers each
 * ready member to the client, which can claim it with no round trip (see OFFER in protocol.h).
 *
 * The list's own request holds nothing. It becomes ready when the list has loaded all it can. */
#ifndef REQUESTS_LOAD_LISTS_H
#define REQUESTS_LOAD_LISTS_H

#include "requests/request.h"
#include "socket/connection.h"

/* For a new request of that kind. It starts at the member with the index `first`, or fails. */
void load_list_open(request *own, uint64_t first);

/* The list's own request has a new urgency. */
void load_list_reschedule(struct load_list *list);

/* A list closes in steps, and then ends its own request. Do those before the next message, until
 * this returns true. */
void load_list_close(struct load_list *list);
bool load_lists_close_step(client *client, bool closes_all);

/* For a member's request: the store has news of its lease, or a COPY of it has come. The request
 * may end in either. */
void load_list_notice(request *request);
void load_list_count_copy(request *request);

/* The resolver's `take_back`. */
void load_list_take_back(lease *lease);

/* The game has asked for this, or has copied it. */
void load_lists_note_use(client *client, const request_spec *spec);

/* The client has a new snapshot, or a new namespace. */
void load_lists_use_snapshot(client *client);

/* Does one step of each list that has work. Returns the time when more is due, or NEVER_NS. */
uint64_t load_lists_step(clients *clients);

/* Returns false when the packet is full. */
bool load_lists_write(client *client, connection *connection);

#endif
