#include "src/assets/load_list.h"

#include "base/array.h"
#include "src/assets/assets.h"
#include "src/assets/pump/query.h"
#include "src/assets/requests/mapping.h"

#include <stdlib.h>
#include <string.h>

/* The daemon reads a client's messages in order, so the game's own can wait behind this many. */
enum { MOST_PENDING = 512 };
enum { STEPS_PER_CLOCK_READ = 16 };

typedef struct member {
    struct load_list *list;
    const char *record;      /* see QUERY_LOAD_LIST */
    client_request *request; /* or NULL */
    uint64_t round;          /* in which it was asked for, or 0 */
    bool is_used;            /* the game has asked for it */
    list in_list;            /* `pending`, `used` or `spent` */
} member;

typedef struct load_list {
    assetd_client *client;
    client_request *request;
    list in_client;
    pump_task task;

    buffer records;
    member *members;
    size_t member_count, next;
    table by_name;
    list pending;
    list used;  /* kept for the game's repeats, until the next walk */
    list spent; /* to be released: those that failed, and the used ones when a walk starts */
    size_t pending_count, held_count, used_count; /* of the members that have a request */

    /* An answer counts only in its generation of its daemon, so each of those is a new round. */
    uint64_t round, generation, opened_ns;
    bool is_full, has_stopped;
} load_list;

static member **member_of(const client_request *request) {
    return request->owner_state;
}

static void describe_member(const client_request *request, message *acquire) {
    (void)request;
    acquire->acquire.flags |= ACQUIRE_AHEAD;
}

static void move_to(list *head, member *member) {
    list_remove(&member->in_list);
    list_append(head, &member->in_list);
}

static bool notify_member(client_request *request, error *error) {
    (void)error;
    member *member = *member_of(request);
    if (request->changed)
        return true;
    member->list->pending_count--;
    if (request->status != ASSETD_OK)
        move_to(&member->list->spent, member);
    else if (!member->is_used)
        list_remove(&member->in_list);
    return true;
}

static const request_owner member_owner = {
    .state_bytes = sizeof(member *), .describe = describe_member, .notify = notify_member};

static client_request *detach(load_list *list, member *member) {
    client_request *request = member->request;
    member->request = NULL;
    list_remove(&member->in_list);
    list->pending_count -= request->status == ASSETD_PENDING;
    list->used_count -= member->is_used;
    list->held_count--;
    return request;
}

static void release(assetd_client *client, client_request *request) {
    client->load_lists.releases += request->status <= ASSETD_PENDING;
    client_request_release(client, request);
}

static void stop(load_list *list) {
    for (size_t i = 0; i < list->member_count && list->held_count > 0; i++)
        if (list->members[i].request)
            release(list->client, detach(list, &list->members[i]));
    list->has_stopped = true;
    list->task.due_ns = 0;
}

static void schedule(const load_list *list, client_request *request) {
    const client_request *own = list->request;
    request->priority = MAX(own->priority, INT32_MIN + 1) - 1;
    request->deadline_ns = own->deadline_ns;
    request->waited = own->waited && own->status == ASSETD_PENDING;
    client_request_queue(list->client, request);
}

/* The new request goes before the release of the old one, so that no load is cancelled. */
static void ask(load_list *list, member *member) {
    acquire_spec spec = {.form = (asset_form)(member->record[0] - '0'), .owner = &member_owner};
    client_request *request = client_request_create(list->client, &spec, member->record + 1, 0);
    if (!request)
        return;
    *member_of(request) = member;
    schedule(list, request);
    if (member->request)
        release(list->client, detach(list, member));
    member->request = request;
    member->round = list->round;
    list_append(&list->pending, &member->in_list);
    list->pending_count++;
    list->held_count++;
}

static bool is_for_room(assetd_status status) {
    return status == ASSETD_NO_ROOM || status == ASSETD_LIMIT;
}

