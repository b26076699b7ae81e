/* What a session has, for the files that share its work. */
#ifndef SESSION_STATE_H
#define SESSION_STATE_H

#include "session/own_stack.h"
#include "session/query.h"

typedef enum fork_stage { FORK_NONE, FORK_ASKED, FORK_COPYING, FORK_COPIED } fork_stage;

/* See fork.h. */
typedef struct forking {
    fork_stage stage;
    uint64_t id;
    chore chore;
    struct session *child;
    int child_end; /* of its socket, or -1 */
    request *copy; /* that is not whole yet, or NULL */
    error failure;
} forking;

typedef struct session {
    const services *services;
    client client;
    cells cells;
    queries queries;
    index_waiter index;
    own_stack stack;
    origin *published; /* that came with the packet, for its ACQUIRE */
    bool is_greeted, is_closed;
    bool lacks_pid; /* it was made for a forked child, which has yet to show itself */
    bool has_reload_unsent, has_parts_unsent; /* that the daemon's content failed, or its own */

    /* What the next message waits for, beside a query and a request that is starting. */
    chore ending;
    request *released;
    forking fork;

    bool wants_stream_socket;
    connection *streams; /* or NULL */

    connection connection; /* last, since most of it stays untouched */
} session;

#endif
