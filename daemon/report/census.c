#include "report/census.h"

#include "base/array.h"
#include "base/text.h"
#include "requests/shortage.h"
#include "system/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How many names are listed for one client, in `status` and in `why`. */
enum { LARGEST_HOLDS = 10, MOST_HOLDERS = 4096 };

/* A look at a request counts 1. */
enum { WORK_A_STEP = 512, ITEM_WORK = 32, SEARCHED_BYTES_A_WORK = 512 };

struct census_taker {
    clients *clients;
    loop *loop;
    chore chore;
    list queue;
    uint64_t serial; /* of the census under way */
    size_t work;

    /* Of the client at the cursor. */
    uint64_t client_id, walk;
    uint64_t leases, waiting, cells;
    room_tally room;
    buffer unconfirmed, pools;
    request_name *ranked[MOST_HOLDERS]; /* largest first: a leak shows as a large count */
    size_t ranked_count, listed_count;
};

static void add_item(census_taker *taker, buffer *items, json_t *item, size_t flags) {
    if (items->size_bytes > 0)
        buffer_add(items, ",", 1);
    buffer_add_json(items, item, JSON_COMPACT | flags);
    json_decref(item);
    taker->work += ITEM_WORK;
}

static json_int_t age_ms(const census_taker *taker, uint64_t since_ns) {
    uint64_t now_ns = taker->clients->store->now_ns;
    return whole((MAX(now_ns, since_ns) - since_ns) / NS_PER_MS);
}

static bool ranks_before(const request_name *a, const request_name *b) {
    uint64_t a_weight = a->tally.count * (a->tally.bytes + 1),
             b_weight = b->tally.count * (b->tally.bytes + 1);
    return a_weight != b_weight ? a_weight > b_weight : strcmp(a->text, b->text) < 0;
}

static void unrank_last(census_taker *taker) {
    request_name *last = taker->ranked[--taker->ranked_count];
    last->tally.is_ranked = false;
    names_release(&taker->clients->names, last);
}

/* A tally only grows, so a name that has dropped out can only return by growing. */
static void rank(census_taker *taker, request_name *name, size_t most) {
    request_name **ranked = taker->ranked;
    if (!name->tally.is_ranked) {
        if (taker->ranked_count == most && !ranks_before(name, ranked[most - 1]))
            return;
        if (taker->ranked_count == most)
            unrank_last(taker);
        ranked[taker->ranked_count++] = names_retain(name);
        name->tally.is_ranked = true;
    }
    size_t at = taker->ranked_count - 1;
    while (ranked[at] != name)
        at--;
    for (; at > 0 && ranks_before(name, ranked[at - 1]); at--)
        ranked[at] = ranked[at - 1];
    ranked[at] = name;
    taker->work += (taker->ranked_count - at) / LARGEST_HOLDS;
}

static void tally(census_taker *taker, const request *request, size_t most) {
    request_name *name = request->name;
    if (name->tally.walk != taker->walk) {
        name->tally.walk = taker->walk;
        name->tally.count = 0;
        name->tally.bytes = request->lease.total_bytes;
        name->tally.oldest_ns = request->created_ns;
    }
    name->tally.count++;
    rank(taker, name, most);
}

/* Returns its index, or SIZE_MAX. */
static size_t find_path(census_taker *taker, path_list *paths, const char *path) {
    if (paths->searched_in == taker->serial)
        return paths->found_at;
    paths->searched_in = taker->serial;
    paths->found_at = SIZE_MAX;
    for (size_t i = 0, cursor = 0; cursor < paths->size_bytes && paths->found_at == SIZE_MAX; i++)
        if (strcmp(path_list_next(paths, &cursor, NULL), path) == 0)
            paths->found_at = i;
    taker->work += paths->size_bytes / SEARCHED_BYTES_A_WORK;
    return paths->found_at;
}

/* Of a restored request's members, only the hashes of their paths are known. */
static bool holds_path(census_taker *taker, const request *request, const char *path) {
    const lease *lease = &request->lease;
    if (!request->restored) {
        size_t index = request->paths ? find_path(taker, request->paths, path) : SIZE_MAX;
        return index != SIZE_MAX && (!lease->dropped_bytes || lease_holds(lease, index));
    }
    bool found = request_kind(request) == LEASE_ASSET && strcmp(request_text(request), path) == 0;
    uint64_t path_hash = hash_text(path);
    for (size_t i = 0; i < lease->ref_count && !found; i++)
        found = lease_holds(lease, i) && lease->refs[i].blob->path_hash == path_hash;
    taker->work += lease->ref_count / ITEM_WORK;
    return found;
}