static void drop_spent(load_list *list) {
    member *spent = CONTAINER_OF(list_take(&list->spent), member, in_list);
    if (is_for_room(spent->request->status)) {
        spent->round = 0;
        list->is_full = true;
    }
    release(list->client, detach(list, spent));
}

static void visit_next(load_list *list) {
    member *member = &list->members[list->next++];
    if (member->is_used || member->round == list->round)
        return;
    if (member->request || list->held_count < list->client->local.counters->most_leases / 2)
        ask(list, member);
    else
        list->is_full = true;
}

/* A walk releases all that the game has used, and then asks for what is missing. A list that
 * ran out of room walks again once the game has used a quarter of what it holds. */
static void rewind_if_due(load_list *list, uint64_t generation) {
    bool is_stale = list->generation != generation || list->opened_ns != list->client->opened_ns;
    bool has_room = list->is_full && list->pending_count == 0 && list_empty(&list->spent) &&
                    list->used_count > list->held_count / 4;
    if (!is_stale && !has_room)
        return;
    list->round += is_stale;
    list->generation = generation;
    list->opened_ns = list->client->opened_ns;
    list->next = 0;
    list->is_full = false;
    list_splice(&list->spent, &list->used);
}

static bool has_more(const load_list *list) {
    return !list->has_stopped && !list->is_full && list->next < list->member_count;
}

static uint64_t run(pump_task *task, uint64_t deadline_ns) {
    load_list *list = CONTAINER_OF(task, load_list, task);
    assetd_client *client = list->client;
    uint64_t generation = local_generation(client);
    if (client->state == CONNECTION_OPEN && !client->local.counters && !client->local.counters_due)
        stop(list);
    /* Waiting for half to arrive keeps the packets few. */
    bool asks = generation != 0 && (task->due_ns == 0 || list->pending_count <= MOST_PENDING / 2);
    for (unsigned count = 1;; count++) {
        if (generation != 0)
            rewind_if_due(list, generation);
        if (!list_empty(&list->spent))
            drop_spent(list);
        else if (asks && has_more(list) && list->pending_count < MOST_PENDING)
            visit_next(list);
        else
            break;
        if (count % STEPS_PER_CLOCK_READ == 0 && deadline_passed(deadline_ns))
            return 0;
    }
    if (list->request->status == ASSETD_PENDING && list->pending_count == 0 && !has_more(list)) {
        list->request->status = ASSETD_OK;
        client_request_announce(client, list->request, ASSETD_EVENT_READY, &client->error);
    }
    return NEVER_NS;
}

static void end_task(pump_task *task) {
    list_remove(&task->in_client);
}

static void reschedule_list(client_request *request) {
    load_list *own = request->owner_state;
    LIST_EACH (at, &own->pending)
        schedule(own, CONTAINER_OF(at, member, in_list)->request);
}

static void release_list(client_request *request) {
    load_list *list = request->owner_state;
    stop(list);
    end_task(&list->task);
    list_remove(&list->in_client);
    table_free(&list->by_name);
    free(list->members);
    buffer_free(&list->records);
}

static const request_owner list_owner = {.state_bytes = sizeof(load_list),
                                         .restores = true,
                                         .write = reschedule_list,
                                         .released = release_list};

static bool has_path(const void *item, const void *path) {
    return strcmp(((const member *)item)->record + 1, path) == 0;
}

static assetd_status read_members(load_list *list) {
    const buffer *records = &list->records;
    size_t count = 0;
    for (size_t at = 0, length; at < records->size_bytes; at += length + 1, count++) {
        length = strlen(records->data + at);
        if (length == 0 || length > PROTOCOL_NAME_BYTES + 1)
            return client_fail(list->client, ASSETD_PROTOCOL,
                               "malformed packet: the load list \"%s\" has a bad path",
                               list->request->name);
    }
    if (!(list->members = malloc((count + 1) * sizeof(member))))
        return client_no_memory(list->client);
    list->member_count = list->next = 0;
    for (const char *record = records->data; count-- > 0; record += strlen(record) + 1) {
        uint64_t hash = hash_text(record + 1) + (uint64_t)(record[0] - '0');
        if (table_find(&list->by_name, hash, has_path, record + 1))
            continue;
        member *added = &list->members[list->member_count++];
        *added = (member){.list = list, .record = record};
        if (!table_add(&list->by_name, hash, added))
            return client_no_memory(list->client);
    }
    return ASSETD_OK;
}

