/* One client's parts: its mounts, its manifests and the version that it keeps.
 *
 * On a shared daemon, each change moves the client to the namespace with exactly its parts. Its
 * requests follow in steps, and are then compared with what their names mean there. On a private
 * daemon, the parts of all clients are in the daemon's own namespace, and a mount stays while
 * its client or a forked child of that holds it. */
#ifndef SESSION_OWN_STACK_H
#define SESSION_OWN_STACK_H

#include "requests/cells.h"
#include "session/services.h"

/* Fill in the first four fields, and zero the rest. */
typedef struct own_stack {
    const services *services;
    cells *cells;
    connection *connection;
    index_waiter *index;

    request **parts; /* in the order of the snapshot's. NULL for those that cannot be released */
    size_t count, capacity;
    request *adding;
    mover mover;
    chore moving;
    bool has_counters_unsent;
    origin *returned_list; /* that the client has sent for its next part, or NULL */
    origin *unsent_list;   /* of its newest part, or NULL */
    uint64_t unsent_id;
} own_stack;

/* The request is answered later, unless this fails. */
bool own_stack_add(own_stack *stack, request *request, const message *acquire, error *error);

/* For a forked child that has copies of its parent's requests. False is out of memory. */
bool own_stack_inherit(own_stack *stack, const own_stack *parent);

/* Looks at a descriptor that came with a packet. */
void own_stack_see_descriptor(own_stack *stack, int descriptor);

/* Does nothing unless the request is one of the mounts. */
void own_stack_remove(own_stack *stack, const request *request);

/* Whether the client's next message may take effect. */
bool own_stack_is_settled(const own_stack *stack);

/* Sends a new namespace's counters, and a kept part's list. Returns false if the client must read
 * first. */
bool own_stack_write(own_stack *stack);

void own_stack_close(own_stack *stack);

#endif
