#include "src/assets/state/local.h"

#include "base/sparse_map.h"
#include "src/assets/state/client.h"

#include <sys/mman.h>
#include <sys/stat.h>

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

bool shared_has_size(int descriptor, uint64_t size_bytes) {
    struct stat about;
    return size_bytes > 0 && fstat(descriptor, &about) == 0 &&
           (uint64_t)about.st_size >= size_bytes;
}

const void *map_shared(int descriptor, uint64_t size_bytes) {
    if (size_bytes > PTRDIFF_MAX || !shared_has_size(descriptor, size_bytes))
        return NULL;
    return map_sparse((size_t)size_bytes, PROT_READ, MAP_SHARED, descriptor);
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
