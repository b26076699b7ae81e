#include "src/assets/local.h"

#include "src/assets/mapping.h"

#include <sys/mman.h>

uint64_t local_generation(const assetd_client *client) {
    const local_state *local = &client->local;
    bool usable = local->counters && !local->mounts_outstanding && client->state == CONNECTION_OPEN;
    return usable ? local->counters->generation : 0;
}

static void write_barrier(assetd_client *client, outbox_mark *unsent) {
    (void)unsent;
    uint64_t id = LOCAL_BARRIER_ID | client->local.barrier_serial;
    outbox_put(client, &(message){.type = MESSAGE_QUERY, .query = {.id = id, .kind = QUERY_STAT}});
}

void local_mounts_changed(assetd_client *client) {
    local_state *local = &client->local;
    local->mounts_outstanding = true;
    local->barrier_serial++;
    local->barrier.write = write_barrier;
    outbox_enqueue(client, &local->barrier);
}

void local_take_barrier(assetd_client *client, const message *reply) {
    if (reply->outcome.id == (LOCAL_BARRIER_ID | client->local.barrier_serial))
        client->local.mounts_outstanding = false;
}

static void unmap_counters(const local_state *local) {
    if (local->counters)
        munmap((void *)local->counters, sizeof *local->counters);
}

void local_take_counters(assetd_client *client, int descriptor) {
    local_state *local = &client->local;
    if (!local_expects_counters(local))
        return;
    unmap_counters(local);
    local->counters = map_shared(descriptor, sizeof(shared_counters));
    local->counters_due = false;
}

void local_forget(assetd_client *client) {
    local_state *local = &client->local;
    unmap_counters(local);
    list_remove(&local->barrier.in_queue);
    *local = (local_state){.barrier_serial = local->barrier_serial};
}
