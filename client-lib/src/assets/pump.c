#include "src/assets/pump.h"

#include "base/array.h"
#include "src/assets/discard.h"
#include "src/assets/inbox.h"
#include "src/assets/mapping.h"
#include "src/assets/request.h"

#include <poll.h>

bool deadline_passed(uint64_t deadline_ns) {
    return deadline_ns != NEVER_NS && stopwatch_now_ns() >= deadline_ns;
}

/* Each direction gets a turn however small the budget is, so neither starves the other. */
static bool exchange(assetd_client *client, uint64_t deadline_ns) {
    outbox_flush_batch(client);
    for (;;) {
        bool sent = outbox_send(client, deadline_ns);
        inbox_result received = inbox_receive(client, deadline_ns);
        if (received == INBOX_OUT_OF_MEMORY)
            return false;
        bool more = received == INBOX_SOME || (sent && !list_empty(&client->queue));
        if (!more || deadline_passed(deadline_ns))
            return true;
    }
}

/* What they ask for goes out at once, and not a frame later. */
static void run_tasks(assetd_client *client, uint64_t deadline_ns) {
    LIST_EACH (at, &client->tasks) {
        pump_task *task = CONTAINER_OF(at, pump_task, in_client);
        task->due_ns = task->run(task, deadline_ns);
    }
    if (!list_empty(&client->queue))
        outbox_send(client, deadline_ns);
}

assetd_status assetd_pump(assetd_client *client, uint32_t budget_us) {
    if (!client)
        return ASSETD_NO_MEMORY;
    uint64_t deadline_ns = budget_us ? stopwatch_now_ns() + budget_us * NS_PER_US : NEVER_NS;
    if ((client->state == CONNECTION_WAITING || client->state == CONNECTION_GREETING) &&
        !connection_advance(client))
        client_fail_with(client, &client->connection_error);
    bool had_memory = client->state != CONNECTION_OPEN || exchange(client, deadline_ns);
    if (!list_empty(&client->tasks))
        run_tasks(client, deadline_ns);
    if (client->old_mappings_busy)
        client_mappings_compact(client, deadline_ns);
    if (client->index.bytes)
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

assetd_status client_pump_briefly(assetd_client *client) {
    return assetd_pump(client, 1000);
}

static uint64_t connection_due_ns(const assetd_client *client) {
    if (client->old_mappings_busy || shared_index_is_due(client))
        return 0;
    if (client->state == CONNECTION_WAITING)
        return client->retry_ns;
    if (client->state != CONNECTION_OPEN)
        return NEVER_NS;
    if (client->in_cursor < client->in_bytes ||
        (!client->out_blocked && !list_empty(&client->queue)))
        return 0;
    return list_empty(&client->batch) ? NEVER_NS : client->batch_due_ns;
}

uint64_t client_due_ns(const assetd_client *client) {
    uint64_t due_ns = connection_due_ns(client);
    LIST_EACH (at, &client->tasks)
        due_ns = MIN(due_ns, CONTAINER_OF(at, pump_task, in_client)->due_ns);
    return due_ns;
}

/* Always for input too: the daemon stops reading a client that does not read. */
short client_socket_events(const assetd_client *client) {
    if (client->state != CONNECTION_OPEN && client->state != CONNECTION_GREETING)
        return 0;
    return client->out_blocked ? POLLIN | POLLOUT : POLLIN;
}

void client_sleep(assetd_client *client, uint64_t deadline_ns) {
    uint64_t due_ns = client_due_ns(client), now_ns = stopwatch_now_ns();
    uint64_t until_ns = MIN(deadline_ns, due_ns);
    if (until_ns <= now_ns)
        return;
    short events = client_socket_events(client);
    struct pollfd watched = {.fd = events ? client->socket : -1, .events = events};
    struct timespec timeout = stopwatch_timespec(until_ns - now_ns);
    ppoll(&watched, 1, until_ns == NEVER_NS ? NULL : &timeout, NULL);
}
