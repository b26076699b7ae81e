#include "src/assets/assets.h"

#include "protocol/recording.h"
#include "src/assets/derived.h"
#include "src/assets/pump/wait.h"
#include "src/assets/requests/members.h"
#include "src/assets/requests/pins.h"
#include "src/assets/requests/repeats.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

assetd_status client_find(assetd_client *client, assetd_asset asset, client_view **view) {
    if (!client)
        return ASSETD_NO_MEMORY;
    *view = handles_find(&client->handles, asset.id);
    if (*view)
        return ASSETD_OK;
    /* Where an earlier failure led here, its text is the one that helps. */
    if (client->state == CONNECTION_NEVER_MADE)
        client_fail_with(client, &client->connection_error);
    else if (asset.id != 0)
        client_fail(client, ASSETD_STALE,
                    "stale handle: its request has ended, or is another client's");
    else if (!client->error_gave_zero)
        client_fail(client, ASSETD_STALE, "a zero handle names no asset");
    return ASSETD_STALE;
}

static assetd_status status_of(assetd_client *client, const client_view *view) {
    const client_request *request = view->parent;
    if (request->is_unbuilt && !view_is_member(view))
        return client_fail(client, ASSETD_NOT_BUILT,
                           "\"%s\" has no such result yet: build it, and call assetd_publish",
                           request->name);
    if (request->status > ASSETD_PENDING)
        client_fail(client, request->status, "%s", client_request_failure(client, request));
    return request->status;
}

assetd_status client_find_loaded(assetd_client *client, assetd_asset asset, client_view **view) {
    assetd_status status = client_find(client, asset, view);
    if (status == ASSETD_OK && view_is_member(*view) && !(*view)->data)
        return client_fail(client, ASSETD_STALE,
                           "\"%s\" was dropped from \"%s\": acquire it to read it again",
                           view_name(*view), (*view)->parent->name);
    return status != ASSETD_OK ? status : status_of(client, *view);
}

static assetd_status find_parent(assetd_client *client, assetd_asset asset, client_view **view) {
    assetd_status status = client_find_loaded(client, asset, view);
    return status == ASSETD_NOT_BUILT ? ASSETD_OK : status;
}

static assetd_status check_options(assetd_client *client, const assetd_request *options) {
    return options ? client_check_reserved(client, options->reserved, sizeof options->reserved,
                                           "assetd_request")
                   : ASSETD_OK;
}

static void schedule(assetd_client *client, client_request *request,
                     const assetd_request *options) {
    request->priority = options ? options->priority : 0;
    request->deadline_ns =
        options && options->deadline_ms ? stopwatch_now_ns() + options->deadline_ms * NS_PER_MS : 0;
    client_request_queue(client, request);
}

static void start(assetd_client *client, client_request *request, const assetd_request *options) {
    request->user = options ? options->user : NULL;
    request->no_wait = options && options->no_wait;
    client_view *held = repeats_find(client, request);
    if (held && client_request_copy(client, request, held))
        return;
    schedule(client, request, options);
    if (request->spec.kind == LEASE_MOUNT) {
        local_mounts_changed(client);
        client->index.has_all_mounts = false;
    }
}

/* One write for each, so that the records of several clients do not mix. */
static void recording_add(assetd_client *client, const acquire_spec *spec, const char *name) {
    if (client->recording < 0 || spec->kind != LEASE_ASSET || spec->flags)
        return;
    record_head head = record_head_of(spec_recipe(spec));
    struct iovec parts[] = {{head.text, strlen(head.text)}, {(char *)name, strlen(name) + 1}};
    if (writev(client->recording, parts, 2) != (ssize_t)(parts[0].iov_len + parts[1].iov_len)) {
        fchmod(client->recording, S_IRUSR);
        close(client->recording);
        client->recording = -1;
    }
}

assetd_asset client_acquire(assetd_client *client, const acquire_spec *spec, const char *name,
                            const assetd_request *options) {
    const char *what =
        spec->kind == LEASE_ASSET || spec->kind == LEASE_MOUNT ? "the path" : "the name";
    if (client_check_usable(client) == ASSETD_OK &&
        client_check_name(client, name, what) == ASSETD_OK &&
        check_options(client, options) == ASSETD_OK) {
        recording_add(client, spec, name);
        client_request *request = client_request_create(client, spec, name, 0);
        if (request) {
            start(client, request, options);
            return (assetd_asset){request->own.id};
        }
        client_no_memory(client);
    }
    if (client)
        client->error_gave_zero = true;
    return (assetd_asset){0};
}

