/* A request: one request of the game's, the lease behind it, and the bytes that came. */
#ifndef ASSETS_REQUEST_H
#define ASSETS_REQUEST_H

#include "src/assets/client.h"

typedef struct client_request client_request;

/* What a handle names: a request's own bytes, or a member's. */
typedef struct client_view {
    client_request *parent;
    uint64_t id;
    const char *data;
    size_t size_bytes;
} client_view;

typedef struct client_member {
    client_view view;
    char path[];
} client_member;

struct client_request {
    client_view own;
    lease_kind kind;
    assetd_status status;
    char *failure; /* or NULL, if the connection's trouble is the cause */
    list in_client;

    outbox_mark unsent;
    uint64_t daemon_id; /* or 0, when the lease goes by `own.id` */
    bool leased;        /* the present daemon knows of it */
    bool waited, changed;
    int32_t priority;
    uint64_t deadline_ns; /* or 0 */
    uint64_t done_bytes, total_bytes, version;

    client_member **members;
    size_t member_count, member_capacity;
    table members_by_path;

    struct client_mapping *mapping; /* once it has loaded */
    list in_mapping;
    size_t counted_views; /* in an old mapping's census */

    void *user; /* a cell's is the world layer's */
    queued_event outcome, change;

    struct {
        outbox_mark unsent;
        bool reported;
        uint32_t live, idle;
        uint64_t misses;
    } pool;

    uint32_t world; /* a cell's */
    bool leaving;

    char name[];
};

/* A pending request that has asked for nothing yet, or NULL when out of memory. With a `daemon_id`
 * it is a lease that the daemon has offered. */
client_request *client_request_create(assetd_client *client, lease_kind kind, const char *name,
                                      uint64_t daemon_id);

/* Ends its handles and views, and tells the daemon if that knows of it. Cannot fail. */
void client_request_release(assetd_client *client, client_request *request);

/* Queues its ACQUIRE, or its present schedule. */
void client_request_queue(assetd_client *client, client_request *request);

/* The request that the daemon means, or NULL if it was released since. */
client_request *client_request_find(const assetd_client *client, uint64_t id);

bool client_request_add_member(assetd_client *client, client_request *request, const char *path,
                               const char *data, size_t size_bytes);
const client_member *client_request_member(const client_request *request, const char *path);
const char *client_request_failure(const assetd_client *client, const client_request *request);

/* Tells the game, or the world layer, that it has loaded, failed or changed. */
bool client_request_announce(assetd_client *client, client_request *request, assetd_event_kind kind,
                             error *error);

/* Forgets what the lost daemon knew, and queues all but cells for the next one. */
void client_requests_restore(assetd_client *client);

/* Fails those that are pending, since the connection has broken. */
void client_requests_fail(assetd_client *client);
void client_requests_free(assetd_client *client);

/* assets.c. The first gives ASSETD_OK for any live handle, and the second what assetd_view does. */
assetd_status client_find(assetd_client *client, assetd_asset asset, client_view **view);
assetd_status client_find_loaded(assetd_client *client, assetd_asset asset, client_view **view);
assetd_asset client_acquire(assetd_client *client, lease_kind kind, const char *name,
                            const assetd_request *options);

/* pools.c: marks the request's pool figures as unsent, and queues all such when their time has
 * come.
 */
void client_pool_report(assetd_client *client, client_request *request);
void client_pools_flush(assetd_client *client);

#endif
