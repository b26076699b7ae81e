#include "files/entry_check.h"

#include "files/origin.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Two entries of a crafted zip may start at one offset. */
typedef struct check_key {
    uint64_t offset, stored_bytes, size_bytes, crc, codec;
} check_key;

struct entry_check {
    check_key key;
    size_t users;
    _Atomic reader_result verdict; /* READER_MORE until it is known */

    pthread_mutex_t turn; /* for the rest. Its holder may be waiting for the disk */
    reader *reader;
    entry entry; /* as the holder has it */
};

/* For every origin's table of checks, and for `users`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool has_key(const void *check, const void *key) {
    return memcmp(check, key, sizeof(check_key)) == 0;
}

static entry_check *find_or_add(table *checks, check_key key) {
    uint64_t hash = hash_bytes(&key, sizeof key);
    entry_check *found = table_find(checks, hash, has_key, &key);
    if (found)
        return found;
    entry_check *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    *added = (entry_check){key, .verdict = READER_MORE, .turn = PTHREAD_MUTEX_INITIALIZER};
    if (table_add(checks, hash, added))
        return added;
    free(added);
    return NULL;
}

entry_check *entry_check_join(const entry *entry) {
    check_key key = {entry->offset, entry->stored_bytes, entry->size_bytes, entry->crc,
                     entry->codec};
    pthread_mutex_lock(&lock);
    entry_check *check = find_or_add(&entry->origin->checks, key);
    if (check)
        check->users++;
    pthread_mutex_unlock(&lock);
    return check;
}

void entry_check_leave(entry_check *check) {
    if (!check)
        return;
    reader *unused = NULL;
    pthread_mutex_lock(&lock);
    if (--check->users == 0) {
        unused = check->reader;
        check->reader = NULL;
    }
    pthread_mutex_unlock(&lock);
    reader_destroy(unused);
}

/* A failure that is not damage may pass, so the next turn starts again. */
static reader_result read_on(entry_check *check, void *scratch, size_t room_bytes, bool may_block,
                             size_t *made_bytes, error *error) {
    if (!check->reader) {
        if (!(check->reader = reader_create())) {
            fail_no_memory(error);
            return READER_FAILED;
        }
        reader_start(check->reader, &check->entry);
    }
    reader_result result =
        reader_slice(check->reader, scratch, room_bytes, may_block, made_bytes, error);
    if (result == READER_MORE || result == READER_BLOCKED)
        return result;
    if (result == READER_DONE || error->status == ASSETD_DAMAGED)
        check->verdict = result;
    reader_destroy(check->reader);
    check->reader = NULL;
    return result;
}

reader_result entry_check_slice(entry_check *check, const entry *entry, void *scratch,
                                size_t room_bytes, bool may_block, size_t *made_bytes,
                                error *error) {
    *made_bytes = 0;
    if (check->verdict == READER_DONE)
        return READER_DONE;
    if ((may_block ? pthread_mutex_lock : pthread_mutex_trylock)(&check->turn) != 0)
        return READER_BLOCKED;
    check->entry = *entry;
    reader_result result = check->verdict;
    if (result == READER_MORE) {
        result = read_on(check, scratch, room_bytes, may_block, made_bytes, error);
    } else if (result == READER_FAILED) {
        error_set(error, ASSETD_DAMAGED, "is damaged: its bytes do not match its CRC");
        entry_place_error(entry, error);
    }
    pthread_mutex_unlock(&check->turn);
    return result;
}

void entry_check_fetch(entry_check *check, const entry *entry) {
    pthread_mutex_lock(&check->turn);
    check->entry = *entry;
    if (check->reader)
        reader_fetch(check->reader);
    pthread_mutex_unlock(&check->turn);
}
