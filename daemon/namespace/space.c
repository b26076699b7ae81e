#include "namespace/space.h"

#include "base/array.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void build_index(task *task) {
    space *space = CONTAINER_OF(task, struct space, task);
    error ignored;
    space->index_file = catalog_share(space->indexing->catalog, &space->index_bytes, &ignored);
}

static void drop_index(space *space) {
    if (space->has_index && space->index_file >= 0)
        background_close(space->background, space->index_file);
    space->has_index = false;
}

static void take_index(task *task) {
    space *space = CONTAINER_OF(task, struct space, task);
    space->has_index = true;
    if (space->indexing != space->snapshot)
        drop_index(space);
    snapshot_release(space->indexing);
    space->indexing = NULL;
    for (list *link; (link = list_take(&space->waiters));)
        connection_mark_dirty(CONTAINER_OF(link, index_waiter, in_waiters)->connection);
    space_release(space);
}

/* Sealed after it is mapped here, so that no client can map it for writing. */
static bool open_counters(space *space) {
    int file = memfd_create("assetd-counters", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    space->counters_file = file;
    if (file < 0 || ftruncate(file, sizeof(shared_counters)) != 0)
        return false;
    void *page = mmap(NULL, sizeof(shared_counters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (page == MAP_FAILED)
        return false;
    space->counters = page;
    int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;
    return fcntl(file, F_ADD_SEALS, seals) == 0;
}

static space *create(uint64_t id, list *all, background *background, error *error) {
    space *made = malloc(sizeof *made);
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    *made = (space){.ref_count = 1,
                    .id = id,
                    .is_passing = true,
                    .all = all,
                    .background = background,
                    .task = {.run = build_index, .done = take_index}};
    list_init(&made->names);
    list_init(&made->clients);
    list_init(&made->waiters);
    if (open_counters(made))
        return made;
    error_set(error, ASSETD_IO, "cannot make the counters that clients share: %s", strerror(errno));
    space_release(made);
    return NULL;
}

space *space_retain(space *space) {
    space->ref_count++;
    return space;
}

void space_release(space *space) {
    if (!space || --space->ref_count > 0)
        return;
    drop_index(space);
    if (space->counters)
        munmap(space->counters, sizeof(shared_counters));
    if (space->counters_file >= 0)
        close(space->counters_file);
    snapshot_release(space->snapshot);
    free(space);
}

void space_join(space *space, list *client) {
    list_append(&space_retain(space)->clients, client);
    if (space->client_count++ == 0 && space->all)
        list_append(space->all, &space->in_all);
}

void space_leave(space *space, list *client) {
    list_remove(client);
    if (--space->client_count == 0)
        list_remove(&space->in_all);
    space_release(space);
}

bool space_send_counters(const space *space, connection *connection) {
    return connection_send_descriptor(connection, &(message){.type = MESSAGE_COUNTERS},
                                      space->counters_file);
}

bool space_write_index(space *space, index_waiter *waiter) {
    if (!waiter->is_waiting || list_linked(&waiter->in_waiters))
        return true;
    if (!space->has_index) {
        list_append(&space->waiters, &waiter->in_waiters);
        if (!space->indexing) {
            space->indexing = snapshot_retain(space->snapshot);
            space_retain(space);
            background_post(space->background, TASK_BULK, &space->task);
        }
        return true;
    }
    message index = {.type = MESSAGE_INDEX,
                     .index = {space->snapshot->generation, space->index_bytes}};
    bool sent = connection_send_descriptor(waiter->connection, &index, space->index_file);
    /* The system limits how many descriptors can be on their way. The client then goes on asking.
     */
    if (!sent && errno == ETOOMANYREFS) {
        index.index.size_bytes = 0;
        sent = connection_send_descriptor(waiter->connection, &index, -1);
    }
    waiter->is_waiting = !sent;
    return sent;
}

bool spaces_open(spaces *spaces, error *error) {
    list_init(&spaces->overlays);
    return (spaces->own = create(0, NULL, spaces->background, error)) != NULL;
}

space *spaces_add(spaces *spaces, error *error) {
    return create(++spaces->last_id, &spaces->overlays, spaces->background, error);
}

/* The daemon cannot refuse a copy that a client has made by itself. So past about its limit on the
 * heap, a client must ask. */
static void set_counts(const spaces *spaces, space *space) {
    uint64_t heap_leases = spaces->settings->client_heap_bytes / 1024;
    space->counters->most_leases =
        MIN(spaces->settings->max_leases, heap_leases ? heap_leases : UINT64_MAX);
}

static void set_all_counts(const spaces *spaces) {
    set_counts(spaces, spaces->own);
    LIST_EACH (link, &spaces->overlays)
        set_counts(spaces, CONTAINER_OF(link, space, in_all));
}

void spaces_publish(spaces *spaces, space *space, snapshot *fresh) {
    snapshot *old = space->snapshot;
    bool is_own = space == spaces->own;
    uint64_t generation = ++spaces->generation;
    snapshot_publish(fresh, generation, spaces->background);
    if (is_own)
        set_all_counts(spaces);
    else
        set_counts(spaces, space);
    space->counters->generation = generation;
    drop_index(space);
    space->snapshot = fresh;
    /* The worlds use the old snapshot's cells until this call. */
    spaces->published(spaces->user, space);
    snapshot_release(old);
}

/* `from` does not count if this client is its last. A client that adds several parts passes through
 * an overlay for each. Those count only against twice the limit, so that after a restart all
 * clients can reconnect at once. */
bool spaces_have_room(const spaces *spaces, const space *from, bool is_passing) {
    size_t all = 0, settled = 0;
    LIST_EACH (link, &spaces->overlays) {
        const space *each = CONTAINER_OF(link, space, in_all);
        bool stays = each != from || each->client_count > 1;
        all += stays;
        settled += stays && !each->is_passing;
    }
    uint64_t most = spaces->settings->max_namespaces;
    return all < 2 * most && (is_passing || settled < most);
}
