#include "src/assets/derived.h"

#include "base/standard_descriptors.h"
#include "src/assets/assets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each takes a descriptor until the daemon has its bytes. */
enum { MOST_PUBLISHING = 16, PUBLISH_PATIENCE_MS = 5000 };

typedef struct derived_state {
    assetd_client *client;
    client_request *request;
    char *text; /* of its ACQUIRE: the recipe, and then the path */
    uint32_t recipe_bytes;
    list in_publishing;
} derived_state;

static void describe(const client_request *request, message *acquire) {
    const derived_state *state = request->owner_state;
    acquire->text = state->text;
    acquire->acquire.recipe_bytes = state->recipe_bytes;
    if (!list_linked(&state->in_publishing))
        return;
    acquire->acquire.flags |= ACQUIRE_PUBLISH;
    acquire->acquire.version = request->own.version;
    memcpy(&acquire->acquire.offset_bytes, request->own.shape.digest, sizeof(uint64_t));
    memcpy(&acquire->acquire.size_bytes, request->own.shape.digest + 8, sizeof(uint64_t));
}

static void end_publishing(assetd_client *client, client_request *request) {
    derived_state *state = request->owner_state;
    if (!list_linked(&state->in_publishing))
        return;
    list_remove(&state->in_publishing);
    client->publishing_count--;
}

static bool notify(client_request *request, error *error) {
    (void)error;
    assetd_client *client = ((derived_state *)request->owner_state)->client;
    end_publishing(client, request);
    if (request->descriptor >= 0)
        close(request->descriptor);
    request->descriptor = -1;
    if (request->changed)
        client_queue_event(client, &request->change, ASSETD_EVENT_CHANGED);
    else
        client_queue_event(client, &request->outcome,
                           request->status != ASSETD_OK ? ASSETD_EVENT_FAILED
                           : request->is_unbuilt        ? ASSETD_EVENT_NOT_BUILT
                                                        : ASSETD_EVENT_READY);
    return true;
}

static void release(assetd_client *client, client_request *request) {
    end_publishing(client, request);
    free(((derived_state *)request->owner_state)->text);
}

static const request_owner owner = {.state_bytes = sizeof(derived_state),
                                    .describe = describe,
                                    .notify = notify,
                                    .released = release};

static char *join_text(assetd_client *client, const char *path, const char *recipe) {
    char *text = NULL;
    if (client_check_usable(client) != ASSETD_OK ||
        client_check_name(client, path, "the path") != ASSETD_OK ||
        client_check_given(client, recipe, "the recipe") != ASSETD_OK)
        return NULL;
    if (strlen(recipe) + strlen(path) > PROTOCOL_NAME_BYTES)
        client_fail(client, ASSETD_LIMIT,
                    "the path and the recipe have more than the limit of %d bytes together",
                    PROTOCOL_NAME_BYTES);
    else if (asprintf(&text, "%s%s", recipe, path) >= 0)
        return text;
    else
        client_no_memory(client);
    return NULL;
}

assetd_asset assetd_acquire_derived(assetd_client *client, const char *path, const char *recipe,
                                    const assetd_request *options) {
    char *text = join_text(client, path, recipe);
    acquire_spec spec = {.kind = LEASE_DERIVED, .owner = &owner};
    assetd_asset asset = text ? client_acquire(client, &spec, path, options) : (assetd_asset){0};
    client_view *view;
    if (asset.id && client_find(client, asset, &view) == ASSETD_OK) {
        *(derived_state *)view->parent->owner_state =
            (derived_state){client, view->parent, text, .recipe_bytes = (uint32_t)strlen(recipe)};
        return asset;
    }
    free(text);
    if (client)
        client->error_gave_zero = true;
    return asset;
}

/* Returns a descriptor whose bytes nobody can change, or -1. */
static int seal_copy(const char *bytes, size_t size_bytes) {
    int file = above_standard_descriptors(
        memfd_create("assetd-published", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    for (ssize_t done = 0; file >= 0 && size_bytes > 0; bytes += done, size_bytes -= (size_t)done)
        if ((done = write(file, bytes, size_bytes)) < 0)
            break;
    if (file < 0 || (size_bytes == 0 && fcntl(file, F_ADD_SEALS, PUBLISHED_SEALS) == 0))
        return file;
    int code = errno;
    close(file);
    errno = code;
    return -1;
}

static const client_request *oldest_publishing(const assetd_client *client) {
    return CONTAINER_OF(client->publishing.next, derived_state, in_publishing)->request;
}

static bool await(assetd_client *client, const client_request *request) {
    return client->state == CONNECTION_OPEN && !client_is_forked(client) &&
           assetd_wait(client, (assetd_asset){request->own.id}, PUBLISH_PATIENCE_MS) !=
               ASSETD_PENDING &&
           request->status != ASSETD_PENDING;
}

void derived_await_published(assetd_client *client, const client_request *request) {
    if (!request) {
        while (client->publishing_count > 0 && await(client, oldest_publishing(client)))
            continue;
    } else if (request->spec.owner == &owner && request->descriptor >= 0) {
        await(client, request);
    }
}

assetd_status assetd_publish(assetd_client *client, assetd_asset asset, const void *bytes,
                             size_t size) {
    client_view *view;
    assetd_status status = client_check_usable(client);
    if (status != ASSETD_OK || (status = client_find(client, asset, &view)) != ASSETD_OK ||
        (size > 0 && (status = client_check_given(client, bytes, "the result")) != ASSETD_OK))
        return status;
    client_request *request = view->parent;
    if (view_is_member(view) || !request->is_unbuilt)
        return client_fail(client, ASSETD_INVALID,
                           "\"%s\" cannot be published: its status is not ASSETD_NOT_BUILT",
                           view_name(view));
    if (client->publishing_count >= MOST_PUBLISHING)
        await(client, oldest_publishing(client));
    if ((request->descriptor = seal_copy(bytes, size)) < 0)
        return client_fail(client, errno == ENOMEM ? ASSETD_NO_MEMORY : ASSETD_IO,
                           "cannot copy the result for \"%s\": %m", request->name);
    list_append(&client->publishing, &((derived_state *)request->owner_state)->in_publishing);
    client->publishing_count++;
    client_request_replace(client, request);
    outbox_send(client, &client->main, 0);
    waker_update(client);
    return ASSETD_OK;
}
