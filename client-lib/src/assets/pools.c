/* Pool figures change with every spawn, so they wait in a list of their own and go in batches. */
#include "src/assets/request.h"

#define BATCH_NS (100 * NS_PER_MS)

static void write_pool(assetd_client *client, outbox_mark *unsent) {
    const client_request *request = CONTAINER_OF(unsent, client_request, pool.unsent);
    if (request->leased)
        outbox_put(client, &(message){.type = MESSAGE_POOL,
                                      .pool = {request->own.id, request->pool.live,
                                               request->pool.idle, request->pool.misses}});
}

void client_pool_report(assetd_client *client, client_request *request) {
    request->pool.reported = true;
    if (list_linked(&request->pool.unsent.in_queue))
        return;
    request->pool.unsent.write = write_pool;
    list_append(&client->unsent_pools, &request->pool.unsent.in_queue);
    waker_update(client);
}

void client_pools_flush(assetd_client *client) {
    if (list_empty(&client->unsent_pools))
        return;
    uint64_t now_ns = stopwatch_now_ns();
    if (now_ns < client->pools_due_ns)
        return;
    client->pools_due_ns = now_ns + BATCH_NS;
    for (list *at; (at = list_take(&client->unsent_pools));)
        list_append(&client->queue, at);
}
