/* A request: one thing that was asked for, the lease behind it, and the bytes that came. */
#ifndef ASSETS_REQUESTS_REQUEST_H
#define ASSETS_REQUESTS_REQUEST_H

#include "src/assets/state/client.h"

/* What a higher layer adds to the requests that it makes. Each function may be NULL. */
typedef struct request_owner {
    size_t state_bytes; /* of `owner_state`, which starts as zeros */
    bool restores;      /* the owner queues the request for a new daemon, when it is ready to */
    bool is_uncounted;  /* against limits.leases */
    void (*describe)(const client_request *request, message *acquire);
    /* It has loaded, failed or changed, and the game gets no event. Failing says that its bytes are
     * malformed. */
    bool (*notify)(client_request *request, error *error);
    void (*requeued)(assetd_client *client, client_request *request); /* for a new daemon */
    /* A forked child has not inherited its lease. This releases it, so it is not asked for again.
     */
    void (*disinherited)(client_request *request);
    void (*dropped)(client_request *request); /* a member, whose DROP is queued */
    void (*released)(assetd_client *client, client_request *request);
} request_owner;

/* What is asked for, beside a name. Zeroed, it is a whole asset's bytes. */
typedef struct acquire_spec {
    lease_kind kind;
    asset_form form;
    uint16_t max_side, linear;         /* of a texture */
    uint16_t flags;                    /* ACQUIRE_BELOW, ACQUIRE_PIN, or those of a range */
    uint64_t offset_bytes, size_bytes; /* of a range */
    const request_owner *owner;        /* or NULL */
} acquire_spec;

/* A view's place in a chain of repeats.h. Zeroed, it is not listed. */
typedef struct repeat_link {
    struct client_view *next, **place;
} repeat_link;

/* The file on disk that a view was read from. Copies of the view share it. */
typedef struct loose_file {
    size_t ref_count;
    uint64_t version;
    char path[];
} loose_file;

/* What a handle names: a request's own bytes, or a member's. */
typedef struct client_view {
    client_request *parent;
    uint64_t id;
    const char *data; /* NULL in a member that was dropped */
    size_t size_bytes;
    uint64_t version;
    asset_shape shape;
    asset_form form;
    uint32_t number; /* a member's place among the MEMBER messages */
    uint64_t hash;   /* of its name, and of where its range starts */
    repeat_link repeat;
    loose_file *file; /* or NULL. A pending request has that of its next MEMBER or READY here */
} client_view;

typedef struct client_member {
    client_view view;
    struct client_member *next_dropped; /* while its DROP is unsent */
    char path[];
} client_member;

/* What the present daemon knows of a request. */
typedef enum lease_stage {
    LEASE_UNSENT, /* nothing, so a release sends nothing */
    LEASE_COPIED, /* nothing yet, but a later COPY or a claim needs its COPY to be sent */
    LEASE_SENT
} lease_stage;

struct client_request {
    client_view own;
    acquire_spec spec;
    delivery delivery;
    assetd_status status;
    char *failure;   /* or NULL: see client_request_failure */
    bool changed;    /* the daemon has said that its content has */
    bool is_unbuilt; /* it is ready with ANSWER_NOT_BUILT */
    list in_client;

    outbox_mark unsent;
    uint64_t daemon_id; /* or 0, when the lease goes by `own.id` */
    lease_stage lease;
    bool waited, no_wait;
    bool is_passing; /* its messages go by the stream socket */
    int32_t priority;
    uint32_t retry_count;
    int descriptor;       /* that goes with its ACQUIRE: its KEPT, what it publishes, or -1 */
    uint64_t deadline_ns; /* or 0 */
    uint64_t done_bytes, total_bytes;
    uint64_t whole_bytes; /* of the asset that a range is a part of */
    uint64_t generation;  /* in which the present daemon answered it, or 0 */

    /* Of a request that was answered from another, until its COPY is sent. */
    struct {
        outbox_mark unsent;
        uint64_t from;
        uint32_t member;
        uint64_t claimed; /* `from`, if that is an offer */
    } copy;

    struct {
        outbox_mark unsent;
        client_member *first;
    } drops;

    client_member **members;
    size_t member_count, member_capacity;
    size_t released_members; /* that the daemon holds until it has the RELEASE */
    uint32_t members_received;
    table members_by_path;
    struct member_block *member_blocks;

