/* Pool figures change with every spawn, so they wait in a list of their own and go in batches. */
#include "src/link/hold.h"

#define BATCH_NS (100 * NS_PER_MS)

static void write_pool(assetd_client *client, link_unsent *unsent) {
    const link_hold *hold = CONTAINER_OF(unsent, link_hold, pool.unsent);
    if (hold->leased)
        link_put(client, &(message){.type = MESSAGE_POOL,
                                    .pool = {hold->own.id, hold->pool.live, hold->pool.idle,
                                             hold->pool.misses}});
}

void link_pool_report(assetd_client *client, link_hold *hold) {
    hold->pool.reported = true;
    if (list_linked(&hold->pool.unsent.in_queue))
        return;
    hold->pool.unsent.write = write_pool;
    list_append(&client->unsent_pools, &hold->pool.unsent.in_queue);
    link_waker_update(client);
}

void link_pools_flush(assetd_client *client) {
    if (list_empty(&client->unsent_pools))
        return;
    uint64_t now_ns = stopwatch_now_ns();
    if (now_ns < client->pools_due_ns)
        return;
    client->pools_due_ns = now_ns + BATCH_NS;
    for (list *at; (at = list_take(&client->unsent_pools));)
        list_append(&client->queue, at);
}
