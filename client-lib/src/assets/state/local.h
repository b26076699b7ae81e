/* When a client may answer by itself. The daemon shares a generation, which rises with each change
 * to the mounts or the manifests. What it said in one generation holds until the next.
 *
 * The client's own mount or unmount may not have reached the daemon yet. So a question follows
 * each, and nothing is answered locally until its reply shows that the generation covers them.
 * On a shared daemon each moves the client to another namespace, whose counters come first. */
#ifndef ASSETS_STATE_LOCAL_H
#define ASSETS_STATE_LOCAL_H

#include "src/assets/state/outbox.h"

/* Set in the ids of those questions. */
#define LOCAL_BARRIER_ID (UINT64_C(1) << 62)

typedef struct local_state {
    const shared_counters *counters; /* or NULL */
    bool counters_due;
    outbox_mark barrier;
    uint64_t barrier_serial;
    bool mounts_outstanding;
} local_state;

static inline bool local_expects_counters(const local_state *local) {
    return local->counters_due || local->mounts_outstanding;
}

/* Returns the present generation, or 0 if every question must go to the daemon. */
uint64_t local_generation(const assetd_client *client);

/* Call after queuing a mount or an unmount. */
void local_mounts_changed(assetd_client *client);
void local_take_barrier(assetd_client *client, const message *reply);

/* Without a usable descriptor, the client goes on asking the daemon. The caller closes it. */
void local_take_counters(assetd_client *client, int descriptor);

/* The daemon is gone, or the client ends. */
void local_forget(assetd_client *client);

/* Maps a daemon's shared memory for reading. Returns NULL if that fails, or if it is smaller. */
const void *map_shared(int descriptor, uint64_t size_bytes);
bool shared_has_size(int descriptor, uint64_t size_bytes);

#endif