    struct client_mapping *mapping; /* once it has loaded */
    list in_mapping;
    size_t counted_views; /* in an old mapping's census */
    size_t placed_views;  /* of which the present daemon has heard */

    void *user;
    queued_event outcome, change;

    void *owner_state;

    char name[];
};

static inline bool client_request_is_sent(const client_request *request) {
    return request->lease == LEASE_SENT;
}

/* What the request, and each of its members, adds to the client's `lease_count`. */
static inline size_t client_request_weight(const client_request *request) {
    return !request->spec.owner || !request->spec.owner->is_uncounted;
}

static inline bool view_is_member(const client_view *view) {
    return view != &view->parent->own;
}

/* A sound's format is the client's to add. */
static inline recipe spec_recipe(const acquire_spec *spec) {
    return recipe_of(spec->form, (delivery){.max_side = spec->max_side, .linear = spec->linear});
}

static inline acquire_spec spec_of_recipe(recipe recipe) {
    return (acquire_spec){
        .form = recipe.form, .max_side = recipe.max_side, .linear = recipe.linear};
}

/* What was asked for, or for a member, what would ask for it alone. */
static inline acquire_spec view_spec(const client_view *view) {
    return view_is_member(view) ? spec_of_recipe(recipe_of(view->form, view->parent->delivery))
                                : view->parent->spec;
}

/* What messages call it. */
static inline uint32_t view_number(const client_view *view) {
    return view_is_member(view) ? view->number : COPY_OWN;
}

static inline const char *view_name(const client_view *view) {
    return view_is_member(view) ? ((const client_member *)view)->path : view->parent->name;
}

/* A pending request that has asked for nothing yet, or NULL when out of memory. With a `daemon_id`
 * it is a lease that the daemon has offered. */
client_request *client_request_create(assetd_client *client, const acquire_spec *spec,
                                      const char *name, uint64_t daemon_id);

/* Ends its handles and views, and tells the daemon if that knows of it. Cannot fail. */
void client_request_release(assetd_client *client, client_request *request);

/* Queues its ACQUIRE, or its present schedule. */
void client_request_queue(assetd_client *client, client_request *request);

/* Asks again for one that has failed, under the same handle. Another failure gives no event. */
void client_request_retry(assetd_client *client, client_request *request, bool no_wait);

/* Makes a ready request pending again, under the same handle. Its next ACQUIRE takes the place of
 * its lease. */
void client_request_replace(assetd_client *client, client_request *request);

/* Makes a new request ready from `source`, a ready view that is the answer to it, and queues its
 * COPY. Out of memory, or if `source` is a revoked offer, it returns false and leaves the request
 * as it was. */
bool client_request_copy(assetd_client *client, client_request *request, client_view *source);

/* Makes a new request hold the bytes of a ready view, and no more. Cannot fail. */
void client_request_pin(assetd_client *client, client_request *request, const client_view *source);

/* Lets go of the bytes of a ready request's member. Cannot fail. */
void client_request_drop(assetd_client *client, client_member *member);

/* The request that the daemon means, or NULL if it was released since. */
client_request *client_request_find(const assetd_client *client, uint64_t id);

const char *client_request_failure(const assetd_client *client, const client_request *request);

/* Takes the daemon's refusal, and its hash of the `content` that failed. If other content could
 * mend the failure, the request asks to hear of some. `cause` is then replaced if this fails. */
bool client_request_fail(assetd_client *client, client_request *request, uint32_t content,
                         error *cause);

/* Tells the game, or its owner, that it has loaded, failed or changed. */
bool client_request_announce(assetd_client *client, client_request *request, assetd_event_kind kind,
                             error *error);

/* An owner's `notify`, for requests that the game does not know of. */
bool client_request_tell_nobody(client_request *request, error *error);

/* Forgets what the lost daemon knew, and queues them for the next one. */
void client_requests_restore(assetd_client *client);

/* In the child of a fork: asks again for the leases that MESSAGE_FORKED leaves out. */
void client_requests_inherit(assetd_client *client);

/* Fails those that are pending, since the connection has broken. */
void client_requests_fail(assetd_client *client);
void client_requests_free(assetd_client *client);

void client_queue_event(assetd_client *client, queued_event *queued, assetd_event_kind kind);

#endif
