/* What a session has, for the files that share its work. */
#ifndef SESSION_STATE_H
#define SESSION_STATE_H

#include "session/own_stack.h"
#include "session/query.h"

typedef struct session {
    const services *services;
    client client;
    cells cells;
    queries queries;
    index_waiter index;
    own_stack stack;
    bool is_greeted, is_closed;
    bool has_reload_unsent, has_parts_unsent; /* that the daemon's content failed, or its own */

    /* What the next message waits for, beside a query and a request that is starting. */
    chore ending;
    request *released;

    bool wants_stream_socket;
    connection *streams; /* or NULL */

    connection connection; /* last, since most of it stays untouched */
} session;

#endif
