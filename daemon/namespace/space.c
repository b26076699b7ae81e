#include "namespace/space.h"

#include "base/array.h"

#include <stdlib.h>

static space *create(uint64_t id, list *all, background *background, error *error) {
    space *made = malloc(sizeof *made);
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    *made = (space){.ref_count = 1, .id = id, .is_passing = true, .all = all};
    list_init(&made->names);
    list_init(&made->clients);
    if ((made->answers = local_answers_create(background, error)))
        return made;
    free(made);
    return NULL;
}

space *space_retain(space *space) {
    space->ref_count++;
    return space;
}

void space_release(space *space) {
    if (!space || --space->ref_count > 0)
        return;
    local_answers_destroy(space->answers);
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
    uint64_t most_leases =
        MIN(spaces->settings->max_leases, heap_leases ? heap_leases : UINT64_MAX);
    local_answers_set_counts(space->answers, most_leases, spaces->client_count);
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
    snapshot_publish(fresh, generation, is_own ? generation : spaces->own->snapshot->generation,
                     spaces->background);
    if (is_own)
        set_all_counts(spaces);
    else
        set_counts(spaces, space);
    local_answers_use_snapshot(space->answers, fresh);
    space->snapshot = fresh;
    /* The worlds use the old snapshot's cells until this call. */
    spaces->published(spaces->user, space);
    snapshot_release(old);
}

/* A needless write would take the generation out of every client's processor cache. */
void spaces_count_clients(spaces *spaces, size_t count) {
    if (count == spaces->client_count)
        return;
    spaces->client_count = count;
    set_all_counts(spaces);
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
