#include "src/assets/pump/query.h"

#include "base/array.h"
#include "src/assets/pump/connection.h"

#include <string.h>

/* Scanning a new mount can take much longer. */
enum { PATIENCES = 3, PATIENCES_WITH_MOUNT = 40 };

uint64_t client_silence_ns(const assetd_client *client) {
    return client->patience_ns *
           (client->local.mounts_outstanding ? PATIENCES_WITH_MOUNT : PATIENCES);
}

static void write_query(assetd_client *client, outbox_mark *unsent) {
    (void)unsent;
    outbox_put(client, &(message){.type = MESSAGE_QUERY,
                                  .text = client->query.argument,
                                  .text_bytes = strlen(client->query.argument),
                                  .query = {.id = client->query.id, .kind = client->query.kind}});
}

void client_query_restore(assetd_client *client) {
    if (!client->query.answer)
        return;
    buffer_clear(client->query.answer);
    client->query.id++;
    client->query.status = ASSETD_PENDING;
    client->query.unsent.write = write_query;
    outbox_enqueue(client, &client->query.unsent);
}

void client_query_receive(assetd_client *client, const message *reply) {
    if (!client->query.answer || reply->outcome.id != client->query.id)
        return;
    if (reply->outcome.status > ASSETD_PENDING) {
        error error;
        message_read_failure(reply, &error);
        client->query.status = client_fail_with(client, &error);
    } else if (!buffer_add(client->query.answer, reply->text, reply->text_bytes)) {
        client->query.status = client_no_memory(client);
    } else {
        client->query.status = (assetd_status)reply->outcome.status;
    }
    if (client->query.status != ASSETD_PENDING)
        client->query.answer = NULL;
}

/* The daemon answers in order, so its answers to earlier requests are progress too. */
static assetd_status await_answer(assetd_client *client, absence too_long) {
    uint64_t heard_ns = stopwatch_now_ns(), lost_ns = NEVER_NS;
    for (;;) {
        uint64_t messages_before = client->messages_taken;
        assetd_status pumped = client_pump_briefly(client);
        if (client->query.status != ASSETD_PENDING)
            return client->query.status;
        if (pumped > ASSETD_PENDING)
            return pumped;
        uint64_t now_ns = stopwatch_now_ns();
        if (pumped == ASSETD_PENDING)
            lost_ns = MIN(lost_ns, now_ns);
        if (pumped == ASSETD_PENDING || client->messages_taken != messages_before)
            heard_ns = now_ns;
        uint64_t silence_ns = client_silence_ns(client);
        uint64_t give_up_ns =
            pumped == ASSETD_PENDING ? lost_ns + client->patience_ns : heard_ns + silence_ns;
        if (now_ns >= give_up_ns)
            client->absence = ABSENCE_WAITED_OUT;
        if (now_ns < give_up_ns && client->absence < too_long)
            client_sleep(client, give_up_ns);
        else if (pumped == ASSETD_PENDING)
            return client_fail(client, ASSETD_NO_DAEMON, "the daemon has not come back: %s",
                               client->connection_error.text);
        else
            return client_fail(client, ASSETD_NO_DAEMON,
                               "the daemon gave no answer in %u s; is it stopped?",
                               (unsigned)(silence_ns / NS_PER_S));
    }
}

assetd_status client_query(assetd_client *client, query_kind kind, const char *argument,
                           absence too_long, buffer *answer) {
    /* A shared daemon may be back, and this query would not wait for the next try. */
    if (client->absence >= too_long && !client->launcher)
        client->retry_ns = 0;
    client->query.kind = kind;
    client->query.argument = argument;
    client->query.answer = answer;
    client_query_restore(client);
    assetd_status status = await_answer(client, too_long);
    client->query.answer = NULL;
    list_remove(&client->query.unsent.in_queue);
    return status;
}
