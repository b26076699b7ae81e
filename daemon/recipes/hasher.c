#include "recipes/hasher.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

struct hasher {
    blob_key key;
    size_t users; /* under the table's lock */

    pthread_mutex_t turn; /* guards the rest */
    reader *reader;       /* or NULL before the pass, and after it */
    bool is_blocked;
    struct sha256_ctx state;
    entry entry;
    char path[];
};

static struct {
    pthread_mutex_t lock;
    table by_key;
} hashers = {.lock = PTHREAD_MUTEX_INITIALIZER};

digest digest_finish(struct sha256_ctx *state) {
    digest made;
    sha256_digest(state, sizeof made, (uint8_t *)&made);
    return made;
}

static hasher *create(blob_key key, const entry *entry) {
    size_t path_bytes = strlen(entry->path) + 1;
    hasher *made = malloc(sizeof *made + path_bytes);
    if (!made || !table_add(&hashers.by_key, blob_key_hash(&key), made)) {
        free(made);
        return NULL;
    }
    *made = (hasher){.key = key, .turn = PTHREAD_MUTEX_INITIALIZER, .entry = *entry};
    entry_keep(&made->entry, made->path);
    return made;
}

static hasher *join(const entry *entry) {
    blob_key key = source_key(&(blob_source){.entry = *entry});
    pthread_mutex_lock(&hashers.lock);
    hasher *found = table_find(&hashers.by_key, blob_key_hash(&key), starts_with_blob_key, &key);
    if (found || (found = create(key, entry)))
        found->users++;
    pthread_mutex_unlock(&hashers.lock);
    return found;
}

void hasher_leave(hasher **own) {
    hasher *left = *own;
    *own = NULL;
    pthread_mutex_lock(&hashers.lock);
    bool is_last = left && --left->users == 0;
    if (is_last)
        table_remove(&hashers.by_key, blob_key_hash(&left->key), left);
    pthread_mutex_unlock(&hashers.lock);
    if (!is_last)
        return;
    reader_destroy(left->reader);
    origin_release(left->entry.origin);
    pthread_mutex_destroy(&left->turn);
    free(left);
}

/* After a failure the next user begins again, and so gets its own error. */
static reader_result take_turn(hasher *self, portion *portion, digest *content, error *error) {
    if (!self->reader) {
        if (source_recall_digest(&self->entry, content))
            return READER_DONE;
        if (!(self->reader = reader_take(portion->spare, &self->entry, error)))
            return READER_FAILED;
        sha256_init(&self->state);
    }
    reader_result result = reader_slice(self->reader, portion->room, portion->room_bytes,
                                        portion->may_block, &portion->work_bytes, error);
    sha256_update(&self->state, portion->work_bytes, (const uint8_t *)portion->room);
    self->is_blocked = result == READER_BLOCKED;
    if (result == READER_DONE)
        source_learn_digest(&self->entry, *content = digest_finish(&self->state));
    if (result == READER_DONE || result == READER_FAILED)
        reader_leave(&self->reader, portion->spare);
    return result;
}

/* Whoever has the turn may be waiting for the disk. */
reader_result hasher_slice(hasher **own, const entry *entry, portion *portion, digest *content,
                           error *error) {
    if (!*own && !(*own = join(entry))) {
        fail_no_memory(error);
        return READER_FAILED;
    }
    if ((portion->may_block ? pthread_mutex_lock : pthread_mutex_trylock)(&(*own)->turn) != 0)
        return READER_BLOCKED;
    reader_result result = take_turn(*own, portion, content, error);
    pthread_mutex_unlock(&(*own)->turn);
    if (result == READER_DONE || result == READER_FAILED)
        hasher_leave(own);
    return result;
}

void hasher_fetch(hasher *hasher) {
    pthread_mutex_lock(&hasher->turn);
    if (hasher->is_blocked)
        reader_fetch(hasher->reader);
    pthread_mutex_unlock(&hasher->turn);
}

void hasher_plan(const entry *entry, maker *maker) {
    maker->next_work = WORK_HASH;
    maker->next_bytes = MIN(entry->size_bytes + 1, SLICE_BYTES);
    maker->next_makes_nothing = true;
}