assetd_asset assetd_acquire(assetd_client *client, const char *path,
                            const assetd_request *options) {
    return client_acquire(client, &(acquire_spec){.kind = LEASE_ASSET}, path, options);
}

assetd_asset assetd_acquire_range(assetd_client *client, const char *path, uint64_t offset_bytes,
                                  uint64_t size_bytes, const assetd_request *options) {
    acquire_spec spec = {
        .flags = ACQUIRE_RANGE, .offset_bytes = offset_bytes, .size_bytes = size_bytes};
    return client_acquire(client, &spec, path, options);
}

assetd_asset assetd_acquire_group(assetd_client *client, const char *name,
                                  const assetd_request *options) {
    return client_acquire(client, &(acquire_spec){.kind = LEASE_GROUP}, name, options);
}

void assetd_release(assetd_client *client, assetd_asset asset) {
    client_view *view;
    if (client_find(client, asset, &view) != ASSETD_OK || view_is_member(view))
        return;
    derived_await_published(client, view->parent);
    if (view->parent->spec.kind == LEASE_CELL)
        client_fail(client, ASSETD_INVALID,
                    "cell \"%s\" belongs to its world: it ends with assetd_cell_confirm",
                    view->parent->name);
    else
        client_request_release(client, view->parent);
}

assetd_status assetd_reschedule(assetd_client *client, assetd_asset asset,
                                const assetd_request *options) {
    client_view *view;
    assetd_status status = client_find(client, asset, &view);
    if (status == ASSETD_OK)
        status = check_options(client, options);
    if (status == ASSETD_OK && view->parent->status == ASSETD_PENDING)
        schedule(client, view->parent, options);
    return status;
}

typedef struct request_waiter {
    waiter waiter;
    assetd_client *client;
    client_request *request;
} request_waiter;

static turn request_turn(waiter *waiter) {
    const request_waiter *own = CONTAINER_OF(waiter, request_waiter, waiter);
    return own->request->status == ASSETD_PENDING ? TURN_DAEMON : TURN_NOBODY;
}

static void set_waited(waiter *waiter, bool waited) {
    const request_waiter *own = CONTAINER_OF(waiter, request_waiter, waiter);
    if (own->request->status != ASSETD_PENDING || own->request->waited == waited)
        return;
    own->request->waited = waited;
    client_request_queue(own->client, own->request);
}

assetd_status assetd_wait(assetd_client *client, assetd_asset asset, int timeout_ms) {
    client_view *view;
    assetd_status status = client_find_loaded(client, asset, &view);
    if (status != ASSETD_PENDING)
        return status;
    request_waiter own = {
        {.whose_turn = request_turn, .set_waited = set_waited}, client, view->parent};
    status = waiter_wait(&own.waiter, client, timeout_ms);
    return own.request->status == ASSETD_PENDING ? status : status_of(client, view);
}

assetd_status assetd_view(assetd_client *client, assetd_asset asset, const void **data,
                          size_t *size) {
    client_view *view;
    assetd_status status = client_find_loaded(client, asset, &view);
    if (data)
        *data = status == ASSETD_OK ? view->data : NULL;
    if (size)
        *size = status == ASSETD_OK ? view->size_bytes : 0;
    return status;
}

/* A request's version is the sum of its own file's and its members'. */
assetd_status assetd_file_version(assetd_client *client, assetd_asset asset, uint64_t *version,
                                  uint64_t *file_bytes) {
    client_view *view;
    uint64_t own = 0, size_bytes = 0;
    assetd_status status = client_find_loaded(client, asset, &view);
    if (status == ASSETD_OK) {
        const client_request *request = view->parent;
        own = view->version;
        for (size_t i = 0; !view_is_member(view) && i < request->member_count; i++)
            own -= request->members[i]->view.version;
        size_bytes = request->spec.flags & ACQUIRE_RANGE ? request->whole_bytes : view->size_bytes;
    }
    if (version)
        *version = own;
    if (file_bytes)
        *file_bytes = size_bytes;
    return status;
}

