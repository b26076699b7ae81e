/* The calls of assetd.h that make, read and end holds. */
#include "src/link/hold.h"

assetd_status link_find(assetd_client *client, assetd_asset asset, link_view **view) {
    if (!client)
        return ASSETD_NO_MEMORY;
    *view = link_handles_find(&client->handles, asset.id);
    if (*view)
        return ASSETD_OK;
    /* Where an earlier failure led here, its text is the one that helps. */
    if (client->state == LINK_UNBORN)
        link_fail_with(client, &client->trouble);
    else if (asset.id != 0)
        link_fail(client, ASSETD_STALE, "stale handle: its hold has ended, or is another client's");
    else if (!client->error_gave_zero)
        link_fail(client, ASSETD_STALE, "a zero handle names no asset");
    return ASSETD_STALE;
}

static assetd_status status_of(assetd_client *client, const link_hold *hold) {
    if (hold->status > ASSETD_PENDING)
        link_fail(client, hold->status, "%s", link_hold_failure(client, hold));
    return hold->status;
}

assetd_status link_find_loaded(assetd_client *client, assetd_asset asset, link_view **view) {
    assetd_status status = link_find(client, asset, view);
    return status != ASSETD_OK ? status : status_of(client, (*view)->holder);
}

static bool is_borrowed(const link_view *view) {
    return view != &view->holder->own;
}

static assetd_status check_request(assetd_client *client, const assetd_request *request) {
    return request ? link_check_reserved(client, request->reserved, sizeof request->reserved,
                                         "assetd_request")
                   : ASSETD_OK;
}

static void schedule(assetd_client *client, link_hold *hold, const assetd_request *request) {
    hold->priority = request ? request->priority : 0;
    hold->deadline_ns =
        request && request->deadline_ms ? stopwatch_now_ns() + request->deadline_ms * NS_PER_MS : 0;
    link_hold_request(client, hold);
}

assetd_asset link_acquire(assetd_client *client, lease_kind kind, const char *name,
                          const assetd_request *request) {
    const char *what = kind == LEASE_ASSET || kind == LEASE_MOUNT ? "the path" : "the name";
    if (link_check_usable(client) == ASSETD_OK &&
        link_check_name(client, name, what) == ASSETD_OK &&
        check_request(client, request) == ASSETD_OK) {
        link_hold *hold = link_hold_create(client, kind, name, 0);
        if (hold) {
            hold->user = request ? request->user : NULL;
            schedule(client, hold, request);
            return (assetd_asset){hold->own.id};
        }
        link_no_memory(client);
    }
    if (client)
        client->error_gave_zero = true;
    return (assetd_asset){0};
}

assetd_asset assetd_acquire(assetd_client *client, const char *path,
                            const assetd_request *request) {
    return link_acquire(client, LEASE_ASSET, path, request);
}

assetd_asset assetd_acquire_group(assetd_client *client, const char *name,
                                  const assetd_request *request) {
    return link_acquire(client, LEASE_GROUP, name, request);
}

assetd_asset assetd_mount(assetd_client *client, const char *path) {
    return link_acquire(client, LEASE_MOUNT, path, NULL);
}

void assetd_release(assetd_client *client, assetd_asset asset) {
    link_view *view;
    if (link_find(client, asset, &view) != ASSETD_OK || is_borrowed(view))
        return;
    if (view->holder->kind == LEASE_CELL)
        link_fail(client, ASSETD_INVALID,
                  "cell \"%s\" belongs to its world: it ends with assetd_cell_confirm",
                  view->holder->name);
    else
        link_hold_release(client, view->holder);
}

assetd_status assetd_reschedule(assetd_client *client, assetd_asset asset,
                                const assetd_request *request) {
    link_view *view;
    assetd_status status = link_find(client, asset, &view);
    if (status == ASSETD_OK)
        status = check_request(client, request);
    if (status == ASSETD_OK && view->holder->status == ASSETD_PENDING)
        schedule(client, view->holder, request);
    return status;
}

static void set_waited(assetd_client *client, link_hold *hold, bool waited) {
    hold->waited = waited;
    link_hold_request(client, hold);
}

