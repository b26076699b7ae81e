/* One client's question that holds nothing: a stat, a listing, a report or the trace. What cannot
 * be answered quickly is answered in the background, or in steps. */
#ifndef SESSION_QUERY_H
#define SESSION_QUERY_H

#include "session/services.h"
#include "socket/connection.h"

/* Fill in the first two fields, and zero the rest. */
typedef struct queries {
    const services *services;
    client *client;
    struct query *current; /* until its answer has been put */
    bool is_tracing;
    uint64_t trace_cursor;
} queries;

/* There must be no current query. False is out of memory. */
bool queries_begin(queries *queries, const message *message);

/* Puts the answer, once there is one. Returns false when the packet is full. */
bool queries_write(queries *queries, connection *connection);

void queries_close(queries *queries);

#endif