assetd_status assetd_progress(assetd_client *client, assetd_asset asset, uint64_t *done_bytes,
                              uint64_t *total_bytes) {
    client_view *view;
    uint64_t done = 0, total = 0;
    assetd_status status = client_find(client, asset, &view);
    if (status == ASSETD_OK) {
        done = view_is_member(view) ? view->size_bytes : view->parent->done_bytes;
        total = view_is_member(view) ? view->size_bytes : view->parent->total_bytes;
        status = client_find_loaded(client, asset, &view);
    }
    if (done_bytes)
        *done_bytes = done;
    if (total_bytes)
        *total_bytes = total;
    return status;
}

assetd_status assetd_member(assetd_client *client, assetd_asset parent, size_t index,
                            const char **path, assetd_asset *member) {
    client_view *view;
    const client_member *found = NULL;
    assetd_status status = find_parent(client, parent, &view);
    if (status == ASSETD_OK) {
        size_t count = view_is_member(view) ? 0 : view->parent->member_count;
        if (index < count)
            found = view->parent->members[index];
        else
            status = client_fail(client, ASSETD_NOT_FOUND, "\"%s\" has no member %zu: it has %zu",
                                 view_name(view), index, count);
    }
    if (path)
        *path = found ? found->path : NULL;
    if (member)
        member->id = found ? found->view.id : 0;
    return status;
}

assetd_status assetd_member_find(assetd_client *client, assetd_asset parent, const char *path,
                                 assetd_asset *member) {
    client_view *view;
    const client_member *found = NULL;
    assetd_status status = find_parent(client, parent, &view);
    if (status == ASSETD_OK)
        status = client_check_given(client, path, "the path");
    if (status == ASSETD_OK) {
        found = view_is_member(view) ? NULL : members_find(view->parent, path);
        if (!found)
            status = client_fail(client, ASSETD_NOT_FOUND, "\"%s\" did not come with \"%s\"", path,
                                 view_name(view));
    }
    if (member)
        member->id = found ? found->view.id : 0;
    return status;
}

assetd_status assetd_member_drop(assetd_client *client, assetd_asset member) {
    client_view *view;
    assetd_status status = client_find(client, member, &view);
    if (status != ASSETD_OK)
        return status;
    if (!view_is_member(view))
        return client_fail(client, ASSETD_INVALID,
                           "\"%s\" is a request of its own: only a member can be dropped",
                           view_name(view));
    if (view->data)
        client_request_drop(client, CONTAINER_OF(view, client_member, view));
    return ASSETD_OK;
}

const char *assetd_path(assetd_client *client, assetd_asset asset) {
    client_view *view;
    return client_find(client, asset, &view) == ASSETD_OK ? view_name(view) : NULL;
}

assetd_status assetd_pin(assetd_client *client, assetd_asset asset, assetd_pinned **pin) {
    if (!pin)
        return client_check_given(client, pin, "the place for the pin");
    *pin = NULL;
    client_view *view;
    assetd_status status = client_find_loaded(client, asset, &view);
    return status == ASSETD_OK ? pins_add(client, view, pin) : status;
}

bool assetd_next_event(assetd_client *client, assetd_event *event) {
    if (!client || client_check_given(client, event, "the place for the event") != ASSETD_OK)
        return false;
    list *oldest = list_take(&client->events);
    if (!oldest)
        return false;
    queued_event *queued = CONTAINER_OF(oldest, queued_event, in_events);
    *event = (assetd_event){.kind = queued->kind, .name = "", .message = ""};
    if (queued == &client->reload_failed) {
        event->status = client->reload_error.status;
        event->message = client->reload_error.text;
    } else if (queued != &client->reconnected) {
        const client_request *request = queued->kind == ASSETD_EVENT_CHANGED
                                            ? CONTAINER_OF(queued, client_request, change)
                                            : CONTAINER_OF(queued, client_request, outcome);
        event->status = request->is_unbuilt ? ASSETD_NOT_BUILT : request->status;
        event->asset.id = request->own.id;
        event->user = request->user;
        event->name = request->name;
        event->message = client_request_failure(client, request);
    }
    return true;
}

static void write_burst(assetd_client *client, outbox_mark *unsent) {
    (void)unsent;
    outbox_put(client, &(message){.type = MESSAGE_BURST, .toggle.on = client->bursting});
}

assetd_status assetd_burst(assetd_client *client, bool on) {
    assetd_status status = client_check_usable(client);
    if (status == ASSETD_OK && client->bursting != on) {
        client->bursting = on;
        client->burst.write = write_burst;
        outbox_enqueue(client, &client->burst);
    }
    return status;
}
