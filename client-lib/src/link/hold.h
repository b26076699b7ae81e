/* A hold: one request of the game's, the lease behind it, and the bytes that came. */
#ifndef LINK_HOLD_H
#define LINK_HOLD_H

#include "src/link/client.h"

typedef struct link_hold link_hold;

/* What a handle names: a hold's own bytes, or a member's. */
typedef struct link_view {
    link_hold *holder;
    uint64_t id;
    const char *data;
    size_t size_bytes;
} link_view;

typedef struct link_member {
    link_view view;
    char path[];
} link_member;

struct link_hold {
    link_view own;
    lease_kind kind;
    assetd_status status;
    char *failure; /* or NULL, if the link's trouble is the cause */
    list in_client;

    link_unsent unsent;
    uint64_t daemon_id; /* or 0, when the lease goes by `own.id` */
    bool leased;        /* the present daemon knows of it */
    bool waited, changed;
    int32_t priority;
    uint64_t deadline_ns; /* or 0 */
    uint64_t done_bytes, total_bytes, version;

    link_member **members;
    size_t member_count, member_capacity;
    table members_by_path;

    struct link_mapping *mapping; /* once it has loaded */
    list in_mapping;
    size_t counted_views; /* in an old mapping's census */

    void *user; /* a cell's is the world layer's */
    link_notice outcome, change;

    struct {
        link_unsent unsent;
        bool reported;
        uint32_t live, idle;
        uint64_t misses;
    } pool;

    uint32_t world; /* a cell's */
    bool leaving;

    char name[];
};

/* A pending hold that has asked for nothing yet, or NULL when out of memory. With a `daemon_id` it
 * is a lease that the daemon has offered. */
link_hold *link_hold_create(assetd_client *client, lease_kind kind, const char *name,
                            uint64_t daemon_id);

/* Ends its handles and views, and tells the daemon if that knows of it. Cannot fail. */
void link_hold_release(assetd_client *client, link_hold *hold);

/* Queues its ACQUIRE, or its present schedule. */
void link_hold_request(assetd_client *client, link_hold *hold);

/* The hold that the daemon means, or NULL if it was released since. */
link_hold *link_hold_leased(const assetd_client *client, uint64_t id);

bool link_hold_add_member(assetd_client *client, link_hold *hold, const char *path,
                          const char *data, size_t size_bytes);
const link_member *link_hold_member(const link_hold *hold, const char *path);
const char *link_hold_failure(const assetd_client *client, const link_hold *hold);

/* Tells the game, or the world layer, that it has loaded, failed or changed. */
bool link_hold_announce(assetd_client *client, link_hold *hold, assetd_event_kind kind,
                        error *error);

/* Forgets what the lost daemon knew, and queues all but cells for the next one. */
void link_holds_restore(assetd_client *client);

/* Fails those that are pending, since the link has broken. */
void link_holds_fail(assetd_client *client);
void link_holds_free(assetd_client *client);

/* assets.c. The first gives ASSETD_OK for any live handle, and the second what assetd_view does. */
assetd_status link_find(assetd_client *client, assetd_asset asset, link_view **view);
assetd_status link_find_loaded(assetd_client *client, assetd_asset asset, link_view **view);
assetd_asset link_acquire(assetd_client *client, lease_kind kind, const char *name,
                          const assetd_request *request);

/* pools.c: marks the hold's pool figures as unsent, and queues all such when their time has come.
 */
void link_pool_report(assetd_client *client, link_hold *hold);
void link_pools_flush(assetd_client *client);

#endif
