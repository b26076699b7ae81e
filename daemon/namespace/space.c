#include "namespace/space.h"

#include <stdlib.h>

space *space_create(uint64_t id, list *all, background *background, error *error) {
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

void space_use_snapshot(space *space, snapshot *snapshot) {
    local_answers_use_snapshot(space->answers, snapshot);
    snapshot_release(space->snapshot);
    space->snapshot = snapshot;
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
