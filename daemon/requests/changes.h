/* Finds out whose content has changed, and tells them.
 *
 * Each stale name is looked up once in its namespace, in the background, and each request for it is
 * compared with the result by two numbers. If the version differs, the request has changed. If only
 * the keys do, as when a pack is replaced, sizes and checksums say that the bytes are the same.
 * That is not trusted: the daemon leases the name itself, which compares the bytes, and sees
 * whether it gets the blobs that the request has. */
#ifndef REQUESTS_CHANGES_H
#define REQUESTS_CHANGES_H

#include "requests/request.h"

enum { CHANGES_BATCH = 256 };

typedef struct comparison {
    request_name *name;
    snapshot *snapshot; /* while the name is looked up */
    uint64_t generation;
    set_summary summary;
    bool has_blobs; /* the daemon has leased the name, and so knows `blobs_hash` */
    uint64_t blobs_hash;
    bool trusts_versions; /* in place of that */
    bool needs_blobs;
} comparison;

typedef struct changes {
    clients *clients;
    loop *loop;
    chore chore;
    client own;      /* the daemon's leases */
    request *ending; /* one of those, which has served its purpose */
    uint64_t last_id;

    bool is_looking_up; /* while this is set, the batch is the background thread's */
    task task;
    comparison batch[CHANGES_BATCH];
    size_t count, next;
} changes;

void changes_init(changes *changes, clients *clients, loop *loop);

/* After the background has stopped. */
void changes_free(changes *changes);

/* Sets the comparing going if any name is stale. */
void changes_step(changes *changes);

/* Whether every request has been compared by its numbers. Bytes may still be being compared. */
bool changes_are_told(const changes *changes);

#endif