static uint64_t waited_ns(const census_taker *taker, const lease *lease) {
    return MAX(taker->clients->store->now_ns, lease->wait.since_ns) - lease->wait.since_ns;
}

static void add_room(room_tally *sum, room_tally more) {
    sum->waiters += more.waiters;
    sum->quota_waiters += more.quota_waiters;
    sum->bytes += more.bytes;
    sum->longest_ns = MAX(sum->longest_ns, more.longest_ns);
    sum->left_out_cells += more.left_out_cells;
}

json_t *census_describe_room(const room_tally *room, const lease *first) {
    return json_pack(
        "{sI sI sI sI so sI}", "waiters", whole(room->waiters), "quota_waiters",
        whole(room->quota_waiters), "bytes", whole(room->bytes), "longest_ms",
        whole(room->longest_ns / NS_PER_MS), "first",
        printable_string(first ? request_text(CONTAINER_OF(first, request, lease)) : NULL),
        "left_out_cells", whole(room->left_out_cells));
}

static void count_request(census_taker *taker, const request *request) {
    const cell_state *cell = request->lease.cell;
    taker->leases++;
    taker->waiting += request->lease.state != LEASE_READY && !request->restored;
    taker->cells += request_kind(request) == LEASE_CELL;
    if (list_linked(&request->lease.in_waitlist))
        add_room(&taker->room, (room_tally){.waiters = 1,
                                            .quota_waiters = request->lease.limit != LIMIT_NONE,
                                            .bytes = request->lease.needed_bytes,
                                            .longest_ns = waited_ns(taker, &request->lease)});
    if (cell && cell->phase == CELL_LEAVING)
        add_item(taker, &taker->unconfirmed,
                 json_pack("{so sI}", "name", printable_string(request_text(request)), "waited_ms",
                           age_ms(taker, cell->leaving_ns)),
                 0);
    if (request->pool.reported)
        add_item(taker, &taker->pools,
                 json_pack("{so sI sI sI}", "prefab", printable_string(request_text(request)),
                           "live", whole(request->pool.live), "idle", whole(request->pool.idle),
                           "misses", whole(request->pool.misses)),
                 0);
    tally(taker, request, LARGEST_HOLDS);
}

static const char *const kind_names[] = {"asset", "group", "prefab",
                                         "cell",  "mount", [LEASE_DERIVED] = "derived"};

/* `waiter` is NULL for a cell that is left out. */
static void add_waiter(census_taker *taker, census *census, const client *client,
                       const request *waiter, const error *cause) {
    add_item(taker, &census->waiters,
             json_pack("{sI ss si ss so ss sI sb ss}", "client_id", whole(client->id), "client",
                       client->name, "pid", client->pid, "kind",
                       kind_names[waiter ? request_kind(waiter) : LEASE_CELL], "name",
                       printable_string(waiter ? request_text(waiter) : census->path), "state",
                       waiter ? "waiting" : "left_out", "waited_ms",
                       whole(waiter ? waited_ns(taker, &waiter->lease) / NS_PER_MS : 0), "away",
                       leases_is_away(taker->clients->store, &client->account), "cause",
                       cause->text),
             0);
    taker->work += taker->clients->count;
}

static bool is_about(census_taker *taker, const census *census, const request *request) {
    return ((!census->is_file || request_kind(request) == LEASE_CELL) &&
            strcmp(request_text(request), census->path) == 0) ||
           holds_path(taker, request, census->path);
}

/* Of a client's waiters, only the oldest is explained. */
static void look_for_path(census_taker *taker, census *census, const request *request) {
    if (list_linked(&request->lease.in_waitlist)) {
        if (taker->room.waiters > 0 || !is_about(taker, census, request))
            return;
        error cause;
        shortage_explain_request(request, &cause);
        add_waiter(taker, census, request_client(request), request, &cause);
        taker->room.waiters++;
    } else if (request->lease.ref_count > 0 && is_about(taker, census, request)) {
        tally(taker, request, MOST_HOLDERS);
    }
}

