#include "namespace/local_answers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct local_answers {
    background *background;
    int counters_file;
    shared_counters *counters;
    snapshot *snapshot;
    bool is_unwanted; /* it lasts only until its index is built */

    bool has_index; /* of `snapshot`, though `index_file` is -1 if it could not be built */
    int index_file;
    uint64_t index_bytes;
    list waiters;

    snapshot *indexing; /* while this is set, the rest is the background thread's */
    task task;
    int built_file;
    uint64_t built_bytes;
};

static void build_index(task *task) {
    local_answers *answers = CONTAINER_OF(task, local_answers, task);
    error ignored;
    answers->built_file =
        catalog_share(answers->indexing->catalog, &answers->built_bytes, &ignored);
}

static void drop_index(local_answers *answers) {
    if (answers->has_index && answers->index_file >= 0)
        background_close(answers->background, answers->index_file);
    answers->has_index = false;
}

static void take_index(task *task) {
    local_answers *answers = CONTAINER_OF(task, local_answers, task);
    answers->has_index = true;
    answers->index_file = answers->built_file;
    answers->index_bytes = answers->built_file < 0 ? 0 : answers->built_bytes;
    if (answers->indexing != answers->snapshot)
        drop_index(answers);
    snapshot_release(answers->indexing);
    answers->indexing = NULL;
    for (list *link; (link = list_take(&answers->waiters));)
        connection_mark_dirty(CONTAINER_OF(link, index_waiter, in_waiters)->connection);
    if (answers->is_unwanted)
        local_answers_destroy(answers);
}

/* Sealed after it is mapped here, so that no client can map it for writing. */
local_answers *local_answers_create(background *background, error *error) {
    local_answers *answers = malloc(sizeof *answers);
    if (!answers) {
        fail_no_memory(error);
        return NULL;
    }
    int file = memfd_create("assetd-counters", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    *answers = (local_answers){.background = background,
                               .counters_file = file,
                               .task = {.run = build_index, .done = take_index}};
    list_init(&answers->waiters);
    void *page =
        file >= 0 && ftruncate(file, sizeof(shared_counters)) == 0
            ? mmap(NULL, sizeof(shared_counters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
            : MAP_FAILED;
    answers->counters = page == MAP_FAILED ? NULL : page;
    if (answers->counters &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) ==
            0)
        return answers;
    error_set(error, ASSETD_IO, "cannot make the counters that clients share: %s", strerror(errno));
    local_answers_destroy(answers);
    return NULL;
}

void local_answers_destroy(local_answers *answers) {
    answers->is_unwanted = true;
    if (answers->indexing)
        return;
    drop_index(answers);
    snapshot_release(answers->snapshot);
    if (answers->counters)
        munmap(answers->counters, sizeof(shared_counters));
    if (answers->counters_file >= 0)
        close(answers->counters_file);
    free(answers);
}

void local_answers_use_snapshot(local_answers *answers, snapshot *snapshot) {
    answers->counters->generation = snapshot->generation;
    drop_index(answers);
    snapshot_release(answers->snapshot);
    answers->snapshot = snapshot_retain(snapshot);
}

void local_answers_set_counts(local_answers *answers, uint64_t most_leases, size_t client_count) {
    answers->counters->most_leases = most_leases;
    answers->counters->client_count = client_count;
}

bool local_answers_send_counters(const local_answers *answers, connection *connection) {
    return connection_send_descriptor(connection, &(message){.type = MESSAGE_COUNTERS},
                                      answers->counters_file);
}

bool local_answers_write(local_answers *answers, index_waiter *waiter) {
    if (!waiter->is_waiting || list_linked(&waiter->in_waiters))
        return true;
    if (!answers->has_index) {
        list_append(&answers->waiters, &waiter->in_waiters);
        if (!answers->indexing) {
            answers->indexing = snapshot_retain(answers->snapshot);
            background_post(answers->background, TASK_BULK, &answers->task);
        }
        return true;
    }
    message index = {.type = MESSAGE_INDEX,
                     .index = {answers->snapshot->generation, answers->index_bytes}};
    bool sent = connection_send_descriptor(waiter->connection, &index, answers->index_file);
    /* The system limits how many descriptors can be on their way. The client then goes on asking.
     */
    if (!sent && errno == ETOOMANYREFS) {
        index.index.size_bytes = 0;
        sent = connection_send_descriptor(waiter->connection, &index, -1);
    }
    waiter->is_waiting = !sent;
    return sent;
}
