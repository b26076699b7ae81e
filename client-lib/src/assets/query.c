#include "src/assets/query.h"

#include "base/array.h"
#include "src/assets/client.h"
#include "src/assets/pump.h"

#include <string.h>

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

static assetd_status await_answer(assetd_client *client) {
    uint64_t give_up_ns = NEVER_NS;
    for (;;) {
        assetd_status pumped = client_pump_briefly(client);
        if (client->query.status != ASSETD_PENDING)
            return client->query.status;
        if (pumped > ASSETD_PENDING)
            return pumped;
        if (pumped == ASSETD_PENDING && give_up_ns == NEVER_NS)
            give_up_ns = stopwatch_now_ns() + client->patience_ns;
        if (pumped == ASSETD_PENDING && deadline_passed(give_up_ns))
            return client_fail(client, ASSETD_NO_DAEMON, "the daemon has not come back: %s",
                               client->connection_error.text);
        client_sleep(client, pumped == ASSETD_PENDING ? give_up_ns : NEVER_NS);
    }
}

static assetd_status ask(assetd_client *client, query_kind kind, const char *argument,
                         buffer *answer) {
    assetd_status status = client_check_usable(client);
    if (status == ASSETD_OK)
        status = client_check_name(client, argument, "the path");
    if (status != ASSETD_OK)
        return status;
    client->query.kind = kind;
    client->query.argument = argument;
    client->query.answer = answer;
    client_query_restore(client);
    status = await_answer(client);
    client->query.answer = NULL;
    list_remove(&client->query.unsent.in_queue);
    return status;
}

static assetd_status read_listing(assetd_client *client, size_t *count) {
    const buffer *listing = &client->listing;
    for (size_t at = 0; at < listing->size_bytes;) {
        listed_entry record;
        size_t left_bytes = listing->size_bytes - at;
        if (left_bytes <= sizeof record)
            return client_fail(client, ASSETD_PROTOCOL, "malformed listing: an entry is cut short");
        memcpy(&record, listing->data + at, sizeof record);
        const char *path = listing->data + at + sizeof record;
        if (record.path_bytes >= left_bytes - sizeof record || path[record.path_bytes] != '\0')
            return client_fail(client, ASSETD_PROTOCOL, "malformed listing: a path does not end");
        if (!array_reserve(&client->entries, &client->entry_capacity, *count + 1,
                           sizeof(assetd_entry)))
            return client_no_memory(client);
        client->entries[(*count)++] = (assetd_entry){
            .path = path, .size_bytes = record.size_bytes, .is_folder = record.is_folder != 0};
        at += sizeof record + record.path_bytes + 1;
    }
    return ASSETD_OK;
}

assetd_status client_query_entries(assetd_client *client, query_kind kind, const char *argument,
                                   const assetd_entry **entries, size_t *count) {
    size_t found = 0;
    /* Not into the last listing, which the argument may be a part of. */
    buffer answer = {0};
    assetd_status status = client_check_given(client, argument, "the path");
    if (status == ASSETD_OK)
        status = ask(client, kind, argument, &answer);
    if (status == ASSETD_OK) {
        buffer_free(&client->listing);
        client->listing = answer;
        status = read_listing(client, &found);
    } else {
        buffer_free(&answer);
    }
    if (entries)
        *entries = status == ASSETD_OK ? client->entries : NULL;
    if (count)
        *count = status == ASSETD_OK ? found : 0;
    return status;
}

assetd_status assetd_stat(assetd_client *client, const char *path, assetd_entry *entry) {
    const assetd_entry *entries;
    size_t count;
    assetd_status status = client_query_entries(client, QUERY_STAT, path, &entries, &count);
    if (status == ASSETD_OK && count != 1)
        status = client_fail(client, ASSETD_PROTOCOL, "malformed listing: %zu entries for one path",
                             count);
    if (entry)
        *entry = status == ASSETD_OK ? entries[0] : (assetd_entry){.path = ""};
    return status;
}

assetd_status assetd_list(assetd_client *client, const char *pattern, const assetd_entry **entries,
                          size_t *count) {
    return client_query_entries(client, QUERY_LIST, pattern, entries, count);
}
