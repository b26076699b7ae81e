/* The daemon's index of names for one generation, as this process maps it. The first stat or
 * listing of a generation asks for it. Pumps unmap it, in steps, once the generation has moved.
 * A kept index stays until the next is asked for, so it outlasts its daemon. */
#ifndef ASSETS_STATE_SHARED_INDEX_H
#define ASSETS_STATE_SHARED_INDEX_H

#include "index/index.h"
#include "src/assets/state/outbox.h"

typedef struct shared_index {
    outbox_mark want;
    bool is_kept;        /* see assetd_remember_names */
    bool has_all_mounts; /* it has been current since the last assetd_mount */
    bool asked;          /* its INDEX has yet to come */
    uint64_t generation; /* of the last INDEX, or 0 once that is out of date */
    const char *bytes;   /* NULL if that generation has no index */
    size_t size_bytes;   /* that are still mapped */
    int descriptor;      /* open while `bytes` is set */
    index_reader reader; /* zeroed if the index cannot be used */
    bool has_miss;       /* the client's last error is `missed`, and its text is not made yet */
    asset_path missed;
} shared_index;

/* Returns the index, or NULL if the daemon must be asked. It lasts until the next pump. */
const index_reader *shared_index_get(assetd_client *client);

/* Games probe many paths that are missing, and seldom read why. So the first call makes a miss the
 * last error, and the second finds the near match once the text is wanted. */
assetd_status shared_index_miss(assetd_client *client, const char *path);
void shared_index_describe_miss(assetd_client *client);

/* Takes the descriptor over, which may be -1. */
void shared_index_take(assetd_client *client, const message *message, int descriptor);

/* Whether a pump has pages to unmap. */
bool shared_index_is_due(const assetd_client *client);

/* Unmaps an index that is out of date: one small step, then more until the deadline. */
void shared_index_drop(assetd_client *client, uint64_t deadline_ns);

/* The daemon is gone, or the client ends. */
void shared_index_forget(assetd_client *client);

#endif