static bool is_left_out(const cell_state *cell) {
    return cell && cell->need.interest == INTEREST_WANTED &&
           (cell->phase == CELL_NEW || cell->phase == CELL_AHEAD || cell->phase == CELL_REFUSED ||
            cell->phase == CELL_LEAVING);
}

static void look_at_worlds(census_taker *taker, census *census, const client *client) {
    LIST_EACH (link, &taker->clients->store->worlds->all) {
        const world *each = CONTAINER_OF(link, world, in_worlds);
        taker->work++;
        if (each->account != &client->account || each->summary.left_out_count == 0)
            continue;
        taker->room.left_out_cells += each->summary.left_out_count;
        const cell_state *cell = census->path ? cell_state_find(each, census->path) : NULL;
        if (!is_left_out(cell))
            continue;
        error cause;
        shortage_explain_cell(cell, &cause);
        add_waiter(taker, census, client, NULL, &cause);
    }
}

static void look_at(census_taker *taker, census *census, const request *request) {
    if (request->lease.state == LEASE_FAILED || request->lease.prefetch || request->ending ||
        request_kind(request) == LEASE_LOAD_LIST)
        return;
    if (!census->path)
        count_request(taker, request);
    else
        look_for_path(taker, census, request);
}

/* Of an asset itself, or of a set's members. */
static const char *name_forms(const request_spec *spec) {
    bool images = spec->delivery.images == ASSETD_DELIVER_DECODED;
    bool sounds = spec->delivery.sounds == ASSETD_DELIVER_DECODED;
    if (spec->kind == LEASE_ASSET || spec->kind >= LEASE_MOUNT)
        return form_name(spec->form);
    if (spec->delivery.images == ASSETD_DELIVER_TEXTURES)
        return sounds ? "texture+sound" : "texture";
    return images && sounds ? "image+sound"
                            : form_name(images   ? FORM_IMAGE
                                        : sounds ? FORM_SOUND
                                                 : FORM_BYTES);
}

static json_t *describe_tally(const census_taker *taker, const request_name *name) {
    return json_pack("{ss ss so sI sI sI}", "kind", kind_names[name->spec.kind], "form",
                     name_forms(&name->spec), "name", printable_string(name->text), "count",
                     whole(name->tally.count), "bytes", whole(name->tally.bytes), "oldest_ms",
                     age_ms(taker, name->tally.oldest_ns));
}

static json_t *describe_holder(const census_taker *taker, const client *client,
                               const request_name *name) {
    json_t *row = json_pack("{sI ss si}", "client_id", whole(client->id), "client", client->name,
                            "pid", client->pid);
    if (json_object_update_new(row, describe_tally(taker, name)) == 0)
        return row;
    json_decref(row);
    return NULL;
}

static void add_array(buffer *out, const char *key, const buffer *items) {
    buffer_printf(out, ",\"%s\":[", key);
    if (items->size_bytes > 0)
        buffer_add(out, items->data, items->size_bytes);
    buffer_add(out, "]", 1);
    out->failed |= items->failed;
}

/* Where the client's names are looked up. */
static json_t *describe_space(const space *space) {
    const snapshot *snapshot = space->snapshot;
    json_t *mounts = json_array(), *manifests = json_array();
    for (const part *at = snapshot->parts; at < snapshot->parts + snapshot->part_count; at++)
        if (at->mounts)
            append_item(&mounts, printable_string(at->text));
    for (text_line line = {.rest = snapshot_own_manifests(snapshot)}; text_next_line(&line);) {
        char name[PROTOCOL_NAME_BYTES + 1];
        snprintf(name, sizeof name, "%.*s", line.size_bytes, line.start);
        append_item(&manifests, printable_string(name));
    }
    char version[VERSION_NAME_BYTES];
    const error *error = &space->reload_error;
    return json_pack("{sI ss? so so so}", "namespace", whole(space->id), "content_version",
                     census_name_version(snapshot, version), "mounts", mounts, "manifests",
                     manifests, "reload_error",
                     printable_string(error->status ? error->text : NULL));
}

const char *census_name_version(const snapshot *snapshot, char name[VERSION_NAME_BYTES]) {
    if (!snapshot->kept_base)
        return NULL;
    snprintf(name, VERSION_NAME_BYTES, "%016" PRIx64, snapshot->parts[0].version);
    return name;
}

