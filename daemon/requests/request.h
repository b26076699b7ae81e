/* The clients, and the life of their requests. A request is a lease as its client knows it.
 *
 * What a client must hear is kept as state on its requests, and not as a queue of messages.
 * answers.h writes that out, only as fast as the client reads. */
#ifndef REQUESTS_REQUEST_H
#define REQUESTS_REQUEST_H

#include "core/lease.h"
#include "load/loader.h"
#include "namespace/names.h"
#include "system/trace.h"

enum { CLIENT_NAME_BYTES = 128 };

typedef struct clients {
    const settings *settings;
    loader *loader;
    store *store;
    background *background;
    trace *trace;
    names names;
    list all, *cursor; /* the cursor is for the report under way */
    size_t count;
    uint64_t last_id;
    list retrying;     /* requests whose files were changing under them */
    list busy_lists;   /* load lists that have work, or wait for room */
    bool has_list_due; /* writing its offers has given one of them work */
    struct {
        table by_name;
        list by_age, undecided;
    } builders; /* see derived.h */
} clients;

typedef struct client {
    clients *clients;
    /* It has requests to hear of, or one has ceased to be starting. */
    void (*wake)(struct client *client);
    space *space; /* in which its names are looked up */
    list in_space;
    list *moving; /* the next request to go to its new namespace, or to its forked child */
    account account;
    table by_id;
    list requests, *cursor;      /* the cursor is for the report under way */
    list unsent, unsent_passing; /* the second is for the stream socket */
    list in_clients;
    list
        listed; /* the lookups of load lists' members, which get room in the order of their start */
    list load_lists;
    size_t load_list_count;
    uint64_t last_offer;
    const struct derivation *blocked_on; /* what it has waited for last, if that still waits */

    uint64_t id;
    pid_t pid;
    uid_t user;
    char name[CLIENT_NAME_BYTES];
    bool burst;
    bool has_call_unsent;
    const char *error; /* how it broke the protocol, or NULL */
} client;

typedef struct request {
    lease lease;
    uint64_t id, created_ns;
    request_name *name;
    struct resolving *resolving; /* until the lease is ready, since it may have to start over */
    path_list *paths;            /* once it is resolved */
    uint64_t seen_admission;     /* its lease's, at its last event */
    uint64_t generation;         /* of the snapshot in which it was resolved */
    set_summary resolved;
    uint64_t whole_bytes; /* of the asset that a range is a part of */
    bool repeats;
    bool restored;   /* the client has the bytes from an earlier daemon, in an old arena */
    bool has_failed; /* it is restored only to hear when asking again could succeed */
    bool changed;
    bool ending;
    uint64_t compared_generation; /* the newest in which it is known not to have changed */

    uint32_t world;                /* a cell's */
    struct move *unmount;          /* of a mount on a private daemon */
    struct derivation *derivation; /* or NULL */
    struct load_list *load_list;   /* that this request stands for */
    /* Of a load list's member. */
    struct {
        struct list_member *member; /* or NULL once it is revoked, and waits for copies */
        uint32_t copies, claims;    /* the claims are known once it is revoked */
    } offer;
    struct {
        bool cell, offer, ready, changed, leave;
        size_t members, path_cursor;
        uint64_t done_bytes, total_bytes;
    } sent;
    struct {
        bool reported;
        uint32_t live, idle;
        uint64_t misses;
    } pool;
    struct {
        unsigned count;
        bool is_pointless; /* the files are as they were when the load failed */
        char *cause;       /* of that failure, while they are looked at */
        uint64_t due_ns;
    } retry;
    list in_client, in_name, in_unsent, in_retrying;
} request;

static inline request *request_of(lease *lease) {
    return CONTAINER_OF(lease, request, lease);
}

static inline client *request_client(const request *request) {
    return CONTAINER_OF(request->lease.account, client, account);
}

static inline lease_kind request_kind(const request *request) {
    return request->name->spec.kind;
}

static inline const char *request_text(const request *request) {
    return request->name->text;
}

void clients_init(clients *clients, const settings *settings, loader *loader,
                  background *background, trace *trace);
void clients_free(clients *clients);

/* Passes the store's events on. Returns whether there were any. */
bool clients_take_events(clients *clients);

/* Retries the requests that are due. Returns the time when more are, or NEVER_NS. */
uint64_t clients_retry(clients *clients);

/* A client that has joined is counted and reported. Free it once its requests have ended. */
void client_init(client *client, clients *clients, void (*wake)(struct client *client));
void client_join(client *client, space *space);
void client_leave(client *client);
void client_free(client *client);

/* New requests are looked up in `to` from now on. The steps bring the client's other requests
 * there, and return true once all have come. */
void client_move(client *client, space *to);
bool client_move_step(client *client);

/* Whether the client's next message may take effect. It waits for the requests that are being
 * looked up or admitted. */
bool client_is_settled(const client *client);

/* The request is idle: acquire its lease, restore it, or make it a copy. NULL is out of memory. */
request *request_create(client *client, uint64_t id, const request_spec *spec, urgency urgency);
request *request_find(const client *client, uint64_t id);
void request_restore(request *request, uint64_t version);

/* Of a ready request, or of the member with that index in its lease. False is out of memory. */
bool request_copy(request *copy, const request *from);
bool request_copy_member(request *copy, const request *from, size_t index);

/* For a forked child's request, once its lease is a whole copy. */
void request_inherit(request *copy, const request *from);

/* The client has something to hear about it. */
void request_tell(request *request);

void request_destroy(request *request);

/* Destroys a request of any size in steps. Returns true once it is gone. */
bool request_destroy_step(request *request);

/* As its lease's `version` and `blobs_hash`, but of the sources if it is for derived data. */
uint64_t request_version(const request *request);
uint64_t request_blobs_hash(const request *request);

/* Has changes.h look at the request, if there has been a reload since it was last compared. */
void request_compare_if_behind(request *request);

/* What resolving.c does for the other files here. */
extern const lease_resolver request_resolver;
void resolving_end(request *request);

/* For derived data whose sources have been looked up. */
origin *resolving_origin(const request *request);
void resolving_admit_sources(request *request);

/* Admits the members that waited only for one that has ended since. */
void resolving_admit_listed(client *client);

#endif
