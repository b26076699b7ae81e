/* assetd_pump: one turn of everything that the client has to do. */
#include "src/assets/pump/connection.h"
#include "src/assets/pump/inbox.h"
#include "src/assets/requests/mapping.h"
#include "src/assets/requests/pins.h"

/* Each direction gets a turn however small the budget is, so neither starves the other. */
static bool exchange(assetd_client *client, channel *channel, uint64_t deadline_ns) {
    for (;;) {
        bool sent = outbox_send(client, channel, deadline_ns);
        inbox_result received = inbox_receive(client, channel, deadline_ns);
        if (received == INBOX_OUT_OF_MEMORY)
            return false;
        bool more = received == INBOX_SOME || (sent && !list_empty(&channel->queue));
        if (!more || deadline_passed(deadline_ns))
            return true;
    }
}

static bool exchange_all(assetd_client *client, uint64_t deadline_ns) {
    outbox_flush_batch(client);
    return (client->streams.socket < 0 || exchange(client, &client->streams, deadline_ns)) &&
           exchange(client, &client->main, deadline_ns);
}

/* What they ask for goes out at once, and not a frame later. */
static void run_tasks(assetd_client *client, uint64_t deadline_ns) {
    client->is_blocked = false;
    LIST_EACH (at, &client->tasks)
        client->is_blocked |= CONTAINER_OF(at, pump_task, in_client)->is_wait;
    LIST_EACH (at, &client->tasks) {
        pump_task *task = CONTAINER_OF(at, pump_task, in_client);
        task->due_ns = task->run(task, deadline_ns);
    }
    outbox_send(client, &client->streams, deadline_ns);
    if (!list_empty(&client->main.queue))
        outbox_send(client, &client->main, deadline_ns);
}

assetd_status assetd_pump(assetd_client *client, uint32_t budget_us) {
    if (!client || client_is_forked(client))
        return client_check_usable(client);
    uint64_t deadline_ns = budget_us ? stopwatch_now_ns() + budget_us * NS_PER_US : NEVER_NS;
    pins_collect(client, deadline_ns);
    if ((client->state == CONNECTION_WAITING || client->state == CONNECTION_GREETING) &&
        !connection_advance(client))
        client_fail_with(client, &client->connection_error);
    bool had_memory = client->state != CONNECTION_OPEN || exchange_all(client, deadline_ns);
    if (!list_empty(&client->tasks))
        run_tasks(client, deadline_ns);
    if (client->old_mappings_busy)
        client_mappings_unlock(client, deadline_ns);
    if (client->index.bytes && !client->index.is_kept)
        shared_index_drop(client, deadline_ns);
    if (client->discard.descriptor >= 0)
        client_discard_send(client);
    waker_update(client);
    if (!had_memory)
        return client_no_memory(client);
    if (client->state == CONNECTION_WAITING || client->state == CONNECTION_GREETING)
        return ASSETD_PENDING;
    return client_check_usable(client);
}
