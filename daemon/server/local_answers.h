/* What the daemon shares with clients so that they can answer without asking: the counters, which
 * say whether an answer still holds, and the index of the current snapshot's files. The index is
 * built in the background when a client first wants it. */
#ifndef SERVER_LOCAL_ANSWERS_H
#define SERVER_LOCAL_ANSWERS_H

#include "server/connection.h"
#include "server/snapshot.h"

typedef struct local_answers {
    background *background;
    int counters_file;
    shared_counters *counters;
    snapshot *snapshot;

    bool has_index; /* of `snapshot`, though `index_file` is -1 if it could not be built */
    int index_file;
    uint64_t index_bytes;
    list waiters;

    snapshot *indexing; /* while this is set, the rest is the background thread's */
    task task;
    int built_file;
    uint64_t built_bytes;
} local_answers;

/* Close it after a failure too, once the background has stopped. A zeroed one can be closed. */
bool local_answers_open(local_answers *answers, background *background, error *error);
void local_answers_close(local_answers *answers);

/* Moves the generation on. */
void local_answers_use_snapshot(local_answers *answers, snapshot *snapshot, uint64_t most_leases);

void local_answers_count_clients(local_answers *answers, size_t count);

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