/* If a refused request lacked room, the lists let go of all that they hold, and stop. */
static bool give_way(assetd_client *client, client_request *request, assetd_status status) {
    if (!is_for_room(status) || request->spec.owner == &member_owner)
        return false;
    LIST_EACH (at, &client->load_lists.all)
        stop(CONTAINER_OF(at, load_list, in_client));
    bool helps = request->seen_list_releases != client->load_lists.releases;
    request->seen_list_releases = client->load_lists.releases;
    /* The daemon tries a cell again by itself, and a mount must keep its place. */
    return helps && request->spec.kind != LEASE_CELL && request->spec.kind != LEASE_MOUNT;
}

static assetd_status start(assetd_client *client, client_request *request) {
    load_list *list = request->owner_state;
    *list =
        (load_list){.client = client, .request = request, .task = {.run = run, .end = end_task}};
    list_init(&list->pending);
    list_init(&list->used);
    list_init(&list->spent);
    request->own.data = client_mapping_bytes(NULL, 0, 0);
    assetd_status status = client_query(client, QUERY_LOAD_LIST, request->name, &list->records);
    if (status != ASSETD_OK || (status = read_members(list)) != ASSETD_OK)
        return status;
    client->load_lists.give_way = give_way;
    list_append(&client->load_lists.all, &list->in_client);
    list_append(&client->tasks, &list->task.in_client);
    /* The game may have other things to do before its next pump. */
    list->task.due_ns = run(&list->task, NEVER_NS);
    while (outbox_send(client, NEVER_NS))
        continue;
    waker_update(client);
    return ASSETD_OK;
}

assetd_asset assetd_acquire_load_list(assetd_client *client, const char *name,
                                      const assetd_request *options) {
    acquire_spec spec = {.kind = LEASE_LOAD_LIST, .owner = &list_owner};
    assetd_asset asset = client_acquire(client, &spec, name, options);
    client_view *view;
    if (!asset.id || client_find(client, asset, &view) != ASSETD_OK)
        return asset;
    if (start(client, view->parent) == ASSETD_OK)
        return asset;
    client_request_release(client, view->parent);
    client->error_gave_zero = true;
    return (assetd_asset){0};
}

client_request *load_lists_take(assetd_client *client, const acquire_spec *spec, const char *name) {
    if (list_empty(&client->load_lists.all) || spec->kind != LEASE_ASSET || spec->flags)
        return NULL;
    uint64_t hash = hash_text(name) + spec->form;
    client_request *taken = NULL;
    LIST_EACH (at, &client->load_lists.all) {
        load_list *list = CONTAINER_OF(at, load_list, in_client);
        member *member = table_find(&list->by_name, hash, has_path, name);
        if (!member || member->is_used)
            continue;
        member->is_used = true;
        client_request *request = member->request;
        if (!request)
            continue;
        list->used_count++;
        if (request->status <= ASSETD_PENDING)
            move_to(&list->used, member);
        if (!taken && !spec->owner && request->status == ASSETD_PENDING &&
            member->round == list->round && list->generation == local_generation(client) &&
            memcmp(&request->delivery, &client->delivery, sizeof(delivery)) == 0) {
            taken = detach(list, member);
            taken->spec = *spec;
            taken->waited = false;
            if (taken->lease == LEASE_SENT)
                taken->lease = LEASE_SENT_AHEAD;
            if (list->pending_count == 0)
                list->task.due_ns = 0;
        }
    }
    return taken;
}
