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

space *space_retain(space *space);

/* Accepts NULL. */
void space_release(space *space);

/* A client's link. It counts as a reference. */
void space_join(space *space, list *client);
void space_leave(space *space, list *client);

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
    size_t client_count;
} spaces;

/* These make the daemon's own namespace, and an overlay. Each has one reference, and needs a
 * snapshot. */
bool spaces_open(spaces *spaces, error *error);
space *spaces_add(spaces *spaces, error *error);

/* The namespace takes the snapshot over, with the next generation. */
void spaces_publish(spaces *spaces, space *space, snapshot *fresh);

/* Keeps the counters of every namespace current. */
void spaces_count_clients(spaces *spaces, size_t count);

/* Whether limits.namespaces allows a new overlay, for a client that leaves `from`. */
bool spaces_have_room(const spaces *spaces, const space *from, bool is_passing);

#endif
