#include "src/link/hold.h"

#include "base/array.h"
#include "src/link/mapping.h"

#include <stdlib.h>
#include <string.h>

static uint64_t lease_id(const link_hold *hold) {
    return hold->daemon_id ? hold->daemon_id : hold->own.id;
}

static uint32_t remaining_ms(uint64_t deadline_ns) {
    if (deadline_ns == 0)
        return 0;
    uint64_t now_ns = stopwatch_now_ns();
    return deadline_ns <= now_ns ? 1 : (uint32_t)((deadline_ns - now_ns - 1) / NS_PER_MS + 1);
}

static void write_request(assetd_client *client, link_unsent *unsent) {
    link_hold *hold = CONTAINER_OF(unsent, link_hold, unsent);
    message request = {.type = MESSAGE_RESCHEDULE,
                       .acquire = {.id = lease_id(hold),
                                   .kind = (uint16_t)hold->kind,
                                   .world = hold->world,
                                   .priority = hold->priority}};
    if (hold->status == ASSETD_PENDING) {
        request.acquire.flags = hold->waited ? ACQUIRE_WAITED : 0;
        request.acquire.deadline_ms = remaining_ms(hold->deadline_ns);
    } else if (hold->kind != LEASE_MOUNT) {
        request.acquire.flags = ACQUIRE_RESTORED | (hold->leaving ? ACQUIRE_LEAVING : 0);
        request.acquire.version = hold->version;
    }
    if (!hold->leased) {
        request.type = MESSAGE_ACQUIRE;
        request.text = hold->name;
        request.text_bytes = strlen(hold->name);
    }
    hold->leased = true;
    link_put(client, &request);
}

static void free_hold(link_hold *hold) {
    list_remove(&hold->unsent.in_queue);
    list_remove(&hold->in_client);
    free(hold);
}

static void write_release(assetd_client *client, link_unsent *unsent) {
    link_hold *hold = CONTAINER_OF(unsent, link_hold, unsent);
    link_put(client, &(message){.type = MESSAGE_RELEASE, .lease.id = lease_id(hold)});
    free_hold(hold);
}

link_hold *link_hold_create(assetd_client *client, lease_kind kind, const char *name,
                            uint64_t daemon_id) {
    size_t name_bytes = strlen(name) + 1;
    link_hold *hold = malloc(sizeof *hold + name_bytes);
    if (!hold)
        return NULL;
    *hold = (link_hold){.own = {.holder = hold, .id = link_handles_add(&client->handles, hold)},
                        .kind = kind,
                        .status = ASSETD_PENDING,
                        .unsent.write = write_request,
                        .daemon_id = daemon_id,
                        .leased = daemon_id != 0};
    if (!hold->own.id ||
        (daemon_id && !table_add(&client->daemon_ids, hash_number(daemon_id), hold))) {
        if (hold->own.id)
            link_handles_remove(&client->handles, hold->own.id);
        free(hold);
        return NULL;
    }
    memcpy(hold->name, name, name_bytes);
    list_append(&client->holds, &hold->in_client);
    return hold;
}

static void drop_members(assetd_client *client, link_hold *hold) {
    for (size_t i = 0; i < hold->member_count; i++) {
        link_handles_remove(&client->handles, hold->members[i]->view.id);
        free(hold->members[i]);
    }
    free(hold->members);
    table_free(&hold->members_by_path);
    hold->members = NULL;
    hold->member_count = hold->member_capacity = 0;
}

void link_hold_release(assetd_client *client, link_hold *hold) {
    link_mapping_detach(client, hold);
    drop_members(client, hold);
    link_handles_remove(&client->handles, hold->own.id);
    if (hold->daemon_id)
        table_remove(&client->daemon_ids, hash_number(hold->daemon_id), hold);
    list_remove(&hold->outcome.in_events);
    list_remove(&hold->change.in_events);
    list_remove(&hold->pool.unsent.in_queue);
    free(hold->failure);
    if (!hold->leased || client->state != LINK_OPEN) {
        free_hold(hold);
        link_waker_update(client);
        return;
    }
    list_remove(&hold->in_client);
    list_append(&client->released, &hold->in_client);
    hold->unsent.write = write_release;
    link_enqueue(client, &hold->unsent);
}

