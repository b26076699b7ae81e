/* A namespace: all that a client can ask for by name, and the clients that share it. In the code it
 * is a `space`.
 *
 * The daemon has one of its own. Clients make the others, with their own mounts and manifests, or
 * by keeping a content version. Those last while they have a client.
 *
 * It shares two things with its clients, so that they can answer without asking: the counters,
 * which say whether an answer still holds, and the index of its files. The index is built in the
 * background when a client first wants it. */
#ifndef NAMESPACE_SPACE_H
#define NAMESPACE_SPACE_H

#include "namespace/snapshot.h"
#include "socket/connection.h"

typedef struct space {
    snapshot *snapshot;
    list names; /* that are not stale */
    list clients;
    size_t client_count, ref_count;
    uint64_t id;        /* 0 for the daemon's own */
    bool is_passing;    /* clients have only been in it on their way to another */
    error reload_error; /* of the clients' own parts */
    list *all, in_all;  /* those that clients made, while they have a client */

    int counters_file;
    shared_counters *counters;
    bool has_index; /* of `snapshot`, though `index_file` is -1 if it could not be built */
    int index_file;
    uint64_t index_bytes;
    list waiters;

    background *background;
    task task;
    snapshot *indexing; /* while this is set, `index_file` and `index_bytes` are the task's */
} space;

space *space_retain(space *space);

/* Accepts NULL. */
void space_release(space *space);

/* A client's link. It counts as a reference. */
void space_join(space *space, list *client);
void space_leave(space *space, list *client);

/* Returns false, with errno, if it cannot. */
bool space_send_counters(const space *space, connection *connection);

/* A client that wants the index. list_remove ends its wait. */
typedef struct index_waiter {
    connection *connection;
    bool is_waiting;
    list in_waiters;
} index_waiter;

/* Sends the index if the client waits for it and it is built. Returns false if the client must read
 * first. */
bool space_write_index(space *space, index_waiter *waiter);

/* Fill in the first four fields, and zero the rest. */
typedef struct spaces {
    const settings *settings;
    background *background;
    /* The namespace has a new snapshot. If it is the daemon's, the settings may be new too. */
    void (*published)(void *user, space *space);
    void *user;

    space *own;
    list overlays;
    uint64_t generation, last_id;
} spaces;

/* These make the daemon's own namespace, and an overlay. Each has one reference, and needs a
 * snapshot. */
bool spaces_open(spaces *spaces, error *error);
space *spaces_add(spaces *spaces, error *error);

/* The namespace takes the snapshot over, with the next generation. */
void spaces_publish(spaces *spaces, space *space, snapshot *fresh);

/* Whether limits.namespaces allows a new overlay, for a client that leaves `from`. */
bool spaces_have_room(const spaces *spaces, const space *from, bool is_passing);

#endif
