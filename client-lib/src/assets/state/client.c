#include "src/assets/state/client.h"

#include "assetd_world.h"

#include <string.h>

assetd_status client_fail(assetd_client *client, assetd_status status, const char *format, ...) {
    if (!client)
        return status;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&client->error, status, format, arguments);
    va_end(arguments);
    client->error_gave_zero = client->index.has_miss = false;
    return status;
}

assetd_status client_fail_with(assetd_client *client, const error *error) {
    return client_fail(client, error->status, "%s", error->text);
}

assetd_status client_no_memory(assetd_client *client) {
    return client_fail(client, ASSETD_NO_MEMORY, "out of memory");
}

const char *assetd_last_error(const assetd_client *client) {
    if (client)
        shared_index_describe_miss((assetd_client *)client);
    return client ? client->error.text : "out of memory: there is no client";
}

assetd_status assetd_last_status(const assetd_client *client) {
    return client ? client->error.status : ASSETD_NO_MEMORY;
}

assetd_status assetd_set_error(assetd_client *client, assetd_status status, const char *message) {
    return client_fail(client, status, "%s", message ? message : "");
}

assetd_status client_check_usable(assetd_client *client) {
    if (!client)
        return ASSETD_NO_MEMORY;
    if (client->state == CONNECTION_NEVER_MADE || client->state == CONNECTION_BROKEN)
        return client_fail_with(client, &client->connection_error);
    if (client_is_forked(client))
        return client_fail(client, ASSETD_INVALID,
                           "this client was made before a fork, and belongs to the parent: fork "
                           "with assetd_fork, or call assetd_connect in the child");
    return ASSETD_OK;
}

assetd_status client_check_given(assetd_client *client, const void *pointer, const char *what) {
    return pointer ? ASSETD_OK : client_fail(client, ASSETD_INVALID, "%s is NULL", what);
}

assetd_status client_check_name(assetd_client *client, const char *name, const char *what) {
    if (name && strnlen(name, PROTOCOL_NAME_BYTES + 1) > PROTOCOL_NAME_BYTES)
        return client_fail(client, ASSETD_LIMIT,
                           "%s \"%.60s...\" is longer than the limit of %d bytes", what, name,
                           PROTOCOL_NAME_BYTES);
    return client_check_given(client, name, what);
}

assetd_status client_check_reserved(assetd_client *client, const uint64_t *words, size_t size_bytes,
                                    const char *what) {
    for (size_t i = 0; i < size_bytes / sizeof *words; i++)
        if (words[i] != 0)
            return client_fail(
                client, ASSETD_INVALID,
                "%s.reserved is not zero: start from a zeroed struct, or use a newer "
                "libassetd than " ASSETD_VERSION,
                what);
    return ASSETD_OK;
}

uint64_t assetd_content_version(const assetd_client *client) {
    const own_part *first = client && client->connected ? client->own.parts : NULL;
    return first && first->flags == ACQUIRE_VERSION ? first->version : 0;
}