static void add_client(census_taker *taker, census *census, const client *client) {
    buffer fields = {0}, largest = {0};
    add_item(taker, &fields,
             json_pack("{sI ss si sI sI sI sI sI sI sb so}", "id", whole(client->id), "name",
                       client->name, "pid", client->pid, "leases", whole(taker->leases),
                       "leased_bytes", whole(client->account.held[TIER_ANY].bytes), "waiting",
                       whole(taker->waiting), "cells", whole(taker->cells), "heap_bytes",
                       whole(account_heap_bytes(&client->account)), "refusals",
                       whole(client->account.refusals), "burst", client->burst, "error",
                       printable_string(client->error)),
             JSON_EMBED);
    const heap_node *first = client->account.waitlist.by_rank.first;
    add_item(taker, &fields,
             json_pack("{so sb}", "room",
                       census_describe_room(&taker->room,
                                            first ? CONTAINER_OF(first, lease, by_rank) : NULL),
                       "away", leases_is_away(taker->clients->store, &client->account)),
             JSON_EMBED);
    add_item(taker, &fields, describe_space(client->space), JSON_EMBED);
    for (size_t i = 0; i < taker->ranked_count; i++)
        add_item(taker, &largest, describe_tally(taker, taker->ranked[i]), 0);
    buffer *out = &census->items;
    out->failed |= fields.failed;
    buffer_printf(out, "%s{%s", out->size_bytes > 0 ? "," : "", fields.data ? fields.data : "");
    add_array(out, "unconfirmed_cells", &taker->unconfirmed);
    add_array(out, "pools", &taker->pools);
    add_array(out, "largest_holds", &largest);
    buffer_add(out, "}", 1);
    buffer_free(&fields);
    buffer_free(&largest);
    census->leases += taker->leases;
    add_room(&census->room, taker->room);
}

static void forget_client(census_taker *taker) {
    while (taker->ranked_count > 0)
        unrank_last(taker);
    buffer_free(&taker->unconfirmed);
    buffer_free(&taker->pools);
    taker->room = (room_tally){0};
    taker->client_id = taker->leases = taker->waiting = taker->cells = taker->listed_count = 0;
}

/* Does one piece of work on the client. Returns true once it is done. */
static bool visit_client(census_taker *taker, census *census, client *client) {
    if (client == census->asker && !census->path)
        return true;
    /* The client before may have left in the middle of its turn. */
    if (taker->client_id != client->id) {
        forget_client(taker);
        taker->client_id = client->id;
        taker->walk++;
        client->cursor = client->requests.next;
        look_at_worlds(taker, census, client);
    }
    if (client->cursor != &client->requests) {
        look_at(taker, census, CONTAINER_OF(client->cursor, request, in_client));
        client->cursor = client->cursor->next;
        return false;
    }
    if (!census->path)
        add_client(taker, census, client);
    else if (taker->listed_count < taker->ranked_count)
        add_item(taker, &census->items,
                 describe_holder(taker, client, taker->ranked[taker->listed_count++]), 0);
    return !census->path || taker->listed_count == taker->ranked_count;
}

void census_cancel(census_taker *taker, census *census) {
    if (taker->queue.next == &census->in_queue) {
        forget_client(taker);
        taker->clients->cursor = NULL;
    }
    list_remove(&census->in_queue);
}

static chore_result step(chore *chore) {
    census_taker *taker = CONTAINER_OF(chore, census_taker, chore);
    clients *clients = taker->clients;
    if (list_empty(&taker->queue))
        return CHORE_DONE;
    census *first = CONTAINER_OF(taker->queue.next, census, in_queue);
    if (!clients->cursor) {
        clients->cursor = clients->all.next;
        taker->serial++;
    }
    for (taker->work = 0; clients->cursor != &clients->all; taker->work++) {
        if (taker->work >= WORK_A_STEP)
            return CHORE_MORE;
        if (visit_client(taker, first, CONTAINER_OF(clients->cursor, client, in_clients)))
            clients->cursor = clients->cursor->next;
    }
    census_cancel(taker, first);
    first->done(first);
    return CHORE_MORE;
}

void census_begin(census_taker *taker, census *census) {
    list_append(&taker->queue, &census->in_queue);
    loop_add_chore(taker->loop, &taker->chore);
}

census_taker *census_taker_create(clients *clients, loop *loop) {
    census_taker *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->clients = clients;
    made->loop = loop;
    made->chore.step = step;
    list_init(&made->queue);
    return made;
}

void census_taker_destroy(census_taker *taker) {
    free(taker);
}
