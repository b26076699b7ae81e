#include "src/assets/state/shared_index.h"

#include "src/assets/state/client.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A multiple of every page size. */
enum { STEP_BYTES = 1 << 20 };

static void write_want(assetd_client *client, outbox_mark *unsent) {
    (void)unsent;
    outbox_put(client, &(message){.type = MESSAGE_WANT_INDEX});
}

const index_reader *shared_index_get(assetd_client *client) {
    shared_index *index = &client->index;
    uint64_t generation = local_generation(client);
    if (generation == 0)
        return NULL;
    if (index->generation == generation) {
        index->has_all_mounts = true;
        return index->reader.count > 0 ? &index->reader : NULL;
    }
    if (index->is_kept)
        shared_index_drop(client, NEVER_NS);
    if (!index->asked && !index->bytes) {
        index->asked = true;
        index->want.write = write_want;
        outbox_enqueue(client, &index->want);
    }
    return NULL;
}

assetd_status shared_index_miss(assetd_client *client, const char *path) {
    memcpy(client->index.missed, path, strlen(path) + 1);
    client->index.has_miss = true;
    client->error_gave_zero = false;
    return client->error.status = ASSETD_NOT_FOUND;
}

void shared_index_describe_miss(assetd_client *client) {
    if (client->index.has_miss && client->error.status == ASSETD_NOT_FOUND)
        index_describe_miss(&client->index.reader, client->index.missed, &client->error);
    client->index.has_miss = false;
}

void shared_index_take(assetd_client *client, const message *message, int descriptor) {
    shared_index *index = &client->index;
    bool wanted = index->asked;
    if (wanted) {
        index->asked = false;
        index->generation = message->index.generation;
        index->has_all_mounts = index->generation == local_generation(client);
        index->bytes = map_shared(descriptor, message->index.size_bytes);
        index->size_bytes = index->bytes ? (size_t)message->index.size_bytes : 0;
        index->descriptor = descriptor;
        index_open(&index->reader, index->bytes, index->size_bytes);
    }
    if (wanted && !index->is_kept && index_is_covered(&index->reader)) {
        index_close(&index->reader);
        munmap((void *)index->bytes, index->size_bytes);
        index->bytes = NULL;
        index->size_bytes = 0;
    }
    if (descriptor >= 0 && !(wanted && index->bytes))
        close(descriptor);
}

static bool is_out_of_date(const assetd_client *client) {
    const shared_counters *counters = client->local.counters;
    return client->index.bytes && (!counters || client->index.generation == 0 ||
                                   counters->generation != client->index.generation);
}

bool shared_index_is_due(const assetd_client *client) {
    return client->index.size_bytes > 0 && !client->index.is_kept && is_out_of_date(client);
}

void shared_index_drop(assetd_client *client, uint64_t deadline_ns) {
    shared_index *index = &client->index;
    if (!is_out_of_date(client))
        return;
    index->generation = 0;
    shared_index_describe_miss(client);
    index_close(&index->reader);
    while (index->size_bytes > 0) {
        size_t kept_bytes = (index->size_bytes - 1) / STEP_BYTES * STEP_BYTES;
        munmap((void *)(index->bytes + kept_bytes), index->size_bytes - kept_bytes);
        index->size_bytes = kept_bytes;
        if (kept_bytes > 0 && deadline_passed(deadline_ns))
            return;
    }
    /* An arena's descriptor that is waiting there would be closed in this frame. */
    if (client->discard.descriptor < 0) {
        client_discard(client, index->descriptor);
        index->bytes = NULL;
    }
}

void shared_index_forget(assetd_client *client) {
    list_remove(&client->index.want.in_queue);
    client->index.asked = false;
    client->index.generation = 0;
}