void link_hold_request(assetd_client *client, link_hold *hold) {
    if (!list_linked(&hold->unsent.in_queue))
        link_enqueue(client, &hold->unsent);
}

link_hold *link_hold_leased(const assetd_client *client, uint64_t id) {
    link_hold *hold;
    if (id & PROTOCOL_DAEMON_ID) {
        hold = table_find(&client->daemon_ids, hash_number(id), NULL, NULL);
    } else {
        const link_view *view = link_handles_find(&client->handles, id);
        hold = view ? view->holder : NULL;
    }
    return hold && hold->leased && lease_id(hold) == id ? hold : NULL;
}

bool link_hold_add_member(assetd_client *client, link_hold *hold, const char *path,
                          const char *data, size_t size_bytes) {
    size_t path_bytes = strlen(path) + 1;
    if (!array_reserve(&hold->members, &hold->member_capacity, hold->member_count + 1,
                       sizeof(link_member *)))
        return false;
    link_member *member = malloc(sizeof *member + path_bytes);
    if (!member)
        return false;
    uint64_t id = link_handles_add(&client->handles, member);
    if (!id || !table_add(&hold->members_by_path, hash_text(path), member)) {
        if (id)
            link_handles_remove(&client->handles, id);
        free(member);
        return false;
    }
    member->view = (link_view){hold, id, data, size_bytes};
    memcpy(member->path, path, path_bytes);
    hold->members[hold->member_count++] = member;
    return true;
}

static bool has_path(const void *member, const void *path) {
    return strcmp(((const link_member *)member)->path, path) == 0;
}

const link_member *link_hold_member(const link_hold *hold, const char *path) {
    return table_find(&hold->members_by_path, hash_text(path), has_path, path);
}

const char *link_hold_failure(const assetd_client *client, const link_hold *hold) {
    if (hold->status <= ASSETD_PENDING)
        return "";
    return hold->failure ? hold->failure : client->trouble.text;
}

bool link_hold_announce(assetd_client *client, link_hold *hold, assetd_event_kind kind,
                        error *error) {
    if (hold->kind == LEASE_CELL)
        return client->layer->cell_news(hold, error);
    link_notify(client, kind == ASSETD_EVENT_CHANGED ? &hold->change : &hold->outcome, kind);
    return true;
}

static void free_released(assetd_client *client) {
    for (list *at; (at = list_take(&client->released));)
        free_hold(CONTAINER_OF(at, link_hold, in_client));
}

/* Mounts go first, since all else is looked up in them. */
void link_holds_restore(assetd_client *client) {
    free_released(client);
    table_free(&client->daemon_ids);
    LIST_EACH (at, &client->holds) {
        link_hold *hold = CONTAINER_OF(at, link_hold, in_client);
        hold->leased = false;
        hold->daemon_id = 0;
        if (hold->status != ASSETD_OK)
            drop_members(client, hold);
        if (hold->kind == LEASE_MOUNT && hold->status <= ASSETD_PENDING)
            link_hold_request(client, hold);
    }
    if (client->bursting)
        link_enqueue(client, &client->burst);
    static const assetd_status order[] = {ASSETD_PENDING, ASSETD_OK};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        LIST_EACH (at, &client->holds) {
            link_hold *hold = CONTAINER_OF(at, link_hold, in_client);
            if (hold->status != order[i] || hold->kind == LEASE_CELL)
                continue;
            link_hold_request(client, hold);
            if (hold->pool.reported)
                link_pool_report(client, hold);
        }
    }
}

void link_holds_fail(assetd_client *client) {
    free_released(client);
    /* Announcing a failed cell can release an older one, but never a later one. */
    LIST_EACH (at, &client->holds) {
        link_hold *hold = CONTAINER_OF(at, link_hold, in_client);
        if (hold->status != ASSETD_PENDING)
            continue;
        hold->status = client->trouble.status;
        link_hold_announce(client, hold, ASSETD_EVENT_FAILED, &client->error);
    }
}

void link_holds_free(assetd_client *client) {
    for (list *at; (at = list_take(&client->holds));)
        link_hold_release(client, CONTAINER_OF(at, link_hold, in_client));
    free_released(client);
    table_free(&client->daemon_ids);
    link_handles_free(&client->handles);
}
