/* A namespace: all that a client can ask for by name, and the clients that share it. In the code it
 * is a `space`.
 *
 * The daemon has one of its own. Clients make the others, with their own mounts and manifests, or
 * by keeping a content version. Those last while they have a client. */
#ifndef NAMESPACE_SPACE_H
#define NAMESPACE_SPACE_H

#include "namespace/local_answers.h"

typedef struct space {
    snapshot *snapshot;
    local_answers *answers;
    list names; /* that are not stale */
    list clients;
    size_t client_count, ref_count;
    uint64_t id;        /* 0 for the daemon's own */
    bool is_passing;    /* clients have only been in it on their way to another */
    error reload_error; /* of the clients' own parts */
    list *all, in_all;  /* those that clients made, while they have a client */
} space;

/* It has one reference, and needs a snapshot. `all` is NULL for the daemon's own. */
space *space_create(uint64_t id, list *all, background *background, error *error);
space *space_retain(space *space);

/* Accepts NULL. */
void space_release(space *space);

/* Takes over the reference to a published snapshot. */
void space_use_snapshot(space *space, snapshot *snapshot);

/* A client's link. It counts as a reference. */
void space_join(space *space, list *client);
void space_leave(space *space, list *client);

#endif