assetd_status assetd_wait(assetd_client *client, assetd_asset asset, int timeout_ms) {
    link_view *view;
    assetd_status status = link_find_loaded(client, asset, &view);
    if (status != ASSETD_PENDING)
        return status;
    link_hold *hold = view->holder;
    uint64_t deadline_ns =
        timeout_ms < 0 ? NEVER_NS : stopwatch_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    /* A caller who only looks has not given up its core. */
    if (timeout_ms != 0)
        set_waited(client, hold, true);
    while ((status = link_pump_briefly(client)) <= ASSETD_PENDING &&
           hold->status == ASSETD_PENDING && !link_past(deadline_ns))
        link_sleep(client, deadline_ns);
    if (hold->status != ASSETD_PENDING)
        return status_of(client, hold);
    if (hold->waited) {
        set_waited(client, hold, false);
        link_send(client, 0);
        link_waker_update(client);
    }
    return status > ASSETD_PENDING ? status : ASSETD_PENDING;
}

assetd_status assetd_view(assetd_client *client, assetd_asset asset, const void **data,
                          size_t *size) {
    link_view *view;
    assetd_status status = link_find_loaded(client, asset, &view);
    if (data)
        *data = status == ASSETD_OK ? view->data : NULL;
    if (size)
        *size = status == ASSETD_OK ? view->size_bytes : 0;
    return status;
}

assetd_status assetd_progress(assetd_client *client, assetd_asset asset, uint64_t *done_bytes,
                              uint64_t *total_bytes) {
    link_view *view;
    uint64_t done = 0, total = 0;
    assetd_status status = link_find(client, asset, &view);
    if (status == ASSETD_OK) {
        done = is_borrowed(view) ? view->size_bytes : view->holder->done_bytes;
        total = is_borrowed(view) ? view->size_bytes : view->holder->total_bytes;
        status = status_of(client, view->holder);
    }
    if (done_bytes)
        *done_bytes = done;
    if (total_bytes)
        *total_bytes = total;
    return status;
}

static const char *name_of(const link_view *view) {
    return is_borrowed(view) ? ((const link_member *)view)->path : view->holder->name;
}

assetd_status assetd_member(assetd_client *client, assetd_asset holder, size_t index,
                            const char **path, assetd_asset *member) {
    link_view *view;
    const link_member *found = NULL;
    assetd_status status = link_find_loaded(client, holder, &view);
    if (status == ASSETD_OK) {
        size_t count = is_borrowed(view) ? 0 : view->holder->member_count;
        if (index < count)
            found = view->holder->members[index];
        else
            status = link_fail(client, ASSETD_NOT_FOUND, "\"%s\" has no member %zu: it has %zu",
                               name_of(view), index, count);
    }
    if (path)
        *path = found ? found->path : NULL;
    if (member)
        member->id = found ? found->view.id : 0;
    return status;
}

assetd_status assetd_member_find(assetd_client *client, assetd_asset holder, const char *path,
                                 assetd_asset *member) {
    link_view *view;
    const link_member *found = NULL;
    assetd_status status = link_find_loaded(client, holder, &view);
    if (status == ASSETD_OK)
        status = link_check_given(client, path, "the path");
    if (status == ASSETD_OK) {
        found = is_borrowed(view) ? NULL : link_hold_member(view->holder, path);
        if (!found)
            status = link_fail(client, ASSETD_NOT_FOUND, "\"%s\" did not come with \"%s\"", path,
                               name_of(view));
    }
    if (member)
        member->id = found ? found->view.id : 0;
    return status;
}

static void write_burst(assetd_client *client, link_unsent *unsent) {
    (void)unsent;
    link_put(client, &(message){.type = MESSAGE_BURST, .toggle.on = client->bursting});
}

assetd_status assetd_burst(assetd_client *client, bool on) {
    assetd_status status = link_check_usable(client);
    if (status == ASSETD_OK && client->bursting != on) {
        client->bursting = on;
        client->burst.write = write_burst;
        link_enqueue(client, &client->burst);
    }
    return status;
}
