/* What the daemon shares with clients so that they can answer without asking: the counters, which
 * say whether an answer still holds, and the index of one namespace's files. The index is
 * built in the background when a client first wants it. */
#ifndef NAMESPACE_LOCAL_ANSWERS_H
#define NAMESPACE_LOCAL_ANSWERS_H

#include "namespace/snapshot.h"
#include "socket/connection.h"

typedef struct local_answers local_answers;

local_answers *local_answers_create(background *background, error *error);
void local_answers_destroy(local_answers *answers);

/* Moves the generation on. */
void local_answers_use_snapshot(local_answers *answers, snapshot *snapshot);
void local_answers_set_counts(local_answers *answers, uint64_t most_leases, size_t client_count);

/* Returns false, with errno, if it cannot. */
bool local_answers_send_counters(const local_answers *answers, connection *connection);

/* A client that wants the index. list_remove ends its wait. */
typedef struct index_waiter {
    connection *connection;
    bool is_waiting;
    list in_waiters;
} index_waiter;

/* Sends the index if the client waits for it and it is built. Returns false if the client must read
 * first. */
bool local_answers_write(local_answers *answers, index_waiter *waiter);

#endif
